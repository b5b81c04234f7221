//! Work that several lanes do together, so that each one's results depend on the others' inputs.

use std::sync::Arc;

use super::clock::Clock;
use super::{Access, Hold, Lane, Tracker};
use crate::driver::{RawStream, refuse_in_callback};
use crate::sync::{Ordering, lock};
use crate::{Error, Result};

/// A point in a lane at which its inputs are ready. Any fault that reaches them spoils it.
#[derive(Clone)]
pub(crate) struct Ticket {
    lane: Arc<Lane>,
    number: u64,
    sources: Clock,
    /// What may hold up the lane before it.
    pub(crate) hold: Option<Hold>,
}

impl Tracker {
    /// Orders the lane after the work that conflicts with `accesses`, and refuses poisoned data. It
    /// notes no use, so the work may yet be called off.
    pub(crate) fn ticket(&self, lane: &Arc<Lane>, accesses: &[Access<'_>]) -> Result<Ticket> {
        refuse_in_callback()?;
        self.follow_all(lane, accesses)?;
        let check = || accesses.iter().try_for_each(|it| it.check_poison());
        let (_queue, number) = self.begin(lane, None, check)?;
        lane.queued.store(number, Ordering::Release);
        let state = lock(&lane.state);
        Ok(Ticket {
            lane: lane.clone(),
            number,
            sources: state.sources.clone(),
            hold: lane.hold_in(&state),
        })
    }

    /// As [`Tracker::submit`], for a lane that has one of `tickets`. The other lanes count on it, so a
    /// fault that has come out since does not refuse the work, but spoils it.
    pub(crate) fn submit_jointly<'a>(
        &self,
        lane: &Arc<Lane>,
        accesses: &[Access<'_>],
        tickets: impl Iterator<Item = &'a Ticket> + Clone,
        hold: Option<Hold>,
        work: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        self.follow_all(lane, accesses)?;
        let (queue, number) = self.begin(lane, hold, || Ok(()))?;
        // A fault is published under this lock. So it has spoiled a ticket by now, or will find this work.
        let mut state = lock(&lane.state);
        for it in tickets {
            if it.lane.index != lane.index {
                state.sources.join(it.lane.index, it.number, &it.sources);
            }
            if let Err(Error::Poisoned { cause, .. }) = it.lane.check_poison(it.number) {
                lane.spoil(&mut state, &cause);
            }
        }
        drop(state);
        let queued = work(queue.stream());
        lane.queued.store(number, Ordering::Release);
        for &access in accesses {
            match queued {
                Ok(()) => access.usage.stamp(lane, number, access.mode),
                Err(_) => lane.note_failed(access, number),
            }
        }
        queued.map_err(|error| self.refused(lane, error))
    }

    fn follow_all(&self, lane: &Lane, accesses: &[Access<'_>]) -> Result<()> {
        let mut shared = accesses.iter().filter(|it| !it.usage.is_only_on(lane));
        shared.try_for_each(|access| self.follow(lane, *access))
    }
}
