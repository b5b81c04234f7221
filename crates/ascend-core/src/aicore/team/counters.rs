//! Counters in global memory, which `IBSet`, `GroupBarrier` and their kin poll on a card.
//!
//! Here a core sleeps until the value comes, so a wait that cannot end is a deadlock with its line.

use std::rc::Rc;

use super::super::check::Clock;
use super::super::{Checked, Core, Global, Unit, opaque};
use super::state::{State, Status};
use crate::DType;

pub struct Counter {
    pub value: i32,
    /// What all that have changed it knew.
    clock: Clock,
}

/// # Safety
/// `address` must be valid for an `i32`.
unsafe fn counter(state: &mut State, address: *mut u8) -> &mut Counter {
    let cores = state.cores.len();
    state.counters.entry(address.addr()).or_insert_with(|| {
        let mut bytes = [0; 4];
        // SAFETY: the caller's promise.
        unsafe { opaque::copy(bytes.as_mut_ptr(), address, bytes.len()) };
        Counter {
            value: i32::from_le_bytes(bytes),
            clock: Clock::new(cores),
        }
    })
}

fn address(tensor: &Global, index: u64) -> Checked<*mut u8> {
    tensor.holds(DType::I32, index, index.saturating_add(1))?;
    tensor.allows(super::super::check::Use::Write)?;
    Ok(tensor.address.wrapping_add(index as usize * 4))
}

impl Core {
    /// Holds the core until a counter lies between these two.
    ///
    /// # Safety
    /// `tensor` must be valid for its length.
    pub(in crate::aicore) unsafe fn await_count(
        &mut self,
        tensor: &Global,
        index: u64,
        least: i32,
        most: i32,
    ) -> Checked {
        self.turns(1)?;
        let (address, site, member) = (address(tensor, index)?, self.memory.site, self.member()?);
        let clock = loop {
            let mut state = member.team.lock();
            state.cores[member.number] = Status::Ready;
            member.goes_on()?;
            // SAFETY: the element is in bounds.
            let counter = unsafe { counter(&mut state, address) };
            if (least..=most).contains(&counter.value) {
                break counter.clock.clone();
            }
            let (address, values) = (address.addr(), [least, most]);
            let status = Status::Counting {
                address,
                values,
                site,
            };
            member.team.halt(&mut state, member.number, status);
            drop(state);
            member.suspend();
        };
        self.memory
            .order
            .learn(Unit::Scalar, clock.of(member.number));
        Rc::make_mut(&mut self.witness().known).join(&clock);
        Ok(())
    }

    /// Sets a counter, or adds to it, once the earlier stores have ended.
    ///
    /// # Safety
    /// `tensor` must be valid for its length.
    pub(in crate::aicore) unsafe fn count(
        &mut self,
        tensor: &Global,
        index: u64,
        value: i32,
        adds: bool,
    ) -> Checked {
        let (address, team) = (address(tensor, index)?, self.member()?.team.clone());
        opaque::publish();
        let (ended, witness) = (self.memory.order.ended_before(Unit::Mte3), self.witness());
        let clock = (*witness.known).clone().with(witness.core, ended);
        let mut state = team.lock();
        // SAFETY: the element is in bounds.
        unsafe {
            let counter = counter(&mut state, address);
            counter.value = value.wrapping_add(if adds { counter.value } else { 0 });
            counter.clock.join(&clock);
            opaque::copy(address, counter.value.to_le_bytes().as_ptr(), 4);
        }
        team.ring(&state);
        Ok(())
    }
}
