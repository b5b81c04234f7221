//! Operators that read or write elements by index. An index out of range is a fault.

use std::sync::atomic::{AtomicBool, Ordering};

use super::dense::Dense;
use super::matrix::{Matrix, TILE};
use super::operand::require;
use super::rows::{last_len, row};
use super::types::widest;
use super::view::View;
use super::walk::{Walk, assign, split};
use super::{Operand, Plan, Planned, Refusal};
use crate::DType::*;
use crate::{Fault, FaultKind, simd};

/// Evaluates `$body` with `$T` as an integer of `$size` bytes.
macro_rules! by_size {
    ($size:expr, $T:ident => $body:expr) => {
        by_size!($size, $T => $body; 1 u8, 2 u16, 4 u32, _ u64)
    };
    ($size:expr, $T:ident => $body:expr; $($bytes:tt $type:ty),*) => {
        match $size {
            $($bytes => {
                type $T = $type;
                $body
            })*
        }
    };
}

/// The indices, which must not be empty, as `i64` below `len`.
pub(super) fn checked(indices: &View, len: usize) -> Result<Dense, Fault> {
    let dense = Dense::read(indices, I64)?;
    let all = dense.elements::<i64>();
    let (last, has_bad) = (len as i64 - 1, AtomicBool::new(false));
    split(all.len(), 1, |part| {
        simd::vectorized(
            #[inline(always)]
            || {
                // Either is negative for a bad index. A loop with no exit is vectorised.
                let signs = all[part]
                    .iter()
                    .map(|&index| index | last.wrapping_sub(index));
                has_bad.fetch_or(signs.fold(0, |all, one| all | one) < 0, Ordering::Relaxed);
            },
        )
    });
    let find = || all.iter().position(|&index| index as u64 >= len as u64);
    match has_bad.into_inner().then(find).flatten() {
        None => Ok(dense),
        Some(place) => {
            let index = all[place];
            let why = format!("index {index}, at place {place}, is out of range for {len} rows");
            Err(Fault::new(FaultKind::AiCore, why))
        }
    }
}

/// The dimension that indices point into.
#[derive(Clone, Copy)]
struct Line {
    len: usize,
    stride: usize,
}

impl Line {
    fn of(view: &View, axis: usize) -> Self {
        let (len, stride) = (view.shape[axis], view.strides[axis]);
        Self { len, stride }
    }
}

/// Moves the elements of a tile, and gives `false` if an index is not on the line. The tile has the
/// lines' first elements, the indices as `i64`, and the elements that are put or got.
///
/// All must be valid and aligned, as must the lines, and nothing else may use what is written.
type Mover = unsafe fn([Matrix; 3], Line) -> bool;

/// The [`Mover`] that runs `$body` with pointers to each pair of elements of `$T`, in order.
macro_rules! mover {
    ($T:ty, |$indexed:ident, $plain:ident| $body:expr) => {
        |tile, line| {
            let [rows, cols] = tile[0].shape;
            let [down, along] = [0, 1].map(|axis| tile.map(|matrix| matrix.strides[axis]));
            for row in 0..rows {
                for col in 0..cols {
                    let at = |which: usize| row * down[which] + col * along[which];
                    // SAFETY: the caller's promise, and the index is on the line.
                    unsafe {
                        let index = tile[1].data.cast::<u64>().add(at(1)).read();
                        if index >= line.len as u64 {
                            return false;
                        }
                        let $indexed = tile[0]
                            .data
                            .cast::<$T>()
                            .add(at(0) + index as usize * line.stride);
                        let $plain = tile[2].data.cast::<$T>().add(at(2));
                        $body
                    }
                }
            }
            true
        }
    };
}

