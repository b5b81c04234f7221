//! Composite operators, at once and as plans.

use ascend::Result;
use ascend::prelude::*;
use ascend_tests::{assert_error, device, lazy_device};

use crate::tensors::{counting, doubled};

/// `2 * x + 10`, with a kernel, a copy and an operator.
fn affine(on: &impl Dispatch, x: &Tensor<i32>) -> Result<Tensor<i32>> {
    let mut twice = Tensor::zeros(on, x.shape())?;
    launch!(doubled<<<2, on>>>(&ops::contiguous(on, x)?, &mut twice))?;
    ops::add(on, &twice, &on.copy_to_npu(&[10], &[])?)
}

/// Nests composites, writes an argument, and returns a view and a new tensor.
fn nested(
    on: &impl Dispatch,
    x: &Tensor<i32>,
    log: &mut Tensor<i32>,
) -> Result<(Tensor<i32>, Tensor<i32>)> {
    let y = affine(on, &affine(on, &x.transpose(0, 1)?)?)?;
    on.copy_npu_to_npu(&mut log.narrow_mut(0, 1..)?, &y.select(0, 1)?)?;
    Ok((x.select(0, 1)?, y.transpose(0, 1)?))
}

#[test]
fn a_plan_does_with_other_tensors_what_the_function_does_at_once() -> Result<()> {
    let device = lazy_device();
    let (s, other) = (device.stream()?, device.stream()?);
    let mut log = Tensor::zeros(&s, &[4])?;
    let plan = Executor::plan(
        &device,
        (&counting(&s, &[2, 2])?, &mut log),
        |on, (x, log)| nested(on, x, log),
    )?;
    assert_eq!(log.to_vec(&s)?, [0; 4]);

    let x = counting(&s, &[3, 2])?.narrow(0, 1..)?;
    for planned in [false, true, true] {
        ops::fill(&s, &mut log, -1)?;
        let (row, y) = match planned {
            true => plan.run(&other, (&x, &mut log))?,
            false => nested(&other, &x, &mut log)?,
        };
        assert_eq!(log.to_vec(&s)?, [-1, 42, 50, -1]);
        assert_eq!(row.to_vec(&s)?, [4, 5]);
        assert_eq!(y.to_vec(&s)?, [38, 42, 46, 50]);
    }
    Ok(())
}

#[test]
fn threads_run_one_plan_at_once() -> Result<()> {
    let device = device();
    let plan = Executor::plan(&device, &counting(&device.stream()?, &[2])?, affine)?;
    let work = |first: i32| {
        let s = device.stream()?;
        let run = |value| plan.run(&s, &ops::full(&s, value, &[2])?);
        let results = (first..first + 50).map(run).collect::<Result<Vec<_>>>()?;
        for (value, result) in (first..).zip(results) {
            assert_eq!(result.to_vec(&s)?, [2 * value + 10; 2]);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| work(100));
        work(0).and(other.join().unwrap())
    })
}

#[test]
fn temporaries_share_memory_only_once_they_are_dead() -> Result<()> {
    let s = device().stream()?;
    let one = ops::full(&s, 1, &[256])?;
    let plan = Executor::plan(s.device(), &one, |on, one| {
        let kept = ops::add(on, one, one)?;
        let last = (0..100).try_fold(kept.clone(), |x, _| ops::add(on, &x, one))?;
        ops::mul(on, &last, &kept)
    })?;
    assert_eq!(plan.workspace_size(), 3 * 1024);
    assert_eq!(plan.run(&s, &one)?.to_vec(&s)?, [204; 256]);
    Ok(())
}

#[test]
fn a_queued_upload_is_a_task_of_each_run_and_a_blocking_one_is_not() -> Result<()> {
    let s = device().stream()?;
    let mut table = None;
    let plan = Executor::plan(s.device(), (), |on, ()| {
        let mut sum = on.copy_to_npu(&vec![1; 50_000], &[25_000, 2])?;
        ops::add_assign(
            on,
            &mut sum,
            table.insert(on.copy_to_npu_sync(&[10, 20], &[2])?),
        )?;
        Ok(sum)
    })?;
    assert_eq!(table.unwrap().to_vec(&s)?, [10, 20]);
    assert_eq!(format!("{plan:?}").matches("copy_to_npu").count(), 1);
    for _ in 0..2 {
        assert_eq!(plan.run(&s, ())?.to_vec(&s)?, [11, 21].repeat(25_000));
    }
    Ok(())
}

