//! The methods of Rust's own types that a kernel may call, as companions with their Ascend C.

use ascend_core::DType;

use super::element::{AnyFloat, Lane};
use super::operators::{Integer, Number, Unsigned};
use crate::kernel;
use crate::kernel::translate::syntax::{Call, Describe, Function};
use crate::kernel::translate::ty::Value;

macro_rules! companions {
    ($($set:ident for [$($generics:tt)*] $ty:ty {
        $(fn $name:ident($($this:ident)? $(, $argument:ident: $argument_ty:ty)*) -> $result:ty = $template:expr;)*
    })*) => {$(
        #[allow(missing_docs, unused_variables, clippy::wrong_self_convention)]
        pub trait $set: Value + Sized {
            $(fn $name($($this,)? $($argument: $argument_ty),*) -> Call<$result, impl Describe + Send>;)*
        }

        #[allow(unused_variables)]
        impl<$($generics)*> $set for $ty {
            $(fn $name($($this,)? $($argument: $argument_ty),*) -> Call<$result, impl Describe + Send> {
                Call::new(|| {
                    let parameters = vec![
                        $((stringify!($this), Self::ty()),)?
                        $((stringify!($argument), <$argument_ty>::ty())),*
                    ];
                    Function::intrinsic($template, parameters, <$result>::ty())
                })
            })*
        }
    )*};
}

companions! {
    NumberMethods for [T: Number] T {
        fn min_in_kernel(self, other: Self) -> Self = "Lesser<{Result}>({self}, {other})";
        fn max_in_kernel(self, other: Self) -> Self = "Greater<{Result}>({self}, {other})";
    }
    IntegerMethods for [T: Integer] T {
        fn wrapping_add_in_kernel(self, other: Self) -> Self = "WrappingAdd<{Result}>({self}, {other})";
        fn wrapping_sub_in_kernel(self, other: Self) -> Self = "WrappingSub<{Result}>({self}, {other})";
        fn wrapping_mul_in_kernel(self, other: Self) -> Self = "WrappingMul<{Result}>({self}, {other})";
    }
    UnsignedMethods for [T: Unsigned] T {
        fn saturating_sub_in_kernel(self, other: Self) -> Self = "{Result}(Greater<{Result}>({self}, {other}) - {other})";
    }
    F32Methods for [] f32 {
        fn abs_in_kernel(self) -> Self = "BitCast<float>(BitCast<uint32_t>({self}) & 0x7fffffffU)";
        fn sqrt_in_kernel(self) -> Self = "SquareRoot({self})";
        fn recip_in_kernel(self) -> Self = "(1.0f / {self})";
        fn is_nan_in_kernel(self) -> bool = "({self} != {self})";
        fn to_bits_in_kernel(self) -> u32 = "BitCast<uint32_t>({self})";
        fn from_bits_in_kernel(, bits: u32) -> Self = "BitCast<float>({bits})";
    }
    FloatMethods for [T: AnyFloat] T {
        fn to_f32_in_kernel(self) -> f32 = widening::<T>("{self}");
        fn from_f32_in_kernel(, value: f32) -> Self = match T::DTYPE {
            DType::Bf16 => "ToBf16({value})",
            _ => "static_cast<{Result}>({value})",
        };
    }
}

#[allow(missing_docs)]
pub trait ArrayMethods {
    fn len_in_kernel(&self) -> Call<usize, impl Describe + Send>;
}

impl<T: Value, const N: usize> ArrayMethods for [T; N] {
    fn len_in_kernel(&self) -> Call<usize, impl Describe + Send> {
        Call::new(|| {
            Function::intrinsic(format!("{N}UL"), vec![("self", <&Self>::ty())], usize::ty())
        })
    }
}

fn widening<T: Lane>(value: &str) -> String {
    match T::DTYPE {
        DType::Bf16 => format!("FromBf16({value})"),
        DType::F16 => format!("static_cast<float>({value})"),
        _ => value.into(),
    }
}

/// A scalar argument of an elementwise kernel, in the type that the kernel computes in.
#[kernel(helper)]
#[intrinsic(widening::<T>("{value}"))]
pub fn widen<T: Lane>(value: T) -> T::Wide {
    value.to_wide()
}
