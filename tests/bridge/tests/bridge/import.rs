//! Rust calls operators that are written in C++.

use std::ffi::CStr;

use ascend::kernel::{InOut, Module, Source};
use ascend::ops::Scalar;
use ascend::prelude::*;
use ascend::{DType, Error, Result};
use ascend_tests::{assert_error, device, lazy_device};

use crate::ffi;

ascend::operators! {
    // SAFETY: the tests give each the shapes that it needs.
    unsafe extern "C++" {
        fn cxxAdd<T: Element>(x: &Tensor<T>, y: &Tensor<T>, alpha: Scalar<T>, out: &mut Tensor<T>);
        fn cxxSquare(x: &Tensor<f32>, out: &mut Tensor<f32>);
        fn cxxLook(
            x: &Tensor<i32>, absent: Option<&Tensor<i32>>, list: &[i64], dtype: DType, text: &CStr,
            flag: bool, tiny: i8, small: i32, large: i64, single: f32, twice: f64,
        ) in ChannelsFirst;
        pub(crate) fn cxxFail<T: Element>(first: &CStr, second: &CStr, bytes: u64, out: &mut Tensor<T>);
        fn cxxLaunch(kernel: &Kernel<(f32, InOut<f32>)>, by: f32, waits: bool, out: &mut Tensor<f32>);
        fn cxxLaunchBare(kernel: &Kernel<(i8, InOut<f32>, f32)>, out: &mut Tensor<f32>);
        fn cxxEight(value: f32, out: &mut Tensor<f32>);
        fn cxxMisdeclared(number: f32);
        fn cxxNested(x: &Tensor<f32>, out: &mut Tensor<f32>);
    }
}

/// `x² + 2x`, with two steps in C++.
fn polynomial(on: &impl Dispatch, x: &Tensor<f32>) -> Result<Tensor<f32>> {
    let (mut square, mut out) = (Tensor::zeros(on, x.shape())?, Tensor::zeros(on, x.shape())?);
    cxxSquare(on, x, &mut square)?;
    cxxAdd(on, &square, x, Scalar(2.0), &mut out)?;
    Ok(out)
}

#[kernel]
pub(crate) fn set_first(_core: VectorCore, value: f32, out: &mut Global<f32>) {
    assert!(value >= 0.0);
    out.set(0, value);
}

#[test]
fn an_operator_is_ordered_between_the_work_of_other_streams() -> Result<()> {
    let device = lazy_device();
    let (first, second) = (device.stream()?, device.stream()?);
    let (mut x, mut out) = (ops::full(&first, 3.0, &[2])?, Tensor::zeros(&first, &[2])?);
    cxxSquare(&second, &x, &mut out)?;
    ops::fill(&first, &mut x, 0.0)?;
    assert_eq!(x.to_vec(&first)?, [0.0; 2]);
    assert_eq!(out.to_vec(&first)?, [9.0; 2]);
    Ok(())
}

#[test]
fn it_is_a_step_of_a_composite_at_once_in_a_plan_and_in_a_graph() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    let x = Tensor::from_slice(&stream, &[1.0, 2.0], &[2])?;
    let y = polynomial(&stream, &x)?;
    assert_eq!(y.to_vec(&stream)?, [3.0, 8.0]);

    let plan = Executor::plan(&device, &x, polynomial)?;
    assert_eq!(plan.run(&stream, &y)?.to_vec(&stream)?, [15.0, 80.0]);

    let mut graph = device.capture(x, |on, x| polynomial(on, x))?;
    assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [3.0, 8.0]);
    stream.memcpy(graph.inputs_mut(), &[4.0, 5.0])?;
    assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [24.0, 35.0]);
    assert_eq!(ffi::live_executors(), 0);
    Ok(())
}

#[test]
fn it_sees_its_tensors_and_each_kind_of_argument() -> Result<()> {
    let on = &lazy_device().stream()?;
    let x = Tensor::from_slice(on, &[1, 2, 3, 4, 5, 6], &[2, 3])?;
    let view = x.narrow(1, 1..)?.transpose(0, 1)?;
    cxxLook(
        on,
        &view,
        None,
        &[1],
        DType::Bf16,
        c"text",
        true,
        -8,
        -32,
        -1 << 40,
        0.5,
        0.25,
    )?;
    assert_eq!(
        ffi::last_seen(),
        "2/1 2/3 3 35 0 11 27 text 1 -8 -32 -1099511627776 0.5 0.25 from 2"
    );
    Ok(())
}

