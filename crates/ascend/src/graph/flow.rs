//! Branches and loops that the device takes by itself.
//!
//! They are jumps between labels on one bound stream, which every chip has. A switch with one label is
//! a plain jump, whatever its index holds.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::dot::Jumps;
use super::runs::Runs;
use super::script::Script;
use super::variables::Variables;
use super::{Aborter, Capture, Graph, Tensors};
use crate::driver::{RawLabels, RawModel};
use crate::error::CalledAt;
use crate::executor::{Call, Route};
use crate::hazard::Mode;
use crate::sync::{Mutex, lock};
use crate::tensor::require;
use crate::trace::Label;
use crate::{Bool, Device, Dispatch, Error, Result, Tensor, ops};

/// The most cases of a switch. CANN has 65,535 labels in all, and the least roomy chip half as many tasks.
const MAX_CASES: usize = 4096;

type Labels = Arc<RawLabels>;

/// What the closure of [`Device::build_graph`] records on: all that a [`Capture`] takes, and branches
/// and loops.
///
/// The closures that its methods take run once, now, to record their work. The device decides at each
/// replay whether that work runs, and how often. A tensor that is made inside one cannot be used outside
/// it, unless it is returned.
///
/// # Errors
///
/// Each method gives those of its closures, and [`Error::Cann`] if the device has no labels left.
/// Pass the error on: a graph with half a branch or half a loop cannot be built.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// let x = Tensor::from_slice(&stream, &[-3], &[])?;
/// let mut graph = device.build_graph(x, |on, x| {
///     let is_negative = ops::lt_scalar(on, x, 0)?;
///     on.if_else(&is_negative, |on| ops::neg(on, x), |on| ops::add(on, x, x))
/// })?;
/// assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [3]);
/// stream.memcpy(graph.inputs_mut(), &[4])?;
/// assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [8]);
/// # ascend::Result::<()>::Ok(())
/// ```
pub struct Flow<'a> {
    on: &'a Capture,
    labels: &'a Mutex<Vec<Labels>>,
    jumps: &'a RefCell<Jumps>,
    /// The branches and loops that have begun and not ended, whose labels are not all set.
    open: Cell<usize>,
}

impl Device {
    /// As [`capture`](Self::capture), for a graph with branches and loops. Every chip can build one.
    ///
    /// A 310B and a 910A cannot queue a replay. There [`Graph::replay`] blocks until the stream has
    /// caught up and the graph has run, and returns its fault at once.
    ///
    /// # Errors
    ///
    /// As for [`capture`](Self::capture), on any chip. [`Error::Invalid`] if `record` carries on
    /// after an error within a branch or a loop.
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// # let device = Device::mock()?;
    /// # let stream = device.stream()?;
    /// let x = Tensor::from_slice(&stream, &[3], &[])?;
    /// let mut graph = device.build_graph(x, |on, x| {
    ///     on.while_loop(x.clone(), |on, x| ops::lt_scalar(on, x, 100), |on, x| ops::add(on, &x, &x))
    /// })?;
    /// assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [192]);
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[doc(
        alias = "aclmdlRIBuildBegin",
        alias = "aclmdlRIBindStream",
        alias = "cudaGraphConditionalHandleCreate"
    )]
    #[track_caller]
    #[expect(clippy::missing_panics_doc, reason = "its `expect`s cannot fail")]
    pub fn build_graph<I: Tensors, O: Tensors>(
        &self,
        inputs: I,
        record: impl FnOnce(&Flow<'_>, &mut I) -> Result<O>,
    ) -> Result<Graph<I, O>> {
        let labels = Arc::new(Mutex::new(Vec::new()));
        let (jumps, line) = (RefCell::default(), Location::caller());
        let record = |on: &Capture, inputs: &mut I| {
            let flow = Flow {
                on,
                labels: &labels,
                jumps: &jumps,
                open: Cell::new(0),
            };
            let outputs = record(&flow, inputs)?;
            let why = "a branch or a loop failed half-way, so the graph cannot be built; pass its error on";
            (flow.open.get() == 0)
                .then_some(outputs)
                .ok_or_else(|| Error::Invalid(why.into()).called_at(line))
        };
        let kept = labels.clone();
        let assemble = move |script: &Script<'_>| {
            let mut model = RawModel::build(&script.device.0.context, |raw| {
                (0..script.len()).try_for_each(|step| script.issue(step, raw))
            })?;
            model.kept.push(Box::new(kept.clone()));
            Ok(model)
        };
        let mut graph = Graph::record(self, inputs, (), record, Box::new(assemble))?;
        let model = graph.body.model.as_mut().expect("just built");
        let runs = Runs::new(self, model.binding.clone().expect("it is bound"));
        model.kept.push(Box::new(runs.clone()));
        graph.body.runs = Some(runs);
        graph.body.jumps = jumps.into_inner();
        Ok(graph)
    }
}

