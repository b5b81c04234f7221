//! The Rust-native runtime that is the mock device of the `ascend` SDK.
//!
//! It has the shape of the real stack and knows nothing of CANN's C types. Programs use it through
//! the `ascend` crate.

pub mod chip;
mod dtype;
mod fault;
pub mod pool;
pub mod simd;
mod sync;

pub use chip::Chip;
pub use dtype::DType;
pub use fault::{Fault, FaultKind};
