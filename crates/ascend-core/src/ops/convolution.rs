//! Convolution, as the product of the weights and blocks of unrolled windows.

use super::by_chip::aclnnConvolution;
use super::dense::Dense;
use super::floats::{Floats, Sheet};
use super::matmul::{Reading, sweep};
use super::matrix::Matrix;
use super::operand::require;
use super::scratch::Scratch;
use super::support::A310B;
use super::tensor::Dims;
use super::unroll::Unroller;
use super::view::View;
use super::walk::try_split;
use super::window::{Window, sizes};
use super::{Image, Operand, Plan, Planned, Refusal, depthwise};
use crate::DType::F32;
use crate::simd::product::SWEEP_ROWS;
use crate::simd::{LANES, panels};
use crate::{Fault, pool};

/// The most places of one block, unless its windows are small, and the most elements of those.
const BLOCK: (usize, usize) = (256, 1 << 20);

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
            let (x, bias) = (Dense::read(x, x.dtype)?, Floats::if_given(bias)?);
            // One filter meets its windows without a product, and in `f32`.
            let weight = Dense::read(weight, if filters == groups { F32 } else { weight.dtype })?;
            Dense::write(out, out.dtype, |out| {
                match depthwise::suits(&weight, groups, windows) {
                    true => depthwise::convolve(out, &x, &weight, bias.as_deref(), windows),
                    false => convolve(out, &x, &weight, bias.as_deref(), groups, windows),
                }
            })
        },
    );
    Ok(plan.with_own_workspace())
}

/// The three are contiguous. With one filter in each group, `weight` is of `f32`.
fn convolve(
    out: &View,
    x: &View,
    weight: &Dense,
    bias: Option<&[f32]>,
    groups: usize,
    windows: [Window; 3],
) -> Result<(), Fault> {
    let (images, filters) = (out.shape[0] * groups, out.shape[1] / groups);
    let (channels, depth) = (weight.shape[1], weight.len() / weight.shape[0]);
    let most = (BLOCK.1 / depth).clamp(
        LANES,
        if filters == 1 {
            8
        } else if depth <= BLOCK.0 {
            2
        } else {
            1
        } * BLOCK.0,
    );
    let unroller = Unroller::new(windows, channels, most);
    let weights = Matrix::dense(weight.data, weight.dtype, [groups * filters, depth]);
    let inputs = Matrix::dense(x.data, x.dtype, [images, x.len() / images]);
    let results = Matrix::dense(
        out.data,
        out.dtype,
        [images * filters, out.len() / images / filters],
    );

    let (along, cols) = (
        unroller.blocks(),
        unroller.most_places().next_multiple_of(LANES),
    );
    // With few blocks, threads share the filters, and each unrolls the windows for itself.
    let sharers = if images * along < 4 * pool::threads() {
        pool::threads()
    } else {
        1
    };
    let rows = filters
        .div_ceil(sharers)
        .next_multiple_of(SWEEP_ROWS)
        .min(filters);
    let down = filters.div_ceil(rows);
    let has_sums = bias.is_some() || filters == 1;

    try_split(
        images * along * down,
        (rows + 16) * cols * depth / 16,
        |units| {
            let mut room = Scratch::new(unroller.room() * x.dtype.size())?;
            let mut sums = Sheet::new(if has_sums { rows * cols } else { 0 })?;
            for unit in units {
                let (image, row) = (unit / down / along, unit % down * rows);
                let filter = image % groups * filters + row;
                // SAFETY: the operands are parts of the inputs or of our own buffers, and the block
                // of `out` is no other unit's.
                unsafe {
                    let input = inputs.block([image, 0], [1, usize::MAX]);
                    let (col, windows) = unroller.unroll(input, unit / down % along, room.as_ptr());
                    let shape = [rows.min(filters - row), windows.cols];
                    let result = results.block([image * filters + row, col], shape);
                    let target = if has_sums { sums.matrix(shape) } else { result };
                    if filters == 1 && windows.cols >= LANES {
                        let weights = &weight.elements()[filter * depth..][..depth];
                        panels::weighted_sum(target.data.cast(), &windows, weights);
                    } else {
                        let first = Matrix {
                            data: windows.start.cast_mut(),
                            dtype: x.dtype,
                            shape: [depth, windows.cols],
                            strides: [0, 1],
                        };
                        let weights = weights.block([filter, 0], [shape[0], depth]);
                        sweep(target, weights, first, Reading::Listed(unroller.offsets()))?;
                    }
                    if let Some(bias) = bias {
                        let rows = sums.values().chunks_mut(shape[1]);
                        for (sums, bias) in rows.zip(&bias[filter..][..shape[0]]) {
                            sums.iter_mut().for_each(|sum| *sum += bias);
                        }
                    }
                    if has_sums {
                        result.assign(&sums.matrix(shape));
                    }
                }
            }
            Ok(())
        },
    )
}
