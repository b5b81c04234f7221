//! Copies beyond a queue's `load` and `store`: plain, strided, padded and atomic ones, and those of
//! tensors outside queues.

use ascend_core::aicore::{Atomic, Bursts, DATA_BLOCK, Padding};
use half::{bf16, f16};

use super::config::QueueConfig;
use super::element::{KernelElement, to_bytes};
use super::memory::{Global, LocalTensor};
use super::native::fail;
use super::queue::{Allocated, Dequeued, Inbound, Outbound, QueueTensor};
use super::tile::Span;
use crate::kernel;

/// An element of an atomic store: `f32`, `f16`, `bf16`, `i32`, `i16` or `i8`.
#[diagnostic::on_unimplemented(
    message = "there is no atomic store of `{Self}`",
    note = "there is of `f32`, `f16`, `bf16`, `i32`, `i16` and `i8`"
)]
pub trait AtomicElement: KernelElement {}

impl AtomicElement for f32 {}
impl AtomicElement for f16 {}
impl AtomicElement for bf16 {}
impl AtomicElement for i32 {}
impl AtomicElement for i16 {}
impl AtomicElement for i8 {}

/// Evenly spaced runs of a global tensor, such as a block of a matrix. In a local tensor they follow
/// each other, and each starts at a multiple of 32 bytes. A copy takes up to 4,095 of them.
#[kernel]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias("DataCopyParams", "DataCopyExtParams"))]
pub struct Rows {
    start: usize,
    count: usize,
    len: usize,
    gap: usize,
}

#[kernel]
impl Rows {
    /// `count` rows of `len` elements, from `start` on, each `stride` elements after the one before.
    ///
    /// # Faults
    ///
    /// If there are several rows, and `stride` is less than `len`.
    #[inline]
    #[track_caller]
    pub fn new(start: usize, count: usize, len: usize, stride: usize) -> Self {
        assert!(
            count < 2 || stride >= len,
            "rows of {len} elements overlap at a stride of {stride}; copy each by itself"
        );
        let gap = if count < 2 { 0 } else { stride - len };
        Self {
            start,
            count,
            len,
            gap,
        }
    }
}

impl Rows {
    #[inline]
    fn single(range: impl Span) -> Self {
        let (start, end) = range.ends();
        let (start, len) = (start as usize, end.wrapping_sub(start) as usize);
        Self {
            start,
            count: 1,
            len,
            gap: 0,
        }
    }

    /// The plain copy where it will do, since every chip has it.
    #[inline]
    fn bursts<T>(self) -> Bursts {
        let [len, gap] = [self.len, self.gap].map(|count| count.saturating_mul(size_of::<T>()));
        Bursts {
            start: self.start as u64,
            count: self.count as u64,
            len: len as u64,
            global_gap: gap as u64,
            local_gap: 0,
            is_plain: (len | gap) % DATA_BLOCK == 0 && gap / DATA_BLOCK <= u16::MAX.into(),
            is_rounded: false,
            is_scratch: false,
        }
    }

    #[inline]
    fn plain<T>(self) -> Bursts {
        Bursts {
            is_plain: true,
            ..self.bursts::<T>()
        }
    }
}

impl<T: KernelElement> LocalTensor<T> {
    #[inline]
    #[track_caller]
    fn load_bursts(&self, src: &Global<T>, bursts: Bursts, padding: Padding) {
        self.handle
            .load(T::DTYPE, self.local, &src.raw, &bursts, &padding);
    }

    #[inline]
    #[track_caller]
    fn store_bursts(&self, dst: &Global<T>, bursts: Bursts) {
        self.handle.store(T::DTYPE, &dst.raw, self.local, &bursts);
    }

    /// A load fills its last data block, which must not reach into the rest of a sliced tensor.
    #[inline]
    #[track_caller]
    fn require_whole_blocks(&self) {
        let bytes = self.local.bytes as usize;
        if !bytes.is_multiple_of(DATA_BLOCK) {
            fail(format_args!(
                "a load writes whole data blocks of {DATA_BLOCK} bytes, and the destination has {bytes}; \
                 slice it to a multiple of {} elements",
                DATA_BLOCK / size_of::<T>()
            ));
        }
    }
}

