//! Tensors: views, writing, and their use as buffers.

use ascend::Result;
use ascend::prelude::*;
use ascend_tests::{assert_error, device, lazy_device};

#[kernel(elementwise)]
pub fn doubled(x: i32) -> i32 {
    x + x
}

/// 0, 1, 2 and so on, in this shape.
pub fn counting(on: &impl Dispatch, shape: &[usize]) -> Result<Tensor<i32>> {
    let data: Vec<i32> = (0..).take(shape.iter().product()).collect();
    Tensor::from_slice(on, &data, shape)
}

#[test]
fn views_show_the_right_elements() -> Result<()> {
    let s = device().stream()?;
    let x = counting(&s, &[2, 3, 2])?;
    assert_eq!(
        x.permute(&[2, 0, 1])?.to_vec(&s)?,
        [0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11]
    );
    assert_eq!(
        x.narrow(1, 1..)?
            .reshape(&[2, 4])?
            .transpose(0, 1)?
            .to_vec(&s)?,
        [2, 8, 3, 9, 4, 10, 5, 11]
    );
    let column = x.select(0, 1)?.narrow(1, 1..)?;
    assert_eq!((column.offset(), column.strides()), (7, &[2, 1][..]));
    assert_eq!(
        column.broadcast(&[1, 3, 2])?.to_vec(&s)?,
        [7, 7, 9, 9, 11, 11]
    );
    assert_eq!(column.select(0, 2)?.reshape(&[])?.to_vec(&s)?, [11]);
    assert!(x.narrow(0, 2..)?.narrow(1, 3..)?.to_vec(&s)?.is_empty());
    Ok(())
}

#[test]
fn a_view_that_cannot_be_had_is_an_error_with_the_shape_and_the_line() -> Result<()> {
    let s = device().stream()?;
    let x = counting(&s, &[2, 3])?;
    let (line, result) = (line!(), x.reshape(&[4]));
    assert_error(
        result,
        &["reshape", "[2, 3]", "[4]", &format!("tensors.rs:{line}:")],
    );
    assert_error(x.transpose(0, 1)?.reshape(&[6]), &["ops::contiguous"]);
    assert_error(x.narrow(1, 2..4), &["2..4", "[2, 3]"]);
    assert_error(x.select(0, usize::MAX), &["select", "[2, 3]"]);
    assert_error(x.transpose(0, 2), &["no dimension 2"]);
    assert_error(x.permute(&[1, 1]), &["[1, 1]", "once"]);
    assert_error(x.broadcast(&[2, 1]), &["[2, 3]", "[2, 1]"]);
    assert_error(x.dims::<3>(), &["[2, 3]", "3 dimensions"]);
    assert_error(
        Tensor::from_slice(&s, &[1, 2], &[3]),
        &["has 3 elements", "has 2"],
    );
    assert_error(Tensor::<u8>::zeros(&s, &[1; 9]), &["9 dimensions"]);
    assert_error(
        Tensor::<u8>::zeros(&s, &[1 << 40, 1 << 40, 0]),
        &["larger than any memory"],
    );
    assert_error(
        Tensor::<u8>::zeros(&s, &[1 << 50]),
        &["out of device memory"],
    );
    Ok(())
}

#[test]
fn writing_a_part_leaves_the_rest() -> Result<()> {
    let s = device().stream()?;
    let mut x = counting(&s, &[3, 3])?;
    ops::fill(&s, &mut x.view_mut()?.transpose(0, 1)?.select(0, 1)?, -1)?;
    ops::add_assign(&s, &mut x.narrow_mut(0, 2..)?, &ops::full(&s, 10, &[])?)?;
    assert_eq!(x.to_vec(&s)?, [0, -1, 2, 3, -1, 5, 16, 9, 18]);
    Ok(())
}

#[test]
fn nothing_writes_a_tensor_that_shares_its_memory_or_overlaps_itself() -> Result<()> {
    let s = device().stream()?;
    let mut x = counting(&s, &[2, 2])?;
    let view = x.transpose(0, 1)?;
    assert_error(
        ops::copy(&s, &mut x, &view),
        &["shares its memory", "tensors.rs"],
    );
    assert_error(
        s.memcpy(&mut x, &[1; 4]),
        &["shares its memory", "tensors.rs"],
    );
    assert_error(
        launch!(doubled<<<1, &s>>>(&view.transpose(0, 1)?, &mut x)),
        &["shares its memory", "tensors.rs"],
    );
    assert_eq!(x.to_vec(&s)?, [0, 1, 2, 3]);
    drop(view);
    ops::fill(&s, &mut x, 1)?;

    let mut wide = counting(&s, &[2])?.broadcast(&[2, 2])?;
    assert_error(ops::add_assign(&s, &mut wide, &x), &["broadcast"]);
    Ok(())
}

#[test]
fn only_a_contiguous_tensor_serves_as_a_buffer() -> Result<()> {
    let s = device().stream()?;
    let (x, mut y) = (counting(&s, &[3, 2])?, Tensor::zeros(&s, &[3, 2])?);
    s.memcpy(&mut y.narrow_mut(0, ..1)?, &x.select(0, 1)?)?;
    launch!(doubled<<<1, &s>>>(&x.select(0, 2)?, &mut y.narrow_mut(0, 2..)?))?;
    assert_eq!(s.download(&y)?, [2, 3, 0, 0, 8, 10]);

    let parts = ["not contiguous", "tensors.rs"];
    assert_error(s.download(&x.transpose(0, 1)?), &parts);
    assert_error(s.memcpy(&mut y.narrow_mut(1, 1..)?, &[0; 3]), &parts);
    assert_error(
        launch!(doubled<<<1, &s>>>(&x.transpose(0, 1)?, &mut y)),
        &parts,
    );
    Ok(())
}

#[test]
fn operators_on_two_streams_wait_for_each_other() -> Result<()> {
    let device = lazy_device();
    let (first, second) = (device.stream()?, device.stream()?);
    let mut x = counting(&first, &[3])?;
    let squares = ops::mul(&second, &x, &x)?;
    ops::fill(&first, &mut x, 9)?;
    assert_eq!(x.to_vec(&first)?, [9; 3]);
    assert_eq!(squares.to_vec(&first)?, [0, 1, 4]);
    assert_error(
        ops::add(&Device::mock()?.stream()?, &x, &x),
        &["belongs to"],
    );
    Ok(())
}
