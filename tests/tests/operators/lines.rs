//! Operators along dimensions, on each kind of shape and layout that the mock treats in its own way.

use ascend::Result;
use ascend::ops::{Order, Pooling};
use ascend::prelude::*;
use ascend_tests::device;

const SHAPES: [[usize; 3]; 8] = [
    [700, 3, 1],
    [70, 5, 3],
    [2, 37, 45],
    [3, 19, 600],
    [40, 300, 2],
    [1, 4100, 17],
    [20, 1, 16],
    [2, 130, 256],
];

/// Small integers with many ties, on the host, and on the device in three layouts.
struct Sample {
    shape: [usize; 3],
    values: Vec<f32>,
    tensors: Vec<Tensor<f32>>,
}

impl Sample {
    /// About one element in 200 is one of `odd`.
    fn new(s: &Stream, shape: [usize; 3], odd: &[f32]) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(2);
        let draw = |_| {
            let usual = random.i8(-9..10).into();
            *odd.get(random.usize(..200 * odd.len().max(1)))
                .unwrap_or(&usual)
        };
        let values = Vec::from_iter((0..shape.iter().product()).map(draw));
        let dense = Tensor::from_slice(s, &values, &shape)?;
        let turned = ops::duplicate(s, &dense.transpose(0, 2)?)?.transpose(0, 2)?;
        let gapped = ops::pad(s, &dense, &[[0, 0], [0, 0], [1, 2]], 99.0)?;
        let tensors = vec![dense, turned, gapped.narrow(2, 1..=shape[2])?];
        Ok(Self {
            shape,
            values,
            tensors,
        })
    }

    /// For each place of a reduction over `dims`, the indices of its elements.
    fn lines(&self, dims: &[usize]) -> Vec<Vec<usize>> {
        let [_, rows, cols] = self.shape;
        let kept = || (0..3).filter(|dim| !dims.contains(dim));
        let mut lines = vec![Vec::new(); kept().map(|dim| self.shape[dim]).product()];
        for at in 0..self.values.len() {
            let place = [at / cols / rows, at / cols % rows, at % cols];
            lines[kept().fold(0, |line, dim| line * self.shape[dim] + place[dim])].push(at);
        }
        lines
    }

    fn reduced<T>(&self, dims: &[usize], reduce: impl Fn(&[f32]) -> T) -> Vec<T> {
        let values = |line: Vec<usize>| Vec::from_iter(line.iter().map(|&at| self.values[at]));
        let lines = self.lines(dims).into_iter();
        lines.map(|line| reduce(&values(line))).collect()
    }

    fn mapped(&self, dim: usize, map: impl Fn(&[f32]) -> Vec<f32>) -> Vec<f32> {
        let mut all = self.values.clone();
        for (line, results) in self.lines(&[dim]).iter().zip(self.reduced(&[dim], map)) {
            line.iter()
                .zip(results)
                .for_each(|(&at, result)| all[at] = result);
        }
        all
    }
}

#[track_caller]
fn assert_near<T: Element>(s: &Stream, ours: &Tensor<T>, expected: &[f32], error: f32) {
    let values = ops::cast::<f32>(s, ours).unwrap().to_vec(s).unwrap();
    assert_eq!(values.len(), expected.len());
    for (at, (a, b)) in values.iter().zip(expected).enumerate() {
        let is_near =
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= error * (1.0 + b.abs());
        assert!(is_near, "{a} is not {b}, at {at} of {:?}", ours.shape());
    }
}

/// The place of the first NaN, or else of the first greatest of `sign * x`.
fn first(line: &[f32], sign: f32) -> usize {
    let greatest = line
        .iter()
        .fold(f32::NEG_INFINITY, |best, x| best.max(sign * x));
    let nan = line.iter().position(|x| x.is_nan());
    nan.or(line.iter().position(|x| sign * x == greatest))
        .unwrap()
}

#[test]
fn reductions_over_any_dimensions_of_any_layout_are_exact() -> Result<()> {
    let s = &device().stream()?;
    for shape in SHAPES {
        let sample = Sample::new(s, shape, &[])?;
        for dims in [&[0][..], &[1], &[2], &[0, 1], &[0, 2], &[1, 2], &[0, 1, 2]] {
            let sums = sample.reduced(dims, |line| line.iter().sum());
            let least = sample.reduced(dims, |line| line[first(line, -1.0)]);
            for x in &sample.tensors {
                assert_near(s, &ops::sum(s, x, dims)?, &sums, 0.0);
                assert_near(s, &ops::min_keepdim(s, x, dims)?, &least, 0.0);
            }
            let whole = ops::cast::<i32>(s, &sample.tensors[0])?;
            assert_near(s, &ops::sum(s, &whole, dims)?, &sums, 0.0);
        }
    }
    Ok(())
}

