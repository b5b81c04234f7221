//! A model's settings, as `transformers` and `sentence-transformers` save them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::Checkpoint;
use crate::checkpoint::{read_json, reading};

/// The sizes of a model.
#[derive(Clone, Debug)]
pub struct Config {
    pub(super) vocabulary: usize,
    pub(super) hidden: usize,
    pub(super) intermediate: usize,
    pub(super) layers: usize,
    pub(super) heads: usize,
    pub(super) positions: usize,
    pub(super) token_types: usize,
    pub(super) epsilon: f64,
    /// The most tokens of a sentence that the model was trained for.
    longest: usize,
}

#[derive(Deserialize)]
struct SentenceSettings {
    max_seq_length: Option<NonZeroUsize>,
}

#[derive(Deserialize)]
struct Module {
    r#type: String,
}

impl Config {
    /// Reads `config.json`, and the files of `sentence-transformers` if they are there. A setting
    /// that the model code does not have is refused by its name.
    pub fn open(checkpoint: &Checkpoint) -> Result<Self> {
        let path = checkpoint.file("config.json")?;
        let fields = read_json(&path)?;
        let mut config = reading(&path, || Self::new(&fields))?;
        if let Some(path) = checkpoint.find("sentence_bert_config.json")? {
            let longest = read_json::<SentenceSettings>(&path)?.max_seq_length;
            config.longest = longest
                .map_or(usize::MAX, usize::from)
                .min(config.positions);
        }
        if let Some(path) = checkpoint.find("modules.json")? {
            let modules: Vec<Module> = read_json(&path)?;
            reading(&path, || expect_plain_modules(&modules))?;
        }
        if let Some(path) = checkpoint.find("1_Pooling/config.json")? {
            let fields = read_json(&path)?;
            reading(&path, || expect_mean_pooling(&fields))?;
        }
        Ok(config)
    }

    fn new(fields: &Value) -> Result<Self> {
        let choices = [
            ("model_type", Value::from("bert")),
            ("hidden_act", "gelu".into()),
            ("position_embedding_type", "absolute".into()),
            ("is_decoder", false.into()),
        ];
        for (name, only) in choices {
            let value = &fields[name];
            ensure!(
                value.is_null() || *value == only,
                "{name} is {value}, but must be {only}"
            );
        }
        let size = |name| {
            let value = &fields[name];
            let size = NonZeroUsize::deserialize(value).ok().map(usize::from);
            size.with_context(|| format!("{name} is {value}, but must be a positive integer"))
        };
        let (hidden, heads) = (size("hidden_size")?, size("num_attention_heads")?);
        ensure!(
            hidden % heads == 0,
            "hidden_size is {hidden}, but must be a multiple of num_attention_heads, which is {heads}"
        );
        let epsilon = match &fields["layer_norm_eps"] {
            Value::Null => 1e-12,
            value => match value.as_f64() {
                Some(epsilon @ 0.0..) => epsilon,
                _ => bail!("layer_norm_eps is {value}, but must be a number of 0 or more"),
            },
        };
        let positions = size("max_position_embeddings")?;
        Ok(Self {
            vocabulary: size("vocab_size")?,
            hidden,
            intermediate: size("intermediate_size")?,
            layers: size("num_hidden_layers")?,
            heads,
            positions,
            token_types: size("type_vocab_size")?,
            epsilon,
            longest: positions,
        })
    }

    /// Fails unless the model can take a sentence of these tokens.
    pub fn check_sentence(&self, tokens: &[u32]) -> Result<()> {
        let (count, longest, vocabulary) = (tokens.len(), self.longest, self.vocabulary);
        ensure!(count > 0, "it has no tokens");
        ensure!(
            count <= longest,
            "it has {count} tokens, but the model takes {longest}; shorten or split it"
        );
        match tokens.iter().find(|&&token| token as usize >= vocabulary) {
            Some(token) => bail!(
                "it has token {token}, but vocab_size is {vocabulary}: the tokenizer is another model's"
            ),
            None => Ok(()),
        }
    }
}

fn expect_plain_modules(modules: &[Module]) -> Result<()> {
    for Module { r#type: name } in modules {
        let is_plain = [".Transformer", ".Pooling", ".Normalize"]
            .iter()
            .any(|end| name.ends_with(end));
        ensure!(
            is_plain,
            "it lists {name:?}, but only Transformer, Pooling and Normalize can be run"
        );
    }
    Ok(())
}

fn expect_mean_pooling(fields: &BTreeMap<String, Value>) -> Result<()> {
    for (name, value) in fields {
        let is_mean = match name.strip_prefix("pooling_mode") {
            Some("") => value == "mean",
            Some(mode) => value == &Value::from(mode == "_mean_tokens"),
            None => true,
        };
        ensure!(
            is_mean,
            "{name} is {value}, but the pooling must be the mean of the tokens"
        );
    }
    Ok(())
}
