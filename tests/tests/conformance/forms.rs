//! A tensor's other forms: with its type as a value, in NZ, as an `ndarray`, and as text.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ascend::mock::Chip;
use ascend::prelude::*;
use ascend::testing::{Tolerance, assert_close, assert_close_within};
use ascend::{Bool, DType, Format, Result};
use ascend_tests::{assert_error, device, lazy_device, stream_on};
use ndarray::{Array, ShapeBuilder, s};

use crate::tensors::{counting, doubled};

#[test]
fn a_tensor_of_any_type_gives_its_elements_back_only_as_that_type() -> Result<()> {
    let s = device().stream()?;
    let bytes = [9, 1, 0, 2, 0, 3, 1, 255, 255];
    let any = AnyTensor::from_bytes(&s, DType::I16, &bytes[1..], &[2, 2])?;
    assert_eq!((any.dtype(), any.shape()), (DType::I16, &[2, 2][..]));
    assert_eq!(any.cast::<f32>(&s)?.to_vec(&s)?, [1.0, 2.0, 259.0, -1.0]);
    assert_error(
        any.clone().typed::<u16>(),
        &["i16[2, 2]", "u16", "forms.rs"],
    );
    let mut typed = any.typed::<i16>()?;
    ops::fill(&s, &mut typed.narrow_mut(0, 1..)?, 7)?;
    let turned = AnyTensor::from(typed.transpose(0, 1)?);
    assert_eq!(turned.to_bytes(&s)?, [1, 0, 7, 0, 2, 0, 7, 0]);
    assert_eq!(
        AnyTensor::zeros(&s, DType::F64, &[2])?.to_bytes(&s)?,
        [0; 16]
    );
    assert_error(
        AnyTensor::from_bytes(&s, DType::F32, &bytes, &[2]),
        &["8 bytes", "has 9"],
    );
    assert_error(
        AnyTensor::from_bytes(&s, DType::F32, &[], &[1 << 62]),
        &["larger than any"],
    );
    Ok(())
}

#[test]
fn tensors_print_in_rows_and_large_ones_by_their_edges() -> Result<()> {
    let s = lazy_device().stream()?;
    let body = |text: String| text.split_once('\n').unwrap().1.to_owned();
    let x = counting(&s, &[3, 2, 2])?.narrow(0, 1..)?.transpose(1, 2)?;
    assert!(x.to_string().starts_with("i32[2, 2, 2] on "));
    assert_eq!(
        body(format!("{x:.2}")),
        "[[[ 4,  6],\n  [ 5,  7]],\n\n [[ 8, 10],\n  [ 9, 11]]]"
    );
    let floats = AnyTensor::from(Tensor::from_slice(&s, &[1.0f32, -0.126, f32::NAN], &[3])?);
    assert_eq!(body(format!("{floats:.2}")), "[ 1.00, -0.13,   NaN]");
    assert_eq!(
        body(counting(&s, &[2000])?.to_string()),
        "[   0,    1,    2, ..., 1997, 1998, 1999]"
    );
    assert_eq!(
        body(format!(
            "{:.1}",
            Tensor::from_slice(&s, &[Bool::from(true)], &[])?
        )),
        "true"
    );
    assert_eq!(body(counting(&s, &[1 << 40, 0])?.to_string()), "[]");
    let vast = counting(&s, &[])?.broadcast(&[100; 8])?;
    assert_eq!(body(vast.to_string()).matches('0').count(), 256);
    Executor::plan(s.device(), &x, |_, x| {
        assert!(x.to_string().contains("stand-in"));
        Ok(())
    })
    .map(drop)
}

#[test]
fn arrays_of_any_layout_go_to_the_device_and_back() -> Result<()> {
    let s = device().stream()?;
    let rows = Array::from_shape_fn((4, 3), |(row, column)| (10 * row + column) as i32);
    let columns = Array::from_shape_vec((2, 3).f(), vec![1, 2, 3, 4, 5, 6]).unwrap();
    let first = rows.row(1);
    let views = [
        rows.view().into_dyn(),
        columns.view().into_dyn(),
        rows.slice(s![..;-2, 1..]).into_dyn(),
        rows.slice(s![..0, ..]).into_dyn(),
        rows.slice(s![2, 1]).into_dyn(),
        first.broadcast((2, 3)).unwrap().into_dyn(),
    ];
    for view in views {
        let tensor = Tensor::from_ndarray(&s, &view)?;
        assert!(view.iter().eq(&tensor.to_vec(&s)?));
        assert_eq!(tensor.to_ndarray(&s)?, view);
    }
    let turned = Tensor::from_ndarray(&s, &rows)?.transpose(0, 1)?;
    assert_eq!(turned.to_ndarray(&s)?, rows.t().into_dyn());
    assert_error(
        Tensor::from_ndarray(&s, &Array::<u8, _>::zeros(vec![1; 9])),
        &["9 dimensions"],
    );
    Ok(())
}

#[test]
fn nz_has_its_own_storage_shape_and_the_same_elements() -> Result<()> {
    let s = device().stream()?;
    for (shape, stored) in [
        (&[3, 2][..], &[1, 1, 16, 8][..]),
        (&[32, 16], &[2, 2, 16, 8]),
        (&[2, 3, 17, 21], &[2, 3, 3, 2, 16, 8]),
    ] {
        let x = counting(&s, shape)?;
        let nz = ops::to_format(&s, &x, Format::Nz)?;
        assert_eq!((nz.format(), nz.shape()), (Format::Nz, shape));
        assert_eq!(nz.storage_shape(), stored);
        assert_eq!(nz.to_vec(&s)?, x.to_vec(&s)?);
    }
    let nz = ops::to_format(&s, &counting(&s, &[2, 2])?.transpose(0, 1)?, Format::Nz)?;
    assert!(nz.to_string().ends_with("[[0, 2],\n [1, 3]]"));
    Ok(())
}

