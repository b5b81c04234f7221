//! Which elements an instruction works on.

use ascend_core::aicore;

use crate::kernel;
use crate::kernel::translate::ty::Value;

/// The last argument of most instructions: a count of elements from the first, or [`Repeats`].
#[diagnostic::on_unimplemented(
    message = "an instruction takes a count or `Repeats`, not `{Self}`",
    note = "a count is a `usize`"
)]
pub trait Extent: Value + Copy + sealed::Extent {}

impl Extent for usize {}
impl Extent for Repeats {}

mod sealed {
    use ascend_core::aicore::Repeats;

    pub trait Extent {
        const STRIDED: bool;
        /// The count, or the repeats with the chosen strides for each tensor.
        fn split(self, strides: [usize; 3]) -> (u64, Option<Repeats>);
    }
}

impl sealed::Extent for usize {
    const STRIDED: bool = false;

    #[inline]
    fn split(self, _: [usize; 3]) -> (u64, Option<aicore::Repeats>) {
        (self as u64, None)
    }
}

impl sealed::Extent for Repeats {
    const STRIDED: bool = true;

    #[inline]
    fn split(self, strides: [usize; 3]) -> (u64, Option<aicore::Repeats>) {
        let (times, mask) = (self.times as u64, self.mask);
        let strides = strides.map(|which| self.strides[which]);
        (
            0,
            Some(aicore::Repeats {
                times,
                mask,
                strides,
            }),
        )
    }
}

/// An instruction's mask, repeats and strides.
///
/// One repeat is 8 data blocks of 32 bytes: 64 lanes of a 32-bit type, or 128 of a 16-bit one. If the
/// types differ, the wider one counts. A stride is in data blocks, from start to start.
///
/// `Repeats::new(rows).lanes(40).a(1, 5).b(0, 1)` takes 40 lanes in each of `rows` repeats. The rows of
/// `a` are 5 blocks apart, and each row meets one block of `b` over and over.
#[kernel]
#[doc(alias("UnaryRepeatParams", "BinaryRepeatParams", "repeatTime"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeats {
    times: usize,
    mask: [u64; 2],
    strides: [[u64; 2]; 3],
}

const DENSE: u64 = aicore::Repeats::DENSE;

#[kernel]
impl Repeats {
    /// So many repeats, at most 255, with every lane and no gaps.
    #[inline]
    pub fn new(times: usize) -> Self {
        Self {
            times,
            mask: [u64::MAX; 2],
            strides: [[1, DENSE]; 3],
        }
    }

    /// Only the first `count` lanes of each repeat.
    #[inline]
    pub fn lanes(self, count: usize) -> Self {
        self.mask(low_bits(count), low_bits(count.saturating_sub(64)))
    }

    /// Only the lanes whose bit is set: `low` has lanes 0 to 63, and `high` the rest.
    #[inline]
    pub fn mask(mut self, low: u64, high: u64) -> Self {
        self.mask = [low, high];
        self
    }

    /// The destination's strides: from block to block, and from repeat to repeat. A reduction counts the
    /// latter in the results of one repeat.
    #[inline]
    pub fn dst(self, block: usize, repeat: usize) -> Self {
        self.stride(0, block, repeat)
    }

    /// The strides of the source `a`. With 0, it gives the same block, or the same repeat, again.
    #[inline]
    pub fn a(self, block: usize, repeat: usize) -> Self {
        self.stride(1, block, repeat)
    }

    /// The strides of the source `b`.
    #[inline]
    pub fn b(self, block: usize, repeat: usize) -> Self {
        self.stride(2, block, repeat)
    }

    #[inline]
    fn stride(mut self, which: usize, block: usize, repeat: usize) -> Self {
        self.strides[which] = [block as u64, (repeat as u64).min(DENSE - 1)];
        self
    }
}

#[kernel(helper)]
#[inline]
fn low_bits(count: usize) -> u64 {
    if count < 64 {
        (1u64 << count) - 1
    } else {
        u64::MAX
    }
}
