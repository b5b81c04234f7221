//! A device's time: the events that take it, and its translation to the host's.

use std::sync::Arc;

use ascend_core::{Chip, Order};

use super::log::now;
use crate::driver::{Context, RawEvent, RawStream};
use crate::sync::{Mutex, lock};
use crate::{Device, Result};

/// The most events that tracing has on one device.
const MAX_EVENTS: usize = 8192;
/// So many of the chip's events are always left free, for those that the SDK takes by itself.
const RESERVE: usize = 256;

/// A timed event that counts against the share of tracing.
pub(super) struct Stamp {
    pub(super) event: RawEvent,
    _share: Arc<()>,
}

pub(super) struct Clock {
    context: Arc<Context>,
    max_events: usize,
    /// Whether asking about an event makes this thread run tasks that nothing else would run yet.
    pub(super) asking_is_demand: bool,
    /// Each stamp holds a clone.
    shares: Arc<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    spare: Vec<Stamp>,
    /// The last stamp that was read, and its time on the host. CANN gives only differences, in an
    /// `f32`, so each time is taken from a near one.
    known: Option<(Stamp, f64)>,
}

impl Clock {
    pub(super) fn new(device: &Device) -> Self {
        let mock = device.as_mock();
        let clock = Self {
            context: device.0.context.clone(),
            max_events: device.chip().unwrap_or(Chip::ASCEND_310P).max_events,
            asking_is_demand: mock.is_some_and(|it| it.0.config().order == Order::OnDemand),
            shares: Arc::default(),
            state: Mutex::default(),
        };
        let known = clock.calibrate();
        lock(&clock.state).known = known;
        clock
    }

    /// Watches a few events pass on an empty stream, and keeps the one that was seen soonest.
    fn calibrate(&self) -> Option<(Stamp, f64)> {
        let stream = RawStream::new(&self.context, 0).ok()?;
        let watch = |_| {
            let (stamp, before) = (self.stamp()?, now());
            stream.record_again(&stamp.event).ok()?;
            stamp.event.synchronize(None).ok()?;
            let after = now();
            Some((after - before, stamp, after as f64))
        };
        let best = (0..5).filter_map(watch).min_by_key(|(delay, ..)| *delay);
        best.map(|(_, stamp, time)| (stamp, time))
    }

    fn stamps(&self) -> usize {
        Arc::strong_count(&self.shares) - 1
    }

    /// The events that the program could still take, were there no tracing.
    fn unused_events(&self) -> usize {
        (self.max_events).saturating_sub(RESERVE + self.context.events_in_use())
    }

    /// The most stamps that there may be now.
    fn share(&self) -> usize {
        MAX_EVENTS.min(self.unused_events() / 4)
    }

    /// Whether no task could be timed, even if all others had ended.
    pub(super) fn has_no_share(&self) -> bool {
        self.share() < 3
    }

    /// Whether no task has a stamp.
    pub(super) fn has_none_out(&self) -> bool {
        let state = lock(&self.state);
        self.stamps() == state.spare.len() + usize::from(state.known.is_some())
    }

    /// `None` if tracing has its share.
    pub(super) fn stamp(&self) -> Option<Stamp> {
        let mut state = lock(&self.state);
        state.spare.pop().or_else(|| {
            let _share = self.shares.clone();
            let has_room = self.stamps() <= self.share();
            let event = has_room.then(|| RawEvent::unpooled(&self.context).ok())??;
            Some(Stamp { event, _share })
        })
    }

    pub(super) fn put_back(&self, stamp: Stamp) {
        lock(&self.state).spare.push(stamp);
    }

    /// Whether the program is close to needing the events that tracing has.
    pub(super) fn is_in_the_way(&self) -> bool {
        self.stamps() > self.unused_events()
    }

    pub(super) fn release_events(&self) {
        *lock(&self.state) = State::default();
    }

    /// The host's times of two stamps that have been reached, and were recorded after `queued`.
    pub(super) fn read(&self, [start, end]: [Stamp; 2], queued: u64) -> Result<[u64; 2]> {
        let (state, queued) = (&mut *lock(&self.state), queued as f64);
        let duration = nanoseconds(&start, &end)?.max(0.0);
        let began = match &state.known {
            Some((stamp, time)) => time + nanoseconds(stamp, &start)?,
            None => queued,
        };
        // The two clocks drift, which shows as work that ends in the future or starts too early.
        let began = began.min(now() as f64 - duration).max(queued);
        let older = state.known.replace((end, began + duration));
        state.spare.extend(older.map(|(stamp, _)| stamp));
        state.spare.push(start);
        Ok([began, began + duration].map(|time| time as u64))
    }
}

fn nanoseconds(from: &Stamp, to: &Stamp) -> Result<f64> {
    // CANN has an error code for two events in the wrong order.
    let backwards = |_| from.event.milliseconds_since(&to.event).map(|time| -time);
    let time = to.event.milliseconds_since(&from.event).or_else(backwards);
    time.map(|milliseconds| f64::from(milliseconds) * 1e6)
}
