//! The mock's arithmetic: vectorised routines over runs of elements, which the AI Core model and
//! the operator library share.
//!
//! A routine is looked up by operation and [`DType`](crate::DType), and runs on the widest vector
//! unit that the machine has. None is generic, so all are optimised with this crate.
//!
//! - `f16` and `bf16` are computed in `f32` and rounded once, to nearest even. Integers wrap.
//! - An element's result does not depend on its place in the run, nor on the run's length.
//! - Pointers need no alignment. A destination may overlap a source only if it starts no later,
//!   and its elements are no larger: each block is read before it is written.

/// Evaluates `$body` with `$simd` bound to a token of the machine's level, compiled for that. Each
/// function and closure that the body passes a vector to must be `#[inline(always)]`.
///
/// This is `fearless_simd::dispatch!` without the copy for SSE4.2, which few machines would run and
/// all would compile.
macro_rules! dispatch {
    (@baseline $simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        {
            let $simd = fearless_simd::Level::baseline().as_sse2().expect("SSE2 is part of x86-64");
            $crate::simd::out_of_line($simd, #[inline(always)] || $body)
        }
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!(fearless_simd::Level::baseline(), $simd => $body)
    }};
    ($simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        match $crate::simd::level() {
            fearless_simd::Level::Avx512($simd) => dispatch!(@with $simd, $body),
            fearless_simd::Level::Avx2($simd) => dispatch!(@with $simd, $body),
            _ => dispatch!(@baseline $simd => $body),
        }
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!($crate::simd::level(), $simd => {
            let _ = $simd;
            $body
        })
    }};
    (@with $simd:ident, $body:expr) => {
        fearless_simd::Simd::vectorize($simd, #[inline(always)] || $body)
    };
}

#[macro_use]
mod routine;

#[macro_use]
mod block;

#[macro_use]
pub(crate) mod product;

mod arithmetic;
mod cast;
mod compare;
mod copy;
pub(crate) mod dots;
mod doubles;
pub(crate) mod fractal;
mod functions;
mod lanes;
mod lanewise;
mod math;
mod normalise;
mod pairs;
pub(crate) mod panels;
mod random;
mod reduce;
mod round;
pub(crate) mod rows;
#[cfg(test)]
mod tests;
mod transpose;

pub use arithmetic::{BinaryOp, TernaryOp, UnaryOp, binary, ternary, unary};
pub(crate) use block::LANES;
pub use cast::{Cast, Rounding, cast};
pub use compare::Comparison;
pub(crate) use compare::{compare, compress, select};
pub(crate) use copy::copy;
pub(crate) use doubles::{function_f64, unary_f64};
pub(crate) use functions::{Function, function};
pub(crate) use lanes::{Test, bytewise, choose, extreme_f64, power, reduce_wide, test, unary_i8};
pub(crate) use lanewise::Lanewise;
pub(crate) use normalise::{Factors, layer_norm, log_softmax, rescale, softmax_of_columns};
pub(crate) use pairs::{Pairs, pairs};
pub(crate) use random::random;
pub use reduce::{Reduce, ReduceOp, reduce};
pub use round::RoundMode;
pub(crate) use round::convert;
pub use routine::{Binary, Ternary, Unary, fill};

/// Runs `body`, whose plain loops the compiler vectorises for the machine if it is `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized(body: impl FnOnce()) {
    dispatch!(simd => body())
}

/// Whether the machine has 32 registers of a block each, and so a second-level cache of 1 MiB or more.
#[inline]
pub(crate) fn is_wide() -> bool {
    #[cfg(target_arch = "x86_64")]
    return level().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Keeps the baseline's copy of a routine out of its callers, with which it would be optimised again.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
fn out_of_line<R>(_: fearless_simd::Sse2, body: impl FnOnce() -> R) -> R {
    body()
}

/// The widest vector unit of the machine, or the one that a test has chosen.
#[inline]
fn level() -> fearless_simd::Level {
    #[cfg(test)]
    if let Some(level) = tests::LEVEL.get() {
        return level;
    }
    fearless_simd::Level::new()
}
