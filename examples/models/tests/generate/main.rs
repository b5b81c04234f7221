//! The language model against PyTorch, and the `generate` program as a user meets it.

mod embed;
mod files;
mod program;
mod reference;
mod sampling;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

/// What PyTorch computes in `f32` with one of the checkpoints from `data/make_tiny.py`.
#[derive(Deserialize)]
struct Case {
    model: String,
    prompt: String,
    tokens: Vec<u32>,
    text: String,
    /// The logits after the prompt and all of `tokens`.
    next_logits: Vec<f32>,
}

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(path)
}

fn cases() -> Vec<Case> {
    serde_json::from_slice(&fs::read(data("tiny/expected.json")).unwrap()).unwrap()
}

/// A copy of a tiny checkpoint, which a test may change.
struct Folder(TempDir);

impl Folder {
    fn new(model: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let own = data("tiny")
            .join(model)
            .read_dir()
            .unwrap()
            .map(|file| file.unwrap().path());
        for file in own.chain([data("tiny/tokenizer.json")]) {
            fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
        }
        Self(folder)
    }

    fn name(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Sets these fields of a JSON file, which need not exist.
    fn with(self, file: &str, fields: Value) -> Self {
        let text = fs::read(self.file(file)).unwrap_or("{}".into());
        let mut all: serde_json::Map<_, _> = serde_json::from_slice(&text).unwrap();
        all.extend(fields.as_object().unwrap().clone());
        fs::write(self.file(file), Value::from(all).to_string()).unwrap();
        self
    }

    fn generate(&self, prompt: &str, tokens: usize) -> Command {
        let mut command = generate(prompt, tokens);
        command.args(["--model", self.name()]);
        command
    }
}

fn generate(prompt: &str, tokens: usize) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_generate"));
    command.args([
        "--prompt",
        prompt,
        "--tokens",
        &tokens.to_string(),
        "--dtype",
        "f32",
    ]);
    command
}

/// The stdout and stderr of a run that ends with this code.
#[track_caller]
fn run(command: &mut Command, code: i32) -> (String, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(code), "{stderr}");
    (stdout, stderr)
}

#[track_caller]
fn assert_refused(command: &mut Command, parts: &[&str]) {
    let (stdout, stderr) = run(command, 1);
    assert_eq!(stdout, "");
    for part in parts {
        assert!(stderr.contains(part), "{part:?} is not in: {stderr}");
    }
}
