//! Runs a test again in a process of its own, for what a process settles once.

use std::env::{self, consts::ARCH};
use std::process::Command;

/// Runs the calling test with these variables, started by the words of `launcher`. Asserts that it
/// passes, and gives what it printed.
#[track_caller]
pub fn rerun(launcher: &[&str], variables: &[(&str, &str)]) -> String {
    let output = this_test(launcher, variables).output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(said.contains("ok. 1 passed"), "{said}");
    said
}

/// The command that [`rerun`] runs.
pub fn this_test(launcher: &[&str], variables: &[(&str, &str)]) -> Command {
    // An emulator runs only the program that it is given, so a child needs Cargo's runner too.
    let target = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU", ARCH.to_uppercase());
    let runner = env::var(target + "_RUNNER").unwrap_or_default();
    let (program, thread) = (env::current_exe().unwrap(), std::thread::current());
    let test = [program.to_str().unwrap(), "--exact", thread.name().unwrap()];
    let words = [launcher, &Vec::from_iter(runner.split_whitespace()), &test].concat();

    let mut command = Command::new(words[0]);
    command.args(&words[1..]).envs(variables.iter().copied());
    command
}
