//! The model's weights, and their loading.

use anyhow::{Result, ensure};
use ascend::prelude::*;

use super::Config;
use super::layer::{Attention, FeedForward, Layer, Linear, Norm};
use super::rotary::Heads;
use crate::Weights;

/// The name of the embedding table. Its element type is the checkpoint's.
pub const EMBEDDING: &str = "model.embed_tokens.weight";
const HEAD: &str = "lm_head.weight";

/// A language model on a device, computing in `T`. A [`Session`](super::Session) runs it.
pub struct Llama<T> {
    pub(super) config: Config,
    /// `[vocabulary, hidden]`
    pub(super) embedding: Tensor<T>,
    pub(super) layers: Vec<Layer<T>>,
    pub(super) norm: Norm<T>,
    /// `[hidden, vocabulary]`
    pub(super) head: Tensor<T>,
}

impl<T: AnyFloat> Llama<T> {
    /// Uploads the weights, converted to `T`. Fails if they are not those that `config` describes.
    pub fn load(stream: &Stream, config: Config, weights: &Weights) -> Result<Self> {
        let beyond = format!("model.layers.{}.input_layernorm.weight", config.layers);
        ensure!(
            !weights.has(&beyond),
            "num_hidden_layers is {} in config.json, but the weights have more layers",
            config.layers
        );
        let loader = Loader {
            stream,
            config: &config,
            weights,
        };
        let table = [config.vocabulary, config.hidden];
        let embedding = loader.tensor(EMBEDDING, &table)?;
        let is_tied = config.tied_head && !weights.has(HEAD);
        let head = if is_tied {
            embedding.clone()
        } else {
            loader.tensor(HEAD, &table)?
        };
        let layers = (0..config.layers).map(|index| loader.layer(&format!("model.layers.{index}")));
        let (layers, norm) = (layers.collect::<Result<_>>()?, loader.norm("model.norm")?);
        stream.synchronize()?;
        Ok(Self {
            config,
            embedding,
            layers,
            norm,
            head: head.transpose(0, 1)?,
        })
    }
}

struct Loader<'a> {
    stream: &'a Stream,
    config: &'a Config,
    weights: &'a Weights,
}

impl Loader<'_> {
    fn layer<T: AnyFloat>(&self, layer: &str) -> Result<Layer<T>> {
        let &Config {
            hidden,
            intermediate,
            query_heads,
            kv_heads,
            head_dim,
            qkv_bias,
            output_bias,
            mlp_bias,
            ..
        } = self.config;
        let (q, kv) = (query_heads * head_dim, kv_heads * head_dim);
        let (attention, mlp) = (format!("{layer}.self_attn"), format!("{layer}.mlp"));

        let attention = Attention {
            norm: self.norm(&format!("{layer}.input_layernorm"))?,
            qkv: self.linear(
                &attention,
                &[("q", q), ("k", kv), ("v", kv)],
                [1, hidden],
                qkv_bias,
            )?,
            output: self.linear(&attention, &[("o", hidden)], [1, q], output_bias)?,
            heads: Heads::new(self.config),
        };
        let feed_forward = FeedForward {
            norm: self.norm(&format!("{layer}.post_attention_layernorm"))?,
            gate_and_up: self.linear(
                &mlp,
                &[("gate", intermediate), ("up", intermediate)],
                [2, hidden],
                mlp_bias,
            )?,
            down: self.linear(&mlp, &[("down", hidden)], [1, intermediate], mlp_bias)?,
        };
        Ok(Layer::new(self.stream, attention, feed_forward)?)
    }

    /// Joins projections, each with its number of outputs, into `matrices` matrices of one shape.
    fn linear<T: AnyFloat>(
        &self,
        module: &str,
        parts: &[(&str, usize)],
        [matrices, inputs]: [usize; 2],
        has_bias: bool,
    ) -> Result<Linear<T>> {
        let load = |kind: &str, row: &[usize]| -> Result<Tensor<T>> {
            let part = |&(name, outputs): &(&str, usize)| {
                (
                    format!("{module}.{name}_proj.{kind}"),
                    [&[outputs], row].concat(),
                )
            };
            let all = self
                .weights
                .load(self.stream, &parts.iter().map(part).collect::<Vec<_>>())?;
            let row = row.iter().product();
            let all = all
                .reshape(&[matrices, all.len() / matrices / row, row])?
                .transpose(1, 2)?;
            Ok(if matrices == 1 {
                all.select(0, 0)?
            } else {
                all
            })
        };
        let bias = format!("{module}.{}_proj.bias", parts[0].0);
        ensure!(
            has_bias || !self.weights.has(&bias),
            "the weights have {bias}, but config.json says that there is no such bias"
        );
        Ok(Linear {
            weight: load("weight", &[inputs])?,
            bias: has_bias.then(|| load("bias", &[])).transpose()?,
        })
    }

    fn norm<T: AnyFloat>(&self, module: &str) -> Result<Norm<T>> {
        Ok(Norm {
            gamma: self.tensor(&format!("{module}.weight"), &[self.config.hidden])?,
            epsilon: self.config.epsilon,
        })
    }

    fn tensor<T: AnyFloat>(&self, name: &str, shape: &[usize]) -> Result<Tensor<T>> {
        Ok(self
            .weights
            .load(self.stream, &[(name.into(), shape.into())])?
            .reshape(shape)?)
    }
}
