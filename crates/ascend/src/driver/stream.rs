//! Streams.

use std::panic::Location;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use ascend_sys::mock::ascendMockSetOrigin;
use ascend_sys::{ACL_STREAM_STATUS_COMPLETE, aclrtFuncHandle, aclrtStream};

use super::{Context, RawEvent, call};
use crate::{Error, Result};

pub(crate) struct RawStream {
    pub(crate) handle: aclrtStream,
    pub(crate) context: Arc<Context>,
    is_adopted: bool,
    /// On a card: the first and the last line that queued work since the last synchronise, or null.
    origins: [AtomicPtr<Location<'static>>; 2],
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
        Ok(Self::with(context, handle, false))
    }

    /// # Safety
    ///
    /// `handle` is a stream of `context` that outlives the result.
    pub(crate) unsafe fn adopt(context: &Arc<Context>, handle: aclrtStream) -> Self {
        Self::with(context, handle, true)
    }

    fn with(context: &Arc<Context>, handle: aclrtStream, is_adopted: bool) -> Self {
        Self {
            handle,
            context: context.clone(),
            is_adopted,
            origins: Default::default(),
        }
    }

    /// Notes which line of the program queues this thread's next task.
    #[inline]
    pub(crate) fn set_origin(&self, origin: &'static Location<'static>) {
        if self.context.backend.is_mock() {
            let file = origin.file();
            // SAFETY: the file name is a static string.
            unsafe { ascendMockSetOrigin(file.as_ptr(), file.len(), origin.line()) };
        } else {
            let ([first, last], origin) = (&self.origins, ptr::from_ref(origin).cast_mut());
            if first.load(Relaxed).is_null() {
                first.store(origin, Relaxed);
            }
            last.store(origin, Relaxed);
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
        let mut result = unsafe { call!(self.context, aclrtSynchronizeStream(self.handle)) };
        let [first, last] = &self.origins;
        // SAFETY: each is null or a static location.
        let origins = unsafe {
            first
                .load(Relaxed)
                .as_ref()
                .zip(last.load(Relaxed).as_ref())
        };
        if let Some((from, to)) = origins {
            first.store(ptr::null_mut(), Relaxed);
            // A card does not say which task it was.
            if let Err(Error::Fault { message, .. }) = &mut result {
                *message += &format!("\n  among the work queued from {from} to {to}");
            }
        }
        result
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
        if self.is_adopted {
            return;
        }
        // SAFETY: the stream is live, and is not used again.
        let destroyed = unsafe { call!(self.context, aclrtDestroyStream(self.handle)) };
        self.context.defer(|| "a stream".into(), destroyed);
    }
}
