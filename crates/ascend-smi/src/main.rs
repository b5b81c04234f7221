//! Lists the devices, says what the SDK found of CANN, and runs a self-test.
//!
//! A broken driver can crash or hang whatever loads it. So all that runs other people's code is
//! done by a second process, which prints as it goes, and this one says how that ended.

mod cann;
mod devices;
mod host;
mod report;
mod self_test;

use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use clap::{ArgMatches, arg, value_parser};

use report::{heading, row};

const ABOUT: &str = "\
Lists the Ascend devices, says which back end is in use and what was found of CANN,
and runs a self-test. Put all that it prints in a bug report.

The exit code is 0 if each device opens and passes, 1 if not, and 2 for a wrong argument.";

/// The exit codes of the second process. A library that gives up might exit with 0 or 1.
const PASSED: u8 = 84;
const FOUND_A_FAULT: u8 = 85;

fn options() -> ArgMatches {
    let devices = arg!([DEVICE]... "The indices of the devices to open and test [default: all]");
    let timeout = arg!(--timeout <SECONDS> "Give up after this long").default_value("300");
    clap::Command::new("ascend-smi")
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .arg(devices.value_parser(value_parser!(usize)))
        .arg(timeout.value_parser(value_parser!(u64).range(1..)))
        .arg(arg!(--probe "Be the second process").hide(true))
        .get_matches()
}

fn main() -> ExitCode {
    let options = options();
    if options.get_flag("probe") {
        let named = Vec::from_iter(options.get_many("DEVICE").into_iter().flatten().copied());
        host::cxx_compiler();
        let works = cann::back_end() && devices::list_and_test(&named);
        return ExitCode::from(if works { PASSED } else { FOUND_A_FAULT });
    }
    host::environment();
    cann::search();
    host::machine();
    let seconds = *options.get_one("timeout").expect("it has a default");
    let (works, verdict) = match probe(Duration::from_secs(seconds)) {
        Ok(Some(status)) if status.code() == Some(PASSED.into()) => (true, "ok".into()),
        Ok(Some(status)) if status.code() == Some(FOUND_A_FAULT.into()) => {
            (false, "FAILED: see above".into())
        }
        Ok(Some(status)) => (
            false,
            format!("FAILED: the step after the last line above crashed, with {status}"),
        ),
        Ok(None) => (
            false,
            format!(
                "FAILED: the step after the last line above had not ended after {seconds} s (--timeout)"
            ),
        ),
        Err(error) => (false, format!("FAILED: cannot run the checks: {error}")),
    };
    heading("Result");
    row("all checks", verdict);
    ExitCode::from(u8::from(!works))
}

/// Runs the second process. `None` if it takes too long.
fn probe(timeout: Duration) -> io::Result<Option<ExitStatus>> {
    // A kernel from the user's cache would hide a broken compiler.
    let cache = tempfile::tempdir()?;
    let mut child = Command::new(env::current_exe()?)
        .arg("--probe")
        .args(env::args_os().skip(1))
        .env("ASCEND_KERNEL_CACHE", cache.path())
        // The file is the trace of the user's own program.
        .env_remove("ASCEND_TRACE")
        .spawn()?;
    let start = Instant::now();
    while start.elapsed() < timeout {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(Duration::from_millis(10));
    }
    // A process that is stuck in a driver may never end, so nothing waits for it.
    child.kill().map(|()| None)
}
