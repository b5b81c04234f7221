//! Gates: what a stream can wait at until other work, or the host, opens it.

mod notify;
mod pending;
mod value;

pub use notify::Notify;
pub(crate) use pending::Pending;
pub use value::{Condition, DeviceValue};
