//! The routines that only the AI Core's vector unit uses.

use std::cmp::Ordering;

use super::elementwise::{apply_binary, apply_unary, pairs as operands};
use super::*;

fn on_each_level<T: Copy>(cases: &[T], mut test: impl FnMut(T, Level)) {
    for level in levels() {
        LEVEL.set(Some(level));
        cases.iter().for_each(|&case| test(case, level));
    }
}

fn relu(x: f64) -> f64 {
    if x <= 0.0 { 0.0 } else { x }
}

/// The nearest `f32`.
fn single(x: f64) -> f64 {
    (x as f32).into()
}

#[test]
fn fused_forms_round_once_after_an_f32_product() {
    type Reference = fn(f64, f64) -> f64;
    let binaries: [(BinaryOp, Reference); 3] = [
        (BinaryOp::AddRelu, |a, b| relu(a + b)),
        (BinaryOp::SubRelu, |a, b| relu(a - b)),
        (BinaryOp::LeakyRelu, |a, b| if a < 0.0 { a * b } else { a }),
    ];
    on_each_level(&[F32, F16], |dtype, level| {
        let (a, b) = operands(dtype);
        let (xs, ys) = (floats(dtype, &a), floats(dtype, &b));
        let check = |output: Vec<u8>, reference: Reference, op: &dyn std::fmt::Debug| {
            for ((&x, &y), got) in xs.iter().zip(&ys).zip(floats(dtype, &output)) {
                assert!(
                    is_close(dtype, got, reference(x, y), 0),
                    "{op:?}({x:e}, {y:e}) in {dtype} on {level:?} gave {got:e}"
                );
            }
        };
        for (op, reference) in binaries {
            check(
                apply_binary(binary(op, dtype).unwrap(), level, &a, &b),
                reference,
                &op,
            );
        }
        let ternaries: [(TernaryOp, Reference); 2] = [
            (TernaryOp::MulAdd, |a, b| single(a * b) + a),
            (TernaryOp::MulAddRelu, |a, b| relu(single(a * b) + a)),
        ];
        for (op, reference) in ternaries {
            let mut output = a.clone();
            let to = output.as_mut_ptr();
            // SAFETY: all have one length.
            unsafe {
                ternary(op, dtype)
                    .unwrap()
                    .run(to, [a.as_ptr(), b.as_ptr(), to], xs.len())
            };
            check(output, reference, &op);
        }
    });
}

#[test]
fn estimates_have_nine_bits_and_are_those_that_the_vendor_prints() {
    type Case = (UnaryOp, fn(f64) -> f64, f64, [(f64, f64); 4]);
    let cases: [Case; 2] = [
        (
            UnaryOp::Reciprocal,
            f64::recip,
            0.003,
            [
                (-7.152, -0.1396),
                (1.771, 0.5645),
                (-1.339, -0.748),
                (4.473, 0.2231),
            ],
        ),
        (
            UnaryOp::Rsqrt,
            |x| x.sqrt().recip(),
            0.004,
            [
                (0.8335, 1.094),
                (2.672, 0.6113),
                (2.312, 0.6562),
                (5.36, 0.4316),
            ],
        ),
    ];
    on_each_level(&cases, |(op, reference, error, printed), level| {
        let run =
            |dtype, input| floats(dtype, &apply_unary(unary(op, dtype).unwrap(), level, input));
        for (x, result) in printed {
            assert!(
                is_close(F16, run(F16, encode(F16, x))[0], result, 0),
                "{op:?}({x})"
            );
        }
        for (dtype, least) in [(F32, 3e-41), (F16, 6e-8)] {
            for (x, got) in floats(dtype, &samples(dtype))
                .into_iter()
                .zip(run(dtype, samples(dtype)))
            {
                let exact = reference(x);
                let within = |by: f64| is_close(dtype, got, exact * by, 0);
                let close = (got - exact).abs() <= error * exact.abs() + least;
                assert!(
                    close || within(1.0 - error) || within(1.0 + error),
                    "{op:?}({x:e}) in {dtype} on {level:?} gave {got:e}"
                );
                assert!(got.is_nan() || (got as f32).to_bits() & 0x7fff == 0);
            }
        }
    });
}

