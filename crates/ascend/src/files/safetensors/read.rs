//! Reading safetensors.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use safetensors::tensor::{Metadata, TensorInfo};

use super::index::Index;
use super::{MAX_JSON, TYPES};
use crate::files::io::{self, Elements};
use crate::files::{Attempt, ensure, naming};
use crate::tensor::{Layout, check};
use crate::{AnyTensor, AsTensorMut, DType, Element, Result, Stream, Tensor, with_element};

/// The tensors of a `.safetensors` file, or of the shards that an index lists, by name.
///
/// It keeps the files open and holds only their headers.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// use ascend::files::{SafeTensors, save_safetensors};
///
/// # let stream = Device::mock()?.stream()?;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("model.safetensors");
/// let bias = Tensor::from_slice(&stream, &[bf16::ONE; 2], &[2])?;
/// save_safetensors(&stream, &path, &[("bias", bias.into())])?;
///
/// let bias = SafeTensors::open(&path)?.get("bias")?.load_as::<f32>(&stream)?;
/// assert_eq!(bias.to_vec(&stream)?, [1.0, 1.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Debug)]
pub struct SafeTensors {
    path: PathBuf,
    tensors: BTreeMap<String, StoredTensor>,
}

/// One tensor of a [`SafeTensors`], still in its file.
pub struct StoredTensor {
    shard: Arc<Shard>,
    name: String,
    info: TensorInfo,
}

struct Shard {
    path: PathBuf,
    file: Mutex<File>,
    /// Where the header ends.
    data_start: u64,
}

impl SafeTensors {
    /// Reads the headers, and checks them against the files' sizes. A path that ends in `.json` is an
    /// index, such as `model.safetensors.index.json`.
    ///
    /// Blocks until the headers are read.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if a file is missing or damaged, or has a header of over
    /// 100 MB; or if an index names a file outside its folder, or a tensor that is not in its
    /// shard.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        if !path
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("json"))
        {
            let tensors = naming(&path, || read_shard(&path))?;
            return Ok(Self { path, tensors });
        }
        let (index, mut tensors) = (naming(&path, || Index::read(&path))?, BTreeMap::new());
        for shard in index.shards() {
            let shard_path = path.with_file_name(&shard);
            let mut found = naming(&shard_path, || read_shard(&shard_path))?;
            // Of tensors with one name, the index says which counts.
            found.retain(|name, _| index.weight_map.get(name).is_none_or(|home| *home == shard));
            naming(&path, || {
                for (name, tensor) in found {
                    let twice = tensors.insert(name, tensor).map(|first| first.name);
                    ensure!(
                        twice.is_none(),
                        "it does not say which shard's {} counts",
                        twice.unwrap_or_default()
                    );
                }
                Ok(())
            })?;
        }
        naming(&path, || {
            for (name, shard) in &index.weight_map {
                ensure!(
                    tensors.contains_key(name),
                    "it puts {name} in {shard}, which has no such tensor"
                );
            }
            Ok(())
        })?;
        Ok(Self { path, tensors })
    }

    /// The names of the files that an index lists, for fetching them before [`open`](Self::open).
    ///
    /// Blocks until the index is read.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if it is missing or damaged, or names a file outside its
    /// folder.
    pub fn shards(index: impl AsRef<Path>) -> Result<Vec<String>> {
        naming(index.as_ref(), || Ok(Index::read(index.as_ref())?.shards()))
    }

    /// The file or the index that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The tensors, in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &StoredTensor> {
        self.tensors.values()
    }

    /// Whether there is a tensor `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// The tensor `name`.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) if there is none.
    pub fn get(&self, name: &str) -> Result<&StoredTensor> {
        let missing = || format!("it has no tensor {name} among its {}", self.tensors.len()).into();
        naming(&self.path, || self.tensors.get(name).ok_or_else(missing))
    }
}

impl StoredTensor {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file that holds it.
    pub fn path(&self) -> &Path {
        &self.shard.path
    }

