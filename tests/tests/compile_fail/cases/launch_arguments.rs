use ascend::prelude::*;

#[kernel(elementwise)]
fn scale(#[scalar] by: f32, x: f32) -> f32 {
    by * x
}

type Floats = DeviceBuffer<f32>;

fn count(stream: &Stream, x: Floats, mut out: Floats) {
    let _ = launch!(scale<<<1, stream>>>(2.0, &x, &mut out, 7));
}

fn scalar_type(stream: &Stream, x: Floats, mut out: Floats) {
    let _ = launch!(scale<<<1, stream>>>(true, &x, &mut out));
}

fn element_type(stream: &Stream, x: DeviceBuffer<i32>, mut out: Floats) {
    let _ = launch!(scale<<<1, stream>>>(2.0, &x, &mut out));
}

fn mutability(stream: &Stream, x: Floats, out: Floats) {
    let _ = launch!(scale<<<1, stream>>>(2.0, &x, &out));
}

fn both_input_and_output(stream: &Stream, mut x: Floats) {
    let _ = launch!(scale<<<1, stream>>>(2.0, &x, &mut x));
}

fn no_stream(x: Floats, mut out: Floats) {
    let _ = launch!(scale<<<1>>>(2.0, &x, &mut out));
}

fn main() {}
