//! Routines that work on each row of a dense matrix of floats.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::block::{self, Float, LANES};
use super::math;
use super::reduce::{Fold, Max, fold};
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

/// # Safety
/// `count` elements, from `at` on, must be readable in `row`.
#[inline(always)]
pub(super) unsafe fn widen<S: Simd, T: Float>(
    simd: S,
    row: *const T,
    at: usize,
    count: usize,
    padding: f32,
) -> f32x16<S> {
    // SAFETY: the caller's promise.
    T::widen(simd, unsafe {
        block::read_part(row.wrapping_add(at), count, T::from_f32(padding))
    })
}

/// A maximum that need not keep NaN.
struct QuickMax;

impl Fold for QuickMax {
    const IDENTITY: f32 = f32::NEG_INFINITY;

    #[inline(always)]
    fn join<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        a.max(b)
    }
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
            let max = fold::<_, T, QuickMax>(simd, x, src.len);
            let mut sum = f32x16::splat(simd, 0.0);
            for_blocks!(src.len, |at, count| {
                let e = math::exp(widen(simd, x, at, count, f32::NEG_INFINITY) - max);
                block::write(scratch.wrapping_add(at), e.into());
                sum += e;
            });
            let scale = sum.reduce_sum().recip();
            for_blocks!(src.len, |at, count| {
                let e = f32::widen(simd, block::read(scratch.wrapping_add(at)));
                block::write_part(y.wrapping_add(at), count, T::narrow(e * scale));
            });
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
                let mean = fold::<_, T, SumOfSquares>(simd, x, src.len) / src.len as f32;
                let scale = (mean + epsilon).sqrt().recip();
                block::store(rstd.add(index * size_of::<f32>()), scale);
                for_blocks!(src.len, |at, count| {
                    let result = widen(simd, x, at, count, 0.0) * scale * widen(simd, gamma, at, count, 0.0);
                    block::write_part(y.wrapping_add(at), count, T::narrow(result));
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

struct SumOfSquares;

impl Fold for SumOfSquares {
    const IDENTITY: f32 = 0.0;

    #[inline(always)]
    fn join<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
        a + b
    }

    #[inline(always)]
    fn add<S: Simd>(sum: f32x16<S>, elements: f32x16<S>) -> f32x16<S> {
        elements.mul_add(elements, sum)
    }
}

/// Writes, as an `i64`, the place of each row's first NaN, or else of its first greatest element.
///
/// # Safety
/// `src` must be valid, and `dst` must have room for one `i64` a row.
pub(crate) unsafe fn argmax(dst: *mut u8, src: Rows) {
    /// The row is searched for the best span, and then only that span for the best element.
    const SPAN: usize = 512;
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        for index in 0..src.count {
            let x = src.row::<T>(index);
            let (mut at, mut best) = (0, f32::NEG_INFINITY);
            for start in (0..src.len).step_by(SPAN) {
                let max = fold::<_, T, Max>(simd, x.add(start), SPAN.min(src.len - start));
                if max > best || (max.is_nan() && !best.is_nan()) {
                    (at, best) = (start, max);
                }
            }
            while at < src.len {
                let values = widen(simd, x, at, src.len - at, f32::NEG_INFINITY);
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
