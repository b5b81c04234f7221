//! What has no pipeline.

use ascend::Result;
use ascend::prelude::*;
use ascend_tests::{assert_error, rerun};

use super::count;

#[kernel(aicpu)]
fn on_cpu(out: &mut CpuSlice<u32>) {
    out[0] = 1;
}

#[test]
fn each_refusal_names_its_cause_and_leaves_the_device_as_it_was() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let mut out = stream.zeros(32)?;
    let mut launch = |turns| launch!(count<<<2, &stream>>>(&mut out, turns));

    // What is queued earlier does not count.
    launch(1)?;
    assert_error(device.pipeline(|| Ok(())), &["no kernel ran"]);
    let twice = device.pipeline(|| launch(1).and(launch(1)));
    assert_error(twice, &["2 launches ran", "`count`"]);
    let idle = device.pipeline(|| launch(1));
    assert_error(idle, &["block 0 of 2 runs no instruction"]);
    let beyond = device.pipeline_of_block(2, || launch(1));
    assert_error(beyond, &["kernel `count`", "no block 2", "has 2"]);
    let nested = device.pipeline(|| device.pipeline(|| launch(1)));
    assert_error(nested, &["being recorded already"]);
    let long = device.pipeline_of_block(1, || launch(250_001));
    assert_error(long, &["more than 250000 instructions"]);
    assert_eq!(stream.download(&out)?[16], 250_001);

    let cpu = device.pipeline(|| launch!(on_cpu<<<1, &stream>>>(&mut out)));
    assert_error(cpu, &["kernel `on_cpu`", "AI CPU"]);
    let fault = device.pipeline_of_block(2, || launch!(count<<<3, &stream>>>(&mut out, 1)));
    assert_error(fault, &["device fault", "block 2 of 3", "out of bounds"]);

    let mut out = stream.zeros(32)?;
    let pipeline = device.pipeline_of_block(1, || launch!(count<<<2, &stream>>>(&mut out, 3)))?;
    assert_eq!(pipeline.cycles(), 30);
    Ok(())
}

#[test]
fn it_needs_the_data_flow_checks() -> Result<()> {
    if std::env::var_os("ASCEND_CHECK").is_none_or(|value| value != "rules") {
        rerun(&[], &[("ASCEND_CHECK", "rules")]);
        return Ok(());
    }
    let pipeline = ascend_examples::buffering::pipeline(&Device::mock()?, 2, 1);
    assert_error(pipeline, &["ASCEND_CHECK=rules", "unset it"]);
    Ok(())
}
