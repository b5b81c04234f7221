//! CANN's handles as owned values, and its calls as functions that return `Result`.
//!
//! Each call runs with its own context current, `Drop` included. Nothing here knows which work uses
//! which memory: that is the job of `hazard`, one storey up.

mod backend;
mod binary;
mod built;
mod callback;
mod communicator;
mod context;
mod event;
mod memory;
mod model;
mod notify;
mod offline;
mod peer;
mod profiler;
mod stream;

pub(crate) use backend::Backend;
pub use backend::Choice;
pub(crate) use binary::{RawBinary, RawFunction};
pub(crate) use built::{Binding, RawLabels};
pub(crate) use callback::{
    as_callback, drop_callbacks, is_in_callback, outside_callbacks, panic_message,
    refuse_in_callback,
};
pub(crate) use communicator::{RawCommunicator, RawRootInfo};
pub(crate) use context::{Context, Tenure};
pub(crate) use event::RawEvent;
pub(crate) use memory::{Place, RawMemory};
pub(crate) use model::RawModel;
pub(crate) use notify::RawNotify;
pub(crate) use offline::{Dataset, RawOffline, RawPort, Side};
pub(crate) use profiler::RawProfile;
pub(crate) use stream::RawStream;
use stream::within;

/// Makes one call through the table in a [`Context`], and turns its code into a `Result`.
/// The expansion is unsafe, as the call is.
macro_rules! call {
    ($context:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $context.call(stringify!($name), |api| api.$name($($argument),*))
    };
}
pub(crate) use call;
