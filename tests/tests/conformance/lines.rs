//! An error that a call causes at once names the line of that call, and none of the SDK's.

use ascend::files::{SafeTensors, load_npy, save_npy, save_safetensors, save_shards};
use ascend::kernel::{InOut, Module, Source};
use ascend::mock::{Chip, StandIn};
use ascend::prelude::*;
use ascend::{Bundle, Condition, MockBuilder, Model, Result, Rows};
use ascend::{Communicator, Reduction, RootInfo};
use ascend_tests::{assert_error, device, lazy_device, stream_on};
use futures_lite::future::block_on;

const MIB: usize = 1 << 20;

/// Asserts that a result is an error with `part`, which names the line of this assertion.
#[track_caller]
fn here<T>(part: &str, result: Result<T>) {
    let at = std::panic::Location::caller();
    let text = result.map(drop).expect_err(part).to_string();
    let line = format!("{}:{}:", at.file(), at.line());
    assert!(text.contains(part) && text.contains(&line), "{text}");
    assert!(!text.contains("ascend/src"), "{text}");
    assert!(text.matches("called at").count() <= 1, "{text}");
}

#[kernel(elementwise)]
fn double(x: f32) -> f32 {
    x * 2.0
}

#[kernel]
fn broken(_core: VectorCore, out: &mut Global<f32>) {
    assert!(out.len() > 100);
}

#[kernel]
fn wide(_core: VectorCore, _values: [u64; 65]) {}

#[kernel(aicpu)]
fn on_cpu(_value: u32) {}

#[kernel]
fn together(_core: VectorCore, _team: ascend::kernel::Team, _x: &Global<f32>) {}

fn rows(count: usize) -> Rows {
    Rows {
        count,
        len: 2,
        target_stride: 2,
        source_stride: 2,
    }
}

/// A model that takes four numbers and gives `len`.
fn model(device: &Device, len: usize) -> Result<Model> {
    let stand_in = StandIn::new(|_, _| {}).input::<f32>("x", &[4]);
    let stand_in = stand_in.output::<u8>("y", &[len as i64]);
    (device.as_mock().unwrap()).register_model_bytes(b"model", stand_in)?;
    Model::from_bytes(device, b"model")
}

#[test]
fn a_range_outside_its_buffer() -> Result<()> {
    let (mut x, part) = (device().stream()?.zeros::<u8>(3)?, "does not lie in");
    here(part, x.slice(..4));
    here(part, x.slice_mut(..4));
    here(part, x.split_at_mut(4));
    here(part, x.slice(..)?.slice(..4));
    here(part, x.slice_mut(..)?.slice(..4));
    here(part, x.slice_mut(..)?.slice_mut(..4));
    here(part, x.slice_mut(..)?.split_at_mut(4));
    here("cannot be viewed", x.slice(..)?.cast::<u16>());
    here("cannot be viewed", x.slice_mut(..)?.cast::<u16>());
    Ok(())
}

#[test]
fn a_copy_whose_sides_do_not_fit() -> Result<()> {
    let s = &device().stream()?;
    let mut x = s.zeros::<i32>(2)?;
    here("3 elements into 2", s.memcpy(&mut x, &[0; 3]));
    here("2 elements into 3", s.device().memcpy(&mut [0; 3], &x));
    here("do not fit", s.memcpy_2d(&mut x, &[0; 4], rows(2)));
    here("needs a side", s.memcpy_2d(&mut [0; 2], &[0; 2], rows(1)));
    Ok(())
}

#[test]
fn a_launch_that_is_refused() -> Result<()> {
    let (s, old) = (&device().stream()?, &stream_on(Chip::ASCEND_910A));
    let (x, mut y) = (s.zeros(2)?, s.zeros(3)?);
    here("number of blocks", launch!(double<<<0, s>>>(&x, &mut y)));
    here("one length", launch!(double<<<1, s>>>(&x, &mut y)));
    here("512 bytes", launch!(wide<<<1, s>>>([0; 65])));
    here("as 1 block", launch!(on_cpu<<<2, s>>>(0)));
    here("no AI CPU", launch!(on_cpu<<<1, old>>>(0)));
    here("run at once", launch!(together<<<999, s>>>(&x)));
    let translating = MockBuilder::new().chip(Chip::ASCEND_910A).ascend_c();
    let translating = &translating.build()?.stream()?;
    here("no AI CPU", launch!(on_cpu<<<1, translating>>>(0)));

    let x = Tensor::<f32>::zeros(s, &[2])?;
    let d = s.device();
    let plan = Executor::plan(d, &x, |_, x| launch!(together<<<1, s>>>(x)));
    assert_error(plan, &["stand-in", &format!("lines.rs:{}:", line!() - 1)]);
    let plan = Executor::plan(d, &x, |on, x| launch!(together<<<999, on>>>(x)));
    let line = format!("lines.rs:{}:", line!() - 1);
    assert_error(plan?.run(s, &x), &["run at once", &line]);
    Ok(())
}

