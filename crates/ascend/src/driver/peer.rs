//! The way from one device to another, and waits for another device's events.
//!
//! A stream cannot wait for such an event. So a *relay* stream on the event's device does, and then
//! records a notify that the stream waits for. A notify is one bit, so the relay goes on only once
//! the stream has answered on a second one. Each stream has its own relays, which wait in its order,
//! and so never hold it up for work that it did not ask for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ascend_sys::{ACL_ERROR_RT_FEATURE_NOT_SUPPORT, NOTIFY_KEY_BYTES};

use super::{Context, RawEvent, RawNotify, RawStream, call};
use crate::Result;
use crate::sync::{Mutex, lock};

/// For each device that a context has asked about, whether it has opened the way there.
#[derive(Default)]
pub(super) struct Peers(Mutex<BTreeMap<i32, bool>>);

impl Context {
    /// Opens the ways between two devices, and tells whether the hardware has them.
    pub(crate) fn connect(&self, other: &Context) -> Result<bool> {
        Ok(self.device == other.device || self.open_way(other)? && other.open_way(self)?)
    }

    fn open_way(&self, to: &Context) -> Result<bool> {
        let mut peers = lock(&self.peers.0);
        if let Some(is_open) = peers.get(&to.device) {
            return Ok(*is_open);
        }
        let (from, peer, mut can) = (self.device, to.device, 0);
        // SAFETY: the out parameter is valid.
        match unsafe { call!(self, aclrtDeviceCanAccessPeer(&mut can, from, peer)) } {
            Err(error) if error.code() == Some(ACL_ERROR_RT_FEATURE_NOT_SUPPORT) => can = 0,
            asked => asked?,
        }
        if can == 1 {
            // SAFETY: it takes no pointer.
            unsafe { call!(self, aclrtDeviceEnablePeerAccess(peer, 0)) }?;
        }
        peers.insert(peer, can == 1);
        Ok(can == 1)
    }
}

/// A stream's relays. Only the thread that queues on the stream adds or removes one.
#[derive(Default)]
pub(super) struct Relays(Mutex<Vec<Arc<Relay>>>);

struct Relay {
    /// It is dropped first, which waits for its uses of the notifies.
    stream: RawStream,
    go: RawNotify,
    answer: RawNotify,
    is_owed_answer: AtomicBool,
    /// After a failure or an abort, nobody knows which of its bits are set.
    is_spent: AtomicBool,
}

impl Relay {
    fn new(from: &Arc<Context>, to: &Arc<Context>) -> Result<Self> {
        let exported = |context: &Arc<Context>| {
            let (notify, mut key) = (RawNotify::new(context)?, [0; NOTIFY_KEY_BYTES]);
            let (handle, room) = (notify.handle, key.as_mut_ptr());
            // SAFETY: the notify is live, and the key has this length. No process is allowed to import it.
            unsafe { call!(context, aclrtNotifyGetExportKey(handle, room, key.len(), 0)) }
                .map(|()| notify)
        };
        Ok(Self {
            go: exported(to)?,
            answer: exported(from)?,
            stream: RawStream::new(from, 0)?,
            is_owed_answer: AtomicBool::new(false),
            is_spent: AtomicBool::new(false),
        })
    }

    /// Each wait is queued after its record, so a failure half-way leaves nothing waiting for ever.
    fn pass(&self, event: &RawEvent, waiter: &RawStream) -> Result<()> {
        if self.is_owed_answer.swap(true, Relaxed) {
            self.answer.wait(&self.stream)?;
        }
        self.stream.wait(event)?;
        self.go.record(&self.stream)?;
        self.go.wait(waiter)?;
        self.answer.record(waiter)
    }
}

impl RawStream {
    /// Makes the later work wait for an event of another device. Where no notify can, the host waits.
    #[cold]
    pub(super) fn wait_across(&self, event: &RawEvent) -> Result<()> {
        match self.relay_from(&event.context)? {
            Some(relay) => relay
                .pass(event, self)
                .inspect_err(|_| relay.is_spent.store(true, Relaxed)),
            None => event.synchronize(None).map(drop),
        }
    }

    fn relay_from(&self, context: &Arc<Context>) -> Result<Option<Arc<Relay>>> {
        // A device that stops drops the relay's record, or its answer, and the other would wait for ever.
        if context.stops.load(Relaxed) || self.context.stops.load(Relaxed) {
            return Ok(None);
        }
        let mut relays = lock(&self.relays.0);
        let is_idle = |stream: &RawStream| stream.is_idle().unwrap_or(false);
        relays.retain(|it| !(it.is_spent.load(Relaxed) && is_idle(&it.stream) && is_idle(self)));
        let mut usable = relays.iter().filter(|it| !it.is_spent.load(Relaxed));
        if let Some(relay) = usable.find(|it| Arc::ptr_eq(&it.stream.context, context)) {
            return Ok(Some(relay.clone()));
        }
        if !self.context.connect(context)? {
            return Ok(None);
        }
        // Some cards export no notify, and any may have none left.
        let relay = Relay::new(context, &self.context).ok().map(Arc::new);
        relays.extend(relay.clone());
        Ok(relay)
    }
}

impl Relays {
    /// For a stream that has been aborted, and will answer none of them.
    pub(super) fn abort(&self) -> Result<()> {
        let relays = lock(&self.0).clone();
        relays.iter().try_for_each(|relay| {
            relay.is_spent.store(true, Relaxed);
            relay.stream.abort()
        })
    }
}
