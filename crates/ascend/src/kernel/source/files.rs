//! A source, with every header of the user's that it may include.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ascend_sys::mock::{Token, tokens};

use super::Source;

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 64 << 20;

/// The source comes first, and then the headers that it is forced to include.
pub(in crate::kernel) struct Files {
    pub(super) source: Source,
    pub(super) files: Vec<File>,
    /// Those headers, in order.
    pub(super) forced: Vec<usize>,
}

pub(super) struct File {
    /// As the user wrote it, which is what faults show.
    pub(super) path: PathBuf,
    /// Its lines end in `\n`.
    pub(super) text: String,
    pub(super) includes: Vec<Include>,
}

/// The name of a header, with its quotes or angle brackets.
pub(super) struct Include {
    pub(super) span: Range<usize>,
    /// The file, if it is the user's. Else it is CANN's, the host's, or absent.
    pub(super) file: Option<usize>,
    /// Whether `__has_include` merely asks for it.
    pub(super) is_question: bool,
}

#[derive(Default)]
struct Reader {
    files: Vec<File>,
    known: HashMap<PathBuf, usize>,
    bytes: u64,
}

impl Files {
    /// Follows each `#include`, whatever the `#if` around it.
    pub(in crate::kernel) fn read(source: &Source) -> Result<Self, String> {
        let mut reader = Reader::default();
        match &source.text {
            Some(text) => reader.add(&source.path, text)?,
            None => reader.open(&source.path)?,
        };
        if let Some(folder) = source.folders.iter().find(|folder| !folder.is_dir()) {
            return Err(format!("the include path {folder:?} is not a folder"));
        }
        // Each compiler has CANN's headers, or its own in their place.
        let is_own = |folder: &&PathBuf| !folder.join("kernel_operator.h").exists();
        let folders = Vec::from_iter(source.folders.iter().filter(is_own).map(PathBuf::as_path));
        let find = |first: Option<&Path>, name: &Path| {
            let mut places = first.iter().chain(&folders).map(|folder| folder.join(name));
            places.find(|path| path.is_file())
        };
        let forced = source.forced.iter().map(|header| {
            reader.open(&find(Some(Path::new("")), header).unwrap_or_else(|| header.clone()))
        });
        let forced = forced.collect::<Result<_, _>>()?;
        let mut at = 0;
        while let Some(file) = reader.files.get(at) {
            let is_on_disk = at > 0 || source.text.is_none();
            let beside = file.path.parent().filter(|_| is_on_disk);
            let named = includes(file)?.into_iter().map(|include| {
                let Range { start, end } = include.span;
                let is_quoted = file.text[start..].starts_with('"');
                let name = file.text[start + 1..end - 1].replace('\\', "/");
                (include, find(beside.filter(|_| is_quoted), name.as_ref()))
            });
            for (include, path) in Vec::from_iter(named) {
                let file = path.map(|path| reader.open(&path)).transpose()?;
                reader.files[at].includes.push(Include { file, ..include });
            }
            at += 1;
        }
        Ok(Self {
            source: source.clone(),
            files: reader.files,
            forced,
        })
    }
}

impl Source {
    /// What errors call it.
    pub(in crate::kernel) fn name(&self) -> String {
        self.path.display().to_string()
    }
}

impl Reader {
    fn open(&mut self, path: &Path) -> Result<usize, String> {
        let failed = |error| format!("cannot read {path:?}: {error}");
        let real = path.canonicalize().map_err(failed)?;
        if let Some(&at) = self.known.get(&real) {
            return Ok(at);
        }
        let mut bytes = Vec::new();
        let file = fs::File::open(path).map_err(failed)?;
        file.take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(failed)?;
        self.known.insert(real, self.files.len());
        self.add(path, &String::from_utf8_lossy(&bytes))
    }

    fn add(&mut self, path: &Path, text: &str) -> Result<usize, String> {
        self.bytes += text.len() as u64;
        if self.bytes > MAX_BYTES || self.files.len() == MAX_FILES {
            return Err(format!(
                "with {path:?}, the source passes the limit of {MAX_FILES} files or {} MiB; leave out \
                 the include paths that only its host code needs",
                MAX_BYTES >> 20
            ));
        }
        if text.contains('\0') {
            return Err(format!(
                "{path:?} has zero bytes, as UTF-16 or a binary has; save the source as UTF-8"
            ));
        }
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        self.files.push(File {
            path: path.into(),
            text,
            includes: Vec::new(),
        });
        Ok(self.files.len() - 1)
    }
}

/// Each line that starts with `#`.
pub(super) fn directives<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    let lines = tokens.chunk_by(|_, next| !next.starts_line);
    lines.filter(|line| line[0].in_directive && line.len() > 1)
}

fn includes(file: &File) -> Result<Vec<Include>, String> {
    let header = |rest: &[Token<'_>], is_question| {
        let first = rest.first()?;
        let last = match first.text {
            "<" => rest.iter().find(|token| token.text == ">")?,
            text if text.len() > 2 && text.starts_with('"') && text.ends_with('"') => first,
            _ => return None,
        };
        Some(Include {
            span: first.at..last.end(),
            file: None,
            is_question,
        })
    };
    let mut found = Vec::new();
    for line in directives(&tokens(&file.text)) {
        if line[1].text == "include" {
            found.push(header(&line[2..], false).ok_or_else(|| {
                let (path, number) = (file.path.display(), file.text[..line[0].end()].lines().count());
                format!("{path}:{number}: an `#include` of a macro is not supported; write the header's name")
            })?);
        } else if let "if" | "elif" = line[1].text {
            let questions = (0..line.len()).filter(|&at| line[at].text == "__has_include");
            found.extend(questions.filter_map(|at| header(line.get(at + 2..)?, true)));
        }
    }
    Ok(found)
}
