//! The ways out of L0C: `Fixpipe` to global memory or L1, or a copy to the unified buffer.

use super::super::check::Use;
use super::super::footprint::Footprint;
use super::super::{
    Access, Checked, Core, DATA_BLOCK, Global, Local, Memory, Unit, atomic, opaque,
};
use super::finish::Conversion;
use super::{LINES, SUMS_LINE, limits, operand, require};
use crate::DType::{self, F16, F32, I32};

/// The strips of a row that are converted together.
const PIECE: usize = 16;

/// One matrix of `FixpipeParamsV220`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Fixpipe {
    /// The first element in global memory.
    pub start: u64,
    /// The rows.
    pub rows: u64,
    /// The elements of each.
    pub cols: u64,
    /// The rows from one strip of the source to the next.
    pub strip_stride: u64,
    /// In global memory: the elements from one row to the next, or else the data blocks from one
    /// strip to the next.
    pub pitch: u64,
    /// `deqScalar`: the scale, and for an 8-bit result its offset and whether it is signed.
    pub quantisation: u64,
    /// Whether the result is rows (ND), and not strips (NZ).
    pub is_nd: bool,
    /// Whether sums below 0 become 0.
    pub relu: bool,
    /// Whether strips of `f32` are split into two of 8 columns.
    pub is_split: bool,
    /// `unitFlag`.
    pub unit_flag: u8,
    /// Unless it is empty, a `quantisation` for each column.
    pub scales: Local,
    /// The destination, if that is not in global memory.
    pub local: Local,
}

/// Where the results of a `Fixpipe` go, in elements.
struct Layout {
    rows: u64,
    cols: u64,
    /// The columns of a strip, of which the last may be narrower. In ND, all of them.
    width: u64,
    /// From one strip to the next. In ND, from one row to the next.
    step: u64,
    is_nd: bool,
}

impl Layout {
    fn new(fix: &Fixpipe, to: DType) -> Checked<Self> {
        let (
            size,
            Fixpipe {
                rows, cols, is_nd, ..
            },
        ) = (to.size() as u64, *fix);
        let unit = if fix.is_split && to == F32 {
            8
        } else {
            LINES as u64
        };
        let (width, step) = match is_nd {
            true => (cols, fix.pitch),
            false => (
                unit.max(DATA_BLOCK as u64 / size),
                fix.pitch * DATA_BLOCK as u64 / size,
            ),
        };
        if !is_nd
            && (cols % unit != 0
                || !fix
                    .start
                    .wrapping_mul(size)
                    .is_multiple_of(DATA_BLOCK as u64))
        {
            return Err(format!(
                "Fixpipe stores NZ in whole, aligned strips of {unit} columns, not {cols} {to}"
            ));
        }
        let (runs, len) = if is_nd {
            (rows, cols)
        } else {
            (cols.div_ceil(width), rows * width)
        };
        if runs > 1 && step < len {
            return Err(format!(
                "runs of {len} elements overlap at a pitch (dstStride) of {step}"
            ));
        }
        Ok(Self {
            rows,
            cols,
            width,
            step,
            is_nd,
        })
    }

    fn place(&self, row: u64, col: u64) -> u64 {
        match self.is_nd {
            true => row * self.step + col,
            false => {
                let (strip, within) = (col >> self.width.ilog2(), col & (self.width - 1));
                strip * self.step + row * self.width.min(self.cols - strip * self.width) + within
            }
        }
    }

    /// Its start, and the number and the length of its runs: of the whole strips, and of the last.
    fn parts(&self) -> impl Iterator<Item = (u64, [u64; 2])> {
        let Self {
            rows,
            cols,
            width,
            step,
            ..
        } = *self;
        let whole = if self.is_nd {
            [rows, cols]
        } else {
            [cols / width, rows * width]
        };
        let parts = [
            (0, whole),
            (cols / width * step, [1, rows * (cols % width)]),
        ];
        parts.into_iter().filter(|part| !part.1.contains(&0))
    }
}

