//! How streams end: on drop, or later if that could hang.

use std::panic::Location;
use std::sync::Arc;

use crate::Result;
use crate::device::Shared;
use crate::driver::drop_callbacks;
use crate::hazard::{Hold, Lane, Patience};
use crate::sync::{Mutex, lock};

/// A stream's lane, and the line that made the stream.
#[derive(Clone)]
pub(crate) struct Owned {
    pub(crate) lane: Arc<Lane>,
    pub(crate) made_at: &'static Location<'static>,
}

/// The streams that were dropped, and whose work has not been seen to finish.
#[derive(Default)]
pub(crate) struct Abandoned(Mutex<Vec<Owned>>);

/// What names a lane to its callbacks.
pub(super) fn key_of(lane: &Lane) -> usize {
    std::ptr::from_ref(lane).addr()
}

impl Shared {
    /// Ends a stream that has been dropped. It does not wait at a gate: on a path of errors, the code
    /// that would have opened it may never run.
    pub(crate) fn drop_stream(&self, stream: Owned) {
        let patience = match stream.lane.hold() {
            Some(Hold::Gate) => Patience::None,
            _ => Patience::Forever,
        };
        if !self.try_close(&stream, patience) {
            lock(&self.abandoned.0).push(stream);
        }
    }

    /// Ends the dropped streams whose work has finished. Returns whether none is left.
    pub(crate) fn close_abandoned(&self, patience: Patience) -> bool {
        let mut streams = std::mem::take(&mut *lock(&self.abandoned.0));
        streams.retain(|stream| !self.try_close(stream, patience));
        let mut abandoned = lock(&self.abandoned.0);
        abandoned.append(&mut streams);
        abandoned.is_empty()
    }

    /// Ends all streams of devices that are closing. One may wait behind a gate of another.
    pub(crate) fn close_all(devices: &mut [Self]) {
        /// Each failed call leaves an error behind, and a lost device fails them all.
        const MAX_FAILURES: usize = 3;

        for device in &mut *devices {
            let own = [device.default_stream.take(), device.follower.take()];
            lock(&device.abandoned.0).extend(own.into_iter().flatten());
        }
        let close = |patience| {
            let left = devices.iter().filter(|it| !it.close_abandoned(patience));
            left.count() == 0
        };
        let mut failures = 0;
        while failures < MAX_FAILURES && !close(Patience::None) {
            let opened = devices.iter().map(|it| it.pending.open_all(&it.context));
            match opened.collect::<Result<Vec<_>>>() {
                Ok(opened) if opened.contains(&true) => {}
                Ok(_) => failures += usize::from(!close(Patience::Forever)),
                Err(_) => failures += 1,
            }
        }
        for device in devices {
            for stream in std::mem::take(&mut *lock(&device.abandoned.0)) {
                device.tracker.vacate(&stream.lane);
                drop_callbacks(key_of(&stream.lane));
            }
        }
    }

    fn try_close(&self, Owned { lane, made_at }: &Owned, patience: Patience) -> bool {
        let closed = self.tracker.close(lane, patience, || {
            drop_callbacks(key_of(lane));
            self.probe.close(lane);
        });
        let is_closed = matches!(closed, Ok(Some(_)));
        let outcome: Result<()> = closed.and_then(|unreported| unreported.unwrap_or(Ok(())));
        self.context.defer(
            || format!("the stream of {} made at {made_at}", self.name),
            outcome,
        );
        is_closed
    }
}
