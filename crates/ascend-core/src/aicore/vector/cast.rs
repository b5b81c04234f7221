//! The list of conversions.

use super::instruction::{A310P, A910};
use super::{Checked, Issue, Step, mode};
use crate::simd::{self, BinaryOp, RoundMode, Rounding};
use crate::{Chip, DType};

/// Calls the macro `$then` with every conversion that `Cast` makes between two types.
///
/// A row says whether it `Rounds` in a direction of the kernel's choice or is `Plain`, and has the mode
/// that rounds to nearest even. `NEAREST` is `CAST_RINT`, or on the 910A and 310P `CAST_NONE`. Then
/// come the chips that lack it: altogether, or in the four other directions.
#[macro_export]
macro_rules! casts {
    ($then:ident) => {
        $then! {
            F16 f16 => F32 f32, Plain CAST_NONE, [], [];
            Bf16 bf16 => F32 f32, Plain CAST_NONE, [A910 A310P], [];
            I16 i16 => F32 f32, Plain CAST_NONE, [A910 A310P], [];
            I32 i32 => F32 f32, Rounds NEAREST, [], [A910 A310P];
            I64 i64 => F32 f32, Rounds CAST_RINT, [A910 A310P], [];
            F32 f32 => F16 f16, Rounds NEAREST, [], [A910 A310P];
            I8 i8 => F16 f16, Plain CAST_NONE, [], [];
            U8 u8 => F16 f16, Plain CAST_NONE, [], [];
            I16 i16 => F16 f16, Rounds NEAREST, [A910], [A310P];
            F32 f32 => Bf16 bf16, Rounds CAST_RINT, [A910 A310P], [];
            F16 f16 => I8 i8, Rounds NEAREST, [], [];
            F16 f16 => U8 u8, Rounds NEAREST, [], [];
            F16 f16 => I16 i16, Rounds CAST_RINT, [A910], [A310P];
            F32 f32 => I16 i16, Rounds CAST_RINT, [A910 A310P], [];
            I32 i32 => I16 i16, Plain CAST_NONE, [A910], [];
            F16 f16 => I32 i32, Rounds CAST_RINT, [], [];
            Bf16 bf16 => I32 i32, Rounds CAST_RINT, [A910 A310P], [];
            F32 f32 => I32 i32, Rounds CAST_RINT, [], [];
            I64 i64 => I32 i32, Plain CAST_NONE, [A910 A310P], [];
            F32 f32 => I64 i64, Rounds CAST_RINT, [A910 A310P], [];
            I32 i32 => I64 i64, Plain CAST_NONE, [A910 A310P], [];
        }
    };
}

macro_rules! declare {
    ($($from:ident $_from:ty => $to:ident $_to:ty, $kind:ident $nearest:ident, [$($lacks:ident)*], [$($undirected:ident)*];)*) => {
        /// Whether `chip` converts so. `Rint` stands for whichever mode rounds to nearest even.
        pub(super) fn has(chip: &Chip, to: DType, from: DType, mode: RoundMode) -> bool {
            let (kind, nearest, lacks, undirected): (_, _, &[u32], &[u32]) = match (from, to) {
                $((DType::$from, DType::$to) => (stringify!($kind), stringify!($nearest), &[$($lacks),*], &[$($undirected),*]),)*
                // To an integer, and by the scale of `SetDeqScale`.
                (DType::F32, DType::F32) => ("Rounds", "CAST_RINT", &[A910, A310P], &[]),
                (DType::I32, DType::F16) => return chip.arch != A910,
                _ => return false,
            };
            !lacks.contains(&chip.arch) && match mode {
                RoundMode::Rint => true,
                RoundMode::None => nearest != "CAST_RINT",
                RoundMode::Odd => (from, to) == (DType::F32, DType::F16),
                _ => kind == "Rounds" && !undirected.contains(&chip.arch),
            }
        }
    };
}
casts!(declare);

impl Step<'_> {
    pub(super) fn cast(&mut self) -> Checked {
        let &Issue {
            dtype: to,
            source: from,
            scalar,
            ..
        } = self.issue;
        let mode = mode(&RoundMode::ALL, self.issue)?;
        if !has(self.chip, to, from, mode) {
            return Err(format!(
                "the {} has no Cast from {from} to {to} in the mode {mode:?}; go by way of f32 or f16",
                self.chip.model()
            ));
        }
        if (from, to) == (DType::I32, DType::F16) {
            return self.cast_scaled(half::f16::from_ne_bytes([scalar[0], scalar[1]]).to_f32());
        }
        let routine = simd::convert(to, from, mode);
        // SAFETY: as `each` promises.
        self.each::<1>(|run| unsafe { routine.run(run.dst, run.src[0], run.count) })
    }

    fn cast_scaled(&mut self, scale: f32) -> Checked {
        let widen = simd::cast(DType::F32, DType::I32, Rounding::NearestEven);
        let narrow = simd::cast(DType::F16, DType::F32, Rounding::NearestEven);
        let multiply = simd::binary(BinaryOp::Mul, DType::F32).expect(super::LISTED);
        let mut wide = [0f32; 64];
        let wide = wide.as_mut_ptr().cast();
        // SAFETY: as `each_repeat` promises; `wide` holds a repeat.
        self.each_repeat::<1>(|run| unsafe {
            widen.run(wide, run.src[0], run.count);
            multiply.run_scalar(wide, wide, (&raw const scale).cast(), run.count);
            narrow.run(run.dst, wide, run.count);
        })
    }
}
