//! Operators that lay tensors into a larger one.

use super::aclnn::aclnn;
use crate::tensor::{check, require};
use crate::{Dispatch, Element, Result, Tensor, ops};

/// Joins `parts` along `dim`. They must agree in every other dimension.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there are no parts, they have no dimension `dim`,
/// or they differ in another. Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnCat", alias = "cat")]
#[track_caller]
pub fn concat<T: Element>(
    on: &impl Dispatch,
    parts: &[&Tensor<T>],
    dim: usize,
) -> Result<Tensor<T>> {
    const NAME: &str = "concat";
    require!(NAME, !parts.is_empty(), "there are no tensors to join");
    let (first, mut len) = (parts[0].view.layout.shape, 0usize);
    for part in parts {
        let layout = &part.view.layout;
        len = len.saturating_add(check(NAME, layout.dim(dim))?);
        require!(
            NAME,
            layout.shape.without(dim) == first.without(dim),
            "the shapes {first:?} and {:?} differ in more than dimension {dim}",
            layout.shape
        );
    }
    let mut shape = first;
    shape[dim] = len;
    let out = Tensor::unwritten(on, NAME, &shape)?;
    aclnn!(on, aclnnCat(parts, dim as i64, out), fills: [out], list: parts)?;
    Ok(out)
}

/// Surrounds `x` with `value`. `widths` says how many elements go before and after, for each of the
/// last dimensions in order: so `&[[0, 0], [1, 2]]` and `&[[1, 2]]` both lengthen a matrix's rows by 3.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there are more widths than dimensions. Also as
/// for [any operator](crate::ops#errors).
#[doc(alias = "aclnnConstantPadNd")]
#[track_caller]
pub fn pad<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    widths: &[[usize; 2]],
    value: T,
) -> Result<Tensor<T>> {
    const NAME: &str = "pad";
    let mut shape = x.view.layout.shape;
    require!(
        NAME,
        widths.len() <= shape.len(),
        "the widths {widths:?} are for more dimensions than the shape {shape:?} has"
    );
    for (len, &[before, after]) in shape.iter_mut().rev().zip(widths.iter().rev()) {
        *len = len.saturating_add(before).saturating_add(after);
    }
    let mut out = Tensor::unwritten(on, NAME, &shape)?;
    // CANN does not pad every empty tensor.
    if x.is_empty() {
        return ops::fill(on, &mut out, value).map(|()| out);
    }
    let widths = Vec::from_iter(widths.iter().rev().flatten().map(|&width| width as i64));
    aclnn!(on, aclnnConstantPadNd(x, widths, value, out), reads: [x], fills: [out], scalars: [value], arrays: [widths])?;
    Ok(out)
}
