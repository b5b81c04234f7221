//! A private device, tensors on it in many layouts, and both phases of a call.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

pub use ascend_core::DType::{self, *};
pub use ascend_sys::aclnn::*;
pub use ascend_sys::*;
use half::{bf16, f16};

pub static API: &Api = Api::mock();
pub const FLOATS: [DType; 3] = [F32, F16, Bf16];

/// A code and its message.
pub type Outcome = Result<(), (i32, String)>;

pub fn outcome(code: i32) -> Outcome {
    match code {
        ACL_SUCCESS => Ok(()),
        _ => Err((
            code,
            unsafe { CStr::from_ptr(API.aclGetRecentErrMsg()) }
                .to_str()
                .unwrap()
                .into(),
        )),
    }
}

/// Runs phase one, and gives the executor and the size of its workspace.
macro_rules! plan {
    ($operator:ident($($argument:expr),*)) => {{
        let (mut size, mut executor) = (0, std::ptr::null_mut());
        let plan = $operator.find(API).unwrap().plan;
        outcome(unsafe { plan($($argument,)* &mut size, &mut executor) }).map(|()| (executor, size))
    }};
}

/// Runs both phases, and waits.
macro_rules! call {
    ($rig:expr, $operator:ident $arguments:tt) => {
        plan!($operator $arguments).and_then(|(executor, size)| {
            let workspace = $rig.allocate(size as usize);
            let run = $operator.find(API).unwrap().run;
            outcome(unsafe { run(workspace, size, executor, $rig.stream) })?;
            let result = $rig.synchronize();
            outcome(unsafe { API.aclrtFree(workspace) }).and(result)
        })
    };
}

/// How a tensor lies in its storage.
#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Dense,
    /// With the last two dimensions swapped.
    Transposed,
    /// With the dimensions in reverse order.
    Reversed,
    /// As part of a larger tensor.
    Narrowed,
    /// As every other element.
    Stepped,
}

pub use Layout::*;
pub const LAYOUTS: [Layout; 5] = [Dense, Transposed, Reversed, Narrowed, Stepped];

pub struct Rig {
    device: std::sync::Arc<ascend_core::Device>,
    pub stream: aclrtStream,
    seed: Cell<u64>,
}

impl Rig {
    /// Its tasks run only when the host waits for them.
    pub fn new() -> Self {
        let order = ascend_core::Order::OnDemand;
        let config = ascend_core::DeviceConfig {
            memory: 1 << 30,
            order,
            ..Default::default()
        };
        let (device, mut stream) = (ascend_core::Device::create_private(config), null_mut());
        unsafe {
            outcome(API.aclrtSetDevice(device.id())).unwrap();
            outcome(API.aclrtCreateStream(&mut stream)).unwrap();
        }
        Self {
            device,
            stream,
            seed: Cell::new(1),
        }
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.random() % choices.len()]
    }

    fn random(&self) -> usize {
        self.seed.set(
            self.seed
                .get()
                .wrapping_mul(0x5851_f42d_4c95_7f2d)
                .wrapping_add(1),
        );
        (self.seed.get() >> 33) as usize
    }

    pub fn allocate(&self, bytes: usize) -> *mut c_void {
        let mut address = null_mut();
        outcome(unsafe { API.aclrtMalloc(&mut address, bytes.max(1), ACL_MEM_MALLOC_HUGE_FIRST) })
            .unwrap();
        address
    }

    pub fn synchronize(&self) -> Outcome {
        outcome(unsafe { API.aclrtSynchronizeStream(self.stream) })
    }

    /// A tensor of random values, none of them 0, that every type holds exactly.
    pub fn tensor(&self, dtype: DType, shape: &[usize], layout: Layout) -> Tensor {
        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        match layout {
            Transposed if shape.len() > 1 => order.swap(0, 1),
            Reversed => order.reverse(),
            _ => {}
        }
        let (offset, margin, mut len) = match layout {
            Narrowed => (3, 1, 1),
            Stepped => (1, 0, 2),
            _ => (0, 0, 1),
        };
        let mut strides = vec![0; shape.len()];
        for axis in order {
            (strides[axis], len) = (len, len * (shape[axis] + margin));
        }
        let value = |_| {
            let odd = (self.random() % 128) as f64 * 2.0 - 127.0;
            encode(
                dtype,
                if matches!(dtype, F16 | Bf16 | F32 | F64) {
                    odd / 64.0
                } else {
                    odd
                },
            )
        };
        let initial: Vec<u8> = (0..offset + len).flat_map(value).collect();
        let storage = Storage {
            address: self.allocate(initial.len()),
            dtype,
            initial,
        };
        storage.upload(&storage.initial);
        storage.view(shape, &strides, offset)
    }

    /// The same, in a layout picked at random.
    pub fn any(&self, dtype: DType, shape: &[usize]) -> Tensor {
        self.tensor(dtype, shape, self.pick(&LAYOUTS))
    }

    pub fn holding(&self, dtype: DType, shape: &[usize], values: &[f64]) -> Tensor {
        let tensor = self.any(dtype, shape);
        let mut bytes = tensor.storage.initial.clone();
        for (place, &value) in tensor.places().into_iter().zip(values) {
            bytes[place * dtype.size()..][..dtype.size()].copy_from_slice(&encode(dtype, value));
        }
        tensor.storage.upload(&bytes);
        tensor
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.device.remove_private();
    }
}

