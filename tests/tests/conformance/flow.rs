//! Branches and loops on the device.

use std::cell::RefCell;
use std::time::Duration;

use ascend::mock::{Chip, Plant, TaskKind};
use ascend::prelude::*;
use ascend::{Bool, Error, Flow, Graph, MockBuilder, Result};
use ascend_tests::{assert_error, device, lazy_device};
use fastrand::Rng;

type Ints = Tensor<i32>;

fn number(on: &impl Dispatch, value: i32) -> Result<Ints> {
    Tensor::from_slice(on, &[value], &[1])
}

fn run(graph: &mut Graph<Ints, Ints>, stream: &Stream, input: i32) -> Result<i32> {
    stream.memcpy(graph.inputs_mut(), &[input])?;
    Ok(graph.replay(stream)?.to_vec(stream)?[0])
}

#[kernel(elementwise)]
fn tripled(x: i32) -> i32 {
    x * 3
}

/// Counts up from its input to 1,000 in steps of 2. So an odd input never ends.
fn by_twos(device: &Device, stream: &Stream) -> Result<Graph<Ints, Ints>> {
    device.build_graph(number(stream, 0)?, |on, x| {
        on.while_loop(
            x.clone(),
            |on, x| ops::ne_scalar(on, x, 1000),
            |on, x| ops::add_scalar(on, &x, 2),
        )
    })
}

/// Triples a number until it is 50 or more, adds 1 in place of that below 2, and counts the passes.
fn passes(on: &Flow, x: &mut Ints) -> Result<Ints> {
    let step = |on: &Flow, (x, count): (Ints, Ints)| {
        let triple = |on: &Flow| {
            let mut out = Tensor::zeros(on, &[1])?;
            launch!(tripled<<<1, on>>>(&x, &mut out))?;
            Ok(out)
        };
        let next = on.if_else(&ops::ge_scalar(on, &x, 2)?, triple, |on| {
            ops::add(on, &x, &number(on, 1)?)
        })?;
        Ok((next, ops::add_scalar(on, &count, 1)?))
    };
    let start = (x.clone(), Tensor::zeros(on, &[1])?);
    Ok(on
        .while_loop(start, |on, (x, _)| ops::lt_scalar(on, x, 50), step)?
        .1)
}

#[test]
fn a_loop_with_a_branch_runs_kernels_copies_and_operators_on_every_chip() -> Result<()> {
    let mocks = Chip::ALL
        .iter()
        .map(|chip| MockBuilder::new().chip(chip).seed(1).build());
    for device in mocks.chain([Ok(device())]) {
        let device = device?;
        let (stream, mock) = (device.stream()?, device.as_mock());
        let mut graph = device.build_graph(number(&stream, 0)?, passes)?;
        for (input, expected) in [(49, 1), (50, 0), (-2, 7), (6, 2)] {
            assert_eq!(run(&mut graph, &stream, input)?, expected, "{device}");
        }
        drop(graph);
        device.synchronize()?;
        drop((stream, device));
        assert_eq!(mock.and_then(|mock| mock.leaks()), None);
    }
    Ok(())
}

#[test]
fn a_loop_takes_the_host_no_more_tasks_for_more_passes() -> Result<()> {
    let device = Device::mock()?;
    let (stream, mock) = (device.stream()?, device.as_mock().unwrap());
    let mut graph = by_twos(&device, &stream)?;
    stream.synchronize()?;
    let (log, before) = (mock.log_tasks()?, mock.statistics().tasks);
    assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [1000]);
    assert!(mock.statistics().tasks - before < 5);
    let log = log.finish()?;
    assert_eq!(
        log.iter()
            .filter(|task| task.kind == TaskKind::LabelSwitch)
            .count(),
        1001
    );
    Ok(())
}

#[test]
fn an_index_out_of_range_takes_the_default_case() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    for cases in [0, 3] {
        let mut graph = device.build_graph(number(&stream, 0)?, |on, index| {
            on.switch(index, cases as usize, |on, case| {
                ops::full(on, case.map_or(-1, |case| 10 * case as i32), &[1])
            })
        })?;
        for index in [2, 0, 3, 1, 4, -1, i32::MIN, i32::MAX] {
            let expected = if (0..cases).contains(&index) {
                10 * index
            } else {
                -1
            };
            assert_eq!(run(&mut graph, &stream, index)?, expected);
        }
    }
    Ok(())
}

