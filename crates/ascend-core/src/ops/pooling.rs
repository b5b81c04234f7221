//! Pooling over the last two dimensions.

use std::ops::Range;

use super::by_chip::aclnnAvgPool2d;
use super::floats::map_rows;
use super::operand::require;
use super::types::FLOATS;
use super::window::{Window, sizes};
use super::{Image, Operand, Plan, Planned, Refusal};
use crate::simd::LANES;

/// The greatest element of each window, or NaN if it has one.
#[allow(clippy::too_many_arguments)]
pub fn max_pool(
    x: Operand,
    size: &[i64],
    stride: &[i64],
    auto_pad: i64,
    padding: &[i64],
    dilation: &[i64],
    ceil: i64,
    out: Operand,
) -> Planned {
    require!(
        auto_pad == 0
            && sizes("dilation", dilation, &[0, 1, 2, 4])?
                .iter()
                .all(|&step| step == 1),
        "`auto_pad` is {auto_pad} and `dilation` is {dilation:?}, but they must be 0 and ones"
    );
    let stride = if stride.is_empty() { &[1] } else { stride };
    let padding = sizes(
        "padding",
        if padding.is_empty() { &[0] } else { padding },
        &[1, 2, 4],
    )?;
    let windows = windows(x, size, stride, &padding, ceil != 0)?;
    let spans = move |axis: usize, place| (span(&windows[axis], place).0, 1);
    let greater = |a: f32, b: f32| if b > a || b.is_nan() { b } else { a };
    pool(
        x,
        out,
        places(&windows)?,
        spans,
        (f32::NEG_INFINITY, greater),
        None,
    )
}

/// The mean of each window. A `divisor` other than 0 takes the place of its number of elements.
#[allow(clippy::too_many_arguments)]
pub fn avg_pool(
    Image(x): Image,
    size: &[i64],
    stride: &[i64],
    padding: &[i64],
    ceil: bool,
    counts_padding: bool,
    divisor: i64,
    cube_math_type: i8,
    Image(out): Image,
) -> Planned {
    aclnnAvgPool2d.check_cube_math(cube_math_type, x.dtype)?;
    require!(
        x.len() > 0,
        "`{}` has shape {:?}, but must have elements",
        x.name,
        x.shape
    );
    let stride = if stride.is_empty() { size } else { stride };
    let windows = windows(x, size, stride, &sizes("padding", padding, &[1, 2])?, ceil)?;
    let spans = move |axis: usize, place| {
        let (inside, padded) = span(&windows[axis], place);
        let count = if counts_padding { padded } else { inside.len() };
        (inside, count)
    };
    pool(
        x,
        out,
        places(&windows)?,
        spans,
        (0.0, |a, b| a + b),
        (divisor != 0).then_some(divisor as f32),
    )
}

/// The means of as many windows as `size` says, which together cover the input.
pub fn adaptive_avg_pool(Image(x): Image, size: &[i64], Image(out): Image) -> Planned {
    let (size, lens) = (sizes("size", size, &[2])?, plane(x)?);
    let size = [size[0], size[1]];
    require!(
        !size.contains(&0),
        "`size` is {size:?}, but must be at least 1"
    );
    let spans = move |axis: usize, place: usize| {
        let [len, count, place] = [lens[axis], size[axis], place].map(|value| value as u128);
        let span = (place * len / count) as usize..((place + 1) * len).div_ceil(count) as usize;
        (span.clone(), span.len())
    };
    pool(x, out, size, spans, (0.0, |a, b| a + b), None)
}

fn plane(x: Operand) -> Result<[usize; 2], Refusal> {
    require!(
        matches!(x.rank(), 3 | 4) && !x.shape[1..].contains(&0),
        "`{}` has shape {:?}, but must have 3 or 4 dimensions, of which only the first may be empty",
        x.name,
        x.shape
    );
    Ok([x.shape[x.rank() - 2], x.shape[x.rank() - 1]])
}

/// A short list is repeated. `padding` is that of the top, the left, the bottom and the right.
fn windows(
    x: Operand,
    size: &[i64],
    stride: &[i64],
    padding: &[usize],
    ceil: bool,
) -> Result<[Window; 2], Refusal> {
    let (lens, size, stride) = (
        plane(x)?,
        sizes("size", size, &[1, 2])?,
        sizes("stride", stride, &[1, 2])?,
    );
    let at = |list: &[usize], index: usize| list[index % list.len()];
    let windows = [0, 1].map(|axis| Window {
        len: lens[axis],
        size: at(&size, axis),
        stride: at(&stride, axis),
        dilation: 1,
        padding: [at(padding, axis), at(padding, axis + 2)],
        ceil,
    });
    require!(
        windows
            .iter()
            .all(|window| window.padding[0] + window.padding[1] <= window.size),
        "`padding` is {padding:?}, which on both sides together is more than the `size` of {size:?}"
    );
    Ok(windows)
}

