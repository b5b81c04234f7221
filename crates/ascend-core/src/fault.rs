//! What a task reports when it fails on the device.

/// What failed. CANN has an error code for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// A kernel on the cube cores, or an operator.
    AiCore,
    /// A kernel on the vector cores.
    VectorCore,
    /// A kernel on the AI CPU.
    AiCpu,
    /// A task within a model.
    Model,
    /// The run of a model that was aborted.
    ModelAborted,
    /// A copy or a fill.
    Dma,
    /// A wait that could not end.
    Wait,
    /// Work that an abort took away.
    Aborted,
}

/// A failure of a task that was already queued. It surfaces when the host next synchronises the
/// task's stream.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// What failed.
    pub kind: FaultKind,
    /// What went wrong and what to do. For a kernel: its name, the block and the source line too.
    pub message: String,
}

impl Fault {
    /// A fault of the given kind.
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }
}
