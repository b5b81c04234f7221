//! `LoadData` in 3-D: it unfolds a feature map in L1 into a matrix with a row for each window.
//!
//! With a filter of one pixel that is the matrix in NZ, so kernels also use it as a plain load.

use std::ops::Range;

use super::super::footprint::Footprint;
use super::super::{Access, Checked, Core, DATA_BLOCK, Local, Memory, Unit};
use super::{FRACTAL, LINES, limits, operand, runs};
use crate::{DType, simd};

/// `LoadData3DParamsV2`, with the registers that it uses. Pairs have the height or the rows first.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Unfold {
    /// The pixels of the feature map.
    pub size: [u16; 2],
    /// The padding before and after each of its sides.
    pub padding: [[u8; 2]; 2],
    /// The pixels of a window.
    pub filter: [u16; 2],
    /// The pixels from one window to the next.
    pub stride: [u8; 2],
    /// The pixels from one of a window's to the next.
    pub dilation: [u8; 2],
    /// The elements of a pixel.
    pub channels: u16,
    /// Where the part of the matrix that is loaded starts.
    pub start: [u16; 2],
    /// Its size.
    pub extent: [u16; 2],
    /// How often it is repeated.
    pub repeats: [u8; 2],
    /// The fractals from one repeat to the next.
    pub repeat_stride: u16,
    /// Whether it is transposed on its way to L0A. To L0B it always is.
    pub transpose: bool,
    /// The address at which the source wraps round to the start of L1, or 0.
    pub boundary: u32,
    /// The value of padding, in the first bytes.
    pub filler: [u8; 4],
}

/// Channels of one pixel, which lie together in the source.
struct Piece {
    /// The first one's index in the destination.
    to: usize,
    len: usize,
    /// Its byte in the source, unless they are padding.
    from: Option<usize>,
}

/// A pixel in the window, an element in the first pixel, and the elements of a pixel.
type Tap = ([usize; 2], usize, usize);

impl Unfold {
    /// The number of windows along a side.
    fn windows(&self, side: usize) -> usize {
        let [before, after] = self.padding[side].map(usize::from);
        let reach = (usize::from(self.filter[side]) - 1) * usize::from(self.dilation[side]) + 1;
        let room = (usize::from(self.size[side]) + before + after).checked_sub(reach);
        room.map_or(0, |room| room / usize::from(self.stride[side].max(1)) + 1)
    }

    /// The rows or the columns of the matrix that are loaded, each with whether it was asked for.
    fn loaded(&self, side: usize, unit: usize) -> Vec<(usize, bool)> {
        let [start, extent, stride] =
            [self.start[side], self.extent[side], self.repeat_stride].map(usize::from);
        let starts = (0..self.repeats[side].into()).map(|at: usize| start + at * stride * unit);
        let lines =
            |start| (0..extent.next_multiple_of(unit)).map(move |at| (start + at, at < extent));
        starts.flat_map(lines).collect()
    }

    /// For a row: where its window starts in the padded map.
    fn window(&self, row: usize) -> Option<[usize; 2]> {
        let ([down, across], [y, x]) = ([0, 1].map(|side| self.windows(side)), self.stride);
        (row < down * across)
            .then(|| [row / across * usize::from(y), row % across * usize::from(x)])
    }

    /// That of a column. Channels lie in planes of `depth`, of which the last may be thinner.
    fn tap(&self, col: usize, depth: usize) -> Option<Tap> {
        let ([height, width], [down, across]) =
            (self.size.map(usize::from), self.filter.map(usize::from));
        let (plane, rest) = (col / (down * across * depth), col % (down * across * depth));
        let thickness = usize::from(self.channels)
            .saturating_sub(plane * depth)
            .min(depth);
        let tap = rest
            .checked_div(thickness)
            .filter(|&tap| tap < down * across)?;
        let [y, x] = self.dilation.map(usize::from);
        let first = plane * height * width * depth + rest % thickness;
        Some(([tap / across * y, tap % across * x], first, thickness))
    }

