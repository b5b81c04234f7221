//! Kernels that are wrong. On a card each gives a wrong number, a hang or a bare error code.

use ascend::Result;
use ascend::kernel::InOut;
use ascend::prelude::*;

#[kernel]
fn short_copy(core: VectorCore, y: &mut Global<f32>) {
    let ys = core.pipe().queue::<VecOut, f32>(1, 8);
    let mut ones = ys.alloc();
    ones.duplicate(1.0, 8);
    ones.enque();
    ys.deque().store_plain(y, 0..4);
}

#[kernel]
fn misaligned(core: VectorCore, _y: &mut Global<f32>) {
    let mut buffer = core.pipe().buffer::<f32>(64);
    buffer.slice_mut(1..9).duplicate(1.0, 8);
}

#[kernel]
fn oversized(core: VectorCore, _y: &mut Global<f32>) {
    let pipe = core.pipe();
    let _xs = pipe.queue::<VecIn, f32>(2, 16_384);
    let _ys = pipe.queue::<VecOut, f32>(2, 8_192);
}

#[kernel]
fn never_zeroed(core: VectorCore, _y: &mut Global<f32>) {
    let mut sums = core.pipe().buffer::<f32>(64);
    sums.add_scalar_in_place(1.0, 64);
}

#[kernel]
fn rounded_up(core: VectorCore, y: &mut Global<f32>) {
    let share = Tile::new(core.block_index() * 20, 20_usize.next_multiple_of(8));
    let ys = core.pipe().queue::<VecOut, f32>(1, share.len());
    let mut ones = ys.alloc();
    ones.duplicate(1.0, share.len());
    ones.enque();
    ys.deque().store(y, share);
}

/// What each mistake is, and how its launch on `stream` ends.
pub fn make_all(stream: &Stream) -> [(&'static str, Result<()>); 5] {
    let mistakes = [
        ("A plain copy of less than 32 bytes", short_copy()),
        ("An operand that starts at element 1", misaligned()),
        ("Buffers that fill all 192 KiB", oversized()),
        ("A sum that starts from whatever was there", never_zeroed()),
        ("Shares that are rounded up into each other", rounded_up()),
    ];
    let make = |kernel: Kernel<(InOut<f32>,)>| {
        let mut y = stream.zeros(64)?;
        launch!(kernel<<<2, stream>>>(&mut y))?;
        stream.synchronize()
    };
    mistakes.map(|(what, kernel)| (what, make(kernel)))
}
