//! Convolutions, attention and products that are cut into many blocks, beside their definitions.

use ascend::ops::{Attention, Convolution, Mask};
use ascend::prelude::*;
use ascend::{Format, Result};

/// A tensor of -1, 0 and 1, whose sums of products are exact, and its values.
fn signs<T: AnyFloat>(
    stream: &Stream,
    shape: &[usize],
    seed: u64,
) -> Result<(Tensor<T>, Vec<f32>)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let values =
        Vec::from_iter((0..shape.iter().product::<usize>()).map(|_| f32::from(random.i8(-1..=1))));
    let elements = Vec::from_iter(values.iter().map(|&x| T::from_f32(x)));
    Ok((Tensor::from_slice(stream, &elements, shape)?, values))
}

fn floats<T: AnyFloat>(stream: &Stream, x: &Tensor<T>) -> Result<Vec<f32>> {
    Ok(x.to_vec(stream)?.into_iter().map(T::to_f32).collect())
}

/// The index along each dimension of element `at`.
fn indices<const N: usize>(mut at: usize, shape: [usize; N]) -> [usize; N] {
    let mut indices = [0; N];
    for (index, len) in indices.iter_mut().zip(shape).rev() {
        (*index, at) = (at % len, at / len);
    }
    indices
}

fn convolve<T: AnyFloat>(stream: &Stream, seed: u64, is_depthwise: bool) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let lens = match is_depthwise {
        true => [[1, 37, 9], [1, 7, 7], [1, 1, 1100], [1, 18, 75], [2, 3, 2]],
        false => [
            [1, 30, 28],
            [1, 3, 300],
            [3, 9, 7],
            [1, 290, 1],
            [1, 1, 2100],
        ],
    }[seed as usize % 5];
    let size = lens.map(|len| random.usize(1..=len.min(4)));
    let dilation = [0, 1, 2].map(|axis| random.usize(1..=(lens[axis] / size[axis]).min(3)));
    let settings = Convolution {
        stride: [0; 3].map(|_| [1, 1, 1, 2, 2, 3, 4, 5][random.usize(..8)]),
        padding: lens.map(|len| random.usize(0..len.min(4))),
        dilation,
        groups: match is_depthwise {
            true => [15, 16, 19, 33][seed as usize % 4],
            false => random.usize(1..=2),
        },
    };
    let (channels, filters) = match is_depthwise {
        true => (1, 1),
        false => (random.usize(1..=3), [1, 2, 7][random.usize(..3)]),
    };
    let input = [2, settings.groups * channels, lens[0], lens[1], lens[2]];
    let filter = [channels, size[0], size[1], size[2]];
    let (x, xs) = signs::<T>(stream, &input, seed)?;
    let (weight, weights) = signs(
        stream,
        &[&[settings.groups * filters][..], &filter].concat(),
        1,
    )?;
    let (bias, biases) = signs(stream, &[settings.groups * filters], 2)?;
    let has_bias = random.bool();

    let y = ops::convolution(stream, &x, &weight, has_bias.then_some(&bias), settings)?;
    let depth = filter.iter().product();
    for (at, got) in floats(stream, &y)?.into_iter().enumerate() {
        let [item, own, place @ ..] = indices::<5>(at, y.dims()?);
        let term = |tap: usize| {
            let [channel, taps @ ..] = indices(tap, filter);
            let mut at = item * input[1] + own / filters * channels + channel;
            for axis in 0..3 {
                let padded = place[axis] * settings.stride[axis] + taps[axis] * dilation[axis];
                let index = padded.checked_sub(settings.padding[axis]);
                at = at * lens[axis] + index.filter(|&index| index < lens[axis])?;
            }
            Some(xs[at] * weights[own * depth + tap])
        };
        let expected = (0..depth).filter_map(term).sum::<f32>() + f32::from(has_bias) * biases[own];
        assert_eq!(
            got, expected,
            "at {at} of {input:?} with {filter:?} and {settings:?}"
        );
    }
    Ok(())
}

#[test]
fn windows_of_any_stride_dilation_and_padding_read_their_own_elements() -> Result<()> {
    let stream = &Device::mock()?.stream()?;
    (0..60).try_for_each(|seed| convolve::<f32>(stream, seed, false))?;
    (60..80).try_for_each(|seed| convolve::<bf16>(stream, seed, false))
}

#[test]
fn each_of_many_channels_meets_its_own_filter() -> Result<()> {
    let stream = &Device::mock()?.stream()?;
    (0..30).try_for_each(|seed| convolve::<f32>(stream, seed, true))?;
    (30..40).try_for_each(|seed| convolve::<bf16>(stream, seed, true))
}