impl Core {
    fn conversion(&mut self, to: DType, from: DType, fix: &Fixpipe) -> Checked<Conversion> {
        let mut conversion = Conversion::new(to, from, fix.relu)?;
        if fix.scales.bytes == 0 {
            conversion.all = fix.quantisation;
            return conversion.check(fix.quantisation).map(|()| conversion);
        }
        let dtype = DType::U64;
        let scales = operand(
            "scales",
            dtype,
            fix.scales,
            &[Memory::L1, Memory::Scales],
            DATA_BLOCK,
        )?;
        let start = (self.memory).declare(
            Unit::Fix,
            Access::Read,
            scales,
            Footprint::elements(dtype, fix.cols),
        )?;
        // SAFETY: they were checked, with their alignment.
        let scales = unsafe { std::slice::from_raw_parts(start.cast::<u64>(), fix.cols as usize) };
        scales.iter().try_for_each(|&it| conversion.check(it))?;
        conversion.each = scales.as_ptr();
        Ok(conversion)
    }

    /// # Safety
    /// `dst` must be valid for its length.
    pub(in crate::aicore) unsafe fn fixpipe(
        &mut self,
        to_type: DType,
        dst: &Global,
        dtype: DType,
        src: Local,
        fix: &Fixpipe,
    ) -> Checked {
        let Fixpipe {
            start,
            rows,
            cols,
            strip_stride,
            pitch,
            is_nd,
            ..
        } = *fix;
        require(
            self.chip,
            "Fixpipe",
            "take results out through a queue at CO2",
        )?;
        self.memory.order.require(Unit::Fix)?;
        limits(
            "Fixpipe",
            &[
                ("mSize", rows, if is_nd { 8192 } else { 65535 }),
                ("nSize", cols, 4095),
                ("srcStride", strip_stride, 65535),
                ("dstStride", pitch, u32::MAX.into()),
            ],
        )?;
        let source = operand("source", dtype, src, &[Memory::L0C], SUMS_LINE)?;
        let conversion = self.conversion(to_type, dtype, fix)?;
        if rows == 0 || cols == 0 {
            return Ok(());
        }
        let (width, line, size) = (LINES as u64, SUMS_LINE as u64, to_type.size() as u64);
        let (layout, is_global) = (Layout::new(fix, to_type)?, fix.local.offset == 0);
        let strip = strip_stride * line;
        let whole = |strips| Footprint::bytes(rows * line).repeated(strips, strip);
        let all = whole(cols.div_ceil(width));
        self.memory.await_sums(Unit::Fix, fix.unit_flag, src, all)?;
        let from = self.memory.declare(Unit::Fix, Access::Peek, source, all)?;
        self.memory.pass_sums(Unit::Fix, fix.unit_flag, src, all);

        let (mut to, mut op) = (
            dst.address.wrapping_add(start.wrapping_mul(size) as usize),
            None,
        );
        if is_global {
            let ragged = Footprint::elements(dtype, cols % width)
                .at(cols / width * strip)
                .repeated(rows, line);
            for part in [whole(cols / width), ragged]
                .into_iter()
                .filter(|part| part.len > 0)
            {
                self.memory.require_written(Unit::Fix, source, part)?;
            }
            op = self
                .atomic
                .map(|mode| atomic::check(mode, to_type, dst))
                .transpose()?;
        }
        for (first, shape @ [count, len]) in layout.parts() {
            if is_global {
                let global =
                    dst.matrix(to_type, start.saturating_add(first), shape, layout.step)?;
                self.declare_copy(
                    (Unit::Fix, op.map_or(Use::Write, Use::Atomic)),
                    dst,
                    to_type,
                    global,
                )?;
            } else {
                let destination =
                    operand("destination", to_type, fix.local, &[Memory::L1], DATA_BLOCK)?;
                let part = Footprint::bytes(len * size)
                    .at(first * size)
                    .repeated(count, layout.step * size);
                to = self
                    .memory
                    .declare(Unit::Fix, Access::Write, destination, part)?;
            }
        }

        // In L1, sums that were never written are no fault until they are used.
        let has_gaps = !is_global && self.memory.lacks(src, 0..all.end() as usize);
        let mut piece = [[0.0; LINES]; PIECE];
        // A piece has whole strips of the destination, and in ND is part of one.
        let run = layout.width.min((PIECE * LINES) as u64) as usize;
        let source_of =
            |row: u64, col: u64| (col / width * strip + row * line + col % width * 4) as usize;
        for row in 0..rows {
            for first in (0..cols).step_by(PIECE * LINES) {
                let count = (PIECE * LINES).min((cols - first) as usize);
                // SAFETY: both sides and the scales were checked, with their alignment.
                unsafe {
                    for (index, sums) in piece[..count.div_ceil(LINES)].iter_mut().enumerate() {
                        *sums = *from
                            .add(source_of(row, first) + index * strip as usize)
                            .cast();
                    }
                    conversion.apply(&mut piece.as_flattened_mut()[..count], first as usize);
                    for at in (0..count).step_by(run) {
                        let to = to.add((layout.place(row, first + at as u64) * size) as usize);
                        let results = piece.as_ptr().cast::<u8>().add(at * size as usize);
                        let len = run.min(count - at) * size as usize;
                        match op {
                            None => opaque::copy(to, results, len),
                            Some(op) => atomic::combine(op, to_type, to, results, len),
                        }
                    }
                }
            }
            // So many columns lie together on both sides.
            let together = LINES.min(run);
            for col in (0..cols).step_by(together).take_while(|_| has_gaps) {
                let (first, count) = (source_of(row, col), together.min((cols - col) as usize));
                let at = (layout.place(row, col) * size) as usize;
                let place = |byte: usize| at + (byte - first) / 4 * size as usize;
                for (gap, origin) in Vec::from_iter(self.memory.gaps(src, first..first + count * 4))
                {
                    self.memory
                        .spoil(fix.local, place(gap.start)..place(gap.end), origin);
                }
            }
        }
        Ok(())
    }

