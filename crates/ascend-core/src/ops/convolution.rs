//! Convolution, as the product of the weights and blocks of unrolled windows.

use std::ops::Range;

use super::by_chip::aclnnConvolution;
use super::dense::Dense;
use super::floats::{Floats, Sheet};
use super::matmul::multiply_here;
use super::matrix::Matrix;
use super::operand::require;
use super::support::A310B;
use super::tensor::Dims;
use super::view::View;
use super::walk::try_split;
use super::window::{Window, sizes};
use super::{Image, Operand, Plan, Planned, Refusal};
use crate::DType::F32;
use crate::{Fault, pool, simd};

/// The most places of one block, and the most elements of its unrolled windows.
const BLOCK: (usize, usize) = (256, 1 << 19);

/// Convolves `x` with `weight` over one to three dimensions. The mock has no transposed convolution.
#[allow(clippy::too_many_arguments)]
pub fn convolution(
    Image(x): Image,
    Image(weight): Image,
    bias: Option<Operand>,
    stride: &[i64],
    padding: &[i64],
    dilation: &[i64],
    transposed: bool,
    _output_padding: &[i64],
    groups: i64,
    Image(out): Image,
    cube_math_type: i8,
) -> Planned {
    aclnnConvolution.check_cube_math(cube_math_type, x.dtype)?;
    let chip = aclnnConvolution.chip()?;
    require!(
        x.rank() == 4 || !chip.is_among(A310B),
        "`{}` has shape {:?}, but the {} convolves over two dimensions only",
        x.name,
        x.shape,
        chip.model()
    );
    require!(!transposed, "the mock has no transposed convolution");
    require!(
        (3..=5).contains(&x.rank())
            && weight.rank() == x.rank()
            && (1..=65535).contains(&groups)
            && weight.shape[1].checked_mul(groups as usize) == Some(x.shape[1])
            && weight.shape[0] % groups as usize == 0
            && weight.len() > 0,
        "`{}` of shape {:?} cannot be convolved with `weight` of shape {:?} in {groups} groups",
        x.name,
        x.shape,
        weight.shape
    );
    let (rank, groups, filters) = (x.rank() - 2, groups as usize, weight.shape[0]);
    bias.map_or(Ok(()), |bias| {
        bias.expect_shape(&Dims::from_iter([filters]))
    })?;
    let (stride, dilation) = (
        sizes("stride", stride, &[rank])?,
        sizes("dilation", dilation, &[rank])?,
    );
    let padding = sizes(
        "padding",
        padding,
        &[rank, if rank < 3 { 2 * rank } else { rank }],
    )?;

    let (mut windows, mut shape) = ([Window::UNIT; 3], Dims::from_iter([x.shape[0], filters]));
    for (axis, window) in windows[3 - rank..].iter_mut().enumerate() {
        *window = Window {
            len: x.shape[2 + axis],
            size: weight.shape[2 + axis],
            stride: stride[axis],
            dilation: dilation[axis],
            padding: match padding.len() == rank {
                true => [padding[axis]; 2],
                false => [padding[2 * axis], padding[2 * axis + 1]],
            },
            ceil: false,
        };
        shape.push(window.places().map_err(Refusal::Invalid)?);
    }
    out.expect_shape(&shape)?;

    let plan = Plan::with_optional(
        [out],
        [x, weight],
        [bias],
        move |[out], [x, weight], [bias]| {
            let (x, weight, bias) = (
                Floats::of(x)?,
                Dense::read(weight, weight.dtype)?,
                Floats::if_given(bias)?,
            );
            Dense::write(out, out.dtype, |out| {
                convolve(
                    out,
                    &x,
                    &weight,
                    bias.as_deref(),
                    groups,
                    &Unroller::new(windows),
                )
            })
        },
    );
    Ok(plan.with_own_workspace())
}

