//! A model's shape, from its `config.json`.

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::rotary::{MAX_HEAD_DIM, Rotary, Scaling};
use crate::Checkpoint;
use crate::checkpoint::{read_json, reading};

/// What `config.json` and `generation_config.json` say.
#[derive(Clone, Debug)]
pub struct Config {
    /// The number of different tokens.
    pub vocabulary: usize,
    /// The most tokens that a prompt and its continuation may have together.
    pub context: usize,
    /// The tokens that end a text.
    pub end_tokens: Vec<u32>,
    pub(super) layers: usize,
    pub(super) hidden: usize,
    pub(super) intermediate: usize,
    pub(super) query_heads: usize,
    pub(super) kv_heads: usize,
    pub(super) head_dim: usize,
    pub(super) epsilon: f64,
    pub(super) rotary: Rotary,
    pub(super) tied_head: bool,
    pub(super) qkv_bias: bool,
    pub(super) output_bias: bool,
    pub(super) mlp_bias: bool,
}

impl Config {
    /// Reads both files. A setting that the model code does not have is refused by its name.
    pub fn open(checkpoint: &Checkpoint) -> Result<Self> {
        let path = checkpoint.file("config.json")?;
        let fields = Fields(read_json(&path)?);
        let mut config = reading(&path, || Self::new(&fields))?;
        if let Some(path) = checkpoint.find("generation_config.json")? {
            let fields = Fields(read_json(&path)?);
            config.end_tokens =
                reading(&path, || fields.end_tokens())?.unwrap_or(config.end_tokens);
        }
        Ok(config)
    }

    /// Fails unless the model can continue these tokens.
    pub fn check_prompt(&self, tokens: &[u32], before: usize) -> Result<()> {
        let (
            count,
            Self {
                context,
                vocabulary,
                ..
            },
        ) = (before + tokens.len(), self);
        ensure!(
            !tokens.is_empty(),
            "the prompt is empty: there is nothing to continue"
        );
        ensure!(
            count <= *context,
            "the prompt has {count} tokens, but the model's context holds {context}; shorten it"
        );
        if let Some(token) = tokens.iter().find(|&&token| token as usize >= *vocabulary) {
            bail!(
                "the prompt has token {token}, but vocab_size is {vocabulary}: tokenizer.json does not fit config.json"
            );
        }
        Ok(())
    }

    /// The defaults are those of `transformers`.
    fn new(fields: &Fields) -> Result<Self> {
        let model_type: String = fields.need("model_type")?;
        let attention_bias = fields.flag("attention_bias")?;
        let (qkv_bias, output_bias, mlp_bias, has_window) = match model_type.as_str() {
            "llama" => (
                attention_bias,
                attention_bias,
                fields.flag("mlp_bias")?,
                false,
            ),
            "mistral" => (false, false, false, true),
            "qwen2" => (true, false, false, fields.flag("use_sliding_window")?),
            other => bail!(
                "model_type {other:?} is not supported; \"llama\", \"mistral\" and \"qwen2\" are"
            ),
        };
        fields.allow_only("hidden_act", &["silu".into(), "swish".into()])?;
        fields.allow_only("rope_interleaved", &[false.into()])?;
        fields.allow_only("quantization_config", &[])?;

        let (hidden, query_heads) = (
            fields.size("hidden_size", None)?,
            fields.size("num_attention_heads", None)?,
        );
        let kv_heads = fields.size("num_key_value_heads", Some(query_heads))?;
        ensure!(
            query_heads.is_multiple_of(kv_heads),
            "num_attention_heads is {query_heads}, but must be a multiple of num_key_value_heads, {kv_heads}"
        );
        let head_dim = fields.size("head_dim", Some(hidden / query_heads))?;
        ensure!(
            head_dim.is_multiple_of(2) && head_dim <= MAX_HEAD_DIM,
            "head_dim is {head_dim}, but must be even, and at most {MAX_HEAD_DIM}"
        );
        let mut context = fields.size("max_position_embeddings", Some(2048))?;
        // Within one window, sliding attention is full attention.
        if has_window && fields.0.get("sliding_window") != Some(&Value::Null) {
            context = context.min(fields.size("sliding_window", Some(4096))?);
        }
        Ok(Self {
            vocabulary: fields.size("vocab_size", None)?,
            context,
            end_tokens: fields.end_tokens()?.unwrap_or_default(),
            layers: fields.size("num_hidden_layers", None)?,
            hidden,
            intermediate: fields.size("intermediate_size", None)?,
            query_heads,
            kv_heads,
            head_dim,
            epsilon: fields.positive("rms_norm_eps", Some(1e-6))?,
            rotary: fields.rotary()?,
            tied_head: fields.flag("tie_word_embeddings")?,
            qkv_bias,
            output_bias,
            mlp_bias,
        })
    }
}

