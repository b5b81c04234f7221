//! Both compile routes, the cache, bundles and modules.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ascend::kernel::{CoreKind, In, Out, Source};
use ascend::prelude::*;
use ascend::{Bundle, Module, Result};
use ascend_tests::assert_error;

use super::on_machine;

#[kernel(elementwise)]
fn double(x: f32) -> f32 {
    x * 2.0
}

mod edited {
    #[ascend::kernel(elementwise)]
    pub fn double(x: f32) -> f32 {
        x * 3.0
    }
}

/// Launches on a device that is opened anew, and so has loaded nothing.
fn run(kernel: Kernel<(In<f32>, Out<f32>)>) -> Result<Vec<f32>> {
    let stream = Device::new(0)?.stream()?;
    let (x, mut y) = (stream.upload(&[1.0, 2.0])?, stream.zeros(2)?);
    launch!(kernel<<<1, &stream>>>(&x, &mut y))?;
    stream.download(&y)
}

fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap().into()
}

fn entries() -> Vec<PathBuf> {
    let files = fs::read_dir(folder("ASCEND_KERNEL_CACHE")).unwrap();
    files.map(|entry| entry.unwrap().path()).collect()
}

fn with_bisheng(libraries: &Path, _: &mut Command) {
    let compiler = Path::new(env!("CARGO_BIN_EXE_stand-in-compiler"));
    ascend_tests::stand_in::install_toolkit(libraries.parent().unwrap(), compiler).unwrap();
}

fn with_only_bisheng(libraries: &Path, command: &mut Command) {
    with_bisheng(libraries, command);
    fs::remove_file(libraries.join("libacl_rtc.so")).unwrap();
}

fn recording_runs(libraries: &Path, command: &mut Command) {
    let runs = libraries.with_file_name("runs");
    fs::create_dir(&runs).unwrap();
    command.env("STAND_IN_RUNS", runs);
}

/// The core of each of `bisheng`'s runs so far.
fn runs() -> Vec<String> {
    let files = fs::read_dir(folder("STAND_IN_RUNS")).unwrap();
    let mut cores =
        Vec::from_iter(files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()));
    cores.sort();
    cores
}

#[kernel(aicpu)]
fn negate(x: &mut CpuSlice<i32>) {
    x[0] = -x[0];
}

#[test]
fn what_aclrtc_cannot_compile_goes_to_bisheng_although_it_is_present() {
    let prepare = |libraries: &Path, command: &mut Command| {
        with_bisheng(libraries, command);
        recording_runs(libraries, command);
    };
    on_machine(prepare, || {
        Bundle::new().add(double, &["Ascend910B4", "Ascend950PR_9589"])?;
        assert!(runs().is_empty());
        Bundle::new().add(double, &["Ascend310P3"])?;
        assert_eq!(runs(), ["dav-m200"]);

        let stream = Device::new(0)?.stream()?;
        let mut x = stream.upload(&[7])?;
        launch!(negate<<<1, &stream>>>(&mut x))?;
        assert_eq!(stream.download(&x)?, [-7]);
        assert_eq!(runs(), ["aicpu", "dav-m200"]);
        Ok(())
    });
}

#[test]
fn a_cached_kernel_is_reused_and_a_damaged_or_exposed_one_is_rebuilt() {
    on_machine(
        |_, _| {},
        || {
            run(double())?;
            let [entry] = &entries()[..] else {
                panic!("not one entry")
            };
            let is_rebuilt = || {
                let before = File::open(entry).unwrap();
                assert_eq!(run(double()).unwrap(), [2.0, 4.0]);
                before.metadata().unwrap().ino() != entry.metadata().unwrap().ino()
            };
            assert!(!is_rebuilt());
            let mut bytes = fs::read(entry).unwrap();
            bytes[100] ^= 1;
            for damaged in [&bytes[..], &bytes[..50]] {
                fs::write(entry, damaged).unwrap();
                assert!(is_rebuilt());
            }
            fs::set_permissions(entry, Permissions::from_mode(0o666)).unwrap();
            assert!(is_rebuilt());
            Ok(())
        },
    );
}

