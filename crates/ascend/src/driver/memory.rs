//! Allocations.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ascend_sys::ACL_MEM_MALLOC_HUGE_FIRST;

use super::{Context, call};
use crate::Result;

/// The two kinds of memory that CANN allocates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Device,
    Pinned,
}

/// An allocation. It has no `Drop`, because CANN frees at once, whatever work is queued.
pub(crate) struct RawMemory {
    pub(crate) address: *mut c_void,
    pub(crate) size: usize,
    pub(crate) place: Place,
    pub(crate) context: Arc<Context>,
}

// SAFETY: it is an address that this type never reads or writes through.
unsafe impl Send for RawMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawMemory {}

impl RawMemory {
    pub(crate) fn new(context: &Arc<Context>, place: Place, size: usize) -> Result<Self> {
        let (mut address, policy) = (ptr::null_mut(), ACL_MEM_MALLOC_HUGE_FIRST);
        // SAFETY: the out parameter is valid.
        unsafe {
            match place {
                Place::Device => call!(context, aclrtMalloc(&mut address, size, policy)),
                Place::Pinned => call!(context, aclrtMallocHost(&mut address, size)),
            }
        }?;
        let context = context.clone();
        Ok(Self {
            address,
            size,
            place,
            context,
        })
    }

    /// # Safety
    ///
    /// No unfinished work uses the memory.
    pub(crate) unsafe fn free(self) -> Result<()> {
        // SAFETY: the allocation is live, `self` is consumed, and the caller answers for the work.
        unsafe {
            match self.place {
                Place::Device => call!(self.context, aclrtFree(self.address)),
                Place::Pinned => call!(self.context, aclrtFreeHost(self.address)),
            }
        }
    }
}