#[kernel]
impl<P: Inbound, T: KernelElement, C: QueueConfig> QueueTensor<'_, P, T, Allocated, C> {
    /// As [`load`](Self::load), with the plain copy. The length must be a multiple of 32 bytes.
    ///
    /// # Faults
    ///
    /// If the length is no multiple of 32 bytes. Also as for
    /// [any copy](crate::kernel::Global#faults).
    #[doc(alias = "DataCopy")]
    #[intrinsic("CopyRowsIn({self}, {src}, WholeBlocks<{T}>({range})); {self}")]
    #[inline]
    #[track_caller]
    pub fn load_plain<S: Span>(self, src: &Global<T>, range: S) -> Self {
        self.tensor
            .load_bursts(src, Rows::single(range).plain::<T>(), Padding::default());
        self
    }

    /// Copies these rows of `src` in, with one instruction.
    ///
    /// # Faults
    ///
    /// If there are over 4,095 rows, or 4 GiB lie between two. Also as for
    /// [any copy](crate::kernel::Global#faults).
    #[intrinsic("CopyRowsIn({self}, {src}, {rows}); {self}")]
    #[inline]
    #[track_caller]
    pub fn load_rows(self, src: &Global<T>, rows: Rows) -> Self {
        self.tensor
            .load_bursts(src, rows.bursts::<T>(), Padding::default());
        self
    }

    /// As [`load_rows`](Self::load_rows), with `left` elements of `value` before each row. At least
    /// `right` follow it, up to a multiple of 32 bytes. Each side takes at most 32 bytes, and a
    /// 64-bit `value` is 0.
    ///
    /// # Faults
    ///
    /// If the padding breaks those rules, or the chip is a 310P or a 910A. Also as for
    /// [`load_rows`](Self::load_rows).
    #[doc(alias("DataCopyPad", "DataCopyPadExtParams"))]
    #[intrinsic("CopyPaddedIn({self}, {src}, {rows}, {left}, {right}, {value}); {self}")]
    #[inline]
    #[track_caller]
    pub fn load_padded(
        self,
        src: &Global<T>,
        rows: Rows,
        left: usize,
        right: usize,
        value: T,
    ) -> Self {
        let bursts = Bursts {
            is_plain: false,
            ..rows.bursts::<T>()
        };
        // Asked for no padding at all, the hardware would ignore the value.
        let right = match (left, right) {
            (0, 0) => rows.len.wrapping_neg() % (DATA_BLOCK / size_of::<T>()),
            _ => right,
        };
        let (left, right, value) = (left as u64, right as u64, to_bytes(value));
        self.tensor.load_bursts(
            src,
            bursts,
            Padding {
                left,
                right,
                value,
                has_value: true,
            },
        );
        self
    }
}

#[kernel]
impl<P: Outbound, T: KernelElement, C: QueueConfig> QueueTensor<'_, P, T, Dequeued, C> {
    /// As [`store`](Self::store), with the plain copy. The length must be a multiple of 32 bytes.
    ///
    /// # Faults
    ///
    /// If the length is no multiple of 32 bytes. Also as for
    /// [any copy](crate::kernel::Global#faults).
    #[doc(alias = "DataCopy")]
    #[intrinsic("CopyRowsOut({dst}, {self}, WholeBlocks<{T}>({range}));")]
    #[inline]
    #[track_caller]
    pub fn store_plain<S: Span>(&self, dst: &mut Global<T>, range: S) {
        self.tensor
            .store_bursts(dst, Rows::single(range).plain::<T>());
    }

    /// Copies out to these rows of `dst`, with one instruction.
    ///
    /// # Faults
    ///
    /// If there are over 4,095 rows, or 4 GiB lie between two. Also as for
    /// [any copy](crate::kernel::Global#faults).
    #[intrinsic("CopyRowsOut({dst}, {self}, {rows});")]
    #[inline]
    #[track_caller]
    pub fn store_rows(&self, dst: &mut Global<T>, rows: Rows) {
        self.tensor.store_bursts(dst, rows.bursts::<T>());
    }
}

