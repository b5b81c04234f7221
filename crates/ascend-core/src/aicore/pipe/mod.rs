//! `TPipe`, `TQue` and `TBuf`: the layout of a core's memories, and who holds each part of them.

mod layout;

use std::fmt::Write;

use super::local::UnifiedBuffer;
use super::order::Order;
use super::{Checked, DATA_BLOCK, Event, Local, Memory, Position, Site, Unit};
use crate::Chip;

/// The most buffers of one kernel.
const MAX_BUFFERS: usize = 64;

/// Its methods are inlined into the table, which keeps each line and result in registers.
#[derive(Default)]
pub(super) struct Pipe {
    queues: Vec<Queue>,
    buffers: Vec<Buffer>,
    /// The bytes of each memory that have been given out.
    used: [usize; Memory::ALL.len()],
    /// For each, whether buffers may take its reserved end.
    is_unreserved: [bool; Memory::ALL.len()],
    /// The number of tensors ever enqueued, which orders them.
    enqueued: u64,
}

struct Queue {
    position: Position,
    /// The flag that an enqueue sets, and the one that a free sets.
    events: [Event; 2],
    /// At 0 there is no order of arrival, and each buffer keeps its two flags for good.
    depth: u32,
    /// Whether its buffers count towards the position's limit.
    has_events: bool,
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
    /// The ids of its flags for the way forward, and for the way back.
    ids: [u32; 2],
    /// Whether it was freed, and the flag for the way back is still set.
    is_returning: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    /// With its place in the order of arrival.
    Enqueued(u64),
    Held,
    Free,
}

const FORWARD: usize = 0;
const BACK: usize = 1;

impl Position {
    /// Where its buffers lie.
    #[inline]
    pub const fn memory(self) -> Memory {
        match self {
            Self::VecIn | Self::VecOut | Self::VecInOut | Self::Co2 => Memory::Ub,
            Self::A1 | Self::B1 | Self::C1 => Memory::L1,
            Self::A2 => Memory::L0A,
            Self::B2 => Memory::L0B,
            Self::C2 => Memory::BiasTable,
            Self::Co1 => Memory::L0C,
            Self::Scales => Memory::Scales,
        }
    }

    /// A chip with no Fixpipe moves results, and converts ND to NZ, through its unified buffer.
    #[inline]
    fn events(self, chip: &Chip, nd2nz: bool) -> Checked<[Event; 2]> {
        let (from, to) = match self {
            Self::VecIn => (Unit::Mte2, Unit::Vector),
            Self::VecOut => (Unit::Vector, Unit::Mte3),
            Self::VecInOut => (Unit::Mte2, Unit::Mte3),
            Self::A1 | Self::B1 if nd2nz && !chip.has("Fixpipe") => (Unit::Mte3, Unit::Mte1),
            Self::A1 | Self::B1 | Self::C1 => (Unit::Mte2, Unit::Mte1),
            Self::A2 | Self::B2 | Self::C2 => (Unit::Mte1, Unit::Cube),
            Self::Scales => (Unit::Fix, Unit::Fix),
            Self::Co1 if chip.has("Fixpipe") => (Unit::Cube, Unit::Fix),
            Self::Co1 => (Unit::Cube, Unit::Vector),
            Self::Co2 if chip.has("Fixpipe") => {
                return Err(format!(
                    "the {} has no buffers at CO2; store results straight from CO1 (Fixpipe)",
                    chip.model()
                ));
            }
            Self::Co2 => (Unit::Vector, Unit::Mte3),
        };
        Ok([Event { from, to }, Event { from: to, to: from }])
    }
}

impl Queue {
    /// Sets a buffer's flag for one of the two ways.
    #[inline(always)]
    fn send(&self, order: &mut Order, buffer: &mut Buffer, way: usize) -> Checked {
        let event = self.events[way];
        if self.depth > 0 {
            buffer.ids[way] = order.reserve(event)?;
        }
        order.set(buffer.used_at, event, buffer.ids[way])
    }

    /// Waits for that flag.
    #[inline(always)]
    fn receive(&self, order: &mut Order, buffer: &Buffer, way: usize) -> Checked {
        let event = self.events[way];
        if self.depth > 0 {
            order.release(event, buffer.ids[way])?;
        }
        order.wait(event, buffer.ids[way])
    }

