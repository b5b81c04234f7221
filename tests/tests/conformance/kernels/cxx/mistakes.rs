//! Mistakes from bug reports, in C++. Each is reported with its line, and its corrected twin passes.

use ascend::Result;
use ascend::kernel::{In, InOut, Source};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend_tests::{assert_error, stream_on};

use super::{kernel, output, place};

const SOURCE: &str = include_str!("mistakes.asc");
const X: [f32; 4] = [1.0, 2.0, 3.0, 4.0];

type Cases = Kernel<(u32, bool, In<f32>, InOut<f32>, InOut<f32>)>;
/// The first elements of a case's output, and the last of its workspace.
type Outputs = [Vec<f32>; 2];

fn at(comment: &str) -> String {
    place("mistakes.asc", SOURCE, comment)
}

/// Gives a function that runs a case on some blocks.
fn cases(entry: &str) -> Result<impl Fn(u32, bool, u32) -> Result<Outputs>> {
    let device = Device::mock()?;
    // SAFETY: the mock stops each mistake.
    let kernel: Cases = unsafe { kernel(&device, "mistakes.asc", SOURCE, entry) };
    let stream = device.stream()?;
    Ok(move |case, wrong, blocks| {
        let (x, mut out, mut workspace) = (
            stream.upload(&X.repeat(8))?,
            stream.zeros(64)?,
            stream.zeros(16)?,
        );
        launch!(kernel<<<blocks, &stream>>>(case, wrong, &x, &mut out, &mut workspace))?;
        Ok([
            stream.download(&out.slice(..4)?)?,
            stream.download(&workspace.slice(12..)?)?,
        ])
    })
}

#[test]
fn each_mistake_of_cores_that_work_apart_names_its_line_and_its_twin_passes() -> Result<()> {
    let run = cases("apart")?;
    let table: [(u32, u32, &str, &[&str]); 13] = [
        (1, 1, "K1", &["16 bytes", "DataCopyPad"]),
        (2, 1, "K2", &["starts at byte 4", "multiple of 32"]),
        (3, 1, "K3", &["192000", "188160"]),
        (4, 1, "K4", &["96256", "188160"]),
        (5, 1, "K5", &["races with the load", &at("K5's load")]),
        (6, 1, "K6", &["was freed", &at("K6's free")]),
        (7, 2, "K7", &["block 0", "block 1", "64-byte cache line"]),
        (9, 1, "K9", &["a vector core has no PIPE_M"]),
        (11, 1, "K11", &[&at("K11's first"), &at("K11's second")]),
        (12, 1, "K12", &["FreeAllEvent"]),
        (13, 1, "K13, empty", &["empty"]),
        (113, 1, "K13, full", &["depth"]),
        (14, 2, "K14", &["block 0", "block 1", "`out`"]),
    ];
    for (case, blocks, line, report) in table {
        let line = format!("at {}: ", at(line));
        assert_error(
            run(case, true, blocks),
            &[&[line.as_str()], report].concat(),
        );
        assert_eq!(run(case, false, blocks)?[0], X, "{line}");
    }
    let report = "elements 16..24 are out of bounds of `workspace`, which has 16 f32";
    assert_error(run(10, true, 2), &[&at("K10"), report]);
    assert_eq!(run(10, false, 2)?[1], X);
    Ok(())
}

#[test]
fn each_mistake_of_cores_that_meet_names_its_line_and_its_twin_passes() -> Result<()> {
    let run = cases("together")?;
    assert_error(run(8, true, 1), &[&at("K8"), "15"]);
    run(8, false, 1)?;
    assert_error(run(15, true, 2), &[&at("K15"), "deadlock"]);
    assert_error(run(15, false, 25), &["has cores for 24 of them, not 25"]);
    run(15, false, 24)?;
    Ok(())
}

#[test]
fn with_auto_sync_off_each_barrier_is_the_kernels_to_write() -> Result<()> {
    let text = r#"#include "kernel_operator.h"
        using namespace AscendC;
        template <HardEvent event> __aicore__ inline void Order() { SetFlag<event>(0); WaitFlag<event>(0); }
        __global__ __vector__ void sum(__gm__ float* out) {
            TPipe pipe;
            TBuf<TPosition::VECCALC> buffer;
            pipe.InitBuffer(buffer, 32);
            LocalTensor<float> a = buffer.Get<float>();
            a.SetValue(0, 1.0f);
            if (SKIPPED != 0) Order<HardEvent::S_V>();
            Adds(a, a, 2.0f, 1); // S_V
            if (SKIPPED != 1) PipeBarrier<PIPE_V>();
            Muls(a, a, 3.0f, 1); // PIPE_V
            if (SKIPPED != 2) Order<HardEvent::V_S>();
            *out = a.GetValue(0); // V_S
        }"#;
    let device = Device::mock()?;
    let run = |skipped: usize, auto_sync| {
        let source = Source::text("sum.cpp", text).define("SKIPPED", skipped);
        output::<f32>(&device, &source.auto_sync(auto_sync), "sum", 1)
    };
    for (skipped, missing) in ["S_V", "PIPE_V", "V_S"].into_iter().enumerate() {
        let line = format!("at {}: ", place("sum.cpp", text, missing));
        assert_error(run(skipped, false), &[&line, missing]);
    }
    assert_eq!([run(3, false)?, run(1, true)?], [[9.0]; 2]);
    Ok(())
}

