//! The index of a sharded checkpoint.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::MAX_JSON;
use crate::files::{Attempt, ensure, io};

#[derive(Default, Deserialize, Serialize)]
#[serde(expecting = "an object with a weight_map")]
pub(super) struct Index {
    #[serde(skip_deserializing)]
    pub(super) metadata: Totals,
    /// The file of each tensor.
    pub(super) weight_map: BTreeMap<String, String>,
}

#[derive(Default, Serialize)]
pub(super) struct Totals {
    pub(super) total_size: usize,
}

impl Index {
    /// Each shard of the result is the bare name of a file, so it lies in the index's folder.
    pub(super) fn read(path: &Path) -> Attempt<Self> {
        let (mut file, size) = io::open(path)?;
        ensure!(
            size <= MAX_JSON,
            "it has {size} bytes, and the most for an index is {MAX_JSON}"
        );
        let mut text = String::new();
        file.read_to_string(&mut text)
            .map_err(|error| format!("{error}; an index is JSON in UTF-8"))?;
        let index: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("its JSON is damaged: {error}"))?;
        for shard in index.weight_map.values() {
            ensure!(
                Path::new(shard).file_name() == Some(shard.as_ref()),
                "it lists {shard:?}, which is not a file beside it"
            );
        }
        Ok(index)
    }

    /// The files, each once and in order.
    pub(super) fn shards(&self) -> Vec<String> {
        let mut shards: Vec<&String> = self.weight_map.values().collect();
        shards.sort();
        shards.dedup();
        shards.into_iter().cloned().collect()
    }
}
