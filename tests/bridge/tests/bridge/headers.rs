//! The declarations that C++ gets are those of the table.

use std::fmt::Write;
use std::fs;

use ascend_sys::ERRORS;
use ascend_sys::declared::{self, Declared};
use ascend_tests::calls::{CALLS, FIRST_PHASES, Function};

const FOLDER: &str = "../../crates/ascend/include/ascend/table";

fn cxx(rust: &str) -> String {
    let rust = &*rust.replace(char::is_whitespace, "");
    if let Some(target) = rust.strip_prefix("*mut") {
        return format!("{}*", cxx(target));
    }
    match rust.strip_prefix("*const").map(cxx) {
        Some(target) if target.ends_with('*') => return format!("{target} const*"),
        Some(target) => return format!("const {target}*"),
        None => {}
    }
    if let Some(callback) = rust.strip_prefix("Option<unsafeextern\"C\"fn(") {
        let parameters = callback.trim_end_matches([')', '>']).split(',');
        return format!(
            "void (*)({})",
            Vec::from_iter(parameters.map(cxx)).join(", ")
        );
    }
    ascend_tests::c_name(rust)
}

fn call((_, name, parameters, result): &Function) -> String {
    let typed = parameters
        .iter()
        .map(|(name, rust)| format!("{} {name}", cxx(rust)));
    let names = parameters.iter().map(|(name, _)| *name);
    let (typed, names) = (
        Vec::from_iter(typed).join(", "),
        Vec::from_iter(names).join(", "),
    );
    format!(
        "ASCEND_CALL({}, {name}, ({typed}), ({names}))\n",
        cxx(result)
    )
}

/// The fields of a struct are left to the vendor's headers, where some are unions.
fn types(list: &[Declared], codes: &str) -> String {
    let mut text = String::new();
    for declared in list {
        let _ = match *declared {
            Declared::Alias(name, rust) => writeln!(text, "using {name} = {};", cxx(rust)),
            Declared::Opaque(name) | Declared::Struct(name, ..) => writeln!(text, "struct {name};"),
            Declared::Constant(name, value) if name.starts_with("ACL_") => {
                writeln!(text, "constexpr auto {name} = {value};")
            }
            Declared::Constant(..) => Ok(()),
        };
    }
    let success = [("ACL_SUCCESS", 0), ("ACLNN_SUCCESS", 0)];
    for (name, code) in success.iter().chain(ERRORS) {
        if name.starts_with(codes) {
            let _ = writeln!(text, "#define {name} {code}");
        }
    }
    text
}

#[test]
fn the_stored_declarations_are_those_of_the_table() {
    let of = |library| String::from_iter(CALLS.iter().filter(|it| it.0 == library).map(call));
    let phases = |it: &Function| format!("{}ASCEND_RUN({})\n", call(it), it.0);
    for (name, text) in [
        ("runtime_types", types(declared::RUNTIME, "ACL_")),
        ("operand_types", types(declared::OPERATORS, "ACLNN_")),
        ("runtime", of("Runtime")),
        ("compiler", of("Compiler")),
        ("operands", of("Operands")),
        ("operators", FIRST_PHASES.iter().map(phases).collect()),
    ] {
        let path = format!("{FOLDER}/{name}.inc");
        let text = format!(
            "// Made from the table in ascend-sys, by a test of ascend-bridge-tests.\n{text}"
        );
        if std::env::var_os("ASCEND_BLESS").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert!(
            fs::read_to_string(&path).unwrap() == text,
            "{path} is out of date; ASCEND_BLESS=1 stores it"
        );
    }
}
