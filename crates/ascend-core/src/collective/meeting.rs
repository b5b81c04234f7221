//! One exchange, and the task by which a rank takes part in it.
//!
//! A rank takes a *seat* when the host makes its call, and *arrives* when its stream reaches the task.
//! The last to arrive moves the data for all, holding the lock; so a rank that leaves early, by an
//! abort or a timeout, does so either before anything is touched or after everything is.

use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::{EXECUTION_TIMEOUT, Exchange, flow, rank_timeout};
use crate::audit::{Clock, Touch};
use crate::device::Waiting;
use crate::engine::OpenGate;
use crate::memory::Region;
use crate::scheduler::{Blocker, Gate, Point};
use crate::stream::StreamState;
use crate::sync::lock;
use crate::task::{Entry, Operation};
use crate::{Fault, FaultKind, Origin, TaskKind, pool};

/// One rank's call.
pub(super) struct Seat {
    pub(super) rank: u32,
    pub(super) exchange: Exchange,
    pub(super) line: Option<&'static Location<'static>>,
    pub(super) source: Option<Region>,
    pub(super) target: Option<Region>,
    /// Raised when its communicator is destroyed.
    pub(super) is_orphaned: Arc<AtomicBool>,
    pub(super) has_arrived: AtomicBool,
}

pub(super) struct Meeting {
    /// The ranks that take part, in order.
    pub(super) ranks: Arc<[u32]>,
    state: Mutex<State>,
    seated: Condvar,
    outcome: OnceLock<Result<(), Fault>>,
    gate: Arc<Gate>,
}

#[derive(Default)]
struct State {
    /// In the order of ranks.
    seats: Vec<Arc<Seat>>,
    /// Where each rank's task is.
    tasks: Vec<(u32, Point<Entry>)>,
    arrivals: usize,
    /// For the audit: the tasks before those of the ranks that have arrived.
    clock: Clock,
}

impl Meeting {
    pub(super) fn new(ranks: Arc<[u32]>) -> Arc<Self> {
        Arc::new(Self {
            ranks,
            state: Mutex::default(),
            seated: Condvar::new(),
            outcome: OnceLock::new(),
            gate: Gate::new(),
        })
    }

    /// Returns whether all ranks have a seat now.
    pub(super) fn seat(&self, seat: Arc<Seat>) -> bool {
        let mut state = lock(&self.state);
        let at = state.seats.partition_point(|it| it.rank < seat.rank);
        state.seats.insert(at, seat);
        let (seats, agreed) = (&state.seats, state.seats[0].exchange);
        let is_full = seats.len() == self.ranks.len();
        if is_full && seats.iter().any(|seat| seat.exchange != agreed) {
            let calls = seats.iter().map(|it| (it.rank, it.exchange, it.line));
            let why = Exchange::disagreement(calls);
            self.end(state, Err(Fault::new(FaultKind::Wait, why)));
        }
        is_full
    }

    /// Blocks the host until all ranks have made their call.
    pub(super) fn connect(&self, patience: Duration) -> Result<(), Fault> {
        self.seated.notify_all();
        let is_open = |state: &mut State| {
            state.seats.len() < self.ranks.len() && self.outcome.get().is_none()
        };
        let waited = self
            .seated
            .wait_timeout_while(lock(&self.state), patience, is_open);
        let (state, waited) = waited.unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() {
            let why = format!(
                "the wait for {} timed out. A first call blocks until all ranks have made theirs, \
                 so each rank needs a thread",
                self.awaited(&state)
            );
            self.end(state, Err(Fault::new(FaultKind::Wait, why)));
        }
        self.outcome.get().cloned().unwrap_or(Ok(()))
    }

    pub(super) fn note_queued(&self, rank: u32, point: Point<Entry>) {
        let mut state = lock(&self.state);
        if self.outcome.get().is_none() {
            state.tasks.push((rank, point));
        }
    }

    /// Ends it for all ranks, unless it is over.
    pub(super) fn fail(&self, why: String) {
        self.end(lock(&self.state), Err(Fault::new(FaultKind::Wait, why)));
        self.seated.notify_all();
    }

    fn end(&self, mut state: std::sync::MutexGuard<'_, State>, outcome: Result<(), Fault>) {
        let _ = self.outcome.set(outcome);
        // A queue holds its tasks, so a task must not hold the queue for good.
        let tasks = std::mem::take(&mut state.tasks);
        drop((state, tasks));
        self.gate.turn(pool::global());
    }

