//! `unitFlag`: each fractal of L0C is full or empty, which orders `Mmad` and `Fixpipe` with no flag.

use std::ops::Range;

use super::super::footprint::Footprint;
use super::super::local::UnifiedBuffer;
use super::super::{Checked, Event, Local, Memory, Unit};
use super::{LINES, SUMS_LINE};

const BYTES: u64 = (LINES * SUMS_LINE) as u64;
/// It waits for its fractals, and then hands them to the other pipe. With 2 it keeps them.
const HANDS_OVER: u8 = 3;

/// One fractal's.
#[derive(Clone, Copy, Default)]
pub(in crate::aicore) struct UnitFlag {
    is_full: bool,
    /// When it was last handed over.
    time: u64,
}

fn fractals(sums: Local, footprint: Footprint) -> impl Iterator<Item = usize> {
    let start = u64::from(sums.offset - Memory::L0C.base());
    let within = |run: Range<u64>| (run.start / BYTES) as usize..run.end.div_ceil(BYTES) as usize;
    footprint.at(start).runs().flat_map(within)
}

impl UnifiedBuffer {
    /// Holds `unit` until these sums are its own.
    pub(super) fn await_sums(
        &mut self,
        unit: Unit,
        flag: u8,
        sums: Local,
        footprint: Footprint,
    ) -> Checked {
        match flag {
            0 => return Ok(()),
            2 | HANDS_OVER => {}
            _ => return Err(format!("a unitFlag is 0, 2 or 3, not {flag}")),
        }
        let count = self.chip.l0c / BYTES as usize;
        self.cube.unit_flags.resize(count, UnitFlag::default());
        let mut time = 0;
        for at in fractals(sums, footprint).filter(|&at| at < count) {
            let state = self.cube.unit_flags[at];
            if state.is_full != (unit == Unit::Fix) {
                return Err(format!(
                    "with its unitFlag this {} waits for fractal {at} of L0C, which no {} with a \
                     unitFlag of 3 has handed over, so a card would hang",
                    unit.instruction(),
                    other(unit).instruction()
                ));
            }
            time = time.max(state.time);
        }
        let (from, to) = (other(unit), unit);
        self.order.wait_until(Event { from, to }, time);
        Ok(())
    }

    /// Ends the instruction that has waited for them.
    pub(super) fn pass_sums(&mut self, unit: Unit, flag: u8, sums: Local, footprint: Footprint) {
        if flag == HANDS_OVER {
            let (is_full, time) = (unit == Unit::Cube, self.order.tick());
            for at in fractals(sums, footprint) {
                self.cube.unit_flags[at] = UnitFlag { is_full, time };
            }
        }
    }
}

fn other(unit: Unit) -> Unit {
    match unit {
        Unit::Fix => Unit::Cube,
        _ => Unit::Fix,
    }
}
