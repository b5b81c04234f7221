//! Making ranks' calls: one, or those of several ranks from one thread.

use std::collections::HashSet;
use std::panic::Location;
use std::ptr::null_mut;

use ascend_core::collective::Exchange;
use ascend_sys::HCCL_E_NOT_SUPPORT;
use smallvec::SmallVec;

use super::Communicator;
use super::circle::{Agreement, Arrival};
use crate::driver::refuse_in_callback;
use crate::error::CalledAt;
use crate::hazard::{Access, Hold, Mode};
use crate::memory::Span;
use crate::sync::lock;
use crate::trace::{Label, Queuing};
use crate::{DeviceBuffer, Error, Result, Stream};

/// The most kinds of exchange that a communicator remembers having made.
const MAX_KNOWN: usize = 4096;

/// One rank's part in an exchange, with its memory.
pub(super) struct Call<'a> {
    pub(super) communicator: &'a Communicator,
    pub(super) stream: &'a Stream,
    pub(super) exchange: Exchange,
    pub(super) at: &'static Location<'static>,
    pub(super) source: Option<Span<'a>>,
    pub(super) target: Option<(Span<'a>, Mode)>,
    /// A target that HCCL demands, and that nobody reads.
    pub(super) scratch: Option<DeviceBuffer<u8>>,
}

/// Where a [`Communicator`]'s call goes: `&stream` makes it now, and [`Batch::on`] with the others of
/// a batch. A plan or a graph cannot hold one:
///
/// ```compile_fail,E0277
/// fn record(rank: &ascend::Communicator, on: &ascend::Capture) -> ascend::Result<()> {
///     rank.barrier(on)
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "an exchange between ranks cannot be sent to `{Self}`",
    note = "pass `&stream` or `batch.on(&stream)`; a plan or a graph cannot hold an exchange, so make it between two of them"
)]
pub trait OnStream<'a, 'b> {
    #[doc(hidden)]
    fn turn(self) -> Turn<'a, 'b>;
}

/// A stream in a [`Batch`].
pub struct Turn<'a, 'b> {
    pub(super) stream: &'a Stream,
    batch: Option<&'b mut Batch<'a>>,
}

impl<'a: 'b, 'b> OnStream<'a, 'b> for &'a Stream {
    fn turn(self) -> Turn<'a, 'b> {
        let (stream, batch) = (self, None);
        Turn { stream, batch }
    }
}

impl<'a, 'b> OnStream<'a, 'b> for Turn<'a, 'b> {
    fn turn(self) -> Self {
        self
    }
}

impl<'a> Turn<'a, '_> {
    pub(super) fn take(self, call: Call<'a>) -> Result<()> {
        match self.batch {
            Some(batch) => batch.0.push(call),
            None => make(&[call])?,
        }
        Ok(())
    }
}

/// The calls of several ranks, which one thread makes together.
///
/// A rank's call blocks until the other ranks have made theirs, so one thread cannot make them in turn.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// use ascend::{Batch, Communicator, MockBuilder};
///
/// let devices = MockBuilder::new().build_many(2)?;
/// let ranks = Communicator::all(&devices)?;
/// let (first, second) = (devices[0].stream()?, devices[1].stream()?);
/// let (x, mut y) = (first.upload(&[1, 2])?, second.zeros::<i32>(2)?);
/// Batch::run(|batch| {
///     ranks[0].send(batch.on(&first), &x, 1)?;
///     ranks[1].receive(batch.on(&second), &mut y, 0)
/// })?;
/// assert_eq!(second.download(&y)?, [1, 2]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "HcclGroupStart", alias = "ncclGroupStart")]
pub struct Batch<'a>(Vec<Call<'a>>);

impl<'a> Batch<'a> {
    /// Lets `collect` add calls, and then queues them all. Each rank's stay in the order of adding. If
    /// `collect` fails, none is made.
    ///
    /// [Blocks](Communicator#blocking) until the ranks outside the batch have made their calls, and
    /// returns before the work runs.
    ///
    /// # Errors
    ///
    /// That of `collect`; or else the first of [any exchange](Communicator#errors). The calls on
    /// which the ranks agreed are queued even then.
    pub fn run(collect: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut batch = Self(Vec::new());
        collect(&mut batch)?;
        make(&batch.0)
    }

    /// Stands for `stream` in a call that is to be part of the batch.
    pub fn on<'b>(&'b mut self, stream: &'a Stream) -> Turn<'a, 'b> {
        let batch = Some(self);
        Turn { stream, batch }
    }
}

