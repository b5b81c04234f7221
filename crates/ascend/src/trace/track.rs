//! The timing of one stream's tasks, each between two events.
//!
//! Those events take room in the stream's ring and among the chip's events. Where there is none, the
//! host waits for a limited time, and then leaves tasks untimed: so tracing never hangs a program. A
//! mock may run a callback within a record or a query, so neither is made under a lock that others
//! wait for, but the lane's own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::clock::{Clock, Stamp};
use super::log::{Entry, Place, Task, now};
use crate::Result;
use crate::driver::{RawStream, is_in_callback};
use crate::hazard::{Lane, Tracker};
use crate::sync::{AtomicBool, AtomicU64, Mutex, Ordering::Relaxed, lock};

/// The most timed tasks that may be held up by a gate or a callback. The program may count on room
/// for 2,000 tasks there before it opens the gate, and the smallest ring has 2,013 entries.
const MAX_HELD: usize = 5;
/// How long the host waits for room to time a task, on a stream that may be held up and on another.
const HELD_PATIENCE: Duration = Duration::from_millis(50);
const FREE_PATIENCE: Duration = Duration::from_secs(5);
/// After a wait in vain there is none for so many times as long, or a loop around a gate would crawl.
const BACK_OFF: u32 = 20;

/// A task whose times have not been read.
struct Pending {
    stamps: [Stamp; 2],
    entry: Entry,
    number: u64,
    queued: u64,
    is_held: bool,
}

pub(super) struct Track {
    pub(super) place: Arc<Place>,
    pub(super) lane: Arc<Lane>,
    tracker: Tracker,
    clock: Arc<Clock>,
    pending: Mutex<VecDeque<Pending>>,
    /// Held by the one thread that reads times. Nobody waits for it.
    reading: Mutex<()>,
    /// The number of the last task that was seen to have ended.
    reached: AtomicU64,
    /// The time before which the host does not wait for room.
    waits_from: AtomicU64,
    /// Whether other code has had the stream, and so may be capturing it.
    pub(super) is_exposed: AtomicBool,
}

impl Track {
    pub(super) fn new(
        place: Arc<Place>,
        lane: Arc<Lane>,
        tracker: Tracker,
        clock: Arc<Clock>,
    ) -> Self {
        Self {
            place,
            lane,
            tracker,
            clock,
            pending: Mutex::default(),
            reading: Mutex::default(),
            reached: AtomicU64::new(0),
            waits_from: AtomicU64::new(0),
            is_exposed: AtomicBool::new(false),
        }
    }

    /// Lets `queue` queue the task of `entry`, and times it if there is room. The caller has the
    /// lane's right to queue. `make_room` reads the times of all streams.
    pub(super) fn time(
        &self,
        entry: &Entry,
        raw: &RawStream,
        make_room: &dyn Fn(),
        queue: &mut dyn FnMut(&RawStream) -> Result<()>,
    ) -> Result<()> {
        let waits = self.lane.take_waits();
        if !entry.is_kept() {
            return queue(raw);
        }
        let (stamps, queued) = (self.stamps(make_room), now());
        let stamps = stamps.filter(|[start, _]| self.record(raw, start));
        queue(raw)?;
        let stamps = stamps.filter(|[_, end]| self.record(raw, end));
        let task = Task {
            stream: self.place.clone(),
            number: self.lane.end() + 1,
            waits,
            ran: None,
        };
        entry.amend(|record| record.task = Some(task.clone()));
        let is_held = self.is_held();
        lock(&self.pending).extend(stamps.map(|stamps| Pending {
            stamps,
            entry: entry.clone(),
            number: task.number,
            queued,
            is_held,
        }));
        Ok(())
    }

    fn is_held(&self) -> bool {
        self.lane.is_held_after(self.reached.load(Relaxed))
    }

