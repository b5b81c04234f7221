//! Start-up, devices and contexts.

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering};

use ascend_core::{Context, Device, Error};

use super::{give, outcome, refuse, release, status};
use crate::*;

static STARTED: AtomicBool = AtomicBool::new(false);

pub(crate) extern "C" fn aclFinalize() -> aclError {
    match STARTED.swap(false, Ordering::Relaxed) {
        true => ACL_SUCCESS,
        false => refuse(ACL_ERROR_REPEAT_FINALIZE, "already finalised"),
    }
}

pub(crate) extern "C" fn aclInit(_config_path: *const c_char) -> aclError {
    match STARTED.swap(true, Ordering::Relaxed) {
        false => ACL_SUCCESS,
        true => refuse(ACL_ERROR_REPEAT_INITIALIZE, "already initialised"),
    }
}

pub(crate) unsafe extern "C" fn aclrtGetDeviceCount(count: *mut u32) -> aclError {
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(count, || Ok(Device::COUNT)) }
}

pub(crate) extern "C" fn aclrtSetDevice(device: i32) -> aclError {
    // The current device has no part in this call, so its planted failures do not count it.
    outcome(Device::get(device).map(|device| device.set()))
}

pub(crate) unsafe extern "C" fn aclrtGetDevice(device: *mut i32) -> aclError {
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(device, || Ok(Context::current()?.device().id())) }
}

pub(crate) extern "C" fn aclrtResetDevice(device: i32) -> aclError {
    release(|| Device::get(device)?.reset())
}

pub(crate) extern "C" fn aclrtSynchronizeDevice() -> aclError {
    status(|| Context::current()?.synchronize())
}

pub(crate) extern "C" fn aclrtGetSocName() -> *const c_char {
    let name = |context: std::sync::Arc<Context>| context.device().config().chip.soc_name.as_ptr();
    Context::current().map(name).unwrap_or_default()
}

pub(crate) unsafe extern "C" fn aclrtGetDeviceInfo(
    device: u32,
    attr: aclrtDevAttr,
    value: *mut i64,
) -> aclError {
    let read = || {
        let config = *Device::get(device as i32)?.config();
        let chip = config.chip;
        match attr {
            ACL_DEV_ATTR_CUBE_CORE_NUM => Ok(chip.cube_cores.into()),
            ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE => Ok(config.memory as i64),
            ACL_DEV_ATTR_L2_CACHE_SIZE => Ok(chip.l2_cache as i64),
            ACL_DEV_ATTR_VECTOR_CORE_NUM => Ok(chip.vector_cores.into()),
            _ => Err(Error::Unsupported(format!(
                "the mock has no attribute {attr}"
            ))),
        }
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(value, read) }
}

/// A context's handle is its id, so that a stale one is an error and no dangling pointer.
fn handle(id: usize) -> aclrtContext {
    std::ptr::without_provenance_mut(id)
}

pub(crate) unsafe extern "C" fn aclrtCreateContext(
    context: *mut aclrtContext,
    device: i32,
) -> aclError {
    let create = || Ok(handle(Context::new(&Device::get(device)?).id()));
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(context, create) }
}

pub(crate) extern "C" fn aclrtDestroyContext(context: aclrtContext) -> aclError {
    release(|| Context::get(context.addr())?.destroy())
}

pub(crate) extern "C" fn aclrtSetCurrentContext(context: aclrtContext) -> aclError {
    outcome(Context::get(context.addr()).map(|context| context.make_current()))
}

pub(crate) unsafe extern "C" fn aclrtGetCurrentContext(context: *mut aclrtContext) -> aclError {
    // Like setting the context, this reaches no device, so no failure can be planted in it.
    // SAFETY: CANN's contract for the out parameter.
    outcome(match (unsafe { context.as_mut() }, Context::current_id()) {
        (None, _) => Err(Error::Invalid("an output pointer is null".into())),
        (_, 0) => Err(Error::NoContext),
        (Some(context), id) => {
            *context = handle(id);
            Ok(())
        }
    })
}
