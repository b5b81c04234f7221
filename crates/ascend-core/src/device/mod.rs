//! Devices: a chip, what its streams share, and the table that finds one by id.

mod budget;
mod machine;
mod order;
mod plant;
mod profile;
mod recording;
mod watchdog;

use std::collections::HashMap;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::audit::Audit;
use crate::engine::ValueWrites;
use crate::scheduler::{Gate, Queue};
use crate::sync::lock;
use crate::task::{Entry, RecordPool};
use crate::{Chip, Context, Error, Result, Task, memory};
use budget::Budget;
pub(crate) use budget::Share;
use machine::Machine;
pub use order::Order;
pub use plant::Plant;
pub use profile::TaskRecord;
pub use recording::Recording;
pub(crate) use watchdog::Waiting;

/// What a mock device is made with.
#[derive(Clone, Copy, Debug)]
pub struct DeviceConfig {
    /// The chip that it stands for.
    pub chip: &'static Chip,
    /// Its bytes of global memory. The host pays only for those that are used.
    pub memory: u64,
    /// When it runs its tasks.
    pub order: Order,
    /// How long one of its ranks waits for another to make its call.
    pub rank_timeout: Duration,
}

impl Default for DeviceConfig {
    fn default() -> Self {
        let (chip, order) = (Chip::ASCEND_910B1, Order::default());
        let memory = chip.memory;
        Self {
            chip,
            memory,
            order,
            rank_timeout: crate::collective::rank_timeout(Duration::from_secs(20)),
        }
    }
}

/// What a device holds and has been asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The bytes of global memory that are allocated.
    pub memory: u64,
    /// The bytes of pinned memory that are allocated.
    pub pinned: u64,
    /// The streams that exist.
    pub streams: u64,
    /// The events that exist.
    pub events: u64,
    /// The notifies that exist.
    pub notifies: u64,
    /// The tasks queued so far.
    pub tasks: u64,
    /// The event records among them.
    pub records: u64,
    /// The waits for events among them.
    pub waits: u64,
}

/// A mock NPU.
pub struct Device {
    id: i32,
    config: DeviceConfig,
    /// What it loads in place of offline models.
    pub stand_ins: crate::offline::StandIns,
    /// The default context, and how many times the device is set.
    default_context: Mutex<Option<(Arc<Context>, usize)>>,
    pub(crate) memory: Arc<Budget>,
    pub(crate) pinned: Arc<Budget>,
    pub(crate) streams: Arc<Budget>,
    pub(crate) events: Arc<Budget>,
    pub(crate) notifies: Arc<Budget>,
    /// The queues of all streams in its machine.
    pub(crate) queues: Arc<Mutex<Vec<Arc<Queue<Entry>>>>>,
    pub(crate) stream_ids: Arc<AtomicU32>,
    /// The devices to which it has enabled peer access.
    peers: Mutex<Vec<i32>>,
    pub(crate) labels: Arc<Budget>,
    pub(crate) counters: CachePadded<Counters>,
    pub(crate) record_pool: Arc<RecordPool>,
    /// Turned when memory that a stream waits on may have changed.
    pub(crate) memory_gate: Arc<Gate>,
    pub(crate) value_writes: ValueWrites,
    pub(crate) watchdog: Arc<watchdog::Watchdog>,
    pub(crate) profiler: profile::Profiler,
    pub(crate) recorder: recording::Recorder,
    pub(crate) plants: plant::Plants,
    pub(crate) audit: Arc<Audit>,
    dice: Arc<Mutex<fastrand::Rng>>,
    leaks: Mutex<Option<String>>,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub(crate) tasks: AtomicU64,
    pub(crate) records: AtomicU64,
    pub(crate) waits: AtomicU64,
    pub(crate) notifies: AtomicU32,
}

static DEVICES: LazyLock<Mutex<HashMap<i32, Arc<Device>>>> = LazyLock::new(|| {
    let config = DeviceConfig::default();
    let machine = Machine::new(config.order);
    let public = |id| (id, Device::new(id, config, machine.clone()));
    Mutex::new((0..Device::COUNT as i32).map(public).collect())
});

impl Device {
    /// How many devices the mock machine has. Private devices are not counted.
    pub const COUNT: u32 = 8;

    fn new(id: i32, config: DeviceConfig, machine: Machine) -> Arc<Self> {
        Arc::new(Self {
            id,
            config,
            stand_ins: Default::default(),
            default_context: Mutex::new(None),
            memory: Budget::new(config.memory),
            pinned: Budget::new(u64::MAX),
            streams: Budget::new(config.chip.max_streams as u64),
            events: Budget::new(config.chip.max_events as u64),
            notifies: Budget::new(config.chip.max_notifies as u64),
            queues: machine.queues,
            stream_ids: machine.stream_ids,
            peers: Mutex::default(),
            labels: Budget::new(u16::MAX.into()),
            counters: CachePadded::default(),
            record_pool: Arc::default(),
            memory_gate: Gate::new(),
            value_writes: ValueWrites::default(),
            watchdog: machine.watchdog,
            profiler: Default::default(),
            recorder: Default::default(),
            plants: Default::default(),
            audit: machine.audit,
            dice: machine.dice,
            leaks: Mutex::default(),
        })
    }

    /// Makes a device whose id no one else is told. It lives until [`Device::remove_private`].
    pub fn create_private(config: DeviceConfig) -> Arc<Self> {
        Self::private_machine(config)()
    }

