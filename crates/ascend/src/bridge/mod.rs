//! The bridge to C++: two-phase operators, streams and tensors cross in both directions.
//!
//! | To | In Rust | In C++, with `ascend/bridge.h` |
//! | --- | --- | --- |
//! | call an operator of C++ | [`operators!`](crate::operators) with `extern "C++"` | `ASCEND_EXPORT` |
//! | call a composite of Rust | [`export_operators!`](crate::export_operators) | `ASCEND_IMPORT` |
//! | pass a stream and tensors to any C++ function | [`lend`] | `ascend::Stream`, `aclTensor*` |
//! | take those of C++ | [`Stream::adopt`](crate::Stream::adopt), [`adopt`] | |
//! | run C++ host code on a device that Rust chose | [`with_device`] | |
//!
//! C++ that is linked into the program calls CANN's functions by their usual names, and reaches the
//! mock or the card, whichever Rust uses. This module needs the feature `cxx`.

mod cann;
mod composite;
mod executors;
mod export;
mod ffi;
mod import;
mod lend;
mod scope;
mod signature;
mod tensor;
mod untracked;

pub use lend::{StreamHandle, TensorHandle, TensorLoan, adopt, lend};
pub(crate) use scope::is_queuing;
pub use scope::with_device;

/// What the macros use.
#[doc(hidden)]
pub mod __private {
    pub use super::composite::{Recording, phase_one, phase_two};
    pub use super::export::{Declaration, Exported};
    pub use super::import::{Words, issue};
    pub use super::signature::CType;
    pub use ascend_sys::{aclOpExecutor, aclnnStatus, aclrtStream};
}
