//! Where CANN is, if anywhere.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The runtime's library, and its older name.
pub(super) const RUNTIME: [&str; 2] = ["libacl_rt.so", "libascendcl.so"];

/// What CANN's `set_env.sh` points at the installation.
const HOME_VARIABLES: [&str; 2] = ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"];
/// The installer's defaults, below `/usr/local` for root and below `$HOME` for other users.
const DEFAULT_HOMES: [&str; 2] = ["Ascend/cann", "Ascend/ascend-toolkit/latest"];
/// What an NPU's driver leaves on a machine, below `/`.
const SIGNS_OF_A_DRIVER: [&str; 2] = ["etc/ascend_install.info", "usr/local/Ascend/driver"];

/// The places to look for CANN, worked out from the environment. It loads nothing.
pub struct Search {
    /// The folders that may hold the libraries, in order.
    pub folders: Vec<PathBuf>,
    /// The variable that names the installation. No other is then tried, so versions never mix.
    pub named_by: Option<&'static str>,
    root: PathBuf,
}

impl Search {
    /// The search on this machine.
    pub fn of_machine() -> Self {
        Self::with(Path::new("/"), |name| env::var_os(name))
    }

    fn with(root: &Path, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let path = |name| {
            variable(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let named = HOME_VARIABLES
            .into_iter()
            .find_map(|name| Some((name, path(name)?)));
        let folders = match &named {
            Some((_, home)) => vec![home.join("lib64")],
            None => {
                let listed = variable("LD_LIBRARY_PATH").unwrap_or_default();
                let bases = [Some(root.join("usr/local")), path("HOME")]
                    .into_iter()
                    .flatten();
                let defaults =
                    bases.flat_map(|base| DEFAULT_HOMES.map(|home| base.join(home).join("lib64")));
                env::split_paths(&listed)
                    .filter(|folder| folder.is_absolute())
                    .chain(defaults)
                    .collect()
            }
        };
        Self {
            folders,
            named_by: named.map(|(name, _)| name),
            root: root.to_owned(),
        }
    }

    /// The first runtime library that exists.
    pub fn runtime(&self) -> Option<PathBuf> {
        let mut files = self
            .folders
            .iter()
            .flat_map(|folder| RUNTIME.map(|name| folder.join(name)));
        // A dangling link counts: it is a broken installation, not an absent one.
        files.find(|file| file.symlink_metadata().is_ok())
    }

    /// The folder of the installation, even if its runtime is missing or does not load.
    pub fn home(&self) -> Option<PathBuf> {
        let libraries = match self.named_by {
            Some(_) => self.folders.first()?.clone(),
            None => self.runtime()?.parent()?.to_owned(),
        };
        libraries.parent().map(Path::to_owned)
    }

    /// The files that an NPU or its driver has left on the machine.
    pub fn npu_files(&self) -> BTreeSet<PathBuf> {
        let devices = self.root.join("dev").read_dir().into_iter().flatten();
        let npus = devices
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with("davinci"));
        let signs = SIGNS_OF_A_DRIVER.map(|sign| self.root.join(sign));
        npus.map(|entry| entry.path())
            .chain(signs.into_iter().filter(|sign| sign.exists()))
            .collect()
    }

    /// What shows that the machine has an NPU or a CANN installation, whole or not.
    pub(super) fn sign(&self) -> Option<String> {
        if let Some(variable) = self.named_by {
            return Some(format!("{variable} is set"));
        }
        let file = self.runtime().or_else(|| self.npu_files().pop_first())?;
        Some(format!("{} exists", file.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Searches a machine that has only these files and variables. `~` stands for its root.
    fn search(files: &[&str], variables: &[(&str, &str)]) -> (bool, Option<PathBuf>) {
        let root = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| root.path().join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let search = Search::with(root.path(), |name| {
            let (_, value) = variables.iter().find(|(known, _)| *known == name)?;
            Some(value.replace('~', root.path().to_str()?).into())
        });
        let within = |file: PathBuf| file.strip_prefix(root.path()).unwrap().to_owned();
        (search.sign().is_some(), search.runtime().map(within))
    }

    const NEW: &str = "usr/local/Ascend/cann/lib64/libacl_rt.so";
    const OLD: &str = "home/Ascend/ascend-toolkit/latest/lib64/libascendcl.so";

    #[test]
    fn a_machine_with_neither_an_npu_nor_cann_shows_no_sign() {
        assert_eq!(
            search(&["dev/null"], &[("ASCEND_HOME_PATH", "")]),
            (false, None)
        );
    }

    #[test]
    fn an_npu_without_cann_is_a_sign() {
        for file in [
            "dev/davinci3",
            "dev/davinci_manager",
            "etc/ascend_install.info",
            "usr/local/Ascend/driver/version.info",
        ] {
            assert_eq!(search(&[file], &[]), (true, None));
        }
    }

    #[test]
    fn the_default_homes_and_the_library_path_are_searched() {
        let home = ("HOME", "~/home");
        assert_eq!(search(&[OLD], &[home]), (true, Some(OLD.into())));
        assert_eq!(search(&[OLD, NEW], &[home]), (true, Some(NEW.into())));
        let listed = "opt/libacl_rt.so";
        assert_eq!(
            search(&[NEW, listed], &[("LD_LIBRARY_PATH", "~/opt")]),
            (true, Some(listed.into()))
        );
    }

    #[test]
    fn a_named_home_is_the_only_one_tried() {
        assert_eq!(
            search(&[NEW], &[("ASCEND_TOOLKIT_HOME", "~/elsewhere")]),
            (true, None)
        );
    }
}
