//! Plans: what an operator's first phase leaves for its second.

use smallvec::SmallVec;

use super::dense::Dense;
use super::view::View;
use super::{Operand, Refusal, Tensor};
use crate::memory::{Place, Region};
use crate::{Fault, FaultKind, Operator, Task};

/// The result of an operator's first phase.
pub type Planned = Result<Box<Plan>, Refusal>;

/// A card aligns each part of a workspace to this many bytes.
const WORKSPACE_ALIGNMENT: usize = 512;

struct Bound {
    name: &'static str,
    tensor: Tensor,
    /// Keeps the memory mapped, from the second phase on.
    region: Option<Region>,
}

type Routine = dyn Fn(&[View]) -> Result<(), Fault> + Send;

/// A call of an operator whose arguments have been checked.
pub struct Plan {
    name: &'static str,
    /// The outputs, then the inputs.
    operands: SmallVec<[Bound; 4]>,
    outputs: usize,
    in_place: bool,
    workspace_size: usize,
    workspace: Option<Region>,
    /// What the second phase found wrong with an address. A card notices only when the task runs.
    bad_address: Option<String>,
    routine: Box<Routine>,
}

impl Plan {
    /// A plan that runs `routine`, unless all outputs are empty.
    pub(super) fn new<const OUT: usize, const IN: usize>(
        outputs: [Operand; OUT],
        inputs: [Operand; IN],
        routine: impl Fn(&[View; OUT], &[View; IN]) -> Result<(), Fault> + Send + 'static,
    ) -> Box<Self> {
        let mut plan = Self::empty(Box::new(move |views| {
            let (outputs, inputs) = views.split_first_chunk().expect("a view for each output");
            routine(outputs, inputs.try_into().expect("a view for each input"))
        }));
        plan.outputs = OUT;
        outputs
            .into_iter()
            .chain(inputs)
            .for_each(|operand| plan.push(operand));
        plan
    }

    fn empty(routine: Box<Routine>) -> Box<Self> {
        Box::new(Self {
            name: "",
            operands: SmallVec::new(),
            outputs: 0,
            in_place: false,
            workspace_size: 0,
            workspace: None,
            bad_address: None,
            routine,
        })
    }

