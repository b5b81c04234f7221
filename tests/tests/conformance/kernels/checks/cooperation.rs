//! Vector cores that wait for each other.

use ascend::kernel::unit::{Mte2, Mte3, Vector};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend::{MockBuilder, Result};
use ascend_examples::normalize;
use ascend_tests::{assert_error, both_ways, device, stream_on};

use super::endless::abort_each;
use super::settings::is_set;
use super::{either, filled, run, twins};

const SOURCE: &str = include_str!("cooperation.rs");

/// Passes each block's number round a ring, `turns` places on.
#[kernel]
fn rotate(core: VectorCore, team: Team, turns: usize, slots: &mut Global<f32>) {
    let (own, next) = (team.block(), (team.block() + 1) % team.blocks());
    let pipe = core.pipe();
    let queue = pipe.queue::<ascend::kernel::VecInOut, f32>(1, 8);
    filled(&pipe.queue(1, 8), own as f32, 8).store(slots, Tile::new(8 * own, 8));
    for _ in 0..turns {
        team.sync_all();
        queue.alloc().load(slots, Tile::new(8 * next, 8)).enque();
        team.sync_all();
        queue.deque().store(slots, Tile::new(8 * own, 8));
    }
}

fn rotated(stream: &Stream, blocks: usize, turns: usize) -> Result<Vec<f32>> {
    let mut slots = stream.zeros(8 * blocks)?;
    launch!(rotate<<<blocks, stream>>>(turns, &mut slots))?;
    let slots = stream.download(&slots)?;
    let expected = (0..8 * blocks).map(|at| ((at / 8 + turns) % blocks) as f32);
    assert_eq!(slots, Vec::from_iter(expected));
    Ok(slots)
}

#[test]
fn sync_all_orders_all_cores_time_after_time() {
    both_ways(|stream| {
        for blocks in [1, 2, 7] {
            rotated(stream, blocks, 20)?;
        }
        rotated(stream, rotate().max_blocks(stream.device()), 50)
    });
}

#[cfg(target_os = "linux")]
#[test]
fn all_cores_meet_on_one_host_thread() {
    if std::thread::available_parallelism().unwrap().get() == 1 {
        return drop(both_ways(|stream| rotated(stream, 48, 20)));
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.split("Cpus_allowed_list:").nth(1).unwrap().trim();
    let first = allowed.split(['-', ',']).next().unwrap();
    ascend_tests::rerun(&["taskset", "-c", first], &[]);
}

#[test]
fn cooperative_kernels_on_several_streams_all_end() {
    let device = device();
    let blocks = rotate().max_blocks(&device);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..5).for_each(|_| drop(rotated(&device.stream().unwrap(), blocks, 9).unwrap()))
            });
        }
    });
}

#[test]
fn each_chip_meets_in_its_own_way_with_as_many_blocks_as_it_has_cores() -> Result<()> {
    let ways = [
        (Chip::ASCEND_A3, 48, "AscendC::SetSyncBaseAddr("),
        (Chip::ASCEND_950, 64, "KERNEL_TYPE_MIX_AIV_1_0"),
        (Chip::ASCEND_310P, 8, "AscendC::SyncAll(counters, work)"),
        (Chip::ASCEND_910A, 32, "AscendC::SyncAll(counters, work)"),
        (Chip::ASCEND_310B, 1, "Meet() { AscendC::PipeBarrier"),
    ];
    for (chip, most, call) in ways {
        assert!(rotate().source_for(chip).contains(call), "{call}");
        for builder in [MockBuilder::new(), MockBuilder::new().ascend_c()] {
            let stream = builder.chip(chip).build()?.stream()?;
            assert_eq!(rotate().max_blocks(stream.device()), most);
            rotated(&stream, most, 3)?;
            rotated(&stream, most.div_ceil(2), 3)?;
            let refusal = format!("has cores for {most} of them, not {}", most + 1);
            assert_error(rotated(&stream, most + 1, 1), &["`rotate`", &refusal]);
            stream.synchronize()?;
        }
    }
    Ok(())
}

