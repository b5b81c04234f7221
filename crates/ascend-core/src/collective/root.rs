//! Ranks that find each other through root info.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, LazyLock, Mutex, OnceLock, PoisonError};

use super::{Communicator, World, require_collectives};
use crate::sync::lock;
use crate::{Device, Error, Fault, FaultKind, Result};

/// Names one group that is to be formed: the process, and a serial number there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Root(pub [u32; 2]);

#[derive(Default)]
struct Lobby {
    /// The rank, the size and the device that each caller gave.
    callers: Vec<(u32, u32, i32)>,
    outcome: Arc<OnceLock<Result<Arc<World>>>>,
}

static LOBBIES: LazyLock<Mutex<HashMap<Root, Lobby>>> = LazyLock::new(Mutex::default);
static CHANGED: Condvar = Condvar::new();

impl Root {
    /// Opens a group for ranks to join.
    pub fn new(device: &Device) -> Result<Self> {
        static MADE: AtomicU32 = AtomicU32::new(0);

        require_collectives(device)?;
        let root = Self([std::process::id(), MADE.fetch_add(1, Relaxed)]);
        lock(&LOBBIES).insert(root, Lobby::default());
        Ok(root)
    }

    /// Joins the group, and blocks until all `size` ranks have.
    pub fn join(self, device: &Arc<Device>, rank: u32, size: u32) -> Result<Communicator> {
        require_collectives(device)?;
        if rank >= size {
            return Err(Error::Invalid(format!("there is no rank {rank} of {size}")));
        }
        let mut lobbies = lock(&LOBBIES);
        let Some(Lobby { callers, outcome }) = lobbies.get_mut(&self) else {
            let why = "the root info has been used already, or comes from another process: \
                       the mock runs all ranks in one";
            return Err(Error::Invalid(why.into()));
        };
        let (outcome, id) = (outcome.clone(), device.id());
        let clashes = |it: &&(u32, u32, i32)| it.0 == rank || it.1 != size || it.2 == id;
        if let Some((their_rank, their_size, theirs)) = callers.iter().find(clashes) {
            let _ = outcome.set(Err(Error::Invalid(format!(
                "the ranks disagree: rank {rank} of {size} on device {id} meets rank {their_rank} of \
                 {their_size} on device {theirs}; each needs a number and a device of its own, and the same size"
            ))));
        } else if callers.len() + 1 == size as usize {
            let _ = outcome.set(Ok(World::new(size)));
        }
        callers.push((rank, size, id));
        let patience = device.config().rank_timeout;
        let waited = CHANGED.wait_timeout_while(lobbies, patience, |_| outcome.get().is_none());
        let (mut lobbies, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let callers = lobbies.remove(&self).unwrap_or_default().callers;
        let world = outcome.get_or_init(|| {
            let ranks: Vec<_> = callers.iter().map(|(rank, ..)| rank).collect();
            let why = format!(
                "only ranks {ranks:?} of {size} joined within {patience:?}. Joining blocks until all \
                 have, so each rank needs a thread"
            );
            Err(Fault::new(FaultKind::Wait, why).into())
        });
        CHANGED.notify_all();
        Ok(Communicator::new(&world.clone()?, rank, device.clone()))
    }
}
