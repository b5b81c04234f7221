//! `TPipe`, `TQue` and `TBuf`: the layout of a core's memories, and who holds each part of them.

mod layout;
mod position;
mod queue;
mod room;

pub use position::Position;

use super::local::UnifiedBuffer;
use super::order::Order;
use super::{Checked, Event, Local, Memory, Site};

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
