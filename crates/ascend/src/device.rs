//! Devices.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Weak};

use ascend_sys::{
    ACL_DEV_ATTR_CUBE_CORE_NUM, ACL_DEV_ATTR_L2_CACHE_SIZE, ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE,
    ACL_DEV_ATTR_VECTOR_CORE_NUM,
};
use once_cell::sync::OnceCell;

use crate::driver::{
    Backend, Context, Place, RawStream, Tenure, is_in_callback, outside_callbacks,
};
use crate::gate::Pending;
use crate::graph::Census;
use crate::hazard::{Access, Patience, Tracker};
use crate::kernel::Binaries;
use crate::machine::{Machine, Tenant};
use crate::memory::{Pool, Transfer};
use crate::stream::{Abandoned, Owned};
use crate::sync::{Mutex, lock};
use crate::trace::{Label, Probe, trace_if_asked};
use crate::{
    CopySource, CopyTarget, Element, Error, MockBuilder, PinnedBuffer, PoolStatistics, Result,
};

/// An NPU, or the mock of one.
///
/// It is a handle: clones are cheap and name the same device, and its streams and buffers keep it
/// alive. It can be used from any thread.
///
/// # Blocking
///
/// The device closes with the last of its handles, streams and buffers. That drop blocks until the
/// queued work has finished, and first lets through what still waits for a notify or a value.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// let device = Device::mock()?;
/// assert_eq!(device.to_string(), "mock Ascend 910B1");
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Tenant>);

/// What a device is, from [`Device::properties`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// CANN's name for the chip, such as `Ascend910B1`.
    pub chip: String,
    /// The number of cube cores.
    pub cube_cores: usize,
    /// The number of vector cores; 0 on a chip whose cube cores do that work.
    pub vector_cores: usize,
    /// The bytes of global memory.
    pub memory: usize,
    /// The bytes of the L2 cache.
    pub l2_cache: usize,
}

pub(crate) struct Shared {
    pub(crate) context: Arc<Context>,
    pub(crate) tracker: Tracker,
    pub(crate) probe: Probe,
    /// What errors call the device. Each of its allocations holds this very `Arc`.
    pub(crate) name: Arc<str>,
    /// CANN's name for the chip.
    pub(crate) soc_name: String,
    /// Whether a kernel runs as its Ascend C, and not as its Rust.
    pub(crate) runs_ascend_c: bool,
    pub(crate) binaries: Binaries,
    pub(crate) default_stream: OnceCell<Owned>,
    /// The stream that waits for what the SDK has queued on streams of C++.
    pub(crate) follower: OnceCell<Owned>,
    pub(crate) abandoned: Abandoned,
    pub(crate) pending: Pending,
    pub(crate) graphs: Census,
    pub(crate) built: crate::graph::Built,
    /// The stream that carries the failure mode, once that is set.
    stopper: OnceCell<RawStream>,
    vector_cores: usize,
    cube_cores: usize,
    device_pool: Pool,
    pinned_pool: Pool,
}

impl Device {
    /// Opens the machine's device with this index. All calls with one index give the same device.
    ///
    /// On a machine with neither an NPU nor a CANN installation, that is the mock. Anywhere else it
    /// is a card, and a failure to reach it is an error. `ASCEND_BACKEND=cann` or `mock` forces the
    /// choice.
    ///
    /// Blocks while the first call loads and starts CANN.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchDevice`] if `index` is not below [`count`](Self::count). [`Error::Backend`]
    /// if CANN cannot be loaded or finds no NPU, or if `ASCEND_BACKEND` has another value.
    /// [`Error::Cann`] if CANN cannot start, or cannot open the device.
    #[doc(alias = "aclInit", alias = "aclrtSetDevice", alias = "cudaSetDevice")]
    #[track_caller]
    pub fn new(index: usize) -> Result<Self> {
        static OPEN: Mutex<BTreeMap<(bool, usize), Weak<Tenant>>> = Mutex::new(BTreeMap::new());

        let backend = Backend::of_machine()?;
        let mut open = lock(&OPEN);
        let key = (backend.is_mock(), index);
        if let Some(shared) = open.get(&key).and_then(Weak::upgrade) {
            return Ok(Self(shared));
        }
        backend.check_index(index)?;
        let context = Context::open(backend, index as i32, Tenure::Shared)?;
        let others = open.iter().filter(|((is_mock, _), _)| *is_mock == key.0);
        let other = others.filter_map(|(_, other)| other.upgrade()).next();
        let machine = other
            .as_ref()
            .map(|it| it.machine.clone())
            .unwrap_or_default();
        let name = format!("device {index}");
        let device = Self::open(context, &name, !backend.is_mock(), &machine)?;
        open.insert(key, Arc::downgrade(&device.0));
        // `other` may be the last handle by now, and closing a device can block.
        drop((open, other));
        Ok(device)
    }

