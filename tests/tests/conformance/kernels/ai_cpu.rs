//! `#[kernel(aicpu)]`.

use ascend::MockBuilder;
use ascend::kernel::KernelElement;
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend_tests::{assert_error, both_ways, device, faults_both_ways};

use super::noise;

#[kernel(aicpu)]
fn histogram(values: &CpuSlice<u8>, shift: u8, counts: &mut CpuSlice<u32>) {
    for at in 0..values.len() {
        counts[(values[at] >> shift) as usize] += 1;
    }
}

#[test]
fn an_ai_cpu_kernel_indexes_its_buffers() {
    let counts = both_ways(|stream| {
        let mut counts = stream.upload(&[10, 0, 0, 0])?;
        launch!(histogram<<<1, stream>>>(&stream.upload(&[0, 64, 65, 255, 1])?, 6, &mut counts))?;
        stream.download(&counts)
    });
    assert_eq!(counts, [12, 2, 0, 1]);
}

#[kernel(helper)]
fn swap<T: KernelElement>(values: &mut CpuSlice<T>, a: usize, b: usize) {
    let first = values[a];
    values[a] = values[b];
    values[b] = first;
}

#[kernel(aicpu)]
fn scale_and_sort<T: AnyFloat>(args: (T, [f32; 2]), packed: &mut CpuSlice<T>) {
    let (factor, [_, shift]) = args;
    for end in 0..packed.len() {
        packed[end] = T::from_f32(packed[end].to_f32() * factor.to_f32() + shift);
        let mut at = end;
        while at > 0 && packed[at].to_f32() < packed[at - 1].to_f32() {
            swap(packed, at, at - 1);
            at -= 1;
        }
    }
}

fn check_sort<T: AnyFloat>() {
    let values = Vec::from_iter(noise(101, 3).into_iter().map(T::from_f32));
    let sorted = both_ways(|stream| {
        let mut values = stream.upload(&values)?;
        launch!(scale_and_sort<<<1, stream>>>((T::from_f32(-3.0), [0.0, 0.1]), &mut values))?;
        stream.download(&values)
    });
    let mut expected = Vec::from_iter(
        values
            .iter()
            .map(|x| T::from_f32(x.to_f32() * -3.0 + 0.1).to_f32()),
    );
    expected.sort_by(f32::total_cmp);
    assert_eq!(Vec::from_iter(sorted.into_iter().map(T::to_f32)), expected);
}

#[test]
fn an_ai_cpu_kernel_has_helpers_generics_and_every_float() {
    check_sort::<f32>();
    check_sort::<f16>();
    check_sort::<bf16>();
}

#[test]
fn an_index_past_the_end_is_a_fault_of_the_ai_cpu() {
    let report = [
        "507018",
        "ai_cpu.rs:14",
        "index 4 is out of bounds of `counts`, which has 4 u32",
    ];
    faults_both_ways(
        &report,
        |stream| launch!(histogram<<<1, stream>>>(&stream.upload(&[4])?, 0, &mut stream.zeros(4)?)),
    );
}

#[test]
fn the_ai_cpu_takes_one_block_on_the_chips_that_have_it() -> ascend::Result<()> {
    let run = |device: Device, blocks: u32| {
        let stream = device.stream()?;
        launch!(histogram<<<blocks, &stream>>>(&stream.zeros(1)?, 0, &mut stream.zeros(1)?))
    };
    assert_error(run(device(), 2), &["as 1 block, not 2"]);
    let older = MockBuilder::new().chip(Chip::ASCEND_310P);
    for builder in [older.clone(), older.ascend_c()] {
        assert_error(
            run(builder.build()?, 1),
            &["Ascend310P3 runs no AI CPU kernel"],
        );
    }
    Ok(())
}
