//! Which cores a kernel runs on.

use crate::Chip;

/// The cores that a kernel is built for, numbered as Ascend C's `KERNEL_TYPE_*` are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum KernelType {
    /// Each block is a vector core.
    AivOnly,
    /// Each block is a cube core.
    AicOnly,
    /// Each block is a vector core, and they can wait for each other.
    MixAiv10,
    /// Each block is a cube core, and they can wait for each other.
    MixAic10,
    /// Each block is a cube core and a vector core.
    MixAic11,
    /// Each block is a cube core and two vector cores.
    MixAic12,
    /// Each block is a core that runs vector code. They can wait for each other only in software.
    AiCore,
}

/// What one core is. On a chip that is not split, each has the units of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum CoreType {
    /// An AIV.
    Vector,
    /// An AIC.
    Cube,
}

impl KernelType {
    /// Its name in Ascend C, after `KERNEL_TYPE_`.
    pub const fn name(self) -> &'static str {
        [
            "AIV_ONLY",
            "AIC_ONLY",
            "MIX_AIV_1_0",
            "MIX_AIC_1_0",
            "MIX_AIC_1_1",
            "MIX_AIC_1_2",
            "AICORE",
        ][self as usize]
    }

    /// The cube cores and the vector cores of one block.
    #[inline]
    pub const fn cores(self) -> (usize, usize) {
        match self {
            Self::AivOnly | Self::MixAiv10 | Self::AiCore => (0, 1),
            Self::AicOnly | Self::MixAic10 => (1, 0),
            Self::MixAic11 => (1, 1),
            Self::MixAic12 => (1, 2),
        }
    }

    /// Whether all cores of a launch run at once.
    #[inline]
    pub const fn is_cooperative(self) -> bool {
        !matches!(self, Self::AivOnly | Self::AicOnly)
    }

    /// Whether a block has cores of both types.
    #[inline]
    pub const fn is_mixed(self) -> bool {
        matches!(self.cores(), (1, 1..))
    }

    /// The most blocks that run at once on a chip like `family` with these numbers of cores.
    pub fn max_blocks(self, family: &Chip, cube_cores: usize, vector_cores: usize) -> usize {
        match self.cores() {
            (0, _) if family.is_split() => vector_cores,
            (1, vectors @ 1..) => cube_cores.min(vector_cores / vectors),
            _ => cube_cores,
        }
    }

    /// The same, for the chip itself.
    pub(super) fn max_blocks_of(self, chip: &Chip) -> usize {
        self.max_blocks(chip, chip.cube_cores as usize, chip.vector_cores as usize)
    }
}
