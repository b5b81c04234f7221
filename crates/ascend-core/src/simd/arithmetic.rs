//! The tables of elementwise operations.

use fearless_simd::prelude::*;

use super::block::Float;
use super::{Binary, Ternary, Unary, math};
use crate::DType;

/// An operation on one element. Unless it says otherwise, it takes `f32`, `f16` and `bf16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// e^x, within 2 units in the last place.
    Exp,
    /// The natural logarithm, within 2 units in the last place.
    Ln,
    /// The square root.
    Sqrt,
    /// The magnitude. Also for `i16`, `i32` and `i64`.
    Abs,
    /// `max(x, 0)`, which keeps NaN. Also for `i16`, `i32` and `i64`.
    Relu,
    /// `1 / (1 + e^-x)`.
    Sigmoid,
    /// `x / (1 + e^-x)`.
    Silu,
    /// The nearest integer, with ties to even.
    Rint,
    /// `1 / x` to 9 bits, as the vector unit estimates it. Not for `bf16`.
    Reciprocal,
    /// `1 / √x` to 9 bits, as the vector unit estimates it. Not for `bf16`.
    Rsqrt,
    /// `!x`, for `i16` and `u16` alone.
    Not,
}

/// An operation on two elements. The first six take `f32`, `f16` and `bf16` and, but for `Div`,
/// `i16`, `i32` and `i64`. The first four take `f64` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`.
    Div,
    /// The greater, or NaN if either is.
    Max,
    /// The lesser, or NaN if either is.
    Min,
    /// `max(a + b, 0)`, for `f32`, `f16` and `i16`.
    AddRelu,
    /// `max(a - b, 0)`, for `f32`, `f16` and `i16`.
    SubRelu,
    /// `a`, times `b` if it is negative, for `f32` and `f16`.
    LeakyRelu,
    /// `a & b`, for `i16` and `u16`.
    And,
    /// `a | b`, for `i16` and `u16`.
    Or,
    /// `a << b` for integers of 16 and 32 bits, with `b` up to the width. A sign bit stays.
    ShiftLeft,
    /// `a >> b` for integers of 16 and 32 bits, with `b` up to the width.
    ShiftRight,
}

/// An operation on three elements of `f32` or `f16`. The product is rounded to `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TernaryOp {
    /// `a * b + c`.
    MulAdd,
    /// `max(a * b + c, 0)`.
    MulAddRelu,
}

/// The routine for `$dtype` of an expression over vectors of `f32` and, if given, of one over
/// single integers, which the compiler vectorises.
macro_rules! by_dtype {
    ($dtype:expr, |$($x:ident),+| $float:expr) => {
        by_dtype!(@float $dtype, |$($x),+| $float, return None)
    };
    ($dtype:expr, |$($x:ident),+| $float:expr, $int:expr) => {
        by_dtype!(@float $dtype, |$($x),+| $float, match $dtype {
            DType::I16 => lanes!(i16 => i16, |$($x),+| $int),
            DType::I32 => lanes!(i32 => i32, |$($x),+| $int),
            DType::I64 => lanes!(i64 => i64, |$($x),+| $int),
            _ => return None,
        })
    };
    (@float $dtype:expr, |$($x:ident),+| $body:expr, $otherwise:expr) => {
        with_float!($dtype, T => routine!(T => T, |simd, $($x),+| {
            $(let $x = T::widen(simd, $x);)+
            T::narrow($body)
        }), else $otherwise)
    };
    (@unit $dtype:expr, |$($x:ident),+| $body:expr) => {
        with_unit_float!($dtype, T => routine!(T => T, |simd, $($x),+| {
            $(let $x = T::widen(simd, $x);)+
            T::narrow($body)
        }))
    };
    (@bits $dtype:expr, |$($x:ident),+| $body:expr) => {
        match $dtype {
            DType::I16 | DType::U16 => lanes!(u16 => u16, |$($x),+| $body),
            _ => return None,
        }
    };
}

