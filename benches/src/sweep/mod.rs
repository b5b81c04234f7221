//! The operator sweep, beside candle and PyTorch. Every side allocates each result.

mod cases;

use std::io::{Write, stdout};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use ascend::prelude::*;
use serde_json::json;

use crate::child::Peer;
use crate::measure::{Measurement, SETTLE, Unit, median, per_step};
use crate::report::three_digits;
use cases::{Case, Operator, value};

pub const CANDLE: usize = 0;
pub const TORCH: usize = 1;
const PEERS: [&str; 2] = ["candle", "PyTorch"];

const ROUNDS: usize = 7;
/// A run repeats its operator for at least so many seconds.
const RUN: f64 = 0.008;
/// A side that has been timed for so many seconds of a case sits out the other rounds.
const PATIENCE: f64 = 0.3;
/// The elements of each result that are checked.
const SAMPLES: usize = 61;

/// The median seconds of one case.
#[derive(Clone)]
struct Timing {
    name: String,
    ours: f64,
    /// `None` for a peer that lacks the case.
    peers: [Option<f64>; 2],
}

impl Timing {
    fn ratios(&self) -> [Option<f64>; 2] {
        self.peers.map(|peer| Some(peer? / self.ours))
    }
}

#[derive(Clone)]
struct Sweep {
    timings: Vec<Timing>,
    has_both_peers: bool,
}

/// The geometric means over the cases that `peer` has.
pub fn mean(peer: usize) -> Result<Measurement> {
    Ok(Sweep::whole()?.mean(peer))
}

/// The case in which the faster peer is furthest ahead.
pub fn worst() -> Result<Measurement> {
    let sweep = Sweep::whole()?;
    let both = sweep.has_both_peers;
    crate::measure::worst(sweep.timings.iter().map(|timing| {
        let known = (0..PEERS.len()).filter_map(|peer| Some((timing.peers[peer]?, PEERS[peer])));
        let faster = known.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|_| both);
        let who = faster.map_or("the faster", |faster| faster.1);
        Ok(Measurement {
            ours: timing.ours,
            peer: faster.map(|faster| faster.0),
            peer_name: format!("{who}, in {}", timing.name).leak(),
            unit: Unit::Time,
        })
    }))
}

/// Prints each case whose name has all of `words`. A word may list alternatives, with commas.
pub fn table(words: &[String], json: bool) -> Result<()> {
    let line = |name: &str, [a, b, c, d, e]: [String; 5]| {
        writeln!(stdout(), "{name:<28} {a:>9} {b:>9} {c:>9} {d:>9} {e:>10}")
    };
    let is_wanted = |name: &str| {
        let has = |part: &str| name.split(' ').any(|own| own == part);
        words.iter().all(|word| word.split(',').any(has))
    };
    if !json {
        let heads = ["ours", "candle", "PyTorch", "vs candle", "vs PyTorch"];
        line("case, in µs", heads.map(String::from))?;
    }
    let sweep = Sweep::measure(is_wanted, |timing| {
        let [candle, torch] = timing.peers.map(|peer| peer.map(|peer| peer * 1e6));
        let (name, ours, [a, b]) = (&timing.name, timing.ours * 1e6, timing.ratios());
        if json {
            let object =
                json!({"name": name, "ours": ours, "candle": candle, "torch": torch, "unit": "µs"});
            return writeln!(stdout(), "{object}");
        }
        line(name, [Some(ours), candle, torch, a, b].map(three_digits))
    })?;
    ensure!(
        !sweep.timings.is_empty(),
        "no case has the words {words:?}: a name is an operator, a type and a size, as in `softmax bf16 8x512`"
    );
    if !json {
        let [a, b] = [CANDLE, TORCH].map(|peer| sweep.mean(peer).ratio());
        line("geometric mean", [None, None, None, a, b].map(three_digits))?;
    }
    Ok(())
}

impl Sweep {
    /// Three rows share one measurement.
    fn whole() -> Result<Self> {
        static MEASURED: Mutex<Option<Sweep>> = Mutex::new(None);
        let mut measured = MEASURED.lock().map_err(|_| anyhow!("a sweep panicked"))?;
        Ok(match &*measured {
            Some(sweep) => sweep.clone(),
            None => measured
                .insert(Self::measure(|_| true, |_| Ok(()))?)
                .clone(),
        })
    }

