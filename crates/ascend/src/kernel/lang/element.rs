//! Which element types go where. The sets are those of an Atlas A2.

use half::{bf16, f16};

use crate::Element;
use crate::kernel::packing::Plain;

/// An element of a kernel's tensors: an integer of 8 to 64 bits, `f16`, `bf16` or `f32`.
#[diagnostic::on_unimplemented(
    message = "a kernel has no tensors of `{Self}`",
    note = "it has integers of 8 to 64 bits, `f16`, `bf16` and `f32`; an AI core has no `f64`"
)]
pub trait KernelElement: Element + Plain {}

/// An element that the vector unit can move and fill: a [`VectorNumber`], `bf16`, `u16` or `u32`.
pub trait VectorElement: KernelElement {}

/// An element of vector arithmetic: `f16`, `f32`, `i16` or `i32`.
#[diagnostic::on_unimplemented(
    message = "the vector unit has no arithmetic on `{Self}`",
    note = "it has `f16`, `f32`, `i16` and `i32`; `widen` or `cast` to `f32` first"
)]
pub trait VectorNumber: VectorElement {}

/// An element of `relu`: `f16`, `f32` or `i32`.
pub trait VectorRelu: VectorNumber {}

/// An element of `add_relu` and `sub_relu`: `f16`, `f32` or `i16`.
pub trait VectorAddRelu: VectorNumber {}

/// An element that can be tested for equality: `f16`, `f32` or `i32`.
pub trait VectorEq: VectorNumber {}

/// An element of `and`, `or` and `not`: `i16` or `u16`.
#[diagnostic::on_unimplemented(
    message = "the vector unit has no bit operations on `{Self}`",
    note = "`reinterpret` the tensor as `u16`, and count those"
)]
pub trait VectorBits: VectorShort + VectorInteger {}

/// An element of `transpose`: `f16`, `i16` or `u16`.
pub trait VectorShort: VectorElement {}

/// An element of a shift: an integer of 16 or 32 bits.
pub trait VectorInteger: VectorElement {}

/// An offset or an index in a tensor: `u32`, or `i32`, which has arithmetic.
pub trait VectorIndex: VectorInteger {}

/// An element whose products can be added to `To`: a [`VectorFloat`] to itself, and `f16` to `f32`.
pub trait AddsTo<To: VectorFloat>: VectorFloat {}

impl<T: VectorFloat> AddsTo<T> for T {}
impl AddsTo<f32> for f16 {}

/// An element of division, mathematical functions and reductions: `f16` or `f32`.
#[diagnostic::on_unimplemented(
    message = "this instruction does not take `{Self}`",
    note = "it takes `f16` and `f32`; `widen` or `cast` to `f32` first"
)]
pub trait VectorFloat: VectorRelu + VectorAddRelu + VectorEq + AnyFloat {}

/// `f16`, `bf16` or `f32`: a float that is computed as `f32`.
pub trait AnyFloat: VectorElement + Lane<Wide = f32> {
    /// The same value as `f32`.
    fn to_f32(self) -> f32;
    /// The nearest value, with ties to even.
    fn from_f32(value: f32) -> Self;
}

/// An element of an elementwise kernel: an [`AnyFloat`], `i16` or `i32`.
#[diagnostic::on_unimplemented(
    message = "an elementwise kernel does not take `{Self}`",
    note = "it takes `f32`, `f16`, `bf16`, `i32` and `i16`; bound a type parameter by `AnyFloat`"
)]
pub trait Lane: VectorElement {
    /// The type in which it is computed.
    type Wide: Computed;
    #[doc(hidden)]
    fn to_wide(self) -> Self::Wide;
}

/// A type in which an elementwise kernel computes.
pub trait Computed: VectorNumber {
    /// 1.
    const ONE: Self;
    /// -1.
    const MINUS_ONE: Self;
}

/// An element that `cast` converts to `To`.
#[diagnostic::on_unimplemented(
    message = "the vector unit does not convert `{Self}` to `{To}`",
    note = "go by way of `f32`; between floats of any type, use `widen` and `narrow`"
)]
pub trait CastTo<To: KernelElement>: KernelElement + sealed::Rounded<To> {}

/// An element that converts to `To` in a direction of the kernel's choice.
#[diagnostic::on_unimplemented(
    message = "the vector unit has no choice of rounding from `{Self}` to `{To}`",
    note = "use `cast`; between `f32` and itself, use `floor`, `ceil`, `trunc` or `round`"
)]
pub trait RoundTo<To: KernelElement>: CastTo<To> {}

pub(super) mod sealed {
    pub trait Rounded<To> {
        /// The rounding mode that Ascend C wants for the pair.
        const MODE: &str;
    }
}

macro_rules! members {
    ($($set:ident, $_members:literal: $($_dtype:ident $ty:ty),*;)*) => {$($(impl $set for $ty {})*)*};
}
ascend_core::element_sets!(members);

impl VectorIndex for i32 {}
impl VectorIndex for u32 {}

macro_rules! lanes {
    ($($ty:ty => $wide:ty),*) => {$(
        impl Lane for $ty {
            type Wide = $wide;
            fn to_wide(self) -> $wide {
                self.into()
            }
        }
    )*};
}
lanes!(f16 => f32, bf16 => f32, f32 => f32, i16 => i16, i32 => i32);

macro_rules! computed {
    ($($ty:ty),*) => {$(
        impl Computed for $ty {
            const ONE: Self = 1 as $ty;
            const MINUS_ONE: Self = -1 as $ty;
        }
    )*};
}
computed!(f32, i16, i32);

macro_rules! floats {
    ($($ty:ty: $narrow:expr),*) => {$(
        impl AnyFloat for $ty {
            fn to_f32(self) -> f32 {
                self.into()
            }
            fn from_f32(value: f32) -> Self {
                $narrow(value)
            }
        }
    )*};
}
floats!(f16: f16::from_f32, bf16: bf16::from_f32, f32: f32::from);

macro_rules! casts {
    (Plain $from:ty => $to:ty) => {};
    (Rounds $from:ty => $to:ty) => { impl RoundTo<$to> for $from {} };
    ($($_from:ident $from:ty => $_to:ident $to:ty, $kind:ident $mode:ident, $_lacks:tt, $_undirected:tt;)*) => {$(
        casts!($kind $from => $to);
        impl CastTo<$to> for $from {}
        impl sealed::Rounded<$to> for $from {
            const MODE: &str = stringify!($mode);
        }
    )*};
}
ascend_core::casts!(casts);

/// An element as the core's interface carries it.
#[inline]
pub(super) fn to_bytes<T: KernelElement>(value: T) -> [u8; 8] {
    let mut bytes = [0; 8];
    bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    bytes
}

#[inline]
pub(super) fn from_bytes<T: KernelElement>(bytes: [u8; 8]) -> T {
    bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()])
}
