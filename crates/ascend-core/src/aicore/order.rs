//! Flags and barriers: what each pipe of a core knows to have ended on the others.
//!
//! Each access takes the next time. A clock holds, for each pipe, the time up to which its accesses
//! have ended. Setting a flag saves a clock, and waiting for the flag takes it over.

use super::{Checked, CoreType, Event, Site, UNITS, Unit};
use crate::Chip;

/// A vector core has only the first few.
const VECTOR_UNITS: usize = 4;
/// On a cube core, the vendor's `TPipe` keeps these ids of `M_MTE1` for itself.
const KEPT_BY_PIPE: u8 = 0b111;
/// The most ids that any chip has for one event.
const IDS: usize = 8;

/// In place of a problem: the call is for the other core of a mixed kernel, and the vendor's header
/// leaves it out.
pub(super) const SKIPPED: &str = "";

type Clock = [u64; UNITS];

/// Time only goes forward, so a block has no need to clear the clocks that the last one left.
pub(super) struct Order {
    now: u64,
    /// A bit for each pipe that the running core has.
    units: u8,
    /// Whether the running core is half of a mixed kernel.
    is_half: bool,
    /// Those of a vector core of the chip, and of a cube core.
    units_by_core: [u8; 2],
    /// For each pipe, what has ended before its next instruction starts.
    known: [Clock; UNITS],
    /// The chip's number of ids for one event.
    ids: u32,
    /// For each event, a bit for each id that is reserved.
    reserved: [u8; UNITS * UNITS],
    /// Likewise, for each flag that is set.
    raised: [u8; UNITS * UNITS],
    saved: [[(Clock, Site); IDS]; UNITS * UNITS],
}

impl Order {
    pub(super) fn new(chip: &Chip) -> Self {
        let all_but = |unit: Unit| ((1 << UNITS) - 1) & !(1 << unit as u8);
        let units_by_core = match (chip.is_split(), chip.has("Fixpipe")) {
            (true, _) => [(1 << VECTOR_UNITS) - 1, all_but(Unit::Vector)],
            (false, true) => [(1 << UNITS) - 1; 2],
            (false, false) => [all_but(Unit::Fix); 2],
        };
        Self {
            now: 0,
            units: units_by_core[0],
            is_half: false,
            units_by_core,
            known: Default::default(),
            ids: chip.pipe_events.min(IDS) as u32,
            reserved: [0; _],
            raised: [0; _],
            // As a constant, or LLVM takes over a second to unroll it.
            saved: const { [[([0; _], Site::UNKNOWN); _]; _] },
        }
    }

    /// Starts a block on a core of this type.
    #[inline(always)]
    pub(super) fn open(&mut self, core: CoreType, is_half: bool) {
        self.is_half = is_half;
        self.units = self.units_by_core[core as usize];
        self.keep_for_pipe();
    }

    /// Gives back all ids that the kernel has reserved.
    pub(super) fn release_all(&mut self) {
        self.reserved = [0; _];
        self.keep_for_pipe();
    }

    #[inline(always)]
    fn keep_for_pipe(&mut self) {
        if !self.has(Unit::Vector) {
            let (from, to) = (Unit::Cube, Unit::Mte1);
            self.reserved[Event { from, to }.index()] = KEPT_BY_PIPE;
        }
    }

    /// Whether the running core has this pipe.
    #[inline(always)]
    pub(super) fn has(&self, unit: Unit) -> bool {
        self.units >> unit as u8 & 1 != 0
    }

    /// Fails unless it has. Half of a mixed kernel skips the call instead.
    #[inline(always)]
    pub(super) fn require(&self, unit: Unit) -> Checked {
        self.skip_without(unit)?;
        self.insist_on(unit)
    }

    /// Fails unless it has, in any kernel.
    #[inline(always)]
    pub(super) fn insist_on(&self, unit: Unit) -> Checked {
        match self.has(unit) {
            true => Ok(()),
            false => Err(absent(unit, self.has(Unit::Cube))),
        }
    }

