//! The element types that each chip takes.

use ascend::mock::Chip;
use ascend::ops::{Convolution, Order, Pooling};
use ascend::prelude::*;
use ascend::{Bool, DType, Result};
use ascend_tests::{assert_error, stream_on};

use crate::OPERATORS;

const A2: &Chip = Chip::ASCEND_910B1;
const A950: &Chip = Chip::ASCEND_950;
const A310P: &Chip = Chip::ASCEND_310P;
const A310B: &Chip = Chip::ASCEND_310B;
const A910A: &Chip = Chip::ASCEND_910A;

fn ones<T: Element>(on: &Stream, shape: &[usize]) -> Tensor<T> {
    let bytes = vec![1u8; shape.iter().product::<usize>() * size_of::<T>()];
    Tensor::from_slice(on, &bytemuck::pod_collect_to_vec(&bytes), shape).unwrap()
}

/// Makes a call on ones of a type and shape, which one chip takes and the other refuses in these words.
macro_rules! differ {
    ($has:ident, $lacks:ident, $T:ty, $shape:expr, $words:expr, |$on:ident, $x:ident| $call:expr) => {
        let call = |chip| {
            let $on = &stream_on(chip);
            let $x = &ones::<$T>($on, &$shape);
            $call.and_then(|_| $on.synchronize())
        };
        call($has).unwrap();
        assert_error(call($lacks), &[$lacks.model()]);
        assert_error(call($lacks), &$words);
    };
}

#[test]
#[rustfmt::skip]
fn a_refusal_names_the_chip_the_type_and_what_the_chip_takes() {
    const INVALID: &str = "161002";
    let plain = Convolution::<2>::default();
    differ!(A2, A310P, bf16, [2], [INVALID, "`input` is bf16", "takes only f32, f16"], |on, x| ops::silu(on, x));
    differ!(A950, A2, u64, [2], [INVALID, "is u64", "i64, bool"], |on, x| ops::ne(on, x, x));
    differ!(A310P, A950, u32, [2], [INVALID, "is u32"], |on, x| ops::eq(on, x, x));
    differ!(A310B, A910A, bf16, [2], [INVALID, "`tensors` is bf16"], |on, x| ops::concat(on, &[x, x], 0));
    differ!(A2, A310P, f32, [2], [INVALID, "`out` is bf16"], |on, x| ops::cast::<bf16>(on, x));
    differ!(A2, A910A, f32, [1; 4], [INVALID, "takes only f16"], |on, x| ops::max_pool2d(on, x, Pooling::new(1)));
    differ!(A310B, A310P, f32, [1; 4], [INVALID, "has no f32"], |on, x| ops::convolution(on, x, x, None, plain));
    differ!(A910A, A310B, f16, [1; 3], [INVALID, "two dimensions"], |on, x| ops::convolution::<_, 1>(on, x, x, None, Convolution::default()));
    differ!(A310P, A310B, f32, [1], [INVALID, "for no type"], |on, _x| ops::linspace::<f32>(on, 0.0, 1.0, 2));
    differ!(A910A, A310B, f32, [2], ["361001", "does not have"], |on, x| ops::rms_norm(on, x, x, 0.1));
}

#[test]
fn a_call_runs_exactly_if_the_chip_is_said_to_support_it() {
    fn check<T: Element>(on: &Stream) {
        let (x, index) = (&ones::<T>(on, &[2]), &Tensor::zeros(on, &[2]).unwrap());
        let calls = [
            ("aclnnAdd", ops::add(on, x, x).is_ok()),
            ("aclnnNeg", ops::neg(on, x).is_ok()),
            ("aclnnClamp", ops::clamp(on, x, T::default(), None).is_ok()),
            ("aclnnEqTensor", ops::eq(on, x, x).is_ok()),
            ("aclnnLeScalar", ops::le_scalar(on, x, T::default()).is_ok()),
            ("aclnnGeTensor", ops::ge(on, x, x).is_ok()),
            ("aclnnArgMax", ops::argmax(on, x, 0).is_ok()),
            ("aclnnCumsum", ops::cumsum(on, x, 0).is_ok()),
            ("aclnnSort", ops::sort(on, x, 0, Order::Ascending).is_ok()),
            ("aclnnGather", ops::gather(on, x, 0, index).is_ok()),
            ("aclnnCat", ops::concat(on, &[x, x], 0).is_ok()),
        ];
        on.synchronize().unwrap();
        for (name, runs) in calls {
            let (device, dtype) = (on.device(), T::DTYPE);
            assert_eq!(
                runs,
                ops::supports(device, name, dtype),
                "{name} of {dtype} on {device}"
            );
        }
    }
    for &chip in Chip::ALL {
        let on = &stream_on(chip);
        macro_rules! each {
            ($($T:ty)*) => { $(check::<$T>(on);)* };
        }
        each!(f32 f16 bf16 f64 i8 u8 i16 u16 i32 u32 i64 u64 Bool);
    }
}

