//! Contexts: the owners of streams, one of which is current on each host thread.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::sync::lock;
use crate::{Device, Error, Fault, Result, Stream};

/// A set of streams on one device.
pub struct Context {
    /// Never 0 and never reused, so a stale id is always noticed.
    id: usize,
    device: Arc<Device>,
    is_default: bool,
    streams: Mutex<Vec<Arc<Stream>>>,
    default_stream: Mutex<Option<Arc<Stream>>>,
    pub(crate) failure: Arc<Failure>,
}

/// What a fault on one stream does to all of a context's.
#[derive(Default)]
pub(crate) struct Failure {
    /// Whether a fault stops the context. Otherwise its streams carry on.
    pub(crate) stops: AtomicBool,
    /// The fault that stopped it.
    pub(crate) stopped_by: OnceLock<Fault>,
}

static CONTEXTS: Mutex<BTreeMap<usize, Arc<Context>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// It has no destructor, so calls still work from other thread-locals' destructors.
    static CURRENT: Cell<usize> = const { Cell::new(0) };
}

impl Context {
    pub(crate) fn create(device: &Arc<Device>, is_default: bool) -> Arc<Self> {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
        let context = Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device: device.clone(),
            is_default,
            streams: Mutex::default(),
            default_stream: Mutex::default(),
            failure: Arc::default(),
        });
        lock(&CONTEXTS).insert(context.id, context.clone());
        context
    }

    /// Makes a context beside the device's default one, and makes it current on this thread.
    pub fn new(device: &Arc<Device>) -> Arc<Self> {
        let context = Self::create(device, false);
        context.make_current();
        context
    }

    /// The context with this id, unless it has ended.
    pub fn get(id: usize) -> Result<Arc<Self>> {
        lock(&CONTEXTS).get(&id).cloned().ok_or(Error::NoContext)
    }

    /// The id of this thread's current context, or 0.
    #[inline]
    pub fn current_id() -> usize {
        CURRENT.get()
    }

    /// This thread's current context.
    pub fn current() -> Result<Arc<Self>> {
        crate::engine::refuse_in_callback()?;
        Self::get(Self::current_id())
    }

    /// The chip of this thread's current context, or without one the default chip.
    pub(crate) fn current_chip() -> &'static crate::Chip {
        thread_local! {
            /// The last answer and its context, which spare each operator the table's lock.
            static LAST: Cell<(usize, &'static crate::Chip)> = const { Cell::new((0, crate::Chip::ASCEND_910B1)) };
        }
        let id = Self::current_id();
        if LAST.get().0 != id {
            let chip = Self::get(id).map(|context| context.device.config().chip);
            LAST.set((id, chip.unwrap_or(crate::Chip::ASCEND_910B1)));
        }
        LAST.get().1
    }

    pub(crate) fn any_on(device: i32) -> bool {
        let contexts = lock(&CONTEXTS);
        contexts
            .values()
            .any(|context| context.device.id() == device)
    }

    /// The number that names this context in calls.
    pub fn id(&self) -> usize {
        self.id
    }

    /// The device that this context is on.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Makes this the context of this thread's later calls.
    pub fn make_current(&self) {
        CURRENT.set(self.id);
    }

    /// Makes a stream, whose priority is higher for a smaller number. The context keeps it until [`Context::destroy_stream`], or its own end.
    pub fn create_stream(&self, priority: u32) -> Result<Arc<Stream>> {
        let stream = Arc::new(Stream::new(self, priority)?);
        lock(&self.streams).push(stream.clone());
        Ok(stream)
    }

    /// The stream that calls use when they name none.
    pub fn default_stream(&self) -> Result<Arc<Stream>> {
        match &mut *lock(&self.default_stream) {
            Some(stream) => Ok(stream.clone()),
            none => Ok(none.insert(self.create_stream(0)?).clone()),
        }
    }

    pub(crate) fn is_default_stream(&self, stream: &Stream) -> bool {
        let default = lock(&self.default_stream);
        default
            .as_deref()
            .is_some_and(|it| std::ptr::eq(it, stream))
    }

    pub(crate) fn streams(&self) -> Vec<Arc<Stream>> {
        lock(&self.streams).clone()
    }

    /// Waits for the tasks of the stream at this address, and lets go of it.
    pub fn destroy_stream(&self, address: *const Stream) -> Result<()> {
        let mut streams = lock(&self.streams);
        let index = streams.iter().position(|kept| Arc::as_ptr(kept) == address);
        let index = index.ok_or(Error::WrongContext)?;
        streams[index].refuse_if_captured("be destroyed")?;
        streams[index].refuse_if_bound("be destroyed", |why| {
            crate::BuildError::Binding.because(why)
        })?;
        let stream = streams.swap_remove(index);
        drop(streams);
        stream.end_of_life();
        Ok(())
    }

    /// Waits for all streams, and reports the first of their faults.
    pub fn synchronize(&self) -> Result<()> {
        let streams = self.streams();
        let results = streams.iter().map(|stream| stream.synchronize(None));
        results.fold(Ok(()), Result::and)
    }

    /// Ends a context that [`Context::new`] made.
    pub fn destroy(&self) -> Result<()> {
        if self.is_default {
            let why = "a device's default context ends when the device is reset";
            return Err(Error::Invalid(why.into()));
        }
        self.end();
        Ok(())
    }

    /// How many streams its user has made and not destroyed.
    pub(crate) fn streams_left(&self) -> usize {
        let default = lock(&self.default_stream);
        lock(&self.streams).len() - usize::from(default.is_some())
    }

    pub(crate) fn end(&self) {
        lock(&CONTEXTS).remove(&self.id);
        let streams = std::mem::take(&mut *lock(&self.streams));
        streams.iter().for_each(|stream| stream.end_of_life());
        if CURRENT.get() == self.id {
            CURRENT.set(0);
        }
    }
}
