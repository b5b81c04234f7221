//! Moving elements between files and a device, a piece at a time.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use super::{Attempt, ensure};
use crate::{AnyTensor, AsTensorMut, DType, Dispatch, Element, Format, Stream};
use crate::{Tensor, TensorMut, ops, with_element};

/// The bytes that pass through the host at once.
const PIECE: usize = 1 << 20;

/// Opens a file, and gives its size. A pipe is refused, since opening it could wait for ever.
pub(super) fn open(path: &Path) -> Attempt<(File, u64)> {
    ensure!(path.metadata()?.is_file(), "it is not a file");
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    Ok((file, size))
}

/// Fails unless a file is as long as its header says.
pub(super) fn expect_size(size: u64, expected: u64) -> Attempt<()> {
    let state = if size < expected {
        "cut short"
    } else {
        "too long"
    };
    ensure!(
        size == expected,
        "it has {size} bytes, but its header calls for {expected}: it is {state}, or the header is \
         wrong; fetch or save it again"
    );
    Ok(())
}

/// Elements that are about to be read.
pub(super) struct Elements<'a> {
    pub(super) reader: &'a mut dyn Read,
    pub(super) dtype: DType,
    pub(super) is_big_endian: bool,
}

impl Elements<'_> {
    /// Reads a new tensor.
    pub(super) fn load(self, stream: &Stream, shape: &[usize]) -> Attempt<AnyTensor> {
        with_element!(self.dtype, T => {
            let mut tensor = Tensor::<T>::zeros(stream, shape)?;
            self.read_as::<T, T>(stream, tensor.view_mut()?)?;
            Ok(tensor.into())
        })
    }

    /// Fills the contiguous `target` from elements that are `S`, and converts them.
    pub(super) fn read_as<S: Element, T: Element>(
        self,
        stream: &Stream,
        target: TensorMut<'_, T>,
    ) -> Attempt<()> {
        let (len, step) = (target.layout.len(), PIECE / size_of::<S>());
        let mut target = target.reshape(&[len])?;
        let can_cast = |dtype| ops::supports(stream.device(), "aclnnCast", dtype);
        let mut buffer = vec![S::default(); len.min(step)];
        for start in (0..len).step_by(step) {
            let piece = &mut buffer[..step.min(len - start)];
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(piece);
            self.reader.read_exact(bytes)?;
            if self.is_big_endian {
                bytes
                    .chunks_exact_mut(size_of::<S>())
                    .for_each(<[u8]>::reverse);
            }
            let mut part = target
                .as_tensor_mut()?
                .narrow(0, start..start + piece.len())?;
            if S::DTYPE == T::DTYPE {
                stream.memcpy(&mut part, bytemuck::cast_slice::<S, T>(piece))?;
            } else if can_cast(S::DTYPE) && can_cast(T::DTYPE) {
                let stored = stream.copy_to_npu(piece, &[piece.len()])?;
                stream.copy_npu_to_npu(&mut part, &ops::cast(stream, &stored)?)?;
            } else {
                // An older chip has no bf16, in which most checkpoints are stored.
                let converted = piece.iter().map(|value| T::converted(value.approximate()));
                stream.memcpy(&mut part, &converted.collect::<Vec<T>>())?;
            }
        }
        Ok(())
    }
}

/// Writes a tensor's elements, little-endian and with the last index running fastest.
pub(super) fn write_elements(
    out: &mut dyn Write,
    stream: &Stream,
    tensor: &AnyTensor,
) -> Attempt<()> {
    with_element!(tensor.dtype(), T => write_as(out, stream, &tensor.shared::<T>()))
}

fn write_as<T: Element>(out: &mut dyn Write, stream: &Stream, tensor: &Tensor<T>) -> Attempt<()> {
    let (len, step) = (tensor.len(), PIECE / size_of::<T>());
    let strided = ops::to_format(stream, tensor, Format::Nd)?;
    let flat = ops::contiguous(stream, &strided)?.reshape(&[len])?;
    for start in (0..len).step_by(step) {
        let mut piece = stream.download(&flat.narrow(0, start..len.min(start + step))?)?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut piece);
        if T::DTYPE == DType::Bool {
            // Other readers allow only 0 and 1.
            bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        out.write_all(bytes)?;
    }
    Ok(())
}
