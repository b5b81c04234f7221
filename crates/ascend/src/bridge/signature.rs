//! The C types of operators' parameters, by the names that `bridge.h` gives them.

use std::ffi::{c_char, c_void};

use ascend_sys::{aclIntArray, aclScalar, aclTensor};

/// The last two parameters of each phase one.
const RESULTS: [&str; 2] = ["uint64_t*", "aclOpExecutor**"];

/// A type of at most 8 bytes.
#[doc(hidden)]
pub trait CType: Copy {
    const NAME: &str;
}

macro_rules! c_types {
    ($($type:ty: $name:literal,)*) => {$(
        impl CType for $type {
            const NAME: &str = $name;
        }
    )*};
}

c_types! {
    *mut aclTensor: "aclTensor*",
    *mut aclScalar: "aclScalar*",
    *mut aclIntArray: "aclIntArray*",
    *mut c_void: "void*",
    *const c_char: "char*",
    bool: "bool",
    i8: "int8_t",
    i32: "int32_t",
    i64: "int64_t",
    u32: "uint32_t",
    u64: "uint64_t",
    f32: "float",
    f64: "double",
}

/// Fails unless C++ lists the parameters that Rust does.
pub(super) fn compare(rust: &[&str], cxx: &str) -> Result<(), String> {
    let rust = rust.iter().copied().chain(RESULTS);
    match rust.clone().eq(cxx.split(", ")) {
        true => Ok(()),
        false => Err(format!(
            "its phase one takes ({cxx}) in C++, but ({}) in Rust; make the two declarations agree",
            Vec::from_iter(rust).join(", ")
        )),
    }
}
