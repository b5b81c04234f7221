//! A stream, as the tracker knows it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::clock::Clock;
use super::segment::{Queue, Segment};
use crate::driver::RawEvent;
use crate::sync::{AtomicBool, AtomicU64, Mutex, Ordering, lock};
use crate::{Error, Result};

/// The numbering of one stream's work. A later stream may take the lane over and carries on
/// counting, so a lane and a number never name two pieces of work.
pub(crate) struct Lane {
    pub(crate) index: usize,
    /// Held while work is queued, which blocks if the ring is full.
    pub(super) queue: Mutex<Queue>,
    pub(super) state: Mutex<State>,
    /// The work up to this number has been handed to CANN.
    pub(super) queued: AtomicU64,
    /// The work up to here has ended.
    pub(super) finished: AtomicU64,
    /// The work up to here has ended, and its faults are known.
    pub(super) checked: AtomicU64,
    /// So are the faults of all that it was computed from, on any stream.
    pub(super) verified: AtomicU64,
    /// How many aborts are under way.
    pub(super) aborts: AtomicU64,
    /// What a trace calls the stream, or 0.
    pub(super) watcher: AtomicU64,
    has_failed: AtomicBool,
    /// The work whose results a fault may have spoiled. Both ends of the ranges ascend.
    failures: Mutex<Vec<(RangeInclusive<u64>, Arc<Error>)>>,
}

#[derive(Default)]
pub(super) struct State {
    /// The segment that takes new work. `None` while no stream has the lane.
    pub(super) current: Option<Arc<Segment>>,
    /// The earlier segments that are still of use, each with the mark at its end.
    pub(super) closed: VecDeque<(Arc<Mark>, Arc<Segment>)>,
    /// Whether someone waits for the work so far, and must not have to wait for newer work.
    pub(super) wants_cut: bool,
    /// The number of the last work, which may still be on its way to CANN.
    pub(super) last: u64,
    /// The last work that may be held up by a callback, and by a gate.
    pub(super) held: [u64; 2],
    /// The work of other lanes that is known to come before this one's next.
    pub(super) order: Clock,
    /// The lane and number of a wait that is being queued, and is not yet in `order`.
    pub(super) joining: Option<(usize, u64)>,
    /// The work of other lanes that this one's results may have been computed from.
    pub(super) sources: Clock,
    pub(super) marks: VecDeque<Arc<Mark>>,
    /// A fault that no synchronise of this stream has returned yet.
    pub(super) unreported: Option<Error>,
    /// The waits that a trace has yet to take, each for a watched lane's work up to a number.
    pub(super) waits: Vec<(u64, u64)>,
}

/// What may hold work up for as long as the program likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hold {
    /// A callback, which ends by itself unless it waits for the host.
    Callback,
    /// A wait for a notify or a value, which ends only if the program goes on to open it.
    Gate,
}

/// An event that was recorded after a lane's work up to `number`.
pub(crate) struct Mark {
    pub(crate) event: RawEvent,
    pub(super) lane: usize,
    pub(crate) number: u64,
    /// What may hold up the work before it.
    pub(super) hold: Option<Hold>,
    pub(super) order: Clock,
    pub(super) sources: Clock,
}

impl State {
    /// The earliest mark that covers `number`.
    pub(super) fn kept_mark(&self, number: u64) -> Option<&Arc<Mark>> {
        let at_cut = self
            .closed
            .iter()
            .map(|(mark, _)| mark)
            .find(|mark| mark.number >= number);
        let other = self.marks.iter().find(|mark| mark.number >= number);
        at_cut
            .into_iter()
            .chain(other)
            .min_by_key(|mark| mark.number)
    }
}

impl Lane {
    pub(super) fn new(index: usize) -> Self {
        Self {
            index,
            queue: Mutex::new(Queue::default()),
            state: Mutex::new(State::default()),
            queued: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            checked: AtomicU64::new(0),
            verified: AtomicU64::new(0),
            aborts: AtomicU64::new(0),
            watcher: AtomicU64::new(0),
            has_failed: AtomicBool::new(false),
            failures: Mutex::new(Vec::new()),
        }
    }

