//! From the core's errors to CANN's codes and error text.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};

use ascend_core::{BuildError, CaptureError, Error, FaultKind, Plant, Result};

use crate::*;

thread_local! {
    /// The text of the last error, and whether it is still to be fetched.
    static MESSAGE: RefCell<(CString, bool)> = RefCell::default();
}

/// Runs the body of a call, unless a test has planted a failure there, and gives its code.
#[inline]
pub(crate) fn status(body: impl FnOnce() -> Result<()>) -> aclError {
    outcome(Plant::at_call(false).and_then(|()| body()))
}

/// As [`status`], for a call that frees something. Those work on a lost device too.
pub(crate) fn release(body: impl FnOnce() -> Result<()>) -> aclError {
    outcome(Plant::at_call(true).and_then(|()| body()))
}

/// The object behind a handle that came from a `Box<T>`.
///
/// # Safety
///
/// `handle` is null, or is such a handle and is not destroyed during `'a`.
pub(crate) unsafe fn object<'a, T>(handle: *mut c_void) -> Result<&'a T> {
    // SAFETY: the caller's promise.
    let object = unsafe { handle.cast::<T>().as_ref() };
    object.ok_or_else(|| Error::Invalid("the handle is null".into()))
}

/// Frees what [`object`] gives.
///
/// # Safety
///
/// As for [`object`], and the handle is not used again.
pub(crate) unsafe fn destroy<T>(handle: *mut c_void) -> aclError {
    // SAFETY: the caller's promise.
    release(|| unsafe {
        object::<T>(handle)?;
        drop(Box::from_raw(handle.cast::<T>()));
        Ok(())
    })
}

#[inline]
pub(crate) fn outcome(result: Result<()>) -> aclError {
    match result {
        Ok(()) => ACL_SUCCESS,
        Err(error) => refuse(code_of(&error), &error.to_string()),
    }
}

/// Keeps `message` for `aclGetRecentErrMsg`, and returns `code`.
#[cold]
pub(crate) fn refuse(code: aclError, message: &str) -> aclError {
    let text = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // A thread that is ending has nowhere to keep the text, but still gets the code.
    let _ = MESSAGE.try_with(|kept| kept.replace((text, true)));
    code
}

/// Stores a result through an out parameter, which is checked before `make` runs.
///
/// # Safety
///
/// `out` is null or valid for a write.
#[inline]
pub(crate) unsafe fn give<T>(out: *mut T, make: impl FnOnce() -> Result<T>) -> aclError {
    status(|| {
        if out.is_null() {
            return Err(Error::Invalid("an output pointer is null".into()));
        }
        let value = make()?;
        // SAFETY: the caller's promise.
        unsafe { out.write(value) };
        Ok(())
    })
}

fn code_of(error: &Error) -> aclError {
    match error {
        Error::Invalid(_) => ACL_ERROR_RT_PARAM_INVALID,
        Error::Unsupported(_) => ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
        Error::NoSuchDevice(_) => ACL_ERROR_RT_INVALID_DEVICEID,
        Error::NoContext => ACL_ERROR_RT_CONTEXT_NULL,
        Error::WrongContext => ACL_ERROR_RT_STREAM_CONTEXT,
        Error::OutOfMemory(_) => ACL_ERROR_RT_MEMORY_ALLOCATION,
        Error::OutOfStreams(_) => ACL_ERROR_RT_NO_STREAM_RESOURCE,
        Error::OutOfEvents(_) => ACL_ERROR_RT_NO_EVENT_RESOURCE,
        Error::OutOfNotifies(_) => ACL_ERROR_RT_NO_NOTIFY_RESOURCE,
        Error::NoTimestamp => ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID,
        Error::NotReached | Error::Planted => ACL_ERROR_RT_INTERNAL_ERROR,
        Error::StreamTimeout => ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
        Error::EventTimeout => ACL_ERROR_RT_EVENT_SYNC_TIMEOUT,
        Error::DeviceLost => ACL_ERROR_RT_LOST_HEARTBEAT,
        Error::Capture(rule, _) => match rule {
            CaptureError::Dependency => ACL_ERROR_RT_CAPTURE_DEPENDENCY,
            CaptureError::Unjoined => ACL_ERROR_RT_STREAM_UNJOINED,
            CaptureError::ModelCaptured => ACL_ERROR_RT_MODEL_CAPTURED,
            CaptureError::StreamCaptured => ACL_ERROR_RT_STREAM_CAPTURED,
            CaptureError::EventCaptured => ACL_ERROR_RT_EVENT_CAPTURED,
            CaptureError::NotCaptured => ACL_ERROR_RT_STREAM_NOT_CAPTURED,
            CaptureError::Mode => ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT,
            CaptureError::ModeBlocksAsync => ACL_ERROR_RT_CAPTURE_MODE_BLOCK_ASYNC,
            CaptureError::Implicit => ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT,
            CaptureError::Conflict => ACL_ERROR_STREAM_CAPTURE_CONFLICT,
            CaptureError::GroupStatus => ACL_ERROR_STREAM_TASK_GROUP_STATUS,
            CaptureError::GroupInterrupted => ACL_ERROR_STREAM_TASK_GROUP_INTR,
            CaptureError::GroupMismatch => ACL_ERROR_RT_INTERNAL_ERROR,
            CaptureError::TaskType => ACL_ERROR_RT_TASK_TYPE_NOT_SUPPORT,
            CaptureError::Unmatched => ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED,
            CaptureError::WrongThread => ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD,
            CaptureError::Invalidated => ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED,
            CaptureError::ModelRunning => ACL_ERROR_RT_MODEL_RUNNING,
        },
        Error::Build(rule, _) => match rule {
            BuildError::Binding => ACL_ERROR_RT_STREAM_MODEL,
            BuildError::Incomplete => ACL_ERROR_RT_MODEL_EXECUTE,
            BuildError::Full => ACL_ERROR_RT_STREAM_TASK_FULL,
            BuildError::Misuse => ACL_ERROR_RT_INTERNAL_ERROR,
        },
        Error::Fault(fault) => match fault.kind {
            FaultKind::AiCore => ACL_ERROR_RT_AICORE_EXCEPTION,
            FaultKind::VectorCore => ACL_ERROR_RT_VECTOR_CORE_EXCEPTION,
            FaultKind::AiCpu => ACL_ERROR_RT_AICPU_EXCEPTION,
            FaultKind::Model => ACL_ERROR_RT_MODEL_EXECUTE,
            FaultKind::Wait => ACL_ERROR_RT_WAIT_TIMEOUT,
            FaultKind::Aborted => ACL_ERROR_RT_STREAM_ABORT,
            FaultKind::ModelAborted => ACL_ERROR_RT_MODEL_ABORT_NORMAL,
            FaultKind::Dma => ACL_ERROR_RT_SYS_DMA,
        },
    }
}

pub(crate) extern "C" fn aclGetRecentErrMsg() -> *const c_char {
    let take = |kept: &RefCell<(CString, bool)>| {
        let (text, unread) = &mut *kept.borrow_mut();
        std::mem::take(unread).then_some(text.as_ptr())
    };
    MESSAGE.try_with(take).ok().flatten().unwrap_or_default()
}
