//! The text that a compiler gets for one kernel of a source.

use std::collections::BTreeMap;
use std::fmt::Write;

use ascend_core::aicore::KernelType;
use ascend_sys::mock::{EntryPoint, Token, bare_name, kernels_in, tokens};

use super::Source;
use super::files::Files;
use super::items::Role;
use super::macros::Macros;
use super::parts::{self, Parts};
use super::reach::Reach;
use super::signature::{self, Form};
use crate::kernel::compile::Job;

pub(in crate::kernel) struct Unit {
    entry: String,
    forms: Vec<Form>,
    text: String,
    headers: Vec<(String, String)>,
    auto_sync: bool,
    /// As far as it shows before preprocessing.
    kernel: Option<EntryPoint>,
    /// What the kernel names, and is the host's.
    blanked: Vec<String>,
}

impl Unit {
    /// For the kernel `entry`, which is declared to take `forms`.
    pub(in crate::kernel) fn new(
        files: &Files,
        entry: &str,
        forms: Vec<Form>,
    ) -> Result<Self, String> {
        let source = &files.source;
        check_name("a kernel's name", entry)?;
        let mut all = Vec::from_iter(files.files.iter().map(|file| tokens(&file.text)));
        let tiling_data = source
            .tiling_data
            .clone()
            .or_else(|| registered(&all, source.tiling_key));
        let defines = defines(source, tiling_data.as_deref())?;
        all.push(tokens(&defines));
        let macros = Macros::of(&all);
        let roots = tokens(entry);
        let reach = Reach::new(files, &all, &macros, roots.iter().map(|token| token.text))?;

        let name = bare_name(entry);
        let mut headers = Parts::new(files, &all, &macros, &reach).headers();
        let kept = String::from_iter(headers.iter().map(|header| header.1.as_str()));
        let mut kernels = kernels_in(&kept, source.tiling_key);
        let kernel = kernels.remove(name);
        let mut in_macros = all.iter().flatten().filter(|token| token.in_directive);
        if kernel.is_none() && !in_macros.any(|token| token.text == "__global__") {
            let each = files
                .files
                .iter()
                .flat_map(|file| kernels_in(&file.text, None));
            let names = Vec::from_iter(BTreeMap::from_iter(each).into_keys());
            return Err(format!(
                "{} has no kernel {name:?}; its kernels are {names:?}",
                source.name()
            ));
        }
        if kernel.as_ref().is_some_and(|kernel| kernel.is_template) && !entry.contains('<') {
            return Err(format!(
                "it is a template; give its arguments, as in \"{entry}<float, 256>\""
            ));
        }
        // Those that a macro makes are alike, but for their names.
        let kernel = kernel.or_else(|| {
            Some(EntryPoint {
                declared: None,
                ..kernels.pop_first()?.1
            })
        });

        let mut text = format!("#include \"ascend_signature.h\"\n{defines}");
        headers.push((
            "ascend_signature.h".into(),
            include_str!("signature.h").into(),
        ));
        let says = |part: &str| reach.words.iter().any(|word| word.contains(part));
        if ["_TILING_", "TILING_KEY_", "GetUserWorkspace"]
            .into_iter()
            .any(says)
        {
            text += "#include \"ascend_tiling.h\"\n";
            headers.push(("ascend_tiling.h".into(), include_str!("tiling.h").into()));
        }
        for &file in files.forced.iter().chain(&[0]) {
            let _ = writeln!(text, "#include \"{}\"", Parts::name(file));
        }
        text += &format!("#define ASCEND_ENTRY {entry}\n{}", signature::check(&forms));
        if entry.contains('<') {
            text += "auto* ascend_instance = &ASCEND_ENTRY;\n";
        }
        let host = reach
            .items
            .iter()
            .filter(|(_, item)| item.role == Role::Host);
        let blanked = host
            .flat_map(|(_, item)| &item.names)
            .filter(|name| reach.words.contains(*name));
        Ok(Self {
            blanked: blanked.map(|name| name.to_string()).collect(),
            entry: entry.into(),
            auto_sync: source.auto_sync,
            forms,
            text,
            headers,
            kernel,
        })
    }

