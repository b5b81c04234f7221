//! Cooperative launches: cores that are all running at once, and wait for each other.

mod counters;
mod direct;
mod flags;
mod roster;
mod schedule;
mod state;

pub use roster::Reach;
pub(super) use roster::Roster;
pub(super) use schedule::run;
pub(super) use state::Failure;

use std::rc::Rc;
use std::sync::Arc;

use corosensei::Yielder;

use super::check::Witness;
use super::footprint::Footprint;
use super::local::Operand;
use super::{Access, Checked, Core, CoreType, DATA_BLOCK, Global, Local, Unit, opaque};
use crate::DType;
use flags::{Flag, IDS, SOFTWARE, Signal};
use roster::Parties;
use state::{Status, Team};

/// What the mock gives as the address of the hardware that counts cross-core flags.
pub const SYNC_ADDRESS: u64 = 0xFF75_0000_0000;

/// The steps that a set counts for, for each core that takes part.
const SET_STEPS: u64 = 512;
/// The steps after which a core gives way.
const SLICE: u64 = 1 << 18;

/// The flags that the hardware `SyncAll` is made of.
const CUBES_MEET: Flag = flag(11, Reach::Peers);
const VECTORS_ARRIVE: Flag = flag(12, Reach::Across);
const VECTORS_LEAVE: Flag = flag(13, Reach::Across);
const VECTORS_MEET: Flag = flag(14, Reach::Peers);

const fn flag(id: u32, reach: Reach) -> Flag {
    Flag { id, reach }
}

pub(super) fn check_address(address: u64) -> Checked {
    match address {
        SYNC_ADDRESS => Ok(()),
        _ => Err(format!(
            "{address:#x} is not where the hardware counts cross-core flags; pass the address from \
             aclrtGetHardwareSyncAddr"
        )),
    }
}

/// A running core's place in its team.
pub(super) struct Member {
    team: Arc<Team>,
    number: usize,
    /// That of the stack that the core runs on.
    yielder: *const Yielder<(), ()>,
    /// Its steps when it last gave way.
    gave_way: u64,
    /// Its uncached reads since it last let others run.
    reads: u32,
}

impl Member {
    /// Lets earlier cores on this thread run now and then, so that a long loop hides no fault of theirs.
    pub(super) fn give_way(&mut self, steps: u64) -> Checked {
        if steps - self.gave_way >= SLICE {
            self.gave_way = steps;
            self.suspend();
        }
        self.goes_on()
    }

    fn suspend(&self) {
        // SAFETY: a core is a member only while it runs on the stack that this belongs to.
        unsafe { &*self.yielder }.suspend(());
    }

    /// Fails if another core has ended the launch. No report shows the message.
    fn goes_on(&self) -> Checked {
        match self.team.is_cancelled(self.number) {
            true => Err("the launch has failed on another core".into()),
            false => Ok(()),
        }
    }
}

impl Core {
    fn member(&self) -> Checked<&Member> {
        self.member.as_ref().ok_or_else(|| {
            format!(
                "this launch's cores cannot wait for each other, so a card would hang. That needs a \
                 cooperative kernel (`__mix__`, or a KERNEL_TYPE_MIX type), and at most one block for \
                 each core: {} vector cores, or {} cube cores",
                super::KernelType::MixAiv10.max_blocks_of(self.chip),
                self.chip.cube_cores
            )
        })
    }

    /// The team's roster and this core's number, if the launch has the hardware for flags.
    fn hardware(&self) -> Checked<(Roster, usize)> {
        if !self.chip.has("CrossCoreSetFlag") {
            return Err(format!(
                "the {} has no cross-core flags; use `sync_all` (the software SyncAll)",
                self.chip.model()
            ));
        }
        let Member { team, number, .. } = self.member()?;
        if !team.roster.has_flags {
            return Err(
                "a card has no cross-core flags in a kernel of this type, and would hang; \
                        declare it `__mix__(0, 1)` (KERNEL_TYPE_MIX_AIV_1_0)"
                    .into(),
            );
        }
        Ok((team.roster, *number))
    }

    fn witness(&mut self) -> &mut Witness {
        self.traffic.witness.as_mut().expect("a member has one")
    }

    /// `CrossCoreSetFlag`.
    pub(super) fn signal(&mut self, reach: Reach, unit: Unit, id: u32) -> Checked {
        self.memory.order.insist_on(unit)?;
        if unit == Unit::Scalar {
            return Err(
                "the scalar unit cannot set a cross-core flag; name the pipe whose work the \
                        other core needs"
                    .into(),
            );
        }
        // The hardware takes an id's low bits.
        self.set(flag(id % IDS, reach), unit)
    }

    /// `CrossCoreWaitFlag`.
    pub(super) fn wait_for_signal(&mut self, id: u32) -> Checked {
        self.hardware()?;
        self.wait(id % IDS, false)
    }

