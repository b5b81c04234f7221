//! What the operators say about arguments that do not fit.

use ascend::Result;
use ascend::ops::Order;
use ascend::prelude::*;
use ascend_tests::{assert_error, device};

#[test]
fn an_index_out_of_range_is_a_fault_that_names_it_and_the_line() -> Result<()> {
    let s = &device().stream()?;
    for (bad, count) in [(3, 2), (-1, 2), (i64::MIN, 2), (3, 5000), (-1, 5000)] {
        for operator in 0..4 {
            let x = Tensor::<f32>::zeros(s, &[3])?;
            let mut indices = vec![0; count];
            indices[count / 2] = bad;
            let indices = Tensor::from_slice(s, &indices, &[count])?;
            let source = Tensor::zeros(s, &[count])?;
            let result = match operator {
                0 => ops::gather(s, &x, 0, &indices),
                1 => ops::index_select(s, &x, 0, &indices),
                2 => ops::scatter(s, &x, 0, &indices, &source),
                _ => ops::scatter_add(s, &x, 0, &indices, &source),
            };
            let result = result.and_then(|result| result.to_vec(s));
            assert_error(
                result,
                &[
                    &format!("index {bad} is out of range"),
                    "length 3",
                    "mistakes.rs",
                ],
            );
        }
    }
    Ok(())
}

ascend::operators! {
    // SAFETY: these are CANN's signatures, and they run on a mock alone, which checks each index.
    unsafe extern "aclnn" {
        fn aclnnGather(x: &Tensor<f32>, dim: i64, index: &Tensor<i32>, out: &mut Tensor<f32>);
        fn aclnnScatterAdd(x: &Tensor<f32>, dim: i64, index: &Tensor<i32>, source: &Tensor<f32>, out: &mut Tensor<f32>);
    }
}

#[test]
fn the_mock_names_a_bad_index_that_no_wrapper_has_checked() -> Result<()> {
    let s = &Device::mock()?.stream()?;
    for (bad, place, scatters) in [
        (200, 0, false),
        (-1, 19_999, false),
        (200, 19_999, true),
        (-1, 7, true),
    ] {
        let mut indices = vec![199; 20_000];
        indices[place] = bad;
        let indices = Tensor::from_slice(s, &indices, &[100, 200])?;
        let (x, mut out) = (
            Tensor::zeros(s, &[100, 200])?,
            Tensor::zeros(s, &[100, 200])?,
        );
        let queued = match scatters {
            true => aclnnScatterAdd(s, &x, 1, &indices, &x, &mut out),
            false => aclnnGather(s, &x, 1, &indices, &mut out),
        };
        let text = format!("index {bad}, at place {place}, is out of range for 200");
        assert_error(queued.and_then(|()| out.to_vec(s)), &[&text]);
    }
    Ok(())
}

#[test]
fn bad_arguments_are_refused_with_their_values_and_the_line() -> Result<()> {
    let s = &device().stream()?;
    let (x, y) = (
        &Tensor::<f32>::zeros(s, &[2, 3])?,
        &Tensor::zeros(s, &[4, 5])?,
    );
    let (empty, indices) = (&x.narrow(1, ..0)?, &Tensor::zeros(s, &[2, 4])?);
    let refusals = [
        (ops::pow(s, x, y), "[2, 3] and [4, 5] do not broadcast"),
        (
            ops::where_cond(s, &ops::eq(s, y, y)?, x, x),
            "[4, 5] and [2, 3]",
        ),
        (ops::clamp(s, x, None, None), "one is needed"),
        (ops::sum(s, x, &[1, 1]), "name 1 twice"),
        (ops::mean(s, x, &[2]), "no dimension 2"),
        (ops::max(s, empty, &[]), "[2, 0] has no greatest"),
        (
            ops::top_k(s, x, 4, 1, Order::Ascending).map(|top| top.0),
            "not have 4 elements",
        ),
        (ops::layer_norm(s, x, y, None, 0.1), "[4, 5] of `weight`"),
        (ops::layer_norm(s, x, x, Some(y), 0.1), "[4, 5] of `bias`"),
        (ops::gather(s, x, 0, indices), "dimension 1 is longer"),
        (ops::gather(s, empty, 1, indices), "length 0"),
        (
            ops::scatter(s, y, 0, indices, x),
            "[2, 4] do not fit the shape [2, 3]",
        ),
        (ops::index_select(s, x, 0, indices), "must be a vector"),
        (ops::concat(s, &[x, y], 0), "[2, 3] and [4, 5] differ"),
        (ops::concat(s, &[], 0), "no tensors"),
        (ops::pad(s, x, &[[0, 0]; 3], 0.0), "more dimensions"),
        (ops::pad(s, x, &[[usize::MAX, 1]], 0.0), "pad"),
        (ops::arange(s, 0, 5, 0), "steps of 0"),
        (ops::arange(s, i64::MIN, i64::MAX, 1), "arange"),
        (ops::uniform(s, 1.0..f32::NAN, &[1], 0), "1.0..NaN"),
        (ops::normal(s, 0.0, -1.0, &[1], 0), "`std` is -1"),
    ];
    for (result, words) in refusals {
        assert_error(result, &[words, "mistakes.rs"]);
    }
    assert_error(
        ops::arange::<i32>(s, 0, 1 << 40, 1 << 39),
        &["do not fit in i32"],
    );
    assert_error(
        ops::pow_scalar(s, indices, -1),
        &["161002", "must be 0 or more"],
    );
    s.synchronize()
}

#[test]
fn a_refusal_in_phase_one_names_the_line_that_called_the_operator() -> Result<()> {
    let s = &device().stream()?;
    let x = &Tensor::<u8>::zeros(s, &[2])?;
    let line = format!("called at {}:{}:", file!(), line!() + 1);
    let plan = Executor::plan(s.device(), x, |on, x| ops::neg(on, &x.narrow(0, 1..)?))?;
    assert_error(plan.run(s, x), &["161002", "is u8", &line]);
    assert_error(ops::neg(s, x), &["161002", "is u8", "mistakes.rs"]);
    Ok(())
}
