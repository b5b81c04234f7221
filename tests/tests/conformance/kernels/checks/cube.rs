//! The cube core's mistakes, on the square of a matrix of 16 by 16.

use ascend::kernel::unit::{Cube, Fix, Mte1, Mte2};
use ascend::kernel::{A1, A2, B2, C1, C2, Co1, Finish, Matmul, Nd, Product, Window};
use ascend::prelude::*;

use super::{LEN, counting, either, twins};

const SOURCE: &str = include_str!("cube.rs");

fn square() -> Vec<f32> {
    let x = counting(LEN);
    let sum = |at: usize| {
        (0..16)
            .map(|k| x[at / 16 * 16 + k] * x[k * 16 + at % 16])
            .sum()
    };
    (0..LEN).map(sum).collect()
}

/// With no queues. Case `n` leaves out the `n`th flag.
#[kernel]
fn flags(core: CubeCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let (pipe, left_out) = (core.pipe(), if wrong { case } else { 99 });
    let (all, whole) = (Nd::dense(16, 16), Window::whole(16, 16));
    let mut l1 = pipe.buffer::<A1, f32>(16, 16);
    let mut a = pipe.buffer::<A2, f32>(16, 16);
    let mut b = pipe.buffer::<B2, f32>(16, 16);
    let mut c = pipe.buffer::<Co1, f32>(16, 16);
    l1.load_from(x, all); // to L1
    if left_out != 0 {
        pipe.order::<Mte2, Mte1>();
    }
    a.load_from(&l1, whole); // to L0A
    b.load_from(&l1, whole); // to L0B
    if left_out != 1 {
        pipe.order::<Mte1, Cube>();
    }
    c.mmad(&a, &b, [16, 16, 16]); // product
    if left_out != 2 {
        pipe.order::<Cube, Fix>();
    }
    c.store_to(out, all, Finish::new()); // store
    if case == 3 {
        if !wrong {
            pipe.order::<Mte1, Mte2>();
        }
        l1.load_from(x, all); // to L1 again
    } else if case == 4 {
        if !wrong {
            pipe.order::<Cube, Mte1>();
        }
        a.load_from(&l1, whole); // to L0A again
    } else if case == 5 {
        if !wrong {
            pipe.order::<Fix, Cube>();
        }
        c.mmad(&a, &b, [16, 16, 16]); // product again
    } else if case == 6 {
        if !wrong {
            pipe.order::<Fix, Mte2>();
        }
        pipe.buffer::<A1, f32>(16, 16).load_from(out, all); // read back
    } else if case == 7 {
        if !wrong {
            pipe.barrier::<Fix>();
        }
        c.store_to(out, all, Finish::new()); // store again
    } else if case == 8 {
        if !wrong {
            pipe.barrier_all();
        }
        out.get(0); // scalar read
    }
}

#[test]
fn a_missing_flag_between_cube_pipes_names_both_lines_and_the_flag() {
    let cases = [
        ("to L0A", "to L1", "order::<Mte2, Mte1>"),
        ("product", "to L0A", "MTE1_M"),
        ("store", "product", "M_FIX"),
        ("to L1 again", "to L0B", "MTE1_MTE2"),
        ("to L0A again", "product", "M_MTE1"),
        ("product again", "store", "FIX_M"),
        ("read back", "store", "FIX_MTE2"),
        ("store again", "store", "barrier::<Fix>"),
        ("scalar read", "store", "FIX_S"),
    ];
    for (case, (later, earlier, fix)) in (0..).zip(cases) {
        let later = format!("{}: this", at!(later));
        assert_eq!(
            twins(flags(), 1, case, &[&later, &at!(earlier), fix]),
            square()
        );
    }
}

/// Case `n` gets its `n`th size wrong.
#[kernel]
fn sizes(core: CubeCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let (block, mistake) = (core.block_index(), if wrong { case } else { 99 });
    let pipe = core.pipe();
    let l1 = pipe.queue::<A1, f32>(1, 32, 32);
    let a2 = pipe.queue::<A2, f32>(2, either(mistake == 0, 257, 256), 32); // L0A's size
    let b2 = pipe.queue::<B2, f32>(1, 32, either(mistake == 1, 16, 32));
    let co1 = pipe.queue::<Co1, f32>(1, 32, 32);
    let loaded = Nd::new(
        either(mistake == 2, 1, 0),
        either(mistake == 3, 9, 16),
        16,
        16,
    );
    l1.alloc().load(x, loaded).enque(); // load
    let (first, whole) = (l1.deque(), Window::whole(16, 16));
    let window = whole.part(
        0,
        either(mistake == 4, 8, 0),
        16,
        either(mistake == 4, 8, 16),
    );
    a2.alloc().load(&first, window).enque(); // left
    if mistake != 5 {
        b2.alloc().load(&first, whole).enque();
    }
    let (a, b, mut sums) = (a2.deque(), b2.deque(), co1.alloc()); // operands
    let n = either(mistake == 1, 64, either(mistake == 8, 32, 16));
    if mistake == 6 {
        sums.mmad_add(&a, &b, [16, n, 16]); // added
    } else {
        sums.mmad(&a, &b, [16, n, either(mistake == 7, 17, 16)]); // multiplied
    }
    sums.enque();
    let result = co1.deque();
    if block == 0 || mistake == 9 {
        let to = Nd::new(
            either(mistake == 10, 1, 0),
            16,
            16,
            either(mistake == 11, 15, 16),
        );
        result.store(out, to); // stored
    }
}

