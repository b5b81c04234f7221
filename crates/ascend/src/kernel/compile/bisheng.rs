//! The vendor's compiler as a program.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ascend_sys::Api;

use super::Architecture;

const FOLDERS: [&str; 3] = [
    "bin",
    "tools/bisheng_compiler/bin",
    "compiler/ccec_compiler/bin",
];
const FLAGS: [&str; 7] = [
    "-c",
    "-x",
    "cce",
    "-O2",
    "-std=c++17",
    "--cce-aicore-only",
    "--cce-auto-sync",
];
/// The folders that `aclrtc` searches.
const HEADERS: [&str; 4] = [
    "include",
    "compiler/tikcpp/tikcfw",
    "compiler/tikcpp/tikcfw/interface",
    "compiler/tikcpp/tikcfw/impl",
];
const LINK: [&str; 7] = [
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
}

impl Bisheng {
    /// Looks in CANN's installation, and then along `PATH`.
    pub(super) fn find(api: &Api, architecture: Architecture) -> Result<Self, String> {
        let home = api.home().and_then(|home| std::path::absolute(home).ok());
        let path = env::var_os("PATH").unwrap_or_default();
        let installed = home
            .iter()
            .flat_map(|home| FOLDERS.map(|folder| home.join(folder)));
        let folders: Vec<_> = installed
            .chain(env::split_paths(&path).filter(|folder| folder.is_absolute()))
            .collect();
        let program = folders
            .iter()
            .map(|folder| folder.join("bisheng"))
            .find(|file| file.is_file());
        let program = program.ok_or_else(|| format!("there is no `bisheng` in {folders:?}"))?;
        let mut options = Vec::from(FLAGS.map(OsString::from));
        options.push(format!("--cce-aicore-arch={}", architecture.core).into());
        if let Some(home) = home {
            for folder in HEADERS {
                options.extend(["-I".into(), home.join(folder).into()]);
            }
        }
        Ok(Self { program, options })
    }

    pub(super) fn version(&self) -> Result<String, String> {
        run(Command::new(&self.program).arg("--version"))
    }

    pub(super) fn compile(&self, source: &str) -> Result<Vec<u8>, String> {
        let io = |error| format!("cannot use a temporary file: {error}");
        let folder = tempfile::tempdir().map_err(io)?;
        fs::write(folder.path().join("kernel.cce"), source).map_err(io)?;
        run(Command::new(&self.program)
            .current_dir(&folder)
            .args(&self.options)
            .args(["kernel.cce", "-o", "kernel.o"]))?;
        run(Command::new(self.program.with_file_name("ld.lld"))
            .current_dir(&folder)
            .args(LINK))?;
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
