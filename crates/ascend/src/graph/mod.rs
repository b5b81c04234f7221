//! Graphs: work that is recorded once, and queued again and again as one task.
//!
//! A graph's tasks hold addresses. So it owns all memory that they write, and lends that out only
//! between replays. What they only read, it shares as a plan does.

mod body;
mod capture;
mod census;
mod dot;
mod flow;
mod group;
mod runs;
mod schedule;
mod script;
mod tensors;
mod variables;

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::error::CalledAt;
use crate::hazard::Mode;
use crate::tensor::{Layout, View, check, require};
use crate::{Device, Error, Result, Stream};
pub(crate) use body::Assemble;
use body::{Body, Ends};
pub use capture::Capture;
pub(crate) use census::Census;
pub use flow::Flow;
pub use runs::Aborter;
pub(crate) use runs::Built;
pub use tensors::Tensors;
use tensors::views_of;

/// Work that was captured once, and that a stream runs as one task.
///
/// It owns its inputs `I` and its outputs `O`, which keep their memory from one replay to the next, and
/// its temporaries. It keeps the other tensors that it reads, such as weights, which cannot be written
/// while it lives. `P` is the parameter of its [updatable](Capture::updatable) parts.
///
/// A replay is ordered against other work by the tensors that it uses, on any stream. Dropping a graph
/// never blocks, and is safe while replays are queued.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// let weight = Tensor::from_slice(&stream, &[2.0f32, 3.0], &[2])?;
/// let mut graph = device.capture(Tensor::zeros(&stream, &[2])?, |on, x| ops::mul(on, x, &weight))?;
/// for value in [1.0, 10.0] {
///     stream.memcpy(graph.inputs_mut(), &[value; 2])?;
///     assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [2.0 * value, 3.0 * value]);
/// }
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclmdlRI", alias = "cudaGraph_t", alias = "cudaGraphExec_t")]
pub struct Graph<I, O, P = ()> {
    body: Body<P>,
    inputs: I,
    /// Where each input was when it was captured, and what the tasks do to it.
    anchors: Vec<Anchor>,
    modes: Vec<Option<Mode>>,
    outputs: O,
    /// Until then, nothing has written the outputs.
    has_replayed: bool,
}

/// How [`Graph::update`] went about it. The results are the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Updated {
    /// Only the tasks of the updatable parts were replaced.
    InPlace,
    /// CANN could not do that, so it was given the whole graph again.
    Recaptured,
}

#[derive(PartialEq)]
struct Anchor {
    address: usize,
    layout: Layout,
}

impl Anchor {
    #[track_caller]
    fn of(device: &Device, view: &View) -> Result<Self> {
        let span = check("graph", view.storage.span())?;
        device.check_owns([span.read()].into_iter())?;
        let (address, layout) = (span.address().addr(), view.layout);
        Ok(Self { address, layout })
    }
}

impl Device {
    /// Whether the chip can capture graphs. The 310B and the 910A cannot.
    pub fn can_capture(&self) -> bool {
        self.chip().is_none_or(|chip| chip.has_capture)
    }

    /// Calls `record` once, with stand-ins for `inputs`, and makes a graph of what it does on the
    /// [`Capture`]. Nothing of that runs until a replay.
    ///
    /// The graph takes `inputs`, and may write them. It can only read other tensors. Work that `record`
    /// gives to a real stream is not captured, and runs as usual.
    ///
    /// It waits for no queued work, except as [any allocation](crate#blocking) may.
    ///
    /// # Errors
    ///
    /// That of `record`, or of an [operator](crate::ops#errors) or a launch that it recorded.
    /// [`Error::Cann`] if the chip [cannot capture](Self::can_capture), or has no streams left, of
    /// which each graph holds at least one. [`Error::OutOfMemory`] if there is no room for the
    /// outputs and the temporaries. [`Error::WrongDevice`] if an input is another device's, and
    /// [`Error::Operands`] if `record` replaces one.
    ///
    /// The inputs are then dropped: to be sure of keeping them, pass clones, and drop the originals
    /// once this has succeeded.
    #[doc(alias = "aclmdlRICaptureBegin", alias = "cudaStreamBeginCapture")]
    #[track_caller]
    pub fn capture<I: Tensors, O: Tensors>(
        &self,
        inputs: I,
        record: impl FnOnce(&Capture, &mut I) -> Result<O>,
    ) -> Result<Graph<I, O>> {
        self.capture_with(inputs, (), record)
    }

