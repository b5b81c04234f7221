//! Plain, strided, padded and atomic copies, and scalar stores.

use ascend::kernel::{AtomicElement, KernelElement, Rows, VecInOut};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend_tests::{assert_error, both_ways, faults_both_ways, stream_on};

use super::{counting, either, filled, twins};

const SOURCE: &str = include_str!("copies.rs");

#[kernel]
fn mistakes(core: VectorCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let pipe = core.pipe();
    let ys = pipe.queue::<VecOut, f32>(1, 64);
    let both = pipe.queue::<VecInOut, f32>(1, 64);
    match case {
        0 if wrong => filled(&ys, 7.0, 8).store_plain(out, 0..4), // cut short
        0 => filled(&ys, 7.0, 8).store(out, 0..4),
        1 => {
            both.alloc().load_plain(x, 3..either(wrong, 15, 19)).enque(); // ragged load
            both.deque().store_plain(out, 1..17);
        }
        2 => filled(&ys, 7.0, 64).store(out, Tile::new(either(wrong, 224, 192), 64)), // past the workspace
        3 => out.set(either(wrong, 256, 255), 7.0), // scalar past the end
        _ => {
            let mut work = pipe.buffer::<f32>(16);
            work.slice_mut(0..either(wrong, 3, 8)).load_from(x, 0..3); // spills
        }
    }
}

#[test]
fn a_plain_copy_that_would_be_cut_short_names_the_padded_copy() {
    let out = twins(
        mistakes(),
        1,
        0,
        &[
            &at!("cut short"),
            "16 bytes",
            "silently copy 0",
            "DataCopyPad",
        ],
    );
    assert_eq!(out[..5], [7.0, 7.0, 7.0, 7.0, 0.0]);
    let out = twins(
        mistakes(),
        1,
        1,
        &[&at!("ragged load"), "48 bytes", "silently copy 32"],
    );
    assert_eq!(out[1..17], counting(19)[3..]);
}

#[test]
fn an_offset_past_a_workspace_names_the_argument_and_its_size() {
    let out = twins(
        mistakes(),
        1,
        2,
        &[&at!("past the workspace"), "224..288", "`out`", "256 f32"],
    );
    assert_eq!(out[191..193], [0.0, 7.0]);
    let out = twins(
        mistakes(),
        1,
        3,
        &[&at!("scalar past the end"), "256..257", "`out`"],
    );
    assert_eq!(out[254..], [0.0, 7.0]);
}

#[test]
fn a_load_cannot_spill_out_of_its_slice() {
    twins(
        mistakes(),
        1,
        4,
        &[&at!("spills"), "multiple of 8 elements"],
    );
}

/// Each shape is a start, a count, a length and a stride.
#[kernel]
fn strided<T: KernelElement>(
    core: VectorCore,
    x: &Global<T>,
    from: [usize; 4],
    out: &mut Global<T>,
    to: [usize; 4],
) {
    let both = core.pipe().queue::<VecInOut, T>(1, 32 * 1024);
    both.alloc()
        .load_rows(x, Rows::new(from[0], from[1], from[2], from[3]))
        .enque();
    both.deque()
        .store_rows(out, Rows::new(to[0], to[1], to[2], to[3]));
}

#[test]
fn rows_of_any_length_move_between_any_strides() {
    let x: Vec<i16> = (1..30_000).collect();
    let shapes = [
        (5, 16, 32, 48),
        (5, 3, 3, 7),
        (7, 17, 40, 17),
        (1, 9, 0, 0),
        (0, 4, 4, 4),
        (3, 0, 4, 4),
        (2048, 1, 14, 2),
    ];
    for (count, len, from, to) in shapes {
        let out = both_ways(|stream| {
            let mut out = stream.zeros(5000)?;
            launch!(strided<<<1, stream>>>(&stream.upload(&x)?, [3, count, len, from], &mut out, [1, count, len, to]))?;
            stream.download(&out)
        });
        let mut expected = vec![0; 5000];
        for row in 0..count {
            expected[1 + row * to..][..len].copy_from_slice(&x[3 + row * from..][..len]);
        }
        assert_eq!(out, expected, "{count} rows of {len}");
    }
}

#[test]
fn rows_that_do_not_fit_are_faults() {
    let huge = usize::MAX / 2;
    let cases = [
        ([99_990, 3, 4, 4], "99990..100002 are out of bounds of `x`"),
        ([0, 4096, 1, 2], "at most 4095 rows"),
        ([0, 1025, 32, 32], "out of bounds of the destination"),
        ([0, 2, 8, 4], "overlap at a stride of 4"),
        ([0, 3, 1, huge], "out of bounds of `x`"),
        ([0, 1, huge + 9, 0], "out of bounds of `x`"),
        ([usize::MAX, 1, 8, 8], "out of bounds of `x`"),
    ];
    for (from, report) in cases {
        faults_both_ways(&[report], |stream| {
            let (x, mut out) = (stream.zeros::<i16>(100_000)?, stream.zeros(8)?);
            launch!(strided<<<1, stream>>>(&x, from, &mut out, [0; 4]))
        });
    }
}

