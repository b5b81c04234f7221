//! Each structure against a shadow of every byte, on seeded random programs.

use fastrand::Rng;

use super::super::footprint::Footprint;
use super::super::{Atomic, Global, Site, Usage};
use super::*;
use crate::DType;

fn bytes(footprint: Footprint) -> impl Iterator<Item = usize> {
    footprint.runs().flatten().map(|at| at as usize)
}

/// It ends before `span + 200`.
fn footprint(random: &mut Rng, span: u64) -> Footprint {
    let run = Footprint::bytes(random.u64(1..5)).at(random.u64(..span));
    match random.u8(..4) {
        0 => run.repeated(random.u64(1..6), 8),
        1 => run
            .repeated(random.u64(1..4), random.u64(..12))
            .repeated(random.u64(1..4), random.u64(..40)),
        _ => run,
    }
}

#[test]
fn a_log_finds_the_last_access_that_has_not_ended() {
    // Many searches make it build an index, and few make it drop repeats.
    for (seed, span, search_one_in, settle_one_in) in
        [(1, 3000, 2, 900), (2, 60, 3000, 9000), (3, 300, 3, 20)]
    {
        let (mut random, mut log) = (Rng::with_seed(seed), Log::default());
        let (mut last, mut settled) = (vec![0; span as usize + 200], 0);
        for time in 1..30_000 {
            if random.u32(..search_one_in) == 0 {
                for _ in 0..search_one_in.min(200) {
                    let (sought, known) = (footprint(&mut random, span), random.u64(settled..time));
                    let expected = bytes(sought)
                        .map(|at| last[at])
                        .max()
                        .filter(|&time| time > known);
                    let found = log.find(sought, sought.end(), known);
                    assert_eq!(found.map(|stamp| stamp.time), expected);
                }
            }
            let (access, site) = (footprint(&mut random, span), Site::UNKNOWN);
            log.push(access, access.end(), Stamp { time, site }, || settled);
            bytes(access).for_each(|at| last[at] = time);
            if random.u32(..settle_one_in) == 0 {
                settled = random.u64(settled..time);
            }
        }
    }
}

#[test]
fn unwritten_bytes_follow_writes_and_lanes() {
    let (mut random, mut unwritten) = (Rng::with_seed(4), Unwritten::default());
    let mut is_written = [false; 500];
    unwritten.reset();
    for _ in 0..20_000 {
        let target = footprint(&mut random, 300);
        match random.u8(..3) {
            0 => {
                target.runs().for_each(|run| unwritten.forget(run, None));
                bytes(target).for_each(|at| is_written[at] = false);
            }
            1 => {
                unwritten.write(target, target.end());
                bytes(target).for_each(|at| is_written[at] = true);
            }
            _ => {
                let lanes = Vec::from_iter(bytes(target).map(|at| is_written[at]));
                let result = Footprint::bytes(2)
                    .repeated(lanes.len() as u64, 3)
                    .at(random.u64(..300));
                unwritten.pass_on(target, Site::UNKNOWN);
                unwritten.write(result, result.end());
                bytes(result)
                    .enumerate()
                    .for_each(|(index, at)| is_written[at] = lanes[index / 2]);
            }
        }
        let mut found = [true; 500];
        let gaps = unwritten.within(0..500).flat_map(|gap| gap.0);
        gaps.for_each(|at| found[at as usize] = false);
        assert_eq!(found, is_written);
        assert_eq!(
            unwritten.any(target.run(0)),
            target.run(0).any(|at| !is_written[at as usize])
        );
    }
}

fn touch(block: u32, kind: Use, footprint: Footprint) -> Touch {
    let (address, name, usage) = (std::ptr::null_mut(), "".into(), Usage::Cached);
    let tensor = Global {
        address,
        len: u64::MAX,
        name,
        usage,
    };
    Touch::new(block, Site::UNKNOWN, kind, &tensor, DType::U8, footprint)
}

#[test]
fn the_sweep_finds_a_race_exactly_if_a_byte_has_one() {
    let (mut random, mut races) = (Rng::with_seed(5), 0);
    for _ in 0..20_000 {
        let (mut touches, mut users) = (Vec::<Touch>::new(), vec![Vec::new(); 1400]);
        for block in 0..random.u32(2..5) {
            let kind = [
                Use::Read,
                Use::Write,
                Use::Atomic(Atomic::Add),
                Use::Atomic(Atomic::Max),
            ][random.usize(..4)];
            let (first, mut start) = (touches.len(), random.u64(..300));
            for _ in 0..random.u8(1..4) {
                let (count, stride) = (
                    [1, 1, 2, random.u64(1..30)][random.usize(..4)],
                    if random.u8(..9) == 0 { 15 } else { 16 },
                );
                let footprint = Footprint::bytes(random.u64(1..3))
                    .repeated(count, stride)
                    .at(start);
                bytes(footprint).for_each(|at| users[at].push((block, kind)));
                let next = touch(block, kind, footprint);
                if !touches[first..]
                    .last_mut()
                    .is_some_and(|last| last.absorb(&next))
                {
                    touches.push(next);
                }
                start += [0, 1, 2, 16, 32, random.u64(..200)][random.usize(..6)];
            }
        }
        let conflict =
            |(a, b): (&(u32, Use), &(u32, Use))| a.0 != b.0 && (a.1 != b.1 || a.1 == Use::Write);
        let expected = users
            .iter()
            .any(|users| users.iter().any(|a| users.iter().any(|b| conflict((a, b)))));
        assert_eq!(find_race(&mut touches).is_some(), expected);
        races += u32::from(expected);
    }
    assert!((2000..18_000).contains(&races), "{races}");
}

/// A look at each row would never end.
#[test]
fn columns_are_swept_without_a_look_at_each_row() {
    let column = |block: u32| {
        touch(
            block,
            Use::Write,
            Footprint::bytes(1).repeated(1 << 40, 1000).at(block.into()),
        )
    };
    let mut touches = Vec::from_iter((0..1000).map(column));
    assert!(find_race(&mut touches).is_none());
    touches.push(touch(
        0,
        Use::Read,
        Footprint::bytes(1).at((1000 << 39) + 77),
    ));
    assert_eq!(find_race(&mut touches).map(|race| race.0), Some(77));
}
