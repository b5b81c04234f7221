//! A graph without the types of its tensors: its memory, its model, and the tracking of its replays.

use std::collections::HashSet;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::Updated;
use super::dot::Jumps;
use super::group::Group;
use super::schedule::Schedule;
use super::script::Script;
use crate::driver::{RawModel, outside_callbacks, refuse_in_callback};
use crate::executor::{Memory, Order, Program, Scratch};
use crate::hazard::{Access, Lane, Mode, Usage};
use crate::memory::Span;
use crate::tensor::{Storage, View, check};
use crate::trace::Label;
use crate::{Device, DeviceBuffer, Error, Result, Stream};

/// What has CANN make a model of a script.
pub(crate) type Assemble = dyn Fn(&Script<'_>) -> Result<RawModel> + Send + Sync;

pub(super) struct Body<P> {
    pub(super) device: Device,
    made_at: &'static Location<'static>,
    pub(super) program: Program,
    pub(super) schedule: Schedule,
    pub(super) groups: Vec<Group<P>>,
    pub(super) jumps: Jumps,
    assemble: Box<Assemble>,
    /// `None` if it could not be made, or may not be what `groups` says.
    pub(super) model: Option<RawModel>,
    /// The replays of a built graph.
    pub(super) runs: Option<Arc<super::runs::Runs>>,
    /// Stands for the model's tasks, which an update writes and a replay reads. So the two are ordered,
    /// and a fault or an abort that may have cut an update short is noticed.
    tasks: Usage,
    /// The lane of the last replay or update, which comes after all others.
    last: Option<Arc<Lane>>,
    /// Those of `program`, each once.
    constants: Vec<Arc<Storage>>,
    /// Each replay writes it, so no two run at once.
    workspace: DeviceBuffer<u8>,
    scratch: Vec<Scratch>,
    group_workspaces: Vec<DeviceBuffer<u8>>,
}

/// The tensors of a graph, found to be those that it was recorded for.
pub(super) struct Ends<'a> {
    pub(super) inputs: &'a [View],
    pub(super) modes: &'a [Option<Mode>],
    pub(super) outputs: &'a [View],
}

fn spans<'a>(storages: impl Iterator<Item = &'a Arc<Storage>>) -> Result<Vec<Span<'a>>> {
    storages.map(|it| check("graph", it.span())).collect()
}

impl<P> Body<P> {
    #[track_caller]
    pub(super) fn new(
        device: &Device,
        (program, schedule, groups): (Program, Schedule, Vec<Group<P>>),
        assemble: Box<Assemble>,
    ) -> Result<Self> {
        // They keep the program's order, so that a replay's waits do not depend on addresses.
        let (mut constants, mut seen) =
            (Vec::from_iter(program.constants().cloned()), HashSet::new());
        constants.retain(|storage| seen.insert(Arc::as_ptr(storage)));
        Ok(Self {
            device: device.clone(),
            made_at: Location::caller(),
            workspace: DeviceBuffer::unwritten_for(device, None, program.workspace_size)?,
            scratch: (0..schedule.streams).map(|_| Scratch::default()).collect(),
            group_workspaces: Vec::new(),
            tasks: Usage::new(device.0.name.clone()),
            model: None,
            runs: None,
            jumps: Jumps::default(),
            last: None,
            constants,
            program,
            schedule,
            groups,
            assemble,
        })
    }

    /// Makes the model anew.
    pub(super) fn build(&mut self, ends: &Ends<'_>) -> Result<()> {
        self.retire_model();
        self.device.0.pending.prune();
        for buffers in self.scratch.iter_mut().map(Scratch::buffers) {
            buffers.drain(..buffers.len().saturating_sub(1));
        }
        self.fit_groups()?;
        let model = self.with_script(ends, &self.assemble);
        let mut model = model.map_err(|error| self.device.explain_lack_of_streams(error))?;
        let token = self.device.0.graphs.count(self.made_at);
        model.kept.push(Box::new(token));
        (self.model, self.tasks) = (Some(model), Usage::new(self.device.0.name.clone()));
        Ok(())
    }

    /// Makes each stream's workspace for groups as large as they need now.
    fn fit_groups(&mut self) -> Result<()> {
        for group in &self.groups {
            let allocate = |bytes| DeviceBuffer::unwritten_for(&self.device, None, bytes);
            while self.group_workspaces.len() < self.schedule.streams {
                self.group_workspaces.push(allocate(0)?);
            }
            let workspace = &mut self.group_workspaces[self.schedule.stream(group.step)];
            if workspace.len() < group.program.workspace_size {
                *workspace = allocate(group.program.workspace_size)?;
            }
        }
        Ok(())
    }

