//! The tiled matmul, on parts of larger matrices.

use ascend::kernel::{CubeElement, Finish, KernelElement, Matmul, Nd, Product, StoresAs};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend::{Result, testing::assert_close};
use ascend_examples::matmul::linear;
use ascend_tests::{both_ways, device};

use super::super::chips::streams;
use super::{Small, integers, product, typed};

#[kernel]
fn multiply<T: CubeElement, O: KernelElement>(
    core: CubeCore,
    c: &mut Global<O>,
    a: &Global<T>,
    b: &Global<T>,
    bias: &Global<T::Sum>,
    product: Product,
) where
    T::Sum: StoresAs<O>,
{
    let share = product.shared(core.block_index(), core.block_count());
    let pipe = core.pipe();
    let matmul = Matmul::<T>::new(&pipe);
    if bias.is_empty() {
        matmul.run(c, a, b, share);
    } else {
        matmul.run_with_bias(c, a, b, bias, 1, share);
    }
}

/// The bits of `form` ask for a transposed `b`, a bias, ReLU and addition. Each matrix starts at element
/// 3, and has `gap` elements between its rows, which must stay as they are.
fn check<T>(
    stream: &Stream,
    sizes @ [m, n, k]: [usize; 3],
    gap: usize,
    form: usize,
    blocks: usize,
) -> Result<()>
where
    T: CubeElement<Sum: Small + StoresAs<T::Sum>> + Small,
{
    let [is_transposed, has_bias, relu, adds] = [1, 2, 4, 8].map(|bit| form & bit != 0);
    let matrix = |rows: usize, cols: usize, seed| {
        (
            Nd::new(3, rows, cols, cols + gap),
            integers(3 + rows * (cols + gap), seed),
        )
    };
    let ((c_at, c), (a_at, a)) = (matrix(m, n, 1), matrix(m, k, 2));
    let (b_at, b) = if is_transposed {
        matrix(n, k, 3)
    } else {
        matrix(k, n, 3)
    };
    let bias = integers(if has_bias { n + 1 } else { 0 }, 4);

    let right = |i: usize, col: usize| {
        b[3 + if is_transposed {
            col * (k + gap) + i
        } else {
            i * (n + gap) + col
        }]
    };
    let mut expected = c.clone();
    for (at, sum) in product(sizes, |row, i| a[3 + row * (k + gap) + i], right)
        .into_iter()
        .enumerate()
    {
        let sum = sum + bias.get(1 + at % n).unwrap_or(&0);
        let place = &mut expected[3 + at / n * (n + gap) + at % n];
        *place = if relu { sum.max(0) } else { sum } + if adds { *place } else { 0 };
    }

    let plan = if is_transposed {
        Product::transposed
    } else {
        Product::new
    }(c_at, a_at, b_at);
    let finish = if relu {
        Finish::new().relu()
    } else {
        Finish::new()
    };
    let plan = plan.finish(if adds { finish.added() } else { finish });
    let (a, b) = (
        stream.upload(&typed::<T>(&a))?,
        stream.upload(&typed::<T>(&b))?,
    );
    let (mut c, bias) = (
        stream.upload(&typed::<T::Sum>(&c))?,
        stream.upload(&typed::<T::Sum>(&bias))?,
    );
    launch!(multiply::<T, T::Sum><<<blocks, stream>>>(&mut c, &a, &b, &bias, plan))?;
    let is_right = stream.download(&c)? == typed::<T::Sum>(&expected);
    assert!(
        is_right,
        "{sizes:?} of {} in form {form}, with {blocks} blocks on the {}",
        T::DTYPE,
        stream.device()
    );
    Ok(())
}

#[test]
fn each_form_and_type_is_exact_on_each_chip_with_a_fixpipe() -> Result<()> {
    const SIDES: [usize; 9] = [1, 2, 8, 15, 16, 17, 33, 47, 70];
    let ([rust, ascend_c], [on_950, _], [on_310b, _]) = (
        streams(Chip::ASCEND_910B1),
        streams(Chip::ASCEND_950),
        streams(Chip::ASCEND_310B),
    );
    for stream in [rust, ascend_c, on_950, on_310b] {
        let picks = integers(3 * 32, 5);
        let small = picks
            .chunks(3)
            .zip(0..)
            .map(|(picks, at)| [0, 1, 2].map(|side| SIDES[(picks[side] + 4 + at % 2) as usize]));
        let large = [[290, 3, 40], [3, 290, 40], [5, 7, 7001], [7, 5, 7001]];
        for (index, sizes) in small.chain(large).enumerate() {
            let (gap, form, blocks) = (index % 3 * 5, index % 16, [1, 3, 24][index % 3]);
            check::<f16>(&stream, sizes, gap, form, blocks)?;
            check::<bf16>(&stream, sizes, gap, form, blocks)?;
            check::<f32>(&stream, sizes, gap, form, blocks)?;
            check::<i8>(&stream, sizes, gap, form, blocks)?;
        }
    }
    Ok(())
}

