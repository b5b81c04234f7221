//! Compiles the C++ side of the bridge. Without the `cxx` feature it does nothing.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cxx")]
    {
        let include = std::path::absolute("include").expect("the package has a folder");
        cxx_build::CFG.exported_header_dirs.push(&include);
        cxx_build::bridge("src/bridge/ffi.rs")
            .file("src/bridge/border.cc")
            .define("ASCEND_WITHOUT_CANN_HEADERS", None)
            .std("c++17")
            .compile("ascend-bridge");
        println!("cargo::metadata=include={}", include.display());
        for path in ["include", "src/bridge/border.h", "src/bridge/border.cc"] {
            println!("cargo::rerun-if-changed={path}");
        }
    }
}
