//! The cost model: an instruction holds its pipe for a start-up time, and then for its amount of work
//! at a fixed rate. The book's page on the pipeline view says where each figure comes from.
//!
//! A call is described before its rules are checked, so no arithmetic here may overflow.

use super::super::vector::REPEAT;
use super::super::{Core, DATA_BLOCK, FRACTAL, Form, Instruction, Issue};
use super::super::{Fixpipe, FractalLoad, Local, Memory, Mmad, Rows, Transpose, Unfold, Unit};
use super::{Route, Work};
use crate::DType;

/// The cycles before a copy to or from global memory moves its first byte.
const GLOBAL_START: u64 = 100;
/// The same, for any other instruction.
const START: u64 = 10;
/// The bytes in a cycle from L1 to the bias table, or to the Fixpipe's buffer.
const TO_TABLES: u64 = 32;
/// The bytes in a cycle out of L0C, and of a fill.
const ON_CHIP: u64 = 128;
/// The rows, and the columns, of the sums that the cube unit adds to in a cycle.
const CUBE_SIDE: u64 = 16;

/// What a call of the table means for the timeline.
pub enum Call {
    /// Nothing, unless it makes a pipe wait.
    Other,
    /// The pipe gives out buffers.
    Buffers,
    /// The kernel puts a tensor at a place of its own choice.
    Tensor(Local),
    Instruction(Cost),
}

pub struct Cost {
    pub unit: Unit,
    pub name: &'static str,
    pub work: Work,
    pub cycles: u64,
}

fn product<const N: usize>(factors: [u64; N]) -> u64 {
    factors.into_iter().fold(1, u64::saturating_mul)
}

fn size(dtype: DType) -> u64 {
    dtype.size() as u64
}

impl Call {
    fn new(unit: Unit, name: &'static str, work: Work, cycles: u64) -> Self {
        Self::Instruction(Cost {
            unit,
            name,
            work,
            cycles: cycles.saturating_add(START),
        })
    }

    /// `None` is global memory.
    fn copy(core: &Core, from: Option<Memory>, to: Option<Memory>, bytes: u64) -> Self {
        use Memory::*;
        let rates = &core.chip.rates;
        let global = match core.memory.order.has(Unit::Cube) {
            true => rates.global,
            false => rates.global_of_vector_core,
        };
        let (unit, name, rate) = match (from, to) {
            (None, _) => (Unit::Mte2, "load", global),
            (Some(L0C), None) => (Unit::Fix, "Fixpipe", global),
            (_, None) => (Unit::Mte3, "store", global),
            (_, Some(L0A)) => (Unit::Mte1, "LoadData", rates.to_l0a),
            (_, Some(L0B)) => (Unit::Mte1, "LoadData", rates.to_l0b),
            (_, Some(BiasTable)) => (Unit::Mte1, "DataCopy", TO_TABLES),
            (_, Some(Scales)) => (Unit::Fix, "DataCopy", TO_TABLES),
            (_, Some(Ub)) => (Unit::Vector, "DataCopy", ON_CHIP),
            (_, Some(L1 | L0C)) => (Unit::Fix, "Fixpipe", ON_CHIP),
        };
        let start = from.and(to).map_or(GLOBAL_START, |_| START);
        let [from, to] = [from, to].map(|side| side.map_or("GM", Memory::name));
        Self::Instruction(Cost {
            unit,
            name,
            work: Work::Copy(Route { from, to, bytes }),
            cycles: start + bytes.div_ceil(rate),
        })
    }

    /// A copy of a matrix with these sides from global memory.
    pub fn load(core: &Core, dtype: DType, dst: Local, [rows, cols]: [u64; 2]) -> Self {
        let bytes = product([rows, cols, size(dtype)]);
        Self::copy(core, None, Some(dst.memory()), bytes)
    }

    /// The same, to global memory.
    pub fn store(core: &Core, dtype: DType, src: Local, [rows, cols]: [u64; 2]) -> Self {
        let bytes = product([rows, cols, size(dtype)]);
        Self::copy(core, Some(src.memory()), None, bytes)
    }

    /// A copy of `count` elements between two of the core's memories.
    pub fn transfer(core: &Core, dtype: DType, [dst, src]: [Local; 2], count: u64) -> Self {
        let bytes = product([count, size(dtype)]);
        Self::copy(core, Some(src.memory()), Some(dst.memory()), bytes)
    }

