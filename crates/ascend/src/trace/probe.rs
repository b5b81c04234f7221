//! Where a device's calls meet the traces that are being taken of it.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;

use super::clock::Clock;
use super::label::Label;
use super::log::{Log, Place, Span};
use super::track::Track;
use crate::driver::RawStream;
use crate::hazard::Lane;
use crate::sync::{AtomicBool, Mutex, Ordering::Relaxed, lock};
use crate::{Device, Result, Stream};

#[derive(Default)]
pub(crate) struct Probe {
    /// Whether `active` has a value. It is all that a call looks at while nothing is traced.
    is_on: AtomicBool,
    active: Mutex<Option<Active>>,
}

struct Active {
    logs: Vec<Arc<Log>>,
    clock: Arc<Clock>,
    group: Arc<str>,
    /// By the index of the lane.
    tracks: BTreeMap<usize, Arc<Track>>,
    /// How many tracks there have been.
    opened: usize,
}

/// A call in which the host waits. It ends when this is dropped.
pub(crate) struct Blocking<'a>(&'a Probe, Option<Span>);

/// A call that queues a task. It ends when this is dropped.
pub(crate) struct Queuing<'a> {
    probe: &'a Probe,
    /// `None` if the call is not shown.
    span: Option<Span>,
    track: Arc<Track>,
}

impl Probe {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(super) fn attach(&self, device: &Device, log: &Arc<Log>) {
        let clock = Arc::new(Clock::new(device));
        let mut active = lock(&self.active);
        let active = active.get_or_insert_with(|| Active {
            logs: Vec::new(),
            clock,
            group: format!("{device:?}").into(),
            tracks: BTreeMap::new(),
            opened: 0,
        });
        active.logs.retain(|other| !Arc::ptr_eq(other, log));
        active.logs.push(log.clone());
        self.is_on.store(true, Relaxed);
    }

    /// Gives `log` no more calls, and waits for the times of its tasks, as [`Track::drain`] does.
    pub(super) fn detach(&self, log: &Arc<Log>, deadline: Instant) {
        if let Some(active) = &mut *lock(&self.active) {
            active.logs.retain(|other| !Arc::ptr_eq(other, log));
        }
        self.tracks().iter().for_each(|track| track.drain(deadline));
        let mut active = lock(&self.active);
        if let Some(ended) = active.take_if(|active| active.logs.is_empty()) {
            self.is_on.store(false, Relaxed);
            ended.tracks.values().for_each(|track| track.lane.watch(0));
        }
    }

    fn tracks(&self) -> Vec<Arc<Track>> {
        let active = lock(&self.active);
        let tracks = active.iter().flat_map(|active| active.tracks.values());
        tracks.cloned().collect()
    }

    pub(super) fn collect(&self, asks: bool) {
        self.tracks().iter().for_each(|it| _ = it.collect(asks));
    }

    /// Shows the caller's wait on its thread's track.
    #[inline]
    #[track_caller]
    pub(crate) fn blocking(&self, label: Label<'_>) -> Option<Blocking<'_>> {
        let line = Location::caller();
        self.is_on().then(|| self.begin_blocking(label, line))
    }

    #[cold]
    fn begin_blocking(&self, label: Label<'_>, line: &'static Location<'static>) -> Blocking<'_> {
        let active = lock(&self.active);
        let span = active.as_ref().map(|it| Span::begin(&it.logs, label, line));
        Blocking(self, span)
    }

    /// Starts to show a call that queues work on `stream`, whose waits are noted from now on.
    #[cold]
    pub(crate) fn queuing(
        &self,
        stream: &Stream,
        label: Label<'_>,
        line: &'static Location<'static>,
    ) -> Option<Queuing<'_>> {
        let mut active = lock(&self.active);
        let (active, lane) = (active.as_mut()?, stream.lane());
        let track = active.tracks.entry(lane.index).or_insert_with(|| {
            active.opened += 1;
            let name = format!("stream {} ({})", active.opened, stream.made_at());
            let place = Place::new(active.group.clone(), name);
            lane.watch(place.id);
            let tracker = stream.device().0.tracker.sibling();
            Arc::new(Track::new(
                place,
                lane.clone(),
                tracker,
                active.clock.clone(),
            ))
        });
        if let Label::Lent(_) = label {
            track.is_exposed.store(true, Relaxed);
        }
        let is_shown = !matches!(label, Label::Hidden);
        Some(Queuing {
            probe: self,
            span: is_shown.then(|| Span::begin(&active.logs, label, line)),
            track: track.clone(),
        })
    }

    /// Ends the track of a stream whose work has finished, before another stream gets its lane.
    pub(crate) fn close(&self, lane: &Lane) {
        let mut active = lock(&self.active);
        let track = active.as_mut().and_then(|it| it.tracks.remove(&lane.index));
        drop(active);
        if let Some(track) = track {
            lane.watch(0);
            track.collect(false);
        }
    }

    /// Gives up the events of tracing, if the program is close to needing them.
    #[cold]
    pub(crate) fn yield_events(&self) {
        let clock = lock(&self.active).as_ref().map(|it| it.clock.clone());
        if let Some(clock) = clock.filter(|clock| clock.is_in_the_way()) {
            self.collect(true);
            self.tracks().iter().for_each(|it| it.release_events());
            clock.release_events();
        }
    }
}

impl Drop for Blocking<'_> {
    #[cold]
    fn drop(&mut self) {
        self.1 = None;
        self.0.collect(false);
    }
}

impl Queuing<'_> {
    /// Lets `queue` queue the call's task. The caller has the lane's right to queue.
    pub(crate) fn time(
        this: Option<&Self>,
        raw: &RawStream,
        queue: &mut dyn FnMut(&RawStream) -> Result<()>,
    ) -> Result<()> {
        match this {
            Some(Self {
                probe,
                span: Some(span),
                track,
            }) => track.time(&span.0, raw, &|| probe.collect(true), queue),
            _ => queue(raw),
        }
    }
}
