//! The one error type.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::mock::PRIVATE;

/// How the part of a message that names the call begins.
const CALLED_AT: &str = "  called at ";

/// The result of a call to the SDK.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The device still works afterwards, unless it is lost or was told to
/// [stop on failure](crate::Device::stop_on_failure).
///
/// `Debug` prints the same text as `Display`, so that `unwrap` and `main` show a readable message.
///
/// [Errors](crate#errors) says which of these any call can give.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// use ascend::Error;
///
/// let mut buffer = stream.zeros::<i32>(2)?;
/// let refused = stream.memcpy(&mut buffer, &[1, 2, 3]);
/// assert!(matches!(refused, Err(Error::LengthMismatch { to: 2, from: 3, .. })));
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// CANN, or the mock in its place, refused a call.
    #[error("{call} failed with {}: {message}", Code(*code))]
    Cann {
        /// The name of the C function.
        call: &'static str,
        /// CANN's error code.
        code: i32,
        /// CANN's explanation.
        message: String,
    },

    /// A queued task failed on the device.
    #[error("device fault, {}: {message}", Code(*code))]
    Fault {
        /// CANN's error code.
        code: i32,
        /// What failed. The mock names the kernel, the block, the line in the kernel, and the line
        /// that queued it.
        message: String,
    },

    /// A buffer's contents cannot be trusted, because a fault may have reached them.
    #[error(
        "the buffer was written by work that a fault may have spoiled; \
         overwrite all of it, or use a new one\n  called at {at}\nThe fault was: {cause}"
    )]
    Poisoned {
        /// The fault.
        cause: Arc<Error>,
        /// The line of the call.
        at: &'static Location<'static>,
    },

    /// The two sides of a copy differ in length.
    #[error(
        "cannot copy {from} elements into {to}: the lengths must be equal; \
         take a slice of the longer side\n  called at {at}"
    )]
    LengthMismatch {
        /// The elements of the destination.
        to: usize,
        /// The elements of the source.
        from: usize,
        /// The line of the call.
        at: &'static Location<'static>,
    },

    /// A range does not lie in its buffer.
    #[error(
        "the range {start}..{end} does not lie in a buffer of {len} elements\n  called at {at}"
    )]
    OutOfRange {
        /// The first element asked for.
        start: usize,
        /// One past the last.
        end: usize,
        /// The elements of the buffer.
        len: usize,
        /// The line of the call.
        at: &'static Location<'static>,
    },

    /// An operator, a view or a plan cannot take these tensors.
    #[error("{operator} at {at}: {problem}")]
    Operands {
        /// What was called, such as "matmul".
        operator: &'static str,
        /// What is wrong, with the shapes.
        problem: String,
        /// The line that called it.
        at: &'static Location<'static>,
    },

    /// Something that belongs to one device was used with another.
    #[error(
        "the {what} belongs to {owner}, and cannot be used on {user}; copy data there with `memcpy`, which takes the buffers of all devices in one machine{}\n  called at {at}",
        if owner.starts_with(PRIVATE) { ". Private mocks share a machine only if `MockBuilder::build_many` made them" } else { "" }
    )]
    WrongDevice {
        /// What was used, such as "buffer".
        what: &'static str,
        /// The device that it belongs to.
        owner: Arc<str>,
        /// The device that it was used with.
        user: Arc<str>,
        /// The line of the call.
        at: &'static Location<'static>,
    },

    /// The ranks of a group disagree, or one never arrives. The text has their calls and lines.
    #[error("{0}")]
    Ranks(String),

    /// An exchange was called off, because one rank could not take part.
    #[error("rank {rank} cannot make its call at {at}: {cause}")]
    Rank {
        /// That rank.
        rank: usize,
        /// The line of its call.
        at: &'static Location<'static>,
        /// What stopped it.
        cause: Arc<Error>,
    },

    /// There is not enough memory, even with all cached memory given back.
    #[error(
        "out of {kind} memory: cannot allocate {requested} bytes while buffers hold {live} \
         and {cached} are cached for work that is still waiting; drop some buffers, or ask for less\n  called at {at}"
    )]
    OutOfMemory {
        /// "device", "pinned" or "host".
        kind: &'static str,
        /// The bytes asked for.
        requested: u128,
        /// The bytes that this device's buffers of that kind hold.
        live: usize,
        /// The bytes that the pool could not give back.
        cached: usize,
        /// The line of the call.
        at: &'static Location<'static>,
    },

    /// The machine has no device with this index.
    #[error("there is no device {index}: {backend} has {count}, numbered from 0\n  called at {at}")]
    NoSuchDevice {
        /// The index asked for.
        index: usize,
        /// How many devices there are.
        count: usize,
        /// Who counted them.
        backend: &'static str,
        /// The line of the call.
        at: &'static Location<'static>,
    },

    /// A launch was refused before anything was queued.
    #[error("cannot launch kernel `{kernel}`: {problem}\n  called at {at}")]
    Launch {
        /// The kernel's name.
        kernel: String,
        /// What is wrong, and what to do.
        problem: String,
        /// The line of the call.
        at: &'static Location<'static>,
    },

    /// A kernel's Ascend C could not be compiled.
    #[error("cannot compile kernel `{kernel}`: {log}")]
    Compile {
        /// The kernel's name.
        kernel: String,
        /// All that the compiler said, or why it did not run.
        log: String,
    },

    /// A stored [`Bundle`](crate::Bundle) cannot be read.
    #[error("cannot embed the bundle: {0}; make it again with `Bundle::to_bytes`")]
    Bundle(String),

    /// A file of tensors, or a model, cannot be read or written.
    #[error("cannot use {}: {problem}", path.display())]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong, and what to do.
        problem: String,
    },

    /// An argument breaks a rule. The text names it, and the line of the call.
    #[error("{0}")]
    Invalid(String),

    /// A wait with a timeout ended before the work did. The work goes on.
    #[error("the work did not finish within {after:?}")]
    Timeout {
        /// The timeout.
        after: std::time::Duration,
    },

    /// A callback made a call that CANN forbids there.
    #[error(
        "a callback cannot allocate, queue work or wait for the device; send a message to another thread"
    )]
    InCallback,

    /// A callback panicked.
    #[error("the callback queued at {queued_at} panicked: {message}")]
    CallbackPanicked {
        /// What it panicked with.
        message: String,
        /// The line that queued it.
        queued_at: &'static Location<'static>,
    },

    /// C++ code threw an exception, which stopped at the border.
    #[error("{call} threw an exception: {message}")]
    Exception {
        /// The name of the C++ function.
        call: &'static str,
        /// The exception's text.
        message: String,
    },

    /// Neither CANN nor the mock can be used.
    #[error("{0}")]
    Backend(String),

    /// Something failed while a value was being dropped, where it could not be returned.
    #[error("while {what} was dropped: {cause}")]
    Dropped {
        /// What was dropped, and the line that made it.
        what: String,
        /// What failed.
        cause: Arc<Error>,
    },
}

