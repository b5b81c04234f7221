//! The exchanges, and what each demands of its arguments.

use std::panic::Location;

use ascend_core::collective::{Exchange, Pattern};

use super::batch::Call;
use super::{Communicator, OnStream, Reduction, Turn};
use crate::error::CalledAt;
use crate::hazard::Mode::{self, Overwrite, Update};
use crate::memory::Span;
use crate::tensor::{check, refusal};
use crate::{CopySource, CopyTarget, DType, DeviceBuffer, Element, Result};

#[track_caller]
fn on_device<'a>(name: &'static str, span: Option<Span<'a>>) -> Result<Span<'a>> {
    let why = || "the data is in host memory; upload it first".into();
    check(name, span.ok_or_else(why))
}

#[track_caller]
fn read<'a, T: Element>(name: &'static str, data: &'a impl CopySource<T>) -> Result<Span<'a>> {
    on_device(name, data.source()?.on_device())
}

#[track_caller]
fn write<'a, T: Element>(name: &'static str, data: &'a mut impl CopyTarget<T>) -> Result<Span<'a>> {
    on_device(name, data.target()?.on_device())
}

/// No group has the rank that stands for those that are too great.
fn narrow(rank: usize) -> u32 {
    rank.try_into().unwrap_or(u32::MAX)
}

