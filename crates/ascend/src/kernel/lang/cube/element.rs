//! Which element types the cube unit takes, and gives.

use ascend_core::DType;
use ascend_core::aicore::DATA_BLOCK;
use half::{bf16, f16};

use super::LINES;
use crate::kernel::KernelElement;

/// An element of a product's operands: `f16`, `bf16`, `f32` or `i8`.
#[diagnostic::on_unimplemented(
    message = "the cube unit does not multiply `{Self}`",
    note = "it multiplies `f16`, `bf16`, `f32` and `i8`"
)]
pub trait CubeElement: KernelElement {
    /// The type of its sums and of its bias.
    type Sum: CubeSum;
}

/// A [`CubeElement`] of 16 bits: `f16` or `bf16`.
#[diagnostic::on_unimplemented(
    message = "a left operand of `{Self}` cannot be transposed on its way to L0A",
    note = "one of `f16` or `bf16` can"
)]
pub trait CubeShort: CubeElement {}

/// An element of a product's sums: `f32`, or `i32` for `i8` operands.
pub trait CubeSum: KernelElement + sealed::Quantised<Self> {}

/// A [`CubeSum`] that can be stored as `To`.
#[diagnostic::on_unimplemented(
    message = "sums of `{Self}` cannot be stored as `{To}`",
    note = "`f32` can as `f32`, `f16`, `bf16` or `i8`, and `i32` as `i32`, `f16` or `i8`"
)]
pub trait StoresAs<To: KernelElement>: CubeSum + sealed::Quantised<To> {}

pub(super) mod sealed {
    pub trait Quantised<To> {
        /// The pair's `QuantMode_t`.
        const MODE: &str;
        /// Whether that takes a scale.
        const IS_SCALED: bool;
    }
}

macro_rules! elements {
    ($($ty:ty => $sum:ty),*) => {$(
        impl CubeElement for $ty {
            type Sum = $sum;
        }
    )*};
}
elements!(f16 => f32, bf16 => f32, f32 => f32, i8 => i32);

impl CubeShort for f16 {}
impl CubeShort for bf16 {}
impl CubeSum for f32 {}
impl CubeSum for i32 {}

macro_rules! stores {
    ($($from:ty => $to:ty: $mode:ident $is_scaled:literal;)*) => {$(
        impl StoresAs<$to> for $from {}
        impl sealed::Quantised<$to> for $from {
            const MODE: &str = stringify!($mode);
            const IS_SCALED: bool = $is_scaled;
        }
    )*};
}
stores! {
    f32 => f32: NoQuant false;
    f32 => f16: F322F16 false;
    f32 => bf16: F322BF16 false;
    f32 => i8: QF322B8_PRE true;
    i32 => i32: NoQuant false;
    i32 => f16: DEQF16 true;
    i32 => i8: REQ8 true;
}

/// The elements of a fractal's line.
pub(super) const fn line<T>() -> usize {
    DATA_BLOCK / size_of::<T>()
}

/// What the sides of a matrix are padded to. `i8` is transposed in squares of two fractals, so its
/// operands, and the columns of their sums, come in pairs.
pub(super) const fn side<T: KernelElement>() -> usize {
    match T::DTYPE {
        DType::I8 | DType::I32 => 2 * LINES,
        _ => LINES,
    }
}
