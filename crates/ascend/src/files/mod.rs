//! Tensors in files: `.safetensors` with the feature `safetensors`, and `.npy` with `npy`.
//!
//! Elements pass through the host a piece at a time, so a tensor is in memory once, on the device. A
//! header is checked against its file's size before anything is allocated for the elements. A file is
//! written beside its place and then renamed, so a failure leaves what was there before.
//!
//! # Blocking
//!
//! Loading blocks until the file is read, and may wait for the stream's earlier work. Saving blocks
//! until the stream has caught up, and the file is on disk.
//!
//! # Errors
//!
//! Loading or saving any file gives [`Error::File`], with its path, if it is not a regular file or
//! cannot be read or written, or if memory runs out. It also fails as
//! [`Stream::memcpy`](crate::Stream::memcpy) and [`Stream::download`](crate::Stream::download) do.

mod io;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "safetensors")]
mod safetensors;

use std::panic::Location;
use std::path::Path;

#[cfg(feature = "safetensors")]
pub use self::safetensors::{SafeTensors, StoredTensor, save_safetensors, save_shards};
#[cfg(feature = "npy")]
pub use npy::{load_npy, save_npy};

use crate::{Error, Result};

/// Why work on a file failed, before its path is added.
enum Problem {
    File(String),
    Device(Error),
}

type Attempt<T> = Result<T, Problem>;

impl From<String> for Problem {
    fn from(problem: String) -> Self {
        Self::File(problem)
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::File(error.to_string())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            // The file's sizes are the cause.
            Error::OutOfMemory { .. } => Self::File(error.without_line()),
            error => Self::Device(error),
        }
    }
}

/// Names the file in a problem with it.
#[track_caller]
fn naming<T>(path: &Path, attempt: impl FnOnce() -> Attempt<T>) -> Result<T> {
    let line = Location::caller();
    attempt().map_err(|problem| match problem {
        Problem::File(problem) => Error::File {
            path: path.into(),
            problem,
        },
        Problem::Device(error) => error.called_at(line),
    })
}

/// Returns a problem with a message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($problem)+).into());
        }
    };
}
use ensure;
