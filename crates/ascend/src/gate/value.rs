//! Values that streams write and wait for.

use std::fmt;
use std::panic::Location;
use std::ptr::with_exposed_provenance_mut;

pub use ascend_core::Condition;
use ascend_sys::*;

use super::pending::Use;
use crate::driver::{Context, call};
use crate::hazard::Hold;
use crate::trace::{Label, Latch};
use crate::{Device, DeviceBuffer, Error, Result, Stream};

/// A `u64` in device memory, which streams and the host write and which streams wait for.
///
/// It is a signal and not data: its uses are not ordered against each other. It may be dropped at any
/// time. The 310P, the 310B and the 910A cannot use one from a stream.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// use ascend::Condition;
///
/// # let device = Device::mock()?;
/// let (stream, step) = (device.stream()?, device.value(0)?);
/// stream.wait_value(&step, Condition::AtLeast(1))?;
/// stream.write_value(&step, 2)?;
/// step.set(1)?;
/// stream.synchronize()?;
/// assert_eq!(step.get()?, 2);
/// # ascend::Result::<()>::Ok(())
/// ```
pub struct DeviceValue(
    /// To the tracker, each use is a read: that keeps the memory, and orders nothing.
    DeviceBuffer<u64>,
);

/// # Safety
///
/// `address` is a value's, which is still allocated.
pub(super) unsafe fn store(context: &Context, address: usize, value: u64) -> Result<()> {
    let (to, from) = (
        with_exposed_provenance_mut(address),
        (&raw const value).cast(),
    );
    // SAFETY: both sides have 8 bytes, which a device moves at once.
    unsafe {
        call!(
            context,
            aclrtMemcpy(to, 8, from, 8, ACL_MEMCPY_HOST_TO_DEVICE)
        )
    }
}

impl Device {
    /// Makes a value.
    ///
    /// Blocks only as [any allocation](crate#blocking) may.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`] if device memory has run out.
    #[track_caller]
    pub fn value(&self, initial: u64) -> Result<DeviceValue> {
        let mut buffer = DeviceBuffer::unwritten_for(self, None, 1)?;
        self.memcpy(&mut buffer, &[initial])?;
        Ok(DeviceValue(buffer))
    }
}

impl DeviceValue {
    /// Reads it now, with no wait for any stream.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    #[track_caller]
    pub fn get(&self) -> Result<u64> {
        let mut value = [0];
        self.0.device().memcpy(&mut value, &self.0)?;
        Ok(value[0])
    }

    /// Writes it now, with no wait for any stream.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    pub fn set(&self, value: u64) -> Result<()> {
        // SAFETY: `self` keeps the memory.
        unsafe { store(&self.0.device().0.context, self.address(), value) }
    }

    fn address(&self) -> usize {
        self.0.span().address().expose_provenance()
    }
}

impl Stream {
    /// Queues the write of a value.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Cann`] on the 310P, the 310B and the 910A. Also as for
    /// [any queuing call](crate::Stream#errors).
    #[doc(alias = "aclrtValueWrite", alias = "cuStreamWriteValue64")]
    #[track_caller]
    pub fn write_value(&self, target: &DeviceValue, value: u64) -> Result<()> {
        let span = target.0.span();
        let label = Label::Open(Latch::Value(target.address()));
        // SAFETY: the 8 bytes are aligned, and kept for this work.
        self.submit(label, [span.read()], |raw| unsafe {
            call!(
                raw.context,
                aclrtValueWrite(span.address(), value, 0, raw.handle)
            )
        })
    }

    /// Makes the stream's later work wait until a value meets `condition`. Returns before the wait
    /// ends.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if no value meets the condition. Also as for
    /// [`write_value`](Self::write_value).
    #[doc(alias = "aclrtValueWait", alias = "cuStreamWaitValue64")]
    #[track_caller]
    pub fn wait_value(&self, value: &DeviceValue, condition: Condition) -> Result<()> {
        let (flag, number, opener) = match condition {
            Condition::AtLeast(number) => (ACL_STREAM_WAIT_VALUE_GEQ, number, number),
            Condition::Equal(number) => (ACL_STREAM_WAIT_VALUE_EQ, number, number),
            Condition::AnySet(bits) => (ACL_STREAM_WAIT_VALUE_AND, bits, bits),
            Condition::AnyClearOutside(bits) => (ACL_STREAM_WAIT_VALUE_NOR, bits, 0),
        };
        if !condition.holds(opener) {
            return Err(Error::invalid(format!(
                "no value meets the condition {condition:?}, so the wait would never end"
            )));
        }
        let span = value.0.span();
        // SAFETY: the 8 bytes are aligned, and kept for this work.
        let wait = |raw: &crate::driver::RawStream| unsafe {
            call!(
                raw.context,
                aclrtValueWait(span.address(), number, flag, raw.handle)
            )
        };
        let label = Label::WaitAt(Latch::Value(value.address()));
        self.submit_from(
            label,
            Location::caller(),
            [span.read()],
            Some(Hold::Gate),
            wait,
        )?;
        self.device()
            .0
            .pending
            .add(self.lane(), Use::Value(value.address(), opener));
        Ok(())
    }
}

impl fmt::Debug for DeviceValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "value on {}", self.0.device().0.name)
    }
}
