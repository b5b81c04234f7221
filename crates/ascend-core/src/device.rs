//! Devices: a chip, its budgets, and the table that finds one by id.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use crate::sync::lock;
use crate::{Chip, Context, Error, Result, memory};

/// What a mock device is made with.
#[derive(Clone, Copy, Debug)]
pub struct DeviceConfig {
    /// The chip that it stands for.
    pub chip: &'static Chip,
    /// Its bytes of global memory. The host pays only for those that are used.
    pub memory: u64,
    /// Runs each task as late as it may: when the host waits for it.
    pub on_demand: bool,
}

impl Default for DeviceConfig {
    fn default() -> Self {
        let chip = Chip::ASCEND_910B1;
        Self {
            chip,
            memory: chip.memory,
            on_demand: false,
        }
    }
}

/// What a device holds and has been asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
#[non_exhaustive]
pub struct Statistics {
    /// The bytes of global memory that are allocated.
    pub memory: u64,
    /// The streams that exist.
    pub streams: u64,
    /// The events that exist.
    pub events: u64,
    /// The event records queued so far.
    pub records: u64,
    /// The waits for events queued so far.
    pub waits: u64,
}

/// A mock NPU.
pub struct Device {
    id: i32,
    config: DeviceConfig,
    /// The default context, and how many times the device is set.
    default_context: Mutex<Option<(Arc<Context>, usize)>>,
    pub(crate) memory: Arc<Budget>,
    pub(crate) streams: Arc<Budget>,
    pub(crate) events: Arc<Budget>,
    pub(crate) records: AtomicU64,
    pub(crate) waits: AtomicU64,
}

static DEVICES: LazyLock<Mutex<BTreeMap<i32, Arc<Device>>>> = LazyLock::new(|| {
    let public = |id| (id, Device::new(id, DeviceConfig::default()));
    Mutex::new((0..Device::COUNT as i32).map(public).collect())
});

impl Device {
    /// How many devices the mock machine has. Private devices are not counted.
    pub const COUNT: u32 = 1;

    fn new(id: i32, config: DeviceConfig) -> Arc<Self> {
        Arc::new(Self {
            id,
            config,
            default_context: Mutex::new(None),
            memory: Budget::new(config.memory),
            streams: Budget::new(config.chip.max_streams as u64),
            events: Budget::new(config.chip.max_events as u64),
            records: AtomicU64::new(0),
            waits: AtomicU64::new(0),
        })
    }

    /// Makes a device whose id no one else is told. It lives until [`Device::remove_private`].
    pub fn create_private(config: DeviceConfig) -> Arc<Self> {
        static NEXT_ID: AtomicI32 = AtomicI32::new(1 << 16);
        let device = Self::new(NEXT_ID.fetch_add(1, Relaxed), config);
        lock(&DEVICES).insert(device.id, device.clone());
        device
    }

    /// Forgets a private device.
    pub fn remove_private(id: i32) -> Result<()> {
        let private = id >= Self::COUNT as i32;
        let removed = private.then(|| lock(&DEVICES).remove(&id)).flatten();
        removed.map(drop).ok_or(Error::NoSuchDevice(id))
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

    /// Counts one user less. The last one ends the default context, and frees the device's memory
    /// unless another context remains.
    pub fn reset(&self) -> Result<()> {
        let mut default = lock(&self.default_context);
        let (_, users) = default.as_mut().ok_or(Error::NoContext)?;
        *users -= 1;
        if let Some((context, _)) = default.take_if(|(_, users)| *users == 0) {
            context.end();
            if !Context::any_on(self.id) {
                memory::free_all(self.id);
            }
        }
        Ok(())
    }

    /// The device's counters now.
    pub fn statistics(&self) -> Statistics {
        Statistics {
            memory: self.memory.used.load(Relaxed),
            streams: self.streams.used.load(Relaxed),
            events: self.events.used.load(Relaxed),
            records: self.records.load(Relaxed),
            waits: self.waits.load(Relaxed),
        }
    }
}

/// A resource of which a device has only so much.
pub(crate) struct Budget {
    pub(crate) limit: u64,
    used: AtomicU64,
}

/// A share of a [`Budget`], given back on drop.
pub(crate) struct Share {
    budget: Arc<Budget>,
    amount: u64,
}

impl Budget {
    fn new(limit: u64) -> Arc<Self> {
        let used = AtomicU64::new(0);
        Arc::new(Self { limit, used })
    }

    pub(crate) fn take(self: &Arc<Self>, amount: u64) -> Option<Share> {
        let add = |used: u64| used.checked_add(amount).filter(|sum| *sum <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, add).ok()?;
        let budget = self.clone();
        Some(Share { budget, amount })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.amount, Relaxed);
    }
}
