//! The lanes that an instruction's mask and repeats select.

use std::ops::Range;

use super::{Packed, REPEAT, Repeats};
use crate::aicore::DATA_BLOCK;

/// The repeats of an instruction, with the elements that count in each.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub(super) times: usize,
    /// The elements in a whole repeat.
    pub(super) lanes: usize,
    pub(super) mask: u128,
    pub(super) strides: &'a [[u64; 2]; 3],
}

/// The data blocks of a repeat.
pub(super) const BLOCKS: usize = REPEAT / DATA_BLOCK;

impl Walk<'_> {
    /// The runs of adjacent lanes that the mask has.
    pub(super) fn runs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let mut rest = self.mask;
        std::iter::from_fn(move || {
            let start = (rest != 0).then(|| rest.trailing_zeros())?;
            let end = start + (rest >> start).trailing_ones();
            rest &= u128::MAX.unbounded_shl(end);
            Some(start as usize..end as usize)
        })
    }

    /// The lanes up to the last that the mask has.
    pub(super) fn len(&self) -> usize {
        (u128::BITS - self.mask.leading_zeros()) as usize
    }

    /// The byte offset, in the tensor at `place`, of the element of `size` bytes with this index among
    /// the lanes of all repeats.
    pub(super) fn offset(&self, place: usize, index: usize, size: usize) -> usize {
        let (repeat, packed) = (
            index >> self.lanes.ilog2(),
            (index & (self.lanes - 1)) * size,
        );
        let block = packed / DATA_BLOCK * self.strides[place][0] as usize;
        repeat * self.step(place, size) + block * DATA_BLOCK + packed % DATA_BLOCK
    }

    pub(super) fn step(&self, place: usize, size: usize) -> usize {
        match self.strides[place][1] {
            Repeats::DENSE => self.lanes * size,
            repeat => repeat as usize * DATA_BLOCK,
        }
    }

    /// Whether every lane counts.
    pub(super) fn is_full(&self) -> bool {
        self.mask == self.unmasked().mask
    }

    /// A repeat of elements of `size` bytes whose bits are set in the lanes that count, unless all do.
    pub(super) fn stencil(&self, size: usize) -> Option<Packed> {
        (!self.is_full()).then(|| {
            let mut stencil = Packed::ZERO;
            for run in self.runs() {
                stencil.0[run.start * size..run.end * size].fill(u8::MAX);
            }
            stencil
        })
    }

    /// For elements of `size` bytes in data blocks `block` bytes apart: a bit for each block with a
    /// lane that counts, and the bytes up to the end of the furthest lane.
    #[inline]
    pub(super) fn reach(&self, block: usize, size: usize) -> (u8, usize) {
        let (blocks, per_block) = (self.lanes * size / DATA_BLOCK, DATA_BLOCK >> size.ilog2());
        if self.is_full() {
            return (
                u8::MAX >> (BLOCKS - blocks),
                (blocks - 1) * block + DATA_BLOCK,
            );
        }
        let (mut used, mut span) = (0, 0);
        for index in 0..blocks {
            let lanes = (self.mask >> (index * per_block)) as u64 & ((1 << per_block) - 1);
            if let Some(last) = lanes.checked_ilog2() {
                used |= 1 << index;
                span = span.max(index * block + (last as usize + 1) * size);
            }
        }
        (used, span)
    }

    /// The first run, their number and the lanes from one to the next, if they are alike and evenly spaced.
    pub(super) fn pattern(&self) -> Option<(Range<usize>, usize, usize)> {
        let mut runs = self.runs();
        let (first, second) = (runs.next()?, runs.next()?);
        let (period, count) = (
            second.start - first.start,
            self.mask.count_ones() as usize / first.len(),
        );
        let rest = self.mask >> second.start << first.start;
        let last = self.len() - first.len();
        let is_regular =
            rest == self.mask & ((1 << last) - 1) && last == first.start + (count - 1) * period;
        is_regular.then_some((first, count, period))
    }

    /// The runs of lanes that count, by their indices among the lanes of all repeats.
    pub(super) fn all_runs(self) -> impl Iterator<Item = Range<usize>> {
        // Whole repeats make one run.
        let together = if self.is_full() { self.times.max(1) } else { 1 };
        let shifted = move |first| {
            self.runs()
                .map(move |run| first + run.start..first + run.end * together)
        };
        (0..self.times / together).flat_map(move |repeat| shifted(repeat * self.lanes))
    }

    /// The same repeats, with every lane.
    pub(super) fn unmasked(self) -> Self {
        let mask = u128::MAX >> (128 - self.lanes);
        Self { mask, ..self }
    }
}
