//! Reductions.
//!
//! A reduction works in stages, each of which joins a fixed number of neighbours. So even a single
//! long row is shared among threads, the error of a sum grows slowly, and the order is always the same.

use std::cmp::Reverse;

use super::arithmetic::binary_routine;
use super::columns::SHORT;
use super::dense::Dense;
use super::matrix::{Buffer, Matrix, TILE};
use super::operand::require;
use super::rows::row;
use super::tensor::{Dims, MAX_RANK};
use super::types::{FLOATS, widest};
use super::view::View;
use super::walk::{clear, map, split};
use super::{Operand, Plan, Planned, Refusal, Scalar};
use crate::DType::{self, *};
use crate::Fault;
use crate::simd::panels::{self, Lines};
use crate::simd::{self, BinaryOp, LANES, ReduceOp, Rounding};

/// For each dimension, whether it is reduced.
type Chosen = [bool; MAX_RANK];

/// The sum over `dims`, or over all if there are none, of `x` as `dtype`.
pub fn sum(x: Operand, dims: &[i64], keep_dims: bool, dtype: DType, out: Operand) -> Planned {
    out.expect_type(&[dtype])?;
    let chosen = choose(x, dims, keep_dims, out)?;
    Ok(Plan::new([out], [x], move |[out], [x]| {
        reduce(ReduceOp::Sum, x, dtype, chosen, out)
    }))
}

/// The mean over `dims`, or over all if there are none, of `x` as `dtype`.
pub fn mean(x: Operand, dims: &[i64], keep_dims: bool, dtype: DType, out: Operand) -> Planned {
    out.expect_to_hold(dtype)?;
    let chosen = choose(x, dims, keep_dims, out)?;
    Ok(Plan::new([out], [x], move |[out], [x]| {
        let sums = Dense::unwritten(out.shape, widest(dtype))?;
        reduce(ReduceOp::Sum, x, dtype, chosen, &sums)?;
        let count = Scalar::from((x.len() / out.len()) as f64);
        let div = binary_routine(BinaryOp::Div, F64);
        // SAFETY: `map` passes valid runs of the count's type.
        map([out, &sums], F64, 1, &|out, [sums], len| unsafe {
            div.run_scalar(out, sums, count.bytes().as_ptr(), len)
        });
        Ok(())
    }))
}

/// The greatest element over `dims`, or over all if there are none.
pub fn max(x: Operand, dims: &[i64], keep_dims: bool, out: Operand) -> Planned {
    extreme(ReduceOp::Max, x, dims, keep_dims, out)
}

/// The least element over `dims`, or over all if there are none.
pub fn min(x: Operand, dims: &[i64], keep_dims: bool, out: Operand) -> Planned {
    extreme(ReduceOp::Min, x, dims, keep_dims, out)
}

fn extreme(op: ReduceOp, x: Operand, dims: &[i64], keep_dims: bool, out: Operand) -> Planned {
    out.expect_type(&[x.dtype])?;
    let chosen = choose(x, dims, keep_dims, out)?;
    require!(
        x.shape
            .iter()
            .zip(chosen)
            .all(|(&len, chosen)| len > 0 || !chosen),
        "`{}` has shape {:?}, so a dimension to reduce has no elements",
        x.name,
        x.shape
    );
    Ok(Plan::new([out], [x], move |[out], [x]| {
        reduce(op, x, x.dtype, chosen, out)
    }))
}

/// Checks the operands of a reduction.
fn choose(x: Operand, dims: &[i64], keep_dims: bool, out: Operand) -> Result<Chosen, Refusal> {
    let mut chosen = [dims.is_empty(); MAX_RANK];
    for &dim in dims {
        let was_chosen = std::mem::replace(&mut chosen[x.axis(dim)?], true);
        require!(!was_chosen, "the dimensions {dims:?} name one twice");
    }
    let kept = |(&len, chosen)| {
        if chosen {
            keep_dims.then_some(1)
        } else {
            Some(len)
        }
    };
    out.expect_shape(&x.shape.iter().zip(chosen).filter_map(kept).collect())?;
    Ok(chosen)
}

