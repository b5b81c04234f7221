//! Comparing results in tests.
//!
//! ```
//! # use ascend::prelude::*;
//! use ascend::testing::assert_close;
//!
//! # let stream = Device::mock()?.stream()?;
//! let x = Tensor::from_slice(&stream, &[0.0f32, 0.0, 0.0], &[3])?;
//! assert_close(&ops::softmax(&stream, &x, 0)?, &[0.333333; 3]);
//! # ascend::Result::<()>::Ok(())
//! ```

use crate::tensor::check;
use crate::{DType, DeviceBuffer, Element, Result, Tensor};

/// How far a value may lie from the expected one: `absolute + relative * |expected|`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// The part that is the same for all values.
    pub absolute: f64,
    /// The part that grows with the expected value.
    pub relative: f64,
}

impl Tolerance {
    /// The default for an element type, which is PyTorch's. Integers must be equal.
    pub const fn of(dtype: DType) -> Self {
        let (absolute, relative) = match dtype {
            DType::Bf16 => (1e-5, 1.6e-2),
            DType::F16 => (1e-5, 1e-3),
            DType::F32 => (1e-5, 1.3e-6),
            DType::F64 => (1e-7, 1e-7),
            _ => (0.0, 0.0),
        };
        Self { absolute, relative }
    }

    /// How far apart the two are, and how far they may be, if that is too far.
    fn miss<T: Element>(self, actual: T, expected: T) -> Option<[f64; 2]> {
        let (a, b) = (actual.approximate(), expected.approximate());
        if actual == expected || a.is_nan() && b.is_nan() {
            return None;
        }
        if !a.is_finite() || !b.is_finite() {
            return Some([f64::INFINITY, self.absolute]);
        }
        let gap = actual.distance(expected);
        let allowed = self.absolute + self.relative * b.abs();
        let is_close = gap <= allowed;
        (!is_close).then_some([gap, allowed])
    }
}

/// What [`assert_close`] compares: a tensor, a device buffer, a slice, an array or a `Vec`.
pub trait Values<T: Element> {
    /// The elements, with the last index running fastest.
    ///
    /// For device memory, this blocks until the work that writes it has finished.
    ///
    /// # Errors
    ///
    /// For device memory, as for [`Device::stream`](crate::Device::stream) and
    /// [`Stream::download`](crate::Stream::download).
    #[track_caller]
    fn values(&self) -> Result<Vec<T>>;

    /// The shape, if it has one.
    fn known_shape(&self) -> Option<&[usize]> {
        None
    }
}

impl<T: Element> Values<T> for Tensor<T> {
    fn values(&self) -> Result<Vec<T>> {
        self.to_vec(&check("assert_close", self.view.storage.device())?.stream()?)
    }

    fn known_shape(&self) -> Option<&[usize]> {
        Some(self.shape())
    }
}

impl<T: Element> Values<T> for DeviceBuffer<T> {
    fn values(&self) -> Result<Vec<T>> {
        self.device().stream()?.download(self)
    }
}

impl<T: Element> Values<T> for [T] {
    fn values(&self) -> Result<Vec<T>> {
        Ok(self.to_vec())
    }
}

impl<T: Element, const N: usize> Values<T> for [T; N] {
    fn values(&self) -> Result<Vec<T>> {
        Ok(self.to_vec())
    }
}

impl<T: Element> Values<T> for Vec<T> {
    fn values(&self) -> Result<Vec<T>> {
        Ok(self.clone())
    }
}

/// Asserts that each element lies within its type's [default tolerance](Tolerance::of) of the
/// expected one. NaN matches only NaN, and an infinity only itself. Blocks until the work that
/// writes either side has finished.
///
/// # Panics
///
/// If some do not, with how many, and with the worst. Also if the shapes or the lengths differ, or
/// if a side cannot be read.
#[track_caller]
pub fn assert_close<T: Element>(
    actual: &(impl Values<T> + ?Sized),
    expected: &(impl Values<T> + ?Sized),
) {
    assert_close_within(actual, expected, Tolerance::of(T::DTYPE));
}

/// As [`assert_close`], with a tolerance of your own.
///
/// # Panics
///
/// As for [`assert_close`].
///
/// # Examples
///
/// ```
/// use ascend::testing::{Tolerance, assert_close_within};
///
/// let one_percent = Tolerance { absolute: 0.0, relative: 0.01 };
/// assert_close_within(&[100.5f32], &[100.0], one_percent);
/// # ascend::Result::<()>::Ok(())
/// ```
#[track_caller]
pub fn assert_close_within<T: Element>(
    actual: &(impl Values<T> + ?Sized),
    expected: &(impl Values<T> + ?Sized),
    tolerance: Tolerance,
) {
    if let (Some(a), Some(b)) = (actual.known_shape(), expected.known_shape()) {
        assert!(a == b, "the shape is {a:?}, but {b:?} is expected");
    }
    let shape = actual.known_shape().or(expected.known_shape());
    let actual = actual.values().expect("the actual values cannot be read");
    let expected = expected
        .values()
        .expect("the expected values cannot be read");
    let (len, wanted) = (actual.len(), expected.len());
    assert!(
        len == wanted,
        "there are {len} elements, but {wanted} are expected"
    );

    let misses = (0..len).filter_map(|at| Some((at, tolerance.miss(actual[at], expected[at])?)));
    let excess = |(_, [gap, allowed]): &(usize, [f64; 2])| (gap / allowed, *gap);
    let worst = misses.clone().reduce(|worst, next| {
        if excess(&next) > excess(&worst) {
            next
        } else {
            worst
        }
    });
    let Some((at, [gap, allowed])) = worst else {
        return;
    };
    let (mut index, mut rest) = (shape.unwrap_or(&[len]).to_vec(), at);
    for dim in index.iter_mut().rev() {
        (*dim, rest) = (rest % *dim, rest / *dim);
    }
    panic!(
        "{} of {len} {} elements differ; the worst, at {index:?}, is {:?} but {:?} is expected: \
         off by {gap:.2e}, with {allowed:.2e} allowed",
        misses.count(),
        T::DTYPE,
        actual[at],
        expected[at]
    );
}
