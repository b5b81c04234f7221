//! Norms with a weight and a bias for each channel.

use super::aclnn::{aclnn, channels_first};
use crate::kernel::AnyFloat;
use crate::tensor::require;
use crate::{Dispatch, Result, Tensor};

/// Checks the operands, and gives the number of channels.
#[track_caller]
fn channels<T: AnyFloat>(
    name: &'static str,
    x: &Tensor<T>,
    vectors: &[(&str, Option<&Tensor<T>>)],
) -> Result<usize> {
    let shape = x.shape();
    require!(
        name,
        shape.len() >= 2,
        "the shape {shape:?} must start with a batch and channels"
    );
    for (what, vector) in vectors {
        let own = vector.map_or(&shape[1..2], Tensor::shape);
        require!(
            name,
            own == &shape[1..2],
            "`{what}` has shape {own:?}, but the shape {shape:?} has {} channels",
            shape[1]
        );
    }
    Ok(shape[1])
}

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, as in inference. `x` is
/// `[batch, channels, ..]`, and the others are `[channels]`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes are not those above, or `epsilon` is
/// not 0 or more. Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnBatchNorm")]
#[track_caller]
pub fn batch_norm<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    mean: &Tensor<T>,
    variance: &Tensor<T>,
    weight: Option<&Tensor<T>>,
    bias: Option<&Tensor<T>>,
    epsilon: f64,
) -> Result<Tensor<T>> {
    const NAME: &str = "batch_norm";
    let channels = channels(
        NAME,
        x,
        &[
            ("mean", Some(mean)),
            ("variance", Some(variance)),
            ("weight", weight),
            ("bias", bias),
        ],
    )?;
    require!(
        NAME,
        epsilon >= 0.0,
        "`epsilon` is {epsilon}, but must be 0 or more"
    );
    let out = Tensor::unwritten(on, NAME, x.shape())?;
    // Only training writes these, or changes the statistics.
    let (saved_mean, saved_variance) = (
        Tensor::<T>::unwritten(on, NAME, &[channels])?,
        Tensor::<T>::unwritten(on, NAME, &[channels])?,
    );
    aclnn!(
        on,
        aclnnBatchNorm(x, weight, bias, mean, variance, false, 0.0, epsilon, out, saved_mean, saved_variance),
        reads: [x, mean, variance], fills: [out, saved_mean, saved_variance], optional: [weight, bias], format: channels_first
    )?;
    Ok(out)
}

/// Normalises each of `groups` equal groups of channels of each item, and applies `weight` and `bias`.
/// `x` is `[batch, channels, ..]`, and those are `[channels]`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes are not those above, `groups` does not
/// divide the channels, or `epsilon` is not more than 0. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnGroupNorm")]
#[track_caller]
pub fn group_norm<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    groups: usize,
    weight: Option<&Tensor<T>>,
    bias: Option<&Tensor<T>>,
    epsilon: f64,
) -> Result<Tensor<T>> {
    const NAME: &str = "group_norm";
    let (channels, shape) = (
        channels(NAME, x, &[("weight", weight), ("bias", bias)])?,
        x.shape(),
    );
    require!(
        NAME,
        groups > 0 && channels % groups == 0,
        "the {channels} channels of the shape {shape:?} do not make {groups} equal groups"
    );
    require!(
        NAME,
        epsilon > 0.0,
        "`epsilon` is {epsilon}, but must be more than 0"
    );
    let (out, each) = (Tensor::unwritten(on, NAME, shape)?, [shape[0], groups]);
    let (mean, rstd) = (
        Tensor::<T>::unwritten(on, NAME, &each)?,
        Tensor::<T>::unwritten(on, NAME, &each)?,
    );
    let [batch, channels, len, groups] =
        [shape[0], channels, shape[2..].iter().product(), groups].map(|size| size as i64);
    aclnn!(
        on,
        aclnnGroupNorm(x, weight, bias, batch, channels, len, groups, epsilon, out, mean, rstd),
        reads: [x], fills: [out, mean, rstd], optional: [weight, bias]
    )?;
    Ok(out)
}
