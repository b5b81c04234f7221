//! Flags and barriers, for the order that no queue gives.
//!
//! The vendor's compiler orders vector instructions among themselves, and scalar accesses with
//! everything. That leaves copies of tensors outside queues, and copies of the same bytes.

use std::marker::PhantomData;

use ascend_core::aicore::{self, Event};

use super::native::Handle;
use super::pipe::Pipe;
use crate::kernel;
use crate::kernel::translate::ty::{Ty, Value};

/// A unit that runs its instructions beside those of the others: one of [`unit`](mod@unit).
#[doc(alias = "pipe_t")]
pub trait Unit: sealed::Unit + 'static {}

/// A unit of the core that computes with `K`, which is [`unit::Vector`] or [`unit::Cube`].
#[diagnostic::on_unimplemented(
    message = "this core has no unit `{Self}`",
    note = "only a `VectorCore` has `Vector`, and only a `CubeCore` has `Mte1`, `Cube` and `Fix`"
)]
pub trait UnitOf<K>: Unit {}

pub(super) mod sealed {
    pub trait Unit {
        const UNIT: super::aicore::Unit;
    }
}

/// The units of the cores, which Ascend C calls pipes.
pub mod unit {
    macro_rules! units {
        ($($(#[$doc:meta])* $name:ident = $ascend_c:literal on $($core:ident)+;)*) => {$(
            $(#[$doc])*
            #[doc(alias = $ascend_c)]
            pub enum $name {}

            impl super::Unit for $name {}
            $(impl super::UnitOf<$core> for $name {})+

            impl super::sealed::Unit for $name {
                const UNIT: super::aicore::Unit = super::aicore::Unit::$name;
            }
        )*};
    }

    units! {
        /// The kernel's own code. All units wait while it does.
        Scalar = "PIPE_S" on Vector Cube;
        /// The vector instructions.
        Vector = "PIPE_V" on Vector;
        /// Copies from global memory.
        Mte2 = "PIPE_MTE2" on Vector Cube;
        /// Copies to global memory.
        Mte3 = "PIPE_MTE3" on Vector Cube;
        /// Copies from L1 to the cube unit.
        Mte1 = "PIPE_MTE1" on Cube;
        /// The products of matrices.
        Cube = "PIPE_M" on Cube;
        /// Copies of their results to global memory.
        Fix = "PIPE_FIX" on Cube;
    }
}

#[inline]
fn event<From: Unit, To: Unit>() -> Event {
    const {
        assert!(
            From::UNIT as u8 != To::UNIT as u8,
            "a flag is between two units; within one, use `barrier`"
        );
        let event = Event {
            from: From::UNIT,
            to: To::UNIT,
        };
        assert!(
            event.exists(),
            "no core has a flag between these two units; use `barrier_all`"
        );
        event
    }
}

/// `template`, with the event's Ascend C for each `EVENT`.
pub(super) fn with_event<From: Unit, To: Unit>(template: &str) -> String {
    template.replace(
        "EVENT",
        &format!("AscendC::HardEvent::{}", event::<From, To>()),
    )
}

impl Handle {
    #[inline]
    #[track_caller]
    pub(super) fn order<From: Unit, To: Unit>(self) {
        let (event, mut id) = (event::<From, To>(), 0);
        self.peek_flag(event, &mut id);
        self.set_flag(event, id);
        self.wait_flag(event, id);
    }
}

#[kernel]
impl<'k, K: 'k> Pipe<'k, K>
where
    Self: Value,
{
    /// Makes the later work of `To` wait for the earlier work of `From`.
    ///
    /// # Faults
    ///
    /// If all flags between the two units are in use.
    #[doc(alias("FetchEventID", "SetFlag", "WaitFlag"))]
    #[intrinsic(with_event::<From, To>("Order<EVENT>();"))]
    #[inline]
    #[track_caller]
    pub fn order<From: UnitOf<K>, To: UnitOf<K>>(&self) {
        self.handle.order::<From, To>();
    }

    /// Reserves a flag until the block ends, so that other work can go between its set and its wait.
    /// Queues draw on the same 8 flags of each pair of units (4 on the 910A).
    ///
    /// # Faults
    ///
    /// If all flags between the two units are in use.
    #[doc(alias = "AllocEventID")]
    #[intrinsic(with_event::<From, To>("{Result} {result}({self}->AllocEventID<EVENT>());"))]
    #[inline]
    #[track_caller]
    pub fn flag<From: UnitOf<K>, To: UnitOf<K>>(&self) -> Flag<'k, From, To> {
        let mut id = 0;
        self.handle.reserve_flag(event::<From, To>(), &mut id);
        Flag {
            handle: self.handle,
            id,
            types: PhantomData,
        }
    }

    /// Makes the later work of `U` wait for its own earlier work.
    #[doc(alias = "PipeBarrier")]
    #[intrinsic(format!("AscendC::PipeBarrier<PIPE_{}>();", U::UNIT.name()))]
    #[inline]
    #[track_caller]
    pub fn barrier<U: UnitOf<K>>(&self) {
        const {
            assert!(
                !matches!(U::UNIT, aicore::Unit::Scalar),
                "the scalar unit orders itself"
            )
        };
        self.handle.barrier(U::UNIT);
    }

    /// Makes all later work wait for all earlier work.
    #[doc(alias = "PIPE_ALL")]
    #[intrinsic("AscendC::PipeBarrier<PIPE_ALL>();")]
    #[inline]
    #[track_caller]
    pub fn barrier_all(&self) {
        self.handle.barrier_all();
    }
}

/// One bit by which `To` waits for `From`, from [`Pipe::flag`]. Each set needs one wait after it,
/// before the next set and before the block ends.
///
/// # Examples
///
/// ```
/// use ascend::kernel::unit::{Mte2, Mte3};
/// use ascend::prelude::*;
///
/// #[kernel]
/// fn copy(core: VectorCore, x: &Global<f32>, y: &mut Global<f32>) {
///     let pipe = core.pipe();
///     let (mut tensor, loaded) = (pipe.buffer::<f32>(8), pipe.flag::<Mte2, Mte3>());
///     tensor.load_from(x, 0..8);
///     loaded.set();
///     loaded.wait(); // without the flag, the store races with the load
///     tensor.store_to(y, 0..8);
/// }
///
/// let stream = Device::mock()?.stream()?;
/// let mut y = stream.zeros(8)?;
/// launch!(copy<<<1, &stream>>>(&stream.upload(&[1.0; 8])?, &mut y))?;
/// assert_eq!(stream.download(&y)?, [1.0; 8]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "HardEvent")]
pub struct Flag<'k, From, To> {
    handle: Handle,
    id: u32,
    types: PhantomData<(&'k (), From, To)>,
}

impl<From: Unit, To: Unit> Value for Flag<'_, From, To> {
    fn ty() -> Ty {
        Ty::builtin(&with_event::<From, To>("Flag<EVENT>"), None)
    }
}

#[kernel]
impl<From: Unit, To: Unit> Flag<'_, From, To> {
    /// Sets it once the earlier work of `From` has ended.
    ///
    /// # Faults
    ///
    /// If it is still set; and at the end of the block, if nothing has waited for it.
    #[doc(alias = "SetFlag")]
    #[intrinsic("{self}.Set();")]
    #[inline]
    #[track_caller]
    pub fn set(&self) {
        self.handle.set_flag(event::<From, To>(), self.id);
    }

    /// Holds the later work of `To` until it is set, and clears it.
    ///
    /// # Faults
    ///
    /// If no `set` comes before it in the program.
    #[doc(alias = "WaitFlag")]
    #[intrinsic("{self}.Wait();")]
    #[inline]
    #[track_caller]
    pub fn wait(&self) {
        self.handle.wait_flag(event::<From, To>(), self.id);
    }
}
