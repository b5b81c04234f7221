//! The tasks that steer a built model: labels, and the switches to a label or to a stream.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use super::{Model, Step};
use crate::audit::Touch;
use crate::device::Share;
use crate::memory::{self, Place, Region};
use crate::stream::StreamState;
use crate::task::{Operation, Recorded};
use crate::{BuildError, Context, Error, Fault, FaultKind, Origin, Result, Stream, TaskKind};

/// A place in a model that a stream can jump to.
pub struct Label {
    is_listed: AtomicBool,
    /// Its model, its lane, and the index of the step after it.
    place: OnceLock<(Weak<Model>, usize, usize)>,
    _share: Share,
}

/// The labels that a switch chooses from.
pub struct LabelList {
    labels: Vec<Arc<Label>>,
    /// The table in device memory that a card's switch reads.
    table: Region,
}

pub(crate) enum Control {
    Label,
    /// Goes to the label that the `u32` in the region picks, among the first so many of the list.
    SwitchLabel(Region, Arc<LabelList>, usize),
    /// Goes to the start of a lane if two integers compare as the function wants.
    SwitchStream([Region; 2], fn(Ordering) -> bool, usize),
    Activate(usize),
    End,
}

/// Where a lane goes after a task.
pub(crate) enum Flow<'a> {
    Next,
    ToLabel(&'a Label),
    /// It stops, and this lane starts.
    ToLane(usize),
    /// It goes on, and this lane starts.
    Activate(usize),
    /// It stops, and the run is complete.
    End,
}

impl Label {
    /// A label of the current device, which has no place yet.
    pub fn new() -> Result<Arc<Self>> {
        let labels = Context::current()?.device().labels.clone();
        let why = format!("all {} labels are in use", labels.limit);
        Ok(Arc::new(Self {
            is_listed: AtomicBool::new(false),
            place: OnceLock::new(),
            _share: labels.take(1).ok_or(BuildError::Misuse.because(why))?,
        }))
    }

    /// Puts it after the tasks that `stream` has stored so far.
    pub fn set(&self, stream: &Stream) -> Result<()> {
        let (model, lane) = stream.binding()?;
        if !self.is_listed.load(Relaxed) || self.place.get().is_some() {
            let why = "a label is set once, after it has been put in a list";
            return Err(BuildError::Misuse.because(why));
        }
        let next = stream.store_control(Control::Label)?;
        self.place
            .get_or_init(|| (Arc::downgrade(&model), lane, next));
        Ok(())
    }

    /// Its lane and step, if it is set in `model`.
    pub(super) fn place_in(&self, model: &Model) -> Option<(usize, usize)> {
        let (ours, lane, next) = self.place.get()?;
        std::ptr::eq(ours.as_ptr(), model).then_some((*lane, *next))
    }
}

impl LabelList {
    /// A label can be in one list, once.
    pub fn new(labels: Vec<Arc<Label>>) -> Result<Arc<Self>> {
        let context = Context::current()?;
        if labels
            .iter()
            .any(|label| label.is_listed.swap(true, Relaxed))
        {
            return Err(BuildError::Misuse.because("a label can be in one list only, once"));
        }
        // SAFETY: the memory is not pageable, and no transfer uses it.
        let table = unsafe { Region::new(memory::allocate(context.device(), 1)?, 1) }?;
        Ok(Arc::new(Self { labels, table }))
    }

    /// Frees its table at once.
    pub fn destroy(&self) -> Result<()> {
        memory::free(self.table.as_ptr(), false)
    }
}

impl Stream {
    /// Stores a jump to the label that the `u32` in `index` picks. An index of `count` or more picks
    /// the last of the first `count` labels.
    pub fn switch_label(&self, index: Region, list: Arc<LabelList>, count: usize) -> Result<()> {
        self.binding()?;
        self.check_integer(&index)?;
        if !(1..=list.labels.len()).contains(&count) {
            let why = format!("the list has {} labels, not {count}", list.labels.len());
            return Err(Error::Invalid(why));
        }
        (self.store_control(Control::SwitchLabel(index, list, count))).map(drop)
    }

