//! From Ascend C to a binary: out of an embedded bundle, the cache, or a compiler.

mod archive;
mod bisheng;
mod bundle;
mod cache;
mod chips;
mod symbol;

use std::fmt::Write;
use std::fs;

use ascend_core::Chip;
use ascend_core::aicore::KernelType;
use ascend_sys::{ACL_RT_BINARY_MAGIC_ELF_AICORE, Api, mock};

use archive::{Binary, key};
use bisheng::Bisheng;
pub use bisheng::find_bisheng;
pub use bundle::Bundle;
use cache::Cache;
pub use cache::cache_folder;
use chips::Architecture;
pub(super) use symbol::symbol;

use crate::driver::{Backend, RawBinary};
use crate::{Device, Error, Result};

/// Ascend C on its way to a compiler.
pub(super) struct Job<'a> {
    /// What errors call it.
    pub(super) name: &'a str,
    pub(super) source: &'a str,
    /// The name and the text of each that is not CANN's.
    pub(super) headers: &'a [(String, String)],
    pub(super) auto_sync: bool,
    pub(super) kernel_type: KernelType,
    pub(super) is_for_ai_cpu: bool,
}

/// The chip whose kernels run on the one that CANN calls `chip`.
pub(super) fn family(kernel: &str, chip: &str) -> Result<&'static Chip> {
    Ok(architecture(kernel, chip)?.chip)
}

impl Device {
    /// The model that stands for its chip's family, with what that has and lacks. `None` for a chip
    /// that this crate does not know.
    pub fn chip(&self) -> Option<&'static Chip> {
        Architecture::of(&self.0.soc_name)
            .ok()
            .map(|found| found.chip)
    }
}

fn architecture(kernel: &str, chip: &str) -> Result<Architecture> {
    Architecture::of(chip).map_err(|log| Error::Compile {
        kernel: kernel.into(),
        log,
    })
}

/// Compiles the source for the device, unless that has been done, and loads it.
///
/// # Safety
///
/// The source is trusted, and the result is dropped only once its launches have ended.
pub(super) unsafe fn load(device: &Device, job: &Job<'_>) -> Result<RawBinary> {
    let (context, chip) = (&device.0.context, &device.0.soc_name);
    let Binary { magic, bytes } = match bundle::find(chip, job.source) {
        Some(binary) if !device.is_mock() => binary,
        _ => build(context.backend, chip, job)?,
    };
    // SAFETY: a compiler made the bytes of this source, and the caller answers for the rest.
    unsafe { RawBinary::load(context, magic, bytes) }
}

fn build(backend: Backend, chip: &str, job: &Job<'_>) -> Result<Binary> {
    let &Job {
        name,
        source,
        headers,
        auto_sync,
        kernel_type,
        is_for_ai_cpu,
    } = job;
    let failed = |log| Error::Compile {
        kernel: name.into(),
        log,
    };
    let (architecture, installed) = (architecture(name, chip)?, installation(backend.api));
    let sync = if auto_sync {
        "--cce-auto-sync"
    } else {
        "--cce-auto-sync=off"
    };
    let texts = Vec::from_iter(
        headers
            .iter()
            .flat_map(|(name, text)| [name.as_str(), text]),
    );
    // `recipe` is all else that decides the result. Without it, nothing is cached.
    let cached = |magic, recipe: Option<String>, compile: &dyn Fn() -> Result<Vec<u8>>| {
        let entry = recipe.and_then(|recipe| {
            Some((
                Cache::open()?,
                key(&[&[source, chip, sync, &recipe], &texts[..]].concat()),
            ))
        });
        if let Some(binary) = entry.as_ref().and_then(|(cache, key)| cache.get(key)) {
            return Ok(binary);
        }
        let binary = Binary {
            magic,
            bytes: compile()?,
        };
        // A cache that cannot be written costs only speed.
        let _ = entry.map(|(cache, key)| cache.put(&key, &binary));
        Ok(binary)
    };
    let has_rtc = backend.api.why_missing("aclrtcCompileProg").is_none();
    if has_rtc && architecture.chip.is_split() && !is_for_ai_cpu {
        let arch = format!("--npu-arch=dav-{}", architecture.chip.arch);
        let options = [&arch, "-std=c++17", sync];
        let recipe = installed.map(|installed| format!("{options:?} {installed}"));
        return cached(ACL_RT_BINARY_MAGIC_ELF_AICORE, recipe, &|| {
            backend.compile(name, source, headers, &options)
        });
    }
    let magic = match is_for_ai_cpu {
        true => RawBinary::AI_CPU,
        false => architecture.magic(kernel_type),
    };
    if backend.api.is_mock() {
        return cached(magic, installed, &|| {
            mock::Unit {
                name,
                source,
                headers,
                auto_sync,
            }
            .compile(architecture.chip)
            .map_err(failed)
        });
    }
    if kernel_type.is_cooperative() && architecture.chip.is_split() {
        return Err(failed(format!(
            "a kernel whose cores wait for each other needs `aclrtc`, which marks its type in the \
             binary. Install CANN's toolkit 8.5 or later, or embed a `Bundle` that was made for {chip}"
        )));
    }
    let bisheng = Bisheng::find(backend.api, &architecture.core(kernel_type), sync, is_for_ai_cpu).map_err(|why| {
        failed(format!("{why}. Install CANN's toolkit, or embed a `Bundle` that was made for {chip} from this very version of the kernel"))
    })?;
    let version = bisheng.version().map_err(failed)?;
    let recipe = format!("{:?} {version} {installed:?}", bisheng.options);
    cached(magic, Some(recipe), &|| {
        bisheng.compile(source, headers).map_err(failed)
    })
}

/// What changes when the compiler or its headers do. `aclrtc` has no call that gives its version.
fn installation(api: &Api) -> Option<String> {
    if api.is_mock() {
        return Some(mock::compiler_version().into());
    }
    let (home, mut text) = (api.home()?, String::new());
    for file in [
        "lib64/libacl_rtc.so",
        "tools/bisheng_compiler/lib/libasrtc.so",
        "compiler/version.info",
    ] {
        if let Ok(path) = home.join(file).canonicalize() {
            let facts = fs::metadata(&path).ok()?;
            writeln!(
                text,
                "{path:?} {} {:?}",
                facts.len(),
                facts.modified().ok()?
            )
            .ok()?;
        }
    }
    (!text.is_empty()).then_some(text)
}