#[kernel]
fn padded(
    core: VectorCore,
    x: &Global<f32>,
    len: usize,
    left: usize,
    right: usize,
    out: &mut Global<f32>,
) {
    let both = core.pipe().queue::<VecInOut, f32>(1, 64);
    both.alloc()
        .load_padded(x, Rows::new(1, 2, len, 10), left, right, -1.0)
        .enque();
    let tensor = both.deque();
    let all = out.len();
    tensor.store(out, 0..all);
}

#[test]
fn padding_surrounds_each_row_up_to_a_data_block() {
    let run = |len: usize, left: usize, right: usize, row: usize, stream: &Stream| {
        let mut out = stream.zeros(2 * row)?;
        launch!(padded<<<1, stream>>>(&stream.upload(&counting(20))?, len, left, right, &mut out))?;
        stream.download(&out)
    };
    for (len, left, right, row) in [
        (3, 0, 0, 8),
        (3, 2, 1, 8),
        (5, 2, 2, 16),
        (8, 0, 0, 8),
        (8, 8, 8, 24),
    ] {
        let mut expected = vec![-1.0; 2 * row];
        expected[left..][..len].copy_from_slice(&counting(20)[1..][..len]);
        expected[row + left..][..len].copy_from_slice(&counting(20)[11..][..len]);
        assert_eq!(
            both_ways(|stream| run(len, left, right, row, stream)),
            expected
        );
    }
    faults_both_ways(&["at most 32 bytes on each side"], |stream| {
        run(3, 9, 0, 8, stream).map(drop)
    });
}

/// Combines each block's row of `x` into `out`.
#[kernel]
fn combine<T: AtomicElement>(core: VectorCore, op: u32, x: &Global<T>, out: &mut Global<T>) {
    let len = out.len();
    let row = Tile::new(core.block_index() * len, len);
    let both = core.pipe().queue::<VecInOut, T>(1, len);
    both.alloc().load(x, row).enque();
    match op {
        0 => both.deque().store_add(out, 0..len),
        1 => both.deque().store_max(out, 0..len),
        _ => both.deque().store_min(out, 0..len),
    }
}

fn combines<T: AtomicElement>(from: fn(i8) -> T) {
    const BLOCKS: usize = 48;
    const LEN: usize = 2501;
    let value = |index: usize| ((index.wrapping_mul(2_654_435_761) >> 13) % 5) as i8 - 2;
    let x: Vec<T> = (0..BLOCKS * LEN).map(|index| from(value(index))).collect();
    let folds: [fn(i8, i8) -> i8; 3] = [|a, b| a + b, i8::max, i8::min];
    for (op, fold) in (0..).zip(folds) {
        let out = both_ways(|stream| {
            let mut out = stream.upload(&[from(1); LEN])?;
            launch!(combine<<<BLOCKS, stream>>>(op, &stream.upload(&x)?, &mut out))?;
            stream.download(&out)
        });
        let column = |at| {
            (0..BLOCKS)
                .map(|block| value(block * LEN + at))
                .fold(1, fold)
        };
        assert_eq!(out, Vec::from_iter((0..LEN).map(|at| from(column(at)))));
    }
}

#[test]
fn atomic_stores_from_many_blocks_lose_nothing_and_do_not_race() {
    combines(f32::from);
    combines(f16::from);
    combines(bf16::from);
    combines(i32::from);
    combines(i16::from);
    combines(i8::from);
}

#[test]
fn a_chip_refuses_the_copies_that_it_lacks() -> ascend::Result<()> {
    let stream = stream_on(Chip::ASCEND_310P);
    let run = |op: u32, len: usize| {
        let mut out = stream.zeros::<f32>(len)?;
        launch!(combine<<<2, &stream>>>(op, &stream.upload(&counting(2 * len))?, &mut out))?;
        stream.download(&out)
    };
    assert_eq!(run(0, 8)?[..2], [8.0, 10.0]);
    assert_error(run(1, 8), &["310P3 has no atomic Max"]);
    assert_error(run(0, 9), &["310P3 has no padded copy"]);
    launch!(combine<<<1, &stream>>>(0, &stream.zeros::<i32>(8)?, &mut stream.zeros(8)?))?;
    assert_error(stream.synchronize(), &["no atomic Add of i32"]);
    Ok(())
}
