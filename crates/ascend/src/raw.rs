//! The door to other CANN code in the process: lend it our streams and buffers, or adopt its own.
//!
//! ```
//! use ascend::prelude::*;
//! use ascend::raw::Loan;
//!
//! let stream = Device::mock()?.stream()?;
//! let mut buffer = stream.zeros::<u8>(3)?;
//! // SAFETY: the call writes the three bytes that it is lent, on the stream that it is lent.
//! unsafe {
//!     stream.lend("aclrtMemsetAsync", [Loan::write(&mut buffer)], |api, stream, [address]| {
//!         api.aclrtMemsetAsync(address, 3, 7, 3, stream)
//!     })?;
//! }
//! assert_eq!(stream.download(&buffer)?, [7, 7, 7]);
//! # ascend::Result::<()>::Ok(())
//! ```

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// CANN's C API.
pub use ascend_sys as sys;
use sys::{ACL_ERROR_FAILURE, Api, aclError, aclrtContext, aclrtStream};

use crate::driver::{Backend, Context, RawStream, Tenure};
use crate::hazard::Access;
use crate::trace::Label;
use crate::{AsDeviceSlice, AsDeviceSliceMut, Device, DeviceBuffer, Element, Result, Stream};

/// What CANN's operators demand of a tensor's storage.
pub(crate) const STORAGE_ALIGN: usize = 32;

/// Device memory that is lent to raw calls, for [`Stream::lend`].
#[derive(Clone, Copy)]
pub struct Loan<'a> {
    address: *mut c_void,
    access: Access<'a>,
}

impl<'a> Loan<'a> {
    /// Memory that the calls only read.
    pub fn read<T: Element>(memory: &'a impl AsDeviceSlice<T>) -> Self {
        let span = memory.as_device_slice().span;
        let (address, access) = (span.address(), span.read());
        Self { address, access }
    }

    /// Memory that the calls may read and write.
    pub fn write<T: Element>(memory: &'a mut impl AsDeviceSliceMut<T>) -> Self {
        let span = memory.as_device_slice_mut().span;
        let (address, access) = (span.address(), span.update());
        Self { address, access }
    }
}

impl Device {
    /// The table of CANN's calls that this device uses: the vendor's, or the mock's.
    pub fn api(&self) -> &'static Api {
        self.0.context.backend.api
    }

    /// The context that this device's calls run in. It lives at least as long as the device.
    pub fn raw_context(&self) -> aclrtContext {
        self.0.context.handle
    }

    /// A device that works in other code's context, for code that made one with `aclrtCreateContext`.
    /// [`Device::new`] already shares the default context. The result counts as a device of its own.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and [`Error::Cann`](crate::Error::Cann) if CANN refuses the
    /// context.
    ///
    /// # Safety
    ///
    /// `context` is a context on the machine's device `index`, of the back end that [`Device::new`]
    /// chooses. It outlives the result, and all that is made from that.
    #[track_caller]
    pub unsafe fn adopt(index: usize, context: aclrtContext) -> Result<Self> {
        let backend = Backend::of_machine()?;
        backend.check_index(index)?;
        let context = Context::open(backend, index as i32, Tenure::Adopted(context))?;
        Self::open(
            context,
            &format!("an adopted context of device {index}"),
            false,
            &Default::default(),
        )
    }
}

impl Stream {
    /// Lets raw calls queue work on this stream, tracked like any other. `queue` runs with the
    /// device's context current, gets the stream and the addresses of `loans`, and returns CANN's
    /// code. Errors call it `name`.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Cann`](crate::Error::Cann) or [`Error::Fault`](crate::Error::Fault) if `queue`
    /// returns a code other than 0. Also as for [any queuing call](crate::Stream#errors).
    ///
    /// # Panics
    ///
    /// If `queue` does. The stream still works afterwards.
    ///
    /// # Safety
    ///
    /// The work is queued on that stream alone, and uses no buffer of the SDK's but the loans, as they
    /// allow. `queue` does not synchronise the stream, which would swallow a fault, and does not use
    /// this device through the SDK, which could deadlock.
    #[track_caller]
    pub unsafe fn lend<const N: usize>(
        &self,
        name: &'static str,
        loans: [Loan<'_>; N],
        queue: impl FnOnce(&Api, aclrtStream, [*mut c_void; N]) -> aclError,
    ) -> Result<()> {
        let (addresses, mut panic) = (loans.map(|loan| loan.address), None);
        let result = self.submit(Label::Lent(name), loans.map(|loan| loan.access), |raw| {
            raw.amend_origin(|origin| origin.is_tracked = false);
            raw.context.call(name, |api| {
                // What was queued before a panic must still be tracked.
                let queued = catch_unwind(AssertUnwindSafe(|| queue(api, raw.handle, addresses)));
                queued
                    .map_err(|payload| panic = Some(payload))
                    .unwrap_or(ACL_ERROR_FAILURE)
            })
        });
        panic.map_or(result, |payload| resume_unwind(payload))
    }

    /// Wraps a stream that other code made. Null is the context's default stream. Dropping the result
    /// waits for the stream's work, and does not destroy it.
    ///
    /// # Safety
    ///
    /// `raw` is a stream of [`Device::raw_context`] that outlives the result. CANN reports a fault to
    /// the first who synchronises, so while work that the SDK queued is unchecked, only the result does.
    #[track_caller]
    pub unsafe fn adopt(device: &Device, raw: aclrtStream) -> Self {
        // SAFETY: the caller's promise.
        Self::new(device, unsafe { RawStream::adopt(&device.0.context, raw) })
    }
}

impl<T: Element> DeviceBuffer<T> {
    /// Wraps device memory that other code allocated. Its uses come after the work that `stream` holds
    /// now. Dropping the result blocks until they have finished, and then drops `owner`.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if `address` is null or is not aligned to 32
    /// bytes. On any error, `owner` is dropped. Also as for
    /// [any queuing call](crate::Stream#errors).
    ///
    /// # Safety
    ///
    /// `address` is `len` elements on the stream's device, which are written once that work is done.
    /// They stay allocated, and nothing else uses them, until `owner` is dropped.
    #[track_caller]
    pub unsafe fn adopt(
        stream: &Stream,
        address: *mut T,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        if address.is_null() || !address.addr().is_multiple_of(STORAGE_ALIGN) {
            let problem = format!(
                "the address {address:p} is null, or is not aligned to {STORAGE_ALIGN} bytes"
            );
            return Err(crate::tensor::refusal("DeviceBuffer::adopt", problem));
        }
        let buffer = Self::foreign(stream.device(), address, len, Box::new(owner));
        stream.submit(Label::Hidden, [buffer.span().update()], |_| Ok(()))?;
        Ok(buffer)
    }
}
