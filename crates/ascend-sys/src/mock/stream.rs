//! Streams.

use std::sync::Arc;
use std::time::Duration;

use ascend_core::{Context, Error, Result, Stream};

use super::{give, release, status};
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

/// CANN's timeout: -1 for none, or else a positive number of milliseconds.
pub(crate) fn timeout_of(milliseconds: i32) -> Result<Option<Duration>> {
    match milliseconds {
        -1 => Ok(None),
        1.. => Ok(Some(Duration::from_millis(milliseconds as u64))),
        _ => Err(Error::Invalid(format!(
            "a timeout is -1 or positive, not {milliseconds}"
        ))),
    }
}

pub(crate) unsafe extern "C" fn aclrtCreateStream(stream: *mut aclrtStream) -> aclError {
    // SAFETY: the same contract.
    unsafe { aclrtCreateStreamWithConfig(stream, 0, 0) }
}

pub(crate) unsafe extern "C" fn aclrtCreateStreamWithConfig(
    stream: *mut aclrtStream,
    priority: u32,
    flag: u32,
) -> aclError {
    /// The flags that only trade memory or processor time for speed.
    const HARMLESS: u32 = 0x1 | 0x2 | 0x8;
    let create = || {
        if flag & !(HARMLESS | ACL_STREAM_PERSISTENT) != 0 {
            return Err(Error::Unsupported(format!(
                "the mock has no streams of kind {flag:#x}"
            )));
        }
        let stream = Context::current()?.create_stream(priority)?;
        if flag & ACL_STREAM_PERSISTENT != 0 {
            stream.make_persistent();
        }
        Ok(Arc::as_ptr(&stream).cast_mut().cast())
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(stream, create) }
}

pub(crate) extern "C" fn aclrtDestroyStream(stream: aclrtStream) -> aclError {
    release(|| match stream.is_null() {
        true => Err(Error::Invalid(
            "the default stream cannot be destroyed".into(),
        )),
        false => Context::current()?.destroy_stream(stream.cast()),
    })
}

pub(crate) unsafe extern "C" fn aclrtSynchronizeStream(stream: aclrtStream) -> aclError {
    // SAFETY: the same contract.
    unsafe { aclrtSynchronizeStreamWithTimeout(stream, -1) }
}

pub(crate) unsafe extern "C" fn aclrtSynchronizeStreamWithTimeout(
    stream: aclrtStream,
    milliseconds: i32,
) -> aclError {
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe {
        with_stream(stream, |stream| {
            stream.synchronize(timeout_of(milliseconds)?)
        })
    })
}

pub(crate) unsafe extern "C" fn aclrtStreamQuery(
    stream: aclrtStream,
    out: *mut aclrtStreamStatus,
) -> aclError {
    let query = |stream: &Stream| {
        stream.refuse_if_captured("be queried")?;
        match stream.is_idle() {
            true => Ok(ACL_STREAM_STATUS_COMPLETE),
            false => Ok(ACL_STREAM_STATUS_NOT_READY),
        }
    };
    // SAFETY: CANN's contract for the handle and the out parameter.
    unsafe { give(out, || with_stream(stream, query)) }
}

pub(crate) unsafe extern "C" fn aclrtSetStreamFailureMode(
    stream: aclrtStream,
    mode: u64,
) -> aclError {
    let set = |stream: &Stream| match mode {
        ACL_CONTINUE_ON_FAILURE | ACL_STOP_ON_FAILURE => {
            stream.set_failure_mode(mode == ACL_STOP_ON_FAILURE)
        }
        _ => Err(Error::Invalid(format!("there is no failure mode {mode}"))),
    };
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, set) })
}

pub(crate) unsafe extern "C" fn aclrtStreamAbort(stream: aclrtStream) -> aclError {
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, Stream::abort) })
}