    fn arrive(&self, stream: &StreamState) {
        let mut state = lock(&self.state);
        state.clock.join(&lock(&stream.clock));
        state.arrivals += 1;
        if state.arrivals < self.ranks.len() || self.outcome.get().is_some() {
            return;
        }
        let seats: Vec<_> = state.seats.iter().map(|seat| &**seat).collect();
        let outcome = seats.iter().try_for_each(|seat| seat.check());
        let outcome = outcome.map(|()| flow::run(seats[0].exchange, &seats));
        self.end(state, outcome);
    }

    /// The ranks that have not made their call, or else those that have not arrived.
    fn awaited(&self, state: &State) -> String {
        let is_full = state.seats.len() == self.ranks.len();
        let is_late = |rank: &&u32| {
            let seat = state.seats.iter().find(|seat| seat.rank == **rank);
            seat.is_none_or(|seat| is_full && !seat.has_arrived.load(Relaxed))
        };
        let late: Vec<_> = self.ranks.iter().filter(is_late).collect();
        let verb = if is_full { "reach" } else { "call" };
        format!("ranks {late:?} to {verb} {}", state.seats[0].exchange)
    }
}

impl Seat {
    fn check(&self) -> Result<(), Fault> {
        let what = if self.is_orphaned.load(Relaxed) {
            "destroyed its communicator"
        } else if self.source.iter().chain(&self.target).any(Region::is_freed) {
            "freed its memory"
        } else {
            return Ok(());
        };
        let (rank, exchange) = (self.rank, self.exchange);
        let why = format!("rank {rank} {what} while {exchange} was queued: synchronise first");
        Err(Fault::new(FaultKind::Dma, why))
    }
}

/// A rank's part in an exchange.
pub(crate) struct Collective {
    pub(super) meeting: Arc<Meeting>,
    pub(super) seat: Arc<Seat>,
    /// When the watchdog first saw it wait.
    pub(super) since: OnceLock<Instant>,
    pub(super) _open: OpenGate,
}

impl Operation for Collective {
    fn kind(&self) -> TaskKind {
        TaskKind::Collective
    }

    fn blocker(&self, stream: &StreamState) -> Option<Blocker<Entry>> {
        let meeting = &self.meeting;
        if !self.seat.has_arrived.swap(true, Relaxed) {
            meeting.arrive(stream);
        }
        meeting.gate.unless(|| meeting.outcome.get().is_some())
    }

    fn run(&self, _: &StreamState, _: u64) -> Result<(), Fault> {
        self.meeting.outcome.wait().clone()
    }

    fn cancel(&self, _: &StreamState) -> Option<Blocker<Entry>> {
        let (rank, exchange) = (self.seat.rank, self.seat.exchange);
        self.meeting.fail(format!(
            "rank {rank} never arrives at {exchange}: its stream was aborted or stopped"
        ));
        None
    }

    fn give_up(&self, fault: &Fault) {
        self.meeting.fail(fault.message.clone());
    }

    fn waiting(&self, stream: &StreamState) -> Option<Waiting> {
        let meeting = &self.meeting;
        let state = meeting.state.try_lock().ok()?;
        if meeting.outcome.get().is_some() || !self.seat.has_arrived.load(Relaxed) {
            return None;
        }
        let patience = match state.seats.len() == meeting.ranks.len() {
            true => rank_timeout(EXECUTION_TIMEOUT),
            false => stream.device.config().rank_timeout,
        };
        // It needs every rank, so the first that is late is enough to close a cycle.
        let late = state.seats.iter().find(|it| !it.has_arrived.load(Relaxed));
        let its_task = state.tasks.iter().filter(|(rank, point)| {
            late.is_some_and(|late| late.rank == *rank)
                && point.queue.shared.device.is_beside(&stream.device)
        });
        Some(Waiting {
            what: meeting.awaited(&state),
            providers: its_task.map(|(_, point)| point.clone()).collect(),
            is_on_memory: false,
            has_timed_out: self.since.get_or_init(Instant::now).elapsed() >= patience,
        })
    }

    fn regions(&self, _: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        let Seat { source, target, .. } = &*self.seat;
        source.iter().for_each(|it| visit(it, Touch::Read));
        target.iter().for_each(|it| visit(it, Touch::Write));
    }

    fn follows(&self, _: &StreamState, clock: &mut Clock) {
        clock.join(&lock(&self.meeting.state).clock);
    }
}
