//! A safe, CUDA-style SDK for Huawei Ascend NPUs, with a mock device for tests.
//!
//! A [`Device`] makes [`Stream`]s, which allocate [`DeviceBuffer`]s and run copies,
//! [kernels](mod@kernel) and [operators](ops) in order. Work on different streams waits for the
//! buffers that it shares, by itself.
//!
//! ```
//! use ascend::prelude::*;
//!
//! #[kernel(elementwise)]
//! fn square(x: f32) -> f32 {
//!     x * x
//! }
//!
//! let stream = Device::mock()?.stream()?;
//! let (x, mut y) = (stream.upload(&[2.0, 3.0])?, stream.zeros(2)?);
//! launch!(square<<<1, &stream>>>(&x, &mut y))?;
//! assert_eq!(stream.download(&y)?, [4.0, 9.0]);
//! # ascend::Result::<()>::Ok(())
//! ```
//!
//! The same program drives a card through CANN. That path has not run on an NPU yet.

// The macros name this crate, and its own kernel code uses them.
extern crate self as ascend;

#[cfg(feature = "cxx")]
pub mod bridge;
mod collective;
mod device;
mod driver;
mod element;
mod error;
mod event;
mod executor;
#[cfg(any(feature = "npy", feature = "safetensors"))]
pub mod files;
mod future;
mod gate;
mod graph;
mod hazard;
pub mod kernel;
mod machine;
mod memory;
pub mod mock;
mod model;
pub mod ops;
mod profile;
pub mod raw;
mod stream;
mod sync;
mod tensor;
pub mod testing;

pub use ascend_core::DType;
pub use ascend_macros::kernel;
pub use collective::{Batch, Communicator, OnStream, Reduction, RootInfo, Turn};
pub use device::{Device, Properties};
pub use element::{Bool, Element};
pub use error::{Error, Result};
pub use event::Event;
pub use executor::{
    Arguments, Dispatch, Executor, HostTensor, Plan, PlanCache, Results, Signature,
};
pub use future::Completion;
pub use gate::{Condition, DeviceValue, Notify};
pub use graph::{Aborter, Capture, Flow, Graph, Tensors, Updated};
pub use half::{bf16, f16};
pub use kernel::{Bundle, Kernel, Module};
pub use memory::{
    AsDeviceSlice, AsDeviceSliceMut, CopySource, CopyTarget, DeviceBuffer, DeviceSlice,
    DeviceSliceMut, PinnedBuffer, PoolStatistics, Rows,
};
pub use mock::MockBuilder;
pub use model::{Model, ModelInputs, ModelOutputs, Port};
pub use profile::Profile;
pub use stream::Stream;
pub use tensor::{AnyTensor, AsTensorMut, Format, Tensor, TensorMut};

/// What nearly every program needs: `use ascend::prelude::*;`.
pub mod prelude {
    pub use ascend_macros::kernel;

    pub use crate::kernel::{AnyFloat, VectorElement, VectorFloat, VectorNumber};
    pub use crate::kernel::{
        CpuSlice, CubeCore, Global, Kernel, LocalTensor, MixedCore, Repeats, Team, Tile, VecIn,
        VecOut, VectorCore,
    };
    pub use crate::{AnyTensor, AsTensorMut, Dispatch, Executor, HostTensor, Plan, Tensor, ops};
    pub use crate::{AsDeviceSlice, AsDeviceSliceMut, DeviceBuffer, PinnedBuffer};
    pub use crate::{Capture, Graph, launch};
    pub use crate::{Device, Element, Event, Stream, bf16, f16};
}

const _: () = {
    const fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(
        Device,
        Stream,
        (Event, Communicator, RootInfo),
        (Notify, DeviceValue, Completion, Profile, Model, Aborter),
        DeviceBuffer<f32>,
        PinnedBuffer<f32>,
        Tensor<f32>,
        (
            Plan<(), ()>,
            PlanCache<(), (), ()>,
            Graph<(), ()>,
            AnyTensor,
            HostTensor<f32>,
        ),
        Error,
    )>();
};
