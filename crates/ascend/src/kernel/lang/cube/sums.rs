//! Products, and the way of their sums to global memory.

use super::element::sealed::Quantised;
use super::element::side;
use super::layout::{Bias, Results, Sums, Zn, Zz};
use super::{CubeElement, CubeSum, LINES, Matrix, Nd, StoresAs};
use crate::kernel;
use crate::kernel::{Global, KernelElement};

/// A product of fewer whole fractals than this may still be running when the next reads its sums.
const SELF_ORDERING: usize = 10;
/// The bit of `deqScalar` that makes an 8-bit result signed.
const SIGNED: u64 = 1 << 46;

/// What happens to sums as they are stored.
#[kernel]
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "FixpipeParamsV220")]
pub struct Finish {
    relu: bool,
    adds: bool,
    scale: f32,
}

#[kernel]
impl Finish {
    /// Nothing but the cast to the destination's type, to the nearest even value.
    #[inline]
    pub fn new() -> Self {
        Self {
            relu: false,
            adds: false,
            scale: 1.0,
        }
    }

    /// Sums below 0 become 0, before all else.
    #[inline]
    pub fn relu(mut self) -> Self {
        self.relu = true;
        self
    }

    /// Sums are multiplied by `scale`, of whose fraction the hardware keeps 10 bits. This is for
    /// `i32` that is stored as `f16`, and for anything that is stored as `i8`, which saturates.
    #[doc(alias = "deqScalar")]
    #[inline]
    pub fn scaled(mut self, scale: f32) -> Self {
        self.scale = scale;
        self
    }

    /// Results are added atomically to what the destination holds.
    #[doc(alias = "SetAtomicAdd")]
    #[inline]
    pub fn added(mut self) -> Self {
        self.adds = true;
        self
    }
}

impl Default for Finish {
    fn default() -> Self {
        Self::new()
    }
}

/// The sizes that the instruction is given. With one row it would read `a` as plain elements (GEMV),
/// so it gets a second, which nothing stores.
#[kernel(helper)]
#[inline]
fn issued<T: CubeElement>(sizes: [usize; 3]) -> [usize; 3] {
    let [m, n, k] = sizes;
    let n = if const { side::<T>() > LINES } {
        n.next_multiple_of(const { side::<T>() })
    } else {
        n
    };
    [if m == 1 { 2 } else { m }, n, k]
}

#[kernel]
impl<S: CubeSum> Matrix<Sums, S> {
    /// `self = a b`, where `a` is `m` by `k` and `b` is `k` by `n`. `sizes` are `[m, n, k]`.
    ///
    /// # Faults
    ///
    /// If a size is over 4,095. Also as for [any use of a matrix](crate::kernel::Matrix#faults).
    #[doc(alias = "Mmad")]
    #[track_caller]
    pub fn mmad<T: CubeElement<Sum = S>>(
        &mut self,
        a: &Matrix<Zz, T>,
        b: &Matrix<Zn, T>,
        sizes: [usize; 3],
    ) {
        self.multiply(a, b, issued::<T>(sizes), false);
    }

    /// `self += a b`, with the `m` and `n` of the product before. It waits for that, if it must.
    ///
    /// # Faults
    ///
    /// If no product has started the sums. Also as for [`mmad`](Self::mmad).
    #[doc(alias = "cmatrixInitVal")]
    #[track_caller]
    pub fn mmad_add<T: CubeElement<Sum = S>>(
        &mut self,
        a: &Matrix<Zz, T>,
        b: &Matrix<Zn, T>,
        sizes: [usize; 3],
    ) {
        if (sizes[0] / LINES) * (sizes[1] / LINES) < SELF_ORDERING {
            self.finish_products();
        }
        self.multiply(a, b, issued::<T>(sizes), true);
    }

    /// `self = a b`, with the `n` elements of `bias` added to each row.
    ///
    /// # Faults
    ///
    /// If a size is over 4,095. Also as for [any use of a matrix](crate::kernel::Matrix#faults).
    #[doc(alias = "cmatrixSource")]
    #[track_caller]
    pub fn mmad_bias<T: CubeElement<Sum = S>>(
        &mut self,
        a: &Matrix<Zz, T>,
        b: &Matrix<Zn, T>,
        bias: &Matrix<Bias, S>,
        sizes: [usize; 3],
    ) {
        self.multiply_from(a, b, bias, issued::<T>(sizes));
    }

    /// Copies it out to the matrix `to` of `dst`, whose rows are the product's `m`.
    ///
    /// # Faults
    ///
    /// If `finish` has a scale that these types do not take, or the chip has no Fixpipe. Also as
    /// for [any use of a matrix](crate::kernel::Matrix#faults).
    #[doc(alias("Fixpipe", "nz2nd"))]
    #[track_caller]
    pub fn store_to<O: KernelElement>(&self, dst: &mut Global<O>, to: Nd, finish: Finish)
    where
        S: StoresAs<O>,
    {
        assert!(
            finish.scale == 1.0 || const { <S as Quantised<O>>::IS_SCALED },
            "the hardware scales only i32 that is stored as f16, and what is stored as i8; scale an operand"
        );
        let quantisation = finish.scale.to_bits() as u64 | SIGNED;
        self.fixpipe(dst, to, quantisation, finish.relu, finish.adds);
    }
}

#[kernel]
impl<O: KernelElement> Matrix<Results, O> {
    /// Takes the `rows` by `cols` sums of `src`, as they are, or `f32` as `f16`. With `relu`, those
    /// below 0 become 0.
    ///
    /// # Faults
    ///
    /// If the types would need a scale. Also as for
    /// [any use of a matrix](crate::kernel::Matrix#faults).
    #[doc(alias = "DataCopyEnhancedParams")]
    #[track_caller]
    pub fn load_from<S: StoresAs<O>>(
        &mut self,
        src: &Matrix<Sums, S>,
        rows: usize,
        cols: usize,
        relu: bool,
    ) {
        assert!(
            !const { <S as Quantised<O>>::IS_SCALED },
            "sums go to CO2 with no scale; move them as they are"
        );
        self.move_sums(src, rows.div_ceil(LINES) * cols.div_ceil(LINES), relu);
    }

    /// Copies it out to the matrix `to` of `dst`, whose columns are a multiple of 16.
    ///
    /// # Faults
    ///
    /// If the columns or the pitch are no multiple of 16. Also as for
    /// [any use of a matrix](crate::kernel::Matrix#faults).
    #[doc(alias = "nz2nd")]
    #[track_caller]
    pub fn store_to(&self, dst: &mut Global<O>, to: Nd) {
        self.nz_to_nd(dst, to, to.rows.next_multiple_of(LINES));
    }
}
