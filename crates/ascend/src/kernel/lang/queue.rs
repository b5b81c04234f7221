//! Queues, which order the copies and the arithmetic on a buffer.
//!
//! A tensor's type says where in that order it is, and so what may be done with it:
//!
//! | Position | After `alloc` | After `deque` |
//! | --- | --- | --- |
//! | `VecIn` | `load`, `enque` | instructions |
//! | `VecOut` | instructions, `enque` | `store` |

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use ascend_core::aicore::{self, Local};

use super::element::KernelElement;
use super::memory::{Global, LocalTensor};
use super::native::Handle;
use super::tile::Span;
use crate::kernel;
use crate::kernel::translate::ty::{Ty, Value};

/// Where a queue lies in the flow of data: [`VecIn`] or [`VecOut`].
#[doc(alias = "TPosition")]
pub trait Position: sealed::Position + 'static {}

mod sealed {
    pub trait Position {
        const POSITION: super::aicore::Position;
        /// Its name in Ascend C.
        const NAME: &str;
    }
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident = $ascend_c:literal, computed when $state:ident;)*) => {$(
        $(#[$doc])*
        #[doc(alias = $ascend_c)]
        pub enum $name {}

        impl Position for $name {}

        impl sealed::Position for $name {
            const POSITION: aicore::Position = aicore::Position::$name;
            const NAME: &str = $ascend_c;
        }

        impl<T> Deref for QueueTensor<'_, $name, T, $state> {
            type Target = LocalTensor<T>;

            #[inline]
            fn deref(&self) -> &LocalTensor<T> {
                &self.tensor
            }
        }

        impl<T> DerefMut for QueueTensor<'_, $name, T, $state> {
            #[inline]
            fn deref_mut(&mut self) -> &mut LocalTensor<T> {
                &mut self.tensor
            }
        }
    )*};
}

positions! {
    /// From global memory to the vector unit.
    VecIn = "VECIN", computed when Dequeued;
    /// From the vector unit to global memory.
    VecOut = "VECOUT", computed when Allocated;
}

/// The state of a tensor from [`Queue::alloc`].
pub enum Allocated {}

/// The state of a tensor from [`Queue::deque`].
pub enum Dequeued {}

/// Buffers that pass from one stage of a kernel to the next. One tensor can be enqueued at a time.
#[doc(alias = "TQue")]
pub struct Queue<'k, P, T> {
    handle: Handle,
    id: u32,
    types: PhantomData<(&'k (), P, T)>,
}

impl<P, T: KernelElement> Queue<'_, P, T> {
    #[inline]
    pub(super) fn new(handle: Handle, id: u32) -> Self {
        Self {
            handle,
            id,
            types: PhantomData,
        }
    }

    #[inline]
    fn tensor<S>(&self, local: Local) -> QueueTensor<'_, P, T, S> {
        QueueTensor {
            tensor: LocalTensor::new(self.handle, local),
            queue: self.id,
            types: PhantomData,
        }
    }
}

impl<P: Position, T: KernelElement> Value for Queue<'_, P, T> {
    fn ty() -> Ty {
        Ty::builtin(&format!("AscendC::TQue<{}, 1>", P::NAME), Some(T::DTYPE))
    }
}

#[kernel]
impl<P: Position, T: KernelElement> Queue<'_, P, T> {
    /// Takes a free buffer. Its contents are arbitrary.
    #[doc(alias = "AllocTensor")]
    #[intrinsic("{Result} {result} = AllocTensor<{T}>({self});")]
    #[inline]
    #[track_caller]
    pub fn alloc(&self) -> QueueTensor<'_, P, T, Allocated> {
        let mut local = Local::default();
        self.handle.alloc(self.id, &mut local);
        self.tensor(local)
    }

    /// Takes the tensor that was enqueued, once the stage before has finished with it.
    #[doc(alias = "DeQue")]
    #[intrinsic("{Result} {result} = DeQue<{T}>({self});")]
    #[inline]
    #[track_caller]
    pub fn deque(&self) -> QueueTensor<'_, P, T, Dequeued> {
        let mut local = Local::default();
        self.handle.deque(self.id, &mut local);
        self.tensor(local)
    }
}

/// One buffer of a [`Queue`], in the state [`Allocated`] or [`Dequeued`]. Dropping it frees it.
///
/// While it belongs to the vector unit, it derefs to a [`LocalTensor`].
#[doc(alias = "FreeTensor")]
pub struct QueueTensor<'q, P, T, S> {
    tensor: LocalTensor<T>,
    queue: u32,
    types: PhantomData<(&'q (), P, S)>,
}

impl<P: Position, T: KernelElement, S> Value for QueueTensor<'_, P, T, S> {
    fn ty() -> Ty {
        Ty::queue_tensor(P::NAME, T::DTYPE)
    }
}

impl<P, T, S> Drop for QueueTensor<'_, P, T, S> {
    #[inline]
    fn drop(&mut self) {
        self.tensor.handle.free(self.queue, self.tensor.local);
    }
}

#[kernel]
impl<P: Position, T: KernelElement> QueueTensor<'_, P, T, Allocated> {
    /// Hands it to the next stage.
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
impl<T: KernelElement> QueueTensor<'_, VecIn, T, Allocated> {
    /// Copies these elements of `src` to its start. Any length will do.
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
impl<T: KernelElement> QueueTensor<'_, VecOut, T, Dequeued> {
    /// Copies its first elements to these elements of `dst`. Any length will do.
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
