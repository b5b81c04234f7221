//! Names and text that mean something else in C++.

use ascend::kernel::LocalTensor;
use ascend::prelude::*;
use ascend_tests::both_ways;
use ascend_tests::library::Bounds;

use super::emit;

#[kernel]
#[derive(Clone, Copy)]
struct Require {
    float: i32,
    größe: i32,
    errno: [u8; 2],
}

/// Ascend C has a `Duplicate` too, which C++ finds through the tensor's namespace.
#[kernel(helper)]
fn duplicate(tensor: &mut LocalTensor<i32>, value: i32, count: usize) {
    tensor.duplicate(value + 1, count);
}

#[kernel(helper)]
fn float(double: i32, std: i32, malloc: i32) -> i32 {
    assert!(double > 0, "\"); */ \\\n#error ??/ {}", std);
    double * 100 + std * 10 + malloc
}

#[kernel]
fn 内核(core: VectorCore, pipe: Require, out_len: i32, out: &mut Global<i32>) {
    let generated = core.pipe();
    let mut memcpy = generated.buffer::<i32>(8);
    duplicate(&mut memcpy, out_len, 8);
    let ascend_mock = float(pipe.float, pipe.größe, pipe.errno[1] as i32);
    emit(&generated, [ascend_mock, memcpy.get(7)], out);
}

#[test]
fn any_name_or_message_will_do() {
    let results = both_ways(|stream| {
        let mut out = stream.zeros(2)?;
        let tiling = Require {
            float: 1,
            größe: 2,
            errno: [0, 3],
        };
        launch!(内核<<<1, stream>>>(tiling, 41, &mut out))?;
        stream.download(&out)
    });
    assert_eq!(results, [123, 42]);
}

/// Has the name of one of the library's own helpers.
#[kernel(helper)]
fn ordered(value: i32) -> i32 {
    -value
}

#[kernel]
fn clamped(core: VectorCore, x: &Global<i32>, y: &mut Global<i32>, mut bounds: Bounds<i32>) {
    let pipe = core.pipe();
    let (xs, ys) = (
        pipe.queue::<VecIn, i32>(1, 8),
        pipe.queue::<VecOut, i32>(1, 8),
    );
    bounds.include(ordered(2));
    xs.alloc().load(x, 0..x.len()).enque();
    let mut result = ys.alloc();
    ascend_tests::library::clamp(&mut result, &xs.deque(), bounds, x.len());
    result.enque();
    ys.deque().store(y, 0..x.len());
}

#[test]
fn helpers_and_structs_may_come_from_another_crate() {
    let result = both_ways(|stream| {
        let (x, mut y) = (stream.upload(&[-9, -1, 3, 9])?, stream.zeros(4)?);
        launch!(clamped<<<1, stream>>>(&x, &mut y, Bounds::between(5, 1)))?;
        stream.download(&y)
    });
    assert_eq!(result, [-2, -1, 3, 5]);
}
