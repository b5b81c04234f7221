//! Which tasks are sure to come before some point.

use std::collections::BTreeMap;

use crate::stream::StreamState;
use crate::sync::lock;

/// For each stream, the position up to which its tasks come first.
#[derive(Clone, Default)]
pub(crate) struct Clock(BTreeMap<u32, u64>);

impl Clock {
    pub(crate) fn covers(&self, stream: u32, position: u64) -> bool {
        self.0.get(&stream).is_some_and(|known| *known >= position)
    }

    pub(crate) fn raise(&mut self, stream: u32, position: u64) {
        let known = self.0.entry(stream).or_default();
        *known = position.max(*known);
    }

    pub(crate) fn join(&mut self, other: &Clock) {
        other
            .0
            .iter()
            .for_each(|(&stream, &position)| self.raise(stream, position));
    }

    /// Takes in a stream's tasks up to `position`. What they waited for is taken as the stream has it
    /// now, which may be more: that can hide a race, but never invents one.
    pub(crate) fn follow(&mut self, stream: &StreamState, position: u64) {
        let theirs = lock(&stream.clock);
        let others = theirs.0.iter().filter(|(id, _)| **id != stream.id);
        others.for_each(|(&id, &position)| self.raise(id, position));
        self.raise(stream.id, position);
    }
}
