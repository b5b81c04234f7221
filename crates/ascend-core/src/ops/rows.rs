//! Operators that work along one dimension, or along the last few.

use std::ops::Range;

use super::columns::Columns;
use super::dense::Dense;
use super::operand::require;
use super::scratch::Scratch;
use super::view::View;
use super::walk::{split, try_split};
use super::{Operand, Plan, Planned, Refusal};
use crate::DType::*;
use crate::simd::rows::{self, Rows};
use crate::simd::{self, LANES};

/// Where row `index` starts, in a contiguous view with rows of `len`.
pub(super) fn row(view: &View, len: usize, index: usize) -> *mut u8 {
    view.data.wrapping_add(index * len * view.dtype.size())
}

pub(super) fn rows(view: &View, len: usize, range: &Range<usize>) -> Rows {
    Rows {
        start: row(view, len, range.start),
        dtype: view.dtype,
        count: range.len(),
        len,
    }
}

pub(super) fn last_len(view: &View) -> usize {
    view.shape.last().copied().unwrap_or(1)
}

/// The softmax of `x` along `dim`.
pub fn softmax(x: Operand, dim: i64, out: Operand) -> Planned {
    softmax_or_log(x, dim, false, out)
}

/// The logarithm of the softmax of `x` along `dim`.
pub fn log_softmax(x: Operand, dim: i64, out: Operand) -> Planned {
    softmax_or_log(x, dim, true, out)
}

fn softmax_or_log(x: Operand, dim: i64, log: bool, out: Operand) -> Planned {
    out.expect_shape(&x.shape)?;
    let axis = x.axis(dim)?;
    let plan = Plan::new([out], [x], move |[out], [x]| {
        if let Some(columns) = Columns::along(axis, out, x).filter(|_| x.dtype != F64) {
            // SAFETY: `Columns` lends a dense sheet of this type, whose rows are whole blocks.
            return columns.compute(F32, 6, &|sheet| unsafe {
                simd::softmax_of_columns(sheet.data.cast(), sheet.shape, log)
            });
        }
        let x = Dense::read(&x.with_last(axis), x.dtype)?;
        let (x, len) = (&*x, last_len(&x));
        Dense::write(&out.with_last(axis), x.dtype, |out| {
            try_split(x.len() / len, 6 * len, |range| {
                let dst = row(out, len, range.start);
                if x.dtype == F64 {
                    // SAFETY: these rows of two contiguous, aligned views are this part's alone.
                    let values = unsafe {
                        dst.copy_from(row(x, len, range.start), range.len() * len * F64.size());
                        std::slice::from_raw_parts_mut(dst.cast(), range.len() * len)
                    };
                    values.chunks_mut(len).for_each(|row| softmax_f64(row, log));
                    return Ok(());
                }
                if log {
                    // SAFETY: both views are contiguous, with these rows.
                    unsafe { simd::log_softmax(dst, rows(x, len, &range)) };
                    return Ok(());
                }
                let mut scratch = Scratch::new(len.next_multiple_of(LANES) * F32.size())?;
                // SAFETY: both views are contiguous, with these rows, and the scratch holds one.
                unsafe { rows::softmax(dst, rows(x, len, &range), scratch.as_ptr().cast()) };
                Ok(())
            })
        })
    });
    Ok(plan.in_place())
}

/// The AI cores have no `f64`, so a card is slow here too.
fn softmax_f64(values: &mut [f64], log: bool) {
    let max = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let sum: f64 = values.iter().map(|x| (x - max).exp()).sum();
    for x in values {
        *x = if log {
            *x - max - sum.ln()
        } else {
            (*x - max).exp() / sum
        };
    }
}

/// `y = x * rstd * gamma`, where `rstd = 1 / sqrt(mean(x²) + epsilon)` over `gamma`'s dimensions,
/// which are the last of `x`.
pub fn rms_norm(x: Operand, gamma: Operand, epsilon: f64, y: Operand, rstd: Operand) -> Planned {
    match x.dtype {
        F32 => gamma.expect_type(&[F32])?,
        half => gamma.expect_type(&[half, F32])?,
    }
    y.expect_type(&[x.dtype])?;
    rstd.expect_type(&[F32])?;
    let check_shapes = || {
        require!(
            gamma.rank() > 0 && gamma.len() > 0 && x.shape.ends_with(&gamma.shape),
            "`{}` has shape {:?}, but must have elements, and the last dimensions of `{}`, whose shape is {:?}",
            gamma.name,
            gamma.shape,
            x.name,
            x.shape
        );
        require!(
            epsilon >= 0.0,
            "`epsilon` is {epsilon}, but must be 0 or more"
        );
        y.expect_shape(&x.shape)?;
        let mut reduced = x.shape;
        reduced[x.rank() - gamma.rank()..].fill(1);
        rstd.expect_shape(&reduced)
    };
    check_shapes().map_err(|why| Refusal::Tiling(why.to_string()))?;

    let plan = Plan::new([y, rstd], [x, gamma], move |[y, rstd], [x, gamma]| {
        let (x, gamma) = (Dense::read(x, x.dtype)?, Dense::read(gamma, gamma.dtype)?);
        let (x, gamma, len) = (&*x, &*gamma, gamma.len());
        Dense::write(y, x.dtype, |y| {
            Dense::write(rstd, F32, |rstd| {
                split(rstd.len(), 2 * len, |range| {
                    let (y, rstd) = (row(y, len, range.start), row(rstd, 1, range.start));
                    // SAFETY: all four views are contiguous, with these rows.
                    unsafe {
                        rows::rms_norm(
                            y,
                            rstd,
                            rows(x, len, &range),
                            rows(gamma, len, &(0..1)),
                            epsilon as f32,
                        )
                    };
                });
                Ok(())
            })
        })
    });
    Ok(plan.in_place().with_own_workspace())
}
