//! Races between blocks.

use ascend::kernel::{Rows, VecInOut};
use ascend::prelude::*;
use ascend_tests::{assert_error, device};

use super::{either, filled, twins};

const SOURCE: &str = include_str!("blocks.rs");

#[kernel]
pub fn races(core: VectorCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let block = core.block_index();
    let pipe = core.pipe();
    let ys = pipe.queue::<VecOut, f32>(1, 64);
    let xs = pipe.queue::<VecIn, f32>(1, 64);
    let value = x.get(block + 1);
    match case {
        0 => out.set(block * either(wrong, 1, 16), value), // one scalar each
        1 => {
            let tile = Tile::new(block * 20, either(wrong, 24, 20));
            filled(&ys, value, 24).store(out, tile); // rounded up
        }
        2 => {
            let tile = Tile::new(either(wrong, (block + 1) % 4, block) * 8, 8);
            xs.alloc().load(out, tile).enque(); // reads a neighbour's
            drop(xs.deque());
            pipe.barrier_all();
            filled(&ys, value, 8).store(out, Tile::new(block * 8, 8)); // writes its own
        }
        3 => {
            let columns = Rows::new(block * 3, 8, either(wrong, 4, 3), 32);
            filled(&ys, value, 64).store_rows(out, columns); // columns
        }
        4 if wrong && block == 2 => filled(&ys, 0.0, 8).store(out, 0..8), // clears the sum
        4 => filled(&ys, value, 8).store_add(out, 0..8),                  // adds to the sum
        _ if block == 0 => out.set(0, value),                             // a flag
        _ => filled(&ys, value, 8).store(out, Tile::new(either(wrong, 0, 8) + block * 8, 8)), // beside the flag
    }
}

#[test]
fn scalar_stores_of_two_blocks_cannot_share_a_cache_line() {
    let place = format!("block 1 of 4, at {}", at!("one scalar each"));
    let out = twins(
        races(),
        4,
        0,
        &[
            &place,
            "block 0 at",
            "64-byte cache line, elements 0..16 of `out`",
        ],
    );
    assert_eq!([out[0], out[16], out[32], out[48]], [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn a_scalar_store_cannot_share_its_line_with_another_blocks_copy() {
    let out = twins(
        races(),
        4,
        5,
        &[&at!("a flag"), &at!("beside the flag"), "cache line"],
    );
    assert_eq!([out[0], out[15], out[16]], [1.0, 0.0, 2.0]);
}

#[test]
fn a_tile_that_is_rounded_up_races_with_the_next_block() {
    let place = format!("block 1 of 4, at {}", at!("rounded up"));
    let other = format!(
        "elements 20..24 of `out`, which block 0 writes at {}",
        at!("rounded up")
    );
    assert_eq!(twins(races(), 4, 1, &[&place, &other])[19..21], [1.0, 2.0]);
}

#[test]
fn a_read_races_with_another_blocks_write() {
    let place = format!(
        "block 3 of 4, at {}: this block reads elements 0..8",
        at!("reads a neighbour's")
    );
    twins(
        races(),
        4,
        2,
        &[
            &place,
            &format!("block 0 writes at {}", at!("writes its own")),
        ],
    );
}

#[test]
fn columns_race_only_where_they_overlap() {
    let out = twins(races(), 4, 3, &[&at!("columns"), "elements 3..4"]);
    assert_eq!(out[7 * 32 + 8..][..5], [3.0, 4.0, 4.0, 4.0, 0.0]);
}

#[test]
fn an_atomic_store_races_with_a_plain_one() {
    let out = twins(
        races(),
        4,
        4,
        &[&at!("clears the sum"), &at!("adds to the sum")],
    );
    assert_eq!(out[..8], [10.0; 8]);
}

/// Each block copies one column. Block `stray` also writes the last element of its neighbour's.
#[kernel]
fn by_columns(core: VectorCore, x: &Global<u8>, out: &mut Global<u8>, stray: usize) {
    let (block, width) = (core.block_index(), core.block_count());
    let column = Rows::new(block, x.len() / width, 1, width);
    let both = core.pipe().queue::<VecInOut, u8>(1, 32 * (x.len() / width));
    both.alloc().load_rows(x, column).enque();
    let tensor = both.deque();
    tensor.store_rows(out, column);
    if block == stray {
        tensor.store(out, Tile::new(x.len() - width + block + 1, 1));
    }
}

#[test]
fn one_stray_byte_is_found_among_the_columns_of_the_most_blocks() -> ascend::Result<()> {
    let stream = device().stream()?;
    let values = Vec::from_iter((0..65_535 * 20).map(|index: u32| (index % 251) as u8));
    let (x, mut out) = (stream.upload(&values)?, stream.zeros(values.len())?);
    launch!(by_columns<<<65_535, &stream>>>(&x, &mut out, usize::MAX))?;
    assert!(stream.download(&out)? == values);
    launch!(by_columns<<<65_535, &stream>>>(&x, &mut out, 40_000))?;
    assert_error(
        stream.synchronize(),
        &[
            "block 40001 of 65535",
            "block 40000 writes",
            "1285166..1285167",
        ],
    );
    Ok(())
}
