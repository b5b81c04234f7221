//! Cores that wait for each other, in C++ as people write it.

use ascend::Result;
use ascend::kernel::{Module, Source};
use ascend::prelude::*;
use ascend_tests::assert_error;

use super::{Cases, run};

const SOURCE: &str = r#"#include "kernel_operator.h"
using namespace AscendC;
__aicore__ inline void Case(uint32_t which, bool wrong, GM_ADDR out_gm)
{
    GlobalTensor<int32_t> out;
    out.SetGlobalBuffer((int32_t*)out_gm, 256);
    auto flush = [&] { DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(out); };
    const int64_t own = 16 * GetBlockIdx(), next = 16 * ((GetBlockIdx() + 1) % GetBlockNum());
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 256);
    LocalTensor<int32_t> work = buffer.Get<int32_t>();
    if (which == 0) {
        out.SetValue(own, 1); // cached store
        if (!wrong) flush();
        SyncAll(); // barrier
        out.GetValue(next);
    } else if (which == 1) {
        if (own == 0) out.GetValue(16);
        SyncAll();
        if (own == 16) out.SetValue(16, 1); // behind the cache
        if (own == 16 || !wrong) flush();
        SyncAll();
        if (own == 0) out.GetValue(16);
    } else if (which == 2) {
        wrong ? SyncAll<false>() : SyncAll<true>(); // both kinds
    } else if (which == 3) {
        wrong ? CrossCoreSetFlag<2, PIPE_MTE3>(0) : CrossCoreSetFlag<0, PIPE_MTE3>(0); // mode
        CrossCoreWaitFlag(0);
    } else if (which == 4) {
        wrong ? CrossCoreSetFlag<0, PIPE_FIX>(0) : CrossCoreSetFlag<0, PIPE_V>(16); // pipe
        CrossCoreWaitFlag(0);
    } else {
        Duplicate(work, wrong && which == 5 ? int32_t(own) : 0, 64);
        PipeBarrier<PIPE_ALL>();
        DataCopy(out[128 + (wrong && which == 5 ? own / 2 : 0)], work, wrong && which == 5 ? 8 : 32);
        DataCopy(out[own], work, 8);
        SyncAll(out[128], wrong && which == 6 ? work[40] : work); // in software
        DataCopy(work, out[next], 8);
        if (own < 32 || (wrong && which == 7)) SyncAll(out[192], work, 2); // two of them
    }
}
__schedmode__(1) __mix__(0, 1) __global__ void mix(uint32_t which, bool wrong, GM_ADDR, GM_ADDR out)
{
    Case(which, wrong, out);
}
extern "C" __global__ __aicore__ void inferred(uint32_t which, bool wrong, GM_ADDR, GM_ADDR out)
{
    Case(which, wrong, out);
}
extern "C" __global__ __vector__ void vector(uint32_t which, bool wrong, GM_ADDR, GM_ADDR out)
{
    Case(which, wrong, out);
}
extern "C" __global__ __aicore__ void plain(uint32_t which, bool wrong, GM_ADDR, GM_ADDR out)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    Case(which, wrong, out);
}
extern "C" __global__ __mix__(1, 2) void halves(uint32_t, bool, GM_ADDR, GM_ADDR out_gm)
{
    GlobalTensor<float> out;
    out.SetGlobalBuffer((float*)out_gm, 256);
    float ratio = float(GetTaskRatio());
    if ASCEND_IS_AIC {
        out.SetValue(48 * GetBlockIdx(), ratio);
    }
    if ASCEND_IS_AIV {
        out.SetValue(48 * (GetBlockIdx() / 2) + 16 + 16 * GetSubBlockIdx(), ratio + float(GetBlockIdx()));
    }
    SyncAll<false>();
}
"#;

fn at(comment: &str) -> String {
    crate::kernels::place("cores.cpp", SOURCE, comment)
}

fn kernels() -> Result<(Stream, [Cases; 5])> {
    let device = Device::mock()?;
    // SAFETY: the source is above, and has these signatures. The mock reports what would hang a card.
    let kernels = unsafe {
        let module = Module::from_source(&device, &Source::text("cores.cpp", SOURCE))?;
        ["mix", "inferred", "vector", "plain", "halves"].map(|name| module.kernel(name).unwrap())
    };
    Ok((device.stream()?, kernels))
}

#[test]
fn each_mistake_between_cores_names_its_line_of_cxx_and_its_twin_passes() -> Result<()> {
    let (stream, [mix, inferred, ..]) = kernels()?;
    let cases = [
        ("cached store", "still in its core's cache"),
        ("behind the cache", "as it was before the cores met"),
        ("both kinds", "use SyncAll<true>"),
        ("mode", "use mode 0"),
        ("pipe", "a vector core has no PIPE_FIX"),
        ("in software", "one workspace, of zeros"),
        ("in software", "local workspace"),
        ("two of them", "the first 2 vector cores"),
    ];
    for kernel in [mix, inferred] {
        for (case, (comment, report)) in (0..).zip(cases) {
            assert_error(
                run(&kernel, 4, case, true, &stream),
                &[&at(comment), report],
            );
            run(&kernel, 4, case, false, &stream)?;
        }
    }
    Ok(())
}

#[test]
fn a_kernels_type_decides_how_its_cores_can_meet() -> Result<()> {
    let (stream, [mix, inferred, vector, plain, halves]) = kernels()?;
    run(&vector, 4, 0, false, &stream)?;
    let outcome = run(&plain, 4, 0, false, &stream);
    assert_error(outcome, &[&at("barrier"), "__mix__(0, 1)"]);
    run(&plain, 4, 5, false, &stream)?;

    let outcome = run(&mix, 49, 2, false, &stream);
    assert_error(outcome, &["has cores for 48 of them, not 49"]);
    let outcome = run(&inferred, 49, 2, false, &stream);
    assert_error(outcome, &["device fault", "48 vector cores"]);

    let out = run(&halves, 2, 0, false, &stream)?;
    let lines = Vec::from_iter(out.into_iter().step_by(16).take(6));
    assert_eq!(lines, [1.0, 2.0, 3.0, 1.0, 4.0, 5.0]);
    Ok(())
}
