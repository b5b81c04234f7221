//! Device and pinned memory, and the map that tells what an address is.

mod pages;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use crate::device::Share;
use crate::{Device, Error, Result};
use pages::Pages;

/// Where memory lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The global memory of the device with this id.
    Device(i32),
    /// Page-locked host memory.
    Pinned,
    /// Any other host memory.
    Pageable,
}

/// Aligned so that the host's reference counting stays off the line that the device reads.
#[repr(align(64))]
struct Allocation {
    pages: Pages,
    len: usize,
    place: Place,
    freed: AtomicBool,
}

/// The device gets its share back at the free, while queued tasks may keep the pages mapped.
type Map = BTreeMap<usize, (Arc<Allocation>, Option<Share>)>;

static MAP: RwLock<Map> = RwLock::new(BTreeMap::new());

fn map_mut() -> RwLockWriteGuard<'static, Map> {
    MAP.write().unwrap_or_else(PoisonError::into_inner)
}

/// Allocates global memory, with undefined contents.
pub fn allocate(device: &Device, len: usize) -> Result<*mut u8> {
    // CANN rounds up to 32 bytes and adds 32 more.
    let padded = len.saturating_add(63) & !31;
    let share = device.memory.take(padded as u64);
    let share = share.ok_or(Error::OutOfMemory(len))?;
    insert(Place::Device(device.id()), len, padded, Some(share))
}

/// Allocates page-locked host memory, with undefined contents.
pub fn allocate_pinned(len: usize) -> Result<*mut u8> {
    insert(Place::Pinned, len, len, None)
}

fn insert(place: Place, len: usize, padded: usize, share: Option<Share>) -> Result<*mut u8> {
    if len == 0 {
        return Err(Error::Invalid("cannot allocate 0 bytes".into()));
    }
    let allocation = Arc::new(Allocation {
        pages: Pages::new(padded).ok_or(Error::OutOfMemory(len))?,
        len,
        place,
        freed: AtomicBool::new(false),
    });
    let start = allocation.pages.as_ptr();
    map_mut().insert(start.addr(), (allocation, share));
    Ok(start)
}

/// Frees pinned or global memory at once, with no wait for the tasks that use it.
pub fn free(start: *mut u8, pinned: bool) -> Result<()> {
    let mut map = map_mut();
    match map.get(&start.addr()) {
        Some((allocation, _)) if (allocation.place == Place::Pinned) == pinned => {
            allocation.freed.store(true, Ordering::Relaxed);
            let entry = map.remove(&start.addr());
            // Unmapping is slow, so it comes after the unlock.
            drop((map, entry));
            Ok(())
        }
        _ => {
            let kind = if pinned { "pinned" } else { "device" };
            let why = format!("{start:p} is not the start of a live allocation of {kind} memory");
            Err(Error::Invalid(why))
        }
    }
}

pub(crate) fn free_all(device: i32) {
    map_mut().retain(|_, (allocation, _)| allocation.place != Place::Device(device));
}

/// A range of bytes that a transfer reads or writes.
pub struct Region {
    start: *mut u8,
    len: usize,
    allocation: Option<Arc<Allocation>>,
}

// SAFETY: a region only names memory; `Region::new` has the terms on which any thread may use it.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

impl Region {
    /// Finds out what lies at `start`. Fails if the range leaves its allocation.
    ///
    /// # Safety
    ///
    /// If the range is pageable, it stays valid while the region is used. No other access races with
    /// a transfer that uses the region.
    pub unsafe fn new(start: *mut u8, len: usize) -> Result<Self> {
        if start.is_null() {
            return Err(Error::Invalid("the address is null".into()));
        }
        let map = MAP.read().unwrap_or_else(PoisonError::into_inner);
        let below = map.range(..=start.addr()).next_back();
        let found = below.map(|(base, (allocation, _))| (start.addr() - base, allocation));
        let allocation = match found.filter(|(offset, allocation)| *offset < allocation.len) {
            Some((offset, allocation)) if len > allocation.len - offset => {
                return Err(Error::Invalid(format!(
                    "{len} bytes at offset {offset} pass the end of an allocation of {} bytes",
                    allocation.len
                )));
            }
            found => found.map(|(_, allocation)| allocation.clone()),
        };
        Ok(Self {
            start,
            len,
            allocation,
        })
    }

    /// Where the region lies.
    pub fn place(&self) -> Place {
        let allocation = self.allocation.as_ref();
        allocation.map_or(Place::Pageable, |allocation| allocation.place)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn address(&self) -> usize {
        self.start.addr()
    }

    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    pub(crate) fn is_freed(&self) -> bool {
        let allocation = self.allocation.as_ref();
        allocation.is_some_and(|allocation| allocation.freed.load(Ordering::Relaxed))
    }
}
