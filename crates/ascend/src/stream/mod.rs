//! Streams.

mod control;
mod life;
mod transfer;

use std::ffi::c_void;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use smallvec::SmallVec;

use crate::driver::{RawStream, outside_callbacks};
use crate::error::CalledAt;
use crate::hazard::{Access, Hold, Lane, Patience};
use crate::memory::Span;
use crate::trace::{Label, Queuing};
use crate::{Device, DeviceBuffer, Error, Result};
pub(crate) use control::within;
pub(crate) use life::{Abandoned, Owned};

/// A queue of work that runs in order, beside the host and beside other streams.
///
/// Work that shares a buffer with another stream's waits for that by itself. Threads may share a
/// stream.
///
/// # Blocking
///
/// A call that queues work returns before that runs. It blocks only while the queue is full, which
/// takes some 2,000 tasks, or as [any allocation](crate#blocking) may.
///
/// Dropping a stream blocks until its work has finished, unless that may still wait for a notify or
/// a value. A fault that it has not reported by then comes from [`Device::synchronize`].
///
/// # Errors
///
/// Any call that queues work, here or elsewhere in the crate, can give these, and those of
/// [any call](crate#errors):
///
/// - [`Error::WrongDevice`] if something that it is given belongs to another device.
/// - [`Error::Poisoned`] if the work would read memory that a fault may have reached.
/// - [`Error::OutOfMemory`] if there is no room for its result, or for its scratch memory.
/// - [`Error::Fault`] if CANN takes this occasion to report an earlier task's fault.
///
/// A fault of the new work comes later, from a wait such as [`synchronize`](Self::synchronize) or
/// [`download`](Self::download).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// let (first, second) = (device.stream()?, device.stream()?);
/// let x = first.upload(&[1, 2, 3])?;
/// let mut y = second.zeros::<i32>(3)?;
/// second.memcpy(&mut y, &x)?; // runs after the upload
/// assert_eq!(first.download(&y)?, [1, 2, 3]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclrtStream", alias = "cudaStream_t")]
pub struct Stream {
    owned: Owned,
    device: Device,
    /// The device ends its default stream.
    is_default: bool,
}

impl Device {
    /// Makes a stream of the highest priority.
    ///
    /// # Errors
    ///
    /// [`Error::Cann`] if the chip has no stream left. The message names the graphs that hold some.
    #[doc(alias = "aclrtCreateStream", alias = "cudaStreamCreate")]
    #[track_caller]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with_priority(0)
    }

    /// Makes a stream with a priority from 0, the highest, to 7. When several streams have work ready,
    /// the mock starts the highest first. A card may ignore the priority.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if `priority` is over 7. Also as for [`stream`](Self::stream).
    #[doc(
        alias = "aclrtCreateStreamWithConfig",
        alias = "cudaStreamCreateWithPriority"
    )]
    #[track_caller]
    pub fn stream_with_priority(&self, priority: u32) -> Result<Stream> {
        if priority > ascend_core::Stream::LEAST_PRIORITY {
            return Err(Error::invalid(format!(
                "a stream's priority is from 0 to 7, not {priority}"
            )));
        }
        self.0.close_abandoned(Patience::None);
        // A dropped graph holds its streams until its last replay is seen to have ended.
        self.0.pending.prune();
        let raw = RawStream::new(&self.0.context, priority);
        let raw = raw.map_err(|error| self.explain_lack_of_streams(error))?;
        Ok(Stream::new(self, raw))
    }

    /// A handle to the one stream that each device has for code that is given none. As in CANN, it has
    /// no special order against other streams. Dropping the handle does not wait.
    ///
    /// # Errors
    ///
    /// The first call makes the stream, and gives [`Error::Cann`] if the chip has none left.
    #[doc(alias = "aclrtCtxGetCurrentDefaultStream", alias = "cudaStreamLegacy")]
    #[track_caller]
    pub fn default_stream(&self) -> Result<Stream> {
        // It is not CANN's null stream, which other code could synchronise, and so swallow a fault.
        self.own_stream(&self.0.default_stream)
    }

    /// A handle to a stream that the device makes at its first use, and ends.
    #[track_caller]
    pub(crate) fn own_stream(&self, place: &OnceCell<Owned>) -> Result<Stream> {
        let made_at = Location::caller();
        let make = || {
            RawStream::new(&self.0.context, 0).map(|raw| Owned {
                lane: self.0.tracker.open(raw),
                made_at,
            })
        };
        Ok(Stream {
            owned: place.get_or_try_init(make)?.clone(),
            device: self.clone(),
            is_default: true,
        })
    }
}

