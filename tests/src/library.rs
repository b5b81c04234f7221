//! Kernel code that the suites use from outside its crate, as from a library.

use ascend::kernel::{LocalTensor, Number, VectorNumber};
use ascend::prelude::*;

/// The values from `low` to `high`.
#[kernel]
#[derive(Clone, Copy)]
pub struct Bounds<T> {
    low: T,
    high: T,
}

#[kernel]
impl<T: Number> Bounds<T> {
    /// The values between these two, in either order.
    pub fn between(a: T, b: T) -> Self {
        let (low, high) = ordered(a, b);
        Self { low, high }
    }

    /// Takes in `value` too.
    pub fn include(&mut self, value: T) {
        self.low = ordered(self.low, value).0;
        self.high = ordered(self.high, value).1;
    }
}

#[kernel(helper)]
fn ordered<T: Number>(a: T, b: T) -> (T, T) {
    if a < b { (a, b) } else { (b, a) }
}

/// Moves the first `count` elements to the nearest value within the bounds.
#[kernel(helper)]
pub fn clamp<T: Number + VectorNumber>(
    dst: &mut LocalTensor<T>,
    src: &LocalTensor<T>,
    to: Bounds<T>,
    count: usize,
) {
    dst.max_scalar(src, to.low, count);
    dst.min_scalar_in_place(to.high, count);
}
