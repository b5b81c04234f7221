//! Copies between global memory and the unified buffer.

use std::ops::Range;

use super::bursts::{BLOCK, Bursts, Padding};
use super::check::Use;
use super::deferred::Load;
use super::footprint::Footprint;
use super::local::Operand;
use super::{
    Access, Checked, Core, DATA_BLOCK, Global, Local, Memory, Unit, Usage, atomic, opaque,
};
use crate::DType;

/// A tensor of this many bytes will not stay in the host's caches.
const BEYOND_CACHE: usize = 16 << 20;
/// A copy of this many bytes is likely to be followed by its neighbour.
const LONG_COPY: usize = 2 << 10;

impl Global {
    /// Whether a copy of this many bytes is part of a long pass over the host's memory.
    fn streams(&self, dtype: DType, bytes: usize) -> bool {
        bytes >= LONG_COPY && self.len as usize * dtype.size() >= BEYOND_CACHE
    }
}

/// Fills `parts` of a row with the element of `size` bytes at `filler`.
///
/// # Safety
/// `row` must be valid for the parts, each of at most two data blocks, and `filler` for 8 bytes.
#[inline(never)]
unsafe fn pad(row: *mut u8, parts: [Range<usize>; 2], filler: *const u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut word = u64::from_le_bytes(*filler.cast()) & u64::MAX >> (64 - 8 * size);
        for level in size.ilog2()..3 {
            word |= word << (8 << level);
        }
        let pattern = [word.to_le_bytes(); 2 * DATA_BLOCK / 8];
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            row.add(part.start)
                .copy_from(pattern.as_ptr().cast(), part.len());
        }
    }
}

impl Core {
    #[inline(always)]
    pub(super) fn declare_copy(
        &mut self,
        access: (Unit, Use),
        tensor: &Global,
        dtype: DType,
        footprint: Footprint,
    ) -> Checked {
        tensor.allows(access.1)?;
        if !self.settings.data_flow || tensor.usage == Usage::ReadOnly {
            return Ok(());
        }
        self.traffic.copy(
            &mut self.memory.order,
            self.memory.site,
            access,
            tensor,
            dtype,
            footprint,
        )
    }

    /// Without `DataCopyPad`, a store of less than a data block rewrites a whole one: that which ends
    /// with it, or else the tensor's first. It waits for the core's other work to do so.
    #[inline]
    pub(super) fn widen_store(
        &mut self,
        dtype: DType,
        dst: &Global,
        start: u64,
        end: u64,
    ) -> Checked {
        let size = dtype.size() as u64;
        if !(1..BLOCK).contains(&((end - start) * size)) || self.chip.has("DataCopyPad") {
            return Ok(());
        }
        let block =
            Footprint::bytes(BLOCK.min(dst.len * size)).at((end * size).saturating_sub(BLOCK));
        self.memory.order.barrier_all();
        self.declare_copy((Unit::Mte3, Use::Write), dst, dtype, block)?;
        self.memory.order.barrier_all();
        Ok(())
    }

    /// Refuses `DataCopyPad` on a chip that lacks it.
    pub(super) fn allow(&self, bursts: &Bursts, local: Local) -> Checked {
        self.memory.order.skip_without(local.memory().owner())?;
        if !bursts.is_plain && local.memory() != Memory::Ub {
            return Err(format!(
                "the padded copy does not reach {}; use the plain one",
                local.memory()
            ));
        }
        if bursts.is_plain || self.chip.has("DataCopyPad") {
            return Ok(());
        }
        Err(format!(
            "the {} has no padded copy (DataCopyPad); make this copy's rows, and the gaps between \
             them, multiples of {BLOCK} bytes",
            self.chip.model()
        ))
    }

