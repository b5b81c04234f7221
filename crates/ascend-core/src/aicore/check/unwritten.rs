//! The bytes of the unified buffer that hold nothing that the kernel put there.
//!
//! Kernels often compute on more lanes than they use, so such bytes may pass through an instruction
//! that works lane by lane. The same lanes of its result then count as unwritten.

use std::ops::Range;

use super::super::Site;
use super::super::footprint::Footprint;

#[derive(Clone, Copy)]
struct Gap {
    start: u64,
    end: u64,
    /// The line that first read the bytes that these were computed from, if they were.
    origin: Option<Site>,
}

/// Unwritten lanes of a source, as bytes among the `total` of its footprint.
struct Lanes {
    bytes: Range<u64>,
    total: u64,
    origin: Site,
}

#[derive(Default)]
pub struct Unwritten {
    /// In order, and disjoint.
    gaps: Vec<Gap>,
    /// What the next write inherits.
    inherited: Vec<Lanes>,
}

impl Unwritten {
    /// Makes every byte unwritten.
    pub fn reset(&mut self) {
        self.gaps.clear();
        self.inherited.clear();
        self.gaps.push(Gap {
            start: 0,
            end: u64::MAX,
            origin: None,
        });
    }

    /// The index of the first gap that ends after `at`.
    #[inline(always)]
    fn after(&self, at: u64) -> usize {
        match self.gaps.len() {
            ..16 => self.gaps.iter().take_while(|gap| gap.end <= at).count(),
            _ => self.gaps.partition_point(|gap| gap.end <= at),
        }
    }

    /// Whether any byte in `range` is unwritten.
    #[inline(always)]
    pub fn any(&self, range: Range<u64>) -> bool {
        self.gaps
            .get(self.after(range.start))
            .is_some_and(|gap| gap.start < range.end)
    }

