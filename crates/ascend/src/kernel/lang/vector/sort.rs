//! Sorting, from the greatest score down. A record is a score and an index, in 8 bytes.

use ascend_core::aicore::Instruction;

use super::super::element::{VectorFloat, VectorIndex};
use super::{LocalTensor, print};
use crate::kernel;

#[kernel]
impl<T: VectorFloat> LocalTensor<T> {
    /// Sorts each group of 32 scores, with their indices, into records of 8 bytes. Equal scores keep
    /// their order. There are at most 255 groups.
    ///
    /// # Faults
    ///
    /// For more groups. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "Sort32")]
    #[intrinsic(print::guarded::<T>(Instruction::Sort32, "SortGroups({self}, {scores}, {indices}, {groups});"))]
    #[inline]
    #[track_caller]
    pub fn sort32<I: VectorIndex>(
        &mut self,
        scores: &Self,
        indices: &LocalTensor<I>,
        groups: usize,
    ) {
        self.request(Instruction::Sort32, &[scores])
            .with(2, indices.local)
            .run(groups);
    }

    /// Merges two sorted lists. `lens` has the number of records in each, at most 4095. Of equal scores,
    /// the earlier list's comes first.
    ///
    /// # Faults
    ///
    /// If a list is longer, is not sorted, or starts inside a record. Also as for
    /// [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "MrgSort")]
    #[inline]
    #[track_caller]
    pub fn merge2(&mut self, a: &Self, b: &Self, lens: [usize; 2]) {
        self.merge_lists(a, b, b, b, [lens[0], lens[1], 0, 0], 2);
    }

    /// As [`merge2`](Self::merge2), for three lists.
    ///
    /// # Faults
    ///
    /// As for [`merge2`](Self::merge2).
    #[inline]
    #[track_caller]
    pub fn merge3(&mut self, a: &Self, b: &Self, c: &Self, lens: [usize; 3]) {
        self.merge_lists(a, b, c, c, [lens[0], lens[1], lens[2], 0], 3);
    }

    /// As [`merge2`](Self::merge2), for four lists.
    ///
    /// # Faults
    ///
    /// As for [`merge2`](Self::merge2).
    #[inline]
    #[track_caller]
    pub fn merge4(&mut self, a: &Self, b: &Self, c: &Self, d: &Self, lens: [usize; 4]) {
        self.merge_lists(a, b, c, d, lens, 4);
    }

    #[intrinsic(print::guarded::<T>(Instruction::MrgSort, "MergeLists({self}, {a}, {b}, {c}, {d}, {lens}, {_lists});"))]
    #[inline]
    #[track_caller]
    fn merge_lists(
        &mut self,
        a: &Self,
        b: &Self,
        c: &Self,
        d: &Self,
        lens: [usize; 4],
        _lists: u16,
    ) {
        let lens = lens.map(|len| u16::try_from(len).unwrap_or(u16::MAX));
        self.request(Instruction::MrgSort, &[a, b, c, d])
            .scalar::<u64>(bytemuck::cast(lens))
            .run(0);
    }

    /// The score and the index of one record, read with the scalar unit.
    ///
    /// # Faults
    ///
    /// As for [`get`](Self::get).
    #[inline]
    #[track_caller]
    pub fn record(&self, at: usize) -> (T, u32) {
        (
            self.get(at * const { 8 / size_of::<T>() }),
            self.reinterpret::<u32>().get(2 * at + 1),
        )
    }
}