    /// Copies whole `fractals` of sums to the unified buffer, as the vector unit of a chip with no
    /// Fixpipe does.
    pub(in crate::aicore) fn move_sums(
        &mut self,
        to_type: DType,
        dst: Local,
        dtype: DType,
        src: Local,
        fractals: u64,
        relu: bool,
    ) -> Checked {
        if self.chip.has("Fixpipe") {
            return Err(format!(
                "the {} takes sums out of L0C only by Fixpipe",
                self.chip.model()
            ));
        }
        if !matches!((dtype, to_type), (F32, F32 | F16) | (I32, I32)) {
            return Err(format!(
                "sums of {dtype} cannot go to CO2 as {to_type}; move them as they are, and cast them there"
            ));
        }
        let source = operand("source", dtype, src, &[Memory::L0C], LINES * SUMS_LINE)?;
        let destination = operand("destination", to_type, dst, &[Memory::Ub], DATA_BLOCK)?;
        let (conversion, len) = (Conversion::new(to_type, dtype, relu)?, LINES * LINES);
        let count = fractals.saturating_mul(len as u64);
        let from = self.memory.declare_in_cube(
            Unit::Vector,
            Access::Lanes,
            source,
            Footprint::elements(dtype, count),
        )?;
        let to = self.memory.declare(
            Unit::Vector,
            Access::Write,
            destination,
            Footprint::elements(to_type, count),
        )?;
        for index in 0..fractals as usize {
            let bytes = len * to_type.size();
            // SAFETY: both were checked, with their alignment.
            unsafe {
                let mut sums = *from.cast::<[f32; LINES * LINES]>().add(index);
                conversion.apply(&mut sums, 0);
                to.add(index * bytes)
                    .copy_from_nonoverlapping(sums.as_ptr().cast(), bytes);
            }
        }
        Ok(())
    }
}
