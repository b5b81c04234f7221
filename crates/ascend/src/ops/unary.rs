//! Functions of each element.

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::{Dispatch, Element, Result, Tensor};

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident<$bound:ident> = $operator:ident($($argument:expr)?) $alias:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// Returns before the work runs.
        ///
        /// # Errors
        ///
        /// As for [any operator](crate::ops#errors).
        #[doc(alias = $alias)]
        #[track_caller]
        pub fn $name<T: $bound>(on: &impl Dispatch, x: &Tensor<T>) -> Result<Tensor<T>> {
            let out = Tensor::unwritten(on, stringify!($name), x.shape())?;
            aclnn!(on, $operator(x, $($argument,)? out), reads: [x], fills: [out])?;
            Ok(out)
        }
    )*};
}

functions! {
    /// `-x`.
    neg<Element> = aclnnNeg() "aclnnNeg";
    /// The magnitude.
    abs<Element> = aclnnAbs() "aclnnAbs";
    /// `max(x, 0)`, which keeps NaN.
    relu<Element> = aclnnRelu() "aclnnRelu";
    /// `e^x`.
    exp<AnyFloat> = aclnnExp() "aclnnExp";
    /// The natural logarithm.
    log<AnyFloat> = aclnnLog() "aclnnLog";
    /// `√x`.
    sqrt<AnyFloat> = aclnnSqrt() "aclnnSqrt";
    /// `1 / √x`.
    rsqrt<AnyFloat> = aclnnRsqrt() "aclnnRsqrt";
    /// `1 / x`.
    reciprocal<AnyFloat> = aclnnReciprocal() "aclnnReciprocal";
    /// The sine, of radians.
    sin<AnyFloat> = aclnnSin() "aclnnSin";
    /// The cosine, of radians.
    cos<AnyFloat> = aclnnCos() "aclnnCos";
    /// The hyperbolic tangent.
    tanh<AnyFloat> = aclnnTanh() "aclnnTanh";
    /// Rounds down.
    floor<AnyFloat> = aclnnFloor() "aclnnFloor";
    /// Rounds up.
    ceil<AnyFloat> = aclnnCeil() "aclnnCeil";
    /// Rounds to the nearest integer, with ties to even.
    round<AnyFloat> = aclnnRound() "aclnnRound";
    /// `1 / (1 + e^-x)`.
    sigmoid<AnyFloat> = aclnnSigmoid() "aclnnSigmoid";
    /// `x / (1 + e^-x)`.
    silu<AnyFloat> = aclnnSilu() "aclnnSilu";
    /// The exact GELU: `x (1 + erf(x / √2)) / 2`.
    gelu<AnyFloat> = aclnnGeluV2(0) "aclnnGeluV2";
    /// The approximate GELU: `x (1 + tanh(√(2 / π) (x + 0.044715 x³))) / 2`.
    gelu_tanh<AnyFloat> = aclnnGeluV2(1) "aclnnGeluV2";
}
