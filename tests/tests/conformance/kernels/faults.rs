//! Mistakes in kernels, and their reports.

use ascend::Error;
use ascend::prelude::*;
use ascend_tests::{assert_error, device, faults_both_ways};

use super::elementwise::axpy;
use super::{add, emit};

#[kernel]
fn mistaken(core: VectorCore, mistake: u32, x: &Global<f32>, out: &mut Global<f32>) {
    let zero = core.block_index();
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(2, 64); // first queue
    let mut work = pipe.buffer::<f32>(64);
    match mistake {
        0 => xs.alloc().load(x, 90..110).enque(), // past the input
        1 => xs.alloc().load(x, 0..65).enque(),   // past the buffer
        2 => work.slice_mut(1..9).duplicate(1.0, 8), // misaligned
        3 => work.exp_in_place(65),               // too many elements
        4 => drop(pipe.queue::<VecOut, f32>(2, 48_000)), // far too large
        5 => drop(pipe.buffer::<u8>(189 * 1024 - 768)), // in the scratch
        6 => drop(pipe.queue::<VecIn, f32>(7, 8)), // ninth buffer
        7 => drop(xs.deque()),                    // empty queue
        8 => {
            xs.alloc().enque();
            xs.alloc().enque(); // past the depth
        }
        9 => {
            let _first = xs.alloc(); // first held
            let _second = xs.alloc();
            let _third = xs.alloc(); // third tensor
        }
        10 => xs.alloc().enque(), // left in the queue
        11 => assert!(x.len() < 5, "{} is too long", x.len()), // assertion
        12 => work.set(1 / zero, 0.0), // division
        13 => work.set(0, [1.0, 2.0][zero + 2]), // array index
        14 => work.set(0, x.get(100)), // global index
        15 => work.set(64, 0.0),  // local index
        16 => xs.alloc().load(x, Tile::new(zero - 1, 2)).enque(), // wrapped offset
        17 => drop(work.slice(60..70)), // slice
        18 => work.set(7_usize.div_ceil(zero), 0.0), // rounding up
        19 => emit(&pipe, [0.0; 9], out),
        _ => {}
    }
}

/// `file:line` of the line in this file that ends with this comment.
fn line(comment: &str) -> String {
    super::place(file!(), include_str!("faults.rs"), comment)
}

fn make(mistake: u32, stream: &Stream) -> ascend::Result<()> {
    launch!(mistaken<<<1, stream>>>(mistake, &stream.zeros(100)?, &mut stream.zeros(8)?)) // queued
}

#[test]
fn each_mistake_is_reported_with_its_line() {
    let cases: [(&str, &[&str]); 19] = [
        ("past the input", &["90..110", "`x`", "100 f32"]),
        ("past the buffer", &["65 elements", "64 f32"]),
        (
            "misaligned",
            &["byte 516", "multiple of 32", "multiple of 8 elements"],
        ),
        ("too many elements", &["65 elements", "64 f32"]),
        (
            "far too large",
            &[
                "384768",
                "188160",
                "2 x  192000 bytes",
                &line("first queue"),
            ],
        ),
        ("in the scratch", &["193536", "188160"]),
        ("ninth buffer", &["7 buffers", "VecIn", "limit of 8"]),
        ("empty queue", &["queue is empty"]),
        ("past the depth", &["depth is 1"]),
        (
            "third tensor",
            &["2 buffers are all in use", &line("first held")],
        ),
        ("left in the queue", &["never dequeued"]),
        ("assertion", &["100 is too long"]),
        ("division", &["divide 1 by zero"]),
        ("array index", &["index 2", "array of 2"]),
        ("global index", &["100..101", "`x`"]),
        ("local index", &["64..65", "64 f32"]),
        ("wrapped offset", &["18446744073709551615..1"]),
        ("slice", &["60..70"]),
        ("rounding up", &["divide 7 by zero"]),
    ];
    for (mistake, (comment, details)) in (0..).zip(cases) {
        let place = format!("kernel `mistaken`, block 0 of 1, at {}: ", line(comment));
        let queued = line("queued");
        faults_both_ways(&[&[&*place, &queued], details].concat(), |stream| {
            make(mistake, stream)
        });
    }
}

#[test]
fn a_store_past_the_output_is_a_fault() {
    faults_both_ways(&["0..9", "`out`", "8 f32"], |stream| make(19, stream));
}

#[test]
fn a_core_is_as_new_after_a_fault() -> ascend::Result<()> {
    let stream = device().stream()?;
    make(9, &stream)?;
    assert!(stream.synchronize().is_err());
    make(99, &stream)?;
    stream.synchronize()
}

#[test]
fn the_lowest_failing_block_is_the_one_reported() {
    faults_both_ways(&["block 5 of 48", "10240..12288", "`y`"], |stream| {
        let (x, y) = (stream.zeros::<f32>(48 * 2048)?, stream.zeros(5 * 2048 + 1)?);
        launch!(add<<<48, stream>>>(&x, &y, &mut stream.zeros(x.len())?))
    });
}

#[test]
fn only_an_elementwise_output_cures_what_a_fault_has_poisoned() -> ascend::Result<()> {
    let stream = device().stream()?;
    let (x, short, mut z) = (
        stream.upload(&[1.0; 2])?,
        stream.zeros(1)?,
        stream.zeros(2)?,
    );
    stream.synchronize()?;
    launch!(add<<<1, &stream>>>(&x, &short, &mut z))?;
    assert_error(stream.download(&z), &["out of bounds"]);

    assert!(matches!(
        launch!(add<<<1, &stream>>>(&x, &x, &mut z)),
        Err(Error::Poisoned { .. })
    ));
    launch!(axpy<<<1, &stream>>>(2.0, &x, &x, &mut z))?;
    assert_eq!(stream.download(&z)?, [3.0; 2]);
    Ok(())
}

#[kernel]
fn narrowed(core: VectorCore, buffers: usize, len: usize, room: usize, count: usize) {
    let pipe = core.pipe();
    let _queue = pipe.queue::<VecIn, f32>(buffers, len);
    pipe.buffer::<f32>(room).duplicate(0.0, count);
}

/// Each of these would be a harmless size once cut to the width of Ascend C's parameter.
#[test]
fn a_size_is_checked_before_it_is_narrowed() {
    let cases = [
        ("257 buffers", [257, 8, 8, 8]),
        ("the buffers need", [1, (1 << 30) + 8, 8, 8]),
        ("the buffers need", [1, 8, (1 << 62) + 8, 8]),
        ("4294967304", [1, 8, 8, (1 << 32) + 8]),
    ];
    for (report, [buffers, len, room, count]) in cases {
        faults_both_ways(
            &[report],
            |stream| launch!(narrowed<<<1, stream>>>(buffers, len, room, count)),
        );
    }
}
