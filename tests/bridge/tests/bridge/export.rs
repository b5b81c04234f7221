//! C++ calls composite operators of Rust's. The cases are in `cpp/callers.cc`.

use std::cell::RefCell;
use std::ffi::CStr;

use ascend::prelude::*;
use ascend::{DType, Result, bridge};
use ascend_tests::lazy_device;

use crate::ffi;
use crate::import::{cxxFail, set_first};

ascend::export_operators! {
    // SAFETY: nothing else has these names.
    unsafe extern "C++" {
        fn rustGate<T: AnyFloat = f32 | f16>(x: &Tensor<T>, bias: Option<&Tensor<T>>, scale: f32, out: &mut Tensor<T>) = gate;
        fn rustDo(what: &CStr, dtype: DType, out: &mut Tensor<f32>) = obey;
        fn rustProduct(x: &Tensor<f16>, y: &Tensor<f16>, out: &mut Tensor<f16>) = product;
        fn rustMisdeclared(number: f32) = nothing;
    }
}

thread_local! {
    /// A tensor that `gate` reads besides its arguments.
    static WEIGHT: RefCell<Option<Tensor<f32>>> = const { RefCell::new(None) };
}

#[kernel(elementwise)]
fn square<T: AnyFloat>(x: T) -> T {
    x * x
}

fn gate<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    bias: Option<&Tensor<T>>,
    scale: f32,
    out: &mut Tensor<T>,
) -> Result<()> {
    let (x, mut squares) = (ops::contiguous(on, x)?, Tensor::<T>::zeros(on, x.shape())?);
    launch!(square::<T><<<2, on>>>(&x, &mut squares))?;
    let weight = WEIGHT.with_borrow(Clone::clone);
    let ten = weight.map_or_else(|| on.copy_to_npu(&[10.0], &[]), Ok)?;
    let mut sum = ops::scale(on, &ops::add(on, &squares, &ops::cast(on, &ten)?)?, scale)?;
    if let Some(bias) = bias {
        sum = ops::add(on, &sum, bias)?;
    }
    ops::copy(on, out, &sum)
}

fn product(
    on: &impl Dispatch,
    x: &Tensor<f16>,
    y: &Tensor<f16>,
    out: &mut Tensor<f16>,
) -> Result<()> {
    ops::copy(on, out, &ops::matmul(on, x, y)?)
}

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("dropped");
    }
}

fn obey(on: &impl Dispatch, what: &CStr, dtype: DType, out: &mut Tensor<f32>) -> Result<()> {
    match what.to_bytes() {
        b"replace" => Tensor::zeros(on, &[2, 3]).map(|new| *out = new),
        b"refuse" => ops::neg(on, &Tensor::<u8>::zeros(on, &[1])?).map(drop),
        b"throw in one" => cxxFail(on, c"exception", c"", 0, out),
        b"throw in two" => cxxFail(on, c"", c"exception", 64, out),
        b"panic in two" => {
            // The plan is the last to hold it, and phase two drops the plan.
            let (stream, address) = (on.device().stream()?, std::ptr::without_provenance_mut(32));
            // SAFETY: it has no elements.
            let empty = unsafe { DeviceBuffer::<f32>::adopt(&stream, address, 0, PanicsOnDrop) }?;
            ops::neg(on, &Tensor::from_buffer(empty, &[0])?).map(drop)
        }
        b"fault" => launch!(set_first<<<1, on>>>(-1.0, out)),
        b"upload" => ops::copy(on, out, &on.copy_to_npu(&[7.0], &[])?),
        _ => panic!("no {dtype} today"),
    }
}

fn nothing(_: &impl Dispatch, _: f32) -> Result<()> {
    Ok(())
}

fn run(device: &Device, case: &str) -> Result<()> {
    bridge::with_device(device, || ffi::run_case(case))?.unwrap();
    device.synchronize()
}

macro_rules! cases {
    ($($test:ident: $case:ident,)*) => {$(
        #[test]
        fn $test() -> Result<()> {
            run(&lazy_device(), stringify!($case))
        }
    )*};
}

cases! {
    phase_one_queues_nothing_and_phase_two_computes: plain,
    strided_broadcast_and_empty_views_work: views,
    the_tensors_choose_the_element_type: types,
    a_bad_tensor_gets_an_error_that_names_the_cause: bad_tensors,
    so_does_a_null_stale_or_foreign_handle: bad_handles,
    so_does_a_bad_workspace: bad_workspaces,
    panics_and_errors_of_both_phases_arrive_as_codes_with_their_text: failures,
    a_fault_is_left_for_the_callers_synchronise: fault,
    no_phase_waits_for_the_stream_and_host_data_outlives_the_call: held_up,
    phase_two_can_be_captured_by_the_caller: captured,
}

#[test]
fn a_cxx_program_needs_no_setting_up_by_rust() {
    let program = std::thread::spawn(|| ffi::run_case("program"));
    program.join().unwrap().unwrap();
}

#[test]
fn a_weight_is_waited_for_and_is_let_go_whether_or_not_phase_two_runs() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    for case in ["plain", "abandoned", "bad_workspaces"] {
        WEIGHT.set(Some(ops::full(&stream, 10.0, &[])?));
        run(&device, case)?;
        WEIGHT.take().unwrap().view_mut()?;
        assert_eq!(device.pool_statistics().live, 0);
    }
    Ok(())
}
