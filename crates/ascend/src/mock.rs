//! Making and inspecting private mock devices.

use std::sync::atomic::{AtomicU64, Ordering};

use ascend_core::Chip;
pub use ascend_core::Statistics as MockStatistics;
use ascend_sys::mock::{ascendMockCreateDevice, ascendMockGetStatistics};

use crate::driver::{Backend, Context, Tenure};
use crate::{Device, Result};

/// The options of a private mock device. [`Device::mock`] takes the defaults.
///
/// ```
/// # use ascend::{Error, MockBuilder};
/// let small = MockBuilder::new().memory(1 << 20).build()?;
/// let too_much = small.stream()?.zeros::<f32>(1 << 20);
/// assert!(matches!(too_much, Err(Error::OutOfMemory { .. })));
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MockBuilder {
    memory: Option<u64>,
    on_demand: bool,
    ascend_c: bool,
}

impl MockBuilder {
    /// An Ascend 910B1 with its 64 GiB, whose streams run beside the host.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the bytes of global memory. The host pays only for those that are used.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Runs each task as late as a card could: only when the host waits for it, on the waiting
    /// thread. A run is then repeatable, and a debugger follows the host into the kernel.
    pub fn on_demand(mut self) -> Self {
        self.on_demand = true;
        self
    }

    /// Runs each kernel as its generated Ascend C, which is what a card runs. The first launch
    /// builds it with the host's C++ compiler: `c++`, or the program that `CXX` names.
    pub fn ascend_c(mut self) -> Self {
        self.ascend_c = true;
        self
    }

    /// Makes the device.
    pub fn build(self) -> Result<Device> {
        static MADE: AtomicU64 = AtomicU64::new(0);

        let (backend, chip, mut id) = (Backend::MOCK, Chip::ASCEND_910B1, 0);
        let (name, memory) = (chip.soc_name.as_ptr(), self.memory.unwrap_or(chip.memory));
        // SAFETY: the name is a C string, and the out parameter is valid.
        let code = unsafe { ascendMockCreateDevice(name, memory, self.on_demand, &mut id) };
        backend.check("ascendMockCreateDevice", code)?;
        let name = format!("private mock {}", MADE.fetch_add(1, Ordering::Relaxed) + 1);
        Device::open(
            Context::open(backend, id, Tenure::PrivateMock)?,
            &name,
            self.ascend_c,
        )
    }
}

impl Device {
    /// What the mock holds and has been asked to do, for tests to assert on. `None` on a card.
    pub fn mock_statistics(&self) -> Option<MockStatistics> {
        let (id, mut statistics) = (self.0.context.device, MockStatistics::default());
        // SAFETY: the out parameter is valid.
        let found = self.is_mock() && unsafe { ascendMockGetStatistics(id, &mut statistics) } == 0;
        found.then_some(statistics)
    }
}
