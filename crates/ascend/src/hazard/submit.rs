//! Queuing work in an order that keeps it from racing.

use std::sync::Arc;

use super::{Access, Lane, Mark, Mode};
use crate::Result;
use crate::driver::RawStream;
use crate::sync::lock;

impl Lane {
    /// Orders the stream after all work that conflicts with `accesses`, lets `queue` add the new
    /// work, and notes its uses. Refuses work that would read poisoned data.
    #[inline]
    pub(crate) fn submit<'a>(
        self: &Arc<Self>,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        queue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        let crosses_streams = accesses
            .clone()
            .any(|access| !access.usage.is_only_on(self));
        if crosses_streams {
            accesses
                .clone()
                .try_for_each(|access| self.follow(access))?;
        }

        // A fault is published under this lock. So either the check sees it, or it sees this work.
        let mut state = lock(&self.state);
        if crosses_streams || self.has_failed() {
            accesses.clone().try_for_each(Access::check_poison)?;
        }
        state.last += 1;
        if let Err(error) = queue(state.stream()) {
            accesses.for_each(|access| self.note_failed(access, state.last));
            return Err(error);
        }
        let mut eager = false;
        for Access { usage, mode } in accesses {
            usage.stamp(self, state.last, mode);
            eager |= usage.take_eager();
        }
        if eager && !state.stream().events_are_scarce() {
            state.record_and_keep(self.index)?;
        }
        Ok(())
    }

    /// Makes this lane's later work come after the other lanes' work that conflicts with `access`.
    #[inline(never)]
    fn follow(&self, Access { usage, mode }: Access<'_>) -> Result<()> {
        for entry in usage
            .entries()
            .filter(|entry| entry.lane.index != self.index)
        {
            let (other, number) = (&entry.lane, entry.conflict(mode));
            if number > 0 && mode != Mode::Read {
                usage.make_eager();
            }
            if !other.is_verified(number)
                && lock(&self.state).order.get(other.index) < number
                && let Some(mark) = other.mark_after(number)?
            {
                lock(&self.state).wait(&mark)?;
            }
            let written = entry.conflict(Mode::Read);
            if mode != Mode::Overwrite
                && !other.is_verified(written)
                && lock(&self.state).sources.get(other.index) < written
            {
                let theirs = other.sources_of(written);
                lock(&self.state)
                    .sources
                    .join(other.index, written, &theirs);
            }
        }
        Ok(())
    }

    /// Work that failed half-way may be partly queued, so it counts as a use. But it has cured
    /// nothing: an old write that is spoiled keeps its place.
    #[cold]
    fn note_failed(self: &Arc<Self>, Access { usage, mode }: Access<'_>, number: u64) {
        let mode = match mode {
            Mode::Overwrite if usage.check_poison().is_err() => Mode::Read,
            Mode::Overwrite => Mode::Update,
            other => other,
        };
        usage.stamp(self, number, mode);
    }

    /// Marks the work queued so far.
    pub(crate) fn record(&self) -> Result<Mark> {
        let mut state = lock(&self.state);
        state.last += 1;
        state.record(self.index)
    }

    /// Makes this lane's later work wait for a mark of the lane `of`.
    pub(crate) fn wait(&self, of: &Lane, mark: &Mark) -> Result<()> {
        if of.index == self.index || of.is_verified(mark.number) {
            return Ok(());
        }
        // The user may know of data that passes between the two, unseen by the tracker.
        let mut state = lock(&self.state);
        state.wait(mark)?;
        state.sources.join(mark.lane, mark.number, &mark.sources);
        Ok(())
    }
}
