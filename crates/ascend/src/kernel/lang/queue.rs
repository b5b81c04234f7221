//! Queues, which order the copies and the arithmetic on a buffer.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use ascend_core::aicore::{self, Local};

use super::config::{Depth, Fifo, InPlace, QueueConfig};
use super::element::KernelElement;
use super::flags::unit::{Mte2, Mte3, Vector};
use super::flags::with_event;
use super::memory::{Global, LocalTensor};
use super::native::Handle;
use super::tile::Span;
use crate::kernel;
use crate::kernel::translate::ty::{Ty, Value};

/// Where a queue lies in the flow of data: [`VecIn`], [`VecOut`], [`VecInOut`], or a
/// [`CubePosition`](super::cube::CubePosition).
#[doc(alias = "TPosition")]
pub trait Position: sealed::Position + 'static {}

/// A position on a vector core.
#[diagnostic::on_unimplemented(
    message = "a vector core has no position `{Self}`",
    note = "it has `VecIn`, `VecOut` and `VecInOut`; the others are those of a `CubeCore`"
)]
pub trait VectorPosition: Position {}

/// A position whose tensors are loaded from global memory.
pub trait Inbound: Position {}

/// A position whose tensors are stored to global memory.
pub trait Outbound: Position {}

pub(super) mod sealed {
    pub trait Position {
        const POSITION: super::aicore::Position;
        /// How the type of such a queue starts in Ascend C.
        const HEAD: &str;
    }
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident: $($way:ident)+ = $head:literal, computed when $state:ident;)*) => {$(
        $(#[$doc])*
        pub enum $name {}

        impl Position for $name {}
        impl VectorPosition for $name {}
        $(impl $way for $name {})+

        impl sealed::Position for $name {
            const POSITION: aicore::Position = aicore::Position::$name;
            const HEAD: &str = concat!("AscendC::", $head);
        }

        impl<T, C> Deref for QueueTensor<'_, $name, T, $state, C> {
            type Target = LocalTensor<T>;

            #[inline]
            fn deref(&self) -> &LocalTensor<T> {
                &self.tensor
            }
        }

        impl<T, C> DerefMut for QueueTensor<'_, $name, T, $state, C> {
            #[inline]
            fn deref_mut(&mut self) -> &mut LocalTensor<T> {
                &mut self.tensor
            }
        }
    )*};
}

positions! {
    /// From global memory to the vector unit.
    #[doc(alias = "VECIN")]
    VecIn: Inbound = "TQue<VECIN", computed when Dequeued;
    /// From the vector unit to global memory.
    #[doc(alias = "VECOUT")]
    VecOut: Outbound = "TQue<VECOUT", computed when Allocated;
    /// From global memory and back to it in one buffer, for a copy or for work in place.
    #[doc(alias = "TQueBind")]
    VecInOut: Inbound Outbound = "TQueBind<VECIN, VECOUT", computed when Computing;
}

/// The state of a tensor from [`Queue::alloc`].
pub enum Allocated {}

/// The state of a tensor of an [`InPlace`] queue between its `enque` and its `deque`.
pub enum Enqueued {}

/// The state of a tensor from [`Queue::deque`].
pub enum Dequeued {}

/// The state of a tensor from [`QueueTensor::compute`].
pub enum Computing {}

