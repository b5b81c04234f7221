//! The way of an operand: from global memory to L1, and on to L0A or L0B.

use super::element::{line, side};
use super::instructions::Run;
use super::layout::{Bias, Nz, Row, Zn, Zz};
use super::{CubeElement, CubeShort, CubeSum, LINES, Matrix, Nd, Window};
use crate::kernel;
use crate::kernel::Global;
use crate::kernel::unit::{Mte2, Mte3};

/// The most elements between two rows of one converting copy.
const MAX_PITCH: usize = 65535;

#[kernel]
impl<T: CubeElement> Matrix<Nz, T> {
    /// Copies the matrix `from` of `src` in, and converts it. Any sizes will do.
    ///
    /// # Faults
    ///
    /// On a 910A, and on a 310P for all but `f16`: these take [`load_nz_from`](Self::load_nz_from).
    /// Also as for [any use of a matrix](crate::kernel::Matrix#faults).
    #[doc(alias("DataCopy", "nd2nz"))]
    #[track_caller]
    pub fn load_from(&mut self, src: &Global<T>, from: Nd) {
        let (grid, line) = (
            Window::whole(from.rows, from.cols).grid::<T>(),
            const { line::<T>() },
        );
        let is_far = from.pitch > MAX_PITCH;
        let band = if is_far {
            1
        } else if line < LINES {
            LINES
        } else {
            from.rows.max(1)
        };
        for row in (0..from.rows).step_by(band) {
            let mut rows = from.part(row, 0, band.min(from.rows - row), from.cols);
            rows.pitch = if is_far { from.cols } else { from.pitch };
            let at = (row / LINES * grid.down * LINES + row % LINES) * line;
            self.nd_to_nz(at, src, rows, grid.across * LINES);
        }
    }

    /// Copies in a matrix of `rows` by `cols` that lies in `src`, from `start` on, as NZ already: in
    /// strips that are 32 bytes wide, and whose rows are padded to a multiple of 16.
    ///
    /// # Faults
    ///
    /// As for [any use of a matrix](crate::kernel::Matrix#faults).
    #[track_caller]
    pub fn load_nz_from(&mut self, src: &Global<T>, start: usize, rows: usize, cols: usize) {
        let (grid, line) = (Window::whole(rows, cols).grid::<T>(), const { line::<T>() });
        let count = rows.div_ceil(LINES);
        // On such a chip, a queue's flags are for the pipe that ends a converting copy.
        if !self.has_fixpipe() {
            self.order::<Mte3, Mte2>();
        }
        for strip in 0..cols.div_ceil(line) {
            let run = Run {
                first: strip * grid.across,
                count,
                stride: grid.down,
            };
            self.copy_fractals(run, src, start + strip * count * LINES * line);
        }
        if !self.has_fixpipe() {
            self.order::<Mte2, Mte3>();
        }
    }
}

#[kernel]
impl<T: CubeElement> Matrix<Zz, T> {
    /// Takes a `window` of `m` by `k` elements of `src`.
    ///
    /// # Faults
    ///
    /// If the window does not [start on a fractal](Window::part). Also as for
    /// [any use of a matrix](crate::kernel::Matrix#faults).
    #[doc(alias = "LoadData")]
    #[track_caller]
    pub fn load_from(&mut self, src: &Matrix<Nz, T>, window: Window) {
        self.load_lines(src, window, false, self.has_nz_left_operand(), LINES);
    }
}

#[kernel]
impl<T: CubeShort> Matrix<Zz, T> {
    /// Takes the transpose of a `window` of `k` by `m` elements of `src`.
    ///
    /// # Faults
    ///
    /// If the window does not [start on a fractal](Window::part). Also as for
    /// [any use of a matrix](crate::kernel::Matrix#faults).
    #[track_caller]
    pub fn load_transposed_from(&mut self, src: &Matrix<Nz, T>, window: Window) {
        self.load_lines(src, window, true, self.has_nz_left_operand(), LINES);
    }
}

