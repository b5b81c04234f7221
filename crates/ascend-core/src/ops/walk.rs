//! The way through strided views that all operators share, and its division among threads.

use std::ops::Range;
use std::sync::OnceLock;

use super::matrix::{Matrix, Routine, TILE, apply_staged};
use super::tensor::MAX_RANK;
use super::view::View;
use crate::{DType, Fault, pool, simd};

/// Work is counted in elements of a plain addition. This much is worth handing to another thread.
const GRAIN: usize = 16 << 10;

/// This much work has operands that a core's own cache may hold.
const CACHED: usize = 16 * GRAIN;

/// Into how many parts `work` should be split. More than one for each thread evens out their pace.
pub(super) fn parts_for(work: usize) -> usize {
    (work / GRAIN).clamp(1, 4 * pool::threads())
}

/// Calls `body` with ranges that cover `0..count`, in parallel if items of this `work` merit it.
pub(super) fn split(count: usize, work: usize, body: impl Fn(Range<usize>) + Sync) {
    // Not generic, so that each body is compiled once.
    #[inline(never)]
    fn split(count: usize, work: usize, body: &(dyn Fn(Range<usize>) + Sync)) {
        let (work, threads) = (count.saturating_mul(work), pool::threads());
        // With one part each, threads mostly get what the last operator left in their own cache.
        let most = if work < CACHED * threads {
            threads
        } else {
            count
        };
        match parts_for(work).min(most).min(count) {
            0 | 1 => body(0..count),
            parts => {
                let edge = |part: usize| count / parts * part + part.min(count % parts);
                pool::for_each(parts, |part| body(edge(part)..edge(part + 1)));
            }
        }
    }
    split(count, work, &body);
}

