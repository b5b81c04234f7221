//! The calls that only the mock has: to make and inspect a device, and to name a task's origin.

use std::ffi::{CStr, c_char};

use ascend_core::{Chip, Device, DeviceConfig, Error, Origin, Statistics};

use super::{give, status};
use crate::aclError;

/// Makes a private device, and gives its id. `memory` is in bytes.
///
/// # Safety
///
/// `soc_name` is a C string, and `device` is valid for a write.
pub unsafe extern "C" fn ascendMockCreateDevice(
    soc_name: *const c_char,
    memory: u64,
    on_demand: bool,
    device: *mut i32,
) -> aclError {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(soc_name) };
    let create = || {
        let unknown = || Error::Invalid(format!("the mock knows no chip {name:?}"));
        let chip = Chip::named(name).ok_or_else(unknown)?;
        let config = DeviceConfig {
            chip,
            memory,
            on_demand,
        };
        Ok(Device::create_private(config).id())
    };
    // SAFETY: the caller's promise.
    unsafe { give(device, create) }
}

/// Forgets a private device.
pub extern "C" fn ascendMockDestroyDevice(device: i32) -> aclError {
    status(|| Device::remove_private(device))
}

/// Reads a device's counters.
///
/// # Safety
///
/// `statistics` is valid for a write.
pub unsafe extern "C" fn ascendMockGetStatistics(
    device: i32,
    statistics: *mut Statistics,
) -> aclError {
    // SAFETY: the caller's promise.
    unsafe { give(statistics, || Ok(Device::get(device)?.statistics())) }
}

/// Names the source line that queues this thread's next task, for the report of a fault.
///
/// # Safety
///
/// `file` is `file_len` bytes of UTF-8 that live as long as the process.
#[inline]
pub unsafe extern "C" fn ascendMockSetOrigin(file: *const u8, file_len: usize, line: u32) {
    // SAFETY: the caller's promise.
    let file = unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(file, file_len)) };
    Origin { file, line }.announce();
}
