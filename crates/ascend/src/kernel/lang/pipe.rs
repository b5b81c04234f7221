//! The core that runs a block, and the pipe that lays out its local memory.

use std::marker::PhantomData;

use ascend_core::aicore::{DATA_BLOCK, KernelType, Local, Memory};

use super::config::{Depth, Fixed, InPlace, QueueConfig};
use super::element::KernelElement;
use super::flags::unit::{Cube, Vector};
use super::memory::{LocalTensor, ViewMut};
use super::native::{Arguments, Handle};
use super::queue::{Position, Queue, VectorPosition};
use super::tile::Tiles;
use crate::kernel;
use crate::kernel::translate::ty::{Ty, Value};

/// What a kernel's first parameter can be.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a core",
    note = "use `VectorCore` or `CubeCore`"
)]
pub trait Core<'k> {
    /// What a kernel with this parameter is built as.
    const KERNEL_TYPE: KernelType;
    /// The core that runs `block`.
    fn running(block: &Arguments<'k>) -> Self;
}

macro_rules! cores {
    ($($(#[$doc:meta])* $name:ident: $kernel_type:ident, $unit:ident, $pipe:literal;)*) => {$(
        $(#[$doc])*
        pub struct $name<'k> {
            pub(super) handle: Handle,
            block: PhantomData<&'k ()>,
        }

        impl<'k> Core<'k> for $name<'k> {
            const KERNEL_TYPE: KernelType = KernelType::$kernel_type;

            #[inline]
            fn running(block: &Arguments<'k>) -> Self {
                Self {
                    handle: block.handle,
                    block: PhantomData,
                }
            }
        }

        impl Value for $name<'_> {
            fn ty() -> Ty {
                Ty::builtin(stringify!($name), None)
            }
        }

        impl Value for Pipe<'_, $unit> {
            fn ty() -> Ty {
                Ty::builtin(concat!($pipe, "*"), None)
            }
        }

        #[kernel]
        impl<'k> $name<'k> {
            /// Which block this is, from 0. Where a block has two vector cores, each has its own:
            /// twice the block's, plus its [`sub_block_index`](Self::sub_block_index).
            #[doc(alias("GetBlockIdx", "blockIdx"))]
            #[intrinsic("static_cast<uint64_t>(AscendC::GetBlockIdx())")]
            #[inline]
            pub fn block_index(&self) -> usize {
                self.handle.block().index as usize
            }

            /// How many blocks the launch has.
            #[doc(alias("GetBlockNum", "gridDim"))]
            #[intrinsic("static_cast<uint64_t>(AscendC::GetBlockNum())")]
            #[inline]
            pub fn block_count(&self) -> usize {
                self.handle.block().count as usize
            }

            /// Which of its block's cores of this type it is: 0, or 1 for a second vector core.
            #[doc(alias = "GetSubBlockIdx")]
            #[inline]
            pub fn sub_block_index(&self) -> usize {
                self.block_index() % self.sub_block_count()
            }

            /// How many cores of this type a block has: 2 for the vector cores of a
            /// [`MixedCore<2>`](crate::kernel::MixedCore), and otherwise 1.
            #[doc(alias("GetSubBlockNum", "GetTaskRatio"))]
            #[intrinsic("TaskRatio()")]
            #[inline]
            pub fn sub_block_count(&self) -> usize {
                self.handle.block().ratio as usize
            }

            /// The chip's architecture: 2201 for an Atlas A2 or A3, 3510 for a 950, 2002 for a 310P, 3002 for
            /// a 310B and 1001 for a 910A. An `if` that compares it with a number prints only the branch taken.
            #[doc(alias = "__NPU_ARCH__")]
            #[intrinsic("{Architecture}")]
            #[inline]
            pub fn architecture(&self) -> u32 {
                self.handle.chip().arch
            }

            /// Cuts `len` elements into tiles of `tile_len`, and gives this core's share of them. The
            /// cores' shares cover each element once, the ragged end included.
            ///
            /// # Faults
            ///
            /// If `tile_len` is 0.
            #[inline]
            #[track_caller]
            pub fn tiles(&self, len: usize, tile_len: usize) -> Tiles {
                let cores = self.block_count() * self.sub_block_count();
                if self.has_padded_copy() {
                    Tiles::share(len, tile_len, self.block_index(), cores)
                } else {
                    Tiles::share_keeping_end(len, tile_len, self.block_index(), cores)
                }
            }

            #[intrinsic("{Has DataCopyPad}")]
            #[inline]
            fn has_padded_copy(&self) -> bool {
                self.handle.chip().has("DataCopyPad")
            }

            /// The core's one pipe. This uses the core up, so ask for the block's index and tiles first.
            #[doc(alias = "TPipe")]
            #[intrinsic(concat!("static_cast<", $pipe, "*>(GetTPipePtr())"))]
            #[inline]
            #[track_caller]
            pub fn pipe(self) -> Pipe<'k, $unit> {
                // The source for such a chip keeps a data block for itself.
                let chip = self.handle.chip();
                if !(chip.has("Trap") && chip.has("DataCopyPad")) {
                    self.handle
                        .init_buffer(Memory::Ub, DATA_BLOCK as u64, &mut Local::default());
                }
                Pipe {
                    handle: self.handle,
                    block: PhantomData,
                }
            }
        }
    )*};
}

cores! {
    /// The vector core that runs one block of a kernel. It is the kernel's first parameter.
    #[doc(alias("AIV", "KERNEL_TYPE_AIV_ONLY"))]
    VectorCore: AivOnly, Vector, "Pipe";
    /// The cube core that runs one block of a kernel that multiplies matrices. It is the kernel's
    /// first parameter.
    #[doc(alias("AIC", "KERNEL_TYPE_AIC_ONLY"))]
    CubeCore: AicOnly, Cube, "CubePipe";
}

