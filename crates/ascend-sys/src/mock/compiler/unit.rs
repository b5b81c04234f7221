//! One run of the mock's compiler: the scan for kernels, and a build for each type of core.

use std::collections::BTreeMap;
use std::error::Error as StdError;
use std::fs;
use std::path::{Component, Path};
use std::process::{Command, Output};

use ascend_core::Chip;
use ascend_core::aicore::{CoreType, KernelType};
use tempfile::TempDir;

use super::arrays::ubuf_arrays;
use super::host::{self, HEADERS};
use super::{ENTRY_PREFIX, EntryPoint, TYPE_PREFIX, kernels_in, unsupported};

type Result<T> = std::result::Result<T, Box<dyn StdError>>;

/// Ends a binary of two halves. Before it come the vector cores', the cube cores', and the first's length.
pub(crate) const HALVES: &[u8; 8] = b"AIV+AIC.";
/// What makes a source differ from one type of core to the other, as it is compiled.
const CORE_MACROS: [&str; 2] = ["__DAV_", "g_coreType"];
/// People's code puns types, and leaves narrowing to the compiler. `undefined.h` serves the sanitizer.
pub(super) const EVERYDAY_FLAGS: [&str; 4] = [
    "-fno-strict-aliasing",
    "-fwrapv",
    "-Wno-narrowing",
    "-fsanitize=integer-divide-by-zero,return",
];

/// Ascend C for the mock's compiler.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    /// What its file is called.
    pub name: &'a str,
    /// If it defines `ASCEND_ENTRY` as one kernel, with any template arguments, only that is built.
    pub source: &'a str,
    /// The name and the text of each header that lies beside it.
    pub headers: &'a [(String, String)],
    /// Whether the compiler adds barriers, as with `--cce-auto-sync`.
    pub auto_sync: bool,
}

impl Unit<'_> {
    /// Compiles it into a binary for the mock, or gives all that the compiler said. The names that
    /// `chip` lacks are refused.
    pub fn compile(self, chip: &Chip) -> std::result::Result<Vec<u8>, String> {
        let binary = Build::new(self, chip).and_then(|build| build.binary());
        binary.map_err(|problem| problem.to_string())
    }

    fn defined(&self, name: &str) -> Option<&str> {
        let mut lines = self.source.lines();
        lines.find_map(|line| Some(line.strip_prefix("#define ")?.strip_prefix(name)?.trim()))
    }
}

/// The name of a kernel, without its namespaces and template arguments.
pub fn bare_name(entry: &str) -> &str {
    let path = entry.split('<').next().unwrap_or(entry);
    path.rsplit("::").next().unwrap_or(path).trim()
}

/// Blanks what `__aicore__` stands for, which some sources spell out, and no macro can remove.
fn unmarked(text: &str) -> String {
    let marks = ["[aicore]", "[host,aicore]", "[host, aicore]"].into_iter();
    marks.fold(text.into(), |text, mark| {
        text.replace(mark, &" ".repeat(mark.len()))
    })
}

struct Build<'a> {
    unit: Unit<'a>,
    chip: &'a Chip,
    folder: TempDir,
    file: String,
}

