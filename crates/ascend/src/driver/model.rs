//! Models, and the captures that make them.

use std::ptr;
use std::sync::Arc;

use ascend_sys::*;

use super::{Context, RawStream, call};
use crate::Result;

/// Stored tasks. It must not be dropped while it runs.
pub(crate) struct RawModel {
    pub(crate) handle: aclmdlRI,
    context: Arc<Context>,
    /// Its task groups, in the order of their capture.
    pub(crate) groups: Vec<aclrtTaskGrp>,
    /// Its hold on its stream, if it was built on one.
    pub(crate) binding: Option<Arc<super::Binding>>,
    /// What is dropped after it.
    pub(crate) kept: Vec<Box<dyn Send + Sync>>,
}

// SAFETY: CANN's models may be used from any thread.
unsafe impl Send for RawModel {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawModel {}

impl RawModel {
    /// # Safety
    ///
    /// `handle` is a model of `context` that nothing else destroys.
    pub(crate) unsafe fn new(context: &Arc<Context>, handle: aclmdlRI) -> Self {
        Self {
            handle,
            context: context.clone(),
            groups: Vec::new(),
            binding: None,
            kept: Vec::new(),
        }
    }

    /// Queues a run.
    ///
    /// # Safety
    ///
    /// The memory that its tasks use is kept and ordered for this work.
    pub(crate) unsafe fn execute(&self, stream: &RawStream) -> Result<()> {
        // SAFETY: both handles are live, and the caller answers for the memory.
        unsafe {
            call!(
                self.context,
                aclmdlRIExecuteAsync(self.handle, stream.handle)
            )
        }
    }

    /// Has the kernels that `issue` queues on `stream` replace those of a group.
    pub(crate) fn update(
        &self,
        group: usize,
        stream: &RawStream,
        issue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (context, group, stream) = (&self.context, self.groups[group], stream.handle);
        // SAFETY: both handles are live.
        unsafe { call!(context, aclmdlRICaptureTaskUpdateBegin(stream, group)) }?;
        // SAFETY: the stream is live.
        let end = || unsafe { call!(context, aclmdlRICaptureTaskUpdateEnd(stream)) };
        let open = Bracket(Some(end));
        issue().and_then(|()| open.close())
    }
}

impl Drop for RawModel {
    fn drop(&mut self) {
        let unbound = self.binding.as_ref().map_or(Ok(()), |it| it.unbind());
        self.context.defer(|| "a graph".into(), unbound);
        // SAFETY: the model is live, and is not used again.
        let destroyed = unsafe { call!(self.context, aclmdlRIDestroy(self.handle)) };
        self.context.defer(|| "a graph".into(), destroyed);
    }
}

/// The call that ends a mode of a stream. Unless it has succeeded, it is tried once more on drop, so
/// that no error or panic leaves the stream in that mode.
struct Bracket<T, F: Fn() -> Result<T>>(Option<F>);

impl<T, F: Fn() -> Result<T>> Bracket<T, F> {
    fn close(mut self) -> Result<T> {
        let ended = self.0.as_ref().expect("open until now")()?;
        self.0 = None;
        Ok(ended)
    }
}

impl<T, F: Fn() -> Result<T>> Drop for Bracket<T, F> {
    fn drop(&mut self) {
        // The error that matters is the one that brought us here.
        drop(self.0.as_ref().map(|end| end()));
    }
}

impl RawStream {
    /// Makes a model of what `issue` queues on this stream, and on those that wait for it.
    pub(crate) fn capture(&self, issue: impl FnOnce() -> Result<()>) -> Result<RawModel> {
        // Other threads may go on with their blocking copies.
        let (context, mode) = (&self.context, ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
        // SAFETY: the stream is live.
        unsafe { call!(context, aclmdlRICaptureBegin(self.handle, mode)) }?;
        // SAFETY: the stream is live, the out parameter is valid, and the model is new.
        let open = Bracket(Some(|| unsafe {
            let mut handle = ptr::null_mut();
            call!(context, aclmdlRICaptureEnd(self.handle, &mut handle))?;
            Ok(RawModel::new(context, handle))
        }));
        issue().and_then(|()| open.close())
    }

    /// Makes a task group of what `issue` queues on this stream, which is being captured.
    pub(crate) fn group(&self, issue: impl FnOnce() -> Result<()>) -> Result<aclrtTaskGrp> {
        // SAFETY: the stream is live.
        unsafe { call!(self.context, aclmdlRICaptureTaskGrpBegin(self.handle)) }?;
        let open = Bracket(Some(|| {
            let mut group = ptr::null_mut();
            // SAFETY: the stream is live, and the out parameter is valid.
            unsafe {
                call!(
                    self.context,
                    aclmdlRICaptureTaskGrpEnd(self.handle, &mut group)
                )
            }?;
            Ok(group)
        }));
        issue().and_then(|()| open.close())
    }
}