/// Buffers that pass from one stage of a kernel to the next.
///
/// A tensor's type says where it is on that way, and so what may be done with it:
///
/// | Position | After `alloc` | After `deque` |
/// | --- | --- | --- |
/// | [`VecIn`] | `load`, `enque` | instructions |
/// | [`VecOut`] | instructions, `enque` | `store` |
/// | [`VecInOut`] | `load`, `enque`; or `compute`, instructions and `finish` | `store` |
///
/// [`CubePosition`](super::cube::CubePosition) has those of a cube core.
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
///
/// #[kernel]
/// fn relu(core: VectorCore, x: &Global<f32>, y: &mut Global<f32>) {
///     let tiles = core.tiles(x.len(), 256);
///     let pipe = core.pipe();
///     let xs = pipe.queue::<VecIn, f32>(2, 256); // the next load runs beside this tile's work
///     let ys = pipe.queue::<VecOut, f32>(2, 256);
///     for tile in tiles {
///         xs.alloc().load(x, tile).enque();
///         let (input, mut output) = (xs.deque(), ys.alloc());
///         output.relu(&input, tile.len());
///         output.enque();
///         ys.deque().store(y, tile);
///     }
/// }
///
/// let stream = Device::mock()?.stream()?;
/// let mut y = stream.zeros(2)?;
/// launch!(relu<<<1, &stream>>>(&stream.upload(&[-1.0, 2.0])?, &mut y))?;
/// assert_eq!(stream.download(&y)?, [0.0, 2.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "TQue")]
pub struct Queue<'k, P, T, C = Depth<1>> {
    handle: Handle,
    id: u32,
    types: PhantomData<(&'k (), P, T, C)>,
}

impl<P, T: KernelElement, C> Queue<'_, P, T, C> {
    #[inline]
    pub(super) fn new(handle: Handle, id: u32) -> Self {
        Self {
            handle,
            id,
            types: PhantomData,
        }
    }

    #[inline]
    fn tensor<S>(&self, local: Local) -> QueueTensor<'_, P, T, S, C> {
        QueueTensor {
            tensor: LocalTensor::new(self.handle, local),
            queue: self.id,
            types: PhantomData,
        }
    }

    /// How many of its buffers are enqueued, and how many are free.
    #[inline]
    #[track_caller]
    fn census(&self) -> [u32; 2] {
        let mut counts = [0; 2];
        self.handle.census(self.id, &mut counts);
        counts
    }
}

impl<P: Position, T: KernelElement, C: QueueConfig> Value for Queue<'_, P, T, C> {
    fn ty() -> Ty {
        Ty::builtin(&C::spelling(P::HEAD, size_of::<T>()), Some(T::DTYPE))
    }
}

#[kernel]
impl<P: Position, T: KernelElement, C: QueueConfig> Queue<'_, P, T, C> {
    /// Takes a free buffer. Its contents are arbitrary.
    ///
    /// # Faults
    ///
    /// If all its buffers are in use, where a card would wait for ever. The report says where each
    /// is held.
    #[doc(alias = "AllocTensor")]
    #[intrinsic("{Result} {result} = AllocTensor<{T}>({self});")]
    #[inline]
    #[track_caller]
    pub fn alloc(&self) -> QueueTensor<'_, P, T, Allocated, C> {
        let mut local = Local::default();
        self.handle.alloc(self.id, &mut local);
        self.tensor(local)
    }
}

#[kernel]
impl<P: Position, T: KernelElement, C: Fifo> Queue<'_, P, T, C> {
    /// Takes the tensor that was enqueued first, once the stage before has finished with it.
    ///
    /// # Faults
    ///
    /// If nothing is enqueued.
    #[doc(alias = "DeQue")]
    #[intrinsic("{Result} {result} = DeQue<{T}>({self});")]
    #[inline]
    #[track_caller]
    pub fn deque(&self) -> QueueTensor<'_, P, T, Dequeued, C> {
        let mut local = Local::default();
        self.handle.deque(self.id, &mut local);
        self.tensor(local)
    }

    /// How many tensors are enqueued.
    #[doc(alias("GetTensorCountInQue", "HasTensorInQue", "VacantInQue"))]
    #[intrinsic("{Result} {result} = {self}.GetTensorCountInQue();")]
    #[inline]
    #[track_caller]
    pub fn enqueued(&self) -> usize {
        self.census()[0] as usize
    }

    /// Whether [`alloc`](Self::alloc) would find a buffer.
    #[doc(alias = "HasIdleBuffer")]
    #[intrinsic("{Result} {result} = {self}.HasIdleBuffer();")]
    #[inline]
    #[track_caller]
    pub fn has_free_buffer(&self) -> bool {
        self.census()[1] > 0
    }

    /// Ends the queue, so that its buffers no longer count towards the 8 of a position (4 on the
    /// 910A). Their memory stays reserved.
    ///
    /// # Faults
    ///
    /// If a tensor is still enqueued.
    #[doc(alias = "FreeAllEvent")]
    #[intrinsic("Require(!{self}.HasTensorInQue()); {self}.FreeAllEvent();")]
    #[inline]
    #[track_caller]
    pub fn free_all_events(self) {
        self.handle.free_all_events(self.id);
    }
}

