//! What a queue's type says about it besides its position.

use ascend_core::aicore::DATA_BLOCK;

/// [`Depth`], [`Fixed`] or [`InPlace`].
#[doc(alias = "TQueConfig")]
pub trait QueueConfig: sealed::Config + 'static {}

/// A [`QueueConfig`] whose tensors are dequeued in the order in which they were enqueued.
pub trait Fifo: QueueConfig {}

pub(super) mod sealed {
    pub trait Config {
        const DEPTH: u32;

        /// The Ascend C of a queue with this template and these positions, for elements of `size` bytes.
        fn spelling(head: &str, _size: usize) -> String {
            format!("{head}, {}>", Self::DEPTH)
        }
    }
}

/// Up to `N` tensors may be enqueued at once. This is not the number of buffers: double buffering
/// needs a depth of only 1, which is fastest.
pub enum Depth<const N: usize> {}

/// A depth of 1, with `BUFFERS` buffers of `LEN` elements. The vendor's compiler can then leave some
/// of the queue's bookkeeping out.
pub enum Fixed<const BUFFERS: usize, const LEN: usize> {}

/// A depth of 0: a tensor stays with the kernel while it is enqueued, and is dequeued itself. This
/// takes the least work of the scalar unit.
pub enum InPlace {}

impl<const N: usize> QueueConfig for Depth<N> {}
impl<const N: usize> Fifo for Depth<N> {}
impl<const N: usize> sealed::Config for Depth<N> {
    const DEPTH: u32 = {
        assert!(
            N >= 1 && N <= 8,
            "a queue's depth is 1 to 8; for 0, use `in_place_queue`"
        );
        N as u32
    };
}

impl<const BUFFERS: usize, const LEN: usize> QueueConfig for Fixed<BUFFERS, LEN> {}
impl<const BUFFERS: usize, const LEN: usize> Fifo for Fixed<BUFFERS, LEN> {}
impl<const BUFFERS: usize, const LEN: usize> sealed::Config for Fixed<BUFFERS, LEN> {
    const DEPTH: u32 = {
        assert!(BUFFERS >= 1 && BUFFERS <= 8, "a queue has 1 to 8 buffers");
        assert!(
            LEN >= 1 && LEN <= 256 << 10,
            "a buffer has elements, and fits in the unified buffer"
        );
        1
    };

    fn spelling(head: &str, size: usize) -> String {
        let bytes = (LEN * size).next_multiple_of(DATA_BLOCK);
        format!("{head}, {}, &Sizes<{BUFFERS}, {bytes}>>", Self::DEPTH)
    }
}

impl QueueConfig for InPlace {}
impl sealed::Config for InPlace {
    const DEPTH: u32 = 0;

    fn spelling(head: &str, _: usize) -> String {
        format!("InPlaceQueue<{head}, 0>>")
    }
}
