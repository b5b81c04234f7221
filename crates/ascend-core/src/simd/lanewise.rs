//! Sums of products in which each lane has a problem of its own: a tiny matrix product, or one
//! channel of a depthwise convolution.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::block::{self, LANES};
use super::rows::widen;

/// A matrix of such sums. Each element is a block of `f32`, and each step and offset counts blocks.
pub(crate) struct Lanewise<'a> {
    pub(crate) shape: [usize; 2],
    /// The first factors of a row's sums follow each other.
    pub(crate) weights: *const f32,
    /// From those of one row to the next.
    pub(crate) weight_step: usize,
    /// The second factors of a sum lie at `offsets` from its place in this matrix.
    pub(crate) src: *const f32,
    pub(crate) src_steps: [usize; 2],
    pub(crate) offsets: &'a [usize],
    /// What each sum starts from.
    pub(crate) start: [f32; LANES],
}

impl Lanewise<'_> {
    /// Writes the sums, row after row.
    ///
    /// # Safety
    /// Each factor must be valid, and `dst` must have room and hold none of them.
    pub(crate) unsafe fn run(&self, dst: *mut f32) {
        /// So many chains of sums keep the processor busy.
        const CHAINS: usize = 4;
        let Self {
            shape: [rows, cols],
            src_steps,
            offsets,
            ..
        } = *self;
        // SAFETY: the caller's promise.
        dispatch!(simd => unsafe {
            for row in 0..rows {
                let weights = self.weights.wrapping_add(row * self.weight_step * LANES);
                for first in (0..cols).step_by(CHAINS) {
                    // The last column stands in for those that are missing.
                    let own: [_; CHAINS] = std::array::from_fn(|i| (first + i).min(cols - 1));
                    let places = own.map(|col| self.src.wrapping_add((row * src_steps[0] + col * src_steps[1]) * LANES));
                    let mut sums = [f32x16::load_array(simd, self.start); CHAINS];
                    for (term, &offset) in offsets.iter().enumerate() {
                        let weight = widen(simd, weights, term * LANES, LANES);
                        for (sum, &place) in sums.iter_mut().zip(&places) {
                            *sum = widen(simd, place, offset * LANES, LANES).mul_add(weight, *sum);
                        }
                    }
                    for (&sum, col) in sums.iter().zip(own) {
                        block::write(dst.wrapping_add((row * cols + col) * LANES), sum.into());
                    }
                }
            }
        })
    }
}
