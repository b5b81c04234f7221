//! Where an instruction's elements lie. Every byte that the vector unit touches is claimed here.

use std::ops::Range;

use super::walk::{BLOCKS, Walk};
use super::{Access, Checked, Form, Instruction, Local, Packed, Repeats, Step};
use crate::DType;
use crate::aicore::footprint::Footprint;
use crate::aicore::local::Operand;
use crate::aicore::{DATA_BLOCK, Unit};

/// What a fault calls the destination and each source.
pub(super) const ROLES: [&str; 3] = ["destination", "first source", "second source"];

/// A tensor in the strided form. Each lane that counts, in each repeat, has been checked to lie in it.
///
/// It is read and written in whole data blocks. Those lie in the unified buffer, since both the
/// buffer and the tensor start on one; the lanes that do not count get back what they held.
#[derive(Clone, Copy)]
pub(super) struct Strided {
    pub(super) role: &'static str,
    pub(super) dtype: DType,
    pub(super) tensor: Local,
    pub(super) start: *mut u8,
    /// The bytes from one data block to the next.
    pub(super) block: usize,
    /// The bytes from one repeat to the next.
    pub(super) step: usize,
    /// A bit for each data block of a repeat that has a lane which counts.
    pub(super) used: u8,
    /// The bytes from the start of a repeat to the end of its furthest lane.
    pub(super) span: usize,
    /// The same from the start of the first repeat to the last.
    pub(super) extent: usize,
}

impl<'a> Step<'a> {
    /// Claims the first `count` elements of a tensor, which must start on a data block, and gives their
    /// address. It is good for all of the tensor.
    #[inline]
    pub(super) fn dense(
        &mut self,
        access: Access,
        role: &str,
        dtype: DType,
        tensor: Local,
        count: usize,
    ) -> Checked<*mut u8> {
        self.memory
            .operand(access, role, dtype, tensor, count as u64)
    }

    /// Claims some bytes of a tensor, which need no alignment, and gives their address.
    #[inline]
    pub(super) fn claim(
        &mut self,
        access: Access,
        role: &str,
        dtype: DType,
        tensor: Local,
        bytes: Range<usize>,
    ) -> Checked<*mut u8> {
        let operand = Operand::new(role, dtype, tensor).aligned_to(1);
        let footprint = Footprint::bytes(bytes.len() as u64).at(bytes.start as u64);
        let start = self
            .memory
            .declare(Unit::Vector, access, operand, footprint)?;
        Ok(start.wrapping_add(bytes.start))
    }

    /// For an instruction that moves elements one by one. `moves` has, for each, its source with its
    /// byte offset there, and its byte offset in the destination. The result is the last of these for
    /// the elements that were never written, to [`spoil`](Self::spoil) once the instruction has run.
    pub(super) fn unwritten(
        &self,
        moves: impl Iterator<Item = (Local, usize, usize)>,
    ) -> Vec<usize> {
        let size = self.issue.dtype.size();
        let lacking = moves.filter(|&(src, at, _)| self.memory.lacks(src, at..at + size));
        lacking.map(|(.., to)| to).collect()
    }

    /// Counts the destination's elements at these byte offsets as never written.
    pub(super) fn spoil(&mut self, offsets: Vec<usize>) -> Checked {
        let (dtype, dst) = (self.issue.dtype, self.issue.tensors[0]);
        for run in offsets.chunk_by(|at, next| at + dtype.size() == *next) {
            self.claim(
                Access::Scratch,
                ROLES[0],
                dtype,
                dst,
                run[0]..run[0] + run.len() * dtype.size(),
            )?;
        }
        Ok(())
    }

