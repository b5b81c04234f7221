//! Single numbers of any element type.

use half::{bf16, f16};

use super::Tensor;
use super::view::View;
use crate::DType;
use crate::simd::{self, BinaryOp, Rounding};

/// A number and its type.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct Scalar {
    bytes: [u8; 8],
    pub(super) dtype: DType,
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::new(DType::F64, &value.to_ne_bytes())
    }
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

    pub(super) fn as_f64(self) -> f64 {
        f64::from_ne_bytes(self.to(DType::F64).bytes)
    }

    pub(super) fn as_i64(self) -> i64 {
        i64::from_ne_bytes(self.to(DType::I64).bytes)
    }

    /// The product, in this one's type, which has routines.
    pub(super) fn times(mut self, factor: Self) -> Self {
        let mul = super::arithmetic::binary_routine(BinaryOp::Mul, self.dtype);
        let (product, factor) = (self.bytes.as_mut_ptr(), factor.to(self.dtype));
        // SAFETY: both are an element of the routine's type.
        unsafe { mul.run(product, product, factor.bytes.as_ptr(), 1) };
        self
    }

    /// The next float of this type below this one.
    pub(super) fn before(self) -> Self {
        let (bits, sign) = (
            u64::from_le_bytes(self.bytes),
            1 << (8 * self.dtype.size() - 1),
        );
        let bits = match self.as_f64() > 0.0 {
            true => bits - 1,
            false => (bits | sign).wrapping_add(1),
        };
        Self {
            bytes: bits.to_le_bytes(),
            ..self
        }
    }

    /// Lends it as a view with no dimensions, which broadcasts to any shape.
    pub(super) fn with_view(mut self, body: impl FnOnce(&View)) {
        let tensor = Tensor::element(self.bytes.as_mut_ptr(), self.dtype);
        // SAFETY: the element is this call's own copy, and is aligned.
        body(&unsafe { View::new(&tensor) });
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
