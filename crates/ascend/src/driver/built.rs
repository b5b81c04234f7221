//! Models that are built on a bound stream, and their labels.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ascend_sys::*;

use super::{Context, RawModel, RawStream, call};
use crate::Result;
use crate::sync::{Mutex, lock};

/// A built model's hold on its stream. Through it, any thread can abort the model while that exists.
pub(crate) struct Binding {
    context: Arc<Context>,
    /// The model and the stream, while they are bound.
    handles: Mutex<Option<(aclmdlRI, aclrtStream)>>,
}

// SAFETY: CANN's models and streams may be used from any thread.
unsafe impl Send for Binding {}
// SAFETY: as for `Send`.
unsafe impl Sync for Binding {}

impl Binding {
    /// Stops the run that has started, if there is one.
    pub(crate) fn abort(&self) -> Result<()> {
        let handles = lock(&self.handles);
        // SAFETY: the model is not destroyed before `unbind`, which takes this lock.
        handles.map_or(Ok(()), |(model, _)| unsafe {
            call!(self.context, aclmdlRIAbort(model))
        })
    }

    /// It comes before the end of both the model and the stream.
    pub(super) fn unbind(&self) -> Result<()> {
        let handles = lock(&self.handles).take();
        // SAFETY: both handles are still live.
        handles.map_or(Ok(()), |(model, stream)| unsafe {
            call!(self.context, aclmdlRIUnbindStream(model, stream))
        })
    }
}

impl RawModel {
    /// Makes a model of what `issue` queues on the stream that it is given.
    pub(crate) fn build(
        context: &Arc<Context>,
        issue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<Self> {
        let (stream, mut handle) = (Arc::new(RawStream::persistent(context)?), ptr::null_mut());
        // SAFETY: the out parameter is valid, the model is new, and it keeps the stream.
        unsafe {
            call!(context, aclmdlRIBuildBegin(&mut handle, 0))?;
            let mut model = Self::new(context, handle);
            model.kept.push(Box::new(stream.clone()));
            call!(
                context,
                aclmdlRIBindStream(handle, stream.handle, ACL_MODEL_STREAM_FLAG_HEAD)
            )?;
            model.binding = Some(Arc::new(Binding {
                context: context.clone(),
                handles: Mutex::new(Some((handle, stream.handle))),
            }));
            issue(&stream)?;
            call!(context, aclmdlRIEndTask(handle, stream.handle))?;
            call!(context, aclmdlRIBuildEnd(handle, ptr::null_mut()))?;
            Ok(model)
        }
    }

    /// Waits for `stream`, runs the model, and waits for that: the way of a chip that cannot queue a run.
    ///
    /// # Safety
    ///
    /// As for [`execute`](Self::execute).
    pub(crate) unsafe fn execute_after(&self, stream: &RawStream) -> Result<()> {
        stream.synchronize(None)?;
        // SAFETY: the model is live, and the caller answers for the memory.
        unsafe { call!(stream.context, aclmdlRIExecute(self.handle, -1)) }
    }
}

/// The labels that one switch chooses from. They must outlive the model that they are set in.
pub(crate) struct RawLabels {
    context: Arc<Context>,
    labels: Vec<aclrtLabel>,
    /// Null until it is made.
    list: aclrtLabelList,
}

// SAFETY: CANN's labels may be used from any thread.
unsafe impl Send for RawLabels {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawLabels {}

impl RawLabels {
    pub(crate) fn new(context: &Arc<Context>, count: usize) -> Result<Self> {
        let mut made = Self {
            context: context.clone(),
            labels: Vec::new(),
            list: ptr::null_mut(),
        };
        // SAFETY: the out parameters are valid, and the list has `count` live labels.
        unsafe {
            for _ in 0..count {
                let mut label = ptr::null_mut();
                call!(context, aclrtCreateLabel(&mut label))?;
                made.labels.push(label);
            }
            call!(
                context,
                aclrtCreateLabelList(made.labels.as_mut_ptr(), count, &mut made.list)
            )?;
        }
        Ok(made)
    }

    /// Puts a label after what `stream` has stored so far.
    pub(crate) fn set(&self, label: usize, stream: &RawStream) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe {
            call!(
                self.context,
                aclrtSetLabel(self.labels[label], stream.handle)
            )
        }
    }

    /// Stores a jump to the label that the `u32` at `index` picks. Too large an index picks the last.
    ///
    /// # Safety
    ///
    /// The index is kept and ordered for the model's runs, and all labels are set before the first.
    pub(crate) unsafe fn switch(&self, index: *mut c_void, stream: &RawStream) -> Result<()> {
        let count = self.labels.len() as u32;
        // SAFETY: the handles are live, and the caller answers for the rest.
        unsafe {
            call!(
                self.context,
                aclrtSwitchLabelByIndex(index, count, self.list, stream.handle)
            )
        }
    }
}

impl Drop for RawLabels {
    fn drop(&mut self) {
        let defer = |destroyed| self.context.defer(|| "a graph's labels".into(), destroyed);
        // SAFETY: each handle is live, and is not used again.
        unsafe {
            if !self.list.is_null() {
                defer(call!(self.context, aclrtDestroyLabelList(self.list)));
            }
            for &label in &self.labels {
                defer(call!(self.context, aclrtDestroyLabel(label)));
            }
        }
    }
}
