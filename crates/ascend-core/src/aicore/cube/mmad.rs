//! `Mmad`: the product of L0A and L0B, into L0C.

use std::ops::Range;

use super::super::footprint::Footprint;
use super::super::local::{Operand, UnifiedBuffer};
use super::super::{Access, Checked, Core, DATA_BLOCK, Local, Memory, Site, Unit};
use super::{FRACTAL, LINES, SUMS_LINE, limits, operand, runs, sparse};
use crate::DType;
use crate::simd::fractal::{self, FractalProduct, Fractals};

/// A product of fewer whole fractals than this may still be running when the next reads its sums.
const SELF_ORDERING: usize = 10;
/// The multiplications that count as one step.
const STEP_PRODUCTS: usize = 256;

/// What a product is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Start {
    /// Nothing.
    Zero,
    /// What the destination holds.
    Sums,
    /// One row of the bias table, in each row.
    Bias,
}

/// `MmadParams`, with the operands.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Mmad {
    /// The sums, in L0C.
    pub c: Local,
    /// The left operand, in L0A.
    pub a: Local,
    /// The right operand, in L0B.
    pub b: Local,
    /// For [`Start::Bias`].
    pub bias: Local,
    /// The rows of `a`. One row is read as plain elements, and not from fractals.
    pub m: u64,
    /// The columns of `b`.
    pub n: u64,
    /// The columns of `a`, and the rows of `b`.
    pub k: u64,
    /// The element types of `c`, `a` and `b`.
    pub dtypes: [DType; 3],
    /// What the product is added to.
    pub start: Start,
    /// Whether the rows of `a` take an even number of fractals of `f32`.
    pub is_k_aligned: bool,
    /// `unitFlag`.
    pub unit_flag: u8,
    /// Whether `b` has only two values of each four, as `LoadDataWithSparse` leaves it.
    pub is_sparse: bool,
}

/// An operand's lines: the rows of the left one, or the columns of the right one.
struct Lines<'a> {
    operand: Operand<'a>,
    count: usize,
    /// The bytes of each.
    len: usize,
    /// As in [`Fractals`].
    line_step: usize,
    depth_step: usize,
    /// The bytes from its start to its end.
    extent: usize,
}

impl Lines<'_> {
    fn declare(&self, memory: &mut UnifiedBuffer) -> Checked<Fractals> {
        let footprint = Footprint::bytes(self.extent as u64);
        let start = memory.declare(Unit::Cube, Access::Peek, self.operand, footprint)?;
        Ok(Fractals {
            start,
            line_step: self.line_step,
            depth_step: self.depth_step,
        })
    }

    /// For each line that has unwritten bytes, the line of code that first read them. It is empty if
    /// there are none, and a fault if no line that the product asks for is whole.
    fn missing(&self, memory: &UnifiedBuffer, advice: &str) -> Checked<Vec<Option<Site>>> {
        let tensor = self.operand.tensor;
        if !memory.lacks(tensor, 0..self.extent) {
            return Ok(Vec::new());
        }
        let mut marks = vec![None; self.count.next_multiple_of(LINES)];
        for (group, marks) in marks.chunks_mut(LINES).enumerate() {
            for part in 0..self.len.div_ceil(DATA_BLOCK) {
                let start = group * self.line_step + part * self.depth_step;
                let used = DATA_BLOCK.min(self.len - part * DATA_BLOCK);
                for (gap, origin) in memory.gaps(tensor, start..self.extent.min(start + FRACTAL)) {
                    let (from, to) = (gap.start - start, gap.end - start);
                    let first = from / DATA_BLOCK + usize::from(from % DATA_BLOCK >= used);
                    marks[first..to.div_ceil(DATA_BLOCK)].fill(Some(origin));
                }
            }
        }
        if marks[..self.count].iter().any(Option::is_none) {
            return Ok(marks);
        }
        Err(format!(
            "this Mmad reads elements of the {} that were never written; {advice}",
            self.operand.role
        ))
    }
}

