//! One text that a model continues.

use anyhow::{Context, Result, ensure};
use ascend::prelude::*;

use super::Llama;
use super::layer::Positions;
use crate::Sampler;

/// A long prompt goes through the model in chunks with at most this many attention scores
/// (all are in memory where attention is not fused),
const CHUNK_SCORES: usize = 1 << 20;
/// but with enough tokens to be worth reading the weights for, and no more than fit the caches.
const CHUNK_TOKENS: (usize, usize) = (32, 256);
/// The KV cache has room for a multiple of this many tokens.
const CACHE_STEP: usize = 128;

/// A text so far, as its keys and values on the device.
pub struct Session<'a, T> {
    model: &'a Llama<T>,
    stream: &'a Stream,
    /// For each layer, `[2 * key heads, capacity, head_dim]`.
    cache: Vec<Tensor<T>>,
    len: usize,
}

impl<'a, T: AnyFloat> Session<'a, T> {
    /// An empty text.
    pub fn new(model: &'a Llama<T>, stream: &'a Stream) -> Result<Self> {
        let empty = Tensor::zeros(
            stream,
            &[2 * model.config.kv_heads, 0, model.config.head_dim],
        )?;
        Ok(Self {
            model,
            stream,
            cache: vec![empty; model.layers.len()],
            len: 0,
        })
    }

    /// Appends `tokens`, and queues the work for the next token's logits, of shape `[vocabulary]`.
    ///
    /// Fails if there are none, or if the text would be longer than the model's context.
    pub fn logits(&mut self, tokens: &[u32]) -> Result<Tensor<T>> {
        let Llama {
            config, norm, head, ..
        } = self.model;
        config.check_prompt(tokens, self.len)?;
        self.reserve(self.len + tokens.len())?;
        let mut rest = tokens;
        loop {
            let (least, most) = CHUNK_TOKENS;
            let fitting = CHUNK_SCORES / config.query_heads / (self.len + most);
            // With few sizes of chunk, the pool serves each from the memory of the last.
            let size = 1 << fitting.clamp(least, most).ilog2();
            let chunk;
            (chunk, rest) = rest.split_at(rest.len().min(size));
            let x = self.append(chunk)?;
            if rest.is_empty() {
                let last = norm.apply(self.stream, &x.select(0, chunk.len() - 1)?)?;
                return Ok(ops::matmul(self.stream, &last, head)?);
            }
        }
    }

    /// Appends `tokens`, and waits for the likeliest next one.
    pub fn likeliest(&mut self, tokens: &[u32]) -> Result<u32> {
        let (logits, stream) = (self.logits(tokens)?, self.stream);
        let token = ops::argmax(stream, &logits, 0)?.to_vec(stream)?[0];
        // A NaN in any layer reaches all the logits, and then the first one wins.
        ensure!(
            token > 0 || !logits.select(0, 0)?.to_vec(stream)?[0].to_f32().is_nan(),
            Self::overflow()
        );
        Ok(token as u32)
    }

    /// Appends `tokens`, and draws the next one.
    pub fn sample(&mut self, tokens: &[u32], sampler: &mut Sampler) -> Result<u32> {
        let logits = ops::cast(self.stream, &self.logits(tokens)?)?;
        sampler
            .draw(&logits.to_vec(self.stream)?)
            .with_context(Self::overflow)
    }

    fn overflow() -> String {
        format!(
            "the model computed NaN: its weights are damaged, or its values overflow {}",
            T::DTYPE
        )
    }

    /// Runs the layers, and gives their result, of shape `[tokens, hidden]`.
    fn append(&mut self, tokens: &[u32]) -> Result<Tensor<T>> {
        let (
            Llama {
                config,
                embedding,
                layers,
                ..
            },
            stream,
        ) = (self.model, self.stream);
        let (start, count) = (self.len, tokens.len());
        let angles = config
            .rotary
            .table(start..start + count, config.head_dim / 2);
        let at = Positions {
            start,
            angles: stream.copy_to_npu(&angles, &[count, config.head_dim])?,
        };
        let indices: Vec<i64> = tokens.iter().map(|&token| token.into()).collect();
        let mut x = ops::embedding(stream, embedding, &stream.copy_to_npu(&indices, &[count])?)?;
        for (layer, cache) in layers.iter().zip(&mut self.cache) {
            layer.apply(stream, &mut x, &at, cache)?;
        }
        self.len += count;
        Ok(x)
    }

    /// Makes room for a text of `needed` tokens, or else for the model's whole context. The cache also
    /// grows by itself, by an eighth, so that copying it costs little in all.
    pub fn reserve(&mut self, needed: usize) -> Result<()> {
        let needed = needed.min(self.model.config.context);
        for cache in &mut self.cache {
            let [heads, capacity, head_dim] = cache.dims()?;
            if needed > capacity {
                let capacity = needed
                    .max(capacity + capacity / 8)
                    .next_multiple_of(CACHE_STEP);
                let mut grown = Tensor::zeros(
                    self.stream,
                    &[heads, capacity.min(self.model.config.context), head_dim],
                )?;
                ops::copy(
                    self.stream,
                    &mut grown.narrow_mut(1, ..self.len)?,
                    &cache.narrow(1, ..self.len)?,
                )?;
                *cache = grown;
                if self.len > 0 {
                    // Nothing will have the old size again.
                    self.stream.device().trim()?;
                }
            }
        }
        Ok(())
    }
}