/// The same, for a body that can fail.
pub(super) fn try_split(
    count: usize,
    work: usize,
    body: impl Fn(Range<usize>) -> Result<(), Fault> + Sync,
) -> Result<(), Fault> {
    let failure = OnceLock::new();
    split(count, work, |range| {
        if let Err(fault) = body(range) {
            failure.get_or_init(|| fault);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// A dimension of the result, and each view's stride along it.
#[derive(Clone, Copy)]
pub(super) struct Axis<const N: usize> {
    pub(super) len: usize,
    pub(super) strides: [usize; N],
}

/// The same part of each view, again and again.
pub(super) type Tiles<'a, const N: usize> = dyn Iterator<Item = [Matrix; N]> + 'a;

/// The fewest dimensions that lead through `N` views together, the innermost first.
pub(super) struct Walk<const N: usize> {
    /// Those past the last real one have length 1.
    pub(super) axes: [Axis<N>; MAX_RANK],
    starts: [Matrix; N],
}

impl<const N: usize> Walk<N> {
    /// The others are broadcast to the first view, and its memory is walked in order.
    ///
    /// # Panics
    /// If they do not broadcast to it.
    pub(super) fn new(views: [&View; N]) -> Self {
        let unit = Axis {
            len: 1,
            strides: [0; N],
        };
        let (mut all, mut rank) = ([unit; MAX_RANK], 0);
        for (from_end, &len) in views[0].shape.iter().rev().enumerate() {
            let fits = |view: &&View| {
                view.shape
                    .iter()
                    .nth_back(from_end)
                    .is_none_or(|&own| own == len || own == 1)
            };
            assert!(views.iter().all(fits));
            if len != 1 {
                let strides = views.map(|view| view.broadcast_stride(from_end));
                all[rank] = Axis { len, strides };
                rank += 1;
            }
        }
        all[..rank].sort_unstable_by_key(|axis| axis.strides[0]);

        let (mut axes, mut last) = ([unit; MAX_RANK], 0);
        axes[0] = all[0];
        for axis in all[..rank].iter().skip(1) {
            let inner = &mut axes[last];
            if inner.strides.map(|stride| stride * inner.len) == axis.strides {
                inner.len *= axis.len;
            } else {
                last += 1;
                axes[last] = *axis;
            }
        }
        let starts = views.map(|view| Matrix::dense(view.data, view.dtype, [1, 1]));
        Self { axes, starts }
    }

    /// The number of places along the dimensions from `first` on.
    pub(super) fn count(&self, first: usize) -> usize {
        self.axes[first..].iter().map(|axis| axis.len).product()
    }

    /// Each view's address at place `index` of those.
    pub(super) fn locate(&self, first: usize, mut index: usize) -> [*mut u8; N] {
        let mut offsets = [0; N];
        for axis in &self.axes[first..] {
            if index == 0 {
                break;
            }
            offsets = std::array::from_fn(|i| offsets[i] + index % axis.len * axis.strides[i]);
            index /= axis.len;
        }
        std::array::from_fn(|i| self.starts[i].at(0, offsets[i]))
    }

    /// The two inner dimensions of each view.
    fn planes(&self) -> [Matrix; N] {
        let [cols, rows, ..] = &self.axes;
        std::array::from_fn(|i| Matrix {
            shape: [rows.len, cols.len],
            strides: [rows.strides[i], cols.strides[i]],
            ..self.starts[i]
        })
    }

    /// Calls `body` with series of tiles of at most `most` elements, which cover the views. Each
    /// element costs `work`.
    pub(super) fn for_tiles(
        mut self,
        most: usize,
        work: usize,
        body: &(dyn Fn(&mut Tiles<N>) + Sync),
    ) {
        // A view that is dense along another dimension is read in squares, which span both.
        let crosses =
            |axis: &Axis<N>| (1..N).any(|i| axis.strides[i] == 1 && self.axes[0].strides[i] > 1);
        let across = self.axes.iter().position(crosses);
        self.axes.swap(1, across.unwrap_or(1));
        let [cols, rows, ..] = self.axes.map(|axis| axis.len);
        let planes = self.planes();
        if self.count(2) == 1 && rows * cols <= most {
            return body(&mut std::iter::once(planes));
        }
        let tile = match across {
            Some(_) => {
                let tile_cols = cols.min((most / 2).isqrt().max(most / rows));
                [most / tile_cols, tile_cols]
            }
            None => [(most / cols).max(1), cols.min(most)],
        };

        let (down, along) = (rows.div_ceil(tile[0]), cols.div_ceil(tile[1]));
        split(
            self.count(2) * down * along,
            tile[0].min(rows) * tile[1] * work,
            |tiles| {
                body(&mut tiles.map(|index| {
                    let corner = [index / along % down * tile[0], index % along * tile[1]];
                    let starts = self.locate(2, index / along / down);
                    std::array::from_fn(|i| {
                        Matrix {
                            data: starts[i],
                            ..planes[i]
                        }
                        .block(corner, tile)
                    })
                }))
            },
        );
    }
}

/// Copies `src` to `dst`, with broadcasting, and converts it as `as` would.
pub(super) fn assign(dst: &View, src: &View) {
    if dst.len() > 0 {
        Walk::new([dst, src]).for_tiles(GRAIN / 2, 1, &|tiles| {
            // SAFETY: tiles are parts of the views, and no two of `dst` share an element.
            tiles.for_each(|[dst, src]| unsafe { dst.assign(&src) })
        });
    }
}

/// Sets each element of `dst` to `value`, which has its type.
pub(super) fn fill(dst: &View, value: &[u8]) {
    assert!(value.len() == dst.dtype.size());
    // SAFETY: `map` passes valid runs of elements of that size.
    map([dst], dst.dtype, 1, &|dst, [], count| unsafe {
        simd::fill(dst, value, count)
    });
}

/// Sets each element to 0.
pub(super) fn clear(dst: &View) {
    fill(dst, &[0; 8][..dst.dtype.size()]);
}

/// Computes the first view from the `M` others, with broadcasting. `routine` takes and gives `dtype`,
/// and an element of it costs `work`. It is called with runs that are valid, and whose result is the
/// same as, or disjoint from, each operand.
pub(super) fn map<const N: usize, const M: usize>(
    views: [&View; N],
    dtype: DType,
    work: usize,
    routine: &Routine<'_, M>,
) {
    map_to(views, dtype, dtype, work, routine);
}

/// As [`map`], for a routine that takes `dtype` and gives `result`.
pub(super) fn map_to<const N: usize, const M: usize>(
    views: [&View; N],
    result: DType,
    dtype: DType,
    work: usize,
    routine: &Routine<'_, M>,
) {
    map_either(views, [result, dtype], work, routine, None);
}

/// As [`map`], but a second operand that is the same along each row is not spread out first.
///
/// # Safety
/// `routine` must take and give `dtype`.
pub(super) unsafe fn map_pairs(views: [&View; 3], dtype: DType, routine: simd::Binary) {
    // SAFETY: the caller's promise, and these get valid runs and elements.
    let (runs, by_scalar): (&Routine<2>, &Routine<2>) = unsafe {
        (
            &|out, [a, b], count| routine.run(out, a, b, count),
            &|out, [a, b], count| routine.run_scalar(out, a, b, count),
        )
    };
    map_either(views, [dtype; 2], 1, runs, Some(by_scalar));
}

/// `by_scalar` is `routine` for a last operand that is one element.
fn map_either<const N: usize, const M: usize>(
    views: [&View; N],
    [result, dtype]: [DType; 2],
    work: usize,
    routine: &Routine<'_, M>,
    by_scalar: Option<&Routine<'_, M>>,
) {
    const { assert!(N == M + 1) };
    let has_types = views[0].dtype == result && views[1..].iter().all(|view| view.dtype == dtype);
    let len = views[0].len();
    let is_ready = |view: &&View| view.shape == views[0].shape && view.is_contiguous();
    if has_types && views.iter().all(is_ready) {
        // Parts meet at the edges of cache lines.
        const LINE: usize = 64;
        return split(len.div_ceil(LINE), LINE * work, |lines| {
            let (start, end) = (lines.start * LINE, len.min(lines.end * LINE));
            let at = |view: &View| view.data.wrapping_add(start * view.dtype.size());
            routine(
                at(views[0]),
                std::array::from_fn(|i| at(views[i + 1]).cast_const()),
                end - start,
            );
        });
    }
    if len == 0 {
        return;
    }
    let walk = Walk::new(views);
    let by_scalar = by_scalar.filter(|_| walk.axes[0].strides[M] == 0);
    let in_rows = &walk.planes()[..N - usize::from(by_scalar.is_some())];
    if has_types && in_rows.iter().all(Matrix::has_long_rows) {
        let routine = by_scalar.unwrap_or(routine);
        walk.for_tiles(GRAIN / 2, work, &|tiles| {
            for tile in tiles {
                for row in 0..tile[0].shape[0] {
                    let operands = std::array::from_fn(|i| tile[i + 1].at(row, 0).cast_const());
                    routine(tile[0].at(row, 0), operands, tile[0].shape[1]);
                }
            }
        });
    } else {
        walk.for_tiles(TILE, work + 1, &|tiles| {
            let mut tiles = tiles.map(|tile| (tile[0], std::array::from_fn(|i| tile[i + 1])));
            // SAFETY: tiles are parts of the views, and no two of the result share an element.
            unsafe { apply_staged(&mut tiles, result, dtype, routine) }
        });
    }
}
