//! Storage formats: how the elements of a shape are arranged in memory.

use std::fmt;

use super::{Checked, Dims, Layout};
use crate::DType;

/// The rows of a fractal.
const FRACTAL_ROWS: usize = 16;
/// The bytes of each row of a fractal.
const FRACTAL_ROW_BYTES: usize = 32;

/// How a tensor's elements are arranged in its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "aclFormat")]
#[non_exhaustive]
pub enum Format {
    /// By strides. Every operator takes this.
    Nd,
    /// In fractals of 16 rows of 32 bytes, which the cube unit reads with no conversion. The
    /// fractals of each matrix go down its columns, and its edges are padded with zeros.
    #[doc(alias = "FRACTAL_NZ")]
    Nz,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Nd => "ND",
            Self::Nz => "NZ",
        })
    }
}

impl Layout {
    /// The shape of the memory: the tensor's own for ND, and that of its fractals for NZ.
    pub(crate) fn storage_shape(&self, dtype: DType) -> Dims {
        let (Format::Nz, [batch @ .., rows, columns]) = (self.format, &*self.shape) else {
            return self.shape;
        };
        let width = FRACTAL_ROW_BYTES / dtype.size();
        let fractals = [
            columns.div_ceil(width),
            rows.div_ceil(FRACTAL_ROWS),
            FRACTAL_ROWS,
            width,
        ];
        let shape = Dims::new(batch).and_then(|batch| batch.extended(&fractals));
        shape.expect("an NZ tensor has at most six dimensions")
    }

    #[inline]
    pub(crate) fn expect_nd(&self) -> Checked<()> {
        match self.format {
            Format::Nd => Ok(()),
            format => Err(format!(
                "the tensor of shape {:?} has format {format}, which serves only as the second \
                 operand of `ops::matmul`; convert it with `ops::to_format`",
                self.shape
            )),
        }
    }
}
