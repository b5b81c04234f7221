//! Writing safetensors.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use safetensors::tensor::{Metadata, TensorInfo};

use super::index::Index;
use super::{MAX_JSON, TYPES};
use crate::draft::Draft;
use crate::files::io;
use crate::files::{Attempt, ensure, naming};
use crate::{AnyTensor, Result, Stream};

/// Writes named tensors, which may be any views, as one `.safetensors` file.
///
/// [Blocks](crate::files#blocking) until the file is on disk.
///
/// # Errors
///
/// [`Error::File`](crate::Error::File) if a name comes twice or is `__metadata__`, or the header
/// would pass 100 MB. Also as for [any file](crate::files#errors).
#[track_caller]
pub fn save_safetensors(
    stream: &Stream,
    path: impl AsRef<Path>,
    tensors: &[(impl AsRef<str>, AnyTensor)],
) -> Result<()> {
    let path = path.as_ref();
    naming(path, || {
        Ok(draft(stream, path, &listed(tensors)?)?.publish(path)?)
    })
}

/// Writes named tensors as shards, with an index. For the index `model.safetensors.index.json`, they
/// are `model-00001-of-00003.safetensors` and so on, beside it.
///
/// A shard has at most `shard_bytes` of elements, unless one tensor is larger.
///
/// Whenever the program stops, the index names the old tensors or the new ones, and never a mix. So
/// if the old index names those files, the new shards are `model-v2-00001-of-00003.safetensors` and so
/// on, and the old ones are removed once the index is replaced.
///
/// [Blocks](crate::files#blocking) until the files are on disk.
///
/// # Errors
///
/// [`Error::File`](crate::Error::File) if `index` does not end in `.safetensors.index.json`. Also
/// as for [`save_safetensors`].
#[expect(clippy::missing_panics_doc, reason = "its `expect`s cannot fail")]
#[track_caller]
pub fn save_shards(
    stream: &Stream,
    index: impl AsRef<Path>,
    tensors: &[(impl AsRef<str>, AnyTensor)],
    shard_bytes: usize,
) -> Result<()> {
    const ENDING: &str = ".safetensors.index.json";
    let path = index.as_ref();
    let (stem, tensors) = naming(path, || {
        let stem = path
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(ENDING));
        Ok((
            stem.ok_or(format!("the name of an index must end in {ENDING}"))?,
            listed(tensors)?,
        ))
    })?;
    let (mut shards, mut filled) = (Vec::<Vec<Named<'_>>>::new(), 0usize);
    for named in tensors {
        filled = filled.saturating_add(bytes(named.1));
        match shards.last_mut() {
            Some(shard) if filled <= shard_bytes => shard.push(named),
            _ => {
                filled = bytes(named.1);
                shards.push(vec![named]);
            }
        }
    }

    // An index that cannot be read has no tensors to lose.
    let old = Index::read(path).unwrap_or_default().shards();
    let is_old = |file: &String| old.binary_search(file).is_ok();
    let count = shards.len();
    let names = |version: usize| {
        let stem = match version {
            1 => stem.to_owned(),
            _ => format!("{stem}-v{version}"),
        };
        (1..=count).map(move |number| format!("{stem}-{number:05}-of-{count:05}.safetensors"))
    };
    let mut version = 1;
    while names(version).any(|file| is_old(&file)) {
        version += 1;
    }

    let (mut index, mut drafts) = (Index::default(), Vec::new());
    for (file, shard) in names(version).zip(&shards) {
        let path = path.with_file_name(&file);
        drafts.push((naming(&path, || draft(stream, &path, shard))?, path));
        for &(name, tensor) in shard {
            index.weight_map.insert(name.into(), file.clone());
            index.metadata.total_size += bytes(tensor);
        }
    }
    let json = serde_json::to_vec_pretty(&index).expect("an index is JSON");
    let last = naming(path, || Draft::write(path, |out| Ok(out.write_all(&json)?)))?;
    drafts.push((last, path.into()));
    for (draft, path) in drafts {
        naming(&path, || Ok(draft.publish(&path)?))?;
    }
    for file in (1..=version + 1).flat_map(names).filter(is_old) {
        // The save has succeeded, and a shard that stays only takes room.
        let _ = std::fs::remove_file(path.with_file_name(file));
    }
    Ok(())
}

type Named<'a> = (&'a str, &'a AnyTensor);

fn bytes(tensor: &AnyTensor) -> usize {
    tensor.len() * tensor.dtype().size()
}

fn listed(tensors: &[(impl AsRef<str>, AnyTensor)]) -> Attempt<Vec<Named<'_>>> {
    let (mut list, mut names) = (Vec::new(), HashSet::new());
    for (name, tensor) in tensors {
        let name = name.as_ref();
        ensure!(
            name != "__metadata__",
            "the format keeps the name {name} for itself"
        );
        ensure!(names.insert(name), "two tensors have the name {name:?}");
        list.push((name, tensor));
    }
    Ok(list)
}

/// The library's own writer takes each tensor whole, and has no way to hear that a download failed.
/// So it makes the header alone.
fn draft(stream: &Stream, path: &Path, tensors: &[Named<'_>]) -> Attempt<Draft> {
    // Wide types come first, so that each tensor is aligned for readers that map the file.
    let mut tensors = tensors.to_vec();
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype().size()));
    let mut end = 0usize;
    let describe = |&(name, tensor): &Named<'_>| {
        let (_, dtype) = *TYPES
            .iter()
            .find(|(known, _)| *known == tensor.dtype())
            .expect("the format has each type");
        let (shape, start) = (tensor.shape().to_vec(), end);
        end = end.saturating_add(bytes(tensor));
        (
            name.into(),
            TensorInfo {
                dtype,
                shape,
                data_offsets: (start, end),
            },
        )
    };
    // Without this note, some versions of `transformers` refuse a file.
    let notes = [("format".into(), "pt".into())].into();
    let header = Metadata::new(Some(notes), tensors.iter().map(describe).collect());
    let mut header =
        serde_json::to_vec(&header.map_err(|error| error.to_string())?).expect("a header is JSON");
    header.resize(header.len().next_multiple_of(8), b' ');
    let len = header.len() as u64;
    ensure!(
        len <= MAX_JSON,
        "its header would have {len} bytes, and the most is {MAX_JSON}"
    );
    Draft::write(path, |out| {
        out.write_all(&len.to_le_bytes())?;
        out.write_all(&header)?;
        tensors
            .iter()
            .try_for_each(|(_, tensor)| io::write_elements(out, stream, tensor))
    })
}
