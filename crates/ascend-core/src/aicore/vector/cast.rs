//! The list of conversions.

use super::elementwise::WIDENED;
use super::instruction::{A2, A310B, A310P, A910};
use super::operand::ROLES;
use super::{Access, Checked, Issue, Step, overlap};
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
        /// Whether `Cast` on `chip` makes this conversion in this mode.
        pub fn can_cast(chip: &Chip, to: DType, from: DType, mode: RoundMode) -> bool {
            let (kind, nearest, lacks, undirected): (_, _, &[u32], &[u32]) = match (from, to) {
                $((DType::$from, DType::$to) => (stringify!($kind), stringify!($nearest), &[$($lacks),*], &[$($undirected),*]),)*
                // To an integer, and by the scale of `SetDeqScale`.
                (DType::F32, DType::F32) => ("Rounds", "CAST_RINT", &[A910, A310P], &[]),
                (DType::I32, DType::F16) => return chip.arch != A910,
                _ => return false,
            };
            !lacks.contains(&chip.arch) && match mode {
                RoundMode::Rint => nearest == "CAST_RINT" || (nearest == "NEAREST" && chip.arch >= A2),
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
        // Values of 4 bits have the modes of those of 8.
        let packed = self.issue.mode & Issue::NIBBLES != 0;
        let mode = match RoundMode::ALL.get(usize::from(self.issue.mode & !Issue::NIBBLES)) {
            Some(&mode) => mode,
            None if can_cast(self.chip, to, from, RoundMode::None) => RoundMode::None,
            None => RoundMode::Rint,
        };
        if !can_cast(self.chip, to, from, mode) {
            return Err(format!(
                "the {} has no Cast from {from} to {to} in the mode {mode:?}; go by way of f32 or f16",
                self.chip.model()
            ));
        }
        if (from, to) == (DType::I32, DType::F16) {
            return self.cast_scaled(half::f16::from_ne_bytes([scalar[0], scalar[1]]).to_f32());
        }
        let routine = simd::convert(to, from, mode);
        if packed {
            return self.cast_nibbles(routine);
        }
        let [dst, src] = [(0, to), (1, from)].map(|(place, dtype)| {
            overlap::first(self.issue.tensors[place], self.count() * dtype.size())
        });
        if self.issue.repeats.is_none() && overlap::catches_up(&dst, &src) {
            return self.widen_in_place(routine);
        }
        // SAFETY: as `each` promises.
        self.each::<1>(|run| unsafe { routine.run(run.dst, run.src[0], run.count) })
    }

    /// The routine's order is its own, so it gets a copy of the source.
    fn widen_in_place(&mut self, routine: simd::Cast) -> Checked {
        let &Issue {
            dtype,
            source,
            tensors: [dst, src, ..],
            ..
        } = self.issue;
        let count = self.count();
        let from = self.dense(Access::Lanes, "source", source, src, count)?;
        let to = self.dense(Access::Write, ROLES[0], dtype, dst, count)?;
        // SAFETY: both were checked to hold `count` elements.
        unsafe {
            let narrow = std::slice::from_raw_parts(from, count * source.size()).to_vec();
            routine.run(to, narrow.as_ptr(), count);
        }
        Ok(())
    }

    /// Between `f16` and signed integers of 4 bits, two to a byte with the first in the low bits.
    fn cast_nibbles(&mut self, routine: simd::Cast) -> Checked {
        let &Issue {
            dtype: to,
            source: from,
            tensors: [dst, src, ..],
            ..
        } = self.issue;
        let (count, packs) = (self.count(), to == DType::I8);
        let is_there = matches!(
            (from, to),
            (DType::F16, DType::I8) | (DType::I8, DType::F16)
        ) && !matches!((self.chip.arch, packs), (A910 | A310B, _) | (A310P, false));
        if !is_there || self.issue.repeats.is_some() {
            return Err(format!(
                "the {} has no such Cast of 4 bits; use i8",
                self.chip.model()
            ));
        }
        if count % 2 == 1 {
            return Err(format!(
                "a byte holds two values of 4 bits, so the count must be even, not {count}"
            ));
        }
        let (results, sources) = if packs {
            (count / 2, count)
        } else {
            (count, count / 2)
        };
        let start = self.dense(Access::Lanes, "source", from, src, sources)?;
        let result = self.dense(Access::Write, ROLES[0], to, dst, results)?;
        overlap::in_step(
            overlap::first(dst, results * to.size()),
            "source",
            overlap::first(src, sources * from.size()),
        )?;
        let mut pairs = vec![[0i8; 2]; count / 2];
        // SAFETY: both were checked, and each slice ends before the other operand is used.
        unsafe {
            if packs {
                routine.run(pairs.as_mut_ptr().cast(), start, count);
                for (byte, pair) in std::slice::from_raw_parts_mut(result.cast::<i8>(), results)
                    .iter_mut()
                    .zip(pairs)
                {
                    *byte = pair[0].clamp(-8, 7) & 15 | pair[1].clamp(-8, 7) << 4;
                }
            } else {
                for (pair, byte) in pairs
                    .iter_mut()
                    .zip(std::slice::from_raw_parts(start.cast::<i8>(), sources))
                {
                    *pair = [byte << 4 >> 4, byte >> 4];
                }
                routine.run(result, pairs.as_ptr().cast(), count);
            }
        }
        Ok(())
    }

    fn cast_scaled(&mut self, scale: f32) -> Checked {
        let widen = simd::cast(DType::F32, DType::I32, Rounding::NearestEven);
        let narrow = simd::cast(DType::F16, DType::F32, Rounding::NearestEven);
        let multiply = simd::binary(BinaryOp::Mul, DType::F32).expect(super::LISTED);
        let mut wide = std::mem::MaybeUninit::<[f32; WIDENED]>::uninit();
        let wide = wide.as_mut_ptr().cast();
        // SAFETY: as `each_part` promises; `wide` holds a part.
        self.each_part::<1>(WIDENED, |run| unsafe {
            widen.run(wide, run.src[0], run.count);
            multiply.run_scalar(wide, wide, (&raw const scale).cast(), run.count);
            narrow.run(run.dst, wide, run.count);
        })
    }
}
