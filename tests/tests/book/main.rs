//! Keeps the book true: its code is run, and its reference agrees with the source.

mod chips;
mod code;
mod reference;
mod tutorials;

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The text of a file, by its path in the repository.
fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn page(name: &str) -> String {
    read(Path::new("book/src").join(name))
}

/// The paths in the repository of all files below `folder` with this extension.
fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(&folder)).unwrap() {
        let path = folder.as_ref().join(entry.unwrap().file_name());
        if root().join(&path).is_dir() {
            found.extend(files(path, extension));
        } else if path.extension().is_some_and(|end| end == extension) {
            found.push(path);
        }
    }
    found
}

/// Asserts that there are `items`, and that each one `holds`. The message lists all that do not.
#[track_caller]
fn assert_each<T: std::fmt::Debug>(
    items: impl IntoIterator<Item = T>,
    holds: impl Fn(&T) -> bool,
    otherwise: &str,
) {
    let (good, bad): (Vec<_>, Vec<_>) = items.into_iter().partition(holds);
    assert!(bad.is_empty(), "{otherwise}: {bad:#?}");
    assert!(!good.is_empty(), "nothing was found to check");
}
