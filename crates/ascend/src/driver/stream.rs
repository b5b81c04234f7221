//! Streams.

use std::panic::Location;
use std::ptr;
use std::sync::Arc;

use ascend_sys::mock::ascendMockSetOrigin;
use ascend_sys::{ACL_STREAM_STATUS_COMPLETE, aclrtFuncHandle, aclrtStream};

use super::{Context, RawEvent, call};
use crate::Result;

pub(crate) struct RawStream {
    pub(crate) handle: aclrtStream,
    pub(crate) context: Arc<Context>,
}

// SAFETY: CANN's streams may be used from any thread, and from several at once.
unsafe impl Send for RawStream {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawStream {}

impl RawStream {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the out parameter is valid.
        unsafe { call!(context, aclrtCreateStream(&mut handle)) }?;
        let context = context.clone();
        Ok(Self { handle, context })
    }

    /// Tells the mock which line of the program queues this thread's next task.
    #[inline]
    pub(crate) fn set_origin(&self, origin: &'static Location<'static>) {
        if self.context.backend.is_mock {
            let file = origin.file();
            // SAFETY: the file name is a static string.
            unsafe { ascendMockSetOrigin(file.as_ptr(), file.len(), origin.line()) };
        }
    }

    /// Queues a kernel. The arguments are copied during the call.
    ///
    /// # Safety
    ///
    /// `packed` fits the kernel's signature, and the buffers in it are kept and ordered for this work.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        function: aclrtFuncHandle,
        blocks: u32,
        packed: &[u8],
    ) -> Result<()> {
        let (arguments, size) = (packed.as_ptr().cast_mut().cast(), packed.len());
        let (options, placeholders) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the caller's promise, and a kernel stays within its buffers.
        unsafe {
            call!(
                self.context,
                aclrtLaunchKernelWithHostArgs(
                    function,
                    blocks,
                    self.handle,
                    options,
                    arguments,
                    size,
                    placeholders,
                    0
                )
            )
        }
    }

    pub(crate) fn record(&self) -> Result<RawEvent> {
        let event = RawEvent::new(&self.context)?;
        // SAFETY: both handles are live.
        unsafe { call!(self.context, aclrtRecordEvent(event.handle, self.handle)) }?;
        Ok(event)
    }

    pub(crate) fn wait(&self, event: &RawEvent) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe {
            call!(
                self.context,
                aclrtStreamWaitEvent(self.handle, event.handle)
            )
        }
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.context, aclrtSynchronizeStream(self.handle)) }
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is live, and the out parameter is valid.
        unsafe { call!(self.context, aclrtStreamQuery(self.handle, &mut status)) }?;
        Ok(status == ACL_STREAM_STATUS_COMPLETE)
    }

    pub(crate) fn events_are_scarce(&self) -> bool {
        self.context.events.is_scarce()
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        // SAFETY: the stream is live, and is not used again.
        let destroyed = unsafe { call!(self.context, aclrtDestroyStream(self.handle)) };
        self.context.defer(|| "a stream".into(), destroyed);
    }
}
