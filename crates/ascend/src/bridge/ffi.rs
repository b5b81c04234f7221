//! The functions that cross the border. `cxx` turns an exception of one that gives a `Result` into an error.

use super::cann::{begin_call, find, note_failure, set_error};
use super::executors::is_rust_executor;

#[cxx::bridge(namespace = "ascend::detail")]
#[allow(clippy::missing_safety_doc, missing_docs)]
mod border {
    // SAFETY: `border.h` has these, and `cxx` checks their types.
    unsafe extern "C++" {
        include!("ascend/src/bridge/border.h");

        /// What `ASCEND_EXPORT` makes.
        type Operator;

        #[namespace = "ascend"]
        #[cxx_name = "Stream"]
        type StreamHandle = crate::bridge::StreamHandle;

        fn signature_of(it: &Operator) -> &CxxString;
        unsafe fn plan(it: &Operator, words: &[u64]) -> Result<i32>;
        unsafe fn run(
            it: &Operator,
            workspace: usize,
            size: u64,
            executor: usize,
            stream: StreamHandle,
        ) -> Result<i32>;
        unsafe fn discard(it: &Operator, executor: usize) -> Result<()>;
        unsafe fn delete_list(list: *mut i64);
    }

    extern "Rust" {
        fn begin_call() -> usize;
        fn find(name: &str) -> usize;
        fn note_failure(status: i32);
        fn set_error(status: i32, text: &[u8]);
        fn is_rust_executor(handle: usize) -> bool;
    }
}

pub(super) use border::*;