/// One buffer of a [`Queue`], in a state such as [`Allocated`] or [`Dequeued`]. Dropping it frees it.
///
/// While it belongs to the vector unit, it derefs to a [`LocalTensor`].
#[doc(alias = "FreeTensor")]
pub struct QueueTensor<'q, P, T, S, C = Depth<1>> {
    pub(super) tensor: LocalTensor<T>,
    queue: u32,
    types: PhantomData<(&'q (), P, S, C)>,
}

impl<'q, P, T: KernelElement, S, C> QueueTensor<'q, P, T, S, C> {
    #[inline]
    fn into_state<Next>(self) -> QueueTensor<'q, P, T, Next, C> {
        let this = std::mem::ManuallyDrop::new(self);
        QueueTensor {
            tensor: LocalTensor::new(this.tensor.handle, this.tensor.local),
            queue: this.queue,
            types: PhantomData,
        }
    }
}

impl<P: Position, T: KernelElement, S, C: QueueConfig> Value for QueueTensor<'_, P, T, S, C> {
    fn ty() -> Ty {
        Ty::queue_tensor(&C::spelling(P::HEAD, size_of::<T>()), T::DTYPE)
    }
}

impl<P, T, S, C> Drop for QueueTensor<'_, P, T, S, C> {
    #[inline]
    fn drop(&mut self) {
        self.tensor.handle.free(self.queue, self.tensor.local);
    }
}

#[kernel]
impl<P: Position, T: KernelElement, C: Fifo> QueueTensor<'_, P, T, Allocated, C> {
    /// Hands it to the next stage.
    ///
    /// # Faults
    ///
    /// If the queue holds as many tensors as its depth; and at the end of the block, if this one
    /// was never dequeued.
    #[doc(alias = "EnQue")]
    #[intrinsic("EnQue({self});")]
    #[inline]
    #[track_caller]
    pub fn enque(self) {
        self.tensor.handle.enque(self.queue, self.tensor.local);
        std::mem::forget(self);
    }
}

#[kernel]
impl<'q, P: Position, T: KernelElement> QueueTensor<'q, P, T, Allocated, InPlace> {
    /// Ends this stage's work on it.
    ///
    /// # Faults
    ///
    /// At the end of the block, if it was never dequeued.
    #[intrinsic("{self}.queue->queue.EnQue({self}); {self}")]
    #[inline]
    #[track_caller]
    pub fn enque(self) -> QueueTensor<'q, P, T, Enqueued, InPlace> {
        self.tensor.handle.enque(self.queue, self.tensor.local);
        self.into_state()
    }
}

#[kernel]
impl<'q, P: Position, T: KernelElement> QueueTensor<'q, P, T, Enqueued, InPlace> {
    /// Hands it to the next stage, once the stage before has finished with it.
    #[intrinsic("{self}.queue->queue.DeQue({self}); {self}")]
    #[inline]
    #[track_caller]
    pub fn deque(mut self) -> QueueTensor<'q, P, T, Dequeued, InPlace> {
        self.tensor.handle.deque(self.queue, &mut self.tensor.local);
        self.into_state()
    }
}

