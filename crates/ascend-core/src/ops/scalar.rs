//! Single numbers of any element type.

use half::{bf16, f16};

use crate::DType;
use crate::simd::{self, Rounding};

/// A number and its type.
#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    pub(super) dtype: DType,
    bytes: [u8; 8],
}

impl Scalar {
    /// The element of `dtype` with these bytes.
    ///
    /// # Panics
    /// If they are not one element's.
    pub fn new(dtype: DType, element: &[u8]) -> Self {
        let mut bytes = [0; 8];
        bytes[..dtype.size()].copy_from_slice(element);
        Self { dtype, bytes }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.dtype.size()]
    }

    /// The same number in another type, as `as` would give it.
    pub(super) fn to(self, dtype: DType) -> Self {
        let mut bytes = [0; 8];
        let cast = simd::cast(dtype, self.dtype, Rounding::TowardZero);
        // SAFETY: both have room for an element of any type.
        unsafe { cast.run(bytes.as_mut_ptr(), self.bytes.as_ptr(), 1) };
        Self { dtype, bytes }
    }

    pub(super) fn is_one(&self) -> bool {
        let one = match self.dtype {
            DType::F16 => f16::ONE.to_bits().into(),
            DType::Bf16 => bf16::ONE.to_bits().into(),
            DType::F32 => 1f32.to_bits().into(),
            DType::F64 => 1f64.to_bits(),
            _ => 1,
        };
        u64::from_le_bytes(self.bytes) == one
    }
}
