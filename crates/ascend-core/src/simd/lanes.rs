//! The operator library's routines that are written for one element, and that the compiler
//! vectorises. A truth value is a byte.

use std::array::from_fn;
use std::f64::consts::LN_2;

use super::block::{Block, LANES};
use super::doubles::{ROUNDER, exponent_and_rest, power_of_two};
use super::{Binary, BinaryOp, ReduceOp, Ternary, Unary, UnaryOp};
use crate::DType;

/// A question about two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    Eq,
    Ne,
    Lt,
    Le,
    And,
    Or,
    Xor,
}

/// The routine that answers `test`, and the type that it takes, which holds every value of `dtype`
/// that matters.
pub(crate) fn test(test: Test, dtype: DType) -> (Binary, DType) {
    use DType::*;
    macro_rules! compare {
        ($op:tt) => {
            match dtype {
                F32 | F16 | Bf16 => (lanes!(f32 => u8, |a, b| u8::from(a $op b)), F32),
                F64 => (lanes!(f64 => u8, |a, b| u8::from(a $op b)), F64),
                I64 | U32 => (lanes!(i64 => u8, |a, b| u8::from(a $op b)), I64),
                U64 => (lanes!(u64 => u8, |a, b| u8::from(a $op b)), U64),
                U8 => (lanes!(u8 => u8, |a, b| u8::from(a $op b)), U8),
                _ => (lanes!(i32 => u8, |a, b| u8::from(a $op b)), I32),
            }
        };
    }
    let (routine, takes) = match test {
        Test::Eq => compare!(==),
        Test::Ne => compare!(!=),
        Test::Lt => compare!(<),
        Test::Le => compare!(<=),
        Test::And => (lanes!(u8 => u8, |a, b| u8::from(a.min(b) != 0)), Bool),
        Test::Or => (lanes!(u8 => u8, |a, b| u8::from(a | b != 0)), Bool),
        Test::Xor => (
            lanes!(u8 => u8, |a, b| u8::from((a == 0) != (b == 0))),
            Bool,
        ),
    };
    (Binary(routine), takes)
}

/// The second operand where the first has a bit set, and else the third. All have `size` bytes.
pub(crate) fn choose(size: usize) -> Ternary {
    Ternary(match size {
        1 => lanes!(u8 => u8, |c, a, b| if c != 0 { a } else { b }),
        2 => lanes!(u16 => u16, |c, a, b| if c != 0 { a } else { b }),
        4 => lanes!(u32 => u32, |c, a, b| if c != 0 { a } else { b }),
        _ => lanes!(u64 => u64, |c, a, b| if c != 0 { a } else { b }),
    })
}

/// The greater or lesser of two `f64`, or NaN if either is.
pub(crate) fn extreme_f64(greater: bool) -> Binary {
    Binary(match greater {
        true => lanes!(f64 => f64, |a, b| if a > b || a.is_nan() { a } else { b }),
        false => lanes!(f64 => f64, |a, b| if a < b || a.is_nan() { a } else { b }),
    })
}

/// Reduces some elements, at least one, to the element at `dst`. Both must be valid and aligned.
pub(crate) type ReduceWide = unsafe fn(dst: *mut u8, src: *const u8, count: usize);

/// The routine for `op` on `f64`, or else on `i64`.
pub(crate) fn reduce_wide(op: ReduceOp, dtype: DType) -> ReduceWide {
    macro_rules! fold {
        ($T:ty, $identity:expr, |$a:ident, $b:ident| $join:expr) => {
            |dst, src, count| {
                // SAFETY: the caller's promise.
                let values: &[$T] = unsafe { std::slice::from_raw_parts(src.cast(), count) };
                let (blocks, rest) = values.as_chunks::<LANES>();
                let lanes = dispatch!(simd => {
                    let mut lanes: Block<$T> = [$identity; LANES];
                    for block in blocks {
                        for lane in 0..LANES {
                            let ($a, $b) = (lanes[lane], block[lane]);
                            lanes[lane] = $join;
                        }
                    }
                    lanes
                });
                let all = lanes.iter().chain(rest).copied();
                // SAFETY: the caller's promise.
                unsafe { dst.cast::<$T>().write(all.fold($identity, |$a: $T, $b| $join)) }
            }
        };
    }
    match (op, dtype) {
        (ReduceOp::Sum, DType::F64) => fold!(f64, -0.0, |a, b| a + b),
        (ReduceOp::Max, DType::F64) => {
            fold!(f64, f64::NEG_INFINITY, |a, b| if (b > a) | b.is_nan() {
                b
            } else {
                a
            })
        }
        (ReduceOp::Min, DType::F64) => {
            fold!(f64, f64::INFINITY, |a, b| if (b < a) | b.is_nan() {
                b
            } else {
                a
            })
        }
        (ReduceOp::Sum, _) => fold!(i64, 0, |a, b| a.wrapping_add(b)),
        (ReduceOp::Max, _) => fold!(i64, i64::MIN, |a, b| a.max(b)),
        (ReduceOp::Min, _) => fold!(i64, i64::MAX, |a, b| a.min(b)),
    }
}

