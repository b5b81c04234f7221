//! The uses of gates that may not have finished.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::value::store;
use crate::Result;
use crate::driver::{Context, RawNotify, RawStream};
use crate::hazard::Lane;
use crate::sync::{Mutex, lock};

/// What is queued.
#[derive(Clone)]
pub(super) enum Use {
    Signal(Arc<RawNotify>),
    Wait(Arc<RawNotify>),
    /// A wait at this address, which this value would end.
    Value(usize, u64),
}

/// A lane's address, and what tells its uses apart. Of equal ones, only the last matters.
type Key = (usize, usize, u64);

/// It keeps notifies alive for their queued work, and knows how to end each wait.
#[derive(Default)]
pub(crate) struct Pending(Mutex<State>);

#[derive(Default)]
struct State {
    uses: BTreeMap<Key, (Arc<Lane>, u64, Use)>,
    /// How many were left after the last pruning.
    survivors: usize,
}

impl Pending {
    /// Notes a use, which is among the work that `lane` has now.
    pub(super) fn add(&self, lane: &Arc<Lane>, what: Use) {
        let (address, detail) = match &what {
            Use::Signal(notify) => (Arc::as_ptr(notify).addr(), 0),
            Use::Wait(notify) => (Arc::as_ptr(notify).addr(), 1),
            Use::Value(address, opener) => (*address, *opener),
        };
        let mut state = lock(&self.0);
        state.uses.insert(
            (Arc::as_ptr(lane).addr(), address, detail),
            (lane.clone(), lane.end(), what),
        );
        let is_due = state.uses.len() > 2 * state.survivors + 16;
        drop(state);
        if is_due {
            self.prune();
        }
    }

    /// Forgets the uses that have finished, which frees the notifies that no handle has.
    pub(crate) fn prune(&self) {
        let mut state = lock(&self.0);
        // A query that fails tells nothing, and the use counts as unfinished.
        state
            .uses
            .retain(|_, (lane, number, _)| !lane.poll(*number).unwrap_or(false));
        state.survivors = state.uses.len();
    }

    /// Opens each gate that a stream waits at, once. It is for a device that is closing: nobody is left
    /// to open them, or to see the results. Returns whether there was any.
    pub(crate) fn open_all(&self, context: &Arc<Context>) -> Result<bool> {
        self.prune();
        let uses: Vec<_> = lock(&self.0)
            .uses
            .values()
            .map(|(.., what)| what.clone())
            .collect();
        let mut has_opened = false;
        for what in uses {
            match what {
                Use::Signal(_) => continue,
                Use::Wait(notify) => notify.record(&RawStream::new(context, 0)?)?,
                // SAFETY: the pool frees no block while a wait that reads it is unfinished.
                Use::Value(address, opener) => unsafe { store(context, address, opener) }?,
            }
            has_opened = true;
        }
        Ok(has_opened)
    }
}
