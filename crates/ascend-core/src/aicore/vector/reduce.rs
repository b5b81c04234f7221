//! Reductions, with the hardware's order of additions.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

use half::f16;

use super::instruction::{A2, A310B, A310P, A910};
use super::operand::ROLES;
use super::tree::{CHUNK, Results, Tree};
use super::walk::Walk;
use super::{Access, Checked, Form, Issue, LISTED, Packed, REPEAT, Repeats, Step, mode, overlap};
use crate::aicore::footprint::Footprint;
use crate::aicore::local::Operand;
use crate::aicore::{DATA_BLOCK, Unit};
use crate::simd::{self, ReduceOp};

/// Ascend C's `ReduceOrder`: what a search gives for each repeat.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    ValueIndex,
    IndexValue,
    Value,
    Index,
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
                tree.chunks(&src, &walk, 0..walk.times, &mut |chunk, elements| {
                    tree.repeats(elements, chunk.len() * lanes, &mut results)
                });
                match op {
                    ReduceOp::Sum => (tree.total(&mut results, false), 0),
                    _ => {
                        let (best, mut lane) = (tree.best(&results), 0);
                        tree.chunks(&src, &walk, best..best + 1, &mut |_, elements| {
                            lane = tree.find(elements, walk.runs().flatten(), results[best])
                        });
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
        let results = overlap::first(tensors[0], extent * size);
        overlap::in_step(
            results.clone(),
            "source",
            overlap::first(tensors[1], src.extent),
        )?;
        src.stays_ahead(results, [unit, step], walk.times)?;
        self.claim_lanes(&walk, &[(Access::Read, &src)])?;

        // The results of a repeat, as lanes. Where a whole group is masked, the Atlas A2 and older
        // chips write nothing.
        let (all, mut counted) = (
            Walk {
                lanes: unit / size,
                ..walk
            }
            .unmasked(),
            0,
        );
        for index in 0..all.lanes {
            let has_lanes =
                group == lanes || walk.mask >> (index * group) & ((1 << group) - 1) != 0;
            counted |= u128::from(has_lanes) << index;
        }
        let written = Walk {
            mask: if self.chip.arch > A2 {
                all.mask
            } else {
                counted
            },
            ..all
        };
        let blank = Walk {
            mask: written.mask & !counted,
            ..all
        };
        let filler = tree.encode(match (op, self.chip.arch, size) {
            (ReduceOp::Sum, ..) => 0.0,
            (_, A310B, 2) => f16::MAX.to_f32().copysign(tree.identity()),
            _ => tree.identity(),
        });
        let (operand, mut dst) = (
            Operand::new(ROLES[0], dtype, tensors[0]).aligned_to(1),
            null_mut(),
        );
        for run in written.runs() {
            let bytes = Footprint::bytes((run.len() * size) as u64).at((run.start * size) as u64);
            let footprint = bytes.repeated(walk.times as u64, step as u64);
            dst = self
                .memory
                .declare(Unit::Vector, Access::Write, operand, footprint)?;
        }

        let mut room = MaybeUninit::<Packed<{ CHUNK * REPEAT / 2 }>>::uninit();
        let (room, folded) = (room.as_mut_ptr().cast::<u8>(), lanes / group * size);
        // SAFETY: the repeats are the walk's, and their results were claimed. A fold reads no more of
        // `room` than it wrote, or the first repeat.
        unsafe {
            room.write_bytes(0, REPEAT);
            tree.chunks(&src, &walk, 0..walk.times, &mut |chunk, elements| {
                tree.fold(room, elements, chunk.len() * lanes, group);
                if order == Order::Value && counted == all.mask && step == unit {
                    return dst
                        .add(chunk.start * step)
                        .copy_from(room, chunk.len() * unit);
                }
                for (at, repeat) in chunk.enumerate() {
                    let (to, results) = (dst.add(repeat * step), room.add(at * folded));
                    if order == Order::Value {
                        for run in blank.runs() {
                            simd::fill(results.add(run.start * size), &filler[..size], run.len());
                        }
                        for run in written.runs() {
                            let start = run.start * size;
                            to.add(start)
                                .copy_from(results.add(start), run.len() * size);
                        }
                        continue;
                    }
                    let found = tree.decode(results, 0);
                    let index = tree.find(elements.add(at * REPEAT), walk.runs().flatten(), found);
                    let (value_at, index_at, index_size) = match order {
                        Order::ValueIndex => (Some(0), size, size),
                        Order::IndexValue => (Some(size), 0, size),
                        _ => (None, 0, 4),
                    };
                    to.add(index_at)
                        .copy_from(index_bits(index, index_size).as_ptr(), index_size);
                    if let Some(value_at) = value_at {
                        to.add(value_at).copy_from(results, size);
                    }
                }
            });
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