#[test]
fn a_cooperative_kernel_is_a_step_of_a_plan_and_of_a_graph() -> Result<()> {
    for chip in [Chip::ASCEND_910B1, Chip::ASCEND_310P] {
        let stream = stream_on(chip);
        let mut x = Tensor::from_slice(&stream, &[0.5; 16], &[16])?;
        let plan = Executor::plan(stream.device(), &mut x, |on, x| {
            let mut shares = Tensor::zeros(on, &[8 * normalize::SLOT])?;
            let mut unit = Tensor::zeros(on, x.shape())?;
            launch!(normalize::normalize<<<8, on>>>(&*x, &mut shares, &mut unit))?;
            ops::add_assign(on, x, &unit)
        })?;
        for expected in [0.75, 1.0] {
            plan.run(&stream, &mut x)?;
            assert_eq!(x.to_vec(&stream)?, [expected; 16]);
        }
        let mut graph = stream.device().capture(x, |on, x| plan.run(on, x))?;
        for expected in [1.25, 1.5] {
            graph.replay(&stream)?;
            assert_eq!(graph.inputs().to_vec(&stream)?, [expected; 16]);
        }
    }
    Ok(())
}

#[kernel]
fn cases(
    core: VectorCore,
    team: Team,
    case: u32,
    wrong: bool,
    x: &Global<f32>,
    out: &mut Global<f32>,
) {
    let (block, pipe) = (team.block(), core.pipe());
    let (own, next) = (16 * block, 16 * ((block + 1) % team.blocks()));
    let (flag, stores) = (team.peer_flag(3), pipe.queue::<VecOut, f32>(1, 8));
    let mut copy = pipe.buffer::<f32>(8);
    filled(&stores, 1.0, 8).store(out, Tile::new(own, 8)); // own store
    match case {
        0 => {
            if !wrong || block != 3 {
                team.sync_all(); // skipped
            }
        }
        1 => {
            let sets = either(wrong, 16, 15);
            for _ in 0..sets {
                pipe.signal::<Mte3>(flag); // set
            }
            for _ in 0..sets {
                pipe.wait_for(flag);
            }
        }
        2 => {
            if !wrong {
                team.sync_all();
            }
            copy.load_from(out, Tile::new(next, 8)); // early load
        }
        3 => {
            if wrong {
                pipe.signal::<Vector>(flag);
            } else {
                pipe.signal::<Mte3>(flag);
            }
            pipe.wait_for(flag);
            copy.load_from(out, Tile::new(next, 8)); // load after a flag
        }
        4 => {
            team.sync_all();
            copy.load_from(out, Tile::new(next, 8)); // slow load
            if wrong {
                pipe.signal::<Mte3>(flag);
            } else {
                pipe.signal::<Mte2>(flag);
            }
            pipe.wait_for(flag);
            filled(&stores, 2.0, 8).store(out, Tile::new(own, 8)); // overwrite
        }
        5 => {
            pipe.signal::<Mte3>(flag); // left over
            if !wrong || block != 2 {
                pipe.wait_for(flag);
            }
        }
        6 => {
            if wrong && block == 1 {
                pipe.signal::<Mte3>(flag); // unmatched
            }
        }
        7 => {
            team.sync_all();
            assert!(!wrong || block < 5, "block {block} gives up"); // panic
            team.sync_all();
        }
        8 => {
            team.sync_all();
            out.set(128 + either(wrong, block, own), x.get(block)); // shared line
        }
        9 => {
            if wrong && block == 0 {
                pipe.wait_for(flag); // too early
            }
            pipe.signal::<Mte3>(flag);
            if !wrong || block > 0 {
                pipe.wait_for(flag); // in time
            }
        }
        10 => {
            team.sync_all();
            filled(&stores, 1.0, 8).store_add(out, 128..136); // atomic
            pipe.barrier_all();
            if !wrong {
                team.sync_all();
            }
            copy.load_from(out, 128..136);
        }
        _ => {
            let _ = team.peer_flag(either(wrong, 11, 10)); // reserved id
        }
    }
}

