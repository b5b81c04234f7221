//! A Rust kernel's side of the mock's C interface.
//!
//! A [`Handle`] points at the block that is running. It is made only by [`enter`], and lies only in
//! values that cannot outlive that call or leave its thread. A fault unwinds to [`enter`].

use std::fmt;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::ptr::NonNull;

use ascend_core::aicore::{
    self, Atomic, Block, Bursts, Event, Issue, Local, Memory, Padding, Position, Reach, Site, Unit,
    Usage,
};
use ascend_core::aicore::{Fixpipe, FractalLoad, Mmad, NdToNz, NzToNd};
use ascend_core::{Chip, DType};

use super::element::KernelElement;
use super::memory::Global;
use super::pipe::Core;
use crate::kernel::packing::{Plain, Unpacker};

#[derive(Clone, Copy)]
pub(super) struct Handle(NonNull<Block>);

/// What unwinds after the core has recorded a fault.
struct Reported;

/// What unwinds from a failed check of the kernel's own.
struct Failed(String, &'static Location<'static>);

/// A block's arguments.
pub struct Arguments<'k> {
    pub(super) handle: Handle,
    packed: Unpacker<'k>,
}

impl<'k> Arguments<'k> {
    /// The core that runs the block. A kernel takes it once.
    #[inline]
    pub fn core<C: Core<'k>>(&self) -> C {
        C::running(self)
    }

    /// Where the next plain argument is.
    #[inline]
    pub fn values(&mut self) -> &mut Unpacker<'k> {
        &mut self.packed
    }

    /// Takes the next argument, which is a buffer.
    #[inline]
    pub fn global<T: KernelElement>(&mut self, name: &'static str, is_written: bool) -> Global<T> {
        let (address, len) = <(usize, u64)>::read(&mut self.packed);
        let address = std::ptr::with_exposed_provenance_mut(address);
        Global::new(
            self.handle,
            aicore::Global {
                address,
                len,
                name: name.into(),
                usage: if is_written {
                    Usage::Flushed
                } else {
                    Usage::ReadOnly
                },
            },
        )
    }
}

/// Runs one block of a kernel.
///
/// # Safety
///
/// `block` must come from the core. `body` must take the arguments as the launch packed them, and
/// keep none of them.
#[inline]
pub unsafe fn enter(block: &Block, body: impl for<'k> FnOnce(&mut Arguments<'k>)) {
    let handle = Handle(block.into());
    // SAFETY: the core keeps the arguments until the block ends.
    let packed = Unpacker::new(unsafe { std::slice::from_raw_parts(block.args, block.args_len) });
    let run = || body(&mut Arguments { handle, packed });
    if let Err(payload) = super::turns::counting(handle, || catch_unwind(AssertUnwindSafe(run))) {
        handle.report(payload);
    }
}

/// Ends the kernel with a fault at the caller's line, as `panic!` does in a kernel.
///
/// # Panics
///
/// In a build with `panic = "abort"`, where nothing can unwind to the core.
#[cold]
#[track_caller]
pub fn fail(message: fmt::Arguments<'_>) -> ! {
    if cfg!(panic = "abort") {
        panic!("{message}");
    }
    resume_unwind(Box::new(Failed(message.to_string(), Location::caller())))
}

#[cold]
#[track_caller]
fn stop() -> ! {
    if cfg!(panic = "abort") {
        panic!("a kernel broke a rule of the core; build with `panic = \"unwind\"` to learn which");
    }
    resume_unwind(Box::new(Reported))
}

/// Calls an operation of the table for the caller's line, and gives whether it kept the rules.
macro_rules! call {
    ($handle:expr, $site:expr, $name:ident($($argument:expr),*)) => {{
        let block = $handle.block();
        // SAFETY: the block is running, as the module's header says, and has the core to itself. A
        // global tensor comes from the launch's arguments, and a message from a `str`.
        unsafe { (block.table.$name)(&mut *block.core, $site, $($argument),*) }
    }};
}

