//! The engines that the scheduler hands tasks to. They are code, not threads.

mod dma;
mod event;
mod kernel;

pub use dma::Transfer;
pub(crate) use event::Wait;
pub(crate) use kernel::Launch;
pub use kernel::{Kernel, Operator};
