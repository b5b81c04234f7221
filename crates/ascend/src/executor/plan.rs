//! Phase two: a recording that runs.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use super::work::Bindings;
use super::{Bound, Call, Results, Route, Signature, workspace};
use crate::hazard::Mode;
use crate::memory::Span;
use crate::tensor::{Layout, Storage, View, check, require};
use crate::{DType, Device, DeviceBuffer, Result, Stream};

const RUN: &str = "Plan::run";

pub(super) type Work = dyn Fn(Call<'_>) -> Result<()> + Send + Sync;

/// Where a run finds some memory.
pub(super) enum Slot {
    /// In the argument with this slot's index.
    Argument,
    /// In a tensor that the plan keeps.
    Constant(Arc<Storage>),
    /// In the run's workspace.
    Temporary { offset: usize, bytes: usize },
    /// In the new buffer with this index, which outlives the run.
    Returned(usize),
}

/// An operand, by its slot.
pub(super) struct Use {
    pub(super) slot: usize,
    pub(super) layout: Layout,
    pub(super) dtype: DType,
    pub(super) mode: Mode,
}

pub(super) struct Step {
    pub(super) name: &'static str,
    pub(super) origin: &'static Location<'static>,
    pub(super) uses: Vec<Use>,
    pub(super) work: Box<Work>,
}

#[derive(Default)]
pub(super) struct Program {
    pub(super) arguments: Vec<Layout>,
    pub(super) slots: Vec<Slot>,
    pub(super) steps: Vec<Step>,
    /// The slot and layout of each tensor that the composite returned.
    pub(super) results: Vec<(usize, Layout)>,
}

/// A composite operator, as [`Executor::plan`](crate::Executor::plan) recorded it.
///
/// `S` is its [`Signature`], and `R` is what it returns. It runs any number of times, on any streams of
/// its device, from several threads at once. It prints its tasks and its workspace.
pub struct Plan<S, R> {
    pub(super) device: Device,
    pub(super) program: Program,
    /// The bytes of each returned buffer.
    returned: Vec<usize>,
    pub(super) workspace_size: usize,
    types: PhantomData<fn(S) -> R>,
}

impl<S: Signature, R: Results> Plan<S, R> {
    pub(super) fn new(device: Device, mut program: Program) -> Self {
        let mut returned = Vec::new();
        for &(slot, _) in &program.results {
            if let Slot::Temporary { bytes, .. } = program.slots[slot] {
                program.slots[slot] = Slot::Returned(returned.len());
                returned.push(bytes);
            }
        }
        let workspace_size = workspace::lay_out(&mut program);
        Self {
            device,
            program,
            returned,
            workspace_size,
            types: PhantomData,
        }
    }

    /// The bytes that a run needs for its temporaries. Those that are not needed at the same time
    /// share memory. An `aclnn` operator that needs scratch memory takes it from the pool.
    pub fn workspace_size(&self) -> usize {
        self.workspace_size
    }

    /// Queues the plan's work on `stream`, and returns its results, which are new on each run.
    ///
    /// # Errors
    ///
    /// Before anything is queued: if an argument's shape or strides are not those that were planned
    /// for, if one that is written shares its memory, or if anything belongs to another device.
    /// After that, as for the same work on a stream.
    #[track_caller]
    pub fn run(&self, stream: &Stream, arguments: S::Arguments<'_>) -> Result<R> {
        let mut views = SmallVec::<[&View; 8]>::new();
        S::views(arguments, &mut views)?;
        self.run_on(stream, &views, None)
    }

    /// As [`run`](Self::run), with the temporaries in `workspace` and not in memory from the pool.
    /// It then holds any bytes. Runs that share it wait for each other, on any streams.
    ///
    /// # Errors
    ///
    /// As for `run`, and if it is smaller than [`workspace_size`](Self::workspace_size).
    #[track_caller]
    pub fn run_with_workspace(
        &self,
        stream: &Stream,
        arguments: S::Arguments<'_>,
        workspace: &mut DeviceBuffer<u8>,
    ) -> Result<R> {
        require!(
            RUN,
            workspace.len() >= self.workspace_size,
            "the workspace has {} bytes, but the plan needs {}",
            workspace.len(),
            self.workspace_size
        );
        self.device
            .check_is("workspace", &workspace.device().0.name)?;
        let mut views = SmallVec::<[&View; 8]>::new();
        S::views(arguments, &mut views)?;
        self.run_on(stream, &views, Some(workspace))
    }

    /// `views` come from [`Signature::views`].
    #[track_caller]
    pub(super) fn run_on(
        &self,
        stream: &Stream,
        views: &[&View],
        workspace: Option<&mut DeviceBuffer<u8>>,
    ) -> Result<R> {
        stream.device().check_is("plan", &self.device.0.name)?;
        let Program {
            slots,
            steps,
            results,
            ..
        } = &self.program;
        self.check_arguments(views)?;

        let allocate = |&bytes| Route::Now(stream).allocate(bytes);
        let returned: SmallVec<[_; 4]> =
            self.returned.iter().map(allocate).collect::<Result<_>>()?;
        let workspace = match workspace {
            Some(supplied) => &*supplied,
            None => &DeviceBuffer::<u8>::unwritten(stream, self.workspace_size)?,
        };
        // No step reads what the memory held before, so a fault of its last owner does not matter.
        stream.submit([workspace.span().overwrite()], |_| Ok(()))?;

        // A slot's storage, and the elements of it that come before the slot.
        let storage = |slot: usize| match &slots[slot] {
            Slot::Argument => (&views[slot].storage, views[slot].layout.offset),
            Slot::Constant(storage) => (storage, 0),
            Slot::Returned(index) => (&returned[*index], 0),
            Slot::Temporary { .. } => unreachable!("temporaries lie in the workspace"),
        };
        let memory = |used: &Use| -> Result<Span<'_>> {
            if let Slot::Temporary { offset, bytes } = slots[used.slot] {
                return workspace.span().part(offset..offset + bytes, 1);
            }
            let (storage, offset) = storage(used.slot);
            let skipped = if used.layout.len() == 0 { 0 } else { offset };
            check(RUN, storage.span())?.part(skipped.., used.dtype.size())
        };
        for Step {
            origin, uses, work, ..
        } in steps
        {
            let mut operands = Bindings::new();
            for used in uses {
                operands.push(Bound::new(
                    memory(used)?,
                    &used.layout,
                    used.dtype,
                    used.mode,
                )?);
            }
            work(Call {
                stream,
                operands: &operands,
                origin,
            })?;
        }

        Ok(R::from_views(&mut results.iter().map(
            |&(slot, mut layout)| {
                let (storage, offset) = storage(slot);
                layout.offset += offset;
                View {
                    storage: storage.clone(),
                    layout,
                }
            },
        )))
    }

    #[track_caller]
    fn check_arguments(&self, views: &[&View]) -> Result<()> {
        for (index, (view, planned)) in views.iter().zip(&self.program.arguments).enumerate() {
            require!(
                RUN,
                view.layout.is_like(planned),
                "argument {index} has {}, but the plan is for {planned}; make another plan for it",
                view.layout
            );
            self.device
                .check_owns([check(RUN, view.storage.span())?.read()].into_iter())?;
        }
        Ok(())
    }
}
