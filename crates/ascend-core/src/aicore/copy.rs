//! Copies between global memory and the unified buffer, and the scalar unit's use of global memory.

use std::ops::Range;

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
const MAX_BURSTS: u64 = 4095;
const BLOCK: u64 = DATA_BLOCK as u64;

/// The shape of a copy. In the unified buffer, each burst starts on a data block.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Bursts {
    /// The first element in global memory.
    pub start: u64,
    /// The number of bursts.
    pub count: u64,
    /// The bytes of each.
    pub len: u64,
    /// The bytes between two bursts in global memory.
    pub global_gap: u64,
    /// The data blocks between two bursts in the unified buffer.
    pub local_gap: u32,
    /// Whether this is `DataCopy`, which moves whole data blocks, and not `DataCopyPad`.
    pub is_plain: bool,
    /// Whether a store's last data block may be partly unwritten, as C++ that rounds up leaves it.
    pub is_rounded: bool,
    /// Whether a store goes to a workspace, where kernels keep records that they fill only in part.
    pub is_scratch: bool,
}

/// What a load puts before and after each burst.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Padding {
    /// The elements before it.
    pub left: u64,
    /// The elements after it. More follow, up to the end of the data block.
    pub right: u64,
    /// Their value, in the first bytes.
    pub value: [u8; 8],
    /// Whether they get that value, or are arbitrary.
    pub has_value: bool,
}

impl Bursts {
    /// One burst of any length.
    #[inline]
    pub(super) fn single(dtype: DType, start: u64, end: u64) -> Self {
        let len = end.wrapping_sub(start).saturating_mul(dtype.size() as u64);
        Self {
            start,
            count: 1,
            len,
            ..Self::default()
        }
    }

    /// The copy's side in global memory.
    #[inline(always)]
    fn footprint(&self, dtype: DType) -> Footprint {
        let first = Footprint::bytes(self.len).at(self.start.saturating_mul(dtype.size() as u64));
        first.repeated(self.count, self.len.saturating_add(self.global_gap))
    }

    /// Checks the hardware's limits, and that the copy lies in `tensor`.
    #[inline(always)]
    fn check(&self, dtype: DType, tensor: &Global) -> Checked {
        let size = dtype.size() as u64;
        let end = (self.footprint(dtype).end() >> size.trailing_zeros()).max(self.start);
        tensor.holds(dtype, self.start, end)?;
        let unit = if self.is_plain { BLOCK } else { size };
        if self.count > MAX_BURSTS
            || self.global_gap > u32::MAX.into()
            || (self.len | self.global_gap) & (unit - 1) != 0
        {
            return Err(self.refusal(dtype));
        }
        Ok(())
    }

    #[cold]
    fn refusal(&self, dtype: DType) -> String {
        let Self {
            count,
            len,
            global_gap: gap,
            ..
        } = *self;
        if count > MAX_BURSTS {
            format!("a copy has at most {MAX_BURSTS} rows, not {count}; split it")
        } else if gap > u32::MAX.into() {
            format!("a copy's rows are less than 4 GiB apart, not {gap} bytes; copy each by itself")
        } else if self.is_plain {
            format!(
                "a plain copy moves whole data blocks of {BLOCK} bytes, so of these {len} bytes a card \
                 would silently copy {}; use the padded copy: `load` or `store` (DataCopyPad)",
                len / BLOCK * BLOCK
            )
        } else {
            format!("rows of {len} bytes, {gap} apart, are not whole elements of {dtype}")
        }
    }

    /// The distance in the unified buffer between bursts that take `len` bytes there.
    #[inline]
    fn pitch(&self, len: u64) -> u64 {
        len.next_multiple_of(BLOCK) + u64::from(self.local_gap) * BLOCK
    }
}

impl Global {
    /// Whether a copy of this many bytes is part of a long pass over the host's memory.
    fn streams(&self, dtype: DType, bytes: usize) -> bool {
        bytes >= LONG_COPY && self.len as usize * dtype.size() >= BEYOND_CACHE
    }

