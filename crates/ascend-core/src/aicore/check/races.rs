//! Races between the blocks of a launch, which nothing orders.
//!
//! Once all blocks have ended, one sweep goes over what they touched, by address. So the report is
//! the same however the threads interleaved.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::super::footprint::Footprint;
use super::super::{Atomic, Global, Site};
use super::cache::LINE;
use crate::DType;

/// What a block does with bytes of global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Writes back their line of the scalar unit's cache, with its old contents but for one store.
    Line,
    Read,
    Write,
    /// Writes zeros.
    Zero,
    /// Writes one element round the scalar unit's cache.
    Signal,
    Atomic(Atomic),
}

impl Use {
    const ALL: [Self; 8] = [
        Self::Line,
        Self::Read,
        Self::Write,
        Self::Zero,
        Self::Signal,
        Self::Atomic(Atomic::Add),
        Self::Atomic(Atomic::Max),
        Self::Atomic(Atomic::Min),
    ];

    /// Whether the outcome depends on which of two blocks is first.
    pub(super) fn conflicts_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Read, Self::Read | Self::Line) | (Self::Line, Self::Read) => false,
            (Self::Zero, Self::Zero) | (Self::Signal, Self::Signal) => false,
            (Self::Atomic(one), Self::Atomic(other)) => one != other,
            _ => true,
        }
    }

    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::Line | Self::Write | Self::Zero | Self::Signal => "writes",
            Self::Atomic(Atomic::Add) => "adds atomically to",
            Self::Atomic(Atomic::Max) => "takes an atomic maximum into",
            Self::Atomic(Atomic::Min) => "takes an atomic minimum into",
        }
    }
}

/// Disjoint runs of addresses, evenly spaced, that one line of one block uses.
#[derive(Clone, Copy)]
pub struct Touch {
    start: u64,
    len: u64,
    count: u64,
    /// From start to start; 0 for a single run.
    stride: u64,
    block: u32,
    kind: Use,
    dtype: DType,
    site: Site,
    tensor: Global,
}

// SAFETY: its text lives as long as the kernel, and the tensor's address is only compared.
unsafe impl Send for Touch {}

impl Touch {
    /// `footprint` is a copy's, with one stride at most.
    #[inline]
    pub fn new(
        block: u32,
        site: Site,
        kind: Use,
        tensor: &Global,
        dtype: DType,
        footprint: Footprint,
    ) -> Self {
        let Footprint {
            start,
            len,
            repeats: [(count, stride), _],
        } = footprint;
        Self {
            start,
            len,
            count,
            stride,
            block,
            kind,
            dtype,
            site,
            tensor: *tensor,
        }
    }

    pub fn key(&self) -> impl Ord + use<> {
        (
            self.start,
            self.kind,
            self.block,
            self.len,
            self.count,
            self.stride,
        )
    }

    #[inline]
    pub fn is_like(&self, other: &Self) -> bool {
        (self.site.line(), self.kind, self.tensor.address)
            == (other.site.line(), other.kind, other.tensor.address)
    }

    /// Grows to cover `next` too, if the two together are evenly spaced runs.
    #[inline]
    pub fn absorb(&mut self, next: &Self) -> bool {
        let Some(ahead) = next.start.checked_sub(self.start) else {
            return false;
        };
        let (same_len, is_run) = (self.len == next.len, next.count == 1);
        let widened = self.len.max(ahead + next.len);
        if (self.count, self.stride) == (next.count, next.stride)
            && ahead <= self.len
            && (is_run || widened <= self.stride)
        {
            self.len = widened;
        } else if same_len && is_run && self.count == 1 {
            (self.count, self.stride) = (2, ahead);
        } else if same_len
            && (is_run || self.stride == next.stride)
            && self.count > 1
            && ahead <= self.count * self.stride
            && ahead % self.stride == 0
        {
            self.count = self.count.max(ahead / self.stride + next.count);
        } else {
            return false;
        }
        true
    }
}

/// One run of a touch.
#[derive(Clone, Copy)]
struct Run<'a> {
    start: u64,
    end: u64,
    touch: &'a Touch,
}

/// For each use, the two runs so far that reach furthest and are of different blocks.
#[derive(Default)]
struct Reach<'a>([[Option<Run<'a>>; 2]; Use::ALL.len()]);