impl Stream {
    #[track_caller]
    pub(crate) fn new(device: &Device, raw: RawStream) -> Self {
        let (lane, made_at) = (device.0.tracker.open(raw), Location::caller());
        Self {
            owned: Owned { lane, made_at },
            device: device.clone(),
            is_default: false,
        }
    }

    /// The device that runs this stream's work.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    #[inline]
    pub(crate) fn lane(&self) -> &Arc<Lane> {
        &self.owned.lane
    }

    pub(crate) fn made_at(&self) -> &'static Location<'static> {
        self.owned.made_at
    }

    /// The one way to queue work. `queue` makes the raw calls; it may use only the memory that
    /// `accesses` lists, in those modes, and must not call this stream again, whose lock is held.
    #[inline]
    #[track_caller]
    pub(crate) fn submit<'a>(
        &self,
        label: Label<'_>,
        accesses: impl IntoIterator<Item = Access<'a>, IntoIter: Clone>,
        queue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        self.submit_from(label, Location::caller(), accesses, None, queue)
    }

    /// As [`Stream::submit`], for work that the line `origin` asked for, and that may hold the stream up.
    #[inline]
    pub(crate) fn submit_from<'a>(
        &self,
        label: Label<'_>,
        origin: &'static Location<'static>,
        accesses: impl IntoIterator<Item = Access<'a>, IntoIter: Clone>,
        hold: Option<Hold>,
        queue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        let accesses = accesses.into_iter();
        self.device.check_owns(accesses.clone()).called_at(origin)?;
        self.submit_across(label, origin, accesses, hold, queue)
    }

    /// As [`Stream::submit_from`], for memory that may be another device's of the same machine.
    #[inline]
    pub(crate) fn submit_across<'a>(
        &self,
        label: Label<'_>,
        origin: &'static Location<'static>,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        hold: Option<Hold>,
        queue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        let queue = move |raw: &RawStream| {
            raw.set_origin(origin);
            queue(raw)
        };
        if self.device.0.probe.is_on() {
            // All is moved here, so that the other path need not keep any of it in memory.
            let (mut accesses, mut queue) = (accesses, Some(queue));
            let queue = &mut |raw: &RawStream| queue.take().map_or(Ok(()), |queue| queue(raw));
            return self
                .submit_traced((label, origin), &mut accesses, hold, queue)
                .called_at(origin);
        }
        // Returning the result itself would make a success copy an error's worth of bytes.
        if let Err(error) = (self.device.0.tracker).submit(self.lane(), accesses, hold, queue) {
            return Err(error.called_at(origin));
        }
        Ok(())
    }

    #[cold]
    fn submit_traced(
        &self,
        (label, origin): (Label<'_>, &'static Location<'static>),
        accesses: &mut dyn Iterator<Item = Access<'_>>,
        hold: Option<Hold>,
        queue: &mut dyn FnMut(&RawStream) -> Result<()>,
    ) -> Result<()> {
        let call = self.device.0.probe.queuing(self, label, origin);
        let accesses: SmallVec<[_; 8]> = accesses.collect();
        (self.device.0.tracker).submit(self.lane(), accesses.iter().copied(), hold, |raw| {
            Queuing::time(call.as_ref(), raw, queue)
        })
    }

    /// As [`Stream::submit_from`], for work that also gets the address of `bytes` with any contents, or
    /// null for none.
    #[inline]
    pub(crate) fn submit_with_scratch<'a>(
        &self,
        label: Label<'_>,
        origin: &'static Location<'static>,
        accesses: impl Iterator<Item = Access<'a>> + Clone,
        bytes: usize,
        queue: impl FnOnce(&RawStream, *mut c_void) -> Result<()>,
    ) -> Result<()> {
        let scratch = (bytes > 0).then(|| DeviceBuffer::<u8>::unwritten(self, bytes));
        let scratch = scratch.transpose().called_at(origin)?;
        let span = scratch.as_ref().map(DeviceBuffer::span);
        let address = span.map_or(std::ptr::null_mut(), Span::address);
        // The borrows are shortened to that of the scratch memory.
        let accesses = accesses.map(|Access { usage, mode }| Access { usage, mode });
        let accesses = accesses.chain(span.map(Span::overwrite));
        self.submit_from(label, origin, accesses, None, |raw| queue(raw, address))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.is_default {
            let (device, owned) = (self.device.clone(), self.owned.clone());
            outside_callbacks(move || device.0.drop_stream(owned));
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "stream of {} made at {}",
            self.device.0.name, self.owned.made_at
        )
    }
}