    /// What a fault calls it.
    pub(super) fn label(&self) -> String {
        match self.name.to_string() {
            name if name.is_empty() => "a global tensor".to_owned(),
            name => format!("`{name}`"),
        }
    }

    /// Checks that it has the elements from `start` up to `end`.
    #[inline]
    pub(super) fn holds(&self, dtype: DType, start: u64, end: u64) -> Checked {
        if start > end || end > self.len {
            return Err(self.out_of_bounds(dtype, start, end));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn allows(&self, kind: Use) -> Checked {
        match self.usage == Usage::ReadOnly && kind != Use::Read {
            true => Err(self.read_only()),
            false => Ok(()),
        }
    }

    #[cold]
    fn read_only(&self) -> String {
        format!(
            "this writes {}, which is declared as `In`; declare it as `InOut` or `Out`",
            self.label()
        )
    }

    #[cold]
    fn out_of_bounds(&self, dtype: DType, start: u64, end: u64) -> String {
        let (name, len) = (self.label(), self.len);
        format!("elements {start}..{end} are out of bounds of {name}, which has {len} {dtype}")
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
        let (count, len) = if global.len == 0 {
            (0, 0)
        } else {
            (bursts.count, bursts.len)
        };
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
                let from = src
                    .address
                    .add((global.start + burst * (bursts.len + bursts.global_gap)) as usize);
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
        let (count, len) = if global.len == 0 {
            (0, 0)
        } else {
            (bursts.count, bursts.len)
        };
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
                let to = dst
                    .address
                    .add((global.start + burst * (bursts.len + bursts.global_gap)) as usize);
                match op {
                    None if streams => self.memory.deferred.streaming.store(to, from, len),
                    None => opaque::copy(to, from, len),
                    Some(op) => atomic::combine(op, dtype, to, from, len),
                }
            }
        }
        Ok(())
    }

    /// The address of an element that the scalar unit uses.
    #[inline]
    fn scalar(&mut self, kind: Use, dtype: DType, tensor: &Global, index: u64) -> Checked<*mut u8> {
        tensor.holds(dtype, index, index.wrapping_add(1))?;
        tensor.allows(kind)?;
        let at = index * dtype.size() as u64;
        self.memory.steps += super::local::INSTRUCTION_STEPS;
        if self.settings.data_flow && tensor.usage != Usage::ReadOnly {
            self.traffic.scalar(
                &mut self.memory.order,
                self.memory.site,
                kind,
                tensor,
                dtype,
                at,
            )?;
        }
        Ok(tensor.address.wrapping_add(at as usize))
    }

    /// # Safety
    /// `src` must be valid for its length.
    pub(super) unsafe fn read_global(
        &mut self,
        dtype: DType,
        src: &Global,
        index: u64,
        value: &mut [u8; 8],
    ) -> Checked {
        let from = self.scalar(Use::Read, dtype, src, index)?;
        // SAFETY: the element is in bounds, and none is longer than `value`.
        let mut read = || unsafe { opaque::copy(value.as_mut_ptr(), from, dtype.size()) };
        if src.usage == Usage::Uncached {
            return self.read_directly(from.addr() as u64, read);
        }
        read();
        Ok(())
    }

    /// # Safety
    /// `dst` must be valid for its length.
    pub(super) unsafe fn write_global(
        &mut self,
        dtype: DType,
        dst: &Global,
        index: u64,
        value: &[u8; 8],
    ) -> Checked {
        let to = self.scalar(Use::Write, dtype, dst, index)?;
        // SAFETY: the element is in bounds, and none is longer than `value`.
        let write = || unsafe { opaque::copy(to, value.as_ptr(), dtype.size()) };
        match dst.usage {
            Usage::Uncached => self.write_directly(to.addr() as u64, write),
            _ => write(),
        }
        Ok(())
    }
}
