//! What the test suites share.

mod kernels;

use ascend::{Device, MockBuilder};

pub use kernels::{both_ways, faults_both_ways};

/// The device under test: a private mock, or device 0 if `ASCEND_BACKEND` names a back end.
pub fn device() -> Device {
    machine_device().unwrap_or_else(|| Device::mock().unwrap())
}

/// As [`device`], but a mock runs each task as late as it may, so that a missing wait always shows.
pub fn lazy_device() -> Device {
    machine_device().unwrap_or_else(|| MockBuilder::new().on_demand().build().unwrap())
}

fn machine_device() -> Option<Device> {
    std::env::var_os("ASCEND_BACKEND").map(|_| Device::new(0).unwrap())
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
