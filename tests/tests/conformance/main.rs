//! The conformance suite: what the safe API does on any back end.

mod copies;
mod kernels;
mod memory;
mod poison;
mod streams;