    /// The instruction's count. One that no buffer could hold is cut short, so that sums stay small.
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.issue.count.min(usize::MAX as u64 >> 8) as usize
    }

    /// The instruction's repeats of `lanes` elements, if it is in the strided form.
    pub(super) fn walk(&self, lanes: usize) -> Checked<Option<Walk<'a>>> {
        let Some(Repeats {
            times,
            mask,
            strides,
        }) = self.issue.repeats
        else {
            return Ok(None);
        };
        let name = self.issue.instruction;
        let (most, [block, repeat]) = name.limits();
        if *times > most {
            return Err(format!(
                "{name:?} repeats at most {most} times, not {times}; split it in a loop"
            ));
        }
        for (role, stride) in ROLES.into_iter().zip(strides) {
            if stride[0] > block
                || (block == 1 && stride[0] == 0)
                || (stride[1] > repeat && stride[1] != Repeats::DENSE)
            {
                return Err(format!(
                    "the {role} has a block stride of {} and a repeat stride of {}, but {name:?} takes \
                     {} {block} and at most {repeat}; slice the tensor in a loop",
                    stride[0],
                    if stride[1] == Repeats::DENSE {
                        8
                    } else {
                        stride[1]
                    },
                    if block == 1 { "only" } else { "at most" },
                ));
            }
        }
        if strides[0][0] == 0 {
            return Err("the destination has a block stride of 0, for which a card's result is undefined; only a source may have it".into());
        }
        let mask = (u128::from(mask[1]) << 64 | u128::from(mask[0])) & u128::MAX >> (128 - lanes);
        let times = if mask == 0 { 0 } else { *times as usize };
        Ok(Some(Walk {
            times,
            lanes,
            mask,
            strides,
        }))
    }

    /// As [`Self::walk`], for an instruction that has no count form.
    pub(super) fn strided(&self, lanes: usize) -> Checked<Walk<'a>> {
        let missing = || format!("{:?} takes repeats, and no count", self.issue.instruction);
        self.walk(lanes)?.ok_or_else(missing)
    }

    /// Lays out the destination or a source, by its place among the tensors, and checks its bounds.
    pub(super) fn operand(
        &mut self,
        walk: &Walk<'_>,
        place: usize,
        dtype: DType,
    ) -> Checked<Strided> {
        let (role, tensor, size) = (ROLES[place], self.issue.tensors[place], dtype.size());
        let (block, step) = (walk.strides[place][0], walk.step(place, size));
        let (used, span) = walk.reach(block as usize * DATA_BLOCK, size);
        let extent = walk
            .times
            .checked_sub(1)
            .map_or(0, |last| last * step + span);
        if extent > tensor.bytes as usize {
            return Err(format!(
                "{} repeats with a block stride of {block} and a repeat stride of {} reach element {}, \
                 which is out of bounds of the {role}, a local tensor of {} {dtype}; repeat less, or \
                 mask the last lanes",
                walk.times,
                step / DATA_BLOCK,
                extent / size - 1,
                tensor.bytes as usize / size,
            ));
        }
        let start = self.dense(Access::Peek, role, dtype, tensor, 0)?;
        Ok(Strided {
            role,
            dtype,
            tensor,
            start,
            block: block as usize * DATA_BLOCK,
            step,
            used,
            span,
            extent,
        })
    }

    /// Claims the lanes of a walk in each operand. Lanes that lie together in all are claimed at once.
    pub(super) fn claim_lanes(
        &mut self,
        walk: &Walk<'_>,
        operands: &[(Access, &Strided)],
    ) -> Checked {
        let mut claim = |access, strided: &Strided, footprint: Footprint| {
            let operand = Operand::new(strided.role, strided.dtype, strided.tensor);
            let footprint = footprint.repeated(walk.times as u64, strided.step as u64);
            self.memory
                .declare(Unit::Vector, access, operand, footprint)
                .map(drop)
        };
        if let Some((first, count, period)) = walk.pattern()
            && operands.iter().all(|row| row.1.block == DATA_BLOCK)
        {
            return operands.iter().try_for_each(|&(access, strided)| {
                let (runs, stride) = (
                    strided.footprint(first.clone()),
                    period * strided.dtype.size(),
                );
                claim(access, strided, runs.repeated(count as u64, stride as u64))
            });
        }
        let per_block = |row: &(Access, &Strided)| DATA_BLOCK / row.1.dtype.size();
        let fewest = operands.iter().map(per_block).min().unwrap_or(1);
        for run in walk.runs() {
            let is_regular = |row: &(Access, &Strided)| {
                row.1.block == DATA_BLOCK || (run.start | run.end).is_multiple_of(per_block(row))
            };
            let (together, mut start) = (operands.iter().all(is_regular), run.start);
            while start < run.end {
                let end = if together {
                    run.end
                } else {
                    run.end.min((start + 1).next_multiple_of(fewest))
                };
                for &(access, strided) in operands {
                    claim(access, strided, strided.footprint(start..end))?;
                }
                start = end;
            }
        }
        Ok(())
    }
}

