//! How the high-level vector library reaches the unified buffer: as rows of plain numbers.
//!
//! The library computes in `f64`, and its accesses count as the vector unit's. A number that was
//! never written passes through it, as a lane does through an instruction.

use half::{bf16, f16};

use super::footprint::Footprint;
use super::local::Operand;
use super::{Access, Checked, Core, DATA_BLOCK, Local, Unit};
use crate::DType;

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

type Codec = (fn(&[u8]) -> f64, fn(f64, &mut [u8]));

macro_rules! codec {
    ($ty:ty, $widen:expr, $narrow:expr) => {
        (
            |bytes| $widen(<$ty>::from_le_bytes(bytes.try_into().expect("one element"))),
            |value, bytes| bytes.copy_from_slice(&<$ty>::to_le_bytes($narrow(value))),
        )
    };
    ($ty:ty) => {
        codec!($ty, f64::from, |value: f64| value.round_ties_even() as $ty)
    };
}

impl Rows {
    fn codec(&self) -> Checked<Codec> {
        Ok(match (self.dtype, self.dtype.size()) {
            (dtype, 8) => return Err(format!("the mock's vector library does not take {dtype}")),
            (DType::F16, _) if !self.is_raw => codec!(f16, f16::to_f64, f16::from_f64),
            (DType::Bf16, _) if !self.is_raw => codec!(bf16, bf16::to_f64, bf16::from_f64),
            (DType::F32, _) if !self.is_raw => codec!(f32, f64::from, |value| value as f32),
            (DType::I8, _) => codec!(i8),
            (DType::I16, _) => codec!(i16),
            (DType::I32, _) => codec!(i32),
            (_, 1) => codec!(u8),
            (_, 2) => codec!(u16),
            _ => codec!(u32),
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

    /// Where each element starts, once the footprint is checked.
    fn places(&self) -> impl Iterator<Item = usize> {
        let starts = (0..self.rows).map(|row| row * self.pitch);
        let elements = starts.flat_map(|start| start..start + self.cols);
        elements.map(|at| at as usize * self.dtype.size())
    }
}

impl Core {
    /// # Safety
    /// `numbers` must have room for all of `rows`.
    pub(super) unsafe fn read_rows(&mut self, rows: &Rows, numbers: *mut Cell) -> Checked {
        let (memory, size) = (&mut self.memory, rows.dtype.size());
        memory.order.require(Unit::Vector)?;
        let (operand, (widen, _)) = (
            Operand::new("source", rows.dtype, rows.tensor),
            rows.codec()?,
        );
        let footprint = rows.footprint()?;
        let from = memory.declare(Unit::Vector, Access::Peek, operand, footprint)?;
        if memory.checked && footprint.len > 0 && memory.is_blank(rows.tensor) {
            memory.require_written(Unit::Vector, operand, footprint)?;
        }
        let has_gaps = memory.lacks(rows.tensor, 0..footprint.end() as usize);
        for (index, at) in rows.places().enumerate() {
            // SAFETY: the element was checked, and the caller has room for it.
            unsafe {
                numbers.add(index).write(Cell {
                    value: widen(std::slice::from_raw_parts(from.add(at), size)),
                    is_written: !(has_gaps && memory.lacks(rows.tensor, at..at + size)),
                });
            }
        }
        Ok(())
    }

    /// With no `numbers`, it leaves the rows arbitrary.
    ///
    /// # Safety
    /// `numbers` must be null, or hold all of `rows`.
    pub(super) unsafe fn write_rows(&mut self, rows: &Rows, numbers: *const Cell) -> Checked {
        let (memory, size) = (&mut self.memory, rows.dtype.size());
        memory.order.require(Unit::Vector)?;
        let (role, access) = match numbers.is_null() {
            true => ("scratch buffer", Access::Scratch),
            false => ("destination", Access::Write),
        };
        let (operand, (_, narrow)) = (Operand::new(role, rows.dtype, rows.tensor), rows.codec()?);
        let to = memory.declare(Unit::Vector, access, operand, rows.footprint()?)?;
        for (index, at) in rows.places().enumerate().filter(|_| !numbers.is_null()) {
            // SAFETY: the element was checked, and the caller has its number.
            let (number, bytes) = unsafe {
                let bytes = std::slice::from_raw_parts_mut(to.add(at), size);
                (*numbers.add(index), bytes)
            };
            narrow(number.value, bytes);
            if memory.checked && !number.is_written {
                memory.spoil(rows.tensor, at..at + size, memory.site);
            }
        }
        Ok(())
    }
}
