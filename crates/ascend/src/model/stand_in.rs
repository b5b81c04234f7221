//! What the mock runs in place of an offline model.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use ascend_core::offline::{self, Port, Source};
use ascend_sys::{ACL_MAX_BATCH_NUM, ACL_MAX_DIM_CNT};

use crate::driver::{as_callback, panic_message};
use crate::mock::Mock;
use crate::{Element, Error, Result};

/// A description and a closure, which the mock loads in place of an `.om` file.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// use ascend::mock::StandIn;
///
/// let double = StandIn::new(|inputs, outputs| {
///     for (y, x) in outputs[0].values_mut::<f32>().iter_mut().zip(inputs[0].values::<f32>()) {
///         *y = 2.0 * x;
///     }
/// });
/// let double = double.input::<f32>("x", &[-1, 3]).output::<f32>("y", &[-1, 3]).batch_sizes(&[1, 8]);
///
/// let device = Device::mock()?;
/// device.as_mock().unwrap().register_model("double.om", double)?;
/// let model = ascend::Model::load(&device, "double.om")?;
/// assert_eq!(model.to_string(), "(x: f32[8, 3]) -> (y: f32[8, 3]) at batch sizes [1, 8]");
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct StandIn(offline::StandIn);

/// An input or an output of one run of a [`StandIn`], in host memory.
pub struct Array(offline::Array);

impl StandIn {
    /// A model whose runs call `compute` with their inputs and outputs, in the stream's order.
    ///
    /// A panic in it is a fault of the model. As in a [callback](crate::Stream::callback), calls that
    /// would reach a device give [`Error::InCallback`].
    pub fn new(compute: impl Fn(&[Array], &mut [Array]) + Send + Sync + 'static) -> Self {
        let compute = move |inputs: Vec<_>, outputs: Vec<_>| {
            let [inputs, mut outputs] =
                [inputs, outputs].map(|list| Vec::from_iter(list.into_iter().map(Array)));
            let run = AssertUnwindSafe(|| compute(&inputs, &mut outputs));
            let explain =
                |payload: Box<_>| format!("its stand-in panicked: {}", panic_message(&*payload));
            as_callback(|| catch_unwind(run).map_err(explain))?;
            Ok(outputs.into_iter().map(|array| array.0).collect())
        };
        Self(offline::StandIn {
            inputs: Vec::new(),
            outputs: Vec::new(),
            batch_sizes: Vec::new(),
            compute: Arc::new(compute),
        })
    }

    /// Adds an input. As for `atc`, -1 in the shape stands for the batch size.
    pub fn input<T: Element>(mut self, name: &str, shape: &[i64]) -> Self {
        self.0.inputs.push(port::<T>(name, shape));
        self
    }

    /// Adds an output, in the same way.
    pub fn output<T: Element>(mut self, name: &str, shape: &[i64]) -> Self {
        self.0.outputs.push(port::<T>(name, shape));
        self
    }

    /// Gives it a dynamic batch of these sizes, as `atc --dynamic_batch_size` does.
    pub fn batch_sizes(mut self, sizes: &[usize]) -> Self {
        self.0.batch_sizes = sizes.into();
        self
    }

    /// Fails if no file could have this description.
    #[track_caller]
    fn checked(self) -> Result<offline::StandIn> {
        let offline::StandIn {
            inputs,
            outputs,
            batch_sizes: sizes,
            ..
        } = &self.0;
        let is_bad = |port: &&Port| {
            port.name.contains('\0')
                || port.dims.len() > ACL_MAX_DIM_CNT
                || port.dims.iter().any(|&dim| dim < -1)
        };
        let why = if let Some(Port { name, dims, .. }) = inputs.iter().chain(outputs).find(is_bad) {
            format!(
                "{name:?} has the shape {dims:?}, but a name has no NUL, and a shape has at most \
                 {ACL_MAX_DIM_CNT} lengths, of -1 or more"
            )
        } else if outputs.is_empty() {
            "it has no output; add one with `output`".into()
        } else if sizes.len() > ACL_MAX_BATCH_NUM || sizes.contains(&0) {
            format!(
                "it has the batch sizes {sizes:?}, but may have {ACL_MAX_BATCH_NUM}, of 1 or more"
            )
        } else if !sizes.is_empty() && !inputs.iter().any(|port| port.dims.contains(&-1)) {
            "it has batch sizes, but no input has -1 in its shape".into()
        } else {
            return Ok(self.0);
        };
        Err(Error::invalid(format!(
            "cannot register the stand-in: {why}"
        )))
    }
}

fn port<T: Element>(name: &str, shape: &[i64]) -> Port {
    Port {
        name: name.into(),
        dtype: T::DTYPE,
        dims: shape.into(),
    }
}

impl Array {
    /// The length of each dimension, at this run's batch size.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The elements, with the last index running fastest.
    ///
    /// # Panics
    ///
    /// If they are not `T`.
    #[track_caller]
    pub fn values<T: Element>(&self) -> &[T] {
        let len = self.len_as::<T>();
        &bytemuck::cast_slice(&self.0.words)[..len]
    }

    /// As [`values`](Self::values), for writing.
    ///
    /// # Panics
    ///
    /// If they are not `T`.
    #[track_caller]
    pub fn values_mut<T: Element>(&mut self) -> &mut [T] {
        let len = self.len_as::<T>();
        &mut bytemuck::cast_slice_mut(&mut self.0.words)[..len]
    }

    #[track_caller]
    fn len_as<T: Element>(&self) -> usize {
        let Port { name, dtype, .. } = &self.0.port;
        assert!(
            *dtype == T::DTYPE,
            "`{name}` holds {dtype}, and not {}",
            T::DTYPE
        );
        self.shape().iter().product()
    }
}

impl Mock {
    /// Has [`Model::load`](crate::Model::load) give `stand_in` for `path` on this device.
    ///
    /// The file need not exist. If it does, its copies get the stand-in too, and so do its contents
    /// in [`Model::from_bytes`](crate::Model::from_bytes).
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if no file could have that description: it has no output, a length below
    /// -1, a batch size of 0, or batch sizes with no -1 in an input; or it passes CANN's limits.
    #[track_caller]
    pub fn register_model(&self, path: impl AsRef<Path>, stand_in: StandIn) -> Result<()> {
        (self.0.stand_ins).register(Source::file(path.as_ref()), stand_in.checked()?);
        Ok(())
    }

    /// As [`register_model`](Self::register_model), for these bytes and any file that holds them.
    ///
    /// # Errors
    ///
    /// As for [`register_model`](Self::register_model).
    #[track_caller]
    pub fn register_model_bytes(&self, bytes: &[u8], stand_in: StandIn) -> Result<()> {
        (self.0.stand_ins).register(Source::Bytes(bytes.to_vec().into()), stand_in.checked()?);
        Ok(())
    }
}

impl fmt::Debug for StandIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "stand-in from {:?} to {:?}",
            self.0.inputs, self.0.outputs
        )
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}{:?}",
            self.0.port.name,
            self.0.port.dtype,
            self.shape()
        )
    }
}
