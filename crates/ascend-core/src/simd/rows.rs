//! Routines that work on each row of a dense matrix of floats.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::block::{self, Block, Float, LANES};
use super::math;
use super::reduce::{QuickMax, ReduceOp, SquaresAbout, fold, ragged_end, reduce};
use crate::DType;

/// Dense rows of `f32`, `f16` or `bf16`.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub(crate) start: *const u8,
    pub(crate) dtype: DType,
    pub(crate) count: usize,
    pub(crate) len: usize,
}

impl Rows {
    #[inline(always)]
    pub(super) fn row<T>(&self, index: usize) -> *const T {
        self.start.cast::<T>().wrapping_add(index * self.len)
    }
}

/// A block from `at` on, in which zeros follow the first `count` elements.
///
/// # Safety
/// `count` elements, from `at` on, must be readable in `row`.
#[inline(always)]
pub(super) unsafe fn widen<S: Simd, T: Float>(
    simd: S,
    row: *const T,
    at: usize,
    count: usize,
) -> f32x16<S> {
    // SAFETY: the caller's promise.
    T::widen(simd, unsafe {
        block::read_part(row.wrapping_add(at), count, T::from_f32(0.0))
    })
}

/// Writes a row of `$T` at `$dst`, whose `$count` elements from `$at` on are `$body`. The last block
/// overlaps the one before it, and is computed first, so that the row may replace what it is made of.
macro_rules! write_row {
    ($T:ty, $dst:expr, $len:expr, |$at:ident, $count:ident| $body:expr) => {
        match $len.checked_sub(LANES) {
            Some($at) => {
                let $count = LANES;
                let (end, last) = ($at, <$T>::narrow($body));
                let mut $at = 0;
                while $at < end {
                    block::write($dst.wrapping_add($at), <$T>::narrow($body));
                    $at = $at.wrapping_add(LANES);
                }
                block::write($dst.wrapping_add(end), last);
            }
            None => {
                let ($at, $count) = (0, $len);
                block::write_part($dst, $count, <$T>::narrow($body));
            }
        }
    };
}
pub(super) use write_row;

/// The sum of `e^(x - max)` over a row. `keep` is given each block of its terms, and their place.
///
/// # Safety
/// `len` elements must be readable in `row`.
#[inline(always)]
pub(super) unsafe fn sum_of_exp<S: Simd, T: Float>(
    simd: S,
    (row, len): (*const T, usize),
    max: f32,
    keep: impl Fn(usize, Block<f32>),
) -> f32 {
    let mut sum = f32x16::splat(simd, 0.0);
    // SAFETY: the caller's promise.
    unsafe {
        for at in (0..len / LANES).map(|block| block * LANES) {
            let e = math::exp(widen(simd, row, at, LANES) - max);
            keep(at, e.into());
            sum += e;
        }
        if !len.is_multiple_of(LANES) {
            let (values, is_new) = ragged_end(simd, row, len);
            let e = math::exp(values - max);
            keep(len.saturating_sub(LANES), e.into());
            sum = is_new.select(sum + e, sum);
        }
    }
    sum.reduce_sum()
}

/// Writes the softmax of each row.
///
/// # Safety
/// `src` and as many elements at `dst` must be valid, and equal or disjoint. `scratch` must have
/// room for a row, rounded up to whole blocks.
pub(crate) unsafe fn softmax(dst: *mut u8, src: Rows, scratch: *mut f32) {
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        for index in 0..src.count {
            let (x, y) = (src.row::<T>(index), dst.cast::<T>().add(index * src.len));
            // A NaN reaches the whole row through the sum.
            let max = fold(simd, x, src.len, QuickMax);
            let sum = sum_of_exp(simd, (x, src.len), max, |at, e| block::write(scratch.wrapping_add(at), e));
            let scale = sum.recip();
            write_row!(T, y, src.len, |at, _count| widen(simd, scratch, at, LANES) * scale);
        }
    }), else unreachable!("rows are floats"))
}

/// Divides each row by its root mean square and multiplies it by `gamma`, whose type is the rows' or
/// `f32`. Writes the reciprocal of each divisor to `rstd`.
///
/// # Safety
/// `src` and as many elements at `dst` must be valid, and equal or disjoint. `gamma` must be one
/// such row, and `rstd` must have room for one `f32` a row.
pub(crate) unsafe fn rms_norm(dst: *mut u8, rstd: *mut u8, src: Rows, gamma: Rows, epsilon: f32) {
    unsafe fn typed<T: Float, G: Float>(
        dst: *mut T,
        rstd: *mut u8,
        src: Rows,
        gamma: *const G,
        epsilon: f32,
    ) {
        // SAFETY: the caller's promise.
        dispatch!(simd => unsafe {
            for index in 0..src.count {
                let (x, y) = (src.row::<T>(index), dst.add(index * src.len));
                let mean = fold(simd, x, src.len, SquaresAbout(0.0)) / src.len as f32;
                let scale = (mean + epsilon).sqrt().recip();
                block::store(rstd.add(index * size_of::<f32>()), scale);
                write_row!(T, y, src.len, |at, count| {
                    widen(simd, x, at, count) * scale * widen(simd, gamma, at, count)
                });
            }
        })
    }
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => unsafe {
        match gamma.dtype {
            DType::F32 => typed::<T, f32>(dst.cast(), rstd, src, gamma.row(0), epsilon),
            _ => typed::<T, T>(dst.cast(), rstd, src, gamma.row(0), epsilon),
        }
    }, else unreachable!("rows are floats"))
}

/// Writes, as an `i64`, the place of each row's first NaN, or else of its first greatest or `least`
/// element.
///
/// # Safety
/// `src` must be valid, and `dst` must have room for one `i64` a row.
pub(crate) unsafe fn search(dst: *mut u8, src: Rows, least: bool) {
    /// The row is searched for the best span, and then only that span for the best element.
    const SPAN: usize = 512;
    let (op, worst) = match least {
        true => (ReduceOp::Min, f32::INFINITY),
        false => (ReduceOp::Max, f32::NEG_INFINITY),
    };
    let extreme = reduce(op, src.dtype).expect("rows are floats");
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        for index in 0..src.count {
            let x = src.row::<T>(index);
            let (mut at, mut best) = (0, worst);
            for start in (0..src.len).step_by(SPAN) {
                let found = extreme.run(x.add(start).cast(), SPAN.min(src.len - start));
                let is_better = if least { found < best } else { found > best };
                if is_better || (found.is_nan() && !best.is_nan()) {
                    (at, best) = (start, found);
                }
            }
            // The element is there, so the search ends before any padding.
            loop {
                at = at.min(src.len.saturating_sub(LANES));
                let values = widen(simd, x, at, src.len);
                let found = (values.simd_eq(best) | values.is_nan()).to_bitmask();
                at += (found.trailing_zeros() as usize).min(LANES);
                if found != 0 {
                    break;
                }
            }
            block::store(dst.add(index * size_of::<i64>()), at as i64);
        }
    }), else unreachable!("rows are floats"))
}
