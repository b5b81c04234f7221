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
//! With [`Device::new`] in place of [`Device::mock`], the same program drives a card through CANN.
//! That path has not run on an NPU yet.
//!
//! # Where things are
//!
//! A search for a CUDA or CANN name, such as `cudaMemcpyAsync`, finds its counterpart.
//!
//! | To | Use |
//! | --- | --- |
//! | open a device and queue work | [`Device`], [`Stream`] |
//! | hold and copy data | [`DeviceBuffer`], [`PinnedBuffer`], [`Stream::memcpy`] |
//! | order, time and await work | [`Event`], [`Notify`], [`DeviceValue`], [`Completion`] |
//! | write a kernel in Rust | [`#[kernel]`](macro@kernel), [`launch!`], the module [`kernel`](mod@kernel) |
//! | bring Ascend C, or compile ahead | [`Module`], [`Bundle`] |
//! | compute with CANN's operators | [`Tensor`], [`ops`], [`operators!`] |
//! | write a composite operator | [`Dispatch`], [`Executor`], [`Plan`], [`PlanCache`] |
//! | replay work as one task | [`Graph`], [`Capture`]; [`Flow`] for branches and loops |
//! | use several devices | [`Communicator`], [`Batch`], [`Device::can_access_peer`] |
//! | run an offline model | [`Model`] |
//! | test without a card | [`MockBuilder`], [`mock`], [`testing`] |
//! | see where the time goes | [`trace`]; within a kernel, [`pipeline`] |
//! | work beside other CANN code | [`raw`] |
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `safetensors`, `npy` | the module `files`, which loads and saves tensors |
//! | `ndarray` | `Tensor::from_ndarray` and `Tensor::to_ndarray` |
//! | `cxx` | the module `bridge` and `export_operators!`, for operators that cross to and from C++ |
//!
//! # Blocking
//!
//! A call that waits for the device, a file, a compiler or another rank says that it *blocks*, and
//! until when. One that queues work says that it *returns before the work runs*, and waits only
//! while its [stream's queue](Stream#blocking) is full. The others wait for no work.
//!
//! The exception is any allocation, an operator's result included. Memory comes from a pool. When
//! that has run out or has grown too large, it blocks until the work on dropped buffers has
//! finished, and frees them. The host may also wait so before it reuses one.
//!
//! # Errors
//!
//! There is one [`Error`]. Each function's *Errors* has its own causes. Beside those, any call that
//! reaches a device can give:
//!
//! - [`Error::Cann`] if CANN refuses it, as when the device is lost.
//! - [`Error::Backend`] if the installed CANN is too old to have the call.
//! - [`Error::InCallback`] inside a [callback](Stream::callback).
//! - [`Error::Fault`] for an earlier fault, on a device that [stops](Device::stop_on_failure) at one.
//!
//! Queued work fails later than the call that queued it. Its [`Error::Fault`] comes from the next
//! synchronise or download of its stream. What it may have spoiled is [poisoned](Error::Poisoned),
//! so no read gives a wrong result. Items of the kernel language list their
//! [*Faults*](mod@kernel#faults). A function that can panic by itself has *Panics*.

#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

// The macros name this crate, and its own kernel code uses them.
extern crate self as ascend;

#[cfg(feature = "cxx")]
pub mod bridge;
mod collective;
mod device;
mod draft;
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
pub mod pipeline;
pub mod raw;
mod stream;
mod sync;
mod tensor;
pub mod testing;
pub mod trace;
mod unindexed;

pub use ascend_core::DType;
/// Makes Rust into code for the AI cores.
///
/// A kernel is queued by [`launch!`], and gives its [`Kernel`] when it is called with no arguments.
/// Code that cannot be translated to Ascend C is a compile error at that token.
///
/// | A kernel for | Takes |
/// | --- | --- |
/// | each block | a core first, such as a [`VectorCore`](kernel::VectorCore); then [`&Global<T>`](kernel::Global), `&mut Global<T>` and [plain data](kernel::Plain) |
/// | one element | `x: T` of an input, `x: &mut T` to update, `#[scalar] a: T` for all alike, and `#[index] i: i32`; each result is one more buffer of the launch |
/// | the AI CPU | [`&CpuSlice<T>`](kernel::CpuSlice), `&mut CpuSlice<T>` and plain data |
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
///
/// #[kernel]
/// #[derive(Clone, Copy)]
/// struct Line {
///     slope: i32,
///     offset: i32,
/// }
///
/// #[kernel(helper)]
/// fn height(line: Line, x: i32) -> i32 {
///     line.slope * x + line.offset
/// }
///
/// /// Each block writes the first element of its own 64 bytes.
/// #[kernel]
/// fn sample(core: VectorCore, line: Line, out: &mut Global<i32>) {
///     let block = core.block_index();
///     out.set(16 * block, height(line, block as i32));
/// }
///
/// let stream = Device::mock()?.stream()?;
/// let mut out = stream.zeros(16 * 3)?;
/// launch!(sample<<<3, &stream>>>(Line { slope: 10, offset: 1 }, &mut out))?;
/// assert_eq!(stream.download(&out)?[32], 21);
/// # ascend::Result::<()>::Ok(())
/// ```
///
/// # Forms
///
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
#[doc(inline)]
pub use kernel::{Bundle, Kernel, Module};
pub use memory::{
    AsDeviceSlice, AsDeviceSliceMut, CopySource, CopyTarget, DeviceBuffer, DeviceSlice,
    DeviceSliceMut, PinnedBuffer, PoolStatistics, Rows,
};
#[doc(inline)]
pub use mock::MockBuilder;
pub use model::{Model, ModelInputs, ModelOutputs, Port};
pub use stream::Stream;
pub use tensor::{AnyTensor, AsTensorMut, Format, Tensor, TensorMut};

/// What nearly every program needs: `use ascend::prelude::*;`.
pub mod prelude {
    #[doc(no_inline)]
    pub use ascend_macros::kernel;

    #[doc(no_inline)]
    pub use crate::kernel::{AnyFloat, VectorElement, VectorFloat, VectorNumber};
    #[doc(no_inline)]
    pub use crate::kernel::{
        CpuSlice, CubeCore, Global, Kernel, LocalTensor, MixedCore, Repeats, Team, Tile, VecIn,
        VecOut, VectorCore,
    };
    #[doc(no_inline)]
    pub use crate::{AnyTensor, AsTensorMut, Dispatch, Executor, HostTensor, Plan, Tensor, ops};
    #[doc(no_inline)]
    pub use crate::{AsDeviceSlice, AsDeviceSliceMut, DeviceBuffer, PinnedBuffer};
    #[doc(no_inline)]
    pub use crate::{Capture, Graph, launch};
    #[doc(no_inline)]
    pub use crate::{Device, Element, Event, Stream, bf16, f16};
}

/// What `ascend-smi` reports.
#[doc(hidden)]
pub mod __setup {
    pub use crate::driver::Choice;
    pub use crate::kernel::compile::{cache_folder, find_bisheng};
}

const _: () = {
    const fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(
        Device,
        Stream,
        (Event, Communicator, RootInfo),
        (Notify, DeviceValue, Completion, Model, Aborter),
        (trace::Trace, trace::Range, pipeline::Pipeline),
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
