//! Host memory that stands in for device or pinned memory.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

use memmap2::MmapMut;

/// CANN's alignment of every allocation.
const ALIGN: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// From this size on, memory comes straight from the system, and returns to it when freed.
const MAP_FROM: usize = 128 << 10;
/// What small blocks start out holding, so that a missing write shows: NaN in every float type.
const JUNK: u8 = 0xFF;

/// Initialised bytes that are reached through raw pointers alone.
pub(super) struct Pages {
    start: NonNull<u8>,
    owner: Owner,
}

enum Owner {
    Heap(Layout),
    Map { _map: MmapMut },
}

// SAFETY: `Pages` owns its memory and never reads or writes it after `new`.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    /// Gives `None` if the host has too little memory.
    pub(super) fn new(len: usize) -> Option<Self> {
        if len >= MAP_FROM {
            return Self::map(len);
        }
        let layout = Layout::from_size_align(len.max(1), ALIGN).ok()?;
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc(layout) })?;
        // SAFETY: these bytes were just allocated.
        unsafe { start.write_bytes(JUNK, len) };
        let owner = Owner::Heap(layout);
        Some(Self { start, owner })
    }

    fn map(len: usize) -> Option<Self> {
        // Huge pages make the first touch ten times as quick, but must start at their own size.
        let align = if len >= HUGE_PAGE { HUGE_PAGE } else { ALIGN };
        let mut map = MmapMut::map_anon(len.checked_add(align)?).ok()?;
        let skip = map.as_ptr().align_offset(align);
        #[cfg(target_os = "linux")]
        if align == HUGE_PAGE {
            // Only advice: small pages work too.
            let _ = map.advise_range(memmap2::Advice::HugePage, skip, len);
        }
        let start = NonNull::new(map.as_mut_ptr().wrapping_add(skip))?;
        let owner = Owner::Map { _map: map };
        Some(Self { start, owner })
    }

    pub(super) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Owner::Heap(layout) = self.owner {
            // SAFETY: `start` came from `alloc` with this layout.
            unsafe { dealloc(self.start.as_ptr(), layout) };
        }
    }
}
