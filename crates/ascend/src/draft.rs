//! Writing a file so that a failure leaves what was there before.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tempfile::TempPath;

/// A whole file on disk, beside the place that it is meant for. Dropping it removes it.
pub(crate) struct Draft(TempPath);

impl Draft {
    pub(crate) fn write<E: From<io::Error>>(
        path: &Path,
        contents: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<Self, E> {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a file").into());
        }
        // Made as any new file is, and not for its owner alone.
        let create = |path: &Path| File::create_new(path);
        let folder = path.parent().unwrap_or(path);
        let (file, draft) = tempfile::Builder::new()
            .make_in(folder, create)?
            .into_parts();
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        let mut out = BufWriter::new(&file);
        contents(&mut out)?;
        out.flush()?;
        file.sync_all()?;
        Ok(Self(draft))
    }

    pub(crate) fn publish(self, path: &Path) -> io::Result<()> {
        self.0.persist(path).map_err(|failure| failure.error)
    }
}
