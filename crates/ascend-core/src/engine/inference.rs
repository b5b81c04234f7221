//! The task that runs an offline model.

use std::sync::Arc;

use super::kernel::check_plant;
use crate::audit::Touch;
use crate::memory::{self, Region};
use crate::offline::{Array, Port, StandIn};
use crate::stream::StreamState;
use crate::task::Operation;
use crate::{Device, Fault, FaultKind, Origin, Result, Task, TaskKind};

/// A stand-in that is loaded on a device.
pub struct OfflineModel {
    /// What faults call it.
    pub name: String,
    /// What it is.
    pub stand_in: StandIn,
    /// Each run writes this, as a real model writes its one workspace. So the audit finds runs with
    /// no order between them, and an unload with a run queued.
    workspace: Region,
}

impl OfflineModel {
    /// Takes the model's memory from the device.
    pub fn load(device: &Arc<Device>, name: String, stand_in: StandIn) -> Result<Self> {
        // SAFETY: the memory is not pageable, and no transfer uses it.
        let workspace = unsafe { Region::new(memory::allocate(device, 1)?, 1) }?;
        Ok(Self {
            name,
            stand_in,
            workspace,
        })
    }

    /// Gives that memory back at once, with no wait for queued runs.
    pub fn unload(&self) -> Result<()> {
        memory::free(self.workspace.as_ptr(), false)
    }
}

pub(crate) struct Inference {
    model: Arc<OfflineModel>,
    batch: usize,
    inputs: Vec<Region>,
    outputs: Vec<Region>,
}

impl Task {
    /// A run of `model`. There is a region for each of its ports, with that port's bytes at `batch`.
    pub fn inference(
        model: Arc<OfflineModel>,
        batch: usize,
        inputs: Vec<Region>,
        outputs: Vec<Region>,
    ) -> Self {
        Self::from(Inference {
            model,
            batch,
            inputs,
            outputs,
        })
    }
}

impl Inference {
    /// The stand-in gets copies, so that it never has a reference into device memory.
    fn arrays(&self, ports: &[Port], regions: &[Region]) -> Vec<Array> {
        let fetch = |(port, region): (&Port, &Region)| {
            let mut words = vec![0_u64; region.len().div_ceil(8)];
            // SAFETY: the region keeps its bytes mapped, and its maker rules out races.
            unsafe { (words.as_mut_ptr().cast::<u8>()).copy_from(region.as_ptr(), region.len()) };
            let (port, shape) = (port.clone(), port.shape(self.batch));
            Array { port, shape, words }
        };
        ports.iter().zip(regions).map(fetch).collect()
    }

    fn compute(&self) -> std::result::Result<(), String> {
        let mut used = (self.inputs.iter().chain(&self.outputs)).chain([&self.model.workspace]);
        if used.any(Region::is_freed) {
            return Err(
                "it was unloaded, or a buffer of its was freed, while it was queued".into(),
            );
        }
        let stand_in = &self.model.stand_in;
        let inputs = self.arrays(&stand_in.inputs, &self.inputs);
        let outputs = (stand_in.compute)(inputs, self.arrays(&stand_in.outputs, &self.outputs))?;
        for (array, region) in outputs.iter().zip(&self.outputs) {
            let bytes = &bytemuck::cast_slice::<_, u8>(&array.words)[..region.len()];
            // SAFETY: as in `arrays`.
            unsafe { region.as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
        }
        Ok(())
    }
}

impl Operation for Inference {
    fn kind(&self) -> TaskKind {
        TaskKind::Inference
    }

    fn name(&self) -> &str {
        &self.model.name
    }

    fn run(&self, stream: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        let planted = check_plant(self, stream).map_err(|fault| fault.message);
        planted.and_then(|()| self.compute()).map_err(|why| {
            let message = format!("the model of {} failed: {why}", self.model.name);
            Fault::new(FaultKind::Model, message)
        })
    }

    fn regions(&self, _: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        (self.inputs.iter()).for_each(|input| visit(input, Touch::Read));
        let written = self.outputs.iter().chain([&self.model.workspace]);
        written.for_each(|output| visit(output, Touch::Write));
    }
}
