//! Printing a tensor's elements.

use std::fmt;

use super::check;
use crate::{DeviceSlice, Element, Format, Result, Tensor, ops};

/// The most elements that are shown.
const MOST: usize = 1000;
/// How many are shown at each end of a dimension of a larger tensor, at most.
const EDGE: usize = 3;

/// The indices to show of each dimension. `None` stands for those that are left out.
type Shown = Vec<Vec<Option<usize>>>;

/// Prints the elements in rows, as NumPy does; of more than 1,000, only those near the edges. A
/// precision, as in `{x:.2}`, applies to floats. Blocks until the work that writes them is done, and
/// prints the error if they cannot be read.
impl<T: Element> fmt::Display for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{self:?}")?;
        if self.is_empty() {
            return f.write_str("[]");
        }
        let shown = shown(self.shape());
        let values = match fetch(self, &shown) {
            Ok(values) => values,
            Err(error) => return write!(f, "<{}>", error.without_line()),
        };
        let precision = f.precision().filter(|_| T::IS_FLOAT);
        let text = |value: &T| match precision {
            Some(digits) => format!("{value:.digits$}"),
            None => format!("{value:?}"),
        };
        let cells: Vec<String> = values.iter().map(text).collect();
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        nested(f, &shown, 1, width, &mut cells.iter())
    }
}

fn shown(shape: &[usize]) -> Shown {
    let count = |edge: usize| shape.iter().map(|&len| len.min(2 * edge)).product();
    let fits = |edge: &usize| (..=MOST).contains::<usize>(&count(*edge));
    let edge = match shape.iter().product::<usize>() {
        ..=MOST => MOST,
        _ => (2..=EDGE).rev().find(fits).unwrap_or(1),
    };
    let indices = |&len: &usize| match len > 2 * edge {
        true => {
            let (first, last) = ((0..edge).map(Some), (len - edge..len).map(Some));
            first.chain([None]).chain(last).collect()
        }
        false => (0..len).map(Some).collect(),
    };
    shape.iter().map(indices).collect()
}

/// Copies the shown elements alone, so that a large tensor prints as quickly as a small one.
fn fetch<T: Element>(tensor: &Tensor<T>, shown: &Shown) -> Result<Vec<T>> {
    let device = check("print", tensor.view.storage.device())?;
    if tensor.format() != Format::Nd {
        return fetch(
            &ops::to_format(&device.stream()?, tensor, Format::Nd)?,
            shown,
        );
    }
    let mut places = vec![tensor.offset()];
    for (indices, stride) in shown.iter().zip(tensor.strides()) {
        let row = |start: usize| indices.iter().flatten().map(move |at| start + at * stride);
        places = places.into_iter().flat_map(row).collect();
    }
    let storage = check("print", tensor.view.storage.span())?;
    let read = |place: usize| {
        let mut value = [T::default()];
        let source = DeviceSlice::<T>::new(storage.part(place..=place, size_of::<T>())?);
        device.memcpy(&mut value, &source).map(|()| value[0])
    };
    places.into_iter().map(read).collect()
}

fn nested<'a>(
    f: &mut fmt::Formatter<'_>,
    shown: &[Vec<Option<usize>>],
    indent: usize,
    width: usize,
    cells: &mut impl Iterator<Item = &'a String>,
) -> fmt::Result {
    let Some((indices, inner)) = shown.split_first() else {
        let cell = cells.next().expect("a cell for each shown element");
        return write!(f, "{cell:>width$}");
    };
    f.write_str("[")?;
    for (position, index) in indices.iter().enumerate() {
        match (position, inner.len()) {
            (0, _) => {}
            (_, 0) => f.write_str(", ")?,
            (_, depth) => write!(f, ",{}{:indent$}", "\n".repeat(depth.min(2)), "")?,
        }
        match index {
            Some(_) => nested(f, inner, indent + 1, width, cells)?,
            None => f.write_str("...")?,
        }
    }
    f.write_str("]")
}
