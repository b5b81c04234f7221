//! The one list of vector instructions.

use crate::simd::{BinaryOp, ReduceOp, TernaryOp, UnaryOp};
use crate::{Chip, DType};

/// Calls the macro `$then` with every vector instruction, by [`Form`].
///
/// A row has the name in Ascend C, the Rust methods if any, the [`ElementSet`], the CPU routine, what the
/// instruction computes, and the older chips that lack it: altogether, or for some elements. The mock,
/// the kernel language and `kernel_operator.h` are made from it.
#[macro_export]
macro_rules! instructions {
    ($then:ident) => {
        $then! {
            Binary {
                Add: add add_in_place, VectorNumber, BinaryOp::Add, "a[i] + b[i]", [A910 I16];
                Sub: sub sub_in_place, VectorNumber, BinaryOp::Sub, "a[i] - b[i]", [A910 I16];
                Mul: mul mul_in_place, VectorNumber, BinaryOp::Mul, "a[i] * b[i]", [A910 I16];
                Div: div div_in_place, VectorFloat, BinaryOp::Div, "a[i] / b[i]", [];
                Max: max max_in_place, VectorNumber, BinaryOp::Max, "max(a[i], b[i])", [A910 I16];
                Min: min min_in_place, VectorNumber, BinaryOp::Min, "min(a[i], b[i])", [A910 I16];
                AddRelu: add_relu add_relu_in_place, VectorAddRelu, BinaryOp::AddRelu, "max(a[i] + b[i], 0)", [A910, A310B I16];
                SubRelu: sub_relu sub_relu_in_place, VectorAddRelu, BinaryOp::SubRelu, "max(a[i] - b[i], 0)", [A910, A310B I16];
                And: and and_in_place, VectorBits, BinaryOp::And, "a[i] & b[i]", [];
                Or: or or_in_place, VectorBits, BinaryOp::Or, "a[i] | b[i]", [];
            }
            Scalar {
                Adds: add_scalar add_scalar_in_place, VectorNumber, BinaryOp::Add, "a[i] + b", [A910 I16 I32];
                Muls: mul_scalar mul_scalar_in_place, VectorNumber, BinaryOp::Mul, "a[i] * b", [A910 I16 I32];
                Maxs: max_scalar max_scalar_in_place, VectorNumber, BinaryOp::Max, "max(a[i], b)", [A910];
                Mins: min_scalar min_scalar_in_place, VectorNumber, BinaryOp::Min, "min(a[i], b)", [A910];
                LeakyRelu: leaky_relu leaky_relu_in_place, VectorFloat, BinaryOp::LeakyRelu, "if a[i] < 0 { a[i] * b } else { a[i] }", [A910];
                ShiftLeft: shift_left shift_left_in_place, VectorInteger, BinaryOp::ShiftLeft, "a[i] << b", [A910, A310P];
                ShiftRight: shift_right shift_right_in_place, VectorInteger, BinaryOp::ShiftRight, "a[i] >> b", [A910, A310P];
            }
            Unary {
                Exp: exp exp_in_place, VectorFloat, UnaryOp::Exp, "exp(a[i])", [];
                Ln: ln ln_in_place, VectorFloat, UnaryOp::Ln, "ln(a[i])", [];
                Sqrt: sqrt sqrt_in_place, VectorFloat, UnaryOp::Sqrt, "sqrt(a[i])", [];
                Reciprocal: reciprocal reciprocal_in_place, VectorFloat, UnaryOp::Reciprocal, "1 / a[i] ± 0.3%", [];
                Rsqrt: rsqrt rsqrt_in_place, VectorFloat, UnaryOp::Rsqrt, "1 / sqrt(a[i]) ± 0.4%", [];
                Abs: abs abs_in_place, VectorFloat, UnaryOp::Abs, "|a[i]|", [];
                Relu: relu relu_in_place, VectorRelu, UnaryOp::Relu, "max(a[i], 0)", [A910 F32 I32];
                Not: not not_in_place, VectorBits, UnaryOp::Not, "!a[i]", [];
            }
            Scale {
                FusedMulAdd: mul_add_in_place, VectorFloat, TernaryOp::MulAdd, "self[i] * a[i] + b[i]", [A910];
                FusedMulAddRelu: mul_add_relu_in_place, VectorFloat, TernaryOp::MulAddRelu, "max(self[i] * a[i] + b[i], 0)", [A910];
            }
            AddProduct {
                MulAddDst: add_product, VectorFloat, (), "self[i] + a[i] * b[i]", [A910];
            }
            AddScaled {
                Axpy: add_scaled, VectorFloat, (), "self[i] + a[i] * b", [];
            }
            Fill {
                Duplicate: duplicate, VectorElement, (), "value", [];
            }
            Whole {
                ReduceSum: reduce_sum, VectorFloat, ReduceOp::Sum, "sum", [A910 F32];
                ReduceMax: reduce_max reduce_max_indexed, VectorFloat, ReduceOp::Max, "maximum", [A910 F32];
                ReduceMin: reduce_min reduce_min_indexed, VectorFloat, ReduceOp::Min, "minimum", [A910 F32];
            }
            Repeat {
                WholeReduceSum: repeat_sum, VectorFloat, ReduceOp::Sum, "sum", [A910 F32];
                WholeReduceMax: repeat_max repeat_max_indexed, VectorFloat, ReduceOp::Max, "maximum", [A910 F32];
                WholeReduceMin: repeat_min repeat_min_indexed, VectorFloat, ReduceOp::Min, "minimum", [A910 F32];
            }
            Block {
                BlockReduceSum: block_sum, VectorFloat, ReduceOp::Sum, "sum", [A910 F32];
                BlockReduceMax: block_max, VectorFloat, ReduceOp::Max, "maximum", [A910 F32];
                BlockReduceMin: block_min, VectorFloat, ReduceOp::Min, "minimum", [A910 F32];
            }
            Pair {
                PairReduceSum: pair_sum, VectorFloat, ReduceOp::Sum, "sum", [A910 F32];
            }
            Own {
                Cast: cast, KernelElement, (), "a[i] in another type", [];
                Compare: less, VectorEq, (), "a bit for how a[i] and b[i] compare", [A910 I32, A310P I32, A310B I32];
                CompareScalar: less_scalar, VectorEq, (), "a bit for how a[i] and b compare", [A910, A310P I32];
                Select: select, VectorFloat, (), "a[i] or b[i], by a bit", [];
                CreateVecIndex: indices, VectorNumber, (), "first + i", [A910];
                Gather: gather, VectorElement, (), "the element of a at a byte offset", [A910, A310P Bf16, A310B Bf16];
                GatherMask: compress, VectorElement, (), "the elements of a whose bit is set", [A910, A310P Bf16, A310B Bf16];
                Gatherb: , VectorElement, (), "the data block of a at a byte offset", [A910, A310P];
                Copy: , VectorElement, (), "a[i]", [];
                Brcb: broadcast, VectorElement, (), "a data block full of each element of a", [A910, A310P Bf16, A310B];
                Transpose: transpose, VectorShort, (), "16 rows of 16, as columns", [];
                Sort32: sort32, VectorFloat, (), "groups of 32 scores with their indices, greatest first", [A910, A310P];
                MrgSort: merge2, VectorFloat, (), "up to four sorted lists, as one", [A910, A310P];
            }
        }
    };
}

