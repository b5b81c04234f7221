//! The positions of queues, with the memory and the flags of each.

use crate::Chip;
use crate::aicore::{Checked, Event, Memory, Unit};

/// Where a queue lies in the flow of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Position {
    /// From global memory to the vector unit.
    VecIn,
    /// From the vector unit to global memory.
    VecOut,
    /// From global memory and back to it, in one buffer.
    VecInOut,
    /// From global memory to L1, for a left operand.
    A1,
    /// The same, for a right operand.
    B1,
    /// The same, for a bias.
    C1,
    /// From L1 to L0A.
    A2,
    /// From L1 to L0B.
    B2,
    /// From L1 to the bias table.
    C2,
    /// From the cube unit out of L0C.
    Co1,
    /// From L0C through the unified buffer to global memory, on a chip with no Fixpipe.
    Co2,
    /// From L1 to the Fixpipe's scales.
    Scales,
}

impl Position {
    /// Where its buffers lie.
    #[inline]
    pub const fn memory(self) -> Memory {
        match self {
            Self::VecIn | Self::VecOut | Self::VecInOut | Self::Co2 => Memory::Ub,
            Self::A1 | Self::B1 | Self::C1 => Memory::L1,
            Self::A2 => Memory::L0A,
            Self::B2 => Memory::L0B,
            Self::C2 => Memory::BiasTable,
            Self::Co1 => Memory::L0C,
            Self::Scales => Memory::Scales,
        }
    }

    /// A chip with no Fixpipe moves results, and converts ND to NZ, through its unified buffer.
    #[inline]
    pub(super) fn events(self, chip: &Chip, nd2nz: bool) -> Checked<[Event; 2]> {
        let (from, to) = match self {
            Self::VecIn => (Unit::Mte2, Unit::Vector),
            Self::VecOut => (Unit::Vector, Unit::Mte3),
            Self::VecInOut => (Unit::Mte2, Unit::Mte3),
            Self::A1 | Self::B1 if nd2nz && !chip.has("Fixpipe") => (Unit::Mte3, Unit::Mte1),
            Self::A1 | Self::B1 | Self::C1 => (Unit::Mte2, Unit::Mte1),
            Self::A2 | Self::B2 | Self::C2 => (Unit::Mte1, Unit::Cube),
            Self::Scales => (Unit::Fix, Unit::Fix),
            Self::Co1 if chip.has("Fixpipe") => (Unit::Cube, Unit::Fix),
            Self::Co1 => (Unit::Cube, Unit::Vector),
            Self::Co2 if chip.has("Fixpipe") => {
                return Err(format!(
                    "the {} has no buffers at CO2; store results straight from CO1 (Fixpipe)",
                    chip.model()
                ));
            }
            Self::Co2 => (Unit::Vector, Unit::Mte3),
        };
        Ok([Event { from, to }, Event { from: to, to: from }])
    }
}
