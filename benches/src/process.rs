//! Jobs that run in a process of their own, and what Linux says that they cost.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Names the job that this program is started for.
const JOB: &str = "ASCEND_BENCH_JOB";

/// Work with a name and a size, which gives two figures.
pub type Job = (&'static str, fn(usize) -> Result<[f64; 2]>);

/// Runs a job in a new process, which has no threads yet and no freed memory to use again.
pub fn alone(name: &str, size: usize) -> Result<[f64; 2]> {
    let output = Command::new(std::env::current_exe()?)
        .env(JOB, serde_json::to_string(&(name, size))?)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "the job {name} failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// If [`alone`] has started this process: runs its job, and exits.
pub fn serve(jobs: &[&[Job]]) -> Result<()> {
    let Ok(order) = std::env::var(JOB) else {
        return Ok(());
    };
    let (name, size): (String, usize) = serde_json::from_str(&order)?;
    let job = jobs.iter().copied().flatten().find(|job| job.0 == name);
    let (_, run) = job.with_context(|| format!("there is no job {name}"))?;
    println!("{}", serde_json::to_string(&run(size)?)?);
    std::process::exit(0)
}

/// The bytes of one of this process's figures in Linux, such as `VmRSS:`.
pub fn memory(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status").context("memory rows need Linux")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kib = line.and_then(|line| line.split_whitespace().next()?.parse::<f64>().ok());
    Ok(kib.with_context(|| format!("Linux reports no {field}"))? * 1024.0)
}

/// The processor time of this process's threads.
pub fn cpu_seconds() -> f64 {
    usage(libc::RUSAGE_SELF)
}

/// The processor time of its children that have ended.
pub fn children_cpu_seconds() -> f64 {
    usage(libc::RUSAGE_CHILDREN)
}

fn usage(who: i32) -> f64 {
    // SAFETY: all zeros are a `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        assert_eq!(libc::getrusage(who, &mut usage), 0);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    seconds(usage.ru_utime) + seconds(usage.ru_stime)
}
