//! Finding CANN, choosing the back end, and what is missing.

use std::fs;
use std::path::Path;
use std::process::Command;

use ascend::prelude::*;
use ascend::raw::sys::ACL_ERROR_REPEAT_INITIALIZE;
use ascend::{Result, raw};
use ascend_tests::assert_error;

use crate::on_machine;

fn copies(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    assert_eq!(stream.download(&stream.upload(&[1, 2, 3])?)?, [1, 2, 3]);
    Ok(())
}

fn doubles(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let x = Tensor::from_slice(&stream, &[1.0f32, 2.0], &[2])?;
    assert_eq!(ops::add(&stream, &x, &x)?.to_vec(&stream)?, [2.0, 4.0]);
    Ok(())
}

fn rename(lib: &Path, from: &str, to: &str) {
    fs::rename(lib.join(from), lib.join(to)).unwrap();
}

/// Takes a function out of the stand-in, by changing its name wherever the file has it.
fn remove_symbol(lib: &Path, name: &str) {
    let (file, needle) = (lib.join("libacl_rt.so"), format!("\0{name}\0"));
    let mut bytes = fs::read(&file).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, &needle).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at + 1] = b'_');
    fs::write(file, bytes).unwrap();
}

/// Puts a runtime that is built from this C++ in the stand-in's place.
fn replace_runtime(lib: &Path, source: &str) {
    fs::remove_file(lib.join("libacl_rt.so")).unwrap();
    build_library(lib, "libacl_rt.so", source);
}

fn build_library(lib: &Path, name: &str, source: &str) {
    fs::write(lib.join("stub.cpp"), format!("extern \"C\" {{ {source} }}")).unwrap();
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
    compiler
        .current_dir(lib)
        .args(["-shared", "-fPIC", "stub.cpp", "-o", name]);
    assert!(compiler.status().unwrap().success());
}

#[test]
fn an_installation_is_used_without_being_asked_for() {
    on_machine(
        |_, _| {},
        || {
            let device = Device::new(0)?;
            assert_eq!(
                (device.is_mock(), &*device.to_string()),
                (false, "Ascend 910B1")
            );
            assert!(device.as_mock().is_none());
            let pipeline = device.pipeline(|| Ok(()));
            assert_error(pipeline, &["Ascend 910B1 is a card", "`Device::mock()`"]);
            assert_error(Device::new(8), &["no device 8: CANN has 8"]);
            copies(&device)
                .and(doubles(&device))
                .and(doubles(&Device::mock()?))
        },
    );
}

#[test]
fn without_hccl_only_communicators_are_missing() {
    on_machine(
        |lib, _| std::fs::remove_file(lib.join("libhccl.so")).unwrap(),
        || {
            let devices = [Device::new(0)?, Device::new(1)?];
            assert_error(
                ascend::Communicator::all(&devices),
                &["libhccl.so is missing"],
            );
            let (x, stream) = (devices[0].stream()?.upload(&[1, 2])?, devices[1].stream()?);
            assert_eq!(stream.download(&stream.upload(&x)?)?, [1, 2]);
            doubles(&devices[1])
        },
    );
}

#[test]
fn the_mock_can_be_forced() {
    on_machine(
        |_, command| _ = command.env("ASCEND_BACKEND", "mock"),
        || {
            assert!(Device::new(0)?.is_mock());
            Ok(())
        },
    );
}

#[test]
fn an_unknown_back_end_is_an_error() {
    on_machine(
        |_, command| _ = command.env("ASCEND_BACKEND", "cuda"),
        || {
            assert_error(Device::new(0), &["\"cuda\"", "\"cann\" or \"mock\""]);
            Ok(())
        },
    );
}

#[test]
fn the_older_runtime_and_the_split_operator_libraries_serve_too() {
    let prepare = |lib: &Path, _: &mut Command| {
        rename(lib, "libacl_rt.so", "libascendcl.so");
        rename(lib, "libopapi.so", "libopapi_nn.so");
    };
    on_machine(prepare, || doubles(&Device::new(0)?));
}

#[test]
fn the_library_path_is_enough() {
    let prepare = |lib: &Path, command: &mut Command| {
        command
            .env_remove("ASCEND_HOME_PATH")
            .env_remove("ASCEND_TOOLKIT_HOME")
            .env("LD_LIBRARY_PATH", lib);
    };
    on_machine(prepare, || {
        assert!(!Device::new(0)?.is_mock());
        doubles(&Device::new(0)?)
    });
}

#[test]
fn a_runtime_that_the_process_has_loaded_is_shared() {
    let prepare = |lib: &Path, command: &mut Command| {
        let other = lib.join("another installation");
        ascend_tests::stand_in::install(&other).unwrap();
        command
            .env("ASCEND_HOME_PATH", other)
            .env("LD_LIBRARY_PATH", lib);
    };
    on_machine(prepare, || {
        // SAFETY: it is the stand-in, and the function has this signature.
        let (_runtime, first_init) = unsafe {
            let runtime = libloading::Library::new("libacl_rt.so").unwrap();
            let code = runtime
                .get::<extern "C" fn(*const u8) -> i32>("aclInit")
                .unwrap()(std::ptr::null());
            (runtime, code)
        };
        // SAFETY: a null path is allowed.
        let second_init = unsafe { raw::sys::Api::cann().unwrap().aclInit(std::ptr::null()) };
        assert_eq!((first_init, second_init), (0, ACL_ERROR_REPEAT_INITIALIZE));
        doubles(&Device::new(0)?)
    });
}

