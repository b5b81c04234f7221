//! Contiguous tensors in the place of buffers.

use super::check;
use crate::executor::Operand;
use crate::hazard::Mode;
use crate::kernel::{Elements, KernelInput, KernelOutput};
use crate::memory::{Source, Span, Target};
use crate::{CopySource, CopyTarget, Element, Result, Tensor, TensorMut};

#[track_caller]
fn for_copy(tensor: Operand<'_>) -> Result<Span<'_>> {
    let storage = check(
        "memcpy",
        tensor.layout.expect_contiguous().and(tensor.storage.span()),
    )?;
    storage.part(tensor.layout.reach(), tensor.dtype.size())
}

#[track_caller]
fn for_launch<T>(tensor: Operand<'_>) -> Result<Elements<'_, T>> {
    check("launch", tensor.layout.expect_contiguous())?;
    let span = tensor
        .storage
        .span()
        .ok()
        .map(|storage| storage.part(tensor.layout.reach(), size_of::<T>()));
    Ok(Elements::of_tensor(tensor, span.transpose()?))
}

impl<T: Element> Tensor<T> {
    #[track_caller]
    fn operand_mut(&mut self) -> Result<Operand<'_>> {
        self.view_mut()?;
        Ok(self.operand(Mode::Update))
    }
}

impl<T: Element> CopySource<T> for Tensor<T> {
    fn source(&self) -> Result<Source<'_, T>> {
        for_copy(self.operand(Mode::Read)).map(Source::tracked)
    }
}

impl<T: Element> CopyTarget<T> for Tensor<T> {
    fn target(&mut self) -> Result<Target<'_, T>> {
        for_copy(self.operand_mut()?).map(Target::tracked)
    }
}

impl<T: Element> CopyTarget<T> for TensorMut<'_, T> {
    fn target(&mut self) -> Result<Target<'_, T>> {
        for_copy(self.operand(Mode::Update)).map(Target::tracked)
    }
}

impl<T: Element> KernelInput<T> for Tensor<T> {
    fn input(&self) -> Result<Elements<'_, T>> {
        for_launch(self.operand(Mode::Read))
    }
}

impl<T: Element> KernelOutput<T> for Tensor<T> {
    fn output(&mut self) -> Result<Elements<'_, T>> {
        for_launch(self.operand_mut()?)
    }
}

impl<T: Element> KernelOutput<T> for TensorMut<'_, T> {
    fn output(&mut self) -> Result<Elements<'_, T>> {
        for_launch(self.operand(Mode::Update))
    }
}
