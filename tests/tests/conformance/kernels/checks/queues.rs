//! The kinds of queue, and their limits.

use ascend::kernel::{Fifo, Queue, VecInOut};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend_tests::{assert_error, both_ways, stream_on};

use super::{LEN, counting, either, filled, run, twins};

const SOURCE: &str = include_str!("queues.rs");

/// Adds 1 to the oldest tensor of `xs`, and stores it from `at` on.
#[kernel(helper)]
fn drain<C: Fifo>(
    xs: &Queue<VecIn, f32, C>,
    ys: &Queue<VecOut, f32>,
    out: &mut Global<f32>,
    at: usize,
) {
    let mut y = ys.alloc();
    y.add_scalar(&xs.deque(), 1.0, 64);
    y.enque();
    ys.deque().store(out, at..at + 64);
}

/// Each kind adds 1 to its input.
#[kernel]
fn kinds(core: VectorCore, kind: u32, _wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let tiles = core.tiles(x.len(), 64);
    let pipe = core.pipe();
    let ys = pipe.queue::<VecOut, f32>(2, 64);
    match kind {
        0 => {
            let xs = pipe.deep_queue::<VecIn, f32, 3>(3, 64);
            let mut loaded = 0;
            for tile in tiles {
                while loaded < tiles.count() && xs.has_free_buffer() {
                    xs.alloc().load(x, tiles.get(loaded)).enque();
                    loaded += 1;
                }
                assert_eq!(xs.enqueued(), (4 - tile.start() / 64).min(3));
                drain(&xs, &ys, out, tile.start());
            }
        }
        1 => {
            let xs = pipe.fixed_queue::<VecIn, f32, 2, 65>();
            for tile in tiles {
                xs.alloc().load(x, tile).enque();
                drain(&xs, &ys, out, tile.start());
            }
        }
        2 => {
            let xs = pipe.in_place_queue::<VecIn, f32>(2, 32);
            let zs = pipe.in_place_queue::<VecOut, f32>(1, 64);
            for tile in tiles {
                let low = xs.alloc().load(x, Tile::new(tile.start(), 32)).enque();
                let high = xs.alloc().load(x, Tile::new(tile.start() + 32, 32)).enque();
                let mut z = zs.alloc();
                z.slice_mut(32..64).add_scalar(&high.deque(), 1.0, 32);
                z.add_scalar(&low.deque(), 1.0, 32);
                z.enque().deque().store(out, tile);
            }
        }
        3 => {
            let both = pipe.queue::<VecInOut, f32>(2, 64);
            for tile in tiles {
                let mut tensor = both.alloc().load(x, tile).compute();
                tensor.add_scalar_in_place(1.0, 64);
                tensor.finish().store(out, tile);
            }
        }
        _ => {
            let both = pipe.queue::<VecInOut, f32>(2, 64);
            for tile in tiles {
                filled(&ys, 1.0, 64).store(out, tile);
                pipe.barrier::<ascend::kernel::unit::Mte3>();
                both.alloc().load(x, tile).enque();
                both.deque().store_add(out, tile);
            }
        }
    }
}

#[test]
fn each_kind_of_queue_carries_its_tiles_in_order() {
    for kind in 0..5 {
        let out = both_ways(|stream| run(&kinds(), 1, kind, false, stream));
        assert_eq!(out, counting(LEN + 1)[1..], "kind {kind}");
    }
}

#[test]
fn each_kind_of_queue_prints_as_the_vendors_type() {
    let kernel = kinds();
    let types = [
        "TQue<VECIN, 3>",
        "TQue<VECIN, 1, &Sizes<2, 288>>",
        "TQue<VECIN, 0>",
        "TQueBind<VECIN, VECOUT, 1>",
    ];
    for name in types {
        assert!(kernel.source().contains(name), "{name}");
    }
}

