//! A kernel's declared signature, and the lines that have a C++ compiler compare it with the source.

use std::fmt;

use ascend_core::DType;

use crate::kernel::Parameter;
use crate::kernel::translate::spelling;
use crate::kernel::translate::ty::Ty;

/// A tuple of [`Parameter`]s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the signature of a kernel",
    note = "write a tuple of `In<T>`, `InOut<T>`, `Out<T>`, `ByValue<T>` and scalars"
)]
pub trait Signature {
    #[doc(hidden)]
    fn forms() -> Result<Vec<Form>, String>;
}

macro_rules! signature {
    ($($parameter:ident $name:ident)*) => {
        impl<$($parameter: Parameter),*> Signature for ($($parameter,)*) {
            fn forms() -> Result<Vec<Form>, String> {
                Ok(vec![$($parameter::form()?),*])
            }
        }
    };
}
for_each_length!(signature: A a B b C c D d E e F f G g H h I i J j K k L l M m N n O o P p Q q R r S s T t U u V v W w X x);

/// A parameter as C++ sees it.
pub enum Form {
    /// With the name of its type in Rust.
    Buffer(&'static str, DType),
    Scalar(DType),
    Struct {
        size: usize,
        alignment: usize,
    },
}

impl Form {
    /// That of plain data. An aggregate is packed as C++ lays it out only if its scalars are alike.
    pub(in crate::kernel) fn of(ty: &Ty, name: &str) -> Result<Self, String> {
        if let Ty::Scalar(dtype) = ty {
            return Ok(Self::Scalar(*dtype));
        }
        let (mut sizes, mut parts) = (Vec::new(), vec![ty]);
        while let Some(part) = parts.pop() {
            match part {
                Ty::Scalar(dtype) => sizes.push(dtype.size()),
                _ => parts.extend(part.parts()),
            }
        }
        match sizes[..] {
            [alignment @ (4 | 8), ..] if sizes.iter().all(|&size| size == alignment) => {
                Ok(Self::Struct {
                    size: alignment * sizes.len(),
                    alignment,
                })
            }
            _ => Err(format!(
                "`{name}` is not packed as a struct of C++ is; pass a `#[repr(C)]` struct as `ByValue<T>`"
            )),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer(name, dtype) => write!(f, "{name}<{dtype}>"),
            Self::Scalar(dtype) => write!(f, "{dtype}"),
            Self::Struct { size, alignment } => {
                write!(f, "a struct of {size} bytes, aligned to {alignment}")
            }
        }
    }
}

/// The lines that fail unless `ASCEND_ENTRY` takes these.
pub(super) fn check(forms: &[Form]) -> String {
    let spelled = |dtype| {
        if dtype == DType::F64 {
            "double"
        } else {
            spelling(dtype)
        }
    };
    let declared = String::from_iter(forms.iter().map(|form| match *form {
        Form::Buffer(_, dtype) => format!(", ascend_module::Buffer<{}>", spelled(dtype)),
        Form::Scalar(dtype) => format!(", ascend_module::Scalar<{}>", spelled(dtype)),
        Form::Struct { size, alignment } => format!(", ascend_module::Struct<{size}, {alignment}>"),
    }));
    format!("template struct ascend_module::Signature<decltype(&ASCEND_ENTRY){declared}>;\n")
}

/// Both signatures, if a compiler's log says that they differ. `names` are the parameters' in the source.
pub(super) fn mismatch(log: &str, forms: &[Form], names: &[String]) -> Option<String> {
    let found = log
        .split_once("InTheSource<void (*)(")?
        .1
        .split_once("), ")?;
    let (types, rest) = (found.0, found.1.split('>').next()?);
    let numbers = rest.split(", ").map(|number| number.parse::<usize>().ok());
    let [place, count, size, alignment] = numbers.collect::<Option<Vec<_>>>()?[..] else {
        return None;
    };
    let problem = match forms.get(place) {
        Some(form) if count == forms.len() => {
            let name = names
                .get(place)
                .filter(|name| names.len() == count && !name.is_empty());
            let name = name.map(|name| format!(", `{name}`,")).unwrap_or_default();
            let layout = matches!(form, Form::Struct { .. })
                .then(|| format!(": it has {size} bytes, aligned to {alignment}"));
            format!(
                "parameter {}{name} is not {form}{}",
                place + 1,
                layout.unwrap_or_default()
            )
        }
        _ => format!("it has {count} parameters, not {}", forms.len()),
    };
    let declared = Vec::from_iter(forms.iter().map(Form::to_string)).join(", ");
    Some(format!(
        "the declared signature does not fit the source: {problem}\n  declared: ({declared})\n  source:   ({types})"
    ))
}
