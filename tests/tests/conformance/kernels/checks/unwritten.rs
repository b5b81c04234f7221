//! Reads of local memory that was never written.

use ascend::prelude::*;

use super::{either, filled, twins};

const SOURCE: &str = include_str!("unwritten.rs");

#[kernel]
pub fn stale(core: VectorCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(1, 64);
    let ys = pipe.queue::<VecOut, f32>(1, 64);
    let (mut sum, mut work) = (pipe.buffer::<f32>(64), pipe.buffer::<f32>(64));
    xs.alloc().load(x, 0..64).enque();
    drop(xs.deque());
    xs.alloc().load(x, 0..40).enque();
    let short = xs.deque();
    match case {
        0 => {
            if !wrong {
                sum.duplicate(0.0, 64);
            }
            sum.add_in_place(&short, 40); // never cleared
            out.set(0, sum.get(39));
        }
        1 => {
            sum.reduce_sum(&short, &mut work, either(wrong, 64, 40)); // the last tile's leftovers
            out.set(0, sum.get(0));
        }
        2 => out.set(0, short.get(either(wrong, 40, 39))), // scalar
        3 => filled(&ys, 39.0, 3).store(out, 0..either(wrong, 4, 3)), // partly filled
        4 => filled(&ys, 39.0, 9).store_plain(out, 0..either(wrong, 24, 8)), // rounded up
        _ => {
            let mut narrow = pipe.buffer::<f16>(64);
            narrow.narrow(&short, 64); // whole tile
            let mut y = ys.alloc();
            y.widen(&narrow, 64);
            y.enque();
            ys.deque().store_from(32, out, 0..either(wrong, 9, 8)); // one lane too many
        }
    }
}

#[test]
fn using_what_was_never_written_is_a_fault_and_carrying_it_along_is_not() {
    let computed = format!(
        "8..9 of the source, which were computed at {}",
        at!("whole tile")
    );
    let cases = [
        ("never cleared", "elements 0..40", 39.0),
        ("the last tile's leftovers", "elements 40..64", 780.0),
        ("scalar", "elements 40..41", 39.0),
        ("partly filled", "elements 3..4", 39.0),
        ("rounded up", "elements 9..24", 39.0),
        ("one lane too many", &computed, 32.0),
    ];
    for (case, (comment, report, first)) in (0..).zip(cases) {
        let place = format!("at {}: ", at!(comment));
        assert_eq!(
            twins(stale(), 1, case, &[&place, report, "never written"])[0],
            first
        );
    }
}
