//! Runs all cores of a cooperative launch at once, on however many threads there are.
//!
//! Each core has a stack of its own, and leaves its thread to the others while it waits. A block stays
//! on the thread that starts it: compiled code may keep a thread-local's address across a call, so a
//! stack cannot move. No thread is promised a helper, so each will in the end take all that is left.

use std::sync::{Arc, Mutex};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::super::check::Witness;
use super::super::{Checked, Core, Settings, opaque};
use super::Member;
use super::roster::Roster;
use super::state::{Failure, Status, Team};
use crate::sync::lock;
use crate::{Chip, pool};

/// As much as a thread's. A guard page lies below it, and only the pages in use take memory.
const STACK: usize = 2 << 20;
/// Enough for all cores of any chip.
const MAX_IDLE: usize = 96;

/// Runs a core's code with its number, and gives its fault.
pub type Body<'a> = dyn Fn(&mut Core, usize) -> Option<String> + Sync + 'a;

type Fiber = Coroutine<(), (), Box<Core>>;

/// A core and a stack that no launch is using.
struct Idle(Box<Core>, DefaultStack);

// SAFETY: a closed core has no member or witness, and uses none of its pointers until it is opened.
unsafe impl Send for Idle {}

static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());

struct Launch<'a> {
    team: Arc<Team>,
    chip: &'static Chip,
    body: &'a Body<'a>,
    /// A thread's fair share of the blocks.
    share: usize,
}

/// Runs `body` for each core, and returns when all have ended.
pub fn run(roster: Roster, chip: &'static Chip, body: &Body<'_>) -> Option<Failure> {
    let threads = pool::threads().min(roster.blocks);
    let launch = Launch {
        team: Arc::new(Team::new(roster)),
        chip,
        body,
        share: roster.blocks.div_ceil(threads),
    };
    pool::for_each(threads, |_| launch.work());
    launch.team.failure()
}

impl Launch<'_> {
    /// One thread's part: it always runs the earliest of its cores that can go on. It returns only when each fiber that it has made has ended.
    fn work(&self) {
        let (team, roster) = (&*self.team, self.team.roster);
        let mut own = Vec::<(usize, Fiber)>::new();
        let mut is_patient = true;
        let mut state = team.lock();
        loop {
            let has_blocks = state.taken < roster.blocks;
            let goes_on = |row: &(usize, Fiber)| team.can_run(&state, row.0) && !state.spins(row.0);
            if let Some(at) = own.iter().position(goes_on) {
                drop(state);
                if let CoroutineResult::Return(core) = own[at].1.resume(()) {
                    keep(Idle(core, own.remove(at).1.into_stack()));
                }
                state = team.lock();
            } else if has_blocks && !(is_patient && own.len() >= self.share * roster.per_block()) {
                let cores = roster.cores_of(state.taken);
                state.taken += 1;
                drop(state);
                for core in cores {
                    match self.start(core) {
                        Ok(fiber) => own.push((core, fiber)),
                        Err(problem) => team.end(core, Some(format!(": {problem}"))),
                    }
                }
                state = team.lock();
            } else if own.is_empty() {
                return;
            } else if !has_blocks && own.iter().any(|row| state.spins(row.0)) {
                if team.has_work(&state) {
                    state = team.idle(state, true);
                }
                for &(core, _) in &own {
                    if state.spins(core) {
                        state.cores[core] = Status::Ready;
                    }
                }
            } else {
                // Past its share, it gives the other threads a moment to come for theirs.
                let taken = state.taken;
                state = team.idle(state, has_blocks);
                is_patient = state.taken > taken;
            }
        }
    }

    fn start(&self, number: usize) -> Checked<Fiber> {
        let Idle(mut core, stack) = self.idle_core()?;
        let team = &self.team;
        let life = move |yielder: &Yielder<(), ()>, ()| {
            let mut fault = None;
            if !team.is_cancelled(number) {
                let (cores, shadow) = (team.roster.len(), team.shadow.clone());
                let flushes = self.chip.has("DataCacheCleanAndInvalid");
                core.traffic.witness = Some(Box::new(Witness::new(number, cores, shadow, flushes)));
                core.member = Some(Member {
                    team: team.clone(),
                    number,
                    yielder,
                    gave_way: 0,
                    reads: 0,
                });
                fault = (self.body)(&mut core, number);
                (core.member, core.traffic.witness) = (None, None);
                opaque::publish();
            }
            team.end(number, fault);
            core
        };
        // SAFETY: what it borrows outlives `work`, which runs it to its end or drops it.
        Ok(unsafe { Coroutine::with_stack_unchecked(stack, life) })
    }

    fn idle_core(&self) -> Checked<Idle> {
        let found = lock(&IDLE).pop();
        let new_core = || Settings::get().map(|settings| Box::new(Core::new(self.chip, settings)));
        match found {
            Some(idle) if std::ptr::eq(idle.0.chip, self.chip) => Ok(idle),
            Some(Idle(_, stack)) => Ok(Idle(new_core()?, stack)),
            None => {
                let refused =
                    |error| format!("the host has no room for this core's stack: {error}");
                Ok(Idle(
                    new_core()?,
                    DefaultStack::new(STACK).map_err(refused)?,
                ))
            }
        }
    }
}

fn keep(idle: Idle) {
    let mut all = lock(&IDLE);
    if all.len() < MAX_IDLE {
        all.push(idle);
    }
}
