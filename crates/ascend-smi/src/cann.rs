//! Where the SDK looks for CANN, what is there, and which back end it takes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ascend::__setup::{Choice, find_bisheng};
use ascend_sys::Api;
use ascend_sys::cann::{Contents, Search};

use crate::host::{field, version_of};
use crate::report::{check, heading, list, row};

/// The most names of missing functions that are shown for one library.
const MAX_NAMES: usize = 8;

/// Reads files, and loads none.
pub fn search() {
    heading("Search for CANN");
    let search = Search::of_machine();
    list(
        "NPU files",
        search.npu_files().iter().map(|file| file.display()),
    );
    list("driver", driver_versions(Path::new("/")));
    list(
        "looked in",
        search.folders.iter().map(|folder| folder.display()),
    );
    match search.named_by {
        Some(variable) => row("", format!("and nowhere else, since {variable} is set")),
        None => row("", "and by name, through the system's loader"),
    }
    list(
        "runtime",
        search.runtime().iter().map(|file| file.display()),
    );
    list(
        "versions",
        search.home().iter().flat_map(|home| versions(home)),
    );
}

/// Loads the back end, and says whether that worked.
pub fn back_end() -> bool {
    heading("Back end");
    let Some(Choice { is_mock, why }) = check("in use", Choice::of_machine()) else {
        return false;
    };
    let name = if is_mock { "the mock" } else { "CANN" };
    row("in use", format!("{name}, because {why}"));
    if is_mock {
        return true;
    }
    match find_bisheng(Search::of_machine().home().as_deref()) {
        Ok(program) => row("bisheng", version_of(program.as_os_str())),
        Err(why) => row("bisheng", why),
    }
    let Some(api) = check("runtime", Api::cann()) else {
        return false;
    };
    for (library, contents) in api.inventory() {
        let label = format!("{library:?}").to_lowercase();
        row(&label, contents.map_or_else(|why| why, describe));
    }
    true
}

fn describe(Contents { files, lacks }: Contents) -> String {
    let mut lines = Vec::from_iter(files.iter().map(|file| file.display().to_string()));
    match lacks.split_at(lacks.len().min(MAX_NAMES)) {
        ([], _) => {}
        (all, []) => lines.push(format!("lacks {}", all.join(", "))),
        (some, rest) => lines.push(format!("lacks {} and {} more", some.join(", "), rest.len())),
    }
    lines.join("\n")
}

/// Each package has a folder in `share/info`, or in older installations directly in the home.
fn versions(home: &Path) -> BTreeSet<String> {
    let parents = [home.join("share/info"), home.to_owned()];
    let entries = parents
        .iter()
        .flat_map(|parent| parent.read_dir())
        .flatten();
    entries
        .filter_map(|entry| version(&entry.ok()?.path()))
        .collect()
}

fn driver_versions(root: &Path) -> Vec<String> {
    let named = field(
        root.join("etc/ascend_install.info"),
        "Driver_Install_Path_Param",
    );
    let base = named.map_or(root.join("usr/local/Ascend"), PathBuf::from);
    let packages = ["driver", "firmware"].iter();
    packages
        .filter_map(|name| version(&base.join(name)))
        .collect()
}

/// The name and the version of the package in this folder.
fn version(folder: &Path) -> Option<String> {
    let version = field(folder.join("version.info"), "Version")?;
    Some(format!("{} {version}", folder.file_name()?.display()))
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn the_driver_is_sought_where_its_installer_says_it_is() {
        let root = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        };
        write("usr/local/Ascend/driver/version.info", "Version=24.1\n");
        write("opt/driver/version.info", "hal_version=7\nVersion=25.0\n");
        assert_eq!(super::driver_versions(root.path()), ["driver 24.1"]);

        let line = format!("Driver_Install_Path_Param={}/opt", root.path().display());
        write("etc/ascend_install.info", &line);
        assert_eq!(super::driver_versions(root.path()), ["driver 25.0"]);
    }
}