/// Calls the macro `$then` with every [`ElementSet`], its description and its members.
#[macro_export]
macro_rules! element_sets {
    ($then:ident) => {
        $then! {
            VectorFloat, "`f16` and `f32`": F16 f16, F32 f32;
            VectorRelu, "`f16`, `f32` and `i32`": F16 f16, F32 f32, I32 i32;
            VectorEq, "`f16`, `f32` and `i32`": F16 f16, F32 f32, I32 i32;
            VectorAddRelu, "`f16`, `f32` and `i16`": F16 f16, F32 f32, I16 i16;
            VectorNumber, "`f16`, `f32`, `i16` and `i32`": F16 f16, F32 f32, I16 i16, I32 i32;
            VectorBits, "`i16` and `u16`": I16 i16, U16 u16;
            VectorShort, "`f16`, `i16` and `u16`": F16 f16, I16 i16, U16 u16;
            VectorInteger, "integers of 16 and 32 bits": I16 i16, I32 i32, U16 u16, U32 u32;
            VectorElement, "numbers of 16 and 32 bits":
                F16 f16, Bf16 bf16, F32 f32, I16 i16, I32 i32, U16 u16, U32 u32;
            KernelElement, "integers, `f16`, `bf16` and `f32`":
                F16 f16, Bf16 bf16, F32 f32, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64;
        }
    };
}

