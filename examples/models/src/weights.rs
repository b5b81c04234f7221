//! A checkpoint's weights, in one `.safetensors` file or several.

use anyhow::{Context, Result, ensure};
use ascend::DType;
use ascend::files::{SafeTensors, StoredTensor};
use ascend::prelude::*;

use crate::Checkpoint;

const SINGLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

/// The tensors of a checkpoint, by name.
pub struct Weights(SafeTensors);

impl Weights {
    /// Reads the headers, and checks them against the files' sizes.
    pub fn open(checkpoint: &Checkpoint) -> Result<Self> {
        let listing = match checkpoint
            .at_hand(SINGLE)
            .or_else(|| checkpoint.at_hand(INDEX))
        {
            Some(path) => Some(path),
            None => checkpoint
                .find(SINGLE)
                .transpose()
                .or_else(|| checkpoint.find(INDEX).transpose())
                .transpose()?,
        };
        let listing =
            listing.with_context(|| format!("{checkpoint} has neither {SINGLE} nor {INDEX}"))?;
        if listing.ends_with(INDEX) {
            for shard in SafeTensors::shards(&listing)? {
                checkpoint.file(&shard)?;
            }
        }
        Ok(Self(SafeTensors::open(listing)?))
    }

    /// The bytes of all tensors, as they are stored.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(StoredTensor::bytes).sum()
    }

    /// Whether there is a tensor `name`.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// The type in which the tensor `name` is stored: `f32`, `f16` or `bf16`.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        let stored = self.stored(name)?;
        let dtype = stored.dtype()?;
        ensure!(
            matches!(dtype, DType::F32 | DType::F16 | DType::Bf16),
            "cannot use {}: {name} is {dtype}, but must be f32, f16 or bf16",
            stored.path().display()
        );
        Ok(dtype)
    }

    /// Loads the named tensors, which must have these shapes, one after the other into one vector.
    pub fn load<T: AnyFloat>(
        &self,
        stream: &Stream,
        parts: &[(String, Vec<usize>)],
    ) -> Result<Tensor<T>> {
        let mut len = 0;
        for (name, shape) in parts {
            let stored = self.stored(name)?;
            ensure!(
                stored.shape() == shape,
                "cannot use {}: {name} has shape {:?}, but config.json makes it {shape:?}",
                stored.path().display(),
                stored.shape()
            );
            self.dtype(name)?;
            len += shape.iter().product::<usize>();
        }
        let (mut all, mut start) = (Tensor::zeros(stream, &[len])?, 0);
        for (name, shape) in parts {
            let end = start + shape.iter().product::<usize>();
            self.stored(name)?
                .load_into(stream, &mut all.narrow_mut(0, start..end)?)?;
            start = end;
        }
        Ok(all)
    }

    fn stored(&self, name: &str) -> Result<&StoredTensor> {
        ensure!(
            self.has(name),
            "{} has no tensor {name}, which config.json calls for",
            self.0.path().display()
        );
        Ok(self.0.get(name)?)
    }
}
