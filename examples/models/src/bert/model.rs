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
    /// To the queries, the keys and the values, side by side.
    projections: Affine,
    mix: Affine,
    attention_norm: Affine,
    widen: Affine,
    narrow: Affine,
    output_norm: Affine,
}

/// Sentences whose tokens follow each other, and the ways to and from a batch with padding.
struct Batch {
    lengths: Vec<usize>,
    tokens: Tensor<i64>,
    /// Each token's position in its sentence.
    positions: Tensor<i64>,
    /// Each token's place in the padded batch.
    real: Tensor<i64>,
    /// `[sentences, longest]`: which token each place has. The padding repeats a sentence's last.
    padded: Tensor<i64>,
    /// `[sentences, 1, longest]`: 0 for the padding, and else 1.
    counted: Tensor<f32>,
}

impl Batch {
    /// No sentence is empty.
    fn new(stream: &Stream, sentences: &[Vec<u32>]) -> Result<Self> {
        let lengths = Vec::from_iter(sentences.iter().map(Vec::len));
        let longest = *lengths.iter().max().context("there is no sentence")?;
        let [mut tokens, mut positions, mut real, mut padded] = [const { Vec::new() }; 4];
        let mut counted = Vec::new();
        for sentence in sentences {
            for at in 0..longest {
                if let Some(&token) = sentence.get(at) {
                    tokens.push(token.into());
                    positions.push(at as i64);
                    real.push(padded.len() as i64);
                }
                padded.push(tokens.len() as i64 - 1);
                counted.push(f32::from(at < sentence.len()));
            }
        }
        let vector = |values: &[i64]| Tensor::from_slice(stream, values, &[values.len()]);
        Ok(Self {
            tokens: vector(&tokens)?,
            positions: vector(&positions)?,
            real: vector(&real)?,
            padded: Tensor::from_slice(stream, &padded, &[sentences.len(), longest])?,
            counted: Tensor::from_slice(stream, &counted, &[sentences.len(), 1, longest])?,
            lengths,
        })
    }
}

impl Affine {
    fn map(&self, on: &impl Dispatch, x: &Tensor<f32>) -> ascend::Result<Tensor<f32>> {
        ops::linear(on, x, &self.weight, Some(&self.bias))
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
            let joined = |kind, shape: &[usize]| {
                let name =
                    |part| format!("{root}encoder.layer.{index}.attention.self.{part}.{kind}");
                weights.load(
                    stream,
                    &["query", "key", "value"].map(|part| (name(part), shape.to_vec())),
                )
            };
            Ok(Layer {
                projections: Affine {
                    weight: joined("weight", &square)?.reshape(&[3 * hidden, hidden])?,
                    bias: joined("bias", &[hidden])?,
                },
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
    /// batch, which only attention pads to the longest.
    pub fn embed(&self, stream: &Stream, sentences: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        sentences
            .iter()
            .try_for_each(|tokens| self.config.check_sentence(tokens))?;
        let all = self
            .encode(stream, &Batch::new(stream, sentences)?)?
            .to_vec(stream)?;
        ensure!(
            all.iter().all(|x| x.is_finite()),
            "the model's output is not finite, so its weights are damaged; fetch them again"
        );
        Ok(all.chunks(self.config.hidden).map(Vec::from).collect())
    }

    /// Gives `[sentences, hidden]`.
    fn encode(&self, on: &impl Dispatch, batch: &Batch) -> ascend::Result<Tensor<f32>> {
        let Config {
            hidden,
            heads,
            epsilon,
            ..
        } = self.config;
        let [count, len] = batch.padded.dims()?;
        let add_and_norm = |mut x: Tensor<f32>, y: &Tensor<f32>, norm: &Affine| {
            ops::add_assign(on, &mut x, y)?;
            ops::layer_norm(on, &x, &norm.weight, Some(&norm.bias), epsilon)
        };
        let settings = ops::Attention {
            key_lengths: Some(&batch.lengths),
            ..Default::default()
        };

        let words = ops::embedding(on, &self.words, &batch.tokens)?;
        let positions = ops::embedding(on, &self.positions, &batch.positions)?;
        let mut x = add_and_norm(words, &positions, &self.norm)?;
        for layer in &self.layers {
            let padded = ops::embedding(on, &layer.projections.map(on, &x)?, &batch.padded)?
                .reshape(&[count, len, 3, heads, hidden / heads])?;
            let [q, k, v] = [0, 1, 2].map(|part| padded.select(2, part)?.transpose(1, 2));
            let mixed = ops::attention(on, &q?, &k?, &v?, settings)?
                .transpose(1, 2)?
                .reshape(&[count * len, hidden])?;
            let mixed = ops::embedding(on, &mixed, &batch.real)?;
            x = add_and_norm(layer.mix.map(on, &mixed)?, &x, &layer.attention_norm)?;
            let wide = ops::gelu(on, &layer.widen.map(on, &x)?)?;
            x = add_and_norm(layer.narrow.map(on, &wide)?, &x, &layer.output_norm)?;
        }

        // The sum points the same way as the mean.
        let sum = ops::matmul(on, &batch.counted, &ops::embedding(on, &x, &batch.padded)?)?
            .reshape(&[count, hidden])?;
        let squares = ops::sum_keepdim(on, &ops::mul(on, &sum, &sum)?, &[1])?;
        ops::div(
            on,
            &sum,
            &ops::clamp(on, &ops::sqrt(on, &squares)?, 1e-12, None)?,
        )
    }
}
