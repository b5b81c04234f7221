//! Inputs too large to store, which pass through many tiles, stages and threads.

use ascend::Result;
use ascend::ops::Order;
use ascend::prelude::*;
use ascend_tests::device;

/// Small integers, whose sums are exact in `f32`.
fn scattered(len: usize) -> Vec<i32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..len).map(|_| random.i32(-99..100)).collect()
}

#[test]
fn long_reductions_take_each_element_once() -> Result<()> {
    let s = &device().stream()?;
    for [outer, len, inner] in [[3, 5000, 1], [2, 17_000, 17], [2, 130, 2100], [2, 2500, 3]] {
        let data = scattered(outer * len * inner);
        let lane = |at: usize| {
            data[at / inner * len * inner + at % inner..]
                .iter()
                .step_by(inner)
                .take(len)
        };
        let sums: Vec<i32> = (0..outer * inner).map(|at| lane(at).sum()).collect();
        let least: Vec<_> = (0..outer * inner)
            .map(|at| *lane(at).min().unwrap())
            .collect();
        let x = Tensor::from_slice(s, &data, &[outer, len, inner])?;
        let (single, half) = (ops::cast::<f32>(s, &x)?, ops::cast::<f16>(s, &x)?);
        assert_eq!(ops::sum(s, &x, &[1])?.to_vec(s)?, sums);
        assert_eq!(
            ops::cast::<i32>(s, &ops::sum(s, &single, &[1])?)?.to_vec(s)?,
            sums
        );
        assert_eq!(ops::cumsum(s, &x, 1)?.select(1, len - 1)?.to_vec(s)?, sums);
        assert_eq!(
            ops::cast::<i32>(s, &ops::min(s, &half, &[1])?)?.to_vec(s)?,
            least
        );
    }
    let tenths = ops::full(s, 0.1f32, &[1 << 23])?;
    assert!((ops::mean(s, &tenths, &[])?.to_vec(s)?[0] - 0.1).abs() < 1e-7);
    Ok(())
}

#[test]
fn top_k_is_the_start_of_a_sort_which_gather_and_scatter_do_and_undo() -> Result<()> {
    let s = &device().stream()?;
    let (data, len) = (scattered(3 * 20_001), 20_001);
    let x = Tensor::from_slice(s, &data, &[3, len])?;
    let mut expected = data.clone();
    expected
        .chunks_mut(len)
        .for_each(|row| row.sort_by_key(|x| -x));

    let (sorted, indices) = ops::sort(s, &x, 1, Order::Descending)?;
    assert_eq!(sorted.to_vec(s)?, expected);
    assert_eq!(ops::gather(s, &x, 1, &indices)?.to_vec(s)?, expected);
    assert_eq!(
        ops::scatter(s, &sorted, 1, &indices, &sorted)?.to_vec(s)?,
        data
    );
    for k in [1, 300] {
        let (top, _) = ops::top_k(s, &x, k, 1, Order::Descending)?;
        assert_eq!(top.to_vec(s)?, sorted.narrow(1, ..k)?.to_vec(s)?);
    }
    Ok(())
}

#[test]
fn functions_are_accurate_over_their_whole_range() -> Result<()> {
    type Row = (
        fn(&Stream, &Tensor<f32>) -> Result<Tensor<f32>>,
        fn(f64) -> f64,
        f64,
    );
    let s = &device().stream()?;
    let floats: Vec<_> = (0..u32::MAX).step_by(40_009).map(f32::from_bits).collect();
    let x = Tensor::from_slice(s, &floats, &[floats.len()])?;
    // The number is the error allowed beyond a relative one.
    let rows: [Row; 5] = [
        (|s, x| ops::sin(s, x), f64::sin, 1e-10),
        (|s, x| ops::cos(s, x), f64::cos, 1e-10),
        (|s, x| ops::tanh(s, x), f64::tanh, 1e-44),
        (|s, x| ops::pow_scalar(s, x, -7.0), |x| x.powi(-7), 1e-44),
        (
            |s, x| ops::pow_scalar(s, x, 20.25),
            |x| x.powf(20.25),
            1e-44,
        ),
    ];
    for (row, (operator, exact, floor)) in rows.into_iter().enumerate() {
        for (&x, ours) in floats.iter().zip(operator(s, &x)?.to_vec(s)?) {
            let exact = exact(x.into());
            let is_same = ours == exact as f32 || ours.is_nan() && exact.is_nan();
            let is_close = (f64::from(ours) - exact).abs() <= 4e-7 * exact.abs() + floor;
            assert!(
                is_same || is_close,
                "row {row} gives {ours:e} for {x:e}, not {exact:e}"
            );
        }
    }
    Ok(())
}

#[test]
fn random_numbers_follow_the_seed_and_stay_below_the_bound() -> Result<()> {
    let s = &device().stream()?;
    let draw = |seed| ops::normal::<f32>(s, 0.0, 1.0, &[50_000], seed)?.to_vec(s);
    let (first, second) = (draw(1)?, draw(1 << 32 | 1)?);
    assert_eq!(first, draw(1)?);
    for other in [&second[..], &first[1..], &first[16..], &first[2048..]] {
        let correlation = first.iter().zip(other).map(|(a, b)| a * b).sum::<f32>() / 50_000.0;
        assert!(correlation.abs() < 0.02, "{correlation}");
    }
    let coarse = ops::uniform::<bf16>(s, 0.0..1.0, &[50_000], 1)?;
    assert!((0.99..1.0).contains(&ops::max(s, &coarse, &[])?.to_vec(s)?[0].to_f32()));
    Ok(())
}
