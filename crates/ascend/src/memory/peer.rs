//! Copies of which one side belongs to another device.

use ascend_sys::{ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE};

use super::Span;
use super::copy::Side;
use crate::driver::{Place, call};
use crate::{Device, Result};

/// The most host memory that a copy between devices with no link passes through.
const MAX_DETOUR: usize = 16 << 20;

impl Device {
    /// Fails unless this device may copy between the two. If they are on two devices with no link, it
    /// gives them, for [`copy_through_host`].
    #[cold]
    pub(super) fn reach<'a>(&self, sides: [Side<'a>; 2]) -> Result<Option<[Span<'a>; 2]>> {
        let spans = sides.map(Side::span);
        let is_on_device = |span: &&Span<'_>| span.block.memory.place == Place::Device;
        let on_devices = || spans.iter().flatten().filter(is_on_device);
        let is_ours = |span: &Span<'_>| self.check_is("buffer", &span.block.usage.owner);
        let takes_part = on_devices().any(|span| is_ours(span).is_ok());
        for span in spans.iter().flatten() {
            let is_allowed = takes_part || !is_on_device(&span);
            if !(is_allowed && self.0.machine.entangle(&span.block.usage.owner)) {
                is_ours(span)?;
            }
        }
        match on_devices().collect::<Vec<_>>()[..] {
            [to, from]
                if !to
                    .block
                    .memory
                    .context
                    .connect(&from.block.memory.context)? =>
            {
                Ok(Some([*to, *from]))
            }
            _ => Ok(None),
        }
    }
}

/// # Safety
///
/// Both have the same length, and no work conflicts with the copy.
pub(super) unsafe fn copy_through_host([to, from]: [Span<'_>; 2]) -> Result<()> {
    let mut room = vec![0u8; to.bytes.min(MAX_DETOUR)];
    for start in (0..to.bytes).step_by(MAX_DETOUR) {
        let (host, len) = (room.as_mut_ptr().cast(), MAX_DETOUR.min(to.bytes - start));
        // SAFETY: the caller's promise, and the piece lies in all three.
        unsafe {
            let (target, source) = (to.address().byte_add(start), from.address().byte_add(start));
            let (out, back) = (ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE);
            call!(
                from.block.memory.context,
                aclrtMemcpy(host, len, source, len, out)
            )?;
            call!(
                to.block.memory.context,
                aclrtMemcpy(target, len, host, len, back)
            )?;
        }
    }
    Ok(())
}