/// Reduces `x` as `dtype` to `out`, by way of the [`widest`] type.
fn reduce(op: ReduceOp, x: &View, dtype: DType, chosen: Chosen, out: &View) -> Result<(), Fault> {
    if x.len() == 0 {
        clear(out);
        return Ok(());
    }
    let (mut x, mut out, mut chosen) = (*x, *out, chosen);
    // A permuted view is read in the order of its memory, with no copy.
    if !x.is_contiguous() {
        if out.rank() < x.rank() {
            let dims = (0..x.rank()).filter(|&dim| chosen[dim]);
            out = dims.fold(out, View::unsqueeze);
        }
        let mut order: Dims = (0..x.rank()).collect();
        order.sort_by_key(|&dim| Reverse(x.strides[dim]));
        (x, out) = (x.permute(&order), out.permute(&order));
        chosen = std::array::from_fn(|dim| order.get(dim).is_some_and(|&dim| chosen[dim]));
    }
    let (mut source, wide) = (Dense::read(&x, dtype)?, widest(dtype));

    Dense::write(&out, wide, |result| {
        // The elements are taken as `[outer, len, inner]`, for each run of chosen dimensions from
        // the last. A dimension of length 1 may count as either kind.
        let mut dims = x.shape.iter().zip(chosen).rev().peekable();
        let (mut len, mut inner) = (1, 1);
        loop {
            if len == 1 {
                let mut run = |kind: bool| -> usize {
                    let next = || dims.next_if(|&(&len, chosen)| chosen == kind || len == 1);
                    std::iter::from_fn(next).map(|dim| dim.0).product()
                };
                inner *= run(false);
                len = run(true);
            }
            let groups = len.div_ceil(group(op, &source, len, inner));
            let count = source.len() / len * groups;
            if count == result.len() {
                stage(op, result, &source, len, inner);
                return Ok(());
            }
            let partial = Dense::unwritten(Dims::from_iter([count]), wide)?;
            stage(op, &partial, &source, len, inner);
            (source, len) = (partial, groups);
        }
    })
}

/// Rows of this length are worth a call each.
const LONG_ROW: usize = 128;

/// So many rows are joined where they lie.
const ROWS: usize = 32;

/// Whether a stage adds up its rows in registers.
fn is_float_sum(op: ReduceOp, src: &View, len: usize, inner: usize) -> bool {
    op == ReduceOp::Sum && FLOATS.contains(&src.dtype) && inner >= LANES && len * inner > LONG_ROW
}

/// How many of `len` neighbours a stage joins, if each is `inner` elements long.
fn group(op: ReduceOp, src: &View, len: usize, inner: usize) -> usize {
    match inner >= LONG_ROW || is_float_sum(op, src, len, inner) {
        true => ROWS,
        false => TILE / inner,
    }
}

