//! The vector instructions, as methods of their destination. Each works on the first `count`
//! elements.

use ascend_core::aicore::Instruction;

use super::element::{
    AnyFloat, CastTo, KernelElement, VectorElement, VectorFloat, VectorNumber, VectorRelu, to_bytes,
};
use super::memory::LocalTensor;
use crate::kernel;

impl<T: KernelElement> LocalTensor<T> {
    #[inline]
    #[track_caller]
    fn run(&self, instruction: Instruction, [a, b]: [&Self; 2], scalar: T, count: usize) {
        let tensors = [self.local, a.local, b.local];
        self.handle.vector(
            instruction,
            T::DTYPE,
            &tensors,
            &to_bytes(scalar),
            count as u64,
        );
    }

    #[inline]
    #[track_caller]
    pub(super) fn convert<U: KernelElement>(&self, src: &LocalTensor<U>, count: usize) {
        self.handle
            .cast(T::DTYPE, U::DTYPE, self.local, src.local, count as u64);
    }

    /// Between floats that may be of one type, which `Cast` would round to an integer.
    #[inline]
    #[track_caller]
    fn convert_float<U: AnyFloat>(&self, src: &LocalTensor<U>, count: usize)
    where
        T: AnyFloat,
    {
        match T::DTYPE == U::DTYPE {
            true => self.run(
                Instruction::Muls,
                [&Self::new(src.handle, src.local); 2],
                T::from_f32(1.0),
                count,
            ),
            false => self.convert(src, count),
        }
    }
}

/// Declares one method. `$operands` are the arguments of its Ascend C after the destination,
/// and `$checked` are the tensors that must have `count` elements.
macro_rules! method {
    (
        $name:ident $set:ident $doc:expr,
        fn $method:ident($this:ident $(, $parameter:ident: $ty:ty)*) = $guard:expr, $operands:literal, $checked:literal, $sources:expr, $scalar:expr
    ) => {
        #[kernel]
        impl<T: $set> LocalTensor<T> {
            #[doc = $doc]
            #[doc = concat!("\n\nThis is Ascend C's `", stringify!($name), "`.")]
            #[intrinsic(concat!($guard, "AscendC::", stringify!($name), "({self}, ", $operands, ", Within({count}, ", $checked, "));"))]
            #[inline]
            #[track_caller]
            pub fn $method(&mut $this, $($parameter: $ty,)* count: usize) {
                $this.run(Instruction::$name, $sources, $scalar, count);
            }
        }
    };
}

/// Whether a reduction uses its room to work in.
macro_rules! searches {
    (ReduceSum) => {
        "false"
    };
    ($other:ident) => {
        "true"
    };
}

/// Declares the methods of one instruction, by its form.
macro_rules! form {
    (Binary $name:ident $set:ident $what:literal $method:ident $in_place:ident) => {
        method!($name $set concat!("`self[i] = ", $what, "`."), fn $method(self, a: &Self, b: &Self) = "", "{a}, {b}", "{self}, {a}, {b}", [a, b], T::zeroed());
        method!($name $set concat!("`", $what, "`, with `self` as `a` and as the result."), fn $in_place(self, b: &Self) = "", "{self}, {b}", "{self}, {b}", [self, b], T::zeroed());
    };
    (Scalar $name:ident $set:ident $what:literal $method:ident $in_place:ident) => {
        method!($name $set concat!("`self[i] = ", $what, "`."), fn $method(self, a: &Self, b: T) = "", "{a}, {b}", "{self}, {a}", [a, a], b);
        method!($name $set concat!("`", $what, "`, with `self` as `a` and as the result."), fn $in_place(self, b: T) = "", "{self}, {b}", "{self}", [self, self], b);
    };
    (Unary $name:ident $set:ident $what:literal $method:ident $in_place:ident) => {
        method!($name $set concat!("`self[i] = ", $what, "`."), fn $method(self, a: &Self) = "", "{a}", "{self}, {a}", [a, a], T::zeroed());
        method!($name $set concat!("`", $what, "`, with `self` as `a` and as the result."), fn $in_place(self) = "", "{self}", "{self}", [self, self], T::zeroed());
    };
    (Reduce $name:ident $set:ident $what:literal $method:ident) => {
        method!(
            $name $set concat!("Sets `self[0]` to the ", $what, " of the first `count` elements of `a`, if there are any. `work` is room to work in: `count / 32 + 16` elements are enough."),
            fn $method(self, a: &Self, work: &mut Self) = concat!("if (Reducible({self}, {work}, {count}, ", searches!($name), ")) "), "{a}, {work}", "{a}", [a, work], T::zeroed()
        );
    };
    (Fill $name:ident $set:ident $what:literal $method:ident) => {
        method!($name $set concat!("`self[i] = ", $what, "`."), fn $method(self, value: T) = "", "{value}", "{self}", [self, self], value);
    };
}

macro_rules! declare {
    ($($form:ident { $($name:ident: $($method:ident)+, $set:ident, $_routine:expr, $what:literal;)* })*) => {
        $($(form!($form $name $set $what $($method)+);)*)*
    };
}
ascend_core::instructions!(declare);

/// The Ascend C that converts `src` into `dst`.
pub(super) fn cast(dst: &str, src: &str, mode: &str) -> String {
    format!(
        "AscendC::Cast({dst}, {src}, AscendC::RoundMode::{mode}, Within({{count}}, {dst}, {src}));"
    )
}

fn cast_float<T: AnyFloat>(mode: &str) -> String {
    match size_of::<T>() {
        4 => "AscendC::Muls({self}, {src}, 1.0f, Within({count}, {self}, {src}));".into(),
        _ => cast("{self}", "{src}", mode),
    }
}

#[kernel]
impl<T: KernelElement> LocalTensor<T> {
    /// `self[i] = src[i]`, rounded to nearest even. An integer result saturates.
    #[doc(alias = "Cast")]
    #[intrinsic(cast("{self}", "{src}", U::MODE))]
    #[inline]
    #[track_caller]
    pub fn cast<U: CastTo<T>>(&mut self, src: &LocalTensor<U>, count: usize) {
        self.convert(src, count);
    }
}

#[kernel]
impl LocalTensor<f32> {
    /// `self[i] = src[i]`, from any float type. With [`narrow`](Self::narrow), this lets one generic
    /// kernel serve `f32`, `f16` and `bf16`.
    #[intrinsic(cast_float::<U>("CAST_NONE"))]
    #[inline]
    #[track_caller]
    pub fn widen<U: AnyFloat>(&mut self, src: &LocalTensor<U>, count: usize) {
        self.convert_float(src, count);
    }
}

#[kernel]
impl<T: AnyFloat> LocalTensor<T> {
    /// `self[i] = src[i]`, rounded to nearest even if `T` is narrower than `f32`.
    #[intrinsic(cast_float::<T>("CAST_RINT"))]
    #[inline]
    #[track_caller]
    pub fn narrow(&mut self, src: &LocalTensor<f32>, count: usize) {
        self.convert_float(src, count);
    }
}
