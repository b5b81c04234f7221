//! Tasks: their types, and what each type has to define.

mod entry;
mod id;
mod record;
mod recorded;

use crate::audit::{Clock, Touch};
use crate::collective::Collective;
use crate::device::Waiting;
use crate::engine::*;
use crate::memory::Region;
use crate::model::{Binding, Control, Execute, Flow, Replace};
use crate::scheduler::{Blocker, Point};
use crate::stream::StreamState;
use crate::{Chip, Fault, Result};
pub(crate) use entry::Entry;
pub use id::{Origin, TaskId};
pub(crate) use record::{Record, RecordPool};
pub(crate) use recorded::{Recorded, Stop};

/// The type of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskKind {
    /// A kernel on the cube cores, or an operator.
    AiCore,
    /// A kernel on the vector cores.
    VectorCore,
    /// A kernel on the AI CPU.
    AiCpu,
    /// A run of an offline model.
    Inference,
    /// A copy, in one or two dimensions.
    Copy,
    /// A fill.
    Fill,
    /// The record of an event.
    EventRecord,
    /// A wait for an event.
    EventWait,
    /// The record of a notify.
    NotifyRecord,
    /// A wait for a notify.
    NotifyWait,
    /// The write of a value.
    ValueWrite,
    /// A wait for a value.
    ValueWait,
    /// A call of a function on the host.
    Callback,
    /// The run of a model. The tasks in it have its id.
    ModelExecute,
    /// The binding of a stream to a model.
    ModelBind,
    /// The end of that.
    ModelUnbind,
    /// The task at which a built model's run is complete.
    ModelEnd,
    /// A label that is passed.
    LabelSet,
    /// A jump to one of a list of labels.
    LabelSwitch,
    /// A jump to another stream, if a condition holds.
    StreamSwitch,
    /// The start of another stream.
    StreamActive,
    /// The update of a model's task group.
    TaskUpdate,
    /// A rank's part in an exchange with others.
    Collective,
    /// The end of a stream.
    Maintenance,
    /// The start or the end of profiling.
    Profiling,
}

/// All that is particular to one type of task. Its engine's module has the one implementation.
pub(crate) trait Operation {
    fn kind(&self) -> TaskKind;

    /// The name of its kernel or operator.
    fn name(&self) -> &str {
        ""
    }

    /// Refuses what the chip lacks, and gives the entries of the ring that the task takes.
    fn encode(&self, _chip: &Chip) -> Result<u64> {
        Ok(1)
    }

    /// Why it cannot run yet.
    fn blocker(&self, _stream: &StreamState) -> Option<Blocker<Entry>> {
        None
    }

    /// Takes the place of `blocker` for a task that may have to wait in the middle of its work.
    fn start(&self, stream: &StreamState, _position: u64) -> Option<Blocker<Entry>> {
        self.blocker(stream)
    }

    /// Does its work. An error becomes the stream's fault.
    fn run(&self, stream: &StreamState, position: u64) -> std::result::Result<(), Fault>;

    /// In a model: where its lane goes once it has run.
    fn flow(&self) -> Flow<'_> {
        Flow::Next
    }

    /// Takes the place of `run` when the stream drops its tasks. It gives a blocker if the task has
    /// started, and cannot be stopped.
    fn cancel(&self, _stream: &StreamState) -> Option<Blocker<Entry>> {
        None
    }

    /// Takes the place of `run` when the watchdog ends its wait.
    fn give_up(&self, _fault: &Fault) {}

    /// For the watchdog: what it is waiting for, if anything.
    fn waiting(&self, _stream: &StreamState) -> Option<Waiting> {
        None
    }

    /// For a wait for an event: the record.
    fn waits_for(&self) -> Option<&Point<Entry>> {
        None
    }

    /// For the audit: the memory that it uses.
    fn regions(&self, _origin: Origin, _visit: &mut dyn FnMut(&Region, Touch)) {}

    /// For the audit: takes in the tasks that it has waited for, just before it runs.
    fn follows(&self, _stream: &StreamState, _clock: &mut Clock) {}
}

/// One piece of work for a stream.
pub struct Task(Kind);

macro_rules! tasks {
    ($($type:ident),*) => {
        // A tag of one byte would have each move of a task copy odd pieces, and stall on them.
        #[repr(u64)]
        enum Kind {
            $($type($type),)*
        }

        impl Task {
            #[inline]
            fn operation(&self) -> &dyn Operation {
                match &self.0 {
                    $(Kind::$type(operation) => operation,)*
                }
            }
        }

        $(impl From<$type> for Task {
            #[inline]
            fn from(operation: $type) -> Self {
                Self(Kind::$type(operation))
            }
        })*
    };
}

tasks!(
    Launch,
    OperatorCall,
    Inference,
    Transfer,
    EventRecord,
    EventWait,
    NotifyRecord,
    NotifyWait,
    ValueWrite,
    ValueWait,
    Collective,
    Callback,
    Execute,
    Binding,
    Control,
    Replace,
    Maintenance,
    Profiling
);
