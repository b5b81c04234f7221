//! Streams: in-order queues of tasks.

mod diversion;
mod state;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::context::Failure;
use crate::device::Share;
use crate::model::Diversion;
use crate::scheduler::{Point, Queue};
use crate::sync::lock;
use crate::task::Entry;
use crate::{Context, Device, Error, Fault, FaultKind, Order, Origin, Result, Task, pool};
pub(crate) use state::StreamState;

/// A queue of tasks that run in order, beside the host and beside other streams.
pub struct Stream {
    queue: Arc<Queue<Entry>>,
    context: usize,
    has_failure_mode: AtomicBool,
    aborting: Mutex<()>,
    is_diverted: AtomicBool,
    diversion: Mutex<Option<Diversion>>,
    _share: Option<Share>,
}

impl Stream {
    /// The lowest priority. The highest is 0.
    pub const LEAST_PRIORITY: u32 = 7;

    pub(crate) fn new(context: &Context, priority: u32) -> Result<Self> {
        let device = context.device();
        let share = device.streams.take(1);
        let share = share.ok_or(Error::OutOfStreams(device.streams.limit))?;
        // CANN takes any number, and brings it into range.
        let priority = priority.min(Self::LEAST_PRIORITY);
        Ok(Self::with(
            device,
            context.id(),
            context.failure.clone(),
            priority,
            Some(share),
        ))
    }

    /// A stream of the runtime's own, in no context.
    pub(crate) fn control(device: &Arc<Device>) -> Self {
        Self::with(device, 0, Arc::default(), 0, None)
    }

    fn with(
        device: &Arc<Device>,
        context: usize,
        failure: Arc<Failure>,
        priority: u32,
        share: Option<Share>,
    ) -> Self {
        let (config, state) = (device.config(), StreamState::new(device, failure, priority));
        let priority = (config.order == Order::Concurrent).then_some(priority);
        let queue = Arc::new(Queue::new(
            pool::global(),
            config.chip.stream_depth,
            priority,
            state,
        ));
        lock(&device.queues).push(queue.clone());
        Self {
            queue,
            context,
            has_failure_mode: AtomicBool::new(false),
            aborting: Mutex::new(()),
            is_diverted: AtomicBool::new(false),
            diversion: Mutex::new(None),
            _share: share,
        }
    }

    /// The device that this stream is on.
    #[inline]
    pub fn device(&self) -> &Arc<Device> {
        &self.queue.shared.device
    }

    /// Fails unless this stream's context is current, which every call that queues work demands.
    #[inline]
    pub fn check_context(&self) -> Result<()> {
        crate::engine::refuse_in_callback()?;
        match Context::current_id() {
            current if current == self.context => self.check_running(),
            current => Err(Context::get(current).err().unwrap_or(Error::WrongContext)),
        }
    }

    #[inline]
    fn check_running(&self) -> Result<()> {
        let stopped_by = self.queue.shared.failure.stopped_by.get();
        stopped_by.map_or(Ok(()), |fault| Err(fault.clone().into()))
    }

    /// Queues a task. Blocks only while the ring is full.
    #[inline]
    pub fn submit(&self, task: Task) -> Result<()> {
        self.place(task).map(drop)
    }

    /// As [`Stream::submit`], and gives the task's position.
    #[inline]
    pub(crate) fn place(&self, task: Task) -> Result<u64> {
        self.check_context()?;
        match self.is_diverted.load(Relaxed) {
            false => self.queue_task(task),
            true => self.store(task),
        }
    }

    #[inline]
    pub(crate) fn queue_task(&self, task: Task) -> Result<u64> {
        let device = self.device();
        let (entry, entries) = Entry::encode(task, Origin::take(), device)?;
        let (kind, serial, held) = (entry.kind(), entry.serial, entry.held());
        let wait = |position| _ = device.wait(&self.point(position), None);
        let position = self.queue.submit(entry, entries, wait);
        tracing::trace!(
            stream = self.queue.shared.id,
            position,
            serial,
            ?kind,
            "queued"
        );
        if let Some(held) = held {
            held.note_queued(&self.point(position));
        }
        device.meanwhile();
        Ok(position)
    }

    /// Waits for the tasks queued so far, and leaves any fault for [`Stream::synchronize`].
    pub fn drain(&self) {
        self.device().wait(&self.end(), None);
        self.queue.reclaim();
    }

    /// Waits for the tasks queued so far. If one failed since the last call, reports that, once;
    /// the tasks after it have still run, unless the context stops on failure.
    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<()> {
        crate::engine::refuse_in_callback()?;
        self.refuse_if_captured("be synchronised")?;
        let state = &self.queue.shared;
        let aborts = state.aborts.load(Relaxed);
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        if !self.device().wait(&self.end(), deadline) {
            return Err(Error::StreamTimeout);
        }
        self.queue.reclaim();
        if state.aborts.load(Relaxed) != aborts {
            return Err(Fault::new(FaultKind::Aborted, "the stream was aborted").into());
        }
        if state.device.plants.is_lost() {
            return Err(Error::DeviceLost);
        }
        state
            .take_fault()
            .map_or_else(|| self.check_running(), |fault| Err(fault.into()))
    }

    /// Whether the tasks queued so far have finished.
    pub fn is_idle(&self) -> bool {
        self.device().poll(&self.end())
    }

    /// Sets what a fault does, once for each stream. Stopping spreads to the whole context.
    pub fn set_failure_mode(&self, stops: bool) -> Result<()> {
        self.check_context()?;
        if self.has_failure_mode.swap(true, Relaxed) {
            return Err(Error::Invalid(
                "a stream's failure mode can be set only once".into(),
            ));
        }
        self.queue.shared.failure.stops.fetch_or(stops, Relaxed);
        Ok(())
    }

    /// Stops the running task and drops the queued ones. Those who wait for the stream get an error.
    pub fn abort(&self) -> Result<()> {
        crate::engine::refuse_in_callback()?;
        let (state, chip) = (&self.queue.shared, self.device().config().chip);
        chip.require(chip.has_stream_abort, "abort a stream")?;
        self.refuse_if_bound("be aborted", Error::Unsupported)?;
        let _aborting = lock(&self.aborting);
        state.aborts.fetch_add(1, Relaxed);
        state.is_aborting.store(true, Relaxed);
        self.drain();
        state.is_aborting.store(false, Relaxed);
        // Its job may still be parked at what a dropped task waited for.
        self.queue.prod();
        Ok(())
    }

    /// Has a maintenance task take the stream off the device, once all before it have finished.
    pub(crate) fn end_of_life(&self) {
        // The task is always legal, and needs no context.
        let _ = self.queue_task(Task::maintenance());
        self.drain();
        let state = &self.queue.shared;
        state.device.audit.note_ended(state, self.queue.end());
    }

    /// The point after the tasks queued so far.
    pub(crate) fn end(&self) -> Point<Entry> {
        self.point(self.queue.end())
    }

    pub(crate) fn point(&self, position: u64) -> Point<Entry> {
        let queue = self.queue.clone();
        Point { queue, position }
    }
}
