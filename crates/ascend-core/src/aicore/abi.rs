//! The C interface between a kernel and its core. `core_table.h` declares the same layouts.

use std::fmt;
use std::panic::Location;

use super::pipe::{Position, Room};
use super::timeline::Call;
use super::{Atomic, Bursts, Checked, Core, CoreType, Event, Issue, Memory, Padding, Reach, Unit};
use super::{Cell, DATA_BLOCK, FRACTAL, Fixpipe, FractalLoad, Mmad, NdToNz, NzToNd, Rows, Unfold};
use crate::DType;

/// A kernel's code for one block. It must return as soon as a call of the [`Table`] gives `false`.
pub type Entry = unsafe extern "C" fn(&Block);

/// What one block of a launch is handed. Its pointers are good until the [`Entry`] returns.
#[repr(C)]
pub struct Block {
    /// The core's operations.
    pub table: &'static Table,
    /// The first argument of each of them.
    pub core: *mut Core,
    /// The packed arguments, with no alignment.
    pub args: *const u8,
    /// The number of bytes at `args`.
    pub args_len: usize,
    /// Which core this is, of the launch's cores of its type: `GetBlockIdx`.
    pub index: u32,
    /// How many blocks the launch has.
    pub count: u32,
    /// The core that runs it.
    pub core_type: CoreType,
    /// Which of its block's cores of that type it is.
    pub sub_index: u32,
    /// How many those are.
    pub ratio: u32,
}

/// Text that lives as long as the process.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Text {
    bytes: *const u8,
    len: usize,
}

impl From<&'static str> for Text {
    #[inline]
    fn from(text: &'static str) -> Self {
        Self {
            bytes: text.as_ptr(),
            len: text.len(),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the bytes are static, as the type requires.
        let bytes = unsafe { std::slice::from_raw_parts(self.bytes, self.len) };
        f.write_str(&String::from_utf8_lossy(bytes))
    }
}

/// A line of a kernel's source. It fits in two registers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C)]
pub struct Site {
    file: *const u8,
    /// The name's length, and above it the line. As one word, it is copied without a stall.
    place: u64,
}

impl Site {
    /// For a fault whose line is not known.
    pub const UNKNOWN: Self = Self {
        file: "".as_ptr(),
        place: 0,
    };

    #[inline]
    pub(super) fn line(self) -> u32 {
        (self.place >> 32) as u32
    }
}

impl From<&'static Location<'static>> for Site {
    #[inline]
    fn from(location: &'static Location<'static>) -> Self {
        let file = location.file();
        Self {
            file: file.as_ptr(),
            place: file.len() as u64 | u64::from(location.line()) << 32,
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = Text {
            bytes: self.file,
            len: self.place as u32 as usize,
        };
        write!(f, "{file}:{}", self.line())
    }
}

/// A run of a core's memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Local {
    /// Where it starts, in bytes, with the number of its [`Memory`] in the top byte.
    pub offset: u32,
    /// Its size.
    pub bytes: u32,
}

/// How a kernel uses a tensor in global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Usage {
    /// In any way, and its scalar accesses leave their lines in the cache.
    Cached,
    /// In any way, but it flushes the cache's line around each scalar access.
    Flushed,
    /// Nothing in the launch writes it, so its reads cannot race.
    ReadOnly,
    /// Its scalar accesses go round the cache, so cores may signal to each other with them.
    Uncached,
    /// It only gets stores of zeros, which other cores may make too.
    Zeroed,
}

/// A tensor in global memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Global {
    /// Its first element.
    pub address: *mut u8,
    /// The number of its elements.
    pub len: u64,
    /// What a fault calls it; may be empty.
    pub name: Text,
    /// How the kernel uses it.
    pub usage: Usage,
}

