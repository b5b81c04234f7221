//! What a trace shows.

use std::time::Duration;

use ascend::prelude::*;
use ascend::trace::{Kind, range};
use ascend::{Batch, Communicator, Condition, MockBuilder, Reduction, Result};
use ascend_tests::{device, devices, lazy_device};

use super::{calls, increment, traced};

#[test]
fn each_call_is_on_its_thread_with_its_line_and_leads_to_its_task() -> Result<()> {
    let device = device();
    let (stream, made_at) = (device.stream()?, line!());
    let (x, mut y) = (stream.upload(&[1, 2])?, stream.zeros(2)?);
    launch!(increment<<<1, &stream>>>(&x, &mut y))?;
    let first = line!() + 2;
    let (timeline, summary) = traced(&[device], || {
        let x = Tensor::from_slice(&stream, &[1, 2], &[2])?;
        let mut y = stream.zeros(2)?;
        launch!(increment<<<2, &stream>>>(&x, &mut y))?;
        ops::add(&stream, &x, &x)?;
        assert_eq!(stream.download(&y)?, [2, 3]);
        Ok(())
    })?;

    let tasks = ["copy host to device", "fill", "increment", "aclnnAdd"];
    assert_eq!(
        timeline.on(&format!("stream 1 ({}:{made_at}:", file!())),
        tasks
    );
    let mut on_host = tasks.map(|name| format!("queue {name}")).to_vec();
    on_host.extend(["synchronize stream".into(), "copy device to host".into()]);
    assert_eq!(timeline.on_this_thread(), on_host);
    for (name, line) in on_host.iter().zip([0, 1, 2, 3, 4, 4]) {
        let slice = timeline.only(name);
        let at = slice.details["line"].as_str().unwrap();
        assert!(
            at.starts_with(&format!("{}:{}:", file!(), first + line)),
            "{slice:?}"
        );
        assert_eq!(slice.group, "host");
    }
    let arrows: Vec<_> = on_host
        .iter()
        .zip(tasks)
        .map(|(call, task)| [call, task])
        .collect();
    assert_eq!(timeline.arrow_names("queue"), arrows);

    let kernel = timeline.only("increment");
    assert_eq!(kernel.group, format!("{:?}", stream.device()));
    assert_eq!(
        (&*kernel.category, &kernel.details["blocks"]),
        ("kernel", &2.into())
    );
    assert_eq!(timeline.only("fill").details["bytes"], 8);
    assert_eq!(tasks.map(|name| calls(&summary, name)), [1; 4]);
    Ok(())
}

#[test]
fn a_task_takes_its_own_time_and_not_that_of_its_wait() -> Result<()> {
    const NAP: Duration = Duration::from_millis(20);
    let device = device();
    let (first, second) = (device.stream()?, device.stream()?);
    let (timeline, summary) = traced(&[device], || {
        let (go, wait) = std::sync::mpsc::channel();
        first.callback(move || wait.recv().map(|()| std::thread::sleep(NAP)).unwrap())?;
        second.upload(&first.zeros::<u8>(4)?)?;
        go.send(()).unwrap();
        second.synchronize()
    })?;
    let [callback, copy] = ["callback", "copy device to device"].map(|name| timeline.only(name));
    assert!(callback.end - callback.start >= NAP.as_nanos() as u64);
    assert!(copy.start > callback.end && timeline.only("automatic wait").end < copy.start);

    let row = summary.device.iter().find(|row| row.kind == Kind::Callback);
    assert!(row.is_some_and(|row| row.total >= NAP && row.total == row.longest));
    assert!(summary.device.is_sorted_by(|a, b| a.total >= b.total));
    let table = summary.to_string();
    assert!(
        table
            .lines()
            .any(|line| line.contains('%') && line.ends_with("memory      fill")),
        "{table}"
    );
    Ok(())
}

#[test]
fn each_kind_of_wait_has_an_arrow_from_what_it_waited_for() -> Result<()> {
    let device = lazy_device();
    let (first, second) = (device.stream()?, device.stream()?);
    let (x, mut y, mut z) = (first.upload(&[1])?, first.zeros(1)?, second.zeros(1)?);
    let (notify, value) = (device.notify()?, device.value(0)?);
    device.synchronize()?;
    let (timeline, _) = traced(std::slice::from_ref(&device), || {
        launch!(increment<<<1, &first>>>(&x, &mut y))?;
        second.memcpy(&mut z, &y)?;
        // It comes after the kernel already.
        second.memcpy(&mut z, &y)?;
        first.wait(&second.record()?)?;
        first.zero(&mut y)?;
        second.wait_notify(&notify)?;
        second.callback(|| ())?;
        first.signal(&notify)?;
        device.synchronize()?;

        let (started, wait) = std::sync::mpsc::channel();
        first.callback(move || started.send(()).unwrap())?;
        first.wait_value(&value, Condition::Equal(1))?;
        while first.is_idle()? || wait.try_recv().is_err() {}
        assert!(
            first
                .synchronize_timeout(Duration::from_millis(20))
                .is_err()
        );
        second.write_value(&value, 1)?;
        device.synchronize()
    })?;
    const COPY: &str = "copy device to device";
    let waits = [
        "automatic wait",
        "wait for event",
        "wait for notify",
        "wait for value",
    ];
    assert_eq!(
        waits.map(|name| timeline.arrow_names(name)),
        [
            ["increment", COPY],
            [COPY, "fill"],
            ["signal", "callback"],
            ["write value", waits[3]]
        ]
        .map(|it| [it])
    );
    assert_eq!(timeline.on("stream 2")[..3], ["automatic wait", COPY, COPY]);
    let [from, to] = timeline.arrows("wait for event")[0];
    assert!(from.start > timeline.arrows("automatic wait")[0][1].start && from.end < to.start);
    Ok(())
}

