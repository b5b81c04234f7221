//! The shape of a copy to or from global memory, and the hardware's limits on it.

use super::footprint::Footprint;
use super::{Checked, DATA_BLOCK, Global};
use crate::DType;

const MAX_BURSTS: u64 = 4095;
pub(super) const BLOCK: u64 = DATA_BLOCK as u64;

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
    pub(super) fn footprint(&self, dtype: DType) -> Footprint {
        let first = Footprint::bytes(self.len).at(self.start.saturating_mul(dtype.size() as u64));
        first.repeated(self.count, self.len.saturating_add(self.global_gap))
    }

    /// The number and the length of the bursts, which are both 0 if their `footprint` is empty.
    #[inline(always)]
    pub(super) fn moved(&self, footprint: Footprint) -> (u64, u64) {
        match footprint.len {
            0 => (0, 0),
            _ => (self.count, self.len),
        }
    }

    /// The byte of the global tensor at which a burst of their checked `footprint` starts.
    #[inline(always)]
    pub(super) fn offset(&self, footprint: Footprint, burst: u64) -> usize {
        (footprint.start + burst * (self.len + self.global_gap)) as usize
    }

    /// Checks the hardware's limits, and that the copy lies in `tensor`.
    #[inline(always)]
    pub(super) fn check(&self, dtype: DType, tensor: &Global) -> Checked {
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
    pub(super) fn pitch(&self, len: u64) -> u64 {
        len.next_multiple_of(BLOCK) + u64::from(self.local_gap) * BLOCK
    }
}
