//! Runs a kernel test twice: with the kernels' Rust, and with their generated Ascend C.

use ascend::{Device, Element, MockBuilder, Result, Stream};

use crate::{assert_error, device};

/// Runs `test` on the device under test, and on a mock that runs Ascend C.
fn each_way<T>(test: impl Fn(&Stream) -> Result<T>) -> [Result<T>; 2] {
    let devices = [device(), MockBuilder::new().ascend_c().build().unwrap()];
    devices.map(|device| test(&device.stream()?))
}

/// The result of `test`, which must have the same bits both ways.
#[track_caller]
pub fn both_ways<T: Element>(test: impl Fn(&Stream) -> Result<Vec<T>>) -> Vec<T> {
    let [rust, ascend_c] = each_way(test).map(Result::unwrap);
    assert_eq!(rust.len(), ascend_c.len());
    for (index, (a, b)) in rust.iter().zip(&ascend_c).enumerate() {
        let same = bytemuck::bytes_of(a) == bytemuck::bytes_of(b);
        assert!(
            same,
            "element {index} is {a} from Rust, but {b} from Ascend C"
        );
    }
    rust
}

/// Asserts that what `test` queues faults both ways, and that the Rust's report has each of `parts`.
#[track_caller]
pub fn faults_both_ways(parts: &[&str], test: impl Fn(&Stream) -> Result<()>) {
    let run = |stream: &Stream| test(stream).and_then(|()| stream.synchronize());
    for result in each_way(run) {
        assert_error(result, &["device fault"]);
    }
    // The device under test may be a card, which runs no Rust.
    assert_error(run(&Device::mock().unwrap().stream().unwrap()), parts);
}
