//! Where a matrix lies: in global memory, and in the fractals of L1.

use super::LINES;
use super::element::{line, side};
use crate::kernel;
use crate::kernel::KernelElement;

/// A matrix in a global tensor, row by row.
#[kernel]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias("Nd2NzParams", "Nz2NdParamsFull"))]
pub struct Nd {
    pub(super) start: usize,
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) pitch: usize,
}

#[kernel]
impl Nd {
    /// `rows` rows of `cols` elements, from `start` on, each `pitch` elements after the one before.
    #[inline]
    pub fn new(start: usize, rows: usize, cols: usize, pitch: usize) -> Self {
        Self {
            start,
            rows,
            cols,
            pitch,
        }
    }

    /// One that starts at the tensor's start, with nothing between its rows.
    #[inline]
    pub fn dense(rows: usize, cols: usize) -> Self {
        Self::new(0, rows, cols, cols)
    }

    /// `rows` by `cols` of its elements, from this `row` and `col` on.
    ///
    /// # Faults
    ///
    /// If they do not lie within the matrix.
    #[inline]
    #[track_caller]
    pub fn part(self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        Window::whole(self.rows, self.cols).part(row, col, rows, cols);
        Self::new(self.start + row * self.pitch + col, rows, cols, self.pitch)
    }

    /// The number of its rows.
    #[inline]
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The number of its columns.
    #[inline]
    pub fn cols(self) -> usize {
        self.cols
    }
}

/// A matrix that was loaded to L1, or a part of it.
#[kernel]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias("LoadData2DParams", "LoadData2dTransposeParams"))]
pub struct Window {
    height: usize,
    width: usize,
    row: usize,
    col: usize,
    pub(super) rows: usize,
    pub(super) cols: usize,
}

#[kernel]
impl Window {
    /// All of a matrix that was loaded with these sizes.
    #[inline]
    pub fn whole(rows: usize, cols: usize) -> Self {
        Self {
            height: rows,
            width: cols,
            row: 0,
            col: 0,
            rows,
            cols,
        }
    }

    /// `rows` by `cols` of its elements, from this `row` and `col` on. Those two are multiples of 16,
    /// or of 32 for `i8`.
    ///
    /// # Faults
    ///
    /// If they do not lie within the window. The load that takes it checks the multiples.
    #[inline]
    #[track_caller]
    pub fn part(self, row: usize, col: usize, rows: usize, cols: usize) -> Self {
        assert!(
            row <= self.rows
                && rows <= self.rows - row
                && col <= self.cols
                && cols <= self.cols - col,
            "{rows} x {cols} elements from row {row} and column {col} on are out of bounds of a matrix of {} x {}",
            self.rows,
            self.cols
        );
        Self {
            height: self.height,
            width: self.width,
            row: self.row + row,
            col: self.col + col,
            rows,
            cols,
        }
    }

    /// Where its fractals lie. `f32` is transposed in squares whose two fractals are side by side, so
    /// it lies in bands of 16 rows, each of which is Nz.
    #[inline]
    #[track_caller]
    pub(super) fn grid<T: KernelElement>(self) -> Grid {
        let (side, line) = (const { side::<T>() }, const { line::<T>() });
        assert!(
            self.row % side == 0 && self.col % side == 0,
            "a window starts on a fractal, at multiples of {side}; not at row {} and column {}",
            self.row,
            self.col
        );
        let (down, across) = if line < LINES {
            (self.width.next_multiple_of(side) / line, 1)
        } else {
            (1, self.height.next_multiple_of(side) / LINES)
        };
        Grid {
            first: self.row / LINES * down + self.col / line * across,
            down,
            across,
        }
    }
}

/// The places of a window's fractals, counted in fractals.
#[kernel]
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) first: usize,
    /// From one to that below it.
    pub(super) down: usize,
    /// From one to that on its right.
    pub(super) across: usize,
}
