//! A core's memories, and the rules for addressing those of the cube unit.
//!
//! The vendor's compiler orders nothing there, so each pair of accesses needs a flag or a barrier.

use std::fmt;

use super::UNITS;
use super::check::{Log, Stamp};
use super::cube::UnitFlag;
use super::footprint::Footprint;
use super::local::{Aligned, Operand, UnifiedBuffer};
use super::vector::A2;
use super::{Access, Checked, DATA_BLOCK, Event, FRACTAL, Local, Unit};
use crate::Chip;
use crate::simd::fractal::Room;

/// The bits of a local offset that count within its memory.
const OFFSET_BITS: u32 = 24;
/// The bytes of the Fixpipe's buffer.
const SCALES: usize = 2 << 10;
/// The pipes that reach any memory of the cube unit.
const USERS: [Unit; 6] = [
    Unit::Vector,
    Unit::Mte2,
    Unit::Mte3,
    Unit::Mte1,
    Unit::Cube,
    Unit::Fix,
];

/// One of a core's own memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Memory {
    /// The unified buffer, in which the vector unit works.
    Ub,
    /// Where matrices wait between global memory and the cube unit.
    L1,
    /// The left operand of a product.
    L0A,
    /// The right operand.
    L0B,
    /// The sums.
    L0C,
    /// The row that the sums may start from.
    BiasTable,
    /// The Fixpipe's scale for each column.
    Scales,
}

impl Memory {
    /// Each of them, by number.
    pub const ALL: [Self; 7] = [
        Self::Ub,
        Self::L1,
        Self::L0A,
        Self::L0B,
        Self::L0C,
        Self::BiasTable,
        Self::Scales,
    ];

    /// Its short name.
    pub(super) fn name(self) -> &'static str {
        ["UB", "L1", "L0A", "L0B", "L0C", "BT", "FB"][self as usize]
    }

    /// The bytes of it that a kernel may use.
    #[inline]
    pub fn size(self, chip: &Chip) -> usize {
        match self {
            Self::Ub => chip.usable_ub,
            Self::L1 => chip.l1,
            Self::L0A | Self::L0B => chip.l0,
            Self::L0C => chip.l0c,
            Self::BiasTable => chip.bias_table,
            Self::Scales => SCALES,
        }
    }

    /// Its bytes with the reserved end, which a kernel in C++ can reach by address.
    #[inline]
    pub(super) fn built(self, chip: &Chip) -> usize {
        match self {
            Self::Ub if chip.arch == A2 => 192 << 10,
            Self::L1 => chip.l1.next_multiple_of(1 << 10),
            _ => self.size(chip),
        }
    }

    /// The local offset of its first byte.
    #[inline]
    pub(super) fn base(self) -> u32 {
        (self as u32) << OFFSET_BITS
    }

    /// A pipe that a core has if it has this memory.
    #[inline]
    pub(super) fn owner(self) -> Unit {
        match self {
            Self::Ub => Unit::Vector,
            _ => Unit::Mte1,
        }
    }

    /// The pipe that fills a part of L1, L0A or L0B with a value, and the bytes of the blocks that it counts.
    pub(super) fn filler(self) -> (Unit, usize) {
        match self {
            Self::L1 => (Unit::Mte2, DATA_BLOCK),
            _ => (Unit::Mte1, FRACTAL),
        }
    }

    fn is_reached_by(self, unit: Unit, access: Access) -> bool {
        use Unit::*;
        match (self, unit) {
            // A dump looks at no bytes in order.
            (Self::L1 | Self::L0C, Scalar) => access == Access::Peek,
            (Self::L1, _) => matches!(unit, Mte2 | Mte3 | Mte1 | Fix),
            (Self::Scales, _) => unit == Fix,
            (Self::L0C, _) => matches!(unit, Cube | Fix | Vector),
            _ => matches!(unit, Mte1 | Cube),
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ub => f.write_str("the unified buffer"),
            Self::BiasTable => f.write_str("the bias table"),
            Self::Scales => f.write_str("the Fixpipe's buffer"),
            _ => write!(f, "{self:?}"),
        }
    }
}

impl Local {
    /// The memory that it lies in, or beyond.
    #[inline]
    pub(super) fn memory(self) -> Memory {
        let number = (self.offset >> OFFSET_BITS) as usize;
        Memory::ALL[number.min(Memory::ALL.len() - 1)]
    }
}

