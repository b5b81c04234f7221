//! A safe, CUDA-style SDK for Huawei Ascend NPUs.

mod device;
mod driver;
mod element;
mod error;
mod event;
mod hazard;
mod memory;
mod mock;
mod stream;
mod sync;

pub use ascend_core::DType;
pub use device::Device;
pub use element::{Bool, Element};
pub use error::{Error, Result};
pub use event::Event;
pub use half::{bf16, f16};
pub use memory::{
    AsDeviceSlice, AsDeviceSliceMut, CopySource, CopyTarget, DeviceBuffer, DeviceSlice,
    DeviceSliceMut, PinnedBuffer,
};
pub use mock::{MockBuilder, MockStatistics};
pub use stream::Stream;

/// What nearly every program needs: `use ascend::prelude::*;`.
pub mod prelude {
    pub use crate::{AsDeviceSlice, AsDeviceSliceMut, DeviceBuffer, PinnedBuffer};
    pub use crate::{Device, Element, Event, Stream, bf16, f16};
}

const _: () = {
    const fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(
        Device,
        Stream,
        Event,
        DeviceBuffer<f32>,
        PinnedBuffer<f32>,
        Error,
    )>();
};
