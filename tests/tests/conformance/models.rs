//! Offline models. Those that run are stand-ins, and so on a private mock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ascend::mock::{Plant, StandIn};
use ascend::prelude::*;
use ascend::{DType, Error, MockBuilder, Model, Result};
use ascend_tests::{assert_error, device};

use crate::tensors::counting;

/// The sum of each row of `x`, times `scale`; and the number of rows.
fn row_sums(rows: i64) -> StandIn {
    let stand_in = StandIn::new(|inputs, outputs| {
        let (x, scale) = (inputs[0].values::<i32>(), inputs[1].values::<f32>()[0]);
        for (sum, row) in outputs[0].values_mut::<f32>().iter_mut().zip(x.chunks(3)) {
            *sum = row.iter().sum::<i32>() as f32 * scale;
        }
        outputs[1].values_mut::<i64>()[0] = inputs[0].shape()[0] as i64;
    });
    (stand_in
        .input::<i32>("x", &[rows, 3])
        .input::<f32>("scale", &[]))
    .output::<f32>("sums", &[rows])
    .output::<i64>("rows", &[2])
}

type Outputs = (Tensor<f32>, Tensor<i64>);

fn load(device: &Device, stand_in: StandIn) -> Result<Model> {
    device
        .as_mock()
        .unwrap()
        .register_model("test.om", stand_in)?;
    Model::load(device, "./test.om")
}

fn lazy() -> Result<(Device, Stream)> {
    let device = MockBuilder::new().on_demand().build()?;
    Ok((device.clone(), device.stream()?))
}

fn scale(stream: &Stream, value: f32) -> Result<Tensor<f32>> {
    Tensor::from_slice(stream, &[value], &[])
}

#[test]
fn a_model_describes_itself_and_runs_on_a_stream_or_blocking() -> Result<()> {
    let (device, s) = &lazy()?;
    let model = load(device, row_sums(2))?;
    let x = &model.inputs()[0];
    assert_eq!(
        (x.name(), x.dtype(), x.shape()),
        ("x", DType::I32, &[2, 3][..])
    );
    assert_eq!(
        model.to_string(),
        "(x: i32[2, 3], scale: f32[]) -> (sums: f32[2], rows: i64[2])"
    );
    assert!(model.batch_sizes().is_empty() && model.at_batch_size(2).is_none());

    let (x, two) = (counting(s, &[2, 3])?, scale(s, 2.0)?);
    let (sums, _): Outputs = model.run_blocking((&x, &two))?;
    assert_eq!(sums.to_vec(s)?, [6.0, 24.0]);
    let any: Vec<AnyTensor> = vec![x.into(), two.into()];
    let outputs: Vec<AnyTensor> = model.run(&device.stream()?, &any)?;
    assert_eq!(outputs[0].cast::<f32>(s)?.to_vec(s)?, [6.0, 24.0]);
    Ok(())
}

#[test]
fn what_a_model_leaves_unwritten_is_zero() -> Result<()> {
    let (device, s) = &lazy()?;
    let model = load(device, row_sums(2))?;
    let inputs = (counting(s, &[2, 3])?, scale(s, 1.0)?);
    drop([ops::full(s, -1_i64, &[2])?, ops::full(s, -1_i64, &[2])?]);
    let (_, rows): Outputs = model.run(s, &inputs)?;
    assert_eq!(rows.to_vec(s)?, [2, 0]);
    Ok(())
}

#[test]
fn views_are_inputs_too() -> Result<()> {
    let (device, s) = &lazy()?;
    let (model, one) = (load(device, row_sums(2))?, scale(s, 1.0)?);
    for (x, expected) in [
        (counting(s, &[3, 2])?.transpose(0, 1)?, [6.0, 9.0]),
        (counting(s, &[3, 3])?.narrow(0, 1..)?, [12.0, 21.0]),
        (counting(s, &[3])?.broadcast(&[2, 3])?, [3.0, 3.0]),
    ] {
        assert_eq!(model.run::<Outputs>(s, (&x, &one))?.0.to_vec(s)?, expected);
    }
    Ok(())
}

#[test]
fn queued_runs_keep_their_own_batch_sizes() -> Result<()> {
    let (device, s) = &lazy()?;
    let (model, one) = (
        load(device, row_sums(-1).batch_sizes(&[4, 1, 2]))?,
        scale(s, 1.0)?,
    );
    assert_eq!(
        (model.batch_sizes(), model.inputs().len()),
        (&[1, 2, 4][..], 2)
    );
    assert_eq!(model.at_batch_size(2).unwrap().1[0].shape(), [2]);
    let run = |rows| model.run::<Outputs>(s, (counting(s, &[rows, 3])?, &one));
    for (rows, (sums, count)) in [(2, run(2)?), (4, run(4)?), (1, run(1)?)] {
        assert_eq!(sums.to_vec(s)?, [3.0, 12.0, 21.0, 30.0][..rows]);
        assert_eq!(count.to_vec(s)?[0], rows as i64);
    }
    assert_error(run(3), &["i32[3, 3]", "batch sizes [1, 2, 4]"]);
    Ok(())
}

