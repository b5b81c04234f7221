//! Queues, copies and flags, and the checks on them. Each mistake has its corrected twin.

/// `file:line` of the line of the calling file that ends with this comment.
macro_rules! at {
    ($comment:expr) => {
        crate::kernels::place(file!(), SOURCE, $comment)
    };
}

mod blocks;
mod cooperation;
mod cooperation_cxx;
mod copies;
mod cube;
mod cxx;
mod endless;
mod mixed;
mod order;
mod queues;
mod settings;
mod unwritten;

use ascend::kernel::{Dequeued, Queue, QueueTensor};
use ascend::prelude::*;
use ascend_tests::{both_ways, faults_both_ways};

/// A kernel of several cases, each with a mistake that it makes only if it is told to.
type Cases = Kernel<(
    u32,
    bool,
    ascend::kernel::In<f32>,
    ascend::kernel::InOut<f32>,
)>;

/// The elements of a case's input, which counts from 0, and of its output, which starts as zeros.
const LEN: usize = 256;

fn counting(len: usize) -> Vec<f32> {
    (0..len).map(|index| index as f32).collect()
}

fn run(
    kernel: &Cases,
    blocks: usize,
    case: u32,
    wrong: bool,
    stream: &Stream,
) -> ascend::Result<Vec<f32>> {
    let (x, mut out) = (stream.upload(&counting(LEN))?, stream.zeros(LEN)?);
    launch!(kernel<<<blocks, stream>>>(case, wrong, &x, &mut out))?;
    stream.download(&out)
}

/// Asserts that a case's report has each of `parts`, and gives the output of its corrected twin.
#[track_caller]
fn twins(kernel: Cases, blocks: usize, case: u32, parts: &[&str]) -> Vec<f32> {
    faults_both_ways(parts, |stream| {
        run(&kernel, blocks, case, true, stream).map(drop)
    });
    both_ways(|stream| run(&kernel, blocks, case, false, stream))
}

/// `mistake` if the case is to be wrong, and otherwise `right`.
#[kernel(helper)]
fn either(wrong: bool, mistake: usize, right: usize) -> usize {
    if wrong { mistake } else { right }
}

/// A tensor of `len` elements of `value`, ready to store.
#[kernel(helper)]
fn filled<'q>(
    queue: &'q Queue<VecOut, f32>,
    value: f32,
    len: usize,
) -> QueueTensor<'q, VecOut, f32, Dequeued> {
    let mut tensor = queue.alloc();
    tensor.duplicate(value, len);
    tensor.enque();
    queue.deque()
}
