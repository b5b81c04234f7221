//! Ascend C frees a tensor exactly where Rust drops it. The queue here has two buffers, so a free
//! that is missing, late or repeated is a fault.

use ascend::kernel::{Allocated, Dequeued, Queue, QueueTensor};
use ascend::prelude::*;
use ascend_tests::both_ways;

use super::emit;

type Inputs<'k> = Queue<'k, VecIn, i32>;
type Input<'q> = QueueTensor<'q, VecIn, i32, Dequeued>;

#[kernel(helper)]
fn fetch<'q>(queue: &'q Inputs, x: &Global<i32>, at: usize) -> Input<'q> {
    queue.alloc().load(x, at..at + 1).enque();
    queue.deque()
}

#[kernel(helper)]
fn consume(tensor: Input, early: bool) -> i32 {
    if early {
        return -1;
    }
    tensor.get(0)
}

#[kernel(helper)]
fn ignore(_: QueueTensor<VecIn, i32, Allocated>) {}

#[kernel(helper)]
fn replace<'q>(place: &mut Input<'q>, with: Input<'q>) {
    *place = with;
}

#[kernel]
struct Pair<'q> {
    left: Input<'q>,
    right: Input<'q>,
}

/// Goes through each way of ending a tensor's life, with the bits of `at` as its conditions.
#[kernel(helper)]
fn one_turn(xs: &Inputs, x: &Global<i32>, at: usize) -> i32 {
    let (odd, high) = (at & 1 == 1, at & 2 == 2);
    let mut sum = 0;
    {
        let maybe_moved = fetch(xs, x, at);
        if odd {
            sum += consume(maybe_moved, high);
        }
    }
    {
        let maybe_filled;
        if high {
            maybe_filled = fetch(xs, x, at);
            sum += maybe_filled.get(0);
        }
    }
    {
        let pair = Pair {
            right: fetch(xs, x, 1),
            left: fetch(xs, x, 2),
        };
        let chosen = if odd { pair.left } else { pair.right };
        sum += 10 * chosen.get(0);
    }
    {
        let [first, _] = [fetch(xs, x, 3), fetch(xs, x, 4)];
        let mut carried = first;
        for turn in 0..3 {
            let next = fetch(xs, x, turn);
            if turn == at {
                continue;
            }
            sum += carried.get(0);
            carried = next;
        }
        replace(&mut carried, fetch(xs, x, 5));
        sum += carried.get(0);
    }
    'outer: for row in 0..3 {
        let _held = fetch(xs, x, row);
        for _ in 0..2 {
            let inner = fetch(xs, x, at);
            match (row + at) % 3 {
                0 => continue 'outer,
                1 if high => break 'outer,
                _ => drop(inner),
            }
            ignore(xs.alloc());
            if odd {
                break;
            }
        }
    }
    let _ = xs.alloc();
    xs.alloc();
    while fetch(xs, x, 7).get(0) > sum % 9 && fetch(xs, x, 0).get(0) == 0 {
        let _both = (xs.alloc(), xs.alloc());
        sum += 1;
    }
    let last = fetch(xs, x, at);
    sum + consume(
        fetch(xs, x, 6),
        if at == 7 { return last.get(0) } else { odd },
    )
}

#[kernel]
fn lifetimes(core: VectorCore, x: &Global<i32>, out: &mut Global<i32>) {
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, i32>(2, 8);
    let mut sums = [0; 8];
    for at in 0..8 {
        sums[at] = one_turn(&xs, x, at);
        let _both_are_free = [xs.alloc(), xs.alloc()];
    }
    emit(&pipe, sums, out);
}

#[test]
fn every_way_of_dropping_a_tensor_frees_it_once() {
    let sums = both_ways(|stream| {
        let (x, mut out) = (stream.upload(&[0, 1, 2, 3, 4, 5, 6, 7])?, stream.zeros(8)?);
        launch!(lifetimes<<<1, stream>>>(&x, &mut out))?;
        stream.download(&out)
    });
    assert_eq!(sums, [31, 33, 31, 33, 31, 33, 31, 7]);
}
