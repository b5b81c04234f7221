//! A checkpoint's chat template.

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, context};
use serde_json::Value;

use crate::Checkpoint;
use crate::checkpoint::{read_json, read_text, reading};

const CONFIG: &str = "tokenizer_config.json";
const TEMPLATE: &str = "chat_template.jinja";
/// The steps after which a template counts as endless. Real ones take a few hundred.
const FUEL: u64 = 1_000_000;

/// The prompt that asks the model to answer a user's `message`. It has all its special tokens.
pub fn chat_prompt(checkpoint: &Checkpoint, message: &str) -> Result<String> {
    let config_path = checkpoint.file(CONFIG)?;
    let config: Value = read_json(&config_path)?;
    let render = |template: &str| Ok(render(template, &config, message)?);

    let inline = match &config["chat_template"] {
        Value::Array(named) => named
            .iter()
            .find(|one| one["name"] == "default")
            .and_then(|one| one["template"].as_str()),
        single => single.as_str(),
    };
    if let (None, Some(template)) = (checkpoint.at_hand(TEMPLATE), inline) {
        return reading(&config_path, || render(template));
    }
    let missing = || {
        format!(
            "{checkpoint} has no chat template, in {CONFIG} or {TEMPLATE}; give it a plain prompt"
        )
    };
    read_text(&checkpoint.find(TEMPLATE)?.with_context(missing)?, render)
}

/// Renders with the settings and the names that `transformers` gives to templates.
fn render(template: &str, config: &Value, message: &str) -> Result<String, Error> {
    let mut jinja = Environment::new();
    jinja.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    jinja.set_fuel(Some(FUEL));
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("raise_exception", |why: String| {
        Err::<(), _>(Error::new(ErrorKind::InvalidOperation, why))
    });
    for name in ["bos_token", "eos_token", "pad_token", "unk_token"] {
        if let Some(token) = config[name].as_str().or(config[name]["content"].as_str()) {
            jinja.add_global(name, token);
        }
    }
    let messages = vec![context!(role => "user", content => message)];
    jinja.render_str(
        template,
        context!(messages, add_generation_prompt => true, tools => (), documents => ()),
    )
}
