//! Continues a text with a language model, on an NPU or on the mock.

#![forbid(unsafe_code)]

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use ascend::DType;
use ascend::prelude::*;
use ascend_models::llama::{Config, EMBEDDING, Llama, Session};
use ascend_models::{Checkpoint, DEFAULT_MODEL, TextStream, Tokenizer, Weights, chat_prompt};
use clap::{Parser, ValueEnum};

/// Continues a text with a Llama-type model, always taking the likeliest token.
///
/// Only the continuation goes to stdout.
#[derive(Parser)]
#[command(name = "generate")]
struct Options {
    /// The text to continue
    #[arg(long, allow_hyphen_values = true)]
    prompt: String,
    /// The most tokens to generate
    #[arg(long, default_value_t = 64)]
    tokens: usize,
    /// A folder, or a model's name on the Hugging Face Hub
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// Wrap the prompt in the model's chat template, as a user's message
    #[arg(long)]
    chat: bool,
    /// The type to compute in [default: the checkpoint's]
    #[arg(long)]
    dtype: Option<Precision>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F32,
    F16,
    Bf16,
}

/// As `eprintln!`, which would panic if stderr is closed.
macro_rules! note {
    ($($message:tt)*) => {
        drop(writeln!(io::stderr(), $($message)*))
    };
}

fn main() -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match run(&Options::parse()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            note!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(options: &Options) -> Result<()> {
    ensure!(
        !options.prompt.is_empty(),
        "the prompt is empty: give --prompt some text"
    );
    let device = Device::new(0)?;
    let checkpoint = Checkpoint::open(&options.model)?;
    let config = Config::open(&checkpoint)?;
    let tokenizer = Tokenizer::open(&checkpoint)?;
    let prompt = match options.chat {
        true => tokenizer.encode(&chat_prompt(&checkpoint, &options.prompt)?, false)?,
        false => tokenizer.encode(&options.prompt, true)?,
    };
    config.check_prompt(&prompt, 0)?;

    let weights = Weights::open(&checkpoint)?;
    let generate = match (options.dtype, weights.dtype(EMBEDDING)?) {
        (Some(Precision::F32), _) | (None, DType::F32) => generate::<f32>,
        (Some(Precision::F16), _) | (None, DType::F16) => generate::<f16>,
        _ => generate::<bf16>,
    };
    generate(
        &device.stream()?,
        config,
        &weights,
        &prompt,
        options.tokens,
        tokenizer.stream(&prompt)?,
    )
}

fn generate<T: AnyFloat>(
    stream: &Stream,
    config: Config,
    weights: &Weights,
    prompt: &[u32],
    wanted: usize,
    mut text: TextStream<'_>,
) -> Result<()> {
    note!("device: {}, computing in {}", stream.device(), T::DTYPE);
    let model = Llama::<T>::load(stream, config.clone(), weights)?;
    let mut session = Session::new(&model, stream)?;

    // The last token is never fed back, so it needs no place in the context.
    let room = config.context - prompt.len() + 1;
    let (mut input, mut seconds, mut has_ended) = (prompt.to_vec(), Vec::new(), false);
    while !has_ended && seconds.len() < wanted.min(room) {
        let start = Instant::now();
        let token = session.likeliest(&input)?;
        seconds.push(start.elapsed().as_secs_f64());
        has_ended = config.end_tokens.contains(&token);
        if !has_ended {
            print(&text.push(token)?)?;
        }
        input = vec![token];
    }
    print(&text.finish()?)?;

    if io::stdout().is_terminal() {
        print("\n")?;
    } else {
        note!("");
    }
    if !has_ended && wanted > room {
        note!(
            "stopped: the model's context of {} tokens is full",
            config.context
        );
    }
    if let Some((first, rest)) = seconds.split_first() {
        report("prompt", prompt.len(), *first);
        report("decode", rest.len(), rest.iter().sum());
    }
    Ok(())
}

fn print(text: &str) -> Result<()> {
    let mut out = io::stdout();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .context("cannot write to stdout")
}

fn report(phase: &str, tokens: usize, seconds: f64) {
    if tokens > 0 {
        note!(
            "{phase}: {tokens} tokens, {:.1} tokens/s",
            tokens as f64 / seconds
        );
    }
}
