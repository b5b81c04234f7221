//! Padded copies between global memory and the unified buffer.

use super::footprint::Footprint;
use super::local::Operand;
use super::{Access, Checked, Core, DATA_BLOCK, Global, Local, Unit, opaque};
use crate::DType;

/// A tensor of this many bytes will not stay in the host's caches.
const BEYOND_CACHE: usize = 16 << 20;
/// A copy of this many bytes is likely to be followed by its neighbour.
const LONG_COPY: usize = 2 << 10;

impl Global {
    /// The address of the elements from `start` up to `end`.
    #[inline]
    fn range(&self, dtype: DType, start: u64, end: u64) -> Checked<*mut u8> {
        if start > end || end > self.len {
            return Err(self.out_of_bounds(dtype, start, end));
        }
        Ok(self.address.wrapping_add(start as usize * dtype.size()))
    }

    /// Whether a copy of this many bytes is part of a long pass over the host's memory.
    fn streams(&self, dtype: DType, bytes: usize) -> bool {
        bytes >= LONG_COPY && self.len as usize * dtype.size() >= BEYOND_CACHE
    }

    #[cold]
    fn out_of_bounds(&self, dtype: DType, start: u64, end: u64) -> String {
        let name = match self.name.to_string() {
            name if name.is_empty() => "a global tensor".to_owned(),
            name => format!("`{name}`"),
        };
        format!(
            "elements {start}..{end} are out of bounds of {name}, which has {} {dtype}",
            self.len
        )
    }

    /// # Safety
    /// `self` must be valid for its length.
    pub(super) unsafe fn read(&self, dtype: DType, index: u64, value: &mut [u8; 8]) -> Checked {
        let src = self.range(dtype, index, index.wrapping_add(1))?;
        // SAFETY: the element is in bounds, and none is longer than `value`.
        unsafe { opaque::copy(value.as_mut_ptr(), src, dtype.size()) };
        Ok(())
    }
}

impl Core {
    /// # Safety
    /// `src` must be valid for its length.
    pub(super) unsafe fn copy_in(
        &mut self,
        dtype: DType,
        dst: Local,
        src: &Global,
        start: u64,
        end: u64,
    ) -> Checked {
        let from = src.range(dtype, start, end)?;
        let to = self.memory.declare(
            Unit::Mte2,
            Access::Write,
            Operand::new("destination", dtype, dst),
            Footprint::elements(dtype, end - start),
        )?;
        let (size, bytes) = (dtype.size(), (end - start) as usize * dtype.size());
        let copy = if src.streams(dtype, bytes) {
            opaque::stream_in
        } else {
            opaque::copy
        };
        // SAFETY: both runs were checked. The unified buffer is whole data blocks, and the
        // destination starts on one, so the padding is inside it too.
        unsafe {
            copy(to, from, bytes);
            // The hardware fills the last data block with the first element.
            for at in bytes..bytes.next_multiple_of(DATA_BLOCK) {
                *to.add(at) = *to.add(at & (size - 1));
            }
        }
        Ok(())
    }

    /// # Safety
    /// `dst` must be valid for its length.
    pub(super) unsafe fn copy_out(
        &mut self,
        dtype: DType,
        dst: &Global,
        src: Local,
        start: u64,
        end: u64,
    ) -> Checked {
        let to = dst.range(dtype, start, end)?;
        let from = self.memory.declare(
            Unit::Mte3,
            Access::Read,
            Operand::new("source", dtype, src),
            Footprint::elements(dtype, end - start),
        )?;
        let bytes = (end - start) as usize * dtype.size();
        let copy = if dst.streams(dtype, bytes) {
            opaque::stream_out
        } else {
            opaque::copy
        };
        // SAFETY: both runs were checked, and the block scheduler publishes streamed stores.
        unsafe { copy(to, from, bytes) };
        Ok(())
    }
}