#[test]
fn rows_may_lie_further_apart_than_one_copy_reaches() -> Result<()> {
    for (stream, form) in streams(Chip::ASCEND_910B1).iter().zip([0, 1]) {
        check::<f16>(stream, [17, 3, 18], 65_536, form, 1)?;
        check::<f32>(stream, [17, 3, 18], 65_536, form, 1)?;
    }
    Ok(())
}

fn stored_as<T, O>(values: &[i32], finish: Finish) -> Vec<O>
where
    T: CubeElement<Sum: StoresAs<O>> + Small,
    O: KernelElement,
{
    both_ways(|stream| {
        let (row, mut out) = (Nd::dense(1, values.len()), stream.zeros(values.len())?);
        let (a, b) = (
            stream.upload(&[T::of(5)])?,
            stream.upload(&typed::<T>(values))?,
        );
        let plan = Product::new(row, Nd::dense(1, 1), row).finish(finish);
        launch!(multiply::<T, O><<<1, stream>>>(&mut out, &a, &b, &stream.zeros(0)?, plan))?;
        stream.download(&out)
    })
}

#[test]
fn scaled_results_round_to_even_and_saturate() {
    let (values, half) = ([1, 3, -1, 100, -100], Finish::new().scaled(0.5));
    assert_eq!(stored_as::<i8, i8>(&values, half), [2, 8, -2, 127, -128]);
    assert_eq!(
        stored_as::<f16, i8>(&values, half.relu()),
        [2, 8, 0, 127, 0]
    );
    // The scale's eleventh bit of fraction is lost.
    let nearly_half = Finish::new().scaled(0.5 + 0.99 / 2048.0);
    assert_eq!(
        stored_as::<i8, f16>(&values, nearly_half),
        [2.5, 7.5, -2.5, 250.0, -250.0].map(f16::from_f32)
    );
}

/// Leaves the fourth power of `x` in `square`.
#[kernel]
fn fourth_power(
    core: CubeCore,
    x: &Global<f32>,
    square: &mut Global<f32>,
    y: &mut Global<f32>,
    side: usize,
) {
    let (pipe, all) = (core.pipe(), Nd::dense(side, side));
    let (matmul, product) = (Matmul::<f32>::new(&pipe), Product::new(all, all, all));
    matmul.run(y, x, x, product);
    matmul.run(square, x, x, product);
    matmul.run(y, square, x, product);
    matmul.run(square, x, y, product);
}

#[test]
fn a_run_may_read_and_overwrite_what_those_before_it_used() {
    let (side, x) = (21, integers(21 * 21, 6));
    let times_x = |y: Vec<i32>| {
        product(
            [side; 3],
            |row, i| y[row * side + i],
            |i, col| x[i * side + col],
        )
    };
    let result = both_ways(|stream| {
        let (mut square, mut y) = (stream.zeros(x.len())?, stream.zeros(x.len())?);
        launch!(fourth_power<<<1, stream>>>(&stream.upload(&typed(&x))?, &mut square, &mut y, side))?;
        stream.download(&square)
    });
    assert_eq!(result, typed::<f32>(&times_x(times_x(times_x(x.clone())))));
}

/// `x += relu(x w + bias) w`, with the first product in a kernel.
fn residual(
    on: &impl Dispatch,
    x: &mut Tensor<f32>,
    w: &Tensor<f32>,
    bias: &Tensor<f32>,
) -> Result<()> {
    let (rows, width) = (x.shape()[0], x.shape()[1]);
    let mut hidden = Tensor::zeros(on, x.shape())?;
    launch!(linear::<f32><<<3, on>>>(&*x, w, bias, &mut hidden, [rows, width, width]))?;
    ops::add_assign(on, x, &ops::matmul(on, &hidden, w)?)
}

#[test]
fn the_example_is_a_step_of_a_composite_operator() -> Result<()> {
    let (sizes @ [rows, width, _], device) = ([70, 19, 19], device());
    let (x, w, bias) = (
        integers(rows * width, 1),
        integers(width * width, 2),
        integers(width, 3),
    );
    let times_w = |x: &[i32]| {
        product(
            sizes,
            |row, i| x[row * width + i],
            |i, col| w[i * width + col],
        )
    };
    let hidden = Vec::from_iter(
        times_w(&x)
            .iter()
            .zip(bias.iter().cycle())
            .map(|(sum, bias)| (sum + bias).max(0)),
    );
    let expected = Vec::from_iter(
        times_w(&hidden)
            .iter()
            .zip(&x)
            .map(|(sum, x)| (sum + x) as f32),
    );

    let stream = device.stream()?;
    let tensor =
        |values, shape: &[usize]| Tensor::from_slice(&stream, &typed::<f32>(values), shape);
    let (w, bias) = (tensor(&w, &[width, width])?, tensor(&bias, &[width])?);
    let plan = Executor::plan(&device, &mut tensor(&x, &[rows, width])?, |on, x| {
        residual(on, x, &w, &bias)
    })?;
    assert!(plan.to_string().contains("linear("), "{plan}");
    for _ in 0..2 {
        let mut x = tensor(&x, &[rows, width])?;
        plan.run(&stream, &mut x)?;
        assert_close(&x.to_vec(&stream)?, &expected);
    }
    Ok(())
}
