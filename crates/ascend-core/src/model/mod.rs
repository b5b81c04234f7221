//! Models: lists of tasks that are stored once, and run any number of times.
//!
//! A model has a *lane* of steps for each stream that took part. A stream that is attached to a lane
//! stores its tasks there in place of queuing them. One task in an ordinary stream then runs all lanes.

mod build;
mod capture;
mod control;
mod mode;
mod run;
mod update;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::audit::Clock;
use crate::device::Share;
use crate::scheduler::Point;
use crate::sync::lock;
use crate::task::{Entry, Recorded};
use crate::{BuildError, CaptureError, Device, Error, Fault, Origin, Result, Stream, Task};
pub(crate) use build::Binding;
pub use capture::CaptureStatus;
pub(crate) use capture::CapturedRecord;
pub(crate) use control::{Control, Flow};
pub use control::{Label, LabelList};
pub use mode::CaptureMode;
pub(crate) use run::Execute;
pub use update::TaskGroup;
pub(crate) use update::{Replace, Slot, Update};

/// Destroying a model waits this long for its runs.
const DESTROY_PATIENCE: Duration = Duration::from_secs(10);

/// Stored tasks, from a capture or built on bound streams.
pub struct Model {
    device: Arc<Device>,
    is_captured: bool,
    /// `None` once it is sealed.
    draft: Mutex<Option<Draft>>,
    sealed: OnceLock<Sealed>,
    /// The device's streams that it takes up.
    shares: Mutex<Vec<Share>>,
    /// The ends of the runs that may not have finished.
    runs: Mutex<Vec<Point<Entry>>>,
    /// The stream of the runs that name none.
    own_stream: OnceLock<Stream>,
    /// How often it has been aborted.
    aborts: AtomicU64,
    /// Whether the stream that ran it was aborted, which on a card leaves the model's own running.
    was_left_running: AtomicBool,
    has_lost_stream: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) lanes: Vec<Lane>,
    groups: Vec<Arc<TaskGroup>>,
    /// The lane whose task group is open, and where that starts.
    open_group: Option<(usize, usize)>,
    /// Why the capture cannot end well.
    spoiled_by: Option<String>,
    /// Whether a built model has its end task.
    has_end: bool,
}

struct Sealed {
    lanes: Vec<Lane>,
    /// Their handles are good for as long as the model.
    _groups: Vec<Arc<TaskGroup>>,
    /// What the audit has found between its lanes. Each run reports it.
    race: Option<Fault>,
}

#[derive(Default)]
pub(crate) struct Lane {
    pub(crate) steps: Vec<Step>,
    /// Whether it starts with the model.
    pub(crate) is_head: bool,
    /// The steps of other lanes that come before this one's next.
    clock: Clock,
}

pub(crate) enum Step {
    Task(Recorded),
    /// A task that says where its lane goes next.
    Control(Recorded),
    /// A task of a group.
    Updatable(Arc<Slot>),
    /// The record of an event, which is reached by being passed.
    Record,
    /// Waits until another lane has finished so many steps.
    Wait {
        lane: usize,
        position: usize,
    },
}

impl Step {
    /// Shows its task, as a run that is queued now will find it.
    pub(crate) fn with_task<T>(&self, look: impl FnOnce(&Recorded) -> T) -> Option<T> {
        match self {
            Self::Task(task) | Self::Control(task) => Some(look(task)),
            Self::Updatable(slot) => Some(look(&slot.latest())),
            _ => None,
        }
    }
}

/// Where a stream's tasks go, if not to its ring.
pub(crate) enum Diversion {
    Lane(Arc<Model>, usize),
    Update(Update),
    /// Nowhere: the stream is persistent, and has no model.
    Unbound,
}

impl Model {
    pub(crate) fn new(device: &Arc<Device>, is_captured: bool) -> Arc<Self> {
        Arc::new(Self {
            device: device.clone(),
            is_captured,
            draft: Mutex::new(Some(Draft::default())),
            sealed: OnceLock::new(),
            shares: Mutex::default(),
            runs: Mutex::default(),
            own_stream: OnceLock::new(),
            aborts: AtomicU64::new(0),
            was_left_running: AtomicBool::new(false),
            has_lost_stream: AtomicBool::new(false),
        })
    }

