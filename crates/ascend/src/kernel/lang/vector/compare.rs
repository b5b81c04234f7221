//! Comparison into a mask of bits, and selection by one.

use ascend_core::aicore::{A910, Instruction};
use ascend_core::simd::Comparison;

use super::super::element::{VectorEq, VectorFloat};
use super::{Extent, LocalTensor, print};
use crate::kernel;

fn compare<T, E: Extent>(instruction: Instruction, how: Comparison) -> String {
    let how = format!("{how:?}").to_uppercase();
    let call = format!("AscendC::{instruction:?}({{self}}, {{a}}, {{b}}, AscendC::CMPMODE::{how}");
    let (sources, strides): (&[_], _) = match instruction {
        Instruction::Compare => (&["{a}", "{b}"], "Binary"),
        _ => (&["{a}"], "Unary"),
    };
    if !E::STRIDED {
        let (lanes, sources) = (print::lanes::<T, T>(), sources.join(", "));
        return format!("{call}, Within(Compared({{self}}, {{count}}, {lanes}), {sources}));");
    }
    let checks = format!(".Unmasked(){}.Bits({{self}})", print::over(sources));
    let walk = print::walk::<T, T>(instruction, &checks);
    format!("{walk}{call}, Walk_.mask, Walk_.times, Walk_.{strides}());")
}

macro_rules! comparisons {
    ($($how:ident $operator:literal: $set:ident $method:ident $scalar:ident;)*) => {$(
        #[kernel]
        impl LocalTensor<u8> {
            #[doc = concat!("Sets bit `i` of this mask to `a[i] ", $operator, " b[i]`.")]
            ///
            /// The hardware compares whole repeats of 256 bytes, so each operand must have room for
            /// them. The bits after `count` are arbitrary.
            ///
            /// # Faults
            ///
            /// If an operand lacks room for whole repeats, or the mask for their bits. Also as for
            /// [any instruction](crate::kernel::LocalTensor#faults).
            #[doc(alias = "Compare")]
            #[intrinsic(print::guarded::<T>(Instruction::Compare, compare::<T, E>(Instruction::Compare, Comparison::$how)))]
            #[inline]
            #[track_caller]
            pub fn $method<T: $set, E: Extent>(&mut self, a: &LocalTensor<T>, b: &LocalTensor<T>, count: E) {
                self.request(Instruction::Compare, &[a, b]).mode(Comparison::$how as u8).run(count);
            }

            #[doc = concat!("As [`", stringify!($method), "`](Self::", stringify!($method), "), for `a[i] ", $operator, " b`.")]
            ///
            /// # Faults
            ///
            /// If an operand lacks room for whole repeats, or the mask for their bits. Also as for
            /// [any instruction](crate::kernel::LocalTensor#faults).
            #[doc(alias("CompareScalar", "Compares"))]
            #[intrinsic(print::guarded::<T>(Instruction::CompareScalar, compare::<T, E>(Instruction::CompareScalar, Comparison::$how)))]
            #[inline]
            #[track_caller]
            pub fn $scalar<T: $set, E: Extent>(&mut self, a: &LocalTensor<T>, b: T, count: E) {
                self.request(Instruction::CompareScalar, &[a]).scalar(b).mode(Comparison::$how as u8).run(count);
            }
        }
    )*};
}

comparisons! {
    Lt "<": VectorFloat less less_scalar;
    Le "<=": VectorFloat less_equal less_equal_scalar;
    Gt ">": VectorFloat greater greater_scalar;
    Ge ">=": VectorFloat greater_equal greater_equal_scalar;
    Eq "==": VectorEq equal equal_scalar;
    Ne "!=": VectorFloat not_equal not_equal_scalar;
}

/// Ascend C's `SELMODE`.
#[derive(Clone, Copy)]
enum Choice {
    SameBits,
    Scalar,
    Tensors,
}

