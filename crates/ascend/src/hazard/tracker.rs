//! A device's lanes.

use std::sync::Arc;

use super::segment::Segment;
use super::{Lane, Patience};
use crate::Result;
use crate::driver::RawStream;
use crate::sync::{Mutex, lock};

#[derive(Default)]
pub(crate) struct Tracker {
    pub(super) lanes: Mutex<Vec<Arc<Lane>>>,
    /// The lanes that no stream has.
    vacant: Mutex<Vec<Arc<Lane>>>,
}

impl Tracker {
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

    pub(crate) fn all_lanes(&self) -> Vec<Arc<Lane>> {
        lock(&self.lanes).clone()
    }

    pub(super) fn lane(&self, index: usize) -> Arc<Lane> {
        lock(&self.lanes)[index].clone()
    }
}
