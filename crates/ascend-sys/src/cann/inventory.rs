//! What an installation has of the calls and operators that the SDK uses.

use std::path::PathBuf;

use super::Library;
use crate::Api;
use crate::api::HOMES;

macro_rules! names {
    ($($(#[$doc:meta])* fn $name:ident $parameters:tt = $plan:ident;)*) => {
        const OPERATORS: &[&str] = &[$(stringify!($name)),*];
    };
}
crate::with_operators!(names);

/// A library that has loaded.
#[derive(Debug)]
pub struct Contents {
    /// Its files. One without a folder is where the system's loader found it.
    pub files: Vec<PathBuf>,
    /// The functions of the SDK's that they lack.
    pub lacks: Vec<&'static str>,
}

impl Api {
    /// Loads each of CANN's libraries in turn, and gives what it has, or why it cannot be used.
    /// The mock has none.
    pub fn inventory(&self) -> impl Iterator<Item = (Library, Result<Contents, String>)> {
        self.libraries.iter().flat_map(|libraries| {
            Library::ALL.into_iter().map(move |library| {
                let calls = HOMES.iter().filter(|home| home.1 == library);
                let operators = OPERATORS.iter().filter(|_| library == Library::Operators);
                let wanted = calls.map(|home| home.0).chain(operators.copied());
                let opened = libraries.open(library).as_ref().map_err(String::clone);
                let contents = opened.map(|files| Contents {
                    files: files.iter().map(|(path, _)| path.clone()).collect(),
                    lacks: wanted
                        .filter(|name| libraries.symbol(library, name).is_err())
                        .collect(),
                });
                (library, contents)
            })
        })
    }
}