macro_rules! atomics {
    ($($method:ident: $op:ident, $alias:literal, $call:literal, $what:literal;)*) => {$(
        #[kernel]
        impl<P: Outbound, T: AtomicElement, C: QueueConfig> QueueTensor<'_, P, T, Dequeued, C> {
            #[doc = concat!("As [`store`](Self::store), but each element of `dst` becomes the ", $what, " of itself and the tensor's.")]
            /// Any number of blocks may do so to the same elements, in no fixed order.
            ///
            /// # Faults
            ///
            /// If the chip lacks this atomic store for `T`, or another block uses those elements in
            /// another way. Also as for [any copy](crate::kernel::Global#faults).
            #[doc(alias = $alias)]
            #[intrinsic(concat!($call, "<{T}>(); CopyRowsOut({dst}, {self}, OneRow({range})); AscendC::SetAtomicNone();"))]
            #[inline]
            #[track_caller]
            pub fn $method<S: Span>(&self, dst: &mut Global<T>, range: S) {
                self.tensor.handle.set_atomic(Atomic::$op, T::DTYPE);
                self.tensor.store_bursts(dst, Rows::single(range).bursts::<T>());
                self.tensor.handle.clear_atomic();
            }
        }
    )*};
}

atomics! {
    store_add: Add, "SetAtomicAdd", "AscendC::SetAtomicAdd", "sum";
    store_max: Max, "SetAtomicMax", "AtomicMax", "maximum";
    store_min: Min, "SetAtomicMin", "AtomicMin", "minimum";
}

/// Copies that no queue orders: use [`Pipe::order`](crate::kernel::Pipe::order) or a
/// [`Flag`](crate::kernel::Flag) around them.
#[kernel]
impl<T: KernelElement> LocalTensor<T> {
    /// Copies these elements of `src` to its start. The tensor's size is a multiple of 32 bytes.
    ///
    /// # Faults
    ///
    /// If the tensor's size is no multiple of 32 bytes. Also as for
    /// [any copy](crate::kernel::Global#faults).
    #[intrinsic("CopyIn(Loadable({self}), {src}, {range});")]
    #[inline]
    #[track_caller]
    pub fn load_from<S: Span>(&mut self, src: &Global<T>, range: S) {
        let (start, end) = range.ends();
        self.require_whole_blocks();
        self.handle
            .copy_in(T::DTYPE, self.local, &src.raw, start, end);
    }

    /// Copies these rows of `src` in. The tensor's size is a multiple of 32 bytes.
    ///
    /// # Faults
    ///
    /// If there are over 4,095 rows, or 4 GiB lie between two. Also as for
    /// [`load_from`](Self::load_from).
    #[intrinsic("CopyRowsIn(Loadable({self}), {src}, {rows});")]
    #[inline]
    #[track_caller]
    pub fn load_rows_from(&mut self, src: &Global<T>, rows: Rows) {
        self.require_whole_blocks();
        self.load_bursts(src, rows.bursts::<T>(), Padding::default());
    }

    /// Copies its first elements to these elements of `dst`.
    ///
    /// # Faults
    ///
    /// As for [any copy](crate::kernel::Global#faults).
    #[intrinsic("CopyOut({dst}, {self}, {range});")]
    #[inline]
    #[track_caller]
    pub fn store_to<S: Span>(&self, dst: &mut Global<T>, range: S) {
        let (start, end) = range.ends();
        self.handle
            .copy_out(T::DTYPE, &dst.raw, self.local, start, end);
    }

    /// Copies out to these rows of `dst`.
    ///
    /// # Faults
    ///
    /// If there are over 4,095 rows, or 4 GiB lie between two. Also as for
    /// [any copy](crate::kernel::Global#faults).
    #[intrinsic("CopyRowsOut({dst}, {self}, {rows});")]
    #[inline]
    #[track_caller]
    pub fn store_rows_to(&self, dst: &mut Global<T>, rows: Rows) {
        self.store_bursts(dst, rows.bursts::<T>());
    }
}
