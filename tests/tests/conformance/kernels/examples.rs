//! The kernels of `examples`, against their `f64` references.

use ascend::prelude::*;
use ascend::{MockBuilder, Result};
use ascend_examples::{
    Outcome, attention, int8_matmul, lora, matmul, mistakes, normalize, rms_norm, softmax, sum,
};
use ascend_tests::{assert_error, both_ways, device};

const BLOCKS: [usize; 3] = [1, 7, 48];

/// Runs each shape with each number of blocks, both ways.
fn check<T: Element, S: Copy + std::fmt::Debug>(
    run: fn(&Stream, usize, S) -> Result<Outcome<T>>,
    shapes: &[S],
    tolerance: f64,
) {
    both_ways(|stream| {
        let mut all = Vec::new();
        for (&shape, blocks) in shapes
            .iter()
            .flat_map(|shape| BLOCKS.map(|blocks| (shape, blocks)))
        {
            let Outcome { results, error } = run(stream, blocks, shape)?;
            assert!(
                error <= tolerance,
                "{error} for {shape:?} in {blocks} blocks"
            );
            all.extend(results);
        }
        Ok(all)
    });
}

#[test]
fn softmax_matches_its_reference() {
    check(
        softmax::run,
        &[[1, 1], [50, 7], [53, 777], [3, 11_500]],
        2e-6,
    );
}

#[test]
fn rms_norm_matches_its_reference_in_each_float() {
    let shapes = [[1, 1], [50, 7], [53, 777], [3, 5001]];
    check(rms_norm::run::<f32>, &shapes, 1e-6);
    check(rms_norm::run::<f16>, &shapes, 1.01 / 2048.0);
    check(rms_norm::run::<bf16>, &shapes, 1.01 / 256.0);
}

#[test]
fn lora_matches_its_reference() {
    let shapes = [[1, 1, 1], [50, 77, 5], [6, 4099, 3]];
    check(lora::run::<f16>, &shapes, 2e-6);
    check(lora::run::<bf16>, &shapes, 2e-6);
}

/// One row, one column, ragged fractals, and more than a tile each way.
const PRODUCTS: [[usize; 3]; 5] = [
    [1, 1, 1],
    [1, 300, 70],
    [17, 1, 33],
    [50, 41, 1700],
    [261, 135, 200],
];

#[test]
fn the_linear_layer_matches_its_reference_in_each_float() {
    check(matmul::run::<f32>, &PRODUCTS, 1e-5);
    check(matmul::run::<f16>, &PRODUCTS, 1.02 / 2048.0);
    check(matmul::run::<bf16>, &PRODUCTS, 1.01 / 256.0);
}

#[test]
fn the_int8_matmul_matches_its_reference() {
    check(int8_matmul::run, &PRODUCTS, 1.01 / 2048.0);
}

#[test]
fn the_reduction_over_all_cores_matches_its_reference() {
    check(normalize::run, &[1, 77, 4097, 200_003], 1e-6);
}

#[test]
fn flash_attention_matches_its_reference() {
    let shapes = [
        [1, 1, 1, 1],
        [3, 1, 200, 64],
        [2, 33, 33, 20],
        [5, 131, 150, 72],
        [1, 65, 65, 256],
    ];
    let run = |stream: &Stream, blocks: usize, [heads, queries, keys, width]: [usize; 4]| {
        let sizes = attention::Sizes {
            heads,
            queries,
            keys,
            width,
        };
        attention::run(stream, blocks.min(stream.device().cube_cores()), sizes)
    };
    // The weights are rounded to f16, and the values reach 4.
    check(run, &shapes, 4.0 / 2048.0);
}

/// Atomics add in no fixed order, so the two ways need not give the same bits.
#[test]
fn the_sum_by_atomics_matches_its_reference() -> Result<()> {
    for device in [device(), MockBuilder::new().ascend_c().build()?] {
        for (len, blocks) in [0, 1, 4097, 200_003]
            .into_iter()
            .flat_map(|len| BLOCKS.map(|blocks| (len, blocks)))
        {
            let error = sum::run(&device.stream()?, blocks, len)?.error;
            assert!(error <= 2e-6, "{error} for {len} in {blocks} blocks");
        }
    }
    Ok(())
}

#[test]
fn each_of_the_mistakes_is_reported_both_ways() -> Result<()> {
    let causes = [
        "DataCopyPad",
        "multiple of 32",
        "196608 bytes",
        "never",
        "block 1",
    ];
    for ((_, outcome), cause) in mistakes::make_all(&Device::mock()?.stream()?)
        .into_iter()
        .zip(causes)
    {
        assert_error(outcome, &["mistakes.rs:", cause]);
    }
    for (_, outcome) in mistakes::make_all(&MockBuilder::new().ascend_c().build()?.stream()?) {
        assert_error(outcome, &["device fault"]);
    }
    Ok(())
}
