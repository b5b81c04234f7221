//! The matrix product. The rig's values have so few bits that sums in `f32` are exact.

use crate::rig::*;

/// Multiplies, as `batch` products of `[m, k]` and `[k, n]`, and checks the result.
#[track_caller]
fn check(rig: &Rig, [a, b, out]: [&Tensor; 3], batch: &[usize], [m, k, n]: [usize; 3]) {
    call!(rig, aclnnMatmul(a.handle, b.handle, out.handle, KEEP_DTYPE)).unwrap();
    let (a, b) = (
        a.broadcast(&[batch, &[m, k]].concat()),
        b.broadcast(&[batch, &[k, n]].concat()),
    );
    let mut expected = vec![0.0; batch.iter().product::<usize>() * m * n];
    for (row, sums) in expected.chunks_mut(n.max(1)).enumerate() {
        for step in 0..k {
            let (factor, line) = (a[row * k + step], &b[(row / m * k + step) * n..][..n]);
            for col in 0..n {
                sums[col] += factor * line[col];
            }
        }
    }
    out.assert_holds(&expected);
}

#[test]
fn ragged_matrices_multiply_in_any_layout_and_type() {
    let rig = Rig::new();
    for m in (1..=17).chain([40]) {
        for layout in [Dense, Transposed, Narrowed, Stepped] {
            let (k, n) = (
                rig.pick(&[1, 15, 16, 37, 64]),
                rig.pick(&[1, 3, 16, 67, 130]),
            );
            let (a, b) = (
                rig.any(rig.pick(&FLOATS), &[m, k]),
                rig.tensor(rig.pick(&FLOATS), &[k, n], layout),
            );
            let out = rig.any(rig.pick(&FLOATS), &[m, n]);
            check(&rig, [&a, &b, &out], &[], [m, k, n]);
        }
    }
}

#[test]
fn matrices_larger_than_a_block_multiply() {
    let rig = Rig::new();
    let shapes = [
        [1, 4200, 21],
        [5, 4130, 9],
        [2, 35, 4300],
        [19, 450, 290],
        [1100, 20, 33],
        [700, 50, 2],
    ];
    for ([m, k, n], layout) in shapes
        .into_iter()
        .flat_map(|shape| [(shape, Dense), (shape, Transposed)])
    {
        let dtype = rig.pick(&FLOATS);
        let (a, b) = (
            rig.tensor(dtype, &[m, k], Dense),
            rig.tensor(dtype, &[k, n], layout),
        );
        check(
            &rig,
            [&a, &b, &rig.tensor(F32, &[m, n], Dense)],
            &[],
            [m, k, n],
        );
    }
}

#[test]
fn batches_broadcast() {
    let rig = Rig::new();
    let batches: [[&[usize]; 3]; 6] = [
        [&[3], &[3], &[3]],
        [&[5], &[], &[5]],
        [&[], &[2, 2], &[2, 2]],
        [&[2, 3], &[2, 1], &[2, 3]],
        [&[2, 1, 1, 2], &[3, 2, 1], &[2, 3, 2, 2]],
        [&[0], &[1], &[0]],
    ];
    for ([a, b, batch], layout) in batches
        .into_iter()
        .flat_map(|case| LAYOUTS.map(|layout| (case, layout)))
    {
        for [m, k, n] in [[1, 20, 18], [7, 33, 2], [3, 0, 4], [0, 5, 4]] {
            let a = rig.tensor(Bf16, &[a, &[m, k]].concat(), layout);
            let b = rig.any(Bf16, &[b, &[k, n]].concat());
            let out = rig.tensor(Bf16, &[batch, &[m, n]].concat(), rig.pick(&[layout, Dense]));
            check(&rig, [&a, &b, &out], batch, [m, k, n]);
        }
    }
}

#[test]
fn a_vector_is_a_row_on_the_left_and_a_column_on_the_right() {
    let rig = Rig::new();
    let vector = rig.tensor(F32, &[19], Stepped);
    let column = vector.storage.view(&[19, 1], &[2, 1], 1);
    let dot = rig.any(F32, &[]);
    call!(
        rig,
        aclnnMatmul(vector.handle, vector.handle, dot.handle, KEEP_DTYPE)
    )
    .unwrap();
    dot.assert_holds(&[vector.values().iter().map(|x| x * x).sum()]);

    check(
        &rig,
        [&vector, &rig.any(F32, &[2, 19, 5]), &rig.any(F32, &[2, 5])],
        &[2],
        [1, 19, 5],
    );

    let (matrices, by_column, out) = (
        rig.any(F32, &[2, 5, 19]),
        rig.any(F32, &[2, 5, 1]),
        rig.any(F32, &[2, 5]),
    );
    check(&rig, [&matrices, &column, &by_column], &[2], [5, 19, 1]);
    call!(
        rig,
        aclnnMatmul(matrices.handle, vector.handle, out.handle, KEEP_DTYPE)
    )
    .unwrap();
    out.assert_holds(&by_column.values());
}

/// So the bits do not depend on how the columns are shared out among threads.
#[test]
fn a_column_has_the_same_bits_whatever_is_beside_it() {
    let rig = Rig::new();
    let (k, n, few) = (450, 600, 21);
    for (m, layout, strides) in [
        (2, Transposed, [1, k]),
        (2, Dense, [n, 1]),
        (20, Dense, [n, 1]),
    ] {
        let (a, b) = (
            rig.tensor(F32, &[m, k], Dense),
            rig.tensor(F32, &[k, n], layout),
        );
        // This fills the mantissas, so that the order of a sum shows.
        call!(rig, aclnnSilu(a.handle, a.handle)).unwrap();
        let part = b.storage.view(&[k, few], &strides, 301 * strides[1]);
        let [all, some] = [(&b, n), (&part, few)].map(|(b, n)| {
            let out = rig.tensor(F32, &[m, n], Dense);
            call!(rig, aclnnMatmul(a.handle, b.handle, out.handle, KEEP_DTYPE)).unwrap();
            out.values()
        });
        assert!(
            all.chunks(n)
                .map(|row| &row[301..][..few])
                .eq(some.chunks(few))
        );
    }
}
