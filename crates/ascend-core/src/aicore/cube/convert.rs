//! Copies that convert between rows in global memory (ND) and fractals (NZ).

use super::super::check::Use;
use super::super::footprint::Footprint;
use super::super::{
    Access, Bursts, Checked, Core, DATA_BLOCK, Event, Global, Local, Memory, Unit, opaque,
};
use super::{LINES, limits, operand, require};
use crate::DType;

const BLOCK: u64 = DATA_BLOCK as u64;
/// A chip with no Fixpipe converts in so many bytes at the top of its unified buffer.
const SCRATCH: usize = 8 << 10;
/// The data blocks of a row that are fetched together.
const PIECE: usize = 16;

/// One matrix of `Nd2NzParams`. Each 32 bytes of a row go to a strip of their own, and zeros fill up
/// the last.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NdToNz {
    /// The first element in global memory.
    pub start: u64,
    /// The rows.
    pub rows: u64,
    /// The elements of each.
    pub cols: u64,
    /// The elements from one row to the next.
    pub pitch: u64,
    /// The data blocks from one strip to the next.
    pub strip_stride: u64,
    /// The data blocks from one row of a strip to the next.
    pub row_stride: u64,
}

/// One matrix of `Nz2NdParamsFull`, whose strips have 16 columns.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NzToNd {
    /// The first element in global memory.
    pub start: u64,
    /// The rows.
    pub rows: u64,
    /// The elements of each.
    pub cols: u64,
    /// The elements from one row to the next.
    pub pitch: u64,
    /// The rows from one strip to the next.
    pub strip_stride: u64,
}

impl Global {
    /// The bytes of `rows` runs of `cols` elements, which it must have. Nothing but `start` is huge.
    pub(super) fn matrix(
        &self,
        dtype: DType,
        start: u64,
        [rows, cols]: [u64; 2],
        pitch: u64,
    ) -> Checked<Footprint> {
        self.holds(
            dtype,
            start,
            start.saturating_add((rows - 1) * pitch + cols),
        )?;
        let size = dtype.size() as u64;
        Ok(Footprint::bytes(cols * size)
            .at(start * size)
            .repeated(rows, pitch * size))
    }
}

impl Core {
    /// # Safety
    /// `src` must be valid for its length.
    pub(in crate::aicore) unsafe fn nd_to_nz(
        &mut self,
        dtype: DType,
        dst: Local,
        src: &Global,
        copy: &NdToNz,
    ) -> Checked {
        let NdToNz {
            start,
            rows,
            cols,
            pitch,
            strip_stride,
            row_stride,
        } = *copy;
        require(
            self.chip,
            "Nd2NzParams",
            "keep the matrix in NZ in global memory, and use `load_nz`",
        )?;
        let name = "a copy from ND to NZ";
        limits(
            name,
            &[
                ("nValue", rows, 16384),
                ("dValue", cols, 65535),
                ("srcDValue", pitch, 65535),
                ("dstNzC0Stride", strip_stride, 16384),
                ("dstNzNStride", row_stride, 16384),
            ],
        )?;
        let operand = operand(
            "destination",
            dtype,
            dst,
            &[Memory::L1, Memory::Ub],
            DATA_BLOCK,
        )?;
        self.memory.order.skip_without(dst.memory().owner())?;
        if rows == 0 || cols == 0 {
            return Ok(());
        }
        let global = src.matrix(dtype, start, [rows, cols], pitch)?;
        let len = cols * dtype.size() as u64;
        let strips = len.div_ceil(BLOCK);
        let meet = |row: u64| {
            (row * row_stride).checked_rem(strip_stride) == Some(0)
                && row * row_stride / strip_stride < strips
        };
        if strip_stride == 0
            || row_stride == 0
            || ((rows - 1) * row_stride >= strip_stride && (1..rows).any(meet))
        {
            return Err(format!(
                "{rows} rows that are {row_stride} data blocks apart overlap in strips that are {strip_stride} \
                 apart; make dstNzC0Stride the rows, rounded up to {LINES}"
            ));
        }
        let unit = self.converter(dtype, dst)?;
        self.declare_copy((Unit::Mte2, Use::Read), src, dtype, global)?;
        if unit == Unit::Mte3 {
            self.memory.order.pass(Event {
                from: Unit::Mte2,
                to: unit,
            });
        }
        let footprint = Footprint::bytes(BLOCK)
            .repeated(rows, row_stride * BLOCK)
            .repeated(strips, strip_stride * BLOCK);
        let to = self
            .memory
            .declare(unit, Access::Write, operand, footprint)?;
        if unit == Unit::Mte3 {
            self.memory.order.pass(Event {
                from: unit,
                to: Unit::Mte2,
            });
        }
        let from = src.address.wrapping_add(global.start as usize);
        // SAFETY: both sides were checked.
        unsafe { scatter(to.cast(), from, copy, dtype.size()) };
        Ok(())
    }

