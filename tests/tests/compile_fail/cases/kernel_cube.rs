use ascend::kernel::layout::{Nz, Sums, Zn, Zz};
use ascend::kernel::unit::{Cube, Fix, Mte2, Vector};
use ascend::kernel::{A1, A2, CubePipe, Finish, Matmul, Matrix, Nd, Pipe, Queue, Window};
use ascend::prelude::*;

#[kernel(helper)]
fn a_cube_queue_on_a_vector_core(pipe: &Pipe) {
    pipe.queue::<A1, f16>(1, 256);
}

#[kernel(helper)]
fn a_cube_pipe_on_a_vector_core(pipe: &Pipe) {
    pipe.barrier::<Cube>();
    pipe.order::<Fix, Mte2>();
}

#[kernel(helper)]
fn a_matmul_on_a_vector_core(pipe: &Pipe) {
    Matmul::<f16>::new(pipe);
}

#[kernel(helper)]
fn the_vector_unit_on_a_cube_core(pipe: &CubePipe) {
    pipe.queue::<VecIn, f16>(1, 16, 16);
    pipe.barrier::<Vector>();
}

#[kernel(helper)]
fn operands_in_the_wrong_layout(c: &mut Matrix<Sums, f32>, a: &Matrix<Nz, f16>, b: &Matrix<Zn, f16>) {
    c.mmad(a, b, [16, 16, 16]);
}

#[kernel(helper)]
fn sums_of_the_wrong_type(c: &mut Matrix<Sums, f32>, a: &Matrix<Zz, i8>, b: &Matrix<Zn, i8>) {
    c.mmad(a, b, [16, 16, 16]);
}

#[kernel(helper)]
fn a_store_that_no_chip_has(c: &Matrix<Sums, i32>, out: &mut Global<f32>) {
    c.store_to(out, Nd::dense(16, 16), Finish::new());
}

#[kernel(helper)]
fn read_before_the_load_has_ended(a1: &Queue<A1, f16>, a2: &Queue<A2, f16>) {
    a2.alloc().load(&a1.alloc(), Window::whole(16, 16));
}

fn main() {}
