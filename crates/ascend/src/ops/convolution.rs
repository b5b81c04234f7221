//! Convolution and pooling, on tensors of `[batch, channels, ..]`.

use ascend_core::ops::Window;
use ascend_sys::aclnn::KEEP_DTYPE;

use super::aclnn::{aclnn, channels_first};
use crate::kernel::AnyFloat;
use crate::tensor::{check, require};
use crate::{DType, Dispatch, Result, Tensor, ops};

/// The settings of a [`convolution`] over `N` dimensions. The default is PyTorch's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution<const N: usize> {
    /// From one place of a filter to the next.
    pub stride: [usize; N],
    /// The zeros on each side of the input.
    pub padding: [usize; N],
    /// From one element of a filter to the next.
    pub dilation: [usize; N],
    /// The channels and the filters are split into this many groups, each convolved alone.
    pub groups: usize,
}

impl<const N: usize> Default for Convolution<N> {
    fn default() -> Self {
        Self {
            stride: [1; N],
            padding: [0; N],
            dilation: [1; N],
            groups: 1,
        }
    }
}

/// Convolves `x`, of `[batch, channels, ..]`, over its last `N` dimensions, which are 1 to 3. `weight`
/// is `[filters, channels / groups, ..]`, and `bias` is `[filters]`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes are not those above, a stride or a
/// dilation is 0, or a filter does not fit in the padded input. Also as for
/// [any operator](crate::ops#errors).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// let x = Tensor::from_slice(&stream, &[1.0, 2.0, 4.0], &[1, 1, 3])?;
/// let slope = Tensor::from_slice(&stream, &[-1.0f32, 1.0], &[1, 1, 2])?;
/// let padded = ops::Convolution { padding: [1], ..Default::default() };
/// let y = ops::convolution(&stream, &x, &slope, None, padded)?;
/// assert_eq!(y.to_vec(&stream)?, [1.0, 1.0, 2.0, -4.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(
    alias = "aclnnConvolution",
    alias = "conv1d",
    alias = "conv2d",
    alias = "conv3d"
)]
#[track_caller]
pub fn convolution<T: AnyFloat, const N: usize>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    weight: &Tensor<T>,
    bias: Option<&Tensor<T>>,
    Convolution {
        stride,
        padding,
        dilation,
        groups,
    }: Convolution<N>,
) -> Result<Tensor<T>> {
    const NAME: &str = "convolution";
    const { assert!(N >= 1 && N <= 3, "a convolution is over 1 to 3 dimensions") };
    let (input, filters) = (x.shape(), weight.shape());
    require!(
        NAME,
        input.len() == N + 2
            && filters.len() == N + 2
            && !weight.is_empty()
            && filters[1].checked_mul(groups) == Some(input[1])
            && groups > 0
            && filters[0] % groups == 0,
        "the shape {input:?} cannot be convolved with {filters:?} in {groups} groups: they must be [batch, channels] and [a multiple of groups, channels / groups], each with {N} more dimensions"
    );
    if let Some(bias) = bias {
        require!(
            NAME,
            bias.shape() == &filters[..1],
            "`bias` has shape {:?}, but there are {} filters",
            bias.shape(),
            filters[0]
        );
    }
    let mut shape = x.view.layout.shape;
    shape[1] = filters[0];
    for axis in 0..N {
        let window = Window {
            len: input[2 + axis],
            size: filters[2 + axis],
            stride: stride[axis],
            dilation: dilation[axis],
            padding: [padding[axis]; 2],
            ceil: false,
        };
        shape[2 + axis] = places(NAME, input, window)?;
    }
    let out = Tensor::unwritten(on, NAME, &shape)?;
    let [stride, padding, dilation, unused] = [stride, padding, dilation, [0; N]].map(signed);
    aclnn!(
        on,
        aclnnConvolution(x, weight, bias, stride, padding, dilation, false, unused, groups as i64, out, KEEP_DTYPE),
        reads: [x, weight], fills: [out], optional: [bias], arrays: [stride, padding, dilation, unused], format: channels_first
    )?;
    Ok(out)
}

/// The windows of [`max_pool2d`] and [`avg_pool2d`], as a height and a width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pooling {
    /// The size of a window.
    pub size: [usize; 2],
    /// From one window to the next.
    pub stride: [usize; 2],
    /// On each side of the input. It is at most half a window.
    pub padding: [usize; 2],
    /// Whether a last window that hangs over the end counts.
    pub ceil_mode: bool,
}

impl Pooling {
    /// Square windows side by side, with no padding.
    pub const fn new(size: usize) -> Self {
        Self {
            size: [size; 2],
            stride: [size; 2],
            padding: [0; 2],
            ceil_mode: false,
        }
    }

