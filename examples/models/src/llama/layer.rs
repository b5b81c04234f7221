//! One transformer layer, as composite operators.

use ascend::Result;
use ascend::kernel::InOut;
use ascend::prelude::*;

use super::rotary::{Heads, rotate};

/// The elements that are worth a block of their own.
const BLOCK_ELEMENTS: usize = 8192;

/// `x` times a matrix, or times each of several, plus a bias.
pub(super) struct Linear<T> {
    /// `[.., inputs, outputs]`
    pub(super) weight: Tensor<T>,
    pub(super) bias: Option<Tensor<T>>,
}

impl<T: AnyFloat> Linear<T> {
    pub(super) fn apply(&self, on: &impl Dispatch, x: &Tensor<T>) -> Result<Tensor<T>> {
        let mut y = ops::matmul(on, x, &self.weight)?;
        if let Some(bias) = &self.bias {
            ops::add_assign(on, &mut y, bias)?;
        }
        Ok(y)
    }
}

pub(super) struct Norm<T> {
    pub(super) gamma: Tensor<T>,
    pub(super) epsilon: f64,
}

impl<T: AnyFloat> Norm<T> {
    pub(super) fn apply(&self, on: &impl Dispatch, x: &Tensor<T>) -> Result<Tensor<T>> {
        ops::rms_norm(on, x, &self.gamma, self.epsilon)
    }
}

/// Where some new tokens stand in the text. All layers share it.
pub(super) struct Positions {
    /// The number of tokens before them.
    pub(super) start: usize,
    /// Their rows of the rotary table.
    pub(super) angles: Tensor<f32>,
}

pub(super) struct Attention<T> {
    pub(super) norm: Norm<T>,
    pub(super) qkv: Linear<T>,
    pub(super) output: Linear<T>,
    pub(super) heads: Heads,
}

impl<T: AnyFloat> Attention<T> {
    /// Adds to `x`, of shape `[tokens, hidden]`, what its tokens attend to. Their keys and values go
    /// into `cache`, of shape `[2 * key heads, capacity, head_dim]`.
    fn apply(
        &self,
        on: &impl Dispatch,
        x: &mut Tensor<T>,
        at: &Positions,
        cache: &mut Tensor<T>,
    ) -> Result<()> {
        let Heads {
            queries,
            keys,
            pairs,
            ..
        } = self.heads;
        let ([tokens, _], head_dim) = (x.dims()?, 2 * pairs);
        let end = at.start + tokens;

        let mut qkv = self.qkv.apply(on, &self.norm.apply(on, x)?)?;
        let blocks = blocks_for(on, qkv.len());
        launch!(rotate<<<blocks, on>>>(self.heads, &at.angles, &mut qkv))?;
        let heads = qkv
            .reshape(&[tokens, queries + 2 * keys, head_dim])?
            .transpose(0, 1)?;
        ops::copy(
            on,
            &mut cache.narrow_mut(1, at.start..end)?,
            &heads.narrow(0, queries..)?,
        )?;

        // The cache goes in whole, with its length, because a card would copy a part of it.
        let query = heads
            .narrow(0, ..queries)?
            .reshape(&[1, queries, tokens, head_dim])?;
        let both = cache.reshape(&[2, 1, keys, cache.shape()[1], head_dim])?;
        let settings = ops::Attention {
            mask: ops::Mask::Causal,
            key_lengths: Some(&[end]),
            scale: Some(1.0),
        };
        let mixed = ops::attention(
            on,
            &query,
            &both.select(0, 0)?,
            &both.select(0, 1)?,
            settings,
        )?
        .transpose(1, 2)?;
        let y = self
            .output
            .apply(on, &mixed.reshape(&[tokens, queries * head_dim])?)?;
        ops::add_assign(on, x, &y)
    }
}

pub(super) struct FeedForward<T> {
    pub(super) norm: Norm<T>,
    /// Two matrices, so that each half of the result is contiguous.
    pub(super) gate_and_up: Linear<T>,
    pub(super) down: Linear<T>,
}

#[kernel(elementwise)]
fn swiglu<T: AnyFloat>(gate: T, up: T) -> T {
    gate / (1.0 + (-gate).exp()) * up
}

impl<T: AnyFloat> FeedForward<T> {
    /// Adds the network's result to `x`, of shape `[tokens, hidden]`.
    fn apply(&self, on: &impl Dispatch, x: &mut Tensor<T>) -> Result<()> {
        let both = self.gate_and_up.apply(on, &self.norm.apply(on, x)?)?;
        let (gate, up) = (both.select(0, 0)?, both.select(0, 1)?);
        let mut gated = Tensor::zeros(on, gate.shape())?;
        launch!(swiglu<<<blocks_for(on, gate.len()), on>>>(&gate, &up, &mut gated))?;
        ops::add_assign(on, x, &self.down.apply(on, &gated)?)
    }
}

pub(super) struct Layer<T> {
    attention: Attention<T>,
    feed_forward: FeedForward<T>,
    /// The feed-forward network for one token. Decoding always has that shape, so it is planned once.
    feed_one: Plan<InOut<T>, ()>,
}

impl<T: AnyFloat> Layer<T> {
    pub(super) fn new(
        stream: &Stream,
        attention: Attention<T>,
        feed_forward: FeedForward<T>,
    ) -> Result<Self> {
        let mut token = Tensor::zeros(stream, &[1, feed_forward.norm.gamma.len()])?;
        let feed_one = Executor::plan(stream.device(), &mut token, |on, x| {
            feed_forward.apply(on, x)
        })?;
        Ok(Self {
            attention,
            feed_forward,
            feed_one,
        })
    }

    pub(super) fn apply(
        &self,
        stream: &Stream,
        x: &mut Tensor<T>,
        at: &Positions,
        cache: &mut Tensor<T>,
    ) -> Result<()> {
        self.attention.apply(stream, x, at, cache)?;
        match x.dims()? {
            [1, _] => self.feed_one.run(stream, x),
            _ => self.feed_forward.apply(stream, x),
        }
    }
}

fn blocks_for(on: &impl Dispatch, elements: usize) -> usize {
    elements
        .div_ceil(BLOCK_ELEMENTS)
        .min(on.device().vector_cores())
}
