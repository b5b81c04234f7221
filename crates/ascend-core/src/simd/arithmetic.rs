//! The tables of elementwise operations.

use fearless_simd::prelude::*;

use super::block::{Block, Float, LANES};
use super::{Binary, Unary, math};
use crate::DType;

/// An operation on one element. All take `f32`, `f16` and `bf16`.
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
}

/// An operation on two elements. All take `f32`, `f16` and `bf16`. The first four take `f64` too,
/// and all but `Div` take `i16`, `i32` and `i64`.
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
}

/// The routine for `$dtype` of an expression over vectors of `f32` and, if given, of one over
/// single integers, which the compiler vectorises.
macro_rules! by_dtype {
    ($dtype:expr, |$($x:ident),+| $float:expr) => {
        by_dtype!(@float $dtype, |$($x),+| $float, return None)
    };
    ($dtype:expr, |$($x:ident),+| $float:expr, $int:expr) => {
        by_dtype!(@float $dtype, |$($x),+| $float, match $dtype {
            DType::I16 => by_dtype!(@each i16, |$($x),+| $int),
            DType::I32 => by_dtype!(@each i32, |$($x),+| $int),
            DType::I64 => by_dtype!(@each i64, |$($x),+| $int),
            _ => return None,
        })
    };
    (@float $dtype:expr, |$($x:ident),+| $body:expr, $otherwise:expr) => {
        with_float!($dtype, T => routine!(T => T, |simd, $($x),+| {
            $(let $x = T::widen(simd, $x);)+
            T::narrow($body)
        }), else $otherwise)
    };
    (@each $T:ty, |$($x:ident),+| $body:expr) => {
        routine!($T => $T, |simd, $($x),+| {
            let mut result: Block<$T> = [Default::default(); LANES];
            for lane in 0..LANES {
                $(let $x = $x[lane];)+
                result[lane] = $body;
            }
            result
        })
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
    }))
}

/// The routine for `op` on elements of `dtype`, if the operation takes that type.
pub fn binary(op: BinaryOp, dtype: DType) -> Option<Binary> {
    Some(Binary(match op {
        BinaryOp::Add if dtype == DType::F64 => by_dtype!(@each f64, |a, b| a + b),
        BinaryOp::Sub if dtype == DType::F64 => by_dtype!(@each f64, |a, b| a - b),
        BinaryOp::Mul if dtype == DType::F64 => by_dtype!(@each f64, |a, b| a * b),
        BinaryOp::Div if dtype == DType::F64 => by_dtype!(@each f64, |a, b| a / b),
        BinaryOp::Add => by_dtype!(dtype, |a, b| a + b, a.wrapping_add(b)),
        BinaryOp::Sub => by_dtype!(dtype, |a, b| a - b, a.wrapping_sub(b)),
        BinaryOp::Mul => by_dtype!(dtype, |a, b| a * b, a.wrapping_mul(b)),
        BinaryOp::Div => by_dtype!(dtype, |a, b| a / b),
        BinaryOp::Max => by_dtype!(dtype, |a, b| math::max(a, b), a.max(b)),
        BinaryOp::Min => by_dtype!(dtype, |a, b| math::min(a, b), a.min(b)),
    }))
}