    /// The number of the last work that has been handed to CANN.
    pub(crate) fn end(&self) -> u64 {
        self.queued.load(Ordering::Acquire)
    }

    /// Whether the host knows that the work up to `number` has ended.
    #[inline]
    pub(crate) fn has_finished(&self, number: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= number
    }

    pub(super) fn is_checked(&self, number: u64) -> bool {
        self.checked.load(Ordering::Acquire) >= number
    }

    #[inline]
    pub(super) fn is_verified(&self, number: u64) -> bool {
        self.verified.load(Ordering::Acquire) >= number
    }

    pub(super) fn note_finished(&self, number: u64) {
        self.finished.fetch_max(number, Ordering::AcqRel);
    }

    /// The worst that may still be holding up the lane's work.
    pub(super) fn hold_in(&self, state: &State) -> Option<Hold> {
        let mut holds = [Hold::Gate, Hold::Callback].into_iter();
        holds.find(|&hold| !self.has_finished(state.held[hold as usize]))
    }

    pub(crate) fn hold(&self) -> Option<Hold> {
        self.hold_in(&lock(&self.state))
    }

    /// Whether work that comes after `number` may still be holding up the lane.
    pub(crate) fn is_held_after(&self, number: u64) -> bool {
        let held = lock(&self.state).held;
        held.iter().any(|&it| it > number && !self.has_finished(it))
    }

    /// Has the waits between this lane and other watched ones noted, under this name. 0 ends that.
    pub(crate) fn watch(&self, name: u64) {
        self.watcher.store(name, Ordering::Relaxed);
        self.take_waits();
    }

    pub(crate) fn take_waits(&self) -> Vec<(u64, u64)> {
        std::mem::take(&mut lock(&self.state).waits)
    }

    /// The sources of the work up to `number`, and perhaps of some later work.
    pub(super) fn sources_of(&self, number: u64) -> Clock {
        let state = lock(&self.state);
        let mark = state.kept_mark(number);
        mark.map_or(&state.sources, |mark| &mark.sources).clone()
    }

    /// Asks CANN, without waiting, whether the work up to `number` has finished.
    pub(crate) fn poll(&self, number: u64) -> Result<bool> {
        if self.has_finished(number) {
            return Ok(true);
        }
        let mark = lock(&self.state).kept_mark(number).cloned();
        mark.map_or_else(|| self.is_idle(), |mark| self.is_reached(&mark))
    }

    /// Whether all work queued so far has finished.
    pub(crate) fn is_idle(&self) -> Result<bool> {
        let state = lock(&self.state);
        let (current, end) = (state.current.clone(), self.end());
        drop(state);
        let idle = current.map_or(Ok(self.has_finished(end)), |segment| {
            segment.stream.is_idle()
        })?;
        if idle {
            self.note_finished(end);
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

    /// Keeps an error for the stream's next synchronise, unless an earlier one waits there.
    pub(crate) fn report(&self, error: Error) {
        lock(&self.state).unreported.get_or_insert(error);
    }

    pub(crate) fn take_unreported(&self) -> Result<()> {
        lock(&self.state).unreported.take().map_or(Ok(()), Err)
    }

    /// Declares the results of the work that is not verified spoiled. The caller holds `state`.
    pub(super) fn spoil(&self, state: &mut State, fault: &Arc<Error>) {
        state.unreported.get_or_insert_with(|| (**fault).clone());
        let range = self.verified.load(Ordering::Acquire) + 1..=state.last;
        if !range.is_empty() {
            lock(&self.failures).push((range, fault.clone()));
            self.has_failed.store(true, Ordering::Release);
        }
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
                // The tracker's callers put the user's line in its place.
                at: std::panic::Location::caller(),
            }),
            None => Ok(()),
        }
    }
}
