//! Drawing the next token by chance.

use anyhow::{Result, ensure};

/// Draws tokens from logits, with a temperature and top-p. The same seed gives the same draws.
pub struct Sampler {
    temperature: f64,
    top_p: f64,
    random: fastrand::Rng,
    /// The candidates of one draw, with their weights.
    candidates: Vec<(u32, f64)>,
}

impl Sampler {
    /// Logits are divided by `temperature`. Then only the fewest likeliest tokens that together have
    /// a probability of `top_p` are drawn from.
    pub fn new(temperature: f64, top_p: f64, seed: u64) -> Result<Self> {
        ensure!(
            temperature > 0.0 && temperature.is_finite(),
            "the temperature is {temperature}, but must be finite and not negative"
        );
        ensure!(
            top_p > 0.0 && top_p <= 1.0,
            "top-p is {top_p}, but must be more than 0 and at most 1"
        );
        Ok(Self {
            temperature,
            top_p,
            random: fastrand::Rng::with_seed(seed),
            candidates: Vec::new(),
        })
    }

    /// One token, unless a logit is NaN or the greatest is not finite.
    pub fn draw(&mut self, logits: &[f32]) -> Option<u32> {
        let greatest = f64::from(logits.iter().copied().reduce(f32::max)?);
        let weight = |&logit: &f32| ((f64::from(logit) - greatest) / self.temperature).exp();
        let candidates = &mut self.candidates;
        candidates.clear();
        candidates.extend((0..).zip(logits.iter().map(weight)));
        let mut total: f64 = candidates.iter().map(|(_, weight)| weight).sum();
        if total.is_nan() {
            return None;
        }
        if self.top_p < 1.0 {
            // Tokens this unlikely cannot make up what top-p leaves out, so they need no sorting.
            let least = (1.0 - self.top_p) * total / logits.len() as f64;
            candidates.retain(|&(_, weight)| weight >= least);
            candidates.sort_by(|a, b| b.1.total_cmp(&a.1));
            candidates.truncate(1 + reaching(candidates, self.top_p * total));
            total = candidates.iter().map(|(_, weight)| weight).sum();
        }
        Some(candidates[reaching(candidates, (1.0 - self.random.f64()) * total)].0)
    }
}

/// The first candidate at which the weights add up to `goal`.
fn reaching(candidates: &[(u32, f64)], goal: f64) -> usize {
    let mut sum = 0.0;
    let found = candidates.iter().position(|(_, weight)| {
        sum += weight;
        sum >= goal
    });
    found.unwrap_or(candidates.len() - 1)
}
