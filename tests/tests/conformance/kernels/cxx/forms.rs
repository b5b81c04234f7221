//! The forms that a source comes in, and those that are refused.

use ascend::Result;
use ascend::kernel::Source;
use ascend::prelude::*;
use ascend_tests::{assert_error, device};

use super::{output, place};

const PROGRAM: &str = include_str!("whole_program.asc");

fn program() -> Source {
    Source::text("program.asc", PROGRAM)
}

#[test]
fn a_template_kernel_runs_out_of_a_file_full_of_host_code() -> Result<()> {
    let out = output::<i32>(&device(), &program(), "ops::fill<int32_t, TWICE>", 2)?;
    assert_eq!(out, [2007, 2008]);
    Ok(())
}

#[test]
fn blanking_host_code_moves_no_line() -> Result<()> {
    let outcome = output::<i32>(&Device::mock()?, &program(), "ops::fill<int32_t, TWICE>", 1);
    let line = place("program.asc", PROGRAM, "store");
    assert_error(
        outcome,
        &[&line, "elements 1..2 are out of bounds of `out`"],
    );
    Ok(())
}

#[test]
fn a_macro_or_an_if_can_make_a_kernel() -> Result<()> {
    let (device, wide) = (device(), program().define("WITH_WIDE", 1));
    assert_eq!(output::<i32>(&device, &wide, "size_of_int64_t", 1)?, [8]);
    let absent = output::<i32>(&device, &program(), "size_of_int64_t", 1);
    assert_error(absent, &["size_of_int64_t", "declared"]);
    Ok(())
}

#[test]
fn scalar_code_on_floats_is_everyday_cxx() -> Result<()> {
    let text = r#"#include "kernel_operator.h"
        #include <cmath>
        constexpr half QUARTER = 0.25;
        __global__ __vector__ void scalars(__gm__ float* out) {
            int i = 3;
            float x = 0, y = 1.0, z = i;
            x += y; x += x;
            half h = 1, g = (half)2049.0;
            h += QUARTER;
            bfloat16_t b = 257;
            const float values[] = {x * 2 / i, float((int)(z / 2)), h, g, b, -h * h, h < g ? 1.f : 0.f,
                sqrt(z * 3), abs(-z), max(x, z), float(min(i, 2)), float(int(half(7.9f))), half(b)};
            for (float value : values) *out++ = value;
        }"#;
    let out = output::<f32>(&device(), &Source::text("scalars.cpp", text), "scalars", 13)?;
    assert_eq!(
        out,
        [
            4.0 / 3.0,
            1.0,
            1.25,
            2048.0,
            256.0,
            -1.5625,
            1.0,
            3.0,
            3.0,
            3.0,
            2.0,
            7.0,
            256.0
        ]
    );
    Ok(())
}

#[test]
fn each_half_of_a_mixed_kernel_is_built_for_its_own_core() -> Result<()> {
    let text = r#"#include "kernel_operator.h"
        extern "C" __global__ __aicore__ void halves(__gm__ int32_t* out) {
        #if TILING_KEY_VAR == 2
            KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
        #else
            KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY);
        #endif
            KERNEL_TASK_TYPE(1, KERNEL_TYPE_MIX_AIC_1_1);
        #ifdef __DAV_C220_CUBE__
            out[0] = 1;
        #endif
            if constexpr (g_coreType == AscendC::AIV) out[16] = 2;
        }"#;
    for (key, expected) in [(1, [1, 2]), (2, [0, 2]), (3, [1, 0])] {
        let source = Source::text("halves.cpp", text).tiling_key(key);
        let out = output::<i32>(&device(), &source, "halves", 32)?;
        assert_eq!([out[0], out[16]], expected);
    }
    Ok(())
}

#[test]
fn the_matmul_header_lends_its_rounding_to_a_kernel_without_the_object() -> Result<()> {
    let text = r#"#include "kernel_operator.h"
        #include "lib/matmul_intf.h"
        using namespace AscendC;
        __global__ __vector__ void rounds(__gm__ int64_t* out) {
            const int64_t rows = 33, many = 100001;
            out[0] = CeilDiv(rows, 16);
            out[1] = CeilAlign(rows, 16u);
            out[2] = CeilAlign(many, int64_t{16});
        }"#;
    let out = output::<i64>(&device(), &Source::text("rounds.cpp", text), "rounds", 3)?;
    assert_eq!(out, [3, 48, 100_016]);
    Ok(())
}

#[test]
fn what_is_out_of_scope_is_refused_by_its_name() -> Result<()> {
    let text = r#"#include "kernel_operator.h"
        #include "lib/matmul_intf.h"
        using namespace matmul;
        using Operand = MatmulType<TPosition::GM, CubeFormat::ND, half>;
        inline int Twice(int x) { return 2 * x; }
        __global__ __aicore__ void product(GM_ADDR) { Matmul<Operand, Operand, Operand> object; }
        __global__ __aicore__ void gemm(GM_ADDR) { Catlass::Gemm::Block::BlockMmad<half> block; }
        __global__ __aicore__ void registers(GM_ADDR) { AscendC::MicroAPI::RegTensor<float> a; }
        __global__ __aicore__ void unmarked(GM_ADDR out) { *out = Twice(1); }
        __global__ __aicore__ void nibbles(GM_ADDR) { AscendC::LocalTensor<AscendC::int4b_t> a; AscendC::LoadData(a, a, AscendC::LoadData2DParams()); }
        template <int n> __global__ __aicore__ void sized(GM_ADDR) {}"#;
    let (device, source) = (Device::mock()?, Source::text("refused.cpp", text));
    for (entry, reason) in [
        (
            "product",
            "the high-level `Matmul` object, which the mock does not support",
        ),
        ("gemm", "it uses Catlass,"),
        ("registers", "the 950's register API"),
        ("unmarked", "`Twice` is host code"),
        ("nibbles", "no such instruction for this element type"),
        ("sized", "it is a template"),
        (
            "absent",
            r#"its kernels are ["gemm", "nibbles", "product", "registers", "sized", "unmarked"]"#,
        ),
    ] {
        assert_error(output::<u8>(&device, &source, entry, 1), &[reason]);
    }
    Ok(())
}

#[test]
fn names_and_defines_cannot_leave_their_lines() -> Result<()> {
    let device = Device::mock()?;
    let refusal = |source: Source, entry| output::<i32>(&device, &source, entry, 1);
    for entry in [
        "",
        "a b",
        "fill<1>; int x<2>",
        "fill<1\n#error>",
        "fill</*>",
        "fill<1",
    ] {
        assert_error(refusal(program(), entry), &["is not a kernel's name"]);
    }
    for value in ["1\n#error", "1 \\", "1 /*", "R\"("] {
        assert_error(
            refusal(program().define("N", value), "fill"),
            &["does not end with its line"],
        );
    }
    assert_error(
        refusal(program().define("N=1", ""), "fill"),
        &["not a macro's name"],
    );
    assert_error(
        refusal(program().tiling_data("A;"), "fill"),
        &["not a struct's name"],
    );
    Ok(())
}
