//! A device's lanes.

use std::sync::Arc;

use super::segment::Segment;
use super::{Lane, Patience};
use crate::Result;
use crate::driver::RawStream;
use crate::sync::{Mutex, lock};

type Lanes = Mutex<Vec<Arc<Lane>>>;

#[derive(Default)]
pub(crate) struct Tracker {
    /// Those of all devices in the machine.
    pub(super) lanes: Arc<Lanes>,
    /// Those of them that no stream has.
    vacant: Arc<Lanes>,
    /// Those that this device's streams have.
    own: Lanes,
}

impl Tracker {
    /// A tracker for another device, whose work can depend on this one's.
    pub(crate) fn sibling(&self) -> Self {
        Self {
            lanes: self.lanes.clone(),
            vacant: self.vacant.clone(),
            own: Lanes::default(),
        }
    }

    /// Whether the work of any device in the machine may still be held up.
    pub(crate) fn is_any_held(&self) -> bool {
        let lanes = lock(&self.lanes).clone();
        let is_held = |lane: &Arc<Lane>| lane.hold().is_some() && !lane.is_idle().unwrap_or(false);
        lanes.iter().any(is_held)
    }

    /// Gives a new stream its lane.
    pub(crate) fn open(&self, stream: RawStream) -> Arc<Lane> {
        let vacant = lock(&self.vacant).pop();
        let lane = vacant.unwrap_or_else(|| {
            let mut lanes = lock(&self.lanes);
            let lane = Arc::new(Lane::new(lanes.len()));
            lanes.push(lane.clone());
            lane
        });
        let mut queue = lock(&lane.queue);
        queue.current = Some(Segment::new(stream));
        lock(&lane.state).current.clone_from(&queue.current);
        drop(queue);
        lock(&self.own).push(lane.clone());
        lane
    }

    /// Waits for a stream and ends it. Gives what it had not reported yet, or `None` if its patience
    /// ends first. Then, and on an error, the work may still be running, so the lane keeps its stream.
    /// `tidy_up` runs before another stream can get the lane.
    pub(crate) fn close(
        &self,
        lane: &Arc<Lane>,
        patience: Patience,
        tidy_up: impl FnOnce(),
    ) -> Result<Option<Result<()>>> {
        if !self.verify(lane, &lane.checkpoint(), patience)? {
            return Ok(None);
        }
        let unreported = lane.take_unreported();
        self.vacate(lane);
        tidy_up();
        lock(&self.own).retain(|own| !Arc::ptr_eq(own, lane));
        lock(&self.vacant).push(lane.clone());
        Ok(Some(unreported))
    }

    /// Destroys a lane's streams, which CANN does only after their work.
    pub(crate) fn vacate(&self, lane: &Lane) {
        let mut queue = lock(&lane.queue);
        let mut state = lock(&lane.state);
        let gone = (
            std::mem::take(&mut *queue),
            state.current.take(),
            std::mem::take(&mut state.closed),
        );
        state.marks.clear();
        state.wants_cut = false;
        drop((state, queue, gone));
    }

    /// Waits for all streams, and returns the first of their faults.
    pub(crate) fn synchronize_all(&self) -> Result<()> {
        let lanes = self.all_lanes();
        let results = lanes.iter().map(|lane| self.synchronize(lane));
        results.fold(Ok(()), Result::and)
    }

    /// The lanes of this device's streams.
    pub(crate) fn all_lanes(&self) -> Vec<Arc<Lane>> {
        lock(&self.own).clone()
    }

    pub(super) fn lane(&self, index: usize) -> Arc<Lane> {
        lock(&self.lanes)[index].clone()
    }
}