#[test]
fn wrong_sizes_are_faults_at_their_lines() {
    let cases = [
        (0, "L0A's size", "may use 65536 of L0A"),
        (1, "multiplied", "out of bounds of the right operand"),
        (2, "load", "elements 1..257 are out of bounds of `x`"),
        (3, "multiplied", "right operand that were never written"),
        (4, "left", "a window starts on a fractal"),
        (5, "operands", "the queue is empty"),
        (6, "added", "adds to sums that were never written"),
        (7, "multiplied", "left operand that were never written"),
        (8, "multiplied", "right operand that were never written"),
        (9, "stored", "block 1"),
        (10, "stored", "elements 1..257 are out of bounds of `out`"),
        (11, "stored", "overlap at a pitch"),
    ];
    for (case, line, report) in cases {
        assert_eq!(twins(sizes(), 2, case, &[&at!(line), report]), square());
    }
}

/// Loads 8 rows, columns or elements of bias, and stores 9 if it is wrong.
#[kernel]
fn padding(core: CubeCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let pipe = core.pipe();
    let (l1, c1) = (
        pipe.queue::<A1, f32>(2, 16, 16),
        pipe.queue::<C1, f32>(1, 1, 16),
    );
    let (a2, b2) = (
        pipe.queue::<A2, f32>(1, 16, 16),
        pipe.queue::<B2, f32>(1, 16, 16),
    );
    let (c2, co1) = (
        pipe.queue::<C2, f32>(1, 1, 16),
        pipe.queue::<Co1, f32>(1, 16, 16),
    );
    let (rows, cols) = (either(case == 0, 8, 16), either(case == 1, 8, 16));
    let (left, right) = (Window::whole(rows, 16), Window::whole(16, cols));
    l1.alloc().load(x, Nd::new(0, rows, 16, 16)).enque();
    a2.alloc().load(&l1.deque(), left).enque(); // rows
    l1.alloc().load(x, Nd::new(0, 16, cols, 16)).enque();
    b2.alloc().load(&l1.deque(), right).enque(); // columns
    c1.alloc().load(x, 0, either(case == 2, 8, 16)).enque();
    c2.alloc().load(&c1.deque(), 16).enque(); // bias
    let (a, b, mut sums) = (a2.deque(), b2.deque(), co1.alloc());
    sums.mmad_bias(&a, &b, &c2.deque(), [16, 16, 16]);
    sums.mmad_add(&a, &b, [16, 16, 16]);
    sums.enque();
    let side = either(wrong, 9, 8);
    co1.deque().store(out, Nd::new(0, side, side, 16)); // too much
}

#[test]
fn sums_of_padding_are_a_fault_only_when_they_are_stored() {
    let inside = |(at, sum): (usize, f32)| {
        if at < 128 && at % 16 < 8 {
            2.0 * sum + (at % 16) as f32
        } else {
            0.0
        }
    };
    let expected = Vec::from_iter(square().into_iter().enumerate().map(inside));
    for (case, origin) in (0..).zip(["rows", "columns", "bias"]) {
        let origin = format!("computed at {}", at!(origin));
        assert_eq!(
            twins(padding(), 1, case, &[&at!("too much"), &origin]),
            expected
        );
    }
}

/// The pipe itself keeps three of the eight flags that give L0's buffers back.
#[kernel]
fn buffers(core: CubeCore, _case: u32, wrong: bool, _x: &Global<f32>, _out: &mut Global<f32>) {
    let (pipe, count) = (core.pipe(), either(wrong, 6, 5));
    let a2 = pipe.queue::<A2, f32>(count, 16, 16);
    for _ in 0..count {
        drop(a2.alloc());
    }
}

#[test]
fn l0_has_flags_for_five_buffers() {
    twins(buffers(), 1, 0, &["flags of M_MTE1 are in use"]);
}

#[kernel]
fn tiled(core: CubeCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let (block, mistake) = (core.block_index(), if wrong { case } else { 99 });
    let (pipe, all) = (core.pipe(), Nd::dense(16, 16));
    let (col, cols) = (either(mistake == 0, 1, 0), either(mistake == 1, 15, 16));
    let left = all.part(0, col, 16, cols); // part
    let product = Product::new(all, left, all); // shapes
    let finish = Finish::new().scaled(if mistake == 2 { 2.0 } else { 1.0 });
    let share = product
        .finish(finish)
        .shared(either(mistake == 3, 0, block), 2);
    Matmul::<f32>::new(&pipe).run(out, x, x, share); // run
}

#[test]
fn the_matmul_reports_the_line_that_called_it() {
    let cases = [
        ("part", "out of bounds of a matrix of 16 x 16"),
        (
            "shapes",
            "16 x 16 is not the product of 16 x 15 and 16 x 16",
        ),
        ("run", "scales only"),
        ("run", "block 1"),
    ];
    for (case, (line, report)) in (0..).zip(cases) {
        assert_eq!(twins(tiled(), 2, case, &[&at!(line), report]), square());
    }
}
