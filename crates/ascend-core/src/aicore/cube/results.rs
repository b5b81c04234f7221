//! The ways out of L0C: `Fixpipe` to global memory, or a copy to the unified buffer.

use super::super::check::Use;
use super::super::footprint::Footprint;
use super::super::{
    Access, Checked, Core, DATA_BLOCK, Global, Local, Memory, Unit, atomic, opaque,
};
use super::{LINES, SUMS_LINE, limits, operand, require};
use crate::DType::{self, Bf16, F16, F32, I8, I32, U8};
use crate::simd::{self, Cast, Rounding};

/// The strips of a row that are converted together.
const PIECE: usize = 16;

/// One matrix of `FixpipeParamsV220`.
#[derive(Clone, Copy, Debug)]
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
}

/// What happens to sums on their way out.
struct Conversion {
    from: DType,
    relu: bool,
    scale: Option<f32>,
    /// For a result of 8 bits.
    offset: Option<f32>,
    cast: Cast,
}

impl Conversion {
    fn new(to: DType, from: DType, relu: bool, quantisation: u64) -> Checked<Self> {
        let is_scaled = match (from, to) {
            (F32, F32 | F16 | Bf16) | (I32, I32) => false,
            (F32, I8 | U8) | (I32, F16 | I8 | U8) => true,
            _ => {
                return Err(format!(
                    "sums of {from} cannot be stored as {to}; store them as they are, and cast on the vector unit"
                ));
            }
        };
        // The hardware keeps 10 bits of the scale's fraction, and 9 of the offset.
        let scale = f32::from_bits(quantisation as u32 & !0x1fff);
        let offset = (((quantisation >> 37) as i16) << 7) >> 7;
        if is_scaled && !(scale.is_normal() || scale == 0.0) {
            return Err(format!("a scale is a normal number, not {scale}"));
        }
        if is_scaled && quantisation >> 36 & 1 != 0 {
            return Err("the mock has no shift before the scale (bit 36 of deqScalar); fold it into the scale".into());
        }
        if to.size() == 1 && (quantisation >> 46 & 1 != 0) != (to == I8) {
            return Err(format!(
                "bit 46 of deqScalar says whether the result is signed, and does not agree with {to}"
            ));
        }
        Ok(Self {
            from,
            relu,
            scale: is_scaled.then_some(scale),
            offset: (to.size() == 1).then_some(offset.into()),
            cast: simd::cast(
                to,
                if is_scaled { F32 } else { from },
                Rounding::NearestEven,
            ),
        })
    }

    /// Leaves the results at the start of `sums`.
    fn apply(&self, sums: &mut [f32]) {
        simd::vectorized(
            #[inline(always)]
            || {
                if self.relu {
                    let is_negative =
                        |sum: f32| sum.is_sign_negative() && (self.from == I32 || !sum.is_nan());
                    sums.iter_mut()
                        .for_each(|sum| *sum = if is_negative(*sum) { 0.0 } else { *sum });
                }
                if let Some(scale) = self.scale {
                    let value = |sum: f32| {
                        if self.from == I32 {
                            sum.to_bits() as i32 as f32
                        } else {
                            sum
                        }
                    };
                    sums.iter_mut().for_each(|sum| *sum = value(*sum) * scale);
                }
                if let Some(offset) = self.offset {
                    sums.iter_mut()
                        .for_each(|sum| *sum = sum.clamp(-256.0, 255.0).round_ties_even() + offset);
                }
            },
        );
        let start = sums.as_mut_ptr().cast();
        // SAFETY: no result is wider than a sum.
        unsafe { self.cast.run(start, start, sums.len()) };
    }
}

impl Core {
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
        let conversion = Conversion::new(to_type, dtype, fix.relu, fix.quantisation)?;
        if rows == 0 || cols == 0 {
            return Ok(());
        }
        let (width, line, size) = (LINES as u64, SUMS_LINE as u64, to_type.size() as u64);
        let strips = cols.div_ceil(width);
        if !is_nd
            && (cols % width != 0
                || size == 1
                || !start.wrapping_mul(size).is_multiple_of(DATA_BLOCK as u64))
        {
            return Err(format!(
                "Fixpipe stores NZ in whole, aligned strips of {width} columns of 16 or 32 bits, not {cols} {to_type}"
            ));
        }
        // NZ is as a matrix whose rows are the strips.
        let (shape, step) = match is_nd {
            true => ([rows, cols], pitch),
            false => ([strips, rows * width], pitch * DATA_BLOCK as u64 / size),
        };
        if shape[0] > 1 && step < shape[1] {
            return Err(format!(
                "runs of {} elements overlap at a pitch (dstStride) of {step}",
                shape[1]
            ));
        }
        let global = dst.matrix(to_type, start, shape, step)?;

        let strip = strip_stride * line;
        let whole = |strips| Footprint::bytes(rows * line).repeated(strips, strip);
        let from = self
            .memory
            .declare(Unit::Fix, Access::Peek, source, whole(strips))?;
        let ragged = Footprint::elements(dtype, cols % width)
            .at(cols / width * strip)
            .repeated(rows, line);
        for part in [whole(cols / width), ragged]
            .into_iter()
            .filter(|part| part.len > 0)
        {
            self.memory.require_written(Unit::Fix, source, part)?;
        }
        let op = self
            .atomic
            .map(|mode| atomic::check(mode, to_type, dst))
            .transpose()?;
        self.declare_copy(
            (Unit::Fix, op.map_or(Use::Write, Use::Atomic)),
            dst,
            to_type,
            global,
        )?;

        let mut piece = [[0.0; LINES]; PIECE];
        let together = if is_nd { PIECE } else { 1 };
        for row in 0..rows {
            for first in (0..strips).step_by(together) {
                let count = (cols - first * width).min(together as u64 * width) as usize;
                let at = if is_nd {
                    row * step + first * width
                } else {
                    first * step + row * width
                };
                // SAFETY: both sides were checked, with their alignment.
                unsafe {
                    for (index, sums) in (first..).zip(&mut piece[..count.div_ceil(LINES)]) {
                        *sums = *from.add((index * strip + row * line) as usize).cast();
                    }
                    conversion.apply(&mut piece.as_flattened_mut()[..count]);
                    let (to, len) = (
                        dst.address.add(((start + at) * size) as usize),
                        count * size as usize,
                    );
                    match op {
                        None => opaque::copy(to, piece.as_ptr().cast(), len),
                        Some(op) => atomic::combine(op, to_type, to, piece.as_ptr().cast(), len),
                    }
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
        let (conversion, len) = (Conversion::new(to_type, dtype, relu, 0)?, LINES * LINES);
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
                conversion.apply(&mut sums);
                to.add(index * bytes)
                    .copy_from_nonoverlapping(sums.as_ptr().cast(), bytes);
            }
        }
        Ok(())
    }
}
