//! HCCL.

use std::ffi::c_void;
use std::ptr::null_mut;

use ascend_core::collective::{Communicator, Exchange, Pattern, Root};
use ascend_core::{Context, Error, FaultKind, Plant, Result};

use super::{object, refuse, with_stream};
use crate::*;

/// What the mock's root info starts with. The two numbers of a [`Root`] follow.
const MAGIC: u32 = u32::from_ne_bytes(*b"mock");

/// Runs the body of a call, unless one of `pointers` is null, and gives HCCL's code.
fn result(pointers: &[*mut c_void], body: impl FnOnce() -> Result<()>) -> HcclResult {
    if pointers.iter().any(|pointer| pointer.is_null()) {
        return refuse(HCCL_E_PTR, "a pointer or a handle is null");
    }
    let Err(error) = body() else {
        return ACL_SUCCESS;
    };
    let code = match &error {
        Error::Invalid(_) | Error::NoSuchDevice(_) => HCCL_E_PARA,
        Error::Unsupported(_) => HCCL_E_NOT_SUPPORT,
        Error::Fault(fault) if fault.kind == FaultKind::Wait => HCCL_E_TIMEOUT,
        _ => HCCL_E_RUNTIME,
    };
    refuse(code, &error.to_string())
}

fn handle(communicator: Communicator) -> HcclComm {
    Box::into_raw(Box::new(communicator)).cast()
}

pub(crate) unsafe extern "C" fn HcclGetRootInfo(info: *mut HcclRootInfo) -> HcclResult {
    result(&[info.cast()], || {
        let Root([process, serial]) = Root::new(Context::current()?.device())?;
        // SAFETY: HCCL's contract for the out parameter, which has room for three words.
        unsafe {
            info.write_bytes(0, 1);
            info.cast::<[u32; 3]>()
                .write_unaligned([MAGIC, process, serial]);
        }
        Ok(())
    })
}

pub(crate) unsafe extern "C" fn HcclCommInitRootInfo(
    size: u32,
    info: *const HcclRootInfo,
    rank: u32,
    out: *mut HcclComm,
) -> HcclResult {
    result(&[info.cast_mut().cast(), out.cast()], || {
        // SAFETY: HCCL's contract for the pointer.
        let [MAGIC, process, serial] = (unsafe { info.cast::<[u32; 3]>().read_unaligned() }) else {
            return Err(Error::Invalid("the root info is not the mock's".into()));
        };
        let joined = Root([process, serial]).join(Context::current()?.device(), rank, size)?;
        // SAFETY: HCCL's contract for the out parameter.
        unsafe { out.write(handle(joined)) };
        Ok(())
    })
}

pub(crate) unsafe extern "C" fn HcclCommInitAll(
    count: u32,
    devices: *mut i32,
    out: *mut HcclComm,
) -> HcclResult {
    // SAFETY: HCCL's contract: both arrays have `count` elements.
    result(&[devices.cast(), out.cast()], || unsafe {
        let all = Communicator::all(std::slice::from_raw_parts(devices, count as usize))?;
        for (rank, communicator) in all.into_iter().enumerate() {
            out.add(rank).write(handle(communicator));
        }
        Ok(())
    })
}

pub(crate) unsafe extern "C" fn HcclCommDestroy(comm: HcclComm) -> HcclResult {
    result(&[comm], || {
        // SAFETY: HCCL's contract: the handle is live, and is not used again.
        drop(unsafe { Box::from_raw(comm.cast::<Communicator>()) });
        Ok(())
    })
}

fn lookup<T: Copy>(table: &[(T, u32)], code: u32, what: &str) -> Result<T> {
    let row = table.iter().find(|(_, known)| *known == code);
    let unknown = || Error::Unsupported(format!("the mock has no {what} {code}"));
    row.map(|(value, _)| *value).ok_or_else(unknown)
}

/// Defines calls that queue an exchange: the buffers, the count and the type, and the pattern of a rank.
macro_rules! exchanges {
    ($($name:ident($($param:ident: $type:ty),*) = $buffers:expr, $count:expr, $dtype:expr, |$rank:pat_param| $pattern:expr;)*) => {$(
        pub(crate) unsafe extern "C" fn $name($($param: $type,)* comm: HcclComm, stream: aclrtStream) -> HcclResult {
            // SAFETY: HCCL's contract for the handles, and that nothing races with the exchange.
            result(&[comm, stream], || unsafe {
                Plant::at_call(false)?;
                let communicator = object::<Communicator>(comm)?;
                let $rank = communicator.rank();
                let dtype = lookup(&HCCL_TYPES, $dtype, "element type")?;
                let exchange = Exchange { pattern: $pattern, dtype, count: $count as usize };
                with_stream(stream, |stream| communicator.queue(stream, exchange, $buffers.map(<*mut c_void>::cast)))
            })
        }
    )*};
}

exchanges! {
    HcclAllReduce(from: *mut c_void, to: *mut c_void, count: u64, dtype: HcclDataType, op: HcclReduceOp)
        = [from, to], count, dtype, |_| Pattern::AllReduce(lookup(&HCCL_REDUCTIONS, op, "reduction")?);
    HcclReduce(from: *mut c_void, to: *mut c_void, count: u64, dtype: HcclDataType, op: HcclReduceOp, root: u32)
        = [from, to], count, dtype, |_| Pattern::Reduce(lookup(&HCCL_REDUCTIONS, op, "reduction")?, root);
    HcclReduceScatter(from: *mut c_void, to: *mut c_void, count: u64, dtype: HcclDataType, op: HcclReduceOp)
        = [from, to], count, dtype, |_| Pattern::ReduceScatter(lookup(&HCCL_REDUCTIONS, op, "reduction")?);
    HcclAllGather(from: *mut c_void, to: *mut c_void, count: u64, dtype: HcclDataType)
        = [from, to], count, dtype, |_| Pattern::AllGather;
    HcclBroadcast(data: *mut c_void, count: u64, dtype: HcclDataType, root: u32)
        = [data; 2], count, dtype, |_| Pattern::Broadcast(root);
    HcclSend(data: *mut c_void, count: u64, dtype: HcclDataType, to: u32)
        = [data; 2], count, dtype, |rank| Pattern::Message(rank, to);
    HcclRecv(data: *mut c_void, count: u64, dtype: HcclDataType, from: u32)
        = [data; 2], count, dtype, |rank| Pattern::Message(from, rank);
    HcclBarrier() = [null_mut(); 2], 0, HCCL_DATA_TYPE_UINT8, |_| Pattern::Barrier;
}
