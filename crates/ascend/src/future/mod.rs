//! Waiting in async code, on any executor.

mod reactor;

use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::driver::refuse_in_callback;
use crate::error::CalledAt;
use crate::hazard::Patience;
use crate::sync::lock;
use crate::{CopySource, Element, Event, PinnedBuffer, Result, Stream};
use reactor::{Question, Waiting};

/// The end of some queued work, as a future for any executor. It borrows nothing. Dropping it is safe,
/// and does not stop the work.
///
/// Polling never blocks.
///
/// # Errors
///
/// It gives those of the call that it stands for: [`Stream::synchronize`] or
/// [`Event::synchronize`]. [`Error::Backend`](crate::Error::Backend) if the one thread that wakes
/// all such futures cannot be started.
#[must_use = "the work goes on, but only awaiting tells how it ended"]
pub struct Completion {
    waiting: Arc<Waiting>,
    is_watched: bool,
}

impl Completion {
    fn new(question: Question) -> Self {
        let (waiting, is_watched) = (Waiting::new(question), false);
        Self {
            waiting,
            is_watched,
        }
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        if !self.is_watched {
            if let Some(answer) = self.waiting.ask() {
                return Poll::Ready(answer);
            }
            self.waiting.watch()?;
            self.is_watched = true;
        }
        let (answer, waker) = &mut *lock(&self.waiting.state);
        *waker = Some(context.waker().clone());
        answer.clone().map_or(Poll::Pending, Poll::Ready)
    }
}

/// As [`Event::synchronize`].
impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        let (mark, lane, device) = (self.mark.clone(), self.lane.clone(), self.device.clone());
        Event { mark, lane, device }.into_future()
    }
}

/// As [`Event::synchronize`].
impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion::new(Box::new(move || self.is_complete()))
    }
}

impl Stream {
    /// As [`synchronize`](Self::synchronize), as a future for the work that is queued so far. Does
    /// not block.
    ///
    /// # Errors
    ///
    /// The future gives those of [`synchronize`](Self::synchronize).
    pub fn synchronize_async(&self) -> Completion {
        let (device, lane) = (self.device().clone(), self.lane().clone());
        let (checkpoint, allowed) = (lane.checkpoint(), refuse_in_callback());
        device.0.tracker.set_apart(&lane, &checkpoint);
        Completion::new(Box::new(move || {
            let tracker = allowed.clone().map(|()| &device.0.tracker)?;
            if !tracker.verify(&lane, &checkpoint, Patience::None)? {
                // The lane may not have had a stream to spare for its newer work.
                tracker.set_apart(&lane, &checkpoint);
                return Ok(false);
            }
            lane.outcome_of(&checkpoint).map(|()| true)
        }))
    }

    /// As [`download`](Self::download), as a future. The copy is queued by this call, so `source` is
    /// free again at once, and later writes to it do not show in the result.
    ///
    /// Returns before the work runs, unless [`memcpy`](Self::memcpy) would block on a copy of
    /// `source` into pinned memory.
    ///
    /// # Errors
    ///
    /// The future gives those of [`download`](Self::download), and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if pinned memory has run out.
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// async fn mean(stream: &Stream, values: &DeviceBuffer<f32>) -> ascend::Result<f32> {
    ///     let values = stream.download_async(values).await?;
    ///     Ok(values.iter().sum::<f32>() / values.len() as f32)
    /// }
    /// # fn block_on<F: Future>(future: F) -> F::Output {
    /// #     let mut future = std::pin::pin!(future);
    /// #     let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    /// #     loop {
    /// #         match future.as_mut().poll(&mut context) {
    /// #             std::task::Poll::Ready(output) => return output,
    /// #             std::task::Poll::Pending => std::thread::yield_now(),
    /// #         }
    /// #     }
    /// # }
    ///
    /// # let stream = Device::mock()?.stream()?;
    /// let values = stream.upload(&[1.0, 3.0])?;
    /// assert_eq!(block_on(mean(&stream, &values))?, 2.0); // on any executor
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[track_caller]
    pub fn download_async<T: Element, S: CopySource<T> + ?Sized>(
        &self,
        source: &S,
    ) -> impl Future<Output = Result<Vec<T>>> + Send + use<T, S> {
        let queued =
            PinnedBuffer::copy_of(self, source).map(|host| (host, self.synchronize_async()));
        let line = Location::caller();
        async move {
            let (host, completion) = queued?;
            completion.await?;
            Ok(host.read().called_at(line)?.to_vec())
        }
    }
}
