//! The data-flow checks: which bytes were written, and which accesses nothing orders.
//!
//! They keep intervals and strides, never a shadow of each byte, so their cost follows the number
//! of instructions.

mod cache;
mod clock;
mod log;
mod races;
mod shadow;
#[cfg(test)]
mod tests;
mod traffic;
mod unwritten;
mod witness;

pub(super) use clock::Clock;
pub(super) use log::{Log, Stamp};
pub(super) use races::{Touch, Use, find_race};
pub(super) use shadow::Shadow;
pub(super) use traffic::Traffic;
pub(super) use unwritten::Unwritten;
pub(super) use witness::Witness;
