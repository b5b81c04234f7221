//! Chips, as rows of data.

use std::ffi::CStr;

const KIB: usize = 1024;
const GIB: u64 = 1 << 30;

/// The sizes and limits of one chip model.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chip {
    /// The name that CANN reports, such as `Ascend910B1`.
    pub soc_name: &'static CStr,
    /// The architecture number that the vendor's compiler takes.
    pub arch: u32,
    /// The number of cube cores.
    pub cube_cores: u32,
    /// The number of vector cores.
    pub vector_cores: u32,
    /// The bytes of global memory.
    pub memory: u64,
    /// The bytes of a vector core's unified buffer that a kernel may use.
    pub usable_ub: usize,
    /// The ids for flags between two pipes, and so the most queue buffers at one position.
    pub pipe_events: usize,
    /// The most streams at once.
    pub max_streams: usize,
    /// The most events at once.
    pub max_events: usize,
    /// The most unfinished tasks on one stream.
    pub stream_depth: usize,
}

impl Chip {
    /// The Atlas A2 training chip, which the mock is by default.
    pub const ASCEND_910B1: &Chip = &Chip {
        soc_name: c"Ascend910B1",
        arch: 2201,
        cube_cores: 24,
        vector_cores: 48,
        memory: 64 * GIB,
        // The top 8 KiB is scratch for some instructions, and 256 bytes are reserved.
        usable_ub: 184 * KIB - 256,
        pipe_events: 8,
        max_streams: 1984,
        max_events: 65536,
        stream_depth: 2013,
    };

    /// Every chip that the mock can be.
    pub const ALL: &[&Chip] = &[Self::ASCEND_910B1];

    /// The model without its maker, such as `910B1`.
    pub fn model(&self) -> &'static str {
        let name = self.soc_name.to_str().unwrap_or_default();
        name.trim_start_matches("Ascend")
    }

    /// The chip that CANN calls `soc_name`.
    pub fn named(soc_name: &CStr) -> Option<&'static Chip> {
        let named = |chip: &&Chip| chip.soc_name == soc_name;
        Self::ALL.iter().copied().find(named)
    }
}