/// Declares safe forms of the table's operations, which do not return from a fault.
macro_rules! operations {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[inline]
        #[track_caller]
        pub(super) fn $name(self, $($argument: $ty),*) {
            if !call!(self, Location::caller().into(), $name($($argument),*)) {
                stop();
            }
        }
    )*};
}

impl Handle {
    #[inline]
    pub(super) fn block(&self) -> &Block {
        // SAFETY: the block is running, as the module's header says.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(super) fn chip(self) -> &'static Chip {
        // SAFETY: the block is running, and no call of the table is under way.
        unsafe { (*self.block().core).chip() }
    }

    operations! {
        init_queue(position: Position, nd2nz: bool, depth: u32, buffers: u64, bytes: u64, queue: &mut u32);
        init_buffer(memory: Memory, bytes: u64, tensor: &mut Local);
        alloc(queue: u32, tensor: &mut Local);
        enque(queue: u32, tensor: Local);
        deque(queue: u32, tensor: &mut Local);
        free_all_events(queue: u32);
        census(queue: u32, counts: &mut [u32; 2]);
        peek_flag(event: Event, id: &mut u32);
        reserve_flag(event: Event, id: &mut u32);
        set_flag(event: Event, id: u32);
        wait_flag(event: Event, id: u32);
        barrier(unit: Unit);
        barrier_all();
        turns(count: u64);
        slice(dtype: DType, tensor: &mut Local, start: u64, end: u64);
        copy_in(dtype: DType, dst: Local, src: &aicore::Global, start: u64, end: u64);
        copy_out(dtype: DType, dst: &aicore::Global, src: Local, start: u64, end: u64);
        load(dtype: DType, dst: Local, src: &aicore::Global, bursts: &Bursts, padding: &Padding);
        store(dtype: DType, dst: &aicore::Global, src: Local, bursts: &Bursts);
        set_atomic(op: Atomic, dtype: DType);
        clear_atomic();
        write_global(dtype: DType, dst: &aicore::Global, index: u64, value: &[u8; 8]);
        read_global(dtype: DType, src: &aicore::Global, index: u64, value: &mut [u8; 8]);
        dump(dtype: DType, global: Option<&aicore::Global>, local: Local, tag: u32, count: u64);
        read_local(dtype: DType, src: Local, index: u64, value: &mut [u8; 8]);
        write_local(dtype: DType, dst: Local, index: u64, value: &[u8; 8]);
        vector(issue: &mut Issue<'_>);
        nd_to_nz(dtype: DType, dst: Local, src: &aicore::Global, copy: &NdToNz);
        nz_to_nd(dtype: DType, dst: &aicore::Global, src: Local, copy: &NzToNd);
        load_data(dtype: DType, dst: Local, src: Local, load: &FractalLoad);
        load_bias(to: DType, dst: Local, from: DType, src: Local, count: u64);
        mmad(mmad: &Mmad);
        fixpipe(to: DType, dst: &aicore::Global, from: DType, src: Local, fix: &Fixpipe);
        move_sums(to: DType, dst: Local, from: DType, src: Local, fractals: u64, relu: bool);
        sync_address(address: u64);
        signal(reach: Reach, unit: Unit, id: u32);
        wait_for_signal(id: u32);
        sync_all(peers_only: bool);
        sync_in_software(counters: &aicore::Global, start: u64, work: Local, count: u32);
    }

    /// A drop must not unwind. A fault would still be recorded, and end the launch.
    #[inline]
    pub(super) fn free(self, queue: u32, tensor: Local) {
        call!(self, Site::UNKNOWN, free(queue, tensor));
    }

    #[cold]
    fn report(self, payload: Box<dyn std::any::Any + Send>) {
        let (site, message) = match payload.downcast_ref() {
            Some(Failed(message, location)) => ((*location).into(), message.as_str()),
            // The core keeps the first fault, so this is seen only after a panic of the SDK's own.
            None => (Site::UNKNOWN, "the kernel panicked"),
        };
        call!(self, site, trap(message.as_ptr(), message.len()));
    }
}
