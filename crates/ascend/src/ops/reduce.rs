//! Reductions, running sums and sorting.

use ascend_sys::aclnn::data_type;

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::{Checked, Dims, Layout, check, require};
use crate::{Dispatch, Element, Result, Tensor};

/// The shape without `dims`, or with 1 for each of them. With `needs_elements`, none may be empty.
fn reduced(x: &Layout, dims: &[usize], keep: bool, needs_elements: bool) -> Checked<Dims> {
    let mut shape = x.shape;
    for (place, &dim) in dims.iter().enumerate() {
        if x.dim(dim)? == 0 && needs_elements {
            return Err(format!(
                "dimension {dim} of the shape {shape:?} has no greatest or least element"
            ));
        }
        if dims[..place].contains(&dim) {
            return Err(format!("the dimensions {dims:?} name {dim} twice"));
        }
    }
    for dim in (0..shape.len()).rev().filter(|dim| dims.contains(dim)) {
        match keep {
            true => shape[dim] = 1,
            false => shape = shape.without(dim),
        }
    }
    Ok(shape)
}

macro_rules! reductions {
    ($(
        $what:literal: $name:ident, $keeping:ident<$bound:ident> =
            $operator:ident($($dtype:ident)?) $alias:literal, needs_elements: $needs:literal;
    )*) => {$(
        #[doc = concat!($what, " over `dims`, which the result does not have. As in PyTorch, an empty list stands for all.")]
        ///
        /// Returns before the work runs.
        ///
        /// # Errors
        ///
        /// [`Error::Operands`](crate::Error::Operands) if `dims` names a dimension twice, or one
        /// that `x` lacks; for a greatest or least element, also an empty one. Also as for
        /// [any operator](crate::ops#errors).
        #[doc(alias = $alias)]
        #[track_caller]
        pub fn $name<T: $bound>(on: &impl Dispatch, x: &Tensor<T>, dims: &[usize]) -> Result<Tensor<T>> {
            reductions!(@issue $name, on, x, dims, false, $needs, $operator($($dtype)?))
        }

        #[doc = concat!("As [`", stringify!($name), "`], but `dims` stay with length 1, so the result broadcasts to `x`.")]
        ///
        /// Returns before the work runs.
        ///
        /// # Errors
        ///
        /// [`Error::Operands`](crate::Error::Operands) if `dims` names a dimension twice, or one
        /// that `x` lacks; for a greatest or least element, also an empty one. Also as for
        /// [any operator](crate::ops#errors).
        #[track_caller]
        pub fn $keeping<T: $bound>(on: &impl Dispatch, x: &Tensor<T>, dims: &[usize]) -> Result<Tensor<T>> {
            reductions!(@issue $keeping, on, x, dims, true, $needs, $operator($($dtype)?))
        }
    )*};
    (@issue $name:ident, $on:ident, $x:ident, $dims:ident, $keep:literal, $needs:literal, $operator:ident($($dtype:ident)?)) => {{
        let (all, x) = (Vec::from_iter(0..$x.shape().len()), $x);
        let dims = if $dims.is_empty() { &all } else { $dims };
        let shape = check(stringify!($name), reduced(&x.view.layout, dims, $keep, $needs))?;
        let out = Tensor::unwritten($on, stringify!($name), &shape)?;
        let dims = Vec::from_iter(dims.iter().map(|&dim| dim as i64));
        $(let $dtype = data_type(T::DTYPE);)?
        aclnn!($on, $operator(x, dims, $keep, $($dtype,)? out), reads: [x], fills: [out], arrays: [dims])?;
        Ok(out)
    }};
}

reductions! {
    "The sum, in which integers wrap,": sum, sum_keepdim<Element> = aclnnReduceSum(dtype) "aclnnReduceSum", needs_elements: false;
    "The mean": mean, mean_keepdim<AnyFloat> = aclnnMean(dtype) "aclnnMean", needs_elements: false;
    "The greatest element, or NaN if any is,": max, max_keepdim<Element> = aclnnAmax() "aclnnAmax", needs_elements: true;
    "The least element, or NaN if any is,": min, min_keepdim<Element> = aclnnAmin() "aclnnAmin", needs_elements: true;
}

