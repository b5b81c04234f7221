//! Operators that make each element from its place: ranges and random numbers.

use super::dense::Dense;
use super::matrix::TILE;
use super::operand::require;
use super::rows::row;
use super::types::is_float;
use super::view::View;
use super::walk::split;
use super::{Operand, Plan, Planned, Scalar};
use crate::DType::{self, *};
use crate::Fault;
use crate::simd::{self, LANES, Rounding};

/// The numbers from `start`, in steps, that come before `end`.
pub fn arange(start: Scalar, end: Scalar, step: Scalar, out: Operand) -> Planned {
    let is_whole = [start, end, step]
        .iter()
        .all(|number| !is_float(number.dtype));
    let [first, last, by] = [start, end, step].map(Scalar::as_f64);
    let [start, end, step] = [start, end, step].map(Scalar::as_i64);
    let steps = (last - first) / by;
    require!(
        steps.is_finite() && steps >= 0.0,
        "steps of {by} do not lead from {first} to {last}"
    );
    let len = match is_whole {
        true => end.abs_diff(start).div_ceil(step.unsigned_abs()) as usize,
        false => steps.ceil() as usize,
    };
    out.expect_shape(&[len].into_iter().collect())?;
    // Where `f64` is exact too, it becomes another float far sooner than `i64` does.
    let is_exact = first.abs().max(last.abs()) < (1u64 << 52) as f64;
    let in_i64 = is_whole && !(is_exact && is_float(out.dtype));
    Ok(Plan::new([out], [], move |[out], []| match in_i64 {
        true => tiles(out, I64, 1, |at, values| {
            let mut next = start.wrapping_add(step.wrapping_mul(at as i64));
            for value in values {
                (*value, next) = (next, next.wrapping_add(step));
            }
        }),
        false => each(out, move |at| first + by * at),
    }))
}

/// `steps` evenly spaced numbers, from `start` to `end`.
pub fn linspace(start: Scalar, end: Scalar, steps: i64, out: Operand) -> Planned {
    require!(
        out.len() as i64 == steps,
        "`steps` is {steps}, but must be the number of elements in the shape {:?}",
        out.shape
    );
    let (start, end, last) = (
        start.as_f64(),
        end.as_f64(),
        out.len().saturating_sub(1) as f64,
    );
    let step = (end - start) / last.max(1.0);
    // Counting from the nearer end makes both exact.
    Ok(Plan::new([out], [], move |[out], []| {
        each(out, move |at| match at <= last / 2.0 {
            true => start + step * at,
            false => end - step * (last - at),
        })
    }))
}

/// Uniform random numbers from `low` up to `high`: those of the sequence `seed` from `offset` on.
pub fn uniform(target: Operand, low: f64, high: f64, seed: u64, offset: u64) -> Planned {
    require!(
        low <= high,
        "`from` is {low}, but must not be above `to`, which is {high}"
    );
    // A number that would round up to the bound starts again, so the bound is never reached.
    let dtype = if is_float(target.dtype) {
        target.dtype
    } else {
        F64
    };
    let bound = Scalar::from(high).to(dtype);
    let limit = (bound.as_f64() + bound.before().as_f64()) / 2.0;
    let limit = limit - (limit * f64::from(f32::EPSILON)).abs();
    Ok(Plan::new([target], [], move |[target], []| {
        random(target, false, [seed, offset], |unit| {
            let value = low + unit * (high - low);
            if value < limit { value } else { low }
        })
    }))
}

/// Normal random numbers: those of the sequence `seed` from `offset` on.
pub fn normal(target: Operand, mean: f32, std: f32, seed: i64, offset: i64) -> Planned {
    require!(std >= 0.0, "`std` is {std}, but must be 0 or more");
    let (start, mean, std) = (
        [seed as u64, offset as u64],
        f64::from(mean),
        f64::from(std),
    );
    Ok(Plan::new([target], [], move |[target], []| {
        random(target, true, start, |standard| mean + standard * std)
    }))
}

fn random(
    out: &View,
    normal: bool,
    [seed, offset]: [u64; 2],
    shape: impl Fn(f64) -> f64 + Sync,
) -> Result<(), Fault> {
    tiles(out, F64, 8, |first, values| {
        let mut drawn = [0.0; TILE];
        let drawn = &mut drawn[..values.len().next_multiple_of(LANES)];
        simd::random(drawn, normal, seed, offset.wrapping_add(first as u64));
        for (value, &mut drawn) in values.iter_mut().zip(drawn) {
            *value = shape(drawn.into());
        }
    })
}

/// Makes each element from its place.
fn each(out: &View, value: impl Fn(f64) -> f64 + Copy + Sync) -> Result<(), Fault> {
    tiles(out, F64, 2, |first, values| {
        // Only `i32` is converted in every machine's vectors, and a captured `value` would be loaded
        // again after each write.
        let (first, value) = (first as f64, value);
        for (slot, at) in values.iter_mut().zip(0..TILE as i32) {
            *slot = value(first + f64::from(at));
        }
    })
}

/// Lets `make` fill each tile of `out`, as `dtype`, given the place of its first element.
fn tiles<T: bytemuck::Pod>(
    out: &View,
    dtype: DType,
    work: usize,
    make: impl Fn(usize, &mut [T]) + Sync,
) -> Result<(), Fault> {
    assert_eq!(size_of::<T>(), dtype.size());
    let cast = simd::cast(out.dtype, dtype, Rounding::TowardZero);
    Dense::write(out, out.dtype, |out| {
        split(out.len().div_ceil(TILE), TILE * work, |tiles| {
            let mut values = [T::zeroed(); TILE];
            for first in tiles.map(|tile| tile * TILE) {
                let (to, len) = (row(out, 1, first), TILE.min(out.len() - first));
                // SAFETY: the view is contiguous and aligned, and these elements are this part's alone.
                unsafe {
                    if out.dtype == dtype {
                        make(first, std::slice::from_raw_parts_mut(to.cast(), len));
                    } else {
                        make(first, &mut values[..len]);
                        cast.run(to, values.as_ptr().cast(), len);
                    }
                }
            }
        });
        Ok(())
    })
}