#[test]
fn a_sync_all_that_one_block_skips_is_a_deadlock() {
    let waiting = format!(
        "blocks 0 to 2, 4 to 7: waiting in `sync_all` (SyncAll) at {}",
        at!("skipped")
    );
    twins(cases(), 8, 0, &["deadlock", &waiting, "block 3: ended"]);
}

#[test]
fn a_deadlock_names_the_flag_and_the_line_of_each_wait() {
    let first = format!(
        "block 0: waiting for cross-core flag 3 at {}",
        at!("too early")
    );
    let rest = format!(
        "blocks 1 to 7: waiting for cross-core flag 3 at {}",
        at!("in time")
    );
    twins(cases(), 8, 9, &[&first, &rest]);
}

#[test]
fn the_sixteenth_set_before_a_wait_is_a_fault() {
    let place = format!("block 0 of 8, at {}: this is the 16th set", at!("set"));
    twins(cases(), 8, 1, &[&place, "flag 3", "holds 15"]);
}

#[test]
fn cores_that_nothing_orders_race() {
    let lines = [at!("own store"), at!("early load")];
    let race = "reads element 0 of `out`, which block 0 writes";
    twins(
        cases(),
        8,
        2,
        &["block 7 of 8", race, "sync_all", &lines[0], &lines[1]],
    );
    let out = twins(
        cases(),
        8,
        10,
        &[&at!("atomic"), "element 128", "adds atomically"],
    );
    assert_eq!(out[128], 8.0);
    twins(cases(), 8, 8, &[&at!("shared line"), "64-byte cache line"]);
}

#[test]
fn a_flag_orders_only_the_work_of_its_pipe() {
    let lines = [at!("own store"), at!("load after a flag")];
    twins(
        cases(),
        8,
        3,
        &[&lines[0], &lines[1], "signal it from `Mte3`"],
    );
    let lines = [at!("slow load"), at!("overwrite")];
    twins(
        cases(),
        8,
        4,
        &[&lines[0], &lines[1], "signal it from `Mte2`"],
    );
}

#[test]
fn a_flag_that_is_left_set_is_a_fault() {
    twins(cases(), 8, 5, &[&at!("left over"), "block 2 never waits"]);
    twins(
        cases(),
        8,
        6,
        &["block 1 of 8", &at!("unmatched"), "never match"],
    );
}

#[test]
fn the_ids_of_sync_all_are_refused() {
    twins(cases(), 8, 11, &[&at!("reserved id"), "0 to 10, not 11"]);
}

#[test]
fn a_panic_ends_the_cores_that_wait_and_the_lowest_is_reported() {
    let report = format!("block 5 of 8, at {}: block 5 gives up", at!("panic"));
    twins(cases(), 8, 7, &[&report]);
    let stream = Device::mock().unwrap().stream().unwrap();
    for _ in 0..300 {
        assert_error(run(&cases(), 8, 7, true, &stream), &[&report]);
    }
}

#[kernel]
fn spins(
    _core: VectorCore,
    team: Team,
    case: u32,
    wrong: bool,
    _x: &Global<f32>,
    _out: &mut Global<f32>,
) {
    let (step, mut done) = (either(wrong, 0, 1), 0);
    team.sync_all();
    assert!(!wrong || case != 2 || team.block() > 0, "the first fails");
    while done < 9 && (case > 0 || team.block() == 5) {
        if case == 1 {
            team.sync_all(); // for ever
        }
        done += step;
    }
    team.sync_all();
}

#[test]
fn an_endless_loop_after_a_wait_is_its_own_cores_fault() {
    if is_set("ASCEND_STEP_LIMIT", "1000000") {
        twins(spins(), 8, 0, &["block 5 of 8", "never to end"]);
        twins(spins(), 8, 1, &[&at!("for ever"), "never to end"]);
    }
}

#[test]
fn an_abort_or_a_fault_ends_cores_that_wait_or_loop_with_no_limit() -> Result<()> {
    if !is_set("ASCEND_STEP_LIMIT", &u64::MAX.to_string()) {
        return Ok(());
    }
    twins(spins(), 8, 2, &["block 0 of 8", "the first fails"]);
    abort_each(&spins(), 48, 2)
}
