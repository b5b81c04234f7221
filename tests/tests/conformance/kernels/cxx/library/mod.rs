//! The high-level vector library, against references in `f64`.

mod elementwise;
mod layout;
mod rows;
mod scattered;

use ascend::Result;
use ascend::kernel::{In, InOut};
use ascend::prelude::*;
use ascend_tests::{assert_error, device};

const LEN: usize = 4096;
/// A case reads `a`, `b` and `c`, and writes `y`, `s` and `t`, which start as zeros.
const HEAD: &str = r#"#include "kernel_operator.h"
using namespace AscendC;
__global__ __vector__ void cases(uint32_t which, __gm__ float* in, __gm__ float* out) {
    constexpr uint32_t LEN = 4096;
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer(in), to.SetGlobalBuffer(out);
    LocalMemAllocator<Hardware::UB> ub;
    auto a = ub.Alloc<float>(3 * LEN), b = a[LEN], c = b[LEN], y = ub.Alloc<float>(3 * LEN), s = y[LEN], t = s[LEN];
    auto h = ub.Alloc<half>(LEN), g = ub.Alloc<half>(LEN);
    auto ints = ub.Alloc<int32_t>(LEN);
    auto bytes = ub.Alloc<int8_t>(LEN);
    auto tmp = ub.Alloc<uint8_t>(256);
    DataCopy(a, from, 3 * LEN);
    Duplicate(y, 0.f, 3 * LEN);
    PipeBarrier<PIPE_ALL>();
    auto convert = [](auto dst, auto src, int count) { for (int i = 0; i < count; ++i) dst.SetValue(i, float(src.GetValue(i))); };
    switch (which) {
"#;
const TAIL: &str = "}\nPipeBarrier<PIPE_ALL>();\nDataCopy(to, y, 3 * LEN);\n}\n";

type Row = Vec<f64>;
/// One line of C++, and how `y`, `s` and `t` then start. NaN stands for any value.
type Case = (String, Vec<Row>);

/// `a` lies between -2 and 2, `b` between 0.5 and 2.5, and `c` between -1 and 1. Each is exact in `half`.
fn inputs() -> [Row; 3] {
    [(7, -2.0, 4.0), (11, 0.5, 2.0), (13, -1.0, 2.0)].map(|(step, least, span)| {
        let unit = |at: usize| ((at * at * step + at * 31 + step) % 251 + 1) as f64 / 256.0;
        Vec::from_iter((0..LEN).map(|at| least + span * unit(at)))
    })
}

fn table(rows: usize, cols: usize, value: impl Fn(usize, usize) -> f64) -> Row {
    Vec::from_iter((0..rows * cols).map(|at| value(at / cols, at % cols)))
}

fn each(len: usize, value: impl Fn(usize) -> f64) -> Row {
    Vec::from_iter((0..len).map(value))
}

/// Compiles the lines as one kernel, and gives a function that runs one of them.
fn compile(device: &Device, lines: &[&str]) -> impl Fn(u32) -> Result<Vec<f32>> + use<> {
    let cases = (0..).zip(lines);
    let cases =
        String::from_iter(cases.map(|(at, line)| format!("case {at}: {{ {line}; }} break;\n")));
    // SAFETY: the kernel has this signature, and moves `3 * LEN` elements each way.
    let kernel: Kernel<(u32, In<f32>, InOut<f32>)> = unsafe {
        super::kernel(
            device,
            "library.cpp",
            &[HEAD, &cases, TAIL].concat(),
            "cases",
        )
    };
    let stream = device.stream().unwrap();
    let values = Vec::from_iter(inputs().concat().into_iter().map(|value| value as f32));
    move |case| {
        let mut out = stream.zeros(3 * LEN)?;
        launch!(kernel<<<1, &stream>>>(case, &stream.upload(&values)?, &mut out))?;
        stream.download(&out)
    }
}

fn check(cases: &[Case]) {
    let run = compile(
        &device(),
        &Vec::from_iter(cases.iter().map(|case| &*case.0)),
    );
    for (case, (line, expected)) in (0..).zip(cases) {
        let out = run(case).unwrap_or_else(|error| panic!("{line}: {error}"));
        let tolerance = if line.contains("(h, ") { 1e-3 } else { 2e-6 };
        for (tensor, (out, expected)) in out.chunks(LEN).zip(expected).enumerate() {
            for (at, (&got, &wanted)) in out.iter().zip(expected.iter().chain([&0.0])).enumerate() {
                let is_close = (f64::from(got) - wanted).abs() <= tolerance * wanted.abs().max(1.0);
                assert!(
                    is_close || wanted.is_nan(),
                    "{line}: element {at} of result {tensor} is {got}, not {wanted}"
                );
            }
        }
    }
}

#[test]
fn each_mistake_names_the_callers_line() -> Result<()> {
    let mistakes = [
        ("Tanh(y, t, LEN + 8)", "out of bounds of the source"),
        (
            "Tanh(y, a, -1)",
            "out of bounds of the whole unified buffer",
        ),
        ("Tanh(y[1], a, 8)", "not a multiple of 32"),
        ("Tanh(g, h, 16)", "never written"),
        (
            "h.SetValue(0, 1); Tanh(g, h, 2); g.GetValue(0); g.GetValue(1)",
            "never written",
        ),
        (
            "Duplicate(h, half(1), 700); Tanh(g, h, 704); g.GetValue(699); g.GetValue(700)",
            "elements 700..701",
        ),
        ("DataCopy(b, from, 8); Tanh(y, b, 8)", "MTE2_V"),
        (
            "Tanh(y, a, b.ReinterpretCast<uint8_t>(), 64); b.GetValue(63)",
            "never written",
        ),
        (
            "Tanh(ints, ints, 8)",
            "Tanh does not take this element type",
        ),
        ("Silu(a, a, 8)", "give them two tensors"),
        ("Sum(y, a, {2, 5, 5})", "pad each to a multiple of 32 bytes"),
    ];
    let lines = mistakes.map(|mistake| mistake.0);
    let run = compile(&Device::mock()?, &lines);
    for (case, (_, report)) in (0..).zip(mistakes) {
        let line = format!("library.cpp:{}: ", HEAD.lines().count() as u32 + 1 + case);
        assert_error(run(case), &[&line, report]);
    }
    Ok(())
}
