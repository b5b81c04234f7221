use ascend::prelude::*;

#[kernel(elementwise)]
fn assigns_to_an_input(x: f32) -> f32 {
    x += 1.0;
    x
}

#[kernel(elementwise)]
fn too_few_results(x: f32) -> (f32, f32) {
    x
}

#[kernel(elementwise)]
fn wide_index(#[index] i: usize) -> f32 {
    i as f32
}

#[kernel(elementwise)]
fn divides_by_elements(a: i32, b: i32) -> i32 {
    a / b
}

#[kernel(elementwise)]
fn returns_a_condition(x: f32) -> f32 {
    x > 0.0
}

#[kernel(aicpu)]
fn global_on_the_cpu(x: &Global<f32>) {}

#[kernel]
fn prints_a_width(_core: VectorCore, x: f32) {
    println!("{x:.3}");
}

fn main() {}
