//! Routines over runs of elements.

use super::*;

pub(super) fn apply_unary(routine: Unary, level: Level, mut data: Vec<u8>) -> Vec<u8> {
    LEVEL.set(Some(level));
    let (start, count) = (
        data.as_mut_ptr(),
        data.len() / usize::from(routine.0.src_size),
    );
    // SAFETY: in place, over the whole vector.
    unsafe { routine.run(start, start, count) };
    data
}

pub(super) fn apply_binary(routine: Binary, level: Level, a: &[u8], b: &[u8]) -> Vec<u8> {
    LEVEL.set(Some(level));
    assert_eq!(a.len(), b.len());
    let mut out = vec![0; a.len()];
    let count = a.len() / usize::from(routine.0.src_size);
    // SAFETY: the three have one length.
    unsafe { routine.run(out.as_mut_ptr(), a.as_ptr(), b.as_ptr(), count) };
    out
}

/// The samples, and the same in another order.
pub(super) fn pairs(dtype: DType) -> (Vec<u8>, Vec<u8>) {
    let a = samples(dtype);
    let elements: Vec<_> = a.chunks(dtype.size()).collect();
    let picks = noise(4).take(elements.len()).map(|bits| bits as usize);
    // Every other pick is among the first, which are the edges.
    let pick = |(i, bits)| elements[bits % if i % 2 == 0 { 30 } else { elements.len() }];
    let b = picks.enumerate().flat_map(pick).copied().collect();
    (a, b)
}

#[test]
fn functions_of_doubles_are_accurate() {
    type Reference = fn(f64) -> f64;
    let cases: [(Option<Unary>, Reference, i128); 12] = [
        (unary_f64(UnaryOp::Exp), f64::exp, 1),
        (unary_f64(UnaryOp::Ln), f64::ln, 1),
        (unary_f64(UnaryOp::Sqrt), f64::sqrt, 0),
        (unary_f64(UnaryOp::Abs), f64::abs, 0),
        (unary_f64(UnaryOp::Sigmoid), |x| 1.0 / (1.0 + (-x).exp()), 4),
        (unary_f64(UnaryOp::Rint), f64::round_ties_even, 0),
        (function_f64(Function::Reciprocal), f64::recip, 0),
        (function_f64(Function::Rsqrt), |x| x.sqrt().recip(), 0),
        (function_f64(Function::Floor), f64::floor, 0),
        (function_f64(Function::Ceil), f64::ceil, 0),
        (function_f64(Function::Sin), f64::sin, 2),
        (function_f64(Function::Cos), f64::cos, 2),
    ];
    // Where `exp` leaves the normal numbers, where `ln` is small, and where a sine cancels.
    let edges = (0..20_000).map(f64::from).flat_map(|n| {
        let turns = n * 37.0 * std::f64::consts::FRAC_PI_2;
        [700.0 + n / 400.0, 1.0 + (n - 1e4) * 1e-9, n * 5e-324, turns]
    });
    let mut input = samples(F64);
    input.extend(edges.flat_map(|x| [x, -x]).flat_map(f64::to_le_bytes));
    for (row, (routine, reference, ulps)) in cases.into_iter().enumerate() {
        for level in levels() {
            let output = apply_unary(routine.unwrap(), level, input.clone());
            for (x, got) in floats(F64, &input).into_iter().zip(floats(F64, &output)) {
                let exact = reference(x);
                assert!(
                    is_close(F64, got, exact, ulps),
                    "row {row} on {level:?} gave {got:e} for {x:e}, not {exact:e}"
                );
            }
        }
    }
}

