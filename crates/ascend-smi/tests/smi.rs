//! The program, on the mock, on the stand-in for CANN, and on installations that are broken.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A home for CANN, and the program with an environment that has little else.
struct Machine {
    home: TempDir,
    smi: Command,
}

impl Machine {
    fn bare() -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut smi = Command::new(env!("CARGO_BIN_EXE_ascend-smi"));
        smi.env_clear().env("HOME", home.path());
        smi.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "CXX"));
        Self { home, smi }
    }

    fn with_cann() -> Self {
        let mut machine = Self::bare();
        ascend_tests::stand_in::install(machine.home.path()).unwrap();
        machine.smi.env("ASCEND_HOME_PATH", machine.home.path());
        machine
    }

    fn path(&self, file: &str) -> PathBuf {
        self.home.path().join(file)
    }

    fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).unwrap();
    }

    /// Makes a new file: the stand-in's libraries are all links to one.
    fn write(&self, file: &str, text: &str) {
        let file = self.path(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let _ = fs::remove_file(&file);
        fs::write(&file, text).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Puts a library in this one's place. What its C++ does not define is still the stand-in's.
    fn replace(&self, library: &str, source: &str) {
        let stand_in = self.path("lib64/libhccl.so");
        let includes = "#include <csignal>\n#include <unistd.h>";
        self.write(
            "stub.cpp",
            &format!("{includes}\nextern \"C\" {{ {source} }}"),
        );
        self.remove(library);
        let mut compiler = Command::new(ascend_sys::mock::compiler());
        compiler.current_dir(&self.home);
        compiler.args([
            "-shared",
            "-fPIC",
            "stub.cpp",
            "-o",
            library,
            "-Wl,--no-as-needed",
        ]);
        assert!(compiler.arg(stand_in).status().unwrap().success());
    }

    /// Asserts the exit code and these parts of the report, in which `~` is the home and each run
    /// of spaces is one. Gives the report.
    #[track_caller]
    fn reports(&mut self, code: i32, parts: &[&str]) -> String {
        let output = self.smi.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let report = Vec::from_iter(text.split_whitespace()).join(" ");
        let report = report.replace(self.home.path().to_str().unwrap(), "~");
        assert_eq!(output.status.code(), Some(code), "{text}");
        for part in parts {
            assert!(report.contains(part), "{part:?} is not in: {text}");
        }
        report
    }
}

#[test]
fn the_mock_is_listed_and_passes() {
    let mut machine = Machine::bare();
    machine.smi.env("ASCEND_BACKEND", "mock");
    machine.reports(
        0,
        &[
            concat!("ascend ", env!("CARGO_PKG_VERSION")),
            "~/Ascend/cann/lib64",
            "the mock, because ASCEND_BACKEND is mock",
            "device 0 mock Ascend 910B1, 24 cube and 48 vector cores, 64.0 of 64.0 GiB free",
            "device 0 copies ok, kernel ok, operator ok",
            "all checks ok",
        ],
    );
}

#[test]
fn only_the_variables_that_matter_are_shown_and_the_users_trace_is_kept() {
    let mut machine = Machine::bare();
    machine.write("trace.json", "mine");
    let trace = machine.path("trace.json");
    machine.smi.env("ASCEND_TRACE", &trace).envs([
        ("ASCEND_BACKEND", "mock"),
        ("ASCEND_API_TOKEN", "a secret"),
        ("CXX", "no-such\x1b[2J"),
    ]);
    let report = machine.reports(0, &["ASCEND_TRACE=\"~/trace.json\"", "[2J: cannot be run"]);
    assert!(!report.contains("secret") && !report.contains('\x1b'));
    assert_eq!(fs::read_to_string(trace).unwrap(), "mine");
}

#[test]
fn an_installation_is_described_and_passes_without_what_is_optional() {
    let mut machine = Machine::with_cann();
    machine.write("share/info/runtime/version.info", "Version=8.5.0\r\n");
    machine.write("opp/version.info", "required_version=1\nversion=8.3\n");
    machine.write("bin/bisheng", "#!/bin/sh\necho clang 15\necho more");
    machine.remove("lib64/libhccl.so");
    let report = machine.reports(
        0,
        &[
            "looked in ~/lib64 and nowhere else",
            "versions opp 8.3 runtime 8.5.0",
            "CANN, because ASCEND_HOME_PATH is set",
            "~/bin/bisheng: clang 15 runtime ~/lib64/libacl_rt.so",
            "collectives ~/lib64/libhccl.so is missing",
            "device 7 Ascend 910B1",
            "device 7 copies ok, kernel ok, operator ok",
        ],
    );
    assert!(!report.contains("lacks"));
}

#[test]
fn a_runtime_that_does_not_load_is_reported_with_its_version() {
    let mut machine = Machine::bare();
    machine.write("Ascend/cann/lib64/libacl_rt.so", &"text ".repeat(99));
    machine.write("Ascend/cann/share/info/runtime/version.info", "Version=9.0");
    let folder = machine.path("Ascend/cann/lib64");
    machine.smi.env("LD_LIBRARY_PATH", folder);
    machine.reports(
        1,
        &[
            "versions runtime 9.0",
            "CANN, because ~/Ascend/cann/lib64/libacl_rt.so exists",
            "FAILED: ~/Ascend/cann/lib64/libacl_rt.so cannot be loaded",
            "ELF",
        ],
    );
}

#[test]
fn a_home_without_cann_is_a_failure_unless_the_mock_is_forced() {
    let mut machine = Machine::bare();
    machine.smi.env("ASCEND_TOOLKIT_HOME", machine.home.path());
    machine.reports(
        1,
        &["runtime none", "FAILED: CANN was not found", "~/lib64"],
    );
    machine.smi.env("ASCEND_BACKEND", "mock");
    machine.reports(0, &["runtime none", "all checks ok"]);
}

#[test]
fn wrong_requests_name_their_cause() {
    let mut machine = Machine::bare();
    machine.smi.env("ASCEND_BACKEND", "cuda");
    machine.reports(1, &["FAILED: ASCEND_BACKEND is \"cuda\""]);
    machine.smi.env("ASCEND_BACKEND", "mock").args(["0", "99"]);
    machine.reports(1, &["no device 99", "device 0 copies ok"]);
    machine.smi.arg("first");
    machine.reports(2, &["'first'"]);
}

#[test]
fn a_machine_whose_driver_fails_or_has_no_card_says_so() {
    for (source, cause) in [
        (
            "int aclInit() { return 507899; }",
            "DRV_INTERNAL_ERROR (507899)",
        ),
        (
            "int aclrtGetDeviceCount(int* count) { return *count = 0; }",
            "CANN finds no NPU",
        ),
    ] {
        let mut machine = Machine::with_cann();
        machine.replace("lib64/libacl_rt.so", source);
        machine.reports(1, &["device 0 FAILED", cause, "npu-smi"]);
    }
}

#[test]
fn a_crash_or_a_hang_in_cann_still_leaves_a_report() {
    for (body, timeout, verdict) in [
        ("raise(SIGKILL)", "300", "crashed, with signal: 9"),
        ("_exit(1)", "300", "crashed, with exit status: 1"),
        ("_exit(0)", "300", "crashed, with exit status: 0"),
        ("pause()", "1", "had not ended after 1 s"),
    ] {
        let mut machine = Machine::with_cann();
        machine.replace(
            "lib64/libacl_rt.so",
            &format!("void aclInit() {{ {body}; }}"),
        );
        machine.smi.args(["--timeout", timeout]);
        machine.reports(1, &["runtime ~/lib64/libacl_rt.so", verdict]);
    }
}

#[test]
fn work_that_succeeds_with_wrong_results_fails_the_self_test() {
    for (library, call, verdict) in [
        ("acl_rt", "aclrtMemcpyAsync", "copies FAILED: element 0 is"),
        (
            "acl_rt",
            "aclrtLaunchKernelWithHostArgs",
            "copies ok kernel FAILED: element 0 is 0, and should be 4 operator ok",
        ),
        (
            "opapi",
            "aclnnMatmul",
            "kernel ok operator FAILED: element 0 is",
        ),
    ] {
        let mut machine = Machine::with_cann();
        machine.replace(
            &format!("lib64/lib{library}.so"),
            &format!("int {call}() {{ return 0; }}"),
        );
        machine.smi.arg("0");
        machine.reports(1, &[verdict]);
    }
}

#[test]
fn missing_compilers_and_operators_fail_their_own_tests() {
    let mut machine = Machine::with_cann();
    machine.remove("lib64/libacl_rtc.so");
    machine.remove("lib64/libopapi.so");
    machine.write("empty.cpp", "");
    let mut compiler = Command::new(ascend_sys::mock::compiler());
    compiler.current_dir(&machine.home);
    compiler.args(["-shared", "empty.cpp", "-o", "lib64/libopapi.so"]);
    assert!(compiler.status().unwrap().success());
    machine.smi.env("PATH", "");
    machine.reports(
        1,
        &[
            "operators ~/lib64/libopapi.so lacks aclnnAdd, ",
            "compiler ~/lib64/libacl_rtc.so is missing",
            "there is no `bisheng` along PATH, nor in bin, ",
            "device 1 copies ok, kernel FAILED, as above, operator FAILED, as above",
        ],
    );
}
