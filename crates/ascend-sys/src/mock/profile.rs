//! Profiling. The mock writes no files: it keeps a log of its tasks for the SDK to take.

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering};

use ascend_core::{Device, Error, Result};

use super::{destroy, object, status};
use crate::*;

static IS_INITIALISED: AtomicBool = AtomicBool::new(false);

/// What an `aclprofConfig` of the mock points at: the devices to profile.
type Config = Vec<u32>;

fn set_initialised(to: bool) -> Result<()> {
    match IS_INITIALISED.swap(to, Ordering::Relaxed) == to {
        true if to => Err(Error::Invalid("the profiler is initialised already".into())),
        true => Err(Error::Invalid("the profiler is not initialised".into())),
        false => Ok(()),
    }
}

pub(crate) extern "C" fn aclprofInit(_folder: *const c_char, _length: usize) -> aclError {
    status(|| set_initialised(true))
}

pub(crate) extern "C" fn aclprofFinalize() -> aclError {
    // It reaches no device, so no failure can be planted in it.
    super::outcome(set_initialised(false))
}

pub(crate) unsafe extern "C" fn aclprofCreateConfig(
    devices: *mut u32,
    count: u32,
    _metrics: aclprofAicoreMetrics,
    _events: *const aclprofAicoreEvents,
    _data: u64,
) -> *mut aclprofConfig {
    if devices.is_null() {
        return std::ptr::null_mut();
    }
    // SAFETY: CANN's contract for the list.
    let devices: Config = unsafe { std::slice::from_raw_parts(devices, count as usize) }.to_vec();
    Box::into_raw(Box::new(devices)).cast()
}

pub(crate) unsafe extern "C" fn aclprofDestroyConfig(config: *const aclprofConfig) -> aclError {
    // SAFETY: CANN's contract for the handle.
    unsafe { destroy::<Config>(config.cast_mut().cast()) }
}

/// # Safety
///
/// `config` is null or live.
unsafe fn switch(config: *const aclprofConfig, on: bool) -> aclError {
    status(|| {
        if !IS_INITIALISED.load(Ordering::Relaxed) {
            return Err(Error::Invalid("call aclprofInit first".into()));
        }
        // SAFETY: the caller's promise.
        let devices = unsafe { object::<Config>(config.cast_mut().cast()) }?;
        devices
            .iter()
            .try_for_each(|&id| Device::get(id as i32)?.set_profiling(on))
    })
}

pub(crate) unsafe extern "C" fn aclprofStart(config: *const aclprofConfig) -> aclError {
    // SAFETY: CANN's contract for the handle.
    unsafe { switch(config, true) }
}

pub(crate) unsafe extern "C" fn aclprofStop(config: *const aclprofConfig) -> aclError {
    // SAFETY: CANN's contract for the handle.
    unsafe { switch(config, false) }
}
