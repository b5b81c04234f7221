//! Chips, as rows of data.

use std::ffi::CStr;

use crate::DType::{self, Bf16, F16, F32, F64, I8, I16, I32, I64, U64};

const KIB: usize = 1024;
const GIB: u64 = 1 << 30;

/// Whether a chip can reach the memory of another in its machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerAccess {
    /// It cannot.
    Never,
    /// It can, once that is enabled.
    OnRequest,
    /// It can, with no call first.
    Always,
}

/// How fast one core of a chip is, by the vendor's figures. The pipeline view estimates times from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rates {
    /// The clock.
    pub megahertz: u64,
    /// The bytes in a cycle that a core with a cube unit moves from or to global memory.
    pub global: u64,
    /// The same, for a core without one.
    pub global_of_vector_core: u64,
    /// The bytes in a cycle from L1 to L0A.
    pub to_l0a: u64,
    /// The bytes in a cycle from L1 to L0B.
    pub to_l0b: u64,
    /// The products of `f32` that the cube unit adds to each of 16 by 16 sums in a cycle.
    pub f32_depth: u64,
}

/// The sizes and limits of one chip model, and what it can do.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chip {
    /// The name that CANN reports, such as `Ascend910B1`.
    pub soc_name: &'static CStr,
    /// The architecture number that the vendor's compiler takes.
    pub arch: u32,
    /// The number of cube cores.
    pub cube_cores: u32,
    /// The number of vector cores. A chip with none has the vector unit in its cube cores.
    pub vector_cores: u32,
    /// The bytes of global memory.
    pub memory: u64,
    /// The bytes of the L2 cache.
    pub l2_cache: usize,
    /// The bytes of a vector core's unified buffer that a kernel may use.
    pub usable_ub: usize,
    /// The bytes of a cube core's L1 buffer that a kernel may use.
    pub l1: usize,
    /// The bytes of L0A, and of L0B.
    pub l0: usize,
    /// The bytes of L0C.
    pub l0c: usize,
    /// The bytes of the bias table, if it has one.
    pub bias_table: usize,
    /// How fast its cores are.
    pub rates: Rates,
    /// The element types that its cube unit multiplies.
    pub cube_types: &'static [DType],
    /// Whether the fractals in L0A follow each other down the columns, and not along the rows.
    pub has_nz_left_operand: bool,
    /// The ids for flags between two pipes, and so the most queue buffers at one position.
    pub pipe_events: usize,
    /// The element types that a copy can combine atomically with those in global memory.
    pub atomic_types: &'static [DType],
    /// The element types that its collectives can reduce. A chip with none has no collectives.
    pub reduced_types: &'static [DType],
    /// Whether it can reach another chip.
    pub peer_access: PeerAccess,
    /// The most streams at once.
    pub max_streams: usize,
    /// The most events at once.
    pub max_events: usize,
    /// The most notifies at once.
    pub max_notifies: usize,
    /// The most ring entries that one stream's unfinished tasks can take.
    pub stream_depth: usize,
    /// Whether a stream can write a value in memory, and wait for one.
    pub has_value_wait: bool,
    /// Whether a stream can be captured, and can queue the run of a model.
    pub has_capture: bool,
    /// Whether a stream of a built model can switch to another, and activate one. All have labels.
    pub has_stream_switch: bool,
    /// The most tasks on one stream of a built model.
    pub max_model_tasks: usize,
    /// Whether a stream can be aborted.
    pub has_stream_abort: bool,
    /// Whether a 2-D copy can go from device memory to device memory.
    pub has_2d_copy_on_device: bool,
    /// What its kernels cannot use, by its name in Ascend C.
    pub lacks: &'static [&'static str],
}

