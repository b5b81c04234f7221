//! The table of a trace's times.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::Kind;
use super::log::{Contents, MAX_RECORDS};

/// The most rows of each part that are printed.
const MAX_PRINTED: usize = 40;

/// Where the time of a trace went, from [`Trace::finish`](super::Trace::finish). It prints as a table
/// of the first 40 rows of each part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The work that streams ran, by name, with the greatest total first. Their waits are left out.
    pub device: Vec<Row>,
    /// The host's ranges, waits, blocking copies and compilations, in the same order.
    pub host: Vec<Row>,
    /// The tasks that have no times, and are in no row: those that never ran, and those that could
    /// not be timed without holding up the program.
    pub untimed: u64,
    /// The calls and ranges that came after the trace was full.
    pub left_out: u64,
}

/// The times of all that has one kind and one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// What sort of thing it is.
    pub kind: Kind,
    /// The name of the kernel, the operator or the range; or one such as "copy host to device".
    pub name: String,
    /// How often it ran.
    pub calls: u32,
    /// The sum of its times.
    pub total: Duration,
    /// The longest of them.
    pub longest: Duration,
}

impl Summary {
    pub(super) fn of(contents: &Contents) -> Self {
        let (mut parts, mut untimed) = ([BTreeMap::new(), BTreeMap::new()], 0);
        for record in &contents.records {
            let (kind, name) = (record.title.kind, &*record.title.name);
            let (part, [start, end]) = match record.task.as_ref().map(|task| task.ran) {
                None => (1, [record.start, record.end.unwrap_or(contents.end)]),
                Some(Some(_)) if matches!(kind, Kind::Wait | Kind::Signal) => continue,
                Some(Some(ran)) => (0, ran),
                Some(None) => {
                    untimed += 1;
                    continue;
                }
            };
            let row = parts[part].entry((kind, name)).or_insert_with(|| Row {
                kind,
                name: name.into(),
                calls: 0,
                total: Duration::ZERO,
                longest: Duration::ZERO,
            });
            let time = Duration::from_nanos(end.saturating_sub(start));
            row.calls += 1;
            row.total += time;
            row.longest = row.longest.max(time);
        }
        let [device, host] = parts.map(|part| {
            let mut rows: Vec<_> = part.into_values().collect();
            rows.sort_by_key(|row| std::cmp::Reverse(row.total));
            rows
        });
        Self {
            device,
            host,
            untimed,
            left_out: contents.left_out,
        }
    }

    fn has_tasks(&self) -> bool {
        !self.device.is_empty() || self.untimed > 0 || self.left_out > 0
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.has_tasks() && self.host.is_empty()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let busy: Duration = self.device.iter().map(|row| row.total).sum();
        match self.has_tasks() {
            true => write_part(f, "on streams", &self.device, Some(busy))?,
            false => f.write_str(
                "No work was traced on any stream. A trace has the work that is queued on its own \
                 devices, from its start to its end.",
            )?,
        }
        if !self.host.is_empty() {
            f.write_str("\n\n")?;
            write_part(f, "on the host", &self.host, None)?;
        }
        if self.untimed > 0 {
            write!(
                f,
                "\n\nTasks with no times: {}. They never ran, were queued far behind a notify, a value \
                 or a callback, or found no event free.",
                self.untimed
            )?;
        }
        if self.left_out > 0 {
            write!(
                f,
                "\n\nCalls left out: {}. A trace holds the first {MAX_RECORDS}; trace a shorter part of \
                 the program, with `Device::trace`.",
                self.left_out
            )?;
        }
        Ok(())
    }
}

/// Writes the rows, with each one's share of `whole`. Names come last, so their width does not matter.
fn write_part(
    f: &mut fmt::Formatter<'_>,
    heading: &str,
    rows: &[Row],
    whole: Option<Duration>,
) -> fmt::Result {
    let share = if whole.is_some() { "share" } else { "" };
    write!(
        f,
        "{share:>6}      total   calls       mean    longest  kind        {heading}"
    )?;
    for row in rows.iter().take(MAX_PRINTED) {
        let percent = |whole| format!("{:.1}%", 100.0 * row.total.div_duration_f64(whole));
        let share = whole.filter(|it| !it.is_zero()).map(percent);
        let (share, mean) = (share.unwrap_or_default(), row.total / row.calls.max(1));
        write!(
            f,
            "\n{share:>6} {:>10.1?} {:>7} {mean:>10.1?} {:>10.1?}  {:<10}  ",
            row.total, row.calls, row.longest, row.kind
        )?;
        // A name must not steer the terminal, or pass for a row.
        row.name.chars().try_for_each(|it| match it.is_control() {
            true => write!(f, "{}", it.escape_default()),
            false => write!(f, "{it}"),
        })?;
    }
    match rows.len().saturating_sub(MAX_PRINTED) {
        0 => Ok(()),
        more => write!(f, "\n{:>6} and {more} more", ""),
    }
}
