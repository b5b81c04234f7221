//! The ranks of a group that this process has on one machine.
//!
//! HCCL compares the ranks' calls only while it sets up its links, and knows nothing of faults. So
//! these ranks meet on the host before any of them queues its part: a call on which they disagree, or
//! that one of them cannot make, reaches no device.

use std::collections::{BTreeMap, HashMap};
use std::panic::Location;
use std::sync::{Arc, Condvar, OnceLock, PoisonError};
use std::time::Duration;

use ascend_core::collective::{Channel, Exchange};

use crate::hazard::Ticket;
use crate::sync::{Mutex, lock};
use crate::{Error, Result};

/// One rank's call.
pub(super) struct Arrival {
    pub(super) rank: u32,
    pub(super) exchange: Exchange,
    pub(super) at: &'static Location<'static>,
    pub(super) ticket: Result<Ticket>,
}

/// What the ranks of an exchange have agreed on.
pub(super) struct Agreement {
    pub(super) tickets: Vec<Ticket>,
    /// Whether all its ranks are in the circle, so that none is left to wait for.
    pub(super) is_complete: bool,
}

/// A rank's place at a meeting.
pub(super) struct Seat {
    key: (Channel, u64),
    outcome: Arc<OnceLock<Result<Agreement>>>,
}

pub(super) struct Circle {
    pub(super) size: u32,
    patience: Duration,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct Meeting {
    arrivals: Vec<Arrival>,
    outcome: Arc<OnceLock<Result<Agreement>>>,
}

#[derive(Default)]
struct State {
    /// Each rank, and whether its communicator still exists.
    members: BTreeMap<u32, bool>,
    /// How many calls each has made on each channel.
    calls: HashMap<(Channel, u32), u64>,
    open: HashMap<(Channel, u64), Meeting>,
    /// What put the ranks out of step. Later calls would pair up wrongly.
    broken_by: Option<Arc<Error>>,
    sleepers: usize,
}

impl State {
    /// The members that have yet to come to a meeting.
    fn absent(&self, (channel, index): (Channel, u64)) -> impl Iterator<Item = u32> {
        self.members.keys().copied().filter(move |&rank| {
            channel.is_none_or(|(from, to)| rank == from || rank == to)
                && self
                    .calls
                    .get(&(channel, rank))
                    .is_none_or(|made| *made <= index)
        })
    }

    fn check(&self) -> Result<()> {
        self.broken_by.as_ref().map_or(Ok(()), |cause| {
            Err(Error::Ranks(format!(
                "the ranks are out of step, so make new communicators. The cause was: {cause}"
            )))
        })
    }
}

impl Circle {
    pub(super) fn new(size: u32, patience: Duration) -> Arc<Self> {
        Arc::new(Self {
            size,
            patience,
            state: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    /// Adds a rank, or notes that its communicator is gone. Returns whether the rank is new.
    pub(super) fn set_member(&self, rank: u32, exists: bool) -> bool {
        let is_new = lock(&self.state).members.insert(rank, exists).is_none();
        self.changed.notify_all();
        is_new
    }

    /// Forgets a rank that failed to join.
    pub(super) fn withdraw(&self, rank: u32) {
        lock(&self.state).members.remove(&rank);
    }

    /// Refuses all later calls.
    pub(super) fn break_up(&self, cause: &Error) {
        let cause = Arc::new(cause.clone());
        lock(&self.state).broken_by.get_or_insert(cause);
        self.changed.notify_all();
    }

    /// Comes to the rank's next meeting, and does not wait for the others.
    pub(super) fn arrive(&self, arrival: Arrival) -> Result<Seat> {
        let (channel, mut state) = (arrival.exchange.pattern.channel(), lock(&self.state));
        state.check()?;
        let calls = state.calls.entry((channel, arrival.rank)).or_default();
        let key = (channel, std::mem::replace(calls, *calls + 1));
        let meeting = state.open.entry(key).or_default();
        meeting.arrivals.push(arrival);
        let outcome = meeting.outcome.clone();
        if state.absent(key).next().is_none()
            && let Some(Meeting { arrivals, .. }) = state.open.remove(&key)
        {
            let is_complete = arrivals.len() == channel.map_or(self.size as usize, |_| 2);
            let agreed = agree(arrivals, is_complete);
            if let (Err(error), false) = (outcome.get_or_init(|| agreed), is_complete) {
                // The ranks elsewhere go ahead with it.
                state.broken_by = Some(Arc::new(error.clone()));
            }
            if state.sleepers > 0 {
                self.changed.notify_all();
            }
        }
        Ok(Seat { key, outcome })
    }

    /// Blocks until the other members have come.
    pub(super) fn wait<'a>(&self, seat: &'a Seat) -> Result<&'a Agreement> {
        if seat.outcome.get().is_none() {
            self.sleep(seat)?;
        }
        seat.outcome.wait().as_ref().map_err(Error::clone)
    }

    /// Returns `Ok` only once the meeting has its outcome.
    fn sleep(&self, Seat { key, outcome }: &Seat) -> Result<()> {
        let dropped = |state: &State| state.absent(*key).find(|rank| !state.members[rank]);
        let goes_on = |state: &mut State| {
            outcome.get().is_none() && state.broken_by.is_none() && dropped(state).is_none()
        };
        let mut state = lock(&self.state);
        state.sleepers += 1;
        let waited = self
            .changed
            .wait_timeout_while(state, self.patience, goes_on);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        if outcome.get().is_some() {
            return Ok(());
        }
        state.check()?;
        let Arrival {
            rank, exchange, at, ..
        } = &state.open[key].arrivals[0];
        let call = format!("{exchange}, which rank {rank} calls at {at}");
        let error = Error::Ranks(match dropped(&state) {
            Some(gone) => {
                format!("rank {gone} never arrives at {call}: its communicator was dropped")
            }
            None => format!(
                "ranks {:?} did not arrive within {:?} at {call}. A call blocks until the others have made \
                 theirs, so give each rank a thread, or make all the calls in one `Batch`",
                state.absent(*key).collect::<Vec<_>>(),
                self.patience
            ),
        });
        state.broken_by = Some(Arc::new(error.clone()));
        self.changed.notify_all();
        outcome.get_or_init(|| Err(error));
        Ok(())
    }
}

fn agree(mut arrivals: Vec<Arrival>, is_complete: bool) -> Result<Agreement> {
    if arrivals
        .iter()
        .any(|it| it.exchange != arrivals[0].exchange)
    {
        arrivals.sort_by_key(|it| it.rank);
        let calls = arrivals
            .iter()
            .map(|it| (it.rank, it.exchange, Some(it.at)));
        return Err(Error::Ranks(Exchange::disagreement(calls)));
    }
    let tickets = arrivals.into_iter().map(|it| {
        it.ticket.map_err(|cause| Error::Rank {
            rank: it.rank as usize,
            at: it.at,
            cause: Arc::new(cause),
        })
    });
    Ok(Agreement {
        tickets: tickets.collect::<Result<_>>()?,
        is_complete,
    })
}
