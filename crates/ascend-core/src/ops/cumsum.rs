//! Running sums, which are kept in `f64` or `i64`.

use super::arithmetic::binary_routine;
use super::columns::Columns;
use super::dense::Dense;
use super::matrix::{Buffer, tiles};
use super::rows::{last_len, row};
use super::types::is_float;
use super::walk::split;
use super::{Operand, Plan, Planned};
use crate::DType::{self, *};
use crate::simd::{self, BinaryOp, Rounding};

/// The running sum along `dim` of `x` as `dtype`.
pub fn cumsum(x: Operand, dim: i64, dtype: DType, out: Operand) -> Planned {
    out.expect_type(&[dtype])?;
    out.expect_shape(&x.shape)?;
    let axis = x.axis(dim)?;
    let wide = if is_float(dtype) { F64 } else { I64 };
    Ok(Plan::new([out], [x], move |[out], [x]| {
        if let Some(columns) = Columns::along(axis, out, x).filter(|_| x.dtype == dtype) {
            let add = binary_routine(BinaryOp::Add, wide);
            return columns.compute(wide, 3, &|sheet| {
                for index in 1..sheet.shape[0] {
                    let (above, row) = (sheet.at(index - 1, 0), sheet.at(index, 0));
                    // SAFETY: both are rows of the sheet.
                    unsafe { add.run(row, above, row, sheet.shape[1]) };
                }
            });
        }
        let x = Dense::read(&x.with_last(axis), dtype)?;
        let (x, len) = (&*x, last_len(&x));
        let [widen, narrow] = [(wide, dtype), (dtype, wide)]
            .map(|(to, from)| simd::cast(to, from, Rounding::TowardZero));
        Dense::write(&out.with_last(axis), dtype, |out| {
            split(x.len() / len, 6 * len, |rows| {
                let mut buffer = Buffer::new();
                let buffer = buffer.as_ptr();
                for index in rows {
                    let (mut real, mut whole) = (0.0, 0);
                    for (at, count) in tiles(len, dtype) {
                        // SAFETY: both views are contiguous, and this row is this part's alone. The
                        // buffer is aligned, and holds a tile.
                        unsafe {
                            widen.run(buffer, row(x, len, index).add(at), count);
                            match wide {
                                F64 => scan(buffer.cast(), count, &mut real, |a: f64, b| a + b),
                                _ => scan(buffer.cast(), count, &mut whole, i64::wrapping_add),
                            }
                            narrow.run(row(out, len, index).add(at), buffer, count);
                        }
                    }
                }
            });
            Ok(())
        })
    }))
}

/// Replaces `count` values by their running sum, which goes on from `sum`.
///
/// # Safety
/// They must be valid and aligned.
unsafe fn scan<T: Copy>(values: *mut T, count: usize, sum: &mut T, add: impl Fn(T, T) -> T) {
    // SAFETY: the caller's promise.
    let (groups, rest) = unsafe { std::slice::from_raw_parts_mut(values, count) }.as_chunks_mut();
    // Only one addition of each group waits for the group before it.
    for group in groups {
        let [a, b, c, d] = *group;
        let (two, before) = (add(a, b), *sum);
        let three = add(two, c);
        *group = [a, two, three, add(three, d)].map(|part| add(before, part));
        *sum = group[3];
    }
    for value in rest {
        *sum = add(*sum, *value);
        *value = *sum;
    }
}
