//! Composite operators: work on tensors that is queued at once, or recorded as a plan.
//!
//! Each piece of work is a closure and a list of [`Operand`]s, issued along a `Route`. A stream finds
//! the operands' memory and calls the closure. An executor keeps both, and its plan does that later.

mod cache;
mod dispatch;
mod host;
mod launch;
mod listing;
mod plan;
mod program;
mod record;
mod scope;
mod scratch;
mod signature;
mod work;
mod workspace;

pub use cache::PlanCache;
pub use dispatch::Dispatch;
pub use host::HostTensor;
pub use plan::Plan;
pub(crate) use program::{Memory, Program, Slot, Step};
pub use record::Executor;
pub(crate) use record::SlotId;
pub(crate) use scratch::Scratch;
pub use signature::{Arguments, Results, Signature};
pub(crate) use work::{Bound, Call, Operand, Route, Sink};
pub(crate) use workspace::{InTurn, Order};
