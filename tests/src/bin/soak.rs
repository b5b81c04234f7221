//! Eight threads share 64 streams for many tasks: `soak [TASKS]`, 100 million by default. The results
//! must be right, and memory must stay flat.

use std::time::Instant;

use ascend::Result;
use ascend::prelude::*;

const THREADS: usize = 8;
const STREAMS: usize = 64;
/// The run has this many parts. The first fills the rings and pools, and the others must not grow.
const PARTS: u64 = 10;
/// A thread moves to another stream after this many rounds.
const STAY: usize = 50;

#[kernel(elementwise)]
fn increment(x: i32) -> i32 {
    x + 1
}

/// Counts to `rounds` on the device, with a launch, a copy, and a new buffer in each round.
fn count(streams: &[Stream], thread: usize, rounds: usize) -> Result<()> {
    let mut counter = streams[thread].zeros::<i32>(8)?;
    for round in 0..rounds {
        let stream = &streams[(thread * 7 + round / STAY * (2 * thread + 1)) % STREAMS];
        let copy = stream.upload(&counter)?;
        launch!(increment<<<1, stream>>>(&copy, &mut counter))?;
    }
    assert_eq!(streams[0].download(&counter)?, [rounds as i32; 8]);
    Ok(())
}

/// In KiB; 0 where the system does not say.
fn resident_memory() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    line.and_then(|line| line.trim_end_matches("kB").trim().parse().ok())
        .unwrap_or(0)
}

fn main() -> Result<()> {
    let tasks = std::env::args()
        .nth(1)
        .map_or(100_000_000, |word| word.parse().expect("a number of tasks"));
    let (device, start) = (Device::mock()?, Instant::now());
    let streams = &(0..STREAMS)
        .map(|_| device.stream())
        .collect::<Result<Vec<_>>>()?;
    let rounds = u64::div_ceil(tasks, PARTS * 2 * THREADS as u64) as usize;
    let mut warm = None;
    for _ in 0..PARTS {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..THREADS)
                .map(|thread| scope.spawn(move || count(streams, thread, rounds)))
                .collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().expect("a wrong count"))
        })?;
        let (mock, resident) = (
            device.as_mock().expect("a mock").statistics(),
            resident_memory(),
        );
        println!(
            "{:>11} tasks, {:5.1} s: {resident} KiB resident, {} bytes on the device, {} events",
            mock.tasks,
            start.elapsed().as_secs_f32(),
            mock.memory,
            mock.events
        );
        let warm = *warm.get_or_insert(resident);
        assert!(
            resident <= warm + warm / 10 + 2048,
            "memory has grown from {warm} KiB"
        );
    }
    device.synchronize()
}