    /// The default device: the one that other CANN code has made current on this thread, or else 0.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    #[doc(alias = "aclrtGetDevice", alias = "cudaGetDevice")]
    #[track_caller]
    pub fn current() -> Result<Self> {
        let backend = Backend::of_machine()?;
        let count = backend.device_count()?;
        Self::new(
            backend
                .current_device()
                .filter(|index| *index < count)
                .unwrap_or(0),
        )
    }

    /// How many devices [`Device::new`] can open.
    ///
    /// # Errors
    ///
    /// [`Error::Backend`] if CANN cannot be loaded, or if `ASCEND_BACKEND` is neither `cann` nor
    /// `mock`. [`Error::Cann`] if CANN cannot start, or cannot count them.
    #[doc(alias = "aclrtGetDeviceCount", alias = "cudaGetDeviceCount")]
    pub fn count() -> Result<usize> {
        Backend::of_machine()?.device_count()
    }

    /// Makes a private mock of an Ascend 910B1, on any machine. It shares nothing with other devices
    /// but threads, so each test can have its own. [`MockBuilder`] has the options.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    pub fn mock() -> Result<Self> {
        MockBuilder::new().build()
    }

    pub(crate) fn open(
        context: Arc<Context>,
        name: &str,
        runs_ascend_c: bool,
        machine: &Arc<Machine>,
    ) -> Result<Self> {
        let name = name.into();
        let shared = Shared {
            runs_ascend_c,
            binaries: Binaries::new(),
            default_stream: OnceCell::new(),
            follower: OnceCell::new(),
            abandoned: Abandoned::default(),
            pending: Pending::default(),
            graphs: Census::default(),
            built: Default::default(),
            stopper: OnceCell::new(),
            tracker: machine.admit(&name),
            probe: Probe::default(),
            name,
            soc_name: context.soc_name()?,
            vector_cores: context.attribute(ACL_DEV_ATTR_VECTOR_CORE_NUM)?,
            cube_cores: context.attribute(ACL_DEV_ATTR_CUBE_CORE_NUM)?,
            device_pool: Pool::new(Place::Device),
            pinned_pool: Pool::new(Place::Pinned),
            context,
        };
        let device = Self(Arc::new(Tenant::new(shared, machine)));
        trace_if_asked(&device).map(|()| device)
    }

    /// Whether this is the mock.
    pub fn is_mock(&self) -> bool {
        self.0.context.backend.is_mock()
    }

    /// The number of cores that run vector kernels, and so a good number of blocks for one.
    #[doc(alias = "aclrtGetDeviceInfo", alias = "cudaDeviceGetAttribute")]
    pub fn vector_cores(&self) -> usize {
        // A 910A has its vector units in its cube cores.
        if self.0.vector_cores > 0 {
            self.0.vector_cores
        } else {
            self.0.cube_cores
        }
    }

    /// The number of cube cores.
    pub fn cube_cores(&self) -> usize {
        self.0.cube_cores
    }

    /// What CANN says of the chip.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// let properties = Device::mock()?.properties()?;
    /// assert_eq!((properties.cube_cores, properties.vector_cores), (24, 48));
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[doc(alias = "cudaGetDeviceProperties")]
    pub fn properties(&self) -> Result<Properties> {
        Ok(Properties {
            chip: self.0.soc_name.clone(),
            cube_cores: self.0.cube_cores,
            vector_cores: self.0.vector_cores,
            memory: self
                .0
                .context
                .attribute(ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE)?,
            l2_cache: self.0.context.attribute(ACL_DEV_ATTR_L2_CACHE_SIZE)?,
        })
    }

    /// What the pool of global memory holds.
    pub fn pool_statistics(&self) -> PoolStatistics {
        self.0.device_pool.statistics()
    }

    /// From now on, a fault stops all work on the device, that of other CANN code in its context too.
    /// Each later call that queues or waits then gives that fault, until all handles to the device are
    /// dropped and it is opened again. By default, streams carry on.
    ///
    /// # Errors
    ///
    /// [`Error::Cann`] if the chip has no stream left: the setting takes one.
    #[doc(alias = "aclrtSetStreamFailureMode")]
    pub fn stop_on_failure(&self) -> Result<()> {
        let set = || {
            RawStream::new(&self.0.context, 0).and_then(|raw| raw.stop_on_failure().map(|()| raw))
        };
        self.0.stopper.get_or_try_init(set).map(drop)
    }

    /// The free and the total bytes of global memory. What the pool has cached is not free.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    #[doc(alias = "aclrtGetMemInfo", alias = "cudaMemGetInfo")]
    pub fn memory_info(&self) -> Result<(usize, usize)> {
        self.0.context.memory_info()
    }

    /// Frees the device and pinned memory that the pools keep from dropped buffers.
    ///
    /// Blocks until the work that used them has finished. It keeps the memory of work that may
    /// still wait for a notify, a value or a callback.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// # let device = Device::mock()?;
    /// # let stream = device.stream()?;
    /// drop(stream.zeros::<f32>(1000)?);
    /// assert!(device.pool_statistics().cached >= 4000);
    /// device.trim()?;
    /// assert_eq!(device.pool_statistics().cached, 0);
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[doc(alias = "cudaMemPoolTrimTo", alias = "empty_cache")]
    pub fn trim(&self) -> Result<()> {
        let pools = [&self.0.device_pool, &self.0.pinned_pool];
        pools
            .into_iter()
            .try_for_each(|pool| pool.trim(&self.0).map(drop))
    }

    /// Allocates `len` zeros in page-locked host memory, for copies that overlap with the host.
    ///
    /// Blocks only as [any allocation](crate#blocking) may.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`] if pinned memory has run out.
    #[track_caller]
    pub fn pinned<T: Element>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        PinnedBuffer::zeroed(self, len)
    }

    /// Copies `source` to `target`, and blocks until it is done. It waits for the queued work that
    /// conflicts with the copy, on any stream. [`Stream::memcpy`](crate::Stream::memcpy) is the queued form.
    ///
    /// # Errors
    ///
    /// - [`Error::LengthMismatch`] if the two differ in length.
    /// - [`Error::Poisoned`] if a fault may have reached `source`.
    /// - [`Error::WrongDevice`] if a side is of another machine, or if a side is in another
    ///   device's memory and neither is in this one's.
    /// - [`Error::Operands`] if a side is a tensor that is not contiguous, or `target` is one that
    ///   [cannot be written](crate::Tensor::view_mut).
    #[doc(alias = "aclrtMemcpy", alias = "cudaMemcpy")]
    #[track_caller]
    pub fn memcpy<T: Element>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<()> {
        Transfer::new(target.target()?, source.source()?)?.run(self)
    }

    /// Blocks until the work on all streams has finished.
    ///
    /// # Errors
    ///
    /// The first [`Error::Fault`] or [`Error::CallbackPanicked`] that no stream has reported yet;
    /// else [`Error::Dropped`], for an error that arose in a `Drop`.
    #[doc(alias = "aclrtSynchronizeDevice", alias = "cudaDeviceSynchronize")]
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let _call = self.0.probe.blocking(Label::Wait("synchronize device"));
        let synchronized = self.0.tracker.synchronize_all();
        self.0.close_abandoned(Patience::None);
        self.0.pending.prune();
        self.0.machine.close_dropped();
        synchronized?;
        self.0.context.take_deferred()
    }

    /// Fails unless all these allocations are this device's.
    #[inline]
    #[track_caller]
    pub(crate) fn check_owns<'a>(
        &self,
        mut accesses: impl Iterator<Item = Access<'a>>,
    ) -> Result<()> {
        match accesses.find(|access| !Arc::ptr_eq(&access.usage.owner, &self.0.name)) {
            Some(foreign) => self.check_is("buffer", &foreign.usage.owner),
            None => Ok(()),
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn check_is(&self, what: &'static str, owner: &Arc<str>) -> Result<()> {
        if Arc::ptr_eq(owner, &self.0.name) {
            return Ok(());
        }
        Err(self.refuse(what, owner))
    }

    #[cold]
    #[track_caller]
    fn refuse(&self, what: &'static str, owner: &Arc<str>) -> Error {
        Error::WrongDevice {
            what,
            owner: owner.clone(),
            user: self.0.name.clone(),
            at: Location::caller(),
        }
    }
}

impl Shared {
    pub(crate) fn pool(&self, place: Place) -> &Pool {
        match place {
            Place::Device => &self.device_pool,
            Place::Pinned => &self.pinned_pool,
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        Self::close_all(std::slice::from_mut(self));
        for pool in [&self.device_pool, &self.pinned_pool] {
            self.context
                .defer(|| "the device's memory".into(), pool.trim(self).map(drop));
        }
    }
}

/// A callback must not be the one that closes a device.
impl Drop for Device {
    #[inline]
    fn drop(&mut self) {
        if is_in_callback() {
            let shared = self.0.clone();
            outside_callbacks(move || drop(shared));
        }
    }
}

/// Two handles are equal if they name the same device.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

/// What the device is, such as "mock Ascend 910B1".
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mock = if self.is_mock() { "mock " } else { "" };
        let model = self.0.soc_name.trim_start_matches("Ascend").trim();
        f.pad(&format!("{mock}Ascend {model}"))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({self})", self.0.name)
    }
}
