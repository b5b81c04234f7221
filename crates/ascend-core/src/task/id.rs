//! How reports name a task: by its stream and number, and by the line that queued it.

use std::cell::Cell;
use std::fmt;
use std::panic::Location;

/// A task's place in its stream. As on a card, the id is 16 bits and wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId {
    /// Counts the machine's streams from 1.
    pub stream: u32,
    /// How often the id has wrapped.
    pub flip: u64,
    /// From 0 to 65,534.
    pub task: u16,
}

impl TaskId {
    /// The id of the task that is finished when its stream's head is at `position`.
    pub(crate) fn new(stream: u32, position: u64) -> Self {
        // The largest 16-bit number means "no task".
        let (index, ids) = (position - 1, u64::from(u16::MAX));
        let (flip, task) = (index / ids, (index % ids) as u16);
        Self { stream, flip, task }
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {}", self.task)?;
        if self.flip > 0 {
            write!(f, " (flip {})", self.flip)?;
        }
        write!(f, " of stream {}", self.stream)
    }
}

/// What the safe API tells the mock about the task that it queues next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// The line of the host program.
    pub line: Option<&'static Location<'static>>,
    /// For a kernel: one bit for each 8-byte word of its arguments that is the address of memory that
    /// it may write.
    pub writes: u64,
    /// Whether the hazard tracker vouches for the task. If not, the device starts to audit.
    pub is_tracked: bool,
}

/// An [`Origin`] that is written and read field by field. A load that spans a narrower store stalls.
struct Next {
    line: Cell<Option<&'static Location<'static>>>,
    writes: Cell<u64>,
    is_tracked: Cell<bool>,
}

thread_local! {
    static NEXT: Next = const {
        Next { line: Cell::new(None), writes: Cell::new(0), is_tracked: Cell::new(false) }
    };
}

// Of a key's methods only `try_with` is inlined. It cannot fail for a value with no destructor.
impl Origin {
    /// Makes this the origin of the next task that this thread queues.
    #[inline]
    pub fn announce(self) {
        let _ = NEXT.try_with(|next| {
            next.line.set(self.line);
            next.writes.set(self.writes);
            next.is_tracked.set(self.is_tracked);
        });
    }

    /// Takes what this thread has announced.
    #[inline]
    pub fn take() -> Self {
        let mut origin = Self::default();
        let _ = NEXT.try_with(|next| {
            origin.line = next.line.take();
            origin.writes = next.writes.take();
            origin.is_tracked = next.is_tracked.take();
        });
        origin
    }
}
