//! Streams.

use std::ffi::c_void;
use std::panic::Location;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::time::Duration;

use ascend_core::Origin;
use ascend_sys::*;

use super::peer::Relays;
use super::{Context, RawEvent, call};
use crate::{Error, Result};

pub(crate) struct RawStream {
    pub(crate) handle: aclrtStream,
    pub(crate) context: Arc<Context>,
    /// `None` if it is adopted.
    priority: Option<u32>,
    /// On a card: the first and the last line that queued work since the last synchronise, or null.
    origins: [AtomicPtr<Location<'static>>; 2],
    pub(super) relays: Relays,
}

// SAFETY: CANN's streams may be used from any thread, and from several at once.
unsafe impl Send for RawStream {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawStream {}

impl RawStream {
    pub(crate) fn new(context: &Arc<Context>, priority: u32) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the out parameter is valid.
        unsafe {
            match priority {
                0 => call!(context, aclrtCreateStream(&mut handle)),
                _ => call!(
                    context,
                    aclrtCreateStreamWithConfig(&mut handle, priority, 0)
                ),
            }
        }?;
        Ok(Self::with(context, handle, Some(priority)))
    }

    /// A stream that stores its tasks, for a model to be built on.
    pub(super) fn persistent(context: &Arc<Context>) -> Result<Self> {
        let (mut handle, flag) = (ptr::null_mut(), ACL_STREAM_PERSISTENT);
        // SAFETY: the out parameter is valid.
        unsafe { call!(context, aclrtCreateStreamWithConfig(&mut handle, 0, flag)) }?;
        Ok(Self::with(context, handle, Some(0)))
    }

    /// # Safety
    ///
    /// `handle` is a stream of `context` that outlives the result.
    pub(crate) unsafe fn adopt(context: &Arc<Context>, handle: aclrtStream) -> Self {
        Self::with(context, handle, None)
    }

    fn with(context: &Arc<Context>, handle: aclrtStream, priority: Option<u32>) -> Self {
        Self {
            handle,
            context: context.clone(),
            priority,
            origins: Default::default(),
            relays: Relays::default(),
        }
    }

    /// Another stream like this one, unless it is adopted or the chip has no more.
    pub(crate) fn sibling(&self) -> Option<Self> {
        Self::new(&self.context, self.priority?).ok()
    }

    /// Adds to what the mock is told about this thread's next task.
    #[inline]
    pub(crate) fn amend_origin(&self, amend: impl FnOnce(&mut Origin)) {
        let mut origin = Origin::take();
        amend(&mut origin);
        origin.announce();
    }

    /// Notes which line of the program queues this thread's next task.
    #[inline]
    pub(crate) fn set_origin(&self, origin: &'static Location<'static>) {
        if self.context.backend.is_mock() {
            let (line, writes, is_tracked) = (Some(origin), 0, true);
            Origin {
                line,
                writes,
                is_tracked,
            }
            .announce();
        } else {
            let ([first, last], origin) = (&self.origins, ptr::from_ref(origin).cast_mut());
            if first.load(Relaxed).is_null() {
                first.store(origin, Relaxed);
            }
            last.store(origin, Relaxed);
        }
    }

    /// Queues a kernel. The arguments are copied during the call. `writes` has a bit for each of
    /// their words that is the address of a buffer that it may write. A batch starts only once all
    /// its cores are free.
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
        writes: u64,
        is_batch: bool,
    ) -> Result<()> {
        self.amend_origin(|origin| origin.writes = writes);
        let (arguments, size) = (packed.as_ptr().cast_mut().cast(), packed.len());
        let (mut options, placeholders) = (ptr::null_mut(), ptr::null_mut());
        let (mut mode, mut list);
        if is_batch {
            mode = aclrtLaunchKernelAttr {
                id: ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE,
                value: [1, 0, 0, 0],
            };
            list = aclrtLaunchKernelCfg {
                attrs: &mut mode,
                numAttrs: 1,
            };
            options = &raw mut list;
        }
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

    pub(crate) fn record(&self, is_timed: bool) -> Result<RawEvent> {
        let event = RawEvent::new(&self.context, is_timed)?;
        self.record_again(&event).map(|()| event)
    }

    pub(crate) fn record_again(&self, event: &RawEvent) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { call!(self.context, aclrtRecordEvent(event.handle, self.handle)) }
    }

