//! A recording that runs on the stream and the memory of C++.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use ascend_sys::*;

use super::scope;
use crate::driver::{RawEvent, RawStream};
use crate::executor::{InTurn, Memory, Program, Sink};
use crate::hazard::Access;
use crate::trace::Label;
use crate::{Device, DeviceBuffer, Error, Result};

/// Where the workspace is said to be until there is one. No memory lies there, nor is any that large.
const NOWHERE: usize = 1 << 62;

pub(super) struct Untracked {
    pub(super) device: Device,
    program: Program,
    arguments: Vec<DeviceBuffer<u8>>,
    /// The most that one step needs for itself. That follows the temporaries in the workspace.
    scratch: usize,
}

fn borrow(device: &Device, addresses: Range<usize>) -> DeviceBuffer<u8> {
    let start = ptr::with_exposed_provenance_mut(addresses.start);
    DeviceBuffer::foreign(device, start, addresses.len(), Box::new(()))
}

impl Untracked {
    /// `arguments` are the addresses of each, from its first element to its last.
    pub(super) fn new(
        device: Device,
        mut program: Program,
        arguments: impl Iterator<Item = Range<usize>>,
    ) -> Result<Self> {
        program.lay_out(&InTurn);
        if program.workspace_size >= NOWHERE {
            return Err(Error::Invalid(
                "its temporaries are larger than any memory".into(),
            ));
        }
        let mut this = Self {
            arguments: arguments.map(|it| borrow(&device, it)).collect(),
            device,
            program,
            scratch: 0,
        };
        this.scratch = this.issue(None, NOWHERE)?;
        // Nobody can write them from now on, so no stream will have to wait for them.
        let tracker = &this.device.0.tracker;
        this.constants()
            .try_for_each(|it| tracker.wait_on_host(it))?;
        Ok(this)
    }

    pub(super) fn workspace_size(&self) -> usize {
        self.program.workspace_size.saturating_add(self.scratch)
    }

    fn constants(&self) -> impl Iterator<Item = Access<'_>> + Clone {
        let spans = self.program.constants().filter_map(|it| it.span().ok());
        Vec::from_iter(spans.map(|span| span.read())).into_iter()
    }

    /// With no stream, the steps only say how much scratch memory they need.
    fn issue(&self, raw: Option<&RawStream>, workspace: usize) -> Result<usize> {
        let end = workspace + self.program.workspace_size;
        let temporaries = borrow(&self.device, workspace..end);
        let arguments = Vec::from_iter(self.arguments.iter().map(|it| (it.span(), 0)));
        let memory = Memory {
            arguments: &arguments,
            returned: &[],
            workspace: temporaries.span(),
        };
        let room = Cell::new(self.scratch);
        let sink = Sink::Outside {
            raw,
            device: &self.device,
            scratch: ptr::with_exposed_provenance_mut(end),
            room: &room,
        };
        self.program.issue_all(&memory, sink)?;
        Ok(room.get())
    }

    /// # Safety
    ///
    /// The arguments and [`workspace_size`](Self::workspace_size) bytes at `workspace` are memory of
    /// the stream's device, which stays allocated and is not raced for until the work has finished.
    pub(super) unsafe fn queue(self, stream: &RawStream, workspace: *mut c_void) -> Result<()> {
        let issued = self.issue(Some(stream), workspace.expose_provenance());
        if let Some(kept) = scope::current(|scope| scope.graph.clone()).flatten() {
            crate::sync::lock(&kept).push(self.program);
            return issued.map(drop);
        }
        let followed = self.follow(stream);
        if !matches!(followed, Ok(true)) {
            std::mem::forget(self.program);
        }
        issued.and(followed).map(drop)
    }

    /// Has a stream of the SDK's wait for the work, as a reader of what the program keeps. The pool
    /// and the modules then know when they may let go. Gives `false` if the work was stored in a graph
    /// of the caller's, whose end nothing tells.
    fn follow(&self, stream: &RawStream) -> Result<bool> {
        if (stream.is_captured().inspect_err(scope::note_fault)).unwrap_or(false) {
            return Ok(false);
        }
        let done = RawEvent::new(&self.device.0.context, false)?;
        match stream.record_again(&done) {
            // A stream that is bound to a model takes no such event.
            Err(error) if error.code() == Some(ACL_ERROR_RT_FEATURE_NOT_SUPPORT) => {
                return Ok(false);
            }
            recorded => recorded?,
        }
        let follower = self.device.own_stream(&self.device.0.follower)?;
        follower.submit(Label::Hidden, self.constants(), |raw| raw.wait(&done))?;
        Ok(true)
    }
}
