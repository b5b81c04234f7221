use ascend::kernel::{Module, Source};
use ascend::prelude::*;

fn unmarked(x: f32) -> f32 {
    x
}

#[kernel(elementwise)]
fn doubles(x: f64) -> f64 {
    x
}

#[kernel(elementwise)]
fn semicolon(x: f32) -> f32 {
    x * x;
}

#[kernel(elementwise)]
fn tangent(x: f32) -> f32 {
    x.tan()
}

#[kernel]
fn indexes(core: VectorCore, x: &Global<f32>) {
    let mut local = core.pipe().buffer::<f32>(8);
    local[0] = x[0];
}

fn launches(stream: &Stream, x: DeviceBuffer<f32>, mut y: DeviceBuffer<f32>) {
    let _ = launch!(unmarked<<<1, stream>>>(&x, &mut y));
    let _ = launch!(indexes<<<1, 256, 0, stream>>>(&x));
    let _ = launch!(indexes<<<1, stream>>>(&2.0));
}

fn launches_a_refused_kernel(stream: &Stream, x: DeviceBuffer<f32>, mut y: DeviceBuffer<f32>) {
    let _ = launch!(tangent<<<1, stream>>>(&x, &mut y));
}

fn memory(stream: &Stream, x: DeviceBuffer<f32>) -> ascend::Result<f32> {
    stream.zeros::<bool>(1)?;
    stream.memcpy(&mut x.slice(..1)?, &[1.0f32])?;
    Ok(x[0])
}

fn borrowed_input(device: &Device, x: &Tensor<f32>) {
    let _ = device.capture(x, |_, _| Ok(()));
}

fn signature(device: &Device, source: &Source) -> ascend::Result<()> {
    let module = Module::from_source(device, source)?;
    unsafe { module.kernel::<(&Global<f32>,)>("f") }.map(drop)
}

fn no_signature(module: &Module, stream: &Stream, x: DeviceBuffer<f32>) -> ascend::Result<()> {
    let scale = unsafe { module.kernel("scale") }?;
    launch!(scale<<<1, stream>>>(&x, 2.0))
}

fn main() {}
