//! Phase two: a recording that runs.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Executor, InTurn, Memory, Operand, Program, Results, Route, Signature, Sink, Slot};
use crate::error::CalledAt;
use crate::tensor::{Storage, View, check, require};
use crate::trace::Label;
use crate::{Device, DeviceBuffer, Dispatch, Result, Stream};

const RUN: &str = "Plan::run";

/// A composite operator, as [`Executor::plan`](crate::Executor::plan) recorded it.
///
/// `S` is its [`Signature`], and `R` is what it returns. It runs any number of times, on any streams of
/// its device, from several threads at once. It prints its tasks and its workspace.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// let x = Tensor::from_slice(&stream, &[1, 2], &[2])?;
/// let cube = Executor::plan(&device, &x, |on, x| ops::mul(on, &ops::mul(on, x, x)?, x))?;
/// assert!(cube.workspace_size() > 0); // for the square
/// let y = cube.run(&stream, &x)?;
/// assert_eq!(cube.run(&stream, &y)?.to_vec(&stream)?, [1, 512]);
/// # ascend::Result::<()>::Ok(())
/// ```
pub struct Plan<S, R> {
    pub(super) device: Device,
    pub(crate) program: Program,
    types: PhantomData<fn(S) -> R>,
}

impl<S: Signature, R: Results> Plan<S, R> {
    pub(super) fn new(device: Device, mut program: Program) -> Self {
        program.lay_out(&InTurn);
        Self {
            device,
            program,
            types: PhantomData,
        }
    }

    /// The bytes that a run needs for its temporaries. Those that are not needed at the same time
    /// share memory. An `aclnn` operator that needs scratch memory takes it from the pool.
    pub fn workspace_size(&self) -> usize {
        self.program.workspace_size
    }

    /// Queues the plan's work on a stream, or adds it to another plan or to a graph. Returns its
    /// results, which are new on each run.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// Before anything is queued: [`Error::Operands`](crate::Error::Operands) if an argument's
    /// shape or strides are not those that were planned for, or if one that is written shares its
    /// memory; [`Error::WrongDevice`](crate::Error::WrongDevice) if anything belongs to another
    /// device. After that, as for the same [operators](crate::ops#errors) and launches on a stream.
    #[track_caller]
    pub fn run(&self, on: &impl Dispatch, arguments: S::Arguments<'_>) -> Result<R> {
        let mut views = SmallVec::<[&View; 8]>::new();
        S::views(arguments, &mut views)?;
        self.run_on(on, &views, None)
    }

    /// As [`run`](Self::run), with the temporaries in `workspace` and not in memory from the pool.
    /// It then holds any bytes. Runs that share it wait for each other, on any streams.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if it is smaller than
    /// [`workspace_size`](Self::workspace_size). Also as for [`run`](Self::run).
    #[track_caller]
    pub fn run_with_workspace(
        &self,
        stream: &Stream,
        arguments: S::Arguments<'_>,
        workspace: &mut DeviceBuffer<u8>,
    ) -> Result<R> {
        require!(
            RUN,
            workspace.len() >= self.workspace_size(),
            "the workspace has {} bytes, but the plan needs {}",
            workspace.len(),
            self.workspace_size()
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
        on: &impl Dispatch,
        views: &[&View],
        workspace: Option<&mut DeviceBuffer<u8>>,
    ) -> Result<R> {
        on.device().check_is("plan", &self.device.0.name)?;
        self.check_arguments(views)?;
        let allocate = |&bytes| on.route().allocate(bytes);
        let returned = self.program.returned.iter().map(allocate);
        let returned: SmallVec<[_; 4]> = returned
            .collect::<Result<_>>()
            .called_at(Location::caller())?;
        match on.route() {
            Route::Now(stream) => self.queue(stream, views, &returned, workspace),
            Route::Later(executor) => self.inline(executor, views, &returned),
        }?;
        Ok(self.program.results(views, &returned))
    }

    #[track_caller]
    fn queue(
        &self,
        stream: &Stream,
        views: &[&View],
        returned: &[Arc<Storage>],
        workspace: Option<&mut DeviceBuffer<u8>>,
    ) -> Result<()> {
        let (mut arguments, mut spans) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 4]>::new());
        for view in views {
            arguments.push((check(RUN, view.storage.span())?, view.layout.offset));
        }
        for storage in returned {
            spans.push(check(RUN, storage.span())?);
        }
        let workspace = match workspace {
            Some(supplied) => &*supplied,
            None => &DeviceBuffer::<u8>::unwritten(stream, self.workspace_size())?,
        };
        // No step reads what the memory held before, so a fault of its last owner does not matter.
        stream.submit(Label::Hidden, [workspace.span().overwrite()], |_| Ok(()))?;
        let memory = Memory {
            arguments: &arguments,
            returned: &spans,
            workspace: workspace.span(),
        };
        self.program.issue_all(&memory, Sink::Stream(stream))
    }

    /// Adds the steps to another recording, whose temporaries its own become.
    #[track_caller]
    fn inline(
        &self,
        executor: &Executor,
        views: &[&View],
        returned: &[Arc<Storage>],
    ) -> Result<()> {
        let storage = |(index, slot): (usize, &Slot)| match slot {
            Slot::Argument => (views[index].storage.clone(), views[index].layout.offset),
            Slot::Constant(storage) => (storage.clone(), 0),
            Slot::Returned(index) => (returned[*index].clone(), 0),
            Slot::Temporary { bytes, .. } => (Arc::new(executor.temporary(*bytes)), 0),
        };
        let storages: Vec<_> = self.program.slots.iter().enumerate().map(storage).collect();
        for step in &self.program.steps {
            let mut uses = step.uses.clone();
            uses.iter_mut()
                .for_each(|used| used.layout.offset += storages[used.slot].1);
            let operands = uses.iter().map(|used| Operand {
                storage: &storages[used.slot].0,
                layout: &used.layout,
                dtype: used.dtype,
                mode: used.mode,
            });
            let operands: Vec<_> = operands.collect();
            executor.record_from(step.origin, step.name, &operands, step.work.clone())?;
        }
        Ok(())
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
            if let Ok(span) = view.storage.span() {
                self.device.check_owns([span.read()].into_iter())?;
            }
        }
        Ok(())
    }
}