/// Fills `out` as [`gather`] does, by indices of `i64`. Gives `false` if one is out of range.
fn pick(out: &View, x: &View, axis: usize, index: &View) -> bool {
    assert!(index.dtype == I64 && out.dtype == x.dtype);
    let mover: Mover = by_size!(x.dtype.size(), T => mover!(T, |from, to| to.write(from.read())));
    let (line, has_bad) = (Line::of(x, axis), AtomicBool::new(false));
    let walk = Walk::new([out, index, &x.repeating(axis, out.shape)]);
    walk.for_tiles(4 * TILE, 4, &|tiles| {
        for [out, index, x] in tiles {
            // SAFETY: tiles are parts of the views, and no two of `out` share an element.
            if !unsafe { mover([x, index, out], line) } {
                has_bad.store(true, Ordering::Relaxed);
            }
        }
    });
    !has_bad.into_inner()
}

/// Checks that `index` has the rank of `x`, and is no longer but along `free`.
fn expect_within(index: Operand, x: Operand, free: Option<usize>) -> Result<(), Refusal> {
    index.expect_type(&[I32, I64])?;
    let mut lens = index.shape.iter().zip(x.shape.iter()).enumerate();
    require!(
        index.rank().max(1) == x.rank().max(1)
            && lens.all(|(dim, (len, most))| len <= most || Some(dim) == free),
        "`{}` has shape {:?}, which does not fit in the shape {:?} of `{}`",
        index.name,
        index.shape,
        x.shape,
        x.name
    );
    Ok(())
}

/// Each element of `out` is that of `x` at its own place, but at `index` along `dim`.
pub fn gather(x: Operand, dim: i64, index: Operand, out: Operand) -> Planned {
    let axis = x.axis(dim)?;
    expect_within(index, x, Some(axis))?;
    out.expect_type(&[x.dtype])?;
    out.expect_shape(&index.shape)?;
    require!(
        x.len() > 0 || index.len() == 0,
        "`{}` has shape {:?}, and so no element to gather",
        x.name,
        x.shape
    );
    Ok(Plan::new([out], [x, index], move |[out], [x, index]| {
        let x = &x.at_least_vector();
        let index = Dense::read(index, I64)?;
        match pick(&out.at_least_vector(), x, axis, &index) {
            true => Ok(()),
            false => checked(&index, x.shape[axis]).map(drop),
        }
    }))
}

/// The slices of `x` along `dim` that the vector `index` names.
pub fn index_select(x: Operand, dim: i64, index: Operand, out: Operand) -> Planned {
    let axis = x.axis(dim)?;
    index.expect_type(&[I32, I64])?;
    require!(
        index.rank() <= 1 && (x.rank() > 0 || index.len() == 1),
        "`{}` has shape {:?}, but must be a vector of indices into the shape {:?}",
        index.name,
        index.shape,
        x.shape
    );
    let mut shape = x.shape;
    if let Some(len) = shape.get_mut(axis) {
        *len = index.len();
    }
    out.expect_type(&[x.dtype])?;
    out.expect_shape(&shape)?;
    Ok(Plan::new([out], [x, index], move |[out], [x, index]| {
        pick_slices(out, &x.at_least_vector(), axis, index)
    }))
}

/// Fills `out`, which is not empty, with the slices of `x` along `axis` that `index` names.
pub(super) fn pick_slices(out: &View, x: &View, axis: usize, index: &View) -> Result<(), Fault> {
    let (len, width) = (x.shape[axis], x.shape[axis + 1..].iter().product());
    let (dense, x) = (checked(index, len)?, Dense::read(x, x.dtype)?);
    let (indices, x) = (dense.elements::<i64>(), &*x);
    Dense::write(out, x.dtype, |out| {
        split(out.len() / width, width + 2, |mut places| {
            while !places.is_empty() {
                let (at, first) = (places.start, places.start % indices.len());
                let run = &indices[first..indices.len().min(first + places.len())];
                let from = row(x, width, at / indices.len() * len);
                let (to, bytes) = (row(out, width, at), width * x.dtype.size());
                let copy = |bytes: usize| {
                    for (step, &index) in run.iter().enumerate() {
                        // SAFETY: both views are contiguous, and the index is checked.
                        unsafe {
                            let from = from.add(index as usize * bytes);
                            to.add(step * bytes).copy_from_nonoverlapping(from, bytes);
                        }
                    }
                };
                // A length that is a constant needs no call.
                match width {
                    1 => by_size!(bytes, T => copy(size_of::<T>())),
                    _ => copy(bytes),
                }
                places.start += run.len();
            }
        });
        Ok(())
    })
}

