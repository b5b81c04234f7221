//! A stream, as the tracker knows it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::clock::Clock;
use crate::driver::{RawEvent, RawStream};
use crate::sync::{AtomicBool, AtomicU64, Mutex, Ordering, lock};
use crate::{Error, Result};

/// The most marks that a lane keeps. Where an older one is gone, a later one serves.
const MAX_MARKS: usize = 8;

/// The numbering of one stream's work. A later stream may take the lane over and carries on
/// counting, so a lane and a number never name two pieces of work.
pub(crate) struct Lane {
    pub(super) index: usize,
    pub(super) state: Mutex<State>,
    /// Held while the host collects the stream's fault. CANN reports a fault once, so without it a
    /// second thread could take the work for good before the first has published the fault.
    pub(super) checking: Mutex<()>,
    /// The work up to this number has ended.
    pub(super) finished: AtomicU64,
    /// The work up to here has ended, and its faults are known.
    pub(super) checked: AtomicU64,
    /// So are the faults of all that it was computed from, on any stream.
    pub(super) verified: AtomicU64,
    has_failed: AtomicBool,
    /// The work whose results a fault may have spoiled. Both ends of the ranges ascend.
    failures: Mutex<Vec<(RangeInclusive<u64>, Arc<Error>)>>,
}

#[derive(Default)]
pub(super) struct State {
    /// `None` while no stream has the lane; all its work is then verified.
    pub(super) stream: Option<Arc<RawStream>>,
    /// The number of the last work queued.
    pub(super) last: u64,
    /// The work of other lanes that is known to come before this one's next.
    pub(super) order: Clock,
    /// The work of other lanes that this one's results may have been computed from.
    pub(super) sources: Clock,
    pub(super) marks: VecDeque<Arc<Mark>>,
    /// A fault that no synchronise of this stream has returned yet.
    pub(super) unreported: Option<Error>,
}

/// An event that was recorded after a lane's work up to `number`.
pub(crate) struct Mark {
    pub(super) event: RawEvent,
    pub(super) lane: usize,
    pub(super) number: u64,
    order: Clock,
    pub(super) sources: Clock,
}

impl State {
    /// The stream of a lane that is in use.
    #[inline]
    pub(super) fn stream(&self) -> &Arc<RawStream> {
        self.stream.as_ref().expect("an open lane has a stream")
    }

    pub(super) fn record(&self, lane: usize) -> Result<Mark> {
        Ok(Mark {
            event: self.stream().record()?,
            lane,
            number: self.last,
            order: self.order.clone(),
            sources: self.sources.clone(),
        })
    }

    /// Records a mark, and keeps it for later waiters if events are plentiful.
    pub(super) fn record_and_keep(&mut self, lane: usize) -> Result<Arc<Mark>> {
        if self.marks.len() == MAX_MARKS {
            self.marks.pop_front();
        }
        let mark = Arc::new(self.record(lane)?);
        if !self.stream().events_are_scarce() {
            self.marks.push_back(mark.clone());
        }
        Ok(mark)
    }

    /// Makes later work wait for `mark`, unless it does already.
    pub(super) fn wait(&mut self, mark: &Mark) -> Result<()> {
        if self.order.get(mark.lane) < mark.number {
            self.stream().wait(&mark.event)?;
            self.order.join(mark.lane, mark.number, &mark.order);
        }
        Ok(())
    }

    fn kept_mark(&self, number: u64) -> Option<&Arc<Mark>> {
        self.marks.iter().find(|mark| mark.number >= number)
    }
}

impl Lane {
    pub(super) fn new(index: usize) -> Self {
        Self {
            index,
            state: Mutex::new(State::default()),
            checking: Mutex::new(()),
            finished: AtomicU64::new(0),
            checked: AtomicU64::new(0),
            verified: AtomicU64::new(0),
            has_failed: AtomicBool::new(false),
            failures: Mutex::new(Vec::new()),
        }
    }

    pub(super) fn has_finished(&self, number: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= number
    }

    #[inline]
    pub(super) fn is_verified(&self, number: u64) -> bool {
        self.verified.load(Ordering::Acquire) >= number
    }

    pub(super) fn note_finished(&self, number: u64) {
        self.finished.fetch_max(number, Ordering::AcqRel);
    }

    /// The earliest mark that covers `number`, or `None` if the stream has ended.
    pub(super) fn mark_after(&self, number: u64) -> Result<Option<Arc<Mark>>> {
        let mut state = lock(&self.state);
        match state.kept_mark(number) {
            Some(mark) => Ok(Some(mark.clone())),
            None if state.stream.is_none() => Ok(None),
            None => state.record_and_keep(self.index).map(Some),
        }
    }

    /// The sources of the work up to `number`, and perhaps of some later work.
    pub(super) fn sources_of(&self, number: u64) -> Clock {
        let state = lock(&self.state);
        let mark = state.kept_mark(number);
        mark.map_or(&state.sources, |mark| &mark.sources).clone()
    }

    /// Learns, without waiting, whether the work up to `number` has finished.
    pub(super) fn poll(&self, number: u64) -> Result<()> {
        if self.has_finished(number) {
            return Ok(());
        }
        let state = lock(&self.state);
        match state.kept_mark(number) {
            Some(mark) => self.is_reached(mark).map(drop),
            None => self.query(&state).map(drop),
        }
    }

    /// Whether all work queued so far has finished.
    pub(crate) fn is_idle(&self) -> Result<bool> {
        self.query(&lock(&self.state))
    }

    fn query(&self, state: &State) -> Result<bool> {
        let idle = state
            .stream
            .as_ref()
            .map_or(Ok(true), |stream| stream.is_idle())?;
        if idle {
            self.note_finished(state.last);
        }
        Ok(idle)
    }

    /// Whether the work before one of this lane's marks has finished.
    pub(crate) fn is_reached(&self, mark: &Mark) -> Result<bool> {
        let reached = self.has_finished(mark.number) || mark.event.is_complete()?;
        if reached {
            self.note_finished(mark.number);
        }
        Ok(reached)
    }

    /// Declares the results of the work after `good` spoiled. The caller holds `state`.
    pub(super) fn spoil(&self, state: &mut State, good: u64, fault: &Arc<Error>) {
        state.unreported.get_or_insert_with(|| (**fault).clone());
        lock(&self.failures).push((good + 1..=state.last, fault.clone()));
        self.has_failed.store(true, Ordering::Release);
    }

    /// Whether any of the lane's work was ever spoiled.
    #[inline]
    pub(super) fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Acquire)
    }

    /// Fails if the work with this number is spoiled.
    pub(super) fn check_poison(&self, number: u64) -> Result<()> {
        if !self.has_failed() {
            return Ok(());
        }
        let failures = lock(&self.failures);
        let from = failures.partition_point(|(range, _)| *range.end() < number);
        match failures
            .get(from)
            .filter(|(range, _)| range.contains(&number))
        {
            Some((_, cause)) => Err(Error::Poisoned {
                cause: cause.clone(),
            }),
            None => Ok(()),
        }
    }
}