#[test]
fn streams_that_are_dropped_keep_their_own_tracks() -> Result<()> {
    let device = device();
    let (timeline, _) = traced(std::slice::from_ref(&device), || {
        device.stream()?.zeros::<u8>(1)?;
        device.stream()?.upload(&[1]).map(drop)
    })?;
    let tracks = ["stream 1", "stream 2"].map(|name| timeline.on(name));
    assert_eq!(tracks, [["fill"], ["copy host to device"]]);
    Ok(())
}

#[test]
fn a_replay_is_one_task_and_a_capture_none() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    let x = Tensor::from_slice(&stream, &[3], &[1])?;
    let (timeline, summary) = traced(std::slice::from_ref(&device), || {
        let mut graph = device.capture(x, |on, x| ops::mul(on, &ops::add(on, x, x)?, x))?;
        graph.replay(&stream)?;
        assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [18]);
        Ok(())
    })?;
    let [row] = &summary.device[..] else {
        panic!("{summary}")
    };
    assert_eq!((row.kind, row.calls), (Kind::Graph, 2));
    assert!(row.name.starts_with(&format!("graph of {}:", file!())));
    assert_eq!(timeline.on("stream 1"), [&row.name; 2]);
    Ok(())
}

#[test]
fn each_device_has_its_group_and_its_part_of_an_exchange() -> Result<()> {
    let devices = devices(2);
    let ranks = Communicator::all(&devices)?;
    let streams = [devices[0].stream()?, devices[1].stream()?];
    let mut sums = [streams[0].upload(&[1])?, streams[1].upload(&[2])?];
    let (timeline, summary) = traced(&devices, || {
        Batch::run(|batch| {
            let mut all = ranks.iter().zip(&streams).zip(&mut sums);
            all.try_for_each(|((rank, stream), sum)| {
                rank.all_reduce(batch.on(stream), sum, Reduction::Sum)
            })
        })
    })?;
    assert_eq!(streams[1].download(&sums[1])?, [3]);
    assert_eq!(calls(&summary, "all_reduce"), 2);
    for device in &devices {
        let on_it = timeline
            .slices
            .iter()
            .filter(|it| it.group == format!("{device:?}"));
        assert_eq!(Vec::from_iter(on_it.map(|it| &it.name)), ["all_reduce"]);
    }
    Ok(())
}

#[test]
fn an_arrow_leads_from_one_device_to_another() -> Result<()> {
    let devices = MockBuilder::new().build_many(2)?;
    let (first, second) = (devices[0].stream()?, devices[1].stream()?);
    let (timeline, _) = traced(&devices, || {
        let x = first.zeros::<u8>(1)?;
        first.callback(|| std::thread::sleep(Duration::from_millis(20)))?;
        second.upload(&x).map(drop)
    })?;
    let groups = timeline.arrows("automatic wait")[0].map(|it| it.group.clone());
    assert_eq!(groups, [0, 1].map(|index| format!("{:?}", devices[index])));
    Ok(())
}

#[test]
fn ranges_nest_and_those_that_overlap_or_stay_open_are_shown_too() -> Result<()> {
    let device = device();
    let (stream, mut unfinished) = (device.stream()?, None);
    let (timeline, summary) = traced(&[device], || {
        let outer = range("outer");
        for _ in 0..2 {
            let _inner = range("inner");
            stream.synchronize()?;
        }
        let overlapping = range("overlapping");
        drop(outer);
        std::thread::spawn(|| drop(overlapping)).join().unwrap();
        unfinished = Some(range("unfinished"));
        Ok(())
    })?;
    let wait = "synchronize stream";
    let all = [
        "outer",
        "inner",
        wait,
        "inner",
        wait,
        "overlapping",
        "unfinished",
    ];
    assert_eq!(timeline.on_this_thread(), all);
    let [outer, overlapping] = ["outer", "overlapping"].map(|name| timeline.only(name));
    assert!(outer.row != overlapping.row && outer.end < overlapping.end);
    let mut inner = timeline.slices.iter().filter(|it| it.name == "inner");
    assert!(inner.all(|it| it.row == outer.row && it.end < outer.end));
    let row = summary.host.iter().find(|row| row.name == "inner").unwrap();
    assert_eq!((row.kind, row.calls), (Kind::Range, 2));
    Ok(())
}

#[test]
fn the_table_says_so_if_the_work_went_to_another_device() -> Result<()> {
    let devices = devices(2);
    for (user, is_missed) in devices.iter().zip([false, true]) {
        let (_, summary) = traced(&devices[..1], || user.stream()?.zeros::<u8>(1).map(drop))?;
        let table = summary.to_string();
        assert_eq!(table.contains("No work was traced"), is_missed, "{table}");
        assert_eq!(table.contains("on streams"), !is_missed, "{table}");
    }
    Ok(())
}

#[test]
fn names_stay_text_in_the_file_and_in_the_table() -> Result<()> {
    const ODD: &str = "\"},\\\n\0\u{1b}[2J </script> 张量 🦀";
    let (timeline, summary) = traced(&[device()], || {
        let thread = std::thread::Builder::new().name(ODD.replace('\0', ""));
        let ranges = || drop([range(ODD), range("长".repeat(1000))]);
        thread.spawn(ranges).unwrap().join().unwrap();
        Ok(())
    })?;
    assert_eq!(timeline.on(&ODD.replace('\0', "")), [ODD, &"长".repeat(66)]);
    let table = summary.to_string();
    assert!(
        table.contains(r#""},\\n\u{0}\u{1b}[2J </script> 张量 🦀"#),
        "{table}"
    );
    Ok(())
}
