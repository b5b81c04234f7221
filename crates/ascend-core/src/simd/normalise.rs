//! Routines that shift and scale each row of a dense matrix of floats.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::block::{self, Float, LANES};
use super::math;
use super::reduce::{Max, Sum, fold};
use super::rows::{Rows, widen};

/// Writes the logarithm of the softmax of each row.
///
/// # Safety
/// `src` and as many elements at `dst` must be valid, and equal or disjoint.
pub(crate) unsafe fn log_softmax(dst: *mut u8, src: Rows) {
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        for index in 0..src.count {
            let (x, y) = (src.row::<T>(index), dst.cast::<T>().add(index * src.len));
            let max = fold::<_, T, Max>(simd, x, src.len);
            let mut sum = f32x16::splat(simd, 0.0);
            for_blocks!(src.len, |at, count| {
                sum += math::exp(widen(simd, x, at, count, f32::NEG_INFINITY) - max);
            });
            let log = sum.reduce_sum().ln();
            for_blocks!(src.len, |at, count| {
                let result = widen(simd, x, at, count, 0.0) - max - log;
                block::write_part(y.wrapping_add(at), count, T::narrow(result));
            });
        }
    }), else unreachable!("rows are floats"))
}

/// Gives each row a mean of 0 and a variance of 1, multiplies it by `weight` and adds `bias`. Writes
/// each row's mean, and the reciprocal of its standard deviation, to `moments`.
///
/// # Safety
/// `src` and as many elements at `dst` must be valid, and equal or disjoint. `weight` and `bias` must
/// have a row of `f32`, and each of `moments` room for one `f32` a row.
pub(crate) unsafe fn layer_norm(
    dst: *mut u8,
    moments: [*mut u8; 2],
    src: Rows,
    [weight, bias]: [*const f32; 2],
    epsilon: f32,
) {
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        let zero = f32x16::splat(simd, 0.0);
        let places = f32::widen(simd, std::array::from_fn(|lane| lane as f32));
        for index in 0..src.count {
            let (x, y) = (src.row::<T>(index), dst.cast::<T>().add(index * src.len));
            let mean = fold::<_, T, Sum>(simd, x, src.len) / src.len as f32;
            // A second pass, since the mean of the squares would cancel against the mean's square.
            let mut squares = zero;
            for_blocks!(src.len, |at, count| {
                let deviation = widen(simd, x, at, count, 0.0) - mean;
                let deviation = places.simd_lt(count as f32).select(deviation, zero);
                squares = deviation.mul_add(deviation, squares);
            });
            let scale = (squares.reduce_sum() / src.len as f32 + epsilon).sqrt().recip();
            block::store(moments[0].add(index * size_of::<f32>()), mean);
            block::store(moments[1].add(index * size_of::<f32>()), scale);
            for_blocks!(src.len, |at, count| {
                let standard = (widen(simd, x, at, count, 0.0) - mean) * scale;
                let result = standard.mul_add(widen(simd, weight, at, count, 0.0), widen(simd, bias, at, count, 0.0));
                block::write_part(y.wrapping_add(at), count, T::narrow(result));
            });
        }
    }), else unreachable!("rows are floats"))
}
