//! The profiler: a timeline that [Perfetto](https://ui.perfetto.dev) opens, and a table of times.
//!
//! [`Device::trace`] traces a part of a program. The environment variable `ASCEND_TRACE=trace.json`
//! traces all of it with no change to its code, and prints the table when it ends. Both work on the
//! mock and on a card.
//!
//! The timeline has a track for each host thread, with its calls and its [`range`]s, and one for each
//! stream, with its tasks. Arrows lead from each call to its task, and from a task to those that
//! waited for it.
//!
//! # Examples
//!
//! ```
//! # use ascend::prelude::*;
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("trace.json");
//! let device = Device::mock()?;
//! let stream = device.stream()?;
//! let trace = device.trace(path)?;
//! {
//!     let _range = ascend::trace::range("squares");
//!     let x = Tensor::from_slice(&stream, &[1.0f32, 2.0], &[2])?;
//!     assert_eq!(ops::mul(&stream, &x, &x)?.to_vec(&stream)?, [1.0, 4.0]);
//! }
//! let summary = trace.finish()?;
//! println!("{summary}");
//! assert!(summary.device.iter().any(|row| row.name == "aclnnMul"));
//! # ascend::Result::<()>::Ok(())
//! ```

mod clock;
pub(crate) mod json;
mod label;
mod log;
mod path;
mod probe;
mod session;
mod summary;
mod timeline;
mod track;

use std::fmt;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use crate::driver::{RawProfile, outside_callbacks, refuse_in_callback};
use crate::error::CalledAt;
use crate::{Device, Error, Result};
pub use label::Kind;
pub(crate) use label::{Label, Latch};
use log::Span;
pub(crate) use probe::{Probe, Queuing};
use session::Session;
pub(crate) use session::trace_if_asked;
pub use summary::{Row, Summary};

/// A trace that is being taken, from [`Device::trace`] or [`Trace::start`].
///
/// The file is written by [`finish`](Self::finish); or else when this is dropped or the process exits,
/// and a failure is then printed. An older file stays as it is until the new one is whole. Give it a
/// name, such as `_trace`: `let _ = ...` drops it at once, which prints that the trace is empty.
///
/// A trace holds up to 500,000 calls and ranges, in some 130 MB and the bytes of their names. Later
/// ones are only counted. Several traces may be taken at once, of the same device too.
///
/// # Blocking
///
/// Dropping it blocks as `finish` does. While it is being taken, a call that queues work may wait for
/// earlier tasks, to have their events: for at most 5 s, or 50 ms behind a notify, a value or a callback.
#[must_use = "the trace ends when this is dropped, as it is by `let _ = ...`; keep it with `let _trace = ...`"]
pub struct Trace(Option<Taking>);

struct Taking {
    session: Arc<Session>,
    devices: Vec<Device>,
    profilers: Vec<RawProfile>,
}

impl Device {
    /// Starts a [`Trace`] of this device's streams, of the host's calls to it, and of all [`range`]s.
    /// It does not wait for queued work, which the trace leaves out. The [module](crate::trace) has an
    /// example.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if `path` could not be written. [`Error::InCallback`] in a callback.
    #[doc(alias = "cudaProfilerStart", alias = "profile")]
    pub fn trace(&self, path: impl AsRef<Path>) -> Result<Trace> {
        Trace::start([self], path)
    }
}

impl Trace {
    /// As [`Device::trace`], for several devices in one timeline.
    ///
    /// # Errors
    ///
    /// As for `Device::trace`.
    pub fn start<'a>(
        devices: impl IntoIterator<Item = &'a Device>,
        path: impl AsRef<Path>,
    ) -> Result<Self> {
        refuse_in_callback()?;
        let session = Session::open(path.as_ref(), false)?;
        let devices: Vec<_> = devices.into_iter().cloned().collect();
        devices.iter().for_each(|device| session.attach(device));
        Ok(Self(Some(Taking {
            session,
            devices,
            profilers: Vec::new(),
        })))
    }

    /// Runs CANN's own profiler too, until the trace ends. On a card it sees each task within an
    /// operator or a graph, and writes below `folder`, for `msprof` to read. The mock writes nothing
    /// there. Does not wait for queued work.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if that profiler runs on one of the devices already, or on another card with another folder.
    /// [`Error::Backend`] if CANN lacks it. The trace is then given up, and its file is not written.
    #[doc(alias = "aclprofStart", alias = "msprof")]
    #[expect(clippy::missing_panics_doc, reason = "only `finish` takes it")]
    #[track_caller]
    pub fn with_cann_profiler(mut self, folder: impl AsRef<Path>) -> Result<Self> {
        let taking = self.0.as_mut().expect("not finished");
        for device in &taking.devices {
            let started =
                RawProfile::start(&device.0.context, folder.as_ref()).called_at(Location::caller());
            (taking.profilers).push(started.inspect_err(|_| taking.session.give_up())?);
        }
        Ok(self)
    }

    /// Blocks until the traced work has finished, writes the file, and sums it up.
    ///
    /// Work that a notify, a value or a callback still holds up after a second is left
    /// [untimed](Summary::untimed). A fault of the work stays for its stream to report.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be written, or the error of stopping CANN's profiler.
    #[doc(alias = "aclprofStop", alias = "cudaProfilerStop")]
    pub fn finish(mut self) -> Result<Summary> {
        refuse_in_callback()?;
        let summary = self.0.take().map_or(Ok(None), Taking::finish)?;
        summary
            .ok_or_else(|| Error::Invalid("the trace ended when the process began to exit".into()))
    }
}

impl Taking {
    fn finish(self) -> Result<Option<Summary>> {
        self.session.detach();
        let stopped = self.profilers.into_iter().map(RawProfile::stop);
        let stopped = stopped.fold(Ok(()), Result::and);
        stopped.and(self.session.write())
    }

    fn finish_and_tell(self) {
        let path = self.session.path.clone();
        match self.finish() {
            Ok(Some(summary)) if summary.is_empty() => session::tell(format_args!(
                "the trace in {} has no work: it ended when its guard was dropped, which \
                 `let _ = ...` does at once; keep it with `let _trace = ...`",
                path.display()
            )),
            Ok(_) => {}
            Err(error) => session::tell(error),
        }
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if let Some(taking) = self.0.take() {
            outside_callbacks(move || taking.finish_and_tell());
        }
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.0.as_ref().map(|taking| &taking.session.path);
        write!(f, "trace to {}", path.expect("not finished").display())
    }
}

/// A named stretch of the host's time, from [`range`]. Dropping it ends the range, on any thread.
#[must_use = "the range ends when this is dropped, as it is by `let _ = ...`; keep it with `let _range = ...`"]
pub struct Range {
    _span: Option<Span>,
}

/// Starts a range on this thread's track, in each trace that is being taken. Ranges nest.
///
/// It neither blocks nor fails. While nothing is traced, `name` is not even formatted. A name is cut
/// off after 200 bytes.
///
/// # Examples
///
/// ```
/// for layer in 0..4 {
///     let _range = ascend::trace::range(format_args!("layer {layer}"));
///     // Queue the layer's work.
/// }
/// ```
#[doc(alias("nvtxRangePush", "nvtxRangeStart", "aclprofPush", "mstxRangeStartA"))]
#[track_caller]
pub fn range(name: impl fmt::Display) -> Range {
    let line = Location::caller();
    let begin = |logs: Vec<_>| Span::begin(&logs, Label::Range(&name.to_string()), line);
    Range {
        _span: session::open_logs().map(begin),
    }
}

impl fmt::Debug for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("range")
    }
}
