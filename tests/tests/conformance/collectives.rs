//! HCCL's exchanges.

use std::time::Duration;

use ascend::Reduction::{self, Max, Min, Product, Sum};
use ascend::mock::{Chip, Plant};
use ascend::prelude::*;
use ascend::{Batch, Bool, Communicator, Error, MockBuilder, Result, RootInfo};
use ascend_tests::{assert_error, devices};

type Rank = (Communicator, Stream);

fn group(devices: &[Device]) -> Result<Vec<Rank>> {
    let with_stream = |rank: Communicator| rank.device().stream().map(|stream| (rank, stream));
    Communicator::all(devices)?
        .into_iter()
        .map(with_stream)
        .collect()
}

/// Runs `body` on each item, each on a thread of its own.
fn threads<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    body: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    std::thread::scope(|scope| {
        let all: Vec<_> = items
            .into_iter()
            .map(|it| scope.spawn(|| body(it)))
            .collect();
        all.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

/// Ranks that know of each other only through root info, as those of separate processes do.
fn strangers(builder: &MockBuilder, size: usize) -> Result<Vec<Rank>> {
    let devices = (0..size)
        .map(|_| builder.build())
        .collect::<Result<Vec<_>>>()?;
    joined(&devices)
}

fn joined(devices: &[Device]) -> Result<Vec<Rank>> {
    let bytes = RootInfo::new(&devices[0])?.to_bytes();
    let ranks = threads(devices.iter().enumerate(), |(rank, device)| {
        let root = RootInfo::from_bytes(&bytes)?;
        Ok((
            Communicator::join(device, &root, rank, devices.len())?,
            device.stream()?,
        ))
    });
    ranks.into_iter().collect()
}

/// All-reduces one input for each rank, from this thread.
fn all_reduce<T: Element>(ranks: &[Rank], inputs: &[Vec<T>], how: Reduction) -> Result<Vec<T>> {
    let parts = ranks
        .iter()
        .zip(inputs)
        .map(|((_, stream), input)| stream.upload(input));
    let mut parts = parts.collect::<Result<Vec<_>>>()?;
    Batch::run(|batch| {
        let mut all = ranks.iter().zip(&mut parts);
        all.try_for_each(|((rank, stream), part)| rank.all_reduce(batch.on(stream), part, how))
    })?;
    let first = ranks[0].1.download(&parts[0])?;
    for ((_, stream), part) in ranks.iter().zip(&parts) {
        assert!(stream.download(part)? == first);
    }
    Ok(first)
}

#[test]
fn each_exchange_gives_its_result_however_the_group_was_made() -> Result<()> {
    let seeded = MockBuilder::new().seed(1).build_many(3)?;
    let groups = [
        group(&devices(3))?,
        joined(&devices(3))?,
        group(&seeded)?,
        strangers(&MockBuilder::new(), 3)?,
    ];
    // The second length takes several threads, and ends in a ragged piece.
    for (ranks, len) in groups.iter().flat_map(|it| [(it, 2), (it, 35_003)]) {
        let ramp =
            |len: usize, times: usize| (0..len).map(|at| (at * times) as i32).collect::<Vec<_>>();
        let outcomes = threads(ranks, |(comm, stream)| {
            let rank = comm.rank();
            let mine = |len| stream.upload(&ramp(len, rank + 1));
            let (mut x, mut y, mut z) = (mine(len)?, mine(len)?, mine(len)?);
            comm.all_reduce(stream, &mut x, Sum)?;
            comm.reduce(stream, &mut y, Sum, 1)?;
            comm.broadcast(stream, &mut z, 2)?;
            comm.barrier(stream)?;
            assert!(stream.download(&x)? == ramp(len, 6));
            assert!(stream.download(&y)? == ramp(len, [1, 6, 3][rank]));
            assert!(stream.download(&z)? == ramp(len, 3));

            let mut all = Tensor::zeros(stream, &[3, len])?;
            comm.all_gather(stream, &mut all, &mine(len)?)?;
            assert!(all.to_vec(stream)? == [1, 2, 3].map(|times| ramp(len, times)).concat());
            comm.reduce_scatter(stream, &mut x, &mine(3 * len)?, Sum)?;
            assert!(stream.download(&x)? == ramp(3 * len, 6)[rank * len..][..len]);

            match rank {
                0 => comm.receive(stream, &mut z, 1)?,
                1 => comm.send(stream, &mine(len)?, 0)?,
                _ => {}
            }
            assert!(stream.download(&z)? == ramp(len, [2, 3, 3][rank]));
            Ok(())
        });
        outcomes.into_iter().collect::<Result<()>>()?;
    }
    Ok(())
}

#[test]
fn each_chip_reduces_its_own_types_and_refuses_the_rest() -> Result<()> {
    /// One letter for each reduction that works.
    fn works<T: Element>(ranks: &[Rank], of: fn(u8) -> T) -> String {
        let inputs = [2, 5, 3].map(|value| vec![of(value); 70]);
        let cases = [
            ('s', Sum, 10),
            ('p', Product, 30),
            ('x', Max, 5),
            ('n', Min, 2),
        ];
        let run = |(letter, how, expected)| match all_reduce(ranks, &inputs, how) {
            Ok(result) => Some(letter).inspect(|_| assert_eq!(result, [of(expected); 70])),
            refused => {
                assert_error(refused, &["HCCL_E_NOT_SUPPORT", T::DTYPE.name()]);
                None
            }
        };
        cases.into_iter().filter_map(run).collect()
    }
    for (chip, expected) in [
        (Chip::ASCEND_910B1, "spxn,sxn,spxn,spxn,,,spxn,sxn,spxn,"),
        (
            Chip::ASCEND_950,
            "spxn,sxn,spxn,spxn,,spxn,spxn,sxn,spxn,spxn",
        ),
        (Chip::ASCEND_910A, "spxn,,spxn,spxn,,,spxn,,spxn,"),
        (Chip::ASCEND_310P, "spxn,s,spxn,,,,spxn,,spxn,"),
    ] {
        let ranks = &group(&MockBuilder::new().chip(chip).build_many(3)?)?;
        let found = [
            works(ranks, |x| x as i8),
            works(ranks, i16::from),
            works(ranks, i32::from),
            works(ranks, i64::from),
            works(ranks, u32::from),
            works(ranks, u64::from),
            works(ranks, f16::from),
            works(ranks, bf16::from),
            works(ranks, f32::from),
            works(ranks, f64::from),
        ];
        assert_eq!(found.join(","), expected, "{}", chip.model());
    }
    let alone = |chip| group(&[MockBuilder::new().chip(chip).build()?]);
    assert_error(alone(Chip::ASCEND_310B), &["310B1 cannot take part"]);
    let (rank, stream) = &alone(Chip::ASCEND_310P)?[0];
    assert_error(rank.barrier(stream), &["310P3 cannot run a barrier"]);
    Ok(())
}

#[test]
fn floats_are_summed_in_the_order_of_ranks() -> Result<()> {
    let inputs = [1e8f32, 1.0, -1e8, 1.0].map(|value| vec![value; 70_000]);
    let ranks = group(&MockBuilder::new().build_many(4)?)?;
    assert!(all_reduce(&ranks, &inputs, Sum)? == [1.0; 70_000]);
    Ok(())
}

/// Rank 1 makes another call than rank 0, in the way that `kind` picks.
fn disagree((comm, stream): &Rank, kind: usize) -> Result<Vec<i32>> {
    let mut x = stream.upload(&[1, 2])?;
    match (comm.rank(), kind) {
        (0, _) => comm.reduce(stream, &mut x, Sum, 0),
        (_, 0) => comm.broadcast(stream, &mut x, 0),
        (_, 1) => comm.reduce(stream, &mut x.slice_mut(..1)?, Sum, 0),
        (_, 2) => comm.reduce(stream, &mut stream.zeros::<f32>(2)?, Sum, 0),
        (_, 3) => comm.reduce(stream, &mut x, Max, 0),
        _ => comm.reduce(stream, &mut x, Sum, 1),
    }?;
    stream.download(&x)
}

#[test]
fn ranks_that_disagree_are_each_told_all_calls_and_lines() -> Result<()> {
    let calls = [
        "a broadcast",
        "a reduce (Sum) of 1 i32",
        "a reduce (Sum) of 2 f32",
        "a reduce (Max)",
        "a reduce (Sum) of 2 i32 to rank 1",
    ];
    // The SDK compares the ranks of one machine, on cards too. Only the mock can compare strangers.
    for (ranks, is_refused) in [
        (group(&devices(2))?, true),
        (joined(&devices(2))?, true),
        (strangers(&MockBuilder::new(), 2)?, false),
    ] {
        for (kind, call) in calls.into_iter().enumerate() {
            assert_eq!(all_reduce(&ranks, &[vec![1], vec![2]], Sum)?, [3]);
            for outcome in threads(&ranks, |rank| disagree(rank, kind)) {
                assert_eq!(matches!(outcome, Err(Error::Ranks(_))), is_refused);
                let first = concat!(
                    "rank 0 calls a reduce (Sum) of 2 i32 to rank 0 at ",
                    file!()
                );
                assert_error(outcome, &[first, &format!("rank 1 calls {call}")]);
            }
        }
    }
    Ok(())
}

#[test]
fn a_rank_that_never_arrives_is_named() -> Result<()> {
    let builder = MockBuilder::new().rank_timeout(Duration::from_millis(500));
    let cases = [(true, true), (true, false), (false, true), (false, false)];
    let outcomes = threads(cases, |(is_together, is_dropped)| {
        let mut ranks = match is_together {
            true => group(&builder.build_many(2)?)?,
            false => strangers(&builder, 2)?,
        };
        all_reduce(&ranks, &[vec![1], vec![2]], Sum)?;
        ranks.truncate(if is_dropped { 1 } else { 2 });
        let (rank, stream) = &ranks[0];
        let who = if is_dropped {
            "rank 1 never arrives"
        } else {
            "ranks [1]"
        };
        assert_error(
            rank.barrier(stream).and_then(|()| stream.synchronize()),
            &[who, file!()],
        );
        if is_together {
            assert_error(rank.barrier(stream), &["out of step"]);
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}

#[test]
fn two_ranks_that_both_send_first_get_the_cycle() -> Result<()> {
    let ranks = group(&MockBuilder::new().build_many(2)?)?;
    let [(a, first), (b, second)] = &ranks[..] else {
        unreachable!()
    };
    let (x, y) = (first.upload(&[1])?, second.upload(&[2])?);
    let (mut from_b, mut from_a) = (first.zeros::<i32>(1)?, second.zeros::<i32>(1)?);
    for is_crossed in [false, true] {
        Batch::run(|batch| {
            a.send(batch.on(first), &x, 1)?;
            a.receive(batch.on(first), &mut from_b, 1)?;
            if is_crossed {
                b.send(batch.on(second), &y, 0)?;
                b.receive(batch.on(second), &mut from_a, 0)
            } else {
                b.receive(batch.on(second), &mut from_a, 0)?;
                b.send(batch.on(second), &y, 0)
            }
        })?;
        match is_crossed {
            true => assert_error(first.download(&from_b), &["deadlock", "a message of 1 i32"]),
            false => assert_eq!(first.download(&from_b)?, [2]),
        }
    }
    assert_error(second.synchronize(), &["deadlock"]);
    Ok(())
}

#[test]
fn one_ranks_fault_poisons_the_results_of_all() -> Result<()> {
    let ranks = group(&MockBuilder::new().on_demand().build_many(2)?)?;
    let [(a, first), (b, second)] = &ranks[..] else {
        unreachable!()
    };
    let one = Tensor::from_slice(first, &[1.0f32], &[1])?;
    a.device().as_mock().unwrap().plant(Plant::Kernel, 1);
    let mut x = ops::add(first, &one, &one)?;
    let mut reduce = || {
        let mut y = second.upload(&[1.0f32])?;
        Batch::run(|batch| {
            a.all_reduce(batch.on(first), &mut x, Sum)?;
            b.all_reduce(batch.on(second), &mut y, Sum)
        })?;
        second.download(&y)
    };
    assert!(matches!(reduce(), Err(Error::Fault { .. })));
    assert!(matches!(reduce(), Err(Error::Rank { rank: 0, .. })));
    assert_error(first.synchronize(), &["planted"]);
    assert_eq!(all_reduce(&ranks, &[vec![1], vec![2]], Sum)?, [3]);
    Ok(())
}

#[test]
fn exchanges_take_turns_across_streams_and_outlive_their_communicators() -> Result<()> {
    let devices = MockBuilder::new().on_demand().build_many(2)?;
    let (ranks, go) = (Communicator::all(&devices)?, devices[0].notify()?);
    let pair = || Ok::<_, Error>([devices[0].stream()?, devices[1].stream()?]);
    let (early, late) = (pair()?, pair()?);
    early[0].wait_notify(&go)?;
    for streams in [&early, &late] {
        Batch::run(|batch| (0..2).try_for_each(|at| ranks[at].barrier(batch.on(&streams[at]))))?;
    }
    drop(ranks);
    assert_error(
        late[1].synchronize_timeout(Duration::from_millis(10)),
        &["did not finish"],
    );
    devices[0].stream()?.signal(&go)?;
    devices.iter().try_for_each(Device::synchronize)
}

#[test]
fn bad_arguments_are_refused_before_the_other_ranks_are_waited_for() -> Result<()> {
    let devices = devices(2);
    let ranks = group(&devices)?;
    let [(rank, stream), (_, other)] = &ranks[..] else {
        unreachable!()
    };
    let (mut x, mut y) = (stream.zeros::<f32>(3)?, stream.zeros::<f32>(5)?);
    assert_error(
        rank.all_gather(stream, &mut y, &x),
        &["target has 5", "3 for each of 2"],
    );
    assert_error(
        rank.reduce_scatter(stream, &mut x, &y, Sum),
        &["source has 5"],
    );
    assert_error(rank.broadcast(stream, &mut x, 2), &["no rank 2"]);
    assert_error(rank.send(stream, &x, 0), &["itself"]);
    assert_error(rank.send(stream, &[1], 1), &["host memory"]);
    assert_error(rank.send(other, &x, 1), &["communicator belongs to"]);
    assert_error(
        rank.send(stream, &other.zeros::<u8>(1)?, 1),
        &["buffer belongs to"],
    );
    assert_error(
        rank.all_reduce(stream, &mut stream.zeros::<Bool>(1)?, Max),
        &["bool"],
    );
    assert_eq!(all_reduce::<i32>(&ranks, &[vec![], vec![]], Sum)?, [0; 0]);
    assert_eq!(all_reduce(&ranks, &[vec![1], vec![2]], Sum)?, [3]);

    for bad in [
        vec![],
        vec![devices[0].clone(); 2],
        vec![devices[0].clone(), Device::mock()?],
    ] {
        assert_error(Communicator::all(&bad), &["each once"]);
    }
    Ok(())
}

#[test]
fn joining_refuses_bad_root_info_and_ranks_that_clash() -> Result<()> {
    let devices = MockBuilder::new().build_many(2)?;
    let root = RootInfo::new(&devices[0])?;
    let mut bytes = root.to_bytes();
    assert_error(RootInfo::from_bytes(&bytes[1..]), &["4115 bytes"]);
    bytes[100] ^= 1;
    assert_error(RootInfo::from_bytes(&bytes), &["changed"]);
    assert_error(Communicator::join(&devices[0], &root, 2, 2), &["no rank 2"]);
    for outcome in threads(&devices, |device| Communicator::join(device, &root, 0, 2)) {
        assert_error(outcome, &["disagree"]);
    }

    let root = RootInfo::new(&devices[0])?;
    let rank = Communicator::join(&devices[0], &root, 0, 1)?;
    assert_error(
        Communicator::join(&devices[1], &root, 1, 2),
        &["used already"],
    );
    rank.barrier(&devices[0].stream()?)?;

    let alone = MockBuilder::new()
        .rank_timeout(Duration::from_millis(1))
        .build()?;
    assert_error(
        Communicator::join(&alone, &RootInfo::new(&alone)?, 1, 3),
        &["only ranks [1] of 3"],
    );
    Ok(())
}
