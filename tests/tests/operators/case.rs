//! One stored case: its arguments, and the check of its result.

use std::error::Error;
use std::fmt;

use ascend::prelude::*;
use ascend::{Bool, Result};
use serde_json::{Value, from_value};

/// Records a case's operator, and gives its result.
pub type Table = fn(&Executor, &Case) -> Result<Outcome>;

/// A result as `f64`, and the name of the type that it had.
pub type Outcome = (Tensor<f64>, &'static str);

/// Defines a family's [`Table`], `call`. A row's expression gives a `Result<Tensor<_>>`, with `$T` as
/// the case's element type.
macro_rules! table {
    (
        |$on:ident, $case:ident, $T:ident|
        floats { $($float_name:literal => $float:expr,)* }
        any { $($name:literal => $any:expr,)* }
    ) => {
        pub fn call(on: &Executor, case: &crate::Case) -> ascend::Result<crate::case::Outcome> {
            use crate::case::{Case, Outcome, outcome};
            fn floats<$T: AnyFloat>($on: &Executor, $case: &Case) -> ascend::Result<Outcome> {
                match $case.name {
                    $($float_name => outcome($on, $float),)*
                    _ => any::<$T>($on, $case),
                }
            }
            #[allow(unused_variables, clippy::extra_unused_type_parameters)] // It may have no rows.
            fn any<$T: Element>($on: &Executor, $case: &Case) -> ascend::Result<Outcome> {
                match $case.name {
                    $($name => outcome($on, $any),)*
                    _ => panic!("the table has no row for {}", $case),
                }
            }
            (match case.dtype() {
                "f32" => floats::<f32>,
                "f16" => floats::<f16>,
                "bf16" => floats::<bf16>,
                "f64" => any::<f64>,
                "i8" => any::<i8>,
                "u8" => any::<u8>,
                "i32" => any::<i32>,
                "i64" => any::<i64>,
                _ => any::<ascend::Bool>,
            })(on, case)
        }
    };
}

pub fn outcome<T: Element>(on: &Executor, result: Result<Tensor<T>>) -> Result<Outcome> {
    Ok((ops::cast(on, &result?)?, T::DTYPE.name()))
}

/// A family's cases, and the elements of their tensors.
pub fn read(family: &str) -> (Vec<Value>, Vec<u8>) {
    let folder = env!("CARGO_MANIFEST_DIR");
    let mut file = std::fs::read(format!("{folder}/tests/operators/cases/{family}.bin")).unwrap();
    let data = file.split_off(1 + memchr::memchr(b'\n', &file).unwrap());
    (serde_json::from_slice(&file).unwrap(), data)
}

pub struct Case<'a> {
    pub name: &'a str,
    /// The name, the arguments, the result and the factor of the tolerance.
    entry: &'a Value,
    data: &'a [u8],
    stream: &'a Stream,
    strided: bool,
}

fn dtype_of(tensor: &Value) -> Option<&str> {
    tensor["is"][0].as_str()
}

fn shape_of(tensor: &Value) -> Vec<usize> {
    from_value(tensor["is"][1].clone()).unwrap()
}

impl<'a> Case<'a> {
    pub fn new(entry: &'a Value, data: &'a [u8], stream: &'a Stream, strided: bool) -> Self {
        let name = entry[0].as_str().unwrap();
        Self {
            name,
            entry,
            data,
            stream,
            strided,
        }
    }

    pub fn dtype(&self) -> &str {
        let arguments = self.entry[1].as_array().unwrap().iter();
        arguments
            .chain([&self.entry[2]])
            .find_map(dtype_of)
            .unwrap()
    }

    /// An argument that is no tensor: a number, a flag, a list, or an `Option` of one.
    pub fn arg<A: serde::de::DeserializeOwned>(&self, index: usize) -> A {
        from_value(self.entry[1][index].clone()).unwrap()
    }

    /// The element of an argument that is a tensor of one.
    pub fn scalar<T: Element>(&self, index: usize) -> T {
        self.elements(&self.entry[1][index])[0]
    }