impl Error {
    /// What it means that `call` returned `code`.
    pub(crate) fn of_call(call: &'static str, code: i32, message: String) -> Self {
        match ascend_sys::is_task_fault(code) {
            true => Self::Fault { code, message },
            false => Self::Cann {
                call,
                code,
                message,
            },
        }
    }

    /// An [`Error::Invalid`] with the caller's line.
    #[cold]
    #[track_caller]
    pub(crate) fn invalid(problem: String) -> Self {
        Self::Invalid(problem).called_at(Location::caller())
    }

    /// Gives the user's line to an error that was made where `#[track_caller]` does not reach: in
    /// a closure, in CANN, or on a hot path. A text that has a line keeps it.
    #[cold]
    pub(crate) fn called_at(mut self, line: &'static Location<'static>) -> Self {
        match &mut self {
            Self::Cann { message: text, .. } | Self::Invalid(text) if !text.contains(CALLED_AT) => {
                *text = format!("{text}\n{CALLED_AT}{line}");
            }
            Self::Poisoned { at, .. }
            | Self::LengthMismatch { at, .. }
            | Self::OutOfRange { at, .. }
            | Self::Operands { at, .. }
            | Self::WrongDevice { at, .. }
            | Self::OutOfMemory { at, .. }
            | Self::NoSuchDevice { at, .. }
            | Self::Launch { at, .. } => *at = line,
            _ => {}
        }
        self
    }

    /// The text, for where the call's line would be one of ours.
    pub(crate) fn without_line(&self) -> String {
        if let Self::Operands { problem, .. } = self {
            return problem.clone();
        }
        let text = self.to_string();
        Vec::from_iter(text.lines().filter(|line| !line.starts_with(CALLED_AT))).join("\n")
    }

    /// CANN's error code, where one stands behind this error.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Cann { code, .. } | Self::Fault { code, .. } => Some(*code),
            Self::Poisoned { cause, .. }
            | Self::Dropped { cause, .. }
            | Self::Rank { cause, .. } => cause.code(),
            Self::OutOfMemory { .. } => Some(ascend_sys::ACL_ERROR_RT_MEMORY_ALLOCATION),
            Self::Timeout { .. } => Some(ascend_sys::ACL_ERROR_RT_STREAM_SYNC_TIMEOUT),
            Self::NoSuchDevice { .. } => Some(ascend_sys::ACL_ERROR_RT_INVALID_DEVICEID),
            _ => None,
        }
    }

    /// CANN's name for [`Error::code`], such as `ACL_ERROR_RT_VECTOR_CORE_EXCEPTION`.
    pub fn code_name(&self) -> Option<&'static str> {
        self.code().and_then(ascend_sys::error_name)
    }
}

/// [`Error::called_at`] for a result.
pub(crate) trait CalledAt {
    fn called_at(self, line: &'static Location<'static>) -> Self;
}

impl<T> CalledAt for Result<T> {
    #[inline(always)]
    fn called_at(self, line: &'static Location<'static>) -> Self {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error.called_at(line)),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A CANN code, shown with its name.
struct Code(i32);

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ascend_sys::error_name(self.0) {
            Some(name) => write!(f, "{name} ({})", self.0),
            None => write!(f, "error {}", self.0),
        }
    }
}
