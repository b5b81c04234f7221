//! What instructions cost, what they move, and the memory that buffers take.

use ascend::mock::Chip;
use ascend::pipeline::{Pipeline, Work};
use ascend::prelude::*;
use ascend::{MockBuilder, Result};
use ascend_examples::{buffering, matmul};

use super::{cxx, spans};

fn moved(pipeline: &Pipeline) -> Vec<(&'static str, &'static str, u64)> {
    let routes = pipeline.routes().into_iter();
    Vec::from_iter(routes.map(|route| (route.from, route.to, route.bytes)))
}

#[test]
fn a_matmul_flows_through_the_cube_cores_pipes_and_memories() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let pipeline = device.pipeline(|| matmul::run::<f16>(&stream, 1, [32, 48, 64]))?;
    let pipes = Vec::from_iter(pipeline.tracks().iter().map(|track| track.pipe));
    assert_eq!(pipes, ["MTE2", "MTE1", "M", "FIX"]);
    let ([mmad], [fixpipe]) = (spans(&pipeline, "M"), spans(&pipeline, "FIX")) else {
        panic!("{pipeline}");
    };
    assert_eq!(mmad.work, Work::Product([32, 48, 64], ascend::DType::F16));
    assert_eq!(mmad.cycles(), 10 + 2 * 3 * 4);
    assert_eq!(mmad.start, spans(&pipeline, "MTE1").last().unwrap().end);
    assert_eq!(fixpipe.start, mmad.end);
    let (a, b, bias) = (32 * 64 * 2, 64 * 48 * 2, 48 * 4);
    let mut routes = moved(&pipeline);
    routes.sort();
    assert_eq!(
        routes,
        [
            ("GM", "L1", a + b + bias),
            ("L0C", "GM", 32 * 48 * 2),
            ("L1", "BT", bias),
            ("L1", "L0A", a),
            ("L1", "L0B", b),
        ]
    );
    let sizes = pipeline.memories().iter().map(|it| (it.memory, it.size));
    let expected = [
        ("L1", (512 << 10) - 256),
        ("L0A", 64 << 10),
        ("L0B", 64 << 10),
    ];
    assert!(sizes.take(3).eq(expected));
    Ok(())
}

#[test]
fn each_chip_has_its_own_rates() -> Result<()> {
    let rates = [
        (1850, 32),
        (1800, 32),
        (1650, 16),
        (1060, 17),
        (1224, 17),
        (1000, 32),
    ];
    assert_eq!(rates.len(), Chip::ALL.len());
    for (chip, (megahertz, rate)) in Chip::ALL.iter().zip(rates) {
        let device = MockBuilder::new().chip(chip).build()?;
        let pipeline = buffering::pipeline(&device, 2, 3)?;
        let load = &spans(&pipeline, "MTE2")[0];
        assert_eq!(load.cycles(), 100 + 16384_u64.div_ceil(rate), "{device}");
        let nanos = pipeline.duration().as_nanos() as u64;
        assert!(nanos.abs_diff(pipeline.cycles() * 1000 / megahertz) <= 1);
        assert_eq!(
            moved(&pipeline),
            [("GM", "UB", 3 << 14), ("UB", "GM", 3 << 14)]
        );
    }
    Ok(())
}

#[test]
fn vector_instructions_in_cxx_have_their_lines_and_the_published_rates() {
    let pipeline = cxx(
        "rates.asc",
        "LocalTensor<float> a(TPosition::VECCALC, 0, 1024), b(TPosition::VECCALC, 8192, 1024);
         Duplicate(a, 1.0f, 1000);
         Exp(b, a, 64, 3, {1, 1, 8, 8});
         Cast(b.ReinterpretCast<half>(), a, RoundMode::CAST_NONE, 512);
         Sqrt(b.ReinterpretCast<half>(), b.ReinterpretCast<half>(), 512);
         WholeReduceSum(b, a, 64, 8, 1, 1, 8);",
    );
    let spans = spans(&pipeline, "V").iter();
    assert_eq!(
        Vec::from_iter(spans.map(|span| (span.name, &*span.source, span.cycles() - 10))),
        [
            ("Duplicate", "rates.asc:6", 16),
            ("Exp", "rates.asc:7", 3 * 64 / 32),
            ("Cast", "rates.asc:8", 512 / 64),
            ("Sqrt", "rates.asc:9", 512 / 32),
            ("WholeReduceSum", "rates.asc:10", 8 * 7),
        ]
    );
    assert_eq!(pipeline.memories()[0].used, 2 * 4096);
}
