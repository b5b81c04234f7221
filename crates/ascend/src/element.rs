//! The types that device memory can hold.

use std::fmt;

use bytemuck::{Pod, Zeroable};

use crate::{DType, bf16, f16};

/// A type that buffers and tensors can hold: a number, or [`Bool`].
///
/// Every bit pattern of an element is valid, so nothing that a device writes can break the type.
#[diagnostic::on_unimplemented(
    message = "device memory cannot hold `{Self}`",
    note = "it holds floats and integers of a fixed size; use `i64` or `u64` for `usize`, and `ascend::Bool` for `bool`"
)]
pub trait Element:
    sealed::Sealed + Pod + Default + PartialEq + fmt::Debug + fmt::Display + Send + Sync
{
    /// The type, as a value.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed: Sized {
        const IS_FLOAT: bool;

        /// The nearest `f64`.
        fn approximate(self) -> f64;

        /// The value that a cast makes of an `f64`.
        fn converted(value: f64) -> Self;

        /// How far apart two finite values are. Unequal integers are never 0 apart.
        fn distance(self, other: Self) -> f64;
    }
}

macro_rules! elements {
    ($($type:ty => $dtype:ident as $wide:ident, $convert:expr;)*) => {$(
        impl sealed::Sealed for $type {
            const IS_FLOAT: bool = matches!(DType::$dtype, DType::F16 | DType::Bf16 | DType::F32 | DType::F64);

            fn approximate(self) -> f64 {
                $wide::from(self) as f64
            }

            fn converted(value: f64) -> Self {
                $convert(value)
            }

            fn distance(self, other: Self) -> f64 {
                ($wide::from(self) - $wide::from(other)).abs() as f64
            }
        }
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements! {
    f16 => F16 as f64, f16::from_f64;
    bf16 => Bf16 as f64, bf16::from_f64;
    f32 => F32 as f64, |x| x as _;
    f64 => F64 as f64, |x| x;
    i8 => I8 as i128, |x| x as _;
    i16 => I16 as i128, |x| x as _;
    i32 => I32 as i128, |x| x as _;
    i64 => I64 as i128, |x| x as _;
    u8 => U8 as i128, |x| x as _;
    u16 => U16 as i128, |x| x as _;
    u32 => U32 as i128, |x| x as _;
    u64 => U64 as i128, |x| x as _;
    Bool => Bool as i128, |x| Bool::from(x != 0.0);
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

impl From<Bool> for i128 {
    fn from(value: Bool) -> Self {
        bool::from(value).into()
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
