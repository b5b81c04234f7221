//! What a load leaves in a buffer, however the kernel goes on to use it.

use ascend::prelude::*;
use ascend_tests::both_ways;

use super::noise;

const LEN: usize = 1024;

#[kernel]
fn reloaded(core: VectorCore, x: &Global<f32>, out: &mut Global<f32>, case: u32) {
    let pipe = core.pipe();
    let mut kept = pipe.buffer::<f32>(LEN);
    let ys = pipe.queue::<VecOut, f32>(1, LEN);
    kept.load_from(x, 0..LEN);
    pipe.barrier_all();
    match case {
        0 => kept.load_from(x, LEN..2 * LEN),
        1 => kept.load_from(x, LEN..LEN + LEN / 2),
        2 => kept.load_from(x, LEN..LEN + 8),
        3 => kept.set(5, 100.0),
        4 => kept.mul_scalar_in_place(2.0, LEN / 2),
        _ => kept.duplicate(7.0, 8),
    }
    pipe.barrier_all();
    let mut y = ys.alloc();
    y.add_scalar(&kept, 0.0, LEN);
    y.enque();
    ys.deque().store(out, 0..LEN);
}

#[test]
fn a_buffer_holds_its_load_under_whatever_is_written_later() {
    let x = noise(2 * LEN, 3);
    let doubled = Vec::from_iter(x[..LEN / 2].iter().map(|x| x * 2.0));
    let later: [(usize, &[f32]); 6] = [
        (0, &x[LEN..]),
        (0, &x[LEN..][..LEN / 2]),
        (0, &x[LEN..][..8]),
        (5, &[100.0]),
        (0, &doubled),
        (0, &[7.0; 8]),
    ];
    for (case, (at, written)) in (0..).zip(later) {
        let mut expected = x[..LEN].to_vec();
        expected[at..][..written.len()].copy_from_slice(written);
        let result = both_ways(|stream| {
            let mut out = stream.zeros(LEN)?;
            launch!(reloaded<<<1, stream>>>(&stream.upload(&x)?, &mut out, case))?;
            stream.download(&out)
        });
        assert_eq!(result, expected, "case {case}");
    }
}
