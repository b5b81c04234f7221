//! Streams and events.

use std::sync::Arc;

use ascend_core::{Context, Error, Event, Result, Stream};

use super::{give, status};
use crate::*;

/// Runs `body` on the stream behind a handle.
///
/// # Safety
///
/// `handle` is null, or a stream that has not been destroyed.
#[inline]
pub(crate) unsafe fn with_stream<T>(
    handle: aclrtStream,
    body: impl FnOnce(&Stream) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller's promise; a live handle points at a stream that its context keeps.
    match unsafe { handle.cast::<Stream>().as_ref() } {
        Some(stream) => body(stream),
        None => body(&*Context::current()?.default_stream()?),
    }
}

/// # Safety
///
/// `handle` is null, or an event that is not destroyed during `'a`.
unsafe fn event<'a>(handle: aclrtEvent) -> Result<&'a Event> {
    // SAFETY: the caller's promise.
    let event = unsafe { handle.cast::<Event>().as_ref() };
    event.ok_or_else(|| Error::Invalid("the event is null".into()))
}

pub(crate) unsafe extern "C" fn aclrtCreateStream(stream: *mut aclrtStream) -> aclError {
    let create = || {
        Ok(Arc::as_ptr(&Context::current()?.create_stream()?)
            .cast_mut()
            .cast())
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(stream, create) }
}

pub(crate) extern "C" fn aclrtDestroyStream(stream: aclrtStream) -> aclError {
    status(|| match stream.is_null() {
        true => Err(Error::Invalid(
            "the default stream cannot be destroyed".into(),
        )),
        false => Context::current()?.destroy_stream(stream.cast()),
    })
}

pub(crate) unsafe extern "C" fn aclrtSynchronizeStream(stream: aclrtStream) -> aclError {
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, Stream::synchronize) })
}

pub(crate) unsafe extern "C" fn aclrtStreamQuery(
    stream: aclrtStream,
    out: *mut aclrtStreamStatus,
) -> aclError {
    let query = |stream: &Stream| match stream.is_idle() {
        true => Ok(ACL_STREAM_STATUS_COMPLETE),
        false => Ok(ACL_STREAM_STATUS_NOT_READY),
    };
    // SAFETY: CANN's contract for the handle and the out parameter.
    unsafe { give(out, || with_stream(stream, query)) }
}

pub(crate) unsafe extern "C" fn aclrtStreamWaitEvent(
    stream: aclrtStream,
    handle: aclrtEvent,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| event(handle)?.order_before(stream)) })
}

pub(crate) unsafe extern "C" fn aclrtCreateEventExWithFlag(
    out: *mut aclrtEvent,
    flag: u32,
) -> aclError {
    let create = || {
        let event = Event::new(Context::current()?.device(), flag & ACL_EVENT_SYNC != 0)?;
        Ok(Box::into_raw(Box::new(event)).cast())
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(out, create) }
}

pub(crate) unsafe extern "C" fn aclrtDestroyEvent(handle: aclrtEvent) -> aclError {
    // SAFETY: by CANN's contract the handle is live and is not used again; it came from a `Box`.
    status(|| unsafe {
        event(handle)?;
        drop(Box::from_raw(handle.cast::<Event>()));
        Ok(())
    })
}

pub(crate) unsafe extern "C" fn aclrtRecordEvent(
    handle: aclrtEvent,
    stream: aclrtStream,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| event(handle)?.record(stream)) })
}

pub(crate) unsafe extern "C" fn aclrtQueryEventStatus(
    handle: aclrtEvent,
    out: *mut aclrtEventRecordedStatus,
) -> aclError {
    let query = |event: &Event| match event.is_complete() {
        true => ACL_EVENT_RECORDED_STATUS_COMPLETE,
        false => ACL_EVENT_RECORDED_STATUS_NOT_READY,
    };
    // SAFETY: CANN's contract for the handle and the out parameter.
    unsafe { give(out, || event(handle).map(query)) }
}

pub(crate) unsafe extern "C" fn aclrtSynchronizeEvent(handle: aclrtEvent) -> aclError {
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { event(handle) }.map(Event::synchronize))
}
