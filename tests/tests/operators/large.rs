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
    for [outer, len, inner] in [
        [3, 5000, 1],
        [2, 17_000, 17],
        [2, 130, 2100],
        [1, 35, 2050],
        [2, 2500, 3],
    ] {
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
        let rounded = Vec::from_iter(sums.iter().map(|&sum| f16::from_f32(sum as f32)));
        assert_eq!(ops::sum(s, &half, &[1])?.to_vec(s)?, rounded);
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
fn indices_that_cover_a_part_of_a_tensor_reach_their_own_elements() -> Result<()> {
    let s = &device().stream()?;
    for shape in [[3, 4, 5], [5, 2100, 3], [2, 3, 9001]] {
        let (whole, count) = (shape.map(|len| len + 1), shape.iter().product());
        let (data, source) = (scattered(whole.iter().product()), scattered(count));
        let x = Tensor::from_slice(s, &data, &whole)?;
        let turned = ops::duplicate(s, &x.transpose(0, 2)?)?.transpose(0, 2)?;
        for (dim, x) in (0..3).flat_map(|dim| [(dim, &x), (dim, &turned)]) {
            let mut random = fastrand::Rng::with_seed(3);
            let picks = Vec::from_iter((0..count).map(|_| random.i64(0..whole[dim] as i64)));
            let target = |at: usize, shape: [usize; 3], pick: &dyn Fn([usize; 3]) -> i64| {
                let mut place = [
                    at / shape[2] / shape[1],
                    at / shape[2] % shape[1],
                    at % shape[2],
                ];
                place[dim] = pick(place) as usize;
                (place[0] * whole[1] + place[1]) * whole[2] + place[2]
            };
            let (mut picked, mut last, mut sums) = (Vec::new(), data.clone(), data.clone());
            for (at, &value) in source.iter().enumerate() {
                let to = target(at, shape, &|_| picks[at]);
                picked.push(data[to]);
                (last[to], sums[to]) = (value, sums[to] + value);
            }
            let indices = Tensor::from_slice(s, &picks, &shape)?;
            let source = Tensor::from_slice(s, &source, &shape)?;
            assert_eq!(ops::gather(s, x, dim, &indices)?.to_vec(s)?, picked);
            assert_eq!(ops::scatter(s, x, dim, &indices, &source)?.to_vec(s)?, last);
            assert_eq!(
                ops::scatter_add(s, x, dim, &indices, &source)?.to_vec(s)?,
                sums
            );

            let vector = Tensor::from_slice(s, &picks[..shape[dim]], &[shape[dim]])?;
            let slices = ops::index_select(s, x, dim, &vector)?;
            let (dims, pick) = (slices.dims()?, |place: [usize; 3]| picks[place[dim]]);
            let expected =
                Vec::from_iter((0..slices.len()).map(|at| data[target(at, dims, &pick)]));
            assert_eq!(slices.to_vec(s)?, expected);
        }
    }
    Ok(())
}

#[test]
fn a_column_meets_each_element_of_its_row() -> Result<()> {
    let s = &device().stream()?;
    for [rows, cols] in [[5, 127], [5, 128], [301, 131], [3, 9001]] {
        let data = scattered(rows * (cols + 1));
        let both = Tensor::from_slice(s, &data, &[rows, cols + 1])?;
        let (column, rest) = (both.narrow(1, ..1)?, both.narrow(1, 1..)?);
        let lines = data.chunks(cols + 1);
        let expected = Vec::from_iter(lines.flat_map(|line| line[1..].iter().map(|x| x - line[0])));
        assert_eq!(ops::sub(s, &rest, &column)?.to_vec(s)?, expected);
        assert_eq!(
            ops::neg(s, &ops::sub(s, &column, &rest)?)?.to_vec(s)?,
            expected
        );
        let mut halves = ops::cast::<bf16>(s, &rest)?;
        ops::add_assign(s, &mut halves, &ops::cast(s, &ops::neg(s, &column)?)?)?;
        assert_eq!(ops::cast::<i32>(s, &halves)?.to_vec(s)?, expected);
    }
    Ok(())
}

#[test]
fn each_channel_of_a_batch_norm_has_its_own_factors() -> Result<()> {
    let s = &device().stream()?;
    for shape in [[3, 2, 3], [501, 7, 15], [501, 7, 16], [3, 5, 3001]] {
        let ([_, channels, len], data) = (shape, scattered(shape.iter().product()));
        let x = ops::cast::<f32>(s, &Tensor::from_slice(s, &data, &shape)?)?;
        let vector =
            |first, step| ops::arange::<f32>(s, first, first + step * channels as i64, step);
        let (mean, weight, bias) = (vector(-3, 1)?, vector(2, 2)?, vector(50, -7)?);
        let variance = ops::full(s, 3.0, &[channels])?;
        let expected = Vec::from_iter(data.iter().enumerate().map(|(at, x)| {
            let c = (at / len % channels) as i32;
            ((x + 3 - c) * (c + 1) + 50 - 7 * c) as f32
        }));
        let y = ops::batch_norm(s, &x, &mean, &variance, Some(&weight), Some(&bias), 1.0)?;
        assert_eq!(y.to_vec(s)?, expected);
        let half = |x| ops::cast::<bf16>(s, x);
        let (weight, bias) = (half(&weight)?, half(&bias)?);
        let (x, mean, variance) = (half(&x)?, half(&mean)?, half(&variance)?);
        let rounded = ops::batch_norm(s, &x, &mean, &variance, Some(&weight), Some(&bias), 1.0)?;
        assert_eq!(rounded.to_vec(s)?, half(&y)?.to_vec(s)?);
    }
    Ok(())
}

#[test]
fn long_ranges_round_each_number_once() -> Result<()> {
    let s = &device().stream()?;
    // In `f64`, the last start would round to a tie of `f32`.
    for (start, step) in [(-7, 3), (1 << 51, -1001), ((1 << 60) + (1 << 36) + 1, 1)] {
        let (end, all) = (
            start + step * 40_001,
            (0..40_001).map(|at| start + step * at),
        );
        let whole = ops::arange::<i64>(s, start, end, step)?;
        assert_eq!(whole.to_vec(s)?, Vec::from_iter(all.clone()));
        let single = ops::arange::<f32>(s, start, end, step)?;
        assert_eq!(single.to_vec(s)?, Vec::from_iter(all.map(|x| x as f32)));
    }
    Ok(())
}

#[test]
fn functions_of_bytes_are_right_for_each_value() -> Result<()> {
    let s = &device().stream()?;
    let unsigned: [u8; 1001] = std::array::from_fn(|at| at as u8);
    let signed = unsigned.map(u8::cast_signed);
    let x = Tensor::from_slice(s, &signed, &[1001])?;
    assert_eq!(ops::abs(s, &x)?.to_vec(s)?, signed.map(i8::wrapping_abs));
    assert_eq!(ops::neg(s, &x)?.to_vec(s)?, signed.map(i8::wrapping_neg));
    assert_eq!(ops::relu(s, &x)?.to_vec(s)?, signed.map(|x| x.max(0)));
    let x = Tensor::from_slice(s, &unsigned, &[1001])?;
    assert_eq!(ops::abs(s, &x)?.to_vec(s)?, unsigned);
    assert_eq!(ops::relu(s, &x)?.to_vec(s)?, unsigned);
    Ok(())
}

/// A long tensor's values are looked up, and a short one's are computed.
fn assert_length_changes_no_bit<T: AnyFloat>(s: &Stream) -> Result<()> {
    type Function<T> = fn(&Stream, &Tensor<T>) -> Result<Tensor<T>>;
    let functions: [Function<T>; 8] = [
        ops::log,
        ops::sigmoid,
        ops::silu,
        ops::sin,
        ops::cos,
        ops::tanh,
        ops::gelu,
        ops::gelu_tanh,
    ];
    let all = Vec::from_iter(0..=u16::MAX);
    let x = Tensor::<T>::from_slice(s, bytemuck::cast_slice(&all), &[64, 1024])?;
    let bits = |y: &Tensor<T>| y.to_vec(s).map(bytemuck::cast_vec::<T, u16>);
    for (index, function) in functions.into_iter().enumerate() {
        let by_rows = (0..64).map(|row| bits(&function(s, &x.select(0, row)?)?));
        let computed = by_rows.collect::<Result<Vec<_>>>()?.concat();
        assert!(bits(&function(s, &x)?)? == computed, "function {index}");
        let strided = function(s, &x.transpose(0, 1)?)?.transpose(0, 1)?;
        assert!(bits(&strided)? == computed, "function {index}, strided");
    }
    Ok(())
}

#[test]
fn functions_of_short_floats_give_the_same_bits_in_a_tensor_of_any_length() -> Result<()> {
    let s = &device().stream()?;
    assert_length_changes_no_bit::<f16>(s)?;
    assert_length_changes_no_bit::<bf16>(s)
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
