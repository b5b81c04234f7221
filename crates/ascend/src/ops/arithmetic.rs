//! Operators that work on each element.

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::{Dims, check};
use crate::{AsTensorMut, Dispatch, Element, Result, Tensor};

/// The result of an operator that broadcasts its two inputs.
#[inline]
#[track_caller]
pub(super) fn broadcast_result<T: Element, U: Element>(
    on: &impl Dispatch,
    name: &'static str,
    a: &Tensor<T>,
    b: &Tensor<T>,
) -> Result<Tensor<U>> {
    Tensor::unwritten(
        on,
        name,
        &check(name, Dims::broadcast(a.shape(), b.shape()))?,
    )
}

/// `a + b`, with broadcasting.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes do not broadcast. Also as for
/// [any operator](crate::ops#errors).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// let rows = Tensor::from_slice(&stream, &[1, 2, 3, 4], &[2, 2])?;
/// let each_row = Tensor::from_slice(&stream, &[10, 20], &[2])?;
/// assert_eq!(ops::add(&stream, &rows, &each_row)?.to_vec(&stream)?, [11, 22, 13, 24]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclnnAdd")]
#[track_caller]
pub fn add<T: Element>(on: &impl Dispatch, a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> {
    let (out, alpha) = (broadcast_result(on, "add", a, b)?, 1i64);
    aclnn!(on, aclnnAdd(a, b, alpha, out), reads: [a, b], fills: [out], scalars: [alpha])?;
    Ok(out)
}

/// `target += other`, where `other` broadcasts to `target`'s shape.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if `other` does not broadcast to that shape. Also as
/// for [any operator](crate::ops#errors).
#[doc(alias = "aclnnInplaceAdd")]
#[track_caller]
pub fn add_assign<T: Element>(
    on: &impl Dispatch,
    target: &mut impl AsTensorMut<T>,
    other: &Tensor<T>,
) -> Result<()> {
    let (target, alpha) = (target.as_tensor_mut()?, 1i64);
    check("add_assign", other.view.layout.broadcast(target.shape()))?;
    aclnn!(on, aclnnInplaceAdd(target, other, alpha), reads: [other], updates: [target], scalars: [alpha])
}

/// `a - b`, with broadcasting.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes do not broadcast. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnSub")]
#[track_caller]
pub fn sub<T: Element>(on: &impl Dispatch, a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> {
    let (out, alpha) = (broadcast_result(on, "sub", a, b)?, 1i64);
    aclnn!(on, aclnnSub(a, b, alpha, out), reads: [a, b], fills: [out], scalars: [alpha])?;
    Ok(out)
}

/// `a * b`, with broadcasting.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes do not broadcast. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnMul")]
#[track_caller]
pub fn mul<T: Element>(on: &impl Dispatch, a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> {
    let out = broadcast_result(on, "mul", a, b)?;
    aclnn!(on, aclnnMul(a, b, out), reads: [a, b], fills: [out])?;
    Ok(out)
}

/// `a / b`, with broadcasting.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes do not broadcast. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnDiv")]
#[track_caller]
pub fn div<T: AnyFloat>(on: &impl Dispatch, a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> {
    let out = broadcast_result(on, "div", a, b)?;
    aclnn!(on, aclnnDiv(a, b, out), reads: [a, b], fills: [out])?;
    Ok(out)
}

/// `x * factor`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[doc(alias = "aclnnMuls")]
#[track_caller]
pub fn scale<T: AnyFloat>(on: &impl Dispatch, x: &Tensor<T>, factor: f32) -> Result<Tensor<T>> {
    let out = Tensor::unwritten(on, "scale", x.shape())?;
    aclnn!(on, aclnnMuls(x, factor, out), reads: [x], fills: [out], scalars: [factor])?;
    Ok(out)
}
