//! The cube core's positions, and their queues.

use std::ops::{Deref, DerefMut};

use ascend_core::aicore::{self, Local};
use bytemuck::TransparentWrapper;

use super::element::side;
use super::layout::{Bias, Nz, Results, Row, Sums, Zn, Zz};
use super::{
    CubeElement, CubeShort, CubeSum, Finish, LINES, Matrix, MatrixBuffer, Nd, StoresAs, Window,
};
use crate::kernel;
use crate::kernel::lang::pipe::bytes;
use crate::kernel::lang::queue::sealed;
use crate::kernel::unit::Cube;
use crate::kernel::{
    Allocated, Depth, Dequeued, Global, KernelElement, LocalTensor, Pipe, Position, Queue,
    QueueConfig, QueueTensor,
};

/// No memory of any chip has room for a longer side.
const MAX_SIDE: usize = 1 << 20;

/// A position on a cube core.
///
/// Each has its layout, and a tensor's state says what may be done with it:
///
/// | Position | After `alloc` | After `deque` |
/// | --- | --- | --- |
/// | `A1`, `B1` | `load`, `load_nz` | a source of `A2` or `B2` |
/// | `A2`, `B2` | `load`, `load_transposed` | an operand |
/// | `C1`, `C2` | `load` | a source of `C2`; a bias |
/// | `Co1` | `mmad`, `mmad_add`, `mmad_bias` | `store`; a source of `Co2` |
/// | `Co2` | `load` | `store` |
#[diagnostic::on_unimplemented(
    message = "a cube core has no position `{Self}`",
    note = "it has `A1`, `A2`, `B1`, `B2`, `C1`, `C2`, `Co1` and `Co2`"
)]
pub trait CubePosition: Position {
    /// How its matrices lie: one of [`layout`](super::layout).
    type Layout;
    #[doc(hidden)]
    const NAME: &str;
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident: $layout:ident = $queue:literal at $ascend_c:literal;)*) => {$(
        $(#[$doc])*
        pub enum $name {}

        impl Position for $name {}

        impl CubePosition for $name {
            type Layout = $layout;
            const NAME: &str = $ascend_c;
        }

        impl sealed::Position for $name {
            const POSITION: aicore::Position = aicore::Position::$name;
            const HEAD: &str = concat!($queue, "<AscendC::TPosition::", $ascend_c);
        }

        positions!(@deref $name $layout Dequeued);
    )*};
    (@deref $name:ident $layout:ident $state:ident) => {
        impl<T, C> Deref for QueueTensor<'_, $name, T, $state, C> {
            type Target = Matrix<$layout, T>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                Matrix::wrap_ref(&self.tensor)
            }
        }
    };
}

positions! {
    /// From global memory to L1, for left operands.
    A1: Nz = "ConvertingQueue" at "A1";
    /// From global memory to L1, for right operands.
    B1: Nz = "ConvertingQueue" at "B1";
    /// From global memory to L1, for a bias.
    C1: Row = "AscendC::TQue" at "C1";
    /// From L1 to L0A.
    A2: Zz = "AscendC::TQue" at "A2";
    /// From L1 to L0B.
    B2: Zn = "AscendC::TQue" at "B2";
    /// From L1 to the bias table.
    C2: Bias = "AscendC::TQue" at "C2";
    /// From the cube unit out of L0C.
    Co1: Sums = "AscendC::TQue" at "CO1";
    /// From L0C through the unified buffer to global memory, on a 310P or a 910A.
    Co2: Results = "ConvertingQueue" at "CO2";
}
positions!(@deref Co1 Sums Allocated);

impl<T, C> DerefMut for QueueTensor<'_, Co1, T, Allocated, C> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        Matrix::wrap_mut(&mut self.tensor)
    }
}

