//! The way from one device to another.

use std::ffi::c_char;

use ascend_core::{Context, Device, Error, Notify};

use super::{give, object, status};
use crate::*;

pub(crate) unsafe extern "C" fn aclrtDeviceCanAccessPeer(
    out: *mut i32,
    device: i32,
    peer: i32,
) -> aclError {
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(out, || Ok(Device::get(device)?.can_access(peer)?.into())) }
}

pub(crate) extern "C" fn aclrtDeviceEnablePeerAccess(peer: i32, flags: u32) -> aclError {
    status(|| match flags {
        0 => Context::current()?.device().set_peer_access(peer, true),
        _ => Err(Error::Invalid(format!("the flags are 0, not {flags}"))),
    })
}

pub(crate) extern "C" fn aclrtDeviceDisablePeerAccess(peer: i32) -> aclError {
    status(|| Context::current()?.device().set_peer_access(peer, false))
}

pub(crate) unsafe extern "C" fn aclrtNotifyGetExportKey(
    notify: aclrtNotify,
    key: *mut c_char,
    len: usize,
    _flags: u64,
) -> aclError {
    let export = || {
        if len < NOTIFY_KEY_BYTES {
            let why = format!("a key needs {NOTIFY_KEY_BYTES} bytes, not {len}");
            return Err(Error::Invalid(why));
        }
        // No other process can import it, so the key is empty.
        // SAFETY: CANN's contract for the handle.
        unsafe { object::<Notify>(notify) }?.export().map(|()| 0)
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(key, export) }
}
