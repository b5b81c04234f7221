//! Scalars and their operators, with the meaning that the mock gives them.
//!
//! C++'s own operator is printed where it has that meaning, and a support function elsewhere. No
//! `double` appears, and no cast between an unsigned integer and a float: the vendor's compiler
//! refuses both.

use ascend_core::DType::{self, *};

use super::expr::Text;

pub(crate) fn spelling(dtype: DType) -> &'static str {
    match dtype {
        F16 => "half",
        Bf16 => "bfloat16_t",
        F32 => "float",
        F64 => unreachable!("`f64` is not a type of the kernel language"),
        I8 => "int8_t",
        I16 => "int16_t",
        I32 => "int32_t",
        I64 => "int64_t",
        U8 => "uint8_t",
        U16 => "uint16_t",
        U32 => "uint32_t",
        U64 => "uint64_t",
        Bool => "bool",
    }
}

pub(super) fn constant(dtype: DType, bits: u64) -> Text {
    let (ty, float) = (spelling(dtype), f32::from_bits(bits as u32));
    let above = 64 - 8 * dtype.size();
    let signed = (bits << above) as i64 >> above;
    let text = match dtype {
        Bool => (bits != 0).to_string(),
        F32 if float.is_normal() || float == 0.0 => format!("{float:?}f"),
        F32 => format!("BitCast<float>({bits:#x}U)"),
        F16 | Bf16 => format!("BitCast<{ty}>(uint16_t({bits:#x}))"),
        U32 => format!("{bits}U"),
        U64 => format!("{bits}UL"),
        I32 if signed == i64::from(i32::MIN) => "-2147483647 - 1".into(),
        I64 if signed == i64::MIN => "-9223372036854775807L - 1".into(),
        I32 => signed.to_string(),
        I64 => format!("{signed}L"),
        I8 | I16 => format!("{ty}({signed})"),
        _ => format!("{ty}({bits})"),
    };
    if text.starts_with('-') {
        Text::loose(text)
    } else {
        Text::tight(text)
    }
}

pub(super) fn unary(op: &str, dtype: DType, operand: Text) -> Text {
    match (op, dtype) {
        ("!", Bool) => Text::tight(format!("!{}", operand.operand())),
        ("!", _) => unpromoted(dtype, Text::loose(format!("~{}", operand.operand()))),
        (_, F32) => Text::loose(format!("-{}", operand.operand())),
        _ => support("WrappingSub", dtype, &["0".into(), operand.text]),
    }
}

/// `known` has the bits of the right operand, if that is a constant.
pub(super) fn binary(op: &str, dtype: DType, left: Text, right: Text, known: Option<u64>) -> Text {
    let width = 8 * dtype.size() as u64;
    let wraps = matches!(dtype, U32 | U64);
    let safe_divisor = known.is_some_and(|bits| bits != 0 && bits != u64::MAX >> (64 - width));
    let function = match op {
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "&&" | "||" => {
            return Text::infix(left, op, right);
        }
        _ if dtype == F32 => None,
        "+" if !wraps => Some("WrappingAdd"),
        "-" if !wraps => Some("WrappingSub"),
        "*" if !wraps => Some("WrappingMul"),
        "/" if !safe_divisor => Some("Quotient"),
        "%" if !safe_divisor => Some("Remainder"),
        "<<" if !wraps || known.is_none_or(|bits| bits >= width) => Some("ShiftedLeft"),
        ">>" if known.is_none_or(|bits| bits >= width) => Some("ShiftedRight"),
        _ => None,
    };
    match function {
        Some(function) => support(function, dtype, &[left.text, right.text]),
        None => unpromoted(dtype, Text::infix(left, op, right)),
    }
}

pub(super) fn cast(to: DType, from: DType, operand: Text) -> Text {
    match (from, to) {
        _ if from == to => operand,
        (F32, _) => support("Saturated", to, &[operand.text]),
        (U64, F32) => Text::tight(format!("UnsignedToFloat({})", operand.text)),
        (U8 | U16 | U32, F32) => convert(F32, convert(I64, operand.text).text),
        _ => convert(to, operand.text),
    }
}

fn convert(to: DType, operand: String) -> Text {
    Text::tight(format!("static_cast<{}>({operand})", spelling(to)))
}

/// Undoes C++'s promotion of narrow types to `int`.
fn unpromoted(dtype: DType, text: Text) -> Text {
    if dtype.size() < 4 {
        convert(dtype, text.text)
    } else {
        text
    }
}

fn support(function: &str, dtype: DType, arguments: &[String]) -> Text {
    Text::tight(format!(
        "{function}<{}>({})",
        spelling(dtype),
        arguments.join(", ")
    ))
}
