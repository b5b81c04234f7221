//! Events, from a pool: a 310P has only 1,023.

use std::ptr;
use std::sync::Arc;

use ascend_sys::{ACL_EVENT_RECORDED_STATUS_COMPLETE, ACL_EVENT_SYNC, aclrtEvent};

use super::{Context, call};
use crate::Result;
use crate::sync::{Mutex, lock};

/// While this many events are in use, the SDK keeps none for its own convenience.
const SCARCE_FROM: usize = 256;

#[derive(Default)]
pub(super) struct EventPool(Mutex<Events>);

#[derive(Default)]
struct Events {
    idle: Vec<aclrtEvent>,
    in_use: usize,
}

impl EventPool {
    pub(super) fn is_scarce(&self) -> bool {
        lock(&self.0).in_use >= SCARCE_FROM
    }

    pub(super) fn destroy_all(&self, context: &Context) -> Result<()> {
        // SAFETY: each is a live event of this context, and leaves the pool.
        let destroy = |event| unsafe { call!(context, aclrtDestroyEvent(event)) };
        lock(&self.0)
            .idle
            .drain(..)
            .map(destroy)
            .fold(Ok(()), Result::and)
    }
}

/// An event that goes back to the pool on drop. That is safe while it is pending, because a wait
/// binds to the record that was the latest when the wait was queued.
pub(crate) struct RawEvent {
    pub(super) handle: aclrtEvent,
    context: Arc<Context>,
}

// SAFETY: CANN's events may be used from any thread, and from several at once.
unsafe impl Send for RawEvent {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawEvent {}

impl RawEvent {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut events = lock(&context.events.0);
        let mut handle = events.idle.pop().unwrap_or(ptr::null_mut());
        if handle.is_null() {
            // SAFETY: the out parameter is valid.
            unsafe {
                call!(
                    context,
                    aclrtCreateEventExWithFlag(&mut handle, ACL_EVENT_SYNC)
                )
            }?;
        }
        events.in_use += 1;
        let context = context.clone();
        Ok(Self { handle, context })
    }

    pub(crate) fn is_complete(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the event is live, and the out parameter is valid.
        unsafe {
            call!(
                self.context,
                aclrtQueryEventStatus(self.handle, &mut status)
            )
        }?;
        Ok(status == ACL_EVENT_RECORDED_STATUS_COMPLETE)
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(self.context, aclrtSynchronizeEvent(self.handle)) }
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        let mut events = lock(&self.context.events.0);
        events.in_use -= 1;
        events.idle.push(self.handle);
    }
}
