//! From Ascend C to a binary: out of an embedded bundle, the cache, or a compiler.

mod archive;
mod bisheng;
mod bundle;
mod cache;
mod chips;

use std::fmt::Write;
use std::fs;

use ascend_sys::{ACL_RT_BINARY_MAGIC_ELF_AICORE, Api, mock};

use archive::{Binary, key};
use bisheng::Bisheng;
pub use bundle::Bundle;
use cache::Cache;
use chips::Architecture;

use crate::driver::{Backend, RawBinary};
use crate::{Device, Error, Result};

/// Compiles `source` for the device, unless that has been done, and loads it.
///
/// # Safety
///
/// The source is trusted, and the result is dropped only once its launches have ended.
pub(super) unsafe fn load(device: &Device, name: &str, source: &str) -> Result<RawBinary> {
    let (context, chip) = (&device.0.context, &device.0.soc_name);
    let Binary { magic, bytes } = match bundle::find(chip, source) {
        Some(binary) if !device.is_mock() => binary,
        _ => build(context.backend, chip, name, source)?,
    };
    // SAFETY: a compiler made the bytes of this source, and the caller answers for the rest.
    unsafe { RawBinary::load(context, magic, bytes) }
}

fn build(backend: Backend, chip: &str, name: &str, source: &str) -> Result<Binary> {
    let failed = |log| Error::Compile {
        kernel: name.into(),
        log,
    };
    let architecture = Architecture::of(chip).map_err(failed)?;
    let cached = |options: &str, version: &str, compile: &dyn Fn() -> Result<Binary>| {
        let (key, cache) = (key(&[source, chip, options, version]), Cache::open());
        if let Some(binary) = cache.as_ref().and_then(|cache| cache.get(&key)) {
            return Ok(binary);
        }
        let binary = compile()?;
        // A cache that cannot be written costs only speed.
        let _ = cache.map(|cache| cache.put(&key, &binary));
        Ok(binary)
    };
    let has_rtc = backend.api.why_missing("aclrtcCompileProg").is_none();
    if let (Some(option), true) = (architecture.rtc_option, has_rtc) {
        let options = [option, "-std=c++17", "--cce-auto-sync"];
        let compile = || {
            Ok(Binary {
                magic: ACL_RT_BINARY_MAGIC_ELF_AICORE,
                bytes: backend.compile(name, source, &options)?,
            })
        };
        return match installation(backend.api) {
            Some(version) => cached(&options.join(" "), &version, &compile),
            None => compile(),
        };
    }
    let bisheng = Bisheng::find(backend.api, architecture).map_err(|why| {
        failed(format!("{why}. Install CANN's toolkit, or embed a `Bundle` that was made for {chip} from this very version of the kernel"))
    })?;
    let version =
        bisheng.version().map_err(failed)? + &installation(backend.api).unwrap_or_default();
    cached(&format!("{:?}", bisheng.options), &version, &|| {
        Ok(Binary {
            magic: architecture.magic,
            bytes: bisheng.compile(source).map_err(failed)?,
        })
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
