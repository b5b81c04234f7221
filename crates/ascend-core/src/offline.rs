//! Offline models. Their format is the vendor's own, so what runs here is a stand-in for the file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::DType;
use crate::sync::lock;

/// An input or an output of a model.
#[derive(Clone, Debug)]
pub struct Port {
    /// What the model calls it.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// Its shape, with -1 for a length that varies.
    pub dims: Vec<i64>,
}

impl Port {
    /// Its shape where each length that varies is `batch`.
    pub fn shape(&self, batch: usize) -> Vec<usize> {
        let length = |&dim| usize::try_from(dim).unwrap_or(batch);
        self.dims.iter().map(length).collect()
    }

    /// Its bytes in that shape, or `usize::MAX` if they are too many to count.
    pub fn bytes(&self, batch: usize) -> usize {
        let lengths = self.shape(batch).into_iter();
        lengths.fold(self.dtype.size(), usize::saturating_mul)
    }
}

/// A host copy of an input or an output of one run.
pub struct Array {
    /// What it is.
    pub port: Port,
    /// Its shape in this run.
    pub shape: Vec<usize>,
    /// Its bytes, aligned for any element, and filled up to whole words.
    pub words: Vec<u64>,
}

/// Takes the inputs and what the outputs hold, and gives the outputs, or says what went wrong.
pub type Compute = dyn Fn(Vec<Array>, Vec<Array>) -> Result<Vec<Array>, String> + Send + Sync;

/// What takes the place of a model.
#[derive(Clone)]
pub struct StandIn {
    /// Its inputs.
    pub inputs: Vec<Port>,
    /// Its outputs.
    pub outputs: Vec<Port>,
    /// The sizes that its batch can have. Empty if it has no dynamic batch.
    pub batch_sizes: Vec<usize>,
    /// What it does.
    pub compute: Arc<Compute>,
}

/// What a model is loaded from.
#[derive(PartialEq, Eq)]
pub enum Source<'a> {
    /// A file, by its absolute path.
    File(PathBuf),
    /// The contents of one.
    Bytes(Cow<'a, [u8]>),
}

impl Source<'_> {
    /// The file at `path`, which need not exist.
    pub fn file(path: &Path) -> Self {
        Self::File(std::path::absolute(path).unwrap_or_else(|_| path.into()))
    }

    fn len(&self) -> Option<u64> {
        match self {
            Self::File(path) => Some(path.metadata().ok().filter(|it| it.is_file())?.len()),
            Self::Bytes(bytes) => Some(bytes.len() as u64),
        }
    }

    fn contents(&self) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::File(path) => std::fs::read(path).ok().map(Cow::Owned),
            Self::Bytes(bytes) => Some(Cow::Borrowed(bytes)),
        }
    }

    /// Empty files stand for no other, since tests make them as placeholders.
    fn has_contents_of(&self, other: &Self) -> bool {
        (self.len()).is_some_and(|len| len > 0 && Some(len) == other.len())
            && (self.contents()).is_some_and(|ours| Some(ours) == other.contents())
    }
}

/// The stand-ins of a device.
#[derive(Default)]
pub struct StandIns(Mutex<Vec<(Source<'static>, StandIn)>>);

impl StandIns {
    /// Has later loads of `source` give `stand_in`.
    pub fn register(&self, source: Source<'static>, stand_in: StandIn) {
        let mut all = lock(&self.0);
        all.retain(|(known, _)| *known != source);
        all.push((source, stand_in));
    }

    /// The stand-in for `source`, or else the newest for anything with its contents.
    pub fn find(&self, source: &Source<'_>) -> Option<StandIn> {
        let all = lock(&self.0);
        let same = all.iter().find(|(known, _)| known == source);
        let alike = || all.iter().rfind(|(known, _)| source.has_contents_of(known));
        same.or_else(alike).map(|(_, stand_in)| stand_in.clone())
    }
}
