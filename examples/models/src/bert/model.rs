//! The encoder, and the pooling of its tokens.

use anyhow::{Context, Result, ensure};
use ascend::prelude::*;

use super::Config;
use crate::Weights;

/// An encoder on a device, computing in `f32`.
pub struct Bert {
    config: Config,
    words: Tensor<f32>,
    /// What is added to the word at each position of a first sentence.
    positions: Tensor<f32>,
    norm: Affine,
    layers: Vec<Layer>,
}

/// The weight and bias of a linear map or of a layer norm.
struct Affine {
    weight: Tensor<f32>,
    bias: Tensor<f32>,
}

struct Layer {
    /// The queries, the keys and the values.
    projections: [Affine; 3],
    mix: Affine,
    attention_norm: Affine,
    widen: Affine,
    narrow: Affine,
    output_norm: Affine,
}

impl Affine {
    fn map(&self, on: &impl Dispatch, x: &Tensor<f32>) -> ascend::Result<Tensor<f32>> {
        let mut y = ops::matmul(on, x, &self.weight.transpose(0, 1)?)?;
        ops::add_assign(on, &mut y, &self.bias)?;
        Ok(y)
    }
}

impl Bert {
    /// Uploads the weights. Fails if they are not those that `config` describes.
    pub fn load(stream: &Stream, config: Config, weights: &Weights) -> Result<Self> {
        const WORDS: &str = "embeddings.word_embeddings.weight";
        let Config {
            hidden,
            intermediate,
            ..
        } = config;
        // A model that was saved with a head has its encoder under this name.
        let root = if weights.has(&format!("bert.{WORDS}")) {
            "bert."
        } else {
            ""
        };
        ensure!(
            !weights.has(&format!(
                "{root}encoder.layer.{}.output.dense.weight",
                config.layers
            )),
            "num_hidden_layers is {} in config.json, but the weights have more layers",
            config.layers
        );
        let tensor = |name: &str, shape: &[usize]| -> Result<Tensor<f32>> {
            let part = (format!("{root}{name}"), shape.to_vec());
            Ok(weights.load(stream, &[part])?.reshape(shape)?)
        };
        let affine = |name: &str, shape: &[usize]| -> Result<Affine> {
            Ok(Affine {
                weight: tensor(&format!("{name}.weight"), shape)?,
                bias: tensor(&format!("{name}.bias"), &shape[..1])?,
            })
        };
        let layer = |index| -> Result<Layer> {
            let part =
                |name, shape: &[usize]| affine(&format!("encoder.layer.{index}.{name}"), shape);
            let square = [hidden, hidden];
            Ok(Layer {
                projections: [
                    part("attention.self.query", &square)?,
                    part("attention.self.key", &square)?,
                    part("attention.self.value", &square)?,
                ],
                mix: part("attention.output.dense", &square)?,
                attention_norm: part("attention.output.LayerNorm", &[hidden])?,
                widen: part("intermediate.dense", &[intermediate, hidden])?,
                narrow: part("output.dense", &[hidden, intermediate])?,
                output_norm: part("output.LayerNorm", &[hidden])?,
            })
        };
        let positions = tensor(
            "embeddings.position_embeddings.weight",
            &[config.positions, hidden],
        )?;
        let types = tensor(
            "embeddings.token_type_embeddings.weight",
            &[config.token_types, hidden],
        )?;
        let model = Self {
            words: tensor(WORDS, &[config.vocabulary, hidden])?,
            positions: ops::add(stream, &positions, &types.select(0, 0)?)?,
            norm: affine("embeddings.LayerNorm", &[hidden])?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            config,
        };
        stream.synchronize()?;
        Ok(model)
    }

    /// The embedding of each sentence: the mean over its tokens, scaled to length 1. They run as one
    /// batch, padded to the longest.
    pub fn embed(&self, stream: &Stream, sentences: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        sentences
            .iter()
            .try_for_each(|tokens| self.config.check_sentence(tokens))?;
        let longest = sentences
            .iter()
            .map(Vec::len)
            .max()
            .context("there is no sentence")?;
        let padded = sentences
            .iter()
            .flat_map(|tokens| (0..longest).map(|at| tokens.get(at).copied().map_or(0, i64::from)));
        let lengths = Vec::from_iter(sentences.iter().map(|tokens| tokens.len() as i64));
        let tokens =
            Tensor::from_slice(stream, &Vec::from_iter(padded), &[sentences.len(), longest])?;
        let lengths = Tensor::from_slice(stream, &lengths, &[sentences.len(), 1])?;
        let all = self.encode(stream, &tokens, &lengths)?.to_vec(stream)?;
        ensure!(
            all.iter().all(|x| x.is_finite()),
            "the model's output is not finite, so its weights are damaged; fetch them again"
        );
        Ok(all.chunks(self.config.hidden).map(Vec::from).collect())
    }

    /// From `tokens` of shape `[batch, len]`, of which `lengths` are real, to `[batch, hidden]`.
    fn encode(
        &self,
        on: &impl Dispatch,
        tokens: &Tensor<i64>,
        lengths: &Tensor<i64>,
    ) -> ascend::Result<Tensor<f32>> {
        let (
            [batch, len],
            Config {
                hidden,
                heads,
                epsilon,
                ..
            },
        ) = (tokens.dims()?, &self.config);
        let add_and_norm = |mut x: Tensor<f32>, y: &Tensor<f32>, norm: &Affine| {
            ops::add_assign(on, &mut x, y)?;
            ops::layer_norm(on, &x, &norm.weight, Some(&norm.bias), *epsilon)
        };
        let is_real = ops::lt(on, &ops::arange(on, 0, len as i64, 1)?, lengths)?;
        let [seen, unseen] = [0.0, f32::MIN].map(|score| ops::full(on, score, &[]));
        let mask = ops::where_cond(on, &is_real, &seen?, &unseen?)?.reshape(&[batch, 1, 1, len])?;

        let words = ops::embedding(on, &self.words, tokens)?;
        let mut x = add_and_norm(words, &self.positions.narrow(0, ..len)?, &self.norm)?;
        for layer in &self.layers {
            let [q, k, v] = layer.projections.each_ref().map(|projection| {
                projection
                    .map(on, &x)?
                    .reshape(&[batch, len, *heads, hidden / heads])?
                    .transpose(1, 2)
            });
            let q = ops::scale(on, &q?, ((hidden / heads) as f32).sqrt().recip())?;
            let mut scores = ops::matmul(on, &q, &k?.transpose(2, 3)?)?;
            ops::add_assign(on, &mut scores, &mask)?;
            let mixed = ops::matmul(on, &ops::softmax(on, &scores, 3)?, &v?)?;
            let mixed = ops::contiguous(on, &mixed.transpose(1, 2)?)?.reshape(x.shape())?;
            x = add_and_norm(layer.mix.map(on, &mixed)?, &x, &layer.attention_norm)?;
            let wide = ops::gelu(on, &layer.widen.map(on, &x)?)?;
            x = add_and_norm(layer.narrow.map(on, &wide)?, &x, &layer.output_norm)?;
        }

        // The sum points the same way as the mean.
        let counted = ops::cast::<f32>(on, &is_real)?.reshape(&[batch, len, 1])?;
        let sum = ops::sum(on, &ops::mul(on, &x, &counted)?, &[1])?;
        let squares = ops::sum_keepdim(on, &ops::mul(on, &sum, &sum)?, &[1])?;
        ops::div(
            on,
            &sum,
            &ops::clamp(on, &ops::sqrt(on, &squares)?, 1e-12, None)?,
        )
    }
}
