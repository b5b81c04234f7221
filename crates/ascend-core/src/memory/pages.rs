//! Host memory that stands in for device or pinned memory.

use std::alloc::{Layout, alloc, dealloc};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, Weak};

use memmap2::{MmapMut, MmapRaw};

use crate::sync::lock;

/// CANN's alignment of every allocation.
const ALIGN: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// From this size on, memory comes straight from the system, and returns to it when freed.
const MAP_FROM: usize = 128 << 10;
/// The size of a mapping whose huge pages several blocks share. Each has a quarter of it at most.
const SHARED: usize = 64 << 20;
/// No system that has these mappings has larger small pages.
const PAGE: usize = if cfg!(target_arch = "x86_64") {
    4 << 10
} else {
    64 << 10
};
/// What small blocks start out holding, so that a missing write shows: NaN in every float type.
const JUNK: u8 = 0xFF;

/// Initialised bytes that are reached through raw pointers alone.
pub(super) struct Pages {
    start: NonNull<u8>,
    owner: Owner,
}

enum Owner {
    Heap(Layout),
    /// These bytes of a mapping, which no other block has had or will have.
    Map(Arc<MmapRaw>, Range<usize>),
}

/// The mapping that blocks are being cut from, and its bytes that none has had yet.
static CURRENT: Mutex<(Weak<MmapRaw>, Range<usize>)> = Mutex::new((Weak::new(), 0..0));

/// A new mapping, and the `len` bytes of it that may have huge pages.
///
/// Those make the first touch ten times as quick and reading a sixth quicker, but must start at
/// their own size.
fn reserve(len: usize) -> Option<(Arc<MmapRaw>, Range<usize>)> {
    let map = MmapRaw::from(MmapMut::map_anon(len.checked_add(HUGE_PAGE)?).ok()?);
    let skip = map.as_ptr().align_offset(HUGE_PAGE);
    // Only advice: small pages work too.
    #[cfg(target_os = "linux")]
    let _ = map.advise_range(memmap2::Advice::HugePage, skip, len);
    Some((Arc::new(map), skip..skip + len))
}

/// The next `len` bytes of the current mapping, or of a new one.
fn cut(len: usize) -> Option<(Arc<MmapRaw>, Range<usize>)> {
    let (len, mut current) = (len.next_multiple_of(PAGE), lock(&CURRENT));
    let (map, left) = match current.0.upgrade() {
        Some(map) if len <= current.1.len() => (map, current.1.clone()),
        _ => reserve(SHARED)?,
    };
    *current = (Arc::downgrade(&map), left.start + len..left.end);
    Some((map, left.start..left.start + len))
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
        let is_shared = cfg!(target_os = "linux") && len <= SHARED / 4;
        let (map, bytes) = if is_shared { cut(len) } else { reserve(len) }?;
        let start = NonNull::new(map.as_mut_ptr().wrapping_add(bytes.start))?;
        let owner = Owner::Map(map, bytes);
        Some(Self { start, owner })
    }

    pub(super) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        match &self.owner {
            // SAFETY: `start` came from `alloc` with this layout.
            Owner::Heap(layout) => unsafe { dealloc(self.start.as_ptr(), *layout) },
            Owner::Map(map, bytes) if Arc::strong_count(map) > 1 => {
                // SAFETY: a block that shares a mapping is whole pages, and nothing uses them again.
                #[cfg(target_os = "linux")]
                let _ = unsafe {
                    map.unchecked_advise_range(
                        memmap2::UncheckedAdvice::DontNeed,
                        bytes.start,
                        bytes.len(),
                    )
                };
            }
            Owner::Map(..) => {}
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_freed_block_gives_its_pages_back_and_leaves_its_neighbours_alone() {
        let len = MAP_FROM + 32;
        let mut blocks = Vec::from_iter((0..9).map(|_| Pages::new(len).unwrap()));
        for block in &blocks {
            // SAFETY: the block has `len` bytes.
            unsafe { block.as_ptr().write_bytes(7, len) };
        }
        let freed = blocks.remove(4);
        let (start, Owner::Map(map, _)) = (freed.as_ptr(), &freed.owner) else {
            panic!("the block is not mapped");
        };
        let _kept_mapped = map.clone();
        drop(freed);
        let holds = |start, byte| {
            // SAFETY: each is the start of `len` mapped bytes, which nothing writes.
            unsafe { std::slice::from_raw_parts(start, len) }
                .iter()
                .all(|&x: &u8| x == byte)
        };
        assert!(holds(start, 0));
        assert!(blocks.iter().all(|block| holds(block.as_ptr(), 7)));
    }
}
