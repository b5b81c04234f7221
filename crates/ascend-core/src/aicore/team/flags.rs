//! Cross-core flags. Once all setters have set one, each waiter's counter for its id goes up by one.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::super::check::Clock;
use super::super::{Checked, Site, Unit};
use super::roster::{Parties, Reach, Roster};

/// The ids that the hardware has.
pub const IDS: u32 = 16;
/// Stands for the counters in global memory of the software `SyncAll`.
pub const SOFTWARE: u32 = IDS;
/// The most that a counter holds.
const MAX_COUNT: u64 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Flag {
    pub id: u32,
    pub reach: Reach,
}

/// One core's set of a flag.
pub struct Signal {
    pub core: usize,
    pub site: Site,
    pub clock: Clock,
    /// What all setters must agree on.
    pub token: [u64; 2],
}

// SAFETY: the text of its site lives as long as the kernel, and is only read.
unsafe impl Send for Signal {}
// SAFETY: as for `Send`.
unsafe impl Sync for Signal {}

/// One id of one core.
#[derive(Default)]
struct Counter {
    /// By reach.
    channels: [Channel; 3],
    /// The sets that have reached it, and that it has not waited for.
    arrived: VecDeque<Arc<Signal>>,
    /// The reach of the last of them.
    reach: Option<Reach>,
}

#[derive(Default)]
struct Channel {
    /// The core's sets that other setters have yet to match.
    unmatched: VecDeque<Signal>,
    sets: u64,
    waits: u64,
    /// The times of its last waits, by their numbers.
    waited_at: [u64; MAX_COUNT as usize + 1],
}

impl Channel {
    /// Whether `clock` proves that `core` has ended its wait with this number, counted from 1.
    fn is_past(&self, wait: u64, core: usize, clock: &Clock) -> bool {
        let time = self.waited_at[wait as usize % self.waited_at.len()];
        wait <= self.waits && clock.has_seen(core, Unit::Scalar, time)
    }
}

pub struct Flags {
    roster: Roster,
    /// For each core, by id.
    counters: Vec<BTreeMap<u32, Box<Counter>>>,
}

impl Flags {
    pub fn new(roster: Roster) -> Self {
        let counters = (0..roster.len()).map(|_| BTreeMap::new()).collect();
        Self { roster, counters }
    }

    fn counter(&mut self, core: usize, id: u32) -> &mut Counter {
        self.counters[core].entry(id).or_default()
    }

    fn channel(&mut self, core: usize, flag: Flag) -> &mut Channel {
        &mut self.counter(core, flag.id).channels[flag.reach as usize]
    }

    /// Gives whether this set was the last that the waiters needed.
    pub fn set(&mut self, flag: Flag, parties: &Parties, signal: Signal) -> Checked<bool> {
        self.count(flag, parties, &signal)?;
        self.channel(signal.core, flag).unmatched.push_back(signal);
        // Cores tend to come in order, so the last is the likeliest to be missing.
        let mut setters = parties.setters.iter().rev();
        if setters.any(|&core| self.channel(core, flag).unmatched.is_empty()) {
            return Ok(false);
        }
        let setters = parties.setters.iter();
        let mut signals =
            setters.filter_map(|&core| self.channel(core, flag).unmatched.pop_front());
        let mut all = signals.next().expect("a flag has a setter");
        for signal in signals {
            if signal.token != all.token {
                return Err(
                    "the cores' counters for this SyncAll differ, so on a card some would not \
                            wait and others wait for ever; give all cores one workspace, of zeros"
                        .into(),
                );
            }
            all.clock.join(&signal.clock);
        }
        let all = Arc::new(all);
        for &waiter in &parties.waiters {
            self.deliver(waiter, flag, all.clone())?;
        }
        Ok(true)
    }

    /// A waiter that merely happens to keep up on the mock might not on a card. So a set needs proof
    /// that there is room for it, and the verdict is the same on every run.
    fn count(&mut self, flag: Flag, parties: &Parties, signal: &Signal) -> Checked {
        let sets = &mut self.channel(signal.core, flag).sets;
        *sets += 1;
        let Some(needed @ 1..) = sets.checked_sub(MAX_COUNT) else {
            return Ok(());
        };
        for &waiter in &parties.waiters {
            if !(self.channel(waiter, flag)).is_past(needed, waiter, &signal.clock) {
                return Err(format!(
                    "this is the {}th set of cross-core flag {} that {} may not have waited for. Its \
                     counter holds {MAX_COUNT}, so a card could hang; wait for an answer from that core \
                     at least once in {MAX_COUNT} sets",
                    MAX_COUNT + 1,
                    flag.id,
                    self.roster.name(waiter)
                ));
            }
        }
        Ok(())
    }

    fn deliver(&mut self, waiter: usize, flag: Flag, signal: Arc<Signal>) -> Checked {
        let counter = self.counter(waiter, flag.id);
        if let Some(old) = counter.reach.replace(flag.reach)
            && old != flag.reach
        {
            let channel = &counter.channels[old as usize];
            if !counter.arrived.is_empty() || !channel.is_past(channel.waits, waiter, &signal.clock)
            {
                return Err(format!(
                    "cross-core flag {} is set in mode {} while {} may still use it in mode {}, and \
                     the two share a counter; give each its own id",
                    flag.id,
                    flag.reach as u8,
                    self.roster.name(waiter),
                    old as u8
                ));
            }
        }
        counter.arrived.push_back(signal);
        Ok(())
    }

    pub fn has_arrived(&self, core: usize, id: u32) -> bool {
        let counter = self.counters[core].get(&id);
        counter.is_some_and(|counter| !counter.arrived.is_empty())
    }

    /// Ends a wait at this time of the core's, if it can end.
    pub fn take(&mut self, core: usize, id: u32, time: u64) -> Option<Arc<Signal>> {
        let counter = self.counter(core, id);
        let signal = counter.arrived.pop_front()?;
        let channel = &mut counter.channels[counter.reach? as usize];
        channel.waits += 1;
        channel.waited_at[channel.waits as usize % channel.waited_at.len()] = time;
        Some(signal)
    }

    /// A set that no wait has used up: its core, its line, and what is wrong.
    pub fn left_over(&self) -> Option<(usize, Site, String)> {
        let cores = self.counters.iter().enumerate();
        let mut all = cores.flat_map(|(core, ids)| ids.iter().map(move |row| (core, row)));
        all.find_map(|(core, (id, counter))| {
            let mut channels = counter.channels.iter();
            let unmatched = channels.find_map(|channel| channel.unmatched.front());
            let (signal, why) = match counter.arrived.front() {
                Some(signal) => (&**signal, format!("{} never waits", self.roster.name(core))),
                None => (unmatched?, "the other setters never match this, so nothing waits".into()),
            };
            let problem = format!(
                "cross-core flag {id} is set here, but {why} for it; on a card it would stay set for \
                 the next kernel, so give each set one wait"
            );
            Some((signal.core, signal.site, problem))
        })
    }
}