/// `out` and `weight` are contiguous.
fn convolve(
    out: &View,
    x: &[f32],
    weight: &View,
    bias: Option<&[f32]>,
    groups: usize,
    unroller: &Unroller,
) -> Result<(), Fault> {
    let (images, filters) = (out.shape[0] * groups, out.shape[1] / groups);
    let (depth, places) = (
        weight.len() / weight.shape[0],
        unroller.places.iter().product::<usize>(),
    );
    let weights = Matrix::dense(weight.data, weight.dtype, [groups * filters, depth]);
    let results = Matrix::dense(out.data, out.dtype, [images * filters, places]);

    let even = |len: usize, parts: usize, unit| len.div_ceil(parts).next_multiple_of(unit).min(len);
    let cols = even(
        places,
        places.div_ceil((BLOCK.1 / depth).clamp(simd::LANES, BLOCK.0)),
        simd::LANES,
    );
    let along = places.div_ceil(cols);
    // With few blocks, threads share the filters, and each unrolls the windows for itself.
    let rows = even(
        filters,
        if images * along < 4 * pool::threads() {
            pool::threads()
        } else {
            1
        },
        6,
    );
    let down = filters.div_ceil(rows);
    let is_pointwise = unroller
        .windows
        .iter()
        .all(|window| (window.size, window.stride, window.padding) == (1, 1, [0; 2]));

    try_split(
        images * along * down,
        (rows + 16) * cols * depth / 16,
        |units| {
            let mut unrolled = Sheet::new(if is_pointwise { 0 } else { depth * cols })?;
            let mut sums = Sheet::new(rows * cols)?;
            for unit in units {
                let (image, col, row) = (
                    unit / down / along,
                    unit / down % along * cols,
                    unit % down * rows,
                );
                let shape = [rows.min(filters - row), cols.min(places - col)];
                let x = &x[image * (x.len() / images)..][..x.len() / images];
                let windows = if is_pointwise {
                    Matrix::dense(x.as_ptr().cast_mut().cast(), F32, [depth, places])
                        .block([0, col], [depth, cols])
                } else {
                    unroller.unroll(
                        x,
                        col..col + shape[1],
                        &mut unrolled.values()[..depth * shape[1]],
                    );
                    unrolled.matrix([depth, shape[1]])
                };
                let filter = image % groups * filters + row;
                // SAFETY: the operands are parts of the inputs or of sheets, and only the sums are written.
                unsafe {
                    multiply_here(
                        sums.matrix(shape),
                        weights.block([filter, 0], [shape[0], depth]),
                        windows,
                    )?
                };
                if let Some(bias) = bias {
                    for (sums, bias) in sums
                        .values()
                        .chunks_mut(shape[1])
                        .zip(&bias[filter..][..shape[0]])
                    {
                        sums.iter_mut().for_each(|sum| *sum += bias);
                    }
                }
                // SAFETY: the block is a part of `out` that no other unit has.
                unsafe {
                    results
                        .block([image * filters + row, col], shape)
                        .assign(&sums.matrix(shape))
                };
            }
            Ok(())
        },
    )
}

/// Writes what windows read as the columns of a matrix.
struct Unroller {
    windows: [Window; 3],
    places: [usize; 3],
    /// For each dimension and each element of its window, the places where that is no padding.
    inside: [Vec<Range<usize>>; 3],
}

impl Unroller {
    fn new(windows: [Window; 3]) -> Self {
        Self {
            windows,
            places: windows.map(|window| window.places().expect("phase one has checked")),
            inside: windows.map(|window| (0..window.size).map(|tap| window.inside(tap)).collect()),
        }
    }

    /// `matrix` gets a column for each of `places`, and a row for each weight of a filter.
    fn unroll(&self, x: &[f32], places: Range<usize>, matrix: &mut [f32]) {
        let ([deep, high, wide], [_, height, width]) = (self.windows, self.places);
        // The places, as runs along the last dimension.
        let runs: Vec<_> = (places.start / width..places.end.div_ceil(width))
            .map(|line| {
                let [start, end] =
                    [places.start, places.end].map(|at| at.saturating_sub(line * width).min(width));
                (line / height, line % height, start..end)
            })
            .collect();
        for (index, mut row) in matrix.chunks_mut(places.len()).enumerate() {
            let (plane, k, j) = (
                index / wide.size / high.size,
                index % wide.size,
                index / wide.size % high.size,
            );
            let (channel, i) = (plane / deep.size, plane % deep.size);
            row.fill(0.0);
            for (z, y, run) in &runs {
                let part = row.split_off_mut(..run.len()).expect("the runs fill a row");
                let (start, end) = (
                    run.start.max(self.inside[2][k].start),
                    run.end.min(self.inside[2][k].end),
                );
                if start >= end || !self.inside[0][i].contains(z) || !self.inside[1][j].contains(y)
                {
                    continue;
                }
                let line = (channel * deep.len + deep.index(*z, i)) * high.len + high.index(*y, j);
                let (from, to) = (
                    &x[line * wide.len + wide.index(start, k)..],
                    &mut part[start - run.start..end - run.start],
                );
                match wide.stride {
                    1 => to.copy_from_slice(&from[..to.len()]),
                    stride => to
                        .iter_mut()
                        .enumerate()
                        .for_each(|(at, to)| *to = from[at * stride]),
                }
            }
        }
    }
}
