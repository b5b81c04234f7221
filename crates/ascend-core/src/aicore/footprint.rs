//! The bytes of a tensor that one operand of an instruction covers.

use std::ops::Range;

use crate::DType;

/// Runs of bytes, counted from the start of a tensor. They may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    #[inline(always)]
    pub(super) fn bytes(len: u64) -> Self {
        Self {
            start: 0,
            len,
            repeats: [(1, 0); 2],
        }
    }

    /// The first `count` elements.
    #[inline(always)]
    pub(super) fn elements(dtype: DType, count: u64) -> Self {
        Self::bytes(count.saturating_mul(dtype.size() as u64))
    }

    /// The same, `by` bytes further on.
    #[inline(always)]
    pub(super) fn at(mut self, by: u64) -> Self {
        self.start = self.start.saturating_add(by);
        self
    }

    /// The same `count` times, each `stride` bytes after the one before. At most twice over.
    #[inline(always)]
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
    #[inline(always)]
    pub(super) fn end(&self) -> u64 {
        let [(count, stride), (groups, group_stride)] = self.repeats;
        let end = self.start.saturating_add(self.len);
        match (self.len, count) {
            (0, _) => 0,
            (_, 1) => end,
            _ => end
                .saturating_add((count - 1).saturating_mul(stride))
                .saturating_add((groups - 1).saturating_mul(group_stride)),
        }
    }

    /// The number of its runs.
    #[inline(always)]
    pub(super) fn count(&self) -> u64 {
        self.repeats[0].0 * self.repeats[1].0
    }

    /// One of its runs, counted in the order in which the instruction takes them.
    #[inline(always)]
    pub(super) fn run(&self, index: u64) -> Range<u64> {
        let [(count, stride), (_, group_stride)] = self.repeats;
        let start = self.start + index % count * stride + index / count * group_stride;
        start..start + self.len
    }

    #[inline(always)]
    pub(super) fn runs(self) -> impl Iterator<Item = Range<u64>> {
        let [(count, stride), (groups, group_stride)] = self.repeats;
        let groups = (0..groups).map(move |group| self.start + group * group_stride);
        let starts = groups.flat_map(move |first| (0..count).map(move |run| first + run * stride));
        starts.map(move |start| start..start + self.len)
    }

    /// Whether the two share a byte. Neither is empty.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        // Columns of one matrix are told apart without a look at each row.
        if let ([(2.., pitch @ 1..), (1, _)], [(2.., same), (1, _)]) = (self.repeats, other.repeats)
            && pitch == same
        {
            let ahead = (other.start % pitch + pitch - self.start % pitch) % pitch;
            if ahead >= self.len && ahead + other.len <= pitch {
                return false;
            }
        }
        match self.count() <= other.count() {
            true => self.runs().any(|run| other.meets(run)),
            false => other.runs().any(|run| self.meets(run)),
        }
    }

    /// Whether it has a byte in `range`, which is not empty.
    pub(super) fn meets(&self, range: Range<u64>) -> bool {
        let [(count, stride), (groups, group_stride)] = self.repeats;
        (0..groups).any(|group| {
            let first = self.start + group * group_stride;
            // The number of the group's runs that end before the range starts.
            let passed = match range.start.checked_sub(first + self.len) {
                Some(gap) => gap.checked_div(stride).map_or(count, |runs| runs + 1),
                None => 0,
            };
            passed < count && first + passed * stride < range.end
        })
    }
}