#[test]
fn the_cache_is_bounded_and_shuns_a_folder_that_others_can_write() {
    on_machine(
        |_, _| {},
        || {
            let cache = folder("ASCEND_KERNEL_CACHE");
            let set_mode =
                |mode| fs::set_permissions(&cache, Permissions::from_mode(mode)).unwrap();
            fs::create_dir(&cache).unwrap();
            set_mode(0o777);
            assert_eq!(run(double())?, [2.0, 4.0]);
            assert!(entries().is_empty());

            set_mode(0o700);
            let [old, other] = ["old.ascend-kernel", "notes"].map(|name| cache.join(name));
            for file in [&old, &other] {
                File::create(file).unwrap().set_len(256 << 20).unwrap();
            }
            run(double())?;
            assert!(!old.exists() && other.exists() && entries().len() == 2);
            Ok(())
        },
    );
}

#[test]
fn bisheng_compiles_where_aclrtc_is_absent_and_its_version_is_in_the_key() {
    on_machine(with_only_bisheng, || {
        assert_eq!(run(double())?, [2.0, 4.0]);
        // SAFETY: this process runs one test, and no other thread reads the environment.
        unsafe { std::env::set_var("STAND_IN_VERSION", "2") };
        run(double())?;
        assert_eq!(entries().len(), 2);
        Ok(())
    });
}

#[test]
fn a_bundle_runs_with_no_compiler_but_never_stale_or_on_another_chip() {
    on_machine(with_only_bisheng, || {
        let ours = Bundle::new()
            .add(double, &["Ascend910B1"])?
            .to_bytes()
            .leak();
        let theirs = Bundle::new()
            .add(double, &["Ascend310P3"])?
            .to_bytes()
            .leak();
        assert_error(
            Bundle::new().add(double, &["Ascend1"]).map(drop),
            &["\"Ascend1\" is unknown"],
        );
        fs::remove_dir_all(folder("ASCEND_HOME_PATH").join("bin")).unwrap();

        Bundle::embed(theirs)?;
        assert_error(run(double()), &["no `bisheng`", "Ascend910B1"]);
        assert_error(Bundle::embed(&ours[..99]), &["damaged"]);
        assert_error(Bundle::embed(b"ASCENDKB\x02\0\0\0"), &["version 2"]);
        Bundle::embed(ours)?;
        assert_eq!(run(double())?, [2.0, 4.0]);
        assert_error(run(edited::double()), &["no `bisheng`"]);
        Ok(())
    });
}

fn errors_come_back_whole() -> Result<()> {
    let source = Source::text(
        "bad.asc",
        "#error first\n#error last\n__global__ void bad() {}",
    );
    // SAFETY: the source does not compile.
    let kernel = unsafe { Module::from_source(&Device::new(0)?, &source)?.kernel::<()>("bad") };
    assert_error(kernel, &["`bad`", "bad.asc:1", "first", "last"]);
    Ok(())
}

#[test]
fn the_errors_of_aclrtc_come_back_whole() {
    on_machine(with_bisheng, errors_come_back_whole);
}

#[test]
fn the_errors_of_bisheng_come_back_whole() {
    on_machine(with_only_bisheng, errors_come_back_whole);
}

fn a_source_is_built_with_its_headers_and_options() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let header =
        "template <int by> __global__ __vector__ void put(__gm__ int32_t* out) { *out = by * N; }";
    fs::write(folder.path().join("put.h"), header).unwrap();
    let text = "#include <put.h>\nint main() { put<1><<<1, nullptr, nullptr>>>(nullptr); }";
    let source = Source::text("put.asc", text)
        .include(folder.path())
        .define("N", 7);
    let device = Device::new(0)?;
    let stream = device.stream()?;
    for auto_sync in [true, false, true] {
        let module = Module::from_source(&device, &source.clone().auto_sync(auto_sync))?;
        // SAFETY: it writes one element.
        let put: Kernel<(Out<i32>,)> = unsafe { module.kernel("put<6>") }?;
        let mut out = stream.zeros(1)?;
        launch!(put<<<1, &stream>>>(&mut out))?;
        assert_eq!(stream.download(&out)?, [42]);
    }
    assert_eq!(entries().len(), 2);
    Ok(())
}

#[test]
fn aclrtc_builds_a_source_with_its_headers_and_options() {
    on_machine(with_bisheng, a_source_is_built_with_its_headers_and_options);
}

#[test]
fn bisheng_builds_a_source_with_its_headers_and_options() {
    on_machine(
        with_only_bisheng,
        a_source_is_built_with_its_headers_and_options,
    );
}

