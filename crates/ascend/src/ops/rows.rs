//! Operators that work along a dimension.

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::{check, require};
use crate::{Dispatch, Element, Result, Tensor};

/// The softmax along `dim`.
#[doc(alias = "aclnnSoftmax")]
#[track_caller]
pub fn softmax<T: AnyFloat>(on: &impl Dispatch, x: &Tensor<T>, dim: usize) -> Result<Tensor<T>> {
    check("softmax", x.view.layout.dim(dim))?;
    let out = Tensor::unwritten(on, "softmax", x.shape())?;
    aclnn!(on, aclnnSoftmax(x, dim as i64, out), reads: [x], fills: [out])?;
    Ok(out)
}

/// `x / sqrt(mean(x²) + epsilon) * gamma`. The mean is over `gamma`'s dimensions, which are the last
/// of `x`.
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

/// The index of the first greatest element along `dim`, which the result does not have. A NaN counts
/// as greatest.
#[doc(alias = "aclnnArgMax")]
#[track_caller]
pub fn argmax<T: Element>(on: &impl Dispatch, x: &Tensor<T>, dim: usize) -> Result<Tensor<i64>> {
    const NAME: &str = "argmax";
    let len = check(NAME, x.view.layout.dim(dim))?;
    require!(
        NAME,
        len > 0,
        "dimension {dim} of the shape {:?} has no greatest element",
        x.shape()
    );
    let out = Tensor::unwritten(on, NAME, &x.view.layout.shape.without(dim))?;
    aclnn!(on, aclnnArgMax(x, dim as i64, false, out), reads: [x], fills: [out])?;
    Ok(out)
}