#[test]
fn a_kernel_of_a_module_in_the_wrong_place() -> Result<()> {
    let text = "#include \"kernel_operator.h\"\n__global__ __vector__ void idle(GM_ADDR x) {}";
    let module = Module::from_source(&Device::mock()?, &Source::text("idle.asc", text))?;
    // SAFETY: it does nothing.
    let idle: Kernel<(InOut<f32>,)> = unsafe { module.kernel("idle") }?;
    let s = &Device::mock()?.stream()?;
    let mut x = s.zeros(1)?;
    here("another device's", launch!(idle<<<1, s>>>(&mut x)));
    here("a bundle holds only", Bundle::new().add(idle, &[]));
    Ok(())
}

#[test]
fn something_of_another_device() -> Result<()> {
    let (ours, theirs, part) = (Device::mock()?, Device::mock()?, "belongs to");
    let (s, t) = (&ours.stream()?, &theirs.stream()?);
    let (mut x, mut y) = (t.zeros::<f32>(4)?, s.zeros(4)?);
    here(part, launch!(double<<<1, s>>>(&x, &mut y)));
    here(part, launch!(together<<<1, s>>>(&x)));
    here(part, s.memcpy(&mut y, &x));
    here(part, ours.memcpy(&mut y, &x));
    here(part, s.memcpy_2d(&mut y, &x, rows(1)));
    here(part, s.upload(&x));
    here(part, s.download(&x));
    here(part, block_on(s.download_async(&x)));
    here(part, s.fill(&mut x, 1.0));
    here(part, s.signal(&theirs.notify()?));
    here(part, s.wait_notify(&theirs.notify()?));
    here(part, s.write_value(&theirs.value(0)?, 1));
    here(part, s.wait_value(&theirs.value(0)?, Condition::Equal(0)));
    let comm = &Communicator::all(std::slice::from_ref(&ours))?[0];
    here(part, comm.barrier(t));
    here(part, comm.all_reduce(s, &mut x, Reduction::Sum));

    let (x, y) = (Tensor::from_buffer(x, &[4])?, Tensor::from_buffer(y, &[4])?);
    here(part, ops::exp(s, &x));
    here(part, x.to_vec(s));
    here(part, Executor::plan(&ours, &y, |on, _| ops::exp(on, &x)));
    let plan = Executor::plan(&ours, &y, ops::exp)?;
    here(part, plan.run(t, &y));
    here(part, plan.run(s, &x));
    here(part, plan.run_with_workspace(s, &y, &mut t.zeros(MIB)?));
    here(part, ours.capture(x.clone(), |_, _| Ok(())));
    let mut graph = ours.capture((), |on, ()| ops::exp(on, &y))?;
    here(part, graph.replay(t));
    here(part, graph.update(t, ()));
    here(part, model(&ours, 1)?.run::<Tensor<u8>>(t, &y));
    here(part, model(&ours, 1)?.run_blocking::<Tensor<u8>>(&x));
    Ok(())
}

#[test]
fn a_buffer_that_a_fault_has_spoiled() -> Result<()> {
    let (device, part) = (lazy_device(), "may have spoiled");
    let s = &device.stream()?;
    let (mut x, mut y, mut pinned) = (s.zeros(4)?, s.zeros(4)?, device.pinned(4)?);
    launch!(broken<<<1, s>>>(&mut x))?;
    s.memcpy(&mut pinned, &x)?;
    s.synchronize().unwrap_err();
    here(part, launch!(double<<<1, s>>>(&x, &mut y)));
    here(part, s.memcpy(&mut y, &x));
    here(part, device.memcpy(&mut y, &x));
    here(part, s.memcpy_2d(&mut [0.0; 4], &x, rows(1)));
    here(part, s.download(&x));
    here(part, block_on(s.download_async(&x)));
    here(part, pinned.read());
    here(part, pinned.write());

    let x = Tensor::from_buffer(x, &[4])?;
    here(part, ops::exp(s, &x));
    here(part, x.to_vec(s));
    let mut graph = device.capture((), |on, ()| ops::exp(on, &x))?;
    here(part, graph.replay(s));
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join("x.safetensors.index.json");
    let named = [("x", x.clone().into())];
    here(part, save_npy(s, folder.path().join("x"), &x));
    here(part, save_safetensors(s, folder.path().join("x"), &named));
    here(part, save_shards(s, index, &named, MIB));
    let shown = x.to_string();
    assert!(
        shown.contains(part) && !shown.contains("ascend/src"),
        "{shown}"
    );
    Ok(())
}

