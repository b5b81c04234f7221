//! Reductions of a run of floats to one `f32`.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::block::{self, Float, LANES};
use super::math;
use crate::DType;

/// A reduction of `f32`, `f16` or `bf16` elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReduceOp {
    /// The sum in `f32`, in an order that depends only on the count.
    Sum,
    /// The greatest, or NaN if any is; -∞ of nothing.
    Max,
    /// The least, or NaN if any is; ∞ of nothing.
    Min,
}

/// A reduction, from [`reduce`].
#[derive(Clone, Copy, Debug)]
pub struct Reduce(unsafe fn(*const u8, usize) -> f32);

/// The routine for `op` on elements of `dtype`, if it takes that type.
pub fn reduce(op: ReduceOp, dtype: DType) -> Option<Reduce> {
    let routine = with_float!(dtype, T => match op {
        ReduceOp::Sum => run::<T, Sum>,
        ReduceOp::Max => run::<T, Max>,
        ReduceOp::Min => run::<T, Min>,
    }, else return None);
    Some(Reduce(routine))
}

impl Reduce {
    /// Reduces `count` elements.
    ///
    /// # Safety
    /// `src` must be valid for `count` elements.
    pub unsafe fn run(&self, src: *const u8, count: usize) -> f32 {
        // SAFETY: the caller's promise.
        unsafe { (self.0)(src, count) }
    }
}

/// # Safety
/// As for [`Reduce::run`].
unsafe fn run<T: Float, F: Fold>(src: *const u8, count: usize) -> f32 {
    // SAFETY: the caller's promise.
    dispatch!(simd => unsafe { fold::<_, T, F>(simd, src.cast(), count) })
}

/// How values are gathered into one.
pub(super) trait Fold {
    /// The element that changes nothing.
    const IDENTITY: f32;

    /// Joins two partial results.
    fn join<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S>;

    /// Takes elements into a partial result.
    #[inline(always)]
    fn add<S: Simd>(partial: f32x16<S>, elements: f32x16<S>) -> f32x16<S> {
        Self::join(partial, elements)
    }
}

pub(super) struct Sum;
pub(super) struct Max;
struct Min;

impl Fold for Sum {
    const IDENTITY: f32 = 0.0;

    #[inline(always)]
    fn join<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        a + b
    }
}

impl Fold for Max {
    const IDENTITY: f32 = f32::NEG_INFINITY;

    #[inline(always)]
    fn join<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        math::max(a, b)
    }
}

impl Fold for Min {
    const IDENTITY: f32 = f32::INFINITY;

    #[inline(always)]
    fn join<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        math::min(a, b)
    }
}

/// # Safety
/// `src` must be valid for `count` elements.
#[inline(always)]
pub(super) unsafe fn fold<S: Simd, T: Float, F: Fold>(simd: S, src: *const T, count: usize) -> f32 {
    /// Independent chains, which hide the latency of each step.
    const CHAINS: usize = 4;
    let mut chains = [f32x16::splat(simd, F::IDENTITY); CHAINS];
    let mut at = 0;
    // SAFETY: each read ends at or before `count`.
    unsafe {
        for _ in 0..count / (CHAINS * LANES) {
            for chain in &mut chains {
                *chain = F::add(*chain, T::widen(simd, block::read(src.wrapping_add(at))));
                at += LANES;
            }
        }
        let mut all = F::join(F::join(chains[0], chains[1]), F::join(chains[2], chains[3]));
        while at < count {
            let block = block::read_part(src.add(at), count - at, T::from_f32(F::IDENTITY));
            all = F::add(all, T::widen(simd, block));
            at += LANES;
        }
        across::<S, F>(all)
    }
}

/// Joins the lanes of a vector.
#[inline(always)]
fn across<S: Simd, F: Fold>(x: f32x16<S>) -> f32 {
    let x = F::join(x, x.slide::<8>(x));
    let x = F::join(x, x.slide::<4>(x));
    let x = F::join(x, x.slide_within_blocks::<2>(x));
    F::join(x, x.slide_within_blocks::<1>(x))[0]
}
