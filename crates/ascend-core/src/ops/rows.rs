//! Operators that work along one dimension, or along the last few.

use std::ops::Range;

use super::dense::Dense;
use super::operand::require;
use super::scratch::Scratch;
use super::tensor::Dims;
use super::types::{FLOATS, is_float};
use super::unary::negate;
use super::view::View;
use super::walk::{map, split, try_split};
use super::{Operand, Plan, Planned, Refusal};
use crate::DType::{self, *};
use crate::Fault;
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

/// The index of the first NaN along `dim`, or else of the first greatest element.
pub fn argmax(x: Operand, dim: i64, keep_dim: bool, out: Operand) -> Planned {
    search(x, dim, keep_dim, false, out)
}

/// The index of the first NaN along `dim`, or else of the first least element.
pub fn argmin(x: Operand, dim: i64, keep_dim: bool, out: Operand) -> Planned {
    search(x, dim, keep_dim, true, out)
}

/// A contiguous copy of `x` as `dtype`, whose elements have the opposite order.
fn reversed(x: &View, dtype: DType) -> Result<Dense, Fault> {
    let copy = Dense::copy_of(x, dtype)?;
    match dtype {
        // SAFETY: `map` passes valid runs of the routine's type.
        I64 => map([&copy, &copy], I64, 1, &|out, [x], count| unsafe {
            simd::complement().run(out, x, count)
        }),
        _ => negate(&copy, &copy),
    }
    Ok(copy)
}

fn search(x: Operand, dim: i64, keep_dim: bool, least: bool, out: Operand) -> Planned {
    out.expect_type(&[I32, I64])?;
    let axis = x.axis(dim)?;
    let kept = |(index, &len)| {
        if index == axis {
            keep_dim.then_some(1)
        } else {
            Some(len)
        }
    };
    let shape: Dims = x.shape.iter().enumerate().filter_map(kept).collect();
    // A card takes any shape of one element for any other.
    if out.len() != 1 || shape.iter().any(|&len| len != 1) {
        out.expect_shape(&shape)?;
    }
    require!(
        x.len() > 0 || out.len() == 0,
        "`{}` has shape {:?}, so dimension {axis} has no greatest or least element",
        x.name,
        x.shape
    );

    Ok(Plan::new([out], [x], move |[out], [x]| {
        let dtype = match x.dtype {
            dtype if is_float(dtype) => dtype,
            I8 | U8 | I16 => F32,
            I32 => F64,
            _ => I64,
        };
        let read = if least { reversed } else { Dense::read };
        let x = read(&x.with_last(axis), dtype)?;
        let len = last_len(&x);
        Dense::write(out, I64, |out| {
            split(out.len(), len, |range| {
                if FLOATS.contains(&dtype) {
                    // SAFETY: both views are contiguous, with these rows.
                    return unsafe {
                        rows::argmax(row(out, 1, range.start), rows(&x, len, &range))
                    };
                }
                for index in range {
                    let place = match dtype {
                        F64 => first_greatest(&x.elements::<f64>()[index * len..][..len]),
                        _ => first_greatest(&x.elements::<i64>()[index * len..][..len]),
                    };
                    // SAFETY: the view is contiguous and aligned, with an element for this row.
                    unsafe { row(out, 1, index).cast::<i64>().write(place as i64) };
                }
            });
            Ok(())
        })
    }))
}

/// For the 64-bit types, which the AI cores leave to scalar code too.
fn first_greatest<T: PartialOrd>(values: &[T]) -> usize {
    let mut best = 0;
    for (place, value) in values.iter().enumerate() {
        match value.partial_cmp(&values[best]) {
            None => return place,
            Some(order) if order.is_gt() => best = place,
            Some(_) => {}
        }
    }
    best
}