    /// # Safety
    /// `src` must be valid for its length.
    #[inline(always)]
    pub(super) unsafe fn load(
        &mut self,
        dtype: DType,
        dst: Local,
        src: &Global,
        bursts: &Bursts,
        padding: &Padding,
    ) -> Checked {
        bursts.check(dtype, src)?;
        let (global, size) = (bursts.footprint(dtype), dtype.size() as u64);
        let [left, right] = [padding.left, padding.right].map(|count| count.saturating_mul(size));
        if left.max(right) > BLOCK || (size == 8 && padding.value != [0; 8]) {
            return Err(format!(
                "a load pads with at most {BLOCK} bytes on each side, not {left} and {right}, and a 64-bit type only with 0"
            ));
        }
        let (count, len) = bursts.moved(global);
        let (used, pitch) = (left + len + right, bursts.pitch(left + len + right));
        let row = used.next_multiple_of(BLOCK);
        let rows = |len| Footprint::bytes(len).repeated(count, pitch);
        let mut operand = Operand::new("destination", dtype, dst);
        operand.holds(rows(used))?;
        // The last data block is written whole, wherever the tensor ends.
        operand.round_up();
        let is_arbitrary = used > len && !padding.has_value;
        if is_arbitrary {
            self.memory
                .declare(Unit::Mte2, Access::Scratch, operand, rows(row))?;
            self.memory.mark_written(dst, rows(len).at(left));
        }
        let written = if is_arbitrary {
            Footprint::bytes(0)
        } else {
            rows(row)
        };
        let start = dst.offset as usize;
        let is_whole = count == 1 && len == row && dst.memory() == Memory::Ub;
        let whole = is_whole.then_some(start..start + len as usize);
        if let Some(whole) = whole.clone() {
            self.memory.deferred.discard(whole);
        }
        // The read comes first, so that whatever waits for the write has waited for both.
        if count > 0 {
            self.declare_copy((Unit::Mte2, Use::Read), src, dtype, global)?;
        }
        let to = self
            .memory
            .declare(Unit::Mte2, Access::Write, operand, written)?;
        if count == 0 {
            return Ok(());
        }

        let [size, left, len, row] = [size, left, len, row].map(|bytes| bytes as usize);
        let streams = count == 1 && src.streams(dtype, len);
        let deferred = &mut self.memory.deferred;
        if let Some(to) = whole
            && src.usage == Usage::ReadOnly
            && deferred.takes(len)
        {
            let from = src.address.wrapping_add(global.start as usize);
            // SAFETY: `declare` has checked and settled these bytes, and nothing writes the source.
            unsafe { deferred.push(Load { to, from, streams }) };
            return Ok(());
        }
        for burst in 0..count {
            // SAFETY: both sides were checked, with the padding.
            unsafe {
                let to = to.add((burst * pitch) as usize);
                let from = src.address.add(bursts.offset(global, burst));
                match streams {
                    true => deferred.streaming.load(to.add(left), from, len),
                    false => opaque::copy(to.add(left), from, len),
                }
                // With no padding asked for, the hardware fills up with the first element.
                let filler = if used > bursts.len {
                    padding.value.as_ptr()
                } else {
                    to
                };
                if row > len {
                    pad(to, [0..left, left + len..row], filler, size);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// `dst` must be valid for its length.
    #[inline(always)]
    pub(super) unsafe fn store(
        &mut self,
        dtype: DType,
        dst: &Global,
        src: Local,
        bursts: &Bursts,
    ) -> Checked {
        bursts.check(dtype, dst)?;
        let global = bursts.footprint(dtype);
        let (count, len) = bursts.moved(global);
        let (operand, pitch) = (Operand::new("source", dtype, src), bursts.pitch(len));
        let rows = |len| Footprint::bytes(len).repeated(count, pitch);
        let from = self
            .memory
            .declare(Unit::Mte3, Access::Peek, operand, rows(len))?;
        if count == 0 {
            return Ok(());
        }
        let needed = if bursts.is_scratch {
            1
        } else if bursts.is_plain && bursts.is_rounded {
            len - BLOCK + 1
        } else {
            len
        };
        self.memory
            .require_written(Unit::Mte3, operand, rows(needed))?;
        let op = self
            .atomic
            .map(|mode| atomic::check(mode, dtype, dst))
            .transpose()?;
        let plain = if dst.usage == Usage::Zeroed {
            Use::Zero
        } else {
            Use::Write
        };
        self.declare_copy(
            (Unit::Mte3, op.map_or(plain, Use::Atomic)),
            dst,
            dtype,
            global,
        )?;

        let len = len as usize;
        let streams = count == 1 && dst.streams(dtype, len);
        for burst in 0..count {
            // SAFETY: both sides were checked, and the block scheduler publishes streamed stores.
            unsafe {
                let from = from.add((burst * pitch) as usize);
                let to = dst.address.add(bursts.offset(global, burst));
                match op {
                    None if streams => self.memory.deferred.streaming.store(to, from, len),
                    None => opaque::copy(to, from, len),
                    Some(op) => atomic::combine(op, dtype, to, from, len),
                }
            }
        }
        Ok(())
    }
}
