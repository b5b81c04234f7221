//! Instructions that move elements about, or make them from their index.

use std::ops::Range;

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
        let (lanes, size) = (self.lanes(), dtype.size());
        let base = u32::from_ne_bytes([scalar[0], scalar[1], scalar[2], scalar[3]]) as usize;
        // The lanes that count, as runs of indices into the offsets.
        let (runs, extent) = match self.walk(lanes)? {
            None => (
                Vec::from_iter(std::iter::once(0..self.count())),
                self.count() * size,
            ),
            Some(walk) => {
                let shifted = |first| {
                    walk.runs()
                        .map(move |run| first + run.start..first + run.end)
                };
                let runs = (0..walk.times).flat_map(|repeat| shifted(repeat * lanes));
                (runs.collect(), self.operand(&walk, 0, dtype)?.extent)
            }
        };
        let count = runs.last().map_or(0, |run| run.end);
        let table = self
            .dense(Access::Peek, "offsets", DType::U32, offsets, count)?
            .cast::<u32>();
        let from = self.dense(Access::Peek, "source", dtype, src, 0)?;
        let (written, mut gathered) = (overlap::first(dst, extent), vec![0; count * size]);
        let mut picked = Vec::with_capacity(count);
        for run in &runs {
            self.claim(
                Access::Read,
                "offsets",
                DType::U32,
                offsets,
                run.start * 4..run.end * 4,
            )?;
            for index in run.clone() {
                // SAFETY: the offsets were checked to have `count` elements.
                let offset = base + unsafe { table.add(index).read_unaligned() } as usize;
                if !offset.is_multiple_of(size) || offset + size > src.bytes as usize {
                    return Err(format!(
                        "offset {index} is {offset}, which is not an element of the source, a local tensor \
                         of {} {dtype}; offsets count bytes, so multiply an index by {size}",
                        src.bytes as usize / size
                    ));
                }
                picked.push(offset);
                // SAFETY: the offset was just checked.
                unsafe {
                    copy_element(
                        gathered[index * size..].as_mut_ptr(),
                        from.add(offset),
                        size,
                    )
                };
            }
        }
        let (span, origin) = (self.claim_picked(&picked)?, src.offset as usize);
        overlap::apart(written, "source", origin + span.start..origin + span.end)?;
        // SAFETY: a `Run` ends at the last lane that counts, which is the last of `gathered`.
        self.each::<0>(|run| unsafe {
            run.dst
                .copy_from(gathered[run.first * size..].as_ptr(), run.count * size)
        })
    }

    /// Claims the source's elements at these byte offsets, and gives the bytes that they span. Only if
    /// some of those may not be read does it look at each.
    fn claim_picked(&mut self, picked: &[usize]) -> Checked<Range<usize>> {
        let &Issue {
            dtype,
            tensors: [_, src, ..],
            ..
        } = self.issue;
        let ends = picked.iter().min().zip(picked.iter().max());
        let span = ends.map_or(0..0, |(&lowest, highest)| lowest..highest + dtype.size());
        if self
            .claim(Access::Read, "source", dtype, src, span.clone())
            .is_err()
        {
            for &at in picked {
                self.claim(Access::Read, "source", dtype, src, at..at + dtype.size())?;
            }
        }
        Ok(span)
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
            // SAFETY: the mask was checked to have a bit for each element.
            let mut set = if pattern == 0 {
                unsafe { *bits.add(first / 8) }
            } else {
                pattern
            };
            set &= u8::MAX >> (first + 8).saturating_sub(count);
            while set != 0 {
                picked.push((first + set.trailing_zeros() as usize) * size);
                set &= set - 1;
            }
        }
        self.claim_picked(&picked)?;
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
        Ok(picked.len() as u64)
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
        // A matrix at a ragged edge has rows or columns that were never written.
        let from = self.dense(Access::Peek, "source", dtype, src, 16 * 16)?;
        if dst.offset != src.offset {
            overlap::apart(
                overlap::first(dst, size_of::<Square>()),
                "source",
                overlap::first(src, size_of::<Square>()),
            )?;
        }
        let to = self.dense(Access::Write, ROLES[0], dtype, dst, 16 * 16)?;
        // SAFETY: both were checked to hold a square.
        unsafe {
            let rows = from.cast::<Square>().read_unaligned();
            let columns: Square = std::array::from_fn(|column| rows.map(|row| row[column]));
            to.cast::<Square>().write_unaligned(columns);
        }
        Ok(())
    }
}
