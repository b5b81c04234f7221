//! Compiled kernels on disk, one to a file.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use super::archive::{self, Binary, Key};

const MAX_BYTES: u64 = 256 << 20;
/// Ends the name of each file of ours, a half-written one too. No other file is ever removed.
const SUFFIX: &str = ".ascend-kernel";

pub(super) struct Cache(PathBuf);

/// Makes the cache's folder.
///
/// # Errors
///
/// Why there is none that only this user can write.
pub fn cache_folder() -> Result<PathBuf, String> {
    let folder = match std::env::var_os("ASCEND_KERNEL_CACHE") {
        Some(folder) if !folder.is_empty() => folder.into(),
        _ => dirs::cache_dir()
            .ok_or("the user has no cache folder")?
            .join("ascend-rs/kernels"),
    };
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let made = builder.recursive(true).create(&folder);
    match made.and_then(|()| fs::metadata(&folder)) {
        Ok(facts) if is_private(&facts) => Ok(folder),
        Ok(_) => Err(format!(
            "another user owns or can write {}",
            folder.display()
        )),
        Err(error) => Err(format!("{} cannot be made: {error}", folder.display())),
    }
}

impl Cache {
    pub(super) fn open() -> Option<Self> {
        cache_folder().ok().map(Self)
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.0
            .join(key.map(|byte| format!("{byte:02x}")).concat() + SUFFIX)
    }

    pub(super) fn get(&self, key: &Key) -> Option<Binary> {
        let (mut file, mut bytes) = (File::open(self.path(key)).ok()?, Vec::new());
        // The open file is checked too, since the folder could have been swapped for another.
        file.metadata()
            .ok()
            .filter(|facts| is_private(facts) && facts.len() <= MAX_BYTES)?;
        file.read_to_end(&mut bytes).ok()?;
        // The time only decides which entries go first.
        let _ = file.set_modified(SystemTime::now());
        archive::read(&bytes).ok()?.remove(key)
    }

    pub(super) fn put(&self, key: &Key, binary: &Binary) -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .suffix(SUFFIX)
            .tempfile_in(&self.0)?;
        file.write_all(&archive::write([(key, binary)]))?;
        file.persist(self.path(key))?;
        self.trim()
    }

    /// Keeps the entries that were used last.
    fn trim(&self) -> io::Result<()> {
        let ours = fs::read_dir(&self.0)?.flatten().filter_map(|entry| {
            entry.file_name().to_str()?.strip_suffix(SUFFIX)?;
            let facts = entry.metadata().ok()?;
            Some((Reverse(facts.modified().ok()?), facts.len(), entry.path()))
        });
        let (mut files, mut total) = (Vec::from_iter(ours), 0);
        files.sort();
        for (_, len, path) in files {
            total += len;
            if total > MAX_BYTES {
                // Another process may have been first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(unix)]
fn is_private(facts: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: it takes no argument, and cannot fail.
    facts.uid() == unsafe { libc::geteuid() } && facts.mode() & 0o022 == 0
}

/// There is no telling, so nothing is cached.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    false
}
