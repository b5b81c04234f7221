//! What a user waits for, in a new project that depends on this checkout.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;

use crate::Row;
use crate::measure::{Measurement, Unit, compare, median};
use crate::process::children_cpu_seconds;

pub const ROWS: &[Row] = &[
    Row {
        name: "build_release",
        target: 1.0,
        measure: || Ok(Measurement::beside_budget(waits()?.build, 90.0, SECONDS)),
    },
    Row {
        name: "rebuild_debug",
        target: 1.0,
        measure: || Ok(Measurement::beside_budget(waits()?.rebuild, 3.0, SECONDS)),
    },
    Row {
        name: "ops_debug",
        target: 0.5,
        measure: || {
            Ok(Measurement {
                ours: waits()?.debug_run,
                peer: Some(waits()?.release_run),
                peer_name: "a release build",
                unit: Unit::Time,
            })
        },
    },
];

const SECONDS: Unit = Unit::Cost("s");
const PROGRAM: &str = include_str!("../project/main.rs");
/// The line of its kernel that is edited.
const KERNEL_LINE: &str = "a * x + y";
const TESTING_PAGE: &str = include_str!("../../book/src/testing.md");

/// In seconds.
struct Waits {
    build: f64,
    rebuild: f64,
    debug_run: f64,
    release_run: f64,
}

/// The rows share one project, since its builds take minutes.
fn waits() -> Result<&'static Waits> {
    static WAITS: OnceLock<Result<Waits>> = OnceLock::new();
    let waits = WAITS.get_or_init(measure).as_ref();
    waits.map_err(|error| anyhow!("{error:#}"))
}

fn measure() -> Result<Waits> {
    let project = Project::new()?;
    project.cargo(&["fetch"])?;
    let build = project.cargo(&["build", "--release"])?;
    project.cargo(&["build"])?;
    let (debug, release) = (|| project.run("debug"), || project.run("release"));
    let runs = compare(5, debug, "", Some(release))?;

    ensure!(PROGRAM.contains(KERNEL_LINE), "there is no kernel to edit");
    let mut rebuilds = Vec::new();
    for factor in 2..5 {
        let edited = PROGRAM.replace(KERNEL_LINE, &format!("a * x + {factor}.0 * y"));
        fs::write(project.0.path().join("src/main.rs"), edited)?;
        rebuilds.push(project.cargo(&["build"])?);
    }
    Ok(Waits {
        build,
        rebuild: median(&mut rebuilds),
        debug_run: runs.ours,
        release_run: runs.peer.context("the release build did not run")?,
    })
}

struct Project(TempDir);

impl Project {
    fn new() -> Result<Self> {
        let (folder, checkout) = (
            TempDir::new()?,
            Path::new(env!("CARGO_MANIFEST_DIR")).join(".."),
        );
        let mut blocks = TESTING_PAGE.split("```");
        let profile = blocks.find_map(|block| block.strip_prefix("toml\n"));
        let manifest = format!(
            "[package]\nname = \"project\"\nedition = \"2024\"\n\n[workspace]\n\n\
             [dependencies]\nascend.path = {}\n\n{}",
            serde_json::to_string(&checkout.join("crates/ascend"))?,
            profile.context("the book gives no profile")?,
        );
        let path = |name| folder.path().join(name);
        fs::create_dir(path("src"))?;
        fs::write(path("Cargo.toml"), manifest)?;
        fs::write(path("src/main.rs"), PROGRAM)?;
        fs::copy(checkout.join("Cargo.lock"), path("Cargo.lock"))?;
        Ok(Self(folder))
    }

    /// Gives the seconds that it takes, with none of the settings that could make a build shorter.
    fn cargo(&self, arguments: &[&str]) -> Result<f64> {
        let mut cargo = Command::new(env!("CARGO"));
        for (name, _) in std::env::vars_os() {
            let settings = ["CARGO_PROFILE_", "CARGO_BUILD_", "CARGO_INCR", "RUSTFLAGS"];
            let text = name.to_string_lossy();
            if settings.iter().any(|start| text.starts_with(start)) {
                cargo.env_remove(name);
            }
        }
        cargo.env("RUSTC_WRAPPER", "");
        cargo.env("CARGO_TARGET_DIR", self.0.path().join("target"));
        cargo.args(arguments).arg("--quiet").current_dir(&self.0);

        let (start, cpu) = (Instant::now(), children_cpu_seconds());
        let status = cargo.status()?;
        let (seconds, cpu) = (start.elapsed().as_secs_f64(), children_cpu_seconds() - cpu);
        let command = arguments.join(" ");
        ensure!(status.success(), "`cargo {command}` ended with {status}");
        eprintln!("cargo {command}: {seconds:.1} s, with {cpu:.1} s of CPU time");
        Ok(seconds)
    }

    /// The seconds that the program reports for its operators.
    fn run(&self, profile: &str) -> Result<f64> {
        let program = self.0.path().join("target").join(profile).join("project");
        let output = Command::new(program).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "the {profile} build failed to run");
        Ok(String::from_utf8(output.stdout)?.trim().parse()?)
    }
}