    /// The hardware `SyncAll`: of the cores of this one's type, or of both types.
    pub(super) fn sync_all(&mut self, peers_only: bool) -> Checked {
        let (roster, number) = self.hardware()?;
        self.memory.order.barrier_all();
        if peers_only {
            self.set(VECTORS_MEET, Unit::Scalar)?;
            return self.wait(VECTORS_MEET.id, true);
        }
        if !roster.is_mixed() {
            return Err(
                "SyncAll<false> waits for both cube and vector cores, and this kernel has one \
                        kind, so a card would hang; use SyncAll<true>"
                    .into(),
            );
        }
        if roster.place(number).0 == CoreType::Vector {
            self.set(VECTORS_ARRIVE, Unit::Scalar)?;
            return self.wait(VECTORS_LEAVE.id, true);
        }
        self.wait(VECTORS_ARRIVE.id, true)?;
        self.set(CUBES_MEET, Unit::Scalar)?;
        self.wait(CUBES_MEET.id, true)?;
        self.set(VECTORS_LEAVE, Unit::Scalar)
    }

    /// The software `SyncAll` of the first `count` vector cores. Each counts its calls in a data block
    /// of `counters`, from the element `start` on, and watches all of those in `work`.
    ///
    /// # Safety
    /// `counters` must be valid for its length.
    pub(super) unsafe fn sync_in_software(
        &mut self,
        counters: &Global,
        start: u64,
        work: Local,
        count: u32,
    ) -> Checked {
        let Member { team, number, .. } = self.member()?;
        let (team, number) = (team.clone(), *number);
        let mut cores = team.roster.among(0..team.roster.len(), CoreType::Vector);
        let (all, bytes) = (cores.len(), u64::from(count) * DATA_BLOCK as u64);
        cores.truncate(count as usize);
        let index = cores.iter().position(|&core| core == number);
        let Some(index) = index.filter(|_| count as usize <= all) else {
            return Err(format!(
                "this SyncAll is of the first {count} vector cores, so the launch must have them (it \
                 has {all}) and no other core may call it"
            ));
        };
        counters.holds(DType::I32, start, start.saturating_add(bytes / 4))?;
        self.memory.order.barrier_all();
        let work = Operand::new("local workspace", DType::I32, work);
        (self.memory).declare(Unit::Scalar, Access::Scratch, work, Footprint::bytes(bytes))?;

        let first = counters.address.wrapping_add(start as usize * 4);
        let (address, own) = (first.addr() as u64, first.wrapping_add(index * DATA_BLOCK));
        // The vendor has each core zero all of the counters, if the host has not.
        team.shadow.excuse(address..address + bytes);
        let mut calls = [0; 4];
        // SAFETY: the core's counter is in bounds.
        unsafe { opaque::copy(calls.as_mut_ptr(), own, calls.len()) };
        let calls = u32::from_le_bytes(calls);
        let token = [address, u64::from(count) << 32 | u64::from(calls)];
        let parties = Parties::all_of(cores);
        self.send(flag(SOFTWARE, Reach::Peers), &parties, Unit::Scalar, token)?;
        self.wait(SOFTWARE, true)?;
        // SAFETY: as above.
        unsafe { opaque::copy(own, calls.wrapping_add(1).to_le_bytes().as_ptr(), 4) };
        Ok(())
    }

    fn set(&mut self, flag: Flag, unit: Unit) -> Checked {
        let (roster, number) = self.hardware()?;
        let parties = roster.parties(number, flag.reach).ok_or_else(|| {
            let who = match flag.reach {
                Reach::Vectors => "the vector cores",
                _ => "the cores",
            };
            format!(
                "a cross-core flag of mode {} is for {who} of a kernel that has both cube and vector \
                 cores; use mode 0",
                flag.reach as u8
            )
        })?;
        self.send(flag, &parties, unit, [0; 2])
    }

    fn send(&mut self, flag: Flag, parties: &Parties, unit: Unit, token: [u64; 2]) -> Checked {
        self.turns(SET_STEPS * parties.setters.len().max(parties.waiters.len()) as u64)?;
        opaque::publish();
        let (ended, site) = (self.memory.order.ended_before(unit), self.memory.site);
        let Witness { core, known, .. } = self.witness();
        let signal = Signal {
            core: *core,
            site,
            clock: (**known).clone().with(*core, ended),
            token,
        };
        let team = &self.member()?.team;
        let mut state = team.lock();
        if state.flags.set(flag, parties, signal)? {
            team.ring(&state);
        }
        Ok(())
    }

    /// Holds the scalar unit, and so all later work.
    fn wait(&mut self, id: u32, is_barrier: bool) -> Checked {
        self.turns(1)?;
        let (time, site) = (self.memory.order.tick(), self.memory.site);
        let member = self.member()?;
        let (team, number) = (&member.team, member.number);
        let signal = loop {
            let mut state = team.lock();
            state.cores[number] = Status::Ready;
            member.goes_on()?;
            if let Some(signal) = state.flags.take(number, id, time) {
                break signal;
            }
            let waiting = Status::Waiting {
                id,
                site,
                is_barrier,
            };
            team.halt(&mut state, number, waiting);
            drop(state);
            member.suspend();
        };
        Rc::make_mut(&mut self.witness().known).join(&signal.clock);
        // An answer proves that some of this core's own work has ended.
        self.memory
            .order
            .learn(Unit::Scalar, signal.clock.of(number));
        Ok(())
    }
}