#[test]
fn bit_operations_and_shifts_match_wide_integers() {
    on_each_level(&[I16, U16, I32, U32], |dtype, level| {
        let ((a, b), width) = (operands(dtype), 8 * dtype.size());
        let amounts = (0..a.len() / dtype.size()).flat_map(|at| {
            (at % (width + 1))
                .to_le_bytes()
                .into_iter()
                .take(dtype.size())
        });
        let amounts = Vec::from_iter(amounts);
        let check = |op, b: &[u8], reference: &dyn Fn(i128, i128) -> i128| {
            let output = apply_binary(binary(op, dtype).unwrap(), level, &a, b);
            let both = integers(dtype, &a).into_iter().zip(integers(dtype, b));
            let expected = both.map(|(a, b)| wrap(dtype, reference(a, b)));
            assert!(
                expected.eq(integers(dtype, &output)),
                "{op:?} in {dtype} on {level:?}"
            );
        };
        let (sign, digits) = limits(dtype);
        check(BinaryOp::ShiftLeft, &amounts, &|a, by| {
            (a << by & digits) | (a & sign)
        });
        check(BinaryOp::ShiftRight, &amounts, &|a, by| a >> by);
        if width == 16 {
            check(BinaryOp::And, &b, &|a, b| a & b);
            check(BinaryOp::Or, &b, &|a, b| a | b);
            let inverted = apply_unary(unary(UnaryOp::Not, dtype).unwrap(), level, a.clone());
            assert!(a.iter().map(|byte| !byte).eq(inverted));
        }
        if dtype == I16 {
            check(BinaryOp::AddRelu, &b, &|a, b| wrap(I16, a + b).max(0));
            check(BinaryOp::SubRelu, &b, &|a, b| wrap(I16, a - b).max(0));
        }
    });
}

/// The neighbour that `mode` picks for a value. `against` compares the value with a number, and `nth`
/// gives the type's numbers from 0 up; the last, `count`, is where the next after the largest would be.
fn neighbour(
    mode: RoundMode,
    negative: bool,
    against: impl Fn(f64) -> Ordering,
    near: u32,
    nth: impl Fn(u32) -> f64,
    count: u32,
) -> u32 {
    let below = (near - u32::from(against(nth(near)).is_lt())).min(count - 1);
    let up = match (mode, against((nth(below) + nth(below + 1)) / 2.0)) {
        _ if against(nth(below)).is_eq() => false,
        (RoundMode::Floor, _) => negative,
        (RoundMode::Ceil, _) => !negative,
        (RoundMode::Trunc, _) => false,
        (RoundMode::Odd, _) => below.is_multiple_of(2),
        (RoundMode::Round, middle) => middle.is_ge(),
        (_, middle) => middle.is_gt() || (middle.is_eq() && below % 2 == 1),
    };
    below + u32::from(up)
}

/// `x` as a float of `dtype`. If `x` stands for an integer, that is `exact`.
fn to_float(dtype: DType, mode: RoundMode, x: f64, exact: Option<i128>) -> f64 {
    let decode = |bits: u32| floats(dtype, &bits.to_le_bytes()[..dtype.size()])[0];
    let bits = |x| {
        encode(dtype, x)
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u32::from(byte))
    };
    let infinity = bits(f64::INFINITY);
    let nth = |n| {
        if n < infinity {
            decode(n)
        } else {
            2.0 * decode(infinity - 1) - decode(infinity - 2)
        }
    };
    let against = |number: f64| match exact {
        Some(exact) if number > 1e15 => exact.abs().cmp(&(number as i128)),
        _ => x.abs().total_cmp(&number),
    };
    match x.is_finite() {
        true => decode(neighbour(
            mode,
            x < 0.0,
            against,
            bits(x.abs()),
            nth,
            infinity,
        ))
        .copysign(x),
        false => x,
    }
}

fn to_whole(mode: RoundMode, x: f64) -> f64 {
    match mode {
        RoundMode::Floor => x.floor(),
        RoundMode::Ceil => x.ceil(),
        RoundMode::Round => x.round(),
        RoundMode::Trunc => x.trunc(),
        _ => x.round_ties_even(),
    }
}

#[test]
fn each_conversion_rounds_in_each_of_its_modes() {
    macro_rules! listed {
        ($($from:ident $_from:ty => $to:ident $_to:ty, $kind:ident $_mode:ident, $_a:tt, $_b:tt;)*) => {
            vec![$(($from, $to, if stringify!($kind) == "Rounds" { 1..6 } else { 0..1 })),*]
        };
    }
    let mut cases = crate::casts!(listed);
    cases.extend([(F32, F32, 1..6), (F32, F16, 6..7)]);
    for (from, to, modes) in cases {
        let mut input = samples(from);
        if matches!(from, I32 | I64) {
            // At an `f32` or halfway between two, and just beside that.
            let powers = (24..8 * from.size()).map(|power| (1i64 << power, 1i64 << (power - 24)));
            let marks = powers.flat_map(|(power, half)| [power, power + half, power + 3 * half]);
            let beside = marks.flat_map(|x| [x.wrapping_sub(1), x, x + 1]);
            let edges = beside.flat_map(|x| [x, x.wrapping_neg()]);
            input.extend(edges.flat_map(|x| x.to_le_bytes().into_iter().take(from.size())));
        }
        let values: Vec<(f64, Option<i128>)> = match FLOATS.contains(&from) {
            true => floats(from, &input)
                .into_iter()
                .map(|x| (x, None))
                .collect(),
            false => integers(from, &input)
                .into_iter()
                .map(|x| (x as f64, Some(x)))
                .collect(),
        };
        for &mode in &RoundMode::ALL[modes] {
            let reference = |&(x, exact): &(f64, Option<i128>)| match to {
                F32 if from == F32 => to_whole(mode, x),
                F32 | F16 | Bf16 => to_float(to, mode, x, exact),
                _ => exact
                    .unwrap_or(to_whole(mode, x) as i128)
                    .clamp(limits(to).0, limits(to).1) as f64,
            };
            let expected = Vec::from_iter(values.iter().map(reference));
            on_each_level(&[()], |(), level| {
                let mut output = vec![0; values.len() * to.size()];
                // SAFETY: both have an element for each value.
                unsafe {
                    convert(to, from, mode).run(output.as_mut_ptr(), input.as_ptr(), values.len())
                };
                let got = match FLOATS.contains(&to) {
                    true => floats(to, &output),
                    false => integers(to, &output)
                        .into_iter()
                        .map(|x| x as f64)
                        .collect(),
                };
                for ((x, expected), got) in values.iter().zip(&expected).zip(got) {
                    assert!(
                        is_close(F64, got, *expected, 0),
                        "{x:?} from {from} to {to}, {mode:?}, on {level:?} gave {got:e}, not {expected:e}"
                    );
                }
            });
        }
    }
}

