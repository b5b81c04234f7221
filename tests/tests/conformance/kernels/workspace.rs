//! Tiling structs, and memory that one launch leaves for the next.

use ascend::prelude::*;
use ascend_tests::{both_ways, faults_both_ways};

use super::emit;

#[kernel]
#[derive(Clone, Copy)]
struct Split {
    slot: u16,
    doubles: bool,
}

#[kernel]
#[derive(Clone, Copy)]
struct Tiling {
    split: Split,
    /// Where each block's share starts, and where the last one ends.
    bounds: [u64; 4],
    bias: i8,
}

#[kernel]
fn partial_sums(core: VectorCore, x: &Global<i32>, workspace: &mut Global<i32>, tiling: Tiling) {
    let (block, slot) = (core.block_index(), tiling.split.slot as usize);
    let mut sum = tiling.bias as i32;
    for at in tiling.bounds[block]..tiling.bounds[block + 1] {
        sum += x.get(at as usize) << tiling.split.doubles as u8;
    }
    let sums = core.pipe().queue::<VecOut, i32>(1, slot);
    let mut filled = sums.alloc();
    filled.duplicate(sum, slot);
    filled.enque();
    sums.deque().store(workspace, Tile::new(block * slot, slot));
}

#[kernel]
fn total(core: VectorCore, workspace: &Global<i32>, out: &mut Global<i32>, split: Split) {
    let mut sum = 0;
    for at in (0..workspace.len()).step_by(split.slot as usize) {
        sum += workspace.get(at);
    }
    emit(&core.pipe(), [sum], out);
}

const TILING: Tiling = Tiling {
    split: Split {
        slot: 8,
        doubles: true,
    },
    bounds: [0, 1, 1, 4],
    bias: -1,
};

#[test]
fn a_workspace_may_be_dropped_as_soon_as_its_launches_are_queued() {
    let result = both_ways(|stream| {
        let (x, mut out) = (stream.upload(&[1, 20, 300, 4000])?, stream.zeros(1)?);
        let mut workspace = stream.zeros(3 * 8)?;
        launch!(partial_sums<<<3, stream>>>(&x, &mut workspace, TILING))?;
        launch!(total<<<1, stream>>>(&workspace, &mut out, TILING.split))?;
        drop(workspace);
        let _in_its_place = stream.upload(&[9; 3 * 8])?;
        stream.download(&out)
    });
    assert_eq!(result, [2 * 4321 - 3]);
}

#[test]
fn a_workspace_that_the_host_made_too_small_is_a_fault() {
    faults_both_ways(
        &["block 2 of 3", "16..24", "`workspace`", "16 i32"],
        |stream| launch!(partial_sums<<<3, stream>>>(&stream.zeros(4)?, &mut stream.zeros(2 * 8)?, TILING)),
    );
}