#[test]
fn functions_of_floats_are_accurate() {
    type Reference = fn(f64) -> f64;
    let cases: [(UnaryOp, Reference, i128); 8] = [
        (UnaryOp::Exp, f64::exp, 1),
        (UnaryOp::Ln, f64::ln, 1),
        (UnaryOp::Sqrt, f64::sqrt, 0),
        (UnaryOp::Abs, f64::abs, 0),
        (UnaryOp::Relu, |x| if x <= 0.0 { 0.0 } else { x }, 0),
        (UnaryOp::Sigmoid, |x| 1.0 / (1.0 + (-x).exp()), 2),
        (UnaryOp::Silu, |x| x / (1.0 + (-x).exp()), 3),
        (UnaryOp::Rint, f64::round_ties_even, 0),
    ];
    for ((op, reference, ulps), dtype) in cases.into_iter().flat_map(|c| FLOATS.map(|d| (c, d))) {
        let input = samples(dtype);
        for level in levels() {
            let output = apply_unary(unary(op, dtype).unwrap(), level, input.clone());
            for (x, got) in floats(dtype, &input)
                .into_iter()
                .zip(floats(dtype, &output))
            {
                // There SiLU multiplies a subnormal exponential, and its error, by `x`.
                let ulps = if op == UnaryOp::Silu && x < -87.0 {
                    128
                } else {
                    ulps
                };
                assert!(
                    is_close(dtype, got, reference(x), ulps),
                    "{op:?}({x:e}) in {dtype} on {level:?} gave {got:e}"
                );
            }
        }
    }
}

#[test]
fn arithmetic_on_floats_is_correctly_rounded() {
    type Reference = fn(f64, f64) -> f64;
    let cases: [(BinaryOp, Reference); 6] = [
        (BinaryOp::Add, |a, b| a + b),
        (BinaryOp::Sub, |a, b| a - b),
        (BinaryOp::Mul, |a, b| a * b),
        (BinaryOp::Div, |a, b| a / b),
        (
            BinaryOp::Max,
            |a, b| if a > b || a.is_nan() { a } else { b },
        ),
        (
            BinaryOp::Min,
            |a, b| if a < b || a.is_nan() { a } else { b },
        ),
    ];
    for dtype in FLOATS {
        let (a, b) = pairs(dtype);
        let (xs, ys) = (floats(dtype, &a), floats(dtype, &b));
        for ((op, reference), level) in levels().into_iter().flat_map(|l| cases.map(|c| (c, l))) {
            let output = apply_binary(binary(op, dtype).unwrap(), level, &a, &b);
            for ((&x, &y), got) in xs.iter().zip(&ys).zip(floats(dtype, &output)) {
                assert!(
                    is_close(dtype, got, reference(x, y), 0),
                    "{op:?}({x:e}, {y:e}) in {dtype} on {level:?} gave {got:e}"
                );
            }
        }
    }
}

#[test]
fn arithmetic_on_integers_wraps() {
    type Reference = fn(i128, i128) -> i128;
    let binaries: [(BinaryOp, Reference); 5] = [
        (BinaryOp::Add, |a, b| a + b),
        (BinaryOp::Sub, |a, b| a - b),
        (BinaryOp::Mul, |a, b| a * b),
        (BinaryOp::Max, i128::max),
        (BinaryOp::Min, i128::min),
    ];
    let unaries: [(UnaryOp, Reference); 2] = [
        (UnaryOp::Abs, |a, _| a.abs()),
        (UnaryOp::Relu, |a, _| a.max(0)),
    ];
    for (dtype, level) in levels()
        .into_iter()
        .flat_map(|l| [I16, I32, I64].map(|d| (d, l)))
    {
        let (a, b) = pairs(dtype);
        let check = |output: Vec<u8>, reference: Reference| {
            let operands = integers(dtype, &a).into_iter().zip(integers(dtype, &b));
            operands
                .map(|(a, b)| wrap(dtype, reference(a, b)))
                .eq(integers(dtype, &output))
        };
        for (op, reference) in binaries {
            let output = apply_binary(binary(op, dtype).unwrap(), level, &a, &b);
            assert!(check(output, reference), "{op:?} in {dtype} on {level:?}");
        }
        for (op, reference) in unaries {
            let output = apply_unary(unary(op, dtype).unwrap(), level, a.clone());
            assert!(check(output, reference), "{op:?} in {dtype} on {level:?}");
        }
        assert!(binary(BinaryOp::Div, dtype).is_none());
    }
}

