//! Copies in every direction.
//!
//! A borrowed slice never takes part in an asynchronous copy: CANN either takes its bytes during the
//! call, or copies with the blocking call. So no error, and no slice that happens to lie in pinned
//! memory, can leave a copy running when the borrow ends.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use ascend_sys::{ACL_MEMCPY_DEVICE_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST};
use ascend_sys::{ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE, ACL_MEMCPY_HOST_TO_DEVICE};
use ascend_sys::{ACL_MEMCPY_HOST_TO_HOST, aclrtMemcpyKind};

use super::Span;
use super::peer::copy_through_host;
use crate::driver::{Place, RawStream, call};
use crate::error::CalledAt;
use crate::hazard::{Access, Mode};
use crate::trace::Label;
use crate::{AsDeviceSlice, AsDeviceSliceMut, Device, DeviceBuffer, DeviceSlice, DeviceSliceMut};
use crate::{Element, Error, PinnedBuffer, Result, Stream};

/// A slice of up to this many bytes is staged by CANN, so that its upload need not wait.
const MAX_STAGED: usize = 64 << 10;

/// What `memcpy` can read: a slice, an array, a `Vec`, a pinned buffer, a device buffer, a view of
/// one, or a contiguous tensor.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a source of `{T}` elements for a copy",
    note = "both sides of a copy must have the same element type"
)]
pub trait CopySource<T: Element> {
    #[doc(hidden)]
    #[track_caller]
    fn source(&self) -> Result<Source<'_, T>>;
}

/// What `memcpy` can write: the mutable forms of each [`CopySource`].
#[diagnostic::on_unimplemented(
    message = "a copy cannot write to `{Self}`",
    note = "the destination comes first, and has the element type of the source; a part of a buffer is `&mut buffer.slice_mut(range)?`"
)]
pub trait CopyTarget<T: Element> {
    #[doc(hidden)]
    #[track_caller]
    fn target(&mut self) -> Result<Target<'_, T>>;
}

/// Memory that may be read for `'a`. Only this crate makes one.
pub struct Source<'a, T>(Side<'a>, PhantomData<&'a [T]>);

/// Memory that is borrowed exclusively for `'a`. Only this crate makes one.
pub struct Target<'a, T>(Side<'a>, PhantomData<&'a mut [T]>);

#[derive(Clone, Copy)]
pub(super) enum Side<'a> {
    Borrowed { address: *mut c_void, bytes: usize },
    Tracked(Span<'a>),
}

impl<T: Element> CopySource<T> for [T] {
    fn source(&self) -> Result<Source<'_, T>> {
        let (address, bytes) = (self.as_ptr().cast_mut().cast(), size_of_val(self));
        Ok(Source(Side::Borrowed { address, bytes }, PhantomData))
    }
}

impl<T: Element> CopyTarget<T> for [T] {
    fn target(&mut self) -> Result<Target<'_, T>> {
        let (bytes, address) = (size_of_val(self), self.as_mut_ptr().cast());
        Ok(Target(Side::Borrowed { address, bytes }, PhantomData))
    }
}

impl<T: Element> CopySource<T> for PinnedBuffer<T> {
    fn source(&self) -> Result<Source<'_, T>> {
        Ok(Source::tracked(self.span()))
    }
}

impl<T: Element> CopyTarget<T> for PinnedBuffer<T> {
    fn target(&mut self) -> Result<Target<'_, T>> {
        Ok(Target::tracked(self.span()))
    }
}

/// Implements both traits, or the first alone, with the given bodies.
macro_rules! copyable {
    ($([$($generics:tt)*] $type:ty: |$it:ident| $source:expr $(, $target:expr)?;)*) => {$(
        impl<T: Element, $($generics)*> CopySource<T> for $type {
            fn source(&self) -> Result<Source<'_, T>> {
                let $it = self;
                $source
            }
        }
        copyable!(@target [$($generics)*] $type: $it $($target)?);
    )*};
    (@target $generics:tt $type:ty: $it:ident) => {};
    (@target [$($generics:tt)*] $type:ty: $it:ident $target:expr) => {
        impl<T: Element, $($generics)*> CopyTarget<T> for $type {
            fn target(&mut self) -> Result<Target<'_, T>> {
                let $it = self;
                $target
            }
        }
    };
}

