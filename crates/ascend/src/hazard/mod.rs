//! The hazard tracker: it orders the work that shares a buffer, and knows what a fault has spoiled.
//!
//! Each stream has a [`Lane`], which numbers its work from 1. Each allocation has a [`Usage`], with
//! the number of its last read and its last write on each lane. Work that conflicts with another
//! lane's waits for a [`Mark`] there, unless its lane's clock shows that it already comes later.
//! A second clock holds only the work whose results the lane has read: faults spread along that one.
//! The devices of one machine share the numbering of their lanes, so all this holds across them too.
//!
//! Locks are taken in this order: a lane's `queue`; a segment's `checking`; the tracker's `lanes`; a
//! lane's `state`; a usage's `lanes`; a lane's `failures`. Only the first two are held while CANN may block. Only the
//! handling of a fault holds two `state` locks, and it takes them all, in order. Work on one stream
//! takes no lock but that stream's.

mod abort;
mod check;
mod clock;
mod lane;
mod segment;
mod submit;
mod ticket;
mod tracker;
mod usage;

pub(crate) use check::Patience;
pub(crate) use lane::{Hold, Lane, Mark};
pub(crate) use ticket::Ticket;
pub(crate) use tracker::Tracker;
pub(crate) use usage::{Access, Mode, Usage};
