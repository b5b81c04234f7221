//! The check of a trace's path, which comes before the program has spent any time.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::draft::Draft;

/// Tries what writing the file will do, and leaves nothing behind. Gives a path that goes on naming
/// that file if the program changes its folder.
pub(super) fn writable(path: &Path) -> io::Result<PathBuf> {
    let text = path.as_os_str().to_string_lossy();
    if text.ends_with(std::path::is_separator) {
        return Err(io::Error::other("it is not a file"));
    }
    let path = match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => std::path::absolute(path),
        resolved => resolved,
    }?;
    Draft::write(&path, |_| io::Result::Ok(()))?;
    if path.exists() {
        File::options().append(true).open(&path)?;
    }
    Ok(path)
}

pub(super) fn refusal(path: &Path, is_asked_for: bool, error: io::Error) -> Error {
    let remedy = match is_asked_for {
        true => "set ASCEND_TRACE to",
        false => "give",
    };
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "its folder does not exist".into(),
        _ => error.to_string(),
    };
    Error::File {
        path: path.into(),
        problem: format!(
            "a trace cannot be written there: {cause}; {remedy} the name of a file in a folder that \
             you may write to"
        ),
    }
}
