//! Convolution in which each of many channels has one filter of its own. Each gets a lane of a
//! vector, so neither a small image nor a stride leaves lanes idle.

use std::ops::Range;

use super::floats::Sheet;
use super::matrix::Matrix;
use super::view::View;
use super::walk::try_split;
use super::window::Window;
use crate::Fault;
use crate::simd::{LANES, Lanewise};

/// The most lines of a block of results, and the most places.
const BLOCK: [usize; 2] = [16, 1024];
/// With a longer stride or dilation, most of a block's patch of the input would be copied in vain.
const LONGEST_STEP: usize = 4;

/// Whether [`convolve`] suits these weights and windows.
pub(super) fn suits(weight: &View, groups: usize, [deep, high, wide]: [Window; 3]) -> bool {
    let is_close = |window: Window| window.stride.max(window.dilation) <= LONGEST_STEP;
    weight.shape[..2] == [groups, 1]
        && groups >= LANES
        && (deep.len, deep.padding) == (1, [0; 2])
        && is_close(high)
        && is_close(wide)
}

/// The elements of the padded input that so many places read.
fn reach(window: Window, places: usize) -> usize {
    (places - 1) * window.stride + (window.size - 1) * window.dilation + 1
}

/// Those of them, from place `first` on, that are no padding, and the first one's index in the input.
fn inside(window: Window, first: usize, places: usize) -> (Range<usize>, usize) {
    let (start, before) = (first * window.stride, window.padding[0]);
    let own = |padded: usize| padded.saturating_sub(start).min(reach(window, places));
    (
        own(before)..own(before + window.len),
        start.saturating_sub(before),
    )
}

/// The three are contiguous.
pub(super) fn convolve(
    out: &View,
    x: &View,
    weight: &View,
    bias: Option<&[f32]>,
    [_, high, wide]: [Window; 3],
) -> Result<(), Fault> {
    let [height, width] =
        [high, wide].map(|window| window.places().expect("phase one has checked"));
    let (channels, taps) = (out.shape[1], high.size * wide.size);
    let even = |len: usize, most: usize| len.div_ceil(len.div_ceil(most));
    let lines = even(height, BLOCK[0]);
    let cols = even(width, BLOCK[1] / lines);
    let (pitch, patch_lines) = (reach(wide, cols), reach(high, lines));
    let offset = |tap| tap / wide.size * high.dilation * pitch + tap % wide.size * wide.dilation;
    let offsets = Vec::from_iter((0..taps).map(offset));
    // Each has a column for each channel of each item.
    let [results, inputs, filters] = [
        (out, height * width),
        (x, high.len * wide.len),
        (weight, taps),
    ]
    .map(|(view, len)| Matrix::dense(view.data, view.dtype, [view.len() / len, len]).transposed());

    let (down, along) = (height.div_ceil(lines), width.div_ceil(cols));
    let sets = channels.div_ceil(LANES);
    let work = lines * cols * (taps + 2 * LANES);
    try_split(out.shape[0] * sets * down * along, work, |units| {
        let sizes = [lines * cols, patch_lines * pitch, taps];
        let mut sheet = Sheet::new(sizes.iter().sum::<usize>() * LANES)?;
        let sums = sheet.matrix([sizes.iter().sum(), LANES]);
        let patch = sums.block([sizes[0], 0], [sizes[1], LANES]);
        let weights = sums.block([sizes[0] + sizes[1], 0], [taps, LANES]);
        // What the last unit wrote of the patch. The rest is zeros.
        let mut written = None;
        for unit in units {
            let (set, top, left) = (
                unit / along / down,
                unit / along % down * lines,
                unit % along * cols,
            );
            let channel = set % sets * LANES;
            let (image, lanes) = (
                set / sets * channels + channel,
                LANES.min(channels - channel),
            );
            let shape = [lines.min(height - top), cols.min(width - left)];
            let ((ys, y), (xs, x)) = (inside(high, top, shape[0]), inside(wide, left, shape[1]));
            let mut start = [0.0; LANES];
            if let Some(bias) = bias {
                start[..lanes].copy_from_slice(&bias[channel..][..lanes]);
            }
            let products = Lanewise {
                shape,
                weights: weights.data.cast(),
                weight_step: 0,
                src: patch.data.cast(),
                src_steps: [high.stride * pitch, wide.stride],
                offsets: &offsets,
                start,
            };
            // SAFETY: each block is a part of a view or of the sheet, the windows of this block lie
            // in the patch, and its results are no other unit's.
            unsafe {
                let now = [ys.clone(), xs.clone()];
                if written.replace(now.clone()).is_some_and(|last| last != now) {
                    patch.data.cast::<f32>().write_bytes(0, patch.len());
                }
                for (line, y) in ys.zip(y..).filter(|_| !xs.is_empty()) {
                    let input = inputs.block([y * wide.len + x, image], [xs.len(), lanes]);
                    patch
                        .block([line * pitch + xs.start, 0], input.shape)
                        .assign(&input);
                }
                let filters = filters.block([0, channel], [taps, lanes]);
                weights.block([0, 0], filters.shape).assign(&filters);
                products.run(sums.data.cast());
                // Whole lines follow each other.
                let len = shape[1] * if along == 1 { shape[0] } else { 1 };
                for (line, at) in (top..).zip((0..shape[0] * shape[1]).step_by(len)) {
                    let result = results.block([line * width + left, image], [len, lanes]);
                    result.assign(&sums.block([at, 0], result.shape));
                }
            }
        }
        Ok(())
    })
}
