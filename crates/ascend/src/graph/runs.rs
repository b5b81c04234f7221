//! The replays of a built graph, which may never end by themselves, and how to stop them.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::driver::{Binding, RawEvent, RawModel, RawStream, refuse_in_callback};
use crate::hazard::Lane;
use crate::sync::{Mutex, lock};
use crate::{Device, Result};

/// How long an abort gives the next queued replay to start.
const PAUSE: Duration = Duration::from_micros(200);

pub(super) struct Runs {
    binding: Arc<Binding>,
    /// The end of the last replay on each lane, unless it is known to be reached. Oldest first.
    ends: Mutex<Vec<(Arc<Lane>, Arc<RawEvent>)>>,
    /// `None` if the chip can queue a replay. Otherwise whether a thread is in one.
    is_blocking: Option<AtomicBool>,
}

/// Stops the replays of a graph with loops, from any thread. [`Graph::aborter`](crate::Graph::aborter)
/// gives one, and it still works once the graph has been dropped.
#[derive(Clone)]
pub struct Aborter(pub(super) Weak<Runs>);

/// The built graphs of a device.
#[derive(Default)]
pub(crate) struct Built(Mutex<Vec<Weak<Runs>>>);

impl Runs {
    pub(super) fn new(device: &Device, binding: Arc<Binding>) -> Arc<Self> {
        let runs = Arc::new(Self {
            binding,
            ends: Mutex::default(),
            is_blocking: (!device.can_capture()).then(AtomicBool::default),
        });
        let mut all = lock(&device.0.built.0);
        all.retain(|runs| runs.strong_count() > 0);
        all.push(Arc::downgrade(&runs));
        runs
    }

    /// # Safety
    ///
    /// As for [`RawModel::execute`].
    pub(super) unsafe fn execute(
        &self,
        model: &RawModel,
        lane: &Arc<Lane>,
        raw: &RawStream,
    ) -> Result<()> {
        if let Some(is_blocking) = &self.is_blocking {
            is_blocking.store(true, Ordering::Release);
            // SAFETY: the caller's promise.
            let ran = unsafe { model.execute_after(raw) };
            is_blocking.store(false, Ordering::Release);
            return ran;
        }
        // SAFETY: the caller's promise.
        unsafe { model.execute(raw) }?;
        let (end, mut ends) = (Arc::new(raw.record(false)?), lock(&self.ends));
        ends.retain(|(other, end)| {
            !Arc::ptr_eq(other, lane) && !end.is_complete().unwrap_or(false)
        });
        ends.push((lane.clone(), end));
        Ok(())
    }

    /// Aborts the model if its next replay to end, if any, is on `lane`. With `is_over`, that lane has
    /// dropped its replays.
    fn abort_on(&self, lane: &Lane, is_over: bool) -> Result<()> {
        let mut ends = lock(&self.ends);
        let Some(index) = ends
            .iter()
            .position(|(ours, _)| std::ptr::eq(&**ours, lane))
        else {
            return Ok(());
        };
        let is_next = (ends[..index].iter()).all(|(_, end)| end.is_complete().unwrap_or(true));
        if is_over {
            ends.remove(index);
        }
        if is_next {
            self.binding.abort()
        } else {
            Ok(())
        }
    }
}

impl Aborter {
    /// Stops the replays that are running or queued, and blocks until they have ended. It works on
    /// every chip, and leaves the streams' other work alone.
    ///
    /// A replay that is stopped counts as a fault, with the code 507023: its stream reports it, and what
    /// it writes is poisoned. One that ends in time is not affected. The graph can be replayed again.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    #[doc(alias = "aclmdlRIAbort")]
    pub fn abort(&self) -> Result<()> {
        refuse_in_callback()?;
        let Some(runs) = self.0.upgrade() else {
            return Ok(());
        };
        let last = lock(&runs.ends).last().map(|(_, end)| end.clone());
        let has_ended = || match (&runs.is_blocking, &last) {
            (Some(is_blocking), _) => Ok(!is_blocking.load(Ordering::Acquire)),
            // An abort of its stream drops the record, and takes it off the list.
            (_, Some(end)) if !lock(&runs.ends).is_empty() => end.is_complete(),
            _ => Ok(true),
        };
        // CANN stops only the replay that has started.
        while !has_ended()? {
            runs.binding.abort()?;
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }
}

impl Built {
    /// A built graph runs on a stream of its own, which an abort of `lane` does not reach. This stops it:
    /// before that abort, and with `is_over` once more after it, for a replay that started in between.
    pub(crate) fn abort_on(&self, lane: &Lane, is_over: bool) -> Result<()> {
        let all: Vec<_> = lock(&self.0).iter().filter_map(Weak::upgrade).collect();
        all.iter().try_for_each(|runs| runs.abort_on(lane, is_over))
    }
}

impl fmt::Debug for Aborter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("aborter of a graph")
    }
}
