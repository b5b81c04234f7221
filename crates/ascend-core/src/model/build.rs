//! Models that are built on streams which are bound to them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::control::Control;
use super::{Diversion, Draft, Model};
use crate::stream::StreamState;
use crate::task::Operation;
use crate::{BuildError, CaptureError, Context, Error, Fault, Result, Stream, TaskKind};

/// Tells the scheduler that a stream has joined a model, or has left it.
pub(crate) struct Binding(TaskKind);

impl Operation for Binding {
    fn kind(&self) -> TaskKind {
        self.0
    }

    fn run(&self, _: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        Ok(())
    }
}

impl Stream {
    /// Makes a new stream one that only stores tasks, for the model that it will be bound to.
    pub fn make_persistent(&self) {
        self.divert(Some(Diversion::Unbound));
    }

    /// The built model that it is bound to, and its lane there.
    pub(crate) fn binding(&self) -> Result<(Arc<Model>, usize)> {
        let bound = self.attachment().filter(|(model, _)| !model.is_captured);
        bound.ok_or_else(|| BuildError::Binding.because("the stream is not bound to a model"))
    }

    /// Fails with `error` if it is bound to a model. `what` ends the sentence "it cannot".
    pub(crate) fn refuse_if_bound(&self, what: &str, error: fn(String) -> Error) -> Result<()> {
        let why = || format!("the stream is bound to a model, so it cannot {what}");
        let bound = self.attachment().filter(|(model, _)| !model.is_captured);
        bound.map_or(Ok(()), |_| Err(error(why())))
    }

    /// Its lane in `model`.
    pub(super) fn lane_in(&self, model: &Model) -> Result<usize> {
        match self.binding()? {
            (ours, lane) if std::ptr::eq(&*ours, model) => Ok(lane),
            _ => Err(BuildError::Binding.because("the stream is bound to another model")),
        }
    }
}

impl Model {
    /// An empty model on the current device, which has to be given streams.
    pub fn begin_build() -> Result<Arc<Self>> {
        Ok(Self::new(Context::current()?.device(), false))
    }

    /// Has the tasks of a persistent stream go into the model. A head starts when the model does;
    /// any other stream waits to be activated.
    pub fn bind(self: &Arc<Self>, stream: &Stream, is_head: bool) -> Result<()> {
        self.check_built(stream)?;
        stream.refuse_if_bound("be bound again", |why| BuildError::Binding.because(why))?;
        stream.refuse_if_captured("be bound to a model")?;
        if !stream.is_unbound() {
            let why = "only a stream that was made with ACL_STREAM_PERSISTENT can be bound";
            return Err(Error::Invalid(why.into()));
        }
        stream.attach(self, self.add_lane(is_head)?);
        self.tell_scheduler(TaskKind::ModelBind)
    }

    /// Lets go of a stream, after which the model cannot run.
    pub fn unbind(&self, stream: &Stream) -> Result<()> {
        self.check_built(stream)?;
        stream.lane_in(self)?;
        if self.was_left_running.load(Relaxed) || !self.runs_have_ended() {
            let why = "the model is still running: synchronise its stream, or abort the model. \
                       An abort of that stream does not stop it";
            return Err(CaptureError::ModelRunning.because(why));
        }
        self.has_lost_stream.store(true, Relaxed);
        stream.make_persistent();
        self.tell_scheduler(TaskKind::ModelUnbind)
    }

    /// Adds the one task at which a run is complete.
    pub fn end_task(&self, stream: &Stream) -> Result<()> {
        self.check_built(stream)?;
        let is_bound = stream.lane_in(self).is_ok();
        if !is_bound || self.edit(|draft| Ok(std::mem::replace(&mut draft.has_end, true)))? {
            let why = "a model has one end task, on a stream that is bound to it";
            return Err(BuildError::Misuse.because(why));
        }
        stream.store_control(Control::End).map(drop)
    }

    /// Ends the build, after which the model can run.
    pub fn end_build(&self) -> Result<()> {
        self.edit(|draft| match (draft.lanes.is_empty(), draft.has_end) {
            _ if self.is_captured => Err(Error::Invalid("the model is a capture's".into())),
            (true, _) => Err(BuildError::Binding.because("no stream is bound to the model")),
            (_, false) => Err(BuildError::Incomplete.because("the model has no end task")),
            (_, true) => Ok(()),
        })?;
        self.seal();
        Ok(())
    }

    /// Stops the run that has started, at its next jump or wait. It does not touch queued runs.
    pub fn abort(&self) -> Result<()> {
        Context::current()?;
        if self.is_captured {
            return Err(Error::Unsupported(
                "a captured graph cannot be aborted".into(),
            ));
        }
        self.aborts.fetch_add(1, Relaxed);
        self.was_left_running.store(false, Relaxed);
        self.device.prod_streams();
        Ok(())
    }

    /// Fails unless a bound stream has room for another task.
    pub(super) fn check_room(&self, draft: &Draft, lane: usize) -> Result<()> {
        match self.device.config().chip.max_model_tasks {
            most if draft.lanes[lane].steps.len() < most => Ok(()),
            most => Err(BuildError::Full.because(format!(
                "a stream of a model holds at most {most} tasks; use a loop, or several models"
            ))),
        }
    }

    /// Unbinds the streams that are left, for a model that is destroyed.
    pub(super) fn release_streams(&self) -> Result<()> {
        let streams = Context::current()?.streams();
        let mut ours = streams.iter().filter(|it| it.lane_in(self).is_ok());
        ours.try_for_each(|stream| self.unbind(stream))
    }

    fn runs_have_ended(&self) -> bool {
        crate::sync::lock(&self.runs)
            .iter()
            .all(|run| run.is_reached())
    }

    fn check_built(&self, stream: &Stream) -> Result<()> {
        // A context that a fault has stopped can still take its models apart.
        if let Err(error @ (Error::NoContext | Error::WrongContext | Error::Invalid(_))) =
            stream.check_context()
        {
            return Err(error);
        }
        match (self.is_captured, Arc::ptr_eq(stream.device(), &self.device)) {
            (true, _) => Err(Error::Invalid("the model is a capture's".into())),
            (_, false) => Err(Error::WrongContext),
            (_, true) => Ok(()),
        }
    }

    fn tell_scheduler(&self, kind: TaskKind) -> Result<()> {
        let stream = Stream::control(&self.device);
        let queued = stream.queue_task(Binding(kind).into());
        stream.end_of_life();
        queued.map(drop)
    }
}
