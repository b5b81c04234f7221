//! Offline models.

mod load;
mod port;
mod run;
mod stand_in;
mod tensors;

use std::fmt;
use std::sync::Arc;

use crate::driver::{RawOffline, outside_callbacks};
use crate::hazard::Usage;
use crate::sync::Mutex;
use crate::{Device, DeviceBuffer, Stream};
pub use port::Port;
pub use stand_in::{Array, StandIn};
pub use tensors::{ModelInputs, ModelOutputs};

/// An offline model that is loaded on a device: an `.om` file from the vendor's `atc`.
///
/// Threads and streams may share it. It has one workspace, so its runs take turns, in the order in
/// which they were queued; load it twice for runs that overlap. Dropping it does not block: it is
/// unloaded after the work that is queued by then.
///
/// The mock cannot run the vendor's format, so it loads a [`StandIn`](crate::mock::StandIn).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// # let stand_in = ascend::mock::StandIn::new(|x, y| y[0].values_mut()[0] = x[0].values::<f32>().iter().sum::<f32>());
/// # let stand_in = stand_in.input::<f32>("x", &[3]).output::<f32>("sum", &[1]);
/// # device.as_mock().unwrap().register_model("sum.om", stand_in)?;
/// let model = ascend::Model::load(&device, "sum.om")?;
/// let x = Tensor::from_slice(&stream, &[1.0f32, 2.0, 3.0], &[3])?;
/// let sum: Tensor<f32> = model.run(&stream, &x)?;
/// assert_eq!(sum.to_vec(&stream)?, [6.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
pub struct Model {
    /// `None` only while it is dropped.
    raw: Option<RawOffline>,
    /// By batch size, smallest first. A model with no dynamic batch has one.
    gears: Vec<Gear>,
    batch_sizes: Vec<usize>,
    /// Stands for the model's workspace, which each run overwrites. CANN also wants the host's calls
    /// for one run to be made with no other's between them.
    turn: Mutex<Usage>,
    /// The stream of the blocking runs, once there has been one.
    blocking: Mutex<Option<Stream>>,
    device: Device,
}

/// A model at one batch size.
struct Gear {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    selector: Option<Selector>,
}

/// The hidden input that tells a model its batch size. The host writes it at once, whatever is
/// queued, so each size has its own.
struct Selector {
    index: usize,
    batch: usize,
    buffer: DeviceBuffer<u8>,
}

impl Model {
    /// The inputs, in the order that a run takes them. With a dynamic batch, at its largest size.
    #[doc(alias = "aclmdlGetDesc", alias = "aclmdlGetInputDims")]
    pub fn inputs(&self) -> &[Port] {
        &self.largest().inputs
    }

    /// The outputs, in the order that a run gives them. With a dynamic batch, at its largest size.
    #[doc(alias = "aclmdlGetOutputDims")]
    pub fn outputs(&self) -> &[Port] {
        &self.largest().outputs
    }

    /// The sizes that a dynamic batch can have, smallest first. Empty if the shapes are fixed.
    #[doc(alias = "aclmdlGetDynamicBatch")]
    pub fn batch_sizes(&self) -> &[usize] {
        &self.batch_sizes
    }

    /// The inputs and the outputs at one of the [`batch_sizes`](Self::batch_sizes).
    #[doc(alias = "aclmdlGetCurOutputDims")]
    pub fn at_batch_size(&self, batch: usize) -> Option<(&[Port], &[Port])> {
        let gear = &self.gears[self.batch_sizes.binary_search(&batch).ok()?];
        Some((&gear.inputs, &gear.outputs))
    }

    /// The device that it is loaded on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    fn largest(&self) -> &Gear {
        self.gears.last().expect("a model has a gear")
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let (device, raw) = (self.device.clone(), Arc::new(self.raw.take()));
        outside_callbacks(move || (device.0.pending).keep_for_queued_work(&device.0.tracker, raw));
    }
}

/// Its signature, such as `(x: f32[8, 4]) -> (y: f32[8, 2]) at batch sizes [1, 8]`.
impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [inputs, outputs] = [self.inputs(), self.outputs()].map(port::list);
        write!(f, "({inputs}) -> ({outputs})")?;
        match self.batch_sizes() {
            [] => Ok(()),
            sizes => write!(f, " at batch sizes {sizes:?}"),
        }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "model {self} on {}", self.device)
    }
}
