//! The vector unit: checks an instruction's operands, and runs its routine.

mod cast;
mod compare;
mod elementwise;
mod gather;
mod instruction;
mod operand;
mod overlap;
mod rearrange;
mod reduce;
mod sort;
mod transpose;
mod tree;
mod walk;

pub use cast::can_cast;
pub(super) use instruction::A2;
pub use instruction::{A310B, A310P, A910, ElementSet, Form, Instruction};

use super::local::UnifiedBuffer;
use super::{Access, Checked, Core, Local};
use crate::{Chip, DType};

/// The bytes that the vector unit takes at once.
pub(super) const REPEAT: usize = 256;

const LISTED: &str = "each listed element type has a routine";

/// One instruction with its operands. `vector_unit.h` declares the same layout.
#[repr(C)]
pub struct Issue<'a> {
    /// What to do.
    pub instruction: Instruction,
    /// The type of the destination's elements.
    pub dtype: DType,
    /// The type of the sources' elements.
    pub source: DType,
    /// The value of the enumeration that Ascend C gives this instruction, if any.
    pub mode: u8,
    /// The destination, and then the other tensors that the instruction uses. A tensor of bits,
    /// offsets or indices, or of room to work in, follows the sources.
    pub tensors: [Local; 5],
    /// The scalar, in the first bytes.
    pub scalar: [u8; 8],
    /// The number of elements. `GatherMask` replaces it with the number that it kept, `MrgSort` with
    /// the four numbers that it took, and the reduction of a whole tensor with its result's bits.
    pub count: u64,
    /// If given, this takes the place of `count`. `GatherMask` takes both, for `count` in each repeat.
    pub repeats: Option<&'a Repeats>,
}

impl Issue<'_> {
    /// The mode of a `Cast` that rounds to nearest even, by whichever name the chip has for that.
    pub const NEAREST: u8 = 7;
    /// A bit of the mode of a `Cast`: its tensor of `i8` holds values of 4 bits.
    pub const NIBBLES: u8 = 8;
}

/// An instruction's mask, repeats and strides.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Repeats {
    /// The number of repeats.
    pub times: u64,
    /// A bit for each element of a repeat, lowest first. Bits beyond a repeat are ignored.
    pub mask: [u64; 2],
    /// For the destination and each source: the data blocks from one block of a repeat to the next,
    /// and from one repeat to the next. The latter may be [`Self::DENSE`].
    pub strides: [[u64; 2]; 3],
}

impl Repeats {
    /// The repeat stride that leaves no gap between dense repeats.
    pub const DENSE: u64 = u64::MAX;
}

/// An instruction in progress.
struct Step<'a> {
    chip: &'static Chip,
    memory: &'a mut UnifiedBuffer,
    issue: &'a Issue<'a>,
}

/// Room for the elements of some repeats, packed together.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Packed<const BYTES: usize = REPEAT>([u8; BYTES]);

impl<const BYTES: usize> Packed<BYTES> {
    const ZERO: Self = Self([0; BYTES]);

    /// Copies of the element of `size` bytes that `value` starts with.
    fn splat(value: &[u8], size: usize) -> Self {
        let mut packed = Self::ZERO;
        // SAFETY: the elements fit.
        unsafe { crate::simd::fill(packed.start(), &value[..size], BYTES / size) };
        packed
    }

    fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }
}

/// The member of an enumeration that the instruction's mode stands for.
fn mode<T: Copy>(all: &[T], issue: &Issue<'_>) -> Checked<T> {
    let missing = || format!("{:?} has no mode {}", issue.instruction, issue.mode);
    all.get(usize::from(issue.mode))
        .copied()
        .ok_or_else(missing)
}

impl Core {
    pub(super) fn vector(&mut self, issue: &mut Issue<'_>) -> Checked {
        let (chip, instruction) = (self.chip, issue.instruction);
        if !instruction.is_on(chip, issue.source) {
            return Err(lacking(chip, instruction, issue.source));
        }
        let memory = &mut self.memory;
        let mut step = Step {
            chip,
            memory,
            issue,
        };
        match (instruction.row().0, instruction) {
            (Form::Whole(op), _) => step.reduce_whole(op).map(|bits| issue.count = bits),
            (form @ (Form::Repeat(op) | Form::Block(op) | Form::Pair(op)), _) => {
                step.reduce_parts(form, op)
            }
            (_, Instruction::Cast) => step.cast(),
            (_, Instruction::Compare | Instruction::CompareScalar) => step.compare(),
            (_, Instruction::Select) => step.select(),
            (_, Instruction::CreateVecIndex) => step.indices(),
            (_, Instruction::Gather) => step.gather(),
            (_, Instruction::GatherMask) => step.gather_mask().map(|kept| issue.count = kept),
            (_, Instruction::Gatherb) => step.gather_blocks(),
            (_, Instruction::Copy) => step.copy(),
            (_, Instruction::Brcb) => step.broadcast(),
            (_, Instruction::Transpose) => step.transpose(),
            (_, Instruction::Sort32) => step.sort(),
            (_, Instruction::MrgSort) => step.merge().map(|taken| issue.count = taken),
            (form, _) => step.elementwise(form),
        }
    }
}

#[cold]
fn lacking(chip: &Chip, instruction: Instruction, dtype: DType) -> String {
    let dtypes = instruction.row().1.dtypes().iter();
    let taken = dtypes.filter(|&&dtype| instruction.is_on(chip, dtype));
    let taken: Vec<_> = taken.map(|dtype| dtype.name()).collect();
    match (chip.model(), taken.join(", ")) {
        (chip, taken) if taken.is_empty() => {
            format!("the {chip} has no {instruction:?}; use other instructions, or an Atlas A2")
        }
        (chip, taken) => {
            format!("the {chip} has no {instruction:?} of {dtype}; cast to one of {taken} first")
        }
    }
}