#[test]
fn a_copy_on_the_device_needs_contiguous_sides_and_room() -> Result<()> {
    let s = device().stream()?;
    let (x, mut small) = (counting(&s, &[2, 2])?, counting(&s, &[3])?);
    assert_error(
        s.copy_npu_to_npu(&mut small, &x),
        &["[3]", "[2, 2]", "too small"],
    );
    assert_error(
        s.copy_npu_to_npu(&mut small, &x.select(1, 0)?),
        &["not contiguous"],
    );
    Ok(())
}

#[test]
fn a_run_refuses_arguments_that_it_was_not_planned_for() -> Result<()> {
    let s = device().stream()?;
    let (x, mut y) = (counting(&s, &[2, 2])?, counting(&s, &[2, 2])?);
    let plan = Executor::plan(s.device(), (&mut y, &x), |on, (y, x)| {
        ops::add_assign(on, y, x)
    })?;
    assert_error(
        plan.run(&s, (&mut y, &x.select(0, 0)?)),
        &["argument 1", "[2]", "[2, 2]", "executor.rs"],
    );
    assert_error(
        plan.run(&s, (&mut y, &x.transpose(0, 1)?)),
        &["strides [1, 2]"],
    );
    assert_error(plan.run(&s, (&mut y.clone(), &y)), &["shares its memory"]);
    let foreign = Device::mock()?.stream()?;
    assert_error(plan.run(&foreign, (&mut y, &x)), &["plan belongs to"]);
    assert_error(
        plan.run(&s, (&mut y, &counting(&foreign, &[2, 2])?)),
        &["belongs to"],
    );
    assert_eq!(y.to_vec(&s)?, [0, 1, 2, 3]);
    Ok(())
}

#[test]
fn what_a_plan_could_not_repeat_is_refused_while_recording() -> Result<()> {
    let device = &device();
    let s = &device.stream()?;
    let (mut x, buffer) = (counting(s, &[2])?, s.upload(&[1, 2])?);
    assert_error(
        Executor::plan(device, (), |on, ()| ops::fill(on, &mut x, 0)),
        &["from outside"],
    );
    assert_error(
        Executor::plan(device, &x, |_, x| x.to_vec(s).map(drop)),
        &["stand-in"],
    );
    assert_error(
        Executor::plan(device, &x, |_, x| ops::add(s, x, x)),
        &["stand-in"],
    );
    assert_error(
        Executor::plan(
            device,
            &mut x,
            |_, x| launch!(doubled<<<1, s>>>(&buffer, x)),
        ),
        &["stand-in"],
    );
    assert_error(
        Executor::plan(
            device,
            &mut x,
            |on, x| launch!(doubled<<<1, on>>>(&buffer, x)),
        ),
        &["from_buffer"],
    );
    assert_error(
        Executor::plan(device, &mut x, |on, x| affine(on, x).map(|y| *x = y)),
        &["replaced"],
    );
    let inner = |_: &Executor, x: &Tensor<i32>| {
        Executor::plan(device, (), |on, ()| affine(on, x)).map(drop)
    };
    assert_error(Executor::plan(device, &x, inner), &["another executor"]);
    Ok(())
}

#[test]
fn a_fault_names_the_recorded_line_and_does_not_spoil_the_next_run() -> Result<()> {
    let s = &device().stream()?;
    let (table, index) = (counting(s, &[2, 1])?, |value: i64| {
        ops::full(s, value, &[1])
    });
    s.synchronize()?;
    let (line, look_up) = (line!(), |on: &_, at: &_| ops::embedding(on, &table, at));
    let plan = Executor::plan(s.device(), &index(0)?, |on, at| {
        affine(on, &look_up(on, at)?)
    })?;
    // A card does not say which task it was, so there the error names a range of the program's lines.
    let place = match s.device().is_mock() {
        true => format!("executor.rs:{line}"),
        false => format!("queued from {}", file!()),
    };
    assert_error(plan.run(s, &index(2)?)?.to_vec(s), &[&place]);
    assert_eq!(plan.run(s, &index(1)?)?.to_vec(s)?, [12]);
    Ok(())
}