impl Chip {
    /// The Atlas A2 chip, which the mock is by default.
    pub const ASCEND_910B1: &Chip = &Chip {
        soc_name: c"Ascend910B1",
        arch: 2201,
        cube_cores: 24,
        vector_cores: 48,
        memory: 64 * GIB,
        l2_cache: 192 << 20,
        // The top 8 KiB is scratch for some instructions, and 256 bytes are reserved.
        usable_ub: 184 * KIB - 256,
        l1: 512 * KIB - 256,
        l0: 64 * KIB,
        l0c: 128 * KIB,
        bias_table: KIB,
        rates: Rates {
            megahertz: 1850,
            global: 32,
            global_of_vector_core: 32,
            to_l0a: 256,
            to_l0b: 128,
            f32_depth: 4,
        },
        cube_types: &[F16, Bf16, F32, I8],
        has_nz_left_operand: false,
        pipe_events: 8,
        atomic_types: &[F32, F16, Bf16, I32, I16, I8],
        reduced_types: &[F32, F16, Bf16, I64, I32, I16, I8],
        peer_access: PeerAccess::OnRequest,
        max_streams: 1984,
        max_events: 65536,
        max_notifies: 8192,
        stream_depth: 2013,
        has_value_wait: true,
        has_capture: true,
        has_stream_switch: true,
        max_model_tasks: 60000,
        has_stream_abort: true,
        has_2d_copy_on_device: true,
        lacks: &[],
    };

    /// The Atlas A3 chip, a 910_9382.
    pub const ASCEND_A3: &Chip = &Chip {
        soc_name: c"Ascend910_9382",
        rates: Rates {
            megahertz: 1800,
            ..Self::ASCEND_910B1.rates
        },
        peer_access: PeerAccess::Always,
        has_stream_switch: false,
        ..*Self::ASCEND_910B1
    };

    /// The Ascend 950PR.
    pub const ASCEND_950: &Chip = &Chip {
        soc_name: c"Ascend950PR_9589",
        arch: 3510,
        cube_cores: 32,
        vector_cores: 64,
        memory: 128 * GIB,
        l2_cache: 128 << 20,
        usable_ub: 248 * KIB,
        l0c: 256 * KIB,
        bias_table: 4 * KIB,
        rates: Rates {
            megahertz: 1650,
            global: 31,
            global_of_vector_core: 16,
            to_l0a: 256,
            to_l0b: 256,
            f32_depth: 1,
        },
        has_nz_left_operand: true,
        reduced_types: &[F64, F32, F16, Bf16, U64, I64, I32, I16, I8],
        max_notifies: 65535,
        stream_depth: 2014,
        lacks: &["asc_set_ffts_base_addr"],
        ..*Self::ASCEND_910B1
    };

    /// The chip of the Atlas inference series, a 310P3.
    pub const ASCEND_310P: &Chip = &Chip {
        soc_name: c"Ascend310P3",
        arch: 2002,
        cube_cores: 8,
        vector_cores: 7,
        memory: 224 * GIB / 10,
        l2_cache: 16 << 20,
        usable_ub: 256 * KIB,
        l1: 1024 * KIB,
        l0: 64 * KIB,
        l0c: 256 * KIB,
        bias_table: 0,
        rates: Rates {
            megahertz: 1060,
            global: 17,
            global_of_vector_core: 17,
            to_l0a: 512,
            to_l0b: 256,
            ..Self::ASCEND_910B1.rates
        },
        cube_types: &[F16, I8],
        has_nz_left_operand: false,
        pipe_events: 8,
        atomic_types: &[F32, F16, I16],
        reduced_types: &[F32, F16, I32, I16, I8],
        peer_access: PeerAccess::OnRequest,
        max_streams: 1024,
        max_events: 1023,
        max_notifies: 1024,
        stream_depth: 2042,
        has_value_wait: false,
        has_capture: true,
        has_stream_switch: true,
        max_model_tasks: 32760,
        has_stream_abort: false,
        has_2d_copy_on_device: false,
        lacks: &[
            "__aicpu__",
            "SetAtomicMax",
            "SetAtomicMin",
            "KERNEL_TYPE_AIV_ONLY",
            "CrossCoreSetFlag",
            "asc_set_ffts_base_addr",
            "printf",
            "DataCopyPad",
            "Fixpipe",
            "LoadDataWithTranspose",
        ],
    };

