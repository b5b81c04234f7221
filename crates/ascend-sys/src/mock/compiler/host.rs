//! Builds Ascend C for the mock, with the host's C++ compiler and our own `kernel_operator.h`.

use std::error::Error as StdError;
use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use ascend_core::aicore::{Instruction, KernelType};
use ascend_core::{Chip, DType};

use super::kernels_in;

macro_rules! headers {
    ($($name:literal,)*) => {
        /// The name and the text of each.
        const HEADERS: &[(&str, &str)] = &[$(($name, include_str!($name))),*];
    };
}
headers! {
    "aicpu_api.h",
    "core_table.h",
    "cube_unit.h",
    "cross_core.h",
    "kernel_operator.h",
    "scalar_types.h",
    "vector_unit.h",
}

/// With a kernel's name after it, the symbol of its entry.
pub(crate) const ENTRY_PREFIX: &str = "ascend_mock_entry_";
/// Likewise, the symbol of its [`KernelType`].
pub(crate) const TYPE_PREFIX: &str = "ascend_mock_type_";
/// Rust never fuses a multiply and an add, so neither may C++.
const FLAGS: &[&str] = &[
    "-std=c++17",
    "-O1",
    "-ffp-contract=off",
    "-shared",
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
    build(chip, name, source).map_err(|problem| problem.to_string())
}

/// All that decides what [`compile`] makes of a source.
pub fn compiler_version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let said = Command::new(compiler())
            .arg("--version")
            .output()
            .map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        format!(
            "{said:?} {FLAGS:?} {} {HEADERS:?} {:?} {} {}",
            std::env::consts::ARCH,
            Vec::from_iter(Chip::ALL.iter().map(|chip| chip.lacks)),
            lists(),
            export((String::new(), KernelType::AivOnly))
        )
    });
    &VERSION
}

fn compiler() -> std::ffi::OsString {
    std::env::var_os("CXX").unwrap_or_else(|| "c++".into())
}

fn export((entry, kernel_type): (String, KernelType)) -> String {
    let number = kernel_type as u8;
    format!(
        "\nextern \"C\" __attribute__((visibility(\"default\"))) void {ENTRY_PREFIX}{entry}(const ascend_mock::Block* block)\n\
         {{ ascend_mock::Enter({entry}, block); }}\n\
         extern \"C\" __attribute__((visibility(\"default\"))) const uint8_t {TYPE_PREFIX}{entry} = {number};\n"
    )
}

fn build(chip: &Chip, name: &str, text: &str) -> Result<Vec<u8>, Box<dyn StdError>> {
    let folder = tempfile::tempdir()?;
    let file = |name: &str| folder.path().join(name);
    let name = name
        .trim_end_matches(".asc")
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let (source, library) = (format!("{name:.64}.cpp"), file("kernel.so"));
    for (name, text) in HEADERS {
        fs::write(file(name), text)?;
    }
    let (arch, lacks) = (chip.arch, chip.lacks.join(" "));
    let of_chip = format!("#pragma GCC poison {lacks}\n");
    fs::write(file("ascend_lists.h"), lists() + &of_chip)?;
    let exports = String::from_iter(kernels_in(text).into_iter().map(export));
    fs::write(file(&source), format!("{text}{exports}"))?;

    let compiler = compiler();
    let mut command = Command::new(&compiler);
    command
        .current_dir(&folder)
        .args(FLAGS)
        .arg(format!("-D__NPU_ARCH__={arch}"))
        .arg(&source)
        .arg("-o")
        .arg(&library);
    let missing = |error| {
        format!("cannot run {compiler:?}: {error}; install a C++ compiler, or name one in CXX")
    };
    let output = command.output().map_err(missing)?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(fs::read(library)?)
}

/// The part of the header that comes from the core's lists.
fn lists() -> String {
    use DType::*;
    let mut text = String::from("namespace ascend_mock {\n");
    let elements = [
        (F16, "half"),
        (Bf16, "bfloat16_t"),
        (F32, "float"),
        (I8, "int8_t"),
        (I16, "int16_t"),
        (I32, "int32_t"),
        (I64, "int64_t"),
        (U8, "uint8_t"),
        (U16, "uint16_t"),
        (U32, "uint32_t"),
        (U64, "uint64_t"),
    ];
    for (dtype, spelling) in elements {
        let _ = writeln!(text, "ASCEND_ELEMENT({spelling}, {})", dtype as u8);
    }
    text += "}\nnamespace AscendC {\n";
    for &(instruction, form) in Instruction::ALL {
        let _ = writeln!(
            text,
            "ASCEND_{form}({instruction:?}, {})",
            instruction as u8
        );
    }
    text + "}\n"
}
