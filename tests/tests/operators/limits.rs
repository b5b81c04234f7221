//! What stored cases do not show: other chips, long inputs, mistakes, and declared operators.

use ascend::mock::Chip;
use ascend::ops::{Attention, Convolution, Mask, Pairs, Pooling, Scalar};
use ascend::prelude::*;
use ascend::{DType, Result};
use ascend_tests::{assert_error, device, stream_on};

fn wave<T: AnyFloat>(on: &Stream, shape: &[usize], speed: f32) -> Tensor<T> {
    let values: Vec<_> = (0..shape.iter().product())
        .map(|i: usize| T::from_f32((i as f32 * speed).sin()))
        .collect();
    Tensor::from_slice(on, &values, shape).unwrap()
}

fn values<T: AnyFloat>(on: &Stream, result: Result<Tensor<T>>) -> Vec<f32> {
    result
        .unwrap()
        .to_vec(on)
        .unwrap()
        .into_iter()
        .map(T::to_f32)
        .collect()
}

#[track_caller]
fn assert_near(ours: &[f32], theirs: &[f32], tolerance: f32) {
    assert_eq!(ours.len(), theirs.len());
    let far = ours
        .iter()
        .zip(theirs)
        .position(|(a, b)| !(0.0..=tolerance).contains(&(a - b).abs()));
    assert_eq!(far.map(|at| (at, ours[at], theirs[at])), None);
}

const CAUSAL: Attention = Attention {
    mask: Mask::Causal,
    key_lengths: None,
    scale: None,
};

#[test]
fn older_chips_refuse_bf16_and_products_of_f32() {
    for &chip in Chip::ALL {
        let on = &stream_on(chip);
        let is_older = matches!(chip.model(), "310P3" | "310B1" | "910A");
        let (brain, single, half) = (
            wave::<bf16>(on, &[2, 2], 1.0),
            wave::<f32>(on, &[2, 2], 1.0),
            wave::<f16>(on, &[2, 2], 1.0),
        );
        ops::matmul(on, &half, &half).unwrap();
        ops::add(on, &single, &single).unwrap();
        assert_eq!(
            ops::supports(on.device(), "aclnnAdd", DType::Bf16),
            !is_older
        );
        if is_older {
            assert_error(
                ops::add(on, &brain, &brain),
                &["ACLNN_ERR_PARAM_INVALID", chip.model(), "bf16"],
            );
            assert_error(ops::matmul(on, &single, &single), &[chip.model(), "f32"]);
        } else {
            ops::add(on, &brain, &brain).unwrap();
            ops::matmul(on, &single, &single).unwrap();
        }
    }
}

#[test]
fn chips_without_a_fused_operator_compose_the_same_result() {
    let results = |chip| {
        let on = &stream_on(chip);
        let (q, kv) = (
            wave::<f16>(on, &[2, 4, 5, 8], 0.7),
            wave(on, &[2, 2, 7, 8], 1.3),
        );
        let (cos, sin) = (wave(on, &[5, 8], 0.4), wave(on, &[5, 8], 0.9));
        let weight =
            Tensor::from_slice(on, &[-128, 127, 3, -4, 5, 6, 0, 9].repeat(2), &[2, 8]).unwrap();
        let scales = ops::full(on, f16::from_f32(0.01), &[2]).unwrap();
        let all = [
            ops::attention(
                on,
                &q,
                &kv,
                &kv,
                Attention {
                    key_lengths: Some(&[6, 3]),
                    ..CAUSAL
                },
            ),
            ops::rotary(on, &q, &cos, &sin, Pairs::Halves),
            ops::rotary(on, &q, &cos, &sin, Pairs::Neighbours),
            ops::linear_int8(on, &q, &weight, &scales, Some(&scales)),
        ];
        all.map(|result| values(on, result)).concat()
    };
    let fused = results(Chip::ASCEND_910B1);
    for &chip in Chip::ALL {
        assert_near(&results(chip), &fused, 5e-3);
    }
}

#[test]
fn long_causal_attention_agrees_with_the_composed_route() {
    fn run<T: AnyFloat>() -> Vec<f32> {
        let on = &device().stream().unwrap();
        let (q, kv) = (
            wave::<T>(on, &[1, 1, 130, 4], 0.7),
            wave(on, &[1, 1, 33000, 4], 1.3),
        );
        values(
            on,
            ops::attention(
                on,
                &q,
                &kv,
                &kv,
                Attention {
                    key_lengths: Some(&[140]),
                    ..CAUSAL
                },
            ),
        )
    }
    assert_near(&run::<f16>(), &run::<f32>(), 3e-3);
}

