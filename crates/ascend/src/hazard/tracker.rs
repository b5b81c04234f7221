//! A device's lanes, the host's waits for them, and the spread of a fault.

use std::sync::Arc;

use super::clock::Clock;
use super::{Access, Lane, Mark, Mode, Usage};
use crate::driver::RawStream;
use crate::sync::{Mutex, Ordering, lock};
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Tracker {
    lanes: Mutex<Vec<Arc<Lane>>>,
    /// The lanes that no stream has.
    vacant: Mutex<Vec<Arc<Lane>>>,
}

impl Tracker {
    /// Gives a new stream its lane.
    pub(crate) fn open(&self, stream: RawStream) -> Arc<Lane> {
        let vacant = lock(&self.vacant).pop();
        let lane = vacant.unwrap_or_else(|| {
            let mut lanes = lock(&self.lanes);
            let lane = Arc::new(Lane::new(lanes.len()));
            lanes.push(lane.clone());
            lane
        });
        lock(&lane.state).stream = Some(Arc::new(stream));
        lane
    }

    /// Waits for a stream and ends it. Returns the fault that it had not reported yet.
    pub(crate) fn close(&self, lane: &Arc<Lane>) -> Result<()> {
        // If the wait fails, the work may still be running, so the lane keeps its stream.
        self.verify(lane)?;
        let mut state = lock(&lane.state);
        let (stream, unreported) = (state.stream.take(), state.unreported.take());
        state.marks.clear();
        drop((state, stream));
        lock(&self.vacant).push(lane.clone());
        unreported.map_or(Ok(()), Err)
    }

    /// Waits for a stream. Returns, once, a fault of its work or of what that work read.
    pub(crate) fn synchronize(&self, lane: &Lane) -> Result<()> {
        self.verify(lane)?;
        lock(&lane.state).unreported.take().map_or(Ok(()), Err)
    }

    /// Waits for all streams, and returns the first of their faults.
    pub(crate) fn synchronize_all(&self) -> Result<()> {
        let lanes = lock(&self.lanes).clone();
        let results = lanes.iter().map(|lane| self.synchronize(lane));
        results.fold(Ok(()), Result::and)
    }

    /// Waits for the work before a mark of `lane`, and for nothing newer.
    pub(crate) fn wait_for_mark(&self, lane: &Lane, mark: &Mark) -> Result<()> {
        if !lane.has_finished(mark.number) {
            // CANN need not report a fault here, but if it does, it may not do so again.
            if let Err(error) = mark.event.synchronize() {
                let _checking = lock(&lane.checking);
                self.take_in(lane, error.clone())?;
                return Err(error);
            }
            lane.note_finished(mark.number);
        }
        Ok(())
    }

    /// Waits until the host may make `access` itself. Fails if it would see poisoned data.
    pub(crate) fn wait_on_host(&self, access: Access<'_>) -> Result<()> {
        let Access { usage, mode } = access;
        for entry in usage.entries() {
            let lane = &*entry.lane;
            if mode != Mode::Overwrite && !lane.is_verified(entry.conflict(Mode::Read)) {
                self.verify(lane)?;
            }
            let last = entry.conflict(mode);
            if !lane.has_finished(last) {
                usage.make_eager();
                if let Some(mark) = lane.mark_after(last)? {
                    self.wait_for_mark(lane, &mark)?;
                }
            }
        }
        access.check_poison()
    }

    /// Waits until no work uses an allocation that the caller has to itself.
    pub(crate) fn wait_until_unused(&self, usage: &Usage) -> Result<()> {
        let mode = Mode::Overwrite;
        self.wait_on_host(Access { usage, mode })
    }

    /// Waits for a lane's work so far, and learns of each fault that could have reached it.
    ///
    /// CANN tells of a fault only when its own stream is synchronised. So this synchronises each
    /// stream that the work read from too, unless that part of it is checked already.
    fn verify(&self, lane: &Lane) -> Result<()> {
        let (last, sources) = self.check(lane, None)?;
        for (index, number) in sources.entries() {
            let other = lock(&self.lanes)[index].clone();
            if other.checked.load(Ordering::Acquire) < number {
                self.check(&other, Some(number))?;
            }
        }
        lane.verified.fetch_max(last, Ordering::AcqRel);
        Ok(())
    }

    /// Synchronises one stream, unless it is checked as far as `enough`, and publishes its fault.
    /// Gives the number that is checked now, and the lane's sources at that point.
    fn check(&self, lane: &Lane, enough: Option<u64>) -> Result<(u64, Clock)> {
        let _checking = lock(&lane.checking);
        let state = lock(&lane.state);
        let (stream, last, sources) = (state.stream.clone(), state.last, state.sources.clone());
        drop(state);
        let done = enough.is_some_and(|number| lane.checked.load(Ordering::Acquire) >= number);
        if let Some(stream) = stream.filter(|_| !done) {
            stream
                .synchronize()
                .or_else(|error| self.take_in(lane, error))?;
            lane.note_finished(last);
            lane.checked.store(last, Ordering::Release);
        }
        Ok((last, sources))
    }

    /// Publishes a fault of `lane`'s unchecked work, and returns any other error.
    /// The caller holds the lane's `checking` lock.
    #[cold]
    fn take_in(&self, lane: &Lane, error: Error) -> Result<()> {
        if !matches!(error, Error::Fault { .. }) {
            return Err(error);
        }
        let fault = Arc::new(error);
        let good = lane.checked.load(Ordering::Acquire);
        let lanes = lock(&self.lanes);
        let mut states: Vec<_> = lanes.iter().map(|lane| lock(&lane.state)).collect();
        // Clocks are transitive, so one pass finds all that was computed from the failed work.
        for (other, state) in lanes.iter().zip(&mut states) {
            if other.index == lane.index || state.sources.get(lane.index) > good {
                other.spoil(state, other.verified.load(Ordering::Acquire), &fault);
            }
        }
        Ok(())
    }
}
