//! Streams and tensors as arguments of plain C++ functions.

use std::sync::Arc;

use ascend::bridge::{self, TensorLoan};
use ascend::prelude::*;
use ascend::{DType, Format, Result};
use ascend_tests::{assert_error, lazy_device};

use crate::ffi;

fn negate(stream: &Stream, x: &Tensor<f32>, out: &mut Tensor<f32>) -> Result<()> {
    let out = &mut out.view_mut()?;
    let loans = [TensorLoan::read(x), TensorLoan::write(out)];
    // SAFETY: it reads the first and writes the second, on that stream.
    unsafe {
        bridge::lend(stream, "negate", loans, |stream, [x, out]| {
            ffi::negate(stream, x, out)
        })
    }
}

#[test]
fn lent_tensors_are_ordered_before_and_after_the_work_of_cxx() -> Result<()> {
    let device = lazy_device();
    let (first, second) = (device.stream()?, device.stream()?);
    let x = ops::full(&first, 3.0, &[2])?;
    let mut out = Tensor::zeros(&first, &[2])?;
    negate(&second, &x, &mut out)?;
    assert_eq!(out.to_vec(&first)?, [-3.0; 2]);

    let thrown = negate(&second, &x, &mut Tensor::zeros(&first, &[3])?);
    assert_error(thrown, &["negate threw", "aclnnNeg"]);
    Ok(())
}

#[test]
fn a_tensor_in_nz_goes_to_cxx_and_on_to_an_exported_operator() -> Result<()> {
    let on = &lazy_device().stream()?;
    let x = Tensor::from_slice(on, &[1.0, 2.0, 3.0, 4.0].map(f16::from_f32), &[2, 2])?;
    let weights = ops::to_format(on, &x, Format::Nz)?;
    let (mut out, mut room) = (
        Tensor::<f16>::zeros(on, &[2, 2])?,
        Tensor::<u8>::zeros(on, &[4096])?,
    );
    let (written, room) = (&mut out.view_mut()?, &mut room.view_mut()?);
    let loans = [
        TensorLoan::read(&x),
        TensorLoan::read(&weights),
        TensorLoan::write(written),
        TensorLoan::write(room),
    ];
    // SAFETY: it uses them so, on that stream.
    unsafe {
        bridge::lend(on, "product", loans, |on, [x, y, out, room]| {
            ffi::product(on, x, y, out, room)
        })
    }?;
    assert_eq!(out.to_vec(on)?, [7.0, 10.0, 15.0, 22.0].map(f16::from_f32));
    Ok(())
}

#[test]
fn a_view_of_cxx_is_adopted_and_goes_back_to_its_owner() -> Result<()> {
    let device = lazy_device();
    let (stream, owner) = (device.stream()?, Arc::new(()));
    let theirs = bridge::with_device(&device, ffi::columns_of_six)?.unwrap();
    // SAFETY: the memory is freed only below.
    let ours = unsafe { bridge::adopt(&stream, theirs, owner.clone()) }?;
    assert_eq!((ours.dtype(), ours.strides()), (DType::F32, &[1, 3][..]));
    let doubled = ops::scale(&stream, &ours.typed::<f32>()?, 2.0)?;
    assert_eq!(Arc::strong_count(&owner), 1);
    // SAFETY: the SDK has let go of it.
    bridge::with_device(&device, || unsafe { ffi::free_tensor(theirs) })?.unwrap();
    assert_eq!(doubled.to_vec(&stream)?, [4.0, 10.0, 6.0, 12.0]);

    // SAFETY: it takes null.
    let null = unsafe { bridge::adopt(&stream, std::ptr::null(), ()) };
    assert_error(null, &["is null"]);
    Ok(())
}
