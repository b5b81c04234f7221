//! Where a task keeps its bytes: in its slot of the stream's ring, or in a record from the device.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use crate::sync::lock;

/// Five buffers' worth of kernel arguments.
const IN_SLOT: usize = 80;
/// The most idle records that a device keeps, and the largest.
const MAX_IDLE: usize = 256;
const MAX_KEPT_BYTES: usize = 16 << 10;

/// A device's spare records.
#[derive(Default)]
pub(crate) struct RecordPool(Mutex<Vec<Vec<u8>>>);

/// A copy of some bytes. A record goes back to its pool when the task is reclaimed.
pub(crate) enum Record {
    /// Whole words, so that a task moves in whole words.
    InSlot([u64; IN_SLOT / 8], usize),
    Pooled(Vec<u8>, Arc<RecordPool>),
}

impl RecordPool {
    #[inline]
    pub(crate) fn copy(self: &Arc<Self>, bytes: &[u8]) -> Record {
        if bytes.len() <= IN_SLOT {
            let mut slot = [0; _];
            bytemuck::bytes_of_mut(&mut slot)[..bytes.len()].copy_from_slice(bytes);
            return Record::InSlot(slot, bytes.len());
        }
        let mut record = lock(&self.0).pop().unwrap_or_default();
        record.clear();
        record.extend_from_slice(bytes);
        Record::Pooled(record, self.clone())
    }
}

impl Deref for Record {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::InSlot(words, len) => &bytemuck::bytes_of(words)[..*len],
            Self::Pooled(bytes, _) => bytes,
        }
    }
}

impl Drop for Record {
    #[inline]
    fn drop(&mut self) {
        if let Self::Pooled(record, pool) = self {
            let mut idle = lock(&pool.0);
            if idle.len() < MAX_IDLE && record.capacity() <= MAX_KEPT_BYTES {
                idle.push(std::mem::take(record));
            }
        }
    }
}