    /// Waits until the last use of a free buffer has ended.
    #[inline(always)]
    fn reclaim(&self, order: &mut Order, buffer: &mut Buffer) -> Checked {
        match std::mem::take(&mut buffer.is_returning) {
            true => self.receive(order, buffer, BACK),
            false => Ok(()),
        }
    }
}

/// Where a queue's buffers go.
#[derive(Clone, Copy)]
pub(super) enum Room {
    /// Where the pipe has this many bytes for each.
    Next(u64),
    /// The first is this tensor, and the others follow it.
    At(Local),
}

impl Pipe {
    #[inline(always)]
    pub(super) fn init_queue(
        &mut self,
        memory: &mut UnifiedBuffer,
        position: Position,
        nd2nz: bool,
        depth: u32,
        buffers: u64,
        room: Room,
    ) -> Checked<u32> {
        let chip = memory.chip;
        let events = position.events(chip, nd2nz)?;
        let neighbours = self
            .queues
            .iter()
            .filter(|queue| queue.position == position && queue.has_events);
        let taken: usize = neighbours.map(|queue| queue.count).sum();
        let limit = chip.pipe_events;
        if buffers == 0 {
            return Err("a queue needs at least one buffer".into());
        }
        if buffers > (limit - taken) as u64 {
            return Err(format!(
                "a queue of {buffers} buffers, with the {taken} that {position:?} already has, passes the \
                 limit of {limit} for one position; use fewer queues or buffers, or \
                 call `free_all_events` (FreeAllEvent) on a queue that is done"
            ));
        }
        let (first, count) = (self.buffers.len(), buffers as usize);
        match room {
            Room::Next(bytes) => {
                self.reserve(chip, memory.site, position.memory(), count, bytes)?
            }
            Room::At(first) => self.lay(memory.site, first, count)?,
        }
        if depth == 0 {
            for buffer in &mut self.buffers[first..] {
                let [forward, back] = events;
                buffer.ids = [memory.order.reserve(forward)?, memory.order.reserve(back)?];
                memory.order.set(memory.site, back, buffer.ids[BACK])?;
                buffer.is_returning = true;
            }
        }
        self.queues.push(Queue {
            position,
            events,
            depth,
            has_events: true,
            first,
            count,
            cursor: 0,
            waiting: 0,
        });
        Ok(self.queues.len() as u32 - 1)
    }