impl<'a> Reach<'a> {
    /// Takes runs in the order of their starts. Fails with two that race.
    fn visit(&mut self, touch: &'a Touch, start: u64) -> Result<(), [Run<'a>; 2]> {
        let run = Run {
            start,
            end: start + touch.len,
            touch,
        };
        let is_foreign = |other: &Run<'_>| other.touch.block != touch.block;
        for (kind, furthest) in Use::ALL.into_iter().zip(&mut self.0) {
            if let Some(other) = furthest
                .iter()
                .flatten()
                .find(|other| other.end > start && is_foreign(other))
                && kind.conflicts_with(touch.kind)
            {
                return Err([*other, run]);
            }
            if kind == touch.kind {
                let passes = |other: Option<Run<'_>>| other.is_none_or(|other| other.end < run.end);
                let leader = furthest[0].filter(is_foreign);
                if passes(furthest[0]) {
                    *furthest = [Some(run), leader.or(furthest[1])];
                } else if leader.is_some() && passes(furthest[1]) {
                    furthest[1] = Some(run);
                }
            }
        }
        Ok(())
    }
}

/// Strided touches that the sweep is in the middle of: the next start, the touch's index, and how
/// many runs are left.
type Open = BinaryHeap<Reverse<(u64, usize, u64)>>;

fn sweep(touches: &[Touch]) -> Result<(), [Run<'_>; 2]> {
    let (mut reach, mut open) = (Reach::default(), Open::new());
    for index in 0..=touches.len() {
        let next = touches.get(index);
        let until = next.map_or(u64::MAX, |touch| touch.start);
        let mut visited = 0;
        while let Some(&Reverse((start, at, left))) = open.peek().filter(|first| first.0.0 < until)
        {
            open.pop();
            reach.visit(&touches[at], start)?;
            if left == 1 {
                visited = 0;
                continue;
            }
            open.push(Reverse((start + touches[at].stride, at, left - 1)));
            visited += 1;
            if visited > 3 * open.len() {
                skip_rows(&mut open, touches, until);
                visited = 0;
            }
        }
        if let Some(touch) = next {
            reach.visit(touch, touch.start)?;
            if touch.count > 1 {
                open.push(Reverse((
                    touch.start + touch.stride,
                    index,
                    touch.count - 1,
                )));
            }
        }
    }
    Ok(())
}

/// Touches of one stride are columns of a matrix. Once they have been through some rows together,
/// the rest are alike, up to the row in which a touch starts or ends.
fn skip_rows(open: &mut Open, touches: &[Touch], until: u64) {
    let Some(&Reverse((_, first, _))) = open.peek() else {
        return;
    };
    let stride = touches[first].stride;
    let rows = open.iter().map(
        |&Reverse((start, at, left))| match touches[at].stride == stride {
            true => (left - 1)
                .min(until.saturating_sub(start) / stride)
                .saturating_sub(1),
            false => 0,
        },
    );
    if let Some(rows @ 1..) = rows.min() {
        let skip = |Reverse((start, at, left))| Reverse((start + rows * stride, at, left - rows));
        *open = std::mem::take(open).into_iter().map(skip).collect();
    }
}

/// The race at the lowest address, if there is one: the later block, its line, and what is wrong.
pub fn find_race(touches: &mut [Touch]) -> Option<(u32, Site, String)> {
    touches.sort_by_key(Touch::key);
    let mut runs = sweep(touches).err()?;
    if runs[0].touch.block > runs[1].touch.block {
        runs.reverse();
    }
    let [other, this] = runs.map(|run| run.touch);
    let (label, size) = (this.tensor.label(), this.dtype.size() as u64);
    let index = |address: u64| address.saturating_sub(this.tensor.address.addr() as u64);
    let (block, site) = (other.block, other.site);
    let start = runs[0].start.max(runs[1].start);
    let problem = if [this.kind, other.kind].contains(&Use::Line) {
        let line = start / LINE * LINE;
        let (first, end) = (
            index(line) / size,
            (index(line + LINE) / size).min(this.tensor.len),
        );
        format!(
            "this store and that of block {block} at {site} share a {LINE}-byte cache line, elements \
             {first}..{end} of {label}. A scalar store writes back its whole line, so a card would lose \
             one of them; give each block whole lines, or store from a local tensor"
        )
    } else {
        let (first, end) = (
            index(start) / size,
            index(runs[0].end.min(runs[1].end)).div_ceil(size),
        );
        format!(
            "this block {} elements {first}..{end} of {label}, which block {block} {} at {site}. The \
             blocks race, as nothing orders them; give each its own elements and do not round a ragged \
             end up, or combine their results with one kind of atomic store",
            this.kind.verb(),
            other.kind.verb()
        )
    };
    Some((this.block, this.site, problem))
}
