//! Compiles the C++ sources. `cxx_build` puts the headers of `ascend` on their include path.

fn main() {
    cxx_build::bridge("src/main.rs")
        .files(["cpp/residual.cc", "cpp/host.cc"])
        .std("c++17")
        .compile("example");
    println!("cargo::rerun-if-changed=cpp");
}
