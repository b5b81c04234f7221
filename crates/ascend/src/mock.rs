//! Private mock devices: making them, looking into them, and planting faults in them.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub use ascend_core::chip::PeerAccess;
pub use ascend_core::{Chip, Plant, Statistics, TaskId, TaskKind, TaskRecord};
use ascend_core::{DeviceConfig, Order};

use crate::driver::{Backend, Context, Tenure, outside_callbacks, refuse_in_callback};
use crate::error::CalledAt;
pub use crate::model::{Array, StandIn};
use crate::{Device, Error, Result};

/// How the name of a private mock starts.
pub(crate) const PRIVATE: &str = "private mock";

/// The options of a private mock device. [`Device::mock`] takes the defaults.
///
/// # Examples
///
/// ```
/// use ascend::mock::Chip;
/// use ascend::{Error, MockBuilder};
///
/// let small = MockBuilder::new().chip(Chip::ASCEND_310P).memory(1 << 20).build()?;
/// assert_eq!(small.to_string(), "mock Ascend 310P3");
/// let too_much = small.stream()?.zeros::<f32>(1 << 20);
/// assert!(matches!(too_much, Err(Error::OutOfMemory { .. })));
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MockBuilder {
    chip: Option<&'static Chip>,
    memory: Option<u64>,
    order: Order,
    ascend_c: bool,
    rank_timeout: Option<Duration>,
}

impl MockBuilder {
    /// An Ascend 910B1 with its 64 GiB, whose streams run beside the host.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the chip. The mock then has its limits, and refuses the calls that it lacks.
    pub fn chip(mut self, chip: &'static Chip) -> Self {
        self.chip = Some(chip);
        self
    }

    /// Sets the bytes of global memory. The host pays only for those that are used.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Runs each task as late as a card could: only when the host waits for it, on the waiting
    /// thread. A run is then repeatable, and a debugger follows the host into the kernel.
    pub fn on_demand(mut self) -> Self {
        self.order = Order::OnDemand;
        self
    }

    /// Lets `seed` pick among the orders in which a card could run the streams' tasks. A program
    /// with one thread gets the same order each time from the same seed.
    pub fn seed(mut self, seed: u64) -> Self {
        self.order = Order::Seeded(seed);
        self
    }

    /// Runs each kernel as its generated Ascend C, which is what a card runs. The first launch
    /// builds it with the host's C++ compiler: `c++`, or the program that `CXX` names.
    pub fn ascend_c(mut self) -> Self {
        self.ascend_c = true;
        self
    }

    /// Sets how long a rank waits for the others to make their call, before it reports them. The default
    /// is the seconds in `HCCL_EXEC_TIMEOUT`, or else 20.
    pub fn rank_timeout(mut self, timeout: Duration) -> Self {
        self.rank_timeout = Some(timeout);
        self
    }

    /// Makes the device.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    pub fn build(&self) -> Result<Device> {
        Ok(self.build_many(1)?.remove(0))
    }

    /// Makes `count` such devices in one machine, so that they can use each other's buffers and
    /// events, and form a [group](crate::Communicator::all).
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    ///
    /// # Examples
    ///
    /// ```
    /// let devices = ascend::MockBuilder::new().build_many(2)?;
    /// let (first, second) = (devices[0].stream()?, devices[1].stream()?);
    /// let copy = second.upload(&first.upload(&[1, 2])?)?;
    /// assert_eq!(second.download(&copy)?, [1, 2]);
    /// # ascend::Result::<()>::Ok(())
    /// ```
    pub fn build_many(&self, count: usize) -> Result<Vec<Device>> {
        static MADE: AtomicU64 = AtomicU64::new(0);

        let usual = DeviceConfig::default();
        let chip = self.chip.unwrap_or(usual.chip);
        let next = ascend_core::Device::private_machine(DeviceConfig {
            chip,
            memory: self.memory.unwrap_or(chip.memory),
            order: self.order,
            rank_timeout: self.rank_timeout.unwrap_or(usual.rank_timeout),
        });
        let machine = Arc::default();
        let make = |_| {
            let mock = next();
            let context = Context::open(Backend::mock(), mock.id(), Tenure::PrivateMock);
            let context = context.inspect_err(|_| mock.remove_private())?;
            let name = format!("{PRIVATE} {}", MADE.fetch_add(1, Ordering::Relaxed) + 1);
            Device::open(context, &name, self.ascend_c, &machine)
        };
        (0..count).map(make).collect()
    }
}