#[test]
fn a_missing_runtime_is_an_error_that_says_where_it_was_sought() {
    let prepare = |lib: &Path, command: &mut Command| {
        fs::remove_dir_all(lib).unwrap();
        command.env_remove("LD_LIBRARY_PATH");
    };
    on_machine(prepare, || {
        let folder = format!("{}/lib64", std::env::var("ASCEND_HOME_PATH").unwrap());
        assert_error(
            Device::new(0),
            &["libacl_rt.so and libascendcl.so", &folder, "set_env.sh"],
        );
        copies(&Device::mock()?)
    });
}

#[test]
fn a_file_that_is_no_library_is_an_error_that_names_it() {
    on_machine(
        |lib, _| fs::write(lib.join("libacl_rt.so"), "text ".repeat(99)).unwrap(),
        || {
            assert_error(Device::new(0), &["libacl_rt.so cannot be loaded", "ELF"]);
            Ok(())
        },
    );
}

#[test]
fn a_stub_that_reports_no_device_is_an_error_and_not_the_mock() {
    const STUB: &str = "int aclInit(const char*) { return 0; }
        int aclrtGetDeviceCount(unsigned* count) { *count = 0; return 0; }";
    on_machine(
        |lib, _| replace_runtime(lib, STUB),
        || {
            assert_eq!(Device::count()?, 0);
            assert_error(
                Device::new(0),
                &["no NPU", "container", "ASCEND_BACKEND=mock"],
            );
            Ok(())
        },
    );
}

#[test]
fn so_is_a_runtime_that_cannot_reach_its_driver() {
    on_machine(
        |lib, _| replace_runtime(lib, "int aclInit(const char*) { return 507899; }"),
        || {
            assert_error(
                Device::new(0),
                &["aclInit", "DRV_INTERNAL_ERROR (507899)", "npu-smi"],
            );
            Ok(())
        },
    );
}

#[test]
fn a_missing_symbol_fails_only_its_own_feature() {
    on_machine(
        |lib, _| remove_symbol(lib, "aclrtMallocHost"),
        || {
            let device = Device::new(0)?;
            assert_error(
                device.pinned::<u8>(1),
                &["aclrtMallocHost", "not in", "libacl_rt.so", "8.5"],
            );
            copies(&device).and(doubles(&device))
        },
    );
}

#[test]
fn so_does_a_missing_operator() {
    on_machine(
        |lib, _| remove_symbol(lib, "aclnnMul"),
        || {
            let stream = Device::new(0)?.stream()?;
            let x = Tensor::<f32>::zeros(&stream, &[2])?;
            assert_error(
                ops::mul(&stream, &x, &x),
                &["aclnnMul", "libopapi.so", "8.5"],
            );
            doubles(stream.device())
        },
    );
}

#[test]
fn so_does_a_missing_library() {
    on_machine(
        |lib, _| fs::remove_file(lib.join("libnnopbase.so")).unwrap(),
        || {
            let device = Device::new(0)?;
            assert_error(
                doubles(&device),
                &["aclnnAdd", "libnnopbase.so is missing", "8.5"],
            );
            copies(&device)
        },
    );
}

ascend::operators! {
    // SAFETY: the first is the function of the test's package, and the second exists nowhere.
    unsafe extern "aclnn" {
        fn aclnnCustom(x: &Tensor<f32>, code: i64, factor: f64);
        fn aclnnMisspelt(x: &Tensor<f32>);
    }
}

#[test]
fn custom_operators_are_found_in_their_packages() {
    on_machine(
        |lib, command| {
            let source = "int aclnnCustomGetWorkspaceSize(void*, long code, double factor, void*, void*) { return code * factor; } \
                          int aclnnCustom() { return 0; }";
            let folder = lib.join("ours/op_api/lib");
            fs::create_dir_all(&folder).unwrap();
            build_library(&folder, "libcust_opapi.so", source);
            command.env(
                "ASCEND_CUSTOM_OPP_PATH",
                format!("{0}/gone:{0}/ours:", lib.display()),
            );
        },
        || {
            let device = Device::new(0)?;
            let on = &device.stream()?;
            let x = Tensor::zeros(on, &[1])?;
            aclnnCustom(on, &x, 0, 0.0)?;
            assert_eq!(
                aclnnCustom(on, &x, 322_004, 0.5).unwrap_err().code(),
                Some(161_002)
            );
            let places = [
                "gone/op_api/lib/libcust_opapi.so cannot be loaded",
                "ours/op_api/lib/libcust_opapi.so",
            ];
            assert_error(aclnnMisspelt(on, &x), &places);
            doubles(&device)
        },
    );
}

#[test]
fn only_models_need_the_library_for_models() {
    on_machine(
        |lib, _| fs::remove_file(lib.join("libacl_mdl.so")).unwrap(),
        || {
            let device = Device::new(0)?;
            assert_error(
                ascend::Model::from_bytes(&device, b"IMOD"),
                &["aclmdlLoadFromMem", "libacl_mdl.so is missing"],
            );
            doubles(&device)
        },
    );
}
