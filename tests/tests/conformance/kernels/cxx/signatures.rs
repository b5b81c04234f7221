//! Parameters, and what a declared signature is held to.

use ascend::Result;
use ascend::kernel::{ByValue, In, InOut, Out, Signature, Source};
use ascend::prelude::*;
use ascend::raw::Loan;
use ascend_tests::{assert_error, device};

use super::{build, kernel, place};

const SOURCE: &str = r#"#include "kernel_operator.h"
struct Shape { uint16_t rows, columns, depth; };
struct Sizes { uint64_t first, second; };
enum class Kind : uint8_t { NONE, SOME = 9 };
__global__ __vector__ void mixed(bool flag, Shape shape, int8_t small, __gm__ float* out, half h, Sizes sizes,
                                 Kind kind, const __gm__ void* absent, size_t wide, bfloat16_t b)
{
    const float values[] = {float(flag), float(shape.depth), float(small), h, float(int64_t(sizes.second)),
                            float(int(kind)), float(absent == nullptr), float(int64_t(wide)), b};
    for (float value : values) *out++ = value;
}
__global__ __vector__ void move(__gm__ float* from, __gm__ float* to, int32_t at, Shape)
{
    AscendC::GlobalTensor<float> source, target;
    source.SetGlobalBuffer(from + at, 1);
    target.SetGlobalBuffer(to);
    target.SetValue(0, source.GetValue(1)); // move
}
"#;

type Shape = ByValue<[u16; 3]>;
type Move<To> = Kernel<(In<f32>, To, i32, Shape)>;

#[test]
fn every_kind_of_parameter_arrives() -> Result<()> {
    type All = (
        bool,
        Shape,
        i8,
        Out<f32>,
        f16,
        [u64; 2],
        u8,
        In<i64>,
        usize,
        bf16,
    );
    let device = device();
    // SAFETY: it writes nine elements.
    let mixed: Kernel<All> = unsafe { kernel(&device, "a.cpp", SOURCE, "mixed") };
    let stream = device.stream()?;
    let (mut out, absent) = (stream.zeros(9)?, stream.zeros(0)?);
    let (h, b) = (f16::from_f32(1.5), bf16::from_f32(-2.5));
    launch!(mixed<<<1, &stream>>>(true, [1, 2, 3], -4, &mut out, h, [5, 6], 9, &absent, 1 << 40, b))?;
    assert_eq!(
        stream.download(&out)?,
        [1.0, 3.0, -4.0, 1.5, 6.0, 9.0, 1.0, 2_f32.powi(40), -2.5]
    );
    Ok(())
}

#[track_caller]
fn assert_refused<S: Signature>(parts: &[&str]) {
    // SAFETY: no kernel comes of it.
    assert_error(
        unsafe { build::<S>(&device(), &Source::text("a.cpp", SOURCE), "move") },
        parts,
    );
}

#[test]
fn a_signature_that_does_not_fit_is_an_error_that_shows_both() {
    assert_refused::<(In<f32>, Out<f16>, i32, Shape)>(&[
        "parameter 2, `to`, is not Out<f16>",
        "declared: (In<f32>, Out<f16>, i32, a struct of 6 bytes",
        "source:   (float*, float*, int, Shape)",
    ]);
    assert_refused::<(In<f32>, Out<f32>, u32, Shape)>(&["parameter 3, `at`, is not u32"]);
    assert_refused::<(In<f32>, Out<f32>, i32, [u32; 2])>(&["of 8 bytes", "it has 6 bytes"]);
    assert_refused::<(In<f32>, Out<f32>, i32)>(&["it has 4 parameters, not 3"]);
    assert_refused::<(In<f32>, Out<f32>, i32, [u16; 3])>(&["`[u16; 3]` is not packed", "ByValue"]);
}

#[test]
fn a_kernel_is_held_to_its_real_buffers_and_not_to_the_lengths_that_it_declares() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    // SAFETY: the mock stops it at the ends of its buffers.
    let (reads, writes): (Move<InOut<f32>>, Move<In<f32>>) = unsafe {
        (
            kernel(&device, "a.cpp", SOURCE, "move"),
            kernel(&device, "a.cpp", SOURCE, "move"),
        )
    };
    let from = stream.upload(&[1.0, 2.0, 3.0, 4.0])?;
    let run = |at| {
        let mut to = stream.zeros(1)?;
        launch!(reads<<<1, &stream>>>(&from.slice(..3)?, &mut to, at, [0; 3]))?;
        stream.download(&to)
    };
    assert_eq!([run(1)?, run(-1)?], [[3.0], [1.0]]);
    let line = place("a.cpp", SOURCE, "move");
    assert_error(
        run(2),
        &[
            &line,
            "elements 3..4 are out of bounds of `from`, which has 3 f32",
        ],
    );

    launch!(writes<<<1, &stream>>>(&from, &stream.zeros(1)?, 0, [0; 3]))?;
    assert_error(
        stream.synchronize(),
        &[&line, "writes `to`, which is declared as `In`"],
    );
    Ok(())
}

#[test]
fn an_address_from_a_table_reaches_a_buffer_that_is_no_argument() -> Result<()> {
    let text = r#"__global__ __vector__ void follow(__gm__ uint64_t* table, __gm__ float* out) {
        AscendC::GlobalTensor<float> other;
        other.SetGlobalBuffer((__gm__ float*)table[0] + 1);
        *out = other.GetValue(1);
    }"#;
    let device = Device::mock()?;
    // SAFETY: the buffer in the table outlives the launch, and nothing writes it meanwhile.
    let follow: Kernel<(In<u64>, Out<f32>)> = unsafe { kernel(&device, "a.cpp", text, "follow") };
    let stream = device.stream()?;
    let (other, mut out, mut address) = (stream.upload(&[1.0_f32, 2.0, 3.0])?, stream.zeros(1)?, 0);
    // SAFETY: no work is queued.
    unsafe {
        stream.lend("address", [Loan::read(&other)], |_, _, [start]| {
            address = start.expose_provenance() as u64;
            0
        })
    }?;
    launch!(follow<<<1, &stream>>>(&stream.upload(&[address])?, &mut out))?;
    assert_eq!(stream.download(&out)?, [3.0]);
    Ok(())
}
