//! Comparison into bits, and selection by them.

use super::instruction::{A2, A310P, A910};
use super::operand::ROLES;
use super::{Access, Checked, Instruction, Issue, Local, Packed, Step, mode, overlap};
use crate::DType;
use crate::aicore::Memory;
use crate::simd::{self, Comparison, LANES};

/// Ascend C's `SELMODE`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    /// Between tensors, by the first repeat's bits.
    SameBits,
    Scalar,
    Tensors,
}

impl Step<'_> {
    /// The hardware compares whole repeats, and packs their bits together.
    pub(super) fn compare(&mut self) -> Checked {
        let &Issue {
            instruction,
            source,
            tensors,
            ref scalar,
            ..
        } = self.issue;
        let how = mode(&Comparison::ALL, self.issue)?;
        if source == DType::I32
            && how != Comparison::Eq
            && matches!(self.chip.arch, A910 | A310P | A2)
        {
            return Err(format!(
                "{instruction:?} tests i32 only for equality; cast to f32 first"
            ));
        }
        let (lanes, size) = (self.lanes(), source.size());
        let sources = if instruction == Instruction::Compare {
            2
        } else {
            1
        };
        let walk = self.walk(lanes)?;
        let times = walk.map_or(self.count().div_ceil(lanes), |walk| walk.times);
        let written = overlap::first(tensors[0], times * lanes / 8);

        let mut splat = <Packed>::splat(scalar, size);
        let (mut dense, mut strided) = ([splat.start(); 2], [None, None]);
        for place in 1..=sources {
            let (role, tensor) = (ROLES[place], tensors[place]);
            let extent = if let Some(walk) = walk {
                let operand = self.operand(&walk.unmasked(), place, source)?;
                self.claim_lanes(&walk.unmasked(), &[(Access::Lanes, &operand)])?;
                strided[place - 1].insert(operand).extent
            } else {
                let room = |problem| {
                    format!(
                        "{problem}; a comparison takes whole repeats, so give it a multiple of {lanes} elements"
                    )
                };
                dense[place - 1] = self
                    .dense(Access::Lanes, role, source, tensor, times * lanes)
                    .map_err(room)?;
                times * lanes * size
            };
            overlap::in_step(written.clone(), role, overlap::first(tensor, extent))?;
            if let Some(operand) = &strided[place - 1] {
                operand.stays_ahead(written.clone(), [lanes / 8; 2], times)?;
            }
        }
        let bits = self.dense(
            Access::Write,
            ROLES[0],
            DType::U8,
            tensors[0],
            written.len(),
        )?;

        let step = if sources == 2 { LANES * size } else { 0 };
        let is_dense = walk.is_none_or(|walk| {
            strided
                .iter()
                .flatten()
                .all(|it| it.is_dense(&walk.unmasked()))
        });
        let together = if is_dense { times.max(1) } else { 1 };
        let mut rooms = [Packed::ZERO; 2];
        for repeat in (0..times).step_by(together) {
            let mut src = dense;
            // SAFETY: each operand was checked to hold these repeats, whole.
            unsafe {
                for ((src, operand), room) in src.iter_mut().zip(&strided).zip(&mut rooms) {
                    if let Some(operand) = operand {
                        *src = operand.packed(repeat, room);
                    }
                }
                let bits = bits.add(repeat * lanes / 8);
                simd::compare(how, source, bits, src[0], (src[1], step), together * lanes);
            }
        }
        Ok(())
    }

    /// Spoils what a kernel in C++ keeps in the reserved end of the unified buffer.
    fn use_reserved_end(&mut self) -> Checked {
        let [start, end] = [Memory::size, Memory::built].map(|size| size(Memory::Ub, self.chip));
        let (offset, bytes) = (start as u32, (end - start) as u32);
        let tensor = Local { offset, bytes };
        if self.memory.checked && !self.memory.is_blank(tensor) {
            let role = "scratch at the end of the unified buffer";
            self.dense(Access::Scratch, role, DType::U8, tensor, end - start)?;
        }
        Ok(())
    }

    pub(super) fn select(&mut self) -> Checked {
        self.has_one_type()?;
        let &Issue {
            dtype,
            tensors,
            ref scalar,
            ..
        } = self.issue;
        let choice = mode(
            &[Choice::SameBits, Choice::Scalar, Choice::Tensors],
            self.issue,
        )?;
        if self.chip.arch == A910 && choice != Choice::SameBits {
            return Err(format!(
                "the {} selects only with the same bits in each repeat; use `select_repeating`",
                self.chip.model()
            ));
        }
        if self.chip.arch == A2 && choice != Choice::SameBits {
            self.use_reserved_end()?;
        }
        let (lanes, size) = (self.lanes(), dtype.size());
        let walk = self.walk(lanes)?;
        let count = walk.map_or(self.count(), |walk| walk.times * lanes);
        let used = if choice == Choice::SameBits {
            count.min(lanes)
        } else {
            count
        };
        let bits = self.dense(
            Access::Peek,
            "mask",
            DType::U8,
            tensors[3],
            used.div_ceil(8),
        )?;
        let bit = |index: usize| {
            if choice == Choice::SameBits {
                index % lanes
            } else {
                index
            }
        };

        // A lane is as written as its bit and the element that it takes.
        let sources = &tensors[1..if choice == Choice::Scalar { 2 } else { 3 }];
        let reach = |src: Local| walk.map_or(count * size, |_| src.bytes as usize);
        let mut unwritten = Vec::new();
        if self.memory.lacks(tensors[3], 0..used.div_ceil(8))
            || sources
                .iter()
                .any(|&src| self.memory.lacks(src, 0..reach(src)))
        {
            let offset =
                |place, index| walk.map_or(index * size, |walk| walk.offset(place, index, size));
            let runs = walk.map_or(
                Vec::from_iter(std::iter::once(
                    0..count.min(tensors[0].bytes as usize / size),
                )),
                |walk| walk.all_runs().collect(),
            );
            for index in runs.into_iter().flatten() {
                let byte = bit(index) / 8;
                // SAFETY: the mask was checked to have the bit.
                let which = usize::from(unsafe { *bits.add(byte) } >> (index % 8) & 1 == 0);
                let at = offset(1 + which, index);
                let taken = sources
                    .get(which)
                    .is_some_and(|&src| self.memory.lacks(src, at..at + size));
                if taken || self.memory.lacks(tensors[3], byte..byte + 1) {
                    unwritten.push(offset(0, index));
                }
            }
        }

        let bits = |first: usize| bits.wrapping_add(bit(first) / 8);
        let part = if choice == Choice::SameBits {
            lanes
        } else {
            usize::MAX
        };
        // SAFETY: each closure is handed what a `Run` promises, and the mask has a bit for each element.
        unsafe {
            if choice == Choice::Scalar {
                let mut splat = <Packed>::splat(scalar, size);
                self.each::<1>(|run| {
                    let b = (splat.start().cast_const(), 0);
                    simd::select(size, run.dst, bits(run.first), run.src[0], b, run.count);
                })?;
            } else {
                self.each_part::<2>(part, |run| {
                    let b = (run.src[1], LANES * size);
                    simd::select(size, run.dst, bits(run.first), run.src[0], b, run.count);
                })?;
            }
        }
        self.spoil(unwritten)
    }
}
