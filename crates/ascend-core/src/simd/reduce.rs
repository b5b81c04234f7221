//! Reductions of a run of floats to one `f32`.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::block::{self, Float, LANES};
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
unsafe fn run<T: Float, F: Fold + Default>(src: *const u8, count: usize) -> f32 {
    // SAFETY: the caller's promise.
    dispatch!(simd => unsafe { fold(simd, src.cast::<T>(), count, F::default()) })
}

/// How values are gathered into one.
pub(super) trait Fold: Copy {
    /// The element that changes nothing.
    const IDENTITY: f32;
    /// Whether NaN must be looked for, since `join` may lose it.
    const SEEKS_NAN: bool = false;

    /// Joins two partial results.
    fn join<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S>;

    /// Takes elements into a partial result.
    #[inline(always)]
    fn add<S: Simd>(self, partial: f32x16<S>, elements: f32x16<S>) -> f32x16<S> {
        Self::join(partial, elements)
    }
}

macro_rules! folds {
    ($($(#[$doc:meta])* $name:ident: $identity:expr, $seeks_nan:literal, |$a:ident, $b:ident| $join:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub(super) struct $name;

        impl Fold for $name {
            const IDENTITY: f32 = $identity;
            const SEEKS_NAN: bool = $seeks_nan;

            #[inline(always)]
            fn join<S: Simd>($a: f32x16<S>, $b: f32x16<S>) -> f32x16<S> {
                $join
            }
        }
    )*};
}

folds! {
    Sum: 0.0, false, |a, b| a + b;
    Max: f32::NEG_INFINITY, true, |a, b| a.max(b);
    Min: f32::INFINITY, true, |a, b| a.min(b);
    /// A maximum that need not keep NaN.
    QuickMax: f32::NEG_INFINITY, false, |a, b| a.max(b);
}

/// The sum of the squared distances from a number.
#[derive(Clone, Copy)]
pub(super) struct SquaresAbout(pub(super) f32);

impl Fold for SquaresAbout {
    const IDENTITY: f32 = 0.0;

    #[inline(always)]
    fn join<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        a + b
    }

    #[inline(always)]
    fn add<S: Simd>(self, sum: f32x16<S>, elements: f32x16<S>) -> f32x16<S> {
        let distance = elements - self.0;
        distance.mul_add(distance, sum)
    }
}

/// The last block of a run, and its lanes that follow the whole blocks. It overlaps those if there
/// are any, which is far quicker than padding.
///
/// # Safety
/// `src` must be valid for `count` elements.
#[inline(always)]
pub(super) unsafe fn ragged_end<S: Simd, T: Float>(
    simd: S,
    src: *const T,
    count: usize,
) -> (f32x16<S>, mask32x16<S>) {
    let lanes = f32::widen(simd, std::array::from_fn(|lane| lane as f32));
    let rest = f32::from((count % LANES) as u8);
    // SAFETY: the caller's promise.
    let (block, is_new) = unsafe {
        match count.checked_sub(LANES) {
            Some(at) => (block::read(src.add(at)), lanes.simd_ge(LANES as f32 - rest)),
            None => (
                block::read_part(src, count, T::zeroed()),
                lanes.simd_lt(rest),
            ),
        }
    };
    (T::widen(simd, block), is_new)
}

/// # Safety
/// `src` must be valid for `count` elements.
#[inline(always)]
pub(super) unsafe fn fold<S: Simd, T: Float, F: Fold>(
    simd: S,
    src: *const T,
    count: usize,
    fold: F,
) -> f32 {
    /// Independent chains, which hide the latency of each step.
    const CHAINS: usize = 4;
    let mut chains = [f32x16::splat(simd, F::IDENTITY); CHAINS];
    // A sum is NaN if an element is, and costs less than asking each.
    let (mut at, mut total) = (0, f32x16::splat(simd, 0.0));
    // SAFETY: each read ends at or before `count`.
    unsafe {
        for _ in 0..count / (CHAINS * LANES) {
            let mut sum = f32x16::splat(simd, -0.0);
            for chain in &mut chains {
                let values = T::widen(simd, block::read(src.wrapping_add(at)));
                (*chain, sum) = (fold.add(*chain, values), sum + values);
                at += LANES;
            }
            total += sum;
        }
        let mut all = F::join(F::join(chains[0], chains[1]), F::join(chains[2], chains[3]));
        while count - at >= LANES {
            let values = T::widen(simd, block::read(src.add(at)));
            (all, total) = (fold.add(all, values), total + values);
            at += LANES;
        }
        if at < count {
            let (values, is_new) = ragged_end(simd, src, count);
            (all, total) = (is_new.select(fold.add(all, values), all), total + values);
        }
        // Infinities of both signs give NaN too.
        if F::SEEKS_NAN && total.is_nan().any_true() {
            for at in (0..count).step_by(LANES) {
                let block = block::read_part(src.add(at), count - at, T::zeroed());
                let values = T::widen(simd, block).to_array();
                if let Some(nan) = values.into_iter().find(|value| value.is_nan()) {
                    return nan;
                }
            }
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
