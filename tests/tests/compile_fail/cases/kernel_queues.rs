use ascend::kernel::{InPlace, Queue, VecInOut};
use ascend::prelude::*;

#[kernel(helper)]
fn compute_before_the_load_has_ended(xs: &Queue<VecIn, f32>, x: &Global<f32>, to: &mut LocalTensor<f32>) {
    to.abs(&xs.alloc().load(x, 0..8), 8);
}

#[kernel(helper)]
fn use_a_view_of_a_freed_tensor(xs: &Queue<VecIn, f32>) -> f32 {
    let tensor = xs.deque();
    let view = tensor.slice(0..8);
    drop(tensor);
    view.get(0)
}

#[kernel(helper)]
fn write_after_enqueuing(ys: &Queue<VecOut, f32>) {
    let mut tensor = ys.alloc();
    tensor.enque();
    tensor.duplicate(0.0, 8);
}

#[kernel(helper)]
fn store_to_an_input(ys: &Queue<VecOut, f32>, x: &Global<f32>) {
    ys.deque().store(x, 0..8);
}

#[kernel(helper)]
fn add_what_the_vector_unit_cannot(to: &mut LocalTensor<bf16>, x: &LocalTensor<bf16>) {
    to.add(x, x, 8);
}

#[kernel]
fn two_pipes(core: VectorCore) {
    let _pipes = (core.pipe(), core.pipe());
}

#[kernel(helper)]
fn store_before_the_arithmetic_has_ended(both: &Queue<VecInOut, f32>, out: &mut Global<f32>) {
    both.alloc().compute().store(out, 0..8);
}

#[kernel(helper)]
fn ask_a_queue_of_depth_zero(xs: &Queue<VecIn, f32, InPlace>) -> bool {
    xs.has_free_buffer()
}

#[kernel(helper)]
fn add_atomically_what_no_chip_can(ys: &Queue<VecOut, u64>, out: &mut Global<u64>) {
    ys.deque().store_add(out, 0..8);
}

fn main() {}
