//! What the cores of a cooperative launch share: their flags, who waits, and how the launch ends.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::super::Site;
use super::super::check::{Clock, Shadow};
use super::counters::Counter;
use super::flags::Flags;
use super::roster::Roster;
use crate::sync::{lock, nap, spin_until};

#[derive(Clone, Copy)]
pub enum Status {
    /// It runs, or has yet to start.
    Ready,
    /// It reads global memory over and over, and runs again when its thread has nothing better.
    Spinning,
    Waiting {
        id: u32,
        site: Site,
        is_barrier: bool,
    },
    /// It waits for the counter at this address to lie between two values.
    Counting {
        address: usize,
        values: [i32; 2],
        site: Site,
    },
    Ended,
}

// SAFETY: the text of its site lives as long as the kernel, and is only read.
unsafe impl Send for Status {}

/// Why a launch failed.
pub enum Failure {
    /// A core, and what its report says after its name.
    Core(usize, String),
    /// A line for each group of cores.
    Deadlock(String),
}

pub struct Team {
    pub roster: Roster,
    pub shadow: Arc<Shadow>,
    state: Mutex<State>,
    bell: Condvar,
    /// Counts the changes that may let a waiting core go on.
    changes: AtomicUsize,
    /// The cores from this one on must end, and their faults do not count. It falls under the lock.
    cancelled: AtomicUsize,
}

pub struct State {
    pub flags: Flags,
    pub cores: Vec<Status>,
    /// By address.
    pub counters: HashMap<usize, Counter>,
    /// By address, what the last core to write it round its cache knew.
    pub written: BTreeMap<u64, Clock>,
    /// For each core, how often it has spun in vain.
    looks: Vec<u64>,
    /// The blocks that some thread has taken.
    pub taken: usize,
    failure: Option<Failure>,
    sleepers: usize,
}

impl State {
    pub fn spins(&self, core: usize) -> bool {
        matches!(self.cores[core], Status::Spinning)
    }
}

impl Team {
    pub fn new(roster: Roster) -> Self {
        Self {
            roster,
            shadow: Arc::default(),
            state: Mutex::new(State {
                flags: Flags::new(roster),
                cores: vec![Status::Ready; roster.len()],
                written: BTreeMap::new(),
                counters: HashMap::new(),
                looks: vec![0; roster.len()],
                taken: 0,
                failure: None,
                sleepers: 0,
            }),
            bell: Condvar::new(),
            changes: AtomicUsize::new(0),
            cancelled: AtomicUsize::new(usize::MAX),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn is_cancelled(&self, core: usize) -> bool {
        core >= self.cancelled.load(Relaxed)
    }

    pub fn can_run(&self, state: &State, core: usize) -> bool {
        match state.cores[core] {
            Status::Ready | Status::Spinning => true,
            Status::Waiting { id, .. } => {
                state.flags.has_arrived(core, id) || self.is_cancelled(core)
            }
            Status::Counting {
                address,
                values: [least, most],
                ..
            } => {
                (least..=most).contains(&state.counters[&address].value) || self.is_cancelled(core)
            }
            Status::Ended => false,
        }
    }

    /// Whether any core can do more than spin.
    pub fn has_work(&self, state: &State) -> bool {
        (0..self.roster.len()).any(|core| self.can_run(state, core) && !state.spins(core))
    }

    /// Notes that a core spins. Gives whether that was in vain: no core is at work, and each that spins
    /// has looked as often. So a thread that the host holds up is never taken for one that has hung.
    pub fn spin(&self, state: &mut State, core: usize) -> bool {
        state.cores[core] = Status::Spinning;
        let is_behind = |other: usize| state.spins(other) && state.looks[other] < state.looks[core];
        if self.has_work(state) || (0..self.roster.len()).any(is_behind) {
            return false;
        }
        // What it waits for may have ended with the fault.
        if state.failure.is_some() {
            self.cancelled.store(0, Relaxed);
            self.ring(state);
        }
        state.looks[core] += 1;
        true
    }

    /// Has the idle threads look again.
    pub fn ring(&self, state: &State) {
        self.changes.fetch_add(1, Relaxed);
        if state.sleepers > 0 {
            self.bell.notify_all();
        }
    }

    /// Waits for a ring, or if `briefly`, for a moment at most.
    pub fn idle<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
        briefly: bool,
    ) -> MutexGuard<'a, State> {
        let before = self.changes.load(Relaxed);
        let has_rung = || self.changes.load(Relaxed) != before;
        drop(state);
        spin_until(1, has_rung);
        let mut state = self.lock();
        if !has_rung() {
            state.sleepers += 1;
            state = match briefly {
                true => nap(&self.bell, &self.state, state),
                false => (self.bell.wait(state)).unwrap_or_else(PoisonError::into_inner),
            };
            state.sleepers -= 1;
        }
        state
    }

    /// Notes that a core waits or has ended. If then none can go on, all are cancelled.
    pub fn halt(&self, state: &mut State, core: usize, status: Status) {
        state.cores[core] = status;
        let mut cores = (core..self.roster.len()).chain(0..core);
        let waits =
            |status: &Status| matches!(status, Status::Waiting { .. } | Status::Counting { .. });
        if cores.any(|core| self.can_run(state, core)) || !state.cores.iter().any(waits) {
            return;
        }
        if state.failure.is_none() {
            state.failure = Some(Failure::Deadlock(self.describe(&state.cores)));
        }
        self.cancelled.store(0, Relaxed);
        self.ring(state);
    }

    /// A fault cancels only the later cores. The earlier ones run until they end or wait for good, so
    /// that the report is of the lowest, as in any launch.
    pub fn end(&self, core: usize, fault: Option<String>) {
        let mut state = self.lock();
        if let Some(fault) = fault.filter(|_| !self.is_cancelled(core)) {
            state.failure = Some(Failure::Core(core, fault));
            self.cancelled.store(core, Relaxed);
            self.ring(&state);
        }
        self.halt(&mut state, core, Status::Ended);
    }

    /// Once all cores have ended.
    pub fn failure(&self) -> Option<Failure> {
        let mut state = self.lock();
        state.failure.take().or_else(|| {
            let race = self.shadow.race(|core| self.roster.name(core));
            let (core, site, problem) = state.flags.left_over().or(race)?;
            Some(Failure::Core(core, format!(", at {site}: {problem}")))
        })
    }

    #[cold]
    fn describe(&self, cores: &[Status]) -> String {
        let (roster, mut text) = (self.roster, String::new());
        for first in roster.cores_of(0) {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for core in roster.like(first) {
                let doing = match cores[core] {
                    Status::Waiting {
                        site,
                        is_barrier: true,
                        ..
                    } => format!("waiting in `sync_all` (SyncAll) at {site}"),
                    Status::Waiting { id, site, .. } => {
                        format!("waiting for cross-core flag {id} at {site}")
                    }
                    Status::Counting { site, .. } => {
                        format!("waiting for a counter in global memory at {site}")
                    }
                    _ => "ended".into(),
                };
                groups.entry(doing).or_default().push(roster.block(core));
            }
            for (doing, blocks) in groups {
                let _ = write!(text, "\n  {}{}: {doing}", roster.role(first), list(&blocks));
            }
        }
        text
    }
}

/// As in "blocks 0 to 2, 4".
fn list(blocks: &[usize]) -> String {
    let runs = blocks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    });
    let noun = if blocks.len() > 1 { "blocks" } else { "block" };
    format!("{noun} {}", runs.collect::<Vec<_>>().join(", "))
}
