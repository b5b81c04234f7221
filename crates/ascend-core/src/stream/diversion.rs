//! Streams whose tasks go into a model, and not into their ring.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Stream;
use crate::model::{Diversion, Model};
use crate::sync::lock;
use crate::{CaptureError, Result, Task};

impl Stream {
    /// Sets where the later tasks go, and gives where they went.
    pub(crate) fn divert(&self, to: Option<Diversion>) -> Option<Diversion> {
        let mut diversion = lock(&self.diversion);
        self.is_diverted.store(to.is_some(), Relaxed);
        std::mem::replace(&mut diversion, to)
    }

    pub(crate) fn attach(&self, model: &Arc<Model>, lane: usize) {
        self.divert(Some(Diversion::Lane(model.clone(), lane)));
    }

    /// Whether it is persistent, and has no model.
    pub(crate) fn is_unbound(&self) -> bool {
        matches!(*lock(&self.diversion), Some(Diversion::Unbound))
    }

    /// The model and the lane that take this stream's tasks.
    #[inline]
    pub(crate) fn attachment(&self) -> Option<(Arc<Model>, usize)> {
        if !self.is_diverted.load(Relaxed) {
            return None;
        }
        match &*lock(&self.diversion) {
            Some(Diversion::Lane(model, lane)) => Some((model.clone(), *lane)),
            _ => None,
        }
    }

    /// Fails unless tasks go to the ring. `what` ends the sentence "it cannot".
    pub fn refuse_if_diverted(&self, what: &str) -> Result<()> {
        self.refuse_if_captured(what)?;
        match &*lock(&self.diversion) {
            None => Ok(()),
            Some(Diversion::Lane(..) | Diversion::Unbound) => Err(crate::Error::Invalid(format!(
                "the stream is one for a model to be built on, so it cannot {what}"
            ))),
            Some(Diversion::Update(_)) => Err(CaptureError::GroupStatus.because(format!(
                "the stream is updating a task group, so it cannot {what}"
            ))),
        }
    }

    /// A stored task has no position of its own, so this gives the stream's end.
    #[cold]
    pub(super) fn store(&self, task: Task) -> Result<u64> {
        if let Some(diversion) = &mut *lock(&self.diversion) {
            return diversion
                .take(task, self.device())
                .map(|()| self.queue.end());
        }
        self.queue_task(task)
    }
}
