//! Comparisons, logic, extremes and powers, and arithmetic with a scalar.

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::{Dims, check, require};
use crate::{Bool, Dispatch, Element, Result, Tensor};

macro_rules! of_two {
    ($($(#[$doc:meta])* $name:ident -> $Result:ty = $operator:ident $alias:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// Returns before the work runs.
        ///
        /// # Errors
        ///
        /// [`Error::Operands`](crate::Error::Operands) if the shapes do not broadcast. Also as
        /// for [any operator](crate::ops#errors).
        #[doc(alias = $alias)]
        #[track_caller]
        pub fn $name<T: Element>(on: &impl Dispatch, a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<$Result>> {
            let out = super::arithmetic::broadcast_result(on, stringify!($name), a, b)?;
            aclnn!(on, $operator(a, b, out), reads: [a, b], fills: [out])?;
            Ok(out)
        }
    )*};
}

of_two! {
    /// `a` to the power `b`, with broadcasting.
    pow -> T = aclnnPowTensorTensor "aclnnPowTensorTensor";
    /// The greater of each pair, or NaN if either is, with broadcasting.
    maximum -> T = aclnnMaximum "aclnnMaximum";
    /// The lesser of each pair, or NaN if either is, with broadcasting.
    minimum -> T = aclnnMinimum "aclnnMinimum";
    /// `a == b`, with broadcasting.
    eq -> Bool = aclnnEqTensor "aclnnEqTensor";
    /// `a != b`, with broadcasting.
    ne -> Bool = aclnnNeTensor "aclnnNeTensor";
    /// `a < b`, with broadcasting.
    lt -> Bool = aclnnLtTensor "aclnnLtTensor";
    /// `a <= b`, with broadcasting.
    le -> Bool = aclnnLeTensor "aclnnLeTensor";
    /// `a > b`, with broadcasting.
    gt -> Bool = aclnnGtTensor "aclnnGtTensor";
    /// `a >= b`, with broadcasting.
    ge -> Bool = aclnnGeTensor "aclnnGeTensor";
    /// Whether neither is 0, with broadcasting.
    logical_and -> Bool = aclnnLogicalAnd "aclnnLogicalAnd";
    /// Whether either is not 0, with broadcasting.
    logical_or -> Bool = aclnnLogicalOr "aclnnLogicalOr";
    /// Whether just one is 0, with broadcasting.
    logical_xor -> Bool = aclnnLogicalXor "aclnnLogicalXor";
}

macro_rules! with_scalar {
    ($($(#[$doc:meta])* $name:ident<$bound:ident> -> $Result:ty = $operator:ident($($alpha:ident)?) $alias:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// Returns before the work runs.
        ///
        /// # Errors
        ///
        /// As for [any operator](crate::ops#errors).
        #[doc(alias = $alias)]
        #[track_caller]
        pub fn $name<T: $bound>(on: &impl Dispatch, x: &Tensor<T>, value: T) -> Result<Tensor<$Result>> {
            let out = Tensor::unwritten(on, stringify!($name), x.shape())?;
            $(let $alpha = 1i64;)?
            aclnn!(on, $operator(x, value, $($alpha,)? out), reads: [x], fills: [out], scalars: [value $(, $alpha)?])?;
            Ok(out)
        }
    )*};
}

with_scalar! {
    /// `x + value`.
    add_scalar<Element> -> T = aclnnAdds(alpha) "aclnnAdds";
    /// `x - value`.
    sub_scalar<Element> -> T = aclnnSubs(alpha) "aclnnSubs";
    /// `x * value`. [`scale`](super::scale) takes an `f32` for any float.
    mul_scalar<Element> -> T = aclnnMuls() "aclnnMuls";
    /// `x / value`.
    div_scalar<AnyFloat> -> T = aclnnDivs() "aclnnDivs";
    /// `x` to the power `value`, which must not be negative for integers.
    pow_scalar<Element> -> T = aclnnPowTensorScalar() "aclnnPowTensorScalar";
    /// `x == value`.
    eq_scalar<Element> -> Bool = aclnnEqScalar() "aclnnEqScalar";
    /// `x != value`.
    ne_scalar<Element> -> Bool = aclnnNeScalar() "aclnnNeScalar";
    /// `x < value`.
    lt_scalar<Element> -> Bool = aclnnLtScalar() "aclnnLtScalar";
    /// `x <= value`.
    le_scalar<Element> -> Bool = aclnnLeScalar() "aclnnLeScalar";
    /// `x > value`.
    gt_scalar<Element> -> Bool = aclnnGtScalar() "aclnnGtScalar";
    /// `x >= value`.
    ge_scalar<Element> -> Bool = aclnnGeScalar() "aclnnGeScalar";
}

/// Whether each element is 0.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [any operator](crate::ops#errors).
#[doc(alias = "aclnnLogicalNot")]
#[track_caller]
pub fn logical_not<T: Element>(on: &impl Dispatch, x: &Tensor<T>) -> Result<Tensor<Bool>> {
    let out = Tensor::unwritten(on, "logical_not", x.shape())?;
    aclnn!(on, aclnnLogicalNot(x, out), reads: [x], fills: [out])?;
    Ok(out)
}

/// Raises elements to `low`, and then lowers them to `high`. NaN stays. One bound may be `None`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if both bounds are `None`. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnClamp")]
#[track_caller]
pub fn clamp<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    low: impl Into<Option<T>>,
    high: impl Into<Option<T>>,
) -> Result<Tensor<T>> {
    let (low, high) = (low.into(), high.into());
    let (has_low, has_high) = (low.is_some(), high.is_some());
    require!(
        "clamp",
        has_low || has_high,
        "both bounds are `None`, but one is needed"
    );
    let (low, high) = (low.unwrap_or_default(), high.unwrap_or_default());
    let given = |is_given, bound| {
        if is_given {
            bound
        } else {
            std::ptr::null_mut()
        }
    };
    let out = Tensor::unwritten(on, "clamp", x.shape())?;
    aclnn!(on, aclnnClamp(x, given(has_low, low), given(has_high, high), out), reads: [x], fills: [out], scalars: [low, high])?;
    Ok(out)
}

/// `a` where `condition` is true, and else `b`. All three broadcast.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes do not broadcast. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnSWhere", alias = "where", alias = "masked_fill")]
#[track_caller]
pub fn where_cond<T: Element>(
    on: &impl Dispatch,
    condition: &Tensor<Bool>,
    a: &Tensor<T>,
    b: &Tensor<T>,
) -> Result<Tensor<T>> {
    const NAME: &str = "where_cond";
    let values = check(NAME, Dims::broadcast(a.shape(), b.shape()))?;
    let shape = check(NAME, Dims::broadcast(condition.shape(), &values))?;
    let out = Tensor::unwritten(on, NAME, &shape)?;
    aclnn!(on, aclnnSWhere(condition, a, b, out), reads: [condition, a, b], fills: [out])?;
    Ok(out)
}