#[test]
fn every_cast_matches_as() {
    let is_float = |dtype| matches!(dtype, F16 | Bf16 | F32 | F64);
    let all = || FLOATS.into_iter().chain(INTEGERS).chain([F64, Bool]);
    for from in all() {
        let input = samples(from);
        let count = input.len() / from.size();
        for (to, rounding) in
            all().flat_map(|to| [(to, Rounding::TowardZero), (to, Rounding::NearestEven)])
        {
            let (min, max) = limits(to);
            let whole = |x: f64| match rounding {
                _ if to == Bool => (x != 0.0).into(),
                Rounding::TowardZero => (x as i128).clamp(min, max),
                Rounding::NearestEven => (x.round_ties_even() as i128).clamp(min, max),
            };
            let real = |x: i128| {
                if to == F64 {
                    x as f64
                } else {
                    (x as f32).into()
                }
            };
            let expected: Vec<u8> = match (is_float(from), is_float(to)) {
                (true, true) => floats(from, &input)
                    .into_iter()
                    .flat_map(|x| encode(to, x))
                    .collect(),
                (false, true) => integers(from, &input)
                    .into_iter()
                    .flat_map(|x| encode(to, real(x)))
                    .collect(),
                (true, false) => floats(from, &input)
                    .into_iter()
                    .flat_map(|x| whole(x).to_le_bytes().into_iter().take(to.size()))
                    .collect(),
                (false, false) => integers(from, &input)
                    .into_iter()
                    .flat_map(|x| wrap(to, x).to_le_bytes().into_iter().take(to.size()))
                    .collect(),
            };
            for level in levels() {
                let cast = cast(to, from, rounding);
                LEVEL.set(Some(level));
                let mut output = vec![0; count * to.size()];
                // SAFETY: both have `count` elements.
                unsafe { cast.run(output.as_mut_ptr(), input.as_ptr(), count) };
                let same = if is_float(to) {
                    let mut both = floats(to, &output).into_iter().zip(floats(to, &expected));
                    both.all(|(a, b)| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan())
                } else {
                    integers(to, &output) == integers(to, &expected)
                };
                assert!(same, "{from} to {to}, {rounding:?}, on {level:?}");
            }
        }
    }
}

#[test]
fn short_runs_and_scalars_give_the_same_bits_and_write_nothing_more() {
    for dtype in [F32, Bf16, I64] {
        let (size, sub) = (dtype.size(), binary(BinaryOp::Sub, dtype).unwrap());
        let data = &samples(dtype)[1000 * size..][..49 * size];
        let (scalar, a) = data.split_at(size);
        let whole = apply_binary(sub, Level::new(), a, &scalar.repeat(48));
        for count in 0..48 {
            // The first byte puts the run out of alignment.
            let (mut difference, mut filled) = (vec![7; 1 + a.len()], vec![7; 1 + a.len()]);
            // SAFETY: all have room for 48 elements.
            unsafe {
                sub.run_scalar(
                    difference[1..].as_mut_ptr(),
                    a.as_ptr(),
                    scalar.as_ptr(),
                    count,
                );
                fill(filled[1..].as_mut_ptr(), scalar, count);
            }
            let rest = vec![7; a.len() - count * size];
            assert_eq!(difference, [&[7], &whole[..count * size], &rest].concat());
            assert_eq!(filled, [&[7], &scalar.repeat(count)[..], &rest].concat());
        }
    }
}

#[test]
fn reductions_see_every_element_and_keep_nan() {
    for (dtype, level) in levels().into_iter().flat_map(|l| FLOATS.map(|d| (d, l))) {
        let run = |op, values: &[f64]| {
            let bytes: Vec<_> = values.iter().flat_map(|&x| encode(dtype, x)).collect();
            let routine = reduce(op, dtype).unwrap();
            LEVEL.set(Some(level));
            // SAFETY: over the whole vector.
            f64::from(unsafe { routine.run(bytes.as_ptr(), values.len()) })
        };
        for count in 0..150 {
            let mut values: Vec<_> = noise(count)
                .take(count as usize)
                .map(|x| (x % 200) as f64 - 220.0)
                .collect();
            let each = values.iter().copied();
            assert_eq!(run(ReduceOp::Sum, &values), each.clone().sum());
            assert_eq!(
                run(ReduceOp::Max, &values),
                each.clone().fold(f64::NEG_INFINITY, f64::max)
            );
            assert_eq!(
                run(ReduceOp::Min, &values),
                each.fold(f64::INFINITY, f64::min)
            );
            values.insert(count as usize * 2 / 3, f64::NAN);
            assert!(run(ReduceOp::Max, &values).is_nan() && run(ReduceOp::Min, &values).is_nan());
        }
    }
}
