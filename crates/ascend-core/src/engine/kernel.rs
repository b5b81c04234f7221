//! The kernel engine.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::aicore::NativeKernel;
use crate::audit::Touch;
use crate::memory::Region;
use crate::ops::Queued;
use crate::stream::StreamState;
use crate::task::{Operation, Record};
use crate::{Chip, Device, Error, Fault, FaultKind, Origin, Plant, Result, Task, TaskKind};

/// The most blocks of one launch.
const MAX_BLOCKS: u32 = 65535;

/// The processors that a kernel is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// The cube cores, alone or with the vector cores.
    AiCore,
    /// The vector cores.
    VectorCore,
    /// The AI CPU, which runs scalar code.
    AiCpu,
}

/// Code for the device.
pub trait Kernel: Send + Sync {
    /// What reports call it.
    fn name(&self) -> &str;

    /// Where it runs.
    fn unit(&self) -> Unit {
        Unit::VectorCore
    }

    /// Its code, if the AI Core model runs it.
    fn on_ai_core(&self) -> Option<&NativeKernel> {
        None
    }

    /// Runs all blocks to their end, or until `stop` is raised. `args` is the packed argument list,
    /// with no alignment.
    fn run(
        &self,
        chip: &'static Chip,
        blocks: u32,
        args: &[u8],
        stop: &AtomicBool,
    ) -> std::result::Result<(), Fault>;
}

pub(crate) struct Launch {
    kernel: Arc<dyn Kernel>,
    blocks: u32,
    args: Record,
}

/// A run of an operator of the library.
pub(crate) struct OperatorCall(pub(crate) Queued);

impl Task {
    /// A run of `kernel` on `blocks` blocks. The packed `args` are copied.
    #[inline]
    pub fn launch(device: &Device, kernel: Arc<dyn Kernel>, blocks: u32, args: &[u8]) -> Self {
        let args = device.record_pool.copy(args);
        Launch {
            kernel,
            blocks,
            args,
        }
        .into()
    }
}

/// Fails if a test has planted a fault at this kernel.
#[inline]
pub(super) fn check_plant(
    operation: &dyn Operation,
    stream: &StreamState,
) -> std::result::Result<(), Fault> {
    if !stream.device.plants.is_due(Plant::Kernel) {
        return Ok(());
    }
    let kind = match operation.kind() {
        TaskKind::VectorCore => FaultKind::VectorCore,
        TaskKind::AiCpu => FaultKind::AiCpu,
        _ => FaultKind::AiCore,
    };
    Err(Fault::new(
        kind,
        format!("a fault was planted in `{}`", operation.name()),
    ))
}

impl Operation for Launch {
    fn kind(&self) -> TaskKind {
        match self.kernel.unit() {
            Unit::AiCore => TaskKind::AiCore,
            Unit::VectorCore => TaskKind::VectorCore,
            Unit::AiCpu => TaskKind::AiCpu,
        }
    }

    fn name(&self) -> &str {
        self.kernel.name()
    }

    fn encode(&self, _: &Chip) -> Result<u64> {
        match self.blocks {
            1..=MAX_BLOCKS => Ok(1),
            blocks => Err(Error::Invalid(format!(
                "a launch needs 1 to {MAX_BLOCKS} blocks, not {blocks}"
            ))),
        }
    }

    fn run(&self, stream: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        check_plant(self, stream)?;
        let (device, stop) = (&stream.device, &stream.is_aborting);
        let chip = device.config().chip;
        match device.recorder.is_on() {
            false => self.kernel.run(chip, self.blocks, &self.args, stop),
            true => (device.recorder).run(&*self.kernel, chip, self.blocks, &self.args, stop),
        }
    }

    /// A pointer carries no length, so each word that may be one stands for the byte that it points at.
    fn regions(&self, origin: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        let words = self
            .args
            .as_chunks()
            .0
            .iter()
            .map(|word| usize::from_le_bytes(*word));
        for (index, word) in words.enumerate() {
            let is_written = origin
                .writes
                .checked_shr(index as u32)
                .is_some_and(|bits| bits & 1 == 1);
            // SAFETY: the audit only compares the region, and touches none of its memory.
            if let Ok(region) = unsafe { Region::new(std::ptr::without_provenance_mut(word), 1) } {
                visit(
                    &region,
                    if is_written {
                        Touch::Write
                    } else {
                        Touch::Read
                    },
                );
            }
        }
    }
}

impl Operation for OperatorCall {
    fn kind(&self) -> TaskKind {
        TaskKind::AiCore
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn run(&self, stream: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        check_plant(self, stream).and_then(|()| self.0.run())
    }

    fn regions(&self, _: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        self.0.regions(visit);
    }
}
