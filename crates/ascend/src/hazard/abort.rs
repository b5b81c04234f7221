//! Aborting a stream, and with it the streams that would wait for it for ever.

use ascend_sys::ACL_ERROR_RT_STREAM_ABORT;

use super::{Lane, Patience, Tracker};
use crate::driver::refuse_in_callback;
use crate::sync::{Ordering, lock};
use crate::{Error, Result};

impl Tracker {
    /// Drops the unfinished work of `lane`, and of each lane that waits for some of it. Tells `aborted`
    /// of each, before it takes new work.
    pub(crate) fn abort(&self, lane: &Lane, aborted: &mut dyn FnMut(&Lane)) -> Result<()> {
        refuse_in_callback()?;
        // The less work counts as unfinished, the fewer lanes go with this one.
        let marks = lock(&lane.state).marks.clone();
        marks
            .iter()
            .try_for_each(|mark| lane.is_reached(mark).map(drop))?;
        let survived = lane.finished.load(Ordering::Acquire);

        lane.aborts.fetch_add(1, Ordering::AcqRel);
        let dropped = self.drop_work(lane, aborted);
        lane.aborts.fetch_sub(1, Ordering::AcqRel);
        dropped?;

        let lanes = lock(&self.lanes).clone();
        for other in lanes {
            let state = lock(&other.state);
            let joining = state.joining.filter(|(index, _)| *index == lane.index);
            let waits_for = state
                .order
                .get(lane.index)
                .max(joining.map_or(0, |(_, number)| number));
            let is_busy = !other.has_finished(state.last);
            drop(state);
            if other.index != lane.index && waits_for > survived && is_busy {
                self.abort(&other, aborted)?;
            }
        }
        Ok(())
    }

    fn drop_work(&self, lane: &Lane, aborted: &mut dyn FnMut(&Lane)) -> Result<()> {
        // The first round frees a thread that holds `queue` at a full ring; the second drops its work.
        lane.abort_segments()?;
        let _queue = lock(&lane.queue);
        lane.abort_segments()?;
        self.note_any_abort(lane)?;
        self.check(lane, lane.end(), Patience::Forever, false)?;
        lock(&lane.state).marks.clear();
        aborted(lane);
        Ok(())
    }

    /// To CANN an aborted stream is idle and well. So whoever finds it so during an abort publishes
    /// the abort as a fault, before the dropped work can pass for good.
    #[inline]
    pub(super) fn note_any_abort(&self, lane: &Lane) -> Result<()> {
        if lane.aborts.load(Ordering::Acquire) == 0 {
            return Ok(());
        }
        let message = "the stream was aborted, or one that it waited for".into();
        self.take_in(
            lane,
            Error::Fault {
                code: ACL_ERROR_RT_STREAM_ABORT,
                message,
            },
        )
    }
}

impl Lane {
    /// The newest goes first, so that none starts when the one before it ends.
    fn abort_segments(&self) -> Result<()> {
        let state = lock(&self.state);
        let closed = state.closed.iter().rev().map(|(_, segment)| segment);
        let mut segments: Vec<_> = state.current.iter().chain(closed).cloned().collect();
        drop(state);
        segments.dedup_by(|a, b| std::sync::Arc::ptr_eq(a, b));
        segments
            .iter()
            .try_for_each(|segment| segment.stream.abort())
    }
}
