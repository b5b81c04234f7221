//! The uses of gates, and of other things that CANN frees at once, that may not have finished.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::value::store;
use crate::Result;
use crate::driver::{Context, RawNotify, RawStream};
use crate::hazard::{Lane, Tracker};
use crate::sync::{Mutex, lock};

/// What is queued.
#[derive(Clone)]
pub(super) enum Use {
    Signal(Arc<RawNotify>),
    Wait(Arc<RawNotify>),
    /// A wait at this address, which this value would end.
    Value(usize, u64),
    /// Any work that may need this.
    Other(Arc<dyn Send + Sync>),
}

/// A lane's address, and what tells its uses apart. Of equal ones, only the last matters.
type Key = (usize, usize, u64);

/// It keeps those things alive for their queued work, and knows how to end each wait.
#[derive(Default)]
pub(crate) struct Pending(Mutex<State>);

#[derive(Default)]
struct State {
    /// In the order of adding, and not of addresses: asking a seeded mock about one runs tasks.
    uses: BTreeMap<u64, (Key, Arc<Lane>, u64, Use)>,
    /// Where each key's use is in `uses`.
    places: HashMap<Key, u64>,
    added: u64,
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
            Use::Other(kept) => (Arc::as_ptr(kept).addr(), 0),
        };
        let key = (Arc::as_ptr(lane).addr(), address, detail);
        let mut state = lock(&self.0);
        let place = state.added;
        state.added += 1;
        state
            .uses
            .insert(place, (key, lane.clone(), lane.end(), what));
        if let Some(earlier) = state.places.insert(key, place) {
            state.uses.remove(&earlier);
        }
        let is_due = state.uses.len() > 2 * state.survivors + 16;
        drop(state);
        if is_due {
            self.prune();
        }
    }

    /// Drops `kept` some time after the work that is queued now, on any stream.
    pub(crate) fn keep_for_queued_work(&self, tracker: &Tracker, kept: Arc<dyn Send + Sync>) {
        for lane in tracker.all_lanes() {
            self.add(&lane, Use::Other(kept.clone()));
        }
        self.prune();
    }

    /// Drops `kept` some time after the work that `lane` has now.
    pub(crate) fn keep_for(&self, lane: &Arc<Lane>, kept: Arc<dyn Send + Sync>) {
        self.add(lane, Use::Other(kept));
        self.prune();
    }

    /// Forgets the uses that have finished, which frees what no handle has.
    pub(crate) fn prune(&self) {
        let state = &mut *lock(&self.0);
        state.uses.retain(|_, (key, lane, number, _)| {
            // A query that fails tells nothing, and the use counts as unfinished.
            let has_ended = lane.poll(*number).unwrap_or(false);
            if has_ended {
                state.places.remove(key);
            }
            !has_ended
        });
        state.survivors = state.uses.len();
    }

    /// Opens each gate that a stream waits at, once. It is for a device that is closing: nobody is left
    /// to open them, or to see the results. Returns whether there was any.
    pub(crate) fn open_all(&self, context: &Arc<Context>) -> Result<bool> {
        self.prune();
        let mut uses: Vec<_> = lock(&self.0).uses.values().cloned().collect();
        uses.sort_by_key(|(_, _, number, _)| *number);
        let mut has_opened = false;
        for (_, lane, number, what) in uses {
            match what {
                Use::Signal(_) | Use::Other(_) => continue,
                Use::Wait(notify) => notify.record(&RawStream::new(context, 0)?)?,
                // SAFETY: the pool frees no block while a wait that reads it is unfinished.
                Use::Value(address, opener) => unsafe { store(context, address, opener) }?,
            }
            // The stream needs a moment to pass, before the next wait's value takes this one's place.
            std::thread::sleep(Duration::from_micros(100));
            lane.poll(number)?;
            has_opened = true;
        }
        Ok(has_opened)
    }
}