    pub(in crate::kernel) fn job(&self) -> Job<'_> {
        Job {
            name: &self.entry,
            source: &self.text,
            headers: &self.headers,
            auto_sync: self.auto_sync,
            kernel_type: self
                .kernel
                .as_ref()
                .map_or(KernelType::AivOnly, |it| it.kernel_type),
            is_for_ai_cpu: false,
        }
    }

    /// The type that the source gives the kernel, if that is certain.
    pub(in crate::kernel) fn declared(&self) -> Option<KernelType> {
        self.kernel.as_ref()?.declared
    }

    /// Says what a compiler's log means, where that is our doing.
    pub(in crate::kernel) fn explain(&self, log: String) -> String {
        let names = self
            .kernel
            .as_ref()
            .map_or(&[][..], |kernel| &kernel.parameters);
        if let Some(mismatch) = signature::mismatch(&log, &self.forms, names) {
            return mismatch;
        }
        let log = parts::gather_absent(&log);
        let is_missed = |name: &&String| {
            let mut lines = log
                .lines()
                .filter(|line| line.contains("declared") || line.contains("not a member"));
            lines.any(|line| line.split(['\'', '‘', '’']).any(|part| part == *name))
        };
        match self.blanked.iter().find(is_missed) {
            Some(name) => format!(
                "`{name}` is host code, which a kernel cannot use; mark a function `__aicore__`, and a \
                 value `constexpr`\n{log}"
            ),
            None => log,
        }
    }
}

/// Refuses all but a C++ name, with any namespaces and template arguments.
fn check_name(what: &str, name: &str) -> Result<(), String> {
    let (path, arguments) = name.split_once('<').unwrap_or((name, ">"));
    let is_word = |part: &str| matches!(&tokens(part)[..], [only] if only.is_word() && only.text == part.trim());
    let is_inert = is_one_line(name) && !arguments.contains([';', '{', '}', '#', '"']);
    match is_inert && path.split("::").all(is_word) && arguments.trim_end().ends_with('>') {
        true => Ok(()),
        false => Err(format!(
            "{name:?} is not {what}; write one such as \"add\" or \"ops::add<half, 256>\""
        )),
    }
}

/// Whether the line after this text is safe from it.
fn is_one_line(text: &str) -> bool {
    let joined = format!("{text}\nnext");
    let next = tokens(&joined)
        .pop()
        .filter(|last| last.text == "next" && last.starts_line);
    next.is_some() && !text.contains(|c: char| c.is_control() && c != '\t')
}

/// The options of a source, as lines of it.
fn defines(source: &Source, tiling_data: Option<&str>) -> Result<String, String> {
    let mut text = String::from("#define ASCENDC_TPL_KERNEL\n");
    for (name, value) in &source.defines {
        if !matches!(&tokens(name)[..], [only] if only.is_word() && only.text == name) {
            return Err(format!(
                "{name:?} is not a macro's name; give the name and the value apart"
            ));
        }
        if !is_one_line(value) {
            return Err(format!(
                "the value of {name}, {value:?}, does not end with its line"
            ));
        }
        let _ = writeln!(text, "#define {name} {value}");
    }
    if let Some(key) = source.tiling_key {
        let _ = writeln!(text, "#define TILING_KEY_VAR {key}UL");
    }
    if let Some(name) = tiling_data {
        check_name("a struct's name", name)?;
        let _ = writeln!(text, "#define ASCEND_TILING_DATA {name}");
    }
    let has_key =
        source.tiling_key.is_some() || source.defines.iter().any(|it| it.0 == "TILING_KEY_VAR");
    Ok(text
        + if has_key {
            ""
        } else {
            "#define ASCEND_NO_TILING_KEY\n"
        })
}

/// The struct that an operator's host side registers for this key, or else for all keys. What the
/// kernel itself registers goes first, and is the preprocessor's to find.
fn registered(files: &[Vec<Token<'_>>], key: Option<u64>) -> Option<String> {
    let mut found = Vec::new();
    for five in files.iter().flat_map(|file| file.windows(5)) {
        match five[0].text {
            "REGISTER_TILING_DEFAULT" => return None,
            "REGISTER_TILING_DATA_CLASS" => {
                let own = five[2]
                    .text
                    .rsplit_once('_')
                    .and_then(|(_, own)| own.parse().ok());
                // A struct that is part of another is registered under its own name, and `Op`.
                let is_part = five[2].text.strip_suffix("Op") == Some(five[4].text);
                found.extend((!is_part).then_some((own, five[4].text)));
            }
            _ => {}
        }
    }
    let only = |key| {
        let mut names = found.iter().filter(|it| it.0 == key).map(|it| it.1);
        names
            .next()
            .filter(|first| names.all(|name| name == *first))
    };
    only(key).or_else(|| only(None)).map(String::from)
}
