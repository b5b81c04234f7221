//! Runs a command on a stand-in for CANN: `with-stand-in cargo test -p ascend-tests`.

use std::io;
use std::process::{Command, ExitCode};

fn main() -> io::Result<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    let program = words
        .next()
        .ok_or_else(|| io::Error::other("usage: with-stand-in COMMAND..."))?;
    let home = tempfile::tempdir()?;
    ascend_tests::stand_in::install(home.path())?;
    #[cfg(unix)]
    ascend_tests::stand_in::install_toolkit(
        home.path(),
        &std::env::current_exe()?.with_file_name("stand-in-compiler"),
    )?;
    let mut command = Command::new(program);
    command
        .args(words)
        .env("ASCEND_BACKEND", "cann")
        .env("ASCEND_KERNEL_CACHE", home.path().join("cache"))
        .env("ASCEND_HOME_PATH", home.path());
    Ok(if command.status()?.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
