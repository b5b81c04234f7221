//! A lane's CANN streams.
//!
//! CANN tells of a fault only to a synchronise of its whole stream. So the results of some work could
//! not be checked while later work on that stream is held up, and a program that reads them in order to
//! release that work would deadlock. Before work that may be held up, a lane therefore *cuts*: it records
//! a mark, and goes on in another CANN stream that waits for the mark. Most lanes never cut.

use std::sync::Arc;

use super::{Lane, Mark, Patience, Tracker};
use crate::driver::RawStream;
use crate::sync::{Mutex, Ordering, lock};
use crate::{Error, Result};

/// The most CANN streams of one lane. Past that, and where CANN has no more, a cut only leaves its mark.
const MAX_STREAMS: usize = 16;
/// The most marks that a lane keeps, besides those of its cuts. Where one is gone, a later one serves.
const MAX_MARKS: usize = 8;

pub(super) struct Segment {
    pub(super) stream: RawStream,
    /// Held while the host collects the stream's fault. CANN reports a fault once, so without it a
    /// second thread could take the work for good before the first has published the fault.
    pub(super) checking: Mutex<()>,
}

impl Segment {
    pub(super) fn new(stream: RawStream) -> Arc<Self> {
        let checking = Mutex::new(());
        Arc::new(Self { stream, checking })
    }
}

/// What only the thread that queues work needs.
#[derive(Default)]
pub(super) struct Queue {
    /// The same as in the lane's state.
    pub(super) current: Option<Arc<Segment>>,
    /// A segment whose work is all checked.
    pub(super) spare: Option<Arc<Segment>>,
    /// How many streams the closed segments have besides the current one.
    pub(super) retired: usize,
}

impl Queue {
    /// The stream that takes new work, on a lane that is in use.
    #[inline]
    pub(super) fn stream(&self) -> &RawStream {
        &self
            .current
            .as_ref()
            .expect("an open lane has a stream")
            .stream
    }
}

impl Lane {
    /// Records a mark after the work so far.
    pub(super) fn mark(&self, queue: &Queue, is_timed: bool) -> Result<Mark> {
        let event = queue.stream().record(is_timed)?;
        let state = lock(&self.state);
        Ok(Mark {
            event,
            lane: self.index,
            number: self.end(),
            hold: self.hold_in(&state),
            order: state.order.clone(),
            sources: state.sources.clone(),
        })
    }

    /// Records a mark, and keeps it for later waiters if events are plentiful.
    pub(super) fn mark_and_keep(&self, queue: &Queue) -> Result<Arc<Mark>> {
        let mark = Arc::new(self.mark(queue, false)?);
        let (is_scarce, marks) = (
            queue.stream().events_are_scarce(),
            &mut lock(&self.state).marks,
        );
        if is_scarce || marks.len() == MAX_MARKS {
            marks.pop_front();
        }
        if !is_scarce {
            marks.push_back(mark.clone());
        }
        Ok(mark)
    }

    /// The earliest mark that covers `number`, or `None` if that work is known to have ended.
    pub(super) fn mark_after(&self, number: u64) -> Result<Option<Arc<Mark>>> {
        if let Some(mark) = lock(&self.state).kept_mark(number) {
            return Ok(Some(mark.clone()));
        }
        let queue = lock(&self.queue);
        // A cut may have come in between, and a new mark would be behind what it was made for.
        let kept = lock(&self.state).kept_mark(number).cloned();
        match kept {
            Some(mark) => Ok(Some(mark)),
            None if self.has_finished(number) => Ok(None),
            None if queue.current.is_some() => self.mark_and_keep(&queue).map(Some),
            None => Err(Error::Backend(
                "a stream could not be waited for, so its work may still be running".into(),
            )),
        }
    }

    /// Sets the work so far apart from what follows. With `needs_mark`, a mark is left even if the
    /// lane cannot move to another stream.
    #[cold]
    pub(super) fn cut(&self, tracker: &Tracker, queue: &mut Queue, needs_mark: bool) -> Result<()> {
        lock(&self.state).wants_cut = false;
        self.recycle(tracker, queue)?;
        if self.is_checked(self.end()) || queue.stream().events_are_exhausted() {
            return Ok(());
        }
        let fresh = || queue.stream().sibling().map(Segment::new);
        let spare = queue.spare.clone();
        let next = spare.or_else(|| (queue.retired + 1 < MAX_STREAMS).then(fresh).flatten());
        if next.is_none() && !needs_mark {
            return Ok(());
        }
        let mark = Arc::new(self.mark(queue, false)?);
        let old = queue.current.clone();
        if let Some(next) = next {
            next.stream.wait(&mark.event)?;
            (queue.current, queue.spare) = (Some(next), None);
            queue.retired += 1;
        }
        let mut state = lock(&self.state);
        state.closed.extend(old.map(|old| (mark, old)));
        state.current.clone_from(&queue.current);
        Ok(())
    }

    /// Lets go of the closed segments that have finished.
    fn recycle(&self, tracker: &Tracker, queue: &mut Queue) -> Result<()> {
        loop {
            let state = lock(&self.state);
            let Some((mark, segment)) = state.closed.front().cloned() else {
                return Ok(());
            };
            let next = state
                .closed
                .get(1)
                .map(|(_, next)| next)
                .or(state.current.as_ref());
            let goes_on = next.is_some_and(|next| Arc::ptr_eq(next, &segment));
            drop(state);
            let is_done = match goes_on {
                true => self.is_reached(&mark)?,
                false => tracker.check(self, mark.number, Patience::None, false)?,
            };
            if !is_done {
                return Ok(());
            }
            lock(&self.state).closed.pop_front();
            if !goes_on {
                queue.retired -= 1;
                queue.spare = Some(segment);
            }
        }
    }

    /// The segment with the first work that is not checked, and the number of its last work.
    pub(super) fn next_to_check(&self) -> Option<(Arc<Segment>, u64)> {
        let state = lock(&self.state);
        let checked = self.checked.load(Ordering::Acquire);
        let closed = state.closed.iter().find(|(mark, _)| mark.number > checked);
        let closed = closed.map(|(mark, segment)| (segment.clone(), mark.number));
        closed.or_else(|| Some((state.current.clone()?, self.end())))
    }
}
