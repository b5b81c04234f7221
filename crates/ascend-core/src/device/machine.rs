//! Devices that sit in one machine, and their access to each other's memory.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use super::watchdog::Watchdog;
use super::{Device, Order};
use crate::audit::Audit;
use crate::chip::PeerAccess;
use crate::scheduler::Queue;
use crate::sync::lock;
use crate::task::Entry;
use crate::{Error, Result};

/// What such devices share, since their streams can wait for each other.
#[derive(Clone)]
pub(super) struct Machine {
    pub(super) queues: Arc<Mutex<Vec<Arc<Queue<Entry>>>>>,
    pub(super) stream_ids: Arc<AtomicU32>,
    pub(super) watchdog: Arc<Watchdog>,
    pub(super) audit: Arc<Audit>,
    pub(super) dice: Arc<Mutex<fastrand::Rng>>,
}

impl Machine {
    pub(super) fn new(order: Order) -> Self {
        let seed = match order {
            Order::Seeded(seed) => Some(seed),
            _ => None,
        };
        let dice = fastrand::Rng::with_seed(seed.unwrap_or_default());
        Self {
            queues: Arc::default(),
            stream_ids: Arc::default(),
            watchdog: Arc::default(),
            audit: Arc::new(Audit::new(seed.is_some())),
            dice: Arc::new(Mutex::new(dice)),
        }
    }
}

impl Device {
    /// Whether the two sit in one machine.
    pub(crate) fn is_beside(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.queues, &other.queues)
    }

    /// Whether this device could reach the memory of `peer`.
    pub fn can_access(&self, peer: i32) -> Result<bool> {
        let chip = self.config.chip;
        let is_able = chip.peer_access != PeerAccess::Never;
        chip.require(is_able, "reach another device")?;
        if peer == self.id {
            return Err(Error::Invalid(format!("device {peer} is not its own peer")));
        }
        Ok(self.is_beside(&*Self::get(peer)?))
    }

    /// Opens or closes the way from this device to `peer`, and not the way back.
    pub fn set_peer_access(&self, peer: i32, is_open: bool) -> Result<()> {
        if !self.can_access(peer)? {
            let why = format!("device {} has no link to device {peer}", self.id);
            return Err(Error::Unsupported(why));
        }
        let mut peers = lock(&self.peers);
        peers.retain(|known| *known != peer);
        peers.extend(is_open.then_some(peer));
        Ok(())
    }

    /// Fails unless this device's tasks may use `what` of the device `owner`.
    pub fn check_reaches(&self, what: &str, owner: i32) -> Result<()> {
        let is_always_open = self.config.chip.peer_access == PeerAccess::Always;
        if owner == self.id
            || lock(&self.peers).contains(&owner)
            || is_always_open && self.can_access(owner)?
        {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the {what} is on device {owner}, and device {} has not enabled peer access to it",
            self.id
        )))
    }
}
