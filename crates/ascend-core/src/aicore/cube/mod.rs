//! The cube unit: matrices go from global memory to L1, on to L0A and L0B, are multiplied into L0C,
//! and go back.
//!
//! Between those they lie in fractals of 16 lines of 32 bytes; in L0C, of 16 by 16 sums. A matrix
//! that does not fill its fractals leaves bytes unwritten. Each instruction carries them along, as
//! the vector unit carries lanes, and only a store of what was computed from them is a fault.

mod convert;
mod finish;
mod fractals;
mod mmad;
mod results;
mod sparse;
mod unfold;
mod unit_flags;

pub use convert::{NdToNz, NzToNd};
pub use fractals::{FractalLoad, Transpose};
pub use mmad::{Mmad, Start};
pub use results::Fixpipe;
pub use unfold::Unfold;
pub(super) use unit_flags::UnitFlag;

use std::ops::Range;

use super::local::{Operand, UnifiedBuffer};
use super::{Checked, DATA_BLOCK, Local, Memory, Site};
use crate::{Chip, DType};

/// The bytes of a fractal of an operand.
pub const FRACTAL: usize = LINES * DATA_BLOCK;
/// The lines of a fractal.
const LINES: usize = 16;
/// The bytes of a line of a fractal in L0C, and of the unit in which the bias table is filled.
const SUMS_LINE: usize = 64;

/// An operand that must lie in one of `memories`, at a multiple of `alignment` bytes.
fn operand<'a>(
    role: &'a str,
    dtype: DType,
    tensor: Local,
    memories: &[Memory],
    alignment: usize,
) -> Checked<Operand<'a>> {
    if memories.contains(&tensor.memory()) {
        return Ok(Operand::new(role, dtype, tensor).aligned_to(alignment));
    }
    let wanted = Vec::from_iter(memories.iter().map(Memory::to_string)).join(" or ");
    if (tensor.offset, tensor.bytes) == (0, 0) {
        return Err(format!(
            "the {role} was never given a buffer, so on a card its address is arbitrary; give it one in {wanted}"
        ));
    }
    Err(format!(
        "the {role} lies in {}, and must lie in {wanted}",
        tensor.memory()
    ))
}

/// Checks parameters, each with its name in Ascend C, its value and the most that it can be.
fn limits(instruction: &str, parameters: &[(&str, u64, u64)]) -> Checked {
    let excess = parameters.iter().find(|(_, value, most)| value > most);
    excess.map_or(Ok(()), |(name, value, most)| {
        Err(format!(
            "{instruction} takes {name} of at most {most}, not {value}; split the matrix"
        ))
    })
}

/// Fails unless `chip` has what Ascend C calls `name`.
fn require(chip: &Chip, name: &str, advice: &str) -> Checked {
    match chip.has(name) {
        true => Ok(()),
        false => Err(format!("the {} has no {name}; {advice}", chip.model())),
    }
}

impl UnifiedBuffer {
    /// The unwritten parts of these `bytes` of a tensor, each with the line that first read them,
    /// which may be the running one.
    fn gaps(
        &self,
        tensor: Local,
        bytes: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, Site)> {
        let base = u64::from(tensor.offset);
        let gaps = self
            .unwritten
            .within(base + bytes.start as u64..base + bytes.end as u64);
        gaps.map(move |(gap, origin)| {
            (
                (gap.start - base) as usize..(gap.end - base) as usize,
                origin.unwrap_or(self.site),
            )
        })
    }

    /// Counts these `bytes` of a tensor as computed at `origin` from unwritten ones.
    pub(super) fn spoil(&mut self, tensor: Local, bytes: Range<usize>, origin: Site) {
        let base = u64::from(tensor.offset);
        self.unwritten.forget(
            base + bytes.start as u64..base + bytes.end as u64,
            Some(origin),
        );
    }
}

/// The runs of `marks` that are set, each with its first mark.
fn runs(marks: &[Option<Site>]) -> impl Iterator<Item = (Range<usize>, Site)> {
    let mut end = 0;
    marks
        .chunk_by(|a, b| a.is_some() == b.is_some())
        .filter_map(move |run| {
            end += run.len();
            Some((end - run.len()..end, run[0]?))
        })
}
