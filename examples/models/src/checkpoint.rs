//! A model's files: in a folder, or on the Hugging Face Hub.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use indicatif::{ProgressBar, ProgressStyle};
use serde::de::DeserializeOwned;

use crate::DEFAULT_MODEL;

/// The files of one model, as `transformers` saves them.
pub struct Checkpoint {
    name: String,
    /// `None` for a folder.
    hub: Option<HFRepositorySync<RepoTypeModel>>,
}

impl Checkpoint {
    /// The folder `name` if there is one, or else the Hub's model `owner/name`. Nothing is read yet.
    pub fn open(name: &str) -> Result<Self> {
        let mut hub = None;
        if !Path::new(name).is_dir() {
            ensure!(
                !Path::new(name).exists(),
                "{name:?} is a file; give the model's folder, which has its config.json"
            );
            let is_part =
                |part: &str| part.starts_with(char::is_alphanumeric) && !part.contains('/');
            let parts = name
                .split_once('/')
                .filter(|(owner, model)| is_part(owner) && is_part(model));
            let (owner, model) = parts.with_context(|| {
                format!(
                    "{name:?} is neither a folder nor a Hub name of the form owner/model, such as \
                     {DEFAULT_MODEL}"
                )
            })?;
            hub = Some(HFClientSync::new()?.model(owner, model));
        }
        Ok(Self {
            name: name.into(),
            hub,
        })
    }

    /// The path of `file`, if it is on this machine already.
    pub(crate) fn at_hand(&self, file: &str) -> Option<PathBuf> {
        match &self.hub {
            Some(hub) => hub
                .download_file()
                .filename(file)
                .local_files_only(true)
                .send()
                .ok(),
            None => Some(Path::new(&self.name).join(file))
                .filter(|path| path.symlink_metadata().is_ok()),
        }
    }

    /// The path of `file`, downloaded if need be, unless the model has no such file.
    pub(crate) fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let Some(hub) = &self.hub else {
            return Ok(self.at_hand(file));
        };
        let request = || hub.download_file().filename(file);
        // The cache also remembers which files the Hub does not have.
        let found = match request().local_files_only(true).send() {
            Err(HFError::LocalEntryNotFound { .. }) => {
                ensure!(
                    !is_offline(),
                    "{self} is no folder, and its {file} is not in the cache; unset HF_HUB_OFFLINE to \
                     download it"
                );
                request().progress(Download::new(file)).send()
            }
            cached => cached,
        };
        match found {
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            found => found.map(Some).with_context(|| {
                format!(
                    "{} is no folder, and its {file} cannot be downloaded from the Hub",
                    self.name
                )
            }),
        }
    }

    /// As [`find`](Self::find), for a file that the model must have.
    pub(crate) fn file(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?
            .with_context(|| format!("{self} has no {file}"))
    }
}

impl std::fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// As the Hub's Python client reads this variable. Its Rust client does not.
fn is_offline() -> bool {
    let value = std::env::var("HF_HUB_OFFLINE").unwrap_or_default();
    matches!(&*value.to_lowercase(), "1" | "on" | "yes" | "true")
}

/// Runs `read` on a file, and names the file in its error.
pub(crate) fn reading<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let checked = || {
        ensure!(path.metadata()?.is_file(), "it is not a file");
        read()
    };
    checked().with_context(|| format!("cannot use {}", path.display()))
}

/// Reads a text file, and gives what `parse` makes of it.
pub(crate) fn read_text<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    reading(path, || {
        parse(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))
    })
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    read_text(path, |text| {
        serde_json::from_str(text).context("its JSON is damaged")
    })
}

/// Shows one download on stderr: as a line, and on a terminal as a bar too.
struct Download {
    file: String,
    bar: ProgressBar,
}

impl Download {
    fn new(file: &str) -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        Self {
            file: file.into(),
            bar,
        }
    }
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else {
            return;
        };
        match event {
            DownloadEvent::Start { total_bytes, .. } => {
                let size = indicatif::HumanBytes(*total_bytes);
                // A closed stderr is no reason to stop.
                let _ = writeln!(std::io::stderr(), "downloading {} ({size})", self.file);
                self.bar.set_length(*total_bytes);
            }
            DownloadEvent::Progress { files } => files
                .iter()
                .for_each(|file| self.bar.set_position(file.bytes_completed)),
            DownloadEvent::AggregateProgress {
                bytes_completed, ..
            } => self.bar.set_position(*bytes_completed),
            DownloadEvent::Complete => self.bar.finish_and_clear(),
        }
    }
}
