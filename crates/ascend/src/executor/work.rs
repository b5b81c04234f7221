//! One piece of work on tensors, and the two ways that it can go.

use std::ffi::c_void;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Executor, Scratch};
use crate::driver::RawStream;
use crate::error::CalledAt;
use crate::hazard::{Access, Mode};
use crate::memory::{Source, Span, Target, Transfer};
use crate::ops::TAKE_NZ;
use crate::tensor::{Layout, Storage, check};
use crate::trace::Label;
use crate::{DType, Device, DeviceBuffer, Format, Result, Stream};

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
    #[inline(always)]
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

    #[inline]
    fn access(&self) -> Access<'a> {
        self.span.used(self.mode)
    }
}

/// What work needs to queue itself.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) sink: Sink<'a>,
    pub(crate) operands: &'a [Bound<'a>],
    /// The user's line that issued it.
    pub(crate) origin: &'static Location<'static>,
}

/// What takes the raw calls of some work.
#[derive(Clone, Copy)]
pub(crate) enum Sink<'a> {
    Stream(&'a Stream),
    /// A stream that stores them in a graph, which tracks their memory on each replay.
    Stored {
        raw: &'a RawStream,
        device: &'a Device,
        scratch: &'a Scratch,
        may_allocate: bool,
    },
    /// A stream of C++, with `room` bytes of its memory at `scratch`. With no stream, nothing is
    /// queued, and the room grows to what the work asks for.
    #[cfg(feature = "cxx")]
    Outside {
        raw: Option<&'a RawStream>,
        device: &'a Device,
        scratch: *mut c_void,
        room: &'a std::cell::Cell<usize>,
    },
}

impl<'a> Call<'a> {
    #[inline]
    pub(crate) fn device(self) -> &'a Device {
        match self.sink {
            Sink::Stream(stream) => stream.device(),
            Sink::Stored { device, .. } => device,
            #[cfg(feature = "cxx")]
            Sink::Outside { device, .. } => device,
        }
    }

    /// As [`Stream::submit`], for work that uses the operands.
    #[inline]
    pub(crate) fn submit(
        self,
        label: Label<'_>,
        queue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        self.submit_with_scratch(label, 0, |raw, _| queue(raw))
    }

    /// As [`Stream::submit_with_scratch`], for work that uses the operands.
    #[inline]
    pub(crate) fn submit_with_scratch(
        self,
        label: Label<'_>,
        bytes: usize,
        queue: impl FnOnce(&RawStream, *mut c_void) -> Result<()>,
    ) -> Result<()> {
        match self.sink {
            Sink::Stream(stream) => {
                let accesses = self.operands.iter().map(Bound::access);
                stream.submit_with_scratch(label, self.origin, accesses, bytes, queue)
            }
            Sink::Stored {
                raw,
                device,
                scratch,
                may_allocate,
            } => {
                let address = scratch
                    .address(bytes, may_allocate.then_some(device))
                    .called_at(self.origin)?;
                raw.set_origin(self.origin);
                queue(raw, address)
            }
            #[cfg(feature = "cxx")]
            Sink::Outside {
                raw, scratch, room, ..
            } => {
                let had = room.replace(room.get().max(bytes));
                let Some(raw) = raw else { return Ok(()) };
                if bytes > had {
                    return Err(crate::Error::Invalid(format!(
                        "the step at {} now needs a workspace of {bytes} bytes, but phase one allowed for {had}",
                        self.origin
                    )));
                }
                raw.set_origin(self.origin);
                raw.amend_origin(|origin| origin.is_tracked = false);
                queue(raw, scratch)
            }
        }
    }

    /// The work that copies its first operand into its second, which has as many bytes.
    pub(crate) fn copy(self) -> Result<()> {
        let [from, to] = [0, 1].map(|index| self.operands[index].span);
        let transfer = Transfer::new(Target::<u8>::tracked(to), Source::tracked(from))?;
        // SAFETY: both sides are operands.
        self.submit(transfer.label(), |raw| unsafe { transfer.issue(raw) })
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
    #[track_caller]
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
        match self {
            Self::Now(stream) => Call::now(stream, name, operands, work),
            Self::Later(executor) => executor.record(name, operands, Arc::new(work)),
        }
    }
}

impl Call<'_> {
    /// Calls `work` with the memory of `operands`.
    #[inline]
    #[track_caller]
    pub(crate) fn now(
        stream: &Stream,
        name: &'static str,
        operands: &[Operand<'_>],
        work: impl FnOnce(Call<'_>) -> Result<()>,
    ) -> Result<()> {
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
            sink: Sink::Stream(stream),
            operands: &bound,
            origin: Location::caller(),
        })
    }
}
