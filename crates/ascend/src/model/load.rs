//! Loading a model, and saying why a file is none.

use std::ffi::CString;
use std::fs::File;
use std::io::Read;
use std::panic::Location;
use std::path::Path;

use ascend_sys::{BATCH_INPUT, MODEL_MAGIC};

use super::{Gear, Model, Port, Selector};
use crate::driver::{Dataset, RawOffline, RawPort, Side};
use crate::error::CalledAt;
use crate::hazard::Usage;
use crate::sync::Mutex;
use crate::{Device, DeviceBuffer, Error, Result};

/// The hidden input of a model whose image conversion is set anew for each run.
const DYNAMIC_AIPP: &str = "ascend_dynamic_aipp_data";

impl Model {
    /// Loads an `.om` file. Like a program, it holds code, so load only files that you trust.
    ///
    /// Blocks until the model is on the device.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file is missing, empty or no offline model, or if anything but its batch
    /// size varies. Otherwise what CANN says, as of a model for another chip. The mock refuses a real
    /// model that has no stand-in.
    #[doc(alias = "aclmdlLoadFromFile")]
    #[track_caller]
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |problem| Error::File {
            path: path.into(),
            problem,
        };
        let name = CString::new(path.as_os_str().as_encoded_bytes());
        let name = name.map_err(|error| refuse(error.to_string()))?;
        let raw = RawOffline::from_file(&device.0.context, &name).map_err(|error| match error {
            Error::Cann {
                call,
                code,
                message,
            } => match flaw_of_file(path) {
                Some(flaw) => refuse(flaw + advice(device)),
                None => {
                    let message = format!("cannot load {}: {message}", path.display());
                    Error::Cann {
                        call,
                        code,
                        message,
                    }
                }
            },
            other => other,
        })?;
        Self::new(device, raw, &refuse)
    }

    /// As [`load`](Self::load), from the contents of a file. They are not needed afterwards.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load), with [`Error::Invalid`] in place of [`Error::File`].
    #[doc(alias = "aclmdlLoadFromMem")]
    #[track_caller]
    pub fn from_bytes(device: &Device, bytes: &[u8]) -> Result<Self> {
        let len = bytes.len();
        let refuse =
            |problem| Error::Invalid(format!("cannot use a model of {len} bytes: {problem}"));
        let raw = RawOffline::from_bytes(&device.0.context, bytes).map_err(|error| {
            let flaw = flaw(bytes).filter(|_| matches!(error, Error::Cann { .. }));
            flaw.map_or(error, |flaw| refuse(flaw + advice(device)))
        });
        Self::new(device, raw.called_at(Location::caller())?, &refuse)
    }

    #[track_caller]
    fn new(device: &Device, raw: RawOffline, refuse: &dyn Fn(String) -> Error) -> Result<Self> {
        let (gears, batch_sizes) = gears(device, &raw, refuse).called_at(Location::caller())?;
        Ok(Self {
            raw: Some(raw),
            gears,
            batch_sizes,
            turn: Mutex::new(Usage::new(device.0.name.clone())),
            blocking: Mutex::default(),
            device: device.clone(),
        })
    }
}

/// The model at each of its batch sizes, and those.
fn gears(
    device: &Device,
    raw: &RawOffline,
    refuse: &dyn Fn(String) -> Error,
) -> Result<(Vec<Gear>, Vec<usize>)> {
    let description = raw.describe()?;
    let (mut inputs, mut sizes) = (
        description.ports(&Side::INPUTS)?,
        description.batch_sizes()?,
    );
    if inputs
        .iter()
        .any(|port| port.name.starts_with(DYNAMIC_AIPP))
    {
        let why = "it has dynamic AIPP, which the SDK cannot set; convert it with static AIPP";
        return Err(refuse(why.into()));
    }
    let ports = |raw: &[RawPort], batch| -> Result<Vec<_>> {
        raw.iter()
            .map(|port| Port::new(port, batch).map_err(refuse))
            .collect()
    };
    let index = inputs.iter().position(|port| port.name == BATCH_INPUT);
    let Some(index) = index.filter(|_| !sizes.is_empty()) else {
        let gear = Gear {
            inputs: ports(&inputs, None)?,
            outputs: ports(&description.ports(&Side::OUTPUTS)?, None)?,
            selector: None,
        };
        return Ok((vec![gear], Vec::new()));
    };
    let bytes = inputs.remove(index).bytes;
    let gear = |&batch: &usize| {
        let mut buffer = DeviceBuffer::unwritten_for(device, None, bytes)?;
        // This also waits for the memory's last owner.
        device.memcpy(&mut buffer, &vec![0_u8; bytes])?;
        let memory = vec![(buffer.span().address(), bytes); index + 1];
        // SAFETY: the buffer is live, and is for this batch size alone.
        unsafe { raw.set_batch(&Dataset::new(&device.0.context, memory)?, index, batch) }?;
        Ok(Gear {
            inputs: ports(&inputs, Some(batch))?,
            outputs: ports(&description.ports(&Side::CURRENT_OUTPUTS)?, None)?,
            selector: Some(Selector {
                index,
                batch,
                buffer,
            }),
        })
    };
    sizes.sort_unstable();
    sizes.dedup();
    Ok((sizes.iter().map(gear).collect::<Result<_>>()?, sizes))
}

/// Why a file that CANN has refused is plainly no model.
fn flaw_of_file(path: &Path) -> Option<String> {
    let look = || {
        // Opening a pipe could block.
        if !path.metadata()?.is_file() {
            return Ok(Some("it is not a regular file".into()));
        }
        let mut start = Vec::new();
        File::open(path)?.take(64).read_to_end(&mut start)?;
        std::io::Result::Ok(flaw(&start))
    };
    look().unwrap_or_else(|error| Some(error.to_string()))
}

fn flaw(start: &[u8]) -> Option<String> {
    let why = match start {
        [] => "it is empty",
        _ if start.starts_with(MODEL_MAGIC) => return None,
        _ if start.starts_with(b"version https://git-lfs") => {
            "it is a Git LFS pointer; fetch the model with `git lfs pull`"
        }
        _ => "it is not an offline model; convert an ONNX or other model to `.om` with `atc`",
    };
    Some(why.into())
}

fn advice(device: &Device) -> &'static str {
    match device.is_mock() {
        true => ". The mock has no stand-in for it either: see `Mock::register_model`",
        false => "",
    }
}
