//! Device and pinned memory, and the map that tells what an address is.

mod pages;
mod region;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard, Weak};

use crate::audit::History;
use crate::device::Share;
use crate::{Device, Error, Plant, Result};
use pages::Pages;
pub(crate) use region::Lookup;
pub use region::Region;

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
pub(crate) struct Allocation {
    pages: Pages,
    pub(crate) len: usize,
    place: Place,
    freed: AtomicBool,
    /// The device that was current when it was made.
    device: Weak<Device>,
    pub(crate) history: Mutex<History>,
}

/// The device gets its share back at the free, while queued tasks may keep the pages mapped.
type Map = BTreeMap<usize, (Arc<Allocation>, Share)>;

static MAP: RwLock<Map> = RwLock::new(BTreeMap::new());

fn map_mut() -> RwLockWriteGuard<'static, Map> {
    MAP.write().unwrap_or_else(PoisonError::into_inner)
}

/// Allocates global memory, with undefined contents.
pub fn allocate(device: &Arc<Device>, len: usize) -> Result<*mut u8> {
    // CANN rounds up to 32 bytes and adds 32 more.
    let padded = len.saturating_add(63) & !31;
    let share = device.memory.take(padded as u64);
    let share = share.filter(|_| !device.plants.is_due(Plant::Allocation));
    let share = share.ok_or(Error::OutOfMemory(len))?;
    insert(device, Place::Device(device.id()), len, padded, share)
}

/// Allocates page-locked host memory, with undefined contents.
pub fn allocate_pinned(device: &Arc<Device>, len: usize) -> Result<*mut u8> {
    let share = device
        .pinned
        .take(len as u64)
        .ok_or(Error::OutOfMemory(len))?;
    insert(device, Place::Pinned, len, len, share)
}

fn insert(
    device: &Arc<Device>,
    place: Place,
    len: usize,
    padded: usize,
    share: Share,
) -> Result<*mut u8> {
    if len == 0 {
        return Err(Error::Invalid("cannot allocate 0 bytes".into()));
    }
    let allocation = Arc::new(Allocation {
        pages: Pages::new(padded).ok_or(Error::OutOfMemory(len))?,
        len,
        place,
        freed: AtomicBool::new(false),
        device: Arc::downgrade(device),
        history: Mutex::default(),
    });
    let start = allocation.pages.as_ptr();
    map_mut().insert(start.addr(), (allocation, share));
    Ok(start)
}

/// The start and the size of the global memory that was allocated around `address`.
pub(crate) fn allocation_at(address: *const u8) -> Option<(*mut u8, u64)> {
    let map = MAP.read().unwrap_or_else(PoisonError::into_inner);
    let (start, (allocation, _)) = map.range(..=address.addr()).next_back()?;
    let holds = allocation.place != Place::Pinned && address.addr() - start <= allocation.len;
    holds.then(|| (allocation.pages.as_ptr(), allocation.len as u64))
}

/// Frees pinned or global memory at once, with no wait for the tasks that use it.
pub fn free(start: *mut u8, pinned: bool) -> Result<()> {
    let mut map = map_mut();
    match map.get(&start.addr()) {
        Some((allocation, _)) if (allocation.place == Place::Pinned) == pinned => {
            allocation.freed.store(true, Ordering::Relaxed);
            if let Some(device) = allocation.device.upgrade() {
                device.audit.note_free(allocation, start.addr());
            }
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

/// Frees a device's global memory, and with `pinned_too` the pinned memory that was made for it.
pub(crate) fn free_all(device: &Device, pinned_too: bool) {
    map_mut().retain(|_, (allocation, _)| {
        let goes = std::ptr::eq(allocation.device.as_ptr(), device)
            && (pinned_too || allocation.place != Place::Pinned);
        allocation.freed.fetch_or(goes, Ordering::Relaxed);
        !goes
    });
}
