//! Instructions that move elements about, or make them from their index.

use super::operand::ROLES;
use super::{Access, Checked, Issue, LISTED, Packed, REPEAT, Step, overlap};
use crate::DType;
use crate::aicore::DATA_BLOCK;
use crate::simd::{self, BinaryOp, Rounding};

impl Step<'_> {
    /// As on a card, each block and then each repeat is the one before plus a step. That shows once a
    /// float runs out of digits.
    pub(super) fn indices(&mut self) -> Checked {
        self.has_one_type()?;
        let &Issue {
            dtype, ref scalar, ..
        } = self.issue;
        let (lanes, size) = (self.lanes(), dtype.size());
        let add = simd::binary(BinaryOp::Add, dtype).expect(LISTED);
        let convert = simd::cast(dtype, DType::U8, Rounding::NearestEven);
        let direct = if self.issue.repeats.is_some() {
            lanes
        } else {
            DATA_BLOCK / size
        };
        let naturals: [u8; REPEAT / 2 + 1] = std::array::from_fn(|index| index as u8);
        let (mut numbers, mut current) = (Packed::<{ REPEAT + 4 }>::ZERO, <Packed>::ZERO);
        let (numbers, current) = (numbers.start(), current.start());
        // SAFETY: `numbers` holds 0 to `lanes`, and `current` a repeat, which is all that a `Run` has.
        unsafe {
            convert.run(numbers, naturals.as_ptr(), lanes + 1);
            add.run_scalar(current, numbers, scalar.as_ptr(), direct);
            for at in (direct..lanes).step_by(direct) {
                let before = current.add((at - direct) * size);
                add.run_scalar(
                    current.add(at * size),
                    before,
                    numbers.add(direct * size),
                    direct,
                );
            }
            self.each_part::<0>(lanes, |run| {
                run.dst.copy_from(current, run.count * size);
                add.run_scalar(current, current, numbers.add(lanes * size), lanes);
            })
        }
    }

    pub(super) fn copy(&mut self) -> Checked {
        self.has_one_type()?;
        let size = self.issue.dtype.size();
        // SAFETY: as `each` promises.
        self.each::<1>(|run| unsafe { run.dst.copy_from(run.src[0], run.count * size) })
    }

    /// Each repeat spreads 8 elements over a data block each.
    pub(super) fn broadcast(&mut self) -> Checked {
        self.has_one_type()?;
        let &Issue { dtype, tensors, .. } = self.issue;
        let (walk, size) = (self.strided(self.lanes())?.unmasked(), dtype.size());
        let dst = self.operand(&walk, 0, dtype)?;
        let from = self.dense(Access::Lanes, "source", dtype, tensors[1], 8 * walk.times)?;
        overlap::apart(
            overlap::first(tensors[0], dst.extent),
            "source",
            overlap::first(tensors[1], 8 * walk.times * size),
        )?;
        self.claim_lanes(&walk, &[(Access::Write, &dst)])?;
        for repeat in 0..walk.times {
            let mut blocks = [[0u32; DATA_BLOCK / 4]; 8];
            // SAFETY: the source was checked to have 8 elements for each of the walk's repeats.
            unsafe {
                for (index, block) in blocks.iter_mut().enumerate() {
                    let element = from.add((8 * repeat + index) * size);
                    block.fill(match size {
                        2 => u32::from(element.cast::<u16>().read_unaligned()) * 0x0001_0001,
                        _ => element.cast::<u32>().read_unaligned(),
                    });
                }
                dst.unpack(repeat, blocks.as_ptr().cast(), None);
            }
        }
        Ok(())
    }

    pub(super) fn transpose(&mut self) -> Checked {
        type Square = [[u16; 16]; 16];
        self.has_one_type()?;
        let &Issue {
            dtype,
            tensors: [dst, src, ..],
            ..
        } = self.issue;
        let from = self.dense(Access::Peek, "source", dtype, src, 16 * 16)?;
        if dst.offset != src.offset {
            overlap::apart(
                overlap::first(dst, size_of::<Square>()),
                "source",
                overlap::first(src, size_of::<Square>()),
            )?;
        }
        let unwritten = match self.memory.lacks(src, 0..size_of::<Square>()) {
            true => {
                self.unwritten((0..16 * 16).map(|at| (src, at % 16 * 32 + at / 16 * 2, at * 2)))
            }
            false => Vec::new(),
        };
        let to = self.dense(Access::Write, ROLES[0], dtype, dst, 16 * 16)?;
        // SAFETY: both were checked to hold a square.
        unsafe {
            let rows = from.cast::<Square>().read_unaligned();
            let rows = rows.as_ptr().cast_mut().cast();
            simd::copy((to, [16, 1]), (rows, [1, 16]), [16; 2], 2);
        }
        self.spoil(unwritten)
    }
}
