//! The vector instructions, against scalar references.

use ascend::kernel::{CastTo, KernelElement};
use ascend::prelude::*;
use ascend_tests::both_ways;

use super::{emit, noise};

/// Not a multiple of any vector's length.
const LEN: usize = 203;

#[kernel]
fn apply<T: VectorFloat>(
    core: VectorCore,
    which: usize,
    x: &Global<T>,
    y: &Global<T>,
    out: &mut Global<T>,
) {
    let pipe = core.pipe();
    let (inputs, outputs) = (
        pipe.queue::<VecIn, T>(1, 512),
        pipe.queue::<VecOut, T>(1, 512),
    );
    inputs
        .alloc()
        .load(x, 0..LEN)
        .load_at(256, y, 0..LEN)
        .enque();
    let (mut both, mut results) = (inputs.deque(), outputs.alloc());
    let (mut a, b) = both.split_at_mut(256);
    let (mut c, mut d) = results.split_at_mut(256);
    let s = y.get(1);
    match which {
        0 => (c.add(&a, &b, LEN), a.add_in_place(&b, LEN)),
        1 => (c.sub(&a, &b, LEN), a.sub_in_place(&b, LEN)),
        2 => (c.mul(&a, &b, LEN), a.mul_in_place(&b, LEN)),
        3 => (c.div(&a, &b, LEN), a.div_in_place(&b, LEN)),
        4 => (c.max(&a, &b, LEN), a.max_in_place(&b, LEN)),
        5 => (c.min(&a, &b, LEN), a.min_in_place(&b, LEN)),
        6 => (c.add_scalar(&a, s, LEN), a.add_scalar_in_place(s, LEN)),
        7 => (c.mul_scalar(&a, s, LEN), a.mul_scalar_in_place(s, LEN)),
        8 => (c.max_scalar(&a, s, LEN), a.max_scalar_in_place(s, LEN)),
        9 => (c.min_scalar(&a, s, LEN), a.min_scalar_in_place(s, LEN)),
        10 => (c.exp(&a, LEN), a.exp_in_place(LEN)),
        11 => (c.ln(&a, LEN), a.ln_in_place(LEN)),
        12 => (c.sqrt(&a, LEN), a.sqrt_in_place(LEN)),
        13 => (c.abs(&a, LEN), a.abs_in_place(LEN)),
        14 => (c.relu(&a, LEN), a.relu_in_place(LEN)),
        _ => (c.duplicate(s, LEN), a.duplicate(s, LEN)),
    };
    d.mul_scalar(&a, T::from_f32(1.0), LEN);
    results.enque();
    let results = outputs.deque();
    results.store(out, 0..LEN);
    results.store_from(256, out, Tile::new(0, LEN).offset(LEN));
}

fn check_instructions<T: VectorFloat>(tolerance: f32) {
    let references: [fn(f32, f32, f32) -> f32; 16] = [
        |a, b, _| a + b,
        |a, b, _| a - b,
        |a, b, _| a * b,
        |a, b, _| a / b,
        |a, b, _| a.max(b),
        |a, b, _| a.min(b),
        |a, _, s| a + s,
        |a, _, s| a * s,
        |a, _, s| a.max(s),
        |a, _, s| a.min(s),
        |a, _, _| a.exp(),
        |a, _, _| a.ln(),
        |a, _, _| a.sqrt(),
        |a, _, _| a.abs(),
        |a, _, _| a.max(0.0),
        |_, _, s| s,
    ];
    let [x, y] = [1, 500].map(|seed| Vec::from_iter(noise(LEN, seed).into_iter().map(T::from_f32)));
    for (which, reference) in references.into_iter().enumerate() {
        let results = both_ways(|stream| {
            let mut out = stream.zeros(2 * LEN)?;
            launch!(apply<<<1, stream>>>(which, &stream.upload(&x)?, &stream.upload(&y)?, &mut out))?;
            stream.download(&out)
        });
        for (index, result) in results.into_iter().map(T::to_f32).enumerate() {
            let [a, b, s] = [x[index % LEN], y[index % LEN], y[1]].map(T::to_f32);
            let expected = T::from_f32(reference(a, b, s)).to_f32();
            let allowed = if matches!(which, 10 | 11) {
                tolerance * expected.abs()
            } else {
                0.0
            };
            let close =
                (result - expected).abs() <= allowed || result.is_nan() && expected.is_nan();
            assert!(close, "instruction {which} gave {result} for {expected}");
        }
    }
}

#[test]
fn each_instruction_and_its_in_place_form_match_a_scalar_reference() {
    check_instructions::<f32>(4e-7);
    check_instructions::<f16>(1e-3);
}

