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

pub(super) struct Attention<T> {
    pub(super) norm: Norm<T>,
    pub(super) qkv: Linear<T>,
    pub(super) output: Linear<T>,
    pub(super) heads: Heads,
}

impl<T: AnyFloat> Attention<T> {
    /// Adds to `x`, of shape `[tokens, hidden]`, what its tokens attend to. `angles` are their rows of
    /// the rotary table. `attend` is [`attend`], for their place in the text.
    fn apply(
        &self,
        on: &impl Dispatch,
        x: &mut Tensor<T>,
        angles: &Tensor<f32>,
        attend: impl FnOnce(&Tensor<T>) -> Result<Tensor<T>>,
    ) -> Result<()> {
        let Heads {
            queries,
            keys,
            pairs,
            ..
        } = self.heads;
        let ([tokens, _], head_dim) = (x.dims()?, 2 * pairs);
        let mut qkv = self.qkv.apply(on, &self.norm.apply(on, x)?)?;
        let blocks = blocks_for(on, qkv.len());
        launch!(rotate<<<blocks, on>>>(self.heads, angles, &mut qkv))?;
        let heads = qkv.reshape(&[tokens, queries + 2 * keys, head_dim])?;
        let mixed = attend(&heads.transpose(0, 1)?)?.transpose(1, 2)?;
        let y = self
            .output
            .apply(on, &mixed.reshape(&[tokens, queries * head_dim])?)?;
        ops::add_assign(on, x, &y)
    }
}

/// All of a layer that depends on the length of the text. `heads` is `[all heads, tokens, head_dim]`,
/// for the tokens from `start` on. Their keys and values go into `cache`, of shape
/// `[2 * key heads, capacity, head_dim]`, and their queries attend to that.
pub(super) fn attend<T: AnyFloat>(
    on: &impl Dispatch,
    heads: &Tensor<T>,
    cache: &mut Tensor<T>,
    start: usize,
) -> Result<Tensor<T>> {
    let ([all, tokens, head_dim], [stored, capacity, _]) = (heads.dims()?, cache.dims()?);
    let (queries, end) = (all - stored, start + tokens);
    let new = heads.narrow(0, queries..)?;
    ops::copy(on, &mut cache.narrow_mut(1, start..end)?, &new)?;

    // The cache goes in whole, with its length, because a card would copy a part of it.
    let query = heads
        .narrow(0, ..queries)?
        .reshape(&[1, queries, tokens, head_dim])?;
    let both = cache.reshape(&[2, 1, stored / 2, capacity, head_dim])?;
    let settings = ops::Attention {
        mask: ops::Mask::Causal,
        key_lengths: Some(&[end]),
        scale: Some(1.0),
    };
    ops::attention(
        on,
        &query,
        &both.select(0, 0)?,
        &both.select(0, 1)?,
        settings,
    )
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
        on: &impl Dispatch,
        x: &mut Tensor<T>,
        angles: &Tensor<f32>,
        attend: impl FnOnce(&Tensor<T>) -> Result<Tensor<T>>,
    ) -> Result<()> {
        self.attention.apply(on, x, angles, attend)?;
        match x.dims()? {
            [1, _] => self.feed_one.run(on, x),
            _ => self.feed_forward.apply(on, x),
        }
    }
}

fn blocks_for(on: &impl Dispatch, elements: usize) -> usize {
    elements
        .div_ceil(BLOCK_ELEMENTS)
        .min(on.device().vector_cores())
}
