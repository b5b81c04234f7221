//! Cores that wait for each other, and kernels that have cores of both types.

use std::marker::PhantomData;

use ascend_core::aicore::{self, CoreType, DATA_BLOCK, KernelType, Local, Memory, Reach, Usage};

use super::flags::UnitOf;
use super::native::{Arguments, Handle, fail};
use super::pipe::{Core, CubeCore, Pipe, VectorCore};
use super::turns::Aside;
use crate::kernel;
use crate::kernel::packing::Plain;
use crate::kernel::translate::ty::{Ty, Value};

/// The ids after it are those of `sync_all`.
const LAST_ID: usize = 10;

/// All cores of a launch. A kernel that takes it as its second parameter is *cooperative*: its blocks
/// all run at once, so they can wait for each other, and there can be no more of them than cores.
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
///
/// #[kernel]
/// fn pass_on(_core: VectorCore, team: Team, slots: &mut Global<i32>) {
///     let (own, next) = (team.block(), (team.block() + 1) % team.blocks());
///     slots.set(16 * own, own as i32);
///     team.sync_all();
///     let neighbour = slots.get(16 * next);
///     team.sync_all();
///     slots.set(16 * own, neighbour);
/// }
///
/// let stream = Device::mock()?.stream()?;
/// let mut slots = stream.zeros(16 * 48)?;
/// launch!(pass_on<<<48, &stream>>>(&mut slots))?;
/// assert_eq!(stream.download(&slots)?[16], 2);
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy)]
#[doc(alias("grid_group", "cudaLaunchCooperativeKernel", "KERNEL_TYPE_MIX_AIV_1_0"))]
pub struct Team<'k> {
    handle: Handle,
    is_mixed: bool,
    /// On a chip that meets in software: the address of the counters, and the room to watch them in.
    software: Option<(usize, Local)>,
    block: PhantomData<&'k ()>,
}

impl<'k> Arguments<'k> {
    /// Takes the first argument of a cooperative kernel, which says where its cores meet.
    pub fn team(&mut self, kernel_type: KernelType) -> Team<'k> {
        let (address, handle) = (usize::read(self.values()), self.handle);
        let chip = handle.chip();
        if chip.has("asc_set_ffts_base_addr") {
            handle.sync_address(address as u64);
        }
        let software = chip.meets_in_software().then(|| {
            let (bytes, mut work) = (DATA_BLOCK as u32 * handle.block().count, Local::default());
            handle.init_buffer(Memory::Ub, bytes.into(), &mut work);
            (address, work)
        });
        Team {
            handle,
            is_mixed: kernel_type.is_mixed(),
            software,
            block: PhantomData,
        }
    }
}

/// The type of a kernel whose first parameter is of this type.
///
/// # Panics
///
/// For a [`MixedCore`] with no team. In a constant, that is a compile error.
pub const fn kernel_type(of_core: KernelType, has_team: bool) -> KernelType {
    match (of_core, has_team) {
        (KernelType::AivOnly, true) => KernelType::MixAiv10,
        (KernelType::AicOnly, true) => KernelType::MixAic10,
        (_, false) if of_core.is_cooperative() => {
            panic!("a kernel with a `MixedCore` takes `team: Team` as its second parameter")
        }
        _ => of_core,
    }
}

impl Value for Team<'_> {
    fn ty() -> Ty {
        Ty::builtin("Team", None)
    }
}

#[kernel]
impl<'k> Team<'k> {
    /// Which block this is, from 0. It is the same on all cores of a block.
    #[intrinsic("(static_cast<uint64_t>(AscendC::GetBlockIdx()) / TaskRatio())")]
    #[inline]
    pub fn block(&self) -> usize {
        let block = self.handle.block();
        (block.index / block.ratio) as usize
    }

    /// How many blocks the launch has.
    #[intrinsic("static_cast<uint64_t>(AscendC::GetBlockNum())")]
    #[inline]
    pub fn blocks(&self) -> usize {
        self.handle.block().count as usize
    }