#[test]
fn other_dynamic_shapes_are_refused_and_leave_nothing_loaded() -> Result<()> {
    let device = Device::mock()?;
    assert_error(
        load(&device, row_sums(-1)),
        &["test.om", "`x`", "[-1, 3]", "only a batch"],
    );
    assert_error(
        load(&device, row_sums(1).output::<u8>("boxes", &[-1])),
        &["`boxes`"],
    );
    let aipp = row_sums(1).input::<u8>("ascend_dynamic_aipp_data", &[160]);
    assert_error(load(&device, aipp), &["dynamic AIPP"]);
    assert_error(
        load(&device, row_sums(1).input::<u8>("deep", &[1; 9])),
        &["`deep`"],
    );
    assert_error(
        load(&device, row_sums(i64::MAX)),
        &["larger than any memory"],
    );
    assert_eq!(device.as_mock().unwrap().statistics().memory, 0);
    Ok(())
}

#[test]
fn a_description_that_no_file_could_have_is_refused() -> Result<()> {
    let device = Device::mock()?;
    assert_error(load(&device, row_sums(-2)), &["\"x\"", "[-2, 3]"]);
    assert_error(load(&device, StandIn::new(|_, _| {})), &["no output"]);
    assert_error(
        load(&device, row_sums(-1).batch_sizes(&[0])),
        &["batch sizes [0]"],
    );
    assert_error(
        load(&device, row_sums(1).batch_sizes(&[1])),
        &["no input has -1"],
    );
    Ok(())
}

#[test]
fn tensors_that_do_not_fit_are_refused_before_anything_is_queued() -> Result<()> {
    let (device, s) = &lazy()?;
    let model = load(device, row_sums(2))?;
    let (x, one, other) = (
        counting(s, &[2, 3])?,
        scale(s, 1.0)?,
        Device::mock()?.stream()?,
    );
    let tasks = || device.as_mock().unwrap().statistics().tasks;
    let (before, takes) = (tasks(), "takes (x: i32[2, 3], scale: f32[])");
    assert_error(
        model.run::<Outputs>(s, &x),
        &["are (i32[2, 3])", takes, "models.rs"],
    );
    assert_error(
        model.run::<Outputs>(s, (&one, &x)),
        &["(f32[], i32[2, 3])", takes],
    );
    assert_error(
        model.run::<Outputs>(s, (x.reshape(&[3, 2])?, &one)),
        &["i32[3, 2]", takes],
    );
    assert_error(
        model.run::<Tensor<f32>>(s, (&x, &one)),
        &["taken as (f32)", "rows: i64[2]"],
    );
    assert_error(
        model.run::<(AnyTensor, Tensor<i32>)>(s, (&x, &one)),
        &["(any, i32)"],
    );
    assert_error(
        model.run::<Outputs>(&other, (&x, &one)),
        &["the model belongs to"],
    );
    assert_error(
        model.run::<Outputs>(s, (&x, scale(&other, 1.0)?)),
        &["the tensor belongs to"],
    );
    assert_eq!(tasks(), before);
    Ok(())
}

#[test]
fn a_file_that_is_no_model_is_an_error_that_says_what_it_is() -> Result<()> {
    let (device, folder) = (device(), tempfile::tempdir().unwrap());
    let path = folder.path().join("模型 1.om");
    assert_error(Model::load(&device, &path), &["模型 1.om", "No such file"]);
    assert_error(Model::load(&device, folder.path()), &["not a regular file"]);
    assert_error(Model::load(&device, "a\0.om"), &["nul byte"]);
    for (bytes, why) in [
        (&b""[..], "it is empty"),
        (&[8; 1000], "convert an ONNX"),
        (
            b"version https://git-lfs.github.com/spec/v1\n",
            "git lfs pull",
        ),
        (b"IMOD", "MODEL_DATA_SIZE_INVALID"),
    ] {
        std::fs::write(&path, bytes).unwrap();
        assert_error(Model::load(&device, &path), &["模型 1.om", why]);
        assert_error(Model::from_bytes(&device, bytes), &[why]);
    }
    Ok(())
}

