//! As much of OpenCL as the peers need, opened at run time.
//!
//! The wrapper crates ask for an event with each command, which would slow the peer down.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use libloading::Library;

type Handle = *mut c_void;

const DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF;
const PLATFORM_NAME: u32 = 0x0902;
const MEM_READ_WRITE: u64 = 1;

macro_rules! calls {
    ($($name:ident($($type:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        struct Calls {
            $($name: unsafe extern "C" fn($($type),*) -> $result,)*
        }

        impl Calls {
            fn load(library: &'static Library) -> Result<Self> {
                // SAFETY: these are the signatures of the OpenCL standard, and the library stays.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

calls! {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    clGetPlatformInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    clCreateContext(*const isize, u32, *const Handle, Handle, Handle, *mut i32) -> Handle;
    clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    clCreateBuffer(Handle, u64, usize, Handle, *mut i32) -> Handle;
    clCreateProgramWithSource(Handle, u32, *const *const c_char, *const usize, *mut i32) -> Handle;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Handle, Handle) -> i32;
    clCreateKernel(Handle, *const c_char, *mut i32) -> Handle;
    clSetKernelArg(Handle, u32, usize, *const Handle) -> i32;
    clEnqueueNDRangeKernel(Handle, Handle, u32, *const usize, *const usize, *const usize, u32, *const Handle, *mut Handle) -> i32;
    clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const f32, u32, *const Handle, *mut Handle) -> i32;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut f32, u32, *const Handle, *mut Handle) -> i32;
    clEnqueueCopyBuffer(Handle, Handle, Handle, usize, usize, usize, u32, *const Handle, *mut Handle) -> i32;
    clFinish(Handle) -> i32;
    clReleaseEvent(Handle) -> i32;
    clReleaseMemObject(Handle) -> i32;
}

/// One OpenCL device. It and its queues and kernels last as long as the process.
pub struct OpenCl {
    calls: Calls,
    device: Handle,
    context: Handle,
}

// SAFETY: OpenCL's contexts may be used from any thread.
unsafe impl Send for OpenCl {}
// SAFETY: as for `Send`.
unsafe impl Sync for OpenCl {}

pub struct Queue(&'static Calls, Handle);
pub struct Kernel(Handle);
pub struct Event(&'static Calls, Handle);

/// An array of `f32`.
pub struct Buffer {
    calls: &'static Calls,
    handle: Handle,
    len: usize,
}

/// PoCL, or `None` and a line on how to install it.
pub fn pocl() -> Option<&'static OpenCl> {
    static POCL: LazyLock<Option<OpenCl>> = LazyLock::new(|| {
        let hint = |error: &_| eprintln!("no PoCL ({error}): apt-get install pocl-opencl-icd");
        OpenCl::open("libOpenCL.so.1", "Portable")
            .inspect_err(hint)
            .ok()
    });
    POCL.as_ref()
}

fn check(code: i32) -> Result<()> {
    ensure!(code == 0, "OpenCL error {code}");
    Ok(())
}

fn create(call: impl FnOnce(*mut i32) -> Handle) -> Result<Handle> {
    let mut code = 0;
    let handle = call(&mut code);
    check(code).map(|()| handle)
}

impl OpenCl {
    /// Opens the first device of the platform whose name starts with `platform`.
    pub fn open(library: &str, platform: &str) -> Result<Self> {
        // SAFETY: an OpenCL library does no harm as it loads. Below, each out parameter is valid
        // for the size given, and each handle comes from the call before.
        unsafe {
            let calls = Calls::load(Box::leak(Box::new(Library::new(library)?)))?;
            let (mut platforms, mut count) = ([null_mut(); 16], 0);
            check((calls.clGetPlatformIDs)(
                16,
                platforms.as_mut_ptr(),
                &mut count,
            ))?;
            let is_wanted = |id: &Handle| {
                let mut name = [0; 256];
                (calls.clGetPlatformInfo)(*id, PLATFORM_NAME, 256, name.as_mut_ptr(), null_mut());
                name.starts_with(platform.as_bytes())
            };
            let id = platforms.into_iter().take(count as usize).find(is_wanted);
            let (id, mut device) = (id.context("no such platform")?, null_mut());
            check((calls.clGetDeviceIDs)(
                id,
                DEVICE_TYPE_ALL,
                1,
                &mut device,
                null_mut(),
            ))?;
            let none = null_mut();
            let context =
                create(|code| (calls.clCreateContext)(null(), 1, &device, none, none, code))?;
            Ok(Self {
                calls,
                device,
                context,
            })
        }
    }

    pub fn queue(&'static self) -> Result<Queue> {
        // SAFETY: the handles are live.
        let make =
            |code| unsafe { (self.calls.clCreateCommandQueue)(self.context, self.device, 0, code) };
        Ok(Queue(&self.calls, create(make)?))
    }

    pub fn buffer(&'static self, len: usize) -> Result<Buffer> {
        let calls = &self.calls;
        // SAFETY: the context is live.
        let make = |code| unsafe {
            (calls.clCreateBuffer)(self.context, MEM_READ_WRITE, len * 4, null_mut(), code)
        };
        Ok(Buffer {
            calls,
            handle: create(make)?,
            len,
        })
    }

    /// Builds the kernel named `run` in `source`, and binds its arguments.
    pub fn kernel(&self, source: &str, arguments: &[&Buffer]) -> Result<Kernel> {
        let (calls, source, none) = (&self.calls, CString::new(source)?, null_mut());
        // SAFETY: the strings end in NUL, and the handles are live.
        unsafe {
            let text = source.as_ptr();
            let program = create(|code| {
                (calls.clCreateProgramWithSource)(self.context, 1, &text, null(), code)
            })?;
            check((calls.clBuildProgram)(
                program,
                1,
                &self.device,
                null(),
                none,
                none,
            ))?;
            let kernel = create(|code| (calls.clCreateKernel)(program, c"run".as_ptr(), code))?;
            for (index, buffer) in (0..).zip(arguments) {
                check((calls.clSetKernelArg)(
                    kernel,
                    index,
                    size_of::<Handle>(),
                    &buffer.handle,
                ))?;
            }
            Ok(Kernel(kernel))
        }
    }
}

impl Queue {
    /// Queues `items` work items. The kernel must keep within its buffers, which must be alive.
    pub fn launch(&self, kernel: &Kernel, items: usize) -> Result<()> {
        self.enqueue(kernel, items, None, null_mut())
    }

    /// Queues one work item after `previous`, and gives its event.
    pub fn launch_after(&self, kernel: &Kernel, previous: Option<&Event>) -> Result<Event> {
        let mut event = null_mut();
        self.enqueue(kernel, 1, previous, &mut event)?;
        Ok(Event(self.0, event))
    }

    fn enqueue(
        &self,
        kernel: &Kernel,
        items: usize,
        after: Option<&Event>,
        event: *mut Handle,
    ) -> Result<()> {
        let (waits, list) = after.map_or((0, null()), |event| (1, &raw const event.1));
        // SAFETY: the handles are live, and the benchmark's kernels keep within their buffers.
        check(unsafe {
            (self.0.clEnqueueNDRangeKernel)(
                self.1,
                kernel.0,
                1,
                null(),
                &items,
                null(),
                waits,
                list,
                event,
            )
        })
    }

    /// Queues an upload. The slice is static, so it outlives the copy.
    pub fn write(&self, to: &Buffer, from: &'static [f32]) -> Result<()> {
        let bytes = size_of_val(from);
        // SAFETY: `from` stays valid, and OpenCL checks the buffer's bounds.
        check(unsafe {
            (self.0.clEnqueueWriteBuffer)(
                self.1,
                to.handle,
                0,
                0,
                bytes,
                from.as_ptr(),
                0,
                null(),
                null_mut(),
            )
        })
    }

    /// Queues `times` downloads of the buffer, waits for them, and gives the contents.
    pub fn read(&self, from: &Buffer, times: usize) -> Result<Vec<f32>> {
        let mut to = vec![0.0; from.len];
        let (address, bytes) = (to.as_mut_ptr(), from.len * 4);
        let read = |_| {
            // SAFETY: `to` has room, and is left alone until the queue has finished.
            check(unsafe {
                (self.0.clEnqueueReadBuffer)(
                    self.1,
                    from.handle,
                    0,
                    0,
                    bytes,
                    address,
                    0,
                    null(),
                    null_mut(),
                )
            })
        };
        let queued = (0..times).try_for_each(read);
        self.finish().and(queued).map(|()| to)
    }

    pub fn copy(&self, to: &Buffer, from: &Buffer) -> Result<()> {
        // SAFETY: the handles are live, and OpenCL checks the bounds.
        check(unsafe {
            (self.0.clEnqueueCopyBuffer)(
                self.1,
                from.handle,
                to.handle,
                0,
                0,
                from.len * 4,
                0,
                null(),
                null_mut(),
            )
        })
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        check(unsafe { (self.0.clFinish)(self.1) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and OpenCL keeps the memory for queued work.
        unsafe { (self.calls.clReleaseMemObject)(self.handle) };
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is live.
        unsafe { (self.0.clReleaseEvent)(self.1) };
    }
}
