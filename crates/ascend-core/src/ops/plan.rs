//! Plans: what an operator's first phase leaves for its second.
//!
//! The host writes a plan and another core reads it, for each of thousands of queued tasks. So it is
//! one small allocation, and all that can wait is left to the task.

use smallbox::{SmallBox, smallbox};
use smallvec::SmallVec;

use super::dense::Dense;
use super::hazards::{self, Extent};
use super::spares::{self, Queued};
use super::view::View;
use super::{Operand, Refusal, Tensor};
use crate::audit::Touch;
use crate::engine::OperatorCall;
use crate::memory::{Lookup, Region};
use crate::{DType, Fault, FaultKind, Task};

/// The result of an operator's first phase.
pub type Planned = Result<Box<Plan>, Refusal>;

/// A card aligns each part of a workspace to this many bytes.
const WORKSPACE_ALIGNMENT: usize = 512;

/// The most operands that need no further allocation.
const OPERANDS: usize = 4;

/// An operand, but for its shape and strides.
struct Bound {
    name: &'static str,
    data: *mut u8,
    bytes: usize,
    dtype: DType,
    rank: usize,
    /// Keeps the memory mapped, from the second phase on.
    region: Option<Region>,
}

impl Bound {
    const NOTHING: Self = Self {
        name: "",
        data: std::ptr::null_mut(),
        bytes: 0,
        dtype: DType::U8,
        rank: 0,
        region: None,
    };
}

// SAFETY: `data` only names memory. `Plan::bind` has the terms on which that is used.
unsafe impl Send for Bound {}
// SAFETY: as for `Send`.
unsafe impl Sync for Bound {}

type Routine = SmallBox<dyn Fn(&[View]) -> Result<(), Fault> + Send + Sync, [usize; 4]>;

/// A call of an operator whose arguments have been checked.
pub struct Plan {
    name: &'static str,
    /// The outputs, then the inputs.
    operands: SmallVec<[Bound; OPERANDS]>,
    /// The length and stride of each dimension of each.
    axes: SmallVec<[(usize, usize); 3 * OPERANDS]>,
    outputs: u8,
    in_place: bool,
    workspace_size: usize,
    /// An error is about any address that the second phase got. A card notices it only in the task.
    workspace: Result<Option<Region>, Box<str>>,
    routine: Routine,
}

impl Plan {
    /// A plan that runs `routine`, unless all outputs are empty.
    pub(super) fn new<const OUT: usize, const IN: usize>(
        outputs: [Operand; OUT],
        inputs: [Operand; IN],
        routine: impl Fn(&[View; OUT], &[View; IN]) -> Result<(), Fault> + Send + Sync + 'static,
    ) -> Box<Self> {
        let routine: Routine = smallbox!(move |views: &[View]| {
            let (outputs, inputs) = views.split_first_chunk().expect("a view for each output");
            routine(outputs, inputs.try_into().expect("a view for each input"))
        });
        let mut plan = Self::without_operands(OUT as u8, routine);
        for operand in outputs.iter().chain(&inputs) {
            plan.push(operand);
        }
        plan
    }

    /// As [`Self::new`], for numbers of operands that vary.
    pub(super) fn of_lists(
        outputs: &[Operand],
        inputs: &[Operand],
        routine: impl Fn(&[View], &[View]) -> Result<(), Fault> + Send + Sync + 'static,
    ) -> Box<Self> {
        let count = outputs.len();
        let routine: Routine =
            smallbox!(move |views: &[View]| routine(&views[..count], &views[count..]));
        let mut plan = Self::without_operands(count as u8, routine);
        outputs
            .iter()
            .chain(inputs)
            .for_each(|operand| plan.push(operand));
        plan
    }

    /// As [`Self::new`], with more inputs that may be absent.
    pub(super) fn with_optional<const OUT: usize, const IN: usize, const MORE: usize>(
        outputs: [Operand; OUT],
        inputs: [Operand; IN],
        optional: [Option<Operand>; MORE],
        routine: impl Fn(&[View; OUT], &[View; IN], [Option<&View>; MORE]) -> Result<(), Fault>
        + Send
        + Sync
        + 'static,
    ) -> Box<Self> {
        let given = optional.map(|operand| operand.is_some());
        let all: SmallVec<[_; 8]> = inputs
            .into_iter()
            .chain(optional.into_iter().flatten())
            .collect();
        Self::of_lists(&outputs, &all, move |outputs, inputs| {
            let (inputs, rest) = inputs.split_first_chunk().expect("a view for each input");
            let mut rest = rest.iter();
            let optional = given.map(|given| given.then(|| rest.next()).flatten());
            routine(
                outputs.try_into().expect("a view for each output"),
                inputs,
                optional,
            )
        })
    }

    fn without_operands(outputs: u8, routine: Routine) -> Box<Self> {
        // Allocating first lets the fields be written in place.
        let room = spares::take();
        Box::write(
            room,
            Self {
                name: "",
                operands: SmallVec::new(),
                axes: SmallVec::new(),
                outputs,
                in_place: false,
                workspace_size: 0,
                workspace: Ok(None),
                routine,
            },
        )
    }

    fn push(&mut self, &Operand { name, tensor }: &Operand) {
        let Tensor { data, dtype, .. } = *tensor;
        // A card's kernels take contiguous tensors, so it copies any other through the workspace.
        if !tensor.is_contiguous() {
            let bytes = tensor.len() * dtype.size();
            self.workspace_size += bytes.next_multiple_of(WORKSPACE_ALIGNMENT);
        }
        self.axes.extend(tensor.axes());
        // It is filled in place. Copying it whole would stall on its narrow field.
        self.operands.push(Bound::NOTHING);
        let bound = self.operands.last_mut().expect("one was just pushed");
        (bound.name, bound.data, bound.dtype) = (name, data, dtype);
        (bound.bytes, bound.rank) = (tensor.span() * dtype.size(), tensor.rank());
    }