    /// Waits until every core of the launch has called it, and all their earlier work has ended.
    ///
    /// # Faults
    ///
    /// A deadlock, if another core ends or waits for something else in place of calling it. The
    /// report says where each core is.
    #[doc(alias("SyncAll", "grid.sync"))]
    #[intrinsic("{self}.Meet();")]
    #[inline]
    #[track_caller]
    pub fn sync_all(&self) {
        let (handle, _aside) = (self.handle, Aside::new());
        let count = handle.block().count;
        match self.software {
            Some((address, work)) => {
                let counters = aicore::Global {
                    address: std::ptr::with_exposed_provenance_mut(address),
                    len: u64::from(count) * (DATA_BLOCK / size_of::<i32>()) as u64,
                    name: "".into(),
                    usage: Usage::Flushed,
                };
                handle.sync_in_software(&counters, 0, work, count);
            }
            None if handle.chip().has("SyncAll") => handle.sync_all(!self.is_mixed),
            // Such a chip has one core.
            None => handle.barrier_all(),
        }
    }

    /// The flag with this id, from 0 to 10, between a block's cube core and its vector cores. When the
    /// cube core signals, each vector core can pass one wait. When all vector cores have, the cube
    /// core can. This is Ascend C's mode 2.
    ///
    /// # Faults
    ///
    /// If `id` is over 10, or the kernel has no [`MixedCore`].
    #[intrinsic("{Result} {result} = NewCrossFlag({self}, 2, {id});")]
    #[inline]
    #[track_caller]
    pub fn handover_flag(&self, id: usize) -> CrossFlag<'k> {
        self.flag(Reach::Across, id)
    }

    /// The flag with this id, from 0 to 10, between the vector cores of one block of a [`MixedCore`]
    /// kernel. When both have signalled, each can pass one wait. This is Ascend C's mode 1.
    ///
    /// # Faults
    ///
    /// If `id` is over 10, or the kernel has no [`MixedCore`].
    #[intrinsic("{Result} {result} = NewCrossFlag({self}, 1, {id});")]
    #[inline]
    #[track_caller]
    pub fn pair_flag(&self, id: usize) -> CrossFlag<'k> {
        self.flag(Reach::Vectors, id)
    }

    /// The flag with this id, from 0 to 10, between all cores of the launch that are of this one's
    /// type. When all have signalled, each can pass one wait. This is Ascend C's mode 0.
    ///
    /// # Faults
    ///
    /// If `id` is over 10.
    #[intrinsic("{Result} {result} = NewCrossFlag({self}, 0, {id});")]
    #[inline]
    #[track_caller]
    pub fn peer_flag(&self, id: usize) -> CrossFlag<'k> {
        self.flag(Reach::Peers, id)
    }
}

impl<'k> Team<'k> {
    #[track_caller]
    fn flag(&self, reach: Reach, id: usize) -> CrossFlag<'k> {
        if id > LAST_ID {
            fail(format_args!(
                "a cross-core flag's id is from 0 to {LAST_ID}, not {id}; `sync_all` has the rest"
            ));
        }
        if reach != Reach::Peers && !self.is_mixed {
            fail(format_args!(
                "this flag is between the cores of one block, which has several only in a kernel \
                 with a `MixedCore`; use `peer_flag`"
            ));
        }
        CrossFlag {
            reach,
            id: id as u32,
            block: PhantomData,
        }
    }
}

/// A counter by which cores wait for each other, from a [`Team`]. [`Pipe::signal`] raises it, and
/// [`Pipe::wait_for`] lowers it. It holds at most 15, and must be 0 when the kernel ends.
#[derive(Clone, Copy)]
pub struct CrossFlag<'k> {
    reach: Reach,
    id: u32,
    block: PhantomData<&'k ()>,
}

impl Value for CrossFlag<'_> {
    fn ty() -> Ty {
        Ty::builtin("CrossFlag", None)
    }
}