#[test]
fn a_skipped_branch_leaves_what_it_would_write_as_it_was() -> Result<()> {
    let device = lazy_device();
    let s = &device.stream()?;
    let inputs = (Tensor::<Bool>::zeros(s, &[])?, number(s, 5)?);
    let mut graph = device.build_graph(inputs, |on, (flag, input)| {
        let mut own = ops::full(on, 6, &[1])?;
        on.when(flag, |on| {
            ops::fill(on, input, 8).and(ops::fill(on, &mut own, 9))
        })?;
        Ok(own)
    })?;
    // Any byte but 0 is true.
    for (byte, input, own) in [(0, 5, 6), (7, 8, 9), (0, 8, 6)] {
        s.memcpy(
            &mut graph.inputs_mut().0,
            &[bytemuck::cast::<u8, Bool>(byte)],
        )?;
        assert_eq!(graph.replay(s)?.to_vec(s)?, [own]);
        assert_eq!(graph.inputs().1.to_vec(s)?, [input]);
    }
    Ok(())
}

#[test]
fn a_tensor_cannot_leave_a_branch_or_a_loop_unless_it_is_returned() -> Result<()> {
    let device = device();
    let s = &device.stream()?;
    let leaks: [fn(&Flow, &mut Ints) -> Result<Ints>; 4] = [
        |on, x| {
            let mut y = x.clone();
            on.when(&ops::eq(on, x, x)?, |on| ops::neg(on, x).map(|new| y = new))?;
            Ok(y)
        },
        |on, x| {
            let same = ops::eq(on, x, x)?;
            on.when(&same, |on| ops::neg(on, x).map(|new| *x = new))?;
            number(on, 0)
        },
        |on, x| {
            let mut first = None;
            on.switch(x, 1, |on, _| {
                Ok(first.get_or_insert(ops::neg(on, x)?).clone())
            })
        },
        |on, x| {
            let kept = RefCell::new(x.clone());
            on.while_loop(
                x.clone(),
                |on, x| ops::ne(on, x, x),
                |_, x| Ok(kept.replace(x)),
            )?;
            ops::neg(on, &kept.borrow())
        },
    ];
    for leak in leaks {
        assert_error(
            device.build_graph(number(s, 0)?, leak),
            &["made inside a branch or a loop", "flow.rs"],
        );
    }
    Ok(())
}

#[test]
fn shapes_that_do_not_agree_are_refused_and_so_is_a_swallowed_error() -> Result<()> {
    let device = device();
    let s = &device.stream()?;
    let refused = |record: fn(&Flow, &mut Ints) -> Result<Ints>, parts: &[&str]| {
        assert_error(device.build_graph(number(s, 0).unwrap(), record), parts);
    };
    fn uneven(on: &Flow, x: &mut Ints) -> Result<Ints> {
        on.if_else(
            &ops::eq(on, x, x)?,
            |_| x.broadcast(&[2]),
            |_| Ok(x.clone()),
        )
    }
    refused(
        uneven,
        &["if_else", "i32[2]", "another arm returns (i32[1])"],
    );
    refused(
        |on, x| uneven(on, x).or(Ok(x.clone())),
        &["failed half-way"],
    );
    refused(
        |on, x| on.while_loop(x.clone(), |on, x| ops::eq(on, x, x), |_, x| x.reshape(&[])),
        &["the state is (i32[1])"],
    );
    refused(
        |on, x| on.while_loop(x.broadcast(&[3])?, |on, x| ops::eq(on, x, x), |_, x| Ok(x)),
        &["[3]", "one element"],
    );
    refused(
        |on, x| on.switch(&x.broadcast(&[0])?, 1, |on, _| number(on, 0)),
        &["[0]", "one element"],
    );
    refused(
        |on, x| on.switch(x, usize::MAX, |on, _| number(on, 0)),
        &["at most 4096"],
    );
    assert_error(
        device.capture((), |on, ()| number(on, 0))?.aborter(),
        &["build_graph"],
    );
    device.synchronize()
}

#[test]
fn a_loop_swaps_its_state_writes_it_in_place_and_keeps_what_it_reads() -> Result<()> {
    let device = lazy_device();
    let s = &device.stream()?;
    let mut graph = device.build_graph(number(s, 3)?, |on, limit| {
        // Only the start of the loop reads this, so the later temporaries would like its memory.
        let limit = ops::add_scalar(on, limit, 0)?;
        let square = Tensor::from_slice(on, &[1, 2, 3, 4], &[2, 2])?;
        let start = (number(on, 0)?, [number(on, 1)?, number(on, 2)?], square);
        on.while_loop(
            start,
            |on, (n, ..)| ops::lt(on, n, &limit),
            |on, (mut n, [a, b], square)| {
                ops::add_assign(on, &mut n, &number(on, 1)?)?;
                Ok((n, [b, a], square.transpose(0, 1)?))
            },
        )
    })?;
    let (n, [a, b], square) = graph.replay(s)?;
    let values = [n, a, b, square].map(|it| it.to_vec(s).unwrap());
    assert_eq!(values.concat(), [3, 2, 1, 1, 3, 2, 4]);
    Ok(())
}

