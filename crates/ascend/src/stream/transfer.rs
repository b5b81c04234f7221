//! Allocating, copying and filling on a stream.

use std::panic::Location;

use crate::driver::call;
use crate::memory::Transfer;
use crate::trace::Label;
use crate::{
    AsDeviceSliceMut, CopySource, CopyTarget, DeviceBuffer, Element, Error, Result, Rows, Stream,
};

/// A fill starts with this many bytes from the host, and doubles them on the device.
const FILL_SEED: usize = 4 << 10;

impl Stream {
    /// Allocates `len` elements, and queues their zeroing.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`] if device memory has run out. Also as for
    /// [any queuing call](crate::Stream#errors).
    #[track_caller]
    pub fn zeros<T: Element>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let mut buffer = DeviceBuffer::unwritten(self, len)?;
        self.zero(&mut buffer)?;
        Ok(buffer)
    }

    /// Allocates a buffer and copies `source` into it, as [`memcpy`](Self::memcpy) does.
    ///
    /// A slice of over 64 KiB blocks until the stream has caught up and the copy is done. With a
    /// shorter one, or a buffer of this device, it returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`] if device memory has run out. Also as for [`memcpy`](Self::memcpy).
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// # let stream = Device::mock()?.stream()?;
    /// let buffer = stream.upload(&[1.0f32, 2.0, 3.0])?;
    /// assert_eq!(stream.download(&buffer.slice(1..)?)?, [2.0, 3.0]);
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[track_caller]
    pub fn upload<T: Element>(
        &self,
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<DeviceBuffer<T>> {
        let source = source.source()?;
        let mut buffer = DeviceBuffer::unwritten(self, source.len())?;
        Transfer::new(buffer.target()?, source)?.queue(self)?;
        Ok(buffer)
    }

    /// Copies `source` into a new `Vec`. Blocks until the stream's work and the copy are done.
    ///
    /// # Errors
    ///
    /// [`Error::Fault`] if the stream's work failed, as from [`synchronize`](Self::synchronize).
    /// [`Error::Poisoned`] if an earlier fault may have reached `source`. [`Error::OutOfMemory`] if
    /// the host has no room. Also as for [`memcpy`](Self::memcpy).
    #[track_caller]
    pub fn download<T: Element>(&self, source: &(impl CopySource<T> + ?Sized)) -> Result<Vec<T>> {
        let (source, at) = (source.source()?, Location::caller());
        let mut host = bytemuck::try_zeroed_vec(source.len()).map_err(|()| Error::OutOfMemory {
            kind: "host",
            requested: (source.len() * size_of::<T>()) as u128,
            live: 0,
            cached: 0,
            at,
        })?;
        Transfer::new(host.target()?, source)?.queue(self)?;
        Ok(host)
    }

    /// Copies `source` to `target` after the stream's earlier work. The types give the direction.
    ///
    /// Copies among device and pinned buffers return before they run, and so does the upload of a
    /// slice of up to 64 KiB. Any other copy with a slice, and a copy within the host, blocks until
    /// the stream has caught up and the copy is done. Either way a slice is free again when the
    /// call returns.
    ///
    /// One side may belong to another device of the machine, if the other is on this one. Between
    /// devices with no [link](crate::Device::can_access_peer) the copy blocks, and passes through the host.
    ///
    /// # Errors
    ///
    /// As for [`Device::memcpy`](crate::Device::memcpy). A copy that blocks also returns a fault of
    /// the stream's work, and has then copied nothing. Also as for
    /// [any queuing call](crate::Stream#errors).
    #[doc(
        alias = "aclrtMemcpyAsync",
        alias = "cudaMemcpyAsync",
        alias = "cudaMemcpyPeerAsync"
    )]
    #[track_caller]
    pub fn memcpy<T: Element>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<()> {
        Transfer::new(target.target()?, source.source()?)?.queue(self)
    }

    /// Queues the zeroing of a buffer or a view.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// As for [any queuing call](crate::Stream#errors).
    #[doc(alias = "aclrtMemsetAsync", alias = "cudaMemsetAsync")]
    #[track_caller]
    pub fn zero<T: Element>(&self, target: &mut impl AsDeviceSliceMut<T>) -> Result<()> {
        self.fill(target, T::default())
    }

    /// Queues the setting of each element of a buffer or a view to `value`.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// As for [any queuing call](crate::Stream#errors).
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// # let stream = Device::mock()?.stream()?;
    /// let mut buffer = stream.zeros::<i32>(4)?;
    /// stream.fill(&mut buffer.slice_mut(2..)?, 7)?;
    /// assert_eq!(stream.download(&buffer)?, [0, 0, 7, 7]);
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[track_caller]
    pub fn fill<T: Element>(&self, target: &mut impl AsDeviceSliceMut<T>, value: T) -> Result<()> {
        use ascend_sys::{
            ACL_MEMCPY_DEVICE_TO_DEVICE as WITHIN, ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE as STAGED,
        };

        let (span, origin) = (target.as_device_slice_mut().span, Location::caller());
        let (address, bytes, pattern) = (span.address(), span.bytes, bytemuck::bytes_of(&value));
        // SAFETY: each range lies in a block that is kept and ordered for this work. The seed is read
        // during its call, and each doubling reads only what lies before what it writes.
        self.submit(Label::Fill(bytes), [span.overwrite()], |raw| unsafe {
            let (context, stream) = (&raw.context, raw.handle);
            if bytes == 0 {
                return Ok(());
            } else if pattern.iter().all(|byte| *byte == pattern[0]) {
                return call!(
                    context,
                    aclrtMemsetAsync(address, bytes, pattern[0].into(), bytes, stream)
                );
            }
            // CANN 8.5 fills with single bytes alone.
            let mut done = bytes.min(FILL_SEED);
            let seed = pattern.repeat(done / pattern.len());
            call!(
                context,
                aclrtMemcpyAsync(address, done, seed.as_ptr().cast(), done, STAGED, stream)
            )?;
            while done < bytes {
                let (to, count) = (address.byte_add(done), done.min(bytes - done));
                raw.set_origin(origin);
                call!(
                    context,
                    aclrtMemcpyAsync(to, count, address, count, WITHIN, stream)
                )?;
                done += count;
            }
            Ok(())
        })
    }

    /// Copies rows from one matrix into another, such as a tile out of an image.
    ///
    /// A copy into a slice blocks until the stream has caught up and the copy is done. Any other
    /// returns before the work runs. Neither side may be another device's.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the rows overlap or do not fit, or if neither side is on the device.
    /// [`Error::Operands`] for a tensor, as from [`Device::memcpy`](crate::Device::memcpy).
    /// [`Error::Cann`] past CANN's limits of 5,000,000 bytes a row and 5,242,880 rows, and from
    /// device memory to device memory on the 310P, the 310B and the 910A. Also as for
    /// [any queuing call](crate::Stream#errors).
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// use ascend::Rows;
    ///
    /// # let stream = Device::mock()?.stream()?;
    /// let (image, mut tile) = ([1, 2, 3, 4, 5, 6], stream.zeros(4)?);
    /// let rows = Rows { count: 2, len: 2, target_stride: 2, source_stride: 3 };
    /// stream.memcpy_2d(&mut tile, &image[1..], rows)?;
    /// assert_eq!(stream.download(&tile)?, [2, 3, 5, 6]);
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[doc(alias = "aclrtMemcpy2dAsync", alias = "cudaMemcpy2DAsync")]
    #[track_caller]
    pub fn memcpy_2d<T: Element>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: &(impl CopySource<T> + ?Sized),
        rows: Rows,
    ) -> Result<()> {
        rows.copy(self, target.target()?, source.source()?)
    }
}
