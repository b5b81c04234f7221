//! The pipeline view. It exists only on the mock, so these tests make their own.

mod costs;
mod order;
mod output;
mod refusals;

use ascend::pipeline::{Pipeline, Span};
use ascend::prelude::*;

/// The spans of the first track of this pipe.
#[track_caller]
fn spans<'a>(pipeline: &'a Pipeline, pipe: &str) -> &'a [Span] {
    let track = pipeline.tracks().iter().find(|track| track.pipe == pipe);
    &track.expect(pipe).spans
}

/// Block `b` writes `b * turns` elements, one by one.
#[kernel]
fn count(core: VectorCore, out: &mut Global<u32>, turns: usize) {
    for turn in 0..core.block_index() * turns {
        out.set(16 * core.block_index(), turn as u32 + 1);
    }
}

/// The pipeline of a C++ kernel with this body, in a file with this name. `out` has 4,096 floats.
fn cxx(file: &str, body: &str) -> Pipeline {
    use ascend::kernel::{InOut, Module, Source};
    let text = format!(
        "#include \"kernel_operator.h\"\nusing namespace AscendC;\n\
         extern \"C\" __global__ __aicore__ void probe(GM_ADDR data) {{\n\
         GlobalTensor<float> out; out.SetGlobalBuffer((__gm__ float*)data);\n{body}\n}}\n"
    );
    let device = Device::mock().unwrap();
    let module = Module::from_source(&device, &Source::text(file, &text)).unwrap();
    // SAFETY: the mock stops a body that leaves its buffer.
    let kernel: Kernel<(InOut<f32>,)> = unsafe { module.kernel("probe") }.unwrap();
    let stream = device.stream().unwrap();
    let mut out = stream.zeros(4096).unwrap();
    let pipeline = device.pipeline(|| launch!(kernel<<<1, &stream>>>(&mut out)));
    pipeline.unwrap()
}
