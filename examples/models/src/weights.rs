//! Weights in `.safetensors` files.
//!
//! They are read a piece at a time, and not mapped: so they are in memory once, on the device.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ascend::DType;
use ascend::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;

use crate::Checkpoint;
use crate::checkpoint::{read_json, reading};

const SINGLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;
/// The elements that pass through the host at once.
const PIECE: usize = 1 << 18;

/// The tensors of a checkpoint, by name, in one file or several.
pub struct Weights {
    /// The file that lists them.
    listing: PathBuf,
    tensors: HashMap<String, Stored>,
}

struct Stored {
    path: PathBuf,
    /// Where the file's header ends.
    data_start: u64,
    info: TensorInfo,
}

#[derive(Deserialize)]
struct Index {
    weight_map: HashMap<String, String>,
}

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
        let mut files = vec![listing.clone()];
        if listing.ends_with(INDEX) {
            let shards: BTreeSet<_> = read_json::<Index>(&listing)?
                .weight_map
                .into_values()
                .collect();
            let fetch = |shard: &String| {
                let is_name = Path::new(shard).file_name() == Some(shard.as_ref());
                ensure!(
                    is_name,
                    "{} lists {shard:?}, which is not a file beside it",
                    listing.display()
                );
                checkpoint.file(shard)
            };
            files = shards.iter().map(fetch).collect::<Result<_>>()?;
        }

        let mut tensors = HashMap::new();
        for path in files {
            let (data_start, header) = reading(&path, || read_header(&path))?;
            for (name, info) in header.tensors() {
                let (path, info) = (path.clone(), info.clone());
                tensors.insert(
                    name,
                    Stored {
                        path,
                        data_start,
                        info,
                    },
                );
            }
        }
        Ok(Self { listing, tensors })
    }

    /// The bytes of all tensors, as they are stored.
    pub fn bytes(&self) -> usize {
        let ends = self.tensors.values().map(|stored| stored.info.data_offsets);
        ends.map(|(start, end)| end - start).sum()
    }

    /// Whether there is a tensor `name`.
    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// The type in which the tensor `name` is stored: `f32`, `f16` or `bf16`.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        let Stored { path, info, .. } = self.stored(name)?;
        match info.dtype {
            Dtype::F32 => Ok(DType::F32),
            Dtype::F16 => Ok(DType::F16),
            Dtype::BF16 => Ok(DType::Bf16),
            other => bail!(
                "cannot use {}: {name} is {other}, but must be F32, F16 or BF16",
                path.display()
            ),
        }
    }

    /// Loads the named tensors, which must have these shapes, one after the other into one vector.
    pub fn load<T: AnyFloat>(
        &self,
        stream: &Stream,
        parts: &[(String, Vec<usize>)],
    ) -> Result<Tensor<T>> {
        let mut len = 0;
        for (name, shape) in parts {
            let Stored { path, info, .. } = self.stored(name)?;
            ensure!(
                info.shape == *shape,
                "cannot use {}: {name} has shape {:?}, but config.json makes it {shape:?}",
                path.display(),
                info.shape
            );
            len += shape.iter().product::<usize>();
        }
        let (mut all, mut start) = (Tensor::zeros(stream, &[len])?, 0);
        for (name, shape) in parts {
            let end = start + shape.iter().product::<usize>();
            let read = match self.dtype(name)? {
                DType::F32 => Stored::read::<f32, T>,
                DType::F16 => Stored::read::<f16, T>,
                _ => Stored::read::<bf16, T>,
            };
            let stored = self.stored(name)?;
            reading(&stored.path, || read(stored, stream, &mut all, start..end))?;
            start = end;
        }
        Ok(all)
    }

    fn stored(&self, name: &str) -> Result<&Stored> {
        let missing = || {
            format!(
                "{} has no tensor {name}, which config.json calls for",
                self.listing.display()
            )
        };
        self.tensors.get(name).with_context(missing)
    }
}

impl Stored {
    /// Converts the elements, which are `S`, into a range of `target`.
    fn read<S: AnyFloat, T: AnyFloat>(
        &self,
        stream: &Stream,
        target: &mut Tensor<T>,
        range: std::ops::Range<usize>,
    ) -> Result<()> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(
            self.data_start + self.info.data_offsets.0 as u64,
        ))?;
        let mut buffer = vec![S::default(); range.len().min(PIECE)];
        for start in range.clone().step_by(PIECE) {
            let piece = &mut buffer[..PIECE.min(range.end - start)];
            file.read_exact(bytemuck::cast_slice_mut(piece))?;
            let converted = if ops::supports(stream.device(), "aclnnCast", S::DTYPE) {
                ops::cast(stream, &stream.copy_to_npu(piece, &[piece.len()])?)?
            } else {
                let values: Vec<_> = piece.iter().map(|x| T::from_f32(x.to_f32())).collect();
                stream.copy_to_npu(&values, &[values.len()])?
            };
            stream.copy_npu_to_npu(&mut target.narrow_mut(0, start..)?, &converted)?;
        }
        Ok(())
    }
}

/// Gives the header's end, and what it says.
fn read_header(path: &Path) -> Result<(u64, Metadata)> {
    const ADVICE: &str = "it is cut short, or is not a safetensors file; fetch it again";
    let mut file = File::open(path)?;
    let (size, mut prefix) = (file.metadata()?.len(), [0; 8]);
    ensure!(size >= 8, "it has only {size} bytes: {ADVICE}");
    file.read_exact(&mut prefix)?;
    let len = u64::from_le_bytes(prefix);
    ensure!(
        len <= MAX_HEADER.min(size - 8),
        "it has {size} bytes, but its header claims {len}: {ADVICE}"
    );

    let mut header = vec![0; len as usize];
    file.read_exact(&mut header)?;
    let header: Metadata = serde_json::from_slice(&header).context("its header is damaged")?;
    let expected = (8 + len).saturating_add(header.data_len() as u64);
    ensure!(
        size == expected,
        "it has {size} bytes, but its header calls for {expected}; fetch it again"
    );
    Ok((8 + len, header))
}
