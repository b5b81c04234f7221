//! Capture: a stream's tasks go into a new model, and so do those of the streams that wait for them.

use std::sync::{Arc, Weak};

use super::{CaptureMode, Draft, Model, Step, mode};
use crate::audit::Clock;
use crate::sync::lock;
use crate::{CaptureError, Context, Error, Result, Stream};

/// The entries of a captured stream's ring that CANN keeps for itself.
const RESERVED_ENTRIES: usize = 32;

/// What a stream is doing with its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureStatus {
    /// It stores them.
    Active,
    /// Its capture has failed, and only has to be ended.
    Invalidated,
}

/// The record of an event in a capture.
#[derive(Clone)]
pub(crate) struct CapturedRecord {
    model: Weak<Model>,
    lane: usize,
    position: usize,
    clock: Clock,
}

impl CapturedRecord {
    /// Its model, until the capture ends.
    pub(crate) fn open_model(&self) -> Option<Arc<Model>> {
        let model = self.model.upgrade();
        model.filter(|model| lock(&model.draft).is_some())
    }
}

impl Model {
    /// Each lane of a capture takes a stream of the device, and another each time that one is full.
    fn take_stream(&self) -> Result<()> {
        let share = self.device.streams.take(1);
        let share = share.ok_or(Error::OutOfStreams(self.device.streams.limit))?;
        lock(&self.shares).push(share);
        Ok(())
    }

    /// Fails unless a capture can take `step` now.
    pub(super) fn admit(&self, draft: &mut Draft, lane: usize, step: &Step) -> Result<()> {
        draft.check_unspoiled()?;
        let room = self.device.config().chip.stream_depth - RESERVED_ENTRIES;
        let len = draft.lanes[lane].steps.len();
        let mut admitted = draft.check_group(lane, step);
        if len > 0 && len.is_multiple_of(room) {
            admitted = admitted.and_then(|()| self.take_stream());
        }
        admitted.inspect_err(|error| draft.spoiled_by = Some(error.to_string()))
    }

    /// Makes the capture fail for this error.
    fn spoil(&self, error: Error) -> Error {
        if let Some(draft) = &mut *lock(&self.draft) {
            draft.spoiled_by.get_or_insert_with(|| error.to_string());
        }
        error
    }
}

impl Draft {
    pub(super) fn check_unspoiled(&self) -> Result<()> {
        self.spoiled_by.as_ref().map_or(Ok(()), |why| {
            Err(CaptureError::Invalidated.because(format!("the capture has failed: {why}")))
        })
    }

    fn check_complete(&self) -> Result<()> {
        self.check_unspoiled()?;
        if self.open_group.is_some() {
            return Err(CaptureError::GroupStatus.because("a task group has not been ended"));
        }
        let joined = &self.lanes[0].clock;
        let mut forks = self.lanes.iter().enumerate().skip(1);
        match forks.find(|(index, lane)| !joined.covers(*index as u32, lane.steps.len() as u64)) {
            Some((index, _)) => Err(CaptureError::Unjoined.because(format!(
                "forked stream {index} of the capture is never joined: after its last task, record \
                 an event on it, and make the stream that began the capture wait for that"
            ))),
            None => Ok(()),
        }
    }
}

impl Stream {
    /// Starts to store this stream's tasks in a new model.
    pub fn begin_capture(&self, mode: CaptureMode) -> Result<()> {
        self.check_capture_call()?;
        self.refuse_if_diverted("begin a capture")?;
        if Context::current()?.is_default_stream(self) {
            return Err(Error::Invalid(
                "the default stream cannot be captured".into(),
            ));
        }
        let model = Model::new(self.device(), true);
        self.join_capture(&model)?;
        mode::enter(&model, mode);
        Ok(())
    }

