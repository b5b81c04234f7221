//! The host's waits, and the spread of the faults that they find.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::clock::Clock;
use super::{Access, Lane, Mark, Mode, Tracker, Usage};
use crate::driver::refuse_in_callback;
use crate::sync::{Ordering, lock};
use crate::{Error, Result};

/// How long the host will wait.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patience {
    Forever,
    Until(Instant),
    /// It only asks.
    None,
}

impl Patience {
    /// `None` if there is no limit.
    pub(crate) fn left(self) -> Option<Duration> {
        match self {
            Self::Forever => None,
            Self::Until(deadline) => Some(deadline.saturating_duration_since(Instant::now())),
            Self::None => Some(Duration::ZERO),
        }
    }
}

/// A lane's work up to some number, with all that it was computed from.
pub(crate) struct Checkpoint {
    number: u64,
    sources: Clock,
    /// Whether an earlier wait had learnt how all that work ended.
    was_verified: bool,
}

impl Lane {
    /// The work queued so far.
    #[inline]
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        let state = lock(&self.state);
        let (number, sources) = (self.end(), state.sources.clone());
        let was_verified = self.is_verified(number);
        Checkpoint {
            number,
            sources,
            was_verified,
        }
    }

    /// How the work of a verified checkpoint ended. Each future that waits for spoiled work gets the
    /// fault, and none takes an error of later work.
    pub(crate) fn outcome_of(&self, checkpoint: &Checkpoint) -> Result<()> {
        let spoiled_by = match self.check_poison(checkpoint.number) {
            Err(Error::Poisoned { cause, .. }) if !checkpoint.was_verified => {
                Some((*cause).clone())
            }
            _ => None,
        };
        let mut state = lock(&self.state);
        let is_latest = state.last == checkpoint.number;
        let unreported = state.unreported.take_if(|_| is_latest);
        unreported.or(spoiled_by).map_or(Ok(()), Err)
    }
}

impl Tracker {
    /// Waits for a stream. Returns, once, a fault of its work or of what that work read.
    pub(crate) fn synchronize(&self, lane: &Lane) -> Result<()> {
        self.verify(lane, &lane.checkpoint(), Patience::Forever)?;
        lane.take_unreported()
    }

    /// Waits for the work of a checkpoint, and learns of each fault that could have reached it. Returns
    /// `false` if its patience ends first.
    ///
    /// CANN tells of a fault only when its own stream is synchronised. So this synchronises each
    /// stream that the work read from too, unless that part of it is checked already.
    pub(crate) fn verify(
        &self,
        lane: &Lane,
        checkpoint: &Checkpoint,
        patience: Patience,
    ) -> Result<bool> {
        refuse_in_callback()?;
        // Asking CANN even about an idle stream reports a device that has stopped, and covers an
        // adopted stream's other work.
        let always_asks = patience != Patience::None && lane.end() == checkpoint.number;
        let mut is_done = self.check(lane, checkpoint.number, patience, always_asks)?;
        if checkpoint.sources.entries().next().is_some() {
            for (source, number) in self.unchecked(&checkpoint.sources) {
                is_done &= self.check(&source, number, patience, false)?;
            }
        }
        if is_done {
            lane.verified.fetch_max(checkpoint.number, Ordering::AcqRel);
        }
        Ok(is_done)
    }

    /// The sources whose faults are not yet known. A clock keeps all that its lane ever read from.
    fn unchecked(&self, sources: &Clock) -> SmallVec<[(Arc<Lane>, u64); 4]> {
        let lanes = lock(&self.lanes);
        let open = sources
            .entries()
            .filter(|&(index, number)| !lanes[index].is_checked(number));
        open.map(|(index, number)| (lanes[index].clone(), number))
            .collect()
    }

    /// Has the lanes of a checkpoint put their newer work apart, so that a host which only asks finds
    /// the checkpoint's streams idle in the end.
    pub(crate) fn set_apart(&self, lane: &Lane, checkpoint: &Checkpoint) {
        let ask = |lane: &Lane, number| {
            let mut state = lock(&lane.state);
            let last_cut = state.closed.iter().rfind(|(_, old)| {
                state
                    .current
                    .as_ref()
                    .is_some_and(|now| !Arc::ptr_eq(now, old))
            });
            state.wants_cut |=
                !lane.is_checked(number) && last_cut.is_none_or(|(mark, _)| mark.number < number);
        };
        ask(lane, checkpoint.number);
        checkpoint
            .sources
            .entries()
            .for_each(|(index, number)| ask(&self.lane(index), number));
    }