#[kernel]
impl<'q, T: KernelElement, C: QueueConfig> QueueTensor<'q, VecInOut, T, Allocated, C> {
    /// Hands it to the vector unit, once its loads have ended.
    ///
    /// # Faults
    ///
    /// As for [`Pipe::order`](crate::kernel::Pipe::order).
    #[intrinsic(with_event::<Mte2, Vector>("Order<EVENT>(); {self}"))]
    #[inline]
    #[track_caller]
    pub fn compute(self) -> QueueTensor<'q, VecInOut, T, Computing, C> {
        self.tensor.handle.order::<Mte2, Vector>();
        self.into_state()
    }
}

#[kernel]
impl<'q, T: KernelElement, C: QueueConfig> QueueTensor<'q, VecInOut, T, Computing, C> {
    /// Makes it ready to store, once its instructions have ended.
    ///
    /// # Faults
    ///
    /// As for [`Pipe::order`](crate::kernel::Pipe::order).
    #[intrinsic(with_event::<Vector, Mte3>("Order<EVENT>(); {self}"))]
    #[inline]
    #[track_caller]
    pub fn finish(self) -> QueueTensor<'q, VecInOut, T, Dequeued, C> {
        self.tensor.handle.order::<Vector, Mte3>();
        self.into_state()
    }
}

#[kernel]
impl<P: Inbound, T: KernelElement, C: QueueConfig> QueueTensor<'_, P, T, Allocated, C> {
    /// Copies these elements of `src` to its start. Any length will do.
    ///
    /// # Faults
    ///
    /// As for [any copy](crate::kernel::Global#faults).
    #[doc(alias("DataCopy", "DataCopyPad"))]
    #[intrinsic("CopyIn({self}, {src}, {range}); {self}")]
    #[inline]
    #[track_caller]
    pub fn load<S: Span>(self, src: &Global<T>, range: S) -> Self {
        let (start, end) = range.ends();
        self.tensor
            .handle
            .copy_in(T::DTYPE, self.tensor.local, &src.raw, start, end);
        self
    }

    /// As [`load`](Self::load), to its elements from `at` on, which is a multiple of 32 bytes.
    ///
    /// # Faults
    ///
    /// If `at` is past the tensor's end. Also as for [any copy](crate::kernel::Global#faults).
    #[intrinsic("CopyIn(Slice({self}, {at}, {self}.GetSize()), {src}, {range}); {self}")]
    #[inline]
    #[track_caller]
    pub fn load_at<S: Span>(self, at: usize, src: &Global<T>, range: S) -> Self {
        let (start, end) = range.ends();
        self.tensor
            .handle
            .copy_in(T::DTYPE, self.tensor.rest(at).local, &src.raw, start, end);
        self
    }
}

#[kernel]
impl<P: Outbound, T: KernelElement, C: QueueConfig> QueueTensor<'_, P, T, Dequeued, C> {
    /// Copies its first elements to these elements of `dst`. Any length will do.
    ///
    /// # Faults
    ///
    /// As for [any copy](crate::kernel::Global#faults).
    #[doc(alias("DataCopy", "DataCopyPad"))]
    #[intrinsic("CopyOut({dst}, {self}, {range});")]
    #[inline]
    #[track_caller]
    pub fn store<S: Span>(&self, dst: &mut Global<T>, range: S) {
        let (start, end) = range.ends();
        self.tensor
            .handle
            .copy_out(T::DTYPE, &dst.raw, self.tensor.local, start, end);
    }

    /// As [`store`](Self::store), from its elements from `at` on, which is a multiple of 32 bytes.
    ///
    /// # Faults
    ///
    /// If `at` is past the tensor's end. Also as for [any copy](crate::kernel::Global#faults).
    #[intrinsic("CopyOut({dst}, Slice({self}, {at}, {self}.GetSize()), {range});")]
    #[inline]
    #[track_caller]
    pub fn store_from<S: Span>(&self, at: usize, dst: &mut Global<T>, range: S) {
        let (start, end) = range.ends();
        self.tensor
            .handle
            .copy_out(T::DTYPE, &dst.raw, self.tensor.rest(at).local, start, end);
    }
}
