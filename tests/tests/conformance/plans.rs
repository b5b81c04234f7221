//! Plans: host tensors, supplied workspaces, the cache, the listing, and random composites.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ascend::kernel::{In, InOut};
use ascend::prelude::*;
use ascend::{MockBuilder, PlanCache, Result};
use ascend_tests::{assert_error, device, lazy_device};
use fastrand::Rng;

use crate::tensors::{counting, doubled};

/// `4 * x`, by way of three temporaries, of which two live at once.
fn chain(on: &impl Dispatch, x: &Tensor<i32>) -> Result<Tensor<i32>> {
    let sum = (0..3).try_fold(x.clone(), |sum, _| ops::add(on, &sum, x))?;
    ops::duplicate(on, &sum)
}

#[test]
fn a_large_temporary_takes_the_place_of_small_ones_that_are_over() -> Result<()> {
    let stream = &device().stream()?;
    let x = counting(stream, &[128])?;
    let plan = Executor::plan(stream.device(), &x, |on, x| {
        let mut sum = ops::duplicate(on, x)?;
        let small = (0..4)
            .map(|_| ops::add(on, x, x))
            .collect::<Result<Vec<_>>>()?;
        for index in [1, 3, 0, 2] {
            ops::copy(on, &mut sum, &small[index])?;
        }
        let large = ops::full(on, 7, &[4, 128])?;
        Ok((sum, ops::duplicate(on, &large)?))
    })?;
    assert_eq!(plan.workspace_size(), 4 * 512);
    assert_eq!(plan.run(stream, &x)?.1.to_vec(stream)?, [7; 512]);
    Ok(())
}

#[test]
fn runs_on_two_streams_share_a_supplied_workspace() -> Result<()> {
    let device = MockBuilder::new().seed(1).build()?;
    let streams = [device.stream()?, device.stream()?];
    let s = &streams[0];
    let plan = Executor::plan(&device, &counting(s, &[128])?, chain)?;
    assert_eq!(plan.workspace_size(), 1024);
    let mut workspace = s.zeros::<u8>(1024)?;
    let run = |value: i32| {
        let x = ops::full(s, value, &[128])?;
        plan.run_with_workspace(&streams[value as usize % 2], &x, &mut workspace)
    };
    for (value, result) in (1..).zip((1..20).map(run).collect::<Result<Vec<_>>>()?) {
        assert_eq!(result.to_vec(s)?, [4 * value; 128]);
    }
    assert!(s.download(&workspace)?.contains(&(4 * 19)));

    let x = counting(s, &[128])?;
    assert_error(
        plan.run_with_workspace(s, &x, &mut s.zeros(1023)?),
        &["1023 bytes", "needs 1024"],
    );
    let mut foreign = Device::mock()?.stream()?.zeros(1024)?;
    assert_error(
        plan.run_with_workspace(s, &x, &mut foreign),
        &["workspace belongs to"],
    );
    Ok(())
}

#[test]
fn a_plan_prints_its_tasks_and_its_workspace() -> Result<()> {
    let s = device().stream()?;
    let text = Executor::plan(s.device(), &counting(&s, &[2])?, chain)?.to_string();
    assert_eq!(text.matches(file!()).count(), 4);
    let lines = text
        .lines()
        .skip(1)
        .map(|line| line.split("  at ").next().unwrap().trim());
    assert_eq!(
        lines.collect::<Vec<_>>(),
        [
            "0  aclnnAdd(argument 0 i32[2], argument 0 i32[2]) -> t0 i32[2]",
            "1  aclnnAdd(t0 i32[2], argument 0 i32[2]) -> t1 i32[2]",
            "2  aclnnAdd(t1 i32[2], argument 0 i32[2]) -> t2 i32[2]",
            "3  aclnnInplaceCopy(t2 i32[2]) -> result 0 i32[2]",
            "workspace of 1024 bytes",
            "t0  bytes 0..8  tasks 0 to 1",
            "t1  bytes 512..520  tasks 1 to 2",
            "t2  bytes 0..8  tasks 2 to 3",
        ]
    );
    Ok(())
}

