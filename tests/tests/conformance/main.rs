//! The conformance suite: what the safe API does on any back end.

mod advice;
mod collectives;
mod control;
mod copies;
mod devices;
mod executor;
mod files;
mod flow;
mod forms;
mod futures;
mod gates;
mod graphs;
mod kernels;
mod lines;
mod memory;
mod models;
mod operators;
mod pipeline;
mod plans;
mod planted;
mod poison;
mod random;
mod raw;
mod streams;
mod tensors;
mod trace;