    #[inline(always)]
    pub(super) fn init_buffer(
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
    pub(super) fn used(&self, memory: Memory) -> usize {
        self.used[memory as usize]
    }

    #[inline(always)]
    fn reserve(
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
    fn lay(&mut self, site: Site, mut local: Local, count: usize) -> Checked {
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

    #[inline(always)]
    fn queue(&mut self, id: u32) -> Checked<(&mut Queue, &mut [Buffer])> {
        let queue = self
            .queues
            .get_mut(id as usize)
            .filter(|queue| queue.count > 0)
            .ok_or("the queue has no buffers: initialise it first, and again after a Reset")?;
        let buffers = &mut self.buffers[queue.first..][..queue.count];
        Ok((queue, buffers))
    }

    /// Takes buffers in turn, as the hardware does.
    #[inline(always)]
    pub(super) fn alloc(&mut self, memory: &mut UnifiedBuffer, id: u32) -> Checked<Local> {
        let (queue, buffers) = self.queue(id)?;
        let mut in_turn = (queue.cursor..queue.count).chain(0..queue.cursor);
        let Some(index) = in_turn.find(|&index| buffers[index].state == State::Free) else {
            return Err(exhausted(buffers));
        };
        queue.cursor = index + 1;
        queue.reclaim(&mut memory.order, &mut buffers[index])?;
        memory.renew(buffers[index].local);
        Ok(buffers[index].set(State::Held, memory.site))
    }

    #[inline(always)]
    pub(super) fn enque(&mut self, memory: &mut UnifiedBuffer, id: u32, tensor: Local) -> Checked {
        self.enqueued += 1;
        let state = State::Enqueued(self.enqueued);
        let (queue, buffers) = self.queue(id)?;
        if queue.depth > 0 && queue.waiting >= queue.depth {
            let depth = queue.depth;
            return Err(format!(
                "the queue is full: its depth is {depth}; dequeue before the next enqueue, or use a deeper queue"
            ));
        }
        let buffer = held(buffers, tensor)?;
        buffer.set(state, memory.site);
        queue.waiting += 1;
        queue.send(&mut memory.order, buffer, FORWARD)
    }

    /// At depth 0 it takes `tensor`, and otherwise the oldest.
    #[inline(always)]
    pub(super) fn deque(
        &mut self,
        memory: &mut UnifiedBuffer,
        id: u32,
        tensor: Local,
    ) -> Checked<Local> {
        let (queue, buffers) = self.queue(id)?;
        let buffer = match queue.depth {
            0 => buffers
                .iter_mut()
                .find(|buffer| buffer.local.offset == tensor.offset),
            _ => buffers.iter_mut().min_by_key(|buffer| buffer.state),
        };
        let buffer = buffer
            .filter(|buffer| matches!(buffer.state, State::Enqueued(_)))
            .ok_or("the queue is empty; enqueue a tensor before this dequeue")?;
        queue.waiting -= 1;
        queue.receive(&mut memory.order, buffer, FORWARD)?;
        Ok(buffer.set(State::Held, memory.site))
    }

    #[inline(always)]
    pub(super) fn free(&mut self, memory: &mut UnifiedBuffer, id: u32, tensor: Local) -> Checked {
        let (queue, buffers) = self.queue(id)?;
        let buffer = held(buffers, tensor)?;
        buffer.state = State::Free;
        // A drop in Rust has no line, and leaves no view of the tensor.
        if memory.site.line() > 0 {
            memory.release(buffer.set(State::Free, memory.site));
        }
        queue.send(&mut memory.order, buffer, BACK)?;
        buffer.is_returning = true;
        Ok(())
    }

    /// Gives a queue's flags back, so that its position can have other queues.
    pub(super) fn free_all_events(&mut self, order: &mut Order, id: u32) -> Checked {
        let (queue, buffers) = self.queue(id)?;
        for buffer in buffers {
            if let State::Enqueued(_) = buffer.state {
                return Err(format!(
                    "the tensor that was enqueued at {} still needs its flag; dequeue it first",
                    buffer.used_at
                ));
            }
            queue.reclaim(order, buffer)?;
        }
        queue.has_events = false;
        Ok(())
    }

    /// How many of a queue's buffers are enqueued, and how many are free.
    pub(super) fn census(&mut self, id: u32) -> Checked<[u32; 2]> {
        let (queue, buffers) = self.queue(id)?;
        let free = buffers.iter().filter(|buffer| buffer.state == State::Free);
        Ok([queue.waiting, free.count() as u32])
    }

    /// Ends a block, and leaves the pipe as new.
    #[inline(always)]
    pub(super) fn close(&mut self, order: &mut Order) -> Result<(), (Site, String)> {
        let mut left = None;
        for queue in self.queues.drain(..) {
            for buffer in &self.buffers[queue.first..][..queue.count] {
                if buffer.is_returning {
                    order.discard(queue.events[BACK], buffer.ids[BACK]);
                } else if let State::Enqueued(_) = buffer.state {
                    left.get_or_insert(buffer.used_at);
                }
            }
        }
        self.buffers.clear();
        (self.used, self.is_unreserved) = Default::default();
        let flags = order.close();
        let problem = "the tensor enqueued here is never dequeued; on a card its flag would stay set for the next kernel";
        left.map_or(flags, |site| Err((site, problem.into())))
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
    match buffers
        .iter_mut()
        .find(|buffer| buffer.local.offset == tensor.offset)
    {
        Some(buffer) if buffer.state == State::Held => Ok(buffer),
        other => Err(not_held(other.as_deref())),
    }
}

#[cold]
fn not_held(buffer: Option<&Buffer>) -> String {
    match buffer {
        None => "the tensor is not from this queue".into(),
        Some(buffer) if buffer.state == State::Free => "the tensor has already been freed".into(),
        Some(buffer) => format!(
            "the tensor that was enqueued at {} has not been dequeued",
            buffer.used_at
        ),
    }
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
