//! Ranges and random numbers.

use std::ops::Range;

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::require;
use crate::{DType, Dispatch, Element, Result, Tensor};

/// The integers from `start`, in steps, that come before `end`, as a vector of `T`. It is empty if
/// the steps lead away from `end`. [`linspace`] takes steps that are not whole.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if `step` is 0, or if `T` is `i32` and a number does
/// not fit in it. Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnArange")]
#[track_caller]
pub fn arange<T: Element>(
    on: &impl Dispatch,
    start: i64,
    end: i64,
    step: i64,
) -> Result<Tensor<T>> {
    const NAME: &str = "arange";
    require!(
        NAME,
        step != 0,
        "steps of 0 do not lead from {start} to {end}"
    );
    if end.cmp(&start) != step.cmp(&0) {
        return Tensor::zeros(on, &[0]);
    }
    let len = end.abs_diff(start).div_ceil(step.unsigned_abs());
    let last = start.wrapping_add(step.wrapping_mul((len - 1) as i64));
    require!(
        NAME,
        T::DTYPE != DType::I32 || i32::try_from(start).and(i32::try_from(last)).is_ok(),
        "the numbers from {start} to {last} do not fit in i32"
    );
    let out = Tensor::unwritten(on, NAME, &[len as usize])?;
    aclnn!(on, aclnnArange(start, end, step, out), fills: [out], scalars: [start, end, step])?;
    Ok(out)
}

/// A vector of `count` evenly spaced numbers, the first of which is `start` and the last `end`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[doc(alias = "aclnnLinspace")]
#[track_caller]
pub fn linspace<T: AnyFloat>(
    on: &impl Dispatch,
    start: f32,
    end: f32,
    count: usize,
) -> Result<Tensor<T>> {
    let out = Tensor::unwritten(on, "linspace", &[count])?;
    aclnn!(on, aclnnLinspace(start, end, count as i64, out), fills: [out], scalars: [start, end])?;
    Ok(out)
}

/// Random numbers, spread evenly over `range`.
///
/// The same seed gives the same numbers, also in each run of a plan. The mock's are not a card's.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the range is empty, or is not finite in `T`. Also
/// as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnInplaceUniform", alias = "rand")]
#[track_caller]
pub fn uniform<T: AnyFloat>(
    on: &impl Dispatch,
    range: Range<f32>,
    shape: &[usize],
    seed: u64,
) -> Result<Tensor<T>> {
    let is_finite = |bound| T::from_f32(bound).to_f32().is_finite();
    require!(
        "uniform",
        !range.is_empty() && is_finite(range.start) && is_finite(range.end),
        "the range {range:?} must not be empty, and must be finite in {}",
        T::DTYPE
    );
    let (out, low, high) = (
        Tensor::unwritten(on, "uniform", shape)?,
        range.start,
        range.end,
    );
    aclnn!(on, aclnnInplaceUniform(out, low.into(), high.into(), seed, 0), fills: [out])?;
    Ok(out)
}

/// Random numbers from a normal distribution with the standard deviation `std`. The seed works as
/// for [`uniform`].
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) unless `std` is 0 or more. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnInplaceNormal", alias = "randn")]
#[track_caller]
pub fn normal<T: AnyFloat>(
    on: &impl Dispatch,
    mean: f32,
    std: f32,
    shape: &[usize],
    seed: u64,
) -> Result<Tensor<T>> {
    require!(
        "normal",
        std >= 0.0,
        "`std` is {std}, but must be 0 or more"
    );
    let out = Tensor::unwritten(on, "normal", shape)?;
    aclnn!(on, aclnnInplaceNormal(out, mean, std, seed.cast_signed(), 0), fills: [out])?;
    Ok(out)
}