impl Instruction {
    /// The most repeats that it takes, and its largest block and repeat strides. If the largest block
    /// stride is 1, it has no other.
    pub const fn limits(self) -> (u64, [u64; 2]) {
        const BYTE: u64 = u8::MAX as u64;
        const SHORT: u64 = u16::MAX as u64;
        match (self.row().0, self) {
            (Form::Whole(_), _) => (SHORT, [1, SHORT]),
            (Form::Repeat(_) | Form::Block(_) | Form::Pair(_), _)
            | (_, Self::Brcb | Self::Gatherb) => (BYTE, [SHORT; 2]),
            (_, Self::Copy) => (BYTE, [SHORT, 4095]),
            (_, Self::Gather) => (BYTE, [1, SHORT]),
            (Form::Binary(_) | Form::Scale(_) | Form::AddProduct(()), _)
            | (_, Self::Compare | Self::Select) => (BYTE, [BYTE; 2]),
            _ => (BYTE, [SHORT, BYTE]),
        }
    }
}

impl Strided {
    /// Some lanes of the first repeat: adjacent ones, or whole data blocks.
    fn footprint(&self, lanes: Range<usize>) -> Footprint {
        let (first, len) = (
            lanes.start * self.dtype.size(),
            lanes.len() * self.dtype.size(),
        );
        let runs = match self.block == DATA_BLOCK || len <= DATA_BLOCK {
            true => Footprint::bytes(len as u64),
            false => Footprint::bytes(DATA_BLOCK as u64)
                .repeated((len / DATA_BLOCK) as u64, self.block as u64),
        };
        runs.at((first / DATA_BLOCK * self.block + first % DATA_BLOCK) as u64)
    }

    /// Whether the lanes of all repeats follow each other.
    pub(super) fn is_dense(&self, walk: &Walk<'_>) -> bool {
        walk.is_full() && self.block == DATA_BLOCK && self.step == walk.lanes * self.dtype.size()
    }

    /// Where a repeat starts.
    #[inline(always)]
    pub(super) fn at(&self, repeat: usize) -> *mut u8 {
        self.start.wrapping_add(repeat * self.step)
    }

    /// Visits each data block of a repeat that is used: its offset if packed, and its address.
    #[inline(always)]
    fn each_block(&self, repeat: usize, mut visit: impl FnMut(usize, *mut u8)) {
        for index in 0..BLOCKS {
            if self.used >> index & 1 == 1 {
                visit(
                    index * DATA_BLOCK,
                    self.at(repeat).wrapping_add(index * self.block),
                );
            }
        }
    }

    /// The lanes of a repeat, packed: where they are, or else in `room`. Those that do not count are
    /// arbitrary, and can be read up to the end of the last data block that is used.
    ///
    /// # Safety
    /// `repeat` must be one of the walk's.
    #[inline(always)]
    pub(super) unsafe fn packed(&self, repeat: usize, room: &mut Packed) -> *mut u8 {
        if self.block == DATA_BLOCK {
            return self.at(repeat);
        }
        // SAFETY: the caller's promise.
        unsafe { self.pack(repeat, room.start(), None) };
        room.start()
    }

    /// Copies the lanes of a repeat to their places in `room`: with the walk's `stencil`, no others.
    ///
    /// # Safety
    /// `repeat` must be one of the walk's, and `room` valid for a repeat of initialised bytes.
    #[inline]
    pub(super) unsafe fn pack(&self, repeat: usize, room: *mut u8, stencil: Option<&Packed>) {
        // SAFETY: the caller's promise.
        self.each_block(repeat, |at, block| unsafe {
            copy_block(room.add(at), block, stencil, at)
        });
    }

    /// Copies packed lanes to their places in a repeat. `stencil` must be the walk's.
    ///
    /// # Safety
    /// `repeat` must be one of the walk's, and `packed` valid for a repeat of initialised bytes.
    #[inline]
    pub(super) unsafe fn unpack(&self, repeat: usize, packed: *const u8, stencil: Option<&Packed>) {
        // SAFETY: the caller's promise.
        self.each_block(repeat, |at, block| unsafe {
            copy_block(block, packed.add(at), stencil, at)
        });
    }
}

/// Copies a data block, or those bits of it that are set in `stencil` from `at` on.
///
/// # Safety
/// Both must be valid for one.
#[inline(always)]
unsafe fn copy_block(dst: *mut u8, src: *const u8, stencil: Option<&Packed>, at: usize) {
    type Block = [u8; DATA_BLOCK];
    // SAFETY: the caller's promise.
    unsafe {
        let (dst, mut new) = (dst.cast::<Block>(), *src.cast::<Block>());
        if let Some(stencil) = stencil {
            for ((new, old), bits) in new
                .iter_mut()
                .zip(*dst)
                .zip(&stencil.0[at..at + DATA_BLOCK])
            {
                *new = *new & bits | old & !bits;
            }
        }
        *dst = new;
    }
}