impl Communicator {
    /// Replaces each rank's `data` by the reduction of all.
    ///
    /// [Blocks](Self#blocking) until the other ranks have made their calls, and returns before the
    /// work runs.
    ///
    /// # Errors
    ///
    /// As for [any exchange](Self#errors).
    #[doc(alias = "HcclAllReduce", alias = "ncclAllReduce")]
    #[track_caller]
    pub fn all_reduce<'a: 'b, 'b, T: Element>(
        &'a self,
        on: impl OnStream<'a, 'b>,
        data: &'a mut impl CopyTarget<T>,
        how: Reduction,
    ) -> Result<()> {
        let (name, pattern) = ("all_reduce", Pattern::AllReduce(how));
        let data = write(name, data)?;
        self.call::<T>(name, on.turn(), pattern, Some(data), Some((data, Update)))
    }

    /// Replaces the `data` of the rank `root` by the reduction of all. The others keep theirs.
    ///
    /// [Blocks](Self#blocking) until the other ranks have made their calls, and returns before the
    /// work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if there is no rank `root`. Also as for
    /// [any exchange](Self#errors).
    #[doc(alias = "HcclReduce", alias = "ncclReduce")]
    #[track_caller]
    pub fn reduce<'a: 'b, 'b, T: Element>(
        &'a self,
        on: impl OnStream<'a, 'b>,
        data: &'a mut impl CopyTarget<T>,
        how: Reduction,
        root: usize,
    ) -> Result<()> {
        let (name, pattern) = ("reduce", Pattern::Reduce(how, narrow(root)));
        let data = write(name, data)?;
        let target = (root == self.rank()).then_some((data, Update));
        self.call::<T>(name, on.turn(), pattern, Some(data), target)
    }

    /// Replaces each rank's `data` by that of the rank `root`.
    ///
    /// [Blocks](Self#blocking) until the other ranks have made their calls, and returns before the
    /// work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if there is no rank `root`. Also as for
    /// [any exchange](Self#errors).
    #[doc(alias = "HcclBroadcast", alias = "ncclBroadcast")]
    #[track_caller]
    pub fn broadcast<'a: 'b, 'b, T: Element>(
        &'a self,
        on: impl OnStream<'a, 'b>,
        data: &'a mut impl CopyTarget<T>,
        root: usize,
    ) -> Result<()> {
        let (name, pattern) = ("broadcast", Pattern::Broadcast(narrow(root)));
        let mode = if root == self.rank() {
            Update
        } else {
            Overwrite
        };
        self.call::<T>(
            name,
            on.turn(),
            pattern,
            None,
            Some((write(name, data)?, mode)),
        )
    }

    /// Fills each rank's `target` with the `source` of all, in the order of ranks. So it is
    /// [`size`](Self::size) times as long.
    ///
    /// [Blocks](Self#blocking) until the other ranks have made their calls, and returns before the
    /// work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if the lengths are not in that ratio. Also as
    /// for [any exchange](Self#errors).
    #[doc(alias = "HcclAllGather", alias = "ncclAllGather")]
    #[track_caller]
    pub fn all_gather<'a: 'b, 'b, T: Element>(
        &'a self,
        on: impl OnStream<'a, 'b>,
        target: &'a mut impl CopyTarget<T>,
        source: &'a impl CopySource<T>,
    ) -> Result<()> {
        let name = "all_gather";
        let (source, target) = (read(name, source)?, (write(name, target)?, Overwrite));
        self.call::<T>(
            name,
            on.turn(),
            Pattern::AllGather,
            Some(source),
            Some(target),
        )
    }

    /// Reduces the `source` of all ranks, and fills each rank's `target` with its part of the result.
    /// So `source` is [`size`](Self::size) times as long.
    ///
    /// [Blocks](Self#blocking) until the other ranks have made their calls, and returns before the
    /// work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if the lengths are not in that ratio. Also as
    /// for [any exchange](Self#errors).
    #[doc(alias = "HcclReduceScatter", alias = "ncclReduceScatter")]
    #[track_caller]
    pub fn reduce_scatter<'a: 'b, 'b, T: Element>(
        &'a self,
        on: impl OnStream<'a, 'b>,
        target: &'a mut impl CopyTarget<T>,
        source: &'a impl CopySource<T>,
        how: Reduction,
    ) -> Result<()> {
        let (name, pattern) = ("reduce_scatter", Pattern::ReduceScatter(how));
        let (source, target) = (read(name, source)?, (write(name, target)?, Overwrite));
        self.call::<T>(name, on.turn(), pattern, Some(source), Some(target))
    }

    /// Sends `data` to the rank `to`. Nothing is buffered: this rank's later exchanges, and the stream's
    /// later work, wait until that rank [receives](Self::receive) it.
    ///
    /// [Blocks](Self#blocking) until that rank has made its call, and returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if there is no such rank, or it is this one.
    /// Also as for [any exchange](Self#errors).
    #[doc(alias = "HcclSend", alias = "ncclSend")]
    #[track_caller]
    pub fn send<'a: 'b, 'b, T: Element>(
        &'a self,
        on: impl OnStream<'a, 'b>,
        data: &'a impl CopySource<T>,
        to: usize,
    ) -> Result<()> {
        let (name, pattern) = ("send", Pattern::Message(self.rank, narrow(to)));
        self.call::<T>(name, on.turn(), pattern, Some(read(name, data)?), None)
    }

    /// Fills `data` with what the rank `from` [sends](Self::send) next.
    ///
    /// [Blocks](Self#blocking) until that rank has made its call, and returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if there is no such rank, or it is this one.
    /// Also as for [any exchange](Self#errors).
    #[doc(alias = "HcclRecv", alias = "ncclRecv")]
    #[track_caller]
    pub fn receive<'a: 'b, 'b, T: Element>(
        &'a self,
        on: impl OnStream<'a, 'b>,
        data: &'a mut impl CopyTarget<T>,
        from: usize,
    ) -> Result<()> {
        let (name, pattern) = ("receive", Pattern::Message(narrow(from), self.rank));
        let target = (write(name, data)?, Overwrite);
        self.call::<T>(name, on.turn(), pattern, None, Some(target))
    }

    /// Makes the stream's later work wait until the streams of all ranks have come this far.
    ///
    /// [Blocks](Self#blocking) until the other ranks have made their calls, and returns before the
    /// work runs.
    ///
    /// # Errors
    ///
    /// As for [any exchange](Self#errors).
    #[doc(alias = "HcclBarrier")]
    #[track_caller]
    pub fn barrier<'a: 'b, 'b>(&'a self, on: impl OnStream<'a, 'b>) -> Result<()> {
        self.call::<u8>("barrier", on.turn(), Pattern::Barrier, None, None)
    }

    #[track_caller]
    fn call<'a, T: Element>(
        &'a self,
        name: &'static str,
        on: Turn<'a, '_>,
        pattern: Pattern,
        source: Option<Span<'a>>,
        target: Option<(Span<'a>, Mode)>,
    ) -> Result<()> {
        let (stream, size) = (on.stream, self.size());
        stream
            .device()
            .check_is("communicator", &self.device.0.name)?;
        check(name, pattern.check_ranks(self.circle.size))?;
        let [from, to] = [source, target.map(|(span, _)| span)]
            .map(|side| side.map_or(0, |span| span.bytes / size_of::<T>()));
        let (count, whole) = match pattern {
            Pattern::AllGather => (from, Some(("target", to))),
            Pattern::ReduceScatter(_) => (to, Some(("source", from))),
            _ => (from.max(to), None),
        };
        if let Some((side, len)) = whole.filter(|(_, len)| count.checked_mul(size) != Some(*len)) {
            let why = format!(
                "the {side} has {len} elements, but needs {count} for each of {size} ranks"
            );
            return Err(refusal(name, why));
        }
        let dtype = match (T::DTYPE, pattern.reduction()) {
            (DType::Bool, Some(_)) => {
                return Err(refusal(
                    name,
                    "bool cannot be reduced; cast it to i8".to_string(),
                ));
            }
            (DType::Bool, None) => DType::U8,
            (dtype, _) => dtype,
        };
        let needs_scratch = matches!(pattern, Pattern::Reduce(..)) && target.is_none();
        let scratch =
            needs_scratch.then(|| DeviceBuffer::unwritten(stream, count * size_of::<T>()));
        let call = Call {
            communicator: self,
            stream,
            exchange: Exchange {
                pattern,
                dtype,
                count,
            },
            at: Location::caller(),
            source,
            target,
            scratch: scratch.transpose().called_at(Location::caller())?,
        };
        self.device.check_owns(call.accesses().into_iter())?;
        on.take(call)
    }
}
