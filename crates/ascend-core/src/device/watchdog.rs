//! Ends the waits that would hang a card: those past their timeout, and those that form a cycle.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Device;
use crate::scheduler::{Point, Queue};
use crate::task::Entry;
use crate::{Fault, FaultKind, pool};

/// A cycle must stand for this long, since another host thread could still break it.
const GRACE: Duration = Duration::from_millis(100);

/// What a stream's next task is waiting for.
pub(crate) struct Waiting {
    /// Such as "notify 3".
    pub(crate) what: String,
    /// The queued tasks that would end the wait.
    pub(crate) providers: Vec<Point<Entry>>,
    /// Whether any kernel or copy might end it too.
    pub(crate) is_on_memory: bool,
    pub(crate) has_timed_out: bool,
}

/// Streams, each with a position.
type Places = Vec<(u32, u64)>;

struct Stalled {
    queue: Arc<Queue<Entry>>,
    position: u64,
    waiting: Waiting,
    /// The line that queued the wait, as the end of a sentence.
    origin: String,
    is_for_event: bool,
}

#[derive(Default)]
pub(crate) struct Watchdog {
    /// The unfinished waits for notifies and values. Events alone cannot form a cycle.
    pub(crate) gates: AtomicUsize,
    /// When it last looked, and the streams and positions that were stuck then.
    last: Mutex<Option<(Instant, Places)>>,
}

impl Watchdog {
    /// Called again and again by the host threads that wait.
    pub(super) fn look(&self, device: &Device) {
        if self.gates.load(Relaxed) == 0 {
            return;
        }
        let Ok(mut last) = self.last.try_lock() else {
            return;
        };
        if last.as_ref().is_some_and(|(at, _)| at.elapsed() < GRACE) {
            return;
        }
        device.memory_gate.turn(pool::global());
        let stuck = stuck_streams(device);
        let places: Vec<_> = stuck
            .iter()
            .map(|(&id, stalled)| (id, stalled.position))
            .collect();
        if let Some((_, before)) = last.replace((Instant::now(), places.clone()))
            && places.iter().all(|place| before.contains(place))
        {
            break_cycle(&stuck);
        }
    }
}

/// The streams that wait only for each other. Fails the waits that have timed out on the way.
fn stuck_streams(device: &Device) -> BTreeMap<u32, Stalled> {
    let queues = device.busy_queues();
    let mut stuck = BTreeMap::new();
    for queue in &queues {
        let look = |entry: &Entry, position| {
            Some(Stalled {
                waiting: entry.waiting(&queue.shared)?,
                queue: queue.clone(),
                position,
                origin: entry
                    .origin
                    .map(|at| format!(" (queued at {at})"))
                    .unwrap_or_default(),
                is_for_event: entry.waits_for().is_some(),
            })
        };
        match queue.peek(look).flatten() {
            Some(stalled) if stalled.waiting.has_timed_out => {
                let message = format!("the wait for {} timed out", stalled.waiting.what);
                fail([&stalled].into_iter(), &message);
            }
            Some(stalled) => drop(stuck.insert(queue.shared.id, stalled)),
            None => {}
        }
    }
    // A wait with no provider is not stuck: the host may yet queue one.
    loop {
        let is_stuck = |Stalled { waiting, .. }: &Stalled| {
            let held_up = |point: &Point<Entry>| stuck.contains_key(&point.queue.shared.id);
            !waiting.providers.is_empty()
                && waiting.providers.iter().all(held_up)
                && (!waiting.is_on_memory || stuck.len() == queues.len())
        };
        match stuck.iter().find(|(_, stalled)| !is_stuck(stalled)) {
            Some((&id, _)) => drop(stuck.remove(&id)),
            None => return stuck,
        }
    }
}

/// Follows the providers until a stream comes up again, and fails the waits of that cycle.
fn break_cycle(stuck: &BTreeMap<u32, Stalled>) {
    let provider = |id: &u32| stuck[id].waiting.providers[0].queue.shared.id;
    let mut walk = std::iter::successors(stuck.keys().next().copied(), |id| Some(provider(id)));
    let Some(first) = walk.nth(stuck.len()) else {
        return;
    };
    let cycle: Vec<_> = [first]
        .into_iter()
        .chain(walk.take_while(|id| *id != first))
        .collect();

    let mut message = String::from("deadlock: these waits form a cycle, and would hang a card");
    for id in &cycle {
        let Stalled {
            waiting, origin, ..
        } = &stuck[id];
        let (what, next) = (&waiting.what, provider(id));
        let _ = write!(
            message,
            "\n  stream {id} waits for {what}{origin}, which comes after the wait of stream {next}"
        );
    }
    let gates = cycle
        .iter()
        .map(|id| &stuck[id])
        .filter(|stalled| !stalled.is_for_event);
    fail(gates, &message);
}

/// Marks all the waits before it wakes any, so that none is released by another.
fn fail<'a>(waits: impl Iterator<Item = &'a Stalled> + Clone, message: &str) {
    for Stalled {
        queue, position, ..
    } in waits.clone()
    {
        queue
            .shared
            .interrupt(*position, Fault::new(FaultKind::Wait, message));
    }
    waits.for_each(|stalled| stalled.queue.prod());
}
