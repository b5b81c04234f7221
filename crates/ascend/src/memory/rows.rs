//! Copies in two dimensions.

use ascend_sys::ACL_MEMCPY_HOST_TO_HOST;

use super::copy::{Side, kind_of};
use super::{Source, Span, Target};
use crate::driver::call;
use crate::trace::Label;
use crate::{Element, Error, Result, Stream};

/// The shape of a [`Stream::memcpy_2d`], in elements. Each side's first row starts at its first element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The number of rows.
    pub count: usize,
    /// The length of a row.
    pub len: usize,
    /// From the start of one row to the start of the next, in the target.
    pub target_stride: usize,
    /// The same in the source.
    pub source_stride: usize,
}

impl Rows {
    #[track_caller]
    pub(crate) fn copy<T: Element>(
        self,
        stream: &Stream,
        to: Target<'_, T>,
        from: Source<'_, T>,
    ) -> Result<()> {
        let (to, from) = (to.side(), from.side());
        self.check::<T>("target", to, self.target_stride)?;
        self.check::<T>("source", from, self.source_stride)?;
        if kind_of(to, from) == ACL_MEMCPY_HOST_TO_HOST {
            return Err(Error::invalid(
                "a 2-D copy needs a side in device memory".into(),
            ));
        }
        if self.count == 0 || self.len == 0 {
            return Ok(());
        }
        // A slice never takes part in a queued copy, so its rows pass through pinned memory.
        let (device, len) = (stream.device(), self.count * self.len);
        match (to.span(), from.span()) {
            (Some(to), Some(from)) => self.queue::<T>(stream, to, from),
            (Some(to), None) => {
                let mut staging = device.pinned::<T>(len)?;
                let packed = staging.write()?.as_mut_ptr().cast();
                let inward = Self {
                    target_stride: self.len,
                    ..self
                };
                // SAFETY: the side is a borrowed `[T]` that has the rows, and `staging` holds them.
                unsafe { inward.bytes::<T>().copy(packed, from.address().cast()) };
                Self {
                    source_stride: self.len,
                    ..self
                }
                .queue::<T>(stream, to, staging.span())
            }
            (None, from) => {
                let (staging, from) = (
                    device.pinned::<T>(len)?,
                    from.expect("one side is on the device"),
                );
                Self {
                    target_stride: self.len,
                    ..self
                }
                .queue::<T>(stream, staging.span(), from)?;
                stream.synchronize()?;
                let packed = staging.read()?.as_ptr().cast();
                let outward = Self {
                    source_stride: self.len,
                    ..self
                };
                // SAFETY: the side is a `[T]` that is borrowed exclusively and has the rows, and
                // `staging` holds them.
                unsafe { outward.bytes::<T>().copy(to.address().cast(), packed) };
                Ok(())
            }
        }
    }

    fn bytes<T>(self) -> ascend_core::Rows {
        let bytes = |len: usize| len.saturating_mul(size_of::<T>());
        ascend_core::Rows {
            width: bytes(self.len),
            height: self.count,
            pitches: [self.target_stride, self.source_stride].map(bytes),
        }
    }

    #[track_caller]
    fn check<T>(self, name: &str, side: Side<'_>, stride: usize) -> Result<()> {
        let (Self { count, len, .. }, room) = (self, side.bytes() / size_of::<T>());
        let reach = stride
            .checked_mul(count.saturating_sub(1))
            .and_then(|start| start.checked_add(len));
        if count > 0 && len > 0 && (stride < len || reach.is_none_or(|reach| reach > room)) {
            return Err(Error::invalid(format!(
                "{count} rows of {len} elements, {stride} apart, overlap or do not fit the {name}'s {room} elements"
            )));
        }
        Ok(())
    }

    #[track_caller]
    fn queue<T>(self, stream: &Stream, to: Span<'_>, from: Span<'_>) -> Result<()> {
        let kind = kind_of(Side::Tracked(to), Side::Tracked(from));
        let ascend_core::Rows {
            width,
            height,
            pitches: [to_pitch, from_pitch],
        } = self.bytes::<T>();
        let label = Label::Copy(kind, width * height);
        // SAFETY: the rows lie within both sides, which are kept and ordered for this work.
        stream.submit(label, [from.read(), to.update()], |raw| unsafe {
            call!(
                raw.context,
                aclrtMemcpy2dAsync(
                    to.address(),
                    to_pitch,
                    from.address(),
                    from_pitch,
                    width,
                    height,
                    kind,
                    raw.handle
                )
            )
        })
    }
}
