//! CANN's rules for mixing element types.

use crate::DType::{self, *};

/// The floats of the AI cores.
pub(super) const FLOATS: &[DType] = &[F32, F16, Bf16];
/// Every float.
pub(super) const REALS: &[DType] = &[F32, F16, Bf16, F64];
/// What most arithmetic takes.
pub(super) const NUMBERS: &[DType] = &[F32, F16, Bf16, F64, I8, U8, I16, I32, I64, Bool];
/// Every type.
pub(super) const ANY: &[DType] = &[
    F32, F16, Bf16, F64, I8, U8, I16, U16, I32, U32, I64, U64, Bool,
];

pub(super) fn is_float(dtype: DType) -> bool {
    matches!(dtype, F32 | F16 | Bf16 | F64)
}

/// The type in which two of [`NUMBERS`] meet.
pub(super) fn promote(a: DType, b: DType) -> DType {
    let height = |dtype| (is_float(dtype), dtype.size(), dtype != Bool);
    match (a, b) {
        (F16, Bf16) | (Bf16, F16) => F32,
        (I8, U8) | (U8, I8) => I16,
        _ if height(a) < height(b) => b,
        _ => a,
    }
}

/// The type in which a tensor meets a scalar, which counts only if it is of a higher kind.
pub(super) fn promote_scalar(tensor: DType, scalar: DType) -> DType {
    match tensor {
        _ if is_float(tensor) => tensor,
        _ if is_float(scalar) => F32,
        Bool => scalar,
        _ => tensor,
    }
}

/// The type in which long chains of arithmetic on `dtype` are done.
pub(super) fn widest(dtype: DType) -> DType {
    match dtype {
        F32 | F16 | Bf16 => F32,
        F64 => F64,
        _ => I64,
    }
}

/// Whether a result of type `from` may be stored as `to` without being asked for.
pub(super) fn can_cast(from: DType, to: DType) -> bool {
    match to {
        Bool => from == Bool,
        _ => is_float(to) || !is_float(from),
    }
}
