//! NumPy's `.npy` files.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use npyz::{Endianness, NpyHeader, Order, TypeStr, WriteOptions, WriterBuilder};

use super::io::{self, Elements};
use super::{Attempt, ensure, naming};
use crate::draft::Draft;
use crate::tensor::Layout;
use crate::{AnyTensor, DType, Result, Stream};

/// NumPy's own limit.
const MAX_HEADER: usize = 10_000;

/// NumPy's name for each type, without the byte order.
#[rustfmt::skip]
const TYPES: [(DType, &str); 12] = [
    (DType::F16, "f2"), (DType::F32, "f4"), (DType::F64, "f8"), (DType::Bool, "b1"),
    (DType::I8, "i1"), (DType::I16, "i2"), (DType::I32, "i4"), (DType::I64, "i8"),
    (DType::U8, "u1"), (DType::U16, "u2"), (DType::U32, "u4"), (DType::U64, "u8"),
];

/// Reads a `.npy` file of either byte order. One in Fortran order gives a view with those strides,
/// as in NumPy.
///
/// [Blocks](crate::files#blocking) until the file is read.
///
/// # Errors
///
/// [`Error::File`](crate::Error::File) if the file is damaged, or holds anything but floats,
/// integers or truth values in up to eight dimensions. Also as for [any file](crate::files#errors).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// use ascend::files::{load_npy, save_npy};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("x.npy");
/// save_npy(&stream, &path, &Tensor::from_slice(&stream, &[1i32, 2], &[2, 1])?)?;
/// let x = load_npy(&stream, &path)?.typed::<i32>()?;
/// assert_eq!((x.shape(), x.to_vec(&stream)?), (&[2, 1][..], vec![1, 2]));
/// # ascend::Result::<()>::Ok(())
/// ```
#[track_caller]
pub fn load_npy(stream: &Stream, path: impl AsRef<Path>) -> Result<AnyTensor> {
    naming(path.as_ref(), || {
        let (mut file, size) = io::open(path.as_ref())?;
        let mut start = Vec::new();
        (&mut file)
            .take(12 + MAX_HEADER as u64)
            .read_to_end(&mut start)?;
        let header_bytes = screened_header(&start)?;
        let header = NpyHeader::from_reader(header_bytes)
            .map_err(|error| format!("its header is damaged: {error}"))?;
        let (dtype, is_big_endian) = element_type(&header.dtype())?;

        let is_fortran = header.order() == Order::Fortran;
        let mut shape: Vec<usize> = header.shape().iter().map(|&len| len as usize).collect();
        let bytes = Layout::dense(&shape)?.len() * dtype.size();
        io::expect_size(size, (header_bytes.len() + bytes) as u64)?;
        file.seek(SeekFrom::Start(header_bytes.len() as u64))?;
        if is_fortran {
            shape.reverse();
        }
        let elements = Elements {
            reader: &mut file,
            dtype,
            is_big_endian,
        };
        let mut tensor = elements.load(stream, &shape)?;
        if is_fortran {
            tensor.view.layout = reversed(tensor.view.layout);
        }
        Ok(tensor)
    })
}

/// Writes a little-endian `.npy` file. As in NumPy, a tensor that lies in Fortran order is stored so.
///
/// [Blocks](crate::files#blocking) until the file is on disk.
///
/// # Errors
///
/// [`Error::File`](crate::Error::File) if it is `bf16`, which NumPy does not have. Also as for
/// [any file](crate::files#errors).
#[expect(clippy::missing_panics_doc, reason = "its `expect`s cannot fail")]
#[track_caller]
pub fn save_npy(
    stream: &Stream,
    path: impl AsRef<Path>,
    tensor: &(impl Into<AnyTensor> + Clone),
) -> Result<()> {
    let (path, mut tensor): (_, AnyTensor) = (path.as_ref(), tensor.clone().into());
    naming(path, || {
        let dtype = tensor.dtype();
        let Some((_, name)) = TYPES.iter().find(|(known, _)| *known == dtype) else {
            return Err(format!(
                "NumPy has no {dtype}; cast the tensor to f32, or save it as safetensors"
            )
            .into());
        };
        let byte_order = if dtype.size() == 1 { '|' } else { '<' };
        let name: TypeStr = format!("{byte_order}{name}")
            .parse()
            .expect("the table's names are NumPy's");
        let shape: Vec<u64> = tensor.shape().iter().map(|&len| len as u64).collect();
        let (layout, mut order) = (&mut tensor.view.layout, Order::C);
        if !layout.is_contiguous() && reversed(*layout).is_contiguous() {
            (*layout, order) = (reversed(*layout), Order::Fortran);
        }
        let draft = Draft::write(path, |out| {
            let header = WriteOptions::new_header_only().dtype(npyz::DType::Plain(name));
            header
                .shape(&shape)
                .order(order)
                .writer(&mut *out)
                .write_header_only()?;
            io::write_elements(out, stream, &tensor)
        });
        Ok(draft?.publish(path)?)
    })
}

/// The same elements, with the dimensions in the opposite order.
fn reversed(mut layout: Layout) -> Layout {
    layout.shape.reverse();
    layout.strides.reverse();
    layout
}

/// The header at the start of a file, once it is fit for `npyz`. That allocates whatever length a
/// header claims, takes exponential time over nested brackets, and lets a shape's product overflow.
fn screened_header(start: &[u8]) -> Attempt<&[u8]> {
    let (prefix, len) = match *start.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, a, b, ..] => (10, u16::from_le_bytes([a, b]).into()),
        [_, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ if start.starts_with(b"PK") => {
            return Err(String::from(
                "it is a zip archive, such as .npz or .pt; unpack the .npy files from it",
            )
            .into());
        }
        _ => return Err(String::from("it is cut short, or is not a .npy file").into()),
    };
    ensure!(
        len <= MAX_HEADER,
        "its header claims {len} bytes, and the most is {MAX_HEADER}"
    );
    ensure!(
        prefix + len <= start.len(),
        "it is cut short within its header"
    );
    let text = String::from_utf8_lossy(&start[prefix..prefix + len]);
    ensure!(
        text.matches(['{', '[', '(']).count() <= 2,
        "it holds records, or its header is damaged; save each field as an array of its own"
    );
    let numbers = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut numbers = numbers.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let product = numbers.try_fold(1u64, |all, len| {
        all.checked_mul(len.parse::<u64>().ok()?.max(1))
    });
    ensure!(
        product.is_some(),
        "its shape is damaged, or is larger than any memory"
    );
    Ok(&start[..prefix + len])
}

/// The type, and whether it is big-endian.
fn element_type(stored: &npyz::DType) -> Attempt<(DType, bool)> {
    if let npyz::DType::Plain(stored) = stored {
        let name = format!("{}{}", stored.type_char().to_str(), stored.size_field());
        if let Some((dtype, _)) = TYPES.iter().find(|(_, known)| *known == name) {
            return Ok((*dtype, stored.endianness() == Endianness::Big));
        }
    }
    Err(format!(
        "its elements are {}, but must be floats of 16 to 64 bits, integers or truth values",
        stored.descr()
    )
    .into())
}
