//! What an executor records: steps, over memory that each run finds anew.

use std::panic::Location;
use std::sync::Arc;

use super::work::{Bindings, Sink};
use super::{Bound, Call, Results, workspace};
use crate::hazard::Mode;
use crate::memory::Span;
use crate::tensor::{Layout, Storage, View, check};
use crate::{DType, Result};

pub(crate) type Work = dyn Fn(Call<'_>) -> Result<()> + Send + Sync;

/// Where a run finds some memory.
pub(crate) enum Slot {
    /// In the argument with this slot's index.
    Argument,
    /// In a tensor that the program keeps.
    Constant(Arc<Storage>),
    /// In the run's workspace.
    Temporary { offset: usize, bytes: usize },
    /// In the buffer with this index, which outlives the run.
    Returned(usize),
}

/// An operand, by its slot.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub(crate) slot: usize,
    pub(crate) layout: Layout,
    pub(crate) dtype: DType,
    pub(crate) mode: Mode,
}

pub(crate) struct Step {
    pub(crate) name: &'static str,
    pub(crate) origin: &'static Location<'static>,
    pub(crate) uses: Vec<Use>,
    pub(crate) work: Arc<Work>,
}

#[derive(Default)]
pub(crate) struct Program {
    pub(crate) arguments: Vec<Layout>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) steps: Vec<Step>,
    /// The slot and layout of each tensor that the composite returned.
    pub(crate) results: Vec<(usize, Layout)>,
    /// The bytes of each returned buffer.
    pub(crate) returned: Vec<usize>,
    pub(crate) workspace_size: usize,
}

/// The memory of one run.
pub(crate) struct Memory<'a> {
    /// For each argument, its storage and the elements of that which come before it.
    pub(crate) arguments: &'a [(Span<'a>, usize)],
    pub(crate) returned: &'a [Span<'a>],
    pub(crate) workspace: Span<'a>,
}

impl Program {
    /// Finds a place for each temporary, for steps that run in this order.
    pub(crate) fn lay_out(&mut self, order: &impl workspace::Order) {
        for &(slot, _) in &self.results {
            if let Slot::Temporary { bytes, .. } = self.slots[slot] {
                self.slots[slot] = Slot::Returned(self.returned.len());
                self.returned.push(bytes);
            }
        }
        self.workspace_size = workspace::lay_out(self, order);
    }

    /// For each argument, what the steps do to it, if anything.
    pub(crate) fn argument_modes(&self) -> Vec<Option<Mode>> {
        let mut modes = vec![None; self.arguments.len()];
        for used in self.steps.iter().flat_map(|step| &step.uses) {
            match (modes.get_mut(used.slot), used.mode) {
                (Some(mode), Mode::Read) => _ = mode.get_or_insert(Mode::Read),
                (Some(mode), _) => *mode = Some(Mode::Update),
                (None, _) => {}
            }
        }
        modes
    }

    pub(crate) fn constants(&self) -> impl Iterator<Item = &Arc<Storage>> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Constant(storage) => Some(storage),
            _ => None,
        })
    }

    /// The memory of a slot, and the elements of it that come before the slot.
    pub(crate) fn place<'a>(
        &'a self,
        slot: usize,
        memory: &Memory<'a>,
    ) -> Result<(Span<'a>, usize)> {
        Ok(match self.slots[slot] {
            Slot::Argument => memory.arguments[slot],
            Slot::Constant(ref storage) => (check("plan", storage.span())?, 0),
            Slot::Returned(index) => (memory.returned[index], 0),
            Slot::Temporary { offset, bytes } => {
                (memory.workspace.part(offset..offset + bytes, 1)?, 0)
            }
        })
    }

    pub(crate) fn issue(&self, step: &Step, memory: &Memory<'_>, sink: Sink<'_>) -> Result<()> {
        let mut operands = Bindings::new();
        for used in &step.uses {
            let (storage, offset) = self.place(used.slot, memory)?;
            let skipped = if used.layout.len() == 0 { 0 } else { offset };
            let span = storage.part(skipped.., used.dtype.size())?;
            operands.push(Bound::new(span, &used.layout, used.dtype, used.mode)?);
        }
        (step.work)(Call {
            sink,
            operands: &operands,
            origin: step.origin,
        })
    }

    pub(crate) fn issue_all(&self, memory: &Memory<'_>, sink: Sink<'_>) -> Result<()> {
        let mut steps = self.steps.iter();
        steps.try_for_each(|step| self.issue(step, memory, sink))
    }

    /// What the composite returned, in a run with these arguments and these returned buffers.
    pub(crate) fn results<R: Results>(&self, views: &[&View], returned: &[Arc<Storage>]) -> R {
        R::from_views(&mut self.results.iter().map(|&(slot, mut layout)| {
            let (storage, offset) = match &self.slots[slot] {
                Slot::Argument => (&views[slot].storage, views[slot].layout.offset),
                Slot::Constant(storage) => (storage, 0),
                Slot::Returned(index) => (&returned[*index], 0),
                Slot::Temporary { .. } => unreachable!("no result lies in the workspace"),
            };
            layout.offset += offset;
            let storage = storage.clone();
            View { storage, layout }
        }))
    }
}
