//! CANN's rules for mixing element types.

use crate::DType::{self, *};

/// The floats of the AI cores.
pub(super) const FLOATS: &[DType] = &[F32, F16, Bf16];
/// What most arithmetic takes.
pub(super) const NUMBERS: &[DType] = &[F32, F16, Bf16, F64, I8, U8, I16, I32, I64, Bool];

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

/// Whether a result of type `from` may be stored as `to` without being asked for.
pub(super) fn can_cast(from: DType, to: DType) -> bool {
    match to {
        Bool => from == Bool,
        _ => is_float(to) || !is_float(from),
    }
}
