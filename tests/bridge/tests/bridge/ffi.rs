//! The C++ functions that are no operators.

#[cxx::bridge]
#[allow(clippy::missing_safety_doc)]
mod functions {
    // SAFETY: those that are safe take no pointers.
    unsafe extern "C++" {
        include!("ascend-bridge-tests/cpp/tests.h");

        #[namespace = "ascend"]
        type Stream = ascend::bridge::StreamHandle;
        #[cxx_name = "aclTensor"]
        type TensorHandle = ascend::bridge::TensorHandle;

        fn live_executors() -> i32;
        fn last_seen() -> String;
        fn run_case(name: &str) -> Result<()>;
        unsafe fn negate(
            stream: Stream,
            x: *const TensorHandle,
            out: *mut TensorHandle,
        ) -> Result<()>;
        unsafe fn product(
            stream: Stream,
            x: *const TensorHandle,
            y: *const TensorHandle,
            out: *mut TensorHandle,
            workspace: *mut TensorHandle,
        ) -> Result<()>;
        fn columns_of_six() -> Result<*mut TensorHandle>;
        unsafe fn free_tensor(tensor: *mut TensorHandle) -> Result<()>;
    }
}

pub(crate) use functions::*;