#[test]
fn comparisons_give_bits_and_bits_select() {
    let references = [f64::lt, f64::gt, f64::eq, f64::le, f64::ge, f64::ne];
    on_each_level(&[F32, F16, I32], |dtype, level| {
        let ((a, mut b), size) = (operands(dtype), dtype.size());
        b[..100 * size].copy_from_slice(&a[..100 * size]);
        let [xs, ys] = [&a, &b].map(|bytes| match dtype {
            I32 => integers(I32, bytes).into_iter().map(|x| x as f64).collect(),
            _ => floats(dtype, bytes),
        });
        let (whole, sources) = (xs.len() / LANES * LANES, [a.as_ptr(), b.as_ptr()]);
        for (how, reference) in Comparison::ALL.into_iter().zip(references) {
            let (mut bits, mut chosen) = (vec![0; whole / 8], vec![0; (whole - 3) * size]);
            // SAFETY: each has enough elements.
            unsafe {
                compare(
                    how,
                    dtype,
                    bits.as_mut_ptr(),
                    sources[0],
                    (sources[1], super::super::LANES * size),
                    whole,
                );
                select(
                    size,
                    chosen.as_mut_ptr(),
                    bits.as_ptr(),
                    sources[0],
                    (sources[1], super::super::LANES * size),
                    whole - 3,
                );
            }
            for (at, chosen) in chosen.chunks(size).enumerate() {
                let holds = reference(&xs[at], &ys[at]);
                assert_eq!(
                    bits[at / 8] >> (at % 8) & 1 == 1,
                    holds,
                    "{how:?} in {dtype} on {level:?}"
                );
                assert_eq!(chosen, &[&b, &a][usize::from(holds)][at * size..][..size]);
            }
        }
    });
}

#[test]
fn bits_pack_elements_until_the_room_is_full() {
    let src = Vec::from_iter(noise(1).take(20_000).map(|bits| bits as u8));
    let bits = Vec::from_iter(0..=u8::MAX);
    on_each_level(
        &[(2, 32), (2, 96), (4, 0), (4, 64)],
        |(size, step), level| {
            for (count, room) in [(1, 1), (13, 13), (2045, 2045), (2048, 100)] {
                let taken = (0..count).filter(|at| bits[at / 8] >> (at % 8) & 1 == 1);
                let element = |at: usize| &src[at * size / 32 * step + at * size % 32..][..size];
                let expected = Vec::from_iter(taken.flat_map(element).copied());
                let mut dst = vec![0; room * size + 32];
                let (to, from) = ((dst.as_mut_ptr(), room), (src.as_ptr(), step));
                // SAFETY: each has enough elements.
                let kept = unsafe { compress(size, to, from, (bits.as_ptr(), 1), count) };
                assert!(kept * size == expected.len() || (room + 1..=room + 8).contains(&kept));
                assert_eq!(dst[..kept * size], expected[..kept * size], "{level:?}");
            }
        },
    );
}

#[test]
fn a_level_of_a_tree_joins_neighbours() {
    type Reference = fn(f64, f64) -> f64;
    let cases: [(ReduceOp, Reference); 3] = [
        (ReduceOp::Sum, |a, b| a + b),
        (
            ReduceOp::Max,
            |a, b| if b > a || b.is_nan() { b } else { a },
        ),
        (
            ReduceOp::Min,
            |a, b| if b < a || b.is_nan() { b } else { a },
        ),
    ];
    on_each_level(&cases, |(op, reference), level| {
        for dtype in [F32, F16] {
            let mut data = operands(dtype).1;
            let (xs, start) = (floats(dtype, &data), data.as_mut_ptr());
            let count = xs.len() / 2 / LANES * LANES;
            // SAFETY: in place, over whole blocks.
            unsafe { pairs(op, dtype).unwrap().run(start, start, count) };
            for (pair, &got) in xs.chunks(2).zip(&floats(dtype, &data)[..count]) {
                assert!(
                    is_close(dtype, got, reference(pair[0], pair[1]), 0),
                    "{op:?} of {pair:?} on {level:?}"
                );
            }
        }
    });
}
