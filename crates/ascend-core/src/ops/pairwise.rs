//! Operators on two elements, one of which may be a scalar: comparisons, logic, extremes and powers.

use super::arithmetic::{binary, binary_routine, common_type, expect_alpha, in_type, paired_as};
use super::matrix::{Buffer, tiles};
use super::operand::require;
use super::types::{FLOATS, is_float, promote, promote_scalar, widest};
use super::view::View;
use super::walk::{assign, map, map_to};
use super::{Operand, Plan, Planned, Refusal, Scalar, Tensor};
use crate::DType::{self, *};
use crate::simd::{self, BinaryOp, Test};

macro_rules! comparisons {
    ($($name:ident, $with_scalar:ident: $sign:literal, $test:ident, $swapped:literal;)*) => {$(
        #[doc = concat!("`out = a ", $sign, " b`.")]
        pub fn $name(a: Operand, b: Operand, out: Operand) -> Planned {
            test_tensors(Test::$test, $swapped, a, b, out)
        }

        #[doc = concat!("`out = a ", $sign, " b`, for a scalar.")]
        pub fn $with_scalar(a: Operand, b: Scalar, out: Operand) -> Planned {
            test_scalar(Test::$test, $swapped, a, b, out)
        }
    )*};
}

comparisons! {
    eq, eq_scalar: "==", Eq, false;
    ne, ne_scalar: "!=", Ne, false;
    lt, lt_scalar: "<", Lt, false;
    le, le_scalar: "<=", Le, false;
    gt, gt_scalar: ">", Lt, true;
    ge, ge_scalar: ">=", Le, true;
}

/// Whether neither is 0.
pub fn logical_and(a: Operand, b: Operand, out: Operand) -> Planned {
    test_tensors(Test::And, false, a, b, out)
}

/// Whether either is not 0.
pub fn logical_or(a: Operand, b: Operand, out: Operand) -> Planned {
    test_tensors(Test::Or, false, a, b, out)
}

/// Whether just one is 0.
pub fn logical_xor(a: Operand, b: Operand, out: Operand) -> Planned {
    test_tensors(Test::Xor, false, a, b, out)
}

/// Whether `x` is 0.
pub fn logical_not(x: Operand, out: Operand) -> Planned {
    test_scalar(Test::Xor, false, x, Scalar::new(Bool, &[1]), out)
}

fn test_tensors(test: Test, swapped: bool, a: Operand, b: Operand, out: Operand) -> Planned {
    out.expect_shape(&a.broadcast(b)?)?;
    let plan = Plan::new([out], [a, b], move |[out], [a, b]| {
        answer(test, swapped, promote(a.dtype, b.dtype), out, a, b);
        Ok(())
    });
    Ok(plan.in_place())
}

fn test_scalar(test: Test, swapped: bool, a: Operand, b: Scalar, out: Operand) -> Planned {
    out.expect_shape(&a.shape)?;
    let dtype = promote_scalar(a.dtype, b.dtype);
    let b = b.to(dtype);
    let plan = Plan::new([out], [a], move |[out], [a]| {
        b.with_view(|b| answer(test, swapped, dtype, out, a, b));
        Ok(())
    });
    Ok(plan.in_place())
}

fn answer(test: Test, swapped: bool, dtype: DType, out: &View, a: &View, b: &View) {
    let views = if swapped { [out, b, a] } else { [out, a, b] };
    let (routine, takes) = simd::test(test, dtype);
    // SAFETY: `map_to` passes valid runs of the routine's types.
    map_to(views, Bool, takes, 1, &|out, [a, b], count| unsafe {
        routine.run(out, a, b, count)
    });
}

/// `a` where `condition` is not 0, and else `b`.
pub fn select(condition: Operand, a: Operand, b: Operand, out: Operand) -> Planned {
    condition.expect_type(&[Bool, U8])?;
    let dtype = promote(a.dtype, b.dtype);
    out.expect_to_hold(dtype)?;
    let both = Tensor {
        shape: a.broadcast(b)?,
        ..*a
    };
    out.expect_shape(&condition.broadcast(Operand { tensor: &both, ..a })?)?;
    let plan = Plan::new([out], [condition, a, b], move |[out], [condition, a, b]| {
        let routine = simd::choose(dtype.size());
        // SAFETY: `map` passes valid runs of a type of that size.
        map(
            [out, condition, a, b],
            dtype,
            1,
            &|out, sources, count| unsafe { routine.run(out, sources, count) },
        );
        Ok(())
    });
    Ok(plan.in_place())
}

/// The greater of each pair, or NaN if either is.
pub fn maximum(a: Operand, b: Operand, out: Operand) -> Planned {
    Ok(binary(BinaryOp::Max, common_type(a, b, out)?, a, b, out))
}

/// The lesser of each pair, or NaN if either is.
pub fn minimum(a: Operand, b: Operand, out: Operand) -> Planned {
    Ok(binary(BinaryOp::Min, common_type(a, b, out)?, a, b, out))
}

