//! The memory that operators use while they run, for tasks that a graph stores.

use std::ffi::c_void;

use crate::sync::{Mutex, lock};
use crate::{Device, DeviceBuffer, Error, Result};

/// What all tasks of one stream share. A task keeps its address, so a buffer that is outgrown stays.
#[derive(Default)]
pub(crate) struct Scratch(Mutex<Vec<DeviceBuffer<u8>>>);

impl Scratch {
    /// The address of at least `bytes`. If there are fewer, it allocates on `device`, or else fails.
    pub(super) fn address(&self, bytes: usize, device: Option<&Device>) -> Result<*mut c_void> {
        let mut buffers = lock(&self.0);
        let room = buffers.last().map_or(0, DeviceBuffer::len);
        if bytes > room {
            let too_small = || Error::Invalid("the graph's scratch memory is too small".into());
            // Doubling keeps the outgrown ones together smaller than the last.
            let (device, bytes) = (device.ok_or_else(too_small)?, bytes.max(2 * room));
            buffers.push(DeviceBuffer::unwritten_for(device, None, bytes)?);
        }
        let last = buffers.last();
        Ok(last.map_or(std::ptr::null_mut(), |last| last.span().address()))
    }

    pub(crate) fn buffers(&mut self) -> &mut Vec<DeviceBuffer<u8>> {
        self.0
            .get_mut()
            .unwrap_or_else(|poison| poison.into_inner())
    }
}
