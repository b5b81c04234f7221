//! Kernels: code for the AI cores, written in Rust.
//!
//! [`#[kernel]`](macro@crate::kernel) makes a function into a [`Kernel`], and [`launch!`](crate::launch)
//! queues it. The mock runs the Rust itself; [`Kernel::source`] is the same kernel as Ascend C. The
//! book's page on the kernel language says which part of Rust a kernel may use.
//!
//! ```
//! use ascend::prelude::*;
//!
//! #[kernel]
//! fn double(core: VectorCore, x: &Global<f32>, y: &mut Global<f32>) {
//!     let tiles = core.tiles(y.len(), 1024);
//!     let pipe = core.pipe();
//!     let xs = pipe.queue::<VecIn, f32>(2, 1024);
//!     let ys = pipe.queue::<VecOut, f32>(2, 1024);
//!     for tile in tiles {
//!         xs.alloc().load(x, tile).enque();
//!         let mut doubled = ys.alloc();
//!         doubled.mul_scalar(&xs.deque(), 2.0, tile.len());
//!         doubled.enque();
//!         ys.deque().store(y, tile);
//!     }
//! }
//!
//! let stream = Device::mock()?.stream()?;
//! let (x, mut y) = (stream.upload(&[1.0, 2.0])?, stream.zeros(2)?);
//! launch!(double<<<8, &stream>>>(&x, &mut y))?;
//! assert_eq!(stream.download(&y)?, [2.0, 4.0]);
//! # ascend::Result::<()>::Ok(())
//! ```
//!
//! # Where things are
//!
//! | To | Use |
//! | --- | --- |
//! | learn which block this is, and its share | [`VectorCore`], [`CubeCore`], [`Tiles`] |
//! | reserve local memory | [`Pipe`] |
//! | copy in and out | [`Global`], [`Queue`], [`QueueTensor`], [`Rows`] |
//! | compute on vectors | [`LocalTensor`], [`Repeats`] |
//! | multiply matrices | [`Matmul`]; by hand, [`Matrix`] and [`CubePosition`] |
//! | order a core's units by hand | [`Pipe::order`], [`Flag`], [`unit`](mod@unit) |
//! | wait for other cores | [`Team`], [`CrossFlag`], [`MixedCore`] |
//! | run scalar code on the AI CPU | [`CpuSlice`] |
//! | bring Ascend C | [`Module`], [`Source`], [`In`], [`InOut`], [`Out`], [`ByValue`] |
//!
//! # Faults
//!
//! Nothing in a kernel returns an error. A broken rule ends the launch, and the next synchronise or
//! download gives an [`Error::Fault`](crate::Error::Fault). On the mock it names the kernel, the
//! block, the line and the fix. Each method lists its own under *Faults*. Beside those, any kernel
//! faults at:
//!
//! - A failed `assert!`, or a `panic!`.
//! - An integer's division by zero, or an array's index out of bounds.
//! - A block that seems never to end: one of over 2³² steps, or as many as `ASCEND_STEP_LIMIT` says.
//!
//! A card checks assertions, bounds, alignment, the buffers' sizes, and the use of queues and flags.
//! Only the mock finds races, unwritten elements, deadlocks and endless blocks.

/// Calls `$then` with each tail of a list of pairs, down to the empty one.
macro_rules! for_each_length {
    ($then:ident:) => {
        $then!();
    };
    ($then:ident: $first:ident $name:ident $($rest:ident)*) => {
        $then!($first $name $($rest)*);
        for_each_length!($then: $($rest)*);
    };
}

mod argument;
pub(crate) mod compile;
mod cooperative;
mod handle;
mod lang;
mod launch;
mod loaded;
mod module;
mod packing;
mod source;
mod translate;

pub(crate) use argument::{Buffer, Elements};
pub use argument::{ByValue, In, InOut, KernelInput, KernelOutput, Out, Parameter};
pub use compile::Bundle;
pub(crate) use handle::Code;
pub use handle::{AsKernel, Kernel};
pub use lang::config::{Depth, Fifo, Fixed, InPlace, QueueConfig};
pub use lang::copy::{AtomicElement, Rows};
pub use lang::cpu::CpuSlice;
pub use lang::cube::{
    A1, A2, B1, B2, C1, C2, Co1, Co2, CubeElement, CubePosition, CubeShort, CubeSum, Finish,
    Matmul, Matrix, MatrixBuffer, Nd, Product, StoresAs, Window, layout,
};
pub use lang::element::{
    AddsTo, AnyFloat, CastTo, KernelElement, Lane, RoundTo, VectorAddRelu, VectorBits,
    VectorElement, VectorEq, VectorFloat, VectorIndex, VectorInteger, VectorNumber, VectorRelu,
    VectorShort,
};
pub use lang::flags::{Flag, Unit, UnitOf, unit};
pub use lang::memory::{Global, LocalTensor, View, ViewMut};
pub use lang::operators::{Bits, Integer, Number, Scalar, Unsigned};
pub use lang::pipe::{CubeCore, CubePipe, Pipe, VectorCore};
pub use lang::queue::{
    Allocated, Computing, Dequeued, Enqueued, Inbound, Outbound, Position, Queue, QueueTensor,
    VecIn, VecInOut, VecOut, VectorPosition,
};
pub use lang::team::{CrossFlag, MixedCore, Team};
pub use lang::tile::{Span, Tile, Tiles};
pub use lang::vector::{Extent, Repeats};
pub(crate) use launch::Launch;
pub use launch::{BlockCount, LaunchTarget};
pub(crate) use loaded::Binaries;
pub use module::{CoreKind, Module};
pub use packing::Plain;
pub use source::{Signature, Source};
pub use translate::ty::Value;

/// What the macros' output uses.
#[doc(hidden)]
pub mod __private {
    pub use ascend_core::aicore::{Block, KernelType};
    pub use ascend_macros::launch;

    pub use super::handle::{Definition, KernelForm};
    pub use super::lang::element::Computed;
    pub use super::lang::lanes;
    pub use super::lang::methods::{self, widen};
    pub use super::lang::native::{enter, fail};
    pub use super::lang::operators::*;
    pub use super::lang::pipe::Core;
    pub use super::lang::print::{hexadecimal, print, printed};
    pub use super::lang::team::kernel_type;
    pub use super::lang::tile::Sequence;
    pub use super::lang::turns::Turns;
    pub use super::launch::Configure;
    pub use super::loaded::Loaded;
    pub use super::packing::{Sink, Unpacker};
    pub use super::translate::syntax::{
        Call, Describe, Function, Node, Pattern, Slot, Syntax, leave,
    };
    pub use super::translate::ty::Ty;
    pub use super::{
        CpuSlice, Global, In, InOut, Kernel, Lane, Out, Plain, Value, VecIn, VecOut, VectorCore,
    };
}