    /// A tensor argument. A strided one has its dimensions reversed in memory, and gaps in each.
    pub fn tensor<T: Element>(&self, index: usize) -> Tensor<T> {
        let stored = &self.entry[1][index];
        let (on, shape) = (self.stream, shape_of(stored));
        let dense = Tensor::from_slice(on, &self.elements(stored), &shape).unwrap();
        if !self.strided {
            return dense;
        }
        let order: Vec<_> = (0..shape.len()).rev().collect();
        let room: Vec<_> = shape.iter().rev().map(|len| len + 1).collect();
        let mut view = Tensor::zeros(on, &room).unwrap().permute(&order).unwrap();
        for dim in order {
            view = view.narrow(dim, 1..).unwrap();
        }
        ops::copy(on, &mut view, &dense).unwrap();
        view
    }

    /// What `update` makes of the first argument.
    pub fn updated<T: Element>(
        &self,
        on: &Executor,
        update: impl FnOnce(&mut ascend::TensorMut<T>) -> Result<()>,
    ) -> Result<Tensor<T>> {
        let first = self.tensor(0);
        let mut order: Vec<_> = (0..first.shape().len()).collect();
        if self.strided {
            order.reverse();
        }
        let mut copy = ops::duplicate(on, &first.permute(&order)?)?;
        update(&mut copy.view_mut()?.permute(&order)?)?;
        copy.permute(&order)
    }

    fn elements<T: Element>(&self, tensor: &Value) -> Vec<T> {
        assert_eq!(dtype_of(tensor), Some(T::DTYPE.name()), "in {self}");
        let start = tensor["is"][2].as_u64().unwrap() as usize;
        let len: usize = shape_of(tensor).iter().product();
        bytemuck::pod_collect_to_vec(&self.data[start..][..len * size_of::<T>()])
    }

    /// PyTorch's result, and the error allowed in it, relative to the greater of 0.1 and an element.
    fn expected(&self) -> (Vec<f64>, f64) {
        fn widen<T: Element>(case: &Case, to_f64: fn(T) -> f64) -> Vec<f64> {
            case.elements(&case.entry[2])
                .into_iter()
                .map(to_f64)
                .collect()
        }
        match dtype_of(&self.entry[2]).unwrap() {
            "f32" => (widen::<f32>(self, f64::from), 1e-5),
            "f16" => (widen::<f16>(self, f64::from), 2e-3),
            "bf16" => (widen::<bf16>(self, f64::from), 1.6e-2),
            "f64" => (widen::<f64>(self, f64::from), 1e-12),
            "i8" => (widen::<i8>(self, f64::from), 0.0),
            "u8" => (widen::<u8>(self, f64::from), 0.0),
            "i32" => (widen::<i32>(self, f64::from), 0.0),
            "i64" => (widen::<i64>(self, |x| x as f64), 0.0),
            _ => (widen::<Bool>(self, |x| bool::from(x).into()), 0.0),
        }
    }

    /// Runs the case and compares its result. Gives the plan's list of tasks.
    pub fn check(&self, table: Table) -> Result<String, Box<dyn Error>> {
        let mut dtype = "";
        let plan = Executor::plan(self.stream.device(), (), |on, ()| {
            let result;
            (result, dtype) = table(on, self)?;
            Ok(result)
        })?;
        let result = plan.run(self.stream, ())?;
        if Some(dtype) != dtype_of(&self.entry[2]) || result.shape() != shape_of(&self.entry[2]) {
            return Err(format!("the result is {dtype}{:?}", result.shape()).into());
        }
        let (expected, tolerance) = self.expected();
        let tolerance = tolerance * self.entry[3].as_f64().unwrap();
        for (at, (ours, theirs)) in result
            .to_vec(self.stream)?
            .into_iter()
            .zip(expected)
            .enumerate()
        {
            let is_close = match theirs.is_finite() {
                true => (ours - theirs).abs() <= tolerance * theirs.abs().max(0.1),
                false => ours == theirs || ours.is_nan() && theirs.is_nan(),
            };
            if !is_close {
                return Err(format!("element {at} is {ours}, and PyTorch has {theirs}").into());
            }
        }
        Ok(format!("{plan:?}"))
    }
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = if self.strided { ", strided" } else { "" };
        write!(f, "{} of {}{layout}", self.name, self.entry[1])
    }
}