#[test]
fn exceptions_and_codes_of_both_phases_arrive_as_errors_with_their_text() -> Result<()> {
    let device = lazy_device();
    let (on, reader) = (&device.stream()?, &device.stream()?);
    for (how, text) in [
        (c"exception", "threw an exception: no luck \u{fffd}"),
        (c"number", "no std::exception"),
        (c"error", "(561002): no tiling fits"),
        (c"cann", "an output pointer is null"),
        (c"status", "error 4242: no details"),
    ] {
        let mut out = Tensor::<u8>::zeros(reader, &[2])?;
        assert_error(
            cxxFail(on, how, c"", 0, &mut out),
            &["cxxFailGetWorkspaceSize ", text],
        );
        assert_eq!(out.to_vec(reader)?, [0; 2]);
        assert_error(cxxFail(on, c"", how, 0, &mut out), &["cxxFail ", text]);
        assert_eq!(out.to_vec(reader)?, [1; 2], "what was queued is tracked");
    }
    assert_eq!(ffi::live_executors(), 0);
    Ok(())
}

#[test]
fn an_executor_that_never_reaches_phase_two_is_freed() -> Result<()> {
    let on = &device().stream()?;
    let refused = cxxFail(on, c"", c"", u64::MAX, &mut Tensor::<u8>::zeros(on, &[2])?);
    assert!(matches!(refused, Err(Error::OutOfMemory { .. })));
    assert_eq!(ffi::live_executors(), 0);
    Ok(())
}

#[test]
fn a_declaration_that_does_not_fit_is_refused_before_the_call() -> Result<()> {
    let refused = cxxMisdeclared(&device().stream()?, 1.0);
    assert_error(
        refused,
        &["(double, uint64_t*", "(float, uint64_t*", file!()],
    );
    Ok(())
}

#[test]
fn it_launches_a_kernel_that_it_is_given_and_one_that_it_compiles() -> Result<()> {
    let on = &lazy_device().stream()?;
    let mut out = Tensor::zeros(on, &[8])?;
    cxxEight(on, 2.5, &mut out)?;
    assert_eq!(out.to_vec(on)?, [2.5; 8]);
    cxxLaunch(on, &set_first(), 4.0, false, &mut out)?;
    assert_eq!(out.to_vec(on)?[..2], [4.0, 0.0]);
    Ok(())
}

#[test]
fn a_modules_kernel_that_it_is_given_stays_loaded_for_its_plan_and_its_work() -> Result<()> {
    const SOURCE: &str = r#"
        extern "C" __global__ __aicore__ void sum(int8_t a, __gm__ float* out, float b) {
            AscendC::GlobalTensor<float> global;
            global.SetGlobalBuffer(out, 1);
            global.SetValue(0, a + b);
            AscendC::DataCacheCleanAndInvalid<float, AscendC::CacheLine::SINGLE_CACHE_LINE>(global);
        }"#;
    let device = lazy_device();
    let stream = device.stream()?;
    let mut out = Tensor::zeros(&stream, &[1])?;
    let plan = Executor::plan(&device, &mut out, |on, out| {
        let module = Module::from_source(&device, &Source::text("sum.cpp", SOURCE))?;
        // SAFETY: it writes one element.
        cxxLaunchBare(on, &unsafe { module.kernel("sum") }?, out)
    })?;
    plan.run(&stream, &mut out)?;
    drop(plan);
    assert_eq!(out.to_vec(&stream)?, [-2.5]);
    Ok(())
}

#[test]
fn a_fault_of_its_kernel_names_the_call_even_if_it_waits_and_ignores_the_code() -> Result<()> {
    let on = &Device::mock()?.stream()?;
    for waits in [false, true] {
        let mut out = Tensor::zeros(on, &[8])?;
        let (queued, line) = (cxxLaunch(on, &set_first(), -1.0, waits, &mut out), line!());
        assert_eq!(queued.is_err(), waits);
        let parts = ["device fault", "set_first", &format!("import.rs:{line}")];
        assert_error(out.to_vec(on), &parts);
        assert!(matches!(out.to_vec(on), Err(Error::Poisoned { .. })));
        drop(on.synchronize());
    }
    Ok(())
}

#[test]
fn it_calls_back_into_rust_however_many_uploads_its_stream_has_queued() -> Result<()> {
    for uploads in 0..12 {
        let device = lazy_device();
        let on = &device.stream()?;
        let (x, mut out) = (ops::full(on, 2.0, &[1])?, Tensor::zeros(on, &[1])?);
        for _ in 0..uploads {
            HostTensor::scalar(&device, 1.0f32)?.copy_to_npu(on)?;
        }
        cxxNested(on, &x, &mut out)?;
        assert_eq!(out.to_vec(on)?, [14.0]);
    }
    Ok(())
}

#[test]
fn what_it_has_rust_queue_in_a_graph_lives_as_long_as_the_graph() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    let mut graph = device.capture(ops::full(&stream, 2.0, &[1])?, |on, x| {
        let mut out = Tensor::zeros(on, &[1])?;
        cxxNested(on, x, &mut out).map(|()| out)
    })?;
    // This would take the place of its host data.
    HostTensor::scalar(&device, 1.0f32)?;
    assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [14.0]);
    drop(graph);
    assert_eq!(device.pool_statistics().live, 0);
    Ok(())
}