    /// Changes a model that is not sealed yet.
    pub(crate) fn edit<T>(&self, edit: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
        let is_over = || Error::Invalid("the model is complete, and takes no more tasks".into());
        edit(lock(&self.draft).as_mut().ok_or_else(is_over)?)
    }

    /// Gives the index of a new lane.
    pub(crate) fn add_lane(&self, is_head: bool) -> Result<usize> {
        self.edit(|draft| {
            draft.lanes.push(Lane {
                is_head,
                ..Lane::default()
            });
            Ok(draft.lanes.len() - 1)
        })
    }

    /// Adds a step to a lane, and gives the number of its steps.
    pub(crate) fn append(&self, lane: usize, step: Step) -> Result<usize> {
        self.edit(|draft| {
            match self.is_captured {
                true => self.admit(draft, lane, &step)?,
                false => self.check_room(draft, lane)?,
            }
            draft.lanes[lane].steps.push(step);
            Ok(draft.lanes[lane].steps.len())
        })
    }

    /// Ends the recording, after which the model can run.
    pub(crate) fn seal(&self) {
        if let Some(Draft { lanes, groups, .. }) = lock(&self.draft).take() {
            let race = self
                .is_captured
                .then(|| self.device.audit.find_race(&lanes));
            self.sealed.get_or_init(|| Sealed {
                race: race.flatten(),
                lanes,
                _groups: groups,
            });
        }
    }

    /// Queues a run on `stream`.
    pub fn execute(self: &Arc<Self>, stream: &Stream) -> Result<()> {
        let chip = self.device.config().chip;
        chip.require(chip.has_capture, "queue the run of a model on a stream")?;
        stream.check_context()?;
        stream.refuse_if_diverted("run a model")?;
        self.queue_run(stream)
    }

    /// Runs it, and waits for that.
    pub fn execute_now(self: &Arc<Self>, timeout: Option<Duration>) -> Result<()> {
        let stream = self
            .own_stream
            .get_or_init(|| Stream::control(&self.device));
        self.queue_run(stream)?;
        stream.synchronize(timeout)
    }

    fn queue_run(self: &Arc<Self>, stream: &Stream) -> Result<()> {
        if !Arc::ptr_eq(stream.device(), &self.device) {
            return Err(Error::WrongContext);
        }
        self.check_complete()?;
        let position = stream.queue_task(Execute::new(self.clone()).into())?;
        let mut runs = lock(&self.runs);
        let end = stream.point(position);
        runs.retain(|run| !run.is_reached() && !Arc::ptr_eq(&run.queue, &end.queue));
        runs.push(end);
        Ok(())
    }

    fn check_complete(&self) -> Result<()> {
        match (self.sealed.get(), self.is_captured) {
            _ if self.has_lost_stream.load(Relaxed) => {
                Err(BuildError::Binding.because("a stream of the model has been unbound"))
            }
            (Some(_), _) => Ok(()),
            (None, true) => Err(CaptureError::ModelCaptured.because("its capture has not ended")),
            (None, false) => Err(BuildError::Incomplete.because("the model's build has not ended")),
        }
    }

    /// Waits a while for its runs, and gives its streams back.
    pub fn destroy(&self) -> Result<()> {
        crate::engine::refuse_in_callback()?;
        if self.is_captured {
            self.check_complete()?;
        }
        let (runs, deadline) = (lock(&self.runs).clone(), Instant::now() + DESTROY_PATIENCE);
        if !runs.iter().all(|run| self.device.wait(run, Some(deadline))) {
            return Err(CaptureError::ModelRunning.because("the model is still running"));
        }
        if !self.is_captured {
            self.release_streams()?;
        }
        lock(&self.runs).clear();
        lock(&self.shares).clear();
        self.own_stream.get().map(Stream::end_of_life);
        Ok(())
    }
}

impl Diversion {
    pub(crate) fn take(&mut self, task: Task, device: &Device) -> Result<()> {
        let task = Recorded::encode(task, Origin::take(), device)?;
        match self {
            Self::Lane(model, lane) => model.append(*lane, Step::Task(task)).map(drop),
            Self::Update(update) => update.take(task),
            Self::Unbound => Err(BuildError::Binding
                .because("a persistent stream takes tasks only while it is bound to a model")),
        }
    }
}
