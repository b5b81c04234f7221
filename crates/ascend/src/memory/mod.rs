//! Device and pinned memory: the pool, the typed buffers and their views, and copies.

mod buffer;
mod copy;
mod peer;
mod pinned;
mod pool;
mod rows;
mod slice;
mod span;

pub use buffer::DeviceBuffer;
pub use copy::{CopySource, CopyTarget};
pub(crate) use copy::{Source, Target, Transfer};
pub use pinned::PinnedBuffer;
pub(crate) use pool::Pool;
pub use pool::PoolStatistics;
pub use rows::Rows;
pub use slice::{AsDeviceSlice, AsDeviceSliceMut, DeviceSlice, DeviceSliceMut};
pub(crate) use span::{Span, bounds};
