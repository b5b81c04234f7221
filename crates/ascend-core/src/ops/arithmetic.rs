//! Elementwise arithmetic.

use super::dense::Dense;
use super::matrix::{Buffer, tiles};
use super::operand::require;
use super::types::{is_float, promote};
use super::view::View;
use super::walk::{map, map_pairs};
use super::{Operand, Plan, Planned, Refusal, Scalar};
use crate::DType::{self, *};
use crate::Fault;
use crate::simd::{self, BinaryOp};

/// `out = a + alpha * b`.
pub fn add(a: Operand, b: Operand, alpha: Scalar, out: Operand) -> Planned {
    with_alpha(BinaryOp::Add, a, b, alpha, out)
}

/// `a += alpha * b`.
pub fn add_assign(a: Operand, b: Operand, alpha: Scalar) -> Planned {
    add(a, b, alpha, a)
}

/// `out = a - alpha * b`.
pub fn sub(a: Operand, b: Operand, alpha: Scalar, out: Operand) -> Planned {
    with_alpha(BinaryOp::Sub, a, b, alpha, out)
}

/// `out = a * b`.
pub fn mul(a: Operand, b: Operand, out: Operand) -> Planned {
    Ok(binary(BinaryOp::Mul, common_type(a, b, out)?, a, b, out))
}

/// `out = a / b`. Integers are divided as floats.
pub fn div(a: Operand, b: Operand, out: Operand) -> Planned {
    let dtype = match common_type(a, b, out)? {
        dtype if is_float(dtype) => dtype,
        I32 => F64,
        _ => F32,
    };
    Ok(binary(BinaryOp::Div, dtype, a, b, out))
}

/// `out = a * b`. For `f16`, as on a card, `b` is first rounded to `f16`; for `bf16` it is not.
pub fn mul_scalar(a: Operand, b: Scalar, out: Operand) -> Planned {
    out.expect_shape(&a.shape)?;
    let dtype = match a.dtype {
        // The same product, without the passes to and from `f32`.
        Bf16 if out.dtype == Bf16 && b.to(Bf16).to(F32).bytes() == b.to(F32).bytes() => Bf16,
        Bf16 => F32,
        dtype if is_float(dtype) => dtype,
        dtype if b.dtype == F64 && (dtype == Bool || out.dtype == F32) => F32,
        dtype if is_float(b.dtype) || dtype == Bool => promote(dtype, b.dtype),
        dtype => dtype,
    };
    let b = b.to(dtype).to(paired_as(dtype));
    let plan = Plan::new([out], [a], move |[out], [a]| {
        let mul = binary_routine(BinaryOp::Mul, b.dtype);
        in_type(dtype, out, |out| {
            // SAFETY: `map` passes valid runs of the scalar's type.
            map([out, a], b.dtype, 1, &|out, [a], count| unsafe {
                mul.run_scalar(out, a, b.bytes().as_ptr(), count)
            });
        })
    });
    Ok(plan.in_place())
}

/// Checks the operands of `out = a op b`, and gives the type in which `a` and `b` meet.
pub(super) fn common_type(a: Operand, b: Operand, out: Operand) -> Result<DType, Refusal> {
    let dtype = promote(a.dtype, b.dtype);
    out.expect_to_hold(dtype)?;
    out.expect_shape(&a.broadcast(b)?)?;
    Ok(dtype)
}

/// The type with routines in which `dtype` is computed.
fn computed_as(dtype: DType) -> DType {
    match dtype {
        Bool | I8 | U8 => I32,
        U16 | U32 | U64 => I64,
        _ => dtype,
    }
}

/// The same, for one routine alone, which may take bytes too.
pub(super) fn paired_as(dtype: DType) -> DType {
    match dtype {
        I8 | U8 => dtype,
        _ => computed_as(dtype),
    }
}

pub(super) fn binary_routine(op: BinaryOp, dtype: DType) -> simd::Binary {
    match (op, dtype) {
        (BinaryOp::Max | BinaryOp::Min, F64) => simd::extreme_f64(op == BinaryOp::Max),
        _ => simd::bytewise(op, dtype)
            .or_else(|| simd::binary(op, dtype))
            .expect("the plan chose a type with routines"),
    }
}

pub(super) fn binary(
    op: BinaryOp,
    dtype: DType,
    a: Operand,
    b: Operand,
    out: Operand,
) -> Box<Plan> {
    let plan = Plan::new([out], [a, b], move |[out], [a, b]| {
        in_type(dtype, out, |out| {
            let takes = paired_as(dtype);
            // SAFETY: the routine is of that type.
            unsafe { map_pairs([out, a, b], takes, binary_routine(op, takes)) };
        })
    });
    plan.in_place()
}

pub(super) fn expect_alpha(alpha: Scalar, dtype: DType) -> Result<(), Refusal> {
    require!(
        is_float(dtype) || !is_float(alpha.dtype),
        "`alpha` is {}, but must be an integer for {dtype} operands",
        alpha.dtype
    );
    Ok(())
}

fn with_alpha(op: BinaryOp, a: Operand, b: Operand, alpha: Scalar, out: Operand) -> Planned {
    let dtype = common_type(a, b, out)?;
    expect_alpha(alpha, dtype)?;
    if alpha.is_one() {
        return Ok(binary(op, dtype, a, b, out));
    }
    // The product is not rounded to a half type.
    let wide = if matches!(dtype, F16 | Bf16) {
        F32
    } else {
        computed_as(dtype)
    };
    let alpha = if dtype == Bool { alpha.to(Bool) } else { alpha }.to(wide);
    let plan = Plan::new([out], [a, b], move |[out], [a, b]| {
        let (mul, join) = (
            binary_routine(BinaryOp::Mul, wide),
            binary_routine(op, wide),
        );
        let routine = |out: *mut u8, [a, b]: [*const u8; 2], count: usize| {
            let mut product = Buffer::new();
            for (at, count) in tiles(count, wide) {
                // SAFETY: `map` passes valid runs of `wide`, and the buffer holds a tile.
                unsafe {
                    mul.run_scalar(product.as_ptr(), b.add(at), alpha.bytes().as_ptr(), count);
                    join.run(out.add(at), a.add(at), product.as_ptr(), count);
                }
            }
        };
        in_type(dtype, out, |out| map([out, a, b], wide, 2, &routine))
    });
    Ok(plan.in_place())
}

/// Lets `compute` write `out`, so that a result of a one-byte `dtype` wraps as that, whatever `out` is.
pub(super) fn in_type(dtype: DType, out: &View, compute: impl FnOnce(&View)) -> Result<(), Fault> {
    if dtype.size() > 1 || dtype == out.dtype {
        compute(out);
        return Ok(());
    }
    Dense::write(out, dtype, |narrow| {
        compute(narrow);
        Ok(())
    })
}
