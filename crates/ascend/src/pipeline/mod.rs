//! The pipeline view: when each pipe of a core would run a kernel's instructions, by estimate.
//!
//! [`Device::pipeline`] records one block of one launch on the mock, and gives a [`Pipeline`]. The order
//! of its instructions is the one that the kernel's queues, flags and barriers enforce. Their times come
//! from a simple cost model over the chip's published rates, and were never compared with a card's.
//!
//! ```
//! use ascend::prelude::*;
//!
//! #[kernel(elementwise)]
//! fn decay(x: f32) -> f32 {
//!     (-x).exp()
//! }
//!
//! let device = Device::mock()?;
//! let stream = device.stream()?;
//! let (x, mut y) = (stream.zeros::<f32>(1 << 20)?, stream.zeros(1 << 20)?);
//! let pipeline = device.pipeline(|| launch!(decay<<<8, &stream>>>(&x, &mut y)))?;
//!
//! println!("{pipeline}");
//! assert_eq!(pipeline.limit().pipe, "MTE2");
//! assert!(pipeline.to_svg().starts_with("<svg"));
//! # ascend::Result::<()>::Ok(())
//! ```

mod chart;
mod summary;
mod svg;
mod trace;

use std::panic::Location;
use std::time::Duration;

use ascend_core::aicore::Timeline;
pub use ascend_core::aicore::{MemoryUse, Route, Span, Track, Work};

use crate::error::CalledAt;
use crate::{Device, Error, Result};

/// One block of one launch, from [`Device::pipeline`]. **All its times are estimates.**
///
/// It prints as a short summary. None of its methods blocks or fails.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # #[kernel(elementwise)]
/// # fn decay(x: f32) -> f32 { (-x).exp() }
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// # let (x, mut y) = (stream.zeros::<f32>(1 << 20)?, stream.zeros(1 << 20)?);
/// let pipeline = device.pipeline_of_block(3, || launch!(decay<<<8, &stream>>>(&x, &mut y)))?;
///
/// // The busiest pipe seldom waits, and each byte is moved once.
/// assert!(pipeline.limit().busy > pipeline.cycles() * 3 / 4);
/// assert!(pipeline.routes().iter().all(|route| route.bytes <= 4 * (1 << 20) / 7));
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct Pipeline(Timeline);

impl Device {
    /// Runs `launch`, which launches one kernel on this mock, and gives the pipeline of the first block.
    /// The kernel runs as always, and leaves its results. The [module](crate::pipeline) has an example.
    ///
    /// Blocks until the device's work has finished, before `launch` and after it. Each kernel that runs
    /// on the device between the two counts, from any thread, so a [private mock](Device::mock) suits it best.
    ///
    /// # Errors
    ///
    /// That of `launch`, and those of [`Device::synchronize`], such as the kernel's fault.
    /// [`Error::Invalid`] if:
    ///
    /// - the device is a card, or is being recorded already; `launch` is then not called;
    /// - no kernel ran, or several, or one for the AI CPU; operators are not kernels;
    /// - the block runs no instruction, or a core runs more than 250,000;
    /// - `ASCEND_CHECK=rules` has turned the data-flow checks off.
    #[doc(alias = "msprof")]
    #[track_caller]
    pub fn pipeline<T>(&self, launch: impl FnOnce() -> Result<T>) -> Result<Pipeline> {
        self.pipeline_of_block(0, launch)
    }

    /// As [`Device::pipeline`], for the block with this index, counted from 0. Blocks as that does.
    ///
    /// # Errors
    ///
    /// As for [`Device::pipeline`], and [`Error::Invalid`] if the launch has no such block.
    #[track_caller]
    pub fn pipeline_of_block<T>(
        &self,
        block: usize,
        launch: impl FnOnce() -> Result<T>,
    ) -> Result<Pipeline> {
        let recording = self.start_recording(block).called_at(Location::caller())?;
        launch()?;
        self.synchronize()?;
        recording
            .finish()
            .map(Pipeline)
            .map_err(refusal)
            .called_at(Location::caller())
    }

    fn start_recording(&self, block: usize) -> Result<ascend_core::Recording> {
        let mock = self.as_mock().ok_or_else(|| {
            refusal(format!(
                "the {self} is a card, and only the mock sees a kernel's instructions; launch the \
                 kernel on `Device::mock()`, or measure it on the card with CANN's `msprof op`"
            ))
        })?;
        self.synchronize()?;
        let busy = || refusal("this device is being recorded already; use a mock for each".into());
        mock.0.record_block(block).ok_or_else(busy)
    }
}

fn refusal(problem: String) -> Error {
    Error::Invalid(format!("cannot show a pipeline: {problem}"))
}

impl Pipeline {
    /// The estimated cycles from the start of the block to the end of its last instruction.
    pub fn cycles(&self) -> u64 {
        let last = self.tracks().iter().filter_map(|track| track.spans.last());
        last.map(|span| span.end).max().unwrap_or(0)
    }

    /// The same, at the chip's clock.
    pub fn duration(&self) -> Duration {
        Duration::from_secs_f64(self.micros(self.cycles()) / 1e6)
    }

    /// The pipe that limits the block: the one that is busy for longest, and of equals the first. No
    /// overlap can make the block shorter than that pipe's [`busy`](Track::busy) cycles.
    #[expect(
        clippy::missing_panics_doc,
        reason = "a block with no track is refused"
    )]
    pub fn limit(&self) -> &Track {
        let busiest = self.tracks().iter().rev().max_by_key(|track| track.busy);
        busiest.expect("a timeline has a track")
    }

    /// Each pipe that did anything, with its instructions. A mixed kernel's block has several cores.
    pub fn tracks(&self) -> &[Track] {
        &self.0.tracks
    }

    /// How much of each on-chip memory the buffers take.
    pub fn memories(&self) -> &[MemoryUse] {
        &self.0.memories
    }

    /// The bytes that the block moved, summed for each pair of memories.
    pub fn routes(&self) -> Vec<Route> {
        let mut sums = Vec::<Route>::new();
        for span in self.tracks().iter().flat_map(|track| &track.spans) {
            if let Work::Copy(route) = span.work {
                let is_same = |sum: &&mut Route| (sum.from, sum.to) == (route.from, route.to);
                match sums.iter_mut().find(is_same) {
                    Some(sum) => sum.bytes += route.bytes,
                    None => sums.push(route),
                }
            }
        }
        sums
    }

    fn micros(&self, cycles: u64) -> f64 {
        cycles as f64 / self.0.chip.rates.megahertz as f64
    }

    /// What part of the block's time these cycles are.
    fn percent(&self, cycles: u64) -> f64 {
        100.0 * cycles as f64 / self.cycles() as f64
    }

    fn is_mixed(&self) -> bool {
        let mut cores = self.memories().iter().map(|memory| memory.core);
        cores.any(|core| core != self.tracks()[0].core)
    }
}

/// What a picture or a trace calls a span.
fn title(span: &Span) -> String {
    match (span.work, span.waited_for) {
        (Work::Wait, Some(cause)) => format!("wait for {cause}"),
        _ => span.name.into(),
    }
}
