//! SmolLM2-135M in `bf16` and MiniLM in `f32`, beside transformers and beside the machine's limits.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use ascend::prelude::*;
use ascend_models::bert::{self, Bert};
use ascend_models::llama::{Config, Llama, Session};
use ascend_models::{Checkpoint, DEFAULT_ENCODER, DEFAULT_MODEL, Tokenizer, Weights};
use serde_json::json;

use crate::measure::{Measurement, Unit, compare};
use crate::process::{Job, alone, memory};
use crate::{Row, child};

pub const JOBS: &[Job] = &[("generate", generate)];

pub const ROWS: &[Row] = &[
    Row {
        name: "decode",
        target: 2.4,
        measure: || beside_transformers(SHORT, STEPS),
    },
    Row {
        name: "decode_limit",
        target: 0.8,
        measure: beside_memory,
    },
    Row {
        name: "prefill",
        target: 1.2,
        measure: || beside_transformers(LONG, 0),
    },
    Row {
        name: "embed",
        target: 1.5,
        measure: embed,
    },
    Row {
        name: "generate_memory",
        target: 1.0,
        measure: || {
            let [peak, weights] = alone("generate", LONG)?;
            Ok(Measurement::beside_budget(
                peak / weights,
                1.4,
                Unit::Cost("x weights"),
            ))
        },
    },
];

/// The prompt before the tokens that are decoded, and their number.
const SHORT: usize = 24;
const STEPS: usize = 64;
/// The prompt that is timed by itself.
const LONG: usize = 256;

/// The model, and a text that counts. The model carries that on by a wide margin, so every token has
/// one right value, however the sums are rounded.
struct Bench {
    stream: Stream,
    model: Llama<bf16>,
    weight_bytes: usize,
    text: Vec<u32>,
}

impl Bench {
    fn new() -> Result<Self> {
        let (stream, checkpoint) = (Device::mock()?.stream()?, Checkpoint::open(DEFAULT_MODEL)?);
        let weights = Weights::open(&checkpoint)?;
        let numbers: String = (1..100).map(|number| format!("{number}, ")).collect();
        Ok(Self {
            model: Llama::load(&stream, Config::open(&checkpoint)?, &weights)?,
            weight_bytes: weights.bytes(),
            text: Tokenizer::open(&checkpoint)?.encode(&numbers, false)?,
            stream,
        })
    }

    /// The seconds for a prompt of this length, or if there are `steps`, for that many tokens after it.
    fn run(&self, prompt: usize, steps: usize) -> Result<f64> {
        let mut start = Instant::now();
        let mut session = Session::new(&self.model, &self.stream)?;
        let mut tokens = vec![session.likeliest(&self.text[..prompt])?];
        if steps > 0 {
            start = Instant::now();
        }
        for step in 0..steps {
            tokens.push(session.likeliest(&tokens[step..])?);
        }
        let seconds = start.elapsed().as_secs_f64();
        ensure!(
            tokens == self.text[prompt..=prompt + steps],
            "the model gave other tokens: {tokens:?}"
        );
        Ok(seconds)
    }
}

/// The peak bytes of a process that continues a prompt of this length, and those of the weights.
fn generate(prompt: usize) -> Result<[f64; 2]> {
    let bench = Bench::new()?;
    bench.run(prompt, STEPS)?;
    Ok([memory("VmHWM:")?, bench.weight_bytes as f64])
}

fn beside_transformers(prompt: usize, steps: usize) -> Result<Measurement> {
    let bench = Bench::new()?;
    let parameters = json!({"name": DEFAULT_MODEL, "prompt": bench.text[..prompt], "steps": steps});
    let peer = child::python(
        "transformers_llama",
        parameters,
        bench.text[prompt + steps].into(),
    );
    let measured = compare(3, || bench.run(prompt, steps), "transformers", peer)?;
    Ok(measured.into_rate(if steps > 0 { steps } else { prompt } as f64, "tokens/s"))
}

fn beside_memory() -> Result<Measurement> {
    let bench = Bench::new()?;
    // Pinned memory has the same kind of pages as the weights.
    let mut memory = bench
        .stream
        .device()
        .pinned::<u64>(bench.weight_bytes / 8)?;
    memory.write()?.fill(1);
    let (words, threads) = (memory.read()?, std::thread::available_parallelism()?.get());
    let read = || {
        let start = Instant::now();
        std::thread::scope(|scope| {
            for share in words.chunks(words.len().div_ceil(threads)) {
                scope.spawn(move || {
                    (0..STEPS).for_each(|_| assert_eq!(sum(black_box(share)), share.len() as u64))
                });
            }
        });
        Ok(start.elapsed().as_secs_f64())
    };
    let measured = compare(
        3,
        || bench.run(SHORT, STEPS),
        "reading the weights",
        Some(read),
    )?;
    Ok(measured.into_rate(STEPS as f64, "tokens/s"))
}

/// Reads four runs side by side, since one alone does not use all of a core's bandwidth.
fn sum(words: &[u64]) -> u64 {
    let len = words.len() / 4;
    let [a, b, c, d] = std::array::from_fn(|run| &words[run * len..][..len]);
    let across = (0..len).map(|index| a[index] + b[index] + c[index] + d[index]);
    across.sum::<u64>() + words[4 * len..].iter().sum::<u64>()
}

/// Each two lines mean the same, and no others do. Their lengths differ as those of real text do.
const SENTENCES: &str = include_str!("sentences.txt");

fn embed() -> Result<Measurement> {
    let (stream, checkpoint) = (
        Device::mock()?.stream()?,
        Checkpoint::open(DEFAULT_ENCODER)?,
    );
    let (config, tokenizer) = (
        bert::Config::open(&checkpoint)?,
        Tokenizer::open(&checkpoint)?,
    );
    let model = Bert::load(&stream, config, &Weights::open(&checkpoint)?)?;
    let sentences = SENTENCES.lines().map(|line| tokenizer.encode(line, true));
    let sentences = sentences.collect::<Result<Vec<_>>>()?;

    let ours = || {
        let start = Instant::now();
        let all = model.embed(&stream, &sentences)?;
        let seconds = start.elapsed().as_secs_f64();
        for (index, own) in all.iter().enumerate() {
            let likeness =
                |other: usize| own.iter().zip(&all[other]).map(|(a, b)| a * b).sum::<f32>();
            let others = (0..all.len()).filter(|&other| other != index);
            let nearest = others.max_by(|&a, &b| likeness(a).total_cmp(&likeness(b)));
            ensure!(
                nearest == Some(index ^ 1),
                "sentence {index} is nearest to {nearest:?}"
            );
        }
        Ok(seconds)
    };
    let (parameters, count) = (
        json!({"name": DEFAULT_ENCODER, "sentences": sentences}),
        sentences.len() as f64,
    );
    let peer = child::python("transformers_bert", parameters, count);
    Ok(compare(7, ours, "transformers", peer)?.into_rate(count, "sentences/s"))
}