#[test]
fn a_950_orders_unsigned_integers_past_the_signed_range() -> Result<()> {
    let on = &stream_on(A950);
    let x = Tensor::from_slice(on, &[u64::MAX, 1, 1 << 63], &[3])?;
    assert_eq!(
        ops::sort(on, &x, 0, Order::Ascending)?.0.to_vec(on)?,
        [1, 1 << 63, u64::MAX]
    );
    let x = Tensor::from_slice(on, &[1, u32::MAX, 2], &[3])?;
    assert_eq!(
        ops::top_k(on, &x, 1, 0, Order::Descending)?.0.to_vec(on)?,
        [u32::MAX]
    );
    let x = Tensor::from_slice(on, &[1, u16::MAX, 2], &[3])?;
    assert_eq!(ops::argmax(on, &x, 0)?.to_vec(on)?, [1]);
    Ok(())
}

/// The cells of an operator's row in the book: the A2's types, and how each other chip differs.
fn cells(operator: &str) -> String {
    use DType::*;
    let all = [
        F32, F16, Bf16, F64, I8, U8, I16, I32, I64, Bool, U16, U32, U64,
    ];
    let names = |keep: &dyn Fn(DType) -> bool| {
        let kept = all.into_iter().filter(|&dtype| keep(dtype));
        kept.map(DType::name).collect::<Vec<_>>().join(" ")
    };
    let has = |chip: &Chip, dtype| chip.has_operator(operator, dtype);
    let base = names(&|dtype| has(A2, dtype))
        .replace("f32 f16 bf16", "floats")
        .replace("floats f64 i8 u8 i16 i32 i64", "numbers")
        .replace("numbers bool u16 u32 u64", "any");
    let others = [A950, A310P, A310B, A910A].map(|chip| {
        if !all.into_iter().any(|dtype| has(chip, dtype)) {
            return "none".into();
        }
        let changes = [("+", chip, A2), ("−", A2, chip)].map(|(sign, with, without)| {
            let types = names(&|dtype| has(with, dtype) && !has(without, dtype));
            (!types.is_empty()).then(|| format!("{sign} {types}"))
        });
        let changes = changes.into_iter().flatten().reduce(|a, b| a + ", " + &b);
        changes.unwrap_or("same".into())
    });
    format!("{base} | {}", others.join(" | "))
}

#[test]
fn the_book_has_the_types_of_every_declared_operator() {
    let mut rows: Vec<(Vec<&str>, String)> = Vec::new();
    for operator in OPERATORS {
        let (name, cells) = (operator.trim_start_matches("aclnn"), cells(operator));
        match rows.iter_mut().find(|row| row.1 == cells) {
            Some(row) => row.0.push(name),
            None => rows.push((vec![name], cells)),
        }
    }
    let mut table = "| `aclnn…` | A2, A3 | 950 | 310P | 310B | 910A |\n".to_owned();
    table += "| --- | --- | --- | --- | --- | --- |\n";
    for (names, cells) in rows {
        table += &format!("| {} | {cells} |\n", names.join(", "));
    }
    let page = include_str!("../../../book/src/operators.md");
    assert!(
        page.contains(&format!("{table}\n")),
        "operators.md must have:\n{table}"
    );
}
