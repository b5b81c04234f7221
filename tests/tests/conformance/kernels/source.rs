//! The generated Ascend C as text.

use std::fs;
use std::process::Command;

use super::add;

#[test]
fn a_kernel_prints_as_the_stored_ascend_c() {
    assert_eq!(add::<f32>().source(), include_str!("add.asc"));
}

const HEADER: &str =
    include_str!("../../../../crates/ascend-sys/src/mock/compiler/kernel_operator.h");

/// Whether the host's compiler takes these statements under the header that every kernel is built with.
fn compiles(statements: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let source = format!(
        "{HEADER}void Kernel(float x, half h, bfloat16_t b, uint32_t u) {{ {statements}; }}"
    );
    fs::write(folder.path().join("ascend_lists.h"), "").unwrap();
    fs::write(folder.path().join("kernel.cpp"), source).unwrap();
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or_else(|| "c++".into()));
    compiler
        .current_dir(&folder)
        .args(["-std=c++17", "-fsyntax-only", "kernel.cpp"]);
    compiler.output().unwrap().status.success()
}

#[test]
fn the_header_refuses_what_the_vendors_compiler_refuses() {
    assert!(compiles(
        "x = x * 0.1f + static_cast<float>(h) + static_cast<float>(static_cast<int64_t>(u))"
    ));
    let planted = [
        "x = static_cast<float>(u)",
        "x = static_cast<float>(uint8_t(u))",
        "x = x * u",
        "u = static_cast<uint32_t>(x)",
        "x = x * 0.1",
        "x = 0.1",
        "double wide = 0",
        "h = h + h",
        "b = b * b",
        "namespace library = std",
        "new int",
        "struct Base { virtual void Run() {} }",
        "AscendC::Undocumented()",
    ];
    for statement in planted {
        assert!(!compiles(statement), "{statement}");
    }
}
