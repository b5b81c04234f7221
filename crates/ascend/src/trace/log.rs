//! What a trace keeps in memory: a record of each call, filled in as its times become known.

use std::panic::Location;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use smallvec::SmallVec;

use super::label::{Label, Title, shortened};
use crate::sync::{AtomicU64, Mutex, Ordering, lock};

/// The most records in one log.
pub(super) const MAX_RECORDS: usize = 500_000;

/// The host's time, in nanoseconds.
pub(super) fn now() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}

/// A thread or a stream.
pub(super) struct Place {
    /// Unique in the process, and not 0.
    pub(super) id: u64,
    /// "host", or a device.
    pub(super) group: Arc<str>,
    pub(super) name: String,
}

impl Place {
    pub(super) fn new(group: Arc<str>, name: String) -> Arc<Self> {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let id = LAST.fetch_add(1, Ordering::Relaxed) + 1;
        Arc::new(Self { id, group, name })
    }

    fn of_this_thread() -> Arc<Self> {
        fn new() -> Arc<Place> {
            let name = shortened(std::thread::current().name().unwrap_or("thread"));
            Place::new("host".into(), name)
        }
        thread_local!(static PLACE: Arc<Place> = new());
        // The destructor of another thread-local may make calls.
        PLACE.try_with(Arc::clone).unwrap_or_else(|_| new())
    }
}

/// A call of the host, or a range.
#[derive(Clone)]
pub(super) struct Record {
    pub(super) title: Title,
    pub(super) thread: Arc<Place>,
    pub(super) line: &'static Location<'static>,
    pub(super) start: u64,
    pub(super) end: Option<u64>,
    pub(super) task: Option<Task>,
}

/// The work that a call has queued.
#[derive(Clone)]
pub(super) struct Task {
    pub(super) stream: Arc<Place>,
    /// Its number in the stream's lane.
    pub(super) number: u64,
    /// The waits just before it, each for a place's work up to a number.
    pub(super) waits: Vec<(u64, u64)>,
    /// Its start and its end, by the host's clock.
    pub(super) ran: Option<[u64; 2]>,
}

/// All that a log held.
pub(super) struct Contents {
    pub(super) start: u64,
    pub(super) end: u64,
    /// Those of one thread are in the order of their starts.
    pub(super) records: Vec<Record>,
    pub(super) left_out: u64,
}

/// It takes nothing more once its contents are gone. No other lock is taken under its own.
pub(super) struct Log(Mutex<Option<Contents>>);

impl Log {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Some(Contents {
            start: now(),
            end: 0,
            records: Vec::new(),
            left_out: 0,
        })))
    }

    fn add(&self, record: &Record) -> Option<usize> {
        let mut contents = lock(&self.0);
        let contents = contents.as_mut()?;
        if contents.records.len() == MAX_RECORDS {
            contents.left_out += 1;
            return None;
        }
        contents.records.push(record.clone());
        Some(contents.records.len() - 1)
    }

    pub(super) fn take(&self) -> Option<Contents> {
        let contents = lock(&self.0).take()?;
        let end = now();
        Some(Contents { end, ..contents })
    }
}

/// Where the copies of one record are: one in each log that had room.
#[derive(Clone, Default)]
pub(super) struct Entry(SmallVec<[(Arc<Log>, usize); 1]>);

impl Entry {
    pub(super) fn is_kept(&self) -> bool {
        !self.0.is_empty()
    }

    pub(super) fn amend(&self, amend: impl Fn(&mut Record)) {
        for (log, index) in &self.0 {
            if let Some(contents) = &mut *lock(&log.0) {
                amend(&mut contents.records[*index]);
            }
        }
    }
}

/// A record that ends when this is dropped.
pub(super) struct Span(pub(super) Entry);

impl Span {
    pub(super) fn begin(
        logs: &[Arc<Log>],
        label: Label<'_>,
        line: &'static Location<'static>,
    ) -> Self {
        let Some(title) = label.title() else {
            return Self(Entry::default());
        };
        let record = Record {
            title,
            thread: Place::of_this_thread(),
            line,
            start: now(),
            end: None,
            task: None,
        };
        let add = |log: &Arc<Log>| Some((log.clone(), log.add(&record)?));
        Self(Entry(logs.iter().filter_map(add).collect()))
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let end = Some(now());
        self.0.amend(|record| record.end = end);
    }
}