/// The routine for `op` on `i8`, if it changes any.
pub(crate) fn unary_i8(op: UnaryOp) -> Option<Unary> {
    Some(Unary(match op {
        UnaryOp::Abs => lanes!(i8 => i8, |x| x.wrapping_abs()),
        UnaryOp::Relu => lanes!(i8 => i8, |x| x.max(0)),
        _ => return None,
    }))
}

/// The routine for `op` on `i8` or `u8`, which the vector unit does not compute in.
pub(crate) fn bytewise(op: BinaryOp, dtype: DType) -> Option<Binary> {
    use DType::{I8, U8};
    Some(Binary(match (op, dtype) {
        (BinaryOp::Add, I8 | U8) => lanes!(u8 => u8, |a, b| a.wrapping_add(b)),
        (BinaryOp::Sub, I8 | U8) => lanes!(u8 => u8, |a, b| a.wrapping_sub(b)),
        (BinaryOp::Mul, I8 | U8) => lanes!(u8 => u8, |a, b| a.wrapping_mul(b)),
        (BinaryOp::Max, U8) => lanes!(u8 => u8, |a, b| a.max(b)),
        (BinaryOp::Min, U8) => lanes!(u8 => u8, |a, b| a.min(b)),
        (BinaryOp::Max, I8) => lanes!(i8 => i8, |a, b| a.max(b)),
        (BinaryOp::Min, I8) => lanes!(i8 => i8, |a, b| a.min(b)),
        _ => return None,
    }))
}

/// `a` to the power `b`, in `f32`, `f64` or else `i64`.
pub(crate) fn power(dtype: DType) -> Binary {
    Binary(match dtype {
        DType::F32 => routine!(f32 => f32, |simd, a, b| power_f32(a, b)),
        DType::F64 => lanes!(f64 => f64, |a, b| a.powf(b)),
        _ => lanes!(i64 => i64, |a, b| power_i64(a, b)),
    })
}

/// Wraps, and drops the fraction of a negative power.
fn power_i64(mut base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    let (mut result, mut bits) = (1i64, exponent.unsigned_abs());
    while bits > 0 {
        if bits & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        (base, bits) = (base.wrapping_mul(base), bits >> 1);
    }
    result
}

#[inline(always)]
fn power_f32(a: Block<f32>, b: Block<f32>) -> Block<f32> {
    let mut result = [0.0; LANES];
    for lane in 0..LANES {
        let (a, half) = (a[lane], b[lane] * 0.5);
        let magnitude = positive_power(a.abs().into(), b[lane].into()) as f32;
        let parity = half - half.floor();
        let of_negative = if parity == 0.5 { -magnitude } else { f32::NAN };
        result[lane] = if a > 0.0 || parity == 0.0 {
            magnitude
        } else {
            of_negative
        };
    }
    let is_special: Block<bool> =
        from_fn(|lane| (a[lane] == 0.0) | !(a[lane] + b[lane]).is_finite());
    if is_special != [false; LANES] {
        for lane in (0..LANES).filter(|&lane| is_special[lane]) {
            result[lane] = a[lane].powf(b[lane]);
        }
    }
    result
}

/// `e^(b ln a)`, in `f64` so that the product keeps all the digits that an `f32` result needs.
#[inline(always)]
fn positive_power(a: f64, b: f64) -> f64 {
    let (n, m) = exponent_and_rest(a);
    let s = (m - 1.0) / (m + 1.0);
    let mut atanh = 0.0;
    for odd in [13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        atanh = atanh * (s * s) + 1.0 / odd;
    }
    let exponent = (b * (n + atanh * s * (2.0 / LN_2))).clamp(-200.0, 200.0);

    let whole = exponent + ROUNDER - ROUNDER;
    let r = (exponent - whole) * LN_2;
    let mut exp = 1.0;
    for k in [9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0] {
        exp = exp * (r * (1.0 / k)) + 1.0;
    }
    exp * power_of_two(whole)
}
