//! `LoadData`: whole fractals from L1 to L0A and L0B, and a bias to its table.

use super::super::footprint::Footprint;
use super::super::{Access, Checked, Core, DATA_BLOCK, Local, Memory, Unit};
use super::{FRACTAL, LINES, SUMS_LINE, limits, operand, require, runs};
use crate::DType;
use crate::simd::{self, Rounding};

/// What a load does to each run that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Transpose {
    /// Nothing. A run is one fractal.
    No,
    /// `LoadData` with `ifTranspose`, for 16-bit types.
    Fractals,
    /// `LoadDataWithTranspose`. A run is a square: two fractals, unless the type has 16 bits.
    Squares,
}

/// `LoadData2DParams`, or `LoadData2dTransposeParams`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FractalLoad {
    /// The source's first run.
    pub first: u64,
    /// The number of runs.
    pub repeats: u64,
    /// The runs from the start of one in the source to that of the next.
    pub stride: u64,
    /// The fractals in the destination between the first ones of two runs.
    pub gap: u64,
    /// The fractals in the destination between the two of one run.
    pub fractal_gap: u64,
    /// What it does to each.
    pub transpose: Transpose,
}

/// The fewest fractals that have as many rows as columns.
#[derive(Clone, Copy)]
struct Square {
    size: usize,
    side: usize,
}

impl Square {
    /// Where an element is, if the square's second fractal lies `second` bytes after its first.
    fn place(self, row: usize, col: usize, second: usize) -> usize {
        let at = col * self.size;
        (row / LINES + at / DATA_BLOCK) * second + row % LINES * DATA_BLOCK + at % DATA_BLOCK
    }

    /// The row and the column of a byte, where the fractals follow each other.
    fn element(self, at: usize) -> (usize, usize) {
        let (row, col) = (at / DATA_BLOCK, at % DATA_BLOCK / self.size);
        match self.size {
            4 => (row % LINES, col + row / LINES * DATA_BLOCK / 4),
            _ => (row, col),
        }
    }

    /// # Safety
    /// Both must be valid for a square, that at `to` with its fractals `second` bytes apart.
    unsafe fn transpose(self, to: *mut u8, second: usize, from: *mut u8) {
        let per_line = DATA_BLOCK / self.size;
        let tile = per_line.min(LINES);
        for row in (0..self.side).step_by(tile) {
            for col in (0..self.side).step_by(tile) {
                let to = (to.wrapping_add(self.place(col, row, second)), [per_line, 1]);
                let from = (
                    from.wrapping_add(self.place(row, col, FRACTAL)),
                    [1, per_line],
                );
                // SAFETY: the caller's promise. A tile lies in one fractal.
                unsafe { simd::copy(to, from, [tile; 2], self.size) };
            }
        }
    }
}

impl Core {
    pub(in crate::aicore) fn load_data(
        &mut self,
        dtype: DType,
        dst: Local,
        src: Local,
        load: &FractalLoad,
    ) -> Checked {
        let FractalLoad {
            first,
            repeats,
            stride,
            gap,
            fractal_gap,
            transpose,
        } = *load;
        self.memory.order.require(Unit::Mte1)?;
        limits(
            "LoadData",
            &[
                ("startIndex", first, 65535),
                ("repeatTimes", repeats, 255),
                ("srcStride", stride, 65535),
                ("dstGap", gap, 65535),
                ("dstFracGap", fractal_gap, 65535),
            ],
        )?;
        let source = operand("source", dtype, src, &[Memory::L1], DATA_BLOCK)?;
        let destination = operand(
            "destination",
            dtype,
            dst,
            &[Memory::L0A, Memory::L0B],
            FRACTAL,
        )?;
        let parts = self.fractals_per_run(dtype, dst, load)?;
        let fractal = FRACTAL as u64;
        let (run, step, second) = (
            parts * fractal,
            (gap + 1) * fractal,
            (fractal_gap + 1) * fractal,
        );
        if parts > 1 && second.is_multiple_of(step) && second / step < repeats {
            return Err(format!(
                "with a dstGap of {gap} and a dstFracGap of {fractal_gap}, two transposed fractals go to one place"
            ));
        }
        let read = Footprint::bytes(run)
            .at(first * run)
            .repeated(repeats, stride * run);
        let written = Footprint::bytes(fractal)
            .repeated(parts, second)
            .repeated(repeats, step);
        let memory = &mut self.memory;
        let access = match transpose == Transpose::No || (memory.checked && memory.is_blank(src)) {
            true => Access::Lanes,
            false => Access::Peek,
        };
        let from = memory.declare(Unit::Mte1, access, source, read)?;
        let to = memory.declare(Unit::Mte1, Access::Write, destination, written)?;

        let size = dtype.size();
        let square = Square {
            size,
            side: LINES.max(DATA_BLOCK / size),
        };
        for repeat in 0..repeats {
            let [from_at, to_at, run, second] =
                [(first + repeat * stride) * run, repeat * step, run, second].map(|at| at as usize);
            let (to, from) = (to.wrapping_add(to_at), from.wrapping_add(from_at));
            if transpose == Transpose::No {
                // SAFETY: both were checked, and lie in different memories.
                unsafe { to.copy_from_nonoverlapping(from, FRACTAL) };
                continue;
            }
            // SAFETY: as above.
            unsafe { square.transpose(to, second, from) };
            if memory.lacks(src, from_at..from_at + run) {
                let mut marks = vec![None; run / size];
                for (gap, origin) in memory.gaps(src, from_at..from_at + run) {
                    for at in gap.step_by(size) {
                        let (row, col) = square.element(at - from_at);
                        marks[square.place(col, row, FRACTAL) / size] = Some(origin);
                    }
                }
                for (part, marks) in marks.chunks(FRACTAL / size).enumerate() {
                    let at = |element: usize| to_at + part * second + element * size;
                    runs(marks).for_each(|(run, origin)| {
                        memory.spoil(dst, at(run.start)..at(run.end), origin)
                    });
                }
            }
        }
        Ok(())
    }