    /// The unwritten parts of `run`, each with the line that first read what it was computed from.
    pub fn within(&self, run: Range<u64>) -> impl Iterator<Item = (Range<u64>, Option<Site>)> + '_ {
        let gaps = self.gaps[self.after(run.start)..].iter();
        gaps.take_while(move |gap| gap.start < run.end)
            .map(move |gap| (gap.start.max(run.start)..gap.end.min(run.end), gap.origin))
    }

    /// Notes that the next write is computed, lane by lane, from `source`.
    #[cold]
    pub fn pass_on(&mut self, source: Footprint, site: Site) {
        let mut inherited = std::mem::take(&mut self.inherited);
        for (index, run) in (0..).zip(source.runs()) {
            let place = |at| index * source.len + at - run.start;
            inherited.extend(self.within(run.clone()).map(|(part, origin)| Lanes {
                bytes: place(part.start)..place(part.end),
                total: source.count() * source.len,
                origin: origin.unwrap_or(site),
            }));
        }
        self.inherited = inherited;
    }

    #[inline(always)]
    pub fn write(&mut self, footprint: Footprint, end: u64) {
        if footprint.count() == 1 {
            self.cut(footprint.start..end);
        } else if self.any(footprint.start..end) {
            self.cut_runs(footprint);
        }
        if !self.inherited.is_empty() {
            self.inherit(footprint);
        }
    }

    /// As [`Self::write`], for one element. In a loop, it mostly starts a gap or lies in none.
    #[inline(always)]
    pub fn write_element(&mut self, element: Footprint, end: u64) {
        let (next, is_own) = (self.after(element.start), self.inherited.is_empty());
        match self.gaps.get_mut(next) {
            Some(gap) if is_own && end <= gap.start => {}
            Some(gap) if is_own && element.start == gap.start && end < gap.end => gap.start = end,
            _ => self.write(element, end),
        }
    }

    /// Goes along the longer of the two strides, so that the later gaps move but a few times.
    #[inline(never)]
    fn cut_runs(
        &mut self,
        Footprint {
            start,
            len,
            repeats,
        }: Footprint,
    ) {
        let [(groups, step), (count, stride)] = match repeats {
            [(count, stride), (groups, step)] if step == count * stride => {
                [(1, 0), (groups * count, stride)]
            }
            [inner, outer] if inner.0 > outer.0 => [outer, inner],
            _ => repeats,
        };
        let mut left = Vec::new();
        for first in (0..groups).map(|group| start + group * step) {
            let end = first + (count - 1) * stride + len;
            if stride <= len {
                self.cut(first..end);
                continue;
            }
            let from = self.after(first);
            let to = from + self.gaps[from..].partition_point(|gap| gap.start < end);
            // The first run that ends after the start of the gap.
            let mut run = first;
            for mut gap in self.gaps[from..to].iter().copied() {
                while run < end.min(gap.end) {
                    if gap.start < run {
                        left.push(Gap { end: run, ..gap });
                    }
                    gap.start = gap.start.max(run + len);
                    if gap.start > gap.end {
                        break;
                    }
                    run += stride;
                }
                left.extend((gap.start < gap.end).then_some(gap));
            }
            self.gaps.splice(from..to, left.drain(..));
        }
    }

    #[cold]
    fn inherit(&mut self, result: Footprint) {
        let (len, size) = (result.len, result.count() * result.len);
        while let Some(Lanes {
            bytes,
            total,
            origin,
        }) = self.inherited.pop()
        {
            // A byte that is partly good, as in a mask of bits, counts as written.
            let (start, end) = (
                (bytes.start * size).div_ceil(total),
                bytes.end * size / total,
            );
            for index in start / len..end.div_ceil(len) {
                let (first, before) = (result.run(index).start, index * len);
                let part = start.max(before) - before..(end - before).min(len);
                self.forget(first + part.start..first + part.end, Some(origin));
            }
        }
    }

    /// Makes the bytes in `range` unwritten.
    #[inline]
    pub fn forget(&mut self, range: Range<u64>, origin: Option<Site>) {
        if range.is_empty() {
            return;
        }
        let known = self.gaps.get(self.after(range.start));
        if known.is_some_and(|gap| {
            gap.start <= range.start && range.end <= gap.end && gap.origin.is_none()
        }) && origin.is_none()
        {
            return;
        }
        let (at, Range { start, end }) = (self.cut(range.clone()), range);
        let alike =
            |gap: &Gap| gap.origin.map(|site| site.line()) == origin.map(|site| site.line());
        let joins_last = at > 0 && self.gaps[at - 1].end == start && alike(&self.gaps[at - 1]);
        let joins_next = self
            .gaps
            .get(at)
            .is_some_and(|gap| gap.start == end && alike(gap));
        match (joins_last, joins_next) {
            (true, true) => self.gaps[at - 1].end = self.gaps.remove(at).end,
            (true, false) => self.gaps[at - 1].end = end,
            (false, true) => self.gaps[at].start = start,
            (false, false) => self.gaps.insert(at, Gap { start, end, origin }),
        }
    }

    /// Takes `range` out of the gaps, and gives the index of the first gap after it.
    #[inline]
    fn cut(&mut self, range: Range<u64>) -> usize {
        let mut first = self.after(range.start);
        if let Some(gap) = self.gaps.get_mut(first)
            && gap.start < range.start
        {
            let rest = Gap {
                start: range.end,
                ..*gap
            };
            gap.end = range.start;
            first += 1;
            if rest.start < rest.end {
                self.gaps.insert(first, rest);
                return first;
            }
        }
        let covered = self.gaps[first..]
            .iter()
            .take_while(|gap| gap.end <= range.end)
            .count();
        if covered > 0 {
            self.gaps.drain(first..first + covered);
        }
        if let Some(gap) = self.gaps.get_mut(first) {
            gap.start = gap.start.max(range.end);
        }
        first
    }
}