#[kernel]
impl<'k, K: 'k> Pipe<'k, K>
where
    Self: Value,
{
    /// Signals the flag once the earlier work of `U` has ended, and does not wait. After a store, `U`
    /// is `Mte3` on a vector core and `Fix` on a cube core.
    ///
    /// # Faults
    ///
    /// If this core may be over 15 signals ahead of a waiter, or the id is in use for another kind
    /// of flag; and at the end of the launch, if a signal has met no wait.
    #[doc(alias = "CrossCoreSetFlag")]
    #[intrinsic(format!("{{flag}}.Set<PIPE_{}>();", U::UNIT.name()))]
    #[inline]
    #[track_caller]
    pub fn signal<U: UnitOf<K>>(&self, flag: CrossFlag<'_>) {
        const {
            assert!(
                !matches!(U::UNIT, aicore::Unit::Scalar),
                "the scalar unit cannot signal; any other unit's signal follows its work too"
            )
        };
        let _aside = Aside::new();
        self.handle.signal(flag.reach, U::UNIT, flag.id);
    }

    /// Holds all later work of this core until the flag has been signalled.
    ///
    /// # Faults
    ///
    /// A deadlock, if each core that could signal has ended or waits. The report says where each
    /// core is.
    #[doc(alias = "CrossCoreWaitFlag")]
    #[intrinsic("{flag}.Wait();")]
    #[inline]
    #[track_caller]
    pub fn wait_for(&self, flag: CrossFlag<'_>) {
        let _aside = Aside::new();
        self.handle.wait_for_signal(flag.id);
    }
}

/// One core of a block that has a cube core and `VECTORS` vector cores, 1 or 2. It is the kernel's
/// first parameter, and a [`Team`] is the second. All of them run the kernel, and a `match` gives each
/// its own half, with only its own instructions.
///
/// ```compile_fail,E0080
/// use ascend::prelude::*;
///
/// #[kernel]
/// fn without_a_team(_core: MixedCore) {}
///
/// without_a_team();
/// ```
#[doc(alias("__mix__", "KERNEL_TYPE_MIX_AIC_1_2", "ASCEND_IS_AIC", "ASCEND_IS_AIV"))]
pub enum MixedCore<'k, const VECTORS: usize = 2> {
    /// The block's cube core.
    Cube(CubeCore<'k>),
    /// One of its vector cores.
    Vector(VectorCore<'k>),
}

impl<'k, const VECTORS: usize> Core<'k> for MixedCore<'k, VECTORS> {
    const KERNEL_TYPE: KernelType = match VECTORS {
        1 => KernelType::MixAic11,
        2 => KernelType::MixAic12,
        _ => panic!("a block has 1 or 2 vector cores beside its cube core"),
    };

    #[inline]
    fn running(block: &Arguments<'k>) -> Self {
        match block.handle.block().core_type {
            CoreType::Cube => Self::Cube(Core::running(block)),
            CoreType::Vector => Self::Vector(Core::running(block)),
        }
    }
}

impl<const VECTORS: usize> Value for MixedCore<'_, VECTORS> {
    fn ty() -> Ty {
        Ty::builtin("MixedCore", None)
    }
}

/// What `#[kernel]` makes of a `match`.
macro_rules! halves {
    ($($variant:ident $core:ident: $is:ident $test:literal, $into:ident $other:literal;)*) => {$(
        #[kernel]
        impl<'k, const VECTORS: usize> MixedCore<'k, VECTORS> {
            #[doc(hidden)]
            #[intrinsic($test)]
            #[inline]
            pub fn $is(&self) -> bool {
                matches!(self, Self::$variant(_))
            }

            #[doc(hidden)]
            #[intrinsic("{Result} {result};")]
            #[inline]
            #[track_caller]
            pub fn $into(self) -> $core<'k> {
                match self {
                    Self::$variant(core) => core,
                    _ => fail(format_args!("this is a {} core; use `match`", $other)),
                }
            }
        }
    )*};
}

halves! {
    Cube CubeCore: __is_cube "ASCEND_IS_AIC", __into_cube "vector";
    Vector VectorCore: __is_vector "ASCEND_IS_AIV", __into_vector "cube";
}
