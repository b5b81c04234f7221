//! Instructions that move elements about.

use ascend_core::aicore::Instruction;

use super::super::element::{VectorElement, VectorIndex, VectorShort};
use super::{Extent, LocalTensor, Repeats, print};
use crate::kernel;

fn gather<T, E: Extent>() -> String {
    let call = "AscendC::Gather({self}, {a}, Offsets({a}, {offsets}";
    match E::STRIDED {
        false => format!("{call}, {{count}}, nullptr), 0U, Within({{count}}, {{self}}));"),
        true => format!(
            "{}{call}, Walk_.Reach(), &Walk_), 0U, Walk_.mask, Walk_.times, Walk_.repeat[0]);",
            print::walk::<T, T>(Instruction::Gather, ".Over(0, 0, {self})")
        ),
    }
}

fn broadcast<T>() -> String {
    print::walk::<T, T>(Instruction::Brcb, ".Unmasked().Over(0, 0, {self})")
        + "AscendC::Brcb({self}, {a}, Within(8 * Walk_.times, {a}) / 8, AscendC::BrcbRepeatParams(Walk_.block[0], Walk_.repeat[0]));"
}

#[kernel]
impl<T: VectorElement> LocalTensor<T> {
    /// `self[i]` is the element that starts `offsets[i]` *bytes* into `a`.
    ///
    /// On a card, the scalar unit checks each offset first.
    ///
    /// # Faults
    ///
    /// If an offset is not the start of an element of `a`. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "Gather")]
    #[intrinsic(print::guarded::<T>(Instruction::Gather, gather::<T, E>()))]
    #[inline]
    #[track_caller]
    pub fn gather<I: VectorIndex, E: Extent>(
        &mut self,
        a: &Self,
        offsets: &LocalTensor<I>,
        count: E,
    ) {
        self.request(Instruction::Gather, &[a])
            .with(2, offsets.local)
            .run(count);
    }

    /// Packs together those of the first `count` elements of `a` whose bit in `mask` is set, and gives
    /// their number. `self` must have room for all `count`.
    ///
    /// # Faults
    ///
    /// If `mask` has too few bits. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "GatherMask")]
    #[intrinsic(print::guarded::<T>(Instruction::GatherMask, "{Result} {result} = Compress({self}, {a}, {mask}, {count});"))]
    #[inline]
    #[track_caller]
    pub fn compress(&mut self, a: &Self, mask: &LocalTensor<u8>, count: usize) -> usize {
        let room = self.part((0, count as u64));
        room.request(Instruction::GatherMask, &[a])
            .with(2, mask.local)
            .run(count)
    }

    /// `self[i] = a[first + i * step]`, from the first `count` elements of `a`. The step is 2 or 4, and
    /// `first` is less. Gives the number of results.
    ///
    /// # Faults
    ///
    /// For another `step` or `first`. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[inline]
    #[track_caller]
    pub fn take_every(&mut self, a: &Self, first: usize, step: usize, count: usize) -> usize {
        assert!(
            (step == 2 || step == 4) && first < step,
            "`take_every` takes a step of 2 or 4 and a first element below it, not {step} and {first}; use `gather`"
        );
        self.take_pattern(
            a,
            (step - 1 + first) as u8,
            count.saturating_sub(first).div_ceil(step),
            count,
        )
    }

    #[intrinsic(print::guarded::<T>(Instruction::GatherMask, "{Result} {result} = TakePattern(Slice({self}, 0, {kept}), {a}, {pattern}, {count});"))]
    #[inline]
    #[track_caller]
    fn take_pattern(&mut self, a: &Self, pattern: u8, kept: usize, count: usize) -> usize {
        let room = self.part((0, kept as u64));
        room.request(Instruction::GatherMask, &[a])
            .mode(pattern)
            .run(count)
    }

    /// Fills data block `i` of `self` with `a[i]`. As a source with a block stride of 0, that gives each
    /// row of a matrix a scalar of its own.
    ///
    /// `count` is at most 2040. It is rounded up to a multiple of 8, for which both must have room.
    ///
    /// # Faults
    ///
    /// As for [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "Brcb")]
    #[inline]
    #[track_caller]
    pub fn broadcast(&mut self, a: &Self, count: usize) {
        self.broadcast_strided(a, Repeats::new(count.div_ceil(8)));
    }

    /// As [`broadcast`](Self::broadcast), with 8 elements in each repeat and strides for the destination.
    ///
    /// # Faults
    ///
    /// As for [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic(print::guarded::<T>(Instruction::Brcb, broadcast::<T>()))]
    #[inline]
    #[track_caller]
    pub fn broadcast_strided(&mut self, a: &Self, count: Repeats) {
        self.request(Instruction::Brcb, &[a]).run(count);
    }
}

#[kernel]
impl<T: VectorShort> LocalTensor<T> {
    /// Gives the 16 columns of a matrix of 16 rows, as rows.
    ///
    /// # Faults
    ///
    /// If an operand has fewer than 256 elements. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "Transpose")]
    #[intrinsic("Within(256, {self}, {a}); AscendC::Transpose({self}, {a});")]
    #[inline]
    #[track_caller]
    pub fn transpose(&mut self, a: &Self) {
        self.request(Instruction::Transpose, &[a]).run(0);
    }

    /// [`transpose`](Self::transpose), with `self` as `a` and as the result.
    ///
    /// # Faults
    ///
    /// If an operand has fewer than 256 elements. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[intrinsic("Within(256, {self}); AscendC::Transpose({self}, {self});")]
    #[inline]
    #[track_caller]
    pub fn transpose_in_place(&mut self) {
        self.request(Instruction::Transpose, &[self]).run(0);
    }
}
