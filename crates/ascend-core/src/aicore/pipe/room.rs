//! Gives each buffer its part of a memory.

use std::fmt::Write;

use super::{Buffer, Pipe, State};
use crate::Chip;
use crate::aicore::{Checked, DATA_BLOCK, Local, Memory, Site};

/// The most buffers of one kernel.
const MAX_BUFFERS: usize = 64;

impl Pipe {
    #[inline(always)]
    pub(in crate::aicore) fn init_buffer(
        &mut self,
        chip: &Chip,
        site: Site,
        memory: Memory,
        bytes: u64,
    ) -> Checked<Local> {
        self.reserve(chip, site, memory, 1, bytes)?;
        Ok(self.buffers[self.buffers.len() - 1].local)
    }

    /// The bytes of a memory that have been given out.
    pub(in crate::aicore) fn used(&self, memory: Memory) -> usize {
        self.used[memory as usize]
    }

    #[inline(always)]
    pub(super) fn reserve(
        &mut self,
        chip: &Chip,
        site: Site,
        memory: Memory,
        count: usize,
        bytes: u64,
    ) -> Checked {
        if bytes == 0 {
            return Err("a buffer needs at least one element".into());
        }
        let bytes = u128::from(bytes).next_multiple_of(DATA_BLOCK as u128);
        let limit = match self.is_unreserved[memory as usize] {
            true => memory.built(chip),
            false => memory.size(chip),
        };
        if self.used(memory) as u128 + bytes * count as u128 > limit as u128 {
            return Err(self.overflow(chip, site, memory, count, bytes));
        }
        let first = Local {
            offset: memory.base() + self.used(memory) as u32,
            bytes: bytes as u32,
        };
        self.used[memory as usize] += bytes as usize * count;
        self.lay(site, first, count)
    }

    #[inline(always)]
    pub(super) fn lay(&mut self, site: Site, mut local: Local, count: usize) -> Checked {
        if self.buffers.len() + count > MAX_BUFFERS {
            return Err(format!(
                "a kernel has at most {MAX_BUFFERS} buffers; slice a larger one"
            ));
        }
        for _ in 0..count {
            self.buffers.push(Buffer {
                local,
                state: State::Free,
                made_at: site,
                used_at: site,
                ids: [0; 2],
                is_returning: false,
            });
            local.offset = local.offset.saturating_add(local.bytes);
        }
        Ok(())
    }

    #[cold]
    fn overflow(
        &self,
        chip: &Chip,
        site: Site,
        memory: Memory,
        count: usize,
        bytes: u128,
    ) -> String {
        let (total, usable) = (
            self.used(memory) as u128 + bytes * count as u128,
            memory.size(chip),
        );
        if usable == 0 {
            return format!(
                "the {} has no bias table; add the bias on the vector unit",
                chip.model()
            );
        }
        let mut table = format!(
            "the buffers need {total} bytes, but a kernel may use {usable} of {memory}; \
             use smaller tiles or fewer buffers"
        );
        let alike = |a: &Buffer, b: &Buffer| {
            (a.made_at.line(), a.local.bytes) == (b.made_at.line(), b.local.bytes)
        };
        let rows = self
            .buffers
            .iter()
            .filter(|buffer| buffer.local.memory() == memory);
        let rows = Vec::from_iter(rows);
        let rows = rows.chunk_by(|a, b| alike(a, b));
        let rows = rows.map(|row| (row.len(), row[0].local.bytes.into(), row[0].made_at));
        for (count, bytes, site) in rows.chain([(count, bytes, site)]) {
            let _ = write!(table, "\n  {count} x {bytes:>7} bytes at {site}");
        }
        table
    }
}
