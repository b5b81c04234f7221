//! Instructions that move elements about, or make them from their index.

use super::instruction::A310P;
use super::operand::ROLES;
use super::{Access, Checked, Issue, LISTED, Packed, REPEAT, Step, overlap};
use crate::DType;
use crate::aicore::DATA_BLOCK;
use crate::simd::{self, BinaryOp, Rounding};

/// Copies an element of 2 or 4 bytes.
///
/// # Safety
/// Both must be valid for it.
#[inline]
unsafe fn copy_element(dst: *mut u8, src: *const u8, size: usize) {
    // SAFETY: the caller's promise. A length that is known saves a call.
    unsafe {
        match size {
            2 => dst.copy_from(src, 2),
            _ => dst.copy_from(src, 4),
        }
    }
}

impl Step<'_> {
    /// As on a card, each block and then each repeat is the one before plus a step. That shows once a
    /// float runs out of digits.
    pub(super) fn indices(&mut self) -> Checked {
        self.has_one_type()?;
        let &Issue {
            dtype, ref scalar, ..
        } = self.issue;
        let (lanes, size) = (self.lanes(), dtype.size());
        let add = simd::binary(BinaryOp::Add, dtype).expect(LISTED);
        let convert = simd::cast(dtype, DType::U8, Rounding::NearestEven);
        let direct = if self.issue.repeats.is_some() {
            lanes
        } else {
            DATA_BLOCK / size
        };
        let naturals: [u8; REPEAT / 2 + 1] = std::array::from_fn(|index| index as u8);
        let (mut numbers, mut current) = (Packed::<{ REPEAT + 4 }>::ZERO, <Packed>::ZERO);
        let (numbers, current) = (numbers.start(), current.start());
        // SAFETY: `numbers` holds 0 to `lanes`, and `current` a repeat, which is all that a `Run` has.
        unsafe {
            convert.run(numbers, naturals.as_ptr(), lanes + 1);
            add.run_scalar(current, numbers, scalar.as_ptr(), direct);
            for at in (direct..lanes).step_by(direct) {
                let before = current.add((at - direct) * size);
                add.run_scalar(
                    current.add(at * size),
                    before,
                    numbers.add(direct * size),
                    direct,
                );
            }
            self.each_repeat::<0>(|run| {
                run.dst.copy_from(current, run.count * size);
                add.run_scalar(current, current, numbers.add(lanes * size), lanes);
            })
        }
    }

    /// The scalar is a byte offset that is added to all the others.
    pub(super) fn gather(&mut self) -> Checked {
        self.has_one_type()?;
        let &Issue {
            dtype,
            tensors: [dst, src, offsets, ..],
            scalar,
            ..
        } = self.issue;
        let (walk, size) = (self.walk(self.lanes())?, dtype.size());
        let base = u32::from_ne_bytes([scalar[0], scalar[1], scalar[2], scalar[3]]) as usize;
        let (runs, extent) = match walk {
            None => (
                Vec::from_iter(std::iter::once(0..self.count())),
                self.count() * size,
            ),
            Some(walk) => (
                walk.all_runs().collect(),
                self.operand(&walk, 0, dtype)?.extent,
            ),
        };
        let count = runs.last().map_or(0, |run| run.end);
        let table = self.dense(Access::Peek, "offsets", DType::U32, offsets, count)?;
        let mut picked = Vec::with_capacity(count);
        for run in &runs {
            self.claim(
                Access::Read,
                "offsets",
                DType::U32,
                offsets,
                run.start * 4..run.end * 4,
            )?;
            // SAFETY: the offsets were checked to have `count` elements.
            let read = |at| unsafe { table.cast::<u32>().add(at).read_unaligned() };
            picked.extend(run.clone().map(|at| base + read(at) as usize));
        }
        let moves = || runs.iter().cloned().flatten().zip(picked.iter().copied());
        let is_stray =
            |offset: usize| (offset & (size - 1) != 0) | (offset + size > src.bytes as usize);
        if let Some((index, offset)) = moves().find(|&(_, offset)| is_stray(offset)) {
            return Err(format!(
                "offset {index} is {offset}, which is not an element of the source, a local tensor of \
                 {} {dtype}; offsets count bytes, so multiply an index by {size}",
                src.bytes as usize / size
            ));
        }
        let ends = picked.iter().min().zip(picked.iter().max());
        let span = ends.map_or(0..0, |(&lowest, highest)| lowest..highest + size);
        let from = self.dense(Access::Peek, "source", dtype, src, 0)?;
        self.claim(Access::Peek, "source", dtype, src, span.clone())?;
        let origin = src.offset as usize;
        overlap::apart(
            overlap::first(dst, extent),
            "source",
            origin + span.start..origin + span.end,
        )?;

        let place = |index| walk.map_or(index * size, |walk| walk.offset(0, index, size));
        let unwritten = match self.memory.lacks(src, span) {
            true => self.unwritten(moves().map(|(index, at)| (src, at, place(index)))),
            false => Vec::new(),
        };
        let mut rest = moves().peekable();
        self.each::<0>(|run| {
            while let Some((index, at)) = rest.next_if(|(index, _)| *index < run.first + run.count)
            {
                // SAFETY: the lane is one of the run's, and its offset was checked.
                unsafe {
                    copy_element(run.dst.add((index - run.first) * size), from.add(at), size)
                };
            }
        })?;
        self.spoil(unwritten)
    }

    /// Packs the elements whose bit is set, and gives their number. Modes 1 to 7 are fixed patterns.
    pub(super) fn gather_mask(&mut self) -> Checked<u64> {
        self.has_one_type()?;
        let &Issue {
            dtype,
            tensors: [dst, src, mask, ..],
            ..
        } = self.issue;
        let (count, size) = (self.count(), dtype.size());
        let patterns = [0, 0x55, 0xaa, 0x11, 0x22, 0x44, 0x88, 0xff];
        let pattern: u8 = super::mode(
            &patterns[..8 - usize::from(self.chip.arch == A310P)],
            self.issue,
        )?;
        let from = self.dense(Access::Peek, "source", dtype, src, count)?;
        let bits = match pattern {
            0 => {
                // The hardware takes the bits in words as wide as an element.
                self.dense(
                    Access::Peek,
                    "mask",
                    DType::U8,
                    mask,
                    count.div_ceil(8).next_multiple_of(size),
                )?;
                self.dense(Access::Read, "mask", DType::U8, mask, count.div_ceil(8))?
            }
            _ => std::ptr::null_mut(),
        };
        let mut picked = Vec::with_capacity(count);
        for first in (0..count).step_by(8) {
            let mut set = match pattern {
                // SAFETY: the mask was checked to have a bit for each element.
                0 => unsafe { *bits.add(first / 8) },
                fixed => fixed,
            };
            set &= u8::MAX >> (first + 8).saturating_sub(count);
            while set != 0 {
                picked.push((first + set.trailing_zeros() as usize) * size);
                set &= set - 1;
            }
        }
        let unwritten = match self.memory.lacks(src, 0..count * size) {
            true => self.unwritten(
                (0..)
                    .zip(&picked)
                    .map(|(index, &at)| (src, at, index * size)),
            ),
            false => Vec::new(),
        };
        let to = self.dense(Access::Write, ROLES[0], dtype, dst, picked.len())?;
        overlap::in_step(
            overlap::first(dst, picked.len() * size),
            "source",
            overlap::first(src, count * size),
        )?;
        for (index, at) in picked.iter().enumerate() {
            // SAFETY: the source has `count` elements, and the destination those that were picked.
            unsafe { copy_element(to.add(index * size), from.add(*at), size) };
        }
        self.spoil(unwritten).map(|()| picked.len() as u64)
    }

    /// Each repeat spreads 8 elements over a data block each.
    pub(super) fn broadcast(&mut self) -> Checked {
        self.has_one_type()?;
        let &Issue { dtype, tensors, .. } = self.issue;
        let (walk, size) = (self.strided(self.lanes())?.unmasked(), dtype.size());
        let dst = self.operand(&walk, 0, dtype)?;
        let from = self.dense(Access::Lanes, "source", dtype, tensors[1], 8 * walk.times)?;
        overlap::apart(
            overlap::first(tensors[0], dst.extent),
            "source",
            overlap::first(tensors[1], 8 * walk.times * size),
        )?;
        self.claim_lanes(&walk, &[(Access::Write, &dst)])?;
        for repeat in 0..walk.times {
            let mut blocks = [[0u32; DATA_BLOCK / 4]; 8];
            // SAFETY: the source was checked to have 8 elements for each of the walk's repeats.
            unsafe {
                for (index, block) in blocks.iter_mut().enumerate() {
                    let element = from.add((8 * repeat + index) * size);
                    block.fill(match size {
                        2 => u32::from(element.cast::<u16>().read_unaligned()) * 0x0001_0001,
                        _ => element.cast::<u32>().read_unaligned(),
                    });
                }
                dst.unpack(repeat, blocks.as_ptr().cast());
            }
        }
        Ok(())
    }

    pub(super) fn transpose(&mut self) -> Checked {
        type Square = [[u16; 16]; 16];
        self.has_one_type()?;
        let &Issue {
            dtype,
            tensors: [dst, src, ..],
            ..
        } = self.issue;
        let from = self.dense(Access::Peek, "source", dtype, src, 16 * 16)?;
        if dst.offset != src.offset {
            overlap::apart(
                overlap::first(dst, size_of::<Square>()),
                "source",
                overlap::first(src, size_of::<Square>()),
            )?;
        }
        let unwritten = match self.memory.lacks(src, 0..size_of::<Square>()) {
            true => {
                self.unwritten((0..16 * 16).map(|at| (src, at % 16 * 32 + at / 16 * 2, at * 2)))
            }
            false => Vec::new(),
        };
        let to = self.dense(Access::Write, ROLES[0], dtype, dst, 16 * 16)?;
        // SAFETY: both were checked to hold a square.
        unsafe {
            let rows = from.cast::<Square>().read_unaligned();
            let columns: Square = std::array::from_fn(|column| rows.map(|row| row[column]));
            to.cast::<Square>().write_unaligned(columns);
        }
        self.spoil(unwritten)
    }
}
