use ascend::prelude::*;

#[kernel]
fn closure(core: VectorCore) {
    let _ = || core.block_index();
}

#[kernel]
fn printing(core: VectorCore) {
    dbg!(core.block_index());
}

#[kernel(helper)]
fn recursive(n: u32) {
    recursive(n);
}

#[kernel(elementwise)]
fn branching(x: f32) -> f32 {
    while x > 0.0 {}
}

#[kernel(helper)]
fn lengthened(queue: &ascend::kernel::Queue<VecIn, f32>) -> f32 {
    let tensor = &*queue.deque();
    tensor.get(0)
}

fn main() {}