impl Core {
    pub(in crate::aicore) fn mmad(&mut self, mmad: &Mmad) -> Checked {
        self.memory.order.require(Unit::Cube)?;
        limits(
            "Mmad",
            &[
                ("m", mmad.m, 4095),
                ("n", mmad.n, 4095),
                ("k", mmad.k, 4095),
            ],
        )?;
        let [sum_type, dtype, _] = self.product_types(mmad.dtypes)?;
        let [m, n, k] = [mmad.m, mmad.n, mmad.k].map(|len| len as usize);
        let sums = operand(
            "destination",
            sum_type,
            mmad.c,
            &[Memory::L0C],
            LINES * SUMS_LINE,
        )?;
        let [left, right] = self.factors(mmad)?;
        if m * n * k == 0 {
            return Ok(());
        }
        let (memory, strips) = (&mut self.memory, n.div_ceil(LINES));
        let (a, mut b) = (left.declare(memory)?, right.declare(memory)?);
        let dense;
        if mmad.is_sparse {
            // SAFETY: it has just been checked.
            let values = unsafe { std::slice::from_raw_parts(b.start, right.extent) };
            dense = sparse::expand(values, mmad.b, n, &memory.cube.indices)?;
            b.start = dense.as_ptr();
        }
        let advice = "load it first, and give the product the sizes that were loaded";
        let rows = match m {
            1 => left.missing(
                memory,
                "with m = 1 it reads one plain row, not fractals (GEMV); load it so, or make m 2",
            )?,
            _ => left.missing(memory, advice)?,
        };
        let mut cols = right.missing(memory, advice)?;

        let strip = m.next_multiple_of(LINES) * SUMS_LINE;
        let footprint =
            Footprint::bytes((m * SUMS_LINE) as u64).repeated(strips as u64, strip as u64);
        memory.await_sums(Unit::Cube, mmad.unit_flag, mmad.c, footprint)?;
        let mut earlier = Vec::new();
        let mut bias = None;
        match mmad.start {
            Start::Zero => {}
            Start::Sums => {
                earlier = memory.earlier_sums(sums, footprint, (m / LINES) * (n / LINES))?
            }
            Start::Bias => bias = Some(memory.bias(sum_type, mmad.bias, strips, &mut cols)?),
        }
        let c = memory.declare(Unit::Cube, Access::Write, sums, footprint)?;
        memory.pass_sums(Unit::Cube, mmad.unit_flag, mmad.c, footprint);
        earlier
            .into_iter()
            .for_each(|(bytes, origin)| memory.spoil(mmad.c, bytes, origin));
        memory.spoil_sums(mmad.c, [m, strips], &rows, &cols);
        memory.steps += (m * n * k / STEP_PRODUCTS) as u64;

        // SAFETY: all operands were checked, with their alignment, and lie in different memories.
        unsafe {
            if let Some(bias) = bias {
                for (index, row) in
                    (0..strips).flat_map(|index| (0..m).map(move |row| (index, row)))
                {
                    c.add(index * strip + row * SUMS_LINE)
                        .copy_from_nonoverlapping(bias.add(index * SUMS_LINE), SUMS_LINE);
                }
            }
            let product = FractalProduct {
                dtype,
                a,
                b,
                c: c.cast(),
                strip_step: strip / sum_type.size(),
                rows: m,
                strips,
                depth: k,
                accumulate: mmad.start != Start::Zero,
            };
            fractal::multiply(&mut memory.cube.room, &product);
        }
        Ok(())
    }

    fn product_types(&self, dtypes @ [c, a, b]: [DType; 3]) -> Checked<[DType; 3]> {
        let sum_type = if a == DType::I8 {
            DType::I32
        } else {
            DType::F32
        };
        if a == b && c == sum_type && self.chip.cube_types.contains(&a) {
            return Ok(dtypes);
        }
        let taken =
            Vec::from_iter(self.chip.cube_types.iter().map(|dtype| dtype.name())).join(", ");
        Err(format!(
            "the {} has no Mmad of {a} by {b} into {c}; it multiplies two of {taken}, floats into f32 and i8 into i32",
            self.chip.model()
        ))
    }

