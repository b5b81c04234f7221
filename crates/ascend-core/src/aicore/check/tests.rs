//! Each structure against a shadow of every byte, on seeded random programs.

use fastrand::Rng;

use super::super::UNITS;
use super::super::footprint::Footprint;
use super::super::{Atomic, Global, Site, Unit, Usage};
use super::shadow::{Access, Mark};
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
        2 => run.repeated(random.u64(1..6), run.len),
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

fn everything() -> Global {
    Global {
        address: std::ptr::null_mut(),
        len: u64::MAX,
        name: "".into(),
        usage: Usage::Cached,
    }
}

fn touch(block: u32, kind: Use, footprint: Footprint) -> Touch {
    Touch::new(
        block,
        Site::UNKNOWN,
        kind,
        &everything(),
        DType::U8,
        footprint,
    )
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

/// Three cores copy, and hand each other what one of their pipes has done.
#[test]
fn the_shadow_finds_a_race_exactly_if_two_unordered_accesses_share_a_byte() {
    let (mut random, mut races) = (Rng::with_seed(7), 0);
    for _ in 0..5000 {
        let (shadow, mut all) = (Shadow::default(), Vec::<Access>::new());
        let (mut clocks, mut expected) = (vec![Clock::new(3); 3], false);
        // For each core and pipe, the work that a signal from there would cover.
        let mut covered = [[[0; UNITS]; UNITS]; 3];
        for time in 1..random.u64(2..12) {
            let (core, kinds) = (
                random.usize(..3),
                [Use::Read, Use::Write, Use::Atomic(Atomic::Add)],
            );
            let kind = kinds[random.usize(..3)];
            let unit = if kind == Use::Read {
                Unit::Mte2
            } else {
                Unit::Mte3
            };
            // A store follows its own core's loads, as the check within a core demands.
            covered[core][unit as usize][Unit::Mte2 as usize] = time;
            covered[core][unit as usize][unit as usize] = time;
            // These cross the end of a page.
            let footprint = Footprint::bytes(random.u64(1..9))
                .repeated(random.u64(1..4), 12)
                .at((64 << 10) - 30 + random.u64(..40));
            let shares_a_byte =
                |old: &Access| bytes(old.footprint).any(|at| bytes(footprint).any(|new| new == at));
            expected |= all.iter().any(|old| {
                let Mark {
                    core: other,
                    unit,
                    time,
                    ..
                } = old.mark;
                other != core
                    && old.mark.kind.conflicts_with(kind)
                    && !clocks[core].has_seen(other, unit, time)
                    && shares_a_byte(old)
            });
            let (site, dtype) = (Site::UNKNOWN, DType::U8);
            let access = Access {
                mark: Mark {
                    core,
                    unit,
                    kind,
                    time,
                    site,
                },
                tensor: everything(),
                dtype,
                footprint,
            };
            shadow.visit(&access, &clocks[core], &clocks[core]);
            all.push(access);
            for _ in 0..random.u8(..5) {
                let from = [Unit::Mte2, Unit::Mte3][random.usize(..2)];
                let signal = clocks[core]
                    .clone()
                    .with(core, covered[core][from as usize]);
                clocks[random.usize(..3)].join(&signal);
            }
        }
        assert_eq!(shadow.race(|core| core.to_string()).is_some(), expected);
        races += u32::from(expected);
    }
    assert!((500..4500).contains(&races), "{races}");
}