#[test]
fn searches_find_the_first_nan_or_else_the_first_extreme() -> Result<()> {
    fn check<T: Element>(s: &Stream, sample: &Sample, dim: usize, x: &Tensor<T>) -> Result<()> {
        let places = |sign| sample.reduced(&[dim], |line| first(line, sign) as f32);
        assert_near(s, &ops::argmax(s, x, dim)?, &places(1.0), 0.0);
        assert_near(s, &ops::argmin(s, x, dim)?, &places(-1.0), 0.0);
        let greatest = sample.reduced(&[dim], |line| line[first(line, 1.0)]);
        assert_near(s, &ops::max(s, x, &[dim])?, &greatest, 0.0);
        Ok(())
    }
    let s = &device().stream()?;
    for shape in SHAPES {
        let plain = Sample::new(s, shape, &[])?;
        let odd = Sample::new(s, shape, &[f32::NAN, f32::INFINITY, f32::NEG_INFINITY])?;
        for dim in 0..3 {
            odd.tensors
                .iter()
                .try_for_each(|x| check(s, &odd, dim, x))?;
            check(s, &odd, dim, &ops::cast::<bf16>(s, &odd.tensors[0])?)?;
            check(s, &odd, dim, &ops::cast::<f64>(s, &odd.tensors[0])?)?;
            check(s, &plain, dim, &ops::cast::<i32>(s, &plain.tensors[0])?)?;
            check(s, &plain, dim, &ops::cast::<i64>(s, &plain.tensors[0])?)?;
        }
    }
    Ok(())
}

#[test]
fn softmax_and_running_sums_follow_their_formulas_along_any_dimension() -> Result<()> {
    let s = &device().stream()?;
    for shape in SHAPES {
        let sample = Sample::new(s, shape, &[f32::NEG_INFINITY])?;
        let plain = Sample::new(s, shape, &[])?;
        for dim in 0..3 {
            let logs = sample.mapped(dim, |line| {
                let sum: f64 = line.iter().map(|&x| f64::from(x).exp()).sum();
                line.iter().map(|x| x - sum.ln() as f32).collect()
            });
            let shares = Vec::from_iter(logs.iter().map(|log| log.exp()));
            let sums = plain.mapped(dim, |line| {
                let add = |sum: &mut f32, x: &f32| {
                    *sum += x;
                    Some(*sum)
                };
                line.iter().scan(0.0, add).collect()
            });
            for (x, whole) in sample.tensors.iter().zip(&plain.tensors) {
                assert_near(s, &ops::softmax(s, x, dim)?, &shares, 1e-5);
                assert_near(s, &ops::log_softmax(s, x, dim)?, &logs, 1e-5);
                assert_near(s, &ops::cumsum(s, whole, dim)?, &sums, 0.0);
            }
        }
    }
    Ok(())
}

#[test]
fn gather_and_scatter_do_and_undo_a_sort_along_any_dimension() -> Result<()> {
    let s = &device().stream()?;
    for shape in SHAPES {
        let sample = Sample::new(s, shape, &[])?;
        for (dim, x) in sample.tensors.iter().enumerate() {
            let sorted = sample.mapped(dim, |line| {
                let mut line = line.to_vec();
                line.sort_by(f32::total_cmp);
                line
            });
            let (values, places) = ops::sort(s, x, dim, Order::Ascending)?;
            assert_near(s, &ops::gather(s, x, dim, &places)?, &sorted, 0.0);
            let back = ops::scatter(s, &values, dim, &places, &values)?;
            assert_near(s, &back, &sample.values, 0.0);
        }
    }
    Ok(())
}

#[test]
fn a_plan_checks_many_indices_on_each_run() -> Result<()> {
    let s = &device().stream()?;
    let x = Tensor::from_slice(s, &[4.0f32, 5.0], &[2])?;
    let mut indices = ops::full(s, 1i64, &[3000])?;
    let plan = Executor::plan(s.device(), &indices, |on, indices| {
        ops::gather(on, &x, 0, indices)
    })?;
    assert_eq!(plan.run(s, &indices)?.to_vec(s)?, [5.0; 3000]);
    ops::fill(s, &mut indices.narrow_mut(0, 70..71)?, 2)?;
    let result = plan.run(s, &indices).and_then(|result| result.to_vec(s));
    ascend_tests::assert_error(result, &["index 2 is out of range"]);
    Ok(())
}

#[test]
fn top_k_keeps_equal_elements_in_order() -> Result<()> {
    let s = &device().stream()?;
    let sample = Sample::new(s, [1, 1, 30_000], &[10.0, 11.0])?;
    let mut order = Vec::from_iter(0..30_000);
    order.sort_by_key(|&at: &i64| -sample.values[at as usize] as i32);
    for k in [1, 40, 700, 30_000] {
        let (_, places) = ops::top_k(s, &sample.tensors[0], k, 2, Order::Descending)?;
        assert_eq!(places.to_vec(s)?, order[..k]);
    }
    Ok(())
}

#[test]
fn half_types_pass_through_f32_in_batches_that_lose_no_row() -> Result<()> {
    let s = &device().stream()?;
    for shape in [[90, 12, 4], [5, 12, 900]] {
        let side = usize::isqrt(shape[2]);
        let x = Sample::new(s, shape, &[])?.tensors[0].reshape(&[shape[0], 12, side, side])?;
        let factors = ops::arange::<f32>(s, 1, 13, 1)?;
        fn all<T: AnyFloat>(s: &Stream, x: &Tensor<T>, w: &Tensor<T>) -> Result<[Tensor<T>; 3]> {
            Ok([
                ops::batch_norm(s, x, w, w, Some(w), Some(w), 1e-5)?,
                ops::group_norm(s, x, 4, Some(w), Some(w), 1e-5)?,
                ops::avg_pool2d(s, x, Pooling::new(2), true)?,
            ])
        }
        let halves = all::<f16>(s, &ops::cast(s, &x)?, &ops::cast(s, &factors)?)?;
        for (half, single) in halves.iter().zip(all(s, &x, &factors)?) {
            assert_near(s, half, &single.to_vec(s)?, 1e-3);
        }
    }
    Ok(())
}