/// The elements that a matrix takes at `P`, in whole fractals.
#[kernel(helper)]
#[inline]
#[track_caller]
fn padded<P: CubePosition, T: KernelElement>(rows: usize, cols: usize) -> usize {
    assert!(
        rows.max(cols) <= MAX_SIDE,
        "no memory of a cube core has room for {rows} x {cols} elements"
    );
    let height = const {
        match P::POSITION {
            aicore::Position::C1 | aicore::Position::C2 => 1,
            aicore::Position::Co1 | aicore::Position::Co2 => LINES,
            _ => side::<T>(),
        }
    };
    rows.next_multiple_of(height) * cols.next_multiple_of(const { side::<T>() })
}

#[kernel]
impl<'k> Pipe<'k, Cube> {
    /// A queue with `buffers` buffers, each for a matrix of up to `rows` by `cols` elements. A bias is
    /// one row. One tensor can be enqueued at a time.
    ///
    /// # Faults
    ///
    /// If the chip has no such position: `C2` needs a bias table, and `Co2` a chip with no Fixpipe.
    /// Also as for [any queue or buffer](Pipe#faults).
    #[doc(alias = "InitBuffer")]
    #[inline]
    #[track_caller]
    pub fn queue<P: CubePosition, T: KernelElement>(
        &self,
        buffers: usize,
        rows: usize,
        cols: usize,
    ) -> Queue<'k, P, T> {
        self.deep_queue::<P, T, 1>(buffers, rows, cols)
    }

    /// As [`queue`](Self::queue), but `DEPTH` tensors can be enqueued at a time, to load ahead.
    ///
    /// # Faults
    ///
    /// If the chip has no such position: `C2` needs a bias table, and `Co2` a chip with no Fixpipe.
    /// Also as for [any queue or buffer](Pipe#faults).
    #[inline]
    #[track_caller]
    pub fn deep_queue<P: CubePosition, T: KernelElement, const DEPTH: usize>(
        &self,
        buffers: usize,
        rows: usize,
        cols: usize,
    ) -> Queue<'k, P, T, Depth<DEPTH>> {
        self.queue_of::<P, T, DEPTH>(buffers, padded::<P, T>(rows, cols))
    }

    /// Room at `P` for a matrix of up to `rows` by `cols` elements. No queue orders its uses: put
    /// [`order`](Self::order) or a [`Flag`](crate::kernel::Flag) between them.
    ///
    /// # Faults
    ///
    /// As for [`queue`](Self::queue).
    #[doc(alias = "TBuf")]
    #[inline]
    #[track_caller]
    pub fn buffer<P: CubePosition, T: KernelElement>(
        &self,
        rows: usize,
        cols: usize,
    ) -> MatrixBuffer<'k, P::Layout, T> {
        if const { matches!(P::POSITION, aicore::Position::Co2) } {
            assert!(
                !self.has_fixpipe(),
                "this chip has no buffers at CO2, which is its global memory; store results straight from CO1 (Fixpipe)"
            );
        }
        self.buffer_of::<P, T>(padded::<P, T>(rows, cols))
    }

    #[intrinsic(format!(
        "{{Result}} {{result}}; {{self}}->InitQueue({{result}}, {}, Buffers({{buffers}}), {{len}} * sizeof({{T}}));",
        P::POSITION.memory() as u8
    ))]
    #[inline]
    #[track_caller]
    fn queue_of<P: CubePosition, T: KernelElement, const DEPTH: usize>(
        &self,
        buffers: usize,
        len: usize,
    ) -> Queue<'k, P, T, Depth<DEPTH>> {
        self.new_queue(buffers, len)
    }

    #[intrinsic(format!(
        "{{Result}} {{result}} = {{self}}->NewMatrix<{{T}}, AscendC::TPosition::{}>({}, {{len}});",
        P::NAME,
        P::POSITION.memory() as u8
    ))]
    #[inline]
    #[track_caller]
    fn buffer_of<P: CubePosition, T: KernelElement>(
        &self,
        len: usize,
    ) -> MatrixBuffer<'k, P::Layout, T> {
        let mut local = Local::default();
        self.handle
            .init_buffer(P::POSITION.memory(), bytes::<T>(len), &mut local);
        MatrixBuffer::new(LocalTensor::new(self.handle, local))
    }
}

