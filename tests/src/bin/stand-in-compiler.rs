//! Stands in for `bisheng`, `ld.lld` or `llvm-objcopy`, by the name that it is run under. It takes
//! only the command lines of a device-only build, and makes a binary for the mock.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use ascend::mock::Chip;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const CORES: [(&str, &Chip); 7] = [
    ("dav-c100", Chip::ASCEND_910A),
    ("dav-m200", Chip::ASCEND_310P),
    ("dav-m300", Chip::ASCEND_310B),
    ("dav-c220-vec", Chip::ASCEND_910B1),
    ("dav-c220-cube", Chip::ASCEND_910B1),
    ("dav-c310-cube", Chip::ASCEND_950),
    ("dav-c310-vec", Chip::ASCEND_950),
];
/// The unit of an object for the AI CPU, and of any other.
const KINDS: [&str; 2] = ["aicpu", "aicore"];

/// The object begins with its kind, and so cannot be loaded until it is finished.
fn compile(
    (core, chip): (&str, &Chip),
    auto_sync: bool,
    kind: &str,
    name: &str,
    object: &str,
) -> Result {
    if let Some(folder) = env::var_os("STAND_IN_RUNS") {
        fs::write(
            Path::new(&folder).join(std::process::id().to_string()),
            core,
        )?;
    }
    let mut headers = Vec::new();
    for file in fs::read_dir(".")? {
        let name = file?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".h") {
            headers.push((name.clone(), fs::read_to_string(name)?));
        }
    }
    let (source, headers) = (&fs::read_to_string(name)?, &headers);
    let binary = ascend_sys::mock::Unit {
        name,
        source,
        headers,
        auto_sync,
    }
    .compile(chip)?;
    Ok(fs::write(object, [kind.as_bytes(), &binary].concat())?)
}

fn finish(kind: &str, object: &str, binary: &str) -> Result {
    let object = fs::read(object)?;
    let code = object
        .strip_prefix(kind.as_bytes())
        .ok_or("not such an object")?;
    Ok(fs::write(binary, code)?)
}

#[rustfmt::skip]
fn main() -> Result {
    let words: Vec<_> = env::args().collect();
    let mut words: Vec<_> = words.iter().map(String::as_str).collect();
    words[0] = words[0].rsplit('/').next().unwrap_or_default();
    let [ai_cpu, ai_core] = KINDS;
    match words[..] {
        ["bisheng", "--version"] => {
            println!("stand-in {}", env::var("STAND_IN_VERSION").unwrap_or_default());
            Ok(())
        }
        [
            "bisheng", "-c", "-x", "cce", "-O2", "-std=c++17", "--cce-aicore-only",
            sync @ ("--cce-auto-sync" | "--cce-auto-sync=off"),
            arch, ref includes @ .., source, "-o", object,
        ] if includes.chunks(2).all(|pair| matches!(pair, ["-I", _])) => {
            let is_it = |row: &&(&str, _)| arch.strip_prefix("--cce-aicore-arch=") == Some(row.0);
            let &core = CORES.iter().find(is_it).ok_or("unknown core")?;
            compile(core, !sync.ends_with("off"), ai_core, source, object)
        }
        ["bisheng", "-c", "-x", "aicpu", .., source, "-o", object] => {
            compile((ai_cpu, Chip::ASCEND_910B1), true, ai_cpu, source, object)
        }
        ["ld.lld", "-m", "aicorelinux", "-Ttext=0", "-static", object, "-o", binary] => {
            finish(ai_core, object, binary)
        }
        ["llvm-objcopy", "-O", "binary", "--only-section=.aicpu_binary", object, binary] => {
            finish(ai_cpu, object, binary)
        }
        _ => Err(format!("unknown command line: {words:?}").into()),
    }
}
