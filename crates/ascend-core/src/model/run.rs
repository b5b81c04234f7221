//! The task that runs a model.
//!
//! Its lanes take turns on the thread that runs the task, as their waits allow. A fault ends the run.

use std::sync::{Arc, Mutex};

use super::{Lane, Model, Step};
use crate::audit::{Clock, Touch};
use crate::device::Waiting;
use crate::memory::Region;
use crate::scheduler::Blocker;
use crate::stream::StreamState;
use crate::sync::lock;
use crate::task::{Entry, Operation, Recorded, Stop};
use crate::{Fault, FaultKind, Origin, TaskKind};

pub(crate) struct Execute {
    model: Arc<Model>,
    run: Box<Mutex<Run>>,
}

/// How far a run has come.
struct Run {
    cursors: Vec<Cursor>,
    fault: Option<Fault>,
}

struct Cursor {
    /// The index of its lane's next step.
    next: usize,
    is_active: bool,
}

/// Why a lane's next step cannot be taken yet.
enum Stall {
    /// It waits for another lane.
    Inside,
    Outside(Blocker<Entry>),
}

impl Execute {
    /// The model is sealed.
    pub(super) fn new(model: Arc<Model>) -> Self {
        let start = |lane: &Lane| Cursor {
            next: 0,
            is_active: lane.is_head,
        };
        let sealed = model.sealed.wait();
        let (cursors, fault) = (sealed.lanes.iter().map(start).collect(), None);
        let run = Box::new(Mutex::new(Run { cursors, fault }));
        Self { model, run }
    }

    fn lanes(&self) -> &[Lane] {
        &self.model.sealed.wait().lanes
    }

    fn for_each_task(&self, mut visit: impl FnMut(&Recorded)) {
        let steps = self.lanes().iter().flat_map(|lane| &lane.steps);
        steps.for_each(|step| _ = step.with_task(&mut visit));
    }

    /// The first answer of a task that a lane stands at.
    fn ask_next<T>(&self, ask: impl Fn(&dyn Operation) -> Option<T>) -> Option<T> {
        let run = lock(&self.run);
        let lanes = self.lanes().iter().zip(&run.cursors);
        lanes
            .filter(|(_, cursor)| cursor.is_active)
            .filter_map(|(lane, cursor)| lane.steps.get(cursor.next))
            .find_map(|step| step.with_task(|task| ask(task.operation()))?)
    }
}

impl Run {
    /// Takes the next step of a lane that is active.
    #[inline]
    fn step(&mut self, lanes: &[Lane], lane: usize, on: (&StreamState, u64)) -> Result<(), Stall> {
        let index = self.cursors[lane].next;
        let ran = match lanes[lane].steps.get(index) {
            None => {
                self.cursors[lane].is_active = false;
                return Ok(());
            }
            Some(Step::Task(task)) => task.replay(on.0, on.1),
            Some(Step::Updatable(slot)) => slot.on_device().replay(on.0, on.1),
            Some(&Step::Wait { lane, position }) if self.cursors[lane].next < position => {
                return Err(Stall::Inside);
            }
            Some(Step::Record | Step::Wait { .. }) => Ok(()),
        };
        match ran {
            Ok(()) => self.cursors[lane].next += 1,
            Err(Stop::Blocked(blocker)) => return Err(Stall::Outside(blocker)),
            Err(Stop::Failed(fault)) => self.fail(&fault, lane, index),
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, fault: &Fault, lane: usize, index: usize) {
        let message = format!("{fault}\n  as task {index} of the graph's stream {lane}, in a run");
        self.fault = Some(Fault::new(FaultKind::Model, message));
        self.cursors.iter_mut().for_each(|it| it.is_active = false);
    }

    /// Gives each lane a turn until none can go on, and says what they wait for outside the model.
    fn advance(&mut self, lanes: &[Lane], on: (&StreamState, u64)) -> Vec<Blocker<Entry>> {
        loop {
            let (mut has_moved, mut blockers) = (false, Vec::new());
            let first = on.0.device.first_lane(lanes.len());
            for lane in (first..lanes.len()).chain(0..first) {
                while self.cursors[lane].is_active && !on.0.drops_tasks() {
                    match self.step(lanes, lane, on) {
                        Ok(()) => has_moved = true,
                        Err(Stall::Inside) => break,
                        Err(Stall::Outside(blocker)) => {
                            blockers.push(blocker);
                            break;
                        }
                    }
                }
            }
            if !has_moved {
                return blockers;
            }
        }
    }
}

impl Operation for Execute {
    fn kind(&self) -> TaskKind {
        TaskKind::ModelExecute
    }

    fn start(&self, stream: &StreamState, position: u64) -> Option<Blocker<Entry>> {
        let mut blockers = Vec::new();
        // A task can be parked at one blocker only. This gate turns for each kind.
        let any = stream.device.memory_gate.unless(|| {
            blockers = lock(&self.run).advance(self.lanes(), (stream, position));
            blockers.len() < 2
        });
        let is_dropped = || stream.drops_tasks().then(|| self.cancel(stream)).flatten();
        any.or(blockers.pop()).or_else(is_dropped)
    }

    fn run(&self, _: &StreamState, _: u64) -> Result<(), Fault> {
        let race = || self.model.sealed.wait().race.clone();
        let fault = lock(&self.run).fault.take();
        fault.or_else(race).map_or(Ok(()), Err)
    }

    fn cancel(&self, stream: &StreamState) -> Option<Blocker<Entry>> {
        self.ask_next(|task| task.cancel(stream))
    }

    fn waiting(&self, stream: &StreamState) -> Option<Waiting> {
        self.ask_next(|task| task.waiting(stream))
    }

    /// To the audit a run is one task. So where it meets other streams on the way, it cannot tell a race.
    fn regions(&self, _: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        use TaskKind::{AiCore, AiCpu, Copy, Fill, VectorCore};
        let mut is_closed = true;
        self.for_each_task(|task| {
            is_closed &= matches!(task.kind(), AiCore | VectorCore | AiCpu | Copy | Fill);
        });
        self.for_each_task(|task| {
            task.regions(&mut |region, touch| {
                visit(region, if is_closed { touch } else { Touch::Somewhere });
            });
        });
    }

    fn follows(&self, stream: &StreamState, clock: &mut Clock) {
        self.for_each_task(|task| task.operation().follows(stream, clock));
    }
}
