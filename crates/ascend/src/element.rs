//! The types that device memory can hold.

use std::fmt;

use bytemuck::{Pod, Zeroable};

use crate::{DType, bf16, f16};

/// A type that buffers and tensors can hold: a number, or [`Bool`].
///
/// Every bit pattern of an element is valid, so nothing that a device writes can break the type.
pub trait Element:
    sealed::Sealed + Pod + Default + PartialEq + fmt::Debug + fmt::Display + Send + Sync
{
    /// The type, as a value.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $type {}
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements! {
    f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    Bool => Bool
}

/// A truth value as a device stores it: one byte, true unless it is 0.
///
/// Rust's `bool` allows only 0 and 1, which a kernel need not respect. Convert with `into()`.
#[derive(Clone, Copy, Default, Eq)]
#[repr(transparent)]
pub struct Bool(u8);

// SAFETY: it is a `u8` and has no invariant.
unsafe impl Zeroable for Bool {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Bool {}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> Self {
        value.0 != 0
    }
}

impl PartialEq for Bool {
    fn eq(&self, other: &Self) -> bool {
        bool::from(*self) == bool::from(*other)
    }
}

impl fmt::Debug for Bool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&bool::from(*self), f)
    }
}

impl fmt::Display for Bool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&bool::from(*self), f)
    }
}
