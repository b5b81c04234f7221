//! A model's inputs and outputs.

use std::fmt;

use ascend_sys::aclnn::dtype_of;

use crate::DType;
use crate::driver::RawPort;
use crate::tensor::{Checked, Layout};

/// An input or an output of a [`Model`](crate::Model). It prints as `image: f32[1, 3, 224, 224]`.
#[derive(Clone, PartialEq, Eq)]
pub struct Port {
    name: String,
    dtype: DType,
    pub(super) layout: Layout,
    /// The bytes that CANN wants its buffer to have, which may be more than its elements take.
    pub(super) bytes: usize,
}

impl Port {
    /// Takes `batch` for each length that varies. Fails if a tensor cannot stand for the port.
    pub(super) fn new(raw: &RawPort, batch: Option<usize>) -> Checked<Self> {
        let RawPort {
            name,
            data_type,
            dims,
            bytes,
        } = raw;
        let dtype = dtype_of(*data_type).ok_or_else(|| {
            format!("`{name}` has CANN's element type {data_type}, which no tensor can hold")
        })?;
        let length = |&dim| usize::try_from(dim).ok().or(batch.filter(|_| dim == -1));
        let shape: Vec<_> = (dims.iter().map(length).collect::<Option<_>>()).ok_or_else(|| {
            format!(
                "`{name}` has the shape {dims:?}, but only a batch size may vary; \
                 convert the model with fixed shapes, or with `atc --dynamic_batch_size`"
            )
        })?;
        let layout = Layout::dense(&shape).map_err(|why| format!("`{name}`: {why}"))?;
        let port = Self {
            name: name.clone(),
            dtype,
            layout,
            bytes: *bytes,
        };
        match layout.len() * dtype.size() {
            needed if needed <= *bytes => Ok(port),
            needed => Err(format!(
                "`{port}` takes {needed} bytes, but the model says that it has {bytes}"
            )),
        }
    }

    /// What the model calls it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }
}

pub(super) fn list(ports: &[Port]) -> String {
    Vec::from_iter(ports.iter().map(Port::to_string)).join(", ")
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{:?}", self.name, self.dtype, self.shape())
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