#[kernel]
fn reduce<T: VectorFloat>(core: VectorCore, x: &Global<T>, out: &mut Global<T>) {
    let (pipe, len) = (core.pipe(), x.len());
    let inputs = pipe.queue::<VecIn, T>(1, len);
    let (mut results, mut work) = (pipe.buffer::<T>(3), pipe.buffer::<T>(len / 32 + 16));
    inputs.alloc().load(x, 0..len).enque();
    let x = inputs.deque();
    results.reduce_sum(&x, &mut work, len);
    results.slice_mut(1..2).reduce_max(&x, &mut work, len);
    results.slice_mut(2..3).reduce_min(&x, &mut work, len);
    emit(&pipe, [results.get(0), results.get(1), results.get(2)], out);
}

fn check_reductions<T: VectorFloat>() {
    fn tree<T: VectorFloat>(values: &[f32], width: usize) -> f32 {
        match values {
            [] => 0.0,
            [only] => *only,
            _ => {
                let (left, right) = values.split_at(values.len().min(width / 2));
                T::from_f32(tree::<T>(left, width / 2) + tree::<T>(right, width / 2)).to_f32()
            }
        }
    }
    for len in [1, 63, 64, 129, 5003] {
        let x = Vec::from_iter(noise(len, 3).into_iter().map(T::from_f32));
        let results = both_ways(|stream| {
            let mut out = stream.zeros(3)?;
            launch!(reduce<<<1, stream>>>(&stream.upload(&x)?, &mut out))?;
            stream.download(&out)
        });
        let (x, repeat) = (
            Vec::from_iter(x.into_iter().map(T::to_f32)),
            256 / size_of::<T>(),
        );
        let add = |sum: f32, values| T::from_f32(sum + tree::<T>(values, repeat)).to_f32();
        let [max, min] = [f32::max, f32::min].map(|pick| x.iter().copied().reduce(pick).unwrap());
        assert_eq!(
            results,
            [x.chunks(repeat).fold(0.0, add), max, min].map(T::from_f32)
        );
    }
}

#[test]
fn a_sum_is_a_tree_within_a_repeat_and_in_order_across_them() {
    check_reductions::<f32>();
    check_reductions::<f16>();
}

#[kernel]
fn convert<T: CastTo<U>, U: KernelElement>(core: VectorCore, x: &Global<T>, out: &mut Global<U>) {
    let (pipe, len) = (core.pipe(), x.len());
    let (inputs, outputs) = (
        pipe.queue::<VecIn, T>(1, len),
        pipe.queue::<VecOut, U>(1, len),
    );
    inputs.alloc().load(x, 0..len).enque();
    let mut result = outputs.alloc();
    result.cast(&inputs.deque(), len);
    result.enque();
    outputs.deque().store(out, 0..len);
}

fn converted<T: CastTo<U>, U: KernelElement>(x: &[T]) -> Vec<U> {
    both_ways(|stream| {
        let mut out = stream.zeros::<U>(x.len())?;
        launch!(convert<<<1, stream>>>(&stream.upload(x)?, &mut out))?;
        stream.download(&out)
    })
}

#[test]
fn a_cast_rounds_to_nearest_even_and_saturates() {
    assert_eq!(
        converted::<f32, i16>(&[0.5, 1.5, -2.5, 1e9]),
        [0, 2, -2, i16::MAX]
    );
    assert_eq!(
        converted::<f32, bf16>(&[257.0, 259.0]),
        [256.0, 260.0].map(bf16::from_f32)
    );
    assert_eq!(converted::<i8, f16>(&[-128]), [f16::from_f32(-128.0)]);
}

#[kernel]
fn cube<T: AnyFloat>(core: VectorCore, x: &Global<T>, out: &mut Global<T>) {
    let (pipe, len) = (core.pipe(), x.len());
    let (inputs, outputs) = (
        pipe.queue::<VecIn, T>(1, len),
        pipe.queue::<VecOut, T>(1, len),
    );
    let (mut wide, mut power) = (pipe.buffer::<f32>(len), pipe.buffer::<f32>(len));
    inputs.alloc().load(x, 0..len).enque();
    wide.widen(&inputs.deque(), len);
    power.mul(&wide, &wide, len);
    power.mul_in_place(&wide, len);
    let mut result = outputs.alloc();
    result.narrow(&power, len);
    result.enque();
    outputs.deque().store(out, 0..len);
}

#[test]
fn widen_and_narrow_let_one_kernel_serve_each_float() {
    fn check<T: AnyFloat>() {
        let x = Vec::from_iter(noise(LEN, 1).into_iter().map(T::from_f32));
        let cubes = both_ways(|stream| {
            let mut out = stream.zeros(LEN)?;
            launch!(cube<<<1, stream>>>(&stream.upload(&x)?, &mut out))?;
            stream.download(&out)
        });
        let expected = x.into_iter().map(T::to_f32).map(|x| T::from_f32(x * x * x));
        assert_eq!(cubes, Vec::from_iter(expected));
    }
    check::<f32>();
    check::<bf16>();
}
