//! A newcomer's mistakes, and whether each message leads to the answer.

use ascend::Result;
use ascend::kernel::{Module, Source};
use ascend::prelude::*;
use ascend_tests::{assert_error, device};

#[test]
fn data_that_does_not_fill_its_shape_names_the_call_that_was_made() -> Result<()> {
    let refused = Tensor::from_slice(&device().stream()?, &[0; 6], &[2, 2]);
    assert_error(refused, &["Tensor::from_slice at", "advice.rs", "has 6"]);
    Ok(())
}

#[test]
fn a_printed_stand_in_says_what_it_is_and_names_no_line_of_the_sdk() -> Result<()> {
    let (device, mut text) = (device(), String::new());
    let x = Tensor::<f32>::zeros(&device.stream()?, &[2])?;
    Executor::plan(&device, &x, |_, x| {
        text = x.to_string();
        Ok(())
    })?;
    assert!(text.contains("stand-in") && !text.contains(".rs"), "{text}");
    Ok(())
}

#[test]
fn a_plan_that_updates_a_tensor_from_outside_is_told_to_take_it_as_an_argument() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    let x = Tensor::<f32>::zeros(&stream, &[2])?;
    let mut state = Tensor::zeros(&stream, &[2])?;
    let plan = Executor::plan(&device, &x, |on, x| {
        let sum = ops::add(on, x, &state)?;
        ops::copy(on, &mut state, &sum)
    });
    assert_error(plan, &["pass it as an argument or an input"]);
    Ok(())
}

#[test]
fn a_copy_between_separate_mocks_says_how_to_make_them_together() -> Result<()> {
    let x = Device::mock()?.stream()?.upload(&[1])?;
    assert_error(Device::mock()?.stream()?.upload(&x), &["build_many"]);
    Ok(())
}

#[test]
fn a_misspelt_name_in_cxx_is_not_buried_under_warnings_about_our_headers() -> Result<()> {
    let text = "#include \"kernel_operator.h\"\n__global__ __aicore__ void typo() { Mulz(); }";
    let module = Module::from_source(&Device::mock()?, &Source::text("typo.cpp", text))?;
    // SAFETY: it has no parameters, and does not compile.
    let log = unsafe { module.kernel::<()>("typo") }
        .unwrap_err()
        .to_string();
    assert!(log.contains("typo.cpp:2") && log.contains("Mulz"), "{log}");
    assert!(!log.contains("warning"), "{log}");
    Ok(())
}