    /// A card's kernels take contiguous tensors, so it copies any other through the workspace.
    fn push(&mut self, Operand { name, tensor }: Operand) {
        if !tensor.is_contiguous() {
            let bytes = tensor.len() * tensor.dtype.size();
            self.workspace_size += bytes.next_multiple_of(WORKSPACE_ALIGNMENT);
        }
        let (tensor, region) = (*tensor, None);
        self.operands.push(Bound {
            name,
            tensor,
            region,
        });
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
    pub unsafe fn bind(
        mut self: Box<Self>,
        name: &'static str,
        device: i32,
        workspace: *mut u8,
    ) -> Task {
        self.name = name;
        let mut bad_address = None;
        let mut find = |what: &str, start: *mut u8, len: usize| {
            if len == 0 {
                return None;
            }
            // SAFETY: a pageable region is dropped unused; the caller answers for races.
            let why = match unsafe { Region::new(start, len) } {
                Ok(region) if region.place() == Place::Device(device) => return Some(region),
                Ok(_) => format!("{start:p} is not in a live allocation of device {device}"),
                Err(error) => error.to_string(),
            };
            bad_address.get_or_insert(format!("cannot reach `{what}`: {why}"));
            None
        };
        for Bound {
            name,
            tensor,
            region,
        } in &mut self.operands
        {
            *region = find(name, tensor.data, tensor.span() * tensor.dtype.size());
        }
        self.workspace = find("workspace", workspace, self.workspace_size);
        self.bad_address = bad_address;
        Task::operator(self)
    }

    fn check_memory(&self) -> Result<(), String> {
        self.bad_address.clone().map_or(Ok(()), Err)?;
        let operands = self
            .operands
            .iter()
            .map(|bound| (bound.name, &bound.region));
        for (name, region) in operands.chain([("workspace", &self.workspace)]) {
            if region.as_ref().is_some_and(Region::is_freed) {
                return Err(format!(
                    "`{name}` was freed while the operator was queued: freeing does not wait, so synchronise the stream first"
                ));
            }
        }
        for Bound {
            name,
            tensor,
            region,
        } in &self.operands
        {
            if overlap(region, &self.workspace) {
                return Err(format!(
                    "the workspace overlaps `{name}`: give it memory of its own"
                ));
            }
            if !tensor.data.addr().is_multiple_of(tensor.dtype.size()) {
                return Err(format!(
                    "`{name}` at {:p} is not aligned for {}",
                    tensor.data, tensor.dtype
                ));
            }
        }
        for (
            index,
            Bound {
                name,
                tensor,
                region,
            },
        ) in self.operands[..self.outputs].iter().enumerate()
        {
            let repeats = tensor.axes().any(|(len, stride)| len > 1 && stride == 0);
            if tensor.len() > tensor.span() || (repeats && region.is_some()) {
                return Err(format!(
                    "`{name}`, of shape {:?} and strides {:?}, overlaps itself and cannot be written",
                    tensor.shape, tensor.strides
                ));
            }
            if let Some(other) = self.operands[..index]
                .iter()
                .find(|other| overlap(region, &other.region))
            {
                return Err(format!("the outputs `{}` and `{name}` overlap", other.name));
            }
        }
        Ok(())
    }

    /// Whether `input` must be copied before the outputs are written.
    fn needs_copy(&self, input: &Bound) -> Result<bool, String> {
        let mut needs_copy = false;
        for (index, output) in self.operands[..self.outputs].iter().enumerate() {
            if !overlap(&input.region, &output.region) {
                continue;
            }
            let (a, b) = (&input.tensor, &output.tensor);
            let direct = a.dtype == b.dtype && a.is_contiguous() && b.is_contiguous();
            let alike = a.data == b.data
                && if direct {
                    a.len() == b.len()
                } else {
                    a.dtype == b.dtype && a.shape == b.shape && a.strides == b.strides
                };
            if alike && self.in_place && index == 0 {
                continue;
            }
            // With other operands a card works on copies, and so does the mock.
            if direct {
                return Err(format!(
                    "`{}` overlaps `{}`, so the cores would race: write to other memory",
                    output.name, input.name
                ));
            }
            needs_copy = true;
        }
        Ok(needs_copy)
    }

    fn execute(&self) -> Result<(), Fault> {
        let fault = |why| Fault::new(FaultKind::AiCore, why);
        self.check_memory().map_err(fault)?;
        if self.operands[..self.outputs]
            .iter()
            .all(|output| output.region.is_none())
        {
            return Ok(());
        }
        let mut views = SmallVec::<[View; 4]>::new();
        let mut copies = Vec::new();
        for (index, operand) in self.operands.iter().enumerate() {
            // SAFETY: the region keeps the elements mapped, `bind`'s caller keeps others away, and
            // an input that shares elements with an output is replaced before that is written.
            let mut view = unsafe { View::new(&operand.tensor) };
            if index >= self.outputs && self.needs_copy(operand).map_err(fault)? {
                let copy = Dense::copy_of(&view, view.dtype)?;
                view = *copy;
                copies.push(copy);
            }
            views.push(view);
        }
        (self.routine)(&views)
    }
}

fn overlap(a: &Option<Region>, b: &Option<Region>) -> bool {
    let (Some(a), Some(b)) = (a, b) else {
        return false;
    };
    a.address() < b.address() + b.len() && b.address() < a.address() + a.len()
}

impl Operator for Plan {
    fn run(&self) -> Result<(), Fault> {
        self.execute()
            .map_err(|fault| Fault::new(fault.kind, format!("{}: {fault}", self.name)))
    }
}