    #[track_caller]
    fn shape(&self, name: &'static str, input: &[usize]) -> Result<[usize; 4]> {
        let mut shape = images(name, input)?;
        for axis in 0..2 {
            let (size, padding) = (self.size[axis], self.padding[axis]);
            require!(
                name,
                padding <= size / 2,
                "the padding {:?} is more than half the window {:?}",
                self.padding,
                self.size
            );
            let window = Window {
                len: input[2 + axis],
                size,
                stride: self.stride[axis],
                dilation: 1,
                padding: [padding; 2],
                ceil: self.ceil_mode,
            };
            shape[2 + axis] = places(name, input, window)?;
        }
        Ok(shape)
    }
}

/// The greatest element of each window of `x`, which is `[batch, channels, height, width]`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if `x` has another rank or an empty item, a size or
/// a stride is 0, the padding is over half a window, or a window does not fit in the padded input.
/// Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnMaxPool")]
#[track_caller]
pub fn max_pool2d<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    windows: Pooling,
) -> Result<Tensor<T>> {
    let shape = windows.shape("max_pool2d", x.shape())?;
    if T::DTYPE == DType::Bf16 && !ops::supports(on.device(), "aclnnMaxPool", DType::Bf16) {
        return ops::cast(on, &max_pool2d(on, &ops::cast::<f32>(on, x)?, windows)?);
    }
    let out = Tensor::unwritten(on, "max_pool2d", &shape)?;
    let [size, stride, padding, dilation] =
        [windows.size, windows.stride, windows.padding, [1; 2]].map(signed);
    aclnn!(
        on,
        aclnnMaxPool(x, size, stride, 0, padding, dilation, windows.ceil_mode.into(), out),
        reads: [x], fills: [out], arrays: [size, stride, padding, dilation], format: channels_first
    )?;
    Ok(out)
}

/// The mean of each window of `x`, which is `[batch, channels, height, width]`. If it
/// `counts_padding`, as PyTorch does by default, the padding is zeros.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if `x` has another rank or an empty item, a size or
/// a stride is 0, the padding is over half a window, or a window does not fit in the padded input.
/// Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnAvgPool2d")]
#[track_caller]
pub fn avg_pool2d<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    windows: Pooling,
    counts_padding: bool,
) -> Result<Tensor<T>> {
    let out = Tensor::unwritten(on, "avg_pool2d", &windows.shape("avg_pool2d", x.shape())?)?;
    let [size, stride, padding] = [windows.size, windows.stride, windows.padding].map(signed);
    // CANN refuses an empty batch here.
    if !out.is_empty() {
        aclnn!(
            on,
            aclnnAvgPool2d(x, size, stride, padding, windows.ceil_mode, counts_padding, 0, KEEP_DTYPE, out),
            reads: [x], fills: [out], arrays: [size, stride, padding], format: channels_first
        )?;
    }
    Ok(out)
}

/// Averages `x`, which is `[batch, channels, height, width]`, to the height and width in `size`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if `x` has another rank or an empty item, or `size`
/// holds a 0. Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnAdaptiveAvgPool2d")]
#[track_caller]
pub fn adaptive_avg_pool2d<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    size: [usize; 2],
) -> Result<Tensor<T>> {
    const NAME: &str = "adaptive_avg_pool2d";
    let [batch, channels, ..] = images(NAME, x.shape())?;
    require!(
        NAME,
        !size.contains(&0),
        "`size` is {size:?}, but must be at least 1"
    );
    let (out, size) = (
        Tensor::unwritten(on, NAME, &[batch, channels, size[0], size[1]])?,
        signed(size),
    );
    aclnn!(on, aclnnAdaptiveAvgPool2d(x, size, out), reads: [x], fills: [out], arrays: [size], format: channels_first)?;
    Ok(out)
}

#[track_caller]
fn images(name: &'static str, shape: &[usize]) -> Result<[usize; 4]> {
    let dims = shape.try_into().ok().filter(|_| !shape[1..].contains(&0));
    check(name, dims.ok_or_else(|| format!("the shape {shape:?} must be [batch, channels, height, width], where only the batch may be empty")))
}

#[track_caller]
fn places(name: &'static str, shape: &[usize], window: Window) -> Result<usize> {
    check(
        name,
        window
            .places()
            .map_err(|why| format!("in the shape {shape:?}, {why}")),
    )
}

/// The values have been checked, and fit.
fn signed<const N: usize>(values: [usize; N]) -> [i64; N] {
    values.map(|value| value as i64)
}
