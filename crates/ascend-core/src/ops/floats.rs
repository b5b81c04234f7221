//! Views as slices of `f32`, for routines that are plain loops over rows.

use std::ops::Deref;

use super::dense::Dense;
use super::matrix::Matrix;
use super::scratch::Scratch;
use super::view::View;
use super::walk::split;
use crate::DType::F32;
use crate::{Fault, simd};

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
