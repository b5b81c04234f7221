//! Model checks: `loom` runs each scenario in every order of its threads, up to a few preemptions.
//!
//! The modules under test are the libraries' own source files. They reach their primitives through
//! `crate::sync` and CANN through `crate::driver`, and this crate supplies both.

mod driver;
mod hazards;
mod scheduling;
mod sync;

#[allow(unused)] // The scenarios need only a part of it.
#[path = "../../../crates/ascend/src/hazard/mod.rs"]
mod hazard;
#[path = "../../../crates/ascend-core/src/scheduler/mod.rs"]
mod scheduler;

#[path = "../../../crates/ascend-core/src/pool"]
mod pool {
    mod fork;
    mod workers;
    pub(crate) use workers::{Job, Pool};
}

use ascend::{Error, Result};

fn model(preemptions: usize, scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(scenario);
}
