//! The mock's threads, logging and allocation. These tests look at the whole process, so they have it to themselves.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Barrier, Mutex};

use ascend_core::{Chip, Context, DeviceConfig, Fault, Kernel, Stream, Task};

static ALONE: Mutex<()> = Mutex::new(());

/// A kernel that ends only once the others at its barrier have come.
struct Meet(Arc<Barrier>);

impl Kernel for Meet {
    fn name(&self) -> &str {
        "meet"
    }

    fn run(&self, _: &'static Chip, _: u32, _: &[u8], _: &AtomicBool) -> Result<(), Fault> {
        self.0.wait();
        Ok(())
    }
}

fn streams(count: usize) -> Vec<Arc<Stream>> {
    let context = Context::new(&ascend_core::Device::create_private(DeviceConfig::default()));
    (0..count)
        .map(|_| context.create_stream(0).unwrap())
        .collect()
}

fn meet(stream: &Stream, barrier: &Arc<Barrier>) {
    let task = Task::launch(stream.device(), Arc::new(Meet(barrier.clone())), 1, &[]);
    stream.submit(task).unwrap();
}

#[test]
fn two_streams_and_the_host_run_at_the_same_time() {
    let (_alone, all_three) = (ALONE.lock(), Arc::new(Barrier::new(3)));
    streams(2)
        .iter()
        .for_each(|stream| meet(stream, &all_three));
    all_three.wait();
}

#[test]
fn a_host_gets_its_results_while_every_worker_is_stuck() -> ascend::Result<()> {
    let (_alone, workers) = (ALONE.lock(), ascend_core::pool::threads().max(2));
    let [stuck, released] = [0; 2].map(|_| Arc::new(Barrier::new(workers + 1)));
    for stream in streams(workers) {
        meet(&stream, &stuck);
        meet(&stream, &released);
    }
    stuck.wait();
    let device = ascend::Device::mock()?;
    let (first, second) = (device.stream()?, device.stream()?);
    let copy = second.upload(&first.zeros::<u8>(4 << 20)?)?;
    assert_eq!(second.download(&copy.slice(..2)?)?, [0, 0]);
    released.wait();
    Ok(())
}

#[test]
fn a_free_worker_takes_the_stream_of_the_highest_priority() -> ascend::Result<()> {
    let (_alone, workers) = (ALONE.lock(), ascend_core::pool::threads().max(2));
    let stuck = Arc::new(Barrier::new(workers + 1));
    let releases: Vec<_> = (0..workers).map(|_| Arc::new(Barrier::new(2))).collect();
    for (stream, release) in streams(workers).iter().zip(&releases) {
        meet(stream, &stuck);
        meet(stream, release);
    }
    stuck.wait();
    let device = ascend::Device::mock()?;
    let (low, high) = (
        device.stream_with_priority(7)?,
        device.stream_with_priority(1)?,
    );
    let _buffers = (low.zeros::<u8>(1)?, high.zeros::<u8>(1)?);
    releases[0].wait();
    while !low.is_idle()? {}
    assert!(high.is_idle()?);
    releases[1..].iter().for_each(|release| _ = release.wait());
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_hundred_devices_share_one_pool_that_sleeps_when_they_are_idle() -> ascend::Result<()> {
    /// For each of the mock's threads, the lines of its status that change whenever it runs.
    fn activity() -> Vec<String> {
        let threads = std::fs::read_dir("/proc/self/task").unwrap();
        let status =
            threads.filter_map(|it| std::fs::read_to_string(it.ok()?.path().join("status")).ok());
        let telling = |line: &&str| line.starts_with("State") || line.contains("ctxt_switches");
        let ours = status.filter(|text| text.contains("ascend-mock"));
        ours.map(|text| text.lines().filter(telling).collect())
            .collect()
    }

    let _alone = ALONE.lock();
    let use_one = |number| {
        let stream = ascend::Device::mock()?.stream()?;
        assert_eq!(stream.download(&stream.upload(&[number])?)?, [number]);
        Ok(stream)
    };
    let _streams = (0..100).map(use_one).collect::<ascend::Result<Vec<_>>>()?;

    let stays_asleep = |_| {
        let before = activity();
        std::thread::sleep(std::time::Duration::from_millis(100));
        before.iter().all(|thread| thread.contains("sleeping")) && activity() == before
    };
    assert!((0..100).any(stays_asleep));
    assert_eq!(activity().len(), ascend_core::pool::threads().max(2));
    Ok(())
}

#[test]
fn the_scheduler_logs_each_task_through_tracing() -> ascend::Result<()> {
    let (_alone, log) = (ALONE.lock(), tempfile::NamedTempFile::new().unwrap());
    let subscriber = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_max_level(tracing::Level::TRACE);
    let _logging =
        tracing::subscriber::set_default(subscriber.with_writer(log.reopen().unwrap()).finish());
    let stream = ascend::MockBuilder::new().on_demand().build()?.stream()?;
    stream.zeros::<u8>(1).and_then(|_| stream.synchronize())?;
    let text = std::fs::read_to_string(log.path()).unwrap();
    assert!(
        text.contains("queued stream=1 position=1 serial=0 kind=Fill"),
        "{text}"
    );
    assert!(text.contains("finished stream=1 position=1"), "{text}");
    Ok(())
}

/// Counts the allocations of each thread.
struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_launch_makes_no_heap_allocation() -> ascend::Result<()> {
    use ascend::prelude::*;

    #[kernel(elementwise)]
    fn add(x: f32, y: f32) -> f32 {
        x + y
    }

    let _alone = ALONE.lock();
    let stream = ascend::MockBuilder::new().on_demand().build()?.stream()?;
    let (x, y, mut sum) = (stream.zeros(8)?, stream.zeros(8)?, stream.zeros(8)?);
    let mut launch = || launch!(add<<<1, &stream>>>(&x, &y, &mut sum));
    launch()?;
    let before = ALLOCATIONS.get();
    (0..1000).try_for_each(|_| launch())?;
    assert_eq!(ALLOCATIONS.get(), before);
    Ok(())
}
