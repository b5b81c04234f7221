//! Names what a photo shows, on an NPU or on the mock.

#![forbid(unsafe_code)]

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use ascend::prelude::*;
use ascend_models::{Checkpoint, Preprocessor, ResNet, exit_code};
use clap::Parser;

/// Prints the five likeliest classes of a photo, each after its probability.
#[derive(Parser)]
#[command(name = "classify")]
struct Options {
    /// A JPEG or PNG file
    photo: PathBuf,
    /// A folder, or a ResNet's name on the Hugging Face Hub
    #[arg(long, default_value = "microsoft/resnet-50")]
    model: String,
}

fn main() -> ExitCode {
    exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    let stream = &Device::new(0)?.stream()?;
    let checkpoint = Checkpoint::open(&options.model)?;
    let preprocessor = Preprocessor::open(&checkpoint)?;
    let (pixels, side) = (preprocessor.load(&options.photo)?, preprocessor.side());
    let model = ResNet::load(stream, &checkpoint)?;
    stream.synchronize()?;

    let start = Instant::now();
    let logits = model.logits(
        stream,
        &Tensor::from_slice(stream, &pixels, &[1, 3, side, side])?,
    )?;
    let chances = ops::softmax(stream, &logits, 1)?.to_vec(stream)?;
    ensure!(
        !chances.iter().any(|chance| chance.is_nan()),
        "the model computed NaN: its weights are damaged"
    );
    // A closed stderr is no reason to stop.
    let _ = writeln!(
        io::stderr(),
        "device: {}, {:.0?}",
        stream.device(),
        start.elapsed()
    );

    let mut classes: Vec<_> = chances.into_iter().zip(&model.labels).collect();
    classes.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (chance, label) in classes.into_iter().take(5) {
        let label = label.replace(char::is_control, " ");
        writeln!(io::stdout(), "{:5.1}%  {label}", 100.0 * chance)
            .context("cannot write to stdout")?;
    }
    Ok(())
}