    pub fn load_data(core: &Core, dtype: DType, tensors: [Local; 2], load: &FractalLoad) -> Self {
        let parts = 1 + u64::from(load.transpose == Transpose::Squares && dtype.size() != 2);
        let bytes = product([load.repeats, parts, FRACTAL as u64]);
        Self::transfer(core, DType::U8, tensors, bytes)
    }

    pub fn unfold(core: &Core, dtype: DType, tensors: [Local; 2], load: &Unfold) -> Self {
        let count = product(load.extent.map(u64::from)) * product(load.repeats.map(u64::from));
        Self::transfer(core, dtype, tensors, count)
    }

    pub fn fixpipe(core: &Core, dtype: DType, fix: &Fixpipe) -> Self {
        let to = (fix.local.offset != 0).then_some(Memory::L1);
        let bytes = product([fix.rows, fix.cols, size(dtype)]);
        Self::copy(core, Some(Memory::L0C), to, bytes)
    }

    pub fn fill(dtype: DType, dst: Local, &[repeats, blocks, _]: &[u16; 3]) -> Self {
        let (unit, block) = dst.memory().filler();
        let bytes = product([repeats.into(), blocks.into(), block as u64]);
        let work = Work::Elements(bytes / size(dtype), dtype);
        Self::new(unit, "Fill", work, bytes.div_ceil(ON_CHIP))
    }

    pub fn mmad(core: &Core, mmad: &Mmad) -> Self {
        let (&Mmad { m, n, k, .. }, [_, dtype, _]) = (mmad, mmad.dtypes);
        // A fractal is a data block deep.
        let depth = DATA_BLOCK as u64 / size(dtype);
        let per_fractal = match dtype {
            DType::F32 => depth / core.chip.rates.f32_depth,
            _ => 1,
        };
        let [rows, cols] = [m, n].map(|side| side.div_ceil(CUBE_SIDE));
        let cycles = product([rows, cols, k.div_ceil(depth), per_fractal]);
        Self::new(Unit::Cube, "Mmad", Work::Product([m, n, k], dtype), cycles)
    }

    pub fn vector(issue: &Issue<'_>) -> Self {
        use Instruction::*;
        let (instruction, dtype) = (issue.instruction, issue.source);
        let lanes = REPEAT as u64 / size(dtype).max(size(issue.dtype));
        let count = match (instruction, issue.repeats) {
            (Sort32, _) => product([issue.count, 32]),
            (MrgSort, _) => (bytemuck::cast::<_, [u16; 4]>(issue.scalar).map(u64::from))
                .iter()
                .sum(),
            (Transpose, _) => 16 * 16,
            (GatherMask, Some(repeats)) => product([repeats.times, issue.count]),
            (_, Some(repeats)) => product([repeats.times, lanes]),
            (_, None) => issue.count,
        };
        let per_repeat = match (instruction, instruction.row().0) {
            (Exp | Ln | Sqrt | Div, _) => lanes / 32,
            (Gather, _) => lanes.div_ceil(5),
            (Sort32 | MrgSort, _) => lanes / 2,
            (MulAddDst | GatherMask, _) => 2,
            (Gatherb, _) => 3,
            (_, Form::Whole(_) | Form::Repeat(_)) => 7,
            (_, Form::Block(_)) if dtype == DType::F16 => 7,
            _ => 1,
        };
        let cycles = product([count.div_ceil(lanes), per_repeat]);
        let work = Work::Elements(count, dtype);
        Self::new(Unit::Vector, instruction.name(), work, cycles)
    }

    /// One pass of the vector unit over a matrix with these sides.
    pub fn pass(name: &'static str, dtype: DType, sides: [u64; 2]) -> Self {
        let count = product(sides);
        let cycles = count.div_ceil(REPEAT as u64 / size(dtype));
        Self::new(Unit::Vector, name, Work::Elements(count, dtype), cycles)
    }

    /// An operand of the high-level library, whose instructions the mock does not know.
    pub fn library(rows: &Rows) -> Self {
        Self::pass("library", rows.dtype, [rows.rows, rows.cols])
    }

    pub fn scalar(name: &'static str, dtype: DType) -> Self {
        Self::new(Unit::Scalar, name, Work::Elements(1, dtype), 0)
    }
}