    fn measure(
        is_wanted: impl Fn(&str) -> bool,
        show: impl Fn(&Timing) -> std::io::Result<()>,
    ) -> Result<Self> {
        let (stream, mut peers) = (Device::mock()?.stream()?, [Peer::candle(), Peer::python()]);
        let mut timings = Vec::new();
        for case in cases::all() {
            for (dtype, time) in [("f32", time::<f32> as Timer), ("bf16", time::<bf16>)] {
                let name = format!("{:?} {dtype} {}", case.operator, case.size).to_lowercase();
                if is_wanted(&name) {
                    let timing = time(&name, &case, &stream, &mut peers).context(name)?;
                    show(&timing)?;
                    timings.push(timing);
                }
            }
        }
        for (index, peer) in peers.iter().enumerate() {
            let lacked = timings.iter().filter(|one| one.peers[index].is_none());
            let lacked = Vec::from_iter(lacked.map(|timing| &*timing.name)).join(", ");
            if peer.is_installed() && !lacked.is_empty() {
                eprintln!("{} lacks, and its mean leaves out: {lacked}", PEERS[index]);
            }
        }
        Ok(Self {
            timings,
            has_both_peers: peers.iter().all(Peer::is_installed),
        })
    }

    fn mean(&self, peer: usize) -> Measurement {
        let mean = |all: Vec<f64>| {
            let logs: f64 = all.iter().map(|seconds| seconds.ln()).sum();
            (logs / all.len() as f64).exp()
        };
        let theirs = Vec::from_iter(self.timings.iter().filter_map(|one| one.peers[peer]));
        let shared = |one: &&Timing| theirs.is_empty() || one.peers[peer].is_some();
        let ours = self.timings.iter().filter(shared).map(|one| one.ours);
        Measurement {
            ours: mean(ours.collect()),
            peer: (!theirs.is_empty()).then(|| mean(theirs)),
            peer_name: PEERS[peer],
            unit: Unit::Time,
        }
    }
}

type Timer = fn(&str, &Case, &Stream, &mut [Peer; 2]) -> Result<Timing>;

fn time<T: AnyFloat>(
    name: &str,
    case: &Case,
    stream: &Stream,
    peers: &mut [Peer; 2],
) -> Result<Timing> {
    let operand = |(operand, shape): (usize, &Vec<usize>)| {
        let values = (0..shape.iter().product()).map(|at| T::from_f32(value(operand, at) as f32));
        Tensor::from_slice(stream, &Vec::from_iter(values), shape)
    };
    let operands = case.shapes.iter().enumerate().map(operand);
    let operands = operands.collect::<ascend::Result<Vec<_>>>()?;
    let result = case.call(stream, &operands)?.to_vec(stream)?;

    let places = Vec::from_iter((0..SAMPLES).map(|at| at * (result.len() - 1) / (SAMPLES - 1)));
    let expected = Vec::from_iter(places.iter().map(|&at| case.expected(at)));
    let size = (expected.iter().map(|x| x * x).sum::<f64>() / SAMPLES as f64).sqrt();
    let is_half = size_of::<T>() == 2;
    let tolerance = match case.operator {
        Operator::Argmax | Operator::Cast | Operator::Transpose => 0.0,
        _ if is_half => 1e-2,
        _ => 1e-5,
    };
    let is_right = |samples: &[f64]| {
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * (b.abs() + size);
        samples.len() == SAMPLES && samples.iter().zip(&expected).all(is_close)
    };
    let samples = Vec::from_iter(places.iter().map(|&at| f64::from(result[at])));
    ensure!(is_right(&samples), "we give {samples:?}, not {expected:?}");

    let call = || case.call(stream, &operands).map(drop);
    let ours = |count| per_step(count, call, || stream.synchronize());
    let mut count = 1;
    while ours(count)? * (count as f64) < RUN {
        count *= 2;
    }
    let parameters = json!({
        "operator": format!("{:?}", case.operator), "half": is_half, "shapes": case.shapes,
        "places": places, "seconds": RUN,
    });
    let has_case = peers
        .each_mut()
        .map(|one| one.prepare("sweep", &parameters));

    let (mut our_times, mut their_times) = (Vec::new(), [Vec::new(), Vec::new()]);
    for round in 0..ROUNDS {
        our_times.push(ours(count)?);
        std::thread::sleep(SETTLE);
        for (peer, times) in their_times.iter_mut().enumerate() {
            if has_case[peer] && times.iter().sum::<f64>() < PATIENCE {
                let ((seconds, samples), who) = (peers[peer].run()?, PEERS[peer]);
                times.push(seconds);
                if round == 0 && !is_right(&serde_json::from_value::<Vec<_>>(samples.clone())?) {
                    // A peer that sums in `bf16` strays. Its time counts all the same.
                    ensure!(is_half, "{who} gives {samples}, not {expected:?}");
                    eprintln!("{who} is less exact than we must be in {name}");
                }
            }
        }
    }
    Ok(Timing {
        name: name.into(),
        ours: median(&mut our_times),
        peers: their_times.map(|mut times| (!times.is_empty()).then(|| median(&mut times))),
    })
}
