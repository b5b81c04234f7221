//! Recording a graph.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::group::Group;
use super::schedule::{Branch, Schedule};
use super::tensors::{Tensors, replace, views_of};
use crate::executor::{Program, Route, Slot};
use crate::hazard::Mode;
use crate::tensor::View;
use crate::{Device, Dispatch, Executor, Result, Tensor, ops, with_element};

/// What the closure of [`Device::capture`] records on, in place of a stream.
///
/// Operators, `launch!`, the copies of [`Dispatch`], composite operators and plans all take it. Nothing
/// runs yet, and the tensors that they return are stand-ins with no elements. So it has no way to
/// synchronise or to read back.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// let step = Tensor::from_slice(&stream, &[1, 2], &[2])?;
/// let total = Tensor::<i32>::zeros(&stream, &[2])?;
/// let mut graph = device.capture(total, |on, total| ops::add_assign(on, total, &step))?;
/// assert_eq!(graph.inputs().to_vec(&stream)?, [0, 0]); // nothing has run
/// graph.replay(&stream)?;
/// graph.replay(&stream)?;
/// assert_eq!(graph.inputs().to_vec(&stream)?, [2, 4]);
/// # ascend::Result::<()>::Ok(())
/// ```
pub struct Capture<P = ()> {
    pub(crate) executor: Executor,
    pub(super) parameter: P,
    pub(super) groups: RefCell<Vec<Group<P>>>,
    branches: RefCell<Vec<Branch>>,
}

/// What a closure has recorded. Its outputs are still stand-ins.
pub(super) struct Recording<O, P> {
    pub(super) program: Program,
    pub(super) schedule: Schedule,
    pub(super) groups: Vec<Group<P>>,
    pub(super) outputs: O,
}

impl<P> Capture<P> {
    /// Records `branch` on another stream of the graph, and returns its result.
    ///
    /// The branch starts after the work so far, and runs beside the work that is recorded next. Work
    /// that shares a tensor with it waits for it by itself, and so does the end of the graph. A graph
    /// has at most eight streams, which further branches share.
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// # let device = Device::mock()?;
    /// # let stream = device.stream()?;
    /// let x = Tensor::from_slice(&stream, &[-1.0f32, 2.0], &[2])?;
    /// let mut graph = device.capture(x, |on, x| {
    ///     let squares = on.fork(|on| ops::mul(on, x, x))?;
    ///     let doubles = ops::add(on, x, x)?; // beside the squares
    ///     ops::add(on, &squares, &doubles) // after both
    /// })?;
    /// assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [-1.0, 8.0]);
    /// # ascend::Result::<()>::Ok(())
    /// ```
    pub fn fork<R>(&self, branch: impl FnOnce(&Self) -> R) -> R {
        let (index, start) = (self.branches.borrow().len(), self.steps());
        let steps = start..start;
        self.branches.borrow_mut().push(Branch { steps });
        let result = branch(self);
        self.branches.borrow_mut()[index].steps.end = self.steps();
        result
    }

    /// The index of the next step.
    pub(crate) fn steps(&self) -> usize {
        self.executor.program.borrow().steps.len()
    }

    /// Calls `record` with stand-ins in the places of `inputs`.
    #[track_caller]
    pub(super) fn record<I: Tensors, O: Tensors>(
        device: &Device,
        inputs: &mut I,
        parameter: P,
        record: impl FnOnce(&Self, &mut I) -> Result<O>,
    ) -> Result<Recording<O, P>> {
        let on = Self {
            executor: Executor::new(device),
            parameter,
            groups: RefCell::default(),
            branches: RefCell::default(),
        };
        let real = views_of(inputs);
        let stand_in = |view: &View| on.executor.argument(view.layout.at_start());
        replace(inputs, real.iter().map(stand_in));
        let mut outputs = record(&on, inputs)?;
        on.executor.check_arguments(NAME, views_of(inputs).iter())?;
        replace(inputs, real);

        let (mut returned, mut seen) = (Vec::new(), HashSet::new());
        outputs.visit(&mut |view, dtype| returned.push((view.clone(), dtype)));
        for (view, dtype) in returned {
            with_element!(dtype, T => on.give(Tensor::<T>::new(view), &mut seen))?;
        }
        let mut program = on.executor.program.into_inner();
        let schedule = Schedule::new(&program, &on.branches.into_inner());
        program.lay_out(&schedule);
        Ok(Recording {
            program,
            schedule,
            groups: on.groups.into_inner(),
            outputs,
        })
    }

    /// Adds an output. Each needs memory that nothing else shares, so it may take a copy.
    #[track_caller]
    fn give<T: crate::Element>(&self, output: Tensor<T>, seen: &mut HashSet<usize>) -> Result<()> {
        let View { storage, layout } = &output.view;
        let slot = self.executor.slot_of(NAME, storage, Mode::Read)?;
        let mut program = self.executor.program.borrow_mut();
        if matches!(program.slots[slot], Slot::Temporary { .. }) && seen.insert(slot) {
            program.results.push((slot, *layout));
            return Ok(());
        }
        drop(program);
        self.give(ops::duplicate(self, &output)?, seen)
    }
}

const NAME: &str = "capture";

impl<O: Tensors, P> Recording<O, P> {
    /// Gives the outputs their memory, which nothing has written yet.
    pub(super) fn allocate_outputs(&mut self, device: &Device) -> Result<()> {
        let Program {
            results, returned, ..
        } = &self.program;
        let allocate = |(&(_, layout), &bytes): (&(usize, _), &usize)| {
            let buffer = crate::DeviceBuffer::unwritten_for(device, None, bytes)?;
            let storage = Arc::new(crate::tensor::Storage::Buffer(buffer));
            Ok(View { storage, layout })
        };
        let views: Result<Vec<_>> = results.iter().zip(returned).map(allocate).collect();
        replace(&mut self.outputs, views?);
        Ok(())
    }
}

impl<P> Dispatch for Capture<P> {
    fn route(&self) -> Route<'_> {
        Route::Later(&self.executor)
    }
}

impl<P> fmt::Debug for Capture<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "capture for {} with {} tasks",
            self.device(),
            self.steps()
        )
    }
}
