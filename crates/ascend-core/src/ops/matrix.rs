//! Two-dimensional pieces of views and buffers, and the copy between any two of them.

use std::mem::MaybeUninit;

use super::Tensor;
use crate::DType;
use crate::simd::{self, Rounding};

/// The elements that pass through a buffer at once. A few such buffers fit the first-level cache.
pub(super) const TILE: usize = 2048;

/// Cuts a run of `count` elements of `dtype` into tiles: the first byte and the elements of each.
#[inline]
pub(super) fn tiles(count: usize, dtype: DType) -> impl Iterator<Item = (usize, usize)> {
    let starts = (0..count).step_by(TILE);
    starts.map(move |start| (start * dtype.size(), TILE.min(count - start)))
}

/// Room on the stack for a [`TILE`] of any type.
#[repr(align(64))]
pub(super) struct Buffer(MaybeUninit<[u64; TILE]>);

impl Buffer {
    pub(super) const fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    pub(super) fn as_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// Where the elements of a strided matrix lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Matrix {
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    /// Rows, then columns.
    pub(super) shape: [usize; 2],
    /// In elements.
    pub(super) strides: [usize; 2],
}

// SAFETY: a matrix only names memory, and each use of it is `unsafe`.
unsafe impl Sync for Matrix {}

impl Matrix {
    /// Shorter rows are gathered before a routine runs on them.
    const LONG_ROW: usize = 128;

    pub(super) fn dense(data: *mut u8, dtype: DType, shape: [usize; 2]) -> Self {
        let strides = [shape[1], 1];
        Self {
            data,
            dtype,
            shape,
            strides,
        }
    }

    /// The first matrix of a tensor of two or more dimensions.
    pub(super) fn last_two(tensor: &Tensor) -> Self {
        let last_two = |dims: &[usize]| *dims.last_chunk().expect("a matrix has two dimensions");
        Self {
            data: tensor.data,
            dtype: tensor.dtype,
            shape: last_two(&tensor.shape),
            strides: last_two(&tensor.strides),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    pub(super) fn at(&self, row: usize, col: usize) -> *mut u8 {
        let index = row * self.strides[0] + col * self.strides[1];
        self.data.wrapping_add(index * self.dtype.size())
    }

    /// The part that starts at `[row, col]`, of at most the shape `most`.
    pub(super) fn block(self, [row, col]: [usize; 2], most: [usize; 2]) -> Self {
        Self {
            data: self.at(row, col),
            shape: [
                most[0].min(self.shape[0] - row),
                most[1].min(self.shape[1] - col),
            ],
            ..self
        }
    }

    pub(super) fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub(super) fn has_dense_rows(&self) -> bool {
        self.strides[1] == 1 || self.shape[1] == 1
    }

    pub(super) fn is_dense(&self) -> bool {
        self.has_dense_rows() && (self.strides[0] == self.shape[1] || self.shape[0] == 1)
    }

    /// Whether a routine can run on each row where it lies, and that is worth a call for each.
    pub(super) fn has_long_rows(&self) -> bool {
        self.has_dense_rows() && self.shape[1] >= Self::LONG_ROW
    }

    /// Copies `src`, which has this shape, and converts it as `as` would.
    ///
    /// # Safety
    /// The elements of both must be valid. The two must be the same, or have none in common.
    pub(super) unsafe fn assign(&self, src: &Self) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.dtype == src.dtype {
                let (dst, from) = ((self.data, self.strides), (src.data, src.strides));
                return simd::copy(dst, from, self.shape, self.dtype.size());
            }
            let cast = simd::cast(self.dtype, src.dtype, Rounding::TowardZero);
            if self.is_dense() && src.is_dense() {
                cast.run(self.data, src.data, self.len());
            } else if self.has_long_rows() && src.has_long_rows() {
                for row in 0..self.shape[0] {
                    cast.run(self.at(row, 0), src.at(row, 0), self.shape[1]);
                }
            } else {
                self.assign_by_tiles(src);
            }
        }
    }

    /// # Safety
    /// As for [`Self::assign`].
    #[inline(never)]
    unsafe fn assign_by_tiles(&self, src: &Self) {
        let cols = self.shape[1].min(TILE / self.shape[0].clamp(1, 32));
        let most = [TILE / cols, cols];
        let corners = (0..self.shape[0]).step_by(most[0]).flat_map(|row| {
            let cols = (0..self.shape[1]).step_by(most[1]);
            cols.map(move |col| [row, col])
        });
        let mut tiles = corners.map(|at| (self.block(at, most), [src.block(at, most)]));
        let cast = simd::cast(self.dtype, src.dtype, Rounding::TowardZero);
        // SAFETY: the caller's promise, tile by tile.
        unsafe {
            apply_staged(&mut tiles, self.dtype, src.dtype, &|to, [from], count| {
                cast.run(to, from, count)
            })
        };
    }
}

/// A routine over dense runs: the result, the operands, and the count.
pub(super) type Routine<'a, const N: usize> = dyn Fn(*mut u8, [*const u8; N], usize) + Sync + 'a;

/// Runs `routine`, which makes `result_type` from `operand_type`, over tiles of a result and of its
/// sources. What is not dense, or of another type, passes through a buffer.
///
/// # Safety
/// The matrices of a tile must have one shape, of at most a [`TILE`], and valid elements. A source
/// must be the same as its own result, or have no element in common with any. Nor may two results.
#[inline(never)]
pub(super) unsafe fn apply_staged<const N: usize>(
    tiles: &mut dyn Iterator<Item = (Matrix, [Matrix; N])>,
    result_type: DType,
    operand_type: DType,
    routine: &Routine<'_, N>,
) {
    let (mut result, mut buffers) = (Buffer::new(), [const { Buffer::new() }; N]);
    let buffers = buffers.each_mut().map(Buffer::as_ptr);
    // What each buffer holds. A source that is broadcast is often the same for the next tile.
    let mut held = [None; N];
    for (dst, sources) in tiles {
        assert!(dst.len() <= TILE);
        // SAFETY: the caller's promise, and each buffer holds a tile.
        unsafe {
            let operands = std::array::from_fn(|i| {
                if sources[i].is_dense() && sources[i].dtype == operand_type {
                    return sources[i].data.cast_const();
                }
                if held[i].replace(sources[i]) != Some(sources[i]) {
                    Matrix::dense(buffers[i], operand_type, dst.shape).assign(&sources[i]);
                }
                buffers[i].cast_const()
            });
            if dst.is_dense() && dst.dtype == result_type {
                routine(dst.data, operands, dst.len());
            } else {
                let staged = Matrix::dense(result.as_ptr(), result_type, dst.shape);
                routine(staged.data, operands, dst.len());
                dst.assign(&staged);
            }
        }
    }
}
