//! Continues a text with a language model, on an NPU or on the mock.

#![forbid(unsafe_code)]

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend::{DType, MockBuilder};
use ascend_models::llama::{Config, EMBEDDING, Llama, Session};
use ascend_models::{
    Checkpoint, DEFAULT_MODEL, Sampler, TextStream, Tokenizer, Weights, chat_prompt, exit_code,
    note, print,
};
use clap::{Parser, ValueEnum};

/// Continues a text with a Llama-type model.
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
    /// The type to compute in [default: the checkpoint's, or f16 if the chip lacks that]
    #[arg(long)]
    dtype: Option<Precision>,
    /// Draw each token by chance, with the logits divided by this; 0 takes the likeliest [default: 0, or 1 with --top-p]
    #[arg(long, allow_negative_numbers = true)]
    temperature: Option<f64>,
    /// Draw only from the likeliest tokens that together have this probability [default: 1]
    #[arg(long, allow_negative_numbers = true)]
    top_p: Option<f64>,
    /// The seed of the draws [default: a new one, shown on stderr]
    #[arg(long)]
    seed: Option<u64>,
    /// Run on a mock of this chip, such as 310P
    #[arg(long, value_name = "CHIP", value_parser = chip)]
    mock: Option<&'static Chip>,
}

/// The cache has room for this many new tokens from the start, so that memory stays flat.
const RESERVED_TOKENS: usize = 2048;

impl Options {
    fn sampler(&self) -> Result<Option<Sampler>> {
        let temperature = self.temperature.or(self.top_p.map(|_| 1.0));
        let Some(temperature) = temperature.filter(|&temperature| temperature != 0.0) else {
            return Ok(None);
        };
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let sampler = Sampler::new(temperature, self.top_p.unwrap_or(1.0), seed)?;
        note!("seed: {seed}");
        Ok(Some(sampler))
    }
}

fn chip(name: &str) -> Result<&'static Chip> {
    let models = || Chip::ALL.iter().map(|chip| chip.model());
    let fits = |chip: &&&Chip| chip.model().starts_with(&name.to_uppercase());
    match Chip::ALL.iter().filter(fits).collect::<Vec<_>>()[..] {
        [chip] => Ok(chip),
        _ => bail!(
            "it must be the start of just one of {}",
            models().collect::<Vec<_>>().join(", ")
        ),
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    F32,
    F16,
    Bf16,
}

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    ensure!(
        !options.prompt.is_empty(),
        "the prompt is empty: give --prompt some text"
    );
    let sampler = options.sampler()?;
    let device = match options.mock {
        Some(chip) => MockBuilder::new().chip(chip).build()?,
        None => Device::new(0)?,
    };
    let checkpoint = Checkpoint::open(&options.model)?;
    let config = Config::open(&checkpoint)?;
    let tokenizer = Tokenizer::open(&checkpoint)?;
    let prompt = match options.chat {
        true => tokenizer.encode(&chat_prompt(&checkpoint, &options.prompt)?, false)?,
        false => tokenizer.encode(&options.prompt, true)?,
    };
    config.check_prompt(&prompt, 0)?;

    let weights = Weights::open(&checkpoint)?;
    let stored = weights.dtype(EMBEDDING)?;
    let can_multiply = |dtype| ops::supports(&device, "aclnnMatmul", dtype);
    let dtype = match options.dtype {
        Some(Precision::F32) => DType::F32,
        Some(Precision::F16) => DType::F16,
        Some(Precision::Bf16) => DType::Bf16,
        None if can_multiply(stored) => stored,
        None => DType::F16,
    };
    ensure!(
        can_multiply(dtype),
        "{device} cannot multiply matrices of {dtype}: use --dtype f16"
    );
    let generate = match dtype {
        DType::F32 => generate::<f32>,
        DType::F16 => generate::<f16>,
        _ => generate::<bf16>,
    };
    generate(
        &device.stream()?,
        config,
        &weights,
        &prompt,
        options.tokens,
        sampler,
        tokenizer.stream(&prompt)?,
    )
}

fn generate<T: AnyFloat>(
    stream: &Stream,
    config: Config,
    weights: &Weights,
    prompt: &[u32],
    wanted: usize,
    mut sampler: Option<Sampler>,
    mut text: TextStream<'_>,
) -> Result<()> {
    note!("device: {}, computing in {}", stream.device(), T::DTYPE);
    let model = Llama::<T>::load(stream, config.clone(), weights)?;
    let mut session = Session::new(&model, stream)?;
    session.reserve(prompt.len() + wanted.min(RESERVED_TOKENS))?;

    // The last token is never fed back, so it needs no place in the context.
    let room = config.context - prompt.len() + 1;
    let (mut input, mut seconds, mut has_ended) = (prompt.to_vec(), Vec::new(), false);
    while !has_ended && seconds.len() < wanted.min(room) {
        let start = Instant::now();
        let token = match &mut sampler {
            Some(sampler) => session.sample(&input, sampler)?,
            None => session.likeliest(&input)?,
        };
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

fn report(phase: &str, tokens: usize, seconds: f64) {
    if tokens > 0 {
        note!(
            "{phase}: {tokens} tokens, {:.1} tokens/s",
            tokens as f64 / seconds
        );
    }
}
