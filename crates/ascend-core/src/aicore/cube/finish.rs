//! ReLU, scaling and the cast of sums as they leave L0C.

use super::super::Checked;
use crate::DType::{self, Bf16, F16, F32, I8, I32, U8};
use crate::simd::{self, Cast, Rounding};

/// What happens to sums on their way out.
pub(super) struct Conversion {
    to: DType,
    from: DType,
    relu: bool,
    is_scaled: bool,
    /// The `deqScalar` of all columns, unless `each` has one for each.
    pub(super) all: u64,
    pub(super) each: *const u64,
    cast: Cast,
}

/// The hardware keeps 10 bits of the scale's fraction, and 9 of the offset.
#[inline(always)]
fn scale_and_offset(quantisation: u64) -> (f32, f32) {
    let offset = ((quantisation >> 14) as i32) >> 23;
    (f32::from_bits(quantisation as u32 & !0x1fff), offset as f32)
}

impl Conversion {
    pub(super) fn new(to: DType, from: DType, relu: bool) -> Checked<Self> {
        let is_scaled = match (from, to) {
            (F32, F32 | F16 | Bf16) | (I32, I32) => false,
            (F32, I8 | U8) | (I32, F16 | I8 | U8) => true,
            _ => {
                return Err(format!(
                    "sums of {from} cannot be stored as {to}; store them as they are, and cast on the vector unit"
                ));
            }
        };
        let wide = if is_scaled { F32 } else { from };
        Ok(Self {
            to,
            from,
            relu,
            is_scaled,
            all: 0,
            each: std::ptr::null(),
            cast: simd::cast(to, wide, Rounding::NearestEven),
        })
    }

    pub(super) fn check(&self, quantisation: u64) -> Checked {
        let (to, (scale, _)) = (self.to, scale_and_offset(quantisation));
        if self.is_scaled && !(scale.is_normal() || scale == 0.0) {
            return Err(format!("a scale is a normal number, not {scale}"));
        }
        if self.is_scaled && quantisation >> 36 & 1 != 0 {
            return Err("the mock has no shift before the scale (bit 36 of deqScalar); fold it into the scale".into());
        }
        if to.size() == 1 && (quantisation >> 46 & 1 != 0) != (to == I8) {
            return Err(format!(
                "bit 46 of deqScalar says whether the result is signed, and does not agree with {to}"
            ));
        }
        Ok(())
    }

    /// Leaves the results at the start of `sums`, which are those from the column `first` on.
    ///
    /// # Safety
    /// If the columns have scales of their own, these must be among them.
    pub(super) unsafe fn apply(&self, sums: &mut [f32], first: usize) {
        let (is_integer, has_offset) = (self.from == I32, self.to.size() == 1);
        // SAFETY: the caller's promise.
        let each = (!self.each.is_null())
            .then(|| unsafe { std::slice::from_raw_parts(self.each.add(first), sums.len()) });
        simd::vectorized(
            #[inline(always)]
            || {
                if self.relu {
                    for sum in &mut *sums {
                        let is_negative = sum.is_sign_negative() && (is_integer || !sum.is_nan());
                        *sum = if is_negative { 0.0 } else { *sum };
                    }
                }
                match each {
                    _ if !self.is_scaled => {}
                    None => {
                        for sum in &mut *sums {
                            *sum = quantise(*sum, self.all, is_integer, has_offset);
                        }
                    }
                    Some(each) => {
                        for (sum, &own) in sums.iter_mut().zip(each) {
                            *sum = quantise(*sum, own, is_integer, has_offset);
                        }
                    }
                }
            },
        );
        let start = sums.as_mut_ptr().cast();
        // SAFETY: no result is wider than a sum.
        unsafe { self.cast.run(start, start, sums.len()) };
    }
}

#[inline(always)]
fn quantise(sum: f32, quantisation: u64, is_integer: bool, has_offset: bool) -> f32 {
    let (scale, offset) = scale_and_offset(quantisation);
    let scaled = scale
        * if is_integer {
            sum.to_bits() as i32 as f32
        } else {
            sum
        };
    match has_offset {
        true => scaled.clamp(-256.0, 255.0).round_ties_even() + offset,
        false => scaled,
    }
}