#[kernel]
impl<P: CubePosition, T: KernelElement, C: QueueConfig> QueueTensor<'_, P, T, Allocated, C> {
    #[intrinsic("{self}")]
    #[inline]
    fn matrix(&mut self) -> MatrixBuffer<'_, P::Layout, T> {
        MatrixBuffer::new(LocalTensor::new(self.tensor.handle, self.tensor.local))
    }
}

/// Declares loads that hand the tensor back, so that `enque` can follow.
macro_rules! loads {
    ($($position:ident of $element:ident: $name:ident = $layout:ident::$method:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[kernel]
        impl<T: $element, C: QueueConfig> QueueTensor<'_, $position, T, Allocated, C> {
            #[doc = concat!("As `", stringify!($method), "` of a [`Matrix`] in [`", stringify!($layout), "`].")]
            ///
            /// # Faults
            ///
            /// As for that method.
            #[inline]
            #[track_caller]
            pub fn $name(mut self, $($argument: $ty),*) -> Self {
                self.matrix().$method($($argument),*);
                self
            }
        }
    )*};
}

loads! {
    A1 of CubeElement: load = Nz::load_from(src: &Global<T>, from: Nd);
    B1 of CubeElement: load = Nz::load_from(src: &Global<T>, from: Nd);
    A1 of CubeElement: load_nz = Nz::load_nz_from(src: &Global<T>, start: usize, rows: usize, cols: usize);
    B1 of CubeElement: load_nz = Nz::load_nz_from(src: &Global<T>, start: usize, rows: usize, cols: usize);
    A2 of CubeElement: load = Zz::load_from(src: &Matrix<Nz, T>, window: Window);
    B2 of CubeElement: load = Zn::load_from(src: &Matrix<Nz, T>, window: Window);
    A2 of CubeShort: load_transposed = Zz::load_transposed_from(src: &Matrix<Nz, T>, window: Window);
    B2 of CubeElement: load_transposed = Zn::load_transposed_from(src: &Matrix<Nz, T>, window: Window);
    C1 of CubeSum: load = Row::load_from(src: &Global<T>, start: usize, len: usize);
    C2 of CubeSum: load = Bias::load_from(src: &Matrix<Row, T>, len: usize);
}

#[kernel]
impl<S: CubeSum, C: QueueConfig> QueueTensor<'_, Co1, S, Dequeued, C> {
    /// Copies it out to the matrix `to` of `dst`, whose rows are the product's `m`. For more than a
    /// cast, use [`store_to`](Matrix::store_to).
    ///
    /// # Faults
    ///
    /// As for [`store_to`](Matrix::store_to).
    #[doc(alias = "Fixpipe")]
    #[inline]
    #[track_caller]
    pub fn store<O: KernelElement>(&self, dst: &mut Global<O>, to: Nd)
    where
        S: StoresAs<O>,
    {
        self.store_to(dst, to, Finish::new());
    }
}

#[kernel]
impl<O: KernelElement, C: QueueConfig> QueueTensor<'_, Co2, O, Allocated, C> {
    /// As `load_from` of a [`Matrix`] in [`Results`].
    ///
    /// # Faults
    ///
    /// As for [any use of a matrix](crate::kernel::Matrix#faults).
    #[inline]
    #[track_caller]
    pub fn load<S: StoresAs<O>>(
        mut self,
        src: &Matrix<Sums, S>,
        rows: usize,
        cols: usize,
        relu: bool,
    ) -> Self {
        self.matrix().load_from(src, rows, cols, relu);
        self
    }
}

#[kernel]
impl<O: KernelElement, C: QueueConfig> QueueTensor<'_, Co2, O, Dequeued, C> {
    /// As `store_to` of a [`Matrix`] in [`Results`].
    ///
    /// # Faults
    ///
    /// As for [any use of a matrix](crate::kernel::Matrix#faults).
    #[inline]
    #[track_caller]
    pub fn store(&self, dst: &mut Global<O>, to: Nd) {
        self.store_to(dst, to);
    }
}
