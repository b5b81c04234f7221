//! The environment's say in the checks.

use ascend::prelude::*;
use ascend_tests::assert_error;

use super::blocks::races;
use super::order::unordered;
use super::run;
use super::unwritten::stale;

/// Whether the variable has this value. If not, the calling test runs in a process where it has.
pub fn is_set(name: &str, value: &str) -> bool {
    if std::env::var(name).is_ok_and(|set| set == value) {
        return true;
    }
    ascend_tests::rerun(&[], &[(name, value)]);
    false
}

#[test]
fn rules_turns_off_only_the_data_flow_checks() -> ascend::Result<()> {
    if !is_set("ASCEND_CHECK", "rules") {
        return Ok(());
    }
    let stream = Device::mock()?.stream()?;
    run(&stale(), 1, 0, true, &stream)?;
    run(&unordered(), 1, 1, true, &stream)?;
    run(&races(), 4, 0, true, &stream)?;
    let overlapped = run(&races(), 4, 1, true, &stream)?;
    assert!(
        overlapped[20..24]
            .iter()
            .all(|value| [1.0, 2.0].contains(value))
    );
    assert_error(run(&unordered(), 1, 8, true, &stream), &["is not set"]);
    assert_error(run(&races(), 14, 1, false, &stream), &["out of bounds"]);
    Ok(())
}

#[test]
fn a_misspelt_setting_is_an_error() -> ascend::Result<()> {
    if is_set("ASCEND_CHECK", "none") {
        let stream = Device::mock()?.stream()?;
        assert_error(
            run(&stale(), 1, 0, false, &stream),
            &["ASCEND_CHECK is \"none\"", "`rules`"],
        );
    }
    Ok(())
}
