//! The file of a trace, and `ASCEND_TRACE`.

use std::fs;
use std::path::Path;
use std::process::Output;

use ascend::Result;
use ascend::prelude::*;
use ascend::trace::range;
use ascend_tests::{assert_error, device, devices, this_test};

use super::Timeline;

/// What the process of a test is to do, if it is one that [`child`] has started.
fn role() -> Option<String> {
    std::env::var("TRACE_TEST_ROLE").ok()
}

fn child(role: &str, path: &Path) -> Output {
    let variables = [
        ("TRACE_TEST_ROLE", role),
        ("ASCEND_TRACE", path.to_str().unwrap()),
    ];
    this_test(&[], &variables).output().unwrap()
}

fn files_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    (entries.map(|it| it.unwrap().file_name().into_string().unwrap())).collect()
}

/// Uses a device that it drops, then two that it keeps, from threads of their own, and ends as told.
fn program(ending: &str) -> Result<()> {
    let _range = range("all of it");
    device().stream()?.upload(&[1])?;
    std::env::set_current_dir(std::env::temp_dir()).unwrap();
    let work = |device: Device| {
        let stream = device.stream()?;
        stream.zeros::<u8>(1).map(|buffer| (stream, buffer))
    };
    let threads = devices(2)
        .into_iter()
        .map(|it| std::thread::spawn(move || work(it)));
    let kept = threads
        .map(|it| it.join().unwrap())
        .collect::<Result<Vec<_>>>()?;
    match ending {
        "leak" => std::mem::forget(kept),
        "panic" => panic!("on purpose"),
        "exit" => std::process::exit(3),
        "exit at a gate" => {
            kept[0].0.wait_notify(&kept[0].0.device().notify()?)?;
            std::process::exit(3)
        }
        "abort" => std::process::abort(),
        _ => {}
    }
    Ok(())
}

#[test]
fn the_variable_gives_a_whole_file_however_the_program_ends() -> Result<()> {
    if let Some(ending) = role() {
        return program(&ending);
    }
    let endings = [
        ("return", 0),
        ("leak", 0),
        ("panic", 101),
        ("exit", 3),
        ("exit at a gate", 3),
    ];
    for (ending, code) in endings {
        let folder = tempfile::tempdir().unwrap();
        let variables = [
            ("TRACE_TEST_ROLE", ending),
            ("ASCEND_TRACE", "轨迹 %p.json"),
        ];
        let output = this_test(&[], &variables)
            .current_dir(&folder)
            .output()
            .unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{ending}: {said}");

        let [name] = &files_in(folder.path())[..] else {
            panic!("{ending}: {said}")
        };
        assert!(
            name["轨迹 ".len()..]
                .replace(".json", "")
                .parse::<u32>()
                .is_ok()
        );
        assert!(
            said.contains(name) && said.contains("memory      fill"),
            "{said}"
        );
        let timeline = Timeline::read(&folder.path().join(name));
        assert_eq!(
            timeline.on("stream"),
            ["copy host to device", "fill", "fill"],
            "{ending}"
        );
        assert_eq!(timeline.only("all of it").category, "range");
    }
    Ok(())
}

#[test]
fn a_run_that_is_killed_or_opens_no_device_leaves_the_old_file() -> Result<()> {
    match role().as_deref() {
        Some("abort") => return program("abort"),
        Some(_) => {
            let _range = range("alone");
            return Ok(());
        }
        None => {}
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    fs::write(&path, "old").unwrap();
    for (role, succeeds) in [("abort", false), ("no device", true)] {
        assert_eq!(child(role, &path).status.success(), succeeds);
        assert_eq!(files_in(folder.path()), ["trace.json"]);
        assert_eq!(fs::read(&path).unwrap(), b"old");
    }
    Ok(())
}

#[test]
fn a_path_that_cannot_be_written_is_refused_at_the_start() {
    if role().is_some() {
        return assert_error(
            Device::mock(),
            &["missing", "does not exist", "set ASCEND_TRACE to"],
        );
    }
    let (device, folder) = (device(), tempfile::tempdir().unwrap());
    let missing = folder.path().join("missing/trace.json");
    assert_error(
        device.trace(&missing),
        &[missing.to_str().unwrap(), "its folder does not exist"],
    );
    assert_error(device.trace(folder.path()), &["it is not a file"]);
    assert_error(
        device.trace(folder.path().join("new/")),
        &["it is not a file"],
    );
    assert_error(device.trace(""), &["a trace cannot be written"]);
    assert!(child("open", &missing).status.success());
    assert_eq!(files_in(folder.path()), [""; 0]);
}

#[test]
fn a_folder_that_is_gone_at_the_end_is_an_error() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let trace = device().trace(folder.path().join("trace.json"))?;
    drop(folder);
    assert_error(trace.finish(), &["trace.json", "its folder does not exist"]);
    Ok(())
}

#[test]
fn a_guard_that_is_dropped_at_once_says_how_to_keep_it() -> Result<()> {
    if let Some(role) = role() {
        let (device, folder) = (device(), tempfile::tempdir().unwrap());
        let trace = device.trace(folder.path().join("part.json"))?;
        let _kept = (role == "keep").then_some(trace);
        return device.stream()?.zeros::<u8>(1).map(drop);
    }
    for (role, is_told) in [("drop", true), ("keep", false)] {
        let output = child(role, Path::new(""));
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        for part in ["part.json has no work", "keep it with `let _trace = ...`"] {
            assert_eq!(said.contains(part), is_told, "{said}");
        }
    }
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    fs::write(&file, "old").unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let device = device();
    let trace = device.trace(&link)?;
    device.stream()?.zeros::<u8>(1)?;
    drop(trace);
    assert!(link.is_symlink());
    assert_eq!(Timeline::read(&file).on("stream"), ["fill"]);
    Ok(())
}

#[test]
fn a_trace_that_is_full_counts_what_it_leaves_out() -> Result<()> {
    if role().is_some() {
        let stream = device().stream()?;
        (0..500_002).for_each(|_| drop(range("r")));
        return stream.zeros::<u8>(1).map(drop);
    }
    let folder = tempfile::tempdir().unwrap();
    let said = String::from_utf8(child("fill", &folder.path().join("trace.json")).stderr).unwrap();
    assert!(
        said.contains(" 500000 ") && said.contains("Calls left out: 3."),
        "{said}"
    );
    Ok(())
}
