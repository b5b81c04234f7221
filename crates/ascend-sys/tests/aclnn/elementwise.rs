//! Arithmetic, copies and fills.

use crate::rig::*;

/// Two operands' shapes, and the result's.
const SHAPES: &[[&[usize]; 3]] = &[
    [&[], &[], &[]],
    [&[17], &[17], &[17]],
    [&[5, 3], &[], &[5, 3]],
    [&[700, 3], &[3], &[700, 3]],
    [&[9, 1], &[1, 131], &[9, 131]],
    [&[2, 1, 37, 70], &[3, 37, 1], &[2, 3, 37, 70]],
    [
        &[1, 2, 1, 2, 3, 1, 2, 5],
        &[2, 1, 2, 2, 1, 2, 2, 1],
        &[2, 2, 2, 2, 3, 2, 2, 5],
    ],
    [&[4, 0, 3], &[1, 3], &[4, 0, 3]],
    [&[3, 11_003], &[3, 11_003], &[3, 11_003]],
];

fn zip(a: &Tensor, b: &Tensor, shape: &[usize], op: fn(f64, f64) -> f64) -> Vec<f64> {
    let pairs = a.broadcast(shape).into_iter().zip(b.broadcast(shape));
    pairs.map(|(a, b)| op(a, b)).collect()
}

#[test]
fn arithmetic_broadcasts_over_any_layout() {
    let rig = Rig::new();
    let (one, three) = (Scalar::new(I64, 1.0), Scalar::new(F32, 3.0));
    for (index, &[a, b, shape]) in SHAPES.iter().enumerate() {
        for (turn, layout) in LAYOUTS.into_iter().enumerate() {
            let dtype = [F32, F16, Bf16, F64][(index + turn) % 4];
            let [a, out] = [a, shape].map(|shape| rig.tensor(dtype, shape, layout));
            let b = if turn == 0 {
                rig.tensor(dtype, b, Dense)
            } else {
                rig.any(dtype, b)
            };
            call!(rig, aclnnAdd(a.handle, b.handle, one.0, out.handle)).unwrap();
            out.assert_holds(&zip(&a, &b, shape, |a, b| a + b));
            call!(rig, aclnnSub(a.handle, b.handle, three.0, out.handle)).unwrap();
            out.assert_holds(&zip(&a, &b, shape, |a, b| a - 3.0 * b));
            call!(rig, aclnnDiv(a.handle, b.handle, out.handle)).unwrap();
            out.assert_holds(&zip(&a, &b, shape, |a, b| a / b));
            call!(rig, aclnnMul(a.handle, b.handle, out.handle)).unwrap();
            out.assert_holds(&zip(&a, &b, shape, |a, b| a * b));
            let sum = zip(&out, &b, shape, |a, b| a + b);
            call!(rig, aclnnInplaceAdd(out.handle, b.handle, one.0)).unwrap();
            out.assert_holds(&sum);
        }
    }
}

#[test]
fn mixed_types_meet_in_the_promoted_type() {
    let rig = Rig::new();
    type Reference = fn(f64, f64) -> f64;
    let cases: [([DType; 3], Reference); 7] = [
        ([F16, Bf16, F32], |a, b| a * b),
        ([Bf16, F32, F16], |a, b| a * b),
        ([I64, F32, F64], |a, b| a * b),
        ([I8, U8, I32], |a, b| a * b),
        ([I32, Bool, F32], |a, b| a * b),
        ([Bool, Bool, Bool], f64::min),
        ([I8, I8, I64], |a, b| f64::from((a * b) as i64 as i8)),
    ];
    for (dtypes, reference) in cases {
        let [a, b, out] = dtypes.map(|dtype| rig.any(dtype, &[50, 70]));
        call!(rig, aclnnMul(a.handle, b.handle, out.handle)).unwrap();
        out.assert_holds(&zip(&a, &b, &[50, 70], reference));
    }
    let [a, b, out] = [I64, I16, F32].map(|dtype| rig.any(dtype, &[33]));
    call!(rig, aclnnDiv(a.handle, b.handle, out.handle)).unwrap();
    out.assert_holds(&zip(&a, &b, &[33], |a, b| a / b));
}