    /// Queues the zeroing of `bytes`.
    ///
    /// # Safety
    ///
    /// They are device memory that is kept and ordered for this work.
    pub(crate) unsafe fn zero(&self, address: *mut c_void, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                self.context,
                aclrtMemsetAsync(address, bytes, 0, bytes, self.handle)
            )
        }
    }

    pub(crate) fn wait(&self, event: &RawEvent) -> Result<()> {
        if !Arc::ptr_eq(&event.context, &self.context) {
            return self.wait_across(event);
        }
        // SAFETY: both handles are live.
        unsafe {
            call!(
                self.context,
                aclrtStreamWaitEvent(self.handle, event.handle)
            )
        }
    }

    /// Returns whether the stream's work ended in time. After a fault, it has.
    pub(crate) fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        // SAFETY: the stream is live.
        let wait =
            || unsafe { call!(self.context, aclrtSynchronizeStream(self.handle)) }.map(|()| true);
        // SAFETY: as above.
        let wait_for = |limit| unsafe {
            call!(
                self.context,
                aclrtSynchronizeStreamWithTimeout(self.handle, limit)
            )
        };
        let mut result = match timeout {
            None => wait(),
            // Work that comes in just after the query must not make this block for long.
            Some(Duration::ZERO) if !self.is_idle()? => Ok(false),
            Some(timeout) => within(timeout, wait_for),
        };
        match &result {
            Ok(false) => return result,
            // An abort releases its waiters at once, perhaps before the running task has stopped.
            Err(error) if error.code() == Some(ACL_ERROR_RT_STREAM_ABORT) => drop(wait()),
            _ => {}
        }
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

    pub(crate) fn abort(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.context, aclrtStreamAbort(self.handle)) }?;
        self.relays.abort()
    }

    pub(crate) fn stop_on_failure(&self) -> Result<()> {
        self.context.stops.store(true, Relaxed);
        // SAFETY: the stream is live.
        unsafe {
            call!(
                self.context,
                aclrtSetStreamFailureMode(self.handle, ACL_STOP_ON_FAILURE)
            )
        }
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is live, and the out parameter is valid.
        unsafe { call!(self.context, aclrtStreamQuery(self.handle, &mut status)) }?;
        Ok(status == ACL_STREAM_STATUS_COMPLETE)
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.priority.is_none()
    }

    /// Whether it stores its tasks in a graph. A chip that has no capture refuses the question.
    pub(crate) fn is_captured(&self) -> Result<bool> {
        let (mut status, mut model) = (ACL_MODEL_RI_CAPTURE_STATUS_NONE, ptr::null_mut());
        // SAFETY: the stream is live, and the out parameters are valid.
        unsafe {
            call!(
                self.context,
                aclmdlRICaptureGetInfo(self.handle, &mut status, &mut model)
            )
        }?;
        Ok(status != ACL_MODEL_RI_CAPTURE_STATUS_NONE)
    }

    pub(crate) fn events_are_exhausted(&self) -> bool {
        self.context.events.is_exhausted()
    }

    pub(crate) fn events_are_scarce(&self) -> bool {
        self.context.events.is_scarce()
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        if self.is_adopted() {
            return;
        }
        // SAFETY: the stream is live, and is not used again.
        let destroyed = unsafe { call!(self.context, aclrtDestroyStream(self.handle)) };
        self.context.defer(|| "a stream".into(), destroyed);
    }
}

/// Makes a call that takes a timeout in milliseconds. Returns whether it ended in time.
pub(super) fn within(timeout: Duration, wait: impl FnOnce(i32) -> Result<()>) -> Result<bool> {
    const TIMEOUTS: [Option<i32>; 2] = [
        Some(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT),
        Some(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT),
    ];
    // More than 24 days is taken as for ever.
    match wait(
        timeout
            .as_micros()
            .div_ceil(1000)
            .max(1)
            .try_into()
            .unwrap_or(-1),
    ) {
        Err(error) if TIMEOUTS.contains(&error.code()) => Ok(false),
        result => result.map(|()| true),
    }
}