    /// The length of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.info.shape
    }

    /// The bytes that it takes in the file.
    pub fn bytes(&self) -> usize {
        self.info.data_offsets.1 - self.info.data_offsets.0
    }

    /// The type of its elements.
    ///
    /// # Errors
    ///
    /// [`Error::File`](crate::Error::File) for one that tensors do not have, such as a float of 8
    /// bits.
    pub fn dtype(&self) -> Result<DType> {
        let (name, stored) = (&self.name, self.info.dtype);
        naming(self.path(), || {
            match TYPES.iter().find(|(_, known)| *known == stored) {
            Some((dtype, _)) => Ok(*dtype),
            None => Err(format!("{name} is {stored}, which tensors do not have; convert it, or take its bytes with `load_bytes`").into()),
        }
        })
    }

    /// Loads it, with its stored type.
    ///
    /// [Blocks](crate::files#blocking) until it is read.
    ///
    /// # Errors
    ///
    /// As for [`dtype`](Self::dtype), and [`Error::File`](crate::Error::File) for more than eight
    /// dimensions. Also as for [any file](crate::files#errors).
    #[track_caller]
    pub fn load(&self, stream: &Stream) -> Result<AnyTensor> {
        self.read(self.dtype()?, |elements| {
            elements.load(stream, self.checked_shape()?)
        })
    }

    /// Loads it, and converts it to `T` as [`ops::cast`](crate::ops::cast) does. Only the result is
    /// ever whole in memory.
    ///
    /// [Blocks](crate::files#blocking) until it is read.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load).
    #[track_caller]
    pub fn load_as<T: Element>(&self, stream: &Stream) -> Result<Tensor<T>> {
        let mut tensor = naming(self.path(), || {
            Ok(Tensor::zeros(stream, self.checked_shape()?)?)
        })?;
        self.load_into(stream, &mut tensor)?;
        Ok(tensor)
    }

    /// As [`load_as`](Self::load_as), into a tensor or a part of one.
    ///
    /// [Blocks](crate::files#blocking) until it is read.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) unless `target` is contiguous and can be
    /// written. [`Error::File`](crate::Error::File) unless it has as many elements, in any shape.
    /// Also as for [`dtype`](Self::dtype) and for [any file](crate::files#errors).
    #[track_caller]
    pub fn load_into<T: Element>(
        &self,
        stream: &Stream,
        target: &mut impl AsTensorMut<T>,
    ) -> Result<()> {
        let (dtype, target) = (self.dtype()?, target.as_tensor_mut()?);
        check("load_into", target.layout.expect_contiguous())?;
        self.read(dtype, |elements| {
            ensure!(
                target.layout.len() * dtype.size() == self.bytes(),
                "{} has shape {:?}, which does not fill a target of shape {:?}",
                self.name,
                self.shape(),
                target.shape()
            );
            with_element!(dtype, S => elements.read_as::<S, T>(stream, target))
        })
    }

    /// Loads its bytes as a vector, whatever its type: those under a byte stay packed.
    ///
    /// [Blocks](crate::files#blocking) until it is read.
    ///
    /// # Errors
    ///
    /// As for [any file](crate::files#errors).
    #[track_caller]
    pub fn load_bytes(&self, stream: &Stream) -> Result<Tensor<u8>> {
        self.read(DType::U8, |elements| elements.load(stream, &[self.bytes()]))?
            .typed()
    }

    fn checked_shape(&self) -> Attempt<&[usize]> {
        Layout::dense(self.shape()).map_err(|why| format!("for {}, {why}", self.name))?;
        Ok(self.shape())
    }

    #[track_caller]
    fn read<R>(&self, dtype: DType, take: impl FnOnce(Elements<'_>) -> Attempt<R>) -> Result<R> {
        naming(self.path(), || {
            let mut file = self
                .shard
                .file
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(
                self.shard.data_start + self.info.data_offsets.0 as u64,
            ))?;
            take(Elements {
                reader: &mut *file,
                dtype,
                is_big_endian: false,
            })
        })
    }
}

impl fmt::Debug for StoredTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{:?} in {}",
            self.info.dtype,
            self.shape(),
            self.path().display()
        )
    }
}

/// Reads one file's header.
fn read_shard(path: &Path) -> Attempt<BTreeMap<String, StoredTensor>> {
    const ADVICE: &str = "it is cut short, or is not a safetensors file; fetch it again";
    let ((mut file, size), mut prefix) = (io::open(path)?, [0; 8]);
    ensure!(size >= 8, "it has only {size} bytes: {ADVICE}");
    file.read_exact(&mut prefix)?;
    ensure!(
        &prefix != b"version ",
        "it is a Git LFS pointer; fetch the file with `git lfs pull`"
    );
    let len = u64::from_le_bytes(prefix);
    ensure!(
        len <= size - 8,
        "it has {size} bytes, but its header claims {len}: {ADVICE}"
    );
    ensure!(
        len <= MAX_JSON,
        "its header claims {len} bytes, and the most is {MAX_JSON}"
    );

    let mut header = vec![0; len as usize];
    file.read_exact(&mut header)?;
    let header: Metadata = serde_json::from_slice(&header)
        .map_err(|error| format!("its header is damaged: {error}"))?;
    let data_start = 8 + len;
    io::expect_size(size, data_start.saturating_add(header.data_len() as u64))?;

    let (path, file) = (path.to_owned(), Mutex::new(file));
    let shard = Arc::new(Shard {
        path,
        file,
        data_start,
    });
    let stored = |(name, info): (String, &TensorInfo)| {
        let (shard, info) = (shard.clone(), info.clone());
        (name.clone(), StoredTensor { shard, name, info })
    };
    Ok(header.tensors().into_iter().map(stored).collect())
}
