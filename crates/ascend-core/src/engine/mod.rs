//! The engines that the scheduler hands tasks to. They are code, not threads. Each type of task is
//! defined in one place here.

mod callback;
mod control;
mod dma;
mod event;
mod inference;
mod kernel;
mod notify;
mod value;

pub(crate) use callback::{Callback, CallbackThread, refuse_in_callback};
pub(crate) use control::{Maintenance, Profiling};
pub use dma::{Rows, Transfer};
pub(crate) use event::{EventRecord, EventWait};
pub(crate) use inference::Inference;
pub use inference::OfflineModel;
pub use kernel::{Kernel, Unit};
pub(crate) use kernel::{Launch, OperatorCall};
pub(crate) use notify::{NotifyRecord, NotifyWait, OpenGate, Signal};
pub use value::Condition;
pub(crate) use value::{ValueWait, ValueWrite, ValueWrites};