impl<'a> Build<'a> {
    fn new(unit: Unit<'a>, chip: &'a Chip) -> Result<Self> {
        let name = unit.name.trim_end_matches(".asc");
        let file = format!(
            "{:.64}.cpp",
            name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        );
        let build = Self {
            unit,
            chip,
            folder: tempfile::tempdir()?,
            file,
        };
        for (name, text) in unit.headers {
            if !Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
            {
                return Err(format!("the header {name:?} would lie outside the program").into());
            }
            build.write(name, &ubuf_arrays(&unmarked(text)))?;
        }
        for (name, text) in HEADERS {
            build.write(&format!("mock/{name}"), text)?;
        }
        let of_chip = format!("#pragma GCC poison {}\n", chip.lacks.join(" "));
        build.write("mock/ascend_chip.h", &of_chip)?;
        build.write("mock/ascend_lists.h", &host::lists())?;
        Ok(build)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.path().join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, text)?)
    }

    fn run(&self, core: Option<CoreType>, arguments: &[&str]) -> Result<Output> {
        let compiler = host::compiler();
        let mut command = Command::new(&compiler);
        command.current_dir(&self.folder).args(host::FLAGS);
        command.arg(format!("-D__NPU_ARCH__={}", self.chip.arch));
        command.args((!self.unit.auto_sync).then_some("-DASCEND_MOCK_MANUAL_SYNC"));
        command.args(core.map(|core| format!("-DASCEND_MOCK_CORE={}", core as u8)));
        let missing = |error| {
            format!("cannot run {compiler:?}: {error}; install a C++ compiler, or name one in CXX")
        };
        Ok(command.args(arguments).output().map_err(missing)?)
    }

    fn binary(&self) -> Result<Vec<u8>> {
        let Unit {
            source, headers, ..
        } = self.unit;
        if self.unit.defined("ASCEND_GENERATED").is_some() {
            return self.library(&kernels_in(source, None), None, &[]);
        }
        let mut texts = headers
            .iter()
            .map(|header| header.1.as_str())
            .chain([source]);
        let differs = self.chip.is_split()
            && texts.any(|text| CORE_MACROS.iter().any(|it| text.contains(it)));
        let mut kernels = self.scan(differs)?;
        let mut options = Vec::from(EVERYDAY_FLAGS.map(String::from));
        if let Some(name) = self.unit.defined("ASCEND_ENTRY ").map(bare_name) {
            let Some(kernel) = kernels.remove(name) else {
                // The compiler's own complaint, as of a missing header, says more.
                self.library(
                    &BTreeMap::new(),
                    None,
                    &["-include".into(), "kernel_operator.h".into()],
                )?;
                return Err(format!("`{name}` is not `__global__`").into());
            };
            let names =
                String::from_iter(kernel.parameters.iter().map(|name| format!("\"{name}\",")));
            options.push(format!("-DASCEND_MOCK_PARAMETERS={names}"));
            options.extend(["-include".into(), "kernel_operator.h".into()]);
            kernels = [(name.to_owned(), kernel)].into();
        } else {
            kernels.retain(|_, kernel| !kernel.is_template);
        }
        let has =
            |count: fn(KernelType) -> usize| kernels.values().any(|it| count(it.kernel_type) > 0);
        let library = |core| self.library(&kernels, core, &options);
        match (has(|it| it.cores().0), has(|it| it.cores().1)) {
            _ if !differs => library(None),
            (true, true) => {
                let (vector, cube) = (
                    library(Some(CoreType::Vector))?,
                    library(Some(CoreType::Cube))?,
                );
                Ok([
                    &vector[..],
                    &cube,
                    &(vector.len() as u64).to_le_bytes(),
                    HALVES,
                ]
                .concat())
            }
            (true, false) => library(Some(CoreType::Cube)),
            (false, _) => library(Some(CoreType::Vector)),
        }
    }

    /// The kernels that are left after preprocessing. What goes wrong here does so again in the build.
    fn scan(&self, differs: bool) -> Result<BTreeMap<String, EntryPoint>> {
        const OPTIONS: [&str; 6] = [
            "-E",
            "-P",
            "-Iscan",
            "-DASCEND_MOCK_SCAN",
            "-include",
            "mock/keywords.h",
        ];
        for (name, _) in HEADERS {
            self.write(&format!("scan/{name}"), "")?;
        }
        self.write(&self.file, self.unit.source)?;
        let cores: &[_] = match differs {
            true => &[Some(CoreType::Vector), Some(CoreType::Cube)],
            false => &[None],
        };
        let mut text = String::new();
        for &core in cores {
            text += &String::from_utf8_lossy(
                &self
                    .run(core, &[&OPTIONS[..], &[&self.file]].concat())?
                    .stdout,
            );
        }
        let key = self.unit.defined("TILING_KEY_VAR ");
        Ok(kernels_in(
            &text,
            key.and_then(|key| key.trim_end_matches("UL").parse().ok()),
        ))
    }

    fn library(
        &self,
        kernels: &BTreeMap<String, EntryPoint>,
        core: Option<CoreType>,
        options: &[String],
    ) -> Result<Vec<u8>> {
        let export = |(name, kernel): (&String, &EntryPoint)| {
            export(
                name,
                self.unit.defined("ASCEND_ENTRY ").unwrap_or(name),
                kernel.kernel_type,
            )
        };
        let exports = String::from_iter(kernels.iter().map(export));
        self.write(&self.file, &(ubuf_arrays(self.unit.source) + &exports))?;
        let mut compile = vec!["-Imock", "-c", &self.file, "-o", "kernel.o"];
        compile.extend(options.iter().map(String::as_str));
        // Linking by itself leaves the sanitizer's library out.
        let link = ["-shared", "-s", "kernel.o", "-o", "kernel.so"];
        for arguments in [&compile[..], &link] {
            let output = self.run(core, arguments)?;
            if !output.status.success() {
                return Err(
                    unsupported::explain(String::from_utf8_lossy(&output.stderr).into()).into(),
                );
            }
        }
        Ok(fs::read(self.folder.path().join("kernel.so"))?)
    }
}

pub(super) fn export(name: &str, entry: &str, kernel_type: KernelType) -> String {
    let number = kernel_type as u8;
    format!(
        "\nextern \"C\" __attribute__((visibility(\"default\"))) void {ENTRY_PREFIX}{name}(const ascend_mock::Block* ascend_block)\n\
         {{ ascend_mock::Enter(&{entry}, ascend_block); }}\n\
         extern \"C\" __attribute__((visibility(\"default\"))) const uint8_t {TYPE_PREFIX}{name} = {number};\n"
    )
}
