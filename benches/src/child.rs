//! Peers that run in a process of their own: `peers/peer.py` and `peers/candle`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const SCRIPT: &str = include_str!("../peers/peer.py");
const CANDLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/candle");

struct Peer {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

/// Prepares a case of the script, and gives a function that runs it, checks that its result is
/// `expected`, and gives its seconds. Gives `None`, and says why, if the peer is not installed.
pub fn python(
    case: &'static str,
    parameters: Value,
    expected: f64,
) -> Option<impl FnMut() -> Result<f64>> {
    let mut command =
        Command::new(std::env::var_os("ASCEND_BENCH_PYTHON").unwrap_or("python3".into()));
    command.args(["-c", SCRIPT]);
    let hint = "run `pip install numpy torch transformers`, or set ASCEND_BENCH_PYTHON to a Python that has them";
    runner(command, hint.into(), case, parameters, expected)
}

/// As [`python`], for a case of candle's.
pub fn candle(
    case: &'static str,
    parameters: Value,
    expected: f64,
) -> Option<impl FnMut() -> Result<f64>> {
    let built = format!("{CANDLE}/target/release/candle-peer");
    let command = Command::new(std::env::var_os("ASCEND_BENCH_CANDLE").unwrap_or(built.into()));
    let hint = format!(
        "run `cargo build --release` in {CANDLE}, or set ASCEND_BENCH_CANDLE to that program"
    );
    runner(command, hint, case, parameters, expected)
}

fn runner(
    command: Command,
    hint: String,
    case: &'static str,
    parameters: Value,
    expected: f64,
) -> Option<impl FnMut() -> Result<f64>> {
    let Some(mut peer) = Peer::start(command, case, &parameters) else {
        eprintln!("no peer for {case}: {hint}");
        return None;
    };
    Some(move || {
        writeln!(peer.child.stdin.as_ref().context("the peer has no input")?)?;
        let answer = peer.answers.next().context("the peer has ended")??;
        let (seconds, result): (f64, f64) = serde_json::from_str(&answer)?;
        ensure!(
            result == expected,
            "{case} gave {result}, and not {expected}"
        );
        // OpenMP and OpenBLAS keep a core spinning after a call, which would count against our turn.
        std::thread::sleep(std::time::Duration::from_millis(200));
        Ok(seconds)
    })
}

impl Peer {
    fn start(mut command: Command, case: &str, parameters: &Value) -> Option<Self> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let mut child = command
            .args([case, &parameters.to_string()])
            .env("OMP_NUM_THREADS", threads.to_string())
            // The peer's allocator keeps freed memory, as our pool does.
            .env("MALLOC_MMAP_MAX_", "0")
            .env("MALLOC_TRIM_THRESHOLD_", u32::MAX.to_string())
            // OpenBLAS picks its best kernels by itself.
            .env_remove("OPENBLAS_CORETYPE")
            .env_remove("OPENBLAS_L2_SIZE")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        let answers = BufReader::new(child.stdout.take()?).lines();
        let mut peer = Self { child, answers };
        peer.answers.next()?.ok().map(|_ready| peer)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it. How it ends no longer matters.
        let _ = self.child.wait();
    }
}
