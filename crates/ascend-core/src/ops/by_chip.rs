//! The element types that each operator takes on each chip.
//!
//! The rows follow the lists that CANN's first phases check. Where such a list lets `bf16` through
//! on an older chip only by not asking which chip it is, they follow the vendor's documents.
#![allow(non_upper_case_globals)] // The rows have CANN's names.

use super::support::{A2_A3, A310B, A310P, A910A, A950, OLDER, Support, takes};
use super::types::{ANY, FLOATS, NUMBERS, REALS};
use crate::DType::{self, *};

const NOT_BOOL: &[DType] = &[F32, F16, Bf16, F64, I8, U8, I16, I32, I64];
const WIDE_UNSIGNED: &[DType] = &[U16, U32, U64];
const EVERY_CHIP: u8 = A2_A3 | A950 | OLDER;

macro_rules! rows {
    ($($($name:ident)+ => $support:expr;)*) => {
        $($(
            #[doc = concat!("What `", stringify!($name), "` takes.")]
            pub const $name: Support = $support;
        )+)*

        pub(super) fn find(name: &str) -> Option<&'static Support> {
            match name {
                $($(stringify!($name) => Some(&$name),)+)*
                _ => None,
            }
        }
    };
}

rows! {
    aclnnAdd aclnnAdds aclnnSub aclnnSubs aclnnDiv aclnnDivs
    aclnnPowTensorTensor aclnnPowTensorScalar aclnnLogicalAnd
        => takes(NUMBERS).except(&["out"]);
    aclnnInplaceAdd aclnnMul aclnnMuls aclnnMaximum aclnnMinimum aclnnAbs
    aclnnLogicalOr aclnnLogicalXor aclnnLogicalNot
        => takes(NUMBERS);
    aclnnClamp => takes(NOT_BOOL);
    aclnnNeg => takes(NOT_BOOL).less(EVERY_CHIP, &[U8, I16]).except(&["out"]);

    aclnnEqTensor => takes(NUMBERS).plus(A950, &[U64]).plus(OLDER, &[U32, U64]);
    aclnnEqScalar => takes(NUMBERS).plus(A950, &[U64]).plus(A910A, &[U32, U64]);
    aclnnNeTensor aclnnNeScalar => takes(NUMBERS).plus(A950, &[U64]);
    aclnnLeTensor aclnnLeScalar => takes(NUMBERS).plus(EVERY_CHIP, &[U16]).plus(A950, &[U64]);
    aclnnLtTensor aclnnLtScalar aclnnGtTensor aclnnGtScalar aclnnGeTensor aclnnGeScalar aclnnSWhere
        => takes(ANY);

    aclnnLog aclnnSqrt aclnnRsqrt aclnnReciprocal aclnnSin aclnnCos aclnnSigmoid => takes(NUMBERS);
    aclnnExp => takes(REALS).plus(EVERY_CHIP, &[I64, Bool]);
    aclnnTanh => takes(NUMBERS).less(EVERY_CHIP, &[F64]);
    aclnnFloor => takes(ANY).less(EVERY_CHIP, &[Bool]);
    aclnnCeil => takes(REALS);
    aclnnRound => takes(REALS).plus(EVERY_CHIP, &[I32, I64]);
    aclnnRelu => takes(NOT_BOOL).less(EVERY_CHIP, &[F64, I16]);
    aclnnSilu aclnnGeluV2 => takes(FLOATS);

    aclnnReduceSum aclnnAmax aclnnAmin => takes(NUMBERS);
    aclnnMean => takes(NOT_BOOL);
    aclnnCumsum => takes(NOT_BOOL).except(&["input"]);
    aclnnArgMin => takes(NOT_BOOL).plus(A310B, &[Bf16]);
    aclnnArgMax => takes(NOT_BOOL).plus(A310B, &[Bf16]).plus(A950, &[U16]);
    aclnnSort => takes(NUMBERS).less(EVERY_CHIP, &[F64]).plus(A950, WIDE_UNSIGNED).except(&["values"]);
    aclnnTopk => takes(NOT_BOOL).plus(A950, WIDE_UNSIGNED);
    aclnnSoftmax aclnnLogSoftmax => takes(REALS);
    aclnnLayerNorm aclnnGroupNorm => takes(FLOATS);
    aclnnRmsNorm => takes(FLOATS).absent(A310B);
    aclnnBatchNorm => takes(FLOATS).only(A310B, &[]);

    aclnnCast aclnnGather aclnnIndexSelect aclnnConstantPadNd => takes(ANY);
    aclnnInplaceCopy => takes(ANY).plus(OLDER, &[Bf16]);
    aclnnEmbedding aclnnScatter aclnnScatterAdd => takes(NUMBERS);
    aclnnCat => takes(NUMBERS).plus(A310B, &[Bf16]).plus(A950, WIDE_UNSIGNED);
    aclnnNpuFormatCast
        => takes(&[F32, F16, Bf16, I8, U8, I32, U32]).only(A950, &[F16, Bf16, I8]).absent(OLDER);

    aclnnInplaceZero => takes(NUMBERS).plus(EVERY_CHIP, &[U16]);
    aclnnInplaceFillScalar => takes(ANY).less(OLDER, WIDE_UNSIGNED);
    aclnnArange => takes(REALS).plus(EVERY_CHIP, &[I32, I64]);
    aclnnLinspace => takes(NOT_BOOL).less(OLDER, &[I16, I64]).only(A310B, &[]);
    aclnnInplaceUniform => takes(NOT_BOOL);
    aclnnInplaceNormal => takes(NUMBERS);

    aclnnMatmul aclnnAddmm => takes(FLOATS).rounding(OLDER);
    aclnnMatmulWeightNz => takes(FLOATS).less(A950 | OLDER, &[F32]).except(&["out"]);
    aclnnWeightQuantBatchMatmulV2
        => takes(&[F16, Bf16]).absent(A310B | A910A).except(&["weight", "bias", "out_scale", "out_offset"]);
    aclnnConvolution aclnnAvgPool2d => takes(FLOATS).plus(A310B, &[Bf16]).rounding(A310P | A910A);
    aclnnAdaptiveAvgPool2d => takes(FLOATS);
    aclnnMaxPool
        => takes(&[F16]).plus(A2_A3 | A950, &[F32]).plus(A950, &[Bf16, I8, U8, I16, U16, I32, I64]);
    aclnnRotaryPositionEmbedding => takes(FLOATS).absent(A950 | OLDER);
    aclnnPromptFlashAttentionV3 => takes(&[F16, Bf16]).absent(A950 | OLDER).except(&[
        "mask", "dequant_scale1", "quant_scale1", "dequant_scale2", "quant_scale2", "quant_offset2",
    ]);
}
