//! The rules for a destination that shares bytes with a source.

use std::ops::Range;

use super::operand::Strided;
use super::walk::BLOCKS;
use super::{Checked, Local, REPEAT};
use crate::aicore::DATA_BLOCK;

/// The first `len` bytes of a tensor, as a range of the unified buffer.
pub(super) fn first(tensor: Local, len: usize) -> Range<usize> {
    tensor.offset as usize..tensor.offset as usize + len
}

fn meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// For an operand that may share nothing with the destination.
#[inline]
pub(super) fn apart(dst: Range<usize>, role: &str, src: Range<usize>) -> Checked {
    match meet(&dst, &src) {
        false => Ok(()),
        true => Err(format!(
            "the destination, at bytes {dst:?} of the unified buffer, overlaps the {role}, at {src:?}, \
             and this instruction cannot work in place; give the result a tensor of its own"
        )),
    }
}

/// For the count form. A repeat may write what it has just read, or what an earlier one did.
#[inline]
pub(super) fn in_step(dst: Range<usize>, role: &str, src: Range<usize>) -> Checked {
    let trails =
        dst.len() <= src.len() && (dst.start == src.start || dst.start + REPEAT <= src.start);
    match trails || !meet(&dst, &src) {
        true => Ok(()),
        false => Err(partly(&dst, role, &src)),
    }
}

/// Whether a wider destination starts before its source, and reaches it but never passes it. Each
/// repeat then writes only what has been read.
#[inline]
pub(super) fn catches_up(dst: &Range<usize>, src: &Range<usize>) -> bool {
    dst.len() > src.len() && dst.end <= src.end && meet(dst, src)
}

#[cold]
fn partly(dst: &Range<usize>, role: &str, src: &Range<usize>) -> String {
    format!(
        "the destination, at bytes {dst:?} of the unified buffer, partly overlaps the {role}, at \
         {src:?}; they must be the same elements, or share none"
    )
}

#[cold]
fn read_back(repeat: usize, role: &str) -> String {
    format!(
        "repeat {repeat} reads elements of the {role} that an earlier repeat wrote, and on a card they \
         may not have arrived; give the destination a repeat stride that passes them, or use one \
         instruction for each step"
    )
}

impl Strided {
    fn bytes(&self) -> Range<usize> {
        first(self.tensor, self.extent)
    }

    /// The data blocks that a repeat touches.
    fn blocks(&self, repeat: usize) -> impl Iterator<Item = usize> + Clone {
        let start = self.tensor.offset as usize + repeat * self.step;
        let (used, stride) = (self.used, self.block);
        let indices = (0..BLOCKS).filter(move |index| used >> index & 1 == 1);
        indices.map(move |index| (start + index * stride) / DATA_BLOCK)
    }

    /// Whether the two share a byte of their extents.
    pub(super) fn meets(&self, other: &Self) -> bool {
        meet(&self.bytes(), &other.bytes())
    }

    /// For the strided form, with `self` as the destination. Within a repeat, the two are the same
    /// blocks or share none. Unless the instruction `accumulates`, no repeat reads what an earlier
    /// one wrote.
    pub(super) fn may_share(&self, src: &Self, times: usize, accumulates: bool) -> Checked {
        let shape = |it: &Self| (it.tensor.offset, it.block, it.step, it.used);
        let is_in_place = shape(self) == shape(src) && self.step >= self.span;
        if is_in_place || !self.meets(src) {
            return Ok(());
        }
        let origin = self.tensor.offset as usize / DATA_BLOCK;
        let mut written = vec![false; self.extent.div_ceil(DATA_BLOCK)];
        for repeat in 0..times {
            let (to, from) = (self.blocks(repeat), src.blocks(repeat));
            // A narrower destination has fewer blocks than its source.
            let same = to.clone().count() <= from.clone().count()
                && to.clone().zip(from.clone()).all(|(a, b)| a == b);
            if !same
                && from
                    .clone()
                    .any(|block| to.clone().any(|other| other == block))
            {
                return Err(format!(
                    "in repeat {repeat}, {}",
                    partly(&self.bytes(), src.role, &src.bytes())
                ));
            }
            let stale = |block: usize| written.get(block.wrapping_sub(origin)) == Some(&true);
            if !accumulates && from.clone().any(stale) {
                return Err(read_back(repeat, src.role));
            }
            to.for_each(|block| written[block - origin] = true);
        }
        Ok(())
    }

    /// For a source whose repeats each leave a result of `unit` bytes, `step` apart in `dst`, which is
    /// [`in_step`] with it. No repeat reads a data block that an earlier one wrote to.
    #[inline]
    pub(super) fn stays_ahead(
        &self,
        dst: Range<usize>,
        [unit, step]: [usize; 2],
        times: usize,
    ) -> Checked {
        if unit.max(step) <= self.step || !meet(&dst, &self.bytes()) {
            return Ok(());
        }
        let reads_back = |&repeat: &usize| {
            self.blocks(repeat).any(|block| {
                let at = block * DATA_BLOCK - dst.start;
                // The last of the earlier results that starts before the block's end.
                let nearest = (at + DATA_BLOCK - 1).checked_div(step).unwrap_or(0);
                nearest.min(repeat - 1) * step + unit > at
            })
        };
        let found = (1..times).find(reads_back);
        found.map_or(Ok(()), |repeat| Err(read_back(repeat, self.role)))
    }
}
