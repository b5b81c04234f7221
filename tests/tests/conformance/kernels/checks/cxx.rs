//! Mistakes that only a kernel in C++ can make.

use ascend::prelude::*;
use ascend_tests::assert_error;

use super::{Cases, run};
use crate::kernels::cxx::kernel;

const SOURCE: &str = r#"#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void cases(uint32_t which, bool wrong, GM_ADDR x_gm, GM_ADDR out_gm)
{
    GlobalTensor<float> x, out;
    x.SetGlobalBuffer((float*)x_gm, 256);
    out.SetGlobalBuffer((float*)out_gm, 256);
    auto flush = [&] { if (!wrong) DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(out); };
    TPipe pipe;
    TQue<TPosition::VECIN, 1> xs;
    pipe.InitBuffer(xs, 1, 256);
    LocalTensor<float> a = xs.AllocTensor<float>();
    DataCopy(a, x, 64); // first load
    xs.EnQue(a);
    a = xs.DeQue<float>();
    PipeBarrier<PIPE_ALL>();
    if (which == 0) {
        LocalTensor<float> view = a[8];
        if (wrong) xs.FreeTensor(a);
        Adds(view, view, 1.0f, 8); // freed view
    } else if (which == 1) {
        xs.FreeTensor(a); // freed
        if (!wrong) a = xs.AllocTensor<float>();
        xs.FreeTensor(a); // freed again
    } else if (which == 2) {
        xs.FreeTensor(a);
        TEventID id = wrong ? 0 : pipe.FetchEventID(HardEvent::V_MTE2);
        SetFlag<HardEvent::V_MTE2>(id); // the queue's flag
        WaitFlag<HardEvent::V_MTE2>(id);
    } else if (which == 3) {
        out.SetValue(8, 1.0f); // cached store
        flush();
        DataCopy(out, a, 8); // copy beside it
    } else if (which == 4) {
        out.GetValue(0);
        DataCopy(out, a, 8); // copy round the cache
        flush();
        out.GetValue(1); // stale read
    } else if (which == 5) {
        SetAtomicAdd<half>();
        if (!wrong) SetAtomicNone();
        DataCopy(out, a, 8); // still atomic
    } else if (which == 6) {
        DataCopyPad(a, x, {1, 12, 0, 0, 0}, {!wrong, 0, 5, 0.0f});
        a.GetValue(2);
        a.GetValue(3); // arbitrary padding
    } else {
        xs.FreeTensor(a);
        a = xs.AllocTensor<float>();
        a.SetValue(0, 1.0f);
        DataCopy(out, a, wrong ? 16 : 8); // rounded too far
    }
}
"#;

#[test]
fn each_mistake_names_its_line_of_cxx_and_its_twin_passes() -> ascend::Result<()> {
    let device = Device::mock()?;
    // SAFETY: the source is above, and has this signature.
    let kernel: Cases = unsafe { kernel(&device, "cases.cpp", SOURCE, "cases") };
    let (stream, at) = (device.stream()?, |comment| {
        crate::kernels::place("cases.cpp", SOURCE, comment)
    });
    let cases = [
        ("freed view", "was freed"),
        ("freed again", "already been freed"),
        ("the queue's flag", "flag 0 of V_MTE2 is still set"),
        ("copy beside it", &at("cached store")),
        ("stale read", &at("copy round the cache")),
        ("still atomic", "SetAtomicNone"),
        ("arbitrary padding", "never written"),
        ("rounded too far", "never written"),
    ];
    for (case, (comment, report)) in (0..).zip(cases) {
        let place = format!("at {}: ", at(comment));
        assert_error(run(&kernel, 1, case, true, &stream), &[&place, report]);
        run(&kernel, 1, case, false, &stream)?;
    }
    Ok(())
}