impl<I, O, P> Graph<I, O, P> {
    /// A handle that stops this graph's replays, such as a loop that does not end.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a captured graph, which CANN cannot abort.
    #[track_caller]
    pub fn aborter(&self) -> Result<Aborter> {
        let why = "only a graph from `build_graph` can be aborted; abort a captured graph's stream";
        let runs = self.body.runs.as_ref().map(Arc::downgrade);
        runs.map(Aborter)
            .ok_or_else(|| Error::Invalid(why.into()))
            .called_at(Location::caller())
    }
}

impl Flow<'_> {
    /// Runs the work of `then` if the one element of `condition` is true, and else that of `otherwise`.
    /// Both return tensors of the same types and shapes, and this gives those of the one that ran.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`] unless `condition` has one element and the results agree. Also as for
    /// [any branch or loop](Self#errors).
    #[doc(alias = "if", alias = "cond")]
    #[track_caller]
    #[expect(clippy::missing_panics_doc, reason = "its `expect`s cannot fail")]
    pub fn if_else<R: Tensors>(
        &self,
        condition: &Tensor<Bool>,
        then: impl FnOnce(&Self) -> Result<R>,
        otherwise: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        const NAME: &str = "if_else";
        let (mut then, mut otherwise) = (Some(then), Some(otherwise));
        self.arms(NAME, &self.index(NAME, condition)?, 2, |arm| match arm {
            0 => otherwise.take().expect("recorded once")(self),
            _ => then.take().expect("recorded once")(self),
        })
    }

    /// Runs the work of `then` if the one element of `condition` is true. It is for writes in place.
    ///
    /// # Errors
    ///
    /// As for [`if_else`](Self::if_else).
    #[track_caller]
    pub fn when(
        &self,
        condition: &Tensor<Bool>,
        then: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        self.if_else(condition, then, |_| Ok(()))
    }

    /// Runs the work that `case` records for `Some(index)`, where the one element of `index` is in
    /// `0..cases`. Any other index, a negative one too, runs the work that it records for `None`.
    /// All return tensors of the same types and shapes. There can be 4,096 cases.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`] for more cases, or unless `index` has one element and the results agree.
    /// Also as for [any branch or loop](Self#errors).
    #[doc(alias = "aclrtSwitchLabelByIndex")]
    #[track_caller]
    pub fn switch<R: Tensors>(
        &self,
        index: &Tensor<i32>,
        cases: usize,
        mut case: impl FnMut(&Self, Option<usize>) -> Result<R>,
    ) -> Result<R> {
        const NAME: &str = "switch";
        let shape = index.shape();
        require!(
            NAME,
            index.len() == 1,
            "the index has the shape {shape:?}, but must have one element"
        );
        require!(
            NAME,
            cases <= MAX_CASES,
            "there are {cases} cases, but a switch has at most {MAX_CASES}"
        );
        self.arms(NAME, index, cases + 1, |arm| {
            case(self, (arm < cases).then_some(arm))
        })
    }

    /// Starts with a copy of `state`. For as long as the one element of `condition` is true, replaces
    /// that with what `body` returns, in the same types and shapes. Gives the last state.
    ///
    /// The state is all that a loop can change. `body` owns it, so it may write a tensor in place and
    /// return that, which takes no copy. [`Graph::aborter`] stops a loop that does not end.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`] unless the condition has one element, and `body` keeps the state's types
    /// and shapes. Also as for [any branch or loop](Self#errors).
    #[doc(alias = "while")]
    #[track_caller]
    pub fn while_loop<S: Tensors>(
        &self,
        mut state: S,
        condition: impl Fn(&Self, &S) -> Result<Tensor<Bool>>,
        body: impl Fn(&Self, S) -> Result<S>,
    ) -> Result<S> {
        const NAME: &str = "while_loop";
        const WHOSE: (&str, &str) = (NAME, "the state is");
        let (executor, top, test) = (&self.on.executor, self.labels(1)?, self.labels(2)?);
        let outside = executor.slots();
        let carried = Variables::like(self, &mut state)?;
        carried.assign(self, &mut state, WHOSE)?;
        carried.lend(&mut state);

        self.open.update(|open| open + 1);
        let (first_step, first_slot) = (self.on.steps(), executor.slots());
        self.set(&top, 0)?;
        let goes_on = self.index(NAME, &condition(self, &state)?)?;
        self.jump(&test, &goes_on)?;
        self.set(&test, 1)?;
        let mut state = body(self, state)?;
        carried.assign(self, &mut state, WHOSE)?;
        self.jump(&top, &goes_on)?;
        executor.close_loop(first_step, first_slot);
        self.set(&test, 0)?;

        // The closures may have kept views of the state, so the caller gets memory of its own.
        let inside = outside..executor.slots();
        carried.lend(&mut state);
        let last = Variables::like(self, &mut state)?;
        last.assign(self, &mut state, WHOSE)?;
        last.lend(&mut state);
        executor.close(inside);
        self.open.update(|open| open - 1);
        Ok(state)
    }

    /// Records `count` arms, of which `index` picks one, or else the last.
    #[track_caller]
    fn arms<R: Tensors>(
        &self,
        name: &'static str,
        index: &Tensor<i32>,
        count: usize,
        mut arm: impl FnMut(usize) -> Result<R>,
    ) -> Result<R> {
        let (executor, starts, end) = (&self.on.executor, self.labels(count)?, self.labels(1)?);
        self.jump(&starts, index)?;
        self.open.update(|open| open + 1);
        let (mut merged, mut last) = (None, None);
        for number in 0..count {
            if number > 0 {
                self.jump(&end, index)?;
            }
            self.set(&starts, number)?;
            let first_slot = executor.slots();
            let results = last.insert(arm(number)?);
            let inside = first_slot..executor.slots();
            let merged = match &mut merged {
                Some(merged) => merged,
                none => none.insert(Variables::like(self, results)?),
            };
            merged.assign(self, results, (name, "another arm returns"))?;
            executor.close(inside);
        }
        self.set(&end, 0)?;
        self.open.update(|open| open - 1);
        let (merged, mut results) = merged.zip(last).expect("there is an arm");
        merged.lend(&mut results);
        Ok(results)
    }

    /// The index that picks label 0 for false, and label 1 for true.
    #[track_caller]
    fn index(&self, name: &'static str, condition: &Tensor<Bool>) -> Result<Tensor<i32>> {
        let shape = condition.shape();
        require!(
            name,
            condition.len() == 1,
            "the condition has the shape {shape:?}, but must have one element; reduce it first"
        );
        ops::cast(self, condition)
    }

    fn labels(&self, count: usize) -> Result<Labels> {
        let labels = Arc::new(RawLabels::new(&self.device().0.context, count)?);
        lock(self.labels).push(labels.clone());
        Ok(labels)
    }

    #[track_caller]
    fn set(&self, labels: &Labels, label: usize) -> Result<()> {
        let place = (Arc::as_ptr(labels).addr(), label);
        (self.jumps.borrow_mut().labels).insert(place, self.on.steps());
        let labels = labels.clone();
        let set = move |call: Call<'_>| call.submit(Label::Hidden, |raw| labels.set(label, raw));
        self.route().issue("label", &[], set)
    }

    #[track_caller]
    fn jump(&self, labels: &Labels, index: &Tensor<i32>) -> Result<()> {
        let (step, list) = (self.on.steps(), Arc::as_ptr(labels).addr());
        let labels = labels.clone();
        let jump = move |call: Call<'_>| {
            // SAFETY: the index is an operand, and no graph is built while a label is left unset.
            call.submit(Label::Hidden, |raw| unsafe {
                labels.switch(call.operands[0].span.address(), raw)
            })
        };
        self.route()
            .issue("jump", &[index.operand(Mode::Read)], jump)?;
        self.jumps.borrow_mut().lists.insert(step, list);
        Ok(())
    }
}

impl Dispatch for Flow<'_> {
    fn route(&self) -> Route<'_> {
        self.on.route()
    }
}

impl fmt::Debug for Flow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.on.fmt(f)
    }
}
