//! The book's examples that need CANN.

use std::path::Path;
use std::process::Command;

use super::on_machine;

// ANCHOR: bundle
use std::error::Error;

use ascend::{Bundle, prelude::*};

#[kernel(elementwise)]
fn double(x: f32) -> f32 {
    x * 2.0
}

fn make_bundle() -> Result<(), Box<dyn Error>> {
    let mut bundle = Bundle::new();
    bundle.add(double, &["Ascend910B1", "Ascend910B4"])?;
    Ok(std::fs::write("kernels.bundle", bundle.to_bytes())?)
}
// ANCHOR_END: bundle

// ANCHOR: module
use ascend::kernel::{CoreKind, In, Module, Out};

fn run_relu(device: &Device, values: &[f32]) -> Result<Vec<f32>, Box<dyn Error>> {
    // SAFETY: our own build made this file.
    let module = unsafe { Module::load(device, &std::fs::read("relu.o")?, CoreKind::Vector) }?;
    // SAFETY: it is `relu(GM_ADDR x, GM_ADDR y, uint32_t len)`, and `len` will be the buffers' length.
    let relu = unsafe { module.kernel::<(In<f32>, Out<f32>, u32)>("relu") }?;

    let stream = device.stream()?;
    let (x, mut y) = (stream.upload(values)?, stream.zeros(values.len())?);
    launch!(relu<<<1, &stream>>>(&x, &mut y, values.len().try_into()?))?;
    Ok(stream.download(&y)?)
}
// ANCHOR_END: module

fn in_own_folder(libraries: &Path, command: &mut Command) {
    command.current_dir(libraries);
}

#[test]
fn the_bundle_can_be_embedded_and_its_kernel_launched() {
    on_machine(in_own_folder, || {
        make_bundle().unwrap();
        Bundle::embed(std::fs::read("kernels.bundle").unwrap().leak())?;
        let stream = Device::new(0)?.stream()?;
        let mut y = stream.zeros(1)?;
        launch!(double<<<1, &stream>>>(&stream.upload(&[4.0])?, &mut y))?;
        assert_eq!(stream.download(&y)?, [8.0]);
        Ok(())
    });
}

#[test]
fn the_module_runs_a_binary_from_a_file() {
    const SOURCE: &str = r#"#include "kernel_operator.h"
        extern "C" __global__ __aicore__ void relu(GM_ADDR x, GM_ADDR y, uint32_t len) {
            for (uint32_t at = 0; at < len; ++at) {
                float value = reinterpret_cast<float*>(x)[at];
                reinterpret_cast<float*>(y)[at] = value < 0.0f ? 0.0f : value;
            }
        }"#;
    on_machine(in_own_folder, || {
        let binary = ascend_sys::mock::compile("relu", SOURCE).unwrap();
        std::fs::write("relu.o", binary).unwrap();
        let results = run_relu(&Device::new(0)?, &[-1.0, 2.0]).unwrap();
        assert_eq!(results, [0.0, 2.0]);
        Ok(())
    });
}