macro_rules! searches {
    ($($name:ident: $what:literal = $operator:ident $alias:literal;)*) => {$(
        #[doc = concat!("The index of the first ", $what, " element along `dim`, which the result does not have. A NaN counts as ", $what, ".")]
        ///
        /// Returns before the work runs.
        ///
        /// # Errors
        ///
        /// [`Error::Operands`](crate::Error::Operands) if there is no dimension `dim`, or it is
        /// empty. Also as for [any operator](crate::ops#errors).
        #[doc(alias = $alias)]
        #[track_caller]
        pub fn $name<T: Element>(on: &impl Dispatch, x: &Tensor<T>, dim: usize) -> Result<Tensor<i64>> {
            let shape = check(stringify!($name), reduced(&x.view.layout, &[dim], false, true))?;
            let out = Tensor::unwritten(on, stringify!($name), &shape)?;
            aclnn!(on, $operator(x, dim as i64, false, out), reads: [x], fills: [out])?;
            Ok(out)
        }
    )*};
}

searches! {
    argmax: "greatest" = aclnnArgMax "aclnnArgMax";
    argmin: "least" = aclnnArgMin "aclnnArgMin";
}

/// The running sum along `dim`. Integers wrap.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there is no dimension `dim`. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnCumsum")]
#[track_caller]
pub fn cumsum<T: Element>(on: &impl Dispatch, x: &Tensor<T>, dim: usize) -> Result<Tensor<T>> {
    check("cumsum", x.view.layout.dim(dim))?;
    let out = Tensor::unwritten(on, "cumsum", x.shape())?;
    aclnn!(on, aclnnCumsum(x, dim as i64, data_type(T::DTYPE), out), reads: [x], fills: [out])?;
    Ok(out)
}

/// Which elements come first. NaN counts as greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The least.
    Ascending,
    /// The greatest.
    Descending,
}

/// The elements in order along `dim`, and the index that each had. Equal ones keep their order.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there is no dimension `dim`. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnSort", alias = "argsort")]
#[track_caller]
pub fn sort<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    dim: usize,
    order: Order,
) -> Result<(Tensor<T>, Tensor<i64>)> {
    check("sort", x.view.layout.dim(dim))?;
    let values = Tensor::unwritten(on, "sort", x.shape())?;
    let indices = Tensor::unwritten(on, "sort", x.shape())?;
    let descending = order == Order::Descending;
    aclnn!(on, aclnnSort(x, true, dim as i64, descending, values, indices), reads: [x], fills: [values, indices])?;
    Ok((values, indices))
}

/// The first `k` elements that [`sort`] would give, and their indices. Of equal elements, a card may
/// pick any.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there is no dimension `dim`, or it has fewer than
/// `k` elements. Also as for [any operator](crate::ops#errors).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// let scores = Tensor::from_slice(&stream, &[0.1f32, 0.7, 0.2], &[3])?;
/// let (best, places) = ops::top_k(&stream, &scores, 2, 0, ops::Order::Descending)?;
/// assert_eq!(best.to_vec(&stream)?, [0.7, 0.2]);
/// assert_eq!(places.to_vec(&stream)?, [1, 2]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclnnTopk", alias = "topk")]
#[track_caller]
pub fn top_k<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    k: usize,
    dim: usize,
    order: Order,
) -> Result<(Tensor<T>, Tensor<i64>)> {
    const NAME: &str = "top_k";
    let mut shape = x.view.layout.shape;
    require!(
        NAME,
        k <= check(NAME, x.view.layout.dim(dim))?,
        "dimension {dim} of the shape {shape:?} does not have {k} elements"
    );
    shape[dim] = k;
    let values = Tensor::unwritten(on, NAME, &shape)?;
    let indices = Tensor::unwritten(on, NAME, &shape)?;
    let largest = order == Order::Descending;
    aclnn!(on, aclnnTopk(x, k as i64, dim as i64, largest, true, values, indices), reads: [x], fills: [values, indices])?;
    Ok((values, indices))
}
