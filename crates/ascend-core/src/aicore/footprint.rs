//! The bytes of a tensor that one operand of an instruction covers.

use crate::DType;

/// Runs of bytes, counted from the start of a tensor. They may overlap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    /// Where the first run starts.
    pub(super) start: u64,
    /// The length of each run.
    pub(super) len: u64,
    /// A count and a distance in bytes from start to start: of runs, and then of groups of them.
    pub(super) repeats: [(u64, u64); 2],
}

impl Footprint {
    /// The first `len` bytes.
    #[inline]
    pub(super) fn bytes(len: u64) -> Self {
        Self {
            start: 0,
            len,
            repeats: [(1, 0); 2],
        }
    }

    /// The first `count` elements.
    #[inline]
    pub(super) fn elements(dtype: DType, count: u64) -> Self {
        Self::bytes(count.saturating_mul(dtype.size() as u64))
    }

    /// The same, `by` bytes further on.
    #[inline]
    pub(super) fn at(mut self, by: u64) -> Self {
        self.start = self.start.saturating_add(by);
        self
    }

    /// The same `count` times, each `stride` bytes after the one before. At most twice over.
    #[inline]
    pub(super) fn repeated(mut self, count: u64, stride: u64) -> Self {
        match self.repeats {
            _ if count == 1 => {}
            _ if count == 0 => self.len = 0,
            [(1, _), _] if stride == self.len => self.len = self.len.saturating_mul(count),
            [(1, _), _] => self.repeats[0] = (count, stride),
            [_, (1, _)] => self.repeats[1] = (count, stride),
            _ => unreachable!("no instruction has three strides"),
        }
        self
    }

    /// The offset after its last byte, or 0 if it has none.
    #[inline]
    pub(super) fn end(&self) -> u64 {
        let reach = |end: u64, &(count, stride): &(u64, u64)| {
            end.saturating_add((count - 1).saturating_mul(stride))
        };
        match self.len {
            0 => 0,
            len => self
                .repeats
                .iter()
                .fold(self.start.saturating_add(len), reach),
        }
    }
}