fn places([rows, cols]: &[Window; 2]) -> Result<[usize; 2], Refusal> {
    Ok([
        rows.places().map_err(Refusal::Invalid)?,
        cols.places().map_err(Refusal::Invalid)?,
    ])
}

/// The part of the input in the window at `place`, and its length with the padding.
fn span(window: &Window, place: usize) -> (Range<usize>, usize) {
    let ([before, after], start) = (window.padding, place * window.stride);
    let end = (start + window.size).min(before + window.len + after);
    let inside = |at: usize| at.saturating_sub(before).min(window.len);
    (inside(start)..inside(end), end - start)
}

#[inline(always)]
fn join_all(into: &mut [f32], next: &[f32], join: impl Fn(f32, f32) -> f32) {
    for (joined, &x) in into.iter_mut().zip(next) {
        *joined = join(*joined, x);
    }
}

/// Joins the elements of each window, starting from `identity`, and divides. `spans` gives the
/// indices of a window along one dimension, and that dimension's factor of the divisor.
fn pool(
    x: Operand,
    out: Operand,
    places: [usize; 2],
    spans: impl Fn(usize, usize) -> (Range<usize>, usize) + Send + Sync + 'static,
    (identity, join): (f32, impl Fn(f32, f32) -> f32 + Copy + Send + Sync + 'static),
    divisor: Option<f32>,
) -> Planned {
    require!(
        FLOATS.contains(&x.dtype),
        "the mock pools no {}: cast to a float",
        x.dtype
    );
    out.expect_type(&[x.dtype])?;
    let [height, width] = plane(x)?;
    out.expect_shape(
        &x.shape[..x.rank() - 2]
            .iter()
            .copied()
            .chain(places)
            .collect(),
    )?;
    Ok(Plan::new([out], [x], move |[out], [x]| {
        let [rows, cols] = [0, 1].map(|axis| {
            (0..places[axis])
                .map(|place| spans(axis, place))
                .collect::<Vec<_>>()
        });
        let divisors: Vec<_> = (rows.iter())
            .flat_map(|(_, high)| cols.iter().map(move |(_, wide)| high * wide))
            .map(|count| divisor.unwrap_or(count as f32))
            .collect();
        let is_whole_width = places[1] == 1 && cols[0].0.len() == width;
        let widest = cols.iter().map(|(cols, _)| cols.len()).max().unwrap_or(0);
        // Sliding a narrow window by single steps costs less in vectors than its real places do alone.
        let slid = if widest <= LANES / 2 { widest } else { 0 };
        map_rows(
            out,
            x,
            x.len() / (height * width),
            3,
            #[inline(always)]
            |_, x, out| {
                let lines_of = |rows: &Range<usize>| &x[rows.start * width..rows.end * width];
                if is_whole_width {
                    for (out, (rows, _)) in out.iter_mut().zip(&rows) {
                        let (blocks, rest) = lines_of(rows).as_chunks::<{ LANES / 2 }>();
                        let mut lanes = [identity; LANES / 2];
                        blocks
                            .iter()
                            .for_each(|block| join_all(&mut lanes, block, join));
                        *out = lanes.iter().chain(rest).copied().fold(identity, join);
                    }
                } else {
                    // Whole rows are joined first.
                    let mut both = vec![identity; 2 * places[0] * width];
                    let (lines, windows) = both.split_at_mut(places[0] * width);
                    for (line, (rows, _)) in lines.chunks_exact_mut(width).zip(&rows) {
                        for row in lines_of(rows).chunks_exact(width) {
                            join_all(line, row, join);
                        }
                    }
                    for tap in 0..slid {
                        join_all(windows, &lines[tap..], join);
                    }
                    let both = lines.chunks_exact(width).zip(windows.chunks_exact(width));
                    for (out, (line, windows)) in out.chunks_exact_mut(places[1]).zip(both) {
                        for (out, (cols, _)) in out.iter_mut().zip(&cols) {
                            *out = match cols.len() == slid && slid > 0 {
                                true => windows[cols.start],
                                false => line[cols.clone()].iter().copied().fold(identity, join),
                            };
                        }
                    }
                }
                out.iter_mut()
                    .zip(&divisors)
                    .for_each(|(out, by)| *out /= by);
            },
        )
    }))
}
