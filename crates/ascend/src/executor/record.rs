//! Phase one: recording.

use std::cell::RefCell;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::program::{Program, Slot, Step, Use, Work};
use super::{Arguments, Operand, Plan, Results, Signature};
use crate::hazard::Mode;
use crate::tensor::{Layout, Storage, View, check, require};
use crate::{Device, Result};

/// Names the memory that a stand-in will have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SlotId {
    executor: u64,
    index: usize,
}

/// Records a composite operator as a [`Plan`].
///
/// Copies, operators and kernels that are given an executor in place of a stream check their shapes and
/// are noted down. The tensors that they return are stand-ins, with a shape and no elements. The three
/// copies, [`copy_to_npu`], [`copy_to_npu_sync`] and [`copy_npu_to_npu`], come from [`Dispatch`].
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// fn gate(on: &impl Dispatch, x: &Tensor<f32>, y: &Tensor<f32>) -> ascend::Result<Tensor<f32>> {
///     let bias = on.copy_to_npu(&[10.0, 20.0], &[2])?;
///     ops::mul(on, &ops::add(on, x, &bias)?, y)
/// }
///
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// let x = Tensor::from_slice(&stream, &[1.0, 2.0], &[2])?;
/// let y = gate(&stream, &x, &x)?; // at once
///
/// let plan = Executor::plan(&device, (&x, &x), |on, (x, y)| gate(on, x, y))?;
/// assert_eq!(plan.run(&stream, (&x, &y))?.to_vec(&stream)?, [121.0, 968.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
///
/// [`Dispatch`]: crate::Dispatch
/// [`copy_to_npu`]: crate::Dispatch::copy_to_npu
/// [`copy_to_npu_sync`]: crate::Dispatch::copy_to_npu_sync
/// [`copy_npu_to_npu`]: crate::Dispatch::copy_npu_to_npu
#[doc(alias = "aclOpExecutor")]
pub struct Executor {
    id: u64,
    pub(super) device: Device,
    pub(crate) program: RefCell<Program>,
    /// For each slot, whether it was made in a branch or a loop that has ended.
    pub(super) closed: RefCell<Vec<bool>>,
}

impl Executor {
    /// Calls `composite` once, with stand-ins for `arguments`, and returns what it did as a plan.
    ///
    /// `arguments` is `&tensor`, `&mut tensor`, `&host_tensor` or a tuple of those; only their layouts
    /// are used. Other tensors that `composite` reads, such as weights, are kept by the plan, and cannot be
    /// written while it lives.
    ///
    /// Nothing is queued.
    ///
    /// # Errors
    ///
    /// That of `composite`, which gets [`Error::Operands`](crate::Error::Operands) if it writes a
    /// tensor that is neither its own nor an argument. [`Error::Operands`](crate::Error::Operands)
    /// also if it replaces an argument, or returns another executor's stand-in.
    #[doc(alias = "GetWorkspaceSize")]
    #[track_caller]
    pub fn plan<A: Arguments, R: Results>(
        device: &Device,
        arguments: A,
        composite: impl FnOnce(&Self, <A::Signature as Signature>::Arguments<'_>) -> Result<R>,
    ) -> Result<Plan<A::Signature, R>> {
        let mut layouts = Vec::new();
        arguments.visit(&mut |view| layouts.push(view.layout.at_start()));
        Self::plan_for(device, &layouts, composite)
    }

    /// As [`plan`](Self::plan), for arguments with these layouts, which have no offsets.
    #[track_caller]
    pub(crate) fn plan_for<S: Signature, R: Results>(
        device: &Device,
        layouts: &[Layout],
        composite: impl FnOnce(&Self, S::Arguments<'_>) -> Result<R>,
    ) -> Result<Plan<S, R>> {
        let executor = Self::new(device);
        let mut stand_ins = S::stand_ins(&mut layouts.iter().map(|&like| executor.argument(like)));
        let results = composite(&executor, S::lend(&mut stand_ins))?;

        let mut views = Vec::new();
        results.into_views(&mut views);
        for View { storage, layout } in views {
            let slot = executor.slot_of("plan", &storage, Mode::Read)?;
            executor.program.borrow_mut().results.push((slot, layout));
        }
        let mut after = Vec::new();
        S::views(S::lend(&mut stand_ins), &mut after)?;
        executor.check_arguments("plan", after.into_iter())?;
        Ok(Plan::new(executor.device, executor.program.into_inner()))
    }

    pub(crate) fn new(device: &Device) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device: device.clone(),
            program: RefCell::default(),
            closed: RefCell::default(),
        }
    }

