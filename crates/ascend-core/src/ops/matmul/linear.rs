//! Products with a bias, and with weights of `i8`. Each result is rounded once.

use super::{multiply, multiply_here, product_shape};
use crate::DType::*;
use crate::ops::by_chip::aclnnAddmm;
use crate::ops::dense::Dense;
use crate::ops::floats::{Floats, Sheet, update_rows};
use crate::ops::matrix::Matrix;
use crate::ops::operand::require;
use crate::ops::walk::try_split;
use crate::ops::{Operand, Plan, Planned, Refusal, Scalar};
use crate::simd;

/// Checks that `out` is the product of two matrices, and gives its rows, the depth and its columns.
fn sizes(a: Operand, b: Operand, out: Operand) -> Result<[usize; 3], Refusal> {
    require!(
        a.rank() == 2 && b.rank() == 2,
        "`{}` and `{}` have shapes {:?} and {:?}, but must be matrices",
        a.name,
        b.name,
        a.shape,
        b.shape
    );
    out.expect_shape(&product_shape(a, b)?)?;
    Ok([a.shape[0], a.shape[1], b.shape[1]])
}

/// `out = beta * bias + alpha * a b`, where `bias` broadcasts. With a `beta` of 0 it is not read.
pub fn addmm(
    bias: Operand,
    a: Operand,
    b: Operand,
    beta: Scalar,
    alpha: Scalar,
    out: Operand,
    cube_math_type: i8,
) -> Planned {
    aclnnAddmm.check_cube_math(cube_math_type, a.dtype)?;
    let [_, _, cols] = sizes(a, b, out)?;
    require!(
        out.broadcast(bias)? == out.shape,
        "`{}` of shape {:?} does not fit a product of shape {:?}",
        bias.name,
        bias.shape,
        out.shape
    );
    let [beta, alpha] =
        [beta, alpha].map(|factor| bytemuck::pod_read_unaligned::<f32>(factor.to(F32).bytes()));
    let plan = Plan::new([out], [bias, a, b], move |[out], [bias, a, b]| {
        let (width, bias) = (bias.shape.last().copied().unwrap_or(1), Floats::of(bias)?);
        Dense::write(out, F32, |sums| {
            multiply(sums, a, b)?;
            update_rows(
                sums,
                cols,
                1,
                #[inline(always)]
                |row, sums| {
                    let term = |bias: f32| if beta == 0.0 { 0.0 } else { beta * bias };
                    match &bias[row * width % bias.len()..][..width] {
                        &[bias] => sums
                            .iter_mut()
                            .for_each(|sum| *sum = alpha * *sum + term(bias)),
                        bias => sums
                            .iter_mut()
                            .zip(bias)
                            .for_each(|(sum, &bias)| *sum = alpha * *sum + term(bias)),
                    }
                },
            );
            Ok(())
        })
    });
    Ok(plan.with_own_workspace())
}

