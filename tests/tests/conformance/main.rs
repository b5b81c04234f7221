//! The conformance suite: what the safe API does on any back end.

mod copies;
mod memory;
mod streams;
