//! Scalar accesses that go round the cache, with which cores signal to each other through global memory.

use std::rc::Rc;

use super::super::{Checked, Core, Unit, opaque};

/// A launch remembers the writers of this many addresses. Signals need far fewer.
const MOST_SIGNALS: usize = 4096;
/// After this many reads a core may be spinning, and lets the others run.
const READS: u32 = 16;
/// The steps that this counts for if it is in vain, so that spinning for ever is a fault.
const SPIN_STEPS: u64 = 1 << 14;

impl Core {
    /// Runs `write`. A core that reads its value at `address` knows all that this one's scalar unit does.
    pub(in crate::aicore) fn write_directly(&mut self, address: u64, write: impl FnOnce()) {
        let Some(team) = self.member.as_ref().map(|member| member.team.clone()) else {
            return write();
        };
        opaque::publish();
        let ended = self.memory.order.ended_before(Unit::Scalar);
        let witness = self.witness();
        let clock = (*witness.known).clone().with(witness.core, ended);
        let mut state = team.lock();
        write();
        if state.written.len() == MOST_SIGNALS {
            state.written.pop_first();
        }
        state.written.insert(address, clock);
    }

    /// Runs `read`, of the value at `address`.
    pub(in crate::aicore) fn read_directly(
        &mut self,
        address: u64,
        read: impl FnOnce(),
    ) -> Checked {
        let (Some(member), Some(witness)) = (&mut self.member, &mut self.traffic.witness) else {
            read();
            return Ok(());
        };
        let mut state = member.team.lock();
        read();
        if let Some(clock) = state.written.get(&address) {
            Rc::make_mut(&mut witness.known).join(clock);
        }
        member.reads = (member.reads + 1) % READS;
        if member.reads > 0 {
            return Ok(());
        }
        let is_vain = member.team.spin(&mut state, member.number);
        drop(state);
        member.suspend();
        self.turns(u64::from(is_vain) * SPIN_STEPS)
    }
}
