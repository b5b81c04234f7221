//! The binary tree in which the vector unit reduces a repeat.

use std::mem::MaybeUninit;
use std::ops::Range;

use half::f16;
use smallvec::SmallVec;

use super::operand::Strided;
use super::walk::Walk;
use super::{LISTED, Packed, REPEAT};
use crate::DType;
use crate::simd::{self, Pairs, ReduceOp};

/// The repeats that are reduced together, in the first-level cache.
pub(super) const CHUNK: usize = 16;

/// One kind of reduction, of one type.
#[derive(Clone, Copy)]
pub(super) struct Tree {
    op: ReduceOp,
    dtype: DType,
    pairs: Pairs,
}

impl Tree {
    pub(super) fn new(op: ReduceOp, dtype: DType) -> Self {
        let pairs = simd::pairs(op, dtype).expect(LISTED);
        Self { op, dtype, pairs }
    }

    pub(super) fn encode(self, value: f32) -> [u8; 4] {
        match self.dtype {
            DType::F16 => bytemuck::cast([f16::from_f32(value); 2]),
            _ => value.to_ne_bytes(),
        }
    }

    /// # Safety
    /// `elements` must be valid for the one at `index`.
    #[inline(always)]
    pub(super) unsafe fn decode(self, elements: *const u8, index: usize) -> f32 {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype {
                DType::F16 => elements.cast::<f16>().add(index).read_unaligned().to_f32(),
                _ => elements.cast::<f32>().add(index).read_unaligned(),
            }
        }
    }

    /// What changes nothing, not even the sign of a zero.
    pub(super) fn identity(self) -> f32 {
        match self.op {
            ReduceOp::Sum => -0.0,
            ReduceOp::Max => f32::NEG_INFINITY,
            ReduceOp::Min => f32::INFINITY,
        }
    }

    fn blank<const BYTES: usize>(self) -> Packed<BYTES> {
        Packed::splat(&self.encode(self.identity()), self.dtype.size())
    }

    /// Reduces each `group` of the `count` elements at `src`, into the first elements of `room`.
    ///
    /// # Safety
    /// `src` must hold `count` elements, which are whole repeats. `room` must hold half as many and a
    /// repeat, all initialised. They may start together.
    pub(super) unsafe fn fold(self, room: *mut u8, src: *const u8, count: usize, group: usize) {
        for level in 1..=group.ilog2() {
            // SAFETY: the caller's promise.
            unsafe {
                self.pairs
                    .run(room, if level == 1 { src } else { room }, count >> level)
            };
        }
    }

    /// The result of each repeat of `count` dense elements.
    ///
    /// # Safety
    /// `src` must hold them.
    pub(super) unsafe fn repeats(self, src: *const u8, count: usize, results: &mut Results) {
        let lanes = REPEAT / self.dtype.size();
        let mut room = MaybeUninit::<Packed<{ CHUNK * REPEAT / 2 }>>::uninit();
        let room = room.as_mut_ptr().cast::<u8>();
        // SAFETY: the caller's promise. A fold reads no more of `room` than it wrote, or the first repeat.
        unsafe {
            room.write_bytes(0, REPEAT);
            for first in (0..count / lanes).step_by(CHUNK) {
                let times = CHUNK.min(count / lanes - first);
                self.fold(room, src.add(first * REPEAT), times * lanes, lanes);
                let sums = std::slice::from_raw_parts(room, times * self.dtype.size());
                match self.dtype {
                    DType::F32 => results.extend_from_slice(bytemuck::cast_slice(sums)),
                    _ => results.extend((0..times).map(|repeat| self.decode(room, repeat))),
                }
            }
            if let rest @ 1.. = count % lanes {
                let mut last = self.blank::<REPEAT>();
                last.start()
                    .copy_from(src.add(count / lanes * REPEAT), rest * self.dtype.size());
                self.fold(room, last.start(), lanes, lanes);
                results.push(self.decode(room, 0));
            }
        }
    }

    /// Adds partial sums: one after another, or else in a tree.
    pub(super) fn total(self, sums: &mut [f32], in_order: bool) -> f32 {
        match self.dtype {
            DType::F16 => total(sums, in_order, |a, b| f16::from_f32(a + b).to_f32()),
            _ => total(sums, in_order, |a, b| a + b),
        }
    }

    /// The first of `places` whose element is `found`.
    ///
    /// # Safety
    /// `elements` must be valid for each of `places`.
    pub(super) unsafe fn find(
        self,
        elements: *const u8,
        mut places: impl Iterator<Item = usize>,
        found: f32,
    ) -> usize {
        // SAFETY: the caller's promise.
        let is_it = |&at: &usize| same(unsafe { self.decode(elements, at) }, found);
        places
            .find(is_it)
            .expect("a search gives one of its elements")
    }

    /// The first of the best results.
    pub(super) fn best(self, results: &[f32]) -> usize {
        let beats = |new: f32, old: f32| match self.op {
            _ if old.is_nan() || new.is_nan() => !old.is_nan(),
            ReduceOp::Max => new > old,
            _ => new < old,
        };
        (1..results.len()).fold(0, |best, at| {
            if beats(results[at], results[best]) {
                at
            } else {
                best
            }
        })
    }

    /// Visits the repeats of `src`, some at a time: their range, and their packed lanes, with the
    /// identity in those that are masked.
    ///
    /// # Safety
    /// `walk` must be the operand's, and have these `repeats`.
    pub(super) unsafe fn chunks(
        self,
        src: &Strided,
        walk: &Walk<'_>,
        repeats: Range<usize>,
        visit: &mut dyn FnMut(Range<usize>, *const u8),
    ) {
        let mut room = MaybeUninit::<Packed<{ CHUNK * REPEAT }>>::uninit();
        let (room, size) = (room.as_mut_ptr().cast::<u8>(), self.dtype.size());
        let (stencil, is_dense) = (walk.stencil(size), src.is_dense(walk));
        // SAFETY: the caller's promise. The room is filled as far as it is used.
        unsafe {
            if !is_dense {
                let count = CHUNK.min(repeats.len()) * walk.lanes;
                simd::fill(room, &self.encode(self.identity())[..size], count);
            }
            for first in repeats.clone().step_by(CHUNK) {
                let chunk = first..repeats.end.min(first + CHUNK);
                for repeat in chunk.clone().filter(|_| !is_dense) {
                    src.pack(
                        repeat,
                        room.add((repeat - first) * REPEAT),
                        stencil.as_ref(),
                    );
                }
                visit(chunk, if is_dense { src.at(first) } else { room });
            }
        }
    }
}

pub(super) type Results = SmallVec<[f32; 64]>;

#[inline(always)]
fn total(sums: &mut [f32], in_order: bool, add: impl Fn(f32, f32) -> f32) -> f32 {
    if in_order {
        return sums.iter().copied().fold(-0.0, add);
    }
    for level in 0..sums.len().next_power_of_two().ilog2() {
        for at in (1 << level..sums.len()).step_by(2 << level) {
            sums[at - (1 << level)] = add(sums[at - (1 << level)], sums[at]);
        }
    }
    sums[0]
}

fn same(a: f32, b: f32) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}
