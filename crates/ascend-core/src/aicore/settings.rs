//! What the environment says about the checks.

use std::sync::LazyLock;

use super::Checked;

/// Some seconds of a host's work, and of a card's.
const STEP_LIMIT: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    /// Whether the data-flow checks are on.
    pub(super) data_flow: bool,
    /// The most steps of one block.
    pub(super) step_limit: u64,
}

impl Settings {
    /// They are read once.
    pub(super) fn get() -> Checked<Self> {
        static SETTINGS: LazyLock<Checked<Settings>> = LazyLock::new(Settings::read);
        SETTINGS.clone()
    }

    fn read() -> Checked<Self> {
        let variable = |name| {
            let value = std::env::var_os(name).filter(|value| !value.is_empty());
            value.map(|value| value.to_string_lossy().into_owned())
        };
        let data_flow = match variable("ASCEND_CHECK").as_deref() {
            None | Some("all") => true,
            Some("rules") => false,
            Some(other) => {
                return Err(format!(
                    "ASCEND_CHECK is {other:?}; set it to `all` or `rules`"
                ));
            }
        };
        let step_limit = variable("ASCEND_STEP_LIMIT").map_or(Ok(STEP_LIMIT), |text| {
            let advice = |_| format!("ASCEND_STEP_LIMIT is {text:?}; set it to a whole number");
            text.parse().map_err(advice)
        })?;
        Ok(Self {
            data_flow,
            step_limit,
        })
    }
}
