//! Launches whose blocks wait for each other.
//!
//! On a card such a launch hangs unless all its blocks run at once. So it is refused if they cannot,
//! and it is queued in batch mode, which holds it back until all its cores are free: otherwise two of
//! them on two streams could each take half of the cores.

use std::ffi::c_void;

use ascend_core::aicore::DATA_BLOCK;
use ascend_core::{Chip, Origin};
use smallvec::SmallVec;

use super::compile;
use super::handle::{Code, Kernel};
use super::launch::refusal;
use crate::driver::RawStream;
use crate::{Device, Result};

type Queue<'a> = &'a dyn Fn(&RawStream, *mut c_void) -> Result<()>;

impl<S> Kernel<S> {
    /// The most blocks of one launch on this device: for a kernel with a [`Team`](super::Team), as
    /// many as run at once, and otherwise 65,535.
    #[doc(alias = "cudaOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn max_blocks(&self, device: &Device) -> usize {
        match self.code.kernel_type().is_cooperative() {
            true => self.code.blocks_at_once(device),
            false => u16::MAX.into(),
        }
    }
}

impl Code {
    /// None of them, on a chip that is unknown.
    fn blocks_at_once(&self, device: &Device) -> usize {
        let (cubes, vectors) = (device.cube_cores(), device.vector_cores());
        let on = |chip| self.kernel_type().max_blocks(chip, cubes, vectors);
        device.chip().map_or(0, on)
    }

    /// Refuses a cooperative launch that would hang on this device, and gives its chip's family.
    fn admit(&self, device: &Device, blocks: u32) -> Result<&'static Chip> {
        let (kernel_type, soc) = (self.kernel_type(), &device.0.soc_name);
        let chip = compile::family(self.name(), soc)?;
        let most = self.blocks_at_once(device);
        let has_cubes = kernel_type.cores().0 > 0;
        let problem = if has_cubes && !chip.has("CrossCoreSetFlag") {
            format!(
                "the {soc} has no flags by which a cube core waits for another core; write two \
                 kernels, one after the other"
            )
        } else if blocks as usize > most {
            format!(
                "its blocks wait for each other, so all must run at once, and the {soc} has cores \
                 for {most} of them, not {blocks}; launch at most `kernel.max_blocks(&device)`"
            )
        } else {
            return Ok(chip);
        };
        Err(refusal(self, problem))
    }

    /// Launches a cooperative kernel. The first word of a `#[kernel]`'s arguments becomes the address
    /// where its cores meet.
    ///
    /// # Safety
    ///
    /// `packed` are this kernel's arguments, and `submit` declares the buffers among them, and
    /// provides so many bytes of scratch memory.
    #[track_caller]
    pub(crate) unsafe fn launch_together(
        &self,
        device: &Device,
        blocks: u32,
        (packed, writes): (&[u8], u64),
        submit: impl FnOnce(usize, Queue<'_>) -> Result<()>,
    ) -> Result<()> {
        let chip = self.admit(device, blocks)?;
        let function = self.function(device)?;
        let is_ours = self.definition().is_some();
        let counters =
            usize::from(is_ours && chip.meets_in_software()) * DATA_BLOCK * blocks as usize;
        let hardware = (is_ours && counters == 0 && chip.has("asc_set_ffts_base_addr"))
            .then(|| device.0.context.hardware_sync_address())
            .transpose()?;
        submit(counters, &|raw, scratch| {
            let mut packed = SmallVec::<[u8; 256]>::from_slice(packed);
            if is_ours {
                let address = hardware.or((counters > 0).then_some(scratch));
                let address = address.map_or(0, <*mut c_void>::expose_provenance);
                packed[..8].copy_from_slice(&address.to_le_bytes());
            }
            let mut origin = Origin::default();
            raw.amend_origin(|announced| origin = *announced);
            // SAFETY: the caller's promise, and the counters are the scratch memory.
            unsafe {
                raw.zero(scratch, counters)?;
                origin.announce();
                raw.launch(
                    function,
                    blocks,
                    &packed,
                    writes | u64::from(counters > 0),
                    true,
                )
            }
        })
    }
}