    /// A maker of private devices that sit in one machine.
    pub fn private_machine(config: DeviceConfig) -> impl Fn() -> Arc<Self> {
        static NEXT_ID: AtomicI32 = AtomicI32::new(1 << 16);
        let machine = Machine::new(config.order);
        move || {
            let device = Self::new(NEXT_ID.fetch_add(1, Relaxed), config, machine.clone());
            lock(&DEVICES).insert(device.id, device.clone());
            device
        }
    }

    /// Forgets a private device, and frees all that it still has.
    pub fn remove_private(&self) {
        if self.id >= Self::COUNT as i32 {
            while self.reset().is_ok() {}
            memory::free_all(self, true);
            lock(&DEVICES).remove(&self.id);
        }
    }

    /// The device with this id.
    pub fn get(id: i32) -> Result<Arc<Self>> {
        let device = lock(&DEVICES).get(&id).cloned();
        device.ok_or(Error::NoSuchDevice(id))
    }

    /// The number that names this device in calls.
    pub fn id(&self) -> i32 {
        self.id
    }

    /// What the device was made with.
    pub fn config(&self) -> &DeviceConfig {
        &self.config
    }

    /// Counts one more user, and makes the default context current on this thread.
    pub fn set(self: &Arc<Self>) {
        let mut default = lock(&self.default_context);
        let (context, users) = default.get_or_insert_with(|| (Context::create(self, true), 0));
        *users += 1;
        context.make_current();
    }

    /// Counts one user less. The last one ends the default context. Unless another context remains, it
    /// then frees the device's memory, and reports what its users have left behind.
    pub fn reset(&self) -> Result<()> {
        let mut default = lock(&self.default_context);
        let (_, users) = default.as_mut().ok_or(Error::NoContext)?;
        *users -= 1;
        if let Some((context, _)) = default.take_if(|(_, users)| *users == 0) {
            let streams = context.streams_left() as u64;
            context.end();
            self.value_writes.prune();
            if !Context::any_on(self.id) {
                lock(&self.peers).clear();
                self.note_leaks(Statistics {
                    streams,
                    ..self.statistics()
                });
                memory::free_all(self, false);
            }
        }
        Ok(())
    }

    /// What had not been freed when the device was last reset. It is printed then, too.
    pub fn leaks(&self) -> Option<String> {
        lock(&self.leaks).clone()
    }

    fn note_leaks(&self, left: Statistics) {
        let kinds = [
            (left.memory, "bytes of device memory"),
            (left.pinned, "bytes of pinned memory"),
            (left.streams, "streams"),
            (left.events, "events"),
            (left.notifies, "notifies"),
        ];
        let kinds = kinds
            .iter()
            .filter(|(count, _)| *count > 0 && !self.plants.is_lost());
        let list: Vec<_> = kinds
            .map(|(count, kind)| format!("{count} {kind}"))
            .collect();
        let leaks = (!list.is_empty()).then(|| format!("never freed: {}", list.join(", ")));
        if let Some(leaks) = &leaks {
            // The reset itself is legal, so there is no error to return. A closed stderr is no reason to panic.
            let _ =
                std::panic::catch_unwind(|| eprintln!("ascend: a mock device was reset; {leaks}"));
        }
        *lock(&self.leaks) = leaks;
    }

    /// The device's counters now.
    pub fn statistics(&self) -> Statistics {
        Statistics {
            memory: self.memory.used(),
            pinned: self.pinned.used(),
            streams: self.streams.used(),
            events: self.events.used(),
            notifies: self.notifies.used(),
            tasks: self.counters.tasks.load(Relaxed),
            records: self.counters.records.load(Relaxed),
            waits: self.counters.waits.load(Relaxed),
        }
    }

    /// Makes the `nth` next occasion of this kind fail, counted from 1. 0 takes that back.
    pub fn plant(&self, plant: Plant, nth: u64) {
        self.plants.set(plant, nth);
    }

    /// Whether a failure of this kind is planted and has not struck yet.
    pub fn is_planted(&self, plant: Plant) -> bool {
        self.plants.left(plant) > 0
    }

    /// Turns profiling on or off, by a task on a stream of its own, and waits for that.
    pub fn set_profiling(self: &Arc<Self>, on: bool) -> Result<()> {
        let stream = crate::Stream::control(self);
        stream.queue_task(Task::profiling(on))?;
        stream.end_of_life();
        Ok(())
    }

    /// Takes the log of the tasks that ran while profiling was last on.
    pub fn take_task_log(&self) -> Vec<TaskRecord> {
        self.profiler.take()
    }

    /// Fails if a region that should be device memory lies in an allocation that was freed lately.
    #[inline]
    pub fn check_not_freed(&self, region: &memory::Region) -> Result<()> {
        match region.place() {
            memory::Place::Pageable => self.audit.check_not_freed(region.address()),
            _ => Ok(()),
        }
    }

    /// Has the next task of each stream looked at again.
    pub(crate) fn prod_streams(&self) {
        self.busy_queues().iter().for_each(Queue::prod);
    }

    /// The queues that have unfinished tasks.
    fn busy_queues(&self) -> Vec<Arc<Queue<Entry>>> {
        let queues = lock(&self.queues);
        let busy = queues.iter().filter(|queue| queue.head() < queue.end());
        busy.cloned().collect()
    }
}
