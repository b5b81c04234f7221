//! Operators that work along a dimension.

use std::ptr::null_mut;

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::{check, require};
use crate::{Dispatch, Result, Tensor};

/// The softmax along `dim`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there is no dimension `dim`. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnSoftmax")]
#[track_caller]
pub fn softmax<T: AnyFloat>(on: &impl Dispatch, x: &Tensor<T>, dim: usize) -> Result<Tensor<T>> {
    check("softmax", x.view.layout.dim(dim))?;
    let out = Tensor::unwritten(on, "softmax", x.shape())?;
    aclnn!(on, aclnnSoftmax(x, dim as i64, out), reads: [x], fills: [out])?;
    Ok(out)
}

/// The logarithm of the softmax along `dim`, which stays exact where the softmax is tiny.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there is no dimension `dim`. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnLogSoftmax")]
#[track_caller]
pub fn log_softmax<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    dim: usize,
) -> Result<Tensor<T>> {
    check("log_softmax", x.view.layout.dim(dim))?;
    let out = Tensor::unwritten(on, "log_softmax", x.shape())?;
    aclnn!(on, aclnnLogSoftmax(x, dim as i64, out), reads: [x], fills: [out])?;
    Ok(out)
}

/// `x / sqrt(mean(x²) + epsilon) * gamma`. The mean is over `gamma`'s dimensions, which are the last
/// of `x`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) unless `gamma` has dimensions and elements, its
/// shape is the end of that of `x`, and `epsilon` is 0 or more. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnRmsNorm")]
#[track_caller]
pub fn rms_norm<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    gamma: &Tensor<T>,
    epsilon: f64,
) -> Result<Tensor<T>> {
    const NAME: &str = "rms_norm";
    let (shape, last) = (x.shape(), gamma.shape());
    require!(
        NAME,
        !last.is_empty() && !gamma.is_empty() && shape.ends_with(last),
        "the shape {last:?} of `gamma` must have elements, and be the end of the shape {shape:?}"
    );
    require!(
        NAME,
        epsilon >= 0.0,
        "`epsilon` is {epsilon}, but must be 0 or more"
    );
    let mut reduced = x.view.layout.shape;
    reduced[shape.len() - last.len()..].fill(1);
    let out = Tensor::unwritten(on, NAME, shape)?;
    let scales = Tensor::<f32>::unwritten(on, NAME, &reduced)?;
    aclnn!(on, aclnnRmsNorm(x, gamma, epsilon, out, scales), reads: [x, gamma], fills: [out, scales])?;
    Ok(out)
}

/// `(x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias`. The mean and variance are over
/// `weight`'s dimensions, which are the last of `x`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) unless `weight` has dimensions, its shape is that of
/// `bias` and the end of that of `x`, and `epsilon` is 0 or more. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnLayerNorm")]
#[track_caller]
pub fn layer_norm<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    weight: &Tensor<T>,
    bias: Option<&Tensor<T>>,
    epsilon: f64,
) -> Result<Tensor<T>> {
    const NAME: &str = "layer_norm";
    let (shape, last) = (x.shape(), weight.shape());
    require!(
        NAME,
        !last.is_empty() && shape.ends_with(last),
        "the shape {last:?} of `weight` must have dimensions, and be the end of the shape {shape:?}"
    );
    let other = bias.map_or(last, Tensor::shape);
    require!(
        NAME,
        other == last,
        "the shape {other:?} of `bias` must be that of `weight`, {last:?}"
    );
    require!(
        NAME,
        epsilon >= 0.0,
        "`epsilon` is {epsilon}, but must be 0 or more"
    );
    let out = Tensor::unwritten(on, NAME, shape)?;
    let last = Vec::from_iter(last.iter().map(|&len| len as i64));
    aclnn!(
        on, aclnnLayerNorm(x, last, weight, bias, epsilon, out, null_mut(), null_mut()),
        reads: [x, weight], fills: [out], optional: [bias], arrays: [last]
    )?;
    Ok(out)
}
