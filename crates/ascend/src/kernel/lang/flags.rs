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

mod sealed {
    pub trait Unit {
        const UNIT: super::aicore::Unit;
    }
}

/// The units of a vector core, which Ascend C calls pipes.
pub mod unit {
    macro_rules! units {
        ($($(#[$doc:meta])* $name:ident = $ascend_c:literal;)*) => {$(
            $(#[$doc])*
            #[doc(alias = $ascend_c)]
            pub enum $name {}

            impl super::Unit for $name {}

            impl super::sealed::Unit for $name {
                const UNIT: super::aicore::Unit = super::aicore::Unit::$name;
            }
        )*};
    }

    units! {
        /// The kernel's own code. All units wait while it does.
        Scalar = "PIPE_S";
        /// The vector instructions.
        Vector = "PIPE_V";
        /// Copies from global memory.
        Mte2 = "PIPE_MTE2";
        /// Copies to global memory.
        Mte3 = "PIPE_MTE3";
    }
}

#[inline]
fn event<From: Unit, To: Unit>() -> Event {
    const {
        assert!(
            From::UNIT as u8 != To::UNIT as u8,
            "a flag is between two units; within one, use `barrier`"
        );
        Event {
            from: From::UNIT,
            to: To::UNIT,
        }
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
impl<'k> Pipe<'k> {
    /// Makes the later work of `To` wait for the earlier work of `From`.
    #[doc(alias("FetchEventID", "SetFlag", "WaitFlag"))]
    #[intrinsic(with_event::<From, To>("Order<EVENT>();"))]
    #[inline]
    #[track_caller]
    pub fn order<From: Unit, To: Unit>(&self) {
        self.handle.order::<From, To>();
    }

    /// Reserves a flag until the block ends, so that other work can go between its set and its wait.
    /// Queues draw on the same 8 flags of each pair of units (4 on the 910A).
    #[doc(alias = "AllocEventID")]
    #[intrinsic(with_event::<From, To>("{Result} {result}({self}->AllocEventID<EVENT>());"))]
    #[inline]
    #[track_caller]
    pub fn flag<From: Unit, To: Unit>(&self) -> Flag<'k, From, To> {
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
    pub fn barrier<U: Unit>(&self) {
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
    #[doc(alias = "SetFlag")]
    #[intrinsic("{self}.Set();")]
    #[inline]
    #[track_caller]
    pub fn set(&self) {
        self.handle.set_flag(event::<From, To>(), self.id);
    }

    /// Holds the later work of `To` until it is set, and clears it.
    #[doc(alias = "WaitFlag")]
    #[intrinsic("{self}.Wait();")]
    #[inline]
    #[track_caller]
    pub fn wait(&self) {
        self.handle.wait_flag(event::<From, To>(), self.id);
    }
}
