//! Functions of `f16` and `bf16` as tables of all their values.
//!
//! To look a value up takes less than a cycle, which no costly function matches, and neither does a
//! vector gather. A table is filled by the function's own routine, so both give the same bits.

use std::sync::OnceLock;

use super::matrix::Matrix;
use super::view::View;
use super::walk::map;
use crate::DType::{self, Bf16, F16};
use crate::simd::Unary;

const VALUES: usize = 1 << u16::BITS;

/// Fewer elements are not worth filling a table, or fetching one into the cache.
const FEWEST: usize = 4096;

/// One function's tables for `f16` and `bf16`. Each takes 128 KiB, from its first use on.
pub(super) struct Tables([OnceLock<Box<[u16; VALUES]>>; 2]);

impl Tables {
    pub(super) const fn new() -> Self {
        Self([const { OnceLock::new() }; 2])
    }

    /// Whether tables serve these views.
    pub(super) fn suit(out: &View, x: &View) -> bool {
        matches!(x.dtype, F16 | Bf16) && out.dtype == x.dtype && out.len() >= FEWEST
    }

    /// `out = routine(x)`, for views that they [`suit`](Self::suit).
    ///
    /// # Safety
    /// `routine` must take and give `dtype`, which is `f32` or the views' type.
    pub(super) unsafe fn apply(&self, out: &View, x: &View, routine: Unary, dtype: DType) {
        let table = self.0[usize::from(x.dtype == Bf16)].get_or_init(|| {
            let mut values: Box<[u16]> = (0..=u16::MAX).collect();
            let mut room = vec![0f32; VALUES];
            let narrow = Matrix::dense(values.as_mut_ptr().cast(), x.dtype, [1, VALUES]);
            let wide = Matrix::dense(room.as_mut_ptr().cast(), dtype, [1, VALUES]);
            // SAFETY: the caller's promise, and both have that many elements.
            unsafe {
                wide.assign(&narrow);
                routine.run(wide.data, wide.data, VALUES);
                narrow.assign(&wide);
            }
            values.try_into().expect("there is one for each value")
        });
        map([out, x], x.dtype, 2, &|out, [x], count| {
            let (out, x, table) = (out.cast::<u16>(), x.cast::<u16>(), &**table);
            for at in 0..count {
                // SAFETY: `map` passes valid runs of the views' type.
                unsafe {
                    let value = table[usize::from(x.add(at).read_unaligned())];
                    out.add(at).write_unaligned(value);
                }
            }
        });
    }
}
