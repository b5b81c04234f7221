use ascend::prelude::*;

#[kernel]
fn unknown_method(_core: VectorCore, n: u32) {
    let _ = n.count_ones();
}

fn unmarked() {}

#[kernel]
fn unmarked_function(_core: VectorCore) {
    unmarked();
}

#[kernel]
fn double_precision(_core: VectorCore) {
    let _ = 0.5_f64;
}

#[kernel]
fn half_arithmetic(_core: VectorCore, x: f16) {
    let _ = x * x;
}

#[kernel]
struct Guard {
    id: u32,
}

impl Drop for Guard {
    fn drop(&mut self) {}
}

#[kernel(helper)]
fn ping() {
    pong();
}

#[kernel(helper)]
fn pong() {
    ping();
}

fn main() {}
