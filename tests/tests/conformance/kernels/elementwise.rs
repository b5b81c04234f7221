//! `#[kernel(elementwise)]`.

use ascend::prelude::*;
use ascend_tests::{assert_error, both_ways, device};

use super::noise;

#[kernel(elementwise)]
pub fn axpy(#[scalar] a: f32, x: f32, y: f32) -> f32 {
    a * x + y
}

#[test]
fn the_first_program_gives_its_answer() -> ascend::Result<()> {
    let device = device();
    let (io, compute): (Stream, Stream) = (device.stream()?, device.stream()?);

    let x: DeviceBuffer<f32> = io.upload(&[1.0, 2.0, 3.0])?;
    let mut y = io.zeros::<f32>(x.len())?;
    io.memcpy(&mut y, &x)?;
    let mut out = compute.zeros::<f32>(x.len())?;

    launch!(axpy<<<8, &compute>>>(2.0, &x, &y, &mut out))?;

    let done: Event = compute.record()?;
    io.wait(&done)?;
    assert_eq!(io.download(&out)?, [3.0, 6.0, 9.0]);
    compute.synchronize()
}

#[kernel(elementwise)]
pub fn swiglu<T: AnyFloat>(gate: T, up: T) -> T {
    gate / (1.0 + (-gate).exp()) * up
}

fn check_swiglu<T: AnyFloat>(tolerance: f64) {
    let [gate, up] =
        [1, 9].map(|seed| Vec::from_iter(noise(9001, seed).into_iter().map(T::from_f32)));
    let result = both_ways(|stream| {
        let mut out = stream.zeros(gate.len())?;
        launch!(swiglu<<<2, stream>>>(&stream.upload(&gate)?, &stream.upload(&up)?, &mut out))?;
        stream.download(&out)
    });
    for (index, &result) in result.iter().enumerate() {
        let [gate, up, result] = [gate[index], up[index], result].map(|x: T| f64::from(x.to_f32()));
        let exact = gate / (1.0 + (-gate).exp()) * up;
        assert!(
            (result - exact).abs() <= tolerance * exact.abs().max(1e-4),
            "{result} for {exact}"
        );
    }
}

#[test]
fn narrow_floats_are_computed_in_f32_and_rounded_once() {
    check_swiglu::<f32>(5e-7);
    check_swiglu::<f16>(1.001 / 2048.0);
    check_swiglu::<bf16>(1.001 / 256.0);
}

const SHIFT: f32 = 0.25;

#[kernel(elementwise)]
fn mixed(x: bf16, #[scalar] n: usize, y: f32, #[scalar] top: f16) -> f16 {
    let centred = x - SHIFT;
    let ratio = 3.0 / (y.abs() + n as f32 * 2.0).sqrt();
    let _unused = y * y;
    (1.0 - centred * centred).max(ratio).min(top) + centred / 2.0
}

#[test]
fn an_expression_may_mix_types_scalars_and_names() {
    let (x, y) = (
        Vec::from_iter(noise(999, 1).into_iter().map(bf16::from_f32)),
        noise(999, 5),
    );
    let result = both_ways(|stream| {
        let mut out = stream.zeros(999)?;
        launch!(mixed<<<3, stream>>>(&stream.upload(&x)?, 7, &stream.upload(&y)?, f16::from_f32(0.875), &mut out))?;
        stream.download(&out)
    });
    let expected = x.iter().zip(&y).map(|(x, y)| {
        let centred = x.to_f32() - SHIFT;
        let ratio = 3.0 / (y.abs() + 14.0).sqrt();
        f16::from_f32((1.0 - centred * centred).max(ratio).min(0.875) + centred / 2.0)
    });
    assert_eq!(result, Vec::from_iter(expected));
}

#[kernel(elementwise)]
fn eight(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32, g: i32, out: i32) -> i32 {
    (a + b) * (c + d) - (e + f) * (g - out)
}

#[kernel(elementwise)]
fn second(_first: i32, second: i32) -> i32 {
    second
}

#[kernel(elementwise)]
fn fill(#[scalar] value: i32) -> i32 {
    value + 1
}

#[test]
fn a_kernel_may_have_no_inputs_or_eight() {
    let result = both_ways(|stream| {
        let [mut x, mut y, mut z] = [(); 3].map(|()| stream.zeros(5000).unwrap());
        launch!(fill<<<1, stream>>>(i32::MAX - 1, &mut x))?;
        launch!(fill<<<1, stream>>>(2, &mut z))?;
        launch!(second<<<1, stream>>>(&x, &z, &mut y))?;
        launch!(eight<<<1, stream>>>(&x, &y, &y, &y, &y, &y, &y, &x, &mut z))?;
        stream.download(&z)
    });
    let (x, y) = (i64::from(i32::MAX), 3);
    assert_eq!(
        result,
        [((x + y) * (y + y) - (y + y) * (y - x)) as i32; 5000]
    );
}

#[test]
fn buffers_of_different_lengths_are_refused() -> ascend::Result<()> {
    let stream = device().stream()?;
    let (x, y, mut out) = (stream.zeros(3)?, stream.zeros(4)?, stream.zeros(3)?);
    let refused = launch!(axpy<<<1, &stream>>>(1.0, &x, &y, &mut out));
    assert_error(refused, &["`axpy`", "`x` has 3, `y` has 4, `out` has 3"]);
    Ok(())
}

