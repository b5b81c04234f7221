//! Loads whose bytes have not been moved yet.
//!
//! Nothing changes a read-only tensor during a launch. So an instruction that only streams through
//! what was loaded from one can read it where it lies, which halves the host's memory traffic. Any
//! other use of the buffer makes the copy first, so a kernel cannot tell the difference.

use std::ops::Range;

use super::opaque::{self, Streaming};

/// A shorter copy costs less than keeping track of it.
const SHORTEST: usize = 1 << 10;
/// Each use of the buffer looks at this many loads at most.
const MOST: usize = 8;

/// A copy to the unified buffer.
pub(super) struct Load {
    /// Where it goes, counted from the buffer's start.
    pub(super) to: Range<usize>,
    pub(super) from: *const u8,
    /// Whether it is part of a long pass over the host's memory.
    pub(super) streams: bool,
}

/// Disjoint loads, each from memory that stays valid and unchanged until [`Self::clear`].
#[derive(Default)]
pub(super) struct Deferred {
    loads: Vec<Load>,
    /// Whether the block has a pointer into the buffer, so that no load may wait.
    has_ended: bool,
    pub(super) streaming: Streaming,
}

impl Deferred {
    /// Whether a load of this many bytes may wait.
    #[inline]
    pub(super) fn takes(&self, bytes: usize) -> bool {
        bytes >= SHORTEST && self.loads.len() < MOST && !self.has_ended
    }

    /// # Safety
    /// `load` must go to bytes of the buffer that are settled, and its source must stay valid and
    /// unchanged until the block ends.
    #[inline]
    pub(super) unsafe fn push(&mut self, load: Load) {
        if load.streams {
            self.streaming.expect(load.from.addr() + load.to.len());
        }
        self.loads.push(load);
    }

    /// Where the buffer's `bytes` really lie, if one load has them all.
    #[inline(always)]
    pub(super) fn find(&self, bytes: Range<usize>) -> Option<*const u8> {
        let mut loads = self.loads.iter();
        let load = loads.find(|load| load.to.start <= bytes.start && bytes.end <= load.to.end)?;
        Some(load.from.wrapping_add(bytes.start - load.to.start))
    }

    /// Forgets the loads within `bytes`, which are about to be overwritten.
    #[inline]
    pub(super) fn discard(&mut self, bytes: Range<usize>) {
        self.loads
            .retain(|load| load.to.start < bytes.start || bytes.end < load.to.end);
    }

    /// The index of a load that goes to any of `bytes`.
    #[inline(always)]
    pub(super) fn waiting(&self, bytes: Range<usize>) -> Option<usize> {
        let meets = |load: &Load| load.to.start < bytes.end && bytes.start < load.to.end;
        self.loads.iter().position(meets)
    }

    /// Makes the copies that go to any of `bytes`.
    ///
    /// # Safety
    /// `buffer` must be the start of the unified buffer.
    #[inline(always)]
    pub(super) unsafe fn settle(&mut self, buffer: *mut u8, bytes: Range<usize>) {
        while let Some(index) = self.waiting(bytes.clone()) {
            // SAFETY: the caller's promise.
            unsafe { self.copy(buffer, index) }
        }
    }

    /// Makes all copies, and takes no more in this block.
    ///
    /// # Safety
    /// As for [`Self::settle`].
    pub(super) unsafe fn end(&mut self, buffer: *mut u8) {
        self.has_ended = true;
        // SAFETY: the caller's promise.
        unsafe { self.settle(buffer, 0..usize::MAX) }
    }

    /// # Safety
    /// As for [`Self::settle`].
    #[inline(never)]
    unsafe fn copy(&mut self, buffer: *mut u8, index: usize) {
        let Load { to, from, streams } = self.loads.swap_remove(index);
        // SAFETY: the promises of `push` and of the caller.
        unsafe {
            match streams {
                true => self.streaming.load(buffer.add(to.start), from, to.len()),
                false => opaque::copy(buffer.add(to.start), from, to.len()),
            }
        }
    }

    /// Ends a block. The next one finds any bytes in the buffer, so no copy is made.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.loads.clear();
        self.has_ended = false;
    }
}
