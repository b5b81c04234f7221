//! From Ascend C to a binary: out of an embedded bundle, the cache, or a compiler.

mod archive;
mod bisheng;
mod bundle;
mod cache;
mod chips;

use std::fmt::Write;
use std::fs;

use ascend_core::Chip;
use ascend_core::aicore::KernelType;
use ascend_sys::{ACL_RT_BINARY_MAGIC_ELF_AICORE, Api, mock};

use archive::{Binary, key};
use bisheng::Bisheng;
pub use bundle::Bundle;
use cache::Cache;
use chips::Architecture;

use crate::driver::{Backend, RawBinary};
use crate::{Device, Error, Result};

/// Ascend C on its way to a compiler.
pub(super) struct Job<'a> {
    /// What errors call it.
    pub(super) name: &'a str,
    pub(super) source: &'a str,
    pub(super) kernel_type: KernelType,
    pub(super) is_for_ai_cpu: bool,
}

/// The type of the kernels in a user's Ascend C, for a compiler that has to be told.
pub(super) fn declared_type(source: &str) -> KernelType {
    let kernels = mock::kernels_in(source);
    kernels.into_values().next().unwrap_or(KernelType::AivOnly)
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
        kernel_type,
        is_for_ai_cpu,
    } = job;
    let failed = |log| Error::Compile {
        kernel: name.into(),
        log,
    };
    let (architecture, installed) = (architecture(name, chip)?, installation(backend.api));
    // `recipe` is all else that decides the result. Without it, nothing is cached.
    let cached = |magic, recipe: Option<String>, compile: &dyn Fn() -> Result<Vec<u8>>| {
        let entry = recipe.and_then(|recipe| Some((Cache::open()?, key(&[source, chip, &recipe]))));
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
        let options = [&arch, "-std=c++17", "--cce-auto-sync"];
        let recipe = installed.map(|installed| format!("{options:?} {installed}"));
        return cached(ACL_RT_BINARY_MAGIC_ELF_AICORE, recipe, &|| {
            backend.compile(name, source, &options)
        });
    }
    let magic = match is_for_ai_cpu {
        true => RawBinary::AI_CPU,
        false => architecture.magic(kernel_type),
    };
    if backend.api.is_mock() {
        return cached(magic, installed, &|| {
            mock::compile_for(architecture.chip, name, source).map_err(failed)
        });
    }
    if kernel_type.is_cooperative() && architecture.chip.is_split() {
        return Err(failed(format!(
            "a kernel whose cores wait for each other needs `aclrtc`, which marks its type in the \
             binary. Install CANN's toolkit 8.5 or later, or embed a `Bundle` that was made for {chip}"
        )));
    }
    let bisheng = Bisheng::find(backend.api, &architecture.core(kernel_type), is_for_ai_cpu).map_err(|why| {
        failed(format!("{why}. Install CANN's toolkit, or embed a `Bundle` that was made for {chip} from this very version of the kernel"))
    })?;
    let version = bisheng.version().map_err(failed)?;
    let recipe = format!("{:?} {version} {installed:?}", bisheng.options);
    cached(magic, Some(recipe), &|| {
        bisheng.compile(source).map_err(failed)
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
