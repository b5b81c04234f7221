//! The pipes of a core, and the kinds of flag between them.

use std::fmt;

pub(super) const UNITS: usize = 7;

/// A pipe of a core: a unit that starts its own instructions in order, beside the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Unit {
    /// `PIPE_S`: the kernel's own code.
    Scalar,
    /// `PIPE_V`: the vector instructions.
    Vector,
    /// `PIPE_MTE2`: copies from global memory.
    Mte2,
    /// `PIPE_MTE3`: copies to global memory.
    Mte3,
    /// `PIPE_MTE1`: copies from L1 to the cube unit.
    Mte1,
    /// `PIPE_M`: the cube unit's products.
    Cube,
    /// `PIPE_FIX`: copies of the cube unit's results.
    Fix,
}

impl Unit {
    /// Its name in Ascend C, as in `PIPE_V` and `V_MTE3`.
    pub const fn name(self) -> &'static str {
        ["S", "V", "MTE2", "MTE3", "MTE1", "M", "FIX"][self as usize]
    }

    /// What a fault calls one of its instructions.
    pub(super) fn instruction(self) -> &'static str {
        [
            "scalar access",
            "vector instruction",
            "load",
            "store",
            "LoadData",
            "Mmad",
            "Fixpipe",
        ][self as usize]
    }
}

/// A kind of flag: the pipe that sets it, and the pipe that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Event {
    /// The pipe that sets it.
    pub from: Unit,
    /// The pipe that waits.
    pub to: Unit,
}

impl Event {
    /// Whether Ascend C has a flag between these two, on any core.
    pub const fn exists(self) -> bool {
        use Unit::*;
        matches!(
            (self.from, self.to),
            (Scalar, Vector | Mte2 | Mte3)
                | (Vector, Scalar | Mte2 | Mte3 | Mte1 | Cube)
                | (Mte2, Scalar | Vector | Mte3 | Mte1 | Cube | Fix)
                | (Mte3, Scalar | Vector | Mte2 | Mte1)
                | (Mte1, Vector | Mte2 | Mte3 | Cube | Fix)
                | (Cube, Scalar | Vector | Mte2 | Mte1 | Fix)
                | (Fix, Scalar | Mte2 | Mte3 | Mte1 | Cube)
        )
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.from as usize * UNITS + self.to as usize
    }

    /// How to make `to` wait for `from`.
    pub(super) fn advice(self) -> String {
        let Self { from, to } = self;
        match from == to {
            true => format!(
                "put `pipe.barrier::<{to:?}>()` (PipeBarrier<PIPE_{}>) between them",
                to.name()
            ),
            false if !self.exists() => {
                "put `pipe.barrier_all()` (PipeBarrier<PIPE_ALL>) between them".into()
            }
            false => format!(
                "put `pipe.order::<{from:?}, {to:?}>()` (SetFlag and WaitFlag of {self}) between them"
            ),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.from.name(), self.to.name())
    }
}
