//! Notifies.

use std::ptr;
use std::sync::Arc;

use ascend_sys::aclrtNotify;

use super::{Context, RawStream, call, outside_callbacks};
use crate::Result;

/// CANN frees a notify at once, so whoever queues a use of one keeps it until that has finished.
pub(crate) struct RawNotify {
    pub(super) handle: aclrtNotify,
    context: Arc<Context>,
}

// SAFETY: CANN's notifies may be used from any thread, and from several at once.
unsafe impl Send for RawNotify {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawNotify {}

impl RawNotify {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the out parameter is valid.
        unsafe { call!(context, aclrtCreateNotify(&mut handle, 0)) }?;
        let context = context.clone();
        Ok(Self { handle, context })
    }

    pub(crate) fn record(&self, stream: &RawStream) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe {
            call!(
                stream.context,
                aclrtRecordNotify(self.handle, stream.handle)
            )
        }
    }

    pub(crate) fn wait(&self, stream: &RawStream) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe {
            call!(
                self.context,
                aclrtWaitAndResetNotify(self.handle, stream.handle, 0)
            )
        }
    }
}

impl Drop for RawNotify {
    fn drop(&mut self) {
        let (context, handle) = (self.context.clone(), self.handle.expose_provenance());
        outside_callbacks(move || {
            // SAFETY: the notify is live, and is not used again.
            let destroyed = unsafe {
                call!(
                    context,
                    aclrtDestroyNotify(ptr::with_exposed_provenance_mut(handle))
                )
            };
            context.defer(|| "a notify".into(), destroyed);
        });
    }
}
