//! Task groups: captured kernels that can be replaced later.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{Diversion, Draft, Step};
use crate::stream::StreamState;
use crate::sync::lock;
use crate::task::{Operation, Recorded};
use crate::{CaptureError, Fault, Result, Stream, TaskKind};

/// Neighbouring kernels of a captured model.
pub struct TaskGroup {
    slots: Vec<Arc<Slot>>,
    is_updated: AtomicBool,
}

/// The place of one of them. An update is queued like any task, so the host's view runs ahead.
pub(crate) struct Slot {
    latest: Mutex<Arc<Recorded>>,
    on_device: Mutex<Arc<Recorded>>,
}

/// An update that has begun.
pub(crate) struct Update {
    group: Arc<TaskGroup>,
    tasks: Vec<Arc<Recorded>>,
}

/// The task that puts an update's kernels in their places.
pub(crate) struct Replace(Vec<(Arc<Slot>, Arc<Recorded>)>);

impl Slot {
    pub(super) fn latest(&self) -> Arc<Recorded> {
        lock(&self.latest).clone()
    }

    pub(super) fn on_device(&self) -> Arc<Recorded> {
        lock(&self.on_device).clone()
    }
}

fn check_is_kernel(kind: Option<TaskKind>) -> Result<()> {
    match kind {
        Some(TaskKind::AiCore | TaskKind::VectorCore) => Ok(()),
        _ => Err(CaptureError::TaskType.because("a task group takes only kernels of the AI cores")),
    }
}

impl Draft {
    /// Fails if a task group is open, and cannot take `step`.
    pub(super) fn check_group(&self, lane: usize, step: &Step) -> Result<()> {
        match self.open_group {
            None => Ok(()),
            Some((open, _)) if open == lane => check_is_kernel(step.with_task(Recorded::kind)),
            Some(_) => Err(CaptureError::GroupInterrupted
                .because("another stream of the capture is in the middle of a task group")),
        }
    }
}

impl Update {
    pub(super) fn take(&mut self, task: Recorded) -> Result<()> {
        check_is_kernel(Some(task.kind()))?;
        let (index, len) = (self.tasks.len(), self.group.slots.len());
        match self.group.slots.get(index).map(|slot| slot.latest().kind()) {
            Some(kind) if kind == task.kind() => {
                self.tasks.push(Arc::new(task));
                Ok(())
            }
            Some(kind) => Err(CaptureError::GroupMismatch.because(format!(
                "task {index} of the group is of type {kind:?}, not {:?}",
                task.kind()
            ))),
            None => Err(CaptureError::GroupMismatch
                .because(format!("the update has more tasks than the group's {len}"))),
        }
    }
}

impl Drop for Update {
    fn drop(&mut self) {
        self.group.is_updated.store(false, Relaxed);
    }
}

impl Stream {
    /// Starts a group of the kernels that this stream captures next.
    pub fn begin_task_group(&self) -> Result<()> {
        self.check_capture_call()?;
        let (model, lane) = self.expect_capture()?;
        model.edit(|draft| {
            if draft.open_group.is_some() {
                return Err(CaptureError::GroupStatus.because("a task group is open already"));
            }
            draft.open_group = Some((lane, draft.lanes[lane].steps.len()));
            Ok(())
        })
    }

    /// Ends that group. Its model keeps it.
    pub fn end_task_group(&self) -> Result<Arc<TaskGroup>> {
        self.check_capture_call()?;
        let not_open = || CaptureError::GroupStatus.because("the stream has no open task group");
        let (model, lane) = self.capture().ok_or_else(not_open)?;
        model.edit(|draft| {
            let open = draft.open_group.take_if(|(open, _)| *open == lane);
            let (_, start) = open.ok_or_else(not_open)?;
            draft.check_unspoiled()?;
            let (steps, mut slots) = (&mut draft.lanes[lane].steps, Vec::new());
            for step in steps.split_off(start) {
                if let Step::Task(task) = step {
                    let task = Arc::new(task);
                    let (latest, on_device) = (Mutex::new(task.clone()), Mutex::new(task));
                    slots.push(Arc::new(Slot { latest, on_device }));
                }
            }
            steps.extend(slots.iter().cloned().map(Step::Updatable));
            let is_updated = AtomicBool::new(false);
            let group = Arc::new(TaskGroup { slots, is_updated });
            draft.groups.push(group.clone());
            Ok(group)
        })
    }

    /// Makes this stream's next kernels take the places of the group's.
    pub fn begin_task_update(&self, group: Arc<TaskGroup>) -> Result<()> {
        self.check_capture_call()?;
        self.refuse_if_diverted("update a task group")?;
        if group.is_updated.swap(true, Relaxed) {
            return Err(CaptureError::GroupStatus.because("another stream is updating the group"));
        }
        let tasks = Vec::new();
        self.divert(Some(Diversion::Update(Update { group, tasks })));
        Ok(())
    }

    /// Ends that update, and queues it.
    pub fn end_task_update(&self) -> Result<()> {
        self.check_capture_call()?;
        let is_updating = self.attachment().is_none();
        let Some(Some(Diversion::Update(update))) = is_updating.then(|| self.divert(None)) else {
            return Err(CaptureError::GroupStatus.because("the stream is updating no task group"));
        };
        let (slots, tasks) = (&update.group.slots, &update.tasks);
        if tasks.len() != slots.len() {
            return Err(CaptureError::GroupMismatch.because(format!(
                "the update has {} tasks, but the group has {}",
                tasks.len(),
                slots.len()
            )));
        }
        let pairs = slots.iter().cloned().zip(tasks.iter().cloned());
        // It touches no memory, so it gives the audit no reason to start.
        self.submit(Replace(pairs.clone().collect()).into())?;
        pairs.for_each(|(slot, task)| *lock(&slot.latest) = task);
        Ok(())
    }
}

impl Operation for Replace {
    fn kind(&self) -> TaskKind {
        TaskKind::TaskUpdate
    }

    fn run(&self, _: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        for (slot, task) in &self.0 {
            lock(&slot.on_device).clone_from(task);
        }
        Ok(())
    }
}
