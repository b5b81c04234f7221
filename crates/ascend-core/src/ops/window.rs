//! Windows that slide along one dimension, for convolution and pooling.

use std::ops::Range;

use super::Refusal;
use super::operand::require;

/// How a window slides along one dimension of an input.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The input's length.
    pub len: usize,
    /// The elements that the window reads.
    pub size: usize,
    /// From one place of the window to the next.
    pub stride: usize,
    /// From one of its elements to the next.
    pub dilation: usize,
    /// Before the input, and after it.
    pub padding: [usize; 2],
    /// Whether a last window counts that starts before the input's end and passes the padding's.
    pub ceil: bool,
}

impl Window {
    /// The greatest size, stride, dilation or padding.
    pub const MAX: usize = i32::MAX as usize;

    pub(super) const UNIT: Self = Self {
        len: 1,
        size: 1,
        stride: 1,
        dilation: 1,
        padding: [0; 2],
        ceil: false,
    };

    /// The number of places, or why there is none.
    pub fn places(&self) -> Result<usize, String> {
        let Self {
            len,
            size,
            stride,
            dilation,
            padding,
            ceil,
        } = *self;
        if [size, stride, dilation]
            .iter()
            .any(|value| !(1..=Self::MAX).contains(value))
            || padding.iter().any(|&value| value > Self::MAX)
        {
            return Err(format!(
                "a window has size {size}, stride {stride}, dilation {dilation} and padding {padding:?}, but all must be at most {}, and all but the padding at least 1",
                Self::MAX
            ));
        }
        let (reach, padded) = ((size - 1) * dilation + 1, len + padding[0] + padding[1]);
        let slack = if ceil { stride - 1 } else { 0 };
        let Some(room) = (padded + slack).checked_sub(reach).filter(|_| len > 0) else {
            return Err(format!(
                "a window that spans {reach} does not fit a length of {len} with padding {padding:?}"
            ));
        };
        let last = room / stride;
        Ok(last + usize::from(!ceil || last * stride < len + padding[0]))
    }

    /// The places at which element `tap` of the window lies in the input.
    pub(super) fn inside(&self, tap: usize) -> Range<usize> {
        let first = |at: usize| at.saturating_sub(tap * self.dilation).div_ceil(self.stride);
        first(self.padding[0])..first(self.padding[0] + self.len)
    }

    /// The index in the input of element `tap` at a place that is [`inside`](Self::inside).
    #[inline(always)]
    pub(super) fn index(&self, place: usize, tap: usize) -> usize {
        place * self.stride + tap * self.dilation - self.padding[0]
    }
}

/// A list of sizes, which must have one of these lengths.
pub(super) fn sizes(name: &str, list: &[i64], lengths: &[usize]) -> Result<Vec<usize>, Refusal> {
    require!(
        lengths.contains(&list.len()) && list.iter().all(|&value| value >= 0),
        "`{name}` is {list:?}, but its length must be one of {lengths:?}, and none of it negative"
    );
    Ok(list.iter().map(|&value| value as usize).collect())
}
