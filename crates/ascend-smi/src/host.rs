//! The SDK, the machine and the environment.

use std::env::{self, consts};
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::report::{heading, list, row};

/// What the SDK or CANN reads. A prefix would also match other programs' secrets.
const VARIABLES: &[&str] = &[
    "ASCEND_BACKEND",
    "ASCEND_CHECK",
    "ASCEND_CUSTOM_OPP_PATH",
    "ASCEND_GLOBAL_LOG_LEVEL",
    "ASCEND_HOME_PATH",
    "ASCEND_KERNEL_CACHE",
    "ASCEND_OPP_PATH",
    "ASCEND_PROCESS_LOG_PATH",
    "ASCEND_RT_VISIBLE_DEVICES",
    "ASCEND_STEP_LIMIT",
    "ASCEND_TOOLKIT_HOME",
    "ASCEND_TRACE",
    "CXX",
    "HCCL_EXEC_TIMEOUT",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
];

pub fn environment() {
    heading("Environment");
    let set = VARIABLES
        .iter()
        .filter_map(|name| Some(format!("{name}={:?}", env::var_os(name)?)));
    list("variables", set);
}

pub fn machine() {
    heading("Host");
    row("ascend", env!("CARGO_PKG_VERSION"));
    let system = [
        Some(format!("{} {}", consts::OS, consts::ARCH)),
        field("/etc/os-release", "PRETTY_NAME"),
        fs::read_to_string("/proc/sys/kernel/osrelease").ok(),
    ];
    row(
        "system",
        Vec::from_iter(system.into_iter().flatten()).join(", "),
    );

    let cpu = |key| field("/proc/cpuinfo", key);
    // Arm's Linux gives only numbers.
    let numbered = || {
        Some(format!(
            "maker {}, part {}",
            cpu("CPU implementer")?,
            cpu("CPU part")?
        ))
    };
    let model = cpu("model name")
        .or_else(numbered)
        .unwrap_or("unknown".into());
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    row("processor", format!("{model}, {threads} threads"));
    let level = format!("{:?}", fearless_simd::Level::new()).to_uppercase();
    row("SIMD", level.split('(').next().unwrap_or_default());
    match ascend::__setup::cache_folder() {
        Ok(folder) => row("kernel cache", folder.display()),
        Err(why) => row("kernel cache", format!("not used: {why}")),
    }
}

/// The compiler that the mock builds Ascend C with.
pub fn cxx_compiler() {
    row("C++ compiler", version_of(&ascend_sys::mock::compiler()));
}

/// A program's name, and the first line of its `--version`.
pub fn version_of(program: &OsStr) -> String {
    let said = match Command::new(program).arg("--version").output() {
        Ok(output) => {
            let text = [output.stdout, output.stderr].concat();
            let text = String::from_utf8_lossy(&text);
            let first = text.trim().lines().next().unwrap_or_default();
            match output.status.success() {
                true => first.to_owned(),
                false => format!("fails with {}: {first}", output.status),
            }
        }
        Err(error) => format!("cannot be run: {error}"),
    };
    format!("{}: {said}", program.display())
}

/// The first value for `key` in a file of `key=value` or `key: value` lines.
pub fn field(file: impl AsRef<Path>, key: &str) -> Option<String> {
    let bytes = fs::read(file).ok()?;
    String::from_utf8_lossy(&bytes).lines().find_map(|line| {
        let (name, value) = line.split_once(['=', ':'])?;
        let value = value.trim().trim_matches('"');
        name.trim().eq_ignore_ascii_case(key).then(|| value.into())
    })
}
