//! Turns sentences into embeddings, on an NPU or on the mock.

#![forbid(unsafe_code)]

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ascend::prelude::*;
use ascend_models::bert::{Bert, Config};
use ascend_models::{Checkpoint, DEFAULT_ENCODER, Tokenizer, Weights, exit_code, note, print};
use clap::Parser;

/// More sentences run as several batches, so that memory does not grow with their number.
const BATCH: usize = 64;

/// Prints the embedding of each sentence, of length 1, as one JSON array a line.
#[derive(Parser)]
#[command(name = "embed")]
struct Options {
    /// The sentences; put `--` before them if one starts with a hyphen
    #[arg(required = true)]
    sentences: Vec<String>,
    /// A folder, or a model's name on the Hugging Face Hub
    #[arg(long, default_value = DEFAULT_ENCODER)]
    model: String,
}

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    let numbered = (1..).zip(&options.sentences);
    for (number, text) in numbered.clone() {
        ensure!(
            !text.trim().is_empty(),
            "sentence {number} is empty: give it some text"
        );
    }
    let stream = Device::new(0)?.stream()?;
    let checkpoint = Checkpoint::open(&options.model)?;
    let (config, tokenizer) = (Config::open(&checkpoint)?, Tokenizer::open(&checkpoint)?);
    let mut sentences = Vec::new();
    for (number, text) in numbered {
        let tokens = tokenizer.encode(text, true)?;
        config
            .check_sentence(&tokens)
            .with_context(|| format!("cannot embed sentence {number}"))?;
        sentences.push(tokens);
    }

    let weights = Weights::open(&checkpoint)?;
    note!("device: {}", stream.device());
    let model = Bert::load(&stream, config, &weights)?;
    for batch in sentences.chunks(BATCH) {
        for embedding in model.embed(&stream, batch)? {
            print(&(serde_json::to_string(&embedding)? + "\n"))?;
        }
    }
    Ok(())
}