fn select<T: VectorFloat, E: Extent>(a: &str, choice: Choice) -> String {
    let lanes = print::lanes::<T, T>();
    let count = if E::STRIDED {
        "Walk_.Count()"
    } else {
        "{count}"
    };
    let (sources, after, bits): (&[_], &[_], _) = match choice {
        Choice::SameBits => (
            &[a, "{b}"],
            &["AscendC::SELMODE::VSEL_CMPMASK_SPR"],
            format!("Lesser<uint64_t>({count}, {lanes})"),
        ),
        Choice::Scalar => (
            &[a],
            &["{b}", "AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE"],
            count.into(),
        ),
        Choice::Tensors => (
            &[a, "{b}"],
            &["AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE"],
            count.into(),
        ),
    };
    print::unless(|chip| chip.arch == A910 && !matches!(choice, Choice::SameBits))
        + &print::elementwise::<T, T, E>(
            Instruction::Select,
            &[&format!("MaskOf({{mask}}, {bits})")],
            sources,
            after,
        )
}

#[kernel]
impl<T: VectorFloat> LocalTensor<T> {
    /// `self[i]` is `a[i]` if bit `i` of `mask` is set, and else `b[i]`.
    ///
    /// # Faults
    ///
    /// If `mask` has too few bits. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "Select")]
    #[intrinsic(select::<T, E>("{a}", Choice::Tensors))]
    #[inline]
    #[track_caller]
    pub fn select<E: Extent>(&mut self, mask: &LocalTensor<u8>, a: &Self, b: &Self, count: E) {
        self.choose(Choice::Tensors, mask, &[a, b]).run(count);
    }

    /// Keeps `self[i]` if bit `i` of `mask` is set, and else takes `b[i]`.
    ///
    /// # Faults
    ///
    /// If `mask` has too few bits. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(select::<T, E>("{self}", Choice::Tensors))]
    #[inline]
    #[track_caller]
    pub fn select_in_place<E: Extent>(&mut self, mask: &LocalTensor<u8>, b: &Self, count: E) {
        self.choose(Choice::Tensors, mask, &[self, b]).run(count);
    }

    /// `self[i]` is `a[i]` if bit `i` of `mask` is set, and else `b`.
    ///
    /// # Faults
    ///
    /// If `mask` has too few bits. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(select::<T, E>("{a}", Choice::Scalar))]
    #[inline]
    #[track_caller]
    pub fn select_scalar<E: Extent>(&mut self, mask: &LocalTensor<u8>, a: &Self, b: T, count: E) {
        self.choose(Choice::Scalar, mask, &[a]).scalar(b).run(count);
    }

    /// Keeps `self[i]` if bit `i` of `mask` is set, and else takes `b`.
    ///
    /// # Faults
    ///
    /// If `mask` has too few bits. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(select::<T, E>("{self}", Choice::Scalar))]
    #[inline]
    #[track_caller]
    pub fn select_scalar_in_place<E: Extent>(&mut self, mask: &LocalTensor<u8>, b: T, count: E) {
        self.choose(Choice::Scalar, mask, &[self])
            .scalar(b)
            .run(count);
    }

    /// As [`select`](Self::select), but each repeat takes the same bits: the first of `mask`. The 910A
    /// has no other selection.
    ///
    /// # Faults
    ///
    /// If `mask` has too few bits. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(select::<T, E>("{a}", Choice::SameBits))]
    #[inline]
    #[track_caller]
    pub fn select_repeating<E: Extent>(
        &mut self,
        mask: &LocalTensor<u8>,
        a: &Self,
        b: &Self,
        count: E,
    ) {
        self.choose(Choice::SameBits, mask, &[a, b]).run(count);
    }
}

impl<T: VectorFloat> LocalTensor<T> {
    #[inline]
    fn choose(&self, choice: Choice, mask: &LocalTensor<u8>, sources: &[&Self]) -> super::Request {
        self.request(Instruction::Select, sources)
            .with(3, mask.local)
            .mode(choice as u8)
    }
}
