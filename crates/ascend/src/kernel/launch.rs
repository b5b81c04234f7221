//! `launch!`: checks and packs a kernel's arguments, and hands them to a target.

use std::fmt::Display;
use std::ops::Deref;
use std::panic::Location;

use ascend_sys::mock::Extent;
use smallvec::SmallVec;

use super::argument::{Buffer, Parameter};
use super::handle::{AsKernel, Code, Kernel, KernelForm};
use super::packing::{MAX_BYTES, Packer};
use crate::error::CalledAt;
use crate::tensor::STAND_IN;
use crate::trace::Label;
use crate::{Error, Result, Stream};

/// Queues a kernel: `launch!(kernel<<<blocks, &stream>>>(arguments))`. Gives a [`Result`].
///
/// `blocks` is any integer from 1 to 65,535; a block is one AI core's run. A `&Global<T>` parameter
/// takes `&buffer`, and a `&mut Global<T>` or an elementwise kernel's result takes `&mut buffer`.
///
/// Returns before the work runs. It makes no heap allocation. On a card, or on a mock that
/// [runs Ascend C](crate::MockBuilder::ascend_c), a kernel's first launch blocks until it is
/// compiled or found in the cache.
///
/// # Errors
///
/// - [`Error::Launch`] if the number of blocks is out of range (see [`Kernel::max_blocks`]), the
///   arguments take over 512 bytes, an elementwise kernel's buffers differ in length, or the chip
///   cannot run a kernel of this kind.
/// - [`Error::Compile`] if it must be compiled, and cannot be.
/// - [`Error::Operands`] if a tensor is not contiguous or
///   [cannot be written](crate::Tensor::view_mut), or if a plan or a graph is given a buffer in
///   place of a tensor.
/// - Those of [any queuing call](crate::Stream#errors).
///
/// A [fault](mod@crate::kernel#faults) in the kernel comes from the next synchronise or download.
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
///
/// #[kernel(elementwise)]
/// fn axpy(#[scalar] a: f32, x: f32, y: &mut f32) {
///     *y += a * x;
/// }
///
/// let device = Device::mock()?;
/// let stream = device.stream()?;
/// let (x, mut y) = (stream.upload(&[1.0, 2.0])?, stream.upload(&[10.0, 20.0])?);
/// launch!(axpy<<<device.vector_cores(), &stream>>>(3.0, &x, &mut y))?;
/// assert_eq!(stream.download(&y)?, [13.0, 26.0]);
/// assert!(launch!(axpy<<<0, &stream>>>(3.0, &x, &mut y)).is_err());
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias("aclrtLaunchKernel", "cudaLaunchKernel"))]
#[macro_export]
macro_rules! launch {
    ($($launch:tt)*) => {
        $crate::kernel::__private::launch!($crate $($launch)*)
    };
}

/// Where [`launch!`](crate::launch) can send a kernel: to a `&Stream`, or to any other
/// [`Dispatch`](crate::Dispatch).
#[diagnostic::on_unimplemented(
    message = "a kernel cannot be launched on `{Self}`",
    note = "a launch is `<<<blocks, &stream>>>`; a block has no threads"
)]
pub trait LaunchTarget {
    #[doc(hidden)]
    #[track_caller]
    fn accept<const N: usize>(self, launch: &Launch<'_, N>) -> Result<()>;
}

/// A launch whose `N` arguments have been checked and packed. Knowing their number unrolls the
/// tracker's loops over them.
pub struct Launch<'a, const N: usize> {
    pub(crate) code: &'a Code,
    pub(crate) blocks: u32,
    pub(crate) packed: &'a [u8],
    /// For each parameter, its buffer if it is one.
    pub(crate) buffers: &'a [Option<Buffer<'a>>; N],
}

/// A number of blocks: any integer.
#[diagnostic::on_unimplemented(message = "the number of blocks is an integer, not `{Self}`")]
pub trait BlockCount: TryInto<u16> + Display + Copy {}

macro_rules! block_counts {
    ($($ty:ty)*) => {$(impl BlockCount for $ty {})*};
}
block_counts!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

impl<'a, const N: usize> Launch<'a, N> {
    /// A bit for each word of the arguments that is the address of a buffer which the kernel may write.
    #[inline]
    pub(crate) fn writes(&self) -> u64 {
        self.buffers.iter().fold(0, |bits, buffer| match buffer {
            Some(buffer) if buffer.is_written && buffer.len > 0 => bits | 1 << (buffer.place / 8),
            _ => bits,
        })
    }

    #[inline]
    fn label(&self) -> Label<'a> {
        Label::Kernel(self.code.name(), self.blocks)
    }

    #[inline]
    #[track_caller]
    pub(crate) fn queue(&self, stream: &Stream) -> Result<()> {
        let is_stand_in =
            |buffer: &Option<Buffer<'_>>| buffer.is_some_and(|it| it.access.is_none());
        if self.buffers.iter().any(is_stand_in) {
            return Err(refusal(self.code, STAND_IN.into()));
        }
        let accesses = self.buffers.iter().filter_map(|it| it.as_ref()?.access);
        if self.code.kernel_type().is_cooperative() {
            let (arguments, origin) = ((self.packed, self.writes()), Location::caller());
            // SAFETY: as below.
            return unsafe {
                (self.code).launch_together(
                    stream.device(),
                    self.blocks,
                    arguments,
                    |bytes, queue| {
                        stream.submit_with_scratch(self.label(), origin, accesses, bytes, queue)
                    },
                )
            }
            .called_at(origin);
        }
        let function = self
            .code
            .function(stream.device())
            .called_at(Location::caller())?;
        // SAFETY: the arguments were packed for this kernel, and its buffers are the accesses.
        stream.submit(self.label(), accesses, move |raw| unsafe {
            raw.launch(function, self.blocks, self.packed, self.writes(), false)
        })
    }
}

