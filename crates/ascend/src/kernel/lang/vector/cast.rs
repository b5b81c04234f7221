//! Conversions.

use ascend_core::aicore::{A310B, A310P, A910, Instruction, Issue, can_cast};
use ascend_core::simd::RoundMode;
use half::{bf16, f16};

use super::super::element::{AnyFloat, CastTo, KernelElement, RoundTo, sealed::Rounded};
use super::super::memory::ViewMut;
use super::{Extent, LocalTensor, print};
use crate::kernel;

fn spelling(mode: &str) -> String {
    match mode {
        "NEAREST" => mode.into(),
        _ => format!("AscendC::RoundMode::{mode}"),
    }
}

/// The Ascend C that converts `count` elements of `src` into `dst`.
pub(in super::super) fn cast(dst: &str, src: &str, mode: &str) -> String {
    format!(
        "AscendC::Cast({dst}, {src}, {}, Within({{count}}, {dst}, {src}));",
        spelling(mode)
    )
}

/// Stops the chips that lack a conversion in a mode.
fn guard<T: KernelElement, U: KernelElement>(mode: &str) -> String {
    let is_it = |known: &RoundMode| format!("CAST_{known:?}").eq_ignore_ascii_case(mode);
    let mode = RoundMode::ALL.into_iter().find(is_it);
    print::unless(|chip| !can_cast(chip, T::DTYPE, U::DTYPE, mode.unwrap_or(RoundMode::None)))
}

fn template<T: KernelElement, U: KernelElement, E: Extent>(source: &str, mode: &str) -> String {
    guard::<T, U>(mode)
        + &print::elementwise::<T, U, E>(Instruction::Cast, &[], &[source], &[&spelling(mode)])
}

/// The mode that rounds an `f32` to the nearest `T`, which is `f16` or `bf16`.
pub(in super::super) fn narrowing<T: KernelElement>() -> &'static str {
    match T::DTYPE {
        ascend_core::DType::F16 => <f32 as Rounded<f16>>::MODE,
        _ => <f32 as Rounded<bf16>>::MODE,
    }
}

/// Between `f32` and any float.
fn float_template<T: AnyFloat, U: AnyFloat, E: Extent>() -> String {
    match (size_of::<T>(), size_of::<U>()) {
        (4, 4) => print::elementwise::<T, U, E>(Instruction::Muls, &[], &["{a}"], &["1.0f"]),
        (4, _) => template::<T, U, E>("{a}", "CAST_NONE"),
        _ => template::<T, U, E>("{a}", narrowing::<T>()),
    }
}

impl<T: KernelElement> LocalTensor<T> {
    #[inline]
    #[track_caller]
    pub(in super::super) fn convert<U: KernelElement>(
        &self,
        a: &LocalTensor<U>,
        count: impl Extent,
    ) {
        self.request(Instruction::Cast, &[a])
            .mode(Issue::NEAREST)
            .run(count);
    }

    /// Between floats that may be of one type, which `Cast` would round to an integer.
    #[inline]
    #[track_caller]
    fn convert_float<U: AnyFloat>(&self, a: &LocalTensor<U>, count: impl Extent) {
        if T::DTYPE == U::DTYPE {
            self.request(Instruction::Muls, &[a])
                .scalar(1f32)
                .run(count);
        } else {
            self.convert(a, count);
        }
    }
}

#[kernel]
impl<T: KernelElement> LocalTensor<T> {
    /// `self[i] = a[i]`, rounded to nearest even. An integer result saturates, and NaN gives 0.
    ///
    /// # Faults
    ///
    /// As for [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias("Cast", "CAST_RINT"))]
    #[intrinsic(template::<T, U, E>("{a}", U::MODE))]
    #[inline]
    #[track_caller]
    pub fn cast<U: CastTo<T>, E: Extent>(&mut self, a: &LocalTensor<U>, count: E) {
        self.convert(a, count);
    }

    /// As [`cast`](Self::cast), into the same bytes. `U` is no wider than `T`.
    ///
    /// # Faults
    ///
    /// As for [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(guard::<U, T>(T::MODE) + &format!("{{Result}} {{result}} = Reinterpret<{{T}}>({{self}}); {}", cast("{result}", "{self}", T::MODE)))]
    #[inline]
    #[track_caller]
    pub fn cast_in_place<U: KernelElement>(&mut self, count: usize) -> ViewMut<'_, U>
    where
        T: CastTo<U>,
    {
        const {
            assert!(
                size_of::<U>() <= size_of::<T>(),
                "a cast to a wider type cannot work in place"
            )
        };
        let result = self.as_elements::<U>();
        result.convert(self, count);
        ViewMut::new(result)
    }
}