/// Declares the table, and fills it with functions that record a broken rule with its line.
///
/// After `=>`, a row says what its call means for the timeline of a recorded block.
macro_rules! table {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $ty:ty),*) = |$core:ident, $site:pat_param| $body:expr $(=> $call:expr)?;)*) => {
        /// The operations of a core. Each gives `false` if the call broke a rule.
        ///
        /// In a cooperative launch, `turns`, `signal`, an uncached read and the calls that wait may run other cores on
        /// the same thread. Their caller must put back what it keeps in thread-locals.
        ///
        /// # Safety
        ///
        /// A [`Global`], a message or the cells of [`Rows`] must be valid for their length. Any other mistake is a fault.
        #[repr(C)]
        pub struct Table {
            $($(#[$doc])* pub $name: unsafe extern "C" fn(&mut Core, Site, $($ty),*) -> bool,)*
        }

        pub(super) static TABLE: Table = Table {
            $($name: {
                unsafe extern "C" fn $name($core: &mut Core, site: Site, $($arg: $ty),*) -> bool {
                    let $site = site;
                    $core.memory.site = site;
                    let checked: Checked = $body;
                    checked.map_or_else(|problem| $core.refuse(site, problem), |()| true)
                }
                $name
            },)*
        };

        /// What a recorded core has in its place.
        pub(super) static RECORDING: Table = Table {
            $($name: {
                unsafe extern "C" fn $name($core: &mut Core, site: Site, $($arg: $ty),*) -> bool {
                    let call = None$(.or(Some($call)))?.unwrap_or(Call::Other);
                    // Hidden from the optimiser, so that no function of the plain table is built twice.
                    let plain = std::hint::black_box(TABLE.$name);
                    // SAFETY: the table's contract.
                    $core.record(call, &mut |core| unsafe { plain(core, site, $($arg),*) })
                }
                $name
            },)*
        };
    };
}

table! {
    /// Gives a queue `buffers` buffers of `bytes` each, and an id. `nd2nz` is its `TQueConfig`'s.
    fn init_queue(position: Position, nd2nz: bool, depth: u32, buffers: u64, bytes: u64, queue: &mut u32) =
        |core, _| core.pipe.init_queue(&mut core.memory, position, nd2nz, depth, buffers, Room::Next(bytes)).map(|id| *queue = id)
        => Call::Buffers;
    /// The same, with the buffers from `first` on.
    fn place_queue(position: Position, depth: u32, buffers: u64, first: Local, queue: &mut u32) =
        |core, _| core.pipe.init_queue(&mut core.memory, position, false, depth, buffers, Room::At(first)).map(|id| *queue = id);
    /// Gives a tensor at an offset into a memory, or at a pointer into the unified buffer.
    fn place(memory: Memory, address: u64, bytes: u64, tensor: &mut Local) =
        |core, _| core.memory.place(memory, address, bytes).map(|local| *tensor = local)
        => core.memory.place(memory, address, bytes).map_or(Call::Other, Call::Tensor);
    /// Gives the part of a memory that no buffer has, and does not reserve it.
    fn rest(memory: Memory, tensor: &mut Local) = |core, _| { *tensor = core.pipe.rest(core.chip, memory); Ok(()) };
    /// Lets buffers take the reserved end of a memory.
    fn unreserve(memory: Memory) = |core, _| { core.pipe.unreserve(memory); Ok(()) };
    /// Waits for the last uses of a queue's buffers, and ends it.
    fn retire(queue: u32) = |core, _| core.pipe.retire(&mut core.memory, queue);
    /// Ends all queues, and takes back all buffers.
    fn reset_pipe() = |core, _| core.pipe.reset(&mut core.memory);
    /// Gives the address of the unified buffer, which is good until the block ends.
    fn window(start: &mut u64) = |core, _| { *start = core.memory.window(); Ok(()) };
    /// Makes an array in the unified buffer new.
    fn blank(array: Local) = |core, _| core.memory.blank(array)
        => Call::Tensor(array);
    /// Counts what has since been written to it through a pointer as written.
    fn notice(array: Local) = |core, _| core.memory.notice(array);
    /// Reserves one buffer that has no queue.
    fn init_buffer(memory: Memory, bytes: u64, tensor: &mut Local) =
        |core, site| core.pipe.init_buffer(core.chip, site, memory, bytes).map(|local| *tensor = local)
        => Call::Buffers;
    /// Takes a free buffer of a queue.
    fn alloc(queue: u32, tensor: &mut Local) =
        |core, _| core.pipe.alloc(&mut core.memory, queue).map(|local| *tensor = local);
    /// Hands a tensor to the next stage.
    fn enque(queue: u32, tensor: Local) = |core, _| core.pipe.enque(&mut core.memory, queue, tensor);
    /// Takes the oldest tensor from the stage before; at depth 0, the one that is given.
    fn deque(queue: u32, tensor: &mut Local) =
        |core, _| core.pipe.deque(&mut core.memory, queue, *tensor).map(|local| *tensor = local);
    /// Gives a tensor's buffer back to its queue.
    fn free(queue: u32, tensor: Local) = |core, _| core.pipe.free(&mut core.memory, queue, tensor);
    /// Gives back the flags of a queue's buffers.
    fn free_all_events(queue: u32) = |core, _| core.pipe.free_all_events(&mut core.memory.order, queue);
    /// Counts a queue's buffers that are enqueued, and those that are free.
    fn census(queue: u32, counts: &mut [u32; 2]) = |core, _| core.pipe.census(queue).map(|census| *counts = census);
    /// Gives the lowest id of an event that is not reserved.
    fn peek_flag(event: Event, id: &mut u32) = |core, _| core.memory.order.peek(event).map(|free| *id = free);
    /// Reserves that id.
    fn reserve_flag(event: Event, id: &mut u32) = |core, _| core.memory.order.reserve(event).map(|free| *id = free);
    /// Gives an id back.
    fn release_flag(event: Event, id: u32) = |core, _| core.memory.order.release(event, id);
    /// Sets a flag once the earlier work of its first pipe has ended.
    fn set_flag(event: Event, id: u32) = |core, site| core.memory.order.set(site, event, id);
    /// Holds a flag's second pipe until the flag is set, and clears it.
    fn wait_flag(event: Event, id: u32) = |core, _| core.memory.order.wait(event, id);
    /// Holds a pipe until its earlier work has ended.
    fn barrier(unit: Unit) = |core, _| core.memory.order.barrier(unit);
    /// Holds every pipe until all earlier work has ended.
    fn barrier_all() = |core, _| { core.memory.order.barrier_all(); Ok(()) };
    /// Counts turns of a loop. It gives `false` too if the launch has been aborted.
    fn turns(count: u64) = |core, _| core.turns(count);
    /// Narrows a tensor to its elements from `start` up to `end`.
    fn slice(dtype: DType, tensor: &mut Local, start: u64, end: u64) =
        |core, _| tensor.slice(dtype, start, end).map(|part| *tensor = part);
    /// Copies the elements from `start` up to `end` in, and pads them to a whole data block.
    fn copy_in(dtype: DType, dst: Local, src: &Global, start: u64, end: u64) =
        // SAFETY: the table's contract.
        |core, _| src.holds(dtype, start, end).and_then(|()| unsafe { core.load(dtype, dst, src, &Bursts::single(dtype, start, end), &Padding::default()) })
        => Call::load(core, dtype, dst, [1, end.wrapping_sub(start)]);
    /// Copies out to the elements from `start` up to `end`.
    fn copy_out(dtype: DType, dst: &Global, src: Local, start: u64, end: u64) =
        // SAFETY: the table's contract.
        |core, _| dst.holds(dtype, start, end).and_then(|()| unsafe { core.store(dtype, dst, src, &Bursts::single(dtype, start, end)) }).and_then(|()| core.widen_store(dtype, dst, start, end))
        => Call::store(core, dtype, src, [1, end.wrapping_sub(start)]);
    /// Copies bursts in.
    fn load(dtype: DType, dst: Local, src: &Global, bursts: &Bursts, padding: &Padding) =
        // SAFETY: the table's contract.
        |core, _| core.allow(bursts, dst).and_then(|()| unsafe { core.load(dtype, dst, src, bursts, padding) })
        => Call::load(core, DType::U8, dst, [bursts.count, bursts.len]);
    /// Copies bursts out.
    fn store(dtype: DType, dst: &Global, src: Local, bursts: &Bursts) =
        // SAFETY: the table's contract.
        |core, _| core.allow(bursts, src).and_then(|()| unsafe { core.store(dtype, dst, src, bursts) })
        => Call::store(core, DType::U8, src, [bursts.count, bursts.len]);
    /// Makes the copies out that follow atomic.
    fn set_atomic(op: Atomic, dtype: DType) = |core, _| core.set_atomic(op, dtype);
    /// Makes them ordinary again.
    fn clear_atomic() = |core, _| { core.atomic = None; Ok(()) };
    /// Writes back and drops the scalar unit's cache line that holds `address`; all lines, for null.
    fn flush(address: *const u8) = |core, _| { core.traffic.flush(&mut core.memory.order, address.addr() as u64); Ok(()) };
    /// Writes one element of global memory from the first bytes of `value`.
    fn write_global(dtype: DType, dst: &Global, index: u64, value: &[u8; 8]) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.write_global(dtype, dst, index, value) }
        => Call::scalar("SetValue", dtype);
    /// Reads one element of global memory into the first bytes of `value`.
    fn read_global(dtype: DType, src: &Global, index: u64, value: &mut [u8; 8]) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.read_global(dtype, src, index, value) }
        => Call::scalar("GetValue", dtype);
    /// Reads one element of a local tensor into the first bytes of `value`.
    fn read_local(dtype: DType, src: Local, index: u64, value: &mut [u8; 8]) =
        |core, _| core.memory.read(dtype, src, index, value)
        => Call::scalar("GetValue", dtype);
    /// Writes one element of a local tensor from the first bytes of `value`.
    fn write_local(dtype: DType, dst: Local, index: u64, value: &[u8; 8]) =
        |core, _| core.memory.write(dtype, dst, index, value)
        => Call::scalar("SetValue", dtype);
    /// Runs a vector instruction.
    fn vector(issue: &mut Issue<'_>) = |core, _| core.memory.order.require(Unit::Vector).and_then(|()| core.vector(issue))
        => Call::vector(issue);
    /// Transposes a matrix in the unified buffer.
    fn transpose(dtype: DType, dst: Local, src: Local, rows: u64, cols: u64) =
        |core, _| core.memory.order.require(Unit::Vector).and_then(|()| core.memory.transpose(dtype, [dst, src], [rows, cols]))
        => Call::pass("Transpose", dtype, [rows, cols]);
    /// Transposes 16 data blocks into 16 others.
    fn transpose_blocks(dtype: DType, dsts: &[Local; 16], srcs: &[Local; 16], to_high: bool, from_high: bool) =
        |core, _| core.memory.order.require(Unit::Vector).and_then(|()| core.memory.transpose_blocks(dtype, [dsts, srcs], [to_high, from_high]))
        => Call::pass("TransDataTo5HD", dtype, [16, 16.min(DATA_BLOCK / dtype.size()) as u64]);
    /// Copies rows in as fractals.
    fn nd_to_nz(dtype: DType, dst: Local, src: &Global, copy: &NdToNz) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.nd_to_nz(dtype, dst, src, copy) }
        => Call::load(core, dtype, dst, [copy.rows, copy.cols]);
    /// Copies fractals of the unified buffer out as rows.
    fn nz_to_nd(dtype: DType, dst: &Global, src: Local, copy: &NzToNd) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.nz_to_nd(dtype, dst, src, copy) }
        => Call::store(core, dtype, src, [copy.rows, copy.cols]);
    /// Copies fractals from L1 to L0A or L0B.
    fn load_data(dtype: DType, dst: Local, src: Local, load: &FractalLoad) = |core, _| core.load_data(dtype, dst, src, load)
        => Call::load_data(core, dtype, [dst, src], load);
    /// Copies elements from L1 to the bias table.
    fn load_bias(to: DType, dst: Local, from: DType, src: Local, count: u64) = |core, _| core.load_bias(to, dst, from, src, count)
        => Call::transfer(core, from, [dst, src], count);
    /// Multiplies two matrices.
    fn mmad(mmad: &Mmad) = |core, _| core.mmad(mmad)
        => Call::mmad(core, mmad);
    /// Copies sums from L0C to global memory.
    fn fixpipe(to: DType, dst: &Global, from: DType, src: Local, fix: &Fixpipe) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.fixpipe(to, dst, from, src, fix) }
        => Call::fixpipe(core, to, fix);
    /// Copies fractals of sums from L0C to the unified buffer.
    fn move_sums(to: DType, dst: Local, from: DType, src: Local, fractals: u64, relu: bool) =
        |core, _| core.move_sums(to, dst, from, src, fractals, relu)
        => Call::transfer(core, to, [dst, src], fractals.saturating_mul(16 * 16));
    /// Unfolds a feature map from L1 to L0A or L0B.
    fn unfold(dtype: DType, dst: Local, src: Local, load: &Unfold) = |core, _| core.unfold(dtype, dst, src, load)
        => Call::unfold(core, dtype, [dst, src], load);
    /// Fills runs of L1, L0A or L0B: so many, of so many blocks, with such a gap.
    fn fill_fractals(dtype: DType, dst: Local, runs: &[u16; 3], value: &[u8; 8]) = |core, _| core.fill_fractals(dtype, dst, *runs, value)
        => Call::fill(dtype, dst, runs);
    /// Loads the indices of a sparse right operand.
    fn load_indices(dst: Local, src: Local, fractals: u8) = |core, _| core.load_indices(dst, src, fractals)
        => Call::transfer(core, DType::U8, [dst, src], u64::from(fractals) * FRACTAL as u64 / 4);
    /// Gives all of L0C back to `Mmad`.
    fn clear_unit_flags() = |core, _| { core.memory.cube.unit_flags.clear(); Ok(()) };
    /// Reads rows of a tensor for the vector library.
    fn read_rows(rows: &Rows, numbers: *mut Cell) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.read_rows(rows, numbers) }
        => Call::library(rows);
    /// Writes them, or with no `numbers` leaves them arbitrary.
    fn write_rows(rows: &Rows, numbers: *const Cell) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.write_rows(rows, numbers) }
        => Call::library(rows);
    /// Holds the core until a counter in global memory lies between two values.
    fn await_count(counters: &Global, index: u64, least: i32, most: i32) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.await_count(counters, index, least, most) };
    /// Sets such a counter, or adds to it.
    fn count(counters: &Global, index: u64, value: i32, adds: bool) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.count(counters, index, value, adds) };
    /// Prints the first `count` elements of `global`, or else of `local`, under a tag.
    fn dump(dtype: DType, global: Option<&Global>, local: Local, tag: u32, count: u64) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.dump(dtype, global, local, tag, count) };
    /// Tells the core where the hardware counts cross-core flags.
    fn sync_address(address: u64) = |core, _| super::team::check_address(address);
    /// Sets a cross-core flag once the earlier work of `unit` has ended.
    fn signal(reach: Reach, unit: Unit, id: u32) = |core, _| core.signal(reach, unit, id);
    /// Holds the core until a cross-core flag is set.
    fn wait_for_signal(id: u32) = |core, _| core.wait_for_signal(id);
    /// Waits for all cores of this one's type, or else of both types.
    fn sync_all(peers_only: bool) = |core, _| core.sync_all(peers_only);
    /// Waits for the first `count` vector cores, by counters in global memory from `start` on.
    fn sync_in_software(counters: &Global, start: u64, work: Local, count: u32) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.sync_in_software(counters, start, work, count) };
    /// Gives the bytes of the allocation of global memory that holds `address`, if there is one.
    fn allocation(address: *const u8, bytes: &mut Global) =
        |core, _| { (bytes.address, bytes.len) = crate::memory::allocation_at(address).unwrap_or_default(); Ok(()) };
    /// Leaves all order to the block itself, as `--cce-auto-sync=off` does.
    fn manual_sync() = |core, _| { core.memory.is_manual = true; Ok(()) };
    /// Ends the launch with a fault. Unlike other text, `message` need live only for the call.
    fn trap(message: *const u8, len: usize) = |core, _| Err(Text { bytes: message, len }.to_string());
}