#[test]
fn a_convolution_of_many_blocks_is_a_sum_of_shifted_products() {
    let on = &device().stream().unwrap();
    let (x, weight) = (
        wave::<f32>(on, &[2, 40, 30, 31], 0.7),
        wave(on, &[50, 40, 3, 3], 1.3),
    );
    let mut sum = Tensor::zeros(on, &[2, 28, 29, 50]).unwrap();
    for (i, j) in (0..9).map(|tap| (tap / 3, tap % 3)) {
        let shifted = x
            .narrow(2, i..i + 28)
            .unwrap()
            .narrow(3, j..j + 29)
            .unwrap();
        let tap = weight.select(2, i).unwrap().select(2, j).unwrap();
        let term = ops::linear(on, &shifted.permute(&[0, 2, 3, 1]).unwrap(), &tap, None).unwrap();
        ops::add_assign(on, &mut sum, &term).unwrap();
    }
    let ours = ops::convolution::<_, 2>(on, &x, &weight, None, Convolution::default());
    assert_near(
        &values(on, ours),
        &values(on, sum.permute(&[0, 3, 1, 2])),
        1e-4,
    );
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    let on = &device().stream().unwrap();
    let (x, other) = (
        wave::<f32>(on, &[1, 4, 3, 3], 1.0),
        wave(on, &[1, 3, 3, 3], 1.0),
    );
    assert_error(
        ops::attention(on, &x, &other, &other, CAUSAL),
        &["attention", "limits.rs", "[1, 4, 3, 3]", "[1, 3, 3, 3]"],
    );
    assert_error(
        ops::attention(
            on,
            &x,
            &x,
            &x,
            Attention {
                key_lengths: Some(&[4]),
                ..CAUSAL
            },
        ),
        &["[4]", "at most 3"],
    );
    let plain = Convolution::<2>::default();
    assert_error(
        ops::convolution(on, &x, &other, None, plain),
        &["[1, 4, 3, 3]", "[1, 3, 3, 3]"],
    );
    assert_error(
        ops::convolution(
            on,
            &x,
            &x,
            None,
            Convolution {
                stride: [0, 1],
                ..plain
            },
        ),
        &["stride 0"],
    );
    assert_error(
        ops::convolution(
            on,
            &x,
            &x,
            None,
            Convolution {
                padding: [usize::MAX; 2],
                ..plain
            },
        ),
        &["at most"],
    );
    assert_error(
        ops::max_pool2d(on, &x, Pooling::new(4)),
        &["spans 4", "length of 3"],
    );
    assert_error(
        ops::group_norm(on, &x, 3, None, None, 0.1),
        &["4 channels", "3 equal groups"],
    );
    assert_error(ops::linear(on, &x, &x, None), &["[outputs, inputs]"]);
}

ascend::operators! {
    // SAFETY: these are CANN's signatures, and their first phases check the shapes. The last two
    // exist nowhere.
    unsafe extern "aclnn" {
        fn aclnnAdd<T: Element>(a: &Tensor<T>, b: &Tensor<T>, alpha: Scalar<i64>, out: &mut Tensor<T>);
        fn aclnnAdaptiveAvgPool2d(x: &Tensor<f32>, size: &[i64], out: &mut Tensor<f32>) in ChannelsFirst;
        fn aclnnRotaryPositionEmbedding(x: &Tensor<f32>, cos: &Tensor<f32>, sin: &Tensor<f32>, mode: i64, out: &mut Tensor<f32>);
        fn aclnnAvgPool2d(x: &Tensor<f32>, size: &[i64], stride: &[i64], padding: &[i64], ceil: bool, counts: bool, divisor: i64, math: i8, out: &mut Tensor<f32>);
        fn aclnnTwice(x: &Tensor<f32>, out: &mut Tensor<f32>) = twice;
        fn aclnnAbsent(x: Option<&Tensor<f32>>);
    }
}

#[kernel(elementwise)]
fn double(x: f32) -> f32 {
    2.0 * x
}

fn twice(on: &impl Dispatch, x: &Tensor<f32>, out: &mut Tensor<f32>) -> Result<()> {
    launch!(double<<<1, on>>>(x, out))
}

#[test]
fn a_declared_operator_runs_at_once_and_in_a_plan() -> Result<()> {
    let on = &device().stream()?;
    let x = Tensor::from_slice(on, &[1.0, 3.0], &[1, 1, 1, 2])?;
    let plan = Executor::plan(on.device(), &x, |on, x| {
        let mut out = Tensor::zeros(on, x.shape())?;
        aclnnAdd(on, x, x, Scalar(10), &mut out).map(|()| out)
    })?;
    let mut mean = Tensor::zeros(on, &[1; 4])?;
    aclnnAdaptiveAvgPool2d(on, &plan.run(on, &x)?, &[1, 1], &mut mean)?;
    assert_eq!(mean.to_vec(on)?, [22.0]);
    assert_error(
        aclnnAdd(on, &x, &x, Scalar(1), &mut x.clone()),
        &["limits.rs", "share"],
    );
    assert_error(aclnnAbsent(on, None), &["aclnnAbsent is not available"]);
    Ok(())
}

#[test]
fn the_mock_calls_the_routine_of_a_declared_operator() -> Result<()> {
    let on = &Device::mock()?.stream()?;
    let mut out = Tensor::zeros(on, &[2])?;
    aclnnTwice(on, &Tensor::from_slice(on, &[1.0, 3.0], &[2])?, &mut out)?;
    assert_eq!(out.to_vec(on)?, [2.0, 6.0]);
    Ok(())
}

#[test]
fn the_mock_refuses_a_wrong_format_and_an_operator_that_the_chip_lacks() {
    let on = &stream_on(Chip::ASCEND_310P);
    let (x, mut out) = (wave(on, &[1, 1, 1, 2], 1.0), wave(on, &[1, 1, 1, 2], 1.0));
    assert_error(
        aclnnAvgPool2d(on, &x, &[1], &[1], &[0], false, true, 0, 1, &mut out),
        &["ACLNN_ERR_PARAM_INVALID", "NCHW"],
    );
    assert_error(
        aclnnRotaryPositionEmbedding(on, &x, &x, &x, 0, &mut out),
        &["ACLNN_ERR_RUNTIME_ERROR", "310P3"],
    );
}
