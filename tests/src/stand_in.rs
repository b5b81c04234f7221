//! A folder that looks like a CANN installation, with the mock inside.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// The files of CANN's that the SDK loads.
const LIBRARIES: [&str; 7] = [
    "libacl_rt.so",
    "libacl_mdl.so",
    "libnnopbase.so",
    "libopapi.so",
    "libhccl.so",
    "libacl_rtc.so",
    "libmsprofiler.so",
];

/// The shared library of `ascend-stand-in`, which cargo builds beside the running test or program.
fn library() -> io::Result<PathBuf> {
    let name = format!("{DLL_PREFIX}ascend_stand_in{DLL_SUFFIX}");
    let program = std::env::current_exe()?;
    let places = [
        program.with_file_name(&name),
        program.with_file_name("deps").join(&name),
    ];
    let found = places.into_iter().find(|place| place.exists());
    found
        .ok_or_else(|| io::Error::other(format!("no {name}: run `cargo build -p ascend-stand-in`")))
}

/// Adds the programs of CANN's toolkit to the installation at `home`. `compiler` is the path of
/// `stand-in-compiler`, which plays them all.
#[cfg(unix)]
pub fn install_toolkit(home: &Path, compiler: &Path) -> io::Result<()> {
    fs::create_dir(home.join("bin"))?;
    ["bisheng", "ld.lld", "llvm-objcopy"]
        .iter()
        .try_for_each(|name| std::os::unix::fs::symlink(compiler, home.join("bin").join(name)))
}

/// Makes `home` an installation, for `ASCEND_HOME_PATH`. Its libraries are all one file, so that they
/// share their state, as the vendor's do.
pub fn install(home: &Path) -> io::Result<()> {
    let folder = home.join("lib64");
    fs::create_dir_all(&folder)?;
    let first = folder.join(LIBRARIES[0]);
    fs::copy(library()?, &first)?;
    LIBRARIES[1..]
        .iter()
        .try_for_each(|name| fs::hard_link(&first, folder.join(name)))
}