/// A JSON object, whose errors name the field. A null counts as absent.
struct Fields(Map<String, Value>);

impl Fields {
    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let value = self.0.get(name).filter(|value| !value.is_null());
        value
            .map(T::deserialize)
            .transpose()
            .with_context(|| format!("{name} is wrong"))
    }

    fn need<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.or(name, None)
    }

    fn or<T: DeserializeOwned>(&self, name: &str, default: Option<T>) -> Result<T> {
        self.get(name)?
            .or(default)
            .with_context(|| format!("{name} is missing"))
    }

    fn flag(&self, name: &str) -> Result<bool> {
        self.or(name, Some(false))
    }

    /// With this limit, no product of two sizes overflows.
    fn size(&self, name: &str, default: Option<usize>) -> Result<usize> {
        const MAX: usize = 1 << 30;
        let size = self.or(name, default)?;
        ensure!(
            (1..=MAX).contains(&size),
            "{name} is {size}, but must be from 1 to {MAX}"
        );
        Ok(size)
    }

    fn positive(&self, name: &str, default: Option<f64>) -> Result<f64> {
        let value = self.or(name, default)?;
        ensure!(value > 0.0, "{name} is {value}, but must be more than 0");
        Ok(value)
    }

    fn allow_only(&self, name: &str, allowed: &[Value]) -> Result<()> {
        match self.get::<Value>(name)? {
            Some(value) if !allowed.contains(&value) => bail!("{name} {value} is not supported"),
            _ => Ok(()),
        }
    }

    fn end_tokens(&self) -> Result<Option<Vec<u32>>> {
        const NAME: &str = "eos_token_id";
        match self.0.get(NAME) {
            Some(Value::Array(_)) => self.get(NAME),
            _ => Ok(self.get(NAME)?.map(|token| vec![token])),
        }
    }

    /// Older files have `rope_theta` and `rope_scaling`; newer ones, `rope_parameters`.
    fn rotary(&self) -> Result<Rotary> {
        let older = self
            .get::<Map<_, _>>("rope_scaling")?
            .filter(|fields| !fields.is_empty());
        let rope = Self(older.or(self.get("rope_parameters")?).unwrap_or_default());
        for fields in [self, &rope] {
            fields.allow_only("partial_rotary_factor", &[1.into(), 1.0.into()])?;
        }
        let number = |name| rope.positive(name, None).map(|value| value as f32);
        let kind = rope.get::<String>("rope_type")?.or(rope.get("type")?);
        let scaling = match kind.as_deref().unwrap_or("default") {
            "default" => Scaling::None,
            "linear" => Scaling::Linear {
                factor: number("factor")?,
            },
            "llama3" => Scaling::Llama3 {
                factor: number("factor")?,
                low: number("low_freq_factor")?,
                high: number("high_freq_factor")?,
                trained_context: number("original_max_position_embeddings")?,
            },
            other => bail!(
                "rope_type {other:?} is not supported; \"default\", \"linear\" and \"llama3\" are"
            ),
        };
        let theta =
            rope.positive("rope_theta", Some(self.positive("rope_theta", Some(1e4))?))? as f32;
        Ok(Rotary { theta, scaling })
    }
}
