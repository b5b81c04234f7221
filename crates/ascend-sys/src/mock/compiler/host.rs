//! The host's C++ compiler, and the headers that it builds Ascend C against.

use std::fmt::Write;
use std::process::Command;
use std::sync::LazyLock;

use ascend_core::aicore::{Instruction, KernelType};
use ascend_core::{Chip, DType};

use super::unit::{EVERYDAY_FLAGS, Unit, export};

macro_rules! headers {
    ($($name:literal,)*) => {
        /// The name and the text of each.
        pub(super) const HEADERS: &[(&str, &str)] = &[$(($name, include_str!($name))),*];
    };
}
headers! {
    "aicpu_api.h",
    "arguments.h",
    "builtins.h",
    "c_api.h",
    "convert.h",
    "copies.h",
    "core_table.h",
    "cross_core.h",
    "cube_unit.h",
    "cube_loads.h",
    "cube_results.h",
    "counters.h",
    "library.h",
    "library/elementwise.h",
    "library/norms.h",
    "library/quantise.h",
    "library/rearrange.h",
    "library/reduce.h",
    "library/routine.h",
    "library/softmax.h",
    "library/tilings.h",
    "library/values.h",
    "debug.h",
    "everyday_scalars.h",
    "flags.h",
    "global_memory.h",
    "helpers.h",
    "issue.h",
    "kernel_operator.h",
    "keywords.h",
    "last.h",
    "lib/matmul_intf.h",
    "operator_project.h",
    "pipe.h",
    "rearrange.h",
    "scalar_types.h",
    "sorting.h",
    "strict_scalars.h",
    "tensors.h",
    "undefined.h",
    "vector_unit.h",
}

/// With a kernel's name after it, the symbol of its entry.
pub(crate) const ENTRY_PREFIX: &str = "ascend_mock_entry_";
/// Likewise, the symbol of its [`KernelType`].
pub(crate) const TYPE_PREFIX: &str = "ascend_mock_type_";
/// Rust never fuses a multiply and an add, so neither may C++.
pub(super) const FLAGS: &[&str] = &[
    "-std=c++17",
    "-O1",
    "-ffp-contract=off",
    "-fPIC",
    "-fvisibility=hidden",
    // With Arm's default, TLS descriptors, a kernel can lose its thread-locals once glibc has
    // unloaded another.
    #[cfg(all(target_arch = "aarch64", target_env = "gnu"))]
    "-mtls-dialect=trad",
];

/// Compiles Ascend C into a binary for the mock, or gives all that the compiler said.
pub fn compile(name: &str, source: &str) -> Result<Vec<u8>, String> {
    compile_for(Chip::ASCEND_910B1, name, source)
}

/// As [`compile`], but refuses the names that `chip` lacks.
pub fn compile_for(chip: &Chip, name: &str, source: &str) -> Result<Vec<u8>, String> {
    Unit {
        name,
        source,
        headers: &[],
        auto_sync: true,
    }
    .compile(chip)
}

/// All that decides what [`compile`] makes of a source.
pub fn compiler_version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let said = Command::new(compiler())
            .arg("--version")
            .output()
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        format!(
            "{said:?} {} {FLAGS:?} {EVERYDAY_FLAGS:?} {} {HEADERS:?} {:?} {} {}",
            env!("CARGO_PKG_VERSION"),
            std::env::consts::ARCH,
            Vec::from_iter(Chip::ALL.iter().map(|chip| chip.lacks)),
            lists(),
            export("", "", KernelType::AivOnly)
        )
    });
    &VERSION
}

/// The program that [`compile`] runs.
pub fn compiler() -> std::ffi::OsString {
    std::env::var_os("CXX").unwrap_or_else(|| "c++".into())
}

/// The part of the header that comes from the core's lists.
pub(super) fn lists() -> String {
    use DType::*;
    let mut text = String::from("namespace ascend_mock {\n");
    let elements = [
        (F16, "half"),
        (Bf16, "bfloat16_t"),
        (F32, "Float"),
        (I8, "int8_t"),
        (I16, "int16_t"),
        (I32, "int32_t"),
        (I64, "int64_t"),
        (U8, "uint8_t"),
        (U16, "uint16_t"),
        (U32, "uint32_t"),
        (U64, "uint64_t"),
        (U8, "bool"),
        (I8, "char"),
        (I64, "long long"),
        (U64, "unsigned long long"),
    ];
    for (dtype, spelling) in elements {
        let _ = writeln!(text, "ASCEND_ELEMENT({spelling}, {})", dtype as u8);
    }
    let (mut names, mut forms) = (String::new(), String::new());
    for &(instruction, form) in Instruction::ALL {
        let _ = write!(names, " {instruction:?},");
        let _ = write!(forms, " ASCEND_{form}({instruction:?})");
    }
    format!(
        "{text}enum class Instruction : uint8_t {{{names} }};\n}}\n#define ASCEND_INSTRUCTIONS{forms}\n"
    )
}
