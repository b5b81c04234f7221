//! The C interface between a kernel and its core. `kernel_operator.h` declares the same layouts.

use std::fmt;
use std::panic::Location;

use super::{Checked, Core, Instruction};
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
    /// Which block this is.
    pub index: u32,
    /// How many blocks the launch has.
    pub count: u32,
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
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Site {
    file: *const u8,
    file_len: u32,
    pub(super) line: u32,
}

impl Site {
    /// For a fault whose line is not known.
    pub const UNKNOWN: Self = Self {
        file: "".as_ptr(),
        file_len: 0,
        line: 0,
    };
}

impl From<&'static Location<'static>> for Site {
    #[inline]
    fn from(location: &'static Location<'static>) -> Self {
        let file = location.file();
        Self {
            file: file.as_ptr(),
            file_len: file.len() as u32,
            line: location.line(),
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = Text {
            bytes: self.file,
            len: self.file_len as usize,
        };
        write!(f, "{file}:{}", self.line)
    }
}

/// Where a queue lies in the flow of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Position {
    /// From global memory to the vector unit.
    VecIn,
    /// From the vector unit to global memory.
    VecOut,
    /// Within the vector unit.
    VecCalc,
}

/// A run of the unified buffer.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Local {
    /// Where it starts, in bytes.
    pub offset: u32,
    /// Its size.
    pub bytes: u32,
}

/// A tensor in global memory.
#[repr(C)]
pub struct Global {
    /// Its first element.
    pub address: *mut u8,
    /// The number of its elements.
    pub len: u64,
    /// What a fault calls it; may be empty.
    pub name: Text,
}

/// Declares the table, and fills it with functions that record a broken rule with its line.
macro_rules! table {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $ty:ty),*) = |$core:ident, $site:pat_param| $body:expr;)*) => {
        /// The operations of a core. Each gives `false` if the call broke a rule.
        ///
        /// # Safety
        ///
        /// A [`Global`] or a message must be valid for its length. Any other mistake is a fault.
        #[repr(C)]
        pub struct Table {
            $($(#[$doc])* pub $name: unsafe extern "C" fn(&mut Core, Site, $($ty),*) -> bool,)*
        }

        pub(super) static TABLE: Table = Table {
            $($name: {
                unsafe extern "C" fn $name($core: &mut Core, site: Site, $($arg: $ty),*) -> bool {
                    let $site = site;
                    let checked: Checked = $body;
                    checked.map_err(|problem| $core.report(site, problem)).is_ok()
                }
                $name
            },)*
        };
    };
}

table! {
    /// Gives a queue `buffers` buffers of `bytes` each, and an id.
    fn init_queue(position: Position, depth: u32, buffers: u64, bytes: u64, queue: &mut u32) =
        |core, site| core.pipe.init_queue(core.chip, site, position, depth, buffers, bytes).map(|id| *queue = id);
    /// Reserves one buffer that has no queue.
    fn init_buffer(bytes: u64, tensor: &mut Local) =
        |core, site| core.pipe.init_buffer(core.chip, site, bytes).map(|local| *tensor = local);
    /// Takes a free buffer of a queue.
    fn alloc(queue: u32, tensor: &mut Local) =
        |core, site| core.pipe.alloc(site, queue).map(|local| *tensor = local);
    /// Hands a tensor to the next stage.
    fn enque(queue: u32, tensor: Local) = |core, site| core.pipe.enque(site, queue, tensor);
    /// Takes the oldest tensor from the stage before.
    fn deque(queue: u32, tensor: &mut Local) =
        |core, site| core.pipe.deque(site, queue).map(|local| *tensor = local);
    /// Gives a tensor's buffer back to its queue.
    fn free(queue: u32, tensor: Local) = |core, _| core.pipe.free(queue, tensor);
    /// Narrows a tensor to its elements from `start` up to `end`.
    fn slice(dtype: DType, tensor: &mut Local, start: u64, end: u64) =
        |core, _| tensor.slice(dtype, start, end).map(|part| *tensor = part);
    /// Copies the elements from `start` up to `end` in, and pads them to a whole data block.
    fn copy_in(dtype: DType, dst: Local, src: &Global, start: u64, end: u64) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.copy_in(dtype, dst, src, start, end) };
    /// Copies out to the elements from `start` up to `end`.
    fn copy_out(dtype: DType, dst: &Global, src: Local, start: u64, end: u64) =
        // SAFETY: the table's contract.
        |core, _| unsafe { core.copy_out(dtype, dst, src, start, end) };
    /// Reads one element of global memory into the first bytes of `value`.
    fn read_global(dtype: DType, src: &Global, index: u64, value: &mut [u8; 8]) =
        // SAFETY: the table's contract.
        |core, _| unsafe { src.read(dtype, index, value) };
    /// Reads one element of a local tensor into the first bytes of `value`.
    fn read_local(dtype: DType, src: Local, index: u64, value: &mut [u8; 8]) =
        |core, _| core.memory.read(dtype, src, index, value);
    /// Writes one element of a local tensor from the first bytes of `value`.
    fn write_local(dtype: DType, dst: Local, index: u64, value: &[u8; 8]) =
        |core, _| core.memory.write(dtype, dst, index, value);
    /// Runs an instruction on the first `count` elements. Its [`Form`](super::Form) says which of
    /// the tensors (destination first) it uses, and whether it uses the scalar.
    fn vector(instruction: Instruction, dtype: DType, tensors: &[Local; 3], scalar: &[u8; 8], count: u64) =
        |core, _| core.vector(instruction, dtype, tensors, scalar, count);
    /// Converts the first `count` elements, rounding to nearest even.
    fn cast(to: DType, from: DType, dst: Local, src: Local, count: u64) =
        |core, _| core.cast(to, from, dst, src, count);
    /// Ends the launch with a fault. Unlike other text, `message` need live only for the call.
    fn trap(message: *const u8, len: usize) = |core, _| Err(Text { bytes: message, len }.to_string());
}