    /// Ends the capture on all its streams, and gives the model.
    pub fn end_capture(&self) -> Result<Arc<Model>> {
        self.check_capture_call()?;
        let (model, lane) = self.expect_capture()?;
        if lane != 0 {
            let why = "the capture must be ended on the stream that began it";
            return Err(CaptureError::Unmatched.because(why));
        }
        let ended = mode::leave(&model).and_then(|()| model.edit(|draft| draft.check_complete()));
        for stream in Context::current()?.streams() {
            if stream
                .capture()
                .is_some_and(|(its, _)| Arc::ptr_eq(&its, &model))
            {
                stream.divert(None);
            }
        }
        ended.map(|()| model.seal()).map(|()| model)
    }

    /// The state of this stream's capture and its model, if it is in one.
    pub fn capture_info(&self) -> Result<Option<(CaptureStatus, Arc<Model>)>> {
        self.check_capture_call()?;
        Ok(self.capture().map(
            |(model, _)| match model.edit(|draft| draft.check_unspoiled()) {
                Ok(()) => (CaptureStatus::Active, model),
                Err(_) => (CaptureStatus::Invalidated, model),
            },
        ))
    }

    pub(super) fn check_capture_call(&self) -> Result<()> {
        let chip = self.device().config().chip;
        chip.require(chip.has_capture, "capture a graph")?;
        self.check_context()
    }

    /// The model and the lane that this stream is captured into.
    #[inline]
    pub(crate) fn capture(&self) -> Option<(Arc<Model>, usize)> {
        self.attachment().filter(|(model, _)| model.is_captured)
    }

    pub(super) fn expect_capture(&self) -> Result<(Arc<Model>, usize)> {
        let why = "the stream is not being captured";
        self.capture()
            .ok_or_else(|| CaptureError::NotCaptured.because(why))
    }

    /// Fails while this stream is captured. `what` ends the sentence "it cannot".
    #[inline]
    pub fn refuse_if_captured(&self, what: &str) -> Result<()> {
        self.capture().map_or(Ok(()), |_| {
            Err(CaptureError::StreamCaptured.because(format!(
                "the stream is being captured, so its tasks do not run and it cannot {what}"
            )))
        })
    }

    fn join_capture(&self, model: &Arc<Model>) -> Result<usize> {
        model.take_stream()?;
        let lane = model.add_lane(true)?;
        self.attach(model, lane);
        Ok(lane)
    }

    /// Stores the record of an event, if this stream is captured.
    pub(crate) fn capture_record(&self) -> Result<Option<CapturedRecord>> {
        let Some((model, lane)) = self.capture() else {
            return Ok(None);
        };
        self.check_context()?;
        let position = model.append(lane, Step::Record)?;
        let mut clock = model.edit(|draft| Ok(draft.lanes[lane].clock.clone()))?;
        clock.raise(lane as u32, position as u64);
        Ok(Some(CapturedRecord {
            model: Arc::downgrade(&model),
            lane,
            position,
            clock,
        }))
    }

    /// Stores a wait for a record of `model`, whose capture this stream joins if it is in none.
    pub(crate) fn capture_wait(&self, model: &Arc<Model>, record: &CapturedRecord) -> Result<()> {
        self.check_context()?;
        let lane = match self.attachment() {
            Some((ours, lane)) if Arc::ptr_eq(&ours, model) => lane,
            Some((ours, _)) => {
                let why = "the event was recorded in another capture than the stream's";
                return Err(ours.spoil(model.spoil(CaptureError::Conflict.because(why))));
            }
            None if Context::current()?.is_default_stream(self) => {
                let why = "the default stream cannot join a capture";
                return Err(CaptureError::Implicit.because(why));
            }
            None => self
                .join_capture(model)
                .map_err(|error| model.spoil(error))?,
        };
        let wait = Step::Wait {
            lane: record.lane,
            position: record.position,
        };
        model.append(lane, wait)?;
        model.edit(|draft| {
            draft.lanes[lane].clock.join(&record.clock);
            Ok(())
        })
    }
}