    /// The chip of the Atlas 200I and 500 A2, a 310B1. Its stream depth is taken to be the 310P's.
    pub const ASCEND_310B: &Chip = &Chip {
        soc_name: c"Ascend310B1",
        arch: 3002,
        cube_cores: 1,
        vector_cores: 1,
        memory: 32 * GIB,
        l2_cache: 4 << 20,
        usable_ub: 248 * KIB,
        l0c: 128 * KIB,
        bias_table: KIB,
        rates: Rates {
            megahertz: 1224,
            ..Self::ASCEND_310P.rates
        },
        cube_types: &[F16, Bf16, F32, I8],
        atomic_types: &[F32, F16, I32, I16],
        has_capture: false,
        reduced_types: &[],
        peer_access: PeerAccess::Never,
        max_model_tasks: 65535,
        max_streams: 512,
        max_events: 65536,
        max_notifies: 2048,
        lacks: &[
            "__aicpu__",
            "SetAtomicMax",
            "SetAtomicMin",
            "KERNEL_TYPE_AIV_ONLY",
            "CrossCoreSetFlag",
            "asc_set_ffts_base_addr",
            "printf",
            "Trap",
            "SyncAll",
        ],
        ..*Self::ASCEND_310P
    };

    /// The chip of the first Atlas training series.
    pub const ASCEND_910A: &Chip = &Chip {
        soc_name: c"Ascend910A",
        arch: 1001,
        cube_cores: 32,
        vector_cores: 0,
        memory: 32 * GIB,
        l2_cache: 32 << 20,
        rates: Rates {
            megahertz: 1000,
            global: 32,
            global_of_vector_core: 32,
            ..Self::ASCEND_310P.rates
        },
        pipe_events: 4,
        atomic_types: &[F32],
        has_capture: false,
        reduced_types: &[F32, F16, I64, I32, I8],
        max_model_tasks: 60000,
        max_streams: 2048,
        max_events: 65535,
        lacks: &[
            "__aicpu__",
            "SetAtomicMax",
            "SetAtomicMin",
            "KERNEL_TYPE_AIV_ONLY",
            "CrossCoreSetFlag",
            "asc_set_ffts_base_addr",
            "printf",
            "DumpTensor",
            "Trap",
            "DataCopyPad",
            "DataCacheCleanAndInvalid",
            "Maxs",
            "Fixpipe",
            "LoadDataWithTranspose",
            "Nd2NzParams",
        ],
        ..*Self::ASCEND_310P
    };

    /// Every chip that the mock can be.
    pub const ALL: &[&Chip] = &[
        Self::ASCEND_910B1,
        Self::ASCEND_A3,
        Self::ASCEND_950,
        Self::ASCEND_310P,
        Self::ASCEND_310B,
        Self::ASCEND_910A,
    ];

    /// The model without its maker, such as `910B1`.
    pub fn model(&self) -> &'static str {
        let name = self.soc_name.to_str().unwrap_or_default();
        name.trim_start_matches("Ascend")
    }

    /// Whether its kernels can use what Ascend C calls `name`.
    #[inline]
    pub fn has(&self, name: &str) -> bool {
        !self.lacks.contains(&name)
    }

    /// Whether its cube and vector units lie in cores of their own.
    #[inline]
    pub fn is_split(&self) -> bool {
        self.has("KERNEL_TYPE_AIV_ONLY")
    }

    /// Whether its cores can wait for each other only by counters in global memory.
    pub fn meets_in_software(&self) -> bool {
        self.has("SyncAll") && !self.has("CrossCoreSetFlag")
    }

    /// Fails unless the chip `has` a feature.
    pub(crate) fn require(&self, has: bool, feature: &str) -> crate::Result<()> {
        let lack = || crate::Error::Unsupported(format!("the {} cannot {feature}", self.model()));
        has.then_some(()).ok_or_else(lack)
    }
}
