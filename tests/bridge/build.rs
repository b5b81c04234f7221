//! Compiles the C++ half of the tests.

fn main() {
    cxx_build::bridge("tests/bridge/ffi.rs")
        .files(["cpp/operators.cc", "cpp/callers.cc"])
        .std("c++17")
        .warnings_into_errors(true)
        .compile("bridge-tests");
    println!("cargo::rerun-if-changed=cpp");
}
