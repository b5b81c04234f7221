//! Continues a text with a model's likeliest tokens.

use anyhow::{Result, bail, ensure};
use ascend::prelude::*;
use ascend_models::llama::{Config, Llama, Session};
use ascend_models::{Checkpoint, Tokenizer, Weights, print};

const TOKENS: usize = 16;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, prompt] = &arguments[..] else {
        bail!("give two arguments: a model's name or folder, and a prompt in quotes");
    };
    let checkpoint = Checkpoint::open(name)?;
    let (config, tokenizer) = (Config::open(&checkpoint)?, Tokenizer::open(&checkpoint)?);

    let stream = Device::new(0)?.stream()?;
    let model = Llama::<f32>::load(&stream, config.clone(), &Weights::open(&checkpoint)?)?;
    let mut session = Session::new(&model, &stream)?;

    let mut input = tokenizer.encode(prompt, true)?;
    let mut text = tokenizer.stream(&input)?;
    for count in 0..TOKENS {
        let token = session.likeliest(&input)?;
        if config.end_tokens.contains(&token) {
            ensure!(
                count > 0,
                "the model takes this text as complete; give it the start of a sentence"
            );
            break;
        }
        print(&text.push(token)?)?;
        input = vec![token];
    }
    print(&(text.finish()? + "\n"))
}
