//! Devices that can work together: the machine's own, or private mocks that were made together.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use crate::device::Shared;
use crate::hazard::Tracker;
use crate::sync::{Mutex, lock};
use crate::{Device, Result};

/// What those devices share.
#[derive(Default)]
pub(crate) struct Machine {
    /// It has no stream of its own. Each device's tracker is its sibling.
    tracker: Tracker,
    names: Mutex<Vec<Weak<str>>>,
    /// Whether any device has used another's memory or waited for its work.
    is_entangled: AtomicBool,
    /// The devices that nobody has any more. They close once no gate could hold that up: another
    /// device's stream may still use their memory, or have yet to let their own work through.
    closing: Mutex<Vec<Shared>>,
}

impl Machine {
    /// Takes in a new device, and gives its tracker.
    pub(crate) fn admit(&self, name: &Arc<str>) -> Tracker {
        let mut names = lock(&self.names);
        names.retain(|known| known.strong_count() > 0);
        names.push(Arc::downgrade(name));
        self.tracker.sibling()
    }

    fn has(&self, name: &Arc<str>) -> bool {
        let is_it = |known: &Weak<str>| std::ptr::addr_eq(known.as_ptr(), Arc::as_ptr(name));
        lock(&self.names).iter().any(is_it)
    }

    /// Whether the device of this name is one of them. If so, work may now depend on it.
    pub(crate) fn entangle(&self, name: &Arc<str>) -> bool {
        let has_it = self.has(name);
        self.is_entangled.fetch_or(has_it, Relaxed);
        has_it
    }

    /// Closes the devices that nobody has, unless that might have to wait for the program.
    pub(crate) fn close_dropped(&self) {
        let mut closing = lock(&self.closing);
        if closing.is_empty() || self.is_entangled.load(Relaxed) && self.tracker.is_any_held() {
            return;
        }
        let gone = std::mem::take(&mut *closing);
        drop((closing, gone));
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        Shared::close_all(&mut lock(&self.closing));
    }
}

/// What the handles of one device point at. The last of them leaves the device to its machine.
pub(crate) struct Tenant {
    shared: ManuallyDrop<Shared>,
    pub(crate) machine: Arc<Machine>,
}

impl Tenant {
    pub(crate) fn new(shared: Shared, machine: &Arc<Machine>) -> Self {
        let (shared, machine) = (ManuallyDrop::new(shared), machine.clone());
        Self { shared, machine }
    }
}

impl Deref for Tenant {
    type Target = Shared;

    #[inline]
    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let shared = unsafe { ManuallyDrop::take(&mut self.shared) };
        lock(&self.machine.closing).push(shared);
        self.machine.close_dropped();
    }
}

impl Device {
    /// Whether copies and waits between the two are queued, and do not pass through the host. This
    /// enables peer access both ways, as the first such copy or wait would.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    #[doc(
        alias = "aclrtDeviceCanAccessPeer",
        alias = "aclrtDeviceEnablePeerAccess"
    )]
    #[doc(
        alias = "cudaDeviceCanAccessPeer",
        alias = "cudaDeviceEnablePeerAccess"
    )]
    pub fn can_access_peer(&self, peer: &Device) -> Result<bool> {
        Ok(self.0.machine.has(&peer.0.name) && self.0.context.connect(&peer.0.context)?)
    }
}
