//! What a kernel in C++ does to its layout by hand: tensors at addresses of its choice, the rest of
//! a memory as scratch, and queues that give their buffers back.

use super::{BACK, FORWARD, Pipe};
use crate::Chip;
use crate::aicore::local::UnifiedBuffer;
use crate::aicore::{Checked, Local, Memory};

impl UnifiedBuffer {
    /// A tensor at an offset into `memory`, or at a pointer from [`Self::window`].
    pub(in crate::aicore) fn place(
        &mut self,
        memory: Memory,
        address: u64,
        bytes: u64,
    ) -> Checked<Local> {
        let size = memory.built(self.chip) as u64;
        let by_pointer = address.wrapping_sub(self.start().addr() as u64);
        let start = address.min(by_pointer);
        let end = start.saturating_add(bytes);
        if end > size {
            return Err(format!(
                "this tensor lies at bytes {start}..{end} of {memory}, which has {size}; use smaller \
                 tiles or fewer tensors"
            ));
        }
        Ok(Local {
            offset: memory.base() + start as u32,
            bytes: bytes as u32,
        })
    }
}

impl Pipe {
    /// The part of a memory that has not been given out, with its reserved end.
    pub(in crate::aicore) fn rest(&self, chip: &Chip, memory: Memory) -> Local {
        Local {
            offset: memory.base() + self.used(memory) as u32,
            bytes: (memory.built(chip) - self.used(memory)) as u32,
        }
    }

    /// Lets buffers take the reserved end of a memory.
    pub(in crate::aicore) fn unreserve(&mut self, memory: Memory) {
        self.is_unreserved[memory as usize] = true;
    }

    /// Waits for the last uses of a queue's buffers, and ends it.
    pub(in crate::aicore) fn retire(&mut self, memory: &mut UnifiedBuffer, id: u32) -> Checked {
        if self.queue(id).is_err() {
            return Ok(());
        }
        self.free_all_events(&mut memory.order, id)?;
        let queue = &mut self.queues[id as usize];
        let (first, count) = (
            std::mem::take(&mut queue.first),
            std::mem::take(&mut queue.count),
        );
        for buffer in self.buffers.drain(first..first + count) {
            memory.reclaim(buffer.local);
            for way in [FORWARD, BACK].into_iter().filter(|_| queue.depth == 0) {
                memory.order.release(queue.events[way], buffer.ids[way])?;
            }
        }
        for later in self.queues.iter_mut().filter(|queue| queue.first > first) {
            later.first -= count;
        }
        while self.queues.pop_if(|queue| queue.count == 0).is_some() {}
        Ok(())
    }

    /// Ends all queues, and takes back all memory and the ids of flags.
    pub(in crate::aicore) fn reset(&mut self, memory: &mut UnifiedBuffer) -> Checked {
        (0..self.queues.len() as u32).try_for_each(|id| self.retire(memory, id))?;
        self.buffers.clear();
        (self.used, self.is_unreserved) = Default::default();
        memory.order.release_all();
        Ok(())
    }
}
