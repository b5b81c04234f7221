//! The methods of the listed instructions that give one element for each lane.

use ascend_core::aicore::Instruction;

use super::super::element::*;
use super::{Extent, LocalTensor, print};
use crate::kernel;

/// Declares one method, with its sources and scalar: first as Rust has them, and then as its template does.
macro_rules! method {
    (
        $name:ident $set:ident $doc:expr,
        fn $method:ident $(<$U:ident>)? ($this:ident $(, $parameter:ident: $ty:ty)*) -> $Source:ty,
        [$($source:expr),*] $($scalar:ident)?, $sources:tt $after:tt
    ) => {
        #[kernel]
        impl<T: $set> LocalTensor<T> {
            #[doc = $doc]
            #[doc = concat!("\n\nThis is Ascend C's `", stringify!($name), "`.")]
            ///
            /// # Faults
            ///
            /// As for [any instruction](crate::kernel::LocalTensor#faults).
            #[intrinsic(print::elementwise::<T, $Source, E>(Instruction::$name, &[], &$sources, &$after))]
            #[inline]
            #[track_caller]
            pub fn $method<$($U: AddsTo<T>,)? E: Extent>(&mut $this, $($parameter: $ty,)* count: E) {
                $this.request::<$Source>(Instruction::$name, &[$($source),*])$(.scalar($scalar))?.run(count);
            }
        }
    };
}

macro_rules! sets {
    ($what:literal) => {
        concat!("`self[i] = ", $what, "`.")
    };
    (in_place $what:literal) => {
        concat!("`", $what, "`, with `self` as `a` and as the result.")
    };
}

/// Declares the methods of one instruction, by its form.
macro_rules! form {
    (Binary $name:ident $set:ident $what:literal $method:ident $in_place:ident) => {
        method!($name $set sets!($what), fn $method(self, a: &Self, b: &Self) -> T, [a, b], ["{a}", "{b}"] []);
        method!($name $set sets!(in_place $what), fn $in_place(self, b: &Self) -> T, [self, b], ["{self}", "{b}"] []);
    };
    (Scalar $name:ident $set:ident $what:literal $method:ident $in_place:ident) => {
        method!($name $set sets!($what), fn $method(self, a: &Self, b: T) -> T, [a] b, ["{a}"] ["{b}"]);
        method!($name $set sets!(in_place $what), fn $in_place(self, b: T) -> T, [self] b, ["{self}"] ["{b}"]);
    };
    (Unary $name:ident $set:ident $what:literal $method:ident $in_place:ident) => {
        method!($name $set sets!($what), fn $method(self, a: &Self) -> T, [a], ["{a}"] []);
        method!($name $set sets!(in_place $what), fn $in_place(self) -> T, [self], ["{self}"] []);
    };
    (Scale $name:ident $set:ident $what:literal $method:ident) => {
        method!($name $set sets!($what), fn $method(self, a: &Self, b: &Self) -> T, [a, b], ["{a}", "{b}"] []);
    };
    (AddProduct $name:ident $set:ident $what:literal $method:ident) => {
        method!($name $set sets!($what), fn $method<U>(self, a: &LocalTensor<U>, b: &LocalTensor<U>) -> U, [a, b], ["{a}", "{b}"] []);
    };
    (AddScaled $name:ident $set:ident $what:literal $method:ident) => {
        method!($name $set sets!($what), fn $method<U>(self, a: &LocalTensor<U>, b: U) -> U, [a] b, ["{a}"] ["{b}"]);
    };
    (Fill $name:ident $set:ident $what:literal $method:ident) => {
        method!($name $set sets!($what), fn $method(self, value: T) -> T, [] value, [] ["{value}"]);
    };
    ($($another_form:tt)*) => {};
}

macro_rules! declare {
    ($($form:ident { $($name:ident: $($method:ident)*, $set:ident, $_routine:expr, $what:literal, $_gaps:tt;)* })*) => {
        $($(form!($form $name $set $what $($method)*);)*)*
    };
}
ascend_core::instructions!(declare);

form!(Fill CreateVecIndex VectorNumber "value + i" indices);
