//! Operators that move, convert or set elements.

use ascend_sys::aclnn::data_type;

use super::aclnn::aclnn;
use crate::tensor::check;
use crate::{AsTensorMut, Dispatch, Element, Result, Tensor};

/// Copies `source` into `target`, to whose shape it broadcasts.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if `source` does not broadcast to that shape. Also
/// as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnInplaceCopy")]
#[track_caller]
pub fn copy<T: Element>(
    on: &impl Dispatch,
    target: &mut impl AsTensorMut<T>,
    source: &Tensor<T>,
) -> Result<()> {
    let target = target.as_tensor_mut()?;
    check("copy", source.view.layout.broadcast(target.shape()))?;
    aclnn!(on, aclnnInplaceCopy(target, source), reads: [source], replaces: [target])
}

/// A copy of `x` with memory of its own.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[track_caller]
pub fn duplicate<T: Element>(on: &impl Dispatch, x: &Tensor<T>) -> Result<Tensor<T>> {
    let mut out = Tensor::unwritten(on, "duplicate", x.shape())?;
    copy(on, &mut out, x)?;
    Ok(out)
}

/// A view of `x` if it is contiguous, or else a copy that is.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[track_caller]
pub fn contiguous<T: Element>(on: &impl Dispatch, x: &Tensor<T>) -> Result<Tensor<T>> {
    match x.is_contiguous() {
        true => Ok(x.clone()),
        false => duplicate(on, x),
    }
}

/// Converts each element to `U`, as in `ops::cast::<bf16>(on, &x)`. A float rounds to the nearest
/// float, and becomes an integer by dropping its fraction.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[doc(alias = "aclnnCast")]
#[track_caller]
pub fn cast<U: Element>(on: &impl Dispatch, x: &Tensor<impl Element>) -> Result<Tensor<U>> {
    let (out, dtype) = (
        Tensor::unwritten(on, "cast", x.shape())?,
        data_type(U::DTYPE),
    );
    aclnn!(on, aclnnCast(x, dtype, out), reads: [x], fills: [out])?;
    Ok(out)
}

/// Sets each element of `target` to `value`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[doc(alias = "aclnnInplaceFillScalar")]
#[track_caller]
pub fn fill<T: Element>(
    on: &impl Dispatch,
    target: &mut impl AsTensorMut<T>,
    value: T,
) -> Result<()> {
    let target = target.as_tensor_mut()?;
    aclnn!(on, aclnnInplaceFillScalar(target, value), replaces: [target], scalars: [value])
}

/// Sets each element of `target` to 0.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[doc(alias = "aclnnInplaceZero")]
#[track_caller]
pub fn zero<T: Element>(on: &impl Dispatch, target: &mut impl AsTensorMut<T>) -> Result<()> {
    let target = target.as_tensor_mut()?;
    aclnn!(on, aclnnInplaceZero(target), replaces: [target])
}

/// A tensor that holds `value` everywhere.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[track_caller]
pub fn full<T: Element>(on: &impl Dispatch, value: T, shape: &[usize]) -> Result<Tensor<T>> {
    let mut out = Tensor::unwritten(on, "full", shape)?;
    fill(on, &mut out, value)?;
    Ok(out)
}