/// A program on three registers.
enum Statement {
    /// `r[0] = r[1] - r[2] + number`, for these three indices.
    Set([usize; 3], i32),
    IfLess([usize; 2], [Vec<Statement>; 2]),
    Switch(usize, [Vec<Statement>; 3]),
    Repeat(i32, Vec<Statement>),
}

fn draw(rng: &mut Rng, depth: u32) -> Vec<Statement> {
    let statement = |_| {
        let r = [(); 3].map(|()| rng.usize(..3));
        match if depth == 0 { 0 } else { rng.u8(..5) } {
            0 | 1 => Statement::Set(r, rng.i32(-2..3)),
            2 => Statement::IfLess([r[0], r[1]], [(); 2].map(|()| draw(rng, depth - 1))),
            3 => Statement::Switch(r[0], [(); 3].map(|()| draw(rng, depth - 1))),
            _ => Statement::Repeat(rng.i32(0..4), draw(rng, depth - 1)),
        }
    };
    (0..2).map(statement).collect()
}

fn interpret(program: &[Statement], mut r: [i32; 3]) -> [i32; 3] {
    for statement in program {
        match statement {
            &Statement::Set([to, a, b], n) => r[to] = r[a].wrapping_sub(r[b]).wrapping_add(n),
            Statement::IfLess([a, b], arms) => r = interpret(&arms[usize::from(r[*a] >= r[*b])], r),
            Statement::Switch(by, arms) => r = interpret(&arms[(r[*by] as u32).min(2) as usize], r),
            Statement::Repeat(times, body) => r = (0..*times).fold(r, |r, _| interpret(body, r)),
        }
    }
    r
}

fn record(on: &Flow, program: &[Statement], mut r: [Ints; 3]) -> Result<[Ints; 3]> {
    for statement in program {
        let arm = |on: &Flow, arm: &[Statement]| record(on, arm, r.clone());
        match statement {
            &Statement::Set([to, a, b], n) => {
                r[to] = ops::add_scalar(on, &ops::sub(on, &r[a], &r[b])?, n)?
            }
            Statement::IfLess([a, b], [then, otherwise]) => {
                r = on.if_else(
                    &ops::lt(on, &r[*a], &r[*b])?,
                    |on| arm(on, then),
                    |on| arm(on, otherwise),
                )?;
            }
            Statement::Switch(by, arms) => {
                r = on.switch(&r[*by], 2, |on, case| arm(on, &arms[case.unwrap_or(2)]))?
            }
            Statement::Repeat(times, body) => {
                let limit = number(on, *times)?;
                let pass =
                    |on: &Flow, (n, r)| Ok((ops::add_scalar(on, &n, 1)?, record(on, body, r)?));
                r = on
                    .while_loop(
                        (number(on, 0)?, r),
                        |on, (n, _)| ops::lt(on, n, &limit),
                        pass,
                    )?
                    .1;
            }
        }
    }
    Ok(r)
}

