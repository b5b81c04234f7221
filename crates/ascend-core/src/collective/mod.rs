//! Exchanges between ranks, all of which are in this process.

mod call;
mod flow;
mod meeting;
mod root;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use crate::engine::OpenGate;
use crate::memory::{Place, Region};
use crate::sync::lock;
use crate::{Device, Error, Origin, Result, Stream};
pub use call::{Channel, Exchange, Pattern, Reduction};
pub(crate) use meeting::Collective;
use meeting::{Meeting, Seat};
pub use root::Root;

/// How long a rank on a card waits for the others by default.
pub const EXECUTION_TIMEOUT: Duration = Duration::from_secs(1836);

/// The seconds that `HCCL_EXEC_TIMEOUT` gives, where 0 is for ever; or else `default`.
pub fn rank_timeout(default: Duration) -> Duration {
    let set = std::env::var("HCCL_EXEC_TIMEOUT").ok();
    match set.and_then(|text| text.trim().parse::<u32>().ok()) {
        Some(0) => Duration::from_secs(u32::MAX.into()),
        Some(seconds) => Duration::from_secs(seconds.into()),
        None => default,
    }
}

/// What the ranks of one group share.
struct World {
    ranks: Arc<[u32]>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many calls each rank has made on each channel.
    calls: HashMap<(Channel, u32), u64>,
    /// The meetings at which some rank has no seat yet.
    open: BTreeMap<(Channel, u64), Arc<Meeting>>,
    /// The ranks whose communicator is destroyed.
    gone: Vec<u32>,
}

impl World {
    fn new(size: u32) -> Arc<Self> {
        let (ranks, state) = ((0..size).collect(), Mutex::default());
        Arc::new(Self { ranks, state })
    }
}

impl State {
    /// Fails a meeting that waits for a call of a rank that is gone.
    fn check_alive(&self, (channel, index): (Channel, u64), meeting: &Meeting) {
        let calls = |rank: u32| self.calls.get(&(channel, rank)).copied().unwrap_or(0);
        let is_missed = |rank: &&u32| meeting.ranks.contains(rank) && calls(**rank) <= index;
        if let Some(rank) = self.gone.iter().find(is_missed) {
            meeting.fail(format!(
                "rank {rank} never arrives: its communicator was destroyed before it made this call"
            ));
        }
    }
}

/// One rank of a group.
pub struct Communicator {
    world: Arc<World>,
    rank: u32,
    device: Arc<Device>,
    is_destroyed: Arc<AtomicBool>,
}

impl Communicator {
    /// One for each of `devices`, whose order gives the ranks.
    pub fn all(devices: &[i32]) -> Result<Vec<Self>> {
        let is_repeated = |at: usize| devices[..at].contains(&devices[at]);
        if devices.is_empty() || (0..devices.len()).any(is_repeated) {
            let why = format!("a group needs one or more devices, each once, not {devices:?}");
            return Err(Error::Invalid(why));
        }
        let world = World::new(devices.len() as u32);
        let make = |(rank, id): (u32, &i32)| {
            let device = Device::get(*id)?;
            require_collectives(&device).map(|()| Self::new(&world, rank, device))
        };
        (0..).zip(devices).map(make).collect()
    }

    fn new(world: &Arc<World>, rank: u32, device: Arc<Device>) -> Self {
        Self {
            world: world.clone(),
            rank,
            device,
            is_destroyed: Arc::default(),
        }
    }

