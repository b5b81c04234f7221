//! Which tasks are sure to come before some point.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::stream::StreamState;
use crate::sync::lock;

/// A stream's number among those that the host has seen to their end, or 0 until it has.
pub(crate) type Ending = Arc<AtomicU64>;

/// For each stream, the position up to which its tasks come first. Streams that have ended are only
/// counted, so that a clock does not grow with all that there ever were.
#[derive(Clone, Default)]
pub(crate) struct Clock {
    positions: BTreeMap<u32, (u64, Option<Ending>)>,
    /// All tasks of the streams with an [`Ending`] up to this come first.
    ended: u64,
}

fn is_among(ending: Option<&Ending>, ended: u64) -> bool {
    ending.is_some_and(|ending| (1..=ended).contains(&ending.load(Relaxed)))
}

impl Clock {
    /// For a lane of a model, which has no ending.
    pub(crate) fn covers(&self, lane: u32, position: u64) -> bool {
        self.covers_task(lane, None, position)
    }

    pub(super) fn covers_task(&self, stream: u32, ending: Option<&Ending>, position: u64) -> bool {
        is_among(ending, self.ended)
            || self
                .positions
                .get(&stream)
                .is_some_and(|known| known.0 >= position)
    }

    /// For a lane of a model.
    pub(crate) fn raise(&mut self, lane: u32, position: u64) {
        self.raise_to(lane, None, position);
    }

    pub(super) fn raise_to(&mut self, stream: u32, ending: Option<&Ending>, position: u64) {
        if !is_among(ending, self.ended) {
            let (known, _) = self
                .positions
                .entry(stream)
                .or_insert_with(|| (0, ending.cloned()));
            *known = position.max(*known);
        }
    }

    pub(crate) fn join(&mut self, other: &Clock) {
        self.join_but(other, None);
    }

    fn join_but(&mut self, other: &Clock, but: Option<u32>) {
        self.pass_endings(other.ended);
        for (&stream, (position, ending)) in &other.positions {
            if Some(stream) != but {
                self.raise_to(stream, ending.as_ref(), *position);
            }
        }
    }

    fn pass_endings(&mut self, ended: u64) {
        if ended > self.ended {
            self.ended = ended;
            self.positions
                .retain(|_, (_, ending)| !is_among(ending.as_ref(), ended));
        }
    }

    /// Takes in a stream's tasks up to `position`. What they waited for is taken as the stream has it
    /// now, which may be more: that can hide a race, but never invents one.
    pub(crate) fn follow(&mut self, stream: &StreamState, position: u64) {
        self.join_but(&lock(&stream.clock), Some(stream.id));
        self.raise_to(stream.id, Some(&stream.ending), position);
    }

    /// For the host's clock: takes in all of a stream that has no more tasks.
    pub(super) fn outlive(&mut self, stream: &StreamState) {
        stream.ending.store(self.ended + 1, Relaxed);
        self.pass_endings(self.ended + 1);
    }
}
