//! Events.

use ascend_core::{Context, Event};

use super::{destroy, give, object, status, timeout_of, with_stream};
use crate::*;

pub(crate) unsafe extern "C" fn aclrtCreateEventExWithFlag(
    out: *mut aclrtEvent,
    flag: u32,
) -> aclError {
    let create = || {
        let (orders_streams, is_timed) =
            (flag & ACL_EVENT_SYNC != 0, flag & ACL_EVENT_TIME_LINE != 0);
        let event = Event::new(Context::current()?.device(), orders_streams, is_timed)?;
        Ok(Box::into_raw(Box::new(event)).cast())
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(out, create) }
}

pub(crate) unsafe extern "C" fn aclrtDestroyEvent(event: aclrtEvent) -> aclError {
    // SAFETY: CANN's contract for the handle.
    unsafe { destroy::<Event>(event) }
}

pub(crate) unsafe extern "C" fn aclrtRecordEvent(
    event: aclrtEvent,
    stream: aclrtStream,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| object::<Event>(event)?.record(stream)) })
}

pub(crate) unsafe extern "C" fn aclrtStreamWaitEvent(
    stream: aclrtStream,
    event: aclrtEvent,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe {
        with_stream(stream, |stream| {
            object::<Event>(event)?.order_before(stream)
        })
    })
}

pub(crate) unsafe extern "C" fn aclrtQueryEventStatus(
    event: aclrtEvent,
    out: *mut aclrtEventRecordedStatus,
) -> aclError {
    let query = |event: &Event| {
        event.check_not_captured()?;
        match event.is_complete() {
            true => Ok(ACL_EVENT_RECORDED_STATUS_COMPLETE),
            false => Ok(ACL_EVENT_RECORDED_STATUS_NOT_READY),
        }
    };
    // SAFETY: CANN's contract for the handle and the out parameter.
    unsafe { give(out, || object(event).and_then(query)) }
}

pub(crate) unsafe extern "C" fn aclrtSynchronizeEvent(event: aclrtEvent) -> aclError {
    // SAFETY: the same contract.
    unsafe { aclrtSynchronizeEventWithTimeout(event, -1) }
}

pub(crate) unsafe extern "C" fn aclrtSynchronizeEventWithTimeout(
    event: aclrtEvent,
    milliseconds: i32,
) -> aclError {
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { object::<Event>(event) }?.synchronize(timeout_of(milliseconds)?))
}

pub(crate) unsafe extern "C" fn aclrtEventElapsedTime(
    out: *mut f32,
    start: aclrtEvent,
    end: aclrtEvent,
) -> aclError {
    // SAFETY: CANN's contract for the handles and the out parameter.
    unsafe {
        give(out, || {
            object::<Event>(end)?.milliseconds_since(object(start)?)
        })
    }
}
