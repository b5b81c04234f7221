//! The cube unit: matrices in fractals, their queues, their products, and a tiled matmul.
//!
//! Only single instructions are intrinsics. All that follows from a layout is written in the kernel
//! language, so the mock and a card run the same loops.

mod element;
mod instructions;
mod load;
mod matmul;
mod matrix;
mod queue;
mod shape;
mod sums;

pub use element::{CubeElement, CubeShort, CubeSum, StoresAs};
pub use matmul::{Matmul, Product};
pub use matrix::{Matrix, MatrixBuffer, layout};
pub use queue::{A1, A2, B1, B2, C1, C2, Co1, Co2, CubePosition};
pub use shape::{Nd, Window};
pub use sums::Finish;

/// The lines of a fractal.
const LINES: usize = 16;