fn multiply_batch<T: AnyFloat>(
    s: &Stream,
    [outer, inner]: [usize; 2],
    sizes: [usize; 3],
) -> Result<()> {
    let [rows, depth, cols] = sizes;
    // Dense, transposed, with gaps, and broadcast along each dimension of the batch.
    let layouts = |[rows, cols]: [usize; 2], seed| -> Result<[Tensor<T>; 5]> {
        let make = |shape: [usize; 4]| signs::<T>(s, &shape, seed).map(|both| both.0);
        Ok([
            make([outer, inner, rows, cols])?,
            make([inner, outer, cols, rows])?.permute(&[1, 0, 3, 2])?,
            make([outer, inner + 1, rows, cols + 2])?
                .narrow(1, 1..)?
                .narrow(3, 2..)?,
            make([1, inner, rows, cols])?,
            make([outer, 1, rows, cols])?,
        ])
    };
    let (lefts, rights) = (layouts([rows, depth], 1)?, layouts([depth, cols], 2)?);
    for [left, right] in [[0, 0], [1, 2], [2, 1], [3, 4], [0, 3], [4, 0]] {
        let (a, b) = (&lefts[left], &rights[right]);
        let (x, y) = (floats(s, a)?, floats(s, b)?);
        for (at, got) in floats(s, &ops::matmul(s, a, b)?)?.into_iter().enumerate() {
            let [i, j, row, col] = indices(at, [outer, inner, rows, cols]);
            let [p, q] = [a, b].map(|m| i % m.shape()[0] * m.shape()[1] + j % m.shape()[1]);
            let term = |k| x[(p * rows + row) * depth + k] * y[(q * depth + k) * cols + col];
            let expected: f32 = (0..depth).map(term).sum();
            assert_eq!(
                got, expected,
                "at {at} of {sizes:?} in layouts {left} and {right}"
            );
        }
    }
    Ok(())
}

#[test]
fn each_small_matrix_of_a_batch_meets_its_own_partner() -> Result<()> {
    let s = &Device::mock()?.stream()?;
    for sizes in [
        [1, 1, 1],
        [4, 4, 4],
        [3, 5, 1],
        [1, 2, 7],
        [16, 16, 16],
        [16, 17, 16],
    ] {
        for batch in [[1, 7], [1, 8], [19, 2]] {
            multiply_batch::<f32>(s, batch, sizes)?;
        }
        multiply_batch::<bf16>(s, [2, 17], sizes)?;
    }
    multiply_batch::<f16>(s, [3, 301], [3, 3, 3])
}

#[test]
fn deep_products_of_even_and_odd_depth_are_exact_in_any_layout() -> Result<()> {
    let s = &Device::mock()?.stream()?;
    for sizes in [[19, 34, 70], [19, 35, 70], [16, 2100, 19], [16, 2101, 17]] {
        multiply_batch::<f32>(s, [1, 1], sizes)?;
        multiply_batch::<bf16>(s, [1, 1], sizes)?;
    }
    Ok(())
}

fn attend<T: AnyFloat>(stream: &Stream, lengths: [usize; 2], tolerance: f32) -> Result<()> {
    let (queries, keys, dim) = (129, 260, 4);
    let (query, q) = signs::<T>(stream, &[2, 2, queries, dim], 1)?;
    let ((key, k), (value, v)) = (
        signs(stream, &[2, 1, keys, dim], 2)?,
        signs(stream, &[2, 1, keys, dim], 3)?,
    );
    let settings = Attention {
        mask: Mask::Causal,
        key_lengths: Some(&lengths),
        scale: Some(1.0),
    };
    let mixed = floats(
        stream,
        &ops::attention(stream, &query, &key, &value, settings)?,
    )?;
    for (row, got) in mixed.chunks(dim).enumerate() {
        let [item, _, own] = indices(row, [2, 2, queries]);
        let seen = (lengths[item] + own + 1).saturating_sub(queries);
        let (mut sums, mut total) = (vec![0.0; dim], f32::MIN_POSITIVE);
        for at in (0..seen).map(|key| (item * keys + key) * dim) {
            let weight = (0..dim)
                .map(|i| q[row * dim + i] * k[at + i])
                .sum::<f32>()
                .exp();
            (0..dim).for_each(|i| sums[i] += weight * v[at + i]);
            total += weight;
        }
        let is_close = got
            .iter()
            .zip(sums)
            .all(|(got, sum)| (got - sum / total).abs() < tolerance);
        assert!(is_close, "row {row} with {lengths:?} is {got:?}");
    }
    Ok(())
}

#[test]
fn each_block_of_causal_queries_sees_its_own_keys() -> Result<()> {
    let stream = &Device::mock()?.stream()?;
    for lengths in [[260, 260], [260, 235], [129, 40], [30, 0]] {
        attend::<f32>(stream, lengths, 1e-5)?;
        attend::<f16>(stream, lengths, 1e-3)?;
    }
    Ok(())
}

fn multiply_nz<T: AnyFloat>(stream: &Stream) -> Result<()> {
    for [rows, depth, cols] in [[1, 450, 83], [12, 33, 16], [3, 20, 5], [13, 41, 531]] {
        let (a, b) = (
            signs::<T>(stream, &[rows, depth], 1)?.0,
            signs(stream, &[depth, cols], 2)?.0,
        );
        let nz = ops::matmul(stream, &a, &ops::to_format(stream, &b, Format::Nz)?)?;
        assert_eq!(
            floats(stream, &nz)?,
            floats(stream, &ops::matmul(stream, &a, &b)?)?
        );
    }
    Ok(())
}

#[test]
fn nz_weights_give_the_product_of_nd_ones_for_few_rows_and_for_many() -> Result<()> {
    let stream = &Device::mock()?.stream()?;
    multiply_nz::<f32>(stream)?;
    multiply_nz::<bf16>(stream)
}
