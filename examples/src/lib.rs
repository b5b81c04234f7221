//! Kernels as people write them for models, in safe Rust. `cargo run --bin kernels` runs them, and
//! `cargo run --bin mistakes` shows what the mock says about kernels that are wrong.

pub mod attention;
pub mod buffering;
pub mod cxx_kernel;
pub mod int8_matmul;
pub mod lora;
pub mod matmul;
pub mod mistakes;
pub mod normalize;
pub mod rms_norm;
pub mod softmax;
pub mod sum;

use ascend::kernel::AnyFloat;

/// Values between -4 and 4 that look random.
pub fn noise<T: AnyFloat>(len: usize, seed: u32) -> Vec<T> {
    let mix = |bits: u32| (bits ^ bits >> 15).wrapping_mul(2_654_435_761);
    let value = |index: u32| mix(mix(index) ^ seed) as i32 as f32 / (1 << 29) as f32;
    (0..len as u32)
        .map(|index| T::from_f32(value(index)))
        .collect()
}

/// The values as `f64`, which a reference computes in.
fn exact<T: AnyFloat>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| value.to_f32().into()).collect()
}

/// What a kernel gave, and how far that is from an `f64` reference.
pub struct Outcome<T> {
    /// The output buffer.
    pub results: Vec<T>,
    /// The greatest relative error.
    pub error: f64,
}

impl<T: AnyFloat> Outcome<T> {
    /// Errors are relative to the greater of the reference and `floor`. A NaN is the greatest error.
    fn new(results: Vec<T>, reference: &[f64], floor: f64) -> Self {
        assert_eq!(results.len(), reference.len());
        let pairs = exact(&results).into_iter().zip(reference);
        let errors = pairs.map(|(result, exact)| ((result - exact) / exact.abs().max(floor)).abs());
        let error = errors.max_by(f64::total_cmp).unwrap_or(0.0);
        Self { results, error }
    }
}
