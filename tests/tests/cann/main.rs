//! The back end for cards, really loaded: from the stand-in, and from installations that are broken.
//!
//! A process loads CANN once, so each test runs again in a process of its own.

#![cfg(target_os = "linux")]

mod book;
mod compiling;
mod loader;

use std::path::Path;
use std::process::Command;

/// Marks the second run of a test.
const INSIDE: &str = "ASCEND_TEST_INSIDE";

/// Installs the stand-in, lets `prepare` change its `lib64` folder and the environment, and runs
/// `test` in a new process there. `ASCEND_BACKEND` is not set, so the SDK chooses for itself.
fn on_machine(
    prepare: impl FnOnce(&Path, &mut Command),
    test: impl FnOnce() -> ascend::Result<()>,
) {
    if std::env::var_os(INSIDE).is_some() {
        return test().unwrap();
    }
    let home = tempfile::tempdir().unwrap();
    ascend_tests::stand_in::install(home.path()).unwrap();
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", &name, "--nocapture"])
        .env(INSIDE, "1");
    command
        .env("ASCEND_KERNEL_CACHE", home.path().join("cache"))
        .env("ASCEND_HOME_PATH", home.path())
        .env_remove("ASCEND_BACKEND");
    prepare(&home.path().join("lib64"), &mut command);
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        output.status.success() && out.contains("1 passed"),
        "{out}{err}"
    );
}
