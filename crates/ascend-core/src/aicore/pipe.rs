//! `TPipe`, `TQue` and `TBuf`: the layout of the unified buffer, and who holds each part of it.

use std::fmt::Write;

use super::{Checked, DATA_BLOCK, Local, Position, Site};
use crate::Chip;

/// The most buffers of one kernel.
const MAX_BUFFERS: usize = 64;

/// Its methods are inlined into the table, which keeps each line and result in registers.
#[derive(Default)]
pub(super) struct Pipe {
    queues: Vec<Queue>,
    buffers: Vec<Buffer>,
    /// The bytes given out so far.
    used: usize,
    /// The number of tensors ever enqueued, which orders them.
    enqueued: u64,
}

struct Queue {
    position: Position,
    depth: u32,
    /// Its run of `Pipe::buffers`.
    first: usize,
    count: usize,
    /// Where the search for a free buffer starts.
    cursor: usize,
    /// How many of its tensors are enqueued.
    waiting: u32,
}

struct Buffer {
    local: Local,
    state: State,
    made_at: Site,
    /// The line that last took or enqueued it.
    used_at: Site,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    /// With its place in the order of arrival.
    Enqueued(u64),
    Held,
    Free,
}

impl Pipe {
    #[inline(always)]
    pub(super) fn init_queue(
        &mut self,
        chip: &Chip,
        site: Site,
        position: Position,
        depth: u32,
        buffers: u64,
        bytes: u64,
    ) -> Checked<u32> {
        let neighbours = self
            .queues
            .iter()
            .filter(|queue| queue.position == position);
        let taken: usize = neighbours.map(|queue| queue.count).sum();
        let limit = chip.pipe_events;
        if buffers == 0 {
            return Err("a queue needs at least one buffer".into());
        }
        if buffers > (limit - taken) as u64 {
            return Err(format!(
                "a queue of {buffers} buffers, with the {taken} that {position:?} already has, passes the \
                 limit of {limit} for one position; use fewer queues, or one buffer for each"
            ));
        }
        let (first, count) = (self.buffers.len(), buffers as usize);
        self.reserve(chip, site, count, bytes)?;
        self.queues.push(Queue {
            position,
            depth,
            first,
            count,
            cursor: 0,
            waiting: 0,
        });
        Ok(self.queues.len() as u32 - 1)
    }

    #[inline(always)]
    pub(super) fn init_buffer(&mut self, chip: &Chip, site: Site, bytes: u64) -> Checked<Local> {
        self.reserve(chip, site, 1, bytes)?;
        Ok(self.buffers[self.buffers.len() - 1].local)
    }

    #[inline(always)]
    fn reserve(&mut self, chip: &Chip, site: Site, count: usize, bytes: u64) -> Checked {
        if bytes == 0 {
            return Err("a buffer needs at least one element".into());
        }
        if self.buffers.len() + count > MAX_BUFFERS {
            return Err(format!(
                "a kernel has at most {MAX_BUFFERS} buffers; slice a larger one"
            ));
        }
        let bytes = u128::from(bytes).next_multiple_of(DATA_BLOCK as u128);
        if self.used as u128 + bytes * count as u128 > chip.usable_ub as u128 {
            return Err(self.overflow(chip, site, count, bytes));
        }
        for _ in 0..count {
            let local = Local {
                offset: self.used as u32,
                bytes: bytes as u32,
            };
            self.buffers.push(Buffer {
                local,
                state: State::Free,
                made_at: site,
                used_at: site,
            });
            self.used += bytes as usize;
        }
        Ok(())
    }

    #[cold]
    fn overflow(&self, chip: &Chip, site: Site, count: usize, bytes: u128) -> String {
        let (total, usable) = (self.used as u128 + bytes * count as u128, chip.usable_ub);
        let mut table = format!(
            "the buffers need {total} bytes, but a kernel may use {usable} of the unified buffer; \
             use smaller tiles or fewer buffers"
        );
        let alike = |a: &Buffer, b: &Buffer| {
            (a.made_at.line, a.local.bytes) == (b.made_at.line, b.local.bytes)
        };
        let rows = self.buffers.chunk_by(alike);
        let rows = rows.map(|row| (row.len(), row[0].local.bytes.into(), row[0].made_at));
        for (count, bytes, site) in rows.chain([(count, bytes, site)]) {
            let _ = write!(table, "\n  {count} x {bytes:>7} bytes at {site}");
        }
        table
    }