    /// Says that the routine can write the first output over an input that is laid out alike.
    pub(super) fn in_place(mut self: Box<Self>) -> Box<Self> {
        self.in_place = true;
        self
    }

    /// Says that the card's kernel needs a workspace of its own, and no copies of its operands. The
    /// mock asks for a token one.
    pub(super) fn with_own_workspace(mut self: Box<Self>) -> Box<Self> {
        self.workspace_size = WORKSPACE_ALIGNMENT;
        self
    }

    /// The bytes of device memory that the second phase must be given.
    pub fn workspace_size(&self) -> usize {
        self.workspace_size
    }

    /// The second phase: the task that runs this plan on `device`. Faults call the operator `name`.
    ///
    /// # Safety
    ///
    /// While the task runs, nothing else may write its operands, nor use its outputs or workspace.
    /// The operands have passed the operator's [`Support::check`](super::Support::check).
    pub unsafe fn bind(
        mut self: Box<Self>,
        name: &'static str,
        device: i32,
        workspace: *mut u8,
    ) -> Task {
        let (lookup, mut lost) = (Lookup::new(), None);
        let mut find = |what, start, bytes| {
            // SAFETY: the caller answers for races.
            let region = (bytes > 0).then(|| unsafe { lookup.on_device(device, start, bytes) })?;
            if region.is_none() {
                lost.get_or_insert((what, start, bytes));
            }
            region
        };
        for operand in &mut self.operands {
            operand.region = find(operand.name, operand.data, operand.bytes);
        }
        self.workspace = Ok(find("workspace", workspace, self.workspace_size));
        drop(lookup);
        if let Some((what, start, bytes)) = lost {
            self.workspace = Err(out_of_reach(what, start, bytes, device));
        }
        self.name = name;
        OperatorCall(Queued::new(self)).into()
    }

    fn execute(&self) -> Result<(), Fault> {
        let fault = |why| Fault::new(FaultKind::AiCore, why);
        let workspace = self
            .workspace
            .as_ref()
            .map_err(|why| fault(why.to_string()))?;
        let mut tensors = SmallVec::<[Tensor; OPERANDS]>::new();
        let mut axes = self.axes.iter();
        for (index, operand) in self.operands.iter().enumerate() {
            tensors.push(Tensor::element(operand.data, operand.dtype));
            let Tensor { shape, strides, .. } = &mut tensors[index];
            for &(len, stride) in axes.by_ref().take(operand.rank) {
                shape.push(len);
                strides.push(stride);
            }
        }

        let extent = |index: usize| {
            let Bound { name, region, .. } = &self.operands[index];
            Some(Extent {
                name,
                region: region.as_ref()?,
                tensor: &tensors[index],
            })
        };
        let outputs = (0..self.outputs.into()).filter_map(extent);
        let all = (0..tensors.len()).filter_map(extent);
        hazards::check_memory(all, workspace.as_ref()).map_err(fault)?;
        hazards::check_outputs(outputs.clone()).map_err(fault)?;
        if outputs.clone().next().is_none() {
            return Ok(());
        }
        let mut copies = Vec::new();
        for index in self.outputs.into()..tensors.len() {
            if let Some(input) = extent(index)
                && hazards::needs_copy(input, outputs.clone(), self.in_place).map_err(fault)?
            {
                // SAFETY: the region keeps the elements mapped, and nothing writes them yet.
                let view = unsafe { View::new(input.tensor) };
                copies.push((index, Dense::copy_of(&view, view.dtype)?));
            }
        }
        for (index, copy) in &copies {
            tensors[*index] = ***copy;
        }
        // SAFETY: regions and copies keep the elements valid, `bind`'s caller keeps others away, and
        // the checks above leave no element that an output may not share.
        (self.routine)(unsafe { View::all(&tensors) })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Shows the memory that it uses.
    pub(crate) fn regions(&self, visit: &mut dyn FnMut(&Region, Touch)) {
        let mut axes = self.axes.iter();
        for (index, operand) in self.operands.iter().enumerate() {
            let elements: usize = axes
                .by_ref()
                .take(operand.rank)
                .map(|axis| axis.0)
                .product();
            let touch = match index < self.outputs.into() {
                _ if elements * operand.dtype.size() < operand.bytes => Touch::Somewhere,
                true => Touch::Write,
                false => Touch::Read,
            };
            operand
                .region
                .iter()
                .for_each(|region| visit(region, touch));
        }
        self.workspace
            .iter()
            .flatten()
            .for_each(|region| visit(region, Touch::Write));
    }

    /// Computes the outputs.
    pub(crate) fn run(&self) -> Result<(), Fault> {
        self.execute()
            .map_err(|fault| Fault::new(fault.kind, format!("{}: {fault}", self.name)))
    }
}

#[cold]
fn out_of_reach(what: &str, start: *mut u8, bytes: usize, device: i32) -> Box<str> {
    // SAFETY: the region is dropped unused.
    let why = match unsafe { Region::new(start, bytes) } {
        Ok(_) => format!("{start:p} is not in a live allocation of device {device}"),
        Err(error) => error.to_string(),
    };
    format!("cannot reach `{what}`: {why}").into()
}