/// Declares, for each direction, a cast and the rounding of an `f32` to an integer.
macro_rules! directions {
    ($($mode:ident $spelling:literal $direction:literal: $($cast:ident)?, $method:ident $in_place:ident;)*) => {$(
        $(
            #[kernel]
            impl<T: KernelElement> LocalTensor<T> {
                #[doc = concat!("As [`cast`](Self::cast), rounded ", $direction, ".")]
                ///
                /// # Faults
                ///
                /// As for [any instruction](crate::kernel::LocalTensor#faults).
                #[doc(alias = $spelling)]
                #[intrinsic(template::<T, U, E>("{a}", $spelling))]
                #[inline]
                #[track_caller]
                pub fn $cast<U: RoundTo<T>, E: Extent>(&mut self, a: &LocalTensor<U>, count: E) {
                    self.request(Instruction::Cast, &[a]).mode(RoundMode::$mode as u8).run(count);
                }
            }
        )?

        #[kernel]
        impl LocalTensor<f32> {
            #[doc = concat!("`self[i] = a[i]`, rounded ", $direction, " to an integer.")]
            ///
            /// # Faults
            ///
            /// As for [any instruction](crate::kernel::LocalTensor#faults).
            #[intrinsic(template::<f32, f32, E>("{a}", $spelling))]
            #[inline]
            #[track_caller]
            pub fn $method<E: Extent>(&mut self, a: &Self, count: E) {
                self.request(Instruction::Cast, &[a]).mode(RoundMode::$mode as u8).run(count);
            }

            #[doc = concat!("Rounds each element ", $direction, " to an integer.")]
            ///
            /// # Faults
            ///
            /// As for [any instruction](crate::kernel::LocalTensor#faults).
            #[intrinsic(template::<f32, f32, E>("{self}", $spelling))]
            #[inline]
            #[track_caller]
            pub fn $in_place<E: Extent>(&mut self, count: E) {
                self.request(Instruction::Cast, &[self]).mode(RoundMode::$mode as u8).run(count);
            }
        }
    )*};
}

directions! {
    Floor "CAST_FLOOR" "down": cast_floor, floor floor_in_place;
    Ceil "CAST_CEIL" "up": cast_ceil, ceil ceil_in_place;
    Trunc "CAST_TRUNC" "towards 0": cast_trunc, trunc trunc_in_place;
    Round "CAST_ROUND" "with ties away from 0": cast_round, round round_in_place;
    Rint "CAST_RINT" "with ties to even": , round_ties_even round_ties_even_in_place;
}

#[kernel]
impl LocalTensor<i8> {
    /// The reverse of [`cast_from_i4`](LocalTensor::cast_from_i4). It rounds to nearest even, and saturates.
    ///
    /// # Faults
    ///
    /// If `count` is odd. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(print::unless(|chip| matches!(chip.arch, A910 | A310B)) + "AscendC::Cast(Nibbles({self}, {count}), {a}, NEAREST, Within({count}, {a}));")]
    #[inline]
    #[track_caller]
    pub fn cast_to_i4(&mut self, a: &LocalTensor<f16>, count: usize) {
        self.request(Instruction::Cast, &[a])
            .mode(Issue::NIBBLES | Issue::NEAREST)
            .run(count);
    }
}

#[kernel]
impl LocalTensor<f16> {
    /// As [`cast`](Self::cast), but an inexact result is the odd neighbour. A later rounding to fewer
    /// digits is then as if it were the only one.
    ///
    /// # Faults
    ///
    /// As for [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "CAST_ODD")]
    #[intrinsic(template::<f16, f32, E>("{a}", "CAST_ODD"))]
    #[inline]
    #[track_caller]
    pub fn cast_odd<E: Extent>(&mut self, a: &LocalTensor<f32>, count: E) {
        self.request(Instruction::Cast, &[a])
            .mode(RoundMode::Odd as u8)
            .run(count);
    }

    /// `self[i]` is the signed integer of 4 bits at `i` in `a`. Each byte has two, with the first in
    /// its low bits, so `count` is even.
    ///
    /// # Faults
    ///
    /// If `count` is odd. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "int4b_t")]
    #[intrinsic(print::unless(|chip| matches!(chip.arch, A910 | A310P | A310B)) + "AscendC::Cast({self}, Nibbles({a}, {count}), AscendC::RoundMode::CAST_NONE, Within({count}, {self}));"
    )]
    #[inline]
    #[track_caller]
    pub fn cast_from_i4(&mut self, a: &LocalTensor<i8>, count: usize) {
        self.request(Instruction::Cast, &[a])
            .mode(Issue::NIBBLES)
            .run(count);
    }

    /// `self[i] = a[i] * scale`, computed in `f32`.
    ///
    /// # Faults
    ///
    /// As for [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "SetDeqScale")]
    #[intrinsic(format!("AscendC::SetDeqScale({{scale}}); {}", template::<f16, i32, E>("{a}", "CAST_NONE")))]
    #[inline]
    #[track_caller]
    pub fn cast_scaled<E: Extent>(&mut self, a: &LocalTensor<i32>, scale: f16, count: E) {
        self.request(Instruction::Cast, &[a])
            .scalar(scale)
            .run(count);
    }
}

#[kernel]
impl LocalTensor<f32> {
    /// `self[i] = a[i]`, from any float type. With [`narrow`](Self::narrow), this lets one generic
    /// kernel serve `f32`, `f16` and `bf16`.
    ///
    /// # Faults
    ///
    /// As for [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(float_template::<f32, U, E>())]
    #[inline]
    #[track_caller]
    pub fn widen<U: AnyFloat, E: Extent>(&mut self, a: &LocalTensor<U>, count: E) {
        self.convert_float(a, count);
    }
}

#[kernel]
impl<T: AnyFloat> LocalTensor<T> {
    /// `self[i] = a[i]`, rounded to nearest even if `T` is narrower than `f32`.
    ///
    /// # Faults
    ///
    /// As for [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(float_template::<T, f32, E>())]
    #[inline]
    #[track_caller]
    pub fn narrow<E: Extent>(&mut self, a: &LocalTensor<f32>, count: E) {
        self.convert_float(a, count);
    }
}
