//! The one list of operators.

use std::ffi::c_char;

use super::{aclIntArray, aclScalar, aclTensor, aclTensorList};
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

            /// `out = input + alpha * other`, for a scalar.
            fn aclnnAdds(input: *const aclTensor, other: *const aclScalar, alpha: *const aclScalar, out: *mut aclTensor) = add_scalar;
            /// `out = input - alpha * other`, for a scalar.
            fn aclnnSubs(input: *const aclTensor, other: *const aclScalar, alpha: *const aclScalar, out: *mut aclTensor) = sub_scalar;
            /// `out = input / other`, for a scalar.
            fn aclnnDivs(input: *const aclTensor, other: *const aclScalar, out: *mut aclTensor) = div_scalar;
            /// `input` to the power `exponent`, with broadcasting.
            fn aclnnPowTensorTensor(input: *const aclTensor, exponent: *const aclTensor, out: *mut aclTensor) = pow;
            /// `input` to the power `exponent`, for a scalar.
            fn aclnnPowTensorScalar(input: *const aclTensor, exponent: *const aclScalar, out: *const aclTensor) = pow_scalar;
            /// The greater of each pair, with broadcasting.
            fn aclnnMaximum(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = maximum;
            /// The lesser of each pair, with broadcasting.
            fn aclnnMinimum(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = minimum;
            /// Keeps each element within bounds, one of which may be null.
            fn aclnnClamp(input: *const aclTensor, min: *const aclScalar, max: *const aclScalar, out: *mut aclTensor) = clamp;

            /// `out = input == other`, with broadcasting.
            fn aclnnEqTensor(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = eq;
            /// `out = input == other`, for a scalar.
            fn aclnnEqScalar(input: *const aclTensor, other: *const aclScalar, out: *mut aclTensor) = eq_scalar;
            /// `out = input != other`, with broadcasting.
            fn aclnnNeTensor(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = ne;
            /// `out = input != other`, for a scalar.
            fn aclnnNeScalar(input: *const aclTensor, other: *const aclScalar, out: *mut aclTensor) = ne_scalar;
            /// `out = input < other`, with broadcasting.
            fn aclnnLtTensor(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = lt;
            /// `out = input < other`, for a scalar.
            fn aclnnLtScalar(input: *const aclTensor, other: *const aclScalar, out: *mut aclTensor) = lt_scalar;
            /// `out = input <= other`, with broadcasting.
            fn aclnnLeTensor(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = le;
            /// `out = input <= other`, for a scalar.
            fn aclnnLeScalar(input: *const aclTensor, other: *const aclScalar, out: *mut aclTensor) = le_scalar;
            /// `out = input > other`, with broadcasting.
            fn aclnnGtTensor(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = gt;
            /// `out = input > other`, for a scalar.
            fn aclnnGtScalar(input: *const aclTensor, other: *const aclScalar, out: *mut aclTensor) = gt_scalar;
            /// `out = input >= other`, with broadcasting.
            fn aclnnGeTensor(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = ge;
            /// `out = input >= other`, for a scalar.
            fn aclnnGeScalar(input: *const aclTensor, other: *const aclScalar, out: *mut aclTensor) = ge_scalar;
            /// Whether neither is 0, with broadcasting.
            fn aclnnLogicalAnd(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = logical_and;
            /// Whether either is not 0, with broadcasting.
            fn aclnnLogicalOr(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = logical_or;
            /// Whether just one is 0, with broadcasting.
            fn aclnnLogicalXor(input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = logical_xor;
            /// Whether each element is 0.
            fn aclnnLogicalNot(input: *const aclTensor, out: *mut aclTensor) = logical_not;
            /// `input` where `condition` is true, and else `other`, with broadcasting.
            fn aclnnSWhere(condition: *const aclTensor, input: *const aclTensor, other: *const aclTensor, out: *mut aclTensor) = select;

            /// `-input`.
            fn aclnnNeg(input: *const aclTensor, out: *mut aclTensor) = neg;
            /// The magnitude.
            fn aclnnAbs(input: *const aclTensor, out: *mut aclTensor) = abs;
            /// `e^input`.
            fn aclnnExp(input: *const aclTensor, out: *mut aclTensor) = exp;
            /// The natural logarithm.
            fn aclnnLog(input: *const aclTensor, out: *mut aclTensor) = log;
            /// The square root.
            fn aclnnSqrt(input: *const aclTensor, out: *mut aclTensor) = sqrt;
            /// The reciprocal of the square root.
            fn aclnnRsqrt(input: *const aclTensor, out: *mut aclTensor) = rsqrt;
            /// `1 / input`.
            fn aclnnReciprocal(input: *const aclTensor, out: *mut aclTensor) = reciprocal;
            /// The sine.
            fn aclnnSin(input: *const aclTensor, out: *mut aclTensor) = sin;
            /// The cosine.
            fn aclnnCos(input: *const aclTensor, out: *mut aclTensor) = cos;
            /// The hyperbolic tangent.
            fn aclnnTanh(input: *const aclTensor, out: *mut aclTensor) = tanh;
            /// Rounds down.
            fn aclnnFloor(input: *const aclTensor, out: *mut aclTensor) = floor;
            /// Rounds up.
            fn aclnnCeil(input: *const aclTensor, out: *mut aclTensor) = ceil;
            /// Rounds to the nearest integer, with ties to even.
            fn aclnnRound(input: *const aclTensor, out: *mut aclTensor) = round;
            /// `1 / (1 + e^-input)`.
            fn aclnnSigmoid(input: *const aclTensor, out: *mut aclTensor) = sigmoid;
            /// `max(input, 0)`.
            fn aclnnRelu(input: *const aclTensor, out: *const aclTensor) = relu;
            /// GELU: exact if `approximate` is 0, and by way of tanh if it is 1.
            fn aclnnGeluV2(x: *const aclTensor, approximate: i64, y: *mut aclTensor) = gelu;

            /// The sum over `dims`, or over all if there are none, in `dtype`.
            fn aclnnReduceSum(input: *const aclTensor, dims: *const aclIntArray, keep_dims: bool, dtype: aclDataType, out: *mut aclTensor) = sum;
            /// The mean over `dims`, or over all if there are none, in `dtype`.
            fn aclnnMean(input: *const aclTensor, dims: *const aclIntArray, keep_dims: bool, dtype: aclDataType, out: *mut aclTensor) = mean;
            /// The greatest element over `dims`, or over all if there are none.
            fn aclnnAmax(input: *const aclTensor, dims: *const aclIntArray, keep_dims: bool, out: *mut aclTensor) = max;
            /// The least element over `dims`, or over all if there are none.
            fn aclnnAmin(input: *const aclTensor, dims: *const aclIntArray, keep_dims: bool, out: *mut aclTensor) = min;
            /// The index of the first least element along `dim`, as `i32` or `i64`.
            fn aclnnArgMin(input: *const aclTensor, dim: i64, keep_dim: bool, out: *mut aclTensor) = argmin;
            /// The running sum along `dim`, in `dtype`.
            fn aclnnCumsum(input: *const aclTensor, dim: i64, dtype: aclDataType, out: *mut aclTensor) = cumsum;
            /// The elements in order along `dim`, and their indices.
            fn aclnnSort(input: *const aclTensor, stable: bool, dim: i64, descending: bool, values: *mut aclTensor, indices: *mut aclTensor) = sort;
            /// The `k` greatest or least elements along `dim`, and their indices.
            fn aclnnTopk(input: *const aclTensor, k: i64, dim: i64, largest: bool, sorted: bool, values: *mut aclTensor, indices: *mut aclTensor) = top_k;
            /// The logarithm of the softmax along `dim`.
            fn aclnnLogSoftmax(input: *const aclTensor, dim: i64, out: *mut aclTensor) = log_softmax;
            /// Normalises over the last dimensions, which are `shape`. `weight`, `bias`, `mean` and `rstd` may be null.
            fn aclnnLayerNorm(input: *const aclTensor, shape: *const aclIntArray, weight: *const aclTensor, bias: *const aclTensor, epsilon: f64, out: *mut aclTensor, mean: *mut aclTensor, rstd: *mut aclTensor) = layer_norm;

            /// Picks an element for each of `index`, along `dim`.
            fn aclnnGather(input: *const aclTensor, dim: i64, index: *const aclTensor, out: *mut aclTensor) = gather;
            /// Picks the slices along `dim` that the vector `index` names.
            fn aclnnIndexSelect(input: *const aclTensor, dim: i64, index: *const aclTensor, out: *mut aclTensor) = index_select;
            /// Puts `src` into a copy of `input`. `reduce` is 0 to replace, 1 to add, or 2 to multiply.
            fn aclnnScatter(input: *const aclTensor, dim: i64, index: *const aclTensor, src: *const aclTensor, reduce: i64, out: *mut aclTensor) = scatter;
            /// Adds `src` into a copy of `input`.
            fn aclnnScatterAdd(input: *const aclTensor, dim: i64, index: *const aclTensor, src: *const aclTensor, out: *mut aclTensor) = scatter_add;
            /// Joins tensors along `dim`.
            fn aclnnCat(tensors: *const aclTensorList, dim: i64, out: *mut aclTensor) = concat;
            /// `pad` has a width before and one after, for each dimension from the last backwards.
            fn aclnnConstantPadNd(input: *const aclTensor, pad: *const aclIntArray, value: *const aclScalar, out: *mut aclTensor) = pad;

            /// The numbers from `start`, in steps, that come before `end`.
            fn aclnnArange(start: *const aclScalar, end: *const aclScalar, step: *const aclScalar, out: *mut aclTensor) = arange;
            /// `steps` evenly spaced numbers, from `start` to `end`.
            fn aclnnLinspace(start: *const aclScalar, end: *const aclScalar, steps: i64, out: *mut aclTensor) = linspace;
            /// Fills with uniform random numbers.
            fn aclnnInplaceUniform(target: *const aclTensor, from: f64, to: f64, seed: u64, offset: u64) = uniform;
            /// Fills with normal random numbers.
            fn aclnnInplaceNormal(target: *const aclTensor, mean: f32, std: f32, seed: i64, offset: i64) = normal;

            /// Converts to `dtype`. A float becomes an integer by dropping its fraction.
            fn aclnnCast(input: *const aclTensor, dtype: aclDataType, out: *mut aclTensor) = cast;
            /// Copies between any two views, with broadcasting and conversion.
            fn aclnnInplaceCopy(target: *mut aclTensor, src: *const aclTensor) = copy;
            /// Converts a contiguous tensor from ND to NZ or back, as the formats of the two say.
            fn aclnnNpuFormatCast(src: *const aclTensor, dst: *mut aclTensor) = format_cast;
            /// The product of two matrices, of which `mat2` is in NZ.
            fn aclnnMatmulWeightNz(input: *const aclTensor, mat2: *const aclTensor, out: *mut aclTensor, cube_math_type: i8) = matmul_weight_nz;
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
            /// `out = beta * bias + alpha * mat1 mat2`, for matrices.
            fn aclnnAddmm(bias: *const aclTensor, mat1: *const aclTensor, mat2: *const aclTensor, beta: *const aclScalar, alpha: *const aclScalar, out: *mut aclTensor, cube_math_type: i8) = addmm;
            /// `out = x ((weight + offset) * scale) + bias`, for matrices and a `weight` of `i8`.
            /// `offset`, `out_scale`, `out_offset` and `bias` may be null.
            fn aclnnWeightQuantBatchMatmulV2(x: *const aclTensor, weight: *const aclTensor, scale: *const aclTensor, offset: *const aclTensor, out_scale: *const aclTensor, out_offset: *const aclTensor, bias: *const aclTensor, group_size: i32, out: *const aclTensor) = quantised_matmul;

            /// Fused attention, in `f16` or `bf16`. All from `position_bias` to `quant_offset2` may be null.
            fn aclnnPromptFlashAttentionV3(
                query: *const aclTensor, key: *const aclTensor, value: *const aclTensor, position_bias: *const aclTensor, mask: *const aclTensor,
                query_lengths: *const aclIntArray, key_lengths: *const aclIntArray,
                dequant_scale1: *const aclTensor, quant_scale1: *const aclTensor, dequant_scale2: *const aclTensor, quant_scale2: *const aclTensor, quant_offset2: *const aclTensor,
                heads: i64, scale: f64, before: i64, after: i64, layout: *mut c_char, key_heads: i64, sparse_mode: i64, precision: i64, out: *const aclTensor
            ) = attention;
            /// Turns pairs of elements: the halves of the last dimension in mode 0, neighbours in mode 1.
            fn aclnnRotaryPositionEmbedding(x: *const aclTensor, cos: *const aclTensor, sin: *const aclTensor, mode: i64, out: *mut aclTensor) = rotary;

            /// Convolution, of tensors in the formats NCL, NCHW or NCDHW. `bias` may be null.
            fn aclnnConvolution(
                input: *const aclTensor, weight: *const aclTensor, bias: *const aclTensor, stride: *const aclIntArray, padding: *const aclIntArray,
                dilation: *const aclIntArray, transposed: bool, output_padding: *const aclIntArray, groups: i64, out: *mut aclTensor, cube_math_type: i8
            ) = convolution;
            /// The greatest element of each window of the last two dimensions.
            fn aclnnMaxPool(input: *const aclTensor, size: *const aclIntArray, stride: *const aclIntArray, auto_pad: i64, padding: *const aclIntArray, dilation: *const aclIntArray, ceil_mode: i64, out: *mut aclTensor) = max_pool;
            /// The mean of each such window, in the formats NCL or NCHW.
            fn aclnnAvgPool2d(input: *const aclTensor, size: *const aclIntArray, stride: *const aclIntArray, padding: *const aclIntArray, ceil_mode: bool, counts_padding: bool, divisor: i64, cube_math_type: i8, out: *mut aclTensor) = avg_pool;
            /// Averages the last two dimensions to `size`, in the formats NCL or NCHW.
            fn aclnnAdaptiveAvgPool2d(input: *const aclTensor, size: *const aclIntArray, out: *mut aclTensor) = adaptive_avg_pool;
            /// Normalises each channel. `weight`, `bias`, `mean` and `variance` may be null.
            fn aclnnBatchNorm(
                input: *const aclTensor, weight: *const aclTensor, bias: *const aclTensor, mean: *mut aclTensor, variance: *mut aclTensor,
                training: bool, momentum: f64, epsilon: f64, out: *mut aclTensor, saved_mean: *mut aclTensor, saved_variance: *mut aclTensor
            ) = batch_norm;
            /// Normalises each group of channels. `mean` and `rstd` take `[batch, groups]` statistics.
            fn aclnnGroupNorm(
                input: *const aclTensor, weight: *const aclTensor, bias: *const aclTensor, batch: i64, channels: i64, len: i64,
                groups: i64, epsilon: f64, out: *mut aclTensor, mean: *mut aclTensor, rstd: *mut aclTensor
            ) = group_norm;
        }
    };
}

macro_rules! declare {
    ($($(#[$doc:meta])* fn $name:ident $params:tt = $plan:ident;)*) => {
        crate::declare_operators! { $($(#[$doc])* fn $name $params;)* }
    };
}

with_operators!(declare);
