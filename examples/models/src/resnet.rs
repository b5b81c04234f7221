//! Residual networks that classify images, as `transformers` saves them.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use ascend::ops::{Convolution, Pooling};
use ascend::prelude::*;
use serde::Deserialize;

use crate::checkpoint::read_json;
use crate::{Checkpoint, Weights};

const EPSILON: f64 = 1e-5;

#[derive(Deserialize)]
struct Kind {
    model_type: String,
}

#[derive(Deserialize)]
struct Config {
    embedding_size: usize,
    depths: Vec<usize>,
    hidden_sizes: Vec<usize>,
    layer_type: LayerType,
    hidden_act: String,
    #[serde(default)]
    downsample_in_first_stage: bool,
    #[serde(default)]
    downsample_in_bottleneck: bool,
    id2label: BTreeMap<usize, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum LayerType {
    Basic,
    Bottleneck,
}

/// A convolution and its batch norm.
struct Layer {
    filters: Tensor<f32>,
    settings: Convolution<2>,
    /// The mean, variance, weight and bias.
    norm: [Tensor<f32>; 4],
}

impl Layer {
    fn apply(&self, on: &impl Dispatch, x: &Tensor<f32>) -> ascend::Result<Tensor<f32>> {
        let [mean, variance, weight, bias] = &self.norm;
        let y = ops::convolution(on, x, &self.filters, None, self.settings)?;
        ops::batch_norm(on, &y, mean, variance, Some(weight), Some(bias), EPSILON)
    }
}

struct Block {
    layers: Vec<Layer>,
    /// Gives the input the shape of the result, if it has another.
    shortcut: Option<Layer>,
}

impl Block {
    fn apply(&self, on: &impl Dispatch, x: &Tensor<f32>) -> ascend::Result<Tensor<f32>> {
        let mut y = self.layers[0].apply(on, x)?;
        for layer in &self.layers[1..] {
            y = layer.apply(on, &ops::relu(on, &y)?)?;
        }
        match &self.shortcut {
            Some(layer) => ops::add_assign(on, &mut y, &layer.apply(on, x)?)?,
            None => ops::add_assign(on, &mut y, x)?,
        }
        ops::relu(on, &y)
    }
}

/// A ResNet on a device.
pub struct ResNet {
    /// The name of each class.
    pub labels: Vec<String>,
    stem: Layer,
    blocks: Vec<Block>,
    weight: Tensor<f32>,
    bias: Tensor<f32>,
}

impl ResNet {
    /// Uploads the weights. Fails if they are not those that `config.json` describes.
    pub fn load(stream: &Stream, checkpoint: &Checkpoint) -> Result<Self> {
        let path = checkpoint.file("config.json")?;
        let (Kind { model_type }, file) = (read_json(&path)?, path.display());
        ensure!(
            model_type == "resnet",
            "cannot use {file}: model_type {model_type:?} is not supported; \"resnet\" is"
        );
        let config: Config = read_json(&path)?;
        ensure!(
            config.hidden_act == "relu",
            "cannot use {file}: hidden_act {:?} is not supported",
            config.hidden_act
        );
        ensure!(
            config.id2label.keys().copied().eq(0..config.id2label.len())
                && config.depths.len() == config.hidden_sizes.len(),
            "cannot use {file}: id2label must count from 0, and depths be as long as hidden_sizes"
        );

        let weights = Weights::open(checkpoint)?;
        let tensor = |name: String, shape: &[usize]| -> Result<Tensor<f32>> {
            Ok(weights
                .load(stream, &[(name, shape.into())])?
                .reshape(shape)?)
        };
        let layer = |name: String, [inputs, outputs, size, stride]: [usize; 4]| -> Result<Layer> {
            let [mean, variance, weight, bias] = ["running_mean", "running_var", "weight", "bias"]
                .map(|part| tensor(format!("{name}.normalization.{part}"), &[outputs]));
            Ok(Layer {
                filters: tensor(
                    format!("{name}.convolution.weight"),
                    &[outputs, inputs, size, size],
                )?,
                settings: Convolution {
                    stride: [stride; 2],
                    padding: [size / 2; 2],
                    ..Default::default()
                },
                norm: [mean?, variance?, weight?, bias?],
            })
        };

        let (mut width, mut blocks) = (config.embedding_size, Vec::new());
        let stem = layer("resnet.embedder.embedder".into(), [3, width, 7, 2])?;
        for (stage, (&depth, &wide)) in config.depths.iter().zip(&config.hidden_sizes).enumerate() {
            let block = |index| format!("resnet.encoder.stages.{stage}.layers.{index}");
            ensure!(
                !weights.has(&format!("{}.layer.0.convolution.weight", block(depth))),
                "cannot use {file}: stage {stage} has a depth of {depth}, but the weights have more layers"
            );
            for index in 0..depth {
                let shrinks = index == 0 && (stage > 0 || config.downsample_in_first_stage);
                let (name, stride, narrow) = (block(index), if shrinks { 2 } else { 1 }, wide / 4);
                let [early, late] = if config.downsample_in_bottleneck {
                    [stride, 1]
                } else {
                    [1, stride]
                };
                let shapes: &[_] = match config.layer_type {
                    LayerType::Basic => &[[width, wide, 3, stride], [wide, wide, 3, 1]],
                    LayerType::Bottleneck => &[
                        [width, narrow, 1, early],
                        [narrow, narrow, 3, late],
                        [narrow, wide, 1, 1],
                    ],
                };
                let layers = shapes
                    .iter()
                    .enumerate()
                    .map(|(at, &shape)| layer(format!("{name}.layer.{at}"), shape));
                let shortcut = (shrinks || width != wide)
                    .then(|| layer(format!("{name}.shortcut"), [width, wide, 1, stride]));
                blocks.push(Block {
                    layers: layers.collect::<Result<_>>()?,
                    shortcut: shortcut.transpose()?,
                });
                width = wide;
            }
        }
        let labels: Vec<_> = config.id2label.into_values().collect();
        Ok(Self {
            weight: tensor("classifier.1.weight".into(), &[labels.len(), width])?,
            bias: tensor("classifier.1.bias".into(), &[labels.len()])?,
            labels,
            stem,
            blocks,
        })
    }

    /// The logits, `[batch, classes]`, of normalised photos, `[batch, 3, height, width]`.
    pub fn logits(&self, on: &impl Dispatch, photos: &Tensor<f32>) -> ascend::Result<Tensor<f32>> {
        let windows = Pooling {
            stride: [2; 2],
            padding: [1; 2],
            ..Pooling::new(3)
        };
        let mut x = ops::max_pool2d(on, &ops::relu(on, &self.stem.apply(on, photos)?)?, windows)?;
        for block in &self.blocks {
            x = block.apply(on, &x)?;
        }
        let features = ops::adaptive_avg_pool2d(on, &x, [1, 1])?.reshape(&x.shape()[..2])?;
        ops::linear(on, &features, &self.weight, Some(&self.bias))
    }
}
