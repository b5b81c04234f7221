use ascend::prelude::*;

#[kernel]
fn closure(core: VectorCore) {
    let _ = || core.block_index();
}

#[kernel]
fn printing(core: VectorCore) {
    println!("{}", core.block_index());
}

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
    let _ = 0.5;
}

#[kernel]
fn half_arithmetic(_core: VectorCore, x: f16) {
    let _ = x * x;
}

#[kernel(helper)]
fn recursive(n: u32) {
    recursive(n);
}

#[kernel]
struct Guard {
    id: u32,
}

impl Drop for Guard {
    fn drop(&mut self) {}
}

#[kernel(elementwise)]
fn branching(x: f32) -> f32 {
    if x > 0.0 { x } else { 0.0 }
}

fn main() {}
