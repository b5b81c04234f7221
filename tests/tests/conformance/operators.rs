//! The safe operators: their results, and their errors.

use ascend::Result;
use ascend::prelude::*;
use ascend_tests::{assert_error, device};

use crate::tensors::counting;

fn floats<T: AnyFloat>(s: &Stream, shape: &[usize]) -> Result<Tensor<T>> {
    ops::cast(s, &counting(s, shape)?)
}

fn results_in<T: AnyFloat>(tolerance: f32) -> Result<()> {
    let s = &device().stream()?;
    let (x, row) = (
        &floats::<T>(s, &[2, 2])?.transpose(0, 1)?,
        &floats::<T>(s, &[3])?.narrow(0, 1..)?,
    );
    let cases = [
        (ops::add(s, x, row)?, [1.0, 4.0, 2.0, 5.0]),
        (ops::sub(s, row, x)?, [1.0, 0.0, 0.0, -1.0]),
        (ops::mul(s, x, row)?, [0.0, 4.0, 1.0, 6.0]),
        (ops::div(s, x, row)?, [0.0, 1.0, 1.0, 1.5]),
        (ops::scale(s, x, -0.5)?, [0.0, -1.0, -0.5, -1.5]),
        (ops::silu(s, x)?, [0.0, 1.761_594, 0.731_059, 2.857_722]),
        (
            ops::softmax(s, x, 0)?,
            [0.268_941, 0.268_941, 0.731_059, 0.731_059],
        ),
        (
            ops::rms_norm(s, x, row, 2.0)?,
            [0.0, 2.0, 0.377_964, 2.267_787],
        ),
        (ops::matmul(s, x, x)?, [2.0, 6.0, 3.0, 11.0]),
    ];
    for (result, expected) in cases {
        assert_eq!(result.shape(), [2, 2]);
        let result = result.to_vec(s)?;
        let is_close = result
            .iter()
            .zip(expected)
            .all(|(a, b)| (a.to_f32() - b).abs() < tolerance);
        assert!(is_close, "{result:?} is not {expected:?}");
    }
    Ok(())
}

#[test]
fn each_operator_computes_its_formula_on_strided_floats() -> Result<()> {
    results_in::<f32>(1e-5)?;
    results_in::<f16>(2e-3)?;
    results_in::<bf16>(2e-2)
}

#[test]
fn matmul_broadcasts_batches_and_takes_vectors() -> Result<()> {
    let s = &device().stream()?;
    let product = |a: &[usize], b: &[usize]| ops::matmul::<f32>(s, &floats(s, a)?, &floats(s, b)?);
    let batched = product(&[2, 1, 1, 2], &[3, 2, 1])?;
    assert_eq!(batched.shape(), [2, 3, 1, 1]);
    assert_eq!(batched.to_vec(s)?, [1.0, 3.0, 5.0, 3.0, 13.0, 23.0]);
    assert_eq!(product(&[2], &[2, 3])?.shape(), [3]);
    assert_eq!(product(&[3, 2], &[2])?.to_vec(s)?, [1.0, 3.0, 5.0]);
    assert!(product(&[3], &[3])?.shape().is_empty());
    Ok(())
}

#[test]
fn a_product_over_nothing_is_zero_and_not_what_the_memory_held() -> Result<()> {
    let s = &device().stream()?;
    let (a, b) = (floats::<f32>(s, &[2, 0])?, floats(s, &[0, 2])?);
    drop(ops::full(s, 7.0f32, &[2, 2])?);
    assert_eq!(ops::matmul(s, &a, &b)?.to_vec(s)?, [0.0; 4]);
    assert!(
        ops::softmax(s, &ops::add(s, &a, &a)?, 1)?
            .to_vec(s)?
            .is_empty()
    );
    Ok(())
}

#[test]
fn argmax_gives_the_first_greatest() -> Result<()> {
    let s = &device().stream()?;
    let x = Tensor::from_slice(s, &[1.0f32, 5.0, 5.0, 7.0, 0.0, 2.0], &[2, 3])?;
    assert_eq!(ops::argmax(s, &x, 1)?.to_vec(s)?, [1, 0]);
    assert_eq!(ops::argmax(s, &x, 0)?.to_vec(s)?, [1, 0, 0]);
    Ok(())
}

#[test]
fn embedding_checks_its_indices_itself() -> Result<()> {
    let s = &device().stream()?;
    let table = counting(s, &[3, 2])?;
    s.synchronize()?;
    let look_up = |indices: &[i64]| {
        let indices = Tensor::from_slice(s, indices, &[indices.len()])?;
        ops::embedding(s, &table, &indices)?.to_vec(s)
    };
    for bad in [3, -1, i64::MAX] {
        assert_error(
            look_up(&[0, bad]),
            &["check_indices", "out of range", "operators.rs"],
        );
    }
    assert_eq!(look_up(&[2, 0].repeat(1500))?, [4, 5, 0, 1].repeat(1500));
    assert!(look_up(&[])?.is_empty());
    Ok(())
}

#[test]
fn a_shape_error_names_the_operator_both_shapes_and_the_line() -> Result<()> {
    let s = &device().stream()?;
    let (mut a, b) = (floats::<f32>(s, &[2, 3])?, floats(s, &[4, 5])?);
    let errors = [
        ("add", line!(), ops::add(s, &a, &b).map(drop)),
        ("matmul", line!(), ops::matmul(s, &a, &b).map(drop)),
        ("copy", line!(), ops::copy(s, &mut a, &b)),
        ("add_assign", line!(), ops::add_assign(s, &mut a, &b)),
        ("norm", line!(), ops::rms_norm(s, &a, &b, 0.1).map(drop)),
    ];
    for (name, line, result) in errors {
        assert_error(
            result,
            &[name, "[2, 3]", "[4, 5]", &format!("operators.rs:{line}:")],
        );
    }
    assert_error(ops::softmax(s, &a, 2), &["softmax", "no dimension 2"]);
    assert_error(ops::argmax(s, &a.narrow(1, ..0)?, 1), &["no greatest"]);
    assert_error(
        ops::embedding(s, &a.narrow(0, ..0)?, &Tensor::zeros(s, &[1])?),
        &["[0, 3]"],
    );
    s.synchronize()
}