#[test]
fn a_spoiled_buffer_in_an_exchange() -> Result<()> {
    let s = &Device::mock()?.stream()?;
    let mut x = s.zeros(4)?;
    launch!(broken<<<1, s>>>(&mut x))?;
    s.synchronize().unwrap_err();
    let comm = &Communicator::all(std::slice::from_ref(s.device()))?[0];
    here("spoiled", comm.all_reduce(s, &mut x, Reduction::Sum));
    Ok(())
}

#[test]
fn memory_that_runs_out() -> Result<()> {
    let d = &MockBuilder::new().memory(8 << 20).build()?;
    let (s, part, host) = (&d.stream()?, "out of device", vec![0u8; 9 * MIB]);
    here(part, s.zeros::<u8>(9 * MIB));
    here(part, s.upload(&host));
    here("out of pinned", d.pinned::<u64>(usize::MAX));
    here(part, Tensor::<u8>::zeros(s, &[9 * MIB]));
    here(part, Tensor::from_slice(s, &host, &[9 * MIB]));
    here(part, s.copy_to_npu_sync(&host, &[9 * MIB]));
    let x = Tensor::<f32>::zeros(s, &[4])?;
    let large = x.broadcast(&[MIB, 4])?;
    here(part, ops::exp(s, &large));
    here(part, Executor::plan(d, &large, ops::exp)?.run(s, &large));
    let twice = |on: &Executor, x: &Tensor<f32>| ops::exp(on, &ops::exp(on, x)?).map(drop);
    here(part, Executor::plan(d, &large, twice)?.run(s, &large));
    here(part, d.capture((), |on, ()| ops::exp(on, &large)));
    here(part, model(d, 9 * MIB)?.run::<Tensor<u8>>(s, &x));

    // The error of a file has its path, and no line.
    let (folder, roomy) = (tempfile::tempdir().unwrap(), &Device::mock()?.stream()?);
    let path = folder.path().join("large");
    let large = Tensor::<u8>::zeros(roomy, &[9 * MIB])?;
    save_npy(roomy, &path, &large)?;
    let npy = load_npy(s, &path).unwrap_err();
    save_safetensors(roomy, &path, &[("x", large.into())])?;
    let stored = SafeTensors::open(&path)?.get("x")?.load(s).unwrap_err();
    for text in [npy, stored].map(|error| error.to_string()) {
        assert!(text.contains(part) && !text.contains(".rs"), "{text}");
    }
    Ok(())
}

#[test]
fn an_argument_that_breaks_another_rule() -> Result<()> {
    let d = &Device::mock()?;
    let (s, mock, empty) = (&d.stream()?, d.as_mock().unwrap(), || {
        StandIn::new(|_, _| {})
    });
    here("no device", Device::new(Device::count()?));
    here("priority", d.stream_with_priority(8));
    here("record_timed", s.record()?.elapsed_since(&s.record()?));
    here("never", s.wait_value(&d.value(0)?, Condition::AnySet(0)));
    here("a group needs", Communicator::all(&[]));
    here("no rank 1", Communicator::join(d, &RootInfo::new(d)?, 1, 1));
    here("no root info", RootInfo::from_bytes(&[]));
    here("no output", mock.register_model("x.om", empty()));
    here("no output", mock.register_model_bytes(&[1], empty()));
    here("it is empty", Model::from_bytes(d, &[]));
    here("cannot show", d.pipeline(|| Ok(())));
    here("cannot show", d.pipeline_of_block(1, || Ok(())));
    here("build_graph", d.capture((), |_, ()| Ok(()))?.aborter());
    Ok(())
}
