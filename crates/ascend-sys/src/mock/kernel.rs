//! The mock's own call that makes a kernel of a native function.

use std::sync::Arc;

use ascend_core::aicore::{Entry, NativeKernel};

use super::Function;
use crate::aclrtFuncHandle;

/// Registers `entry` as a kernel that faults call `name`. The handle is good on every mock device,
/// for as long as the process lives.
///
/// # Safety
///
/// `name` is `name_len` bytes. `entry` keeps the contract of [`NativeKernel::new`].
pub unsafe extern "C" fn ascendMockRegisterKernel(
    name: *const u8,
    name_len: usize,
    entry: Entry,
) -> aclrtFuncHandle {
    // SAFETY: the caller's promise.
    let kernel = unsafe {
        let name = String::from_utf8_lossy(std::slice::from_raw_parts(name, name_len));
        NativeKernel::new(name.into_owned(), entry)
    };
    Box::into_raw(Box::<Function>::new(Arc::new(kernel))).cast()
}
