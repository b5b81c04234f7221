//! How the high-level vector library reaches the unified buffer: as rows of plain numbers.
//!
//! The library computes in `f64`, and its accesses count as the vector unit's. A number that was
//! never written passes through it, as a lane does through an instruction.

use std::ops::Range;

use super::footprint::Footprint;
use super::local::Operand;
use super::{Access, Checked, Core, DATA_BLOCK, Local, Unit};
use crate::DType;
use crate::simd::{Rounding, cast};

/// Part of a tensor. `library/values.h` declares the same layout.
#[repr(C)]
pub struct Rows {
    /// The tensor.
    pub tensor: Local,
    /// The number of rows.
    pub rows: u64,
    /// The elements of each.
    pub cols: u64,
    /// The elements from one to the next.
    pub pitch: u64,
    /// The type of the elements.
    pub dtype: DType,
    /// Whether a number is an element's bits, and not its value.
    pub is_raw: bool,
}

/// One element.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cell {
    /// What it holds.
    pub value: f64,
    /// Whether the kernel put that there.
    pub is_written: bool,
}

/// So many elements are converted together.
const CHUNK: usize = 256;

impl Rows {
    /// The type whose values are the numbers.
    fn number_type(&self) -> Checked<DType> {
        Ok(match (self.dtype, self.dtype.size()) {
            (dtype, 8) => return Err(format!("the mock's vector library does not take {dtype}")),
            (DType::F16 | DType::Bf16 | DType::F32, _) if !self.is_raw => self.dtype,
            (DType::I8 | DType::I16 | DType::I32, _) => self.dtype,
            (_, 1) => DType::U8,
            (_, 2) => DType::U16,
            _ => DType::U32,
        })
    }

    fn footprint(&self) -> Checked<Footprint> {
        let Self {
            rows,
            cols,
            pitch,
            dtype,
            ..
        } = *self;
        let step = pitch.saturating_mul(dtype.size() as u64);
        if rows > 1 && (pitch < cols || !step.is_multiple_of(DATA_BLOCK as u64)) {
            return Err(format!(
                "rows of {cols} {dtype} cannot lie {pitch} elements apart; pad each to a multiple \
                 of {DATA_BLOCK} bytes"
            ));
        }
        Ok(Footprint::elements(dtype, cols).repeated(rows, step))
    }
}

/// The bytes of a footprint that has been checked, in runs of at most a [`CHUNK`] of elements.
fn chunks(footprint: Footprint, size: usize) -> impl Iterator<Item = Range<usize>> {
    footprint.runs().flat_map(move |run| {
        let (start, end) = (run.start as usize, run.end as usize);
        (start..end)
            .step_by(CHUNK * size)
            .map(move |at| at..end.min(at + CHUNK * size))
    })
}

impl Core {
    /// # Safety
    /// `numbers` must have room for all of `rows`.
    pub(super) unsafe fn read_rows(&mut self, rows: &Rows, mut numbers: *mut Cell) -> Checked {
        let (memory, size) = (&mut self.memory, rows.dtype.size());
        memory.order.require(Unit::Vector)?;
        let operand = Operand::new("source", rows.dtype, rows.tensor);
        let widen = cast(DType::F64, rows.number_type()?, Rounding::NearestEven);
        let footprint = rows.footprint()?;
        let from = memory.declare(Unit::Vector, Access::Peek, operand, footprint)?;
        if memory.checked && footprint.len > 0 && memory.is_blank(rows.tensor) {
            memory.require_written(Unit::Vector, operand, footprint)?;
        }
        let mut values = [0.0; CHUNK];
        for bytes in chunks(footprint, size) {
            let count = bytes.len() / size;
            // SAFETY: the elements were checked, and the caller has room for them.
            unsafe {
                widen.run(values.as_mut_ptr().cast(), from.add(bytes.start), count);
                for (index, &value) in values[..count].iter().enumerate() {
                    numbers.add(index).write(Cell {
                        value,
                        is_written: true,
                    });
                }
                if memory.lacks(rows.tensor, bytes.clone()) {
                    for (index, at) in bytes.step_by(size).enumerate() {
                        (*numbers.add(index)).is_written =
                            !memory.lacks(rows.tensor, at..at + size);
                    }
                }
                numbers = numbers.add(count);
            }
        }
        Ok(())
    }

    /// With no `numbers`, it leaves the rows arbitrary.
    ///
    /// # Safety
    /// `numbers` must be null, or hold all of `rows`.
    pub(super) unsafe fn write_rows(&mut self, rows: &Rows, mut numbers: *const Cell) -> Checked {
        let (memory, size) = (&mut self.memory, rows.dtype.size());
        memory.order.require(Unit::Vector)?;
        let (role, access) = match numbers.is_null() {
            true => ("scratch buffer", Access::Scratch),
            false => ("destination", Access::Write),
        };
        let operand = Operand::new(role, rows.dtype, rows.tensor);
        let narrow = cast(rows.number_type()?, DType::F64, Rounding::NearestEven);
        let footprint = rows.footprint()?;
        let to = memory.declare(Unit::Vector, access, operand, footprint)?;
        if numbers.is_null() {
            return Ok(());
        }
        let mut values = [0.0; CHUNK];
        for bytes in chunks(footprint, size) {
            // SAFETY: the caller has a number for each element.
            let cells = unsafe { std::slice::from_raw_parts(numbers, bytes.len() / size) };
            let mut is_whole = true;
            for (value, cell) in values.iter_mut().zip(cells) {
                (*value, is_whole) = (cell.value, is_whole & cell.is_written);
            }
            // SAFETY: the elements were checked.
            unsafe { narrow.run(to.add(bytes.start), values.as_ptr().cast(), cells.len()) };
            if memory.checked && !is_whole {
                for (at, _) in bytes.step_by(size).zip(cells).filter(|it| !it.1.is_written) {
                    memory.spoil(rows.tensor, at..at + size, memory.site);
                }
            }
            numbers = numbers.wrapping_add(cells.len());
        }
        Ok(())
    }
}
