//! Builds Ascend C for the mock, with the host's C++ compiler and our own `kernel_operator.h`.

use std::error::Error as StdError;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use ascend_core::DType;
use ascend_core::aicore::{Entry, Instruction};

use super::translate::{Source, spelling};
use crate::{Error, Result};

const HEADER: &str = include_str!("kernel_operator.h");
const SYMBOL: &str = "ascend_mock_entry";
/// Rust never fuses a multiply and an add, so neither may C++.
const FLAGS: [&str; 6] = [
    "-std=c++17",
    "-O1",
    "-ffp-contract=off",
    "-shared",
    "-fPIC",
    "-fvisibility=hidden",
];

/// Compiles and loads a kernel, which then stays loaded.
pub(super) fn compile(name: &str, source: &Source) -> Result<Entry> {
    build(source).map_err(|problem| Error::Compile {
        kernel: name.into(),
        log: problem.to_string(),
    })
}

fn build(Source { text, entry }: &Source) -> Result<Entry, Box<dyn StdError>> {
    let folder = tempfile::tempdir()?;
    let file = |name: &str| folder.path().join(name);
    let (source, library) = (format!("{entry}.cpp"), file("kernel.so"));
    let export = format!(
        "extern \"C\" __attribute__((visibility(\"default\"))) void {SYMBOL}(const ascend_mock::Block* block)\n\
         {{ ascend_mock::Enter({entry}, block); }}\n"
    );
    fs::write(file("kernel_operator.h"), HEADER)?;
    fs::write(file("ascend_lists.h"), lists())?;
    fs::write(file(&source), format!("{text}{export}"))?;

    let compiler = std::env::var_os("CXX").unwrap_or_else(|| "c++".into());
    let mut command = Command::new(&compiler);
    command
        .current_dir(&folder)
        .args(FLAGS)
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
    // SAFETY: the library is our own source, whose loading runs nothing and whose symbol has this
    // type. It is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(&library)?));
        Ok(*library.get(SYMBOL)?)
    }
}

/// The part of the header that comes from the core's lists.
fn lists() -> String {
    use DType::*;
    let mut text = String::from("namespace ascend_mock {\n");
    for dtype in [F16, Bf16, F32, I8, I16, I32, I64, U8, U16, U32, U64] {
        let _ = writeln!(text, "ASCEND_ELEMENT({}, {})", spelling(dtype), dtype as u8);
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