#[kernel]
fn limits(core: VectorCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(2, 64); // first queue
    let ys = pipe.queue::<VecOut, f32>(1, 64);
    match case {
        0 => drop(pipe.queue::<VecIn, f32>(2, either(wrong, 48_000, 16_000))), // far too large
        1 => drop(pipe.buffer::<u8>(either(wrong, 189 * 1024, 188_160) - 768)), // in the scratch
        2 => {
            let _first = xs.alloc(); // first held
            let second = xs.alloc(); // second held
            if !wrong {
                drop(second);
            }
            let _third = xs.alloc(); // third tensor
        }
        3 => {
            let early = pipe.queue::<VecIn, f32>(6, 64);
            for _ in 0..6 {
                early.alloc().load(x, 0..64).enque();
                drop(early.deque());
            }
            if !wrong {
                early.free_all_events();
            }
            let late = pipe.queue::<VecIn, f32>(6, 64); // ninth buffer
            for _ in 0..6 {
                late.alloc().load(x, 0..64).enque();
                drop(late.deque());
            }
        }
        4 => {
            if !wrong {
                xs.alloc().enque();
            }
            drop(xs.deque()); // empty queue
        }
        5 => {
            let deep = pipe.deep_queue::<VecIn, f32, 2>(3, 8);
            for _ in 0..either(wrong, 3, 2) {
                deep.alloc().enque(); // past the depth
            }
            drop((deep.deque(), deep.deque()));
        }
        6 => {
            let single = pipe.in_place_queue::<VecIn, f32>(1, 8);
            let first = single.alloc().enque(); // held in place
            if !wrong {
                drop(first.deque());
            }
            drop(single.alloc()); // second in place
        }
        7 => {
            let single = pipe.in_place_queue::<VecIn, f32>(1, 8);
            let tensor = single.alloc().enque(); // dropped in the queue
            if !wrong {
                drop(tensor.deque());
            }
        }
        _ => {
            let mut work = pipe.buffer::<f32>(64);
            work.slice_mut(either(wrong, 1, 8)..64).duplicate(1.0, 8); // misaligned
        }
    }
    xs.alloc().load(x, 0..64).enque();
    drain(&xs, &ys, out, 0);
}

#[test]
fn each_misuse_of_buffers_is_a_fault_at_its_line_and_its_twin_passes() {
    let cases: [(&str, &[&str]); 9] = [
        (
            "far too large",
            &["188160", "2 x  192000 bytes", &at!("first queue")],
        ),
        ("in the scratch", &["193536", "188160", "1 x  192768 bytes"]),
        (
            "third tensor",
            &["for ever", &at!("first held"), &at!("second held")],
        ),
        ("ninth buffer", &["limit of 8", "free_all_events"]),
        ("empty queue", &["the queue is empty"]),
        ("past the depth", &["its depth is 2"]),
        ("second in place", &["for ever", &at!("held in place")]),
        ("dropped in the queue", &["has not been dequeued"]),
        ("misaligned", &["byte 772", "multiple of 32"]),
    ];
    for (case, (comment, details)) in (0..).zip(cases) {
        let place = format!(" at {}", at!(comment));
        let out = twins(limits(), 1, case, &[&[&*place], details].concat());
        assert_eq!(out[..64], counting(65)[1..], "{comment}");
    }
}

#[kernel]
fn sized(core: VectorCore, buffers: usize, bytes: usize) {
    let _queue = core.pipe().queue::<VecIn, u8>(buffers, bytes);
}

#[test]
fn each_chip_has_its_own_memory_and_number_of_flags() -> ascend::Result<()> {
    // The source for a chip without `Trap` or `DataCopyPad` keeps one data block for itself.
    let chips = [
        (Chip::ASCEND_A3, 188_160, 8),
        (Chip::ASCEND_950, 248 * 1024, 8),
        (Chip::ASCEND_310P, 256 * 1024 - 32, 8),
        (Chip::ASCEND_310B, 248 * 1024 - 32, 8),
        (Chip::ASCEND_910A, 256 * 1024 - 32, 4),
    ];
    for (chip, bytes, buffers) in chips {
        let stream = stream_on(chip);
        let run = |buffers: usize, bytes: usize| {
            launch!(sized<<<1, &stream>>>(buffers, bytes))?;
            stream.synchronize()
        };
        run(1, bytes)?;
        run(buffers, 32)?;
        assert_error(run(1, bytes + 1), &["the buffers need"]);
        assert_error(run(buffers + 1, 32), &[&format!("limit of {buffers}")]);
    }
    Ok(())
}