/// `out = x ((weight + offset) * scale) + bias`. There is one scale, one for each column, or one for
/// each `group_size` rows of each column. The mock has only `i8` weights and float results.
#[allow(clippy::too_many_arguments)]
pub fn quantised_matmul(
    x: Operand,
    weight: Operand,
    scale: Operand,
    offset: Option<Operand>,
    out_scale: Option<Operand>,
    out_offset: Option<Operand>,
    bias: Option<Operand>,
    group_size: i32,
    out: Operand,
) -> Planned {
    [out_scale, out_offset]
        .into_iter()
        .try_for_each(Operand::expect_absent)?;
    weight.expect_type(&[I8])?;
    for operand in [scale, out].into_iter().chain(offset) {
        operand.expect_type(&[x.dtype])?;
    }
    let [rows, depth, cols] = sizes(x, weight, out)?;
    require!(
        rows > 0 && [depth, cols].iter().all(|len| (1..=65535).contains(len)),
        "the shapes are {:?} and {:?}, but need a row, and 1 to 65535 columns each",
        x.shape,
        weight.shape
    );
    for operand in [x, weight] {
        let matrix = Matrix::last_two(&operand);
        require!(
            matrix.is_dense() || matrix.transposed().is_dense(),
            "`{}` has strides {:?}, but must be contiguous or transposed",
            operand.name,
            operand.strides
        );
    }
    let group = if group_size == 0 {
        depth
    } else {
        group_size as usize
    };
    let fits = match scale.shape[..] {
        [len] | [1, len] if group_size == 0 => len == 1 || len == cols,
        [groups, len] => {
            group % 32 == 0 && group < depth && [groups, len] == [depth.div_ceil(group), cols]
        }
        _ => false,
    };
    require!(
        fits,
        "`scale` of shape {:?} does not fit `weight` of shape {:?} with a `group_size` of {group_size}",
        scale.shape,
        weight.shape
    );
    offset.map_or(Ok(()), |offset| offset.expect_shape(&scale.shape))?;
    if let Some(bias) = bias {
        bias.expect_type(&[if x.dtype == F16 { F16 } else { F32 }])?;
        require!(
            matches!(bias.shape[..], [len] | [1, len] if len == cols),
            "`bias` has shape {:?}, but must have shape [{cols}]",
            bias.shape
        );
    }

    let plan = Plan::with_optional(
        [out],
        [x, weight, scale],
        [offset, bias],
        move |[out], [x, weight, scale], [offset, bias]| {
            let (scale, offset, bias) = (
                Floats::of(scale)?,
                Floats::if_given(offset)?,
                Floats::if_given(bias)?,
            );
            if rows < 16 && offset.is_none() && group == depth {
                // A whole column has one scale, which can wait until it is summed. So few
                // rows read the weights where they lie.
                return Dense::write(out, F32, |sums| {
                    multiply(sums, x, weight)?;
                    update_rows(
                        sums,
                        cols,
                        1,
                        #[inline(always)]
                        |_, sums| {
                            for (col, sum) in sums.iter_mut().enumerate() {
                                let bias = bias.as_ref().map_or(0.0, |bias| bias[col]);
                                *sum = *sum * scale[col.min(scale.len() - 1)] + bias;
                            }
                        },
                    );
                    Ok(())
                });
            }
            let x = Dense::read(x, F32)?;
            let [out, x, weight] = [out, &x, weight].map(|view| Matrix::last_two(view));
            // Weights are widened a block at a time. For few rows, a block stays in the first-level cache.
            let most = if rows < 16 {
                ((4 << 10) / depth).max(1).next_multiple_of(4)
            } else {
                128
            }
            .min(cols);
            try_split(
                cols.div_ceil(most),
                (rows + 16) * most * depth / 16,
                |blocks| {
                    let (mut wide, mut sums) =
                        (Sheet::new(most * depth)?, Sheet::new(rows * most)?);
                    for first in blocks.map(|block| block * most) {
                        let count = most.min(cols - first);
                        // SAFETY: the block is a part of an input, and the sheet is ours.
                        unsafe {
                            wide.matrix([count, depth])
                                .assign(&weight.transposed().block([first, 0], [count, depth]))
                        };
                        simd::vectorized(
                            #[inline(always)]
                            || {
                                for (col, column) in
                                    (first..first + count).zip(wide.values().chunks_mut(depth))
                                {
                                    for (index, weights) in column.chunks_mut(group).enumerate() {
                                        let at = (index * cols + col).min(scale.len() - 1);
                                        let (scale, offset) = (
                                            scale[at],
                                            offset.as_ref().map_or(0.0, |offset| offset[at]),
                                        );
                                        weights.iter_mut().for_each(|weight| {
                                            *weight = (*weight + offset) * scale
                                        });
                                    }
                                }
                            },
                        );
                        // SAFETY: `x` is an input, and both sheets are ours.
                        unsafe {
                            multiply_here(
                                sums.matrix([rows, count]),
                                x,
                                wide.matrix([count, depth]).transposed(),
                            )?
                        };
                        if let Some(bias) = &bias {
                            for sums in sums.values().chunks_mut(count) {
                                sums.iter_mut()
                                    .zip(&bias[first..])
                                    .for_each(|(sum, bias)| *sum += bias);
                            }
                        }
                        // SAFETY: these columns of `out` are this block's alone.
                        unsafe {
                            out.block([0, first], [rows, count])
                                .assign(&sums.matrix([rows, count]))
                        };
                    }
                    Ok(())
                },
            )
        },
    );
    Ok(plan.with_own_workspace())
}
