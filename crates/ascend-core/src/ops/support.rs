//! What a row of [`by_chip`] says, and the checks that it makes of a call.

use super::operand::require;
use super::{Operand, Refusal, by_chip};
use crate::DType::{self, *};
use crate::{Chip, Context};

/// A set of chips, with a bit for each column of a row.
pub(super) type Chips = u8;
pub(super) const A2_A3: Chips = 1 << 0;
pub(super) const A950: Chips = 1 << 1;
pub(super) const A310P: Chips = 1 << 2;
pub(super) const A310B: Chips = 1 << 3;
pub(super) const A910A: Chips = 1 << 4;
pub(super) const OLDER: Chips = A310P | A310B | A910A;
const COLUMNS: usize = 5;

/// A set of element types, with a bit for each.
type Types = u16;

const fn set(mut types: &[DType]) -> Types {
    let mut set = 0;
    while let [dtype, rest @ ..] = types {
        set |= 1 << *dtype as u8;
        types = rest;
    }
    set
}

/// The element types that an operator takes on each chip.
#[derive(Clone, Copy, Debug)]
pub struct Support {
    types: [Types; COLUMNS],
    absent: Chips,
    rounding: Chips,
    exempt: &'static [&'static str],
}

/// An operator whose tensors may be of these types, but not `bf16` on the older chips.
pub(super) const fn takes(types: &[DType]) -> Support {
    let support = Support {
        types: [set(types); COLUMNS],
        absent: 0,
        rounding: 0,
        exempt: &[],
    };
    support.less(OLDER, &[Bf16])
}

impl Support {
    const fn change(mut self, chips: Chips, kept: Types, added: Types) -> Self {
        let mut column = 0;
        while column < COLUMNS {
            if chips & 1 << column != 0 {
                self.types[column] = self.types[column] & kept | added;
            }
            column += 1;
        }
        self
    }

    pub(super) const fn plus(self, chips: Chips, types: &[DType]) -> Self {
        self.change(chips, !0, set(types))
    }

    pub(super) const fn less(self, chips: Chips, types: &[DType]) -> Self {
        self.change(chips, !set(types), 0)
    }

    pub(super) const fn only(self, chips: Chips, types: &[DType]) -> Self {
        self.change(chips, 0, set(types))
    }

    /// These chips have no such operator, which CANN tells apart from one that takes no type.
    pub(super) const fn absent(mut self, chips: Chips) -> Self {
        self.absent = chips;
        self.only(chips, &[])
    }

    /// These chips take `f32` only if `cube_math_type` lets them round it to `f16`.
    pub(super) const fn rounding(mut self, chips: Chips) -> Self {
        self.rounding = chips;
        self
    }

    /// The row is not about these parameters. The operator's own checks are.
    pub(super) const fn except(mut self, parameters: &'static [&'static str]) -> Self {
        self.exempt = parameters;
        self
    }

    /// The row that holds for one parameter. An exempt one is still limited to what the chip can
    /// cast.
    pub const fn of_parameter(&self, name: &str) -> &Self {
        let mut exempt = self.exempt;
        while let [first, rest @ ..] = exempt {
            if first.eq_ignore_ascii_case(name) {
                return &by_chip::aclnnCast;
            }
            exempt = rest;
        }
        self
    }

    /// The chip of the current context, if that has the operator.
    #[inline]
    pub fn chip(&self) -> Result<&'static Chip, Refusal> {
        let chip = Context::current_chip();
        match chip.is_among(self.absent) {
            true => Err(Refusal::Chip(chip.model())),
            false => Ok(chip),
        }
    }

    #[inline]
    fn has(&self, chip: &Chip, dtype: DType) -> bool {
        self.types[chip.column()] & 1 << dtype as u8 != 0
    }

    /// Fails unless `chip` takes the type of `operand`.
    #[inline]
    pub fn check(&self, chip: &Chip, operand: Operand) -> Result<(), Refusal> {
        match self.has(chip, operand.dtype) {
            true => Ok(()),
            false => Err(self.refuse(chip, operand)),
        }
    }

    #[cold]
    fn refuse(&self, chip: &Chip, operand: Operand) -> Refusal {
        let taken = super::types::ANY
            .iter()
            .filter(|&&dtype| self.has(chip, dtype));
        let taken = match &taken.map(|dtype| dtype.name()).collect::<Vec<_>>()[..] {
            [] => "has this operator for no type".into(),
            names => format!("takes only {}", names.join(", ")),
        };
        let (name, dtype, chip) = (operand.name, operand.dtype, chip.model());
        Refusal::Invalid(format!("`{name}` is {dtype}, but the {chip} {taken}"))
    }

    /// Checks what an operator of the cube unit is allowed to do with operands of `dtype`.
    pub(super) fn check_cube_math(&self, cube_math_type: i8, dtype: DType) -> Result<(), Refusal> {
        require!(
            (-1..=4).contains(&cube_math_type),
            "`cube_math_type` is {cube_math_type}, but must be from 0 to 4"
        );
        let chip = self.chip()?;
        require!(
            dtype != F32 || !chip.is_among(self.rounding) || matches!(cube_math_type, 1 | 2),
            "the cube unit of the {} has no f32: cast the operands to f16",
            chip.model()
        );
        Ok(())
    }
}

impl Chip {
    /// Whether the operator that CANN calls `name` takes operands of `dtype` here, without rounding
    /// them. One that the mock does not know is taken to have each type that the chip can cast.
    pub fn has_operator(&self, name: &str, dtype: DType) -> bool {
        let support = by_chip::find(name).unwrap_or(&by_chip::aclnnCast);
        support.has(self, dtype) && !(dtype == F32 && self.is_among(support.rounding))
    }

    #[inline]
    pub(super) fn is_among(&self, chips: Chips) -> bool {
        chips & 1 << self.column() != 0
    }

    #[inline]
    fn column(&self) -> usize {
        let chips = match self.arch {
            arch if arch == Self::ASCEND_950.arch => A950,
            arch if arch == Self::ASCEND_310P.arch => A310P,
            arch if arch == Self::ASCEND_310B.arch => A310B,
            arch if arch == Self::ASCEND_910A.arch => A910A,
            _ => A2_A3,
        };
        chips.trailing_zeros() as usize
    }
}
