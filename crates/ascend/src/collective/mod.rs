//! HCCL: groups of ranks, and the exchanges between them.

mod batch;
mod circle;
mod exchanges;
mod root;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Weak};

use ascend_core::collective::{EXECUTION_TIMEOUT, Exchange, rank_timeout};

use crate::driver::{RawCommunicator, outside_callbacks};
use crate::hazard::Usage;
use crate::machine::Machine;
use crate::sync::{Mutex, lock};
use crate::{Device, Error, Result};
pub use ascend_core::collective::Reduction;
pub use batch::{Batch, OnStream, Turn};
use circle::Circle;
pub use root::RootInfo;

/// One *rank* of a group of devices that exchange data through HCCL.
///
/// All ranks must make the same calls in the same order. It may be dropped at any time.
///
/// The calls take device buffers, views of them and contiguous tensors.
///
/// # Blocking
///
/// An exchange blocks until the other ranks of this process have made their calls, and then returns
/// before the work runs. So give each rank a thread, or make the calls of all in one [`Batch`]. On
/// cards, HCCL may also block for the ranks of other processes: in a send or a receive, and in the
/// first exchange of each kind and size.
///
/// # Errors
///
/// Any exchange can give these, and those of [any queuing call](crate::Stream#errors):
///
/// - [`Error::Operands`] if its data is in host memory, or is a tensor that is not contiguous or
///   cannot be written; or if it would reduce `Bool`s.
/// - [`Error::Ranks`] if the ranks of this process disagree, or one never arrives.
/// - [`Error::Rank`] if the data of one of them is poisoned.
/// - [`Error::Cann`] if the chip lacks the exchange for that element type.
///
/// After any of the first three, nothing has been queued.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// use ascend::{Communicator, MockBuilder, Reduction};
///
/// let ranks = Communicator::all(&MockBuilder::new().build_many(3)?)?;
/// let threads = ranks.into_iter().map(|rank| {
///     std::thread::spawn(move || {
///         let stream = rank.device().stream()?;
///         let mut x = stream.upload(&[1, rank.rank() as i32])?;
///         rank.all_reduce(&stream, &mut x, Reduction::Sum)?;
///         stream.download(&x)
///     })
/// });
/// for thread in threads.collect::<Vec<_>>() {
///     assert_eq!(thread.join().unwrap()?, [3, 3]);
/// }
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "HcclComm", alias = "ncclComm_t")]
pub struct Communicator {
    raw: Arc<RawCommunicator>,
    rank: u32,
    circle: Arc<Circle>,
    /// Each exchange writes it. They share HCCL's staging memory, so two streams must take turns.
    order: Usage,
    /// The exchanges that it has made. The lock is held during a call.
    known: Mutex<HashSet<Exchange>>,
    device: Device,
}

impl Communicator {
    /// Makes a group of devices of this machine, whose order gives the ranks.
    ///
    /// Blocks until HCCL has set the group up.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if there is no device, one is given twice, or they are private mocks that
    /// were not made together. [`Error::Backend`] if HCCL is not installed, and [`Error::Cann`] if
    /// it refuses the group.
    #[doc(alias = "HcclCommInitAll", alias = "ncclCommInitAll")]
    #[track_caller]
    pub fn all(devices: &[Device]) -> Result<Vec<Self>> {
        let fits = |(at, device): (usize, &Device)| {
            devices[0].0.machine.entangle(&device.0.name) && !devices[..at].contains(device)
        };
        if devices.is_empty() || !devices.iter().enumerate().all(fits) {
            return Err(Error::invalid(format!(
                "a group needs one or more devices of one machine, each once, not {devices:?}; \
                 private mocks must come from one `MockBuilder::build_many`"
            )));
        }
        let contexts: Vec<_> = devices.iter().map(|device| &device.0.context).collect();
        let circle = circle_of(&devices[0], devices.len() as u32);
        let all = RawCommunicator::all(&contexts)?.into_iter().zip(devices);
        let make = |(rank, (raw, device))| Self::new(raw, rank, &circle, device);
        Ok((0..).zip(all).map(make).collect())
    }

    /// Joins the group that `root` started, as `rank` of `size`, and blocks until all ranks have. On
    /// cards they may be in other processes and on other hosts.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless `rank` is below `size`. [`Error::Backend`] if HCCL is not
    /// installed. [`Error::Cann`] if the ranks disagree on the size, two have one number or one
    /// device, or some do not come in time.
    #[doc(alias = "HcclCommInitRootInfo", alias = "ncclCommInitRank")]
    #[track_caller]
    pub fn join(device: &Device, root: &RootInfo, rank: usize, size: usize) -> Result<Self> {
        /// The groups that are being joined, or are in use.
        static CIRCLES: Mutex<Vec<Joined>> = Mutex::new(Vec::new());
        type Joined = (RootInfo, Weak<Machine>, Weak<Circle>);

        let Some(size) = u32::try_from(size).ok().filter(|_| rank < size) else {
            return Err(Error::invalid(format!(
                "there is no rank {rank} of {size}: ranks are numbered from 0, and below 2³²"
            )));
        };
        let (rank, machine) = (rank as u32, Arc::downgrade(&device.0.machine));
        device.0.machine.entangle(&device.0.name);
        let mut circles = lock(&CIRCLES);
        circles.retain(|(.., circle)| circle.strong_count() > 0);
        let mut ours = circles
            .iter()
            .filter(|it| it.0 == *root && it.1.ptr_eq(&machine));
        let circle = ours.find_map(|it| it.2.upgrade()).unwrap_or_else(|| {
            let circle = circle_of(device, size);
            circles.push((root.clone(), machine, Arc::downgrade(&circle)));
            circle
        });
        drop(circles);
        // HCCL returns only once all ranks have called it, so each then knows of all that are here.
        let is_new = circle.set_member(rank, true);
        // SAFETY: a `RootInfo` holds what HCCL gave.
        let raw = unsafe { RawCommunicator::join(&device.0.context, &root.0, rank, size) };
        let raw = raw.inspect_err(|_| {
            if is_new {
                circle.withdraw(rank)
            }
        })?;
        Ok(Self::new(raw, rank, &circle, device))
    }

    fn new(raw: RawCommunicator, rank: u32, circle: &Arc<Circle>, device: &Device) -> Self {
        circle.set_member(rank, true);
        Self {
            raw: Arc::new(raw),
            rank,
            circle: circle.clone(),
            order: Usage::new(device.0.name.clone()),
            known: Mutex::default(),
            device: device.clone(),
        }
    }

    /// Its number in the group, from 0.
    #[doc(alias = "HcclGetRankId")]
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    /// The number of ranks in the group.
    #[doc(alias = "HcclGetRankSize")]
    pub fn size(&self) -> usize {
        self.circle.size as usize
    }

    /// The device whose streams and memory its calls take.
    pub fn device(&self) -> &Device {
        &self.device
    }
}

fn circle_of(device: &Device, size: u32) -> Arc<Circle> {
    let of_mock = device.as_mock().map(|mock| mock.0.config().rank_timeout);
    Circle::new(
        size,
        of_mock.unwrap_or_else(|| rank_timeout(EXECUTION_TIMEOUT)),
    )
}

impl Drop for Communicator {
    fn drop(&mut self) {
        self.circle.set_member(self.rank, false);
        let (device, raw) = (self.device.clone(), self.raw.clone());
        outside_callbacks(move || (device.0.pending).keep_for_queued_work(&device.0.tracker, raw));
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rank, size) = (self.rank, self.size());
        write!(f, "rank {rank} of {size}, on {}", self.device.0.name)
    }
}