    fn stamps(&self, make_room: &dyn Fn()) -> Option<[Stamp; 2]> {
        let take = || {
            let pending = lock(&self.pending);
            let held = pending.iter().rev().take_while(|it| it.is_held).count();
            drop(pending);
            let start = (held < MAX_HELD || !self.is_held()).then(|| self.clock.stamp())??;
            match self.clock.stamp() {
                Some(end) => return Some([start, end]),
                None => self.clock.put_back(start),
            }
            None
        };
        take().or_else(|| {
            let may_wait = now() >= self.waits_from.load(Relaxed) && !self.clock.has_no_share();
            let patience = match (may_wait, self.is_held()) {
                (false, _) => Duration::ZERO,
                (true, true) => HELD_PATIENCE,
                (true, false) => FREE_PATIENCE,
            };
            let attempt = || {
                make_room();
                // With none to come back, as on a lost device, no wait can help.
                let is_last = self.clock.has_none_out();
                Some(take()).filter(|stamps| stamps.is_some() || is_last)
            };
            let stamps = retry(patience, attempt).flatten();
            if stamps.is_none() {
                let later = now() + (BACK_OFF * patience).as_nanos() as u64;
                self.waits_from.fetch_max(later, Relaxed);
            }
            stamps
        })
    }

    fn record(&self, raw: &RawStream, stamp: &Stamp) -> bool {
        // An event in a capture is never reached, and asking about it breaks the capture.
        let is_exposed = self.is_exposed.load(Relaxed) || raw.is_adopted();
        let is_captured = is_exposed && self.heed(raw.is_captured()) == Some(true);
        !is_captured && self.heed(raw.record_again(&stamp.event)).is_some()
    }

    /// A failure costs a task its times, and nothing else. But CANN may tell of a fault at any call,
    /// and then never again.
    fn heed<T>(&self, result: Result<T>) -> Option<T> {
        let pass_on = |error| drop(self.tracker.take_in(&self.lane, error));
        result.map_err(pass_on).ok()
    }

    /// Reads the times of the tasks that the host has waited for, and if `asks`, of the others that
    /// have ended. Does not block. Returns whether none is left.
    pub(super) fn collect(&self, asks: bool) -> bool {
        let (Ok(_reading), false) = (self.reading.try_lock(), is_in_callback()) else {
            return false;
        };
        loop {
            let Some(task) = lock(&self.pending).pop_front() else {
                return true;
            };
            // A callback that runs too early, on this thread, could wait for this thread.
            let may_ask = asks && !(task.is_held && self.clock.asking_is_demand);
            let is_over = self.lane.has_finished(task.number);
            let [start, end] = task.stamps.each_ref().map(|stamp| &stamp.event);
            let is_complete = match is_over || may_ask {
                true => self.heed(
                    end.is_complete()
                        .and_then(|it| Ok(it && start.is_complete()?)),
                ),
                false => Some(false),
            };
            match is_complete {
                Some(false) if !is_over => {
                    lock(&self.pending).push_front(task);
                    return false;
                }
                Some(true) => {
                    self.reached.store(task.number, Relaxed);
                    let ran = self.heed(self.clock.read(task.stamps, task.queued));
                    (task.entry).amend(|record| record.task.iter_mut().for_each(|it| it.ran = ran));
                }
                // The stream was aborted, or the device has stopped.
                _ => {}
            }
        }
    }

    /// Blocks until the times of the tasks so far are read. Once the stream may be held up, it gives
    /// up at `deadline`.
    pub(super) fn drain(&self, deadline: Instant) {
        let last = self.lane.end();
        retry(Duration::MAX, || {
            let is_done = self.collect(true) || self.reached.load(Relaxed) >= last;
            let next = lock(&self.pending)
                .front()
                .map(|it| (it.number, it.is_held));
            let gives_up =
                |(number, is_held)| number > last || is_held && Instant::now() > deadline;
            (is_done || next.is_some_and(gives_up)).then_some(())
        });
    }

    /// Leaves the pending tasks untimed, which frees their events.
    pub(super) fn release_events(&self) {
        lock(&self.pending).clear();
    }
}

/// Tries until there is an answer or `patience` has passed, and at least once.
pub(super) fn retry<T>(patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let since = Instant::now();
    loop {
        match (attempt(), since.elapsed()) {
            (None, waited) if waited < patience => match waited.as_micros() {
                ..200 => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(50)),
            },
            (answer, _) => return answer,
        }
    }
}
