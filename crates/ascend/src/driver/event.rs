//! Events, from a pool: a 310P has only 1,023.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use ascend_sys::*;

use super::{Context, call, is_in_callback, within};
use crate::Result;
use crate::sync::{Mutex, lock};

/// While this many events are in use, the SDK keeps none for its own convenience. Nor does the pool
/// keep more than this many idle ones of a kind.
const SCARCE_FROM: usize = 256;

/// From this many on, it does without those that keep a gate from closing a cycle, too.
const EXHAUSTED_FROM: usize = 768;

#[derive(Default)]
pub(super) struct EventPool(Mutex<Events>);

#[derive(Default)]
struct Events {
    /// Those without a time, and those with one.
    idle: [Vec<aclrtEvent>; 2],
    in_use: usize,
}

impl EventPool {
    pub(super) fn is_scarce(&self) -> bool {
        lock(&self.0).in_use >= SCARCE_FROM
    }

    pub(super) fn is_exhausted(&self) -> bool {
        lock(&self.0).in_use >= EXHAUSTED_FROM
    }

    pub(super) fn destroy_all(&self, context: &Context) -> Result<()> {
        let idle = std::mem::take(&mut lock(&self.0).idle);
        // SAFETY: each is a live event of this context, and has left the pool.
        let destroy = |event| unsafe { call!(context, aclrtDestroyEvent(event)) };
        idle.into_iter()
            .flatten()
            .map(destroy)
            .fold(Ok(()), Result::and)
    }
}

impl Context {
    pub(crate) fn events_in_use(&self) -> usize {
        lock(&self.events.0).in_use
    }

    fn create_event(&self, is_timed: bool) -> Result<aclrtEvent> {
        let mut handle = ptr::null_mut();
        let flag = ACL_EVENT_SYNC | if is_timed { ACL_EVENT_TIME_LINE } else { 0 };
        // SAFETY: the out parameter is valid.
        unsafe { call!(self, aclrtCreateEventExWithFlag(&mut handle, flag)) }.map(|()| handle)
    }
}

/// An event that goes back to the pool on drop. That is safe while it is pending, because a wait
/// binds to the record that was the latest when the wait was queued.
pub(crate) struct RawEvent {
    pub(super) handle: aclrtEvent,
    pub(crate) is_timed: bool,
    is_pooled: bool,
    pub(super) context: Arc<Context>,
}

// SAFETY: CANN's events may be used from any thread, and from several at once.
unsafe impl Send for RawEvent {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawEvent {}

impl RawEvent {
    pub(crate) fn new(context: &Arc<Context>, is_timed: bool) -> Result<Self> {
        let mut events = lock(&context.events.0);
        let idle = events.idle[usize::from(is_timed)].pop();
        let handle = idle.map_or_else(|| context.create_event(is_timed), Ok)?;
        events.in_use += 1;
        Ok(Self {
            handle,
            is_timed,
            is_pooled: true,
            context: context.clone(),
        })
    }

    /// A timed event that the pool does not count, so that having it changes none of the SDK's choices.
    pub(crate) fn unpooled(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            handle: context.create_event(true)?,
            is_timed: true,
            is_pooled: false,
            context: context.clone(),
        })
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

    /// Returns whether the event was reached in time.
    pub(crate) fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        // SAFETY: the event is live.
        unsafe {
            match timeout {
                None => call!(self.context, aclrtSynchronizeEvent(self.handle)).map(|()| true),
                Some(Duration::ZERO) => self.is_complete(),
                Some(timeout) => within(timeout, |limit| {
                    call!(
                        self.context,
                        aclrtSynchronizeEventWithTimeout(self.handle, limit)
                    )
                }),
            }
        }
    }

    pub(crate) fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        let mut time = 0.0;
        // SAFETY: both events are live, and the out parameter is valid.
        unsafe {
            call!(
                self.context,
                aclrtEventElapsedTime(&mut time, start.handle, self.handle)
            )
        }?;
        Ok(time)
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        let mut events = lock(&self.context.events.0);
        events.in_use -= usize::from(self.is_pooled);
        let idle = &mut events.idle[usize::from(self.is_timed)];
        if self.is_pooled && idle.len() < SCARCE_FROM || is_in_callback() {
            return idle.push(self.handle);
        }
        // SAFETY: the event is live, and is not used again. CANN allows this while it is pending.
        let destroyed = unsafe { call!(self.context, aclrtDestroyEvent(self.handle)) };
        self.context.defer(|| "an event".into(), destroyed);
    }
}
