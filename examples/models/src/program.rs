//! How the programs write their output, and end.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};

/// As `eprintln!`, which would panic if stderr is closed.
#[macro_export]
macro_rules! note {
    ($($message:tt)*) => {{
        use std::io::Write;
        drop(writeln!(std::io::stderr(), $($message)*))
    }};
}

/// Writes `text` to stdout at once.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .context("cannot write to stdout")
}

/// Reports an error, unless it is only that the reader of stdout has gone.
pub fn exit_code(result: Result<()>) -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match result {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            note!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
