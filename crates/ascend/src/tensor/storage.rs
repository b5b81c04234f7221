//! What tensors are views of.

use std::sync::Arc;

use super::{Checked, Layout};
use crate::executor::SlotId;
use crate::memory::Span;
use crate::{Device, DeviceBuffer, PinnedBuffer};

/// Why a stand-in cannot be used outside its executor.
pub(crate) const STAND_IN: &str = "the tensor is an executor's stand-in, and has no elements; \
    use it with that executor or capture, or use the results of `Plan::run` or `Graph::replay`";

pub(crate) enum Storage {
    Buffer(DeviceBuffer<u8>),
    /// That of a [`HostTensor`](crate::HostTensor).
    Host(PinnedBuffer<u8>),
    /// Memory that an executor's plan finds each time it runs.
    StandIn(SlotId),
}

impl Storage {
    /// All of the memory.
    #[inline]
    pub(crate) fn span(&self) -> Checked<Span<'_>> {
        match self {
            Self::Buffer(buffer) => Ok(buffer.span()),
            Self::Host(buffer) => Ok(buffer.span()),
            Self::StandIn(_) => Err(STAND_IN.into()),
        }
    }

    pub(crate) fn device(&self) -> Checked<&Device> {
        match self {
            Self::Buffer(buffer) => Ok(buffer.device()),
            Self::Host(buffer) => Ok(buffer.device()),
            Self::StandIn(_) => Err(STAND_IN.into()),
        }
    }
}

/// A tensor, without its element type.
#[derive(Clone)]
pub struct View {
    pub(crate) storage: Arc<Storage>,
    pub(crate) layout: Layout,
}

impl View {
    /// Fails unless it may be written for as long as it is borrowed.
    pub(crate) fn expect_writable(&mut self) -> Checked<()> {
        let layout = &self.layout;
        layout.expect_nd()?;
        if layout.repeats() {
            return Err(format!(
                "the tensor of {layout} is broadcast, so a write would reach an element twice; \
                 copy it with `ops::contiguous`"
            ));
        }
        if Arc::get_mut(&mut self.storage).is_none() {
            return Err(format!(
                "the tensor of shape {:?} cannot be written while a view, a clone, a plan or a graph shares \
                 its memory; drop those first, or write to a copy from `ops::duplicate`. \
                 To write it inside a plan or a graph, pass it as an argument or an input",
                layout.shape
            ));
        }
        Ok(())
    }
}
