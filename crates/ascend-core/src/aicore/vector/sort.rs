//! Sorting of records: 8 bytes each, with a score in the first four and an index in the rest.

use std::cmp::Reverse;

use half::f16;

use super::operand::ROLES;
use super::{Access, Checked, Issue, Step, mode, overlap};
use crate::DType;

type Record = [u8; 8];

const GROUP: usize = 32;
const MOST_GROUPS: u64 = 255;
const LONGEST_LIST: usize = 4095;

/// A number that orders as the record's score does. NaN is greatest, and the two zeros are equal.
fn rank(dtype: DType, [a, b, c, d, ..]: Record) -> i32 {
    let score = match dtype {
        DType::F16 => f16::from_ne_bytes([a, b]).to_f32(),
        _ => f32::from_ne_bytes([a, b, c, d]),
    };
    match score.abs().to_bits().cast_signed() {
        _ if score.is_nan() => i32::MAX,
        magnitude if score < 0.0 => -magnitude,
        magnitude => magnitude,
    }
}

impl Step<'_> {
    /// The count is that of the groups.
    pub(super) fn sort(&mut self) -> Checked {
        self.has_one_type()?;
        let &Issue {
            dtype,
            tensors: [dst, scores, indices, ..],
            count: groups,
            ..
        } = self.issue;
        if groups > MOST_GROUPS {
            return Err(format!(
                "Sort32 takes at most {MOST_GROUPS} groups, not {groups}; split it in a loop"
            ));
        }
        let (count, size) = (groups as usize * GROUP, dtype.size());
        let from = self.dense(Access::Read, "scores", dtype, scores, count)?;
        let labels = self.dense(Access::Read, "indices", DType::U32, indices, count)?;
        let written = overlap::first(dst, count * size_of::<Record>());
        let to = self.dense(Access::Write, ROLES[0], dtype, dst, written.len() / size)?;
        overlap::apart(
            written.clone(),
            "scores",
            overlap::first(scores, count * size),
        )?;
        overlap::apart(
            written.clone(),
            "indices",
            overlap::first(indices, count * 4),
        )?;
        for first in (0..count).step_by(GROUP) {
            let mut records = [Record::default(); GROUP];
            // SAFETY: each operand was checked to hold `count`.
            unsafe {
                for (at, record) in (first..).zip(&mut records) {
                    record.as_mut_ptr().copy_from(from.add(at * size), size);
                    record[4..].as_mut_ptr().copy_from(labels.add(at * 4), 4);
                }
                // A record's place is the number of those that go before it, which vectorises.
                let ranks = records.map(|record| rank(dtype, record));
                for (at, own) in ranks.into_iter().enumerate() {
                    let before = |(other, &rank): (usize, &i32)| {
                        u32::from((rank > own) | ((rank == own) & (other < at)))
                    };
                    let place: u32 = ranks.iter().enumerate().map(before).sum();
                    to.cast::<Record>()
                        .add(first + place as usize)
                        .write(records[at]);
                }
            }
        }
        Ok(())
    }

    /// The scalar is the four lists' lengths, 16 bits each. Of equal scores, the earlier list's is first.
    /// In mode 1 it stops at the end of any list. Gives the numbers that it took, packed as the lengths.
    pub(super) fn merge(&mut self) -> Checked<u64> {
        self.has_one_type()?;
        let &Issue {
            dtype,
            tensors: [dst, lists @ ..],
            scalar,
            ..
        } = self.issue;
        let lens = bytemuck::cast::<_, [u16; 4]>(scalar).map(usize::from);
        let stops = mode(&[false, true], self.issue)?;
        let mut records = Vec::with_capacity(lens.iter().sum());
        for (number, (list, len)) in (1u8..)
            .zip(lists.into_iter().zip(lens))
            .filter(|row| row.1.1 > 0)
        {
            if len > LONGEST_LIST {
                return Err(format!(
                    "list {number} has {len} records, but MrgSort takes at most {LONGEST_LIST}"
                ));
            }
            if !(list.offset as usize).is_multiple_of(size_of::<Record>()) {
                return Err(format!(
                    "list {number} starts inside a record; slice it at a multiple of 8 bytes"
                ));
            }
            let from = self.claim(
                Access::Read,
                "list",
                dtype,
                list,
                0..len * size_of::<Record>(),
            )?;
            // SAFETY: the list was just claimed, and is copied before anything is written.
            let list = unsafe { std::slice::from_raw_parts(from.cast::<Record>(), len) };
            if let Some(at) = list
                .windows(2)
                .position(|pair| rank(dtype, pair[0]) < rank(dtype, pair[1]))
            {
                return Err(format!(
                    "list {number} is not sorted: record {} has a greater score than the one before; merge what \
                     Sort32 or MrgSort gave",
                    at + 1
                ));
            }
            records.extend(list.iter().map(|&record| (record, number - 1)));
        }
        // A stable sort finds the runs, and merges them.
        records.sort_by_key(|&(record, _)| Reverse(rank(dtype, record)));
        let mut taken = [0u16; 4];
        let ends_a_list = |&(_, list): &(Record, u8)| {
            taken[usize::from(list)] += 1;
            stops && usize::from(taken[usize::from(list)]) == lens[usize::from(list)]
        };
        let total = (records.iter().position(ends_a_list)).map_or(records.len(), |last| last + 1);
        let written = overlap::first(dst, total * size_of::<Record>());
        let to = self.dense(
            Access::Write,
            ROLES[0],
            dtype,
            dst,
            written.len() / dtype.size(),
        )?;
        for (list, len) in lists.into_iter().zip(lens) {
            overlap::apart(
                written.clone(),
                "list",
                overlap::first(list, len * size_of::<Record>()),
            )?;
        }
        for (at, &(record, _)) in records[..total].iter().enumerate() {
            // SAFETY: the destination was checked to hold them all.
            unsafe { to.cast::<Record>().add(at).write(record) };
        }
        Ok(bytemuck::cast(taken))
    }
}