/// The controls of a mock device, from [`Device::as_mock`]. They outlive it, and do not keep it open.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// use ascend::mock::Plant;
///
/// let device = Device::mock()?;
/// let (stream, mock) = (device.stream()?, device.as_mock().unwrap());
/// mock.plant(Plant::Allocation, 2);
/// let _first = stream.zeros::<f32>(10)?;
/// assert!(stream.zeros::<f32>(10).is_err());
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct Mock(pub(crate) Arc<ascend_core::Device>);

impl Device {
    /// The controls of this device, or `None` if it is a card.
    pub fn as_mock(&self) -> Option<Mock> {
        let core = self
            .is_mock()
            .then(|| ascend_core::Device::get(self.0.context.device).ok());
        core.flatten().map(Mock)
    }
}

impl Mock {
    /// What the device holds and has been asked to do.
    pub fn statistics(&self) -> Statistics {
        self.0.statistics()
    }

    /// Makes the `nth` next occasion of this kind fail, counted from 1. 0 takes that back.
    ///
    /// Occasions are counted below the SDK. A buffer that the pool has cached is no allocation, and the
    /// pool tries once more if it can free something first.
    pub fn plant(&self, plant: Plant, nth: u64) {
        self.0.plant(plant, nth);
    }

    /// Whether a failure of this kind is planted and has not struck yet.
    pub fn is_planted(&self, plant: Plant) -> bool {
        self.0.is_planted(plant)
    }

    /// Starts a log of the tasks that the mock runs, for tests that assert what ran and in which order.
    /// It has each task of a graph and each wait, up to four million. To see where time goes, take a
    /// [trace](crate::trace). Does not wait for queued work.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the device has stopped. [`Error::InCallback`] in a callback.
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// use ascend::mock::TaskKind;
    ///
    /// let device = Device::mock()?;
    /// let (stream, log) = (device.stream()?, device.as_mock().unwrap().log_tasks()?);
    /// stream.zeros::<f32>(10)?;
    /// stream.synchronize()?;
    /// assert!(log.finish()?.iter().any(|task| task.kind == TaskKind::Fill));
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[track_caller]
    pub fn log_tasks(&self) -> Result<TaskLog> {
        self.set_logging(true)
            .called_at(Location::caller())
            .map(|()| TaskLog(Some(self.clone())))
    }

    fn set_logging(&self, on: bool) -> Result<()> {
        refuse_in_callback()?;
        let refusal = |error| Error::Invalid(format!("the mock cannot log its tasks: {error}"));
        self.0.set_profiling(on).map_err(refusal)
    }

    /// Whether the device still exists: a private mock ends with its last handle, stream or buffer.
    pub fn is_open(&self) -> bool {
        ascend_core::Device::get(self.0.id()).is_ok()
    }

    /// Once the device is gone: what raw calls made on it and never freed.
    pub fn leaks(&self) -> Option<String> {
        self.0.leaks()
    }
}

/// The log of a mock's tasks, from [`Mock::log_tasks`]. A mock has one at a time. Dropping it ends it.
#[must_use]
pub struct TaskLog(Option<Mock>);

impl TaskLog {
    /// Gives the tasks that have ended since the log began, in that order. It does not wait for queued
    /// work, so synchronise first.
    ///
    /// # Errors
    ///
    /// As for [`Mock::log_tasks`].
    pub fn finish(mut self) -> Result<Vec<TaskRecord>> {
        refuse_in_callback()?;
        let take = |mock: Mock| mock.set_logging(false).map(|()| mock.0.take_task_log());
        self.0.take().map_or(Ok(Vec::new()), take)
    }
}

impl Drop for TaskLog {
    fn drop(&mut self) {
        if self.0.is_some() {
            let log = Self(self.0.take());
            outside_callbacks(move || drop(log.finish()));
        }
    }
}