    /// As [`capture`](Self::capture), for a graph with [updatable](Capture::updatable) parts.
    /// `parameter` is what they get first.
    ///
    /// # Errors
    ///
    /// As for [`capture`](Self::capture).
    #[track_caller]
    pub fn capture_with<I: Tensors, O: Tensors, P>(
        &self,
        inputs: I,
        parameter: P,
        record: impl FnOnce(&Capture<P>, &mut I) -> Result<O>,
    ) -> Result<Graph<I, O, P>> {
        if !self.can_capture() {
            return Err(Error::Cann {
                call: "aclmdlRICaptureBegin",
                code: ascend_sys::ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
                message: format!(
                    "the {self} cannot capture a graph; run the work on a stream, or as a plan"
                ),
            });
        }
        Graph::record(self, inputs, parameter, record, Box::new(|it| it.capture()))
    }
}

impl<I: Tensors, O: Tensors, P> Graph<I, O, P> {
    #[track_caller]
    pub(crate) fn record(
        device: &Device,
        mut inputs: I,
        parameter: P,
        record: impl FnOnce(&Capture<P>, &mut I) -> Result<O>,
        assemble: Box<Assemble>,
    ) -> Result<Self> {
        let mut anchors = Vec::new();
        for view in views_of(&mut inputs) {
            anchors.push(Anchor::of(device, &view)?);
        }
        let mut recording = Capture::record(device, &mut inputs, parameter, record)?;
        recording
            .allocate_outputs(device)
            .called_at(Location::caller())?;
        let modes = recording.program.argument_modes();
        let parts = (recording.program, recording.schedule, recording.groups);
        let mut graph = Self {
            body: Body::new(device, parts, assemble)?,
            inputs,
            anchors,
            modes,
            outputs: recording.outputs,
            has_replayed: false,
        };
        graph.with_ends("capture", |body, ends| body.build(ends))?;
        Ok(graph)
    }

    /// Queues the graph's work on `stream`, and returns its outputs, which the next replay overwrites.
    ///
    /// Returns before the work runs. Only a [built](Device::build_graph) graph on a 310B or a 910A
    /// blocks until it has run.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`] if an input has been replaced by another tensor, or if a clone or a view
    /// shares an output, or an input that the graph writes. Nothing is queued then. A fault in a
    /// task comes from the next synchronise or download, with the line that captured it. Also as
    /// for [any queuing call](crate::Stream#errors).
    #[doc(alias = "aclmdlRIExecuteAsync", alias = "cudaGraphLaunch")]
    #[track_caller]
    pub fn replay(&mut self, stream: &Stream) -> Result<&O> {
        const NAME: &str = "Graph::replay";
        let is_written = |index| self.modes.get(index) == Some(&Some(Mode::Update));
        check(NAME, expect_unshared(&mut self.inputs, "input", is_written))?;
        check(NAME, expect_unshared(&mut self.outputs, "output", |_| true))?;
        let origin = Location::caller();
        self.with_ends(NAME, |body, ends| body.replay(stream, ends, origin))?;
        self.has_replayed = true;
        Ok(&self.outputs)
    }