    #[inline(always)]
    fn queue(&mut self, id: u32) -> Checked<(&mut Queue, &mut [Buffer])> {
        let queue = self
            .queues
            .get_mut(id as usize)
            .ok_or("the queue has no buffers: initialise it first")?;
        let buffers = &mut self.buffers[queue.first..][..queue.count];
        Ok((queue, buffers))
    }

    /// Takes buffers in turn, as the hardware does.
    #[inline(always)]
    pub(super) fn alloc(&mut self, site: Site, id: u32) -> Checked<Local> {
        let (queue, buffers) = self.queue(id)?;
        let mut in_turn = (queue.cursor..queue.count).chain(0..queue.cursor);
        let Some(index) = in_turn.find(|&index| buffers[index].state == State::Free) else {
            return Err(exhausted(buffers));
        };
        queue.cursor = index + 1;
        Ok(buffers[index].set(State::Held, site))
    }

    #[inline(always)]
    pub(super) fn enque(&mut self, site: Site, id: u32, tensor: Local) -> Checked {
        self.enqueued += 1;
        let state = State::Enqueued(self.enqueued);
        let (queue, buffers) = self.queue(id)?;
        if queue.waiting >= queue.depth {
            let depth = queue.depth;
            return Err(format!(
                "the queue is full: its depth is {depth}; dequeue before the next enqueue"
            ));
        }
        held(buffers, tensor)?.set(state, site);
        queue.waiting += 1;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn deque(&mut self, site: Site, id: u32) -> Checked<Local> {
        let (queue, buffers) = self.queue(id)?;
        let oldest = buffers.iter_mut().min_by_key(|buffer| buffer.state);
        let oldest = oldest
            .filter(|_| queue.waiting > 0)
            .ok_or("the queue is empty; enqueue a tensor before this dequeue")?;
        queue.waiting -= 1;
        Ok(oldest.set(State::Held, site))
    }

    #[inline(always)]
    pub(super) fn free(&mut self, id: u32, tensor: Local) -> Checked {
        held(self.queue(id)?.1, tensor)?.state = State::Free;
        Ok(())
    }

    /// Ends a block, and leaves the pipe as new.
    #[inline(always)]
    pub(super) fn close(&mut self) -> Result<(), (Site, String)> {
        let left = self
            .buffers
            .iter()
            .find(|buffer| matches!(buffer.state, State::Enqueued(_)));
        let left = left.map(|buffer| buffer.used_at);
        self.queues.clear();
        self.buffers.clear();
        self.used = 0;
        let problem = "the tensor enqueued here is never dequeued; on a card its flag would stay set for the next kernel";
        left.map_or(Ok(()), |site| Err((site, problem.into())))
    }
}

impl Buffer {
    fn set(&mut self, state: State, site: Site) -> Local {
        (self.state, self.used_at) = (state, site);
        self.local
    }
}

#[inline(always)]
fn held(buffers: &mut [Buffer], tensor: Local) -> Checked<&mut Buffer> {
    let is_it =
        |buffer: &&mut Buffer| buffer.local.offset == tensor.offset && buffer.state == State::Held;
    let problem =
        "the tensor is not held from this queue: it is another's, or already enqueued or freed";
    Ok(buffers.iter_mut().find(is_it).ok_or(problem)?)
}

#[cold]
fn exhausted(buffers: &[Buffer]) -> String {
    let mut problem = format!(
        "the queue's {} buffers are all in use, so a card would wait here for ever; free a tensor \
         first, or give the queue more buffers",
        buffers.len()
    );
    for buffer in buffers {
        let state = if buffer.state == State::Held {
            "held"
        } else {
            "enqueued"
        };
        let _ = write!(problem, "\n  one is {state} since {}", buffer.used_at);
    }
    problem
}
