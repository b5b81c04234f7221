//! Runs the example kernels on an NPU or on the mock, and compares each with an `f64` reference.

use ascend::prelude::*;
use ascend_examples::{attention, int8_matmul, lora, matmul, normalize, rms_norm, softmax, sum};

fn main() -> ascend::Result<()> {
    let device = Device::new(0)?;
    let (stream, blocks) = (&device.stream()?, device.vector_cores());
    println!("greatest relative errors on the {device}, with {blocks} blocks");
    for (what, error) in [
        (
            "softmax, f32, 333 x 777",
            softmax::run(stream, blocks, [333, 777])?.error,
        ),
        (
            "RMS norm, f16, 100 x 4096",
            rms_norm::run::<f16>(stream, blocks, [100, 4096])?.error,
        ),
        (
            "sum of squares, f32, 1,000,003",
            sum::run(stream, blocks, 1_000_003)?.error,
        ),
        (
            "unit vector, f32, 1,000,003",
            normalize::run(
                stream,
                blocks.min(normalize::normalize().max_blocks(&device)),
                1_000_003,
            )?
            .error,
        ),
        (
            "attention, f16, 4 x 300 x 64",
            attention::run(
                stream,
                device.cube_cores(),
                attention::Sizes {
                    heads: 4,
                    queries: 300,
                    keys: 300,
                    width: 64,
                },
            )?
            .error,
        ),
        (
            "LoRA, f16, 64 x 5000, rank 16",
            lora::run::<f16>(stream, blocks, [64, 5000, 16])?.error,
        ),
        (
            "linear, f16, 333 x 777 x 500",
            matmul::run::<f16>(stream, device.cube_cores(), [333, 777, 500])?.error,
        ),
        (
            "int8 matmul, 333 x 777 x 500",
            int8_matmul::run(stream, device.cube_cores(), [333, 777, 500])?.error,
        ),
    ] {
        println!("{what:32} {error:.1e}");
    }
    Ok(())
}