    /// Records the [updatable](Capture::updatable) parts again with `parameter`, for the later replays.
    /// Those that are queued already do not change, and it does not wait for them.
    ///
    /// CANN replaces tasks in place if they are kernels, of the same number and types as before.
    /// Otherwise this captures the whole graph again, which takes longer.
    ///
    /// # Errors
    ///
    /// That of a part, or [`Error::Operands`] if one returns other shapes than before, or writes an
    /// argument that it first left alone: the graph is then unchanged. If CANN refuses the new
    /// work, replays fail in the same way until an update succeeds. Also as for
    /// [any queuing call](crate::Stream#errors).
    #[doc(
        alias = "aclmdlRICaptureTaskUpdateBegin",
        alias = "cudaGraphExecUpdate"
    )]
    #[track_caller]
    pub fn update(&mut self, stream: &Stream, parameter: P) -> Result<Updated> {
        let programs = self.body.record_groups(stream, &parameter)?;
        let origin = Location::caller();
        self.with_ends("Graph::update", |body, ends| {
            body.update(stream, ends, programs, origin)
        })
    }

    /// Fails unless the inputs are where the tasks expect them.
    #[track_caller]
    fn with_ends<T>(
        &mut self,
        name: &'static str,
        work: impl FnOnce(&mut Body<P>, &Ends<'_>) -> Result<T>,
    ) -> Result<T> {
        let (inputs, outputs) = (views_of(&mut self.inputs), views_of(&mut self.outputs));
        let (count, captured) = (inputs.len(), self.anchors.len());
        require!(
            name,
            count == captured,
            "there are {count} inputs, but the graph was captured with {captured}"
        );
        for (index, (view, anchor)) in inputs.iter().zip(&self.anchors).enumerate() {
            require!(
                name,
                Anchor::of(&self.body.device, view)? == *anchor,
                "input {index} has been replaced by another tensor, but a graph's tasks keep their \
                 addresses; write new elements into it with `memcpy` or `ops::copy`"
            );
        }
        let (inputs, modes, outputs) = (&inputs, &self.modes, &outputs);
        let ends = Ends {
            inputs,
            modes,
            outputs,
        };
        work(&mut self.body, &ends).called_at(Location::caller())
    }
}

/// Fails if something shares the memory of a tensor that a replay writes.
fn expect_unshared(
    tensors: &mut impl Tensors,
    what: &str,
    is_written: impl Fn(usize) -> bool,
) -> Result<(), String> {
    let (mut index, mut shared) = (0, None);
    tensors.visit(&mut |view, _| {
        if is_written(index) && Arc::get_mut(&mut view.storage).is_none() {
            shared.get_or_insert(index);
        }
        index += 1;
    });
    shared.map_or(Ok(()), |index| {
        Err(format!(
            "{what} {index} cannot be written while a view or a clone shares its memory; \
             drop those first, or keep a copy from `ops::duplicate`"
        ))
    })
}

impl<I, O, P> Graph<I, O, P> {
    /// The inputs, as the replays so far leave them.
    pub fn inputs(&self) -> &I {
        &self.inputs
    }

    /// The inputs, to write new elements into. That waits for earlier replays by itself. Putting another
    /// tensor in the place of one makes replays fail.
    pub fn inputs_mut(&mut self) -> &mut I {
        &mut self.inputs
    }

    /// Ends the graph, and gives its inputs back.
    pub fn into_inputs(self) -> I {
        self.inputs
    }

    /// The outputs of the last replay, if there has been one.
    pub fn outputs(&self) -> Option<&O> {
        self.has_replayed.then_some(&self.outputs)
    }

    /// The bytes that its temporaries take. Those that are not needed at the same time share memory.
    pub fn workspace_size(&self) -> usize {
        self.body.program.workspace_size
    }

    /// The graph for Graphviz: each stream's tasks, with their shapes and the lines that captured them,
    /// and the waits between streams. Updatable parts are dashed, and each jump of a branch or a loop
    /// points at its labels.
    #[doc(alias = "cudaGraphDebugDotPrint")]
    pub fn to_dot(&self) -> String {
        self.body.to_dot()
    }
}

impl<I, O, P> fmt::Debug for Graph<I, O, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.body, f)
    }
}
