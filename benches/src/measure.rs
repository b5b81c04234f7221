//! The method: our runs and the peer's take turns, and the medians count.

use std::time::{Duration, Instant};

use anyhow::Result;

/// Long enough for the other side's threads to stop spinning.
pub const SETTLE: Duration = Duration::from_millis(2);

/// What a figure counts.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Seconds, shown in the unit that suits them.
    Time,
    /// So much of this in a second, such as "GFLOP/s".
    Rate(&'static str),
    /// So much of this, such as "MiB". Less is better.
    Cost(&'static str),
}

/// The medians of one row.
pub struct Measurement {
    pub ours: f64,
    /// `None` if the peer is not installed.
    pub peer: Option<f64>,
    pub peer_name: &'static str,
    pub unit: Unit,
}

impl Measurement {
    /// A cost, beside the most that it may be.
    pub fn beside_budget(ours: f64, budget: f64, unit: Unit) -> Self {
        Self {
            ours,
            peer: Some(budget),
            peer_name: "the budget",
            unit,
        }
    }

    /// How many times as fast as the peer we are.
    pub fn ratio(&self) -> Option<f64> {
        self.peer.map(|peer| match self.unit {
            Unit::Time | Unit::Cost(_) => peer / self.ours,
            Unit::Rate(_) => self.ours / peer,
        })
    }

    /// The same times as rates, given how much one run does.
    pub fn into_rate(self, amount: f64, unit: &'static str) -> Self {
        Self {
            ours: amount / self.ours,
            peer: self.peer.map(|peer| amount / peer),
            unit: Unit::Rate(unit),
            ..self
        }
    }
}

/// Runs both sides in turn, once to warm up and then `rounds` times. Each run gives its seconds.
pub fn compare(
    rounds: usize,
    mut ours: impl FnMut() -> Result<f64>,
    peer_name: &'static str,
    mut peer: Option<impl FnMut() -> Result<f64>>,
) -> Result<Measurement> {
    let (mut our_times, mut peer_times) = (Vec::new(), Vec::new());
    for _ in 0..=rounds {
        std::thread::sleep(SETTLE);
        our_times.push(ours()?);
        if let Some(peer) = &mut peer {
            std::thread::sleep(SETTLE);
            peer_times.push(peer()?);
        }
    }
    Ok(Measurement {
        ours: median(&mut our_times[1..]),
        peer: peer.map(|_| median(&mut peer_times[1..])),
        peer_name,
        unit: Unit::Time,
    })
}

/// The seconds for each of `count` steps, with one `finish` at the end counted in.
pub fn per_step<E, F>(
    count: usize,
    mut step: impl FnMut() -> Result<(), E>,
    finish: impl FnOnce() -> Result<(), F>,
) -> Result<f64>
where
    anyhow::Error: From<E> + From<F>,
{
    let start = Instant::now();
    for _ in 0..count {
        step()?;
    }
    finish()?;
    Ok(start.elapsed().as_secs_f64() / count as f64)
}

/// The measurement with the lowest ratio, or our slowest if there is no peer.
pub fn worst(measurements: impl IntoIterator<Item = Result<Measurement>>) -> Result<Measurement> {
    let all = measurements.into_iter().collect::<Result<Vec<_>>>()?;
    let merit = |one: &Measurement| one.ratio().unwrap_or(-one.ours);
    let worst = all.into_iter().min_by(|a, b| merit(a).total_cmp(&merit(b)));
    worst.ok_or_else(|| anyhow::anyhow!("nothing was measured"))
}

pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