    /// Refuses a transposition that the chip lacks.
    fn fractals_per_run(&self, dtype: DType, dst: Local, load: &FractalLoad) -> Checked<u64> {
        match (load.transpose, dtype.size()) {
            (_, 8) => Err(format!("LoadData does not take {dtype}")),
            (Transpose::No, _) | (Transpose::Fractals, 2) => Ok(1),
            (Transpose::Fractals, _) => Err(format!(
                "LoadData transposes only 16-bit types; use LoadDataWithTranspose for {dtype}"
            )),
            (Transpose::Squares, size) => {
                require(
                    self.chip,
                    "LoadDataWithTranspose",
                    "keep the right operand transposed, and use `load_transposed`",
                )?;
                if self.chip.has_nz_left_operand && dst.memory() == Memory::L0A {
                    return Err(format!(
                        "the {} has LoadDataWithTranspose only to L0B",
                        self.chip.model()
                    ));
                }
                Ok(if size == 2 { 1 } else { 2 })
            }
        }
    }

    /// Fills `repeats` runs of `blocks`, `gap` apart. A block is a data block in L1, and else a fractal.
    pub(in crate::aicore) fn fill_fractals(
        &mut self,
        dtype: DType,
        dst: Local,
        runs: [u16; 3],
        value: &[u8; 8],
    ) -> Checked {
        let (unit, block) = dst.memory().filler();
        let destination = operand(
            "destination",
            dtype,
            dst,
            &[Memory::L1, Memory::L0A, Memory::L0B],
            block,
        )?;
        let ([repeats, blocks, gap], block) = (runs.map(u64::from), block as u64);
        let footprint = Footprint::bytes(blocks * block).repeated(repeats, (blocks + gap) * block);
        let to = self
            .memory
            .declare(unit, Access::Write, destination, footprint)?;
        for run in footprint.runs().filter(|run| !run.is_empty()) {
            let count = footprint.len as usize / dtype.size();
            // SAFETY: the run was checked.
            unsafe { simd::fill(to.add(run.start as usize), &value[..dtype.size()], count) };
        }
        Ok(())
    }

    /// Copies `count` scales to the Fixpipe's buffer.
    fn load_scales(&mut self, dst: Local, src: Local, count: u64) -> Checked {
        let (dtype, memory) = (DType::U64, &mut self.memory);
        let source = operand("source", dtype, src, &[Memory::L1], DATA_BLOCK)?;
        let destination = operand("destination", dtype, dst, &[Memory::Scales], 2 * SUMS_LINE)?;
        let footprint = Footprint::elements(dtype, count);
        let from = memory.declare(Unit::Fix, Access::Lanes, source, footprint)?;
        let to = memory.declare(Unit::Fix, Access::Write, destination, footprint)?;
        // SAFETY: both were checked, and lie in different memories.
        unsafe { to.copy_from_nonoverlapping(from, footprint.len as usize) };
        Ok(())
    }

    /// Copies `count` elements to the bias table, and widens those of 16 bits; or else scales.
    pub(in crate::aicore) fn load_bias(
        &mut self,
        to_type: DType,
        dst: Local,
        dtype: DType,
        src: Local,
        count: u64,
    ) -> Checked {
        use DType::*;
        if dst.memory() == Memory::Scales && dtype.size() == 8 {
            return self.load_scales(dst, src, count);
        }
        let source = operand("source", dtype, src, &[Memory::L1], DATA_BLOCK)?;
        let destination = operand("destination", to_type, dst, &[Memory::BiasTable], SUMS_LINE)?;
        if !matches!((dtype, to_type), (F32 | F16, F32) | (I32, I32)) {
            return Err(format!(
                "the bias table takes f32 from f32 or f16, and i32; not {to_type} from {dtype}"
            ));
        }
        let read = Footprint::elements(dtype, count);
        if !read.len.is_multiple_of(SUMS_LINE as u64) {
            return Err(format!(
                "a bias moves in units of {SUMS_LINE} bytes, so a card would silently cut these {} short; round the count up",
                read.len
            ));
        }
        let from = self
            .memory
            .declare(Unit::Mte1, Access::Lanes, source, read)?;
        let to = self.memory.declare(
            Unit::Mte1,
            Access::Write,
            destination,
            Footprint::elements(to_type, count),
        )?;
        // SAFETY: both were checked, and lie in different memories.
        unsafe { simd::cast(to_type, dtype, Rounding::NearestEven).run(to, from, count as usize) };
        Ok(())
    }
}
