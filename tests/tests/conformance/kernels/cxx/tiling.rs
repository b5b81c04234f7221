//! The macros of an operator project.

use std::fs;

use ascend::Result;
use ascend::kernel::{In, InOut, Source};
use ascend::prelude::*;
use ascend_tests::{assert_error, device};

use super::{build, place};

const HOST: &str = r#"#include "register/tilingdata_base.h"
namespace optiling {
BEGIN_TILING_DATA_DEF(Plain)
TILING_DATA_FIELD_DEF(uint8_t, flag);
TILING_DATA_FIELD_DEF(uint32_t, value)
TILING_DATA_FIELD_DEF_ARR(uint32_t, 2, more);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Keyed, Plain)
BEGIN_TILING_DATA_DEF(Short)
TILING_DATA_FIELD_DEF(uint32_t, value);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Keyed_7, Short)
class Tiler { gert::TilingContext* context; Plain data; };
}"#;
const SOURCE: &str = r#"#include "kernel_operator.h"
#include "ascendc/host_api/tiling/template_argument.h"
extern "C" __global__ __aicore__ void keyed(GM_ADDR out_gm, GM_ADDR tiling)
{
    auto out = (__gm__ uint32_t*)out_gm;
    GET_TILING_DATA(data, tiling); // read
    if (TILING_KEY_IS(1)) {
        GET_TILING_DATA_MEMBER(Plain, more, more, tiling);
        GET_TILING_DATA_PTR_WITH_STRUCT(Plain, pointer, tiling);
        COPY_TILING_WITH_ARRAY(uint32_t, 2, pointer->more, copy);
        out[1] = more[0] + (*copy)[1];
    } else if (TILING_KEY_LIST(6, 7)) {
        out[1] = (AscendC::GetUserWorkspace(tiling) - tiling) >> 20;
    }
#if ORIG_DTYPE_X == DT_FLOAT16
    out[0] = data.value * sizeof(DTYPE_X);
#endif
}

struct Own { uint32_t first, second; };
ASCENDC_TPL_ARGS_DECL(Templated, ASCENDC_TPL_UINT_DECL(by, ASCENDC_TPL_8_BW, ASCENDC_TPL_UI_LIST, 2, 3));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(by, ASCENDC_TPL_UI_LIST, 2, 3)));
#ifndef DTYPE_X
template <int by>
__global__ __aicore__ void templated(GM_ADDR out, GM_ADDR tiling)
{
    REGISTER(Own);
    GET_TILING_DATA(data, tiling);
    GET_TILING_DATA_WITH_STRUCT(Own, again, tiling);
    *(__gm__ uint32_t*)out = data.first * by + again.second;
}
#endif
"#;

fn run(device: &Device, source: &Source, entry: &str, tiling: &[u32]) -> Result<Vec<u32>> {
    // SAFETY: each kernel writes two elements, and the mock checks the length of its tiling.
    let kernel: Kernel<(InOut<u32>, In<u32>)> = unsafe { build(device, source, entry) }?;
    let stream = device.stream()?;
    let mut out = stream.zeros(2)?;
    launch!(kernel<<<1, &stream>>>(&mut out, &stream.upload(tiling)?))?;
    stream.download(&out)
}

#[test]
fn the_key_picks_the_branch_and_the_struct_that_the_host_side_registers() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tiling.h"), HOST).unwrap();
    let source = Source::text("op.cpp", SOURCE).force_include(folder.path().join("tiling.h"));
    let source = source
        .define("DTYPE_X", "half")
        .define("ORIG_DTYPE_X", "DT_FLOAT16");
    let (device, keyed) = (device(), |key| source.clone().tiling_key(key));
    assert_eq!(
        run(&device, &keyed(1), "keyed", &[5, 10, 20, 30])?,
        [20, 50]
    );
    assert_eq!(run(&device, &keyed(7), "keyed", &[5])?, [10, 16]);

    let short = run(&Device::mock()?, &keyed(1), "keyed", &[5, 10, 20]);
    assert_error(
        short,
        &[&place("op.cpp", SOURCE, "read"), "`tiling`, which has 12"],
    );
    assert_error(
        run(&device, &source, "keyed", &[0; 4]),
        &["give_the_key_with_Source_tiling_key"],
    );
    Ok(())
}

#[test]
fn a_kernel_with_template_keys_registers_its_struct_or_is_told_it() -> Result<()> {
    let run = |source| run(&device(), &source, "templated<3>", &[10, 4]);
    let registering = |name| Source::text("op.cpp", SOURCE).define("REGISTER", name);
    assert_eq!(run(registering("REGISTER_TILING_DEFAULT"))?, [34, 0]);
    assert_eq!(run(registering("sizeof").tiling_data("Own"))?, [34, 0]);
    assert_error(
        run(registering("sizeof")),
        &["name_the_struct_with_Source_tiling_data"],
    );
    Ok(())
}
