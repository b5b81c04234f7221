//! Sorting of records: 8 bytes each, with a score in the first four and an index in the rest.

use super::operand::ROLES;
use super::{Access, Checked, Issue, Step, mode, overlap};
use crate::{DType, simd};

type Record = [u8; 8];

const GROUP: usize = 32;
const MOST_GROUPS: u64 = 255;
const LONGEST_LIST: usize = 4095;

/// A number that orders as the record's score does. NaN is greatest, and the two zeros are equal.
#[inline(always)]
fn rank(dtype: DType, [a, b, c, d, ..]: Record) -> i32 {
    let (bits, infinity) = match dtype {
        DType::F16 => (i32::from(i16::from_ne_bytes([a, b])) << 16, 0x7c00 << 16),
        _ => (i32::from_ne_bytes([a, b, c, d]), 0x7f80 << 16),
    };
    match bits & i32::MAX {
        magnitude if magnitude > infinity => infinity + 1,
        magnitude if bits < 0 => -magnitude,
        magnitude => magnitude,
    }
}

/// The place of each in the sorted group: the number of those that go before it, which vectorises.
#[inline(always)]
fn places(ranks: &[i32; GROUP]) -> [i32; GROUP] {
    let mut places = [0; GROUP];
    for (other, &theirs) in (0i32..).zip(ranks) {
        for at in 0..GROUP {
            places[at] += i32::from(theirs.wrapping_add(i32::from(other < at as i32)) > ranks[at]);
        }
        // Or the compiler vectorises across `other`, and has to add up lanes.
        std::hint::black_box(());
    }
    places
}

/// Merges the falling runs before and after `middle`, with no branch that depends on a key.
fn merge(keys: &mut [i64], middle: usize) {
    let left = keys[..middle].to_vec();
    let (mut a, mut b) = (0, middle);
    while a < middle && b < keys.len() {
        let (one, other) = (left[a], keys[b]);
        keys[a + b - middle] = one.max(other);
        (a, b) = (a + usize::from(one > other), b + usize::from(one <= other));
    }
    keys[a + b - middle..b].copy_from_slice(&left[a..]);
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
        // SAFETY: each operand was checked to hold `count`.
        let record = |at: usize| unsafe {
            let score = match size {
                2 => bytemuck::cast([*from.cast::<[u8; 2]>().add(at), [0; 2]]),
                _ => *from.cast::<[u8; 4]>().add(at),
            };
            bytemuck::cast::<_, Record>([score, *labels.cast::<[u8; 4]>().add(at)])
        };
        simd::vectorized(
            #[inline(always)]
            || {
                for first in (0..count).step_by(GROUP) {
                    let mut ranks = [0; GROUP];
                    for (at, own) in ranks.iter_mut().enumerate() {
                        *own = rank(dtype, record(first + at));
                    }
                    for (at, place) in places(&ranks).into_iter().enumerate() {
                        // SAFETY: as above; a place is in its group.
                        unsafe {
                            *to.cast::<Record>().add(first + place as usize) = record(first + at)
                        };
                    }
                }
            },
        );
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
        let all = lens.iter().sum();
        let (mut records, mut keys) = (Vec::with_capacity(all), Vec::with_capacity(all));
        let mut ends = [const { 0..0 }; 4];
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
            let start = keys.len();
            // Of equal ranks, the one that is stored first has the greater key.
            let key =
                |(at, &record)| i64::from(rank(dtype, record)) << 32 | i64::from(!(at as u32));
            keys.extend(
                list.iter()
                    .enumerate()
                    .map(|(at, it)| key((start + at, it))),
            );
            if let Some(at) = keys[start..].windows(2).position(|pair| pair[0] < pair[1]) {
                return Err(format!(
                    "list {number} is not sorted: record {} has a greater score than the one before; merge what \
                     Sort32 or MrgSort gave",
                    at + 1
                ));
            }
            records.extend_from_slice(list);
            if start > 0 {
                merge(&mut keys, start);
            }
            ends[usize::from(number - 1)] = start..keys.len();
        }
        let place = |key: &i64| !(*key as u32) as usize;
        let mut taken = lens.map(|len| len as u16);
        if stops {
            let ends_a_list = |key| ends.iter().any(|list| place(key) + 1 == list.end);
            keys.truncate(keys.iter().position(ends_a_list).map_or(0, |last| last + 1));
            taken = ends
                .map(|list| keys.iter().filter(|key| list.contains(&place(key))).count() as u16);
        }
        let total = keys.len();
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
        for (at, key) in keys.iter().enumerate() {
            // SAFETY: the destination was checked to hold them all.
            unsafe { to.cast::<Record>().add(at).write(records[place(key)]) };
        }
        Ok(bytemuck::cast(taken))
    }
}
