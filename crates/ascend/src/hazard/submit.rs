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
        for access in accesses.clone() {
            for entry in access.usage.entries() {
                if !Arc::ptr_eq(&entry.lane, self) {
                    self.follow(&entry.lane, entry.conflict(access.mode), access)?;
                }
            }
        }

        // A fault is published under this lock. So either the check sees it, or it sees this work.
        let mut state = lock(&self.state);
        for access in accesses
            .clone()
            .filter(|access| access.mode != Mode::Overwrite)
        {
            access.usage.check_poison()?;
        }
        let queued = queue(state.stream());
        state.last += 1;
        let mut eager = false;
        for Access { usage, mode } in accesses {
            // Work that failed half-way may be partly queued, but has cured nothing: it is noted as
            // a write, and an old write that is spoiled keeps its place.
            let mode = match mode {
                Mode::Overwrite if queued.is_ok() => Mode::Overwrite,
                Mode::Overwrite if usage.check_poison().is_ok() => Mode::Update,
                Mode::Overwrite => Mode::Read,
                other => other,
            };
            usage.stamp(self, state.last, mode);
            eager |= usage.take_eager();
        }
        if eager && queued.is_ok() && !state.stream().events_are_scarce() {
            state.record_and_keep(self.index)?;
        }
        queued
    }

    /// Makes this lane's later work come after `other`'s work up to `number`.
    #[cold]
    fn follow(&self, other: &Lane, number: u64, access: Access<'_>) -> Result<()> {
        if number > 0 && access.mode != Mode::Read {
            access.usage.make_eager();
        }
        if other.is_verified(number) || lock(&self.state).clock.get(other.index) >= number {
            return Ok(());
        }
        match other.mark_after(number)? {
            Some(mark) => lock(&self.state).wait(&mark),
            None => Ok(()),
        }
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
        lock(&self.state).wait(mark)
    }
}
