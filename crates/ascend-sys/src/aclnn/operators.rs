//! The one list of operators.

use super::{aclScalar, aclTensor};
use crate::aclDataType;

/// Hands the list to the macro `$then`. After `=` comes the function of `ascend_core::ops` that
/// plans the operator on the mock, from the same parameters.
#[macro_export]
#[doc(hidden)]
macro_rules! with_operators {
    ($then:ident) => {
        $then! {
            /// `out = input + alpha * other`, with broadcasting.
            fn aclnnAdd(input: *const aclTensor, other: *const aclTensor, alpha: *const aclScalar, out: *mut aclTensor) = add;
            /// `target += alpha * other`.
            fn aclnnInplaceAdd(target: *const aclTensor, other: *const aclTensor, alpha: *const aclScalar) = add_assign;
            /// `out = input - alpha * other`, with broadcasting.
            fn aclnnSub(input: *const aclTensor, other: *const aclTensor, alpha: *const aclScalar, out: *mut aclTensor) = sub;
            /// `out = input * other`, with broadcasting.
            fn aclnnMul(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = mul;
            /// `out = input * other`, for a scalar.
            fn aclnnMuls(input: *const aclTensor, other: *const aclScalar, out: *mut aclTensor) = mul_scalar;
            /// `out = input / other`, with broadcasting.
            fn aclnnDiv(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = div;
            /// `out = input / (1 + e^-input)`.
            fn aclnnSilu(input: *const aclTensor, out: *mut aclTensor) = silu;

            /// Converts to `dtype`. A float becomes an integer by dropping its fraction.
            fn aclnnCast(input: *const aclTensor, dtype: aclDataType, out: *mut aclTensor) = cast;
            /// Copies between any two views, with broadcasting and conversion.
            fn aclnnInplaceCopy(target: *mut aclTensor, src: *const aclTensor) = copy;
            /// Sets each element to 0.
            fn aclnnInplaceZero(target: *mut aclTensor) = zero;
            /// Sets each element to `value`.
            fn aclnnInplaceFillScalar(target: *mut aclTensor, value: *const aclScalar) = fill;
            /// Picks the rows of `weight` that `indices` names. A card does not catch every index
            /// that is out of range.
            fn aclnnEmbedding(weight: *const aclTensor, indices: *const aclTensor, out: *const aclTensor) = embedding;

            /// The softmax along `dim`.
            fn aclnnSoftmax(input: *const aclTensor, dim: i64, out: *mut aclTensor) = softmax;
            /// Divides by the root mean square over the last dimensions, which are `gamma`'s, and
            /// multiplies by `gamma`. `rstd` is required: it takes the reciprocals of the divisors,
            /// in `f32`, and has `x`'s shape with 1 for each of those dimensions.
            fn aclnnRmsNorm(x: *const aclTensor, gamma: *const aclTensor, epsilon: f64, y: *const aclTensor, rstd: *const aclTensor) = rms_norm;
            /// The index of the first greatest element along `dim`, as `i32` or `i64`.
            fn aclnnArgMax(input: *const aclTensor, dim: i64, keep_dim: bool, out: *mut aclTensor) = argmax;

            /// The matrix product, of ranks 1 to 6, with broadcasting of the batch dimensions.
            /// `cube_math_type` is a constant such as [`KEEP_DTYPE`](super::KEEP_DTYPE).
            fn aclnnMatmul(input: *const aclTensor, mat2: *const aclTensor, out: *mut aclTensor, cube_math_type: i8) = matmul;
        }
    };
}

macro_rules! declare {
    ($($(#[$doc:meta])* fn $name:ident $params:tt = $plan:ident;)*) => {
        crate::declare_operators! { $($(#[$doc])* fn $name $params;)* }
    };
}

with_operators!(declare);
