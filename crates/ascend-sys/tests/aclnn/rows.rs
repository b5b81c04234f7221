//! Operators along a dimension.

use crate::rig::*;

const SHAPES: &[&[usize]] = &[&[1], &[1300], &[3, 16], &[5, 67, 2], &[41, 301], &[0, 7]];

/// The row-major places of each line along `axis`.
fn lines(shape: &[usize], axis: usize) -> Vec<Vec<usize>> {
    let inner: usize = shape[axis + 1..].iter().product();
    let starts =
        (0..shape.iter().product()).filter(|place| (place / inner).is_multiple_of(shape[axis]));
    starts
        .map(|start| (0..shape[axis]).map(|i| start + i * inner).collect())
        .collect()
}

fn axes() -> impl Iterator<Item = (&'static [usize], usize)> {
    SHAPES
        .iter()
        .flat_map(|&shape| (0..shape.len()).map(move |axis| (shape, axis)))
}

#[test]
fn softmax_works_along_any_dimension() {
    let rig = Rig::new();
    for ((shape, axis), dtype) in
        axes().flat_map(|case| [F32, F16, Bf16, F64].map(|dtype| (case, dtype)))
    {
        let (x, out) = (rig.any(dtype, shape), rig.any(dtype, shape));
        let dim = axis as i64 - rig.pick(&[0, shape.len() as i64]);
        call!(rig, aclnnSoftmax(x.handle, dim, out.handle)).unwrap();
        let mut expected: Vec<_> = x.values().into_iter().map(f64::exp).collect();
        for line in lines(shape, axis) {
            let sum: f64 = line.iter().map(|&place| expected[place]).sum();
            line.iter().for_each(|&place| expected[place] /= sum);
        }
        out.assert_holds(&expected);
    }
}

#[test]
fn softmax_takes_masks_and_large_values_and_spreads_nan() {
    let rig = Rig::new();
    let (mask, nan) = (f64::NEG_INFINITY, f64::NAN);
    let x = rig.holding(
        F32,
        &[4, 3],
        &[
            1e30, mask, 1e30, -500.0, -1e38, mask, 1.0, nan, 2.0, mask, mask, mask,
        ],
    );
    call!(rig, aclnnSoftmax(x.handle, -1, x.handle)).unwrap();
    x.assert_holds(&[0.5, 0.0, 0.5, 1.0, 0.0, 0.0, nan, nan, nan, nan, nan, nan]);
}

#[test]
fn rms_norm_scales_over_the_dimensions_of_gamma() {
    let rig = Rig::new();
    for ((shape, axis), dtype) in axes().flat_map(|case| FLOATS.map(|dtype| (case, dtype))) {
        let len: usize = shape[axis..].iter().product();
        if len == 0 {
            continue;
        }
        let mut reduced = shape.to_vec();
        reduced[axis..].fill(1);
        let (x, gamma) = (
            rig.any(dtype, shape),
            rig.any(rig.pick(&[dtype, F32]), &shape[axis..]),
        );
        let (y, rstd) = (rig.any(dtype, shape), rig.any(F32, &reduced));
        call!(
            rig,
            aclnnRmsNorm(x.handle, gamma.handle, 0.01, y.handle, rstd.handle)
        )
        .unwrap();

        let (x, gamma) = (x.values(), gamma.values());
        let scale =
            |row: &[f64]| (row.iter().map(|x| x * x).sum::<f64>() / len as f64 + 0.01).powf(-0.5);
        let scales: Vec<_> = x.chunks(len).map(scale).collect();
        rstd.assert_holds(&scales);
        let scaled = |i: usize| x[i] * scales[i / len] * gamma[i % len];
        y.assert_holds(&(0..x.len()).map(scaled).collect::<Vec<_>>());
    }
}

#[test]
fn argmax_finds_the_first_greatest() {
    let rig = Rig::new();
    for ((shape, axis), dtype) in
        axes().flat_map(|case| [F32, F16, Bf16, I8, I32, I64].map(|dtype| (case, dtype)))
    {
        if shape[axis] == 0 {
            continue;
        }
        let (keep_dim, mut reduced) = (rig.pick(&[true, false]), shape.to_vec());
        reduced.splice(axis..=axis, keep_dim.then_some(1));
        let (x, out) = (
            rig.any(dtype, shape),
            rig.any(rig.pick(&[I32, I64]), &reduced),
        );
        call!(
            rig,
            aclnnArgMax(x.handle, axis as i64, keep_dim, out.handle)
        )
        .unwrap();
        let x = x.values();
        let first = |line: Vec<usize>| {
            (0..line.len())
                .min_by(|&i, &j| x[line[j]].total_cmp(&x[line[i]]))
                .unwrap() as f64
        };
        out.assert_holds(
            &lines(shape, axis)
                .into_iter()
                .map(first)
                .collect::<Vec<_>>(),
        );
    }
}

#[test]
fn argmax_ranks_nan_first_and_minus_infinity_last() {
    let rig = Rig::new();
    let mut values = vec![f64::NEG_INFINITY; 3 * 1500];
    (values[1500 + 1499], values[3000 + 5]) = (-9.0, f64::INFINITY);
    (values[3000 + 700], values[3000 + 1400]) = (f64::NAN, f64::NAN);
    for dtype in [Bf16, F64] {
        let (x, out) = (rig.holding(dtype, &[3, 1500], &values), rig.any(I64, &[3]));
        call!(rig, aclnnArgMax(x.handle, 1, false, out.handle)).unwrap();
        out.assert_holds(&[0.0, 1499.0, 700.0]);
    }
}