    /// The runs of `cols` that are channels of one pixel, and lie in one fractal. Each has its first
    /// tap, and whether it was asked for.
    fn bands(&self, cols: &[(usize, bool)], depth: usize) -> Vec<(Range<usize>, Tap, bool)> {
        let mut bands: Vec<(Range<usize>, Tap, bool)> = Vec::new();
        for (col, &(number, is_needed)) in cols.iter().enumerate() {
            let Some(tap) = self.tap(number, depth) else {
                continue;
            };
            match bands.last_mut() {
                Some((band, (pixel, first, thickness), was_needed))
                    if !col.is_multiple_of(depth)
                        && (band.end, *was_needed) == (col, is_needed)
                        && (*pixel, *first + band.len(), *thickness) == tap =>
                {
                    band.end += 1
                }
                _ => bands.push((col..col + 1, tap, is_needed)),
            }
        }
        bands
    }

    fn pixel(&self, window: [usize; 2], tap: [usize; 2]) -> Option<usize> {
        let inside = |side: usize| {
            let at = (window[side] + tap[side]).checked_sub(self.padding[side][0].into())?;
            (at < self.size[side].into()).then_some(at)
        };
        Some(inside(0)? * usize::from(self.size[1]) + inside(1)?)
    }
}

impl Core {
    pub(in crate::aicore) fn unfold(
        &mut self,
        dtype: DType,
        mut dst: Local,
        mut src: Local,
        load: &Unfold,
    ) -> Checked {
        self.memory.order.require(Unit::Mte1)?;
        operand("source", dtype, src, &[Memory::L1], DATA_BLOCK)?;
        operand(
            "destination",
            dtype,
            dst,
            &[Memory::L0A, Memory::L0B],
            FRACTAL,
        )?;
        let (size, is_right) = (dtype.size(), dst.memory() == Memory::L0B);
        let (depth, transposes) = (DATA_BLOCK / size, is_right || load.transpose);
        let sizes = [load.size, load.filter, load.extent, [load.channels; 2]];
        if sizes.as_flattened().contains(&0) || load.repeats.contains(&0) {
            return Ok(());
        }
        let rest = usize::from(load.channels) % depth;
        if size == 8 || (size == 1 && transposes) || ![0, 4, 8, 16].contains(&rest) {
            return Err(format!(
                "LoadData in 3-D takes channels that leave 0, 4, 8 or 16 over whole data blocks, and \
                 transposes (as it always does to L0B) only 16 or 32 bits; not {} {dtype}",
                load.channels
            ));
        }
        if !usize::from(load.start[1]).is_multiple_of(depth) {
            return Err(format!(
                "kStartPt must be a multiple of {depth} for {dtype}, not {}",
                load.start[1]
            ));
        }
        let area = [0, 1].map(|side| u64::from(load.extent[side]) * u64::from(load.repeats[side]));
        let most = (self.chip.l0 / size) as u64;
        limits(
            "LoadData",
            &[("mExtension x kExtension", area[0] * area[1], most)],
        )?;

        let rows = load.loaded(0, if is_right { depth } else { LINES });
        let cols = load.loaded(1, depth);
        let (lines, len) = match transposes {
            true => (cols.len().next_multiple_of(LINES), rows.len()),
            false => (rows.len(), cols.len()),
        };
        let (line_step, depth_step) = match is_right || self.chip.has_nz_left_operand {
            true => (LINES * depth, lines * depth),
            false => (LINES * len, LINES * depth),
        };
        let (mut skipped, mut wrap) = (0, usize::MAX);
        if load.boundary > 0 {
            skipped = (src.offset - Memory::L1.base()) as usize / size;
            wrap = (load.boundary as usize).div_ceil(size);
            (src.offset, src.bytes) = (Memory::L1.base(), load.boundary);
        }

        // What only fills up a fractal may lie outside the source.
        let (mut pieces, held) = (Vec::new(), src.bytes as usize / size);
        let mut touched = vec![false; (src.bytes as usize).div_ceil(DATA_BLOCK)];
        let mut needed = 0;
        let (bands, along) = (load.bands(&cols, depth), if transposes { depth } else { 1 });
        let place = |line: usize, at: usize| {
            let (group, within) = (at >> depth.ilog2(), at & (depth - 1));
            line / LINES * line_step + group * depth_step + line % LINES * depth + within
        };
        for (row, &(number, is_wanted)) in rows.iter().enumerate() {
            let Some(window) = load.window(number) else {
                continue;
            };
            for &(ref band, (tap, first, thickness), is_needed) in &bands {
                let (col, mut left) = (band.start, band.len());
                let mut to = if transposes {
                    place(col, row)
                } else {
                    place(row, col)
                };
                let Some(pixel) = load.pixel(window, tap) else {
                    pieces.push(Piece {
                        to,
                        len: left,
                        from: None,
                    });
                    continue;
                };
                let mut from = skipped + first + pixel * thickness;
                while left > 0 {
                    if from >= wrap {
                        from %= wrap;
                    }
                    let count = left.min(wrap - from);
                    if is_wanted && is_needed {
                        needed = needed.max((from + count) * size);
                    }
                    if let len @ 1.. = count.min(held.saturating_sub(from)) {
                        pieces.push(Piece {
                            to,
                            len,
                            from: Some(from * size),
                        });
                        // It is no longer than a data block.
                        touched[from * size / DATA_BLOCK] = true;
                        touched[(from + len - 1) * size / DATA_BLOCK] = true;
                    }
                    (to, from, left) = (to + count * along, from + count, left - count);
                }
            }
        }

        let memory = &mut self.memory;
        let source = operand("source", dtype, src, &[Memory::L1], DATA_BLOCK)?;
        source.holds(Footprint::bytes(needed as u64))?;
        let access = if memory.checked && memory.is_blank(src) {
            Access::Read
        } else {
            Access::Peek
        };
        let (mut from, mut has_gaps, mut end) = (std::ptr::null_mut(), false, 0);
        for blocks in touched.chunk_by(bool::eq) {
            let start = end;
            end = (start + blocks.len() * DATA_BLOCK).min(src.bytes as usize);
            if blocks[0] {
                let run = Footprint::bytes((end - start) as u64).at(start as u64);
                from = memory.declare(Unit::Mte1, access, source, run)?;
                has_gaps |= memory.lacks(src, start..end);
            }
        }
        let (bytes, mut marks) = (lines * len * size, Vec::new());
        if has_gaps || pieces.iter().map(|piece| piece.len).sum::<usize>() < lines * len {
            marks.resize(lines * len, Some(memory.site));
            for piece in &pieces {
                for index in 0..piece.len {
                    let at = piece.from.filter(|_| has_gaps).map(|at| at + index * size);
                    let gap = at.and_then(|at| memory.gaps(src, at..at + size).next());
                    marks[piece.to + index * along] = gap.map(|gap| gap.1);
                }
            }
        }
        let filled = bytes - size * marks.iter().rev().take_while(|it| it.is_some()).count();
        // Fractals of nothing may pass the destination's end. What they overwrite is then lost.
        if memory.checked {
            operand("destination", dtype, dst, &[dst.memory()], FRACTAL)?
                .holds(Footprint::bytes(filled as u64))?;
        }
        dst.bytes = bytes as u32;
        let destination = operand("destination", dtype, dst, &[dst.memory()], FRACTAL)?;
        let to = memory.declare(
            Unit::Mte1,
            Access::Write,
            destination,
            Footprint::bytes(bytes as u64),
        )?;
        for piece in pieces {
            let (to, len) = (to.wrapping_add(piece.to * size), piece.len);
            let (from, step) = match piece.from {
                Some(at) => (from.wrapping_add(at), 1),
                None => (load.filler.as_ptr().cast_mut(), 0),
            };
            // SAFETY: both were checked, and lie in different memories.
            unsafe {
                match (along, step, len * size) {
                    (1, 1, DATA_BLOCK) => to.copy_from_nonoverlapping(from, DATA_BLOCK),
                    _ => simd::copy((to, [0, along]), (from, [0, step]), [1, len], size),
                }
            }
        }
        for (run, origin) in runs(&marks).filter(|_| memory.checked).collect::<Vec<_>>() {
            memory.spoil(dst, run.start * size..run.end * size, origin);
        }
        Ok(())
    }
}