/// Joins each [`group`] along the middle of `[outer, len, inner]`. Both views are contiguous.
fn stage(op: ReduceOp, dst: &View, src: &View, len: usize, inner: usize) {
    let join = match op {
        ReduceOp::Sum => BinaryOp::Add,
        ReduceOp::Max => BinaryOp::Max,
        ReduceOp::Min => BinaryOp::Min,
    };
    let join = binary_routine(join, dst.dtype);
    let widen = simd::cast(dst.dtype, src.dtype, Rounding::TowardZero);
    let (group, places) = (group(op, src, len, inner), dst.len() / inner);
    let groups = len.div_ceil(group);
    // Where the rows for a place of `dst` start in `src`, and how many they are.
    let rows_of = |place: usize| match groups {
        1 => (place * len, len),
        _ => {
            let first = place % groups * group;
            (place / groups * len + first, group.min(len - first))
        }
    };

    let is_float_sum = is_float_sum(op, src, len, inner);
    if inner >= LONG_ROW || is_float_sum {
        let (tiles, work) = (inner.div_ceil(TILE), len.min(group) * inner.min(TILE));
        return split(places * tiles, work, |items| {
            let mut buffer = Buffer::new();
            let buffer = buffer.as_ptr();
            for item in items {
                let (place, column) = (item / tiles, item % tiles * TILE);
                let ((first, count), width) = (rows_of(place), TILE.min(inner - column));
                let from = |index| row(src, 1, (first + index) * inner + column);
                let to = row(dst, 1, place * inner + column);
                // SAFETY: `count` rows of `width` lie in `src`, and one in `dst`, which is this
                // item's alone. The buffer holds a tile, and so a row.
                unsafe {
                    if is_float_sum && width >= LANES {
                        let rows = Lines {
                            start: from(0),
                            dtype: src.dtype,
                            step: inner,
                            offsets: None,
                            rows: count,
                            cols: width,
                        };
                        panels::weighted_sum(to.cast(), &rows, &[1.0; ROWS][..count]);
                        continue;
                    }
                    widen.run(to, from(0), width);
                    for mut next in (1..count).map(from) {
                        if src.dtype != dst.dtype {
                            widen.run(buffer, next, width);
                            next = buffer;
                        }
                        join.run(to, to, next, width);
                    }
                }
            }
        });
    }
    if inner == 1 && len >= SHORT {
        let (float, wide) = (
            simd::reduce(op, src.dtype),
            simd::reduce_wide(op, dst.dtype),
        );
        let work = len.min(group) * dst.dtype.size() / F32.size();
        return split(places, work, |places| {
            let mut buffer = Buffer::new();
            let buffer = buffer.as_ptr();
            for place in places {
                let ((first, count), to) = (rows_of(place), row(dst, 1, place));
                let from = row(src, 1, first);
                // SAFETY: these elements lie in `src`, and this place of `dst` is this part's alone.
                // Both are aligned, as is the buffer, which holds a group.
                unsafe {
                    match float {
                        Some(float) => to.cast::<f32>().write(float.run(from, count)),
                        None if src.dtype == dst.dtype => wide(to, from, count),
                        None => {
                            widen.run(buffer, from, count);
                            wide(to, buffer, count);
                        }
                    }
                }
            }
        });
    }

    // A group is halved again and again in a buffer. Small ones lie side by side there.
    let size = len.min(group) * inner;
    let batch = if size <= LONG_ROW { TILE / size } else { 1 };
    split(places.div_ceil(batch), 2 * batch * size, |items| {
        let mut buffer = Buffer::new();
        let buffer = buffer.as_ptr();
        for place in items.map(|item| item * batch) {
            let ((first, mut count), taken) = (rows_of(place), batch.min(places - place));
            let from = Matrix::dense(row(src, inner, first), src.dtype, [taken, count * inner]);
            let (width, wide) = (taken * inner, dst.dtype);
            let sheet = Matrix::dense(buffer, wide, [count, width]);
            // SAFETY: `from` lies in `src`, the buffer holds the sheet, and these places of `dst` are
            // this item's alone.
            unsafe {
                match (taken, inner) {
                    (1, _) => widen.run(buffer, from.data, from.len()),
                    (_, 1) => sheet.assign(&from.transposed()),
                    _ => (0..count).for_each(|index| {
                        Matrix::dense(sheet.at(index, 0), wide, [taken, inner])
                            .assign(&from.block([0, index * inner], [taken, inner]))
                    }),
                }
                while count > 1 {
                    let kept = count.next_power_of_two() / 2;
                    join.run(buffer, buffer, sheet.at(kept, 0), (count - kept) * width);
                    count = kept;
                }
                row(dst, inner, place).copy_from(buffer, width * wide.size());
            }
        }
    });
}
