//! Reductions, with the hardware's order of additions.

use std::mem::MaybeUninit;

use half::f16;
use smallvec::SmallVec;

use super::instruction::{A2, A310B, A310P, A910};
use super::operand::{ROLES, Strided, Walk};
use super::{Access, Checked, Form, Issue, LISTED, Packed, REPEAT, Repeats, Step, mode, overlap};
use crate::DType;
use crate::aicore::DATA_BLOCK;
use crate::simd::{self, Pairs, ReduceOp};

/// The repeats that are reduced together, in the first-level cache.
const CHUNK: usize = 16;

/// Ascend C's `ReduceOrder`: what a search gives for each repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    ValueIndex,
    IndexValue,
    Value,
    Index,
}

/// One kind of reduction, of one type.
#[derive(Clone, Copy)]
struct Tree {
    op: ReduceOp,
    dtype: DType,
    pairs: Pairs,
}

impl Tree {
    fn new(op: ReduceOp, dtype: DType) -> Self {
        let pairs = simd::pairs(op, dtype).expect(LISTED);
        Self { op, dtype, pairs }
    }

    fn encode(self, value: f32) -> [u8; 4] {
        match self.dtype {
            DType::F16 => bytemuck::cast([f16::from_f32(value); 2]),
            _ => value.to_ne_bytes(),
        }
    }