    /// Fails unless `views` are still the stand-ins of the arguments.
    #[track_caller]
    pub(crate) fn check_arguments<'a>(
        &self,
        name: &'static str,
        views: impl ExactSizeIterator<Item = &'a View>,
    ) -> Result<()> {
        let (count, before) = (views.len(), self.program.borrow().arguments.len());
        require!(
            name,
            count == before,
            "there were {before} arguments, and now there are {count}"
        );
        for (index, view) in views.enumerate() {
            let slot = self.slot_of(name, &view.storage, Mode::Read)?;
            let before = self.program.borrow().arguments[index];
            require!(
                name,
                slot == index && view.layout.is_like(&before),
                "argument {index} was replaced by another tensor, which a plan or a graph cannot do; \
                 write it with `ops::copy`, or return the new one"
            );
        }
        Ok(())
    }

    /// The arguments take the first slots.
    pub(crate) fn argument(&self, layout: Layout) -> View {
        self.program.borrow_mut().arguments.push(layout);
        let storage = Arc::new(self.stand_in(Slot::Argument));
        View { storage, layout }
    }

    pub(super) fn temporary(&self, bytes: usize) -> Storage {
        self.stand_in(Slot::Temporary { offset: 0, bytes })
    }

    fn stand_in(&self, slot: Slot) -> Storage {
        Storage::StandIn(SlotId {
            executor: self.id,
            index: self.add(slot),
        })
    }

    fn add(&self, slot: Slot) -> usize {
        let slots = &mut self.program.borrow_mut().slots;
        slots.push(slot);
        slots.len() - 1
    }

    #[track_caller]
    pub(crate) fn slot_of(
        &self,
        name: &'static str,
        storage: &Arc<Storage>,
        mode: Mode,
    ) -> Result<usize> {
        match &**storage {
            Storage::StandIn(slot) => {
                require!(
                    name,
                    slot.executor == self.id,
                    "the tensor is a stand-in of another executor; \
                     to nest composites, pass one executor to all of them"
                );
                require!(
                    name,
                    self.closed.borrow().get(slot.index) != Some(&true),
                    "the tensor was made inside a branch or a loop, which may not run; \
                     return it from there, or write a tensor from outside in place"
                );
                Ok(slot.index)
            }
            real => {
                self.device
                    .check_is("tensor", &check(name, real.device())?.0.name)?;
                require!(
                    name,
                    mode == Mode::Read,
                    "a plan or a graph cannot write a tensor from outside it; \
                     pass that among the plan's arguments, as `&mut`, or among the graph's inputs"
                );
                Ok(self.add(Slot::Constant(storage.clone())))
            }
        }
    }

    #[track_caller]
    pub(crate) fn record(
        &self,
        name: &'static str,
        operands: &[Operand<'_>],
        work: Arc<Work>,
    ) -> Result<()> {
        self.record_from(Location::caller(), name, operands, work)
    }

    /// As `record`, for work that the line `origin` asked for.
    #[track_caller]
    pub(super) fn record_from(
        &self,
        origin: &'static Location<'static>,
        name: &'static str,
        operands: &[Operand<'_>],
        work: Arc<Work>,
    ) -> Result<()> {
        let mut uses = Vec::new();
        for &Operand {
            storage,
            layout,
            dtype,
            mode,
        } in operands
        {
            let slot = self.slot_of(name, storage, mode)?;
            uses.push(Use {
                slot,
                layout: *layout,
                dtype,
                mode,
            });
        }
        self.program.borrow_mut().steps.push(Step {
            name,
            origin,
            uses,
            work,
        });
        Ok(())
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks = self.program.borrow().steps.len();
        write!(f, "executor for {} with {tasks} tasks", self.device)
    }
}
