//! One text that a model continues.

use anyhow::{Context, Result, ensure};
use ascend::prelude::*;

use super::Llama;
use super::layer::attend;
use super::rotary::Heads;
use crate::Sampler;

/// A long prompt goes through the model in chunks with at most this many attention scores
/// (all are in memory where attention is not fused),
const CHUNK_SCORES: usize = 1 << 20;
/// but with enough tokens to be worth reading the weights for, and no more than fit the caches.
const CHUNK_TOKENS: (usize, usize) = (32, 256);
/// The KV cache has room for a multiple of this many tokens.
const CACHE_STEP: usize = 128;

/// For each layer, `[2 * key heads, capacity, head_dim]`.
type Cache<T> = Vec<Tensor<T>>;

/// The whole model for one token: from the token, its angles and the cache to the logits. Its parameter
/// is the token's position.
type Step<T> = Graph<(Tensor<i64>, Tensor<f32>, Cache<T>), Tensor<T>, usize>;

/// A text so far, as its keys and values on the device.
pub struct Session<'a, T> {
    model: &'a Llama<T>,
    stream: &'a Stream,
    /// Empty while `step` has it.
    cache: Cache<T>,
    step: Option<Step<T>>,
    /// The position that `step` has been updated for, ahead of its token.
    prepared: Option<usize>,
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
            step: None,
            prepared: None,
            len: 0,
        })
    }

    /// Appends `tokens`, and queues the work for the next token's logits, of shape `[vocabulary]`.
    ///
    /// Fails if there are none, or if the text would be longer than the model's context.
    pub fn logits(&mut self, tokens: &[u32]) -> Result<Tensor<T>> {
        let config = &self.model.config;
        config.check_prompt(tokens, self.len)?;
        self.reserve(self.len + tokens.len())?;
        if let &[token] = tokens
            && self.stream.device().can_capture()
        {
            return self.replay(token);
        }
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
                return Ok(self.model.predict(self.stream, &x)?);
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
            .table(start..start + count, Heads::new(config));
        let angles = stream.copy_to_npu(&angles, &[count, angles.len() / count])?;
        let indices: Vec<i64> = tokens.iter().map(|&token| token.into()).collect();
        let mut x = ops::embedding(stream, embedding, &stream.copy_to_npu(&indices, &[count])?)?;
        for (layer, cache) in layers.iter().zip(self.cache()) {
            layer.apply(stream, &mut x, &angles, |heads| {
                attend(stream, heads, cache, start)
            })?;
        }
        self.len += count;
        Ok(x)
    }

    /// Appends one token by a graph, which is captured once for each size of the cache.
    fn replay(&mut self, token: u32) -> Result<Tensor<T>> {
        let (config, stream, start) = (&self.model.config, self.stream, self.len);
        let is_prepared = self.prepared.take() == Some(start);
        let step = match &mut self.step {
            Some(step) if is_prepared => step,
            Some(step) => step.update(stream, start).map(|_| step)?,
            none => {
                let step = none.insert(self.model.capture(stream, self.cache.clone(), start)?);
                self.cache.clear();
                step
            }
        };
        let (index, angles, cache) = step.inputs_mut();
        let has_room = cache.iter().all(|cache| start + 1 < cache.shape()[1]);
        stream.memcpy(index, &[token.into()])?;
        stream.memcpy(
            angles,
            &config.rotary.table(start..start + 1, Heads::new(config)),
        )?;
        // The caller may keep the logits past the next replay.
        let logits = ops::duplicate(stream, step.replay(stream)?)?;
        self.len += 1;
        if has_room {
            // The host does this while the device works, and so is not waited for.
            step.update(stream, self.len)?;
            self.prepared = Some(self.len);
        }
        Ok(logits)
    }

    fn cache(&mut self) -> &mut Cache<T> {
        let captured = self.step.as_mut().map(|step| &mut step.inputs_mut().2);
        captured.unwrap_or(&mut self.cache)
    }

    /// Makes room for a text of `needed` tokens, or else for the model's whole context. The cache also
    /// grows by itself, by an eighth, so that copying it costs little in all.
    pub fn reserve(&mut self, needed: usize) -> Result<()> {
        let needed = needed.min(self.model.config.context);
        let is_full = self.cache().iter().any(|cache| needed > cache.shape()[1]);
        if let Some(step) = self.step.take_if(|_| is_full) {
            self.cache = step.into_inputs().2;
        }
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

impl<T: AnyFloat> Llama<T> {
    /// The logits that follow the last row of `x`.
    fn predict(&self, on: &impl Dispatch, x: &Tensor<T>) -> ascend::Result<Tensor<T>> {
        let last = self.norm.apply(on, &x.select(0, x.shape()[0] - 1)?)?;
        ops::matmul(on, &last, &self.head)
    }

    fn capture(&self, stream: &Stream, cache: Cache<T>, start: usize) -> ascend::Result<Step<T>> {
        let angles = Tensor::zeros(stream, &[1, Heads::new(&self.config).table_width()])?;
        let inputs = (Tensor::zeros(stream, &[1])?, angles, cache);
        stream
            .device()
            .capture_with(inputs, start, |on, (token, angles, cache)| {
                let mut x = ops::embedding(on, &self.embedding, token)?;
                for (layer, cache) in self.layers.iter().zip(cache) {
                    layer.apply(on, &mut x, angles, |heads| {
                        on.updatable((heads, cache), |on, (heads, cache), &start| {
                            attend(on, heads, cache, start)
                        })
                    })?;
                }
                self.predict(on, &x)
            })
    }
}
