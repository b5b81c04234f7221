//! The conformance suite: what the safe API does on any back end.

mod copies;
mod executor;
mod kernels;
mod memory;
mod operators;
mod poison;
mod raw;
mod streams;
mod tensors;
