//! Prints C++ that compiles only if `ascend-sys` agrees with the vendor's headers.
//!
//! `header-check LIBRARY...` covers the declarations of those libraries: `Runtime`, `Operands`,
//! `Operators`, `Models`, `Collectives`, `Compiler`, `Profiler`.
//! Pass the headers to the compiler with `-include`.

use ascend_sys::ERRORS;
use ascend_sys::declared::{self, Declared};
use ascend_tests::calls::{CALLS, FIRST_PHASES};

/// The parameters that each operator's second phase has.
const SECOND_PHASE: &[(&str, &str)] = &[
    ("workspace", "*mut c_void"),
    ("size", "u64"),
    ("executor", "*mut aclOpExecutor"),
    ("stream", "aclrtStream"),
];

const PRELUDE: &str = "\
#include <cstddef>
#include <cstdint>
#include <type_traits>
// Rust has an integer of the same size where C has an enum, and bytes where it has a union.
template <class C, class Rust> constexpr bool stands_for =
    std::is_same_v<C, Rust> || (sizeof(C) == sizeof(Rust) &&
        ((std::is_enum_v<C> && std::is_integral_v<Rust>) || (std::is_union_v<C> && std::is_array_v<Rust>)));
template <class T> using Const = const T;
template <class T> using Pointer = T*;
template <class T, size_t N> using Array = T[N];";

/// The C++ for a Rust type. A name of CANN's stays as it is, and is checked as an alias.
fn cpp(rust: &str) -> String {
    let rust = &*rust.replace(char::is_whitespace, "");
    if let Some(target) = rust.strip_prefix("*mut") {
        return format!("Pointer<{}>", cpp(target));
    }
    if let Some(target) = rust.strip_prefix("*const") {
        return format!("Pointer<Const<{}>>", cpp(target));
    }
    if let Some((element, len)) = rust
        .strip_prefix('[')
        .and_then(|array| array.split_once(';'))
    {
        return format!("Array<{}, {}>", cpp(element), len.trim_end_matches(']'));
    }
    if let Some(callback) = rust.strip_prefix("Option<unsafeextern\"C\"fn(") {
        let parameters = callback.trim_end_matches([')', '>']).split(',');
        return format!(
            "Pointer<void({})>",
            parameters.map(cpp).collect::<Vec<_>>().join(", ")
        );
    }
    ascend_tests::c_name(rust)
}

fn assert(name: &str, condition: String) {
    println!("static_assert({condition}, \"{name}\");");
}

fn check(declared: &Declared) {
    match *declared {
        Declared::Alias(name, rust) => assert(name, format!("stands_for<{name}, {}>", cpp(rust))),
        Declared::Opaque(name) => assert(name, format!("std::is_class_v<{name}>")),
        Declared::Constant(name, value) => assert(name, format!("{name} == {value}")),
        Declared::Struct(name, size, align, fields) => {
            assert(
                name,
                format!("sizeof({name}) == {size} && alignof({name}) == {align}"),
            );
            for (field, offset, rust) in fields {
                let field = field.trim_start_matches("r#");
                let same_type = format!("stands_for<decltype({name}::{field}), {}>", cpp(rust));
                assert(
                    name,
                    format!("offsetof({name}, {field}) == {offset} && {same_type}"),
                );
            }
        }
    }
}

fn check_function(name: &str, parameters: &[(&str, &str)], result: &str) {
    let parameters: Vec<_> = parameters.iter().map(|(_, rust)| cpp(rust)).collect();
    let signature = format!("{}({})", cpp(result), parameters.join(", "));
    assert(
        name,
        format!("std::is_same_v<decltype({name}), {signature}>"),
    );
}

fn main() {
    let libraries: Vec<_> = std::env::args().skip(1).collect();
    let wanted = |library: &str| libraries.iter().any(|word| word == library);
    println!("{PRELUDE}");
    for (_, name, parameters, result) in CALLS.iter().filter(|call| wanted(call.0)) {
        check_function(name, parameters, result);
    }
    if wanted("Operators") {
        for (operator, name, parameters, result) in FIRST_PHASES {
            check_function(name, parameters, result);
            check_function(operator, SECOND_PHASE, result);
        }
    }
    for (library, prefix, list) in [
        ("Runtime", "ACL_", declared::RUNTIME),
        ("Collectives", "HCCL_", declared::COLLECTIVES),
        ("Operators", "ACLNN_", declared::OPERATORS),
    ] {
        if wanted(library) {
            let codes = ERRORS.iter().filter(|(name, _)| name.starts_with(prefix));
            codes.for_each(|&(name, code)| check(&Declared::Constant(name, code.into())));
            list.iter().for_each(check);
        }
    }
}
