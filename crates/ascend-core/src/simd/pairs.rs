//! Joins neighbouring elements: one level of the binary tree in which the vector unit reduces.

use fearless_simd::prelude::*;

use super::block::{Float, LANES};
use super::routine::Routine;
use super::{ReduceOp, math};
use crate::DType;

/// A level of a tree, from [`pairs`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pairs(Routine<2>);

/// The routine for `op` on `f32` or `f16`. Of two equal elements, a search keeps the first.
pub(crate) fn pairs(op: ReduceOp, dtype: DType) -> Option<Pairs> {
    macro_rules! join {
        (|$even:ident, $odd:ident| $body:expr) => {
            with_unit_float!(dtype, T => routine!(T => T, |simd, low, high| {
                let ($even, $odd) = T::widen(simd, low).deinterleave(T::widen(simd, high));
                T::narrow($body)
            }))
        };
    }
    Some(Pairs(match op {
        ReduceOp::Sum => join!(|even, odd| even + odd),
        ReduceOp::Max => join!(|even, odd| math::max(odd, even)),
        ReduceOp::Min => join!(|even, odd| math::min(odd, even)),
    }))
}

impl Pairs {
    /// `dst[i] = op(src[2 * i], src[2 * i + 1])` for each `i` below `count`, and on to the end of the
    /// block.
    ///
    /// # Safety
    /// `dst` must be valid for those blocks, and `src` for twice as many. They may start together.
    #[inline]
    pub(crate) unsafe fn run(&self, dst: *mut u8, src: *const u8, count: usize) {
        let block = LANES * usize::from(self.0.src_size);
        let sources = [(src, 2 * block), (src.wrapping_add(block), 2 * block)];
        // SAFETY: the caller's promise.
        unsafe { (self.0.blocks)(dst, sources, count.div_ceil(LANES)) }
    }
}