    /// Stores a jump to the start of `target`, which is taken if `holds` accepts the order of two
    /// signed integers, of 4 or 8 bytes.
    pub fn switch_stream(
        &self,
        values: [Region; 2],
        holds: fn(Ordering) -> bool,
        target: &Self,
    ) -> Result<()> {
        let lane = target.lane_in(&self.binding()?.0)?;
        values.iter().try_for_each(|it| self.check_integer(it))?;
        (self.store_control(Control::SwitchStream(values, holds, lane))).map(drop)
    }

    /// Stores a task that starts `target` beside this stream.
    pub fn activate(&self, target: &Self) -> Result<()> {
        let lane = target.lane_in(&self.binding()?.0)?;
        self.store_control(Control::Activate(lane)).map(drop)
    }

    /// Gives the number of the lane's steps.
    pub(super) fn store_control(&self, control: Control) -> Result<usize> {
        self.check_context()?;
        let (model, lane) = self.binding()?;
        let task = Recorded::encode(control.into(), Origin::take(), self.device())?;
        model.append(lane, Step::Control(task))
    }

    fn check_integer(&self, region: &Region) -> Result<()> {
        let is_ours = region.place() == Place::Device(self.device().id());
        let is_aligned =
            [4, 8].contains(&region.len()) && region.address().is_multiple_of(region.len());
        let why = "a switch reads an aligned integer in the memory of the stream's device";
        (is_ours && is_aligned)
            .then_some(())
            .ok_or_else(|| Error::Invalid(why.into()))
    }
}

/// The signed integer in a region that [`Stream::check_integer`] has passed.
fn integer(region: &Region) -> i64 {
    // SAFETY: the region keeps its aligned bytes mapped, and its maker rules out races.
    unsafe {
        match region.len() {
            4 => region.as_ptr().cast::<i32>().read().into(),
            _ => region.as_ptr().cast::<i64>().read(),
        }
    }
}

impl Operation for Control {
    fn kind(&self) -> TaskKind {
        match self {
            Self::Label => TaskKind::LabelSet,
            Self::SwitchLabel(..) => TaskKind::LabelSwitch,
            Self::SwitchStream(..) => TaskKind::StreamSwitch,
            Self::Activate(_) => TaskKind::StreamActive,
            Self::End => TaskKind::ModelEnd,
        }
    }

    fn encode(&self, chip: &crate::Chip) -> Result<u64> {
        let is_for_stream = matches!(self, Self::SwitchStream(..) | Self::Activate(_));
        let has = chip.has_stream_switch || !is_for_stream;
        chip.require(has, "switch to a stream or activate one; use labels")
            .map(|()| 1)
    }

    fn run(&self, _: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        let mut is_freed = false;
        self.regions(Origin::default(), &mut |it, _| is_freed |= it.is_freed());
        let why = "a switch's value or its list of labels has been freed";
        (!is_freed)
            .then_some(())
            .ok_or_else(|| Fault::new(FaultKind::Model, why))
    }

    fn flow(&self) -> Flow<'_> {
        match self {
            Self::SwitchLabel(index, list, count) => {
                let index = integer(index) as u32 as usize;
                Flow::ToLabel(&list.labels[index.min(count - 1)])
            }
            Self::SwitchStream([left, right], holds, lane)
                if holds(integer(left).cmp(&integer(right))) =>
            {
                Flow::ToLane(*lane)
            }
            Self::Label | Self::SwitchStream(..) => Flow::Next,
            Self::Activate(lane) => Flow::Activate(*lane),
            Self::End => Flow::End,
        }
    }

    fn regions(&self, _: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        match self {
            Self::SwitchLabel(index, list, _) => [index, &list.table]
                .into_iter()
                .for_each(|it| visit(it, Touch::Read)),
            Self::SwitchStream(values, ..) => values.iter().for_each(|it| visit(it, Touch::Read)),
            Self::Label | Self::Activate(_) | Self::End => {}
        }
    }
}
