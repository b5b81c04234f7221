//! The one list of vector instructions.

use crate::DType;
use crate::simd::{BinaryOp, ReduceOp, UnaryOp};

/// Calls the macro `$then` with every vector instruction, by form.
///
/// A row has the Ascend C name, the Rust methods, the [`ElementSet`], the CPU routine, and what the
/// instruction computes. The mock, the kernel language and `kernel_operator.h` are made from it.
#[macro_export]
macro_rules! instructions {
    ($then:ident) => {
        $then! {
            Binary {
                Add: add add_in_place, VectorNumber, BinaryOp::Add, "a[i] + b[i]";
                Sub: sub sub_in_place, VectorNumber, BinaryOp::Sub, "a[i] - b[i]";
                Mul: mul mul_in_place, VectorNumber, BinaryOp::Mul, "a[i] * b[i]";
                Div: div div_in_place, VectorFloat, BinaryOp::Div, "a[i] / b[i]";
                Max: max max_in_place, VectorNumber, BinaryOp::Max, "max(a[i], b[i])";
                Min: min min_in_place, VectorNumber, BinaryOp::Min, "min(a[i], b[i])";
            }
            Scalar {
                Adds: add_scalar add_scalar_in_place, VectorNumber, BinaryOp::Add, "a[i] + b";
                Muls: mul_scalar mul_scalar_in_place, VectorNumber, BinaryOp::Mul, "a[i] * b";
                Maxs: max_scalar max_scalar_in_place, VectorNumber, BinaryOp::Max, "max(a[i], b)";
                Mins: min_scalar min_scalar_in_place, VectorNumber, BinaryOp::Min, "min(a[i], b)";
            }
            Unary {
                Exp: exp exp_in_place, VectorFloat, UnaryOp::Exp, "exp(a[i])";
                Ln: ln ln_in_place, VectorFloat, UnaryOp::Ln, "ln(a[i])";
                Sqrt: sqrt sqrt_in_place, VectorFloat, UnaryOp::Sqrt, "sqrt(a[i])";
                Abs: abs abs_in_place, VectorFloat, UnaryOp::Abs, "|a[i]|";
                Relu: relu relu_in_place, VectorRelu, UnaryOp::Relu, "max(a[i], 0)";
            }
            Reduce {
                ReduceSum: reduce_sum, VectorFloat, ReduceOp::Sum, "sum";
                ReduceMax: reduce_max, VectorFloat, ReduceOp::Max, "maximum";
                ReduceMin: reduce_min, VectorFloat, ReduceOp::Min, "minimum";
            }
            Fill {
                Duplicate: duplicate, VectorElement, (), "value";
            }
        }
    };
}

/// Calls the macro `$then` with every conversion that `Cast` makes: from, to, and the rounding mode
/// that Ascend C wants for it.
#[macro_export]
macro_rules! casts {
    ($then:ident) => {
        $then! {
            F16 f16 => F32 f32, CAST_NONE;
            Bf16 bf16 => F32 f32, CAST_NONE;
            I16 i16 => F32 f32, CAST_NONE;
            I32 i32 => F32 f32, CAST_RINT;
            I64 i64 => F32 f32, CAST_RINT;
            F32 f32 => F16 f16, CAST_RINT;
            I8 i8 => F16 f16, CAST_NONE;
            U8 u8 => F16 f16, CAST_NONE;
            I16 i16 => F16 f16, CAST_RINT;
            F32 f32 => Bf16 bf16, CAST_RINT;
            F16 f16 => I8 i8, CAST_RINT;
            F16 f16 => U8 u8, CAST_RINT;
            F16 f16 => I16 i16, CAST_RINT;
            F32 f32 => I16 i16, CAST_RINT;
            F16 f16 => I32 i32, CAST_RINT;
            Bf16 bf16 => I32 i32, CAST_RINT;
            F32 f32 => I32 i32, CAST_RINT;
            F32 f32 => I64 i64, CAST_RINT;
            I32 i32 => I64 i64, CAST_NONE;
        }
    };
}

/// The element types that an instruction takes on an Atlas A2. Each is a trait in kernels.
#[derive(Clone, Copy, Debug)]
pub enum ElementSet {
    /// `f16` and `f32`.
    VectorFloat,
    /// Those and `i32`.
    VectorRelu,
    /// Those and `i16`.
    VectorNumber,
    /// Those and `bf16`, `u16` and `u32`.
    VectorElement,
}

impl ElementSet {
    /// The members.
    pub const fn dtypes(self) -> &'static [DType] {
        use DType::*;
        match self {
            Self::VectorFloat => &[F32, F16],
            Self::VectorRelu => &[F32, F16, I32],
            Self::VectorNumber => &[F32, F16, I32, I16],
            Self::VectorElement => &[F32, F16, I32, I16, Bf16, U16, U32],
        }
    }
}

/// An instruction's operands, with its CPU routine.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// A destination and two sources.
    Binary(BinaryOp),
    /// A destination, a source and the scalar.
    Scalar(BinaryOp),
    /// A destination and a source.
    Unary(UnaryOp),
    /// A destination of one element, a source, and room to work in.
    Reduce(ReduceOp),
    /// A destination and the scalar.
    Fill(()),
}

macro_rules! declare {
    ($($form:ident { $($name:ident: $($method:ident)+, $set:ident, $routine:expr, $what:literal;)* })*) => {
        /// A vector instruction, by its name in Ascend C.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Instruction {
            $($(#[doc = concat!("`", $what, "`.")] $name,)*)*
        }

        impl Instruction {
            /// Every instruction, with the name of its form.
            pub const ALL: &[(Self, &str)] = &[$($((Self::$name, stringify!($form)),)*)*];

            /// Its operands and routine, and the element types that it takes.
            pub const fn row(self) -> (Form, ElementSet) {
                match self {
                    $($(Self::$name => (Form::$form($routine), ElementSet::$set),)*)*
                }
            }
        }
    };
}
instructions!(declare);

macro_rules! declare_casts {
    ($($from:ident $_from:ty => $to:ident $_to:ty, $mode:ident;)*) => {
        /// Whether `Cast` makes this conversion.
        pub(super) fn can_cast(to: DType, from: DType) -> bool {
            matches!((from, to), $((DType::$from, DType::$to))|*)
        }
    };
}
casts!(declare_casts);