    /// Skips the call on the half of a mixed kernel that lacks this pipe.
    #[inline(always)]
    pub(super) fn skip_without(&self, unit: Unit) -> Checked {
        match !self.has(unit) && self.is_half {
            true => Err(SKIPPED.into()),
            false => Ok(()),
        }
    }

    /// For a flag of a pipe that the core lacks. A queue goes on without it in a mixed kernel.
    #[cold]
    fn foreign(&self, event: Event) -> Checked {
        match self.is_half {
            true => Ok(()),
            false => self.insist_on(event.from).and(self.insist_on(event.to)),
        }
    }

    /// The time of a new access.
    #[inline(always)]
    pub(super) fn tick(&mut self) -> u64 {
        self.now += 1;
        self.now
    }

    /// The time up to which `of` has ended before `by` goes on.
    #[inline(always)]
    pub(super) fn known(&self, by: Unit, of: Unit) -> u64 {
        self.known[by as usize][of as usize]
    }

    /// The time up to which `of` has ended before any of `by` goes on.
    pub(super) fn known_to_all(&self, by: &[Unit], of: Unit) -> u64 {
        by.iter()
            .filter(|&&by| self.has(by))
            .fold(self.now, |time, &by| time.min(self.known(by, of)))
    }

    /// Makes `to` wait for the accesses of `from` up to `time`.
    #[inline(always)]
    pub(super) fn wait_until(&mut self, event: Event, time: u64) {
        self.learn(event.to, self.clock(event.from, time));
    }

    /// Makes `to` wait for all accesses of `from` so far.
    pub(super) fn pass(&mut self, event: Event) {
        self.wait_until(event, self.now);
    }

    #[inline(always)]
    fn clock(&self, of: Unit, time: u64) -> Clock {
        let known = self.known[of as usize];
        std::array::from_fn(|unit| {
            if unit == of as usize {
                time
            } else {
                known[unit]
            }
        })
    }

    /// What has ended once the work of `unit` so far has. The scalar unit has issued all of that.
    pub(super) fn ended_before(&self, unit: Unit) -> Clock {
        let mut clock = self.clock(unit, self.now);
        clock[Unit::Scalar as usize] = self.now;
        clock
    }

    /// The scalar unit issues every instruction, so all pipes wait when it does.
    #[inline(always)]
    pub(super) fn learn(&mut self, unit: Unit, clock: Clock) {
        let (units, known) = (self.units, &mut self.known);
        let join = |known: &mut Clock| each_unit(units, |at| known[at] = known[at].max(clock[at]));
        match unit {
            Unit::Scalar => each_unit(units, |at| join(&mut known[at])),
            _ => join(&mut known[unit as usize]),
        }
    }

    pub(super) fn barrier(&mut self, unit: Unit) -> Checked {
        if unit == Unit::Scalar {
            return Err("the scalar unit orders itself, and a barrier on it is an error".into());
        }
        self.require(unit)?;
        self.pass(Event {
            from: unit,
            to: unit,
        });
        Ok(())
    }

    pub(super) fn barrier_all(&mut self) {
        self.learn(Unit::Scalar, [self.now; UNITS]);
    }

    /// The lowest id that is not reserved.
    #[inline(always)]
    pub(super) fn peek(&self, event: Event) -> Checked<u32> {
        match self.reserved[event.index()].trailing_ones() {
            id if id < self.ids => Ok(id),
            _ => Err(exhausted(event, self.ids)),
        }
    }

    #[inline(always)]
    pub(super) fn reserve(&mut self, event: Event) -> Checked<u32> {
        let id = self.peek(event)?;
        self.reserved[event.index()] |= 1 << id;
        Ok(id)
    }

    #[inline(always)]
    pub(super) fn release(&mut self, event: Event, id: u32) -> Checked {
        self.reserved[event.index()] &= !self.bit(event, id)?;
        Ok(())
    }

