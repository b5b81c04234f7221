//! Kernels with cube and vector cores, and with cube cores that wait for each other.

use ascend::Result;
use ascend::kernel::unit::{Fix, Mte3};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend_tests::{assert_error, both_ways, stream_on};

use super::{either, filled, run, twins};

const SOURCE: &str = include_str!("mixed.rs");

/// Each core writes a line about itself. After that, each adds the next core's first number.
#[kernel]
fn census<const VECTORS: usize>(core: MixedCore<VECTORS>, team: Team, out: &mut Global<u32>) {
    let (place, facts) = match core {
        MixedCore::Cube(core) => {
            let share = core.tiles(96, 1).count();
            (0, [core.block_index(), core.sub_block_count(), share])
        }
        MixedCore::Vector(core) => {
            let share = core.tiles(96, 1).count();
            let facts = [core.block_index(), core.sub_block_count(), share];
            (1 + core.sub_block_index(), facts)
        }
    };
    let line = 16 * (team.block() * (1 + VECTORS) + place);
    for at in 0..3 {
        out.set(line + at, facts[at] as u32);
    }
    team.sync_all();
    let next = out.get((line + 16) % out.len());
    team.sync_all();
    out.set(line + 3, next);
}

fn count<const VECTORS: usize>(blocks: usize) {
    let out = both_ways(|stream| {
        let mut out = stream.zeros(16 * blocks * (1 + VECTORS))?;
        launch!(census::<VECTORS><<<blocks, stream>>>(&mut out))?;
        stream.download(&out)
    });
    let mut expected = Vec::new();
    for block in 0..blocks {
        expected.push([block, 1, 96 / blocks]);
        let vector = |at| [block * VECTORS + at, VECTORS, 96 / blocks / VECTORS];
        expected.extend((0..VECTORS).map(vector));
    }
    for (core, line) in out.chunks(16).enumerate() {
        assert_eq!(line[..3], expected[core].map(|fact| fact as u32));
        assert_eq!(line[3], expected[(core + 1) % expected.len()][0] as u32);
    }
}

#[test]
fn the_cores_of_a_mixed_kernel_have_the_vendors_indices_and_all_meet() {
    for blocks in [1, 12] {
        count::<1>(blocks);
        count::<2>(blocks);
    }
    let source = census::<2>().source();
    assert!(source.contains("(KERNEL_TYPE_MIX_AIC_1_2)") && source.contains("if ASCEND_IS_AIC {"));
    assert!(census::<1>().source().contains("(KERNEL_TYPE_MIX_AIC_1_1)"));
}

#[test]
fn a_mixed_kernel_is_refused_where_its_cores_cannot_all_run() -> Result<()> {
    for (chip, blocks, why) in [
        (Chip::ASCEND_910B1, 25, "has cores for 24 of them, not 25"),
        (Chip::ASCEND_310P, 1, "write two kernels"),
    ] {
        let stream = stream_on(chip);
        let outcome = launch!(census::<2><<<blocks, &stream>>>(&mut stream.zeros(4096)?));
        assert_error(outcome, &["`census`", why]);
    }
    Ok(())
}

#[kernel]
fn cubes_alone(
    _core: CubeCore,
    team: Team,
    _case: u32,
    wrong: bool,
    x: &Global<f32>,
    out: &mut Global<f32>,
) {
    let line = 16 * team.block();
    out.set(line, x.get(line));
    if !wrong {
        team.sync_all();
    }
    let next = out.get((line + 16) % 128); // next cube's
    out.set(128 + line, next);
}

#[test]
fn cube_cores_alone_meet() {
    let out = twins(cubes_alone(), 8, 0, &[&at!("next cube's"), "race"]);
    assert_eq!([out[128], out[128 + 7 * 16]], [16.0, 0.0]);
}

#[kernel]
fn cases(
    core: MixedCore,
    team: Team,
    case: u32,
    wrong: bool,
    x: &Global<f32>,
    out: &mut Global<f32>,
) {
    let (there, back, base) = (
        team.handover_flag(0),
        team.handover_flag(1),
        64 * team.block(),
    );
    // The cube core hands over 40 numbers, and the vector cores answer each `period` of them.
    let period = either(wrong && case == 0, 16, 15);
    match core {
        MixedCore::Cube(core) => {
            let pipe = core.pipe();
            out.set(base, x.get(base + 1)); // cube's store
            for turn in 1..41 {
                pipe.signal::<Fix>(there); // hand over
                if turn % period == 0 {
                    pipe.wait_for(back); // answer
                }
            }
        }
        MixedCore::Vector(core) => {
            let (half, pipe) = (core.sub_block_index(), core.pipe());
            let queue = pipe.queue::<VecOut, f32>(1, 8);
            for turn in 1..41 {
                pipe.wait_for(there); // take over
                if turn % period == 0 && !(wrong && case == 1 && half == 1) {
                    pipe.signal::<Mte3>(back);
                }
            }
            let from = either(wrong && case == 2, (base + 64) % 256, base);
            let value = out.get(from); // vector's load
            filled(&queue, value, 8).store(out, Tile::new(base + 16 + 16 * half, 8));
            let pair = team.pair_flag(either(wrong && case == 4, 0, 2));
            if !(wrong && case == 3) {
                pipe.signal::<Mte3>(pair); // pair
                pipe.wait_for(pair);
            }
            let other = out.get(base + 32 - 16 * half); // other half's
            filled(&queue, value + other, 8).store(out, Tile::new(base + 48 + 8 * half, 8));
        }
    }
}

#[test]
fn a_core_may_run_fifteen_sets_ahead_however_quick_the_waiter_is() {
    let place = format!("the cube core of block 0 of 4, at {}", at!("hand over"));
    let out = twins(cases(), 4, 0, &[&place, "16th", "vector core 0 of block 0"]);
    assert_eq!([out[48], out[64 + 56]], [2.0, 130.0]);
}

#[test]
fn a_cube_core_waits_for_both_its_vector_cores() {
    let waits = |core, flag, line| {
        format!("{core} of blocks 0 to 3: waiting for cross-core flag {flag} at {line}")
    };
    let cube = waits("the cube core", 1, at!("answer"));
    twins(
        cases(),
        4,
        1,
        &[&cube, &waits("vector core 1", 0, at!("take over"))],
    );
}

#[test]
fn a_flag_orders_only_the_cores_that_it_joins() {
    let lines = [at!("cube's store"), at!("vector's load")];
    twins(
        cases(),
        4,
        2,
        &[&lines[0], &lines[1], "the cube core of block 0 writes"],
    );
    twins(
        cases(),
        4,
        3,
        &[&at!("other half's"), "vector core 0 of block 0 writes"],
    );
}

#[kernel]
fn shared_id(
    core: MixedCore,
    team: Team,
    _case: u32,
    wrong: bool,
    _x: &Global<f32>,
    _out: &mut Global<f32>,
) {
    let (handover, pair) = (team.handover_flag(0), team.pair_flag(0));
    match core {
        MixedCore::Cube(core) => core.pipe().signal::<Fix>(handover),
        MixedCore::Vector(core) => {
            let pipe = core.pipe();
            if !wrong {
                pipe.wait_for(handover);
            }
            pipe.signal::<Mte3>(pair); // other mode
            pipe.wait_for(pair);
        }
    }
}

#[test]
fn an_id_changes_its_mode_only_once_it_is_idle() -> Result<()> {
    twins(shared_id(), 2, 0, &[&at!("other mode"), "share a counter"]);
    // There, each vector core has taken the cube core's last set before it signals.
    run(&cases(), 4, 4, true, &Device::mock()?.stream()?).map(drop)
}
