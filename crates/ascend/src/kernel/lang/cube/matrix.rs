//! Matrices in the cube unit's memories.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::TransparentWrapper;

use crate::kernel::translate::ty::{Ty, Value};
use crate::kernel::{KernelElement, LocalTensor};

/// How the elements of a [`Matrix`] lie. A fractal is 16 lines of 32 bytes.
pub mod layout {
    /// In L1: strips of fractals, each 32 bytes wide. A matrix of `f32` is so in each band of 16 rows.
    #[doc(alias = "FRACTAL_NZ")]
    pub enum Nz {}
    /// In L0A: a left operand, whose lines are rows. Its fractals follow each other along the rows; on
    /// a 950, down the columns.
    pub enum Zz {}
    /// In L0B: a right operand, whose lines are columns.
    pub enum Zn {}
    /// In L0C: strips of 16 columns of sums.
    pub enum Sums {}
    /// In L1: a bias, as one plain row.
    pub enum Row {}
    /// In the bias table.
    pub enum Bias {}
    /// In the unified buffer: sums on their way out of a chip that has no Fixpipe.
    pub enum Results {}
}

/// A matrix of `T` in the [`layout`] `L`, and so in one of the cube unit's memories.
///
/// Like a [`LocalTensor`], it is always behind a reference, and does not know its sizes. A queue's
/// tensor and a [`MatrixBuffer`] deref to it.
///
/// # Faults
///
/// Any load, product or store of one can raise these:
///
/// - Its sizes pass the end of a matrix or of a global tensor, or the limits of the instruction.
/// - It reads elements that were never written, as when its sizes are not those that were loaded.
/// - It races with another unit's use of the same bytes, because no queue or flag orders them.
/// - Another block uses the same global elements, and one of the two writes.
/// - The chip lacks the instruction for this element type.
#[repr(transparent)]
pub struct Matrix<L, T>(pub(super) LocalTensor<T>, PhantomData<L>);

// SAFETY: it is transparent, and has no other field with a size.
unsafe impl<L, T> TransparentWrapper<LocalTensor<T>> for Matrix<L, T> {}

impl<L, T: KernelElement> Value for Matrix<L, T> {
    fn ty() -> Ty {
        LocalTensor::<T>::ty()
    }
}

/// A [`Matrix`] outside any queue, from [`CubePipe::buffer`](crate::kernel::CubePipe).
#[doc(alias = "TBuf")]
pub struct MatrixBuffer<'a, L, T>(Matrix<L, T>, PhantomData<&'a ()>);

impl<L, T> MatrixBuffer<'_, L, T> {
    #[inline]
    pub(super) fn new(tensor: LocalTensor<T>) -> Self {
        Self(Matrix(tensor, PhantomData), PhantomData)
    }
}

impl<L, T> Deref for MatrixBuffer<'_, L, T> {
    type Target = Matrix<L, T>;

    #[inline]
    fn deref(&self) -> &Matrix<L, T> {
        &self.0
    }
}

impl<L, T> DerefMut for MatrixBuffer<'_, L, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Matrix<L, T> {
        &mut self.0
    }
}

impl<L, T: KernelElement> Value for MatrixBuffer<'_, L, T> {
    fn ty() -> Ty {
        LocalTensor::<T>::ty()
    }
}
