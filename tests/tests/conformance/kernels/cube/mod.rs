//! The cube unit, against plain references. Elements are small integers, so every sum is exact.

mod chips;
mod cxx;
mod matmul;

use ascend::prelude::*;

/// An element that holds small integers.
trait Small: Element {
    fn of(value: i32) -> Self;
}

macro_rules! small {
    ($($ty:ty: $convert:expr;)*) => {$(
        impl Small for $ty {
            fn of(value: i32) -> Self {
                $convert(value)
            }
        }
    )*};
}
small! {
    f16: |value| f16::from_f32(value as f32);
    bf16: |value| bf16::from_f32(value as f32);
    f32: |value| value as f32;
    i8: |value: i32| value.clamp(-128, 127) as i8;
    i32: |value| value;
}

/// Integers from -4 to 3.
fn integers(len: usize, seed: u32) -> Vec<i32> {
    ascend_examples::noise::<f32>(len, seed)
        .iter()
        .map(|value| value.floor() as i32)
        .collect()
}

fn typed<T: Small>(values: &[i32]) -> Vec<T> {
    values.iter().map(|&value| T::of(value)).collect()
}

/// The rows of the product of the matrices that `a` and `b` index.
fn product(
    [m, n, k]: [usize; 3],
    a: impl Fn(usize, usize) -> i32,
    b: impl Fn(usize, usize) -> i32,
) -> Vec<i32> {
    let sum = |at: usize| (0..k).map(|i| a(at / n, i) * b(i, at % n)).sum();
    (0..m * n).map(sum).collect()
}

/// A matrix in strips of `width` columns, whose rows are padded to a multiple of 16.
fn strips(
    [rows, cols]: [usize; 2],
    width: usize,
    element: impl Fn(usize, usize) -> i32,
) -> Vec<i32> {
    let height = rows.next_multiple_of(16);
    let mut all = vec![0; height * cols.next_multiple_of(width)];
    for (row, col) in (0..rows * cols).map(|at| (at / cols, at % cols)) {
        all[(col / width * height + row) * width + col % width] = element(row, col);
    }
    all
}