copyable! {
    [const N: usize] [T; N]: |it| it[..].source(), it[..].target();
    [] Vec<T>: |it| it[..].source(), it[..].target();
    [S: CopySource<T> + ?Sized] &S: |it| S::source(it);
    [] DeviceBuffer<T>: |it| device_source(it), device_target(it);
    [] DeviceSlice<'_, T>: |it| device_source(it);
    [] DeviceSliceMut<'_, T>: |it| device_source(it), device_target(it);
}

fn device_source<T: Element>(memory: &impl AsDeviceSlice<T>) -> Result<Source<'_, T>> {
    Ok(Source::tracked(memory.as_device_slice().span))
}

fn device_target<T: Element>(memory: &mut impl AsDeviceSliceMut<T>) -> Result<Target<'_, T>> {
    Ok(Target::tracked(memory.as_device_slice_mut().span))
}

impl<'a, T> Target<'a, T> {
    pub(super) fn side(self) -> Side<'a> {
        self.0
    }

    pub(crate) fn on_device(self) -> Option<Span<'a>> {
        self.0.span().filter(|_| self.0.is_on_device())
    }

    /// The caller has `span` to itself for `'a`.
    pub(crate) fn tracked(span: Span<'a>) -> Self {
        Self(Side::Tracked(span), PhantomData)
    }
}

impl<'a, T> Source<'a, T> {
    pub(super) fn side(self) -> Side<'a> {
        self.0
    }

    pub(crate) fn tracked(span: Span<'a>) -> Self {
        Self(Side::Tracked(span), PhantomData)
    }

    pub(crate) fn on_device(self) -> Option<Span<'a>> {
        self.0.span().filter(|_| self.0.is_on_device())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.bytes() / size_of::<T>()
    }
}

impl<'a> Side<'a> {
    pub(super) fn address(self) -> *mut c_void {
        match self {
            Self::Borrowed { address, .. } => address,
            Self::Tracked(span) => span.address(),
        }
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Borrowed { bytes, .. } | Self::Tracked(Span { bytes, .. }) => bytes,
        }
    }

    pub(super) fn span(self) -> Option<Span<'a>> {
        match self {
            Self::Borrowed { .. } => None,
            Self::Tracked(span) => Some(span),
        }
    }

    fn is_on_device(self) -> bool {
        self.span()
            .is_some_and(|span| span.block.memory.place == Place::Device)
    }
}

/// A copy between two sides of one length. They are disjoint, since one is borrowed exclusively.
pub(crate) struct Transfer<'a> {
    to: Side<'a>,
    from: Side<'a>,
}

impl<'a> Transfer<'a> {
    #[track_caller]
    pub(crate) fn new<T>(to: Target<'a, T>, from: Source<'a, T>) -> Result<Self> {
        if to.0.bytes() != from.0.bytes() {
            let (to, from) = (to.0.bytes() / size_of::<T>(), from.len());
            let at = Location::caller();
            return Err(Error::LengthMismatch { to, from, at });
        }
        Ok(Self {
            to: to.0,
            from: from.0,
        })
    }

