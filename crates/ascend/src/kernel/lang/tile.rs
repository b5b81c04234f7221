//! Runs of elements, and their division among blocks.

use std::ops::Range;

use ascend_core::aicore::DATA_BLOCK;

use crate::kernel;
use crate::kernel::translate::syntax::{Call, Describe, Function};
use crate::kernel::translate::ty::Value;

/// A run of elements of a global tensor.
#[kernel]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    start: usize,
    end: usize,
}

#[kernel]
impl Tile {
    /// The `len` elements from `start` on.
    #[inline]
    pub fn new(start: usize, len: usize) -> Self {
        Self {
            start,
            end: start + len,
        }
    }

    /// The index of its first element.
    #[inline]
    pub fn start(self) -> usize {
        self.start
    }

    /// The index after its last element.
    #[inline]
    pub fn end(self) -> usize {
        self.end
    }

    /// The number of its elements.
    #[inline]
    pub fn len(self) -> usize {
        self.end - self.start
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.end == self.start
    }

    /// The run of the same length, `by` elements further on.
    #[inline]
    pub fn offset(self, by: usize) -> Self {
        Self::new(self.start + by, self.len())
    }
}

/// One block's share of the tiles of a tensor, from [`VectorCore::tiles`](crate::kernel::VectorCore::tiles).
/// A `for` loop gives each [`Tile`].
#[kernel]
#[derive(Clone, Copy, Debug)]
pub struct Tiles {
    first: usize,
    count: usize,
    tile_len: usize,
    total_len: usize,
}

#[kernel]
impl Tiles {
    /// Each block gets adjacent tiles, and the shares differ by at most one.
    #[inline]
    #[track_caller]
    pub(super) fn share(total_len: usize, tile_len: usize, block: usize, blocks: usize) -> Self {
        assert!(tile_len > 0, "a tile needs at least one element");
        let tiles = total_len.div_ceil(tile_len);
        let (each, extra) = (tiles / blocks, tiles % blocks);
        let first = block * each + block.min(extra);
        Self {
            first,
            count: each + (block < extra) as usize,
            tile_len,
            total_len,
        }
    }

    /// As [`Self::share`], but a last tile that may be less than a data block goes with the one before.
    /// A chip with no padded copy stores it by rewriting the end of that one.
    #[inline]
    #[track_caller]
    pub(super) fn share_keeping_end(
        total_len: usize,
        tile_len: usize,
        block: usize,
        blocks: usize,
    ) -> Self {
        let rest = total_len % tile_len.max(1);
        let kept = if rest < DATA_BLOCK && total_len > tile_len {
            rest
        } else {
            0
        };
        let mut share = Self::share(total_len - kept, tile_len, block, blocks);
        let has_last =
            share.count > 0 && (share.first + share.count) * tile_len == total_len - kept;
        share.count += (has_last && kept > 0) as usize;
        share.total_len = total_len;
        share
    }

    /// The number of tiles in the share.
    #[inline]
    pub fn count(self) -> usize {
        self.count
    }

    /// The share's tile with this index. Only the tensor's last tile can be short.
    ///
    /// # Faults
    ///
    /// Unless `index` is below [`count`](Self::count).
    #[inline]
    #[track_caller]
    pub fn get(self, index: usize) -> Tile {
        assert!(
            index < self.count,
            "tile {index} is not one of this block's {}",
            self.count
        );
        let start = (self.first + index) * self.tile_len;
        Tile::new(start, self.tile_len.min(self.total_len - start))
    }
}

/// A [`Tile`], or a range such as `8..24`.
pub trait Span: Value + sealed::Span {}

impl Span for Tile {}
impl Span for Range<usize> {}

impl sealed::Span for Tile {
    #[inline]
    fn ends(self) -> (u64, u64) {
        (self.start..self.end).ends()
    }
}

impl sealed::Span for Range<usize> {
    #[inline]
    fn ends(self) -> (u64, u64) {
        (self.start as u64, self.end as u64)
    }
}

mod sealed {
    /// Its Ascend C is a struct with `start` and `end`.
    pub trait Span {
        fn ends(self) -> (u64, u64);
    }

    pub trait Sequence {}
}

/// What a `for` loop in a kernel can go over, besides a range.
#[diagnostic::on_unimplemented(
    message = "a loop in a kernel cannot go over `{Self}`",
    note = "it can over `a..b`, `a..=b`, `(a..b).rev()`, `(a..b).step_by(n)`, tiles, and an array by value"
)]
pub trait Sequence: Value + Copy + sealed::Sequence {
    /// What each turn gets.
    type Item;
    /// The number of turns.
    fn turns(self) -> usize;
    /// The item of one turn.
    fn turn(self, index: usize) -> Self::Item;
    /// The companion of [`Self::turns`].
    fn turns_in_kernel(self) -> Call<usize, impl Describe + Send>;
    /// The companion of [`Self::turn`].
    fn turn_in_kernel(self, index: usize) -> Call<Self::Item, impl Describe + Send>;
}

impl sealed::Sequence for Tiles {}

impl Sequence for Tiles {
    type Item = Tile;

    #[inline]
    fn turns(self) -> usize {
        self.count
    }

    #[inline]
    fn turn(self, index: usize) -> Tile {
        self.get(index)
    }

    fn turns_in_kernel(self) -> Call<usize, impl Describe + Send> {
        Call::new(|| Function::intrinsic("{self}.count", vec![("self", Self::ty())], usize::ty()))
    }

    fn turn_in_kernel(self, index: usize) -> Call<Tile, impl Describe + Send> {
        self.get_in_kernel(index)
    }
}

impl<T, const N: usize> sealed::Sequence for [T; N] {}

impl<T: Value + Copy, const N: usize> Sequence for [T; N] {
    type Item = T;

    fn turns(self) -> usize {
        N
    }

    fn turn(self, index: usize) -> T {
        self[index]
    }

    fn turns_in_kernel(self) -> Call<usize, impl Describe + Send> {
        Call::new(|| Function::intrinsic(format!("{N}UL"), vec![("self", Self::ty())], usize::ty()))
    }

    fn turn_in_kernel(self, _: usize) -> Call<T, impl Describe + Send> {
        Call::new(|| {
            Function::intrinsic(
                "{self}[{index}]",
                vec![("self", Self::ty()), ("index", usize::ty())],
                T::ty(),
            )
        })
    }
}