fn encode(dtype: DType, x: f64) -> Vec<u8> {
    match dtype {
        F16 => f16::from_f64(x).to_le_bytes().into(),
        Bf16 => bf16::from_f64(x).to_le_bytes().into(),
        F32 => (x as f32).to_le_bytes().into(),
        F64 => x.to_le_bytes().into(),
        Bool => vec![u8::from(x > 0.0)],
        _ => (x as i64).to_le_bytes()[..dtype.size()].into(),
    }
}

fn decode(dtype: DType, bytes: &[u8]) -> f64 {
    let bits = bytes
        .iter()
        .rev()
        .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let unused = 64 - 8 * bytes.len();
    match dtype {
        F16 => f16::from_bits(bits as u16).into(),
        Bf16 => bf16::from_bits(bits as u16).into(),
        F32 => f32::from_bits(bits as u32).into(),
        F64 => f64::from_bits(bits),
        I8 | I16 | I32 | I64 => ((bits << unused) as i64 >> unused) as f64,
        _ => bits as f64,
    }
}

/// Device memory, which lives as long as the rig.
#[derive(Clone)]
pub struct Storage {
    pub address: *mut c_void,
    dtype: DType,
    initial: Vec<u8>,
}

impl Storage {
    fn copy(dst: *mut c_void, src: *const c_void, len: usize, kind: aclrtMemcpyKind) {
        if len > 0 {
            outcome(unsafe { API.aclrtMemcpy(dst, len, src, len, kind) }).unwrap();
        }
    }

    fn upload(&self, bytes: &[u8]) {
        Self::copy(
            self.address,
            bytes.as_ptr().cast(),
            bytes.len(),
            ACL_MEMCPY_HOST_TO_DEVICE,
        );
    }

    fn download(&self) -> Vec<u8> {
        let mut bytes = self.initial.clone();
        Self::copy(
            bytes.as_mut_ptr().cast(),
            self.address,
            bytes.len(),
            ACL_MEMCPY_DEVICE_TO_HOST,
        );
        bytes
    }

    pub fn view(&self, shape: &[usize], strides: &[usize], offset: usize) -> Tensor {
        let signed = |values: &[usize]| values.iter().map(|&x| x as i64).collect::<Vec<_>>();
        let stored = (self.initial.len() / self.dtype.size()) as i64;
        let handle = unsafe {
            API.aclCreateTensor(
                signed(shape).as_ptr(),
                shape.len() as u64,
                data_type(self.dtype),
                signed(strides).as_ptr(),
                offset as i64,
                ACL_FORMAT_ND,
                &stored,
                1,
                self.address,
            )
        };
        Tensor {
            handle,
            storage: self.clone(),
            shape: shape.into(),
            strides: strides.into(),
            offset,
        }
    }
}

pub struct Tensor {
    pub handle: *mut aclTensor,
    pub storage: Storage,
    shape: Vec<usize>,
    strides: Vec<usize>,
    offset: usize,
}

impl Tensor {
    fn places(&self) -> Vec<usize> {
        self.places_in(&self.shape)
    }

    fn places_in(&self, shape: &[usize]) -> Vec<usize> {
        let mut places = vec![self.offset];
        for (axis, &len) in shape.iter().enumerate() {
            let own = (axis + self.shape.len()).checked_sub(shape.len());
            let stride = own
                .filter(|&own| self.shape[own] > 1)
                .map_or(0, |own| self.strides[own]);
            places = places
                .iter()
                .flat_map(|place| (0..len).map(move |i| place + i * stride))
                .collect();
        }
        places
    }

    pub fn values(&self) -> Vec<f64> {
        self.broadcast(&self.shape)
    }

    /// The values, broadcast to `shape`, in row-major order.
    pub fn broadcast(&self, shape: &[usize]) -> Vec<f64> {
        let (bytes, dtype) = (self.storage.download(), self.storage.dtype);
        let value = |place| decode(dtype, &bytes[place * dtype.size()..][..dtype.size()]);
        self.places_in(shape).into_iter().map(value).collect()
    }

    /// Checks the values to within the type's rounding, and that the rest of the storage is untouched.
    #[track_caller]
    pub fn assert_holds(&self, expected: &[f64]) {
        let (values, dtype) = (self.values(), self.storage.dtype);
        let (relative, absolute) = match dtype {
            F16 => (1e-3, 1e-7),
            Bf16 => (4e-3, 0.0),
            F32 => (2e-6, 0.0),
            F64 => (1e-14, 0.0),
            _ => (0.0, 0.0),
        };
        let what = format!("{dtype} {:?} by {:?}", self.shape, self.strides);
        assert_eq!(values.len(), expected.len(), "{what}");
        for (index, (got, want)) in values.into_iter().zip(expected).enumerate() {
            let close = (got - want).abs() <= relative * want.abs() + absolute;
            assert!(
                close || got == *want || (got.is_nan() && want.is_nan()),
                "element {index} of {what} is {got}, not {want}"
            );
        }
        let mut bytes = self.storage.download();
        for place in self.places() {
            let element = place * dtype.size()..(place + 1) * dtype.size();
            bytes[element.clone()].copy_from_slice(&self.storage.initial[element]);
        }
        assert!(
            bytes == self.storage.initial,
            "bytes outside {what} changed"
        );
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        unsafe { API.aclDestroyTensor(self.handle) };
    }
}

pub struct Scalar(pub *mut aclScalar);

impl Scalar {
    pub fn new(dtype: DType, value: f64) -> Self {
        Self(unsafe {
            API.aclCreateScalar(encode(dtype, value).as_mut_ptr().cast(), data_type(dtype))
        })
    }
}

impl Drop for Scalar {
    fn drop(&mut self) {
        unsafe { API.aclDestroyScalar(self.0) };
    }
}