#[test]
fn random_nested_programs_compute_what_the_host_does() -> Result<()> {
    let device = device();
    let s = &device.stream()?;
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (program, inputs) = (draw(rng, 3), [number(s, 0)?, number(s, 0)?, number(s, 0)?]);
        let mut graph = device.build_graph(inputs, |on, r| record(on, &program, r.clone()))?;
        for _ in 0..3 {
            let values = [(); 3].map(|()| rng.i32(-1..3));
            for (input, value) in graph.inputs_mut().iter_mut().zip(values) {
                s.memcpy(input, &[value])?;
            }
            let results = graph
                .replay(s)?
                .each_ref()
                .map(|it| it.to_vec(s).unwrap()[0]);
            assert_eq!(results, interpret(&program, values), "seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn endless_loops_hold_up_no_other_stream_and_can_be_aborted() -> Result<()> {
    for device in [device(), lazy_device()] {
        // More than the mock has threads.
        let count = std::thread::available_parallelism()
            .map_or(2, usize::from)
            .min(32)
            + 1;
        let mut endless = Vec::new();
        for _ in 0..count {
            let stream = device.stream()?;
            let mut graph = by_twos(&device, &stream)?;
            stream.memcpy(graph.inputs_mut(), &[1])?;
            graph
                .replay(&stream)
                .map(drop)
                .and_then(|()| graph.replay(&stream))?;
            endless.push((graph, stream));
        }
        let other = device.stream()?;
        let _zeros = other.zeros::<u8>(1)?;
        // A wait with a timeout runs nothing itself.
        let passed = other.synchronize_timeout(Duration::from_secs(30));
        for (graph, stream) in &mut endless {
            let waited = stream.synchronize_timeout(Duration::from_millis(1));
            graph.aborter()?.abort()?;
            assert!(matches!(waited, Err(Error::Timeout { .. })));
            assert_error(stream.synchronize(), &["507023", "aborted"]);
            assert!(matches!(
                graph.outputs().unwrap().to_vec(stream),
                Err(Error::Poisoned { .. })
            ));
        }
        passed?;
        let (graph, stream) = &mut endless[0];
        assert_eq!(run(graph, stream, 990)?, 1000);
    }
    Ok(())
}

#[test]
fn an_abort_of_its_stream_stops_a_loop_too_even_once_its_graph_is_dropped() -> Result<()> {
    for (device, by_stream) in [
        (device(), true),
        (lazy_device(), true),
        (lazy_device(), false),
    ] {
        let stream = device.stream()?;
        let mut graph = by_twos(&device, &stream)?;
        stream.memcpy(graph.inputs_mut(), &[1])?;
        let (output, aborter) = (graph.replay(&stream)?.clone(), graph.aborter()?);
        drop(graph);
        assert!(
            stream
                .synchronize_timeout(Duration::from_millis(5))
                .is_err()
        );
        match by_stream {
            true => stream.abort()?,
            false => aborter
                .abort()
                .map(|()| assert_error(stream.synchronize(), &["507023"]))?,
        }
        assert!(matches!(
            output.to_vec(&stream),
            Err(Error::Poisoned { .. })
        ));
        // The mock refuses to take apart a model that was left running.
        device.synchronize().and(aborter.abort())?;
    }
    Ok(())
}

#[test]
fn a_replay_that_blocks_is_aborted_from_another_thread() -> Result<()> {
    let device = MockBuilder::new().chip(Chip::ASCEND_310B).build()?;
    let stream = device.stream()?;
    let mut graph = by_twos(&device, &stream)?;
    let aborter = graph.aborter()?;
    let result = std::thread::scope(|scope| {
        let replay = scope.spawn(|| run(&mut graph, &stream, 1));
        while !replay.is_finished() {
            aborter.abort().unwrap();
        }
        replay.join().unwrap()
    });
    assert_error(result, &["507023"]);
    assert_eq!(run(&mut graph, &stream, 0)?, 1000);
    Ok(())
}

#[test]
fn a_fault_ends_a_loop_and_poisons_its_outputs() -> Result<()> {
    for chip in [Chip::ASCEND_910B1, Chip::ASCEND_310B] {
        let device = MockBuilder::new().chip(chip).build()?;
        let stream = device.stream()?;
        let mut graph = by_twos(&device, &stream)?;
        assert_eq!(run(&mut graph, &stream, 998)?, 1000);
        device.as_mock().unwrap().plant(Plant::Kernel, 100);
        assert_error(
            run(&mut graph, &stream, 1),
            &["507011", "planted", "flow.rs"],
        );
        assert!(graph.outputs().unwrap().to_vec(&stream).is_err());
        assert_eq!(run(&mut graph, &stream, 998)?, 1000);
    }
    Ok(())
}

#[test]
fn graphviz_shows_where_each_jump_leads() -> Result<()> {
    let device = device();
    let dot = by_twos(&device, &device.stream()?)?.to_dot();
    let steps = |name: &str| {
        let start = format!("[label=\"{name}(");
        let nodes = dot.lines().filter(|line| line.contains(&start));
        Vec::from_iter(nodes.filter_map(|line| line.split_whitespace().next()))
    };
    let (&[top, body, end], &[test, back]) = (&steps("label")[..], &steps("jump")[..]) else {
        panic!("not one loop: {dot}");
    };
    let leaving = |step: &str| {
        let start = format!("  {step} -> ");
        Vec::from_iter(dot.lines().filter_map(|line| line.strip_prefix(&start)))
    };
    let choices = [(end, 0), (body, 1)].map(|(to, index)| format!("{to} [label=\" {index}\"];"));
    assert_eq!(leaving(test), choices);
    assert_eq!(leaving(back), [format!("{top};")]);
    Ok(())
}