/// The architecture of the Ascend 910A.
pub const A910: u32 = 1001;
/// The architecture of the Ascend 310P.
pub const A310P: u32 = 2002;
/// The architecture of the Ascend 310B.
pub const A310B: u32 = 3002;
/// The Atlas A2 and A3.
pub(in crate::aicore) const A2: u32 = 2201;

macro_rules! declare_sets {
    ($($set:ident, $members:literal: $($dtype:ident $_ty:ty),*;)*) => {
        /// The element types that an instruction takes on an Atlas A2. Each is a trait in kernels.
        #[derive(Clone, Copy, Debug)]
        pub enum ElementSet {
            $(#[doc = $members] $set,)*
        }

        impl ElementSet {
            /// The members.
            pub const fn dtypes(self) -> &'static [DType] {
                match self {
                    $(Self::$set => &[$(DType::$dtype),*],)*
                }
            }
        }
    };
}
element_sets!(declare_sets);

/// An instruction's operands, with its CPU routine.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// Two sources.
    Binary(BinaryOp),
    /// A source and the scalar.
    Scalar(BinaryOp),
    /// A source.
    Unary(UnaryOp),
    /// Two sources: a factor of the destination, and a term.
    Scale(TernaryOp),
    /// Two sources, whose product is added to the destination.
    AddProduct(()),
    /// A source and the scalar, whose product is added to the destination.
    AddScaled(()),
    /// The scalar.
    Fill(()),
    /// A source that gives one result, and room to work in.
    Whole(ReduceOp),
    /// A source that gives a result for each repeat.
    Repeat(ReduceOp),
    /// A source that gives a result for each data block.
    Block(ReduceOp),
    /// A source that gives a result for each two neighbours.
    Pair(ReduceOp),
    /// Operands, methods and a routine of its own.
    Own(()),
}

macro_rules! declare {
    ($($form:ident {
        $($name:ident: $($method:ident)*, $set:ident, $routine:expr, $what:literal, [$($arch:ident $($dtype:ident)*),*];)*
    })*) => {
        /// A vector instruction, by its name in Ascend C.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Instruction {
            $($(#[doc = concat!("`", $what, "`.")] $name,)*)*
        }

        impl Instruction {
            /// Every instruction, with the name of its form.
            pub const ALL: &[(Self, &str)] = &[$($((Self::$name, stringify!($form)),)*)*];

            /// Its name in Ascend C.
            pub const fn name(self) -> &'static str {
                [$($(stringify!($name),)*)*][self as usize]
            }

            /// Its operands and routine, and the element types that it takes.
            pub const fn row(self) -> (Form, ElementSet) {
                match self {
                    $($(Self::$name => (Form::$form($routine), ElementSet::$set),)*)*
                }
            }

            /// Whether `chip` has it for `dtype`.
            #[inline]
            pub fn is_on(self, chip: &Chip, dtype: DType) -> bool {
                let gaps: &[(u32, &[DType])] = match self {
                    $($(Self::$name => &[$(($arch, &[$(DType::$dtype),*])),*],)*)*
                };
                let lacks = |&(arch, dtypes): &(u32, &[DType])| {
                    arch == chip.arch && (dtypes.is_empty() || dtypes.contains(&dtype))
                };
                self.row().1.dtypes().contains(&dtype) && !gaps.iter().any(lacks)
            }
        }
    };
}
instructions!(declare);
