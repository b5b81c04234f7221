//! CANN's calls, answered by `ascend-core`, and the call that only the mock has.
//!
//! Each function has the contract of the CANN call of its name. Handles are pointers to the core's
//! objects, so one that was destroyed must not be used again, as on a card.

mod aclnn;
mod binary;
mod build;
mod collective;
mod compiler;
mod device;
mod event;
mod graph;
mod kernel;
mod launch;
mod memory;
mod offline;
mod peer;
mod profile;
mod signal;
mod status;
mod stream;

pub(crate) use aclnn::*;
pub(crate) use binary::*;
pub(crate) use build::*;
pub(crate) use collective::*;
pub use compiler::*;
pub(crate) use device::*;
pub(crate) use event::*;
pub(crate) use graph::*;
pub use kernel::*;
pub(crate) use launch::*;
pub(crate) use memory::*;
pub(crate) use offline::*;
pub(crate) use peer::*;
pub(crate) use profile::*;
pub(crate) use signal::*;
pub(crate) use status::*;
pub(crate) use stream::*;