/// The routine for `op` on elements of `dtype`, if the operation takes that type.
pub fn unary(op: UnaryOp, dtype: DType) -> Option<Unary> {
    Some(Unary(match op {
        UnaryOp::Exp => by_dtype!(dtype, |x| math::exp(x)),
        UnaryOp::Ln => by_dtype!(dtype, |x| math::ln(x)),
        UnaryOp::Sqrt => by_dtype!(dtype, |x| x.sqrt()),
        UnaryOp::Abs => by_dtype!(dtype, |x| x.abs(), x.wrapping_abs()),
        UnaryOp::Relu => by_dtype!(dtype, |x| math::relu(x), x.max(0)),
        UnaryOp::Sigmoid => by_dtype!(dtype, |x| math::sigmoid(x)),
        UnaryOp::Silu => by_dtype!(dtype, |x| math::silu(x)),
        UnaryOp::Rint => by_dtype!(dtype, |x| x.round_ties_even()),
        UnaryOp::Reciprocal => by_dtype!(@unit dtype, |x| math::reciprocal_estimate(x)),
        UnaryOp::Rsqrt => by_dtype!(@unit dtype, |x| math::rsqrt_estimate(x)),
        UnaryOp::Not => by_dtype!(@bits dtype, |x| !x),
    }))
}

/// The routine for `op` on elements of `dtype`, if the operation takes that type.
pub fn binary(op: BinaryOp, dtype: DType) -> Option<Binary> {
    Some(Binary(match op {
        BinaryOp::Add if dtype == DType::F64 => lanes!(f64 => f64, |a, b| a + b),
        BinaryOp::Sub if dtype == DType::F64 => lanes!(f64 => f64, |a, b| a - b),
        BinaryOp::Mul if dtype == DType::F64 => lanes!(f64 => f64, |a, b| a * b),
        BinaryOp::Div if dtype == DType::F64 => lanes!(f64 => f64, |a, b| a / b),
        BinaryOp::Add => by_dtype!(dtype, |a, b| a + b, a.wrapping_add(b)),
        BinaryOp::Sub => by_dtype!(dtype, |a, b| a - b, a.wrapping_sub(b)),
        BinaryOp::Mul => by_dtype!(dtype, |a, b| a * b, a.wrapping_mul(b)),
        BinaryOp::Div => by_dtype!(dtype, |a, b| a / b),
        BinaryOp::Max => by_dtype!(dtype, |a, b| math::max(a, b), a.max(b)),
        BinaryOp::Min => by_dtype!(dtype, |a, b| math::min(a, b), a.min(b)),
        BinaryOp::AddRelu if dtype == DType::I16 => {
            lanes!(i16 => i16, |a, b| a.wrapping_add(b).max(0))
        }
        BinaryOp::SubRelu if dtype == DType::I16 => {
            lanes!(i16 => i16, |a, b| a.wrapping_sub(b).max(0))
        }
        BinaryOp::AddRelu => by_dtype!(@unit dtype, |a, b| math::relu(a + b)),
        BinaryOp::SubRelu => by_dtype!(@unit dtype, |a, b| math::relu(a - b)),
        BinaryOp::LeakyRelu => by_dtype!(@unit dtype, |a, b| a.simd_lt(0.0).select(a * b, a)),
        BinaryOp::And => by_dtype!(@bits dtype, |a, b| a & b),
        BinaryOp::Or => by_dtype!(@bits dtype, |a, b| a | b),
        BinaryOp::ShiftLeft => match dtype {
            DType::U16 => lanes!(u16 => u16, |a, b| a.unbounded_shl(b.into())),
            DType::U32 => lanes!(u32 => u32, |a, b| a.unbounded_shl(b)),
            DType::I16 => {
                lanes!(i16 => i16, |a, b| a.unbounded_shl(b as u32) & i16::MAX | a & i16::MIN)
            }
            DType::I32 => {
                lanes!(i32 => i32, |a, b| a.unbounded_shl(b as u32) & i32::MAX | a & i32::MIN)
            }
            _ => return None,
        },
        BinaryOp::ShiftRight => match dtype {
            DType::U16 => lanes!(u16 => u16, |a, b| a.unbounded_shr(b.into())),
            DType::U32 => lanes!(u32 => u32, |a, b| a.unbounded_shr(b)),
            DType::I16 => lanes!(i16 => i16, |a, b| a.unbounded_shr(b as u32)),
            DType::I32 => lanes!(i32 => i32, |a, b| a.unbounded_shr(b as u32)),
            _ => return None,
        },
    }))
}

/// The routine for `op` on elements of `dtype`, if the operation takes that type.
pub fn ternary(op: TernaryOp, dtype: DType) -> Option<Ternary> {
    Some(Ternary(match op {
        TernaryOp::MulAdd => by_dtype!(@unit dtype, |a, b, c| a * b + c),
        TernaryOp::MulAddRelu => by_dtype!(@unit dtype, |a, b, c| math::relu(a * b + c)),
    }))
}