    fn with_script<T>(
        &self,
        ends: &Ends<'_>,
        read: impl FnOnce(&Script<'_>) -> Result<T>,
    ) -> Result<T> {
        let storages = spans(ends.inputs.iter().map(|view| &view.storage))?;
        let offsets = ends.inputs.iter().map(|view| view.layout.offset);
        read(&Script {
            device: &self.device,
            program: &self.program,
            schedule: &self.schedule,
            groups: self
                .groups
                .iter()
                .map(|it| (it.step, &it.program))
                .collect(),
            memory: Memory {
                arguments: &storages.into_iter().zip(offsets).collect::<Vec<_>>(),
                returned: &spans(ends.outputs.iter().map(|view| &view.storage))?,
                workspace: self.workspace.span(),
            },
            scratch: &self.scratch,
            group_workspaces: &self.group_workspaces,
        })
    }

    pub(super) fn replay(
        &mut self,
        stream: &Stream,
        ends: &Ends<'_>,
        origin: &'static Location<'static>,
    ) -> Result<()> {
        self.check_stream(stream)?;
        if self.model.is_none() || self.tasks.check_poison().is_err() {
            self.build(ends)?;
        }
        let (usage, mode) = (&self.tasks, Mode::Read);
        let mut accesses = vec![Access { usage, mode }, self.workspace.span().overwrite()];
        let inputs = spans(ends.inputs.iter().map(|view| &view.storage))?;
        let inputs = inputs.into_iter().zip(ends.modes);
        accesses.extend(inputs.filter_map(|(span, mode)| Some(span.used((*mode)?))));
        let of_groups = self.groups.iter().flat_map(|it| it.program.constants());
        let constants = spans(self.constants.iter().chain(of_groups))?;
        accesses.extend(constants.into_iter().map(Span::read));
        let outputs = spans(ends.outputs.iter().map(|view| &view.storage))?;
        let scratch = self.scratch.iter_mut().flat_map(|it| &*it.buffers());
        let own = scratch
            .chain(&self.group_workspaces)
            .map(DeviceBuffer::span);
        accesses.extend(own.chain(outputs).map(Span::overwrite));

        let model = self.model.as_ref().expect("built above");
        let label = Label::Replay(self.made_at, self.program.steps.len());
        let queued = stream.submit_from(label, origin, accesses.iter().copied(), None, |raw| {
            self.last = Some(stream.lane().clone());
            // SAFETY: the accesses are all the memory that the model's tasks were given.
            unsafe {
                match &self.runs {
                    Some(runs) => runs.execute(model, stream.lane(), raw),
                    None => model.execute(raw),
                }
            }
        });
        match queued {
            // A replay that blocks gives its fault here, and so the stream must not give it again.
            Err(Error::Fault { .. }) => stream.lane().take_unreported().and(queued),
            _ => queued,
        }
    }

    #[track_caller]
    pub(super) fn record_groups(&self, stream: &Stream, parameter: &P) -> Result<Vec<Program>> {
        self.check_stream(stream)?;
        let mut programs = Vec::with_capacity(self.groups.len());
        for group in &self.groups {
            programs.push(group.record(parameter, self.program.steps[group.step].origin)?);
        }
        Ok(programs)
    }

    /// Gives the groups new programs.
    pub(super) fn update(
        &mut self,
        stream: &Stream,
        ends: &Ends<'_>,
        programs: Vec<Program>,
        origin: &'static Location<'static>,
    ) -> Result<Updated> {
        // The model is wrong until all its groups are updated, so a panic must not leave it in place.
        let model = self.model.take();
        for (group, program) in self.groups.iter_mut().zip(programs) {
            group.program = program;
        }
        let mut has_queued = false;
        let (groups, mode) = (self.groups.len(), Mode::Overwrite);
        let in_place = model
            .as_ref()
            .filter(|it| it.groups.len() == groups)
            .map(|model| {
                self.fit_groups()?;
                let usage = &self.tasks;
                self.with_script(ends, |script| {
                    let accesses = [Access { usage, mode }];
                    stream.submit_from(Label::GraphUpdate, origin, accesses, None, |raw| {
                        has_queued = true;
                        script.update(model, raw)
                    })
                })
            });
        if has_queued {
            self.last = Some(stream.lane().clone());
        }
        self.model = model;
        match in_place {
            Some(Ok(())) => Ok(Updated::InPlace),
            Some(Err(fault @ Error::Fault { .. })) => {
                self.retire_model();
                Err(fault)
            }
            // The new tasks may differ in number or in type, or need more scratch memory.
            _ => self.build(ends).map(|()| Updated::Recaptured),
        }
    }

    #[track_caller]
    fn check_stream(&self, stream: &Stream) -> Result<()> {
        refuse_in_callback()?;
        stream.device().check_is("graph", &self.device.0.name)
    }

    /// Destroys the model once its last replay has ended, without waiting for that.
    fn retire_model(&mut self) {
        if let Some(model) = self.model.take() {
            let (device, last) = (self.device.clone(), self.last.take());
            outside_callbacks(move || match last {
                Some(lane) => device.0.pending.keep_for(&lane, Arc::new(model)),
                None => drop(model),
            });
        }
    }
}

impl<P> Drop for Body<P> {
    fn drop(&mut self) {
        self.retire_model();
    }
}

impl<P> fmt::Display for Body<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tasks, at) = (self.program.steps.len(), self.made_at);
        write!(
            f,
            "graph of {tasks} tasks for {}, made at {at}",
            self.device
        )
    }
}
