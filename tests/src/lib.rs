//! What the test suites share.

pub mod calls;
#[cfg(doctest)]
mod docs;
mod kernels;
pub mod library;
mod rerun;
pub mod stand_in;

use std::sync::LazyLock;

use ascend::mock::Chip;
use ascend::{Device, MockBuilder, Stream};

pub use kernels::{both_ways, faults_both_ways};
pub use rerun::{rerun, this_test};

/// The device under test: a private mock, or device 0 if `ASCEND_BACKEND` names a back end.
pub fn device() -> Device {
    machine_device().unwrap_or_else(|| Device::mock().unwrap())
}

/// As [`device`], but a mock runs each task as late as it may, so that a missing wait always shows.
pub fn lazy_device() -> Device {
    machine_device().unwrap_or_else(|| MockBuilder::new().on_demand().build().unwrap())
}

/// A stream of a private mock of this chip.
pub fn stream_on(chip: &'static Chip) -> Stream {
    let device = MockBuilder::new().chip(chip).build().unwrap();
    device.stream().unwrap()
}

/// Several devices of one machine: private mocks, or the first few if `ASCEND_BACKEND` names a back end.
pub fn devices(count: usize) -> Vec<Device> {
    match std::env::var_os("ASCEND_BACKEND") {
        Some(_) => (0..count)
            .map(|index| Device::new(index).unwrap())
            .collect(),
        None => MockBuilder::new().build_many(count).unwrap(),
    }
}

/// Device 0, as a device of its own for each test, so that no test sees another's faults.
fn machine_device() -> Option<Device> {
    static KEPT: LazyLock<Device> = LazyLock::new(|| Device::new(0).unwrap());
    std::env::var_os("ASCEND_BACKEND")?;
    // Each test fails with the real cause, and not with that of a poisoned lock.
    Device::new(0).unwrap();
    // SAFETY: `KEPT` keeps the context for good.
    Some(unsafe { Device::adopt(0, KEPT.raw_context()) }.unwrap())
}

/// Asserts that a result is an error whose text has each of `parts`.
#[track_caller]
pub fn assert_error<T>(result: ascend::Result<T>, parts: &[&str]) {
    let Err(error) = result else {
        panic!("expected an error with {parts:?}");
    };
    let text = error.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

/// The C name of a number's type. A name of CANN's stays as it is.
pub fn c_name(rust: &str) -> String {
    match rust {
        "i8" | "i16" | "i32" | "i64" => format!("int{}_t", &rust[1..]),
        "u8" | "u16" | "u32" | "u64" => format!("uint{}_t", &rust[1..]),
        "usize" => "size_t".into(),
        "f32" => "float".into(),
        "f64" => "double".into(),
        _ => rust.trim_start_matches("c_").into(),
    }
}
