//! What a call says of itself, and how a trace names it.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;

use ascend_core::collective::{Exchange, Pattern};
use ascend_sys::{ACL_MEMCPY_DEVICE_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST};
use ascend_sys::{ACL_MEMCPY_HOST_TO_HOST, aclrtMemcpyKind};

/// The most bytes of a name.
const MAX_NAME: usize = 200;

/// What sort of thing took some time. It prints as its category in the trace's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A launch of a kernel.
    Kernel,
    /// An `aclnn` operator, or work that raw calls or C++ queued on a lent stream.
    Operator,
    /// A copy or a fill.
    Memory,
    /// A replay or an update of a graph, as a whole.
    Graph,
    /// A run of an offline model.
    Model,
    /// An exchange between ranks.
    Collective,
    /// A callback.
    Callback,
    /// The signal of a notify, or the write of a value.
    Signal,
    /// A wait of a stream, or of the host.
    Wait,
    /// The building of a kernel at its first launch, or its loading from the cache.
    Compile,
    /// A [`range`](super::range).
    Range,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Operator => "operator",
            Self::Memory => "memory",
            Self::Graph => "graph",
            Self::Model => "model",
            Self::Collective => "collective",
            Self::Callback => "callback",
            Self::Signal => "signal",
            Self::Wait => "wait",
            Self::Compile => "compile",
            Self::Range => "range",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What one stream opens and another waits at, by its address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Latch {
    Notify(usize),
    Value(usize),
}

/// It holds only what its maker has at hand, so that it costs nothing while nothing is traced.
#[derive(Clone, Copy)]
pub(crate) enum Label<'a> {
    /// What only orders memory, or steers a graph. A trace does not show it.
    Hidden,
    /// With its number of blocks.
    Kernel(&'a str, u32),
    Operator(&'static str),
    /// Other code's calls on a lent stream.
    Lent(&'static str),
    /// With its bytes.
    Copy(aclrtMemcpyKind, usize),
    Fill(usize),
    /// With the line that made the graph, and its number of tasks.
    Replay(&'static Location<'static>, usize),
    GraphUpdate,
    Model,
    Exchange(&'a Exchange),
    Callback,
    Open(Latch),
    WaitAt(Latch),
    /// Any other wait, of a stream or of the host.
    Wait(&'static str),
    Compile(&'static str),
    Range(&'a str),
}

/// A label that can be kept.
#[derive(Clone)]
pub(super) struct Title {
    pub(super) kind: Kind,
    pub(super) name: Cow<'static, str>,
    /// A unit, and how many of it.
    pub(super) size: Option<(&'static str, usize)>,
    pub(super) latch: Option<Latch>,
}

impl Label<'_> {
    pub(super) fn title(self) -> Option<Title> {
        let (kind, name) = match self {
            Self::Hidden => return None,
            Self::Kernel(name, _) => (Kind::Kernel, shortened(name).into()),
            Self::Operator(name) | Self::Lent(name) => (Kind::Operator, name.into()),
            Self::Copy(direction, _) => (Kind::Memory, copy_name(direction).into()),
            Self::Fill(_) => (Kind::Memory, "fill".into()),
            Self::Replay(made_at, _) => (Kind::Graph, format!("graph of {made_at}").into()),
            Self::GraphUpdate => (Kind::Graph, "graph update".into()),
            Self::Model => (Kind::Model, "model".into()),
            Self::Exchange(it) => (Kind::Collective, exchange_name(it.pattern).into()),
            Self::Callback => (Kind::Callback, "callback".into()),
            Self::Open(Latch::Notify(_)) => (Kind::Signal, "signal".into()),
            Self::Open(Latch::Value(_)) => (Kind::Signal, "write value".into()),
            Self::WaitAt(Latch::Notify(_)) => (Kind::Wait, "wait for notify".into()),
            Self::WaitAt(Latch::Value(_)) => (Kind::Wait, "wait for value".into()),
            Self::Wait(name) => (Kind::Wait, name.into()),
            Self::Compile(name) => (Kind::Compile, name.into()),
            Self::Range(name) => (Kind::Range, shortened(name).into()),
        };
        let size = match self {
            Self::Kernel(_, blocks) => Some(("blocks", blocks as usize)),
            Self::Copy(_, bytes) | Self::Fill(bytes) => Some(("bytes", bytes)),
            Self::Replay(_, tasks) => Some(("tasks", tasks)),
            Self::Exchange(exchange) => Some(("elements", exchange.count)),
            _ => None,
        };
        let latch = match self {
            Self::Open(latch) | Self::WaitAt(latch) => Some(latch),
            _ => None,
        };
        Some(Title {
            kind,
            name,
            size,
            latch,
        })
    }
}

pub(super) fn shortened(name: &str) -> String {
    let end = (0..=MAX_NAME).rfind(|&end| name.is_char_boundary(end));
    name[..end.unwrap_or(0)].into()
}

fn copy_name(direction: aclrtMemcpyKind) -> &'static str {
    match direction {
        ACL_MEMCPY_HOST_TO_HOST => "copy host to host",
        ACL_MEMCPY_DEVICE_TO_HOST => "copy device to host",
        ACL_MEMCPY_DEVICE_TO_DEVICE => "copy device to device",
        _ => "copy host to device",
    }
}

fn exchange_name(pattern: Pattern) -> &'static str {
    match pattern {
        Pattern::AllReduce(_) => "all_reduce",
        Pattern::Reduce(..) => "reduce",
        Pattern::ReduceScatter(_) => "reduce_scatter",
        Pattern::AllGather => "all_gather",
        Pattern::Broadcast(_) => "broadcast",
        Pattern::Message(..) => "message",
        Pattern::Barrier => "barrier",
    }
}
