//! The executors of Rust's operators, between their two phases.
//!
//! C++ gets a number and no pointer, so one that is stale or is another operator's is an error.
//! The numbers are odd, and so are never the address of an executor of CANN's.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ascend_sys::{ACL_SUCCESS, aclOpExecutor, aclnnStatus};

use super::cann;
use super::composite::{Prepared, at_border};
use crate::sync::lock;
use crate::{Error, Result};

/// The last number given out, and each executor that is live.
static LIVE: Mutex<(usize, BTreeMap<usize, Prepared>)> = Mutex::new((1, BTreeMap::new()));

pub(super) fn is_rust_executor(handle: usize) -> bool {
    handle % 2 == 1
}

pub(super) fn keep(prepared: Prepared) -> *mut aclOpExecutor {
    let (last, live) = &mut *lock(&LIVE);
    *last += 2;
    live.insert(*last, prepared);
    std::ptr::without_provenance_mut(*last)
}

/// Takes an executor, unless it is not one of `operator`.
pub(super) fn take(handle: *mut aclOpExecutor, operator: Option<&str>) -> Result<Prepared> {
    let live = &mut lock(&LIVE).1;
    let other = live.get(&handle.addr()).map(|prepared| prepared.name);
    if let Some(other) = other.filter(|&name| operator.is_some_and(|wanted| wanted != name)) {
        return Err(Error::Invalid(format!("the executor is one of {other}")));
    }
    live.remove(&handle.addr()).ok_or_else(|| {
        Error::Invalid(match is_rust_executor(handle.addr()) {
            true => "the executor has been run or destroyed; each run needs a phase one".into(),
            false => format!("{handle:p} is not an executor that its phase one made"),
        })
    })
}

/// # Safety
///
/// `executor` is a Rust operator's, or else is as `aclDestroyAclOpExecutor` wants it.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn ascendDestroyExecutor(executor: *mut aclOpExecutor) -> aclnnStatus {
    let mut status = ACL_SUCCESS;
    let ours = at_border("aclDestroyAclOpExecutor", || {
        if is_rust_executor(executor.addr()) {
            return take(executor, None).map(drop);
        }
        // SAFETY: the caller's promise.
        status = unsafe { cann::backend()?.api.aclDestroyAclOpExecutor(executor) };
        Ok(())
    });
    if ours == ACL_SUCCESS { status } else { ours }
}
