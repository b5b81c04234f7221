//! Which operators and element types each chip has, as rows of data.
//!
//! An operator's own checks take all that any chip takes. The rows take away from that.

use super::Refusal;
use super::operand::require;
use crate::DType::{self, *};
use crate::{Chip, Context};

// Chips, by their architecture number.
const A2_A3: u32 = Chip::ASCEND_910B1.arch;
const A950: u32 = Chip::ASCEND_950.arch;
const A310P: u32 = Chip::ASCEND_310P.arch;
const A310B: u32 = Chip::ASCEND_310B.arch;
const A910A: u32 = Chip::ASCEND_910A.arch;

/// These chips compute nothing in `bf16`.
const OLDER: &[u32] = &[A310P, A310B, A910A];
/// They can still move it, with these operators.
const MOVES: &[&str] = &["aclnnInplaceCopy"];
/// These run on the cube unit, where those chips have no `f32` either.
const CUBED: &[&str] = &[
    "aclnnMatmul",
    "aclnnMatmulWeightNz",
    "aclnnAddmm",
    "aclnnConvolution",
    "aclnnAvgPool2d",
];

enum Lack {
    Operator,
    Types(&'static [DType]),
}
use Lack::*;

#[rustfmt::skip]
const LACKS: &[(&[u32], &str, Lack)] = &[
    (OLDER,                        "aclnnInplaceFillScalar",        Types(&[U16, U32, U64])),
    (OLDER,                        "aclnnMaxPool",                  Types(&[F32])),
    (&[A2_A3],                     "aclnnMaxPool",                  Types(&[Bf16])),
    (&[A950, A310P, A310B, A910A], "aclnnPromptFlashAttentionV3",   Operator),
    (&[A950, A310P, A310B, A910A], "aclnnRotaryPositionEmbedding",  Operator),
    (OLDER,                        "aclnnNpuFormatCast",            Operator),
    (&[A310B, A910A],              "aclnnMatmulWeightNz",           Operator),
    (&[A950],                      "aclnnNpuFormatCast",            Types(&[F32, U8, I32, U32])),
    (&[A950],                      "aclnnMatmulWeightNz",           Types(&[F32])),
    (&[A310B, A910A],              "aclnnWeightQuantBatchMatmulV2", Operator),
];

impl Chip {
    /// Whether the operator that CANN calls `name` takes operands of `dtype` here, without
    /// rounding them, provided that it
    /// does on any chip.
    pub fn has_operator(&self, name: &str, dtype: DType) -> bool {
        let is_rounded = dtype == F32 && OLDER.contains(&self.arch) && CUBED.contains(&name);
        !is_rounded && self.check_operator(name, dtype).is_ok()
    }

    #[inline]
    pub(super) fn check_operator(&self, name: &str, dtype: DType) -> Result<(), Refusal> {
        let mut has_type = dtype != Bf16 || !OLDER.contains(&self.arch) || MOVES.contains(&name);
        for (chips, operator, lack) in LACKS {
            match lack {
                _ if !chips.contains(&self.arch) || *operator != name => {}
                Operator => return Err(Refusal::Chip(self.model())),
                Types(types) => has_type &= !types.contains(&dtype),
            }
        }
        let chip = || self.model();
        require!(has_type, "the {} does not have it for {dtype}", chip());
        Ok(())
    }
}

/// Checks what an operator of the cube unit is allowed to do with operands of `dtype`.
pub(super) fn check_cube_math(cube_math_type: i8, dtype: DType) -> Result<(), Refusal> {
    require!(
        (-1..=4).contains(&cube_math_type),
        "`cube_math_type` is {cube_math_type}, but must be from 0 to 4"
    );
    let chip = Context::current_chip();
    require!(
        dtype != F32 || !OLDER.contains(&chip.arch) || matches!(cube_math_type, 1 | 2),
        "the cube unit of the {} has no f32: cast the operands to f16",
        chip.model()
    );
    Ok(())
}
