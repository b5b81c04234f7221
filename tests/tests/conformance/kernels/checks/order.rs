//! The order between the pipes of one core.

use ascend::kernel::unit::{Mte2, Mte3, Scalar, Vector};
use ascend::prelude::*;
use ascend_tests::both_ways;

use super::{LEN, counting, either, filled, run, twins};

const SOURCE: &str = include_str!("order.rs");

#[kernel]
pub fn unordered(core: VectorCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let pipe = core.pipe();
    let ys = pipe.queue::<VecOut, f32>(2, 64);
    let mut work = pipe.buffer::<f32>(64);
    let loaded = pipe.flag::<Mte2, Vector>();
    work.load_from(x, 0..64); // first load
    match case {
        0 => {
            loaded.set();
            for _ in 0..either(wrong, 0, 1) {
                loaded.wait();
            }
            work.add_scalar_in_place(1.0, 64); // computes early
        }
        1 => {
            pipe.order::<Mte2, Vector>();
            work.add_scalar_in_place(1.0, 64); // computes
            if !wrong {
                pipe.order::<Vector, Mte3>();
            }
            work.store_to(out, 0..64); // stores early
        }
        2 => {
            pipe.order::<Mte2, Mte3>();
            work.store_to(out, 0..64); // stores
            if !wrong {
                pipe.order::<Mte3, Mte2>();
            }
            work.load_from(x, 64..128); // loads early
        }
        3 => {
            if !wrong {
                pipe.barrier::<Mte2>();
            }
            work.slice_mut(56..64).load_from(x, 0..8); // second load
        }
        4 => {
            filled(&ys, 1.0, 64).store(out, 0..64); // first store
            if !wrong {
                pipe.barrier::<Mte3>();
            }
            filled(&ys, 2.0, 64).store(out, 60..124); // second store
        }
        5 => {
            pipe.barrier_all();
            filled(&ys, 1.0, 64).store(out, 0..64); // to the workspace
            if !wrong {
                pipe.order::<Mte3, Mte2>();
            }
            work.load_from(out, 32..96); // from the workspace
        }
        6 => {
            filled(&ys, 1.0, 8).store(out, 0..8); // half a line
            if !wrong {
                pipe.order::<Mte3, Scalar>();
            }
            out.set(8, 2.0); // the other half
        }
        7 => {
            loaded.set(); // first set
            if !wrong {
                loaded.wait();
            }
            loaded.set(); // second set
            loaded.wait();
        }
        8 => {
            if !wrong {
                loaded.set();
            }
            loaded.wait(); // never set
        }
        9 => {
            loaded.set(); // left set
            if !wrong {
                loaded.wait();
            }
        }
        _ => {
            for _ in 0..either(wrong, 8, 7) {
                let _reserved = pipe.flag::<Mte2, Vector>(); // ninth flag
            }
        }
    }
}

#[test]
fn missing_order_is_a_race_with_both_lines_and_the_fix() {
    let cases = [
        ("computes early", "first load", "order::<Mte2, Vector>"),
        ("stores early", "computes", "order::<Vector, Mte3>"),
        ("loads early", "stores", "order::<Mte3, Mte2>"),
        ("second load", "first load", "barrier::<Mte2>"),
        ("second store", "first store", "barrier::<Mte3>"),
        (
            "from the workspace",
            "to the workspace",
            "order::<Mte3, Mte2>",
        ),
        ("the other half", "half a line", "order::<Mte3, Scalar>"),
    ];
    for (case, (later, earlier, fix)) in (0..).zip(cases) {
        twins(
            unordered(),
            1,
            case,
            &[&format!("at {}: ", at!(later)), &at!(earlier), fix],
        );
    }
}

#[test]
fn flags_that_do_not_pair_up_are_faults() {
    let cases = [
        (
            "second set",
            &*format!("still set from {}", at!("first set")),
        ),
        ("never set", "wait here for ever"),
        ("left set", "nothing waits"),
        ("ninth flag", "all 8 flags of MTE2_V"),
    ];
    for (case, (comment, report)) in (7..).zip(cases) {
        twins(
            unordered(),
            1,
            case,
            &[&format!("at {}: ", at!(comment)), report],
        );
    }
}

/// Each case copies its input, with only the order that the vendor's compiler leaves to the author.
#[kernel]
fn sparing(core: VectorCore, case: u32, _wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let pipe = core.pipe();
    let (mut a, mut b) = (pipe.buffer::<f32>(LEN), pipe.buffer::<f32>(LEN));
    match case {
        // Scalar accesses wait for copies, and copies for them.
        0 => {
            a.load_from(x, 0..LEN);
            for index in 0..LEN {
                b.set(index, a.get(index));
            }
            b.store_to(out, 0..LEN);
        }
        // What the scalar unit has waited for has ended for every pipe.
        1 => {
            a.load_from(x, 0..LEN);
            b.add_scalar(&a, a.get(0), LEN);
            b.mul_scalar_in_place(1.0, LEN);
            assert!(b.get(1) == 1.0);
            b.store_to(out, 0..LEN);
        }
        // Copies of different bytes need no order, however many are in flight.
        2 => {
            for index in 0..LEN / 8 {
                let part = Tile::new(index * 5 % 32 * 8, 8);
                a.slice_mut(part).load_from(x, part);
            }
            pipe.order::<Mte2, Mte3>();
            for index in 0..LEN / 8 {
                let part = Tile::new(index * 7 % 32 * 8, 8);
                a.slice(part).store_to(out, part);
            }
        }
        // Order passes on through a third pipe, and the scalar unit sees a copy's result.
        _ => {
            a.load_from(x, 0..LEN);
            pipe.order::<Mte2, Vector>();
            pipe.order::<Vector, Mte3>();
            assert!(out.get(5) == 0.0);
            a.store_to(out, 0..LEN);
            assert!(out.get(5) == 5.0);
            out.set(6, 6.0);
        }
    }
}

#[test]
fn the_order_that_the_compiler_inserts_is_not_asked_for() {
    for case in 0..4 {
        assert_eq!(
            both_ways(|stream| run(&sparing(), 1, case, false, stream)),
            counting(LEN)
        );
    }
}
