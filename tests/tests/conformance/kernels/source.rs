//! The generated Ascend C as text.

use std::fs;

use ascend::MockBuilder;
use ascend::prelude::*;
use ascend_tests::assert_error;

use super::add;

#[test]
fn a_kernel_prints_as_the_stored_ascend_c() {
    let source = add::<f32>().source();
    if std::env::var_os("ASCEND_BLESS").is_some() {
        return fs::write("tests/conformance/kernels/add.asc", source).unwrap();
    }
    assert_eq!(source, include_str!("add.asc"), "ASCEND_BLESS=1 stores it");
}

/// Whether the host's compiler takes these statements under the header of generated kernels.
fn compiles(statements: &str) -> bool {
    let parameters = "float x, half h, bfloat16_t b, uint32_t u";
    let source = format!(
        "#define ASCEND_GENERATED\n#include \"kernel_operator.h\"\nvoid Kernel({parameters}) {{ {statements}; }}"
    );
    ascend_sys::mock::compile("kernel", &source).is_ok()
}

#[test]
fn the_header_refuses_what_the_vendors_compiler_refuses() {
    assert!(compiles(
        "x = x * 0.1f + static_cast<float>(h) + static_cast<float>(static_cast<int64_t>(u))"
    ));
    let planted = [
        "x = static_cast<float>(u)",
        "x = static_cast<float>(uint8_t(u))",
        "x = x * u",
        "u = static_cast<uint32_t>(x)",
        "x = x * 0.1",
        "x = 0.1",
        "double wide = 0",
        "h = h + h",
        "b = b * b",
        "namespace library = std",
        "new int",
        "struct Base { virtual void Run() {} }",
        "AscendC::Undocumented()",
    ];
    for statement in planted {
        assert!(!compiles(statement), "{statement}");
    }
}

#[test]
fn the_mocks_compiler_refuses_recursion() {
    let compile = |inner: &str| {
        let source = format!(
            "#define ASCEND_GENERATED
            #include \"kernel_operator.h\"
            __aicore__ inline uint32_t Outer(uint32_t n);
            __aicore__ inline uint32_t Inner(uint32_t n) {{ return n < 2 ? n : {inner}; }}
            __aicore__ inline uint32_t Outer(uint32_t n) {{ return Inner(n) + 1; }}
            extern \"C\" __global__ __aicore__ void run(GM_ADDR out, uint32_t n) {{ *out = Outer(n); }}"
        );
        ascend_sys::mock::compile("run", &source)
    };
    compile("n - 1").unwrap();
    for planted in ["Inner(n - 1)", "Outer(n - 1) * Outer(n - 2)"] {
        let refusal = compile(planted).map(drop);
        // Clang leaves such a call in place, and says nothing.
        if !ascend_sys::mock::compiler_version().contains("clang") {
            assert!(refusal.unwrap_err().contains("always_inline"), "{planted}");
        }
    }
}

#[kernel]
fn laid_out(core: VectorCore, x: &Global<f32>, lens: [usize; 2], buffers: usize, at: [usize; 2]) {
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(2, lens[0]);
    for _ in 0..buffers {
        let mut buffer = pipe.buffer::<f32>(lens[1]);
        buffer.slice_mut(at[0]..lens[1]).duplicate(0.0, 1);
    }
    xs.alloc().load_at(at[1], x, 0..1);
}

#[test]
fn the_source_itself_stops_at_misaligned_operands_and_buffers_that_do_not_fit() -> ascend::Result<()>
{
    let stream = MockBuilder::new().ascend_c().build()?.stream()?;
    let x = stream.zeros(1)?;
    let run = |lens, buffers, at| {
        launch!(laid_out<<<1, &stream>>>(&x, lens, buffers, at)).and_then(|()| stream.synchronize())
    };
    run([23_512, 16], 1, [8, 8])?;
    run([16, 16], 62, [0, 0])?;
    for (lens, buffers, at) in [
        ([23_512, 17], 1, [0, 0]),
        ([16, 16], 63, [0, 0]),
        ([16, 16], 1, [1, 0]),
        ([16, 16], 1, [0, 1]),
    ] {
        assert_error(run(lens, buffers, at), &["the kernel called Trap"]);
    }
    Ok(())
}
