//! Lays out what a convolution's windows read, so that each weight of a filter meets one dense row.
//!
//! A block of places is whole lines of the result, or a part of one line. What a weight meets there
//! is a plane: a strided rectangle of the input, amid zeros. Weights above each other meet the same
//! plane some lines further down, so they share it.

use std::ops::Range;

use super::matrix::Matrix;
use super::window::Window;
use crate::simd::LANES;
use crate::simd::panels::Lines;

pub(super) struct Unroller {
    windows: [Window; 3],
    places: [usize; 3],
    channels: usize,
    /// The most lines and columns of a block.
    block: [usize; 2],
    /// The lines of a plane past those of its block.
    extra: usize,
    /// For each dimension, the elements of its window that have planes of their own, each with the
    /// places where it is no padding.
    taps: [Vec<(usize, Range<usize>)>; 3],
    /// Whether the rows are those of the input itself.
    is_pointwise: bool,
    /// Where the row of each weight starts.
    offsets: Vec<usize>,
}

impl Unroller {
    /// A block has about `most` places at most.
    pub(super) fn new(mut windows: [Window; 3], channels: usize, most: usize) -> Self {
        let is_pointwise = windows
            .iter()
            .all(|window| (window.size, window.stride, window.padding) == (1, 1, [0; 2]));
        if is_pointwise {
            let len = windows.iter().map(|window| window.len).product();
            windows = [
                Window::UNIT,
                Window::UNIT,
                Window {
                    len,
                    ..Window::UNIT
                },
            ];
        }
        let places = windows.map(|window| window.places().expect("phase one has checked"));
        let ([deep, high, wide], [_, height, width]) = (windows, places);
        let even = |len: usize, most: usize, unit: usize| {
            let unit = if unit <= most { unit } else { 1 };
            let parts = len.div_ceil(most - most % unit);
            len.div_ceil(parts).next_multiple_of(unit).min(len)
        };
        // So many lines are whole vectors.
        let unit = LANES >> width.trailing_zeros().min(LANES.ilog2());
        let block = match width <= most {
            true => [even(height, most / width, unit), width],
            false => [1, even(width, most, LANES)],
        };

        // An element meets what the one `period` before it meets, `shift` lines later.
        let repeats = |period: &usize| (period * high.dilation).is_multiple_of(high.stride);
        let period = (1..high.size).find(repeats).unwrap_or(high.size);
        let shift = period * high.dilation / high.stride;
        let extra = (high.size - 1) / period * shift;
        let (period, extra) = match period * (block[0] + extra) < high.size * block[0] {
            true => (period, extra),
            false => (high.size, 0),
        };

        let plane = if is_pointwise {
            width
        } else {
            (block[0] + extra) * block[1]
        };
        let offset = |index: usize| {
            let (rest, k) = (index / wide.size, index % wide.size);
            let (rest, j) = (rest / high.size, rest % high.size);
            ((rest * period + j % period) * wide.size + k) * plane + j / period * shift * block[1]
        };
        let taps =
            |window: Window, count| (0..count).map(|tap| (tap, window.inside(tap))).collect();
        Self {
            windows,
            places,
            channels,
            block,
            extra,
            taps: [
                taps(deep, deep.size),
                taps(high, period),
                taps(wide, wide.size),
            ],
            is_pointwise,
            offsets: (0..channels * deep.size * high.size * wide.size)
                .map(offset)
                .collect(),
        }
    }

    fn counts(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.places[axis + 1].div_ceil(self.block[axis]))
    }

    pub(super) fn blocks(&self) -> usize {
        self.places[0] * self.counts().iter().product::<usize>()
    }

    pub(super) fn most_places(&self) -> usize {
        self.block[0] * self.block[1]
    }

    pub(super) fn offsets(&self) -> &[usize] {
        &self.offsets
    }

    /// The elements of a block's planes.
    pub(super) fn room(&self) -> usize {
        let planes = self.channels * self.taps.iter().map(Vec::len).product::<usize>();
        if self.is_pointwise {
            0
        } else {
            planes * (self.block[0] + self.extra) * self.block[1]
        }
    }

    /// Gives the first place of block `index`, and its rows.
    ///
    /// # Safety
    /// `x` must be one valid row with all channels, and `room` must hold [`Self::room`] of its elements.
    pub(super) unsafe fn unroll(
        &self,
        x: Matrix,
        index: usize,
        room: *mut u8,
    ) -> (usize, Lines<'_>) {
        let ([deep, high, wide], [_, height, width]) = (self.windows, self.places);
        let [down, along] = self.counts();
        let (z, top, left) = (
            index / along / down,
            index / along % down * self.block[0],
            index % along * self.block[1],
        );
        let [lines, cols] = [
            self.block[0].min(height - top),
            self.block[1].min(width - left),
        ];
        let rows = Lines {
            start: if self.is_pointwise {
                x.at(0, left)
            } else {
                room
            },
            dtype: x.dtype,
            step: 0,
            offsets: Some(&self.offsets),
            rows: self.offsets.len(),
            cols: lines * cols,
        };
        let first = (z * height + top) * width + left;
        if self.is_pointwise {
            return (first, rows);
        }

        let within = |inside: &Range<usize>, start: usize, len: usize| {
            inside.start.max(start)..inside.end.min(start + len)
        };
        let mut plane = Matrix::dense(room, x.dtype, [self.block[0] + self.extra, self.block[1]]);
        let bytes = plane.len() * x.dtype.size();
        let layers = (0..self.channels)
            .flat_map(|channel| self.taps[0].iter().map(move |tap| (channel, tap)));
        for (channel, (i, zs)) in layers {
            for (j, ys) in &self.taps[1] {
                for (k, xs) in &self.taps[2] {
                    let (ys, xs) = (within(ys, top, lines + self.extra), within(xs, left, cols));
                    let shape = [if zs.contains(&z) { ys.len() } else { 0 }, xs.len()];
                    // SAFETY: the caller's promise, and the rectangle holds no padding.
                    unsafe {
                        if shape != [lines + self.extra, cols] {
                            plane.data.write_bytes(0, bytes);
                        }
                        if !shape.contains(&0) {
                            let layer = channel * deep.len + deep.index(z, *i);
                            let line = layer * high.len + high.index(ys.start, *j);
                            plane
                                .block([ys.start - top, xs.start - left], shape)
                                .assign(&Matrix {
                                    data: x.at(0, line * wide.len + wide.index(xs.start, *k)),
                                    dtype: x.dtype,
                                    shape,
                                    strides: [high.stride * wide.len, wide.stride],
                                });
                        }
                    }
                    plane.data = plane.data.wrapping_add(bytes);
                }
            }
        }
        (first, rows)
    }
}
