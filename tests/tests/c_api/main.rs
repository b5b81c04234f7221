//! The mock keeps CANN's rules towards raw callers: it forgives nothing that a card would not.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use ascend_core::{Device, DeviceConfig, Order};
use ascend_sys::*;

static API: &Api = Api::mock();

/// Makes a raw call. The mock checks each argument that these tests get wrong on purpose.
macro_rules! raw {
    ($name:ident($($argument:expr),*)) => {
        // SAFETY: handles are live, and host pointers are valid until their stream is synchronised.
        unsafe { crate::API.$name($($argument),*) }
    };
}

fn made<T>(mut value: T, make: impl FnOnce(&mut T) -> aclError) -> T {
    assert_eq!(make(&mut value), ACL_SUCCESS);
    value
}

/// Makes a device that runs on demand the thread's current one, and gives its id and a stream.
fn set_up() -> (i32, aclrtStream) {
    let order = Order::OnDemand;
    let id = Device::create_private(DeviceConfig {
        memory: 1 << 20,
        order,
        ..Default::default()
    })
    .id();
    assert_eq!(raw!(aclrtSetDevice(id)), ACL_SUCCESS);
    (id, made(null_mut(), |out| raw!(aclrtCreateStream(out))))
}

fn malloc(size: usize) -> *mut c_void {
    made(null_mut(), |out| {
        raw!(aclrtMalloc(out, size, ACL_MEM_MALLOC_HUGE_FIRST))
    })
}

fn fill(address: *mut c_void, value: i32, stream: aclrtStream) -> aclError {
    raw!(aclrtMemsetAsync(address, 4, value, 4, stream))
}

fn read(address: *mut c_void) -> [u8; 4] {
    made([0; 4], |host| {
        raw!(aclrtMemcpy(
            host.as_mut_ptr().cast(),
            4,
            address,
            4,
            ACL_MEMCPY_DEVICE_TO_HOST
        ))
    })
}

fn message() -> Option<String> {
    let text = raw!(aclGetRecentErrMsg());
    // SAFETY: text that is not null is a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
}

#[track_caller]
fn assert_report(code: aclError, part: &str) {
    let text = message().unwrap_or_default();
    assert!(code != 0 && text.contains(part), "{code}: {text}");
}

// After the macro, which they use.
mod built;
mod capture;
mod devices;
mod mistakes;
mod offline;
mod runtime;
mod tasks;
