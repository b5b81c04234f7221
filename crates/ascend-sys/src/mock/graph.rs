//! Captures, task groups, and the running of models.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ascend_core::{CaptureMode, CaptureStatus, Context, Error, Model, Result, Stream};

use super::{give, object, release, status, timeout_of, with_stream};
use crate::*;

const MODES: [(aclmdlRICaptureMode, CaptureMode); 3] = [
    (ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, CaptureMode::Global),
    (
        ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
        CaptureMode::ThreadLocal,
    ),
    (ACL_MODEL_RI_CAPTURE_MODE_RELAXED, CaptureMode::Relaxed),
];

fn mode_of(mode: aclmdlRICaptureMode) -> Result<CaptureMode> {
    let found = MODES.iter().find(|(number, _)| *number == mode);
    found
        .map(|(_, mode)| *mode)
        .ok_or_else(|| Error::Invalid(format!("there is no capture mode {mode}")))
}

/// Another reference to the object behind a handle that points into an `Arc<T>`.
///
/// # Safety
///
/// `handle` is null, or is such a handle and is live.
pub(crate) unsafe fn shared<T>(handle: *mut c_void) -> Result<Arc<T>> {
    // SAFETY: the caller's promise.
    unsafe {
        object::<T>(handle)?;
        Arc::increment_strong_count(handle.cast::<T>());
        Ok(Arc::from_raw(handle.cast::<T>()))
    }
}

pub(crate) unsafe extern "C" fn aclmdlRICaptureBegin(
    stream: aclrtStream,
    mode: aclmdlRICaptureMode,
) -> aclError {
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, |stream| stream.begin_capture(mode_of(mode)?)) })
}

pub(crate) unsafe extern "C" fn aclmdlRICaptureEnd(
    stream: aclrtStream,
    model: *mut aclmdlRI,
) -> aclError {
    let end = |stream: &Stream| Ok(Arc::into_raw(stream.end_capture()?).cast_mut().cast());
    // SAFETY: CANN's contract for the handle and the out parameter.
    unsafe { give(model, || with_stream(stream, end)) }
}

pub(crate) unsafe extern "C" fn aclmdlRICaptureGetInfo(
    stream: aclrtStream,
    state: *mut aclmdlRICaptureStatus,
    model: *mut aclmdlRI,
) -> aclError {
    // SAFETY: CANN's contract for the handle, and for the out parameters, of which one may be null.
    status(|| unsafe {
        if state.is_null() && model.is_null() {
            return Err(Error::Invalid("both output pointers are null".into()));
        }
        let info = with_stream(stream, Stream::capture_info)?;
        if let Some(state) = state.as_mut() {
            *state = match info {
                None => ACL_MODEL_RI_CAPTURE_STATUS_NONE,
                Some((CaptureStatus::Active, _)) => ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE,
                Some((CaptureStatus::Invalidated, _)) => ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED,
            };
        }
        if let Some(model) = model.as_mut() {
            *model = info.map_or(ptr::null_mut(), |(_, it)| {
                Arc::as_ptr(&it).cast_mut().cast()
            });
        }
        Ok(())
    })
}

pub(crate) unsafe extern "C" fn aclmdlRICaptureThreadExchangeMode(
    mode: *mut aclmdlRICaptureMode,
) -> aclError {
    // SAFETY: CANN's contract for the parameter, which `give` finds not to be null.
    unsafe {
        give(mode, || {
            let before = mode_of(*mode)?.exchange();
            Ok(MODES[before as usize].0)
        })
    }
}

pub(crate) unsafe extern "C" fn aclmdlRICaptureTaskGrpBegin(stream: aclrtStream) -> aclError {
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, Stream::begin_task_group) })
}

pub(crate) unsafe extern "C" fn aclmdlRICaptureTaskGrpEnd(
    stream: aclrtStream,
    group: *mut aclrtTaskGrp,
) -> aclError {
    let end = |stream: &Stream| Ok(Arc::as_ptr(&stream.end_task_group()?).cast_mut().cast());
    // SAFETY: CANN's contract for the handle and the out parameter.
    unsafe { give(group, || with_stream(stream, end)) }
}

pub(crate) unsafe extern "C" fn aclmdlRICaptureTaskUpdateBegin(
    stream: aclrtStream,
    group: aclrtTaskGrp,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| stream.begin_task_update(shared(group)?)) })
}

pub(crate) unsafe extern "C" fn aclmdlRICaptureTaskUpdateEnd(stream: aclrtStream) -> aclError {
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, Stream::end_task_update) })
}

pub(crate) unsafe extern "C" fn aclmdlRIExecuteAsync(
    model: aclmdlRI,
    stream: aclrtStream,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| shared::<Model>(model)?.execute(stream)) })
}

pub(crate) unsafe extern "C" fn aclmdlRIExecute(model: aclmdlRI, milliseconds: i32) -> aclError {
    status(|| {
        Context::current()?;
        // SAFETY: CANN's contract for the handle.
        unsafe { shared::<Model>(model) }?.execute_now(timeout_of(milliseconds)?)
    })
}

pub(crate) unsafe extern "C" fn aclmdlRIDestroy(model: aclmdlRI) -> aclError {
    // SAFETY: CANN's contract for the handle, which owns one reference once the model is complete.
    release(|| unsafe {
        object::<Model>(model)?.destroy()?;
        drop(Arc::from_raw(model.cast::<Model>()));
        Ok(())
    })
}
