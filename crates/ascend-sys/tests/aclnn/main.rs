//! The mock's operators, through the C table, against plain `f64` references.

#![allow(clippy::undocumented_unsafe_blocks)] // Each call passes live handles and memory.

#[macro_use]
mod rig;

mod elementwise;
mod formats;
mod matmul;
mod mistakes;
mod rows;
