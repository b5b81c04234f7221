//! Notifies, values and callbacks.

use std::ffi::c_void;
use std::time::Duration;

use ascend_core::memory::Region;
use ascend_core::{Condition, Context, Error, Notify, Stream, Task};

use super::{destroy, give, object, status, with_stream};
use crate::*;

pub(crate) unsafe extern "C" fn aclrtCreateNotify(out: *mut aclrtNotify, _flag: u64) -> aclError {
    let create = || Ok(Box::into_raw(Box::new(Notify::new(Context::current()?.device())?)).cast());
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(out, create) }
}

pub(crate) unsafe extern "C" fn aclrtDestroyNotify(notify: aclrtNotify) -> aclError {
    // SAFETY: CANN's contract for the handle.
    unsafe { destroy::<Notify>(notify) }
}

pub(crate) unsafe extern "C" fn aclrtRecordNotify(
    notify: aclrtNotify,
    stream: aclrtStream,
) -> aclError {
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe { with_stream(stream, |stream| object::<Notify>(notify)?.record(stream)) })
}

pub(crate) unsafe extern "C" fn aclrtWaitAndResetNotify(
    notify: aclrtNotify,
    stream: aclrtStream,
    seconds: u32,
) -> aclError {
    let timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
    // SAFETY: CANN's contract for the handles.
    status(|| unsafe {
        with_stream(stream, |stream| {
            object::<Notify>(notify)?.order_before(stream, timeout)
        })
    })
}

pub(crate) unsafe extern "C" fn aclrtValueWrite(
    address: *mut c_void,
    value: u64,
    flag: u32,
    stream: aclrtStream,
) -> aclError {
    status(|| {
        if flag != 0 {
            return Err(Error::Invalid(format!(
                "the flag of a value's write is 0, not {flag}"
            )));
        }
        // SAFETY: CANN's contract for the handle and for races. Pageable memory is refused.
        unsafe {
            with_stream(stream, |stream| {
                stream.write_value(Region::new(address.cast(), 8)?, value)
            })
        }
    })
}

pub(crate) unsafe extern "C" fn aclrtValueWait(
    address: *mut c_void,
    value: u64,
    flag: u32,
    stream: aclrtStream,
) -> aclError {
    status(|| {
        let condition = match flag {
            ACL_STREAM_WAIT_VALUE_GEQ => Condition::AtLeast(value),
            ACL_STREAM_WAIT_VALUE_EQ => Condition::Equal(value),
            ACL_STREAM_WAIT_VALUE_AND => Condition::AnySet(value),
            ACL_STREAM_WAIT_VALUE_NOR => Condition::AnyClearOutside(value),
            _ => return Err(Error::Invalid(format!("there is no condition {flag}"))),
        };
        // SAFETY: CANN's contract for the handle and for races. Pageable memory is refused.
        unsafe {
            with_stream(stream, |stream| {
                stream.wait_value(Region::new(address.cast(), 8)?, condition)
            })
        }
    })
}

pub(crate) unsafe extern "C" fn aclrtLaunchHostFunc(
    stream: aclrtStream,
    function: aclrtHostFunc,
    argument: *mut c_void,
) -> aclError {
    let argument = argument.expose_provenance();
    let launch = |stream: &Stream| {
        let function = function.ok_or_else(|| Error::Invalid("the function is null".into()))?;
        // SAFETY: CANN's contract: the function takes this argument, on another thread.
        let call = move || unsafe { function(std::ptr::with_exposed_provenance_mut(argument)) };
        stream.submit(Task::callback(call))
    };
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, launch) })
}
