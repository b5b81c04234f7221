//! Instructions that pick elements or data blocks out of a source.

use super::instruction::A310P;
use super::operand::ROLES;
use super::walk::BLOCKS;
use super::{Access, Checked, Issue, Repeats, Step, overlap};
use crate::DType;
use crate::aicore::DATA_BLOCK;
use crate::simd;

/// Packs together the elements of 2 or 4 bytes that lie at these byte offsets, first to last.
///
/// # Safety
/// `src` must be valid for each, and `dst` for as many.
unsafe fn pick(dst: *mut u8, src: *const u8, offsets: &[u32], size: usize) {
    unsafe fn each<T>(dst: *mut T, src: *const u8, offsets: &[u32]) {
        for (index, &at) in offsets.iter().enumerate() {
            // SAFETY: as for `pick`.
            unsafe {
                dst.add(index)
                    .write(src.add(at as usize).cast::<T>().read())
            };
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            2 => each::<[u8; 2]>(dst.cast(), src, offsets),
            _ => each::<[u8; 4]>(dst.cast(), src, offsets),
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
        // SAFETY: the offsets were checked to have `count` elements.
        let read = |at| unsafe { table.cast::<u32>().add(at).read_unaligned() };
        // A lane that does not count takes the same element as the first that does.
        let filler = runs.iter().cloned().flatten().next().map_or(0, read);
        let mut picked = vec![filler; walk.map_or(count, |walk| walk.times * walk.lanes)];
        for run in &runs {
            let bytes = run.start * 4..run.end * 4;
            let from = self.claim(Access::Read, "offsets", DType::U32, offsets, bytes.clone())?;
            let to = picked[run.clone()].as_mut_ptr().cast::<u8>();
            // SAFETY: they were just claimed.
            unsafe { to.copy_from_nonoverlapping(from, bytes.len()) };
        }
        let (mut lowest, mut highest, mut bits) = (u32::MAX, 0, 0);
        simd::vectorized(
            #[inline(always)]
            || {
                (lowest, highest, bits) = picked.iter().fold((lowest, highest, bits), |all, &at| {
                    (
                        all.0.min(at),
                        all.1.max(at),
                        all.2 | at.wrapping_add(base as u32),
                    )
                })
            },
        );
        let span = match count {
            0 => 0..0,
            _ => base + lowest as usize..base + highest as usize + size,
        };
        let moves = || {
            runs.iter()
                .cloned()
                .flatten()
                .map(|index| (index, base + picked[index] as usize))
        };
        let is_stray =
            |offset: usize| offset & (size - 1) != 0 || offset + size > src.bytes as usize;
        if (bits as usize & (size - 1) != 0 || span.end > src.bytes as usize)
            && let Some((index, offset)) = moves().find(|&(_, offset)| is_stray(offset))
        {
            return Err(format!(
                "offset {index} is {offset}, which is not an element of the source, a local tensor of \
                 {} {dtype}; offsets count bytes, so multiply an index by {size}",
                src.bytes as usize / size
            ));
        }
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
        // SAFETY: each offset was checked, and the destination is the run's.
        self.each::<0>(|run| unsafe {
            pick(
                run.dst,
                from.wrapping_add(base),
                &picked[run.first..][..run.count],
                size,
            )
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
        let has_gaps = self.memory.lacks(src, 0..extent);
        let (mut packed, mut kept, mut unwritten) = (Vec::<u8>::new(), 0, Vec::new());
        for repeat in 0..=last {
            let mut bits = (&raw const pattern, 0);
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
                bits = (
                    self.claim(Access::Read, "mask", DType::U8, mask, at..at + len)?,
                    1,
                );
            }
            // With more than the destination holds, its claim fails.
            let room = if last > 0 || block == 0 {
                dst.bytes as usize / size
            } else {
                count
            };
            let Some(left) = room.checked_sub(kept) else {
                continue;
            };
            packed.resize((kept + count.min(left)) * size + DATA_BLOCK, 0);
            let (to, start) = (packed[kept * size..].as_mut_ptr(), repeat * step);
            // SAFETY: the source, whose data blocks lie whole in the buffer, and the mask were checked.
            let more =
                unsafe { simd::compress(size, (to, left), (from.add(start), block), bits, count) };
            if has_gaps {
                // SAFETY: the mask was checked to have a bit for each element.
                let is_set =
                    |lane: &usize| unsafe { *bits.0.add(lane / 8 * bits.1) } >> (lane % 8) & 1 == 1;
                let lanes = (kept..kept + more).zip((0..count).filter(is_set));
                let moves = lanes.map(|(index, lane)| (src, start + place(lane), index * size));
                unwritten.extend(self.unwritten(moves));
            }
            kept += more;
        }
        let to = self.dense(Access::Write, ROLES[0], dtype, dst, kept)?;
        overlap::in_step(
            overlap::first(dst, kept * size),
            "source",
            overlap::first(src, extent),
        )?;
        // SAFETY: both hold the elements that were kept.
        unsafe { to.copy_from_nonoverlapping(packed.as_ptr(), kept * size) };
        self.spoil(unwritten).map(|()| kept as u64)
    }

    /// Each repeat takes 8 data blocks, each by a byte offset.
    pub(super) fn gather_blocks(&mut self) -> Checked {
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
        // SAFETY: there is an offset for each block, and they start on a data block.
        let table = unsafe { std::slice::from_raw_parts(table.cast::<u32>(), BLOCKS * walk.times) }
            .to_vec();
        let (Some(&lowest), Some(&highest)) = (table.iter().min(), table.iter().max()) else {
            return Ok(());
        };
        let start = self.dense(Access::Peek, "source", dtype, src, 0)?;
        // A bit for each data block of the source, so that neighbours are claimed at once.
        let mut taken = vec![0u64; src.bytes as usize / DATA_BLOCK / 64 + 1];
        for (index, at) in table.iter().map(|&at| at as usize).enumerate() {
            if !at.is_multiple_of(DATA_BLOCK) || at + DATA_BLOCK > src.bytes as usize {
                return Err(format!(
                    "offset {index} is {at}, which is not a data block of the source, a local tensor of \
                     {} bytes; offsets count bytes, and are multiples of {DATA_BLOCK}",
                    src.bytes
                ));
            }
            let read = src.offset as usize + at;
            overlap::apart(
                overlap::first(dst, result.extent),
                "source",
                read..read + DATA_BLOCK,
            )?;
            taken[at / DATA_BLOCK / 64] |= 1 << (at / DATA_BLOCK % 64);
        }
        for (word, mut bits) in taken.into_iter().enumerate() {
            while bits != 0 {
                let first = bits.trailing_zeros();
                let end = first + (bits >> first).trailing_ones();
                let [from, to] = [first, end].map(|bit| (word * 64 + bit as usize) * DATA_BLOCK);
                self.claim(Access::Peek, "source", dtype, src, from..to)?;
                bits &= u64::MAX.unbounded_shl(end);
            }
        }
        let mut unwritten = Vec::new();
        if self
            .memory
            .lacks(src, lowest as usize..highest as usize + DATA_BLOCK)
        {
            for (index, at) in table.iter().map(|&at| at as usize).enumerate() {
                if self.memory.lacks(src, at..at + DATA_BLOCK) {
                    let to = walk.offset(0, index * DATA_BLOCK / size, size);
                    let bytes = (0..DATA_BLOCK).step_by(size);
                    unwritten.extend(self.unwritten(bytes.map(|byte| (src, at + byte, to + byte))));
                }
            }
        }
        self.claim_lanes(&walk, &[(Access::Write, &result)])?;
        for (index, at) in table.into_iter().enumerate() {
            let to = result
                .at(index / BLOCKS)
                .wrapping_add(index % BLOCKS * result.block);
            // SAFETY: both data blocks were claimed, and they are apart.
            unsafe { to.copy_from_nonoverlapping(start.add(at as usize), DATA_BLOCK) };
        }
        self.spoil(unwritten)
    }
}
