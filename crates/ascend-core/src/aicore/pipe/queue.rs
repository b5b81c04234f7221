//! The way of a buffer through its queue, and the flags that go with it.

use std::fmt::Write;

use super::{BACK, Buffer, FORWARD, Pipe, Queue, State};
use crate::aicore::local::UnifiedBuffer;
use crate::aicore::order::Order;
use crate::aicore::{Checked, Local, Site};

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

impl Pipe {
    #[inline(always)]
    pub(super) fn queue(&mut self, id: u32) -> Checked<(&mut Queue, &mut [Buffer])> {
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
    pub(in crate::aicore) fn alloc(
        &mut self,
        memory: &mut UnifiedBuffer,
        id: u32,
    ) -> Checked<Local> {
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
    pub(in crate::aicore) fn enque(
        &mut self,
        memory: &mut UnifiedBuffer,
        id: u32,
        tensor: Local,
    ) -> Checked {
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
    pub(in crate::aicore) fn deque(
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
    pub(in crate::aicore) fn free(
        &mut self,
        memory: &mut UnifiedBuffer,
        id: u32,
        tensor: Local,
    ) -> Checked {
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
    pub(in crate::aicore) fn free_all_events(&mut self, order: &mut Order, id: u32) -> Checked {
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
    pub(in crate::aicore) fn census(&mut self, id: u32) -> Checked<[u32; 2]> {
        let (queue, buffers) = self.queue(id)?;
        let free = buffers.iter().filter(|buffer| buffer.state == State::Free);
        Ok([queue.waiting, free.count() as u32])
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