impl Call<'_> {
    fn target(&self) -> Option<(Span<'_>, Mode)> {
        let scratch = self.scratch.as_ref();
        self.target
            .or(scratch.map(|it| (it.span(), Mode::Overwrite)))
    }

    pub(super) fn accesses(&self) -> SmallVec<[Access<'_>; 3]> {
        let (usage, mode) = (&self.communicator.order, Mode::Overwrite);
        let target = self.target().map(|(span, mode)| span.used(mode));
        let memory = self.source.map(Span::read).into_iter().chain(target);
        memory.chain([Access { usage, mode }]).collect()
    }

    fn show(&self, label: Label<'_>) -> Option<Queuing<'_>> {
        let probe = &self.stream.device().0.probe;
        (probe.is_on()).then(|| probe.queuing(self.stream, label, self.at))?
    }

    /// The caller holds the communicator's lock.
    fn queue(&self, agreement: &Agreement, hold: Option<Hold>) -> Result<()> {
        let (comm, lane) = (self.communicator, self.stream.lane());
        let sides = [self.source, self.target().map(|(span, _)| span)];
        let addresses = sides.map(|side| side.map_or(null_mut(), Span::address));
        let (tracker, tickets) = (&comm.device.0.tracker, agreement.tickets.iter());
        let call = self.show(Label::Exchange(&self.exchange));
        let queued = tracker.submit_jointly(lane, &self.accesses(), tickets, hold, |raw| {
            Queuing::time(call.as_ref(), raw, &mut |raw| {
                raw.set_origin(self.at);
                // SAFETY: the lengths are checked, and `accesses` has the memory and the communicator.
                unsafe { comm.raw.queue(raw, comm.rank, self.exchange, addresses) }
            })
        });
        // What a chip lacks, all ranks refuse alike. Anything else may have struck this one alone.
        queued.inspect_err(|error| {
            if error.code() != Some(HCCL_E_NOT_SUPPORT) {
                comm.circle.break_up(error);
            }
        })
    }
}

/// Meets the other ranks, and queues the calls on which all agree.
fn make(calls: &[Call<'_>]) -> Result<()> {
    refuse_in_callback()?;
    let address = |comm: &Communicator| std::ptr::from_ref(comm).addr();
    let mut ranks: SmallVec<[_; 8]> = calls.iter().map(|call| call.communicator).collect();
    ranks.sort_by_key(|comm| address(comm));
    ranks.dedup_by_key(|comm| address(comm));
    let mut known: SmallVec<[_; 8]> = ranks.iter().map(|comm| lock(&comm.known)).collect();
    let index =
        |call: &Call<'_>| ranks.partition_point(|it| address(it) < address(call.communicator));

    let seats = calls.iter().map(|call| {
        let comm = call.communicator;
        // A trace is to see the waits that the ticket queues.
        call.show(Label::Hidden);
        comm.circle.arrive(Arrival {
            rank: comm.rank,
            exchange: call.exchange,
            at: call.at,
            ticket: (comm.device.0.tracker)
                .ticket(call.stream.lane(), &call.accesses())
                .called_at(call.at),
        })
    });
    let seats: SmallVec<[_; 8]> = seats.collect();

    // Ranks on other threads count on each call that was agreed on, even if another was not.
    let (mut agreed, mut outcome) = (SmallVec::<[_; 8]>::new(), Ok(()));
    let (mut hold, mut may_block) = (None, false);
    let mut made: SmallVec<[usize; 8]> = smallvec::smallvec![0; ranks.len()];
    for (call, seat) in calls.iter().zip(&seats) {
        let _call = call.show(Label::Wait("wait for ranks"));
        let seat = seat.as_ref().map_err(Error::clone);
        match seat.and_then(|seat| call.communicator.circle.wait(seat)) {
            Ok(agreement) => {
                let holds = agreement.tickets.iter().map(|ticket| ticket.hold);
                let elsewhere = (!agreement.is_complete).then_some(Hold::Gate);
                hold = holds.fold(hold.max(elsewhere), Ord::max);
                may_block |= is_new(&mut known[index(call)], call.exchange);
                made[index(call)] += 1;
                agreed.push((made[index(call)], call, agreement));
            }
            Err(error) => outcome = outcome.and(Err(error)),
        }
    }
    // Rank by rank, one of them could fill its stream with calls that wait for the next.
    agreed.sort_by_key(|(nth, ..)| *nth);
    let queue = |rank: Option<usize>| {
        let calls = agreed
            .iter()
            .filter(|(_, call, _)| rank.is_none_or(|it| it == index(call)));
        let results = calls.map(|(_, call, agreement)| call.queue(agreement, hold));
        results.fold(Ok(()), Result::and)
    };
    if !may_block || ranks.len() == 1 {
        return outcome.and(queue(None));
    }
    std::thread::scope(|scope| {
        let spawn = |rank| scope.spawn(move || queue(Some(rank)));
        let threads: Vec<_> = (0..ranks.len()).map(spawn).collect();
        let results = threads.into_iter().map(|thread| thread.join());
        results.fold(outcome, |outcome, result| {
            outcome.and(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}

/// Whether HCCL's call may block until the other ranks have made theirs. It does while it sets up
/// links, which a new count or type may need; and its documents say so of each message.
fn is_new(known: &mut HashSet<Exchange>, exchange: Exchange) -> bool {
    if known.len() == MAX_KNOWN {
        known.clear();
    }
    exchange.pattern.channel().is_some() || known.insert(exchange)
}