/// A launch that lacks only its arguments.
pub struct Configured<S, B, T> {
    kernel: Kernel<S>,
    blocks: B,
    target: T,
}

/// Only for rustc's search for `launch`. Where `S` is unknown, that ends here and asks for the
/// kernel's type; it would else list the `launch` of each number of parameters.
impl<S, B, T> Deref for Configured<S, B, T> {
    type Target = S;

    fn deref(&self) -> &S {
        unreachable!("a signature has no value")
    }
}

/// What `launch!` makes of `kernel<<<blocks, target>>>`. It is a method so that a kernel which failed
/// to compile causes no second error at each launch.
pub trait Configure {
    /// Takes all but the arguments.
    #[inline]
    fn __configure<S, Form, B: BlockCount, T: LaunchTarget>(
        &self,
        blocks: B,
        target: T,
    ) -> Configured<S, B, T>
    where
        Self: AsKernel<S, Form>,
    {
        Configured {
            kernel: self.as_kernel(),
            blocks,
            target,
        }
    }
}

impl<K> Configure for K {}

impl<S, B: BlockCount, T: LaunchTarget> Configured<S, B, T> {
    #[inline]
    #[track_caller]
    fn finish<const N: usize>(
        self,
        packed: &Packer,
        buffers: &[Option<Buffer<'_>>; N],
    ) -> Result<()> {
        let code = &self.kernel.code;
        let Ok(blocks @ 1..) = self.blocks.try_into() else {
            return Err(refusal(
                code,
                format!(
                    "the number of blocks is {}, but must be from 1 to {}",
                    self.blocks,
                    u16::MAX
                ),
            ));
        };
        let Some(packed) = packed.bytes() else {
            return Err(refusal(
                code,
                format!(
                    "its arguments take more than {MAX_BYTES} bytes; pass the large ones in a buffer"
                ),
            ));
        };
        let mut lengths = buffers.iter().flatten().map(|buffer| buffer.len);
        let form = code.definition().map(|definition| definition.form);
        // Its Rust holds references into the buffers, so this also keeps it sound.
        if form == Some(KernelForm::AiCpu) && blocks != 1 {
            return Err(refusal(
                code,
                format!("the AI CPU runs a kernel as 1 block, not {blocks}"),
            ));
        }
        if form == Some(KernelForm::Elementwise)
            && lengths
                .next()
                .is_some_and(|first| lengths.any(|len| len != first))
        {
            return Err(unequal_lengths(code, buffers));
        }
        let longer;
        let packed = match code {
            Code::Foreign(foreign) if foreign.is_on_mock() => {
                longer = with_extents(packed, buffers);
                &longer
            }
            _ => packed,
        };
        self.target.accept(&Launch {
            code,
            blocks: blocks.into(),
            packed,
            buffers,
        })
    }
}

/// The arguments, and after them what the mock checks a module's kernel against.
fn with_extents(packed: &[u8], buffers: &[Option<Buffer<'_>>]) -> SmallVec<[u8; 2 * MAX_BYTES]> {
    let extents = buffers
        .iter()
        .enumerate()
        .filter_map(|(parameter, buffer)| {
            buffer.map(|buffer| Extent {
                bytes: buffer.bytes,
                is_written: buffer.is_written,
                word: (buffer.place / 8) as u8,
                parameter: parameter as u8,
            })
        });
    let mut longer = SmallVec::from_slice(packed);
    longer.extend(Extent::words(extents).flat_map(u64::to_le_bytes));
    longer
}

#[cold]
#[track_caller]
fn unequal_lengths(code: &Code, buffers: &[Option<Buffer<'_>>]) -> Error {
    let named = code.parameters().iter().zip(buffers);
    let lengths =
        named.filter_map(|(name, buffer)| Some(format!("`{name}` has {}", buffer.as_ref()?.len)));
    let lengths = lengths.collect::<Vec<_>>().join(", ");
    refusal(
        code,
        format!(
            "an elementwise kernel needs buffers of one length, but {lengths}; take slices of the longer ones"
        ),
    )
}

#[cold]
#[track_caller]
pub(super) fn refusal(code: &Code, problem: String) -> Error {
    Error::Launch {
        kernel: code.name().into(),
        problem,
        at: Location::caller(),
    }
}

/// A method for each number of parameters, so that rustc checks a launch as it does a call.
macro_rules! launcher {
    ($($parameter:ident $argument:ident)*) => {
        impl<$($parameter: Parameter,)* Blocks: BlockCount, Target: LaunchTarget> Configured<($($parameter,)*), Blocks, Target> {
            /// Launches with these arguments.
            #[allow(clippy::too_many_arguments)]
            #[inline(always)]
            #[track_caller]
            pub fn launch(self, $($argument: $parameter::Argument<'_>),*) -> Result<()> {
                let packed = &mut Packer::new(self.kernel.code.definition());
                let buffers = [$($parameter::bind($argument, packed)?),*];
                self.finish(packed, &buffers)
            }
        }
    };
}
for_each_length!(launcher: A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p Q q R r S s T t U u V v W w X x);
