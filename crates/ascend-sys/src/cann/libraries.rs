//! The vendor's libraries, opened at run time and never closed.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::OnceLock;

use super::LoadError;
use super::search::{RUNTIME, Search};

/// One of CANN's libraries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// Devices, streams, memory and launches.
    Runtime,
    /// The descriptions of operators' arguments.
    Operands,
    /// The operators.
    Operators,
    /// Offline models.
    Models,
    /// The run-time compiler.
    Compiler,
    /// HCCL.
    Collectives,
    /// The profiler.
    Profiler,
}

impl Library {
    pub(super) const ALL: [Self; 7] = [
        Self::Runtime,
        Self::Operands,
        Self::Operators,
        Self::Models,
        Self::Compiler,
        Self::Collectives,
        Self::Profiler,
    ];

    /// Its files: those of the first list that has one that exists. A list's files go together.
    fn files(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Runtime => &[&[RUNTIME[0]], &[RUNTIME[1]]],
            Self::Operands => &[&["libnnopbase.so"]],
            // The vendor is replacing the one library by its parts, and forbids using both.
            Self::Operators => &[
                &["libopapi.so"],
                &[
                    "libopapi_math.so",
                    "libopapi_nn.so",
                    "libopapi_transformer.so",
                    "libopapi_cv.so",
                ],
            ],
            Self::Models => &[&["libacl_mdl.so"], &[RUNTIME[1]]],
            Self::Collectives => &[&["libhccl.so", "libhcomm.so"]],
            Self::Compiler => &[&["libacl_rtc.so"]],
            Self::Profiler => &[&["libmsprofiler.so"], &[RUNTIME[1]]],
        }
    }
}

/// The files of a library, or why it cannot be used.
type Opened = Result<Vec<(PathBuf, libloading::Library)>, String>;

/// One installation. Each library is opened when it is first needed.
pub(crate) struct Libraries {
    /// Empty if the system's loader finds them by name.
    pub(super) folder: PathBuf,
    opened: [OnceLock<Opened>; Library::ALL.len()],
    /// The packages of custom operators, each with why it does not load if it does not.
    custom: OnceLock<Vec<(PathBuf, Result<libloading::Library, String>)>>,
}

impl Libraries {
    /// Finds the installation, and opens its runtime.
    pub(super) fn find() -> Result<Self, LoadError> {
        let search = Search::of_machine();
        let folder = match search.runtime() {
            // Two copies of the runtime in one process would not share devices or streams.
            _ if is_in_process() => PathBuf::new(),
            Some(file) => file.parent().map(Path::to_owned).unwrap_or_default(),
            None if search.named_by.is_none() && is_known_to_the_system() => PathBuf::new(),
            None => return Err(LoadError::NotFound(search.folders)),
        };
        let opened = [const { OnceLock::new() }; Library::ALL.len()];
        let libraries = Self {
            folder,
            opened,
            custom: OnceLock::new(),
        };
        match libraries.open(Library::Runtime) {
            Ok(_) => Ok(libraries),
            Err(why) => Err(LoadError::Unusable(why.clone())),
        }
    }

    /// The address of a function, or why there is none.
    pub(crate) fn symbol(&self, library: Library, name: &str) -> Result<NonNull<c_void>, String> {
        let files = self.open(library).as_ref().map_err(String::clone)?;
        files
            .iter()
            .find_map(|(_, file)| address(file, name))
            .ok_or_else(|| {
                let paths: Vec<_> = files
                    .iter()
                    .map(|(path, _)| path.to_string_lossy())
                    .collect();
                format!("it is not in {}", paths.join(" or "))
            })
    }

    /// The address of a function in a package of custom operators, or else why each has none.
    pub(crate) fn custom_symbol(&self, name: &str) -> Result<NonNull<c_void>, String> {
        let packages = self.custom.get_or_init(|| {
            let listed = std::env::var_os("ASCEND_CUSTOM_OPP_PATH").unwrap_or_default();
            let folders =
                std::env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty());
            let paths = folders.map(|folder| folder.join("op_api/lib/libcust_opapi.so"));
            paths.map(|path| (path.clone(), open(&path))).collect()
        });
        let mut reasons = Vec::new();
        for (path, file) in packages {
            reasons.push(match file.as_ref().map(|file| address(file, name)) {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => format!("it is not in {}", path.display()),
                Err(why) => format!("{} cannot be loaded: {why}", path.display()),
            });
        }
        Err(match reasons.is_empty() {
            true => "ASCEND_CUSTOM_OPP_PATH names no package".into(),
            false => reasons.join("; "),
        })
    }

    pub(super) fn open(&self, library: Library) -> &Opened {
        self.opened[library as usize].get_or_init(|| {
            let by_name = self.folder.as_os_str().is_empty();
            for list in library.files() {
                let mut files = Vec::new();
                for path in list.iter().map(|name| self.folder.join(name)) {
                    match open(&path) {
                        Ok(file) => files.push((path, file)),
                        Err(_) if by_name || path.symlink_metadata().is_err() => {}
                        Err(why) => {
                            return Err(format!("{} cannot be loaded: {why}", path.display()));
                        }
                    }
                }
                if !files.is_empty() {
                    return Ok(files);
                }
            }
            Err(format!(
                "{} is missing",
                self.folder.join(library.files()[0][0]).display()
            ))
        })
    }
}

fn address(file: &libloading::Library, name: &str) -> Option<NonNull<c_void>> {
    // SAFETY: the symbol is only taken as an address.
    NonNull::new(*unsafe { file.get::<*mut c_void>(name) }.ok()?)
}

fn open(path: &Path) -> Result<libloading::Library, String> {
    // SAFETY: loading runs the library's initialisers. Whoever installs CANN, or points the
    // environment at it, trusts those.
    unsafe { libloading::Library::new(path) }.map_err(|error| {
        // The loader's own words are the error's source.
        std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
    })
}

/// Whether the system's loader finds a runtime by name, as after `ldconfig`.
pub(super) fn is_known_to_the_system() -> bool {
    // CANN's libraries do not expect to be unloaded.
    RUNTIME
        .iter()
        .any(|name| open(Path::new(name)).map(std::mem::forget).is_ok())
}

/// Whether some other code in the process has loaded a runtime already.
fn is_in_process() -> bool {
    #[cfg(target_os = "linux")]
    return RUNTIME.iter().any(|name| {
        // SAFETY: this loads nothing, and so runs nothing.
        unsafe {
            libloading::os::unix::Library::open(Some(*name), libc::RTLD_NOLOAD | libc::RTLD_LAZY)
        }
        .is_ok()
    });
    #[cfg(not(target_os = "linux"))]
    false
}