#[kernel(elementwise)]
pub fn step(
    #[scalar] rate: f32,
    weight: &mut f16,
    momentum: &mut f32,
    gradient: f32,
) -> (f32, i32) {
    *momentum = 0.5 * *momentum + gradient;
    if gradient.abs() < 3.0 {
        *weight -= rate * *momentum;
    }
    (*momentum, (*momentum * 10.0) as i32)
}

pub fn check_step(
    run: impl Fn(&dyn Fn(&Stream) -> ascend::Result<Vec<f32>>) -> Vec<f32>,
    len: usize,
    blocks: u32,
) {
    let weights = Vec::from_iter(noise(len, 1).into_iter().map(f16::from_f32));
    let (momenta, gradients) = (noise(len, 7), noise(len, 20));
    let result = run(&|stream| {
        let (mut weight, mut momentum) = (stream.upload(&weights)?, stream.upload(&momenta)?);
        let (mut copy, mut whole) = (stream.zeros(len)?, stream.zeros(len)?);
        let gradient = stream.upload(&gradients)?;
        launch!(step<<<blocks, stream>>>(0.1, &mut weight, &mut momentum, &gradient, &mut copy, &mut whole))?;
        let weight = stream
            .download(&weight)?
            .into_iter()
            .map(f16::to_f32)
            .collect();
        let whole = stream
            .download(&whole)?
            .into_iter()
            .map(|x| x as f32)
            .collect();
        Ok([
            weight,
            stream.download(&momentum)?,
            stream.download(&copy)?,
            whole,
        ]
        .concat())
    });
    for at in 0..len {
        let (old, gradient) = (weights[at].to_f32(), gradients[at]);
        let momentum = 0.5 * momenta[at] + gradient;
        let weight = if gradient.abs() < 3.0 {
            old - 0.1 * momentum
        } else {
            old
        };
        let expected = [
            f16::from_f32(weight).to_f32(),
            momentum,
            momentum,
            (momentum * 10.0).trunc(),
        ];
        assert_eq!(
            [0, 1, 2, 3].map(|part| result[part * len + at]),
            expected,
            "element {at} of {len}"
        );
    }
}

#[test]
fn a_kernel_updates_in_place_and_has_several_outputs_of_mixed_types() {
    check_step(|test| both_ways(test), 9001, 7);
}

/// Each body is a kernel, and also plain Rust that gives what the kernel must.
macro_rules! as_rust {
    ($($name:ident(#[scalar] $n:ident, #[index] $i:ident, $x:ident, $k:ident) -> $result:ty $body:block)*) => {$(
        #[test]
        fn $name() {
            #[kernel(elementwise)]
            fn kernel(#[scalar] $n: i32, #[index] $i: i32, $x: f32, $k: i32) -> $result $body
            #[allow(unused_variables)]
            fn plain($n: i32, $i: i32, $x: f32, $k: i32) -> $result $body

            let floats = [f32::NAN, f32::INFINITY, -1e20, -2.5, -1.0, 0.0, 1e-40, 0.5, 1.0, 40_000.7];
            let ints = [i32::MIN + 1, -70_000, -1, 0, 7, (1 << 24) + 1, i32::MAX];
            let x = Vec::from_iter(floats.into_iter().cycle().take(8293));
            let k = Vec::from_iter(ints.into_iter().cycle().take(x.len()));
            for n in [7, 1 << 24] {
                let result = both_ways(|stream| {
                    let mut out = stream.zeros(x.len())?;
                    launch!(kernel<<<2, stream>>>(n, &stream.upload(&x)?, &stream.upload(&k)?, &mut out))?;
                    stream.download(&out)
                });
                let expected = (0..x.len()).map(|at| plain(n, at as i32, x[at], k[at]));
                assert_eq!(format!("{result:?}"), format!("{:?}", Vec::from_iter(expected)));
            }
        }
    )*};
}

as_rust! {
    conditions_on_floats_mean_what_they_do_in_rust(#[scalar] n, #[index] i, x, k) -> f32 {
        let mut y = (x != 1.0) as i32 as f32 + (x <= -1.0) as i32 as f32 * 2.0;
        let is_odd = if n > 7 { x >= 0.5 } else { x.is_nan() };
        if x > 0.0 && !(x == 1.0 || n < 8) {
            y += x;
        } else if is_odd {
            y *= 16.0;
        }
        if n == 7 { y } else { -y }
    }
    conditions_on_integers_are_exact(#[scalar] n, #[index] i, x, k) -> i32 {
        let flags = (k < n) as i32 + (k > n) as i32 * 2 + (k == n) as i32 * 4 + (k >= i) as i32 * 8;
        if k <= -1 || x < 0.0 { k } else { flags }
    }
    the_index_counts_across_tiles_and_blocks(#[scalar] n, #[index] i, x, k) -> i32 {
        i / n * 1000 + i % n - k.clamp(-3, 3).abs()
    }
    casts_are_rusts(#[scalar] n, #[index] i, x, k) -> f32 {
        (x as i32) as f32 + (k / n) as f32 + (x as i16) as f32 + (k as i16) as f32
    }
}