    /// Waits for the work before a mark of `lane`, and for nothing newer. Returns `false` if its
    /// patience ends first.
    pub(crate) fn wait_for_mark(
        &self,
        lane: &Lane,
        mark: &Mark,
        patience: Patience,
    ) -> Result<bool> {
        if lane.has_finished(mark.number) {
            return Ok(true);
        }
        // CANN need not report a fault here, but if it does, it may not do so again.
        let reached = mark.event.synchronize(patience.left());
        if reached.or_else(|error| self.take_in(lane, error.clone()).and(Err(error)))? {
            lane.note_finished(mark.number);
        }
        Ok(lane.has_finished(mark.number))
    }

    /// Waits until the host may make `access` itself. Fails if it would see poisoned data.
    pub(crate) fn wait_on_host(&self, access: Access<'_>) -> Result<()> {
        let Access { usage, mode } = access;
        for entry in usage.conflicts(mode) {
            let (lane, number) = (&*entry.lane, entry.write);
            if mode != Mode::Overwrite && !lane.is_verified(number) {
                let (sources, was_verified) = (lane.sources_of(number), false);
                self.verify(
                    lane,
                    &Checkpoint {
                        number,
                        sources,
                        was_verified,
                    },
                    Patience::Forever,
                )?;
            }
            let last = entry.conflict(mode);
            if !lane.has_finished(last) {
                refuse_in_callback()?;
                usage.make_eager();
                if let Some(mark) = lane.mark_after(last)? {
                    self.wait_for_mark(lane, &mark, Patience::Forever)?;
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

    /// Synchronises a lane's segments until it is checked as far as `number`, and publishes their
    /// faults. Returns `false` if its patience ends first.
    pub(super) fn check(
        &self,
        lane: &Lane,
        number: u64,
        patience: Patience,
        mut always_asks: bool,
    ) -> Result<bool> {
        while always_asks || !lane.is_checked(number) {
            let Some((segment, _)) = lane.next_to_check() else {
                break;
            };
            let _checking = match (segment.checking.try_lock(), patience.left()) {
                (Ok(checking), _) => checking,
                (Err(_), None) => lock(&segment.checking),
                (Err(_), Some(Duration::ZERO)) => return Ok(false),
                (Err(_), Some(_)) => {
                    std::thread::sleep(Duration::from_micros(200));
                    continue;
                }
            };
            // Whoever had the lock may have done the job, and the segment may have new work by now.
            let same = lane
                .next_to_check()
                .filter(|(next, _)| Arc::ptr_eq(next, &segment));
            let Some((_, end)) = same.filter(|_| always_asks || !lane.is_checked(number)) else {
                always_asks = false;
                continue;
            };
            let synchronized = segment.stream.synchronize(patience.left());
            if !synchronized.or_else(|error| self.take_in(lane, error).map(|()| true))? {
                return Ok(false);
            }
            self.note_any_abort(lane)?;
            lane.note_finished(end);
            lane.checked.fetch_max(end, Ordering::AcqRel);
            always_asks = false;
        }
        Ok(true)
    }

    /// Publishes a fault of `lane`'s unchecked work, and returns any other error.
    #[cold]
    pub(crate) fn take_in(&self, lane: &Lane, error: Error) -> Result<()> {
        if !matches!(error, Error::Fault { .. }) {
            return Err(error);
        }
        let (fault, good) = (Arc::new(error), lane.checked.load(Ordering::Acquire));
        let lanes = lock(&self.lanes);
        let mut states: Vec<_> = lanes.iter().map(|lane| lock(&lane.state)).collect();
        // Clocks are transitive, so one pass finds all that was computed from the failed work.
        for (other, state) in lanes.iter().zip(&mut states) {
            if other.index == lane.index || state.sources.get(lane.index) > good {
                other.spoil(state, &fault);
            }
        }
        Ok(())
    }
}