#[test]
fn scaling_and_silu_match_their_formulas() {
    let rig = Rig::new();
    for (dtype, [.., shape]) in SHAPES
        .iter()
        .flat_map(|shapes| FLOATS.map(|dtype| (dtype, shapes)))
    {
        let (x, out) = (rig.any(dtype, shape), rig.any(dtype, shape));
        let each = |op: &dyn Fn(f64) -> f64| x.values().into_iter().map(op).collect::<Vec<_>>();
        let factor = rig.pick(&[0.125, -0.3]);
        let scalar = Scalar::new(F64, factor);
        call!(rig, aclnnMuls(x.handle, scalar.0, out.handle)).unwrap();
        out.assert_holds(&each(&|x| x * factor));
        call!(rig, aclnnSilu(x.handle, out.handle)).unwrap();
        out.assert_holds(&each(&|x| x / (1.0 + (-x).exp())));
    }
}

#[test]
fn copies_go_between_any_two_layouts_and_types() {
    let rig = Rig::new();
    let types = [
        [U8, U8],
        [Bf16, Bf16],
        [F32, F32],
        [I64, I64],
        [F32, Bf16],
        [F16, I8],
    ];
    for [to, from] in types {
        for (dst_layout, src_layout) in LAYOUTS.into_iter().flat_map(|a| LAYOUTS.map(|b| (a, b))) {
            let shape = rig.pick(&[&[2, 35, 67][..], &[19, 150], &[300, 5], &[1, 40]]);
            let (dst, src) = (
                rig.tensor(to, shape, dst_layout),
                rig.tensor(from, shape, src_layout),
            );
            call!(rig, aclnnInplaceCopy(dst.handle, src.handle)).unwrap();
            dst.assert_holds(&src.values());
        }
    }
}

#[test]
fn copies_broadcast_and_fills_reach_each_element() {
    let rig = Rig::new();
    let value = Scalar::new(F64, -2.5);
    for &[_, small, shape] in SHAPES {
        let (dst, src) = (rig.any(rig.pick(&FLOATS), shape), rig.any(F32, small));
        let len = shape.iter().product();
        call!(rig, aclnnInplaceCopy(dst.handle, src.handle)).unwrap();
        dst.assert_holds(&src.broadcast(shape));
        call!(rig, aclnnInplaceFillScalar(dst.handle, value.0)).unwrap();
        dst.assert_holds(&vec![-2.5; len]);
        call!(rig, aclnnInplaceZero(dst.handle)).unwrap();
        dst.assert_holds(&vec![0.0; len]);
    }
}

#[test]
fn a_cast_to_an_integer_drops_the_fraction() {
    let rig = Rig::new();
    let (x, out) = (
        rig.holding(Bf16, &[4], &[1.75, -1.75, 0.5, f64::NAN]),
        rig.any(I32, &[4]),
    );
    call!(rig, aclnnCast(x.handle, ACL_INT32, out.handle)).unwrap();
    out.assert_holds(&[1.0, -1.0, 0.0, 0.0]);
}

#[test]
fn a_strided_input_is_read_before_its_memory_is_written() {
    let rig = Rig::new();
    let x = rig.tensor(F32, &[90, 90], Dense);
    let transposed = x.storage.view(&[90, 90], &[1, 90], 0);
    let expected = transposed.values();
    call!(rig, aclnnInplaceCopy(x.handle, transposed.handle)).unwrap();
    x.assert_holds(&expected);
}

#[test]
fn embedding_picks_rows() {
    let rig = Rig::new();
    for (layout, count) in LAYOUTS.into_iter().zip([300, 1, 7, 0, 40]) {
        let (dtype, width) = (rig.pick(&FLOATS), rig.pick(&[1, 70]));
        let rows: Vec<_> = (0..2 * count)
            .map(|_| rig.pick(&[0.0, 3.0, 4.0, 10.0]))
            .collect();
        let weight = rig.tensor(dtype, &[11, width], layout);
        let indices = rig.holding(rig.pick(&[I32, I64]), &[2, count], &rows);
        let out = rig.any(dtype, &[2, count, width]);
        call!(
            rig,
            aclnnEmbedding(weight.handle, indices.handle, out.handle)
        )
        .unwrap();
        let table = weight.values();
        let expected = rows
            .iter()
            .flat_map(|&row| &table[row as usize * width..][..width]);
        out.assert_holds(&expected.copied().collect::<Vec<_>>());
    }
}
