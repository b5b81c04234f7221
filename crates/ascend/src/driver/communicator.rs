//! HCCL's communicators.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use ascend_core::collective::{Exchange, Pattern};
use ascend_sys::*;

use super::{Context, RawStream, call};
use crate::Result;

/// The bytes of HCCL's root info.
pub(crate) type RawRootInfo = [u8; size_of::<HcclRootInfo>()];

/// HCCL frees one at once, so whoever queues a use of it keeps it until that has finished.
pub(crate) struct RawCommunicator {
    handle: HcclComm,
    context: Arc<Context>,
}

// SAFETY: HCCL's communicators may be used from any thread.
unsafe impl Send for RawCommunicator {}
// SAFETY: as for `Send`; `queue` demands that the calls come one at a time.
unsafe impl Sync for RawCommunicator {}

impl Context {
    pub(crate) fn root_info(&self, info: &mut RawRootInfo) -> Result<()> {
        // SAFETY: the out parameter has the size and the alignment of the struct.
        unsafe { call!(self, HcclGetRootInfo(info.as_mut_ptr().cast())) }
    }
}

fn code<T: PartialEq>(table: &[(T, u32)], value: T) -> u32 {
    let row = table.iter().find(|(known, _)| *known == value);
    row.expect("each exchange is made with one of HCCL's").1
}

impl RawCommunicator {
    /// One for each of `contexts`, of which there is at least one.
    pub(crate) fn all(contexts: &[&Arc<Context>]) -> Result<Vec<Self>> {
        let mut devices: Vec<_> = contexts.iter().map(|context| context.device).collect();
        let mut handles = vec![ptr::null_mut(); devices.len()];
        let (count, ids, out) = (
            devices.len() as u32,
            devices.as_mut_ptr(),
            handles.as_mut_ptr(),
        );
        // SAFETY: both arrays have `count` elements.
        unsafe { call!(contexts[0], HcclCommInitAll(count, ids, out)) }?;
        let all = handles.into_iter().zip(contexts.iter().copied().cloned());
        Ok(all
            .map(|(handle, context)| Self { handle, context })
            .collect())
    }

    /// # Safety
    ///
    /// `info` came from [`Context::root_info`], in any process.
    pub(crate) unsafe fn join(
        context: &Arc<Context>,
        info: &RawRootInfo,
        rank: u32,
        size: u32,
    ) -> Result<Self> {
        let (mut handle, info, context) = (ptr::null_mut(), info.as_ptr().cast(), context.clone());
        // SAFETY: the caller's promise, and the out parameter is valid.
        unsafe { call!(context, HcclCommInitRootInfo(size, info, rank, &mut handle)) }?;
        Ok(Self { handle, context })
    }

    /// Queues the part of `rank`, which is this communicator's.
    ///
    /// # Safety
    ///
    /// Both buffers are as long as the exchange needs, and are kept and ordered for this work. So is
    /// the communicator, which no other thread is calling.
    pub(crate) unsafe fn queue(
        &self,
        stream: &RawStream,
        rank: u32,
        exchange: Exchange,
        [from, to]: [*mut c_void; 2],
    ) -> Result<()> {
        let (on, comm, stream) = (&self.context, self.handle, stream.handle);
        let (count, dtype) = (exchange.count as u64, code(&HCCL_TYPES, exchange.dtype));
        let op = exchange.pattern.reduction();
        let op = op.map_or(0, |how| code(&HCCL_REDUCTIONS, how));
        // SAFETY: the caller's promise.
        unsafe {
            match exchange.pattern {
                Pattern::AllReduce(_) => {
                    call!(on, HcclAllReduce(from, to, count, dtype, op, comm, stream))
                }
                Pattern::Reduce(_, root) => call!(
                    on,
                    HcclReduce(from, to, count, dtype, op, root, comm, stream)
                ),
                Pattern::ReduceScatter(_) => call!(
                    on,
                    HcclReduceScatter(from, to, count, dtype, op, comm, stream)
                ),
                Pattern::AllGather => {
                    call!(on, HcclAllGather(from, to, count, dtype, comm, stream))
                }
                Pattern::Broadcast(root) => {
                    call!(on, HcclBroadcast(to, count, dtype, root, comm, stream))
                }
                Pattern::Message(sender, peer) if sender == rank => {
                    call!(on, HcclSend(from, count, dtype, peer, comm, stream))
                }
                Pattern::Message(peer, _) => {
                    call!(on, HcclRecv(to, count, dtype, peer, comm, stream))
                }
                Pattern::Barrier => call!(on, HcclBarrier(comm, stream)),
            }
        }
    }
}

impl Drop for RawCommunicator {
    fn drop(&mut self) {
        // SAFETY: the communicator is live, its work has finished, and it is not used again.
        let destroyed = unsafe { call!(self.context, HcclCommDestroy(self.handle)) };
        self.context.defer(|| "a communicator".into(), destroyed);
    }
}