#[test]
fn host_tensors_count_their_bytes_without_overflow_and_under_a_byte() -> Result<()> {
    let (device, s) = (&device(), &device().stream()?);
    let own = &device.stream()?;
    let nibbles = HostTensor::packed(device, &[0x21, 0x43, 0x05], 4, &[1, 5])?;
    assert_eq!(nibbles.copy_to_npu(own)?.to_vec(own)?, [0x21, 0x43, 0x05]);
    assert_eq!(
        HostTensor::packed(device, &[0; 2], 1, &[3, 3])?.shape(),
        [2]
    );
    assert_error(
        HostTensor::packed(device, &[0; 2], 4, &[5]),
        &["takes 3 bytes", "has 2"],
    );
    assert_error(HostTensor::packed(device, &[], 0, &[5]), &["1 to 8"]);
    for vast in [[1 << 32, 1 << 32], [1 << 61, 1]] {
        assert_error(
            HostTensor::packed(device, &[], 8, &vast),
            &["larger than any"],
        );
        assert_error(
            HostTensor::<i64>::from_slice(device, &[], &vast),
            &["larger than any"],
        );
        assert_error(s.copy_to_npu::<i64>(&[], &vast), &["larger than any"]);
        assert_error(s.copy_to_npu_sync::<i64>(&[], &vast), &["larger than any"]);
    }
    let empty = HostTensor::<f32>::from_slice(device, &[], &[2, 0])?;
    assert!(empty.copy_to_npu(own)?.to_vec(own)?.is_empty());
    assert_error(nibbles.copy_to_npu(s), &["belongs to"]);
    Ok(())
}

#[test]
fn a_cached_plan_with_a_copy_is_kept_and_uploads_each_runs_data() -> Result<()> {
    let s = lazy_device().stream()?;
    let recorded = Arc::new(AtomicUsize::new(0));
    let count = recorded.clone();
    let add =
        PlanCache::<(InOut<i32>, HostTensor<i32>), (), _>::new(4, move |on, (sum, host), ()| {
            count.fetch_add(1, Relaxed);
            let uploaded = host.copy_to_npu(on)?;
            ops::add_assign(on, sum, &uploaded).map(|()| uploaded)
        });
    let mut sum = Tensor::zeros(&s, &[2])?;
    // Each host tensor is dropped, and its memory is free for the next, before any copy has run.
    let run = |value| add.run(&s, (&mut sum, &HostTensor::scalar(s.device(), value)?), ());
    let uploads = (1..=10).map(run).collect::<Result<Vec<_>>>()?;
    for (value, upload) in (1..).zip(uploads) {
        assert_eq!(upload.to_vec(&s)?, [value]);
    }
    assert_eq!((sum.to_vec(&s)?, recorded.load(Relaxed)), (vec![55, 55], 1));
    Ok(())
}

#[test]
fn the_cache_holds_the_latest_plans_after_any_order_of_calls() -> Result<()> {
    let s = &device().stream()?;
    let (x, mut rng) = (counting(s, &[1])?, Rng::with_seed(1));
    for capacity in [0, 1, 7] {
        let recorded = Arc::new(AtomicUsize::new(0));
        let count = recorded.clone();
        let cache = PlanCache::<In<i32>, u8, _>::new(capacity, move |on, x, _| {
            count.fetch_add(1, Relaxed);
            ops::neg(on, x)
        });
        let mut latest = Vec::new();
        for key in (0..300).map(|_| rng.u8(..12)) {
            cache.run(s, &x, key)?;
            assert_eq!(recorded.swap(0, Relaxed) == 0, latest.contains(&key));
            latest.retain(|&other| other != key);
            latest.insert(0, key);
            latest.truncate(capacity);
            assert_eq!(cache.len(), latest.len());
        }
    }
    Ok(())
}

