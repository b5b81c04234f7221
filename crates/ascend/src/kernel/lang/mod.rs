//! The types and operators of the kernel language.
//!
//! A method is either written in the language itself, or is an intrinsic: a call of the mock's core,
//! with a template for the Ascend C that does the same.

pub(super) mod config;
pub(super) mod copy;
pub(super) mod cpu;
pub(super) mod cube;
pub(super) mod element;
pub(super) mod flags;
pub mod lanes;
pub(super) mod memory;
pub mod methods;
pub(super) mod native;
pub(super) mod operators;
pub(super) mod pipe;
pub(super) mod print;
pub(super) mod queue;
pub(super) mod stage;
pub(super) mod team;
pub(super) mod tile;
pub(super) mod turns;
pub(super) mod vector;
