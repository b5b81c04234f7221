//! Ranges of memory, as tasks hold them.

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError, RwLockReadGuard};

use super::{Allocation, MAP, Map, Place};
use crate::{Error, Result};

/// A range of bytes that a transfer reads or writes.
#[derive(Clone)]
pub struct Region {
    start: *mut u8,
    len: usize,
    pub(crate) allocation: Option<Arc<Allocation>>,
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
        let allocation = match Lookup::new().find(start) {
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

/// Finds several regions under one lock. No memory may be allocated or freed while it lasts.
pub(crate) struct Lookup(RwLockReadGuard<'static, Map>);

impl Lookup {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(MAP.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// The allocation that holds `address`, and the offset in it.
    #[inline]
    fn find(&self, address: *mut u8) -> Option<(usize, &Arc<Allocation>)> {
        let (base, (allocation, _)) = self.0.range(..=address.addr()).next_back()?;
        let offset = address.addr() - base;
        (offset < allocation.len).then_some((offset, allocation))
    }

    /// The range, if it lies in one allocation of `device`.
    ///
    /// # Safety
    ///
    /// As for [`Region::new`].
    #[inline(always)]
    pub(crate) unsafe fn on_device(
        &self,
        device: i32,
        start: *mut u8,
        len: usize,
    ) -> Option<Region> {
        let (offset, allocation) = self.find(start)?;
        let fits = allocation.place == Place::Device(device) && len <= allocation.len - offset;
        fits.then(|| Region {
            start,
            len,
            allocation: Some(allocation.clone()),
        })
    }
}
