//! Instructions that pick elements or data blocks out of a source.

use super::instruction::A310P;
use super::operand::ROLES;
use super::{Access, Checked, Issue, Packed, REPEAT, Repeats, Step, overlap};
use crate::DType;
use crate::aicore::DATA_BLOCK;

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
        let mut from = self.dense(Access::Peek, "source", dtype, src, 0)?;
        self.claim(Access::Peek, "source", dtype, src, span.clone())?;
        let place = |index| walk.map_or(index * size, |walk| walk.offset(0, index, size));
        // It can work in place on elements that stay within their data blocks.
        let stays = |(index, at)| place(index) / DATA_BLOCK == at / DATA_BLOCK;
        let mut before;
        if dst.offset == src.offset && moves().all(stays) {
            // SAFETY: the source was checked to reach that far.
            before = unsafe { std::slice::from_raw_parts(from, span.end) }.to_vec();
            from = before.as_mut_ptr();
        } else {
            let origin = src.offset as usize;
            overlap::apart(
                overlap::first(dst, extent),
                "source",
                origin + span.start..origin + span.end,
            )?;
        }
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
        let (times, [_, [block, step], [_, mask_step]]) = match self.issue.repeats {
            Some(&Repeats { times, strides, .. }) => (
                times as u16,
                strides.map(|pair| pair.map(|blocks| blocks as u16 as usize * DATA_BLOCK)),
            ),
            None => (1, [[DATA_BLOCK; 2]; 3]),
        };
        let Some(last) = usize::from(times).checked_sub(1).filter(|_| count > 0) else {
            return Ok(0);
        };
        let place = |lane: usize| {
            (lane * size / DATA_BLOCK)
                .saturating_mul(block)
                .saturating_add(lane * size % DATA_BLOCK)
        };
        // With a block stride of 0, the first block reaches furthest.
        let span = place(count - 1).max(place(count.min(DATA_BLOCK / size) - 1));
        let extent = span.saturating_add(last * step + size);
        let from = self.dense(Access::Peek, "source", dtype, src, extent / size)?;
        let mut picked = Vec::new();
        for repeat in 0..=last {
            let mut bits = std::ptr::null_mut();
            if pattern == 0 {
                let (at, len) = (repeat * mask_step, count.div_ceil(8));
                // The hardware takes the bits in words as wide as an element.
                self.dense(
                    Access::Peek,
                    "mask",
                    DType::U8,
                    mask,
                    at + len.next_multiple_of(size),
                )?;
                bits = self.claim(Access::Read, "mask", DType::U8, mask, at..at + len)?;
            }
            // With more than the destination holds, its claim fails.
            for first in (0..count).step_by(8) {
                if picked.len() * size > dst.bytes as usize && (last > 0 || block == 0) {
                    break;
                }
                let mut set = match pattern {
                    // SAFETY: the mask was checked to have a bit for each element.
                    0 => unsafe { *bits.add(first / 8) },
                    fixed => fixed,
                };
                set &= u8::MAX >> (first + 8).saturating_sub(count);
                let start = repeat * step + place(first);
                while set != 0 {
                    picked.push(start + set.trailing_zeros() as usize * size);
                    set &= set - 1;
                }
            }
        }
        let unwritten = match self.memory.lacks(src, 0..extent) {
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
            overlap::first(src, extent),
        )?;
        for (index, at) in picked.iter().enumerate() {
            // SAFETY: both were checked to hold the elements that were picked.
            unsafe { copy_element(to.add(index * size), from.add(*at), size) };
        }
        self.spoil(unwritten).map(|()| picked.len() as u64)
    }

    /// Each repeat takes 8 data blocks, each by a byte offset.
    pub(super) fn gather_blocks(&mut self) -> Checked {
        const BLOCKS: usize = REPEAT / DATA_BLOCK;
        self.has_one_type()?;
        let &Issue {
            dtype,
            tensors: [dst, src, offsets, ..],
            ..
        } = self.issue;
        let (walk, size) = (self.strided(self.lanes())?.unmasked(), dtype.size());
        let result = self.operand(&walk, 0, dtype)?;
        let table = self.dense(
            Access::Read,
            "offsets",
            DType::U32,
            offsets,
            BLOCKS * walk.times,
        )?;
        let (mut repeats, mut unwritten) = (vec![<Packed>::ZERO; walk.times], Vec::new());
        let blocks = repeats
            .iter_mut()
            .flat_map(|repeat| repeat.0.chunks_mut(DATA_BLOCK));
        for (index, block) in blocks.enumerate() {
            // SAFETY: there is an offset for each block.
            let at = unsafe { table.cast::<u32>().add(index).read_unaligned() } as usize;
            if !at.is_multiple_of(DATA_BLOCK) || at + DATA_BLOCK > src.bytes as usize {
                return Err(format!(
                    "offset {index} is {at}, which is not a data block of the source, a local tensor of \
                     {} bytes; offsets count bytes, and are multiples of {DATA_BLOCK}",
                    src.bytes
                ));
            }
            let start = self.dense(Access::Peek, "source", dtype, src, 0)?;
            self.claim(Access::Peek, "source", dtype, src, at..at + DATA_BLOCK)?;
            let read = src.offset as usize + at;
            overlap::apart(
                overlap::first(dst, result.extent),
                "source",
                read..read + DATA_BLOCK,
            )?;
            // SAFETY: the block was just claimed.
            unsafe { block.as_mut_ptr().copy_from(start.add(at), DATA_BLOCK) };
            if self.memory.lacks(src, at..at + DATA_BLOCK) {
                let to = walk.offset(0, index * DATA_BLOCK / size, size);
                let bytes = (0..DATA_BLOCK).step_by(size);
                unwritten.extend(self.unwritten(bytes.map(|byte| (src, at + byte, to + byte))));
            }
        }
        self.claim_lanes(&walk, &[(Access::Write, &result)])?;
        for (repeat, blocks) in repeats.iter_mut().enumerate() {
            // SAFETY: it is one of the walk's repeats.
            unsafe { result.unpack(repeat, blocks.start()) };
        }
        self.spoil(unwritten)
    }
}