#[kernel]
impl<T: CubeElement> Matrix<Zn, T> {
    /// Takes a `window` of `k` by `n` elements of `src`.
    ///
    /// # Faults
    ///
    /// If the window does not [start on a fractal](Window::part). Also as for
    /// [any use of a matrix](crate::kernel::Matrix#faults).
    #[doc(alias("LoadData", "LoadDataWithTranspose"))]
    #[track_caller]
    pub fn load_from(&mut self, src: &Matrix<Nz, T>, window: Window) {
        if const { size_of::<T>() == 2 } {
            self.load_lines(src, window, true, true, LINES);
        } else {
            let (grid, side) = (window.grid::<T>(), const { side::<T>() });
            let (count, pair) = (window.cols.div_ceil(side), side / LINES);
            for band in 0..window.rows.div_ceil(side) {
                // A square of `i8` gives two fractals side by side, and one of `f32` one below the other.
                let (stride, gap, fractal_gap) = if pair == 2 {
                    (grid.across / 2, 1, 0)
                } else {
                    (1, 0, count.saturating_sub(1))
                };
                let run = Run {
                    first: grid.first + band * pair * grid.down,
                    count,
                    stride,
                };
                self.load_squares(2 * band * count, src, run, gap, fractal_gap);
            }
        }
    }

    /// Takes the transpose of a `window` of `n` by `k` elements of `src`, as a layer's weights lie.
    ///
    /// # Faults
    ///
    /// If the window does not [start on a fractal](Window::part). Also as for
    /// [any use of a matrix](crate::kernel::Matrix#faults).
    #[track_caller]
    pub fn load_transposed_from(&mut self, src: &Matrix<Nz, T>, window: Window) {
        self.load_lines(src, window, false, true, const { side::<T>() });
    }
}

#[kernel]
impl<L, T: CubeElement> Matrix<L, T> {
    /// Fills an operand whose lines are the window's rows, or else its `columns`. They take room for
    /// a multiple of `padding`. If `by_depth`, all their first parts come before their second ones.
    #[track_caller]
    fn load_lines(
        &mut self,
        src: &Matrix<Nz, T>,
        window: Window,
        columns: bool,
        by_depth: bool,
        padding: usize,
    ) {
        let grid = window.grid::<T>();
        let (lines, depth, line_step, depth_step) = if columns {
            (window.cols, window.rows, grid.across, grid.down)
        } else {
            (window.rows, window.cols, grid.down, grid.across)
        };
        let (groups, parts) = (lines.div_ceil(LINES), depth.div_ceil(const { line::<T>() }));
        if by_depth {
            for part in 0..parts {
                let run = Run {
                    first: grid.first + part * depth_step,
                    count: groups,
                    stride: line_step,
                };
                self.load_fractals(
                    part * (lines.next_multiple_of(padding) / LINES),
                    src,
                    run,
                    columns,
                );
            }
        } else {
            for group in 0..groups {
                let run = Run {
                    first: grid.first + group * line_step,
                    count: parts,
                    stride: depth_step,
                };
                self.load_fractals(group * parts, src, run, columns);
            }
        }
    }
}

#[kernel]
impl<T: CubeSum> Matrix<Row, T> {
    /// Copies `len` elements of `src` in, from `start` on.
    ///
    /// # Faults
    ///
    /// As for [any use of a matrix](crate::kernel::Matrix#faults).
    #[track_caller]
    pub fn load_from(&mut self, src: &Global<T>, start: usize, len: usize) {
        self.nd_to_nz(0, src, Nd::new(start, 1, len, len), 1);
    }
}

#[kernel]
impl<T: CubeSum> Matrix<Bias, T> {
    /// Takes the first `len` elements of `src`.
    ///
    /// # Faults
    ///
    /// As for [any use of a matrix](crate::kernel::Matrix#faults).
    #[track_caller]
    pub fn load_from(&mut self, src: &Matrix<Row, T>, len: usize) {
        self.load_bias(src, len.next_multiple_of(LINES));
    }
}
