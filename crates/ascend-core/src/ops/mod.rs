//! The operator library: what CANN's `aclnn` operators compute, on the CPU.
//!
//! Each public function is an operator's first phase. It is given operands whose types have passed
//! the operator's row in [`by_chip`], checks the rest, and returns a [`Plan`]; [`Plan::bind`] makes
//! that a task for a stream. Any operand may be strided or empty.
//! Results do not depend on the number of threads.
//!
//! A plan holds a routine over views. Routines are built from a few parts: `walk` goes through
//! strided views in tiles and spreads them over the pool, `matrix` copies and converts a tile,
//! `dense` lends a contiguous form of a view, `columns` stands short or strided lines side by side,
//! and [`simd`](crate::simd) does the arithmetic.

mod arithmetic;
mod attention;
pub mod by_chip;
mod channels;
mod columns;
mod convolution;
mod copy;
mod cumsum;
mod dense;
mod depthwise;
mod floats;
mod generate;
mod hazards;
mod index;
mod join;
mod layer_norm;
mod matmul;
mod matrix;
mod nz;
mod operand;
mod order;
mod pairwise;
mod plan;
mod pooling;
mod reduce;
mod rotary;
mod rows;
mod scalar;
mod scratch;
mod search;
mod spares;
mod support;
mod tabulated;
mod tensor;
mod types;
mod unary;
mod unroll;
mod view;
mod walk;
mod window;

pub use arithmetic::{add, add_assign, div, mul, mul_scalar, sub};
pub use attention::attention;
pub use channels::{batch_norm, group_norm};
pub use convolution::convolution;
pub use copy::{cast, copy, embedding, fill, zero};
pub use cumsum::cumsum;
pub use generate::{arange, linspace, normal, uniform};
pub use index::{gather, index_select, scatter, scatter_add};
pub use join::{concat, pad};
pub use layer_norm::layer_norm;
pub use matmul::{addmm, matmul, quantised_matmul};
pub use nz::{Formatted, Fractals, format_cast, matmul_weight_nz};
pub use operand::{Image, Operand, Refusal};
pub use order::{sort, top_k};
pub use pairwise::*;
pub use plan::{Plan, Planned};
pub use pooling::{adaptive_avg_pool, avg_pool, max_pool};
pub use reduce::{max, mean, min, sum};
pub use rotary::rotary;
pub use rows::{log_softmax, rms_norm, softmax};
pub use scalar::Scalar;
pub use search::{argmax, argmin};
pub(crate) use spares::Queued;
pub use support::Support;
pub use tensor::{MAX_RANK, Tensor};
pub use unary::*;
pub use window::Window;