    /// The pipe that writes the fractals.
    fn converter(&mut self, dtype: DType, dst: Local) -> Checked<Unit> {
        if self.chip.has("Fixpipe") || dst.memory() == Memory::Ub {
            return Ok(Unit::Mte2);
        }
        let chip = self.chip.model();
        if dtype.size() == 1 {
            return Err(format!(
                "the {chip} cannot convert {dtype} from ND to NZ; keep the matrix in NZ, and use `load_nz`"
            ));
        }
        if self.pipe.used(Memory::Ub) + SCRATCH > self.chip.usable_ub {
            return Err(format!(
                "the {chip} converts from ND to NZ in the last {SCRATCH} bytes of the unified buffer; leave them free"
            ));
        }
        Ok(Unit::Mte3)
    }

    /// The vendor makes it of plain stores too.
    ///
    /// # Safety
    /// `dst` must be valid for its length.
    pub(in crate::aicore) unsafe fn nz_to_nd(
        &mut self,
        dtype: DType,
        dst: &Global,
        src: Local,
        copy: &NzToNd,
    ) -> Checked {
        let NzToNd {
            start,
            rows,
            cols,
            pitch,
            strip_stride,
        } = *copy;
        let name = "a copy from NZ to ND";
        limits(
            name,
            &[
                ("nValue", rows, 8192),
                ("dValue", cols, 8192),
                ("srcNStride", strip_stride, 4096),
                ("dstDStride", pitch, 65535),
            ],
        )?;
        self.memory.order.skip_without(Unit::Vector)?;
        operand("source", dtype, src, &[Memory::Ub], DATA_BLOCK)?;
        let (width, size) = (LINES as u64, dtype.size() as u64);
        if !cols.is_multiple_of(width) || (rows > 1 && pitch < cols) || size == 1 {
            return Err(format!(
                "{name} moves whole strips of {width} columns of 16 or 32 bits, not {cols} {dtype} at a \
                 pitch of {pitch}; pad the matrix's rows to a multiple of {width}"
            ));
        }
        if rows == 0 || cols == 0 {
            return Ok(());
        }
        dst.matrix(dtype, start, [rows, cols], pitch)?;
        let gap = pitch.saturating_sub(width) * size;
        let together = if gap.is_multiple_of(BLOCK) { 4095 } else { 1 };
        for strip in 0..cols / width {
            for row in (0..rows).step_by(together) {
                let count = (rows - row).min(together as u64);
                let bursts = Bursts {
                    start: start + row * pitch + strip * width,
                    count,
                    len: width * size,
                    global_gap: if count > 1 { gap } else { 0 },
                    is_plain: true,
                    ..Bursts::default()
                };
                let first = (strip * strip_stride + row) * width;
                let part = src.slice(dtype, first, first + count * width)?;
                // SAFETY: the caller's promise.
                unsafe { self.store(dtype, dst, part, &bursts) }?;
            }
        }
        Ok(())
    }
}

/// Goes a fractal's rows at a time, since strips often lie a multiple of the host cache's ways apart.
///
/// # Safety
/// `to` must be valid for the copy's strips, and `from`, as for [`opaque::copy`], for its rows.
unsafe fn scatter(to: *mut [u8; DATA_BLOCK], from: *const u8, copy: &NdToNz, size: usize) {
    let [rows, cols, pitch, strip_stride, row_stride] = [
        copy.rows,
        copy.cols,
        copy.pitch,
        copy.strip_stride,
        copy.row_stride,
    ]
    .map(|value| value as usize);
    let mut band = [[[0; DATA_BLOCK]; PIECE]; LINES];
    for first_row in (0..rows).step_by(LINES) {
        let band = &mut band[..LINES.min(rows - first_row)];
        for at in (0..cols * size).step_by(PIECE * DATA_BLOCK) {
            let len = (PIECE * DATA_BLOCK).min(cols * size - at);
            let strips = len.div_ceil(DATA_BLOCK);
            for (row, blocks) in (first_row..).zip(&mut *band) {
                blocks[strips - 1] = [0; DATA_BLOCK];
                // SAFETY: the caller's promise.
                unsafe {
                    opaque::copy(
                        blocks.as_mut_ptr().cast(),
                        from.add(row * pitch * size + at),
                        len,
                    )
                };
            }
            for strip in 0..strips {
                for (row, blocks) in (first_row..).zip(&*band) {
                    // SAFETY: the caller's promise.
                    unsafe {
                        *to.add((at / DATA_BLOCK + strip) * strip_stride + row * row_stride) =
                            blocks[strip]
                    };
                }
            }
        }
    }
}