/// `out = min(max(x, low), high)`. One bound may be absent.
pub fn clamp(x: Operand, low: Option<Scalar>, high: Option<Scalar>, out: Operand) -> Planned {
    require!(
        low.is_some() || high.is_some(),
        "both bounds are null, but one is needed"
    );
    let bounds = [low, high].into_iter().flatten();
    let dtype = bounds.fold(x.dtype, |dtype, bound| promote_scalar(dtype, bound.dtype));
    expect_like(x, dtype, out)?;
    let wide = paired_as(dtype);
    let steps = [(BinaryOp::Max, low), (BinaryOp::Min, high)]
        .map(|(op, bound)| Some((binary_routine(op, wide), bound?.to(dtype).to(wide))));
    let plan = Plan::new([out], [x], move |[out], [x]| {
        map([out, x], wide, 2, &|out, [x], count| {
            for (at, count) in tiles(count, wide) {
                let (out, mut from) = (out.wrapping_add(at), x.wrapping_add(at));
                for (routine, bound) in steps.iter().flatten() {
                    // SAFETY: `map` passes valid runs of the bound's type.
                    unsafe { routine.run_scalar(out, from, bound.bytes().as_ptr(), count) };
                    from = out;
                }
            }
        });
        Ok(())
    });
    Ok(plan.in_place())
}

/// `out = a + alpha * b`, for a scalar.
pub fn add_scalar(a: Operand, b: Scalar, alpha: Scalar, out: Operand) -> Planned {
    with_scalar(
        BinaryOp::Add,
        promote_scalar(a.dtype, b.dtype),
        a,
        b,
        alpha,
        out,
    )
}

/// `out = a - alpha * b`, for a scalar.
pub fn sub_scalar(a: Operand, b: Scalar, alpha: Scalar, out: Operand) -> Planned {
    with_scalar(
        BinaryOp::Sub,
        promote_scalar(a.dtype, b.dtype),
        a,
        b,
        alpha,
        out,
    )
}

/// `out = a / b`, for a scalar. Integers are divided as floats.
pub fn div_scalar(a: Operand, b: Scalar, out: Operand) -> Planned {
    let dtype = promote_scalar(a.dtype, F32);
    with_scalar(BinaryOp::Div, dtype, a, b, Scalar::from(1.0).to(I64), out)
}

fn with_scalar(
    op: BinaryOp,
    dtype: DType,
    a: Operand,
    b: Scalar,
    alpha: Scalar,
    out: Operand,
) -> Planned {
    expect_like(a, dtype, out)?;
    expect_alpha(alpha, dtype)?;
    // The scalar is not rounded to a half type.
    let wide = match dtype {
        F16 | Bf16 if b.dtype != dtype || !alpha.is_one() => F32,
        _ => paired_as(dtype),
    };
    let b = b.to(wide).times(alpha);
    let plan = Plan::new([out], [a], move |[out], [a]| {
        let routine = binary_routine(op, wide);
        in_type(dtype, out, |out| {
            // SAFETY: `map` passes valid runs of the scalar's type.
            map([out, a], wide, 1, &|out, [a], count| unsafe {
                routine.run_scalar(out, a, b.bytes().as_ptr(), count)
            });
        })
    });
    Ok(plan.in_place())
}

/// `a` to the power `b`.
pub fn pow(a: Operand, b: Operand, out: Operand) -> Planned {
    let dtype = common_type(a, b, out)?;
    require!(
        dtype != Bool,
        "both operands are bool, but one must be a number"
    );
    let plan = Plan::new([out], [a, b], move |[out], [a, b]| {
        in_type(dtype, out, |out| power(dtype, out, a, b))
    });
    Ok(plan.in_place())
}

/// `a` to the power `b`, for a scalar.
pub fn pow_scalar(a: Operand, b: Scalar, out: Operand) -> Planned {
    let dtype = promote_scalar(a.dtype, b.dtype);
    expect_like(a, dtype, out)?;
    let exponent = b.as_f64();
    require!(
        dtype != Bool,
        "both operands are bool, but one must be a number"
    );
    require!(
        is_float(dtype) || exponent >= 0.0,
        "`exponent` is {exponent}, but must be 0 or more for {dtype}: cast to a float first"
    );
    if exponent == 2.0 {
        return Ok(binary(BinaryOp::Mul, dtype, a, a, out));
    }
    // As in PyTorch, these are the functions, which differ from powers at -0 and -∞.
    match exponent {
        _ if !FLOATS.contains(&a.dtype) || out.dtype != a.dtype => {}
        0.5 => return super::sqrt(a, out),
        -0.5 => return super::rsqrt(a, out),
        -1.0 => return super::reciprocal(a, out),
        _ => {}
    }
    let plan = Plan::new([out], [a], move |[out], [a]| {
        in_type(dtype, out, |out| match exponent {
            1.0 => assign(out, a),
            3.0 if FLOATS.contains(&dtype) => cube(out, a),
            _ => b.with_view(|b| power(dtype, out, a, b)),
        })
    });
    Ok(plan.in_place())
}

/// The power in GELU's formula, for which two products are far less work.
fn cube(out: &View, x: &View) {
    let mul = binary_routine(BinaryOp::Mul, F32);
    map([out, x], F32, 2, &|out, [x], count| {
        let mut square = Buffer::new();
        for (at, count) in tiles(count, F32) {
            // SAFETY: `map` passes valid runs of `f32`, and the buffer holds a tile.
            unsafe {
                mul.run(square.as_ptr(), x.add(at), x.add(at), count);
                mul.run(out.add(at), square.as_ptr(), x.add(at), count);
            }
        }
    });
}

fn power(dtype: DType, out: &View, a: &View, b: &View) {
    let wide = widest(dtype);
    let routine = simd::power(wide);
    // SAFETY: `map` passes valid runs of the routine's type.
    map([out, a, b], wide, 16, &|out, [a, b], count| unsafe {
        routine.run(out, a, b, count)
    });
}

/// Checks the operands of a function of `x` whose result is `dtype`.
fn expect_like(x: Operand, dtype: DType, out: Operand) -> Result<(), Refusal> {
    out.expect_to_hold(dtype)?;
    out.expect_shape(&x.shape)
}