    #[inline(always)]
    fn bit(&self, event: Event, id: u32) -> Checked<u8> {
        match id < self.ids {
            true => Ok(1 << id),
            false => Err(unknown(event, id, self.ids)),
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, site: Site, event: Event, id: u32) -> Checked {
        let (bit, at) = (self.bit(event, id)?, event.index());
        if !self.has(event.from) || !self.has(event.to) {
            return self.foreign(event);
        }
        if self.raised[at] & bit != 0 {
            return Err(set_twice(event, id, self.saved[at][id as usize].1));
        }
        self.raised[at] |= bit;
        let (clock, saved) = (
            self.clock(event.from, self.now),
            &mut self.saved[at][id as usize],
        );
        each_unit(self.units, |unit| saved.0[unit] = clock[unit]);
        saved.1 = site;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn wait(&mut self, event: Event, id: u32) -> Checked {
        let (bit, at) = (self.bit(event, id)?, event.index());
        if self.raised[at] & bit == 0 {
            if !self.has(event.from) || !self.has(event.to) {
                return self.foreign(event);
            }
            return Err(not_set(event, id));
        }
        self.raised[at] &= !bit;
        self.learn(event.to, self.saved[at][id as usize].0);
        Ok(())
    }

    /// Clears a flag that nothing more will follow.
    #[inline(always)]
    pub(super) fn discard(&mut self, event: Event, id: u32) {
        self.raised[event.index()] &= !(1 << id);
    }

    /// Ends a block, and leaves no flag set or reserved.
    #[inline(always)]
    pub(super) fn close(&mut self) -> Result<(), (Site, String)> {
        self.reserved = [0; _];
        if self.raised == [0; UNITS * UNITS] {
            return Ok(());
        }
        let raised = std::mem::replace(&mut self.raised, [0; _]);
        let at = raised.iter().take_while(|&&bits| bits == 0).count();
        let problem = "nothing waits for the flag that is set here; on a card it would stay set for \
                       the next kernel, so wait for it before the kernel ends";
        Err((
            self.saved[at][raised[at].trailing_zeros() as usize].1,
            problem.into(),
        ))
    }
}

/// Visits the places of a clock that count on a core with these `units`.
#[inline(always)]
fn each_unit(units: u8, mut visit: impl FnMut(usize)) {
    (0..VECTOR_UNITS).for_each(&mut visit);
    if units >> VECTOR_UNITS != 0 {
        (VECTOR_UNITS..UNITS).for_each(visit);
    }
}

#[cold]
fn absent(unit: Unit, on_cube: bool) -> String {
    let name = unit.name();
    match (unit, on_cube) {
        (Unit::Fix, true) => {
            "this chip has no Fixpipe; take results out through a queue at CO2".into()
        }
        (_, true) => format!(
            "a cube core has no PIPE_{name}, so a card would skip this or hang; do it on a vector core"
        ),
        (_, false) => format!(
            "a vector core has no PIPE_{name}, so a card would skip this or hang; do it on a cube core, \
             with KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY)"
        ),
    }
}

#[cold]
fn exhausted(event: Event, ids: u32) -> String {
    format!(
        "all {ids} flags of {event} are in use, by queues' buffers or reserved by hand; use fewer, or \
         call `free_all_events` (FreeAllEvent) on a queue that is done"
    )
}

#[cold]
fn unknown(event: Event, id: u32, ids: u32) -> String {
    format!("there is no flag {id} of {event}: this chip has {ids}, counted from 0")
}

#[cold]
fn set_twice(event: Event, id: u32, first: Site) -> String {
    format!(
        "flag {id} of {event} is still set from {first}, and a card would lose one of the two; wait \
         for it first, or use another flag"
    )
}

#[cold]
fn not_set(event: Event, id: u32) -> String {
    format!("flag {id} of {event} is not set, so a card would wait here for ever; set it first")
}
