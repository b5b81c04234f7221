//! Views as slices of `f32`, for routines that are plain loops over rows.

use std::ops::Deref;

use super::dense::Dense;
use super::matrix::{Matrix, TILE};
use super::rows::row;
use super::scratch::Scratch;
use super::view::View;
use super::walk::{split, try_split};
use crate::DType::F32;
use crate::Fault;
use crate::simd::{self, Rounding};

/// The elements of an input, in order.
pub(super) struct Floats(Dense);

impl Floats {
    pub(super) fn of(view: &View) -> Result<Self, Fault> {
        Dense::read(view, F32).map(Self)
    }

    pub(super) fn if_given(view: Option<&View>) -> Result<Option<Self>, Fault> {
        view.map(Self::of).transpose()
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self.0.len() {
            0 => &[],
            _ => self.0.elements(),
        }
    }
}

/// Lets `compute` write each row of `len` elements of `out`, given its index. An element costs
/// `work`. `compute` is vectorised if it is `#[inline(always)]`.
pub(super) fn write_rows(
    out: &View,
    len: usize,
    work: usize,
    compute: impl Fn(usize, &mut [f32]) + Sync,
) -> Result<(), Fault> {
    Dense::write(out, F32, |out| {
        update_rows(out, len, work, compute);
        Ok(())
    })
}

/// The same, for an output that is contiguous and of `f32`. Rows hold what it held.
pub(super) fn update_rows(
    out: &View,
    len: usize,
    work: usize,
    compute: impl Fn(usize, &mut [f32]) + Sync,
) {
    assert!(out.dtype == F32 && out.is_contiguous());
    split(out.len() / len.max(1), len.saturating_mul(work), |rows| {
        simd::vectorized(
            #[inline(always)]
            || {
                for row in rows {
                    let start = out.data.cast::<f32>().wrapping_add(row * len);
                    // SAFETY: the row lies in an aligned view that no input shares, and in this part.
                    compute(row, unsafe { std::slice::from_raw_parts_mut(start, len) });
                }
            },
        )
    });
}

/// Lets `compute` make each of the `count` rows of `out` from its index and that row of `x`. Both
/// have one type. An element of `x` costs `work`. `compute` is vectorised if it is
/// `#[inline(always)]`.
pub(super) fn map_rows(
    out: &View,
    x: &View,
    count: usize,
    work: usize,
    compute: impl Fn(usize, &[f32], &mut [f32]) + Sync,
) -> Result<(), Fault> {
    let (x_len, len) = (x.len() / count, out.len() / count);
    map_batches(out, x, count, work, &|first, x, out| {
        simd::vectorized(
            #[inline(always)]
            || {
                let rows = x.chunks_exact(x_len).zip(out.chunks_exact_mut(len));
                for (index, (x, out)) in (first..).zip(rows) {
                    compute(index, x, out);
                }
            },
        )
    })
}

/// The same, for a few rows at a time. So the `f32` forms of other types stay in the cache.
#[expect(clippy::type_complexity, reason = "it is `map_rows`' own")]
fn map_batches(
    out: &View,
    x: &View,
    count: usize,
    work: usize,
    compute: &(dyn Fn(usize, &[f32], &mut [f32]) + Sync),
) -> Result<(), Fault> {
    if out.len() == 0 {
        return Ok(());
    }
    assert!(out.dtype == x.dtype && x.len() > 0);
    let (x, dtype) = (Dense::read(x, x.dtype)?, x.dtype);
    let (x, x_len, len) = (&*x, x.len() / count, out.len() / count);
    let [widen, narrow] =
        [(F32, dtype), (dtype, F32)].map(|(to, from)| simd::cast(to, from, Rounding::TowardZero));
    Dense::write(out, dtype, |out| {
        try_split(count, x_len.max(len).saturating_mul(work), |rows| {
            let at = |first| (row(x, x_len, first), row(out, len, first));
            if dtype == F32 {
                let (from, to) = at(rows.start);
                // SAFETY: the rows lie in two aligned views that share nothing, and in this part.
                unsafe {
                    let x = std::slice::from_raw_parts(from.cast(), rows.len() * x_len);
                    let out = std::slice::from_raw_parts_mut(to.cast(), rows.len() * len);
                    compute(rows.start, x, out);
                }
                return Ok(());
            }
            let batch = (TILE / x_len.max(len)).clamp(1, rows.len());
            let mut sheet = Sheet::new(batch * (x_len + len))?;
            let (x, out) = sheet.values().split_at_mut(batch * x_len);
            for first in rows.clone().step_by(batch) {
                let ((from, to), taken) = (at(first), batch.min(rows.end - first));
                let (x, out) = (&mut x[..taken * x_len], &mut out[..taken * len]);
                // SAFETY: these rows lie in the two views, and in this part.
                unsafe {
                    widen.run(x.as_mut_ptr().cast(), from, x.len());
                    compute(first, x, out);
                    narrow.run(to, out.as_ptr().cast(), out.len());
                }
            }
            Ok(())
        })
    })
}

/// One thread's temporary matrix of `f32`.
pub(super) struct Sheet {
    scratch: Scratch,
    len: usize,
}

impl Sheet {
    /// Room for `len` elements, which start as zeros.
    pub(super) fn new(len: usize) -> Result<Self, Fault> {
        let mut scratch = Scratch::new(len.saturating_mul(F32.size()))?;
        // SAFETY: the scratch has this many bytes.
        unsafe { scratch.as_ptr().write_bytes(0, len * F32.size()) };
        Ok(Self { scratch, len })
    }

    pub(super) fn values(&mut self) -> &mut [f32] {
        // SAFETY: the scratch is aligned, initialised and ours.
        unsafe { std::slice::from_raw_parts_mut(self.scratch.as_ptr().cast(), self.len) }
    }

    /// Its first elements, as a dense matrix.
    pub(super) fn matrix(&mut self, shape: [usize; 2]) -> Matrix {
        assert!(shape[0] * shape[1] <= self.len);
        Matrix::dense(self.scratch.as_ptr(), F32, shape)
    }
}
