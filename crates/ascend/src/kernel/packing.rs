//! A launch's arguments as bytes: each scalar takes 4 or 8 of them, at its own alignment. A buffer
//! is its address and then its length.

use std::mem::MaybeUninit;

use ascend_core::DType;
use half::{bf16, f16};

use super::handle::Definition;
use super::translate::ty::{Ty, Value};

/// The most bytes of arguments of one launch.
pub(super) const MAX_BYTES: usize = 512;

/// Data that a kernel can take by value: scalars, and arrays, tuples and `#[kernel]` structs of them.
///
/// # Safety
///
/// Only `#[kernel]` implements this. Its methods must agree with the type's description.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data of the kernel language",
    label = "a kernel cannot have this value",
    note = "a struct needs `#[kernel]`, and a type parameter a bound such as `ascend::kernel::Plain`",
    note = "an AI core has no `f64`",
    note = "a buffer is `&Global<T>` or `&mut Global<T>` in a kernel, and `In<T>` or `InOut<T>` in a `Kernel<(..)>`"
)]
pub unsafe trait Plain: Value + Sized {
    #[doc(hidden)]
    fn write(&self, packed: &mut impl Sink);
    #[doc(hidden)]
    fn read(packed: &mut Unpacker<'_>) -> Self;
}

/// What takes the scalars of a [`Plain`] value, in order.
pub trait Sink {
    /// Takes the bits of a scalar that is packed in `N` bytes.
    fn put<const N: usize>(&mut self, bits: u64);
}

impl Sink for Vec<u64> {
    fn put<const N: usize>(&mut self, bits: u64) {
        self.push(bits);
    }
}

/// Arguments on their way to a launch.
pub struct Packer {
    /// The first is initialised, and so is each that holds one of the first `len` bytes.
    words: [MaybeUninit<u64>; MAX_BYTES / 8],
    /// Goes on counting past the limit.
    len: usize,
    /// Whether a buffer's length follows its address. A module's kernels take bare pointers.
    pub(super) with_lengths: bool,
}

impl Packer {
    /// For a `#[kernel]`, or else a module's. A cooperative one's first word is filled in last.
    #[inline]
    pub(super) fn new(definition: Option<&Definition>) -> Self {
        let is_cooperative = definition.is_some_and(|own| own.kernel_type.is_cooperative());
        let mut packer = Self {
            words: [const { MaybeUninit::uninit() }; _],
            len: if is_cooperative { 8 } else { 0 },
            with_lengths: definition.is_some(),
        };
        packer.words[0].write(0);
        packer
    }

    /// Where the next scalar of 8 bytes goes.
    #[inline]
    pub(super) fn next_word(&self) -> usize {
        self.len.next_multiple_of(8)
    }

    #[inline]
    pub(super) fn put_bytes(&mut self, bytes: &[u8], alignment: usize) {
        let (used, at) = (self.len.div_ceil(8), self.len.next_multiple_of(alignment));
        self.len = at + bytes.len();
        if let Some(words) = self.words.get_mut(..self.len.div_ceil(8)) {
            words[used..].fill(MaybeUninit::new(0));
            let start = words.as_mut_ptr().cast::<u8>();
            // SAFETY: these words have at least `len` bytes.
            unsafe { start.add(at).copy_from(bytes.as_ptr(), bytes.len()) };
        }
    }

    /// Whole words, and at least one. `None` past the limit.
    #[inline]
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        let words = self.words.get(..self.len.div_ceil(8).max(1))?;
        // SAFETY: `len` is within the limit, so it always was, and these words are initialised.
        Some(unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) })
    }
}

impl Sink for Packer {
    #[inline]
    fn put<const N: usize>(&mut self, bits: u64) {
        self.put_bytes(&bits.to_le_bytes()[..N], N);
    }
}

/// Arguments as a block finds them.
pub struct Unpacker<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Unpacker<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> u64 {
        let at = self.at.next_multiple_of(N);
        self.at = at + N;
        let mut bits = [0; 8];
        bits[..N].copy_from_slice(&self.bytes[at..at + N]);
        u64::from_le_bytes(bits)
    }
}

const _: () = assert!(
    size_of::<usize>() == 8 && cfg!(target_endian = "little"),
    "kernels need a host like the card: 64-bit and little-endian"
);

macro_rules! scalars {
    ($($ty:ty: $dtype:ident in $bytes:literal $(, $to:expr, $from:expr)?;)*) => {$(
        impl Value for $ty {
            fn ty() -> Ty {
                Ty::Scalar(DType::$dtype)
            }
        }

        // SAFETY: one scalar, in the bytes that its parameter of the entry point has.
        unsafe impl Plain for $ty {
            #[inline]
            fn write(&self, packed: &mut impl Sink) {
                let bits = *self;
                $(let bits = $to(bits);)?
                packed.put::<$bytes>(bits as u64);
            }

            #[inline]
            fn read(packed: &mut Unpacker<'_>) -> Self {
                let value = packed.take::<$bytes>() as _;
                $(let value = $from(value);)?
                value
            }
        }
    )*};
}

scalars! {
    bool: Bool in 4, u8::from, |byte: u8| byte != 0;
    f16: F16 in 4, f16::to_bits, f16::from_bits;
    bf16: Bf16 in 4, bf16::to_bits, bf16::from_bits;
    f32: F32 in 4, f32::to_bits, f32::from_bits;
    i8: I8 in 4;
    i16: I16 in 4;
    i32: I32 in 4;
    i64: I64 in 8;
    isize: I64 in 8;
    u8: U8 in 4;
    u16: U16 in 4;
    u32: U32 in 4;
    u64: U64 in 8;
    usize: U64 in 8;
}

// SAFETY: the elements, in order.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    fn write(&self, packed: &mut impl Sink) {
        self.iter().for_each(|element| element.write(packed));
    }

    fn read(packed: &mut Unpacker<'_>) -> Self {
        std::array::from_fn(|_| T::read(packed))
    }
}

macro_rules! tuple {
    ($($part:ident $name:ident)*) => {
        #[allow(unused_variables, clippy::unused_unit)] // For the tuple of nothing.
        // SAFETY: the parts, in order.
        unsafe impl<$($part: Plain),*> Plain for ($($part,)*) {
            fn write(&self, packed: &mut impl Sink) {
                let ($($name,)*) = self;
                $($name.write(packed);)*
            }

            fn read(packed: &mut Unpacker<'_>) -> Self {
                ($($part::read(packed),)*)
            }
        }
    };
}
for_each_length!(tuple: A a B b C c D d E e F f G g H h);
