//! Queuing work in an order that keeps it from racing.

use std::sync::Arc;

use super::segment::Queue;
use super::{Access, Hold, Lane, Mark, Mode, Tracker};
use crate::driver::{RawStream, refuse_in_callback};
use crate::sync::{MutexGuard, Ordering, lock};
use crate::{Error, Result};

impl Tracker {
    /// Orders the stream after all work that conflicts with `accesses`, lets `work` queue the new
    /// work, and notes its uses. Refuses work that would read poisoned data. `hold` tells whether the
    /// new work may block the stream.
    #[inline]
    pub(crate) fn submit<'a>(
        &self,
        lane: &Arc<Lane>,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        hold: Option<Hold>,
        work: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        refuse_in_callback()?;
        let crosses_streams = accesses
            .clone()
            .any(|access| !access.usage.is_only_on(lane));
        if crosses_streams {
            accesses
                .clone()
                .try_for_each(|access| self.follow(lane, access))?;
        }
        // A fault is published under the lock that `begin` holds for the check. So either the check
        // sees the fault, or the fault sees this work.
        let (queue, number) =
            self.begin(lane, hold, || match crosses_streams || lane.has_failed() {
                true => accesses.clone().try_for_each(Access::check_poison),
                false => Ok(()),
            })?;
        let queued = work(queue.stream());
        lane.queued.store(number, Ordering::Release);
        if let Err(error) = queued {
            accesses.for_each(|access| lane.note_failed(access, number));
            return Err(self.refused(lane, error));
        }
        let mut eager = false;
        accesses.for_each(|Access { usage, mode }| {
            usage.stamp(lane, number, mode);
            eager |= usage.take_eager();
        });
        if eager && !queue.stream().events_are_scarce() {
            lane.mark_and_keep(&queue)?;
        }
        Ok(())
    }

    /// Marks the work queued so far.
    pub(crate) fn record(&self, lane: &Lane, is_timed: bool) -> Result<Mark> {
        refuse_in_callback()?;
        let (queue, number) = self.begin(lane, None, || Ok(()))?;
        lane.queued.store(number, Ordering::Release);
        lane.mark(&queue, is_timed)
    }

    /// Makes the later work of `lane` wait for a user's mark of the lane `of`.
    pub(crate) fn wait(&self, lane: &Lane, of: &Lane, mark: &Mark) -> Result<()> {
        refuse_in_callback()?;
        if of.index != lane.index && !of.is_verified(mark.number) {
            self.order_after(lane, of, mark)?;
            // The user may know of data that passes between the two, unseen by the tracker.
            lock(&lane.state)
                .sources
                .join(mark.lane, mark.number, &mark.sources);
        }
        Ok(())
    }

    /// Takes the right to queue, and a number for the new work if `admit` lets it in. The caller
    /// must then store that number in `queued`.
    #[inline]
    pub(super) fn begin<'a>(
        &self,
        lane: &'a Lane,
        hold: Option<Hold>,
        admit: impl FnOnce() -> Result<()>,
    ) -> Result<(MutexGuard<'a, Queue>, u64)> {
        let mut queue = lock(&lane.queue);
        let mut state = lock(&lane.state);
        if hold.is_some() || state.wants_cut {
            drop(state);
            lane.cut(self, &mut queue, hold.is_some())?;
            state = lock(&lane.state);
        }
        admit()?;
        state.last += 1;
        if let Some(hold) = hold {
            state.held[hold as usize] = state.last;
        }
        Ok((queue, state.last))
    }

    /// Makes the later work of `lane` come after the other lanes' work that conflicts with `access`.
    #[inline(never)]
    pub(super) fn follow(&self, lane: &Lane, Access { usage, mode }: Access<'_>) -> Result<()> {
        for entry in usage
            .conflicts(mode)
            .iter()
            .filter(|entry| entry.lane.index != lane.index)
        {
            let (other, number) = (&*entry.lane, entry.conflict(mode));
            if mode != Mode::Read {
                usage.make_eager();
            }
            if !other.has_finished(number)
                && lock(&lane.state).order.get(other.index) < number
                && let Some(mark) = other.mark_after(number)?
            {
                self.order_after(lane, other, &mark)?;
            }
            let written = entry.write;
            if mode != Mode::Overwrite
                && !other.is_verified(written)
                && lock(&lane.state).sources.get(other.index) < written
            {
                // What one stream hands to another is often written again. Settled weights are not.
                usage.mark_next_use();
                let theirs = other.sources_of(written);
                lock(&lane.state)
                    .sources
                    .join(other.index, written, &theirs);
            }
        }
        Ok(())
    }

    /// Queues a wait for a mark of the lane `of`, unless that order holds already.
    fn order_after(&self, lane: &Lane, of: &Lane, mark: &Mark) -> Result<()> {
        if of.has_finished(mark.number) || lock(&lane.state).order.get(mark.lane) >= mark.number {
            return Ok(());
        }
        // Whatever holds up the mark now holds up this lane too.
        let (queue, number) = self.begin(lane, mark.hold, || Ok(()))?;
        // An abort of `of` drops the mark's record. Either it sees `joining`, or this sees it finished.
        lock(&lane.state).joining = Some((mark.lane, mark.number));
        let waited = match of.has_finished(mark.number) {
            true => Ok(()),
            false => queue.stream().wait(&mark.event),
        };
        lane.queued.store(number, Ordering::Release);
        let mut state = lock(&lane.state);
        state.joining = None;
        if lane.watcher.load(Ordering::Relaxed) != 0 {
            let theirs = of.watcher.load(Ordering::Relaxed);
            state.waits.push((theirs, mark.number));
        }
        waited.map(|()| state.order.join(mark.lane, mark.number, &mark.order))
    }

    /// CANN may tell of an earlier task's fault at any call, and then perhaps never again.
    #[cold]
    pub(super) fn refused(&self, lane: &Lane, error: Error) -> Error {
        self.take_in(lane, error.clone()).err().unwrap_or(error)
    }
}

impl Lane {
    /// Work that failed half-way may be partly queued, so it counts as a use. But it has cured
    /// nothing: an old write that is spoiled keeps its place.
    #[cold]
    pub(super) fn note_failed(self: &Arc<Self>, Access { usage, mode }: Access<'_>, number: u64) {
        let mode = match mode {
            Mode::Overwrite if usage.check_poison().is_err() => Mode::Read,
            Mode::Overwrite => Mode::Update,
            other => other,
        };
        usage.stamp(self, number, mode);
    }
}
