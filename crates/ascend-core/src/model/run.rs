//! The task that runs a model.
//!
//! Its lanes take turns on the thread that runs the task, as their waits allow. A fault ends the run.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::{Flow, Lane, Model, Step};
use crate::audit::{Clock, Touch};
use crate::device::Waiting;
use crate::memory::Region;
use crate::scheduler::{Blocker, Gate};
use crate::stream::StreamState;
use crate::sync::lock;
use crate::task::{Entry, Operation, Recorded, Stop};
use crate::{Fault, FaultKind, Origin, TaskKind, pool};

/// After this many rounds of its lanes a run steps aside, so that an endless loop holds up no others.
const ROUNDS: usize = 256;

pub(crate) struct Execute {
    model: Arc<Model>,
    run: Box<Mutex<Run>>,
}

/// How far a run has come.
struct Run {
    cursors: Vec<Cursor>,
    fault: Option<Fault>,
    /// Once it has started: how often the model had been aborted by then.
    aborts: Option<u64>,
    /// Whether a built model's end task is still to come.
    needs_end: bool,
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
    /// It has jumped, which ends its turn.
    Jumped,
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
        let run = Box::new(Mutex::new(Run {
            cursors,
            fault,
            aborts: None,
            needs_end: !model.is_captured,
        }));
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
    fn step(
        &mut self,
        model: &Model,
        lanes: &[Lane],
        lane: usize,
        on: (&StreamState, u64),
    ) -> Result<(), Stall> {
        let index = self.cursors[lane].next;
        let ran = match lanes[lane].steps.get(index) {
            None => {
                self.cursors[lane].is_active = false;
                return Ok(());
            }
            Some(Step::Task(task)) => task.replay(on.0, on.1),
            Some(Step::Control(task)) => match task.replay(on.0, on.1) {
                Ok(()) => return self.steer(model, lane, task.operation().flow()),
                stopped => stopped,
            },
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

    /// Moves a lane past a task that has run.
    fn steer(&mut self, model: &Model, lane: usize, flow: Flow<'_>) -> Result<(), Stall> {
        let cursors = &mut self.cursors;
        let index = cursors[lane].next;
        cursors[lane].next += 1;
        cursors[lane].is_active = matches!(flow, Flow::Next | Flow::Activate(_));
        let (target, next) = match flow {
            Flow::Next => return Ok(()),
            Flow::End => {
                self.needs_end = false;
                return Ok(());
            }
            Flow::Activate(other) if other != lane && cursors[other].is_active => return Ok(()),
            Flow::Activate(other) | Flow::ToLane(other) => (other, 0),
            Flow::ToLabel(label) => {
                let Some(place) = label.place_in(model) else {
                    let why = "a switch chose a label that is not set in this model";
                    self.fail(&Fault::new(FaultKind::Model, why), lane, index);
                    return Ok(());
                };
                place
            }
        };
        cursors[target] = Cursor {
            next,
            is_active: true,
        };
        Err(Stall::Jumped)
    }

    fn is_active(&self) -> bool {
        self.cursors.iter().any(|cursor| cursor.is_active)
    }

    fn end(&mut self, fault: Fault) {
        self.fault = Some(fault);
        self.cursors.iter_mut().for_each(|it| it.is_active = false);
    }

    #[cold]
    fn fail(&mut self, fault: &Fault, lane: usize, index: usize) {
        let message = format!("{fault}\n  as task {index} of the graph's stream {lane}, in a run");
        self.end(Fault::new(FaultKind::Model, message));
    }

    /// Gives each lane a turn until none can go on, and says what they wait for outside the model.
    fn advance(&mut self, model: &Model, on: (&StreamState, u64)) -> Vec<Blocker<Entry>> {
        let lanes = &model.sealed.wait().lanes;
        for _ in 0..ROUNDS {
            let aborts = model.aborts.load(Relaxed);
            if *self.aborts.get_or_insert(aborts) != aborts && self.is_active() {
                self.end(Fault::new(
                    FaultKind::ModelAborted,
                    "the graph's run was aborted",
                ));
            }
            let (mut has_moved, mut blockers) = (false, Vec::new());
            let first = on.0.device.first_lane(lanes.len());
            for lane in (first..lanes.len()).chain(0..first) {
                while self.cursors[lane].is_active && !on.0.drops_tasks() {
                    match self.step(model, lanes, lane, on) {
                        Ok(()) => has_moved = true,
                        Err(Stall::Inside) => break,
                        Err(Stall::Jumped) => {
                            has_moved = true;
                            break;
                        }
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
        // A blocker that has gone already puts the run behind the others that want a thread.
        let gate = Gate::new();
        gate.turn(pool::global());
        vec![Blocker::Gate(gate, 0)]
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
            blockers = lock(&self.run).advance(&self.model, (stream, position));
            blockers.len() < 2
        });
        let is_dropped = || stream.drops_tasks().then(|| self.cancel(stream)).flatten();
        any.or(blockers.pop()).or_else(is_dropped)
    }

    fn run(&self, _: &StreamState, _: u64) -> Result<(), Fault> {
        let race = || self.model.sealed.wait().race.clone();
        let mut run = lock(&self.run);
        let why = "the model's streams have all stopped before its end task, so a card would hang";
        let stranded =
            (run.needs_end && !run.is_active()).then(|| Fault::new(FaultKind::Model, why));
        run.fault
            .take()
            .or(stranded)
            .or_else(race)
            .map_or(Ok(()), Err)
    }

    fn cancel(&self, stream: &StreamState) -> Option<Blocker<Entry>> {
        if !self.model.is_captured && stream.is_aborting.load(Relaxed) {
            let run = lock(&self.run);
            let runs_on = run.is_active() && run.aborts == Some(self.model.aborts.load(Relaxed));
            self.model.was_left_running.fetch_or(runs_on, Relaxed);
        }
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
            is_closed &= matches!(
                task.kind(),
                AiCore | VectorCore | AiCpu | Copy | Fill | TaskKind::ModelEnd
            );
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
