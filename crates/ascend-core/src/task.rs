//! Tasks: what a stream's ring holds, and which engine runs each.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::engine::{Launch, Wait};
use crate::scheduler::{Point, Work};
use crate::stream::StreamState;
use crate::{Chip, Fault, FaultKind, Kernel, Operator, Result, Transfer};

/// One piece of work for a stream.
pub struct Task(pub(crate) Kind);

pub(crate) enum Kind {
    Launch(Launch),
    Operator(Box<dyn Operator>),
    Transfer(Transfer),
    Record,
    Wait(Wait),
}

impl Task {
    /// A run of `kernel` on `blocks` blocks. The packed `args` are copied.
    #[inline]
    pub fn launch(kernel: Arc<dyn Kernel>, blocks: u32, args: &[u8]) -> Result<Self> {
        Ok(Self(Kind::Launch(Launch::new(kernel, blocks, args)?)))
    }

    /// A run of an operator of the library.
    pub fn operator(operator: Box<dyn Operator>) -> Self {
        Self(Kind::Operator(operator))
    }

    /// A copy or a fill.
    pub fn transfer(transfer: Transfer) -> Self {
        Self(Kind::Transfer(transfer))
    }

    fn run(&self, chip: &'static Chip) -> std::result::Result<(), Fault> {
        match &self.0 {
            Kind::Launch(launch) => launch.run(chip),
            Kind::Operator(operator) => operator.run(),
            Kind::Transfer(transfer) => transfer.run(),
            Kind::Record | Kind::Wait(_) => Ok(()),
        }
    }
}

/// The line of the host program that queued a task.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The source file.
    pub file: &'static str,
    /// The line in it.
    pub line: u32,
}

thread_local! {
    static NEXT_ORIGIN: Cell<Option<Origin>> = const { Cell::new(None) };
}

impl Origin {
    /// Names this as the origin of the next task that this thread queues.
    #[inline]
    pub fn announce(self) {
        NEXT_ORIGIN.set(Some(self));
    }

    #[inline]
    pub(crate) fn take() -> Option<Self> {
        NEXT_ORIGIN.take()
    }
}

/// A task in a ring.
pub(crate) struct Entry {
    pub(crate) task: Task,
    pub(crate) origin: Option<Origin>,
}

impl Work for Entry {
    type Shared = StreamState;

    fn dependency(&self) -> Option<&Point<Self>> {
        match &self.task.0 {
            Kind::Wait(Wait(point)) => Some(point),
            _ => None,
        }
    }

    fn execute(&self, stream: &StreamState) {
        let mut fault = match catch_unwind(AssertUnwindSafe(|| self.task.run(stream.chip))) {
            Ok(Ok(())) => return,
            Ok(Err(fault)) => fault,
            Err(_) => Fault::new(FaultKind::AiCore, "the task panicked"),
        };
        if let Some(Origin { file, line }) = self.origin {
            fault.message += &format!("\n  queued at {file}:{line}");
        }
        stream.report(fault);
    }
}