#[test]
fn small_results_may_replace_their_source_but_not_what_a_later_repeat_reads() -> Result<()> {
    let text = r#"#include "kernel_operator.h"
        using namespace AscendC;
        __global__ __vector__ void in_place(__gm__ float* out) {
            TPipe pipe;
            TBuf<TPosition::VECCALC> buffer;
            pipe.InitBuffer(buffer, 1024);
            LocalTensor<float> a = buffer.Get<float>();
            Duplicate(a, 1.0f, 256);
            if (WHICH == 0) WholeReduceSum(a, a, 64, 3, APART, 1, STRIDE); // sum
            if (WHICH == 1) CompareScalar(a.ReinterpretCast<uint8_t>(), a, 0.0f, CMPMODE::LT, 64, 3, {1, 1, 8, STRIDE}); // compare
            *out = a.GetValue(2 * APART);
        }"#;
    let device = Device::mock()?;
    let run = |which: u32, apart: u32, stride: u32| {
        let source = Source::text("place.cpp", text).define("WHICH", which);
        let source = source.define("APART", apart).define("STRIDE", stride);
        output::<f32>(&device, &source, "in_place", 1)
    };
    for (which, apart, stride, line, repeat) in [
        (0, 1, 0, "sum", 1),
        (0, 16, 1, "sum", 2),
        (1, 1, 0, "compare", 1),
    ] {
        let report = format!("repeat {repeat} reads elements of the first source that an earlier");
        let line = place("place.cpp", text, line);
        assert_error(run(which, apart, stride), &[&line, &report]);
    }
    assert_eq!([run(0, 1, 1)?, run(0, 12, 1)?], [[64.0]; 2]);
    assert_eq!(run(1, 1, 8)?, [0.0]);
    Ok(())
}

#[test]
fn scalar_mistakes_that_would_end_the_process_are_faults() -> Result<()> {
    let text = r#"#include "kernel_operator.h"
        __aicore__ inline int32_t Sign(int32_t x) { if (x > 0) return 1; } // return
        __global__ __vector__ void scalar(__gm__ int32_t* out) { *out = VALUE; } // division
    "#;
    let device = Device::mock()?;
    for (value, line, report) in [
        ("6 / *out", "division", "by zero"),
        ("Sign(*out)", "return", "without returning"),
    ] {
        let source = Source::text("a.cpp", text).define("VALUE", value);
        assert_error(
            output::<i32>(&device, &source, "scalar", 1),
            &[&place("a.cpp", text, line), report],
        );
    }
    Ok(())
}

#[test]
fn there_is_room_at_co2_only_where_that_is_the_unified_buffer() -> Result<()> {
    const TEXT: &str = r#"#include "kernel_operator.h"
using namespace AscendC;
__global__ __aicore__ void room(GM_ADDR out, uint32_t way)
{
    static_assert(GetPhyType(TPosition::CO2) == (__NPU_ARCH__ == 2201 ? Hardware::GM : Hardware::UB));
    TPipe pipe;
    TQue<TPosition::CO2, 1> queue;
    TBuf<TPosition::CO2> buffer;
    TBufPool<TPosition::CO2> pool;
    if (way == 0) pipe.InitBuffer(queue, 1, 1024);
    if (way == 1) pipe.InitBuffer(buffer, 1024);
    if (way == 2) pipe.InitBufPool(pool, 1024);
    if (way == 3) LocalTensor<float> placed(TPosition::CO2, 0, 256);
}"#;
    for chip in [Chip::ASCEND_910B1, Chip::ASCEND_310P] {
        let stream = &stream_on(chip);
        // SAFETY: it touches no buffer.
        let room: Kernel<(InOut<f32>, u32)> =
            unsafe { kernel(stream.device(), "room.asc", TEXT, "room") };
        for way in 0..4 {
            launch!(room<<<1, stream>>>(&mut stream.zeros(1)?, way))?;
            let line = format!("room.asc:{}", 10 + way);
            match chip.has("Fixpipe") {
                true => assert_error(stream.synchronize(), &["no buffers at CO2", &line]),
                false => stream.synchronize()?,
            }
        }
    }
    Ok(())
}
