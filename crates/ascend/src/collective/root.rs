//! Root info.

use std::fmt;

use crate::driver::RawRootInfo;
use crate::{Device, Error, Result};

const BYTES: usize = size_of::<RawRootInfo>();

/// What the ranks of a new group find each other by, for [`Communicator::join`](crate::Communicator::join).
///
/// One rank makes it, and the application passes its bytes to the others in any way that it likes. It
/// serves for one group. On cards it names a port on which HCCL listens, so keep it within the job.
#[doc(alias = "HcclRootInfo", alias = "ncclUniqueId")]
#[derive(Clone, PartialEq, Eq)]
pub struct RootInfo(pub(super) Box<RawRootInfo>);

impl RootInfo {
    /// Starts a group. `device` must be that of one of its ranks.
    ///
    /// # Errors
    ///
    /// [`Error::Backend`] if HCCL is not installed, and [`Error::Cann`] if it cannot start a group.
    #[doc(alias = "HcclGetRootInfo", alias = "ncclGetUniqueId")]
    pub fn new(device: &Device) -> Result<Self> {
        let mut info = Box::new([0; BYTES]);
        device.0.context.root_info(&mut info)?;
        Ok(Self(info))
    }

    /// HCCL's 4,108 bytes, and a checksum of 8.
    pub fn to_bytes(&self) -> Vec<u8> {
        let add = |sum: u64, byte: &u8| (sum ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        let checksum = self.0.iter().fold(0xcbf2_9ce4_8422_2325, add);
        [&self.0[..], &checksum.to_le_bytes()].concat()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for any other bytes, which HCCL would trust.
    #[track_caller]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let info = bytes.first_chunk().map(|info| Self(Box::new(*info)));
        match info {
            Some(info) if info.to_bytes() == bytes => Ok(info),
            _ => Err(Error::invalid(format!(
                "these {} bytes are no root info, or were changed on their way; pass on the {} of `RootInfo::to_bytes`",
                bytes.len(),
                BYTES + 8
            ))),
        }
    }
}

impl fmt::Debug for RootInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("root info")
    }
}