/// Hands out a core's memory. What it gives stays reserved until the block ends.
///
/// `K` is the unit that the core computes with. The default is that of a [`VectorCore`].
///
/// # Faults
///
/// Making any queue or buffer can raise these:
///
/// - It has no buffer, or a buffer has no element.
/// - The buffers so far do not fit in their memory. The report lists them.
/// - The kernel has over 64 buffers, or its queues have over 8 at one position (4 on the 910A).
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
///
/// #[kernel]
/// fn reserve(core: VectorCore, len: usize) {
///     let pipe = core.pipe();
///     let _inputs = pipe.queue::<VecIn, f32>(2, len);
///     let _work = pipe.buffer::<f32>(len);
/// }
///
/// let stream = Device::mock()?.stream()?;
/// launch!(reserve<<<1, &stream>>>(8192))?;
/// stream.synchronize()?;
/// launch!(reserve<<<1, &stream>>>(16384))?;
/// let fault = stream.synchronize().unwrap_err().to_string();
/// assert!(fault.contains("the buffers need 196608 bytes"));
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "TPipe")]
pub struct Pipe<'k, K = Vector> {
    pub(super) handle: Handle,
    block: PhantomData<(&'k (), K)>,
}

/// The pipe of a [`CubeCore`].
pub type CubePipe<'k> = Pipe<'k, Cube>;

#[kernel]
impl<'k> Pipe<'k> {
    /// A queue with `buffers` buffers of `len` elements. Two buffers let a copy run beside the
    /// arithmetic. One tensor can be enqueued at a time.
    ///
    /// # Faults
    ///
    /// As for [any queue or buffer](Pipe#faults).
    #[doc(alias = "InitBuffer")]
    #[intrinsic(NEW_QUEUE)]
    #[inline]
    #[track_caller]
    pub fn queue<P: VectorPosition, T: KernelElement>(
        &self,
        buffers: usize,
        len: usize,
    ) -> Queue<'k, P, T> {
        self.new_queue(buffers, len)
    }

    /// As [`queue`](Self::queue), but `DEPTH` tensors can be enqueued at a time, to load ahead.
    ///
    /// # Faults
    ///
    /// As for [any queue or buffer](Pipe#faults).
    #[intrinsic(NEW_QUEUE)]
    #[inline]
    #[track_caller]
    pub fn deep_queue<P: VectorPosition, T: KernelElement, const DEPTH: usize>(
        &self,
        buffers: usize,
        len: usize,
    ) -> Queue<'k, P, T, Depth<DEPTH>> {
        self.new_queue(buffers, len)
    }

    /// As [`queue`](Self::queue), with a depth of 0: see [`InPlace`].
    ///
    /// # Faults
    ///
    /// As for [any queue or buffer](Pipe#faults).
    #[intrinsic(
        "{Result} {result}; {self}->InitBuffer({result}.queue, {result}.idle = Buffers({buffers}), Bytes<{T}>({len}));"
    )]
    #[inline]
    #[track_caller]
    pub fn in_place_queue<P: VectorPosition, T: KernelElement>(
        &self,
        buffers: usize,
        len: usize,
    ) -> Queue<'k, P, T, InPlace> {
        self.new_queue(buffers, len)
    }

    /// As [`queue`](Self::queue), with the sizes in its type: see [`Fixed`].
    ///
    /// # Faults
    ///
    /// As for [any queue or buffer](Pipe#faults).
    #[intrinsic(format!(
        "{{Result}} {{result}}; {{self}}->InitBuffer({{result}}, {BUFFERS}, {});",
        (LEN * size_of::<T>()).next_multiple_of(DATA_BLOCK)
    ))]
    #[inline]
    #[track_caller]
    pub fn fixed_queue<
        P: VectorPosition,
        T: KernelElement,
        const BUFFERS: usize,
        const LEN: usize,
    >(
        &self,
    ) -> Queue<'k, P, T, Fixed<BUFFERS, LEN>> {
        self.new_queue(BUFFERS, LEN)
    }

    /// A tensor of `len` elements for intermediate results. Its contents are arbitrary.
    ///
    /// # Faults
    ///
    /// As for [any queue or buffer](Pipe#faults).
    #[doc(alias("TBuf", "VECCALC"))]
    #[intrinsic("{Result} {result} = NewBuffer<{T}>({self}, {len});")]
    #[inline]
    #[track_caller]
    pub fn buffer<T: KernelElement>(&self, len: usize) -> ViewMut<'k, T> {
        let mut local = Local::default();
        self.handle
            .init_buffer(Memory::Ub, bytes::<T>(len), &mut local);
        ViewMut::new(LocalTensor::new(self.handle, local))
    }
}

const NEW_QUEUE: &str =
    "{Result} {result}; {self}->InitBuffer({result}, Buffers({buffers}), Bytes<{T}>({len}));";

impl<'k, K> Pipe<'k, K> {
    #[inline]
    #[track_caller]
    pub(super) fn new_queue<P: Position, T: KernelElement, C: QueueConfig>(
        &self,
        buffers: usize,
        len: usize,
    ) -> Queue<'k, P, T, C> {
        let mut id = 0;
        self.handle.init_queue(
            P::POSITION,
            true,
            C::DEPTH,
            buffers as u64,
            bytes::<T>(len),
            &mut id,
        );
        Queue::new(self.handle, id)
    }
}

#[inline]
pub(super) fn bytes<T>(len: usize) -> u64 {
    len.saturating_mul(size_of::<T>()) as u64
}
