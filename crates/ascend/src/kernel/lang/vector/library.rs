//! Functions that take several instructions, written in the kernel language itself. They compute in
//! `f32`: `widen` first, and `narrow` at the end.

use super::LocalTensor;
use crate::kernel;

/// The elements in a data block.
const BLOCK: usize = 8;

/// Polynomials in x², from the highest power down. Each is a fit of the least greatest error.
///
/// The two whose ratio is tanh(x) / x, up to 9.
const TANH_ABOVE: [f32; 5] = [
    1.342_009_8e-8,
    2.066_146e-5,
    0.003_499_008,
    0.133_839_9,
    1.0,
];
const TANH_BELOW: [f32; 5] = [
    7.804_842_4e-7,
    3.291_058_2e-4,
    0.025_890_252,
    0.467_173_13,
    1.0,
];
/// The p for which the normal distribution is 1 / (1 + exp(x p)).
const GELU: [f32; 7] = [
    -2.822_791e-9,
    2.348_464_4e-7,
    -7.473_094_7e-6,
    1.074_886_7e-4,
    7.481_37e-5,
    -0.072_677_91,
    -1.595_766_2,
];
/// The same for the usual approximation: -2 √(2 / π) (1 + 0.044715 x²).
const GELU_TANH: [f32; 2] = [-0.071_354_814, -1.595_769_2];

#[kernel]
impl LocalTensor<f32> {
    /// The softmax of the first `count` elements of `a`. `work` has `count / 16 + 72` elements.
    ///
    /// # Faults
    ///
    /// If `work` is too short. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[inline]
    #[track_caller]
    pub fn softmax(&mut self, a: &Self, work: &mut Self, count: usize) {
        if count > 0 {
            let (mut result, mut room) = work.split_at_mut(BLOCK);
            result.reduce_max(a, &mut room, count);
            self.add_scalar(a, -result.get(0), count);
            self.exp_in_place(count);
            result.reduce_sum(self, &mut room, count);
            self.mul_scalar_in_place(1.0 / result.get(0), count);
        }
    }

    /// `self[i] = a[i] / sqrt(mean(a²) + epsilon) * weight[i]`. `work` has `count / 16 + 72` elements.
    ///
    /// # Faults
    ///
    /// If `work` is too short. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[inline]
    #[track_caller]
    pub fn rms_norm(
        &mut self,
        a: &Self,
        weight: &Self,
        epsilon: f32,
        work: &mut Self,
        count: usize,
    ) {
        if count > 0 {
            let (mut result, mut room) = work.split_at_mut(BLOCK);
            self.mul(a, a, count);
            result.reduce_sum(self, &mut room, count);
            result.mul_scalar_in_place(1.0 / count as f32, 1);
            result.add_scalar_in_place(epsilon, 1);
            result.sqrt_in_place(1);
            self.mul_scalar(a, 1.0 / result.get(0), count);
            self.mul_in_place(weight, count);
        }
    }

    /// `self[i] = 1 / (1 + exp(-a[i]))`. `work` has `count` elements.
    ///
    /// # Faults
    ///
    /// If `work` is too short. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[inline]
    #[track_caller]
    pub fn sigmoid(&mut self, a: &Self, work: &mut Self, count: usize) {
        work.mul_scalar(a, -1.0, count);
        work.one_plus_exp(count);
        self.duplicate(1.0, count);
        self.div_in_place(work, count);
    }

    /// `self[i] = a[i] / (1 + exp(-a[i]))`. `work` has `count` elements.
    ///
    /// # Faults
    ///
    /// If `work` is too short. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[doc(alias = "swish")]
    #[inline]
    #[track_caller]
    pub fn silu(&mut self, a: &Self, work: &mut Self, count: usize) {
        work.mul_scalar(a, -1.0, count);
        work.one_plus_exp(count);
        self.div(a, work, count);
    }

    /// `a[i]` times the normal distribution at `a[i]`. `work` has `count` elements.
    ///
    /// # Faults
    ///
    /// If `work` is too short. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[inline]
    #[track_caller]
    pub fn gelu(&mut self, a: &Self, work: &mut Self, count: usize) {
        self.gated(a, GELU, work, count);
    }

    /// The approximation of [`gelu`](Self::gelu) by tanh, as in GPT-2.
    ///
    /// # Faults
    ///
    /// If `work` is too short. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[inline]
    #[track_caller]
    pub fn gelu_tanh(&mut self, a: &Self, work: &mut Self, count: usize) {
        self.gated(a, GELU_TANH, work, count);
    }

    /// `self[i] = tanh(a[i])`. `work` has `2 * count + 8` elements.
    ///
    /// # Faults
    ///
    /// If `work` is too short. Also as for [any instruction](crate::kernel::LocalTensor#faults).
    #[inline]
    #[track_caller]
    pub fn tanh(&mut self, a: &Self, work: &mut Self, count: usize) {
        let (mut square, mut other) = work.split_at_mut(count.next_multiple_of(BLOCK));
        self.bounded(a, 9.0, &mut other, count);
        square.mul(self, self, count);
        other.polynomial(&square, TANH_ABOVE, count);
        other.mul_in_place(self, count);
        self.polynomial(&square, TANH_BELOW, count);
        other.div_in_place(self, count);
        self.bounded(&other, 1.0, &mut square, count);
    }

    /// Clamps to `-limit..=limit` with instructions that every chip has.
    #[inline]
    #[track_caller]
    fn bounded(&mut self, a: &Self, limit: f32, work: &mut Self, count: usize) {
        work.duplicate(limit, count);
        self.min(a, work, count);
        work.duplicate(-limit, count);
        self.max_in_place(work, count);
    }

    #[inline]
    #[track_caller]
    fn one_plus_exp(&mut self, count: usize) {
        self.exp_in_place(count);
        self.add_scalar_in_place(1.0, count);
    }

    /// `a / (1 + exp(a p(a²)))`.
    #[inline]
    #[track_caller]
    fn gated<const N: usize>(&mut self, a: &Self, p: [f32; N], work: &mut Self, count: usize) {
        self.mul(a, a, count);
        work.polynomial(self, p, count);
        work.mul_in_place(a, count);
        work.one_plus_exp(count);
        self.div(a, work, count);
    }

    #[inline]
    #[track_caller]
    fn polynomial<const N: usize>(&mut self, a: &Self, coefficients: [f32; N], count: usize) {
        self.mul_scalar(a, coefficients[0], count);
        self.add_scalar_in_place(coefficients[1], count);
        for at in 2..N {
            self.mul_in_place(a, count);
            self.add_scalar_in_place(coefficients[at], count);
        }
    }
}
