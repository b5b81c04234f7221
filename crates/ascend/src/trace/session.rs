//! The traces that are open in the process, from their start to their file, or to the exit.

use std::ffi::c_int;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Once, Weak};
use std::time::{Duration, Instant};

use super::log::Log;
use super::path::{refusal, writable};
use super::track::retry;
use super::{Summary, timeline};
use crate::draft::Draft;
use crate::machine::Tenant;
use crate::sync::{AtomicBool, Mutex, Ordering::Relaxed, lock};
use crate::{Device, Result};

/// How long the end of a trace waits for work that is held up. The exit gives all work twice that.
const PATIENCE: Duration = Duration::from_secs(1);

static OPEN: Mutex<Vec<Arc<Session>>> = Mutex::new(Vec::new());
static IS_ANY_OPEN: AtomicBool = AtomicBool::new(false);

/// The trace that `ASCEND_TRACE` asks for.
static ASKED: LazyLock<Result<Option<Arc<Session>>>> = LazyLock::new(|| {
    let Some(mut path) = std::env::var_os("ASCEND_TRACE").filter(|it| !it.is_empty()) else {
        return Ok(None);
    };
    if let Some(text) = path.to_str() {
        path = text.replace("%p", &std::process::id().to_string()).into();
    }
    Session::open(path.as_ref(), true).map(Some)
});

pub(super) struct Session {
    pub(super) path: PathBuf,
    is_asked_for: bool,
    log: Arc<Log>,
    /// A trace keeps no device open. `None` until it has had one.
    devices: Mutex<Option<Vec<Weak<Tenant>>>>,
    /// Held while the file is written, so that the exit waits for that.
    writing: Mutex<()>,
}

/// Traces a new device if `ASCEND_TRACE` is set. Fails if that file could not be written.
pub(crate) fn trace_if_asked(device: &Device) -> Result<()> {
    ASKED.clone()?.inspect(|session| session.attach(device));
    Ok(())
}

/// The logs of all traces that are being taken, if there is any.
pub(super) fn open_logs() -> Option<Vec<Arc<Log>>> {
    // A range may come before the first device.
    LazyLock::force(&ASKED);
    let logs = || lock(&OPEN).iter().map(|it| it.log.clone()).collect();
    IS_ANY_OPEN.load(Relaxed).then(logs)
}

/// Says what there is no caller to return to.
pub(super) fn tell(what: impl Display) {
    // A closed stderr is no reason to panic.
    let _ = writeln!(io::stderr(), "ascend: {what}");
}

impl Session {
    pub(super) fn open(path: &Path, is_asked_for: bool) -> Result<Arc<Self>> {
        let session = Arc::new(Self {
            path: writable(path).map_err(|error| refusal(path, is_asked_for, error))?,
            is_asked_for,
            log: Arc::new(Log::new()),
            devices: Mutex::new((!is_asked_for).then(Vec::new)),
            writing: Mutex::new(()),
        });
        let mut open = lock(&OPEN);
        open.push(session.clone());
        IS_ANY_OPEN.store(true, Relaxed);
        Ok(session)
    }

    pub(super) fn attach(&self, device: &Device) {
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> c_int;
        }
        // Handlers run in reverse order, so one that is added after a back end's runs while it works.
        static HOOKED: [Once; 2] = [const { Once::new() }; 2];

        device.0.probe.attach(device, &self.log);
        HOOKED[usize::from(device.is_mock())].call_once(|| _ = atexit(finish_all));
        let mut devices = lock(&self.devices);
        let devices = devices.get_or_insert_default();
        devices.retain(|other| other.strong_count() > 0);
        devices.push(Arc::downgrade(&device.0));
    }

    /// Takes no more calls, and blocks until the times of the tasks are known.
    pub(super) fn detach(&self) {
        let (devices, deadline) = (lock(&self.devices).clone(), Instant::now() + PATIENCE);
        let open = || devices.iter().flatten().filter_map(Weak::upgrade);
        // The exit may cut this short, and one slow stream is not to cost the others their times.
        open().for_each(|device| device.probe.collect(true));
        open().for_each(|device| device.probe.detach(&self.log, deadline));
    }

    /// Ends the trace with no file.
    pub(super) fn give_up(&self) {
        self.log.take();
    }

    /// `None` if the trace has ended before, or never had a device.
    pub(super) fn write(&self) -> Result<Option<Summary>> {
        let _writing = lock(&self.writing);
        let contents = self.log.take().filter(|_| lock(&self.devices).is_some());
        let written = contents.map(|contents| {
            Draft::write(&self.path, |out| timeline::write(&contents, out))?.publish(&self.path)?;
            Ok(Summary::of(&contents))
        });
        let mut open = lock(&OPEN);
        open.retain(|other| !std::ptr::eq(&**other, self));
        IS_ANY_OPEN.store(!open.is_empty(), Relaxed);
        (written.transpose()).map_err(|error| refusal(&self.path, self.is_asked_for, error))
    }
}

/// Writes the traces that are open when the process exits.
extern "C" fn finish_all() {
    let _ = std::panic::catch_unwind(|| {
        let sessions = lock(&OPEN).clone();
        if sessions.is_empty() {
            return;
        }
        // This thread's locals are gone, which a back end needs; and the work may never end.
        let theirs = sessions.clone();
        let detach = move || theirs.iter().for_each(|session| session.detach());
        if let Ok(thread) = std::thread::Builder::new().spawn(detach) {
            retry(2 * PATIENCE, || thread.is_finished().then_some(()));
        }
        for session in sessions {
            match session.write() {
                Ok(Some(summary)) if session.is_asked_for => tell(format_args!(
                    "the trace is in {}; open it at https://ui.perfetto.dev\n{summary}",
                    session.path.display()
                )),
                Ok(_) => {}
                Err(error) => tell(error),
            }
        }
    });
}