#[test]
fn a_product_with_nz_weights_equals_the_one_in_nd() -> Result<()> {
    fn check<T: AnyFloat>(s: &Stream) -> Result<()> {
        let numbers = |shape: &[usize]| {
            let data: Vec<i32> = (0..)
                .map(|at| at * 7 % 11 - 5)
                .take(shape.iter().product())
                .collect();
            ops::cast::<T>(s, &Tensor::from_slice(s, &data, shape)?)
        };
        let weights = numbers(&[35, 19])?.transpose(0, 1)?;
        let nz = ops::to_format(s, &weights, Format::Nz)?;
        for x in [
            numbers(&[19])?,
            numbers(&[0, 19])?,
            numbers(&[19, 3, 2])?.permute(&[2, 1, 0])?,
        ] {
            let expected = ops::matmul(s, &x, &weights)?;
            assert_close(&ops::matmul(s, &x, &nz)?, &expected);
            let plan = Executor::plan(s.device(), (&x, &nz), |on, (x, nz)| {
                let again = ops::to_format(on, &ops::to_format(on, nz, Format::Nd)?, Format::Nz)?;
                ops::matmul(on, x, &again)
            })?;
            assert_close(&plan.run(s, (&x, &nz))?, &expected);
            assert_error(plan.run(s, (&x, &numbers(&[19, 35])?)), &["format NZ"]);
        }
        Ok(())
    }
    let s = device().stream()?;
    check::<f32>(&s)
        .and(check::<f16>(&s))
        .and(check::<bf16>(&s))
}

#[test]
fn nz_is_refused_wherever_a_card_would_misread_it() -> Result<()> {
    let s = device().stream()?;
    let nz_of = |shape: &[usize]| ops::to_format(&s, &Tensor::<f32>::zeros(&s, shape)?, Format::Nz);
    let (x, mut nz) = (Tensor::<f32>::zeros(&s, &[2, 2])?, nz_of(&[2, 2])?);
    let why = ["format NZ", "to_format", "forms.rs"];
    assert_error(ops::add(&s, &x, &nz), &why);
    assert_error(ops::softmax(&s, &nz, 0), &why);
    assert_error(ops::matmul(&s, &nz, &x), &why);
    assert_error(ops::matmul(&s, &nz, &nz), &why);
    assert_error(ops::fill(&s, &mut nz, 1.0), &why);
    assert_error(s.download(&nz), &why);
    for view in [
        nz.reshape(&[4]),
        nz.transpose(0, 1),
        nz.permute(&[1, 0]),
        nz.select(0, 0),
        nz.broadcast(&[2, 2]),
    ] {
        assert_error(view, &why);
    }
    let mut ints = counting(&s, &[2, 2])?;
    let fractals = ops::to_format(&s, &ints, Format::Nz)?;
    assert_error(launch!(doubled<<<1, &s>>>(&fractals, &mut ints)), &why);
    assert_error(
        ops::matmul(&s, &x, &nz_of(&[2, 1])?),
        &["[2, 2]", "[2, 1]", "keep it in ND"],
    );
    assert_error(ops::matmul(&s, &x, &nz_of(&[3, 2, 2])?), &["one matrix"]);
    assert_error(nz_of(&[4]), &["no NZ form"]);
    assert_error(nz_of(&[4, 0]), &["no NZ form"]);

    let older = stream_on(Chip::ASCEND_310P);
    let x = Tensor::<f16>::zeros(&older, &[2, 2])?;
    assert_error(
        ops::to_format(&older, &x, Format::Nz),
        &["aclnnNpuFormatCast", "310P"],
    );
    Ok(())
}

#[track_caller]
fn assert_panics(test: impl FnOnce(), part: &str) {
    let panic = catch_unwind(AssertUnwindSafe(test)).unwrap_err();
    let text = panic.downcast_ref::<String>().unwrap();
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

#[test]
fn assert_close_counts_the_misses_and_names_the_worst() -> Result<()> {
    let s = lazy_device().stream()?;
    let x = Tensor::from_slice(&s, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 1000.0], &[2, 3])?;
    assert_close(&x, &[1.000_005, 2.0, 3.0, 4.0, 5.0, 1000.001]);
    let wrong = [1.01, 2.0, 3.0, 4.5, 5.0, 1001.0];
    assert_panics(
        || assert_close(&x, &wrong),
        "3 of 6 f32 elements differ; the worst, at [1, 0], is 4.0 but 4.5",
    );
    assert_close_within(
        &x,
        &wrong,
        Tolerance {
            absolute: 0.0,
            relative: 0.2,
        },
    );
    assert_panics(
        || assert_close(&x, &x.reshape(&[3, 2]).unwrap()),
        "[2, 3], but [3, 2]",
    );
    assert_panics(
        || assert_close(&s.upload(&[1, 2]).unwrap(), &[1]),
        "2 elements, but 1",
    );
    Ok(())
}

#[test]
fn assert_close_goes_by_the_element_type_and_knows_nan_and_infinity() {
    assert_close(&[bf16::ONE], &[bf16::from_f32(1.01)]);
    assert_panics(
        || assert_close(&[f16::ONE], &[f16::from_f32(1.01)]),
        "1 of 1",
    );
    assert_panics(|| assert_close(&[i64::MAX], &[i64::MAX - 1]), "1 of 1");
    let odd = [f32::NAN, f32::INFINITY, 0.0];
    assert_close(&odd, &[f32::NAN, f32::INFINITY, -0.0]);
    assert_panics(
        || assert_close(&odd, &[0.0, f32::NEG_INFINITY, f32::INFINITY]),
        "3 of 3",
    );
}