/// [`scatter`], adding.
pub fn scatter_add(x: Operand, dim: i64, index: Operand, src: Operand, out: Operand) -> Planned {
    scatter(x, dim, index, src, 1, out)
}

/// `out` is `x`, with each element of `src` put at its own place, but at `index` along `dim`. It
/// replaces what is there if `reduce` is 0, is added if that is 1, and multiplies if that is 2.
pub fn scatter(
    x: Operand,
    dim: i64,
    index: Operand,
    src: Operand,
    reduce: i64,
    out: Operand,
) -> Planned {
    src.expect_type(&[x.dtype])?;
    out.expect_type(&[x.dtype])?;
    out.expect_shape(&x.shape)?;
    let axis = x.axis(dim)?;
    expect_within(index, x, Some(axis))?;
    expect_within(index, src, None)?;
    require!(
        (0..3).contains(&reduce),
        "`reduce` is {reduce}, but must be 0, 1 or 2"
    );
    Ok(Plan::new(
        [out],
        [x, index, src],
        move |[out], [x, index, src]| {
            let dtype = if reduce == 0 {
                x.dtype
            } else {
                widest(x.dtype)
            };
            let src = Dense::read(src, dtype)?;
            Dense::write(out, dtype, |out| {
                assign(out, x);
                if index.len() == 0 {
                    return Ok(());
                }
                let index = Dense::read(index, I64)?;
                let views = [out, &index, &src].map(|view| view.at_least_vector().with_last(axis));
                let mover: Mover = match (reduce, dtype) {
                    (0, _) => by_size!(dtype.size(), T => mover!(T, |to, from| *to = *from)),
                    (1, F32) => mover!(f32, |to, from| *to += *from),
                    (1, F64) => mover!(f64, |to, from| *to += *from),
                    (1, _) => mover!(i64, |to, from| *to = (*to).wrapping_add(*from)),
                    (_, F32) => mover!(f32, |to, from| *to *= *from),
                    (_, F64) => mover!(f64, |to, from| *to *= *from),
                    _ => mover!(i64, |to, from| *to = (*to).wrapping_mul(*from)),
                };
                // SAFETY: the mover is of the type of `out` and `src`.
                match unsafe { put(views, mover) } {
                    true => Ok(()),
                    false => checked(&index, last_len(&views[0])).map(drop),
                }
            })
        },
    ))
}

/// Scatters along the last dimension, and gives `false` if an index is out of range. Rows do not meet,
/// so each is done in order by one thread.
///
/// # Safety
/// `index` must be of `i64`, and the others of the mover's type.
unsafe fn put([out, index, src]: [View; 3], mover: Mover) -> bool {
    let (last, has_bad) = (index.rank() - 1, AtomicBool::new(false));
    let (line, len) = (Line::of(&out, last), index.shape[last]);
    let within =
        |view: View| (0..last).fold(view, |view, dim| view.narrow(dim, 0, index.shape[dim]));
    let walk = Walk::new(
        [out, index, src]
            .map(|view| within(view).leading(last))
            .each_ref(),
    );
    let (down, along) = (walk.axes[0], [0, index.strides[last], src.strides[last]]);
    split(walk.count(0), 4 * len, |mut rows| {
        while !rows.is_empty() {
            let count = rows.len().min(down.len - rows.start % down.len);
            let starts = walk.locate(0, rows.start);
            let tile = std::array::from_fn(|i| Matrix {
                data: starts[i],
                dtype: [out.dtype, I64, src.dtype][i],
                shape: [count, len],
                strides: [down.strides[i], along[i]],
            });
            // SAFETY: the caller's promise. These rows lie in the views, and are this part's alone.
            if !unsafe { mover(tile, line) } {
                has_bad.store(true, Ordering::Relaxed);
            }
            rows.start += count;
        }
    });
    !has_bad.into_inner()
}