#[test]
fn the_cache_tells_calls_apart_and_drops_the_plan_used_longest_ago() -> Result<()> {
    let s = &device().stream()?;
    let recorded = Arc::new(AtomicUsize::new(0));
    let count = recorded.clone();
    let cache = PlanCache::<In<i32>, i32, _>::new(3, move |on, x, &factor| {
        count.fetch_add(1, Relaxed);
        ops::mul(on, x, &on.copy_to_npu(&[factor, factor], &[2])?)
    });
    let rows = counting(s, &[3, 2])?;
    let (top, bottom) = (rows.narrow(0, ..2)?, rows.narrow(0, 1..)?);
    for (x, factor, recordings) in [
        (&top, 2, 1),
        (&bottom, 2, 1),
        (&top.transpose(0, 1)?, 2, 2),
        (&top, 3, 3),
        (&top, 2, 3),
        (&rows, 2, 4),
        (&top, 2, 4),
        (&top.transpose(0, 1)?, 2, 5),
    ] {
        let expected: Vec<_> = x.to_vec(s)?.iter().map(|value| value * factor).collect();
        assert_eq!(cache.run(s, x, factor)?.to_vec(s)?, expected);
        assert_eq!(
            (recorded.load(Relaxed), cache.len()),
            (recordings, recordings.min(3))
        );
    }
    let other = &Device::mock()?.stream()?;
    assert_eq!(
        cache
            .run(other, &counting(other, &[2, 2])?, 2)?
            .to_vec(other)?,
        [0, 2, 4, 6]
    );
    assert_error(
        cache.run(s, &counting(s, &[3])?, 2),
        &["mul", "[3]", "[2]", "plans.rs"],
    );
    Ok(())
}

#[test]
fn a_cached_plan_takes_inputs_that_alias_and_refuses_an_output_that_does() -> Result<()> {
    let s = &device().stream()?;
    let cache =
        PlanCache::<(InOut<i32>, In<i32>, In<i32>), (), ()>::new(1, |on, (out, a, b), ()| {
            ops::copy(on, out, a)?;
            ops::add_assign(on, out, b)
        });
    let (x, y, mut out) = (
        counting(s, &[2])?,
        ops::full(s, 10, &[2])?,
        counting(s, &[2])?,
    );
    for (b, expected) in [(&x, [0, 2]), (&y, [10, 11]), (&x, [0, 2])] {
        cache.run(s, (&mut out, &x, b), ())?;
        assert_eq!(out.to_vec(s)?, expected);
    }
    assert_error(
        cache.run(s, (&mut out.clone(), &x, &out), ()),
        &["shares its memory"],
    );
    Ok(())
}

type Ints = Tensor<i32>;

/// Some view of `x` that is a matrix of this shape; or else a new matrix.
fn fitted(on: &impl Dispatch, rng: &mut Rng, x: &Ints, shape: [usize; 2]) -> Result<Ints> {
    let mut x = if rng.bool() {
        x.transpose(0, 1)?
    } else {
        x.clone()
    };
    for (dim, len) in shape.into_iter().enumerate() {
        let has = x.shape()[dim];
        if has == 0 {
            return ops::full(on, rng.i32(-9..9), &shape);
        }
        let len = if has >= len { len } else { 1 };
        let start = rng.usize(..=has - len);
        x = x.narrow(dim, start..start + len)?;
    }
    x.broadcast(&shape)
}

/// Where a composite may be nested: a graph does that on another stream.
pub trait Nest: Dispatch {
    fn nest<R>(&self, composite: impl FnOnce(&Self) -> R) -> R {
        composite(self)
    }
}

impl Nest for Stream {}
impl Nest for Executor {}
impl Nest for Capture {
    fn nest<R>(&self, composite: impl FnOnce(&Self) -> R) -> R {
        self.fork(composite)
    }
}

