//! Kernels in Ascend C, as people write them.

mod basic;
mod cube_forms;
mod files;
mod forms;
mod library;
mod mistakes;
mod signatures;
mod tiling;

use ascend::kernel::{Module, Signature, Source};
use ascend::prelude::*;

use super::place;

/// The kernel `entry` of `source`.
///
/// # Safety
///
/// As for [`Module::kernel`].
unsafe fn build<S: Signature>(
    device: &Device,
    source: &Source,
    entry: &str,
) -> ascend::Result<Kernel<S>> {
    // SAFETY: the caller's promise.
    unsafe { Module::from_source(device, source)?.kernel(entry) }
}

/// The kernel `entry` of `text`, which faults call `file`.
///
/// # Safety
///
/// As for [`Module::kernel`].
pub(super) unsafe fn kernel<S: Signature>(
    device: &Device,
    file: &str,
    text: &str,
    entry: &str,
) -> Kernel<S> {
    // SAFETY: the caller's promise.
    unsafe { build(device, &Source::text(file, text), entry) }
        .unwrap_or_else(|error| panic!("{error}"))
}

/// What one block of a kernel leaves in its one parameter, a buffer of `len` zeros. The tests' kernels
/// write no more than that, or are stopped by the mock.
fn output<T: Element>(
    device: &Device,
    source: &Source,
    entry: &str,
    len: usize,
) -> ascend::Result<Vec<T>> {
    // SAFETY: as above.
    let kernel: Kernel<(ascend::kernel::InOut<T>,)> = unsafe { build(device, source, entry) }?;
    let stream = device.stream()?;
    let mut out = stream.zeros(len)?;
    launch!(kernel<<<1, &stream>>>(&mut out))?;
    stream.download(&out)
}