    /// The left operand is Zz, or Nz on some chips. The right one is Zn.
    fn factors(&self, mmad: &Mmad) -> Checked<[Lines<'static>; 2]> {
        let dtype = mmad.dtypes[1];
        let (m, n, len) = (
            mmad.m as usize,
            mmad.n as usize,
            mmad.k as usize * dtype.size(),
        );
        let parts = len.div_ceil(DATA_BLOCK);
        let by_depth = |operand, count: usize, len: usize| {
            let depth_step = count.div_ceil(LINES) * FRACTAL;
            Lines {
                operand,
                count,
                len,
                line_step: FRACTAL,
                depth_step,
                extent: len.div_ceil(DATA_BLOCK) * depth_step,
            }
        };
        let mut left = by_depth(
            operand("left operand", dtype, mmad.a, &[Memory::L0A], FRACTAL)?,
            m,
            len,
        );
        if m == 1 {
            (left.depth_step, left.extent) = (DATA_BLOCK, parts * DATA_BLOCK);
        } else if !self.chip.has_nz_left_operand {
            let kept =
                parts.next_multiple_of(1 + usize::from(mmad.is_k_aligned && dtype == DType::F32));
            (left.line_step, left.depth_step) = (kept * FRACTAL, FRACTAL);
            left.extent = m.div_ceil(LINES) * left.line_step;
        }
        Ok([
            left,
            by_depth(
                operand("right operand", dtype, mmad.b, &[Memory::L0B], FRACTAL)?,
                n,
                if mmad.is_sparse { len.div_ceil(2) } else { len },
            ),
        ])
    }
}

impl UnifiedBuffer {
    /// Declares the read of sums of so many whole `fractals`, and gives their unwritten parts.
    fn earlier_sums(
        &mut self,
        sums: Operand<'_>,
        footprint: Footprint,
        fractals: usize,
    ) -> Checked<Vec<(Range<usize>, Site)>> {
        if fractals < SELF_ORDERING {
            self.declare(Unit::Cube, Access::Peek, sums, footprint)?;
        }
        let end = sums.holds(footprint)? as usize;
        if !self.lacks(sums.tensor, 0..end) {
            return Ok(Vec::new());
        }
        if self.is_blank(sums.tensor) {
            return Err("this Mmad adds to sums that were never written; start them with `mmad` (cmatrixInitVal)".into());
        }
        let runs = footprint
            .runs()
            .map(|run| run.start as usize..run.end as usize);
        Ok(runs.flat_map(|run| self.gaps(sums.tensor, run)).collect())
    }

    /// Declares the read of a bias, and marks the columns for which it has nothing.
    fn bias(
        &mut self,
        dtype: DType,
        bias: Local,
        strips: usize,
        cols: &mut Vec<Option<Site>>,
    ) -> Checked<*mut u8> {
        let (operand, len) = (
            operand("bias", dtype, bias, &[Memory::BiasTable], SUMS_LINE)?,
            strips * SUMS_LINE,
        );
        let start = self.declare(
            Unit::Cube,
            Access::Peek,
            operand,
            Footprint::bytes(len as u64),
        )?;
        self.require_written(Unit::Cube, operand, Footprint::elements(dtype, 1))?;
        if self.lacks(bias, 0..len) {
            cols.resize(strips * LINES, None);
            for (gap, origin) in self.gaps(bias, 0..len) {
                cols[gap.start / dtype.size()..gap.end.div_ceil(dtype.size())].fill(Some(origin));
            }
        }
        Ok(start)
    }

    /// Counts the sums in these rows and columns as unwritten.
    fn spoil_sums(
        &mut self,
        sums: Local,
        [m, strips]: [usize; 2],
        rows: &[Option<Site>],
        cols: &[Option<Site>],
    ) {
        let size = SUMS_LINE / LINES;
        let place =
            |strip: usize, row: usize| (strip * m.next_multiple_of(LINES) + row) * SUMS_LINE;
        for (rows, origin) in runs(&rows[..m.min(rows.len())]) {
            (0..strips).for_each(|strip| {
                self.spoil(
                    sums,
                    place(strip, rows.start)..place(strip, rows.end),
                    origin,
                )
            });
        }
        for (strip, marks) in cols.chunks(LINES).enumerate() {
            for (cols, origin) in runs(marks) {
                for at in (0..m).map(|row| place(strip, row)) {
                    self.spoil(sums, at + cols.start * size..at + cols.end * size, origin);
                }
            }
        }
    }
}
