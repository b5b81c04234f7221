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
    /// The chip's limit on notifies is reached.
    #[error("all {0} notifies of the device are in use")]
    OutOfNotifies(u64),
    /// An event has no time to give.
    #[error("the event was made without the flag that gives it a time")]
    NoTimestamp,
    /// An event has not been reached.
    #[error("the event has not been recorded, or has not been reached")]
    NotReached,
    /// A wait for a stream took too long.
    #[error("the stream did not finish in time")]
    StreamTimeout,
    /// A wait for an event took too long.
    #[error("the event was not reached in time")]
    EventTimeout,
    /// The device has stopped answering.
    #[error("the device is lost")]
    DeviceLost,
    /// A test asked for this call to fail.
    #[error("this failure was planted")]
    Planted,
    /// A rule of captures or of their models is broken.
    #[error("{1}")]
    Capture(CaptureError, String),
    /// A rule of built models is broken.
    #[error("{1}")]
    Build(BuildError, String),
    /// A task failed on the device.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// The rules of captures and of their models. CANN has a code for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureError {
    /// A captured stream waits for an event from outside the capture.
    Dependency,
    /// A forked stream is never joined.
    Unjoined,
    /// The model's capture has not ended.
    ModelCaptured,
    /// The stream is being captured.
    StreamCaptured,
    /// The event was recorded in a capture.
    EventCaptured,
    /// The stream is not being captured.
    NotCaptured,
    /// The capture's mode forbids a blocking copy.
    Mode,
    /// It forbids a queued copy that turns out to block.
    ModeBlocksAsync,
    /// The default stream would join a capture.
    Implicit,
    /// An event would join two captures.
    Conflict,
    /// The calls of a task group or an update are out of order.
    GroupStatus,
    /// Another stream's task comes in the middle of a task group.
    GroupInterrupted,
    /// An update's tasks are not like its group's.
    GroupMismatch,
    /// A task group cannot hold this type of task.
    TaskType,
    /// The capture is ended on another stream than its first.
    Unmatched,
    /// It is ended on another thread than its first.
    WrongThread,
    /// An earlier error has spoiled it.
    Invalidated,
    /// The model is destroyed while it runs.
    ModelRunning,
}

impl CaptureError {
    pub(crate) fn because(self, why: impl Into<String>) -> Error {
        Error::Capture(self, why.into())
    }
}

/// The rules of built models. CANN has a code for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildError {
    /// A stream is bound where it must not be, or is not where it must be.
    Binding,
    /// The model has no end task, or its build has not ended.
    Incomplete,
    /// A bound stream has no room for more tasks.
    Full,
    /// A label or the end task is used wrongly.
    Misuse,
}

impl BuildError {
    pub(crate) fn because(self, why: impl Into<String>) -> Error {
        Error::Build(self, why.into())
    }
}