/// The cube unit's memories, each made when it is first used.
#[derive(Default)]
pub(super) struct CubeMemories {
    banks: [Option<Box<Bank>>; Memory::ALL.len()],
    is_used: bool,
    pub(super) room: Room,
    /// For each fractal of L0C, once any is used.
    pub(super) unit_flags: Vec<UnitFlag>,
    /// Those of the sparse operands in L0B.
    pub(super) indices: Vec<u8>,
}

/// One of them, and the accesses to it by pipe.
struct Bank {
    bytes: Aligned,
    reads: [Log; UNITS],
    writes: [Log; UNITS],
}

impl CubeMemories {
    fn bank(&mut self, memory: Memory, chip: &Chip) -> &mut Bank {
        self.is_used = true;
        self.banks[memory as usize].get_or_insert_with(|| {
            Box::new(Bank {
                bytes: Aligned::new(memory.built(chip)),
                reads: Default::default(),
                writes: Default::default(),
            })
        })
    }

    /// Ends a block.
    #[inline]
    pub(super) fn close(&mut self) {
        if std::mem::take(&mut self.is_used) {
            self.unit_flags.clear();
            self.indices.clear();
            for bank in self.banks.iter_mut().flatten() {
                bank.reads
                    .iter_mut()
                    .chain(&mut bank.writes)
                    .for_each(Log::clear);
            }
        }
    }
}

impl UnifiedBuffer {
    /// As [`Self::declare`], for a tensor in a memory of the cube unit.
    #[inline(never)]
    pub(super) fn declare_in_cube(
        &mut self,
        unit: Unit,
        access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
    ) -> Checked<*mut u8> {
        let Operand { role, tensor, .. } = operand;
        let (memory, end) = (tensor.memory(), operand.holds(footprint)?);
        let (start, size) = (
            (tensor.offset - memory.base()) as usize,
            memory.built(self.chip),
        );
        let is_copy = matches!(unit, Unit::Mte2 | Unit::Mte3);
        self.order
            .require(if is_copy { Unit::Mte1 } else { unit })?;
        if !memory.is_reached_by(unit, access) {
            return Err(format!(
                "the {role} lies in {memory}, which a {} cannot reach",
                unit.instruction()
            ));
        }
        if start + tensor.bytes as usize > size {
            return Err(format!("the {role} lies outside {memory}"));
        }
        self.count_steps(footprint);
        if self.checked && end > 0 {
            let (footprint, end) = (
                footprint.at(tensor.offset.into()),
                u64::from(tensor.offset) + end,
            );
            self.refuse_freed(operand, footprint)?;
            self.order_in_cube(unit, access, operand, footprint, end)?;
            self.follow_contents(unit, access, operand, footprint, end)?;
        }
        Ok(self
            .cube
            .bank(memory, self.chip)
            .bytes
            .start()
            .wrapping_add(start))
    }

    fn order_in_cube(
        &mut self,
        to: Unit,
        access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
        end: u64,
    ) -> Checked {
        let writes = matches!(access, Access::Write | Access::Scratch);
        let bank = self.cube.bank(operand.tensor.memory(), self.chip);
        let (reads, written, order) = (&mut bank.reads, &mut bank.writes, &mut self.order);
        // The cube unit takes its operands, and writes its sums, in order.
        let others = USERS
            .into_iter()
            .filter(|&from| !(writes && from == to && matches!(to, Unit::Cube | Unit::Mte1)));
        let races = others.filter_map(|from| {
            let known = order.known(to, from);
            let earlier = written[from as usize].find(footprint, end, known);
            let read = || writes.then(|| reads[from as usize].find(footprint, end, known))?;
            Some((Event { from, to }, earlier.or_else(read)?))
        });
        // Waiting for the last of them is what mends all.
        if let Some((event, earlier)) = races.max_by_key(|race| race.1.time) {
            return Err(operand.race(event, earlier.site));
        }
        let stamp = Stamp {
            time: order.tick(),
            site: self.site,
        };
        let logs = if writes { written } else { reads };
        logs[to as usize].push(footprint, end, stamp, || order.known_to_all(&USERS, to));
        Ok(())
    }
}
