//! What a mock with nothing allocated costs, as the first of its process.

use std::time::{Duration, Instant};

use anyhow::Result;
use ascend::prelude::*;

use crate::Row;
use crate::measure::{Measurement, Unit, median};
use crate::process::{Job, alone, cpu_seconds, memory};

pub const JOBS: &[Job] = &[("create", create), ("rest", rest)];

pub const ROWS: &[Row] = &[
    Row {
        name: "mock_create",
        target: 1.0,
        measure: || budgeted("create", |[seconds, _]| seconds, 1e-3, Unit::Time),
    },
    Row {
        name: "mock_memory",
        target: 1.0,
        measure: || budgeted("create", |[_, mib]| mib, 2.0, Unit::Cost("MiB")),
    },
    Row {
        name: "mock_idle",
        target: 1.0,
        // The measuring thread's own sleep takes a little.
        measure: || budgeted("rest", |[cpu, all]| 1e2 * cpu / all, 0.1, PERCENT),
    },
];

const PERCENT: Unit = Unit::Cost("% of a core");

fn budgeted(job: &str, pick: fn([f64; 2]) -> f64, most: f64, unit: Unit) -> Result<Measurement> {
    let runs = (0..5).map(|_| alone(job, 1).map(pick));
    let ours = median(&mut runs.collect::<Result<Vec<_>>>()?);
    Ok(Measurement::beside_budget(ours, most, unit))
}

fn mocks(count: usize) -> ascend::Result<Vec<Stream>> {
    (0..count).map(|_| Device::mock()?.stream()).collect()
}

/// The seconds and the MiB for a mock and its stream. The pages of the program's own file, which
/// all mocks and processes share, do not count.
fn create(count: usize) -> Result<[f64; 2]> {
    let (before, start) = (memory("RssAnon:")?, Instant::now());
    let _streams = mocks(count)?;
    let seconds = start.elapsed().as_secs_f64();
    Ok([seconds, (memory("RssAnon:")? - before) / f64::from(1 << 20)])
}

/// The processor's seconds and the clock's, while a mock that has done some work is left alone.
fn rest(count: usize) -> Result<[f64; 2]> {
    let streams = mocks(count)?;
    for stream in &streams {
        stream.download(&stream.zeros::<u8>(4 << 20)?)?;
    }
    std::thread::sleep(Duration::from_millis(20));
    let (before, start) = (cpu_seconds(), Instant::now());
    std::thread::sleep(Duration::from_millis(300));
    Ok([cpu_seconds() - before, start.elapsed().as_secs_f64()])
}
