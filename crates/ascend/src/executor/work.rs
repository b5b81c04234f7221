//! One piece of work on tensors, and the two ways that it can go.

use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Executor;
use crate::driver::RawStream;
use crate::hazard::{Access, Mode};
use crate::memory::Span;
use crate::ops::TAKE_NZ;
use crate::tensor::{Layout, Storage, check};
use crate::{DType, DeviceBuffer, DeviceSlice, DeviceSliceMut, Format, Result, Stream};

/// A tensor, and what some work does to its elements.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub(crate) storage: &'a Arc<Storage>,
    pub(crate) layout: &'a Layout,
    pub(crate) dtype: DType,
    pub(crate) mode: Mode,
}

/// An operand whose memory is known.
pub(crate) struct Bound<'a> {
    /// From its first element to its last.
    pub(crate) span: Span<'a>,
    pub(crate) layout: &'a Layout,
    pub(crate) dtype: DType,
    mode: Mode,
}

pub(super) type Bindings<'a> = SmallVec<[Bound<'a>; 6]>;

impl<'a> Bound<'a> {
    #[inline]
    pub(super) fn new(
        storage: Span<'a>,
        layout: &'a Layout,
        dtype: DType,
        mode: Mode,
    ) -> Result<Self> {
        let (reach, has_gaps) = match layout.format {
            Format::Nd => {
                let reach = layout.reach();
                (reach.clone(), reach.len() > layout.len())
            }
            Format::Nz => (0..layout.storage_shape(dtype).iter().product(), false),
        };
        let mode = match mode {
            Mode::Overwrite if has_gaps => Mode::Update,
            mode => mode,
        };
        let span = storage.part(reach, dtype.size())?;
        Ok(Self {
            span,
            layout,
            dtype,
            mode,
        })
    }

    pub(crate) fn bytes(&self) -> DeviceSlice<'a, u8> {
        DeviceSlice::new(self.span)
    }

    pub(crate) fn bytes_mut(&self) -> DeviceSliceMut<'a, u8> {
        debug_assert!(self.mode != Mode::Read);
        DeviceSliceMut::new(self.span)
    }

    #[inline]
    fn access(&self) -> Access<'a> {
        self.span.used(self.mode)
    }
}

/// What work needs to queue itself.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) operands: &'a [Bound<'a>],
    /// The user's line that issued it.
    pub(crate) origin: &'static Location<'static>,
}

impl Call<'_> {
    /// As [`Stream::submit`], for work that uses the operands and may use `scratch`.
    #[inline]
    pub(crate) fn submit(
        self,
        scratch: Option<Span<'_>>,
        queue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        let operands = self.operands.iter().map(Bound::access);
        let accesses = operands.chain(scratch.map(Span::overwrite));
        self.stream.submit_from(self.origin, accesses, None, queue)
    }
}

/// Where work goes.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    Now(&'a Stream),
    Later(&'a Executor),
}

impl Route<'_> {
    /// Storage with any contents.
    #[inline]
    pub(crate) fn allocate(self, bytes: usize) -> Result<Arc<Storage>> {
        Ok(Arc::new(match self {
            Self::Now(stream) => Storage::Buffer(DeviceBuffer::unwritten(stream, bytes)?),
            Self::Later(executor) => executor.temporary(bytes),
        }))
    }

    /// Has `work` called with the memory of `operands`: now, or each time that the plan runs.
    #[inline]
    #[track_caller]
    pub(crate) fn issue(
        self,
        name: &'static str,
        operands: &[Operand<'_>],
        work: impl Fn(Call<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        for Operand { layout, .. } in operands {
            if layout.format != Format::Nd && !TAKE_NZ.contains(&name) {
                check(name, layout.expect_nd())?;
            }
        }
        let stream = match self {
            Self::Now(stream) => stream,
            Self::Later(executor) => return executor.record(name, operands, Box::new(work)),
        };
        let mut bound = Bindings::new();
        for &Operand {
            storage,
            layout,
            dtype,
            mode,
        } in operands
        {
            bound.push(Bound::new(
                check(name, storage.span())?,
                layout,
                dtype,
                mode,
            )?);
        }
        work(Call {
            stream,
            operands: &bound,
            origin: Location::caller(),
        })
    }
}
