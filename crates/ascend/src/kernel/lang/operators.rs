//! The scalar operators, which `#[kernel]` calls in place of Rust's own.
//!
//! Integers wrap, a shift takes its amount modulo the width, and a division by zero or an index out
//! of bounds is a fault. That holds in every build, and on a card.

use std::ops::{BitAnd, BitOr, BitXor, Index, IndexMut, Neg, Not, Range};

use super::native::fail;
use crate::kernel;
use crate::kernel::packing::Plain;

/// A type that the scalar unit compares and casts: a [`Number`] or `bool`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot compare or cast `{Self}`",
    note = "it can integers, `f32` and `bool`; convert `f16` and `bf16` with `to_f32`"
)]
pub trait Scalar: Plain + Copy + PartialOrd + std::fmt::Debug + sealed::Scalar {}

/// A type of scalar arithmetic: an [`Integer`] or `f32`.
#[diagnostic::on_unimplemented(
    message = "a kernel has no scalar arithmetic on `{Self}`",
    note = "it has integers and `f32`; convert `f16` and `bf16` with `to_f32`",
    note = "tensors have instructions in place of operators, as in `c.add(&a, &b, count)`"
)]
pub trait Number: Scalar + sealed::Number {}

/// An integer of 8 to 64 bits.
pub trait Integer: Number + Bits + Ord + sealed::Integer {}

/// An integer that has no sign.
pub trait Unsigned: Integer {}

/// An [`Integer`] or `bool`.
pub trait Bits:
    Scalar + Not<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
}

mod sealed {
    pub trait Scalar {}

    pub trait Number: Sized {
        const ZERO: Self;
        const ONE: Self;
        fn plus(self, other: Self) -> Self;
        fn minus(self, other: Self) -> Self;
        fn times(self, other: Self) -> Self;
        /// `None` for an integer's division by zero.
        fn over(self, other: Self) -> Option<Self>;
        fn negated(self) -> Self;
    }

    pub trait Integer {
        fn left(self, amount: u32) -> Self;
        fn right(self, amount: u32) -> Self;
        fn low_bits(self) -> u32;
    }
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl sealed::Scalar for $ty {}
        impl Scalar for $ty {}
        impl Number for $ty {}
        impl Bits for $ty {}
        impl Integer for $ty {}

        impl sealed::Number for $ty {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            #[inline] fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline] fn minus(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline] fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
            #[inline] fn over(self, other: Self) -> Option<Self> { (other != 0).then(|| self.wrapping_div(other)) }
            #[inline] fn negated(self) -> Self { self.wrapping_neg() }
        }

        impl sealed::Integer for $ty {
            #[inline] fn left(self, amount: u32) -> Self { self.wrapping_shl(amount) }
            #[inline] fn right(self, amount: u32) -> Self { self.wrapping_shr(amount) }
            #[inline] fn low_bits(self) -> u32 { self as u32 }
        }
    )*};
}
integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl Unsigned for u8 {}
impl Unsigned for u16 {}
impl Unsigned for u32 {}
impl Unsigned for u64 {}
impl Unsigned for usize {}

impl sealed::Scalar for bool {}
impl Scalar for bool {}
impl Bits for bool {}

impl sealed::Scalar for f32 {}
impl Scalar for f32 {}
impl Number for f32 {}

#[rustfmt::skip]
impl sealed::Number for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    #[inline] fn plus(self, other: Self) -> Self { self + other }
    #[inline] fn minus(self, other: Self) -> Self { self - other }
    #[inline] fn times(self, other: Self) -> Self { self * other }
    #[inline] fn over(self, other: Self) -> Option<Self> { Some(self / other) }
    #[inline] fn negated(self) -> Self { -self }
}

macro_rules! operators {
    ($($name:ident<$($param:ident: $bound:path),*>($($operand:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[doc = concat!("`", stringify!($name), "` in a kernel.")]
        #[inline]
        #[track_caller]
        pub fn $name<$($param: $bound),*>($($operand: $ty),*) -> $result {
            $body
        }
    )*};
}

operators! {
    add<T: Number>(a: T, b: T) -> T = a.plus(b);
    sub<T: Number>(a: T, b: T) -> T = a.minus(b);
    mul<T: Number>(a: T, b: T) -> T = a.times(b);
    div<T: Number>(a: T, b: T) -> T = match a.over(b) {
        Some(quotient) => quotient,
        None => fail(format_args!("attempt to divide {a:?} by zero")),
    };
    rem<T: Integer>(a: T, b: T) -> T = a.minus(div(a, b).times(b));
    shl<T: Integer, U: Integer>(a: T, amount: U) -> T = a.left(amount.low_bits());
    shr<T: Integer, U: Integer>(a: T, amount: U) -> T = a.right(amount.low_bits());
    and<T: Bits>(a: T, b: T) -> T = a & b;
    or<T: Bits>(a: T, b: T) -> T = a | b;
    xor<T: Bits>(a: T, b: T) -> T = a ^ b;
    not<T: Bits>(a: T) -> T = !a;
    eq<T: Scalar>(a: T, b: T) -> bool = a == b;
    ne<T: Scalar>(a: T, b: T) -> bool = a != b;
    lt<T: Scalar>(a: T, b: T) -> bool = a < b;
    le<T: Scalar>(a: T, b: T) -> bool = a <= b;
    gt<T: Scalar>(a: T, b: T) -> bool = a > b;
    ge<T: Scalar>(a: T, b: T) -> bool = a >= b;
    castable<T: Scalar>(a: T) -> T = a;
    matchable<T: Bits>(a: T) -> T = a;
    counted<T: Integer>(start: T, end: T) -> Range<T> = start..end;
}

/// `-a` in a kernel.
#[inline]
pub fn neg<T: Number + Neg>(a: T) -> T {
    a.negated()
}

/// `a.div_ceil(b)` in a kernel.
#[kernel(helper)]
#[inline]
#[track_caller]
pub fn div_ceil<T: Unsigned>(a: T, b: T) -> T {
    a / b + if a % b == T::ZERO { T::ZERO } else { T::ONE }
}

/// `a.next_multiple_of(b)` in a kernel.
#[kernel(helper)]
#[inline]
#[track_caller]
pub fn next_multiple_of<T: Unsigned>(a: T, b: T) -> T {
    a.div_ceil(b) * b
}

/// An index in a kernel.
pub struct At(pub usize);

impl At {
    #[inline]
    #[track_caller]
    fn within(self, len: usize) -> usize {
        if self.0 >= len {
            fail(format_args!(
                "index {} is out of bounds of an array of {len}",
                self.0
            ));
        }
        self.0
    }
}

impl<T> Index<At> for [T] {
    type Output = T;

    #[inline]
    fn index(&self, index: At) -> &T {
        &self[index.within(self.len())]
    }
}

impl<T> IndexMut<At> for [T] {
    #[inline]
    fn index_mut(&mut self, index: At) -> &mut T {
        &mut self[index.within(self.len())]
    }
}
