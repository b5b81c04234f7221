//! The vendor's compiler as a program.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ascend_sys::Api;

const FOLDERS: [&str; 3] = [
    "bin",
    "tools/bisheng_compiler/bin",
    "compiler/ccec_compiler/bin",
];
const FLAGS: [&str; 6] = ["-c", "-x", "cce", "-O2", "-std=c++17", "--cce-aicore-only"];
/// The folders that `aclrtc` searches.
const HEADERS: [&str; 4] = [
    "include",
    "compiler/tikcpp/tikcfw",
    "compiler/tikcpp/tikcfw/interface",
    "compiler/tikcpp/tikcfw/impl",
];
/// Rust never fuses a multiply and an add, so neither may C++.
const AI_CPU_FLAGS: [&str; 8] = [
    "-c",
    "-x",
    "aicpu",
    "-O2",
    "-std=c++17",
    "-ffp-contract=off",
    "-fvisibility=default",
    "--cce-aicpu-laicpu_api",
];
/// Options, each with the folder of the installation that ends it.
const AI_CPU_FOLDERS: [(&str, &str); 5] = [
    ("-I", "asc/include/aicpu_api"),
    (
        "-isystem",
        "toolkit/toolchain/hcc/aarch64-target-linux-gnu/include",
    ),
    ("--cce-aicpu-L", "lib64/device/lib64"),
    ("--cce-aicpu-toolkit-path=", "toolkit/toolchain/hcc/bin"),
    ("--cce-aicpu-sysroot=", "toolkit/toolchain/hcc/sysroot"),
];
/// The AI CPU's shared library is a section of an object for the host.
const EXTRACT: [&str; 6] = [
    "llvm-objcopy",
    "-O",
    "binary",
    "--only-section=.aicpu_binary",
    "kernel.o",
    "kernel.bin",
];
const LINK: [&str; 8] = [
    "ld.lld",
    "-m",
    "aicorelinux",
    "-Ttext=0",
    "-static",
    "kernel.o",
    "-o",
    "kernel.bin",
];

pub(super) struct Bisheng {
    program: PathBuf,
    pub(super) options: Vec<OsString>,
    /// The program beside it that makes the binary of the object, and its arguments.
    finish: &'static [&'static str],
}

/// Looks in CANN's installation, and then along `PATH`.
///
/// # Errors
///
/// Where it looked, if there is none.
pub fn find_bisheng(home: Option<&Path>) -> Result<PathBuf, String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let installed = home
        .iter()
        .flat_map(|home| FOLDERS.map(|folder| home.join(folder)));
    let listed = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let mut files = installed.chain(listed).map(|folder| folder.join("bisheng"));
    files.find(|file| file.is_file()).ok_or_else(|| match home {
        Some(home) => format!(
            "there is no `bisheng` along PATH, nor in {} of {}",
            FOLDERS.join(", "),
            home.display()
        ),
        None => "there is no `bisheng` along PATH".into(),
    })
}

impl Bisheng {
    pub(super) fn find(
        api: &Api,
        core: &str,
        sync: &str,
        for_ai_cpu: bool,
    ) -> Result<Self, String> {
        let home = api.home().and_then(|home| std::path::absolute(home).ok());
        let program = find_bisheng(home.as_deref())?;
        if for_ai_cpu {
            let mut options = Vec::from(AI_CPU_FLAGS.map(OsString::from));
            if let Some(home) = &home {
                let option = |(name, folder): (&str, _)| {
                    [name.as_ref(), home.join(folder).as_os_str()].join(OsStr::new(""))
                };
                options.extend(AI_CPU_FOLDERS.map(option));
            }
            return Ok(Self {
                program,
                options,
                finish: &EXTRACT,
            });
        }
        let mut options = Vec::from(FLAGS.map(OsString::from));
        options.extend([sync.into(), format!("--cce-aicore-arch={core}").into()]);
        if let Some(home) = home {
            for folder in HEADERS {
                options.extend(["-I".into(), home.join(folder).into()]);
            }
        }
        Ok(Self {
            program,
            options,
            finish: &LINK,
        })
    }

    pub(super) fn version(&self) -> Result<String, String> {
        run(Command::new(&self.program).arg("--version"))
    }

    pub(super) fn compile(
        &self,
        source: &str,
        headers: &[(String, String)],
    ) -> Result<Vec<u8>, String> {
        let io = |error| format!("cannot use a temporary file: {error}");
        let folder = tempfile::tempdir().map_err(io)?;
        fs::write(folder.path().join("kernel.cce"), source).map_err(io)?;
        for (name, text) in headers {
            fs::write(folder.path().join(name), text).map_err(io)?;
        }
        run(Command::new(&self.program)
            .current_dir(&folder)
            .args(&self.options)
            .args(["kernel.cce", "-o", "kernel.o"]))?;
        run(Command::new(self.program.with_file_name(self.finish[0]))
            .current_dir(&folder)
            .args(&self.finish[1..]))?;
        fs::read(folder.path().join("kernel.bin")).map_err(io)
    }
}

/// Gives all that the program said, whether or not it failed.
fn run(command: &mut Command) -> Result<String, String> {
    let output = command
        .output()
        .map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.success() {
        true => Ok(said),
        false => Err(format!(
            "{:?} ended with {}\n{said}",
            command.get_program(),
            output.status
        )),
    }
}