/// A composite that `rng` decides. It nests `depth` deep, and updates `state` along the way.
pub fn random(
    on: &impl Nest,
    rng: &mut Rng,
    depth: u32,
    x: &Ints,
    state: &mut Ints,
) -> Result<(Ints, Ints)> {
    let mut live = vec![x.clone(), ops::duplicate(on, state)?];
    for _ in 0..rng.usize(1..16) {
        let shape = [(); 2].map(|()| [0, 1, 2, 3, 5, 8, 13, 24][rng.usize(..8)]);
        let mut pick = |shape| {
            let from = &live[rng.usize(..live.len())];
            fitted(on, rng, from, shape)
        };
        let (a, b) = (pick(shape)?, pick(shape)?);
        let made = match rng.u8(..10) {
            0 => a,
            1 => on.nest(|on| ops::add(on, &a, &b))?,
            2 => ops::sub(on, &a, &b)?,
            3 => {
                let mut out = Tensor::zeros(on, &shape)?;
                launch!(doubled<<<rng.u32(1..4), on>>>(&ops::contiguous(on, &a)?, &mut out))?;
                out
            }
            4 => {
                let data: Vec<_> = (0..a.len()).map(|_| rng.i32(-9..9)).collect();
                match rng.bool() {
                    true => on.copy_to_npu(&data, &shape)?,
                    false => on.copy_to_npu_sync(&data, &shape)?,
                }
            }
            5 => {
                let mut out = ops::full(on, 7, &[shape[0] + 2, shape[1]])?;
                on.copy_npu_to_npu(&mut out.narrow_mut(0, 1..)?, &ops::contiguous(on, &a)?)?;
                out
            }
            6 => {
                let (mut out, start) = (ops::duplicate(on, &a)?, rng.usize(..=shape[1]));
                ops::add_assign(on, &mut out.narrow_mut(1, start..)?, &b.narrow(1, start..)?)?;
                out
            }
            7 => {
                let start = rng.usize(..state.shape()[1]);
                let mut part = state.narrow_mut(1, start..)?.transpose(0, 1)?;
                let source = fitted(on, rng, &a, [part.shape()[0], part.shape()[1]])?;
                match rng.bool() {
                    true => ops::copy(on, &mut part, &source)?,
                    false => ops::add_assign(on, &mut part, &source)?,
                }
                ops::duplicate(on, state)?
            }
            _ if depth > 0 => on.nest(|on| random(on, rng, depth - 1, &a, state))?.0,
            _ => ops::cast(on, &ops::cast::<i64>(on, &a)?)?,
        };
        live.push(made);
    }
    // Everything that was made reaches the first result. The second may be any view or constant.
    let mut total = Tensor::zeros(on, &[5, 8])?;
    for tensor in &live {
        ops::add_assign(on, &mut total, &fitted(on, rng, tensor, [5, 8])?)?;
    }
    Ok((total, live.swap_remove(rng.usize(..live.len()))))
}

#[test]
fn random_composites_give_the_same_results_at_once_and_as_plans() -> Result<()> {
    let devices = [device(), lazy_device()];
    for seed in 0..150 {
        let device = match devices.get(seed as usize % 4) {
            Some(device) => device.clone(),
            None => MockBuilder::new().seed(seed).build()?,
        };
        let streams = [device.stream()?, device.stream()?];
        let (s, rng) = (&streams[0], || Rng::with_seed(seed));
        let inputs = counting(s, &[16, 24])?;
        let input = |run: usize| inputs.narrow(0, run..run + 13)?.transpose(0, 1);
        let (mut eager, mut planned) = (counting(s, &[5, 8])?, counting(s, &[5, 8])?);
        let plan = Executor::plan(&device, (&input(3)?, &mut planned), |on, (x, state)| {
            random(on, &mut rng(), 1, x, state)
        })?;
        // Leftovers in the workspace must not matter.
        let mut workspace = s.upload(&vec![0xa5; plan.workspace_size()])?;
        let mut pairs = Vec::new();
        for run in 0..3 {
            let (x, on) = (input(run)?, &streams[run % 2]);
            let got = match run {
                0 => plan.run(on, (&x, &mut planned))?,
                _ => plan.run_with_workspace(on, (&x, &mut planned), &mut workspace)?,
            };
            let expected = random(s, &mut rng(), 1, &x, &mut eager)?;
            pairs.extend([(got.0, expected.0), (got.1, expected.1)]);
        }
        pairs.push((planned, eager));
        for (got, expected) in pairs {
            let [got, expected] =
                [got, expected].map(|x| (x.shape().to_vec(), x.to_vec(s).unwrap()));
            assert_eq!(got, expected, "seed {seed}, {plan}");
        }
    }
    Ok(())
}