    /// Its number in the group.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// Queues this rank's part. As on a card, where it sets up the links, the first call on a channel
    /// blocks until the other ranks have made theirs.
    ///
    /// # Safety
    ///
    /// No other access races with the exchange.
    pub unsafe fn queue(
        &self,
        stream: &Stream,
        exchange: Exchange,
        [source, target]: [*mut u8; 2],
    ) -> Result<()> {
        let (origin, config) = (Origin::take(), self.device.config());
        if exchange.count == 0 && exchange.pattern != Pattern::Barrier {
            return Ok(());
        }
        stream.check_context()?;
        if stream.attachment().is_some() {
            let why = "the mock cannot keep an exchange in a graph; make it between two replays";
            return Err(Error::Unsupported(why.into()));
        }
        if !Arc::ptr_eq(stream.device(), &self.device) {
            let why = "the stream is on another device than the communicator";
            return Err(Error::Invalid(why.into()));
        }
        let (rank, size) = (self.rank, self.world.ranks.len());
        let pattern = exchange.pattern;
        pattern.check_ranks(size as u32).map_err(Error::Invalid)?;
        exchange.check_chip(config.chip)?;
        let [reads, writes] = match pattern {
            Pattern::AllReduce(_) => [1, 1],
            Pattern::Reduce(_, root) => [1, usize::from(rank == root)],
            Pattern::ReduceScatter(_) => [size, 1],
            Pattern::AllGather => [1, size],
            Pattern::Broadcast(from) | Pattern::Message(from, _) if rank == from => [1, 0],
            Pattern::Broadcast(_) | Pattern::Message(..) => [0, 1],
            Pattern::Barrier => [0, 0],
        };
        // SAFETY: the caller's promise.
        let region = |address, parts| unsafe { self.region(exchange, address, parts) };
        let seat = Arc::new(Seat {
            rank,
            exchange,
            line: origin.line,
            source: region(source, reads)?,
            target: region(target, writes)?,
            is_orphaned: self.is_destroyed.clone(),
            has_arrived: AtomicBool::new(false),
        });
        let (meeting, is_first) = self.take(&seat);
        if is_first {
            meeting.connect(config.rank_timeout)?;
        }
        let task = Collective {
            meeting: meeting.clone(),
            seat,
            since: OnceLock::new(),
            _open: OpenGate::new(&self.device),
        };
        origin.announce();
        let placed = stream.place(task.into());
        placed
            .map(|position| meeting.note_queued(rank, stream.point(position)))
            .inspect_err(|error| meeting.fail(format!("rank {rank} never arrives: {error}")))
    }

    /// Takes a seat at this rank's next meeting, and tells whether that is its channel's first.
    fn take(&self, seat: &Arc<Seat>) -> (Arc<Meeting>, bool) {
        let (channel, mut state) = (seat.exchange.pattern.channel(), lock(&self.world.state));
        let calls = state.calls.entry((channel, self.rank)).or_default();
        let key = (channel, std::mem::replace(calls, *calls + 1));
        let new = || {
            Meeting::new(match channel {
                Some((from, to)) => [from.min(to), from.max(to)].into(),
                None => self.world.ranks.clone(),
            })
        };
        let meeting = state.open.entry(key).or_insert_with(new).clone();
        match meeting.seat(seat.clone()) {
            true => drop(state.open.remove(&key)),
            false => state.check_alive(key, &meeting),
        }
        (meeting, key.1 == 0)
    }

    /// # Safety
    ///
    /// As for [`Region::new`], except that pageable memory is refused.
    unsafe fn region(
        &self,
        of: Exchange,
        address: *mut u8,
        parts: usize,
    ) -> Result<Option<Region>> {
        if parts == 0 {
            return Ok(None);
        }
        let bytes = of.count.saturating_mul(parts * of.dtype.size());
        // SAFETY: the caller's promise.
        let region = unsafe { Region::new(address, bytes) }?;
        self.device.check_not_freed(&region)?;
        if region.place() != Place::Device(self.device.id())
            || !address.addr().is_multiple_of(of.dtype.size())
        {
            return Err(Error::Invalid(format!(
                "{of} needs aligned memory of the communicator's device, and {address:p} is not"
            )));
        }
        Ok(Some(region))
    }
}

fn require_collectives(device: &Device) -> Result<()> {
    let chip = device.config().chip;
    chip.require(!chip.reduced_types.is_empty(), "take part in collectives")
}

/// As in HCCL, this does not wait. Exchanges that are still queued fail.
impl Drop for Communicator {
    fn drop(&mut self) {
        self.is_destroyed.store(true, Relaxed);
        let mut state = lock(&self.world.state);
        state.gone.push(self.rank);
        for (key, meeting) in &state.open {
            state.check_alive(*key, meeting);
        }
    }
}
