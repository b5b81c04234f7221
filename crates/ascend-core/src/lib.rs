//! The Rust-native runtime that is the mock device of the `ascend` SDK.
//!
//! It has the shape of the real stack and knows nothing of CANN's C types. The host puts a [`Task`]
//! in a [`Stream`]'s ring and rings its doorbell; the scheduler hands the task to an engine, on a
//! [`pool`] of threads that all devices share. Programs use it through the `ascend` crate.

pub mod aicore;
mod audit;
pub mod chip;
pub mod collective;
mod context;
mod device;
mod dtype;
mod engine;
mod error;
mod event;
mod fault;
mod host_core;
pub mod memory;
mod model;
mod notify;
pub mod offline;
pub mod ops;
pub mod pool;
mod scheduler;
pub mod simd;
mod stream;
mod sync;
mod task;

pub use audit::Touch;
pub use chip::Chip;
pub use context::Context;
pub use device::{Device, DeviceConfig, Order, Plant, Recording, Statistics, TaskRecord};
pub use dtype::DType;
pub use engine::{Condition, Kernel, OfflineModel, Rows, Transfer, Unit};
pub use error::{BuildError, CaptureError, Error, Result};
pub use event::Event;
pub use fault::{Fault, FaultKind};
pub use model::{CaptureMode, CaptureStatus, Label, LabelList, Model, TaskGroup};
pub use notify::Notify;
pub use stream::Stream;
pub use task::{Origin, Task, TaskId, TaskKind};
