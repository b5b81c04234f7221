//! Instructions that give one element for each lane, in the count form and in the strided form.

use std::mem::MaybeUninit;

use super::instruction::A310B;
use super::operand::ROLES;
use super::walk::BLOCKS;
use super::{Access, Checked, Form, Instruction, Issue, LISTED, Packed, REPEAT, Step, overlap};
use crate::DType;
use crate::aicore::DATA_BLOCK;
use crate::simd::{self, BinaryOp, Rounding, TernaryOp};

/// The elements that an instruction of several steps keeps as `f32` between them.
pub(super) const WIDENED: usize = 512;

/// Packed elements for a routine. Each address is valid for `count` elements, and the destination
/// overlaps a source only as the routines allow.
pub(super) struct Run<const N: usize> {
    pub(super) dst: *mut u8,
    pub(super) src: [*const u8; N],
    /// The index of the first element, counting whole repeats.
    pub(super) first: usize,
    pub(super) count: usize,
}

impl Step<'_> {
    /// The elements in a repeat, which the wider type decides.
    #[inline]
    pub(super) fn lanes(&self) -> usize {
        REPEAT / self.issue.dtype.size().max(self.issue.source.size())
    }

    /// A lane that is not selected need never have been written.
    fn reading(&self) -> Access {
        match self.issue.instruction {
            Instruction::Select => Access::Peek,
            _ => Access::Lanes,
        }
    }

    fn reads_destination(&self) -> bool {
        let form = self.issue.instruction.row().0;
        matches!(
            form,
            Form::Scale(_) | Form::AddProduct(()) | Form::AddScaled(())
        )
    }

    /// Checks the destination and `N` sources, and passes their elements to `routine`.
    #[inline]
    pub(super) fn each<const N: usize>(&mut self, mut routine: impl FnMut(Run<N>)) -> Checked {
        match self.issue.repeats {
            None => self.counted().map(routine),
            Some(_) => self.repeated(&mut routine),
        }
    }

    /// As [`Self::each`], with at most `lanes` elements at a time, which are whole repeats.
    pub(super) fn each_part<const N: usize>(
        &mut self,
        lanes: usize,
        mut routine: impl FnMut(Run<N>),
    ) -> Checked {
        let (to, from) = (self.issue.dtype.size(), self.issue.source.size());
        self.each::<N>(|run| {
            for at in (0..run.count).step_by(lanes) {
                routine(Run {
                    dst: run.dst.wrapping_add(at * to),
                    src: run.src.map(|src| src.wrapping_add(at * from)),
                    first: run.first + at,
                    count: lanes.min(run.count - at),
                });
            }
        })
    }

    #[inline]
    fn counted<const N: usize>(&mut self) -> Checked<Run<N>> {
        let &Issue {
            dtype,
            source,
            ref tensors,
            ..
        } = self.issue;
        let count = self.count();
        let (mut src, written) = (
            [std::ptr::null(); N],
            overlap::first(tensors[0], count * dtype.size()),
        );
        for (place, src) in (1..).zip(&mut src) {
            let (role, tensor) = (if N == 1 { "source" } else { ROLES[place] }, tensors[place]);
            *src = self
                .memory
                .source(self.reading(), role, source, tensor, count as u64)?;
        }
        if self.reads_destination() {
            self.dense(Access::Lanes, ROLES[0], dtype, tensors[0], count)?;
        }
        let dst = self.dense(Access::Write, ROLES[0], dtype, tensors[0], count)?;
        for place in 1..=N {
            overlap::in_step(
                written.clone(),
                ROLES[place],
                overlap::first(tensors[place], count * source.size()),
            )?;
        }
        Ok(Run {
            dst,
            src,
            first: 0,
            count,
        })
    }

    fn repeated<const N: usize>(&mut self, routine: &mut dyn FnMut(Run<N>)) -> Checked {
        let walk = self.strided(self.lanes())?;
        let dst = self.operand(&walk, 0, self.issue.dtype)?;
        let (mut sources, mut is_serial) = ([dst; N], false);
        for (place, src) in (1..).zip(&mut sources) {
            *src = self.operand(&walk, place, self.issue.source)?;
            let accumulates = place == 2
                && self.accumulates()
                && src.tensor.offset == dst.tensor.offset
                && src.step.min(dst.step) == 0;
            dst.may_share(src, walk.times, accumulates)?;
            // A routine takes a wider destination only if that is apart.
            is_serial |=
                !src.is_dense(&walk) || (dst.dtype.size() > src.dtype.size() && dst.meets(src));
        }
        let mut claims = smallvec::SmallVec::<[_; 4]>::from_iter(
            sources.iter().map(|src| (self.reading(), src)),
        );
        if self.reads_destination() {
            dst.may_share(&dst, walk.times, false)?;
            claims.push((Access::Lanes, &dst));
        }
        claims.push((Access::Write, &dst));
        self.claim_lanes(&walk, &claims)?;

        if dst.is_dense(&walk) && !is_serial {
            routine(Run {
                dst: dst.start,
                src: sources.map(|src| src.start.cast_const()),
                first: 0,
                count: walk.times * walk.lanes,
            });
            return Ok(());
        }
        let is_direct = dst.block == DATA_BLOCK && walk.runs().eq(std::iter::once(0..walk.len()));
        // In a room it takes whole data blocks, which spares most routines a ragged end.
        let (count, stencil) = match is_direct {
            true => (walk.len(), None),
            false => (
                walk.len().next_multiple_of(walk.lanes / BLOCKS),
                walk.stencil(dst.dtype.size()),
            ),
        };
        let reads = self.reads_destination();
        let (mut result, mut rooms) = (<Packed>::ZERO, [Packed::ZERO; N]);
        for repeat in 0..walk.times {
            // SAFETY: it is one of the walk's repeats.
            unsafe {
                let to = if is_direct {
                    dst.at(repeat)
                } else {
                    result.start()
                };
                if reads && !is_direct {
                    dst.pack(repeat, to, None);
                }
                let mut src = [std::ptr::null(); N];
                for ((src, source), room) in src.iter_mut().zip(&sources).zip(&mut rooms) {
                    *src = source.packed(repeat, room).cast_const();
                }
                let first = repeat * walk.lanes;
                routine(Run {
                    dst: to,
                    src,
                    first,
                    count,
                });
                if !is_direct {
                    dst.unpack(repeat, to, stencil.as_ref());
                }
            }
        }
        Ok(())
    }

    /// Whether the hardware hands each repeat's result on to the next, as its second source.
    fn accumulates(&self) -> bool {
        use Instruction::*;
        matches!(
            self.issue.instruction,
            Add | Sub | Mul | Max | Min | AddRelu | SubRelu
        ) && self.issue.dtype != DType::I16
    }

    #[inline]
    pub(super) fn elementwise(&mut self, form: Form) -> Checked {
        let &Issue {
            dtype,
            source,
            ref scalar,
            ..
        } = self.issue;
        if let Form::AddProduct(()) | Form::AddScaled(()) = form {
            return self.add_product(form);
        }
        self.has_one_type()?;
        // SAFETY: each closure is handed what a `Run` promises.
        unsafe {
            match form {
                Form::Binary(op) => {
                    let routine = simd::binary(op, dtype).expect(LISTED);
                    self.each::<2>(|run| routine.run(run.dst, run.src[0], run.src[1], run.count))
                }
                Form::Scalar(op) => {
                    if let BinaryOp::ShiftLeft | BinaryOp::ShiftRight = op {
                        check_shift(source, scalar)?;
                    }
                    let routine = simd::binary(op, dtype).expect(LISTED);
                    self.each::<1>(|run| {
                        routine.run_scalar(run.dst, run.src[0], scalar.as_ptr(), run.count)
                    })
                }
                Form::Unary(op) => {
                    let routine = simd::unary(op, dtype).expect(LISTED);
                    self.each::<1>(|run| routine.run(run.dst, run.src[0], run.count))
                }
                Form::Scale(op) => {
                    let routine = simd::ternary(op, dtype).expect(LISTED);
                    self.each::<2>(|run| {
                        routine.run(run.dst, [run.dst, run.src[0], run.src[1]], run.count)
                    })
                }
                _ => self.each::<0>(|run| simd::fill(run.dst, &scalar[..dtype.size()], run.count)),
            }
        }
    }

    /// Refuses a destination whose elements are not of the sources' type.
    #[inline]
    pub(super) fn has_one_type(&self) -> Checked {
        let &Issue {
            instruction,
            dtype,
            source,
            ..
        } = self.issue;
        match dtype == source {
            true => Ok(()),
            false => Err(format!(
                "on the {}, {instruction:?} of {source} does not give {dtype}; cast the sources first",
                self.chip.model()
            )),
        }
    }

    /// Factors of `f16` may be added to `f32`.
    fn add_product(&mut self, form: Form) -> Checked {
        let &Issue {
            dtype,
            source,
            ref scalar,
            ..
        } = self.issue;
        let by_scalar = matches!(form, Form::AddScaled(()));
        if dtype != DType::F32 || (self.chip.arch == A310B && !by_scalar) {
            self.has_one_type()?;
        }
        let routine = simd::ternary(TernaryOp::MulAdd, dtype).expect(LISTED);
        let widen = (dtype != source).then(|| simd::cast(dtype, source, Rounding::NearestEven));
        let mut rooms = [MaybeUninit::<[f32; WIDENED]>::uninit(); 2];
        let rooms = rooms.each_mut().map(|room| room.as_mut_ptr().cast::<u8>());
        let part = if widen.is_some() { WIDENED } else { usize::MAX };
        // SAFETY: each closure is handed what a `Run` promises, and no more than a room holds.
        unsafe {
            let factor = |place: usize, from: *const u8, count| match &widen {
                Some(widen) => {
                    widen.run(rooms[place], from, count);
                    rooms[place].cast_const()
                }
                None => from,
            };
            if by_scalar {
                let scale = factor(1, scalar.as_ptr(), 1);
                return self.each_part::<1>(
                    part,
                    |Run {
                         dst, src, count, ..
                     }| {
                        routine.run_scaled(dst, [factor(0, src[0], count), scale, dst], count)
                    },
                );
            }
            self.each_part::<2>(
                part,
                |Run {
                     dst, src, count, ..
                 }| {
                    let [a, b] = [0, 1].map(|place| factor(place, src[place], count));
                    routine.run(dst, [a, b, dst], count)
                },
            )
        }
    }
}

fn check_shift(dtype: DType, scalar: &[u8; 8]) -> Checked {
    let (mut amount, width) = ([0i64], 8 * dtype.size() as i64);
    let widen = simd::cast(DType::I64, dtype, Rounding::NearestEven);
    // SAFETY: one element of each.
    unsafe { widen.run(amount.as_mut_ptr().cast(), scalar.as_ptr(), 1) };
    match amount {
        [amount] if (0..=width).contains(&amount) => Ok(()),
        [amount] => Err(format!(
            "a shift of {dtype} goes from 0 to {width} bits, not {amount}"
        )),
    }
}
