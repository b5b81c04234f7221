//! The place of the greatest or least element of each line.

use bytemuck::Pod;

use super::columns::Columns;
use super::dense::Dense;
use super::matrix::Matrix;
use super::operand::require;
use super::order::ordered_f64;
use super::rows::{last_len, row, rows};
use super::tensor::Dims;
use super::types::is_float;
use super::view::View;
use super::walk::split;
use super::{Operand, Plan, Planned};
use crate::DType::*;
use crate::simd::{self, LANES};

/// The index of the first NaN along `dim`, or else of the first greatest element.
pub fn argmax(x: Operand, dim: i64, keep_dim: bool, out: Operand) -> Planned {
    search(x, dim, keep_dim, false, out)
}

/// The index of the first NaN along `dim`, or else of the first least element.
pub fn argmin(x: Operand, dim: i64, keep_dim: bool, out: Operand) -> Planned {
    search(x, dim, keep_dim, true, out)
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
            I8 | U8 | I16 | U16 => F32,
            dtype if is_float(dtype) || dtype == I32 => dtype,
            _ => I64,
        };
        let lines = || if keep_dim { *out } else { out.unsqueeze(axis) };
        if out.len() >= LANES
            && let Some(columns) = Columns::along(axis, &lines(), x)
        {
            return match dtype {
                F64 => columns.compute(F64, 2, &|sheet| down::<f64>(sheet, least)),
                I32 | I64 => columns.compute(I64, 2, &|sheet| down::<i64>(sheet, least)),
                _ => columns.compute(F32, 2, &|sheet| down::<f32>(sheet, least)),
            };
        }
        let x = Dense::read(&x.with_last(axis), dtype)?;
        let flip = -i32::from(least);
        Dense::write(out, I64, |out| {
            match dtype {
                I32 => along(out, &x, |x: i32| x ^ flip),
                I64 => along(out, &x, |x: i64| x ^ i64::from(flip)),
                F64 => along(out, &x, |x: f64| ordered_f64(if least { -x } else { x })),
                _ => split(out.len(), last_len(&x), |range| {
                    let (out, x) = (row(out, 1, range.start), rows(&x, last_len(&x), &range));
                    // SAFETY: both views are contiguous, with these rows.
                    unsafe { simd::rows::search(out, x, least) };
                }),
            }
            Ok(())
        })
    }))
}

/// Writes the place of the first greatest `key` of each row to the contiguous `out`.
fn along<T: Pod + Sync, Key: Ord + Copy>(out: &View, x: &Dense, key: impl Fn(T) -> Key + Sync) {
    /// A row is searched for the best span, and then only that span for the best element.
    const SPAN: usize = 128;
    let (elements, len) = (x.elements::<T>(), last_len(x));
    split(out.len(), 2 * len, |rows| {
        simd::vectorized(
            #[inline(always)]
            || {
                for index in rows {
                    let values = &elements[index * len..][..len];
                    let (mut at, mut best) = (0, key(values[0]));
                    for (start, span) in (0..).step_by(SPAN).zip(values.chunks(SPAN)) {
                        let greatest = span.iter().fold(best, |best, &x| best.max(key(x)));
                        if greatest > best {
                            (at, best) = (start, greatest);
                        }
                    }
                    at += values[at..].iter().take_while(|&&x| key(x) < best).count();
                    // SAFETY: the view is contiguous and aligned, with an element for this row.
                    unsafe { row(out, 1, index).cast::<i64>().write(at as i64) };
                }
            },
        )
    });
}

/// Writes the place that is sought in each column over the first row. `T` is the sheet's type.
fn down<T: Pod + PartialOrd + From<u16>>(sheet: Matrix, least: bool) {
    assert!(size_of::<T>() == sheet.dtype.size());
    let blocks = sheet.shape[1] / LANES;
    // SAFETY: `Columns` lends a dense, aligned and initialised sheet, whose rows are whole blocks.
    let all: &mut [[T; LANES]] =
        unsafe { std::slice::from_raw_parts_mut(sheet.data.cast(), sheet.len() / LANES) };
    simd::vectorized(
        #[inline(always)]
        || {
            for first in 0..blocks {
                let (mut best, mut places) = (all[first], [T::zeroed(); LANES]);
                for place in 1..sheet.shape[0] {
                    let (block, place) = (all[first + place * blocks], T::from(place as u16));
                    for lane in 0..LANES {
                        let (new, old) = (block[lane], best[lane]);
                        let loses = (least & (new >= old)) | (!least & (new <= old));
                        let is_settled = old.partial_cmp(&old).is_none();
                        let stays = loses | is_settled;
                        best[lane] = if stays { old } else { new };
                        places[lane] = if stays { places[lane] } else { place };
                    }
                }
                all[first] = places;
            }
        },
    )
}
