//! Routines that shift and scale each row or column of a dense matrix of floats.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::block::{self, Float, LANES};
use super::math;
use super::reduce::{QuickMax, SquaresAbout, Sum, fold};
use super::rows::{Rows, sum_of_exp, widen, write_row};

/// Writes the logarithm of the softmax of each row.
///
/// # Safety
/// `src` and as many elements at `dst` must be valid, and equal or disjoint.
pub(crate) unsafe fn log_softmax(dst: *mut u8, src: Rows) {
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        for index in 0..src.count {
            let (x, y) = (src.row::<T>(index), dst.cast::<T>().add(index * src.len));
            // A NaN reaches the whole row through the sum.
            let max = fold(simd, x, src.len, QuickMax);
            let log = sum_of_exp(simd, (x, src.len), max, |_, _| ()).ln();
            write_row!(T, y, src.len, |at, count| widen(simd, x, at, count) - max - log);
        }
    }), else unreachable!("rows are floats"))
}

/// Replaces each column of a dense matrix by its softmax, or by the logarithm of that.
///
/// # Safety
/// The matrix must be valid, and its rows whole blocks.
pub(crate) unsafe fn softmax_of_columns(matrix: *mut f32, [rows, cols]: [usize; 2], log: bool) {
    // SAFETY: the caller's promise.
    dispatch!(simd => unsafe {
        for col in (0..cols).step_by(LANES) {
            let blocks = (0..rows).map(|row| matrix.wrapping_add(row * cols + col));
            // A NaN reaches the whole column through the sum.
            let mut max = f32x16::splat(simd, f32::NEG_INFINITY);
            for at in blocks.clone() {
                max = max.max(f32::widen(simd, block::read(at)));
            }
            let mut sum = f32x16::splat(simd, 0.0);
            for at in blocks.clone() {
                let shifted = f32::widen(simd, block::read(at)) - max;
                let e = math::exp(shifted);
                block::write(at, if log { shifted } else { e }.into());
                sum += e;
            }
            let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
            let (scale, shift) = if log { (one, -math::ln(sum)) } else { (one / sum, zero) };
            for at in blocks {
                block::write(at, f32::widen(simd, block::read(at)).mul_add(scale, shift).into());
            }
        }
    })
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
        for index in 0..src.count {
            let (x, y) = (src.row::<T>(index), dst.cast::<T>().add(index * src.len));
            let mean = fold(simd, x, src.len, Sum) / src.len as f32;
            // A second pass, since the mean of the squares would cancel against the mean's square.
            let variance = fold(simd, x, src.len, SquaresAbout(mean)) / src.len as f32;
            let scale = (variance + epsilon).sqrt().recip();
            block::store(moments[0].add(index * size_of::<f32>()), mean);
            block::store(moments[1].add(index * size_of::<f32>()), scale);
            write_row!(T, y, src.len, |at, count| {
                let standard = (widen(simd, x, at, count) - mean) * scale;
                standard.mul_add(widen(simd, weight, at, count), widen(simd, bias, at, count))
            });
        }
    }), else unreachable!("rows are floats"))
}

/// The means, scales and biases of [`rescale`].
#[derive(Clone, Copy)]
pub(crate) struct Factors<'a> {
    pub(crate) tables: [&'a [f32]; 3],
    /// The entry of the first row, after which the rows take them in turn. With none, each column
    /// has an entry.
    pub(crate) first: Option<usize>,
}

/// Writes `(x - mean) * scale + bias` for each element.
///
/// # Safety
/// `src` and as many elements at `dst` must be valid, and equal or disjoint.
pub(crate) unsafe fn rescale(dst: *mut u8, src: Rows, Factors { tables, first }: Factors) {
    // SAFETY: the caller's promise, and each table that is read as a row is as long as one.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        let mut entry = first;
        for index in 0..src.count {
            let (x, y) = (src.row::<T>(index), dst.cast::<T>().add(index * src.len));
            if let Some(own) = entry {
                let [mean, scale, bias] = [tables[0][own], tables[1][own], tables[2][own]];
                write_row!(T, y, src.len, |at, count| (widen(simd, x, at, count) - mean).mul_add(scale, bias));
                entry = Some(if own + 1 < tables[0].len() { own + 1 } else { 0 });
            } else {
                let [mean, scale, bias] = tables.map(|table| table[..src.len].as_ptr());
                write_row!(T, y, src.len, |at, count| {
                    let centred = widen(simd, x, at, count) - widen(simd, mean, at, count);
                    centred.mul_add(widen(simd, scale, at, count), widen(simd, bias, at, count))
                });
            }
        }
    }), else unreachable!("rows are floats"))
}
