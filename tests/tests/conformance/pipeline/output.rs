//! The summary, the picture and the trace.

use ascend::Result;
use ascend::prelude::*;
use ascend_examples::buffering;
use serde_json::Value;

use super::cxx;

/// The slices of a trace that are of this category.
fn events(trace: &str, category: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_str(trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    Vec::from_iter(events.filter(|event| event["cat"] == category).cloned())
}

#[test]
fn the_trace_has_each_instruction_with_its_line_and_time() -> Result<()> {
    let pipeline = buffering::pipeline(&Device::mock()?, 2, 4)?;
    let slices = events(&pipeline.to_trace(), "estimate");
    assert_eq!(slices.len(), 4 * 6);
    let spans = pipeline.tracks().iter().flat_map(|track| &track.spans);
    for (slice, span) in slices.iter().zip(spans) {
        assert_eq!(slice["name"], span.name);
        assert_eq!(slice["args"]["source"], *span.source);
        let start = slice["ts"].as_f64().unwrap();
        assert!((start * 1850.0 - span.start as f64).abs() < 1.0);
    }
    let source = include_str!("../../../../examples/src/buffering.rs");
    let line = source.lines().position(|line| line.contains(".load("));
    let place = format!("examples/src/buffering.rs:{}", line.unwrap() + 1);
    assert_eq!(slices[0]["args"]["source"], place);
    for text in [pipeline.to_string(), pipeline.to_svg(), pipeline.to_trace()] {
        assert!(text.contains("estimated") && text.contains(&place));
    }
    Ok(())
}

#[test]
fn the_trace_is_headed_by_a_bar_over_the_whole_block() -> Result<()> {
    let pipeline = buffering::pipeline(&Device::mock()?, 2, 4)?;
    let trace = pipeline.to_trace();
    let [bar] = &events(&trace, "block")[..] else {
        panic!("{trace}")
    };
    for line in pipeline.to_string().lines().take(2) {
        assert!(bar["name"].as_str().unwrap().contains(line), "{bar}");
    }
    let micros = pipeline.duration().as_secs_f64() * 1e6;
    assert!((bar["dur"].as_f64().unwrap() - micros).abs() < 0.002);
    // Perfetto would call such a row the main thread.
    assert_ne!(bar["tid"], bar["pid"]);
    let is_below = |slice: &Value| slice["tid"].as_u64() > bar["tid"].as_u64();
    assert!(events(&trace, "estimate").iter().all(is_below));
    Ok(())
}

#[test]
fn a_files_name_stays_text() {
    let body = "\n#line 7 \"<b>&amp;\\\"é\\\\\\1.asc\"\nout.SetValue(0, 1.0f);";
    let pipeline = cxx("text.asc", body);
    let slices = events(&pipeline.to_trace(), "estimate");
    assert_eq!(slices[0]["args"]["source"], "<b>&amp;\"é\\\u{1}.asc:7");
    let svg = pipeline.to_svg();
    assert!(
        svg.contains("&lt;b&gt;&amp;amp;\"é\\\u{fffd}.asc:7"),
        "{svg}"
    );
    assert!(!svg.contains("<b>") && !svg.contains('\u{1}'));
}

#[test]
fn the_picture_of_thousands_of_instructions_is_small_and_has_a_close_up() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let mut out = stream.zeros(32)?;
    for (turns, has_close_up) in [(1, false), (240, false), (241, true), (250_000, true)] {
        let launch = || launch!(super::count<<<2, &stream>>>(&mut out, turns));
        let svg = device.pipeline_of_block(1, launch)?.to_svg();
        assert_eq!(svg.contains("Close-up"), has_close_up);
        assert!(svg.len() < 50_000 && svg.contains("<title>SetValue at"));
        assert!(!svg.contains("NaN"));
    }
    Ok(())
}
