//! Sources on disk: their headers, the ways that they are saved, and the cache.

use std::fs;
use std::path::Path;

use ascend::Result;
use ascend::kernel::Source;
use ascend::prelude::*;
use ascend_tests::{assert_error, device};

use super::output;

const MAIN: &str = r#"#include "kernel_operator.h"
#include "detail/store.h"
#include "detail/../detail/store.h"
extern "C" __global__ __aicore__ void put(GM_ADDR out)
{
    const int32_t values[] = {
#include "values.inc"
    };
    Store(out, values[1] + FORCED + \
        DEFINED);
}"#;
const STORE: &str = r#"#pragma once
#include <base.h>
inline void HostOnly() { aclrtSynchronizeDevice(); }
__aicore__ inline void Store(GM_ADDR address, int32_t value)
{
    AscendC::GlobalTensor<int32_t> out;
    out.SetGlobalBuffer((__gm__ int32_t*)address);
    out.SetValue(1, BASE + value);
}
"#;

/// Writes a project, with each file saved by `save`.
fn project(root: &Path, save: impl Fn(&str) -> Vec<u8>) -> Source {
    for (name, text) in [
        ("main.cpp", MAIN),
        ("detail/store.h", STORE),
        ("values.inc", "0, 1"),
        ("common/base.h", "constexpr int32_t BASE = 1000;"),
        ("common/forced.h", "#define FORCED 20 // the last line"),
    ] {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), save(text)).unwrap();
    }
    let source = Source::file(root.join("main.cpp")).include(root.join("common"));
    source.force_include("forced.h").define("DEFINED", 300)
}

#[test]
fn a_change_to_any_header_or_define_is_compiled_anew() -> Result<()> {
    let (device, root) = (device(), tempfile::tempdir().unwrap());
    let source = project(root.path(), |text| text.into());
    assert_eq!(output::<i32>(&device, &source, "put", 2)?, [0, 1321]);
    fs::write(root.path().join("common/base.h"), "enum { BASE = 2000 };").unwrap();
    assert_eq!(output::<i32>(&device, &source, "put", 2)?, [0, 2321]);
    assert_eq!(
        output::<i32>(&device, &source.define("DEFINED", 400), "put", 2)?,
        [0, 2421]
    );
    Ok(())
}

#[test]
fn files_from_windows_in_an_odd_folder_give_the_same_result_and_lines() -> Result<()> {
    let (device, root) = (Device::mock()?, tempfile::tempdir().unwrap());
    let folder = root.path().join("算子 \"a\\b\" $(x) -o");
    // A byte order mark, a comment in GBK, and CRLF.
    let save = |text: &str| {
        [
            b"\xEF\xBB\xBF/* \xCB\xE3\xD7\xD3 */ ",
            text.replace('\n', "\r\n").as_bytes(),
        ]
        .concat()
    };
    let source = project(&folder, save);
    assert_eq!(output::<i32>(&device, &source, "put", 2)?, [0, 1321]);
    let line = format!("at {}:8: ", folder.join("detail/store.h").display());
    assert_error(output::<i32>(&device, &source, "put", 1), &[&line]);
    Ok(())
}

#[test]
fn a_file_that_cannot_be_used_is_named() -> Result<()> {
    let (device, root) = (Device::mock()?, tempfile::tempdir().unwrap());
    let refusal = |source: &Source| output::<i32>(&device, source, "put", 2);
    let source = project(root.path(), |text| text.into());
    assert_error(
        refusal(&Source::file("nowhere.cpp")),
        &["cannot read \"nowhere.cpp\""],
    );
    assert_error(
        refusal(&source.clone().include("nowhere")),
        &["\"nowhere\" is not a folder"],
    );
    assert_error(
        refusal(&source.clone().force_include("no.h")),
        &["cannot read \"no.h\""],
    );
    fs::remove_file(root.path().join("common/base.h")).unwrap();
    assert_error(
        refusal(&source),
        &["note: base.h was not found", "store.h:8", "BASE"],
    );
    let utf16 = project(root.path(), |text| {
        text.bytes().flat_map(|byte| [byte, 0]).collect()
    });
    assert_error(refusal(&utf16), &["main.cpp", "UTF-16"]);

    let text = "#include \"config.h\"\n#ifdef FAST\n#endif\n__global__ void put(GM_ADDR) {}";
    assert_error(
        refusal(&Source::text("a.cpp", text)),
        &["config.h was not found, and may define FAST"],
    );
    assert_error(
        refusal(&Source::text("a.cpp", "\n#include NAME")),
        &["a.cpp:2: an `#include` of a macro"],
    );
    Ok(())
}

#[test]
fn a_source_that_is_cut_short_anywhere_gives_an_error_and_no_panic() -> Result<()> {
    let (device, text) = (Device::mock()?, include_str!("whole_program.asc"));
    // With no kernel in a macro, an absent one is refused before a compiler is run.
    let text = text.replace("extern \"C\" __global__", "");
    for end in (0..text.len()).step_by(7) {
        for part in [&text[..end], &text[end..]] {
            assert_error(
                output::<u8>(&device, &Source::text("cut.cpp", part), "absent", 1),
                &["cut.cpp"],
            );
        }
    }
    Ok(())
}
