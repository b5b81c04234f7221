//! The parts of a graph that depend on its parameter, and are recorded again when that changes.

use std::sync::Arc;

use super::Capture;
use crate::executor::{Operand, Program, Slot};
use crate::hazard::Mode;
use crate::tensor::{Layout, View, require};
use crate::{Arguments, DType, Dispatch, Executor, Result, Results, Signature};

const NAME: &str = "updatable";

type Record<P> = dyn Fn(&P) -> Result<Program> + Send + Sync;

/// One step of a graph that stands for a program. Its uses are that program's arguments, and then the
/// buffers that it returns.
pub(super) struct Group<P> {
    pub(super) step: usize,
    pub(super) program: Program,
    record: Box<Record<P>>,
    interface: Interface,
}

/// What the rest of the graph relies on.
struct Interface {
    written: Vec<bool>,
    returned: Vec<usize>,
    /// For each result, which of the step's uses it lies in, unless it is a constant.
    results: Vec<(Option<usize>, Layout)>,
}

impl Interface {
    fn of(program: &Program) -> Self {
        let place = |slot: usize| match program.slots[slot] {
            Slot::Argument => Some(slot),
            Slot::Returned(index) => Some(program.arguments.len() + index),
            _ => None,
        };
        let (modes, results) = (program.argument_modes(), program.results.iter());
        Self {
            written: modes.iter().map(|it| *it == Some(Mode::Update)).collect(),
            returned: program.returned.clone(),
            results: results.map(|&(slot, it)| (place(slot), it)).collect(),
        }
    }
}

impl<P> Group<P> {
    /// Records it for another parameter.
    #[track_caller]
    pub(super) fn record(&self, parameter: &P, at: &std::panic::Location<'_>) -> Result<Program> {
        let program = (self.record)(parameter)?;
        let (old, new) = (&self.interface, Interface::of(&program));
        let shapes = |it: &Interface| it.results.iter().map(|it| it.1.shape).collect::<Vec<_>>();
        require!(
            "Graph::update",
            old.returned == new.returned && old.results == new.results,
            "the part at {at} returned the shapes {:?}, and now returns {:?} or lays them out in \
             another way; its results must stay the same but for their elements",
            shapes(old),
            shapes(&new)
        );
        let mut written = old.written.iter().zip(&new.written);
        require!(
            "Graph::update",
            written.all(|(old, new)| old >= new),
            "the part at {at} now writes an argument that it did not write when it was captured"
        );
        Ok(program)
    }
}

impl<P> Capture<P> {
    /// Records a part that depends on the graph's parameter, and returns its results.
    /// [`Graph::update`](crate::Graph::update) calls `part` again, with a new parameter.
    ///
    /// `arguments` is `&tensor`, `&mut tensor` or a tuple of those, as for [`Executor::plan`]. The part
    /// may take other views of them each time, but must return the same shapes, and must not come to
    /// write an argument that it first left alone.
    ///
    /// # Errors
    ///
    /// That of `part`. [`Error::Operands`](crate::Error::Operands) if it returns a tensor from
    /// outside the graph, or writes an argument whose memory a view or a clone shares.
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// # let device = Device::mock()?;
    /// # let stream = device.stream()?;
    /// let x = Tensor::from_slice(&stream, &[1.0f32, 2.0], &[2])?;
    /// let mut graph = device.capture_with(x, 2.0f32, |on, x| {
    ///     on.updatable(&*x, |on, x, &factor| ops::scale(on, x, factor))
    /// })?;
    /// assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [2.0, 4.0]);
    /// graph.update(&stream, 10.0)?;
    /// assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [10.0, 20.0]);
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[doc(alias = "aclmdlRICaptureTaskGrpBegin")]
    #[track_caller]
    pub fn updatable<A: Arguments, R: Results>(
        &self,
        arguments: A,
        part: impl Fn(&Executor, <A::Signature as Signature>::Arguments<'_>, &P) -> Result<R>
        + Send
        + Sync
        + 'static,
    ) -> Result<R> {
        let (mut views, mut is_shared) = (Vec::<View>::new(), Vec::new());
        arguments.visit(&mut |view| is_shared.push(Arc::strong_count(&view.storage) > 1));
        arguments.visit(&mut |view| views.push(view.clone()));
        let layouts: Vec<_> = views.iter().map(|view| view.layout.at_start()).collect();
        let device = self.device().clone();
        let record = Box::new(move |parameter: &P| {
            let plan = Executor::plan_for::<A::Signature, R>(&device, &layouts, |on, arguments| {
                part(on, arguments, parameter)
            });
            plan.map(|plan| plan.program)
        });
        let program = record(&self.parameter)?;
        let interface = Interface::of(&program);
        let mut written = interface.written.iter().zip(is_shared);
        require!(
            NAME,
            !written.any(|(is_written, is_shared)| *is_written && is_shared),
            "an argument cannot be written while a view or a clone shares its memory"
        );
        require!(
            NAME,
            interface.results.iter().all(|(place, _)| place.is_some()),
            "a result is a tensor from outside the graph; return a copy from `ops::duplicate`"
        );

        let allocate = |&bytes| self.route().allocate(bytes);
        let returned: Vec<_> = program
            .returned
            .iter()
            .map(allocate)
            .collect::<Result<_>>()?;
        // The step itself is never bound to memory, so only the slots and the offsets count.
        let whole = crate::tensor::check(NAME, Layout::dense(&[]))?;
        let given = views
            .iter()
            .zip(&interface.written)
            .map(|(view, is_written)| {
                let mode = if *is_written {
                    Mode::Update
                } else {
                    Mode::Read
                };
                (&view.storage, &view.layout, mode)
            });
        let made = returned.iter().map(|it| (it, &whole, Mode::Overwrite));
        let operand = |(storage, layout, mode)| Operand {
            storage,
            layout,
            dtype: DType::U8,
            mode,
        };
        let operands: Vec<_> = given.chain(made).map(operand).collect();
        let step = self.steps();
        self.executor
            .record(NAME, &operands, Arc::new(|_| Ok(())))?;
        let results = program.results(&views.iter().collect::<Vec<_>>(), &returned);
        self.groups.borrow_mut().push(Group {
            step,
            program,
            record,
            interface,
        });
        Ok(results)
    }
}
