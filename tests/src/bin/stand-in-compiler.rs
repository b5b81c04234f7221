//! Stands in for `bisheng` or `ld.lld`, by the name that it is run under. It takes only the command
//! line of a device-only build, and makes a binary for the mock.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const CORES: [&str; 5] = [
    "dav-c100",
    "dav-m200",
    "dav-m300",
    "dav-c220-vec",
    "dav-c310-vec",
];
/// Begins an object, which so cannot be loaded unless it has been linked.
const OBJECT: &[u8] = b"object:";

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<_> = env::args().collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let is_core = |flag: &str| {
        flag.strip_prefix("--cce-aicore-arch=")
            .is_some_and(|core| CORES.contains(&core))
    };
    let is_linker = Path::new(words[0]).ends_with("ld.lld");
    match words[1..] {
        ["--version"] => println!(
            "stand-in {}",
            env::var("STAND_IN_VERSION").unwrap_or_default()
        ),
        [
            "-c",
            "-x",
            "cce",
            "-O2",
            "-std=c++17",
            "--cce-aicore-only",
            "--cce-auto-sync",
            core,
            ref includes @ ..,
            source,
            "-o",
            object,
        ] if !is_linker
            && is_core(core)
            && includes.chunks(2).all(|pair| matches!(pair, ["-I", _])) =>
        {
            if let Some(folder) = env::var_os("STAND_IN_RUNS") {
                fs::write(
                    Path::new(&folder).join(std::process::id().to_string()),
                    core,
                )?;
            }
            let binary = ascend_sys::mock::compile(source, &fs::read_to_string(source)?)?;
            fs::write(object, [OBJECT, &binary].concat())?;
        }
        [
            "-m",
            "aicorelinux",
            "-Ttext=0",
            "-static",
            object,
            "-o",
            binary,
        ] if is_linker => {
            fs::write(
                binary,
                fs::read(object)?
                    .strip_prefix(OBJECT)
                    .ok_or("not an object")?,
            )?;
        }
        _ => return Err(format!("unknown command line: {words:?}").into()),
    }
    Ok(())
}