#[test]
fn a_real_file_needs_a_stand_in_which_serves_its_contents_too() -> Result<()> {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), b"IMOD".repeat(100));
    let path = folder.path().join("real.om");
    std::fs::write(&path, &bytes).unwrap();
    let [by_path, by_bytes] = [Device::mock()?, Device::mock()?];
    by_path
        .as_mock()
        .unwrap()
        .register_model(&path, row_sums(1))?;
    assert_error(
        Model::load(&by_bytes, &path),
        &["real.om", "cannot run a real", "register_model"],
    );
    by_bytes
        .as_mock()
        .unwrap()
        .register_model_bytes(&bytes, row_sums(2))?;
    assert_eq!(
        Model::from_bytes(&by_path, &bytes)?.outputs()[0].shape(),
        [1]
    );
    assert_eq!(Model::load(&by_bytes, &path)?.outputs()[0].shape(), [2]);
    let other = [&bytes[..399], b"!"].concat();
    assert_error(Model::from_bytes(&by_path, &other), &["cannot run a real"]);
    Ok(())
}

#[test]
fn a_model_that_is_dropped_while_queued_is_unloaded_after_its_run() -> Result<()> {
    let (device, s) = &lazy()?;
    let mock = device.as_mock().unwrap();
    let model = load(device, row_sums(-1).batch_sizes(&[2]))?;
    let (sums, _): Outputs = model.run(s, (counting(s, &[2, 3])?, scale(s, 1.0)?))?;
    drop(model);
    assert_eq!(sums.to_vec(s)?, [3.0, 12.0]);
    drop(sums);
    device.synchronize().and(device.trim())?;
    assert_eq!(mock.statistics().memory, 0);
    Ok(())
}

#[test]
fn runs_from_several_threads_and_streams_take_turns() -> Result<()> {
    // A seeded mock reports two runs with no order between them, however they happen to fall.
    for builder in [MockBuilder::new(), MockBuilder::new().seed(3)] {
        let device = builder.build()?;
        let model = load(&device, row_sums(-1).batch_sizes(&[1, 2, 3]))?;
        let work = |rows: usize| {
            let s = &device.stream()?;
            let run = |n| {
                let inputs = (counting(s, &[rows, 3])?, scale(s, n as f32)?);
                match n % 5 {
                    0 => model.run_blocking(inputs),
                    _ => model.run(s, inputs),
                }
            };
            for (n, (sums, _)) in (0..20)
                .map(run)
                .collect::<Result<Vec<Outputs>>>()?
                .iter()
                .enumerate()
            {
                assert_eq!(
                    sums.to_vec(s)?,
                    [3, 12, 21].map(|sum| (sum * n) as f32)[..rows]
                );
            }
            s.synchronize()
        };
        std::thread::scope(|scope| {
            let threads = [1, 2, 3].map(|rows| scope.spawn(move || work(rows)));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })?;
        drop(model);
        device.synchronize()?;
    }
    Ok(())
}

#[test]
fn a_fault_poisons_its_own_outputs_and_the_model_runs_on() -> Result<()> {
    let (device, s) = &lazy()?;
    let calls = AtomicUsize::new(0);
    let flaky = StandIn::new(move |_, outputs| match calls.fetch_add(1, Relaxed) {
        0 => outputs[0].values_mut::<f32>()[0] = 7.0,
        _ => outputs[0].values_mut::<u8>()[0] = 7,
    });
    let model = load(device, flaky.input::<f32>("x", &[]).output::<u8>("y", &[]))?;
    let x = scale(s, 1.0)?;
    s.synchronize()?;
    let y: Tensor<u8> = model.run(s, &x)?;
    assert_error(
        s.synchronize(),
        &[
            "507011",
            "test.om",
            "`y` holds u8, and not f32",
            "models.rs",
        ],
    );
    assert!(matches!(y.to_vec(s), Err(Error::Poisoned { .. })));
    device.as_mock().unwrap().plant(Plant::Kernel, 1);
    assert_error(model.run_blocking::<Tensor<u8>>(&x), &["507011", "planted"]);
    assert_eq!(model.run_blocking::<Tensor<u8>>(&x)?.to_vec(s)?, [7]);
    Ok(())
}

#[test]
fn a_stand_in_that_waits_for_its_own_stream_gets_an_error() -> Result<()> {
    let (device, s) = lazy()?;
    let s = Arc::new(s);
    let inner = Mutex::new(Some(s.clone()));
    let waits = StandIn::new(move |_, outputs| {
        let waited = inner.lock().unwrap().take().unwrap().synchronize();
        outputs[0].values_mut::<u8>()[0] = matches!(waited, Err(Error::InCallback)).into();
    });
    let model = load(
        &device,
        waits.input::<f32>("x", &[]).output::<u8>("refused", &[]),
    )?;
    assert_eq!(
        model.run::<Tensor<u8>>(&s, scale(&s, 0.0)?)?.to_vec(&s)?,
        [1]
    );
    Ok(())
}
