//! Why the runtime refuses a call.

use crate::Fault;

/// The result of a call to the runtime.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. CANN has a code for each variant.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// An argument breaks the call's rules.
    #[error("{0}")]
    Invalid(String),
    /// The call is legal on other hardware or with other objects, but not here.
    #[error("{0}")]
    Unsupported(String),
    /// No device has this id.
    #[error("there is no device {0}")]
    NoSuchDevice(i32),
    /// The thread has no current context, or that context is gone.
    #[error("this thread has no current context: set a device or a context first")]
    NoContext,
    /// The stream belongs to another context than the current one.
    #[error("the stream belongs to another context than this thread's current one")]
    WrongContext,
    /// The device, or the host that stands in for it, has too little memory.
    #[error("cannot allocate {0} bytes")]
    OutOfMemory(usize),
    /// The chip's limit on streams is reached.
    #[error("all {0} streams of the device are in use")]
    OutOfStreams(u64),
    /// The chip's limit on events is reached.
    #[error("all {0} events of the device are in use")]
    OutOfEvents(u64),
    /// A task failed on the device.
    #[error(transparent)]
    Fault(#[from] Fault),
}
