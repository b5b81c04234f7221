//! Built models, labels and switches.

use std::cmp::Ordering;
use std::ffi::c_void;
use std::sync::Arc;

use ascend_core::memory::Region;
use ascend_core::{Error, Label, LabelList, Model, Result, Stream};

use super::{give, object, release, shared, status, with_stream};
use crate::*;

fn handle<T>(object: Arc<T>) -> *mut c_void {
    Arc::into_raw(object).cast_mut().cast()
}

/// Fails unless an argument that CANN has reserved is 0.
fn reserved(name: &str, value: usize) -> Result<()> {
    let why = || Error::Invalid(format!("`{name}` is reserved, and must be 0 or null"));
    (value == 0).then_some(()).ok_or_else(why)
}

pub(crate) unsafe extern "C" fn aclmdlRIBuildBegin(model: *mut aclmdlRI, flag: u32) -> aclError {
    let begin = || reserved("flag", flag as usize).and_then(|()| Model::begin_build());
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(model, || begin().map(handle)) }
}

pub(crate) unsafe extern "C" fn aclmdlRIBindStream(
    model: aclmdlRI,
    stream: aclrtStream,
    flag: u32,
) -> aclError {
    let is_head = flag == ACL_MODEL_STREAM_FLAG_HEAD;
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { shared::<Model>(model)?.bind(object(stream)?, is_head) })
}

pub(crate) unsafe extern "C" fn aclmdlRIEndTask(model: aclmdlRI, stream: aclrtStream) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| object::<Model>(model)?.end_task(stream)) })
}

pub(crate) unsafe extern "C" fn aclmdlRIBuildEnd(
    model: aclmdlRI,
    reserve: *mut c_void,
) -> aclError {
    status(|| {
        reserved("reserve", reserve.addr())?;
        // SAFETY: CANN's contract for the handle.
        unsafe { object::<Model>(model) }?.end_build()
    })
}

pub(crate) unsafe extern "C" fn aclmdlRIUnbindStream(
    model: aclmdlRI,
    stream: aclrtStream,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    release(|| unsafe { object::<Model>(model)?.unbind(object(stream)?) })
}

pub(crate) unsafe extern "C" fn aclmdlRIAbort(model: aclmdlRI) -> aclError {
    // SAFETY: CANN's contract for the handle.
    release(|| unsafe { object::<Model>(model) }?.abort())
}

pub(crate) unsafe extern "C" fn aclrtCreateLabel(label: *mut aclrtLabel) -> aclError {
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(label, || Label::new().map(handle)) }
}

pub(crate) unsafe extern "C" fn aclrtSetLabel(label: aclrtLabel, stream: aclrtStream) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| object::<Label>(label)?.set(stream)) })
}

pub(crate) unsafe extern "C" fn aclrtDestroyLabel(label: aclrtLabel) -> aclError {
    // SAFETY: CANN's contract for the handle, which owns one reference.
    release(|| unsafe {
        object::<Label>(label).map(|_| drop(Arc::from_raw(label.cast::<Label>())))
    })
}

pub(crate) unsafe extern "C" fn aclrtCreateLabelList(
    labels: *mut aclrtLabel,
    count: usize,
    list: *mut aclrtLabelList,
) -> aclError {
    // SAFETY: CANN's contract for the handles and the out parameter.
    unsafe {
        give(list, || {
            if labels.is_null() || !(1..=usize::from(u16::MAX)).contains(&count) {
                return Err(Error::Invalid(format!(
                    "a list has 1 to 65535 labels, not {count}"
                )));
            }
            let labels = std::slice::from_raw_parts(labels, count).iter();
            LabelList::new(labels.map(|&label| shared(label)).collect::<Result<_>>()?).map(handle)
        })
    }
}

pub(crate) unsafe extern "C" fn aclrtDestroyLabelList(list: aclrtLabelList) -> aclError {
    // SAFETY: CANN's contract for the handle, which owns one reference.
    release(|| unsafe {
        object::<LabelList>(list)?;
        Arc::from_raw(list.cast::<LabelList>()).destroy()
    })
}

pub(crate) unsafe extern "C" fn aclrtSwitchLabelByIndex(
    index: *mut c_void,
    count: u32,
    list: aclrtLabelList,
    stream: aclrtStream,
) -> aclError {
    // SAFETY: CANN's contract for the handles and for races. Pageable memory is refused.
    status(|| unsafe {
        let (index, list) = (Region::new(index.cast(), 4)?, shared(list)?);
        with_stream(stream, |stream| {
            stream.switch_label(index, list, count as usize)
        })
    })
}

pub(crate) unsafe extern "C" fn aclrtSwitchStream(
    left: *mut c_void,
    condition: aclrtCondition,
    right: *mut c_void,
    data_type: aclrtCompareDataType,
    if_true: aclrtStream,
    if_false: aclrtStream,
    stream: aclrtStream,
) -> aclError {
    status(|| {
        reserved("falseStream", if_false.addr())?;
        let holds = match condition {
            ACL_RT_EQUAL => Ordering::is_eq,
            ACL_RT_NOT_EQUAL => Ordering::is_ne,
            ACL_RT_GREATER => Ordering::is_gt,
            ACL_RT_GREATER_OR_EQUAL => Ordering::is_ge,
            ACL_RT_LESS => Ordering::is_lt,
            ACL_RT_LESS_OR_EQUAL => Ordering::is_le,
            _ => return Err(Error::Invalid(format!("there is no condition {condition}"))),
        };
        let size = match data_type {
            ACL_RT_SWITCH_INT32 => 4,
            ACL_RT_SWITCH_INT64 => 8,
            _ => return Err(Error::Invalid(format!("a switch has no type {data_type}"))),
        };
        // SAFETY: CANN's contract for the handles and for races. Pageable memory is refused.
        unsafe {
            let values = [
                Region::new(left.cast(), size)?,
                Region::new(right.cast(), size)?,
            ];
            with_stream(stream, |stream| {
                stream.switch_stream(values, holds, object(if_true)?)
            })
        }
    })
}

pub(crate) unsafe extern "C" fn aclrtActiveStream(
    target: aclrtStream,
    stream: aclrtStream,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| stream.activate(object::<Stream>(target)?)) })
}