    /// # Safety
    /// `elements` must be valid for the one at `index`.
    #[inline(always)]
    unsafe fn decode(self, elements: *const u8, index: usize) -> f32 {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype {
                DType::F16 => elements.cast::<f16>().add(index).read_unaligned().to_f32(),
                _ => elements.cast::<f32>().add(index).read_unaligned(),
            }
        }
    }

    /// What changes nothing, not even the sign of a zero.
    fn identity(self) -> f32 {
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
    unsafe fn fold(self, room: *mut u8, src: *const u8, count: usize, group: usize) {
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
    unsafe fn repeats(self, src: *const u8, count: usize, results: &mut Results) {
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
    fn total(self, sums: &mut [f32], in_order: bool) -> f32 {
        match self.dtype {
            DType::F16 => total(sums, in_order, |a, b| f16::from_f32(a + b).to_f32()),
            _ => total(sums, in_order, |a, b| a + b),
        }
    }

    /// The first of `places` whose element is `found`.
    ///
    /// # Safety
    /// `elements` must be valid for each of `places`.
    unsafe fn find(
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
    fn best(self, results: &[f32]) -> usize {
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

    /// The lanes of a repeat, with the identity in those that are masked.
    ///
    /// # Safety
    /// `repeat` must be one of the operand's.
    unsafe fn load(self, src: &Strided, repeat: usize) -> Packed {
        let mut lanes = self.blank();
        // SAFETY: the caller's promise.
        unsafe { src.pack(repeat, lanes.start()) };
        lanes
    }
}

type Results = SmallVec<[f32; 64]>;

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

/// An index as the bits of an element of `size` bytes.
fn index_bits(index: usize, size: usize) -> [u8; 4] {
    match size {
        2 => bytemuck::cast([index as u16; 2]),
        _ => (index as u32).to_ne_bytes(),
    }
}

impl Step<'_> {
    /// Reduces a tensor to one element and, if the mode is 1, its index. Gives the element's bits.
    pub(super) fn reduce_whole(&mut self, op: ReduceOp) -> Checked<u64> {
        self.has_one_type()?;
        let &Issue { dtype, tensors, .. } = self.issue;
        let (tree, lanes, size) = (Tree::new(op, dtype), self.lanes(), dtype.size());
        let indexed = mode(&[false, true], self.issue)? && op != ReduceOp::Sum;
        let walk = self.walk(lanes)?;
        let count = walk.map_or(self.count(), |walk| walk.times * lanes);
        if count == 0 {
            return Ok(0);
        }
        if indexed && size == 2 && count > 1 << 16 {
            return Err(format!(
                "the index of an f16 has 16 bits, too few for {count} elements; search in parts"
            ));
        }
        let in_order = op == ReduceOp::Sum && walk.is_none() && self.chip.arch == A2;
        let mut results = Results::new();
        // SAFETY: each read is of the elements that were just checked.
        let (value, index) = unsafe {
            if let Some(walk) = walk {
                let src = self.operand(&walk, 1, dtype)?;
                self.claim_lanes(&walk, &[(Access::Read, &src)])?;
                for repeat in 0..walk.times {
                    tree.repeats(tree.load(&src, repeat).start(), lanes, &mut results);
                }
                match op {
                    ReduceOp::Sum => (tree.total(&mut results, false), 0),
                    _ => {
                        let best = tree.best(&results);
                        let lane = tree.find(
                            tree.load(&src, best).start(),
                            walk.runs().flatten(),
                            results[best],
                        );
                        (results[best], best * lanes + lane)
                    }
                }
            } else {
                let src =
                    self.memory
                        .source(Access::Read, "source", dtype, tensors[1], count as u64)?;
                if op != ReduceOp::Sum && !indexed {
                    (simd::reduce(op, dtype).expect(LISTED).run(src, count), 0)
                } else {
                    tree.repeats(src, count, &mut results);
                    match op {
                        ReduceOp::Sum => (tree.total(&mut results, in_order), 0),
                        _ => {
                            let best = tree.best(&results);
                            (
                                results[best],
                                tree.find(src, best * lanes..count, results[best]),
                            )
                        }
                    }
                }
            }
        };
        if !in_order {
            let room = room(op, indexed, (count / lanes).max(1), size);
            let hint = |problem| format!("{problem}; `count / 16 + 64` elements are always enough");
            self.dense(Access::Scratch, "room to work in", dtype, tensors[2], room)
                .map_err(hint)?;
        }
        let parts = [tree.encode(value), index_bits(index, size)];
        let parts = &parts[..1 + usize::from(indexed)];
        self.aligned(parts.len() * size)?;
        self.put(0, parts.iter().map(|part| &part[..size]))?;
        Ok(u32::from_ne_bytes(parts[0]).into())
    }

    fn aligned(&self, bytes: usize) -> Checked {
        match self.issue.tensors[0].offset as usize {
            offset if offset.is_multiple_of(bytes) => Ok(()),
            offset => Err(format!(
                "the destination starts at byte {offset} of the unified buffer, which is not a multiple \
                 of {bytes}; slice it at a multiple of {} elements",
                bytes / self.issue.dtype.size()
            )),
        }
    }

    /// Writes some bytes to the destination, one after another.
    fn put<'b>(&mut self, mut at: usize, parts: impl IntoIterator<Item = &'b [u8]>) -> Checked {
        for part in parts {
            let dst = self.claim(
                Access::Write,
                ROLES[0],
                self.issue.dtype,
                self.issue.tensors[0],
                at..at + part.len(),
            )?;
            // SAFETY: they were just claimed.
            unsafe { dst.copy_from(part.as_ptr(), part.len()) };
            at += part.len();
        }
        Ok(())
    }

    /// Reduces each pair, data block or repeat. The destination's repeat stride counts in the results
    /// of one repeat.
    pub(super) fn reduce_parts(&mut self, form: Form, op: ReduceOp) -> Checked {
        self.has_one_type()?;
        let &Issue {
            instruction,
            dtype,
            tensors,
            ..
        } = self.issue;
        let (tree, lanes, size) = (Tree::new(op, dtype), self.lanes(), dtype.size());
        let group = match form {
            Form::Pair(_) => 2,
            Form::Block(_) => DATA_BLOCK / size,
            _ => lanes,
        };
        let order = if group == lanes && op != ReduceOp::Sum {
            self.order()?
        } else {
            Order::Value
        };
        let unit = match order {
            Order::Value => lanes / group * size,
            Order::Index => 4,
            _ => 2 * size,
        };
        let walk = self.strided(lanes)?;
        let step = match walk.strides[0][1] {
            Repeats::DENSE => unit,
            0 if self.chip.arch == A910 => {
                return Err(format!(
                    "on the {}, the destination of {instruction:?} needs a repeat stride above 0",
                    self.chip.model()
                ));
            }
            stride => stride as usize * unit,
        };
        let Some(last) = walk.times.checked_sub(1) else {
            return Ok(());
        };
        let src = self.operand(&walk, 1, dtype)?;
        self.aligned(unit.min(DATA_BLOCK))?;
        let (extent, has) = (
            (last * step + unit) / size,
            tensors[0].bytes as usize / size,
        );
        if extent > has {
            return Err(format!(
                "the results of {} repeats take {extent} elements, which are out of bounds of the destination, a local tensor of {has} {dtype}",
                walk.times
            ));
        }
        overlap::in_step(
            overlap::first(tensors[0], extent * size),
            "source",
            overlap::first(tensors[1], src.extent),
        )?;
        self.claim_lanes(&walk, &[(Access::Read, &src)])?;

        for repeat in 0..walk.times {
            let mut results = <Packed>::ZERO;
            // SAFETY: it is one of the walk's repeats, and both rooms hold one.
            let index = unsafe {
                let mut elements = tree.load(&src, repeat);
                tree.fold(results.start(), elements.start(), lanes, group);
                let found = tree.decode(results.start(), 0);
                (order != Order::Value)
                    .then(|| tree.find(elements.start(), walk.runs().flatten(), found))
            };
            let (at, value, index) = (repeat * step, &results.0[..size], index.unwrap_or(0));
            match order {
                Order::ValueIndex => self.put(at, [value, &index_bits(index, size)[..size]])?,
                Order::IndexValue => self.put(at, [&index_bits(index, size)[..size], value])?,
                Order::Index => self.put(at, [&index_bits(index, 4)[..]])?,
                Order::Value => self.put_groups(at, tree, &walk, group, &results.0[..unit])?,
            }
        }
        Ok(())
    }

    /// Where a whole group is masked, the Atlas A2 and older chips write nothing.
    fn put_groups(
        &mut self,
        at: usize,
        tree: Tree,
        walk: &Walk<'_>,
        group: usize,
        results: &[u8],
    ) -> Checked {
        if walk.mask == walk.unmasked().mask || group == walk.lanes {
            return self.put(at, [results]);
        }
        let size = tree.dtype.size();
        let filler = tree.encode(match (tree.op, self.chip.arch, size) {
            (ReduceOp::Sum, ..) => 0.0,
            (_, A310B, 2) => f16::MAX.to_f32().copysign(tree.identity()),
            _ => tree.identity(),
        });
        for (index, result) in results.chunks(size).enumerate() {
            if walk.mask >> (index * group) & ((1 << group) - 1) != 0 {
                self.put(at + index * size, [result])?;
            } else if self.chip.arch > A2 {
                self.put(at + index * size, [&filler[..size]])?;
            }
        }
        Ok(())
    }

    fn order(&self) -> Checked<Order> {
        use Order::*;
        let order = mode(&[ValueIndex, IndexValue, Value, Index], self.issue)?;
        match (self.chip.arch, order) {
            (A910, IndexValue | Value | Index)
            | (A310P, Value | Index)
            | (A310B, IndexValue | Index) => Err(format!(
                "on the {}, {:?} gives each value with its index after it; use the indexed form",
                self.chip.model(),
                self.issue.instruction
            )),
            _ => Ok(order),
        }
    }
}

/// The elements that a reduction of some repeats works in. A search keeps a value and an index for
/// each repeat. To find the index, it keeps those of each later round too.
fn room(op: ReduceOp, indexed: bool, repeats: usize, size: usize) -> usize {
    let blocks = |elements: usize| elements.next_multiple_of(DATA_BLOCK / size);
    let next = |elements: usize| 2 * elements.div_ceil(REPEAT / size);
    let (first, second) = (2 * repeats, next(2 * repeats));
    match (op, indexed) {
        (ReduceOp::Sum, _) => blocks(repeats),
        (_, false) => blocks(first),
        _ => blocks(first) + blocks(second) + if second > 2 { blocks(next(second)) } else { 0 },
    }
}
