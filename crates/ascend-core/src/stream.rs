//! Streams: in-order queues of tasks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::device::Share;
use crate::scheduler::{Point, Queue};
use crate::sync::lock;
use crate::task::Entry;
use crate::{Chip, Context, Device, Error, Fault, Origin, Result, Task, pool};

/// A queue of tasks that run in order, beside the host and beside other streams.
pub struct Stream {
    queue: Arc<Queue<Entry>>,
    context: usize,
    device: Arc<Device>,
    _share: Share,
}

/// What a stream's tasks see of it.
pub(crate) struct StreamState {
    pub(crate) chip: &'static Chip,
    has_fault: AtomicBool,
    fault: Mutex<Option<Fault>>,
}

impl StreamState {
    /// Keeps the first fault until the host asks: later ones often only follow from it.
    pub(crate) fn report(&self, fault: Fault) {
        let mut kept = lock(&self.fault);
        kept.get_or_insert(fault);
        self.has_fault.store(true, Ordering::Relaxed);
    }

    fn take_fault(&self) -> Option<Fault> {
        if !self.has_fault.load(Ordering::Relaxed) {
            return None;
        }
        let mut kept = lock(&self.fault);
        self.has_fault.store(false, Ordering::Relaxed);
        kept.take()
    }
}

impl Stream {
    pub(crate) fn new(context: &Context) -> Result<Self> {
        let device = context.device().clone();
        let share = device.streams.take(1);
        let share = share.ok_or(Error::OutOfStreams(device.streams.limit))?;
        let config = device.config();
        let state = StreamState {
            chip: config.chip,
            has_fault: AtomicBool::new(false),
            fault: Mutex::new(None),
        };
        let depth = config.chip.stream_depth;
        Ok(Self {
            queue: Arc::new(Queue::new(pool::global(), depth, config.on_demand, state)),
            context: context.id(),
            device,
            _share: share,
        })
    }

    /// The device that this stream is on.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Fails unless this stream's context is current, which every call that queues work demands.
    #[inline]
    pub fn check_context(&self) -> Result<()> {
        match Context::current_id() {
            current if current == self.context => Ok(()),
            current => Err(Context::get(current).err().unwrap_or(Error::WrongContext)),
        }
    }

    /// Queues a task. Blocks only while the ring is full.
    #[inline]
    pub fn submit(&self, task: Task) -> Result<()> {
        self.check_context()?;
        let origin = Origin::take();
        self.queue.submit(Entry { task, origin });
        Ok(())
    }

    /// Waits for the tasks queued so far, and leaves any fault for [`Stream::synchronize`].
    pub fn drain(&self) {
        self.queue.wait_for(self.queue.end());
        self.queue.reclaim();
    }

    /// Waits for the tasks queued so far. If one failed since the last call, reports that, once.
    /// The tasks after it have still run.
    pub fn synchronize(&self) -> Result<()> {
        self.drain();
        let fault = self.queue.shared.take_fault();
        fault.map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// Whether the tasks queued so far have finished.
    pub fn is_idle(&self) -> bool {
        self.queue.poll(self.queue.end())
    }

    /// The point after the tasks queued so far.
    pub(crate) fn end(&self) -> Point<Entry> {
        Point {
            queue: self.queue.clone(),
            position: self.queue.end(),
        }
    }
}
