//! Peers that run in a process of their own: `peers/peer.py` and `peers/candle`.
//!
//! A peer answers each line with a line of JSON. `[case, parameters]` prepares a case, and the answer
//! is whether the peer has it. An empty line runs that case, and the answer is `[seconds, result]`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const SCRIPT: &str = include_str!("../peers/peer.py");
const CANDLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/candle");

/// Prepares a case of the script, and gives a function that runs it, checks that its result is
/// `expected`, and gives its seconds. Gives `None`, and says why, if the peer is not installed.
pub fn python(
    case: &'static str,
    parameters: Value,
    expected: f64,
) -> Option<impl FnMut() -> Result<f64>> {
    runner(Peer::python(), case, parameters, expected)
}

/// As [`python`], for a case of candle's.
pub fn candle(
    case: &'static str,
    parameters: Value,
    expected: f64,
) -> Option<impl FnMut() -> Result<f64>> {
    runner(Peer::candle(), case, parameters, expected)
}

fn runner(
    mut peer: Peer,
    case: &'static str,
    parameters: Value,
    expected: f64,
) -> Option<impl FnMut() -> Result<f64>> {
    peer.prepare(case, &parameters).then_some(move || {
        let (seconds, result) = peer.run()?;
        ensure!(
            result.as_f64() == Some(expected),
            "{case} gave {result}, and not {expected}"
        );
        Ok(seconds)
    })
}

pub struct Peer {
    /// `None` once the peer has proved not to be installed.
    process: Option<Process>,
    /// How to install it, until that has been said.
    hint: Option<String>,
}

impl Peer {
    pub fn python() -> Self {
        let mut command =
            Command::new(std::env::var_os("ASCEND_BENCH_PYTHON").unwrap_or("python3".into()));
        command.args(["-c", SCRIPT]);
        let hint = "run `pip install numpy torch transformers`, or set ASCEND_BENCH_PYTHON to a Python that has them";
        Self {
            process: Process::start(command),
            hint: Some(hint.into()),
        }
    }

    pub fn candle() -> Self {
        let built = format!("{CANDLE}/target/release/candle-peer");
        let command = Command::new(std::env::var_os("ASCEND_BENCH_CANDLE").unwrap_or(built.into()));
        let hint = format!(
            "run `cargo build --release` in {CANDLE}, or set ASCEND_BENCH_CANDLE to that program"
        );
        Self {
            process: Process::start(command),
            hint: Some(hint),
        }
    }

    /// Whether it has answered so far.
    pub fn is_installed(&self) -> bool {
        self.process.is_some()
    }

    /// Makes this the case to run, and says whether the peer has it.
    pub fn prepare(&mut self, case: &str, parameters: &Value) -> bool {
        let request = json!([case, parameters]).to_string();
        if let Some(Ok(has)) = self.process.as_mut().map(|process| process.ask(&request)) {
            return has == true;
        }
        self.process = None;
        if let Some(hint) = self.hint.take() {
            eprintln!("no peer for {case}: {hint}");
        }
        false
    }

    /// Runs the case, and gives its seconds and its result.
    pub fn run(&mut self) -> Result<(f64, Value)> {
        let process = self.process.as_mut().context("the peer has ended")?;
        Ok(serde_json::from_value(process.ask("")?)?)
    }
}

struct Process {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Process {
    fn start(mut command: Command) -> Option<Self> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let mut child = command
            .env("OMP_NUM_THREADS", threads.to_string())
            // Two threads of OpenMP that wake on one core spin for each other, for milliseconds a call.
            .env("OMP_PROC_BIND", "true")
            .env("RAYON_NUM_THREADS", threads.to_string())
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
        Some(Self { child, answers })
    }

    fn ask(&mut self, request: &str) -> Result<Value> {
        /// Longer than OpenMP and OpenBLAS keep a core spinning after a call.
        const SPIN: Duration = Duration::from_millis(250);
        let mut input = self.child.stdin.as_ref().context("the peer has no input")?;
        writeln!(input, "{request}")?;
        let answer = self.answers.next().context("the peer has ended")??;
        // Their spinning would count against the next side's turn.
        let start = Instant::now();
        while self.is_asleep() != Some(true) && start.elapsed() < SPIN {
            std::thread::sleep(Duration::from_micros(500));
        }
        Ok(answer.parse()?)
    }

    /// Whether none of its threads runs, if the system tells.
    fn is_asleep(&self) -> Option<bool> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id())).ok()?;
        let mut states = threads
            .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("stat")).ok());
        Some(!states.any(|state| state.contains(") R ")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it. How it ends no longer matters.
        let _ = self.child.wait();
    }
}