    /// Copies in the stream's order, without waiting if the two sides allow it.
    #[track_caller]
    pub(crate) fn queue(self, stream: &Stream) -> Result<()> {
        let Self { to, from } = self;
        let (bytes, device, origin) = (to.bytes(), stream.device(), Location::caller());
        let is_direct = self.detour(device)?.is_none();
        let kind = match (kind_of(self.to, self.from), to.span(), from.span()) {
            (ACL_MEMCPY_HOST_TO_DEVICE, _, None) if bytes <= MAX_STAGED => {
                ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE
            }
            (kind, Some(_), Some(_)) if is_direct && kind != ACL_MEMCPY_HOST_TO_HOST => kind,
            _ => {
                stream.synchronize()?;
                return self.run(device);
            }
        };
        // SAFETY: tracked sides are the accesses, and a borrowed one is read before the call returns.
        stream.submit_across(
            Label::Copy(kind, bytes),
            origin,
            self.accesses(),
            None,
            |raw| unsafe { self.issue_as(kind, raw) },
        )
    }

    /// Queues a copy between two tracked sides, of which one is on the device.
    ///
    /// # Safety
    ///
    /// Both are kept and ordered for this work.
    pub(crate) unsafe fn issue(&self, raw: &RawStream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.issue_as(kind_of(self.to, self.from), raw) }
    }

    /// # Safety
    ///
    /// Both sides stay valid for as long as a copy of this kind uses them.
    #[inline]
    unsafe fn issue_as(&self, kind: aclrtMemcpyKind, raw: &RawStream) -> Result<()> {
        let (to, from, bytes) = (self.to.address(), self.from.address(), self.to.bytes());
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: both sides have `bytes` bytes, and the caller answers for the rest.
        unsafe {
            call!(
                raw.context,
                aclrtMemcpyAsync(to, bytes, from, bytes, kind, raw.handle)
            )
        }
    }

    /// Waits for the work that is in the way, and copies.
    #[track_caller]
    pub(crate) fn run(self, device: &Device) -> Result<()> {
        let _call = device.0.probe.blocking(self.label());
        let detour = self.detour(device)?;
        self.accesses()
            .try_for_each(|access| device.0.tracker.wait_on_host(access))
            .called_at(Location::caller())?;
        let (to, from, bytes) = (self.to.address(), self.from.address(), self.to.bytes());
        if let Some(sides) = detour {
            // SAFETY: as below.
            unsafe { copy_through_host(sides) }?;
        } else if bytes > 0 {
            // SAFETY: both sides have `bytes` bytes, and no work conflicts with the copy any more.
            unsafe {
                call!(
                    device.0.context,
                    aclrtMemcpy(to, bytes, from, bytes, kind_of(self.to, self.from))
                )
            }?;
        }
        let overwritten = self
            .accesses()
            .filter(|access| access.mode == Mode::Overwrite);
        overwritten.for_each(|access| access.usage.clear());
        Ok(())
    }

    #[inline]
    pub(crate) fn label(&self) -> Label<'static> {
        Label::Copy(kind_of(self.to, self.from), self.to.bytes())
    }

    /// Fails unless `device` may make the copy. Gives the sides if it must pass through the host.
    #[inline]
    #[track_caller]
    fn detour(&self, device: &Device) -> Result<Option<[Span<'a>; 2]>> {
        let is_ours = |access: Access<'_>| Arc::ptr_eq(&access.usage.owner, &device.0.name);
        match self.accesses().all(is_ours) {
            true => Ok(None),
            false => device
                .reach([self.to, self.from])
                .called_at(Location::caller()),
        }
    }

    fn accesses(&self) -> impl Iterator<Item = Access<'a>> + Clone + use<'a> {
        let (read, write) = (
            self.from.span().map(Span::read),
            self.to.span().map(Span::overwrite),
        );
        read.into_iter().chain(write)
    }
}

pub(super) fn kind_of(to: Side<'_>, from: Side<'_>) -> aclrtMemcpyKind {
    match (from.is_on_device(), to.is_on_device()) {
        (false, false) => ACL_MEMCPY_HOST_TO_HOST,
        (false, true) => ACL_MEMCPY_HOST_TO_DEVICE,
        (true, false) => ACL_MEMCPY_DEVICE_TO_HOST,
        (true, true) => ACL_MEMCPY_DEVICE_TO_DEVICE,
    }
}