#[test]
fn a_module_takes_bare_pointers_and_outlives_its_queued_launches() {
    const SOURCE: &str = r#"#include "kernel_operator.h"
        extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, float by) {
            *reinterpret_cast<float*>(y) = *reinterpret_cast<float*>(x) + by;
        }"#;
    on_machine(
        |_, _| {},
        || {
            let device = Device::new(0)?;
            let binary = ascend_sys::mock::compile("add", SOURCE).unwrap();
            // SAFETY: the binary is the source above, and each buffer has its one element.
            let add: Kernel<(In<f32>, Out<f32>, f32)> = unsafe {
                let module = Module::load(&device, &binary, CoreKind::Vector)?;
                assert_error(module.kernel::<()>("sub"), &["no kernel \"sub\""]);
                assert_error(
                    Module::load(&device, b"\x7fELF", CoreKind::Ai).map(drop),
                    &["NPU's machine code"],
                );
                module.kernel("add")?
            };
            assert_error(
                Bundle::new().add(&add, &["Ascend910B1"]).map(drop),
                &["only `#[kernel]` functions", "`add`"],
            );
            let other = Device::mock()?.stream()?;
            let (x, mut y) = (other.upload(&[1.0])?, other.zeros(1)?);
            assert_error(
                launch!(add<<<1, &other>>>(&x, &mut y, 2.0)),
                &["another device's"],
            );
            let stream = device.stream()?;
            let (x, mut y) = (stream.upload(&[1.0])?, stream.zeros(1)?);
            launch!(add<<<1, &stream>>>(&x, &mut y, 2.0))?;
            let input = stream.copy_to_npu(&[5.0_f32], &[1])?;
            let plan = Executor::plan(&device, &input, |on, x| {
                let mut y = Tensor::<f32>::zeros(on, &[1])?;
                launch!(add<<<1, on>>>(x, &mut y, 2.0))?;
                Ok(y)
            })?;
            drop(add);
            let sum = plan.run(&stream, &input)?;
            drop(plan);
            assert_eq!(sum.to_vec(&stream)?, [7.0]);
            assert_eq!(stream.download(&y)?, [3.0]);
            Ok(())
        },
    );
}

#[test]
fn a_cube_kernel_is_compiled_for_the_cube_cores() {
    let prepare = |libraries: &Path, command: &mut Command| {
        with_only_bisheng(libraries, command);
        recording_runs(libraries, command);
    };
    on_machine(prepare, || {
        let outcome = ascend_examples::int8_matmul::run(&Device::new(0)?.stream()?, 2, [3, 5, 7])?;
        assert!(outcome.error < 1e-3);
        assert_eq!(runs(), ["dav-c220-cube"]);
        Ok(())
    });
}

#[test]
fn threads_that_race_to_a_first_launch_compile_once_even_with_no_cache() {
    let prepare = |libraries: &Path, command: &mut Command| {
        with_only_bisheng(libraries, command);
        recording_runs(libraries, command);
        command.env("ASCEND_KERNEL_CACHE", libraries.join("libacl_rt.so/cache"));
    };
    on_machine(prepare, || {
        let _open = Device::new(0)?;
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(run(double()).unwrap(), [2.0, 4.0]));
            }
        });
        assert_eq!(runs(), ["dav-c220-vec"]);
        Ok(())
    });
}

#[test]
fn processes_that_start_together_share_one_cache() {
    const SIBLING: &str = "ASCEND_TEST_SIBLING";
    on_machine(
        |_, _| {},
        || {
            if std::env::var_os(SIBLING).is_some() {
                // Each waits here until its input closes.
                std::io::stdin().read_line(&mut String::new()).unwrap();
                for _ in 0..20 {
                    assert_eq!(run(double())?, [2.0, 4.0]);
                }
                return Ok(());
            }
            let start = |()| {
                let mut sibling = Command::new(std::env::current_exe().unwrap());
                sibling.args(std::env::args().skip(1)).env(SIBLING, "1");
                sibling.stdin(Stdio::piped()).spawn().unwrap()
            };
            let mut siblings = [(); 2].map(start);
            siblings
                .iter_mut()
                .for_each(|sibling| drop(sibling.stdin.take()));
            assert!(
                siblings
                    .iter_mut()
                    .all(|sibling| sibling.wait().unwrap().success())
            );

            let [entry] = &entries()[..] else {
                panic!("not one entry")
            };
            let theirs = File::open(entry).unwrap();
            assert_eq!(run(double())?, [2.0, 4.0]);
            assert_eq!(
                theirs.metadata().unwrap().ino(),
                entry.metadata().unwrap().ino()
            );
            Ok(())
        },
    );
}
