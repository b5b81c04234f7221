//! The entry point, which rebuilds the kernel's arguments from parameters of 4 or 8 bytes.
//!
//! How a card packs narrower parameters, or a struct, is not documented. The order here is the
//! order in which [`packing`](crate::kernel::packing) writes them.

use ascend_core::DType;

use super::super::ir::Function;
use super::super::names::Names;
use super::super::ty::Ty;
use super::{Printer, field_names, scalar};

#[derive(Default)]
struct Parameters {
    names: Names,
    declarations: Vec<String>,
}

impl Parameters {
    fn add(&mut self, ty: &str, name: &str) -> String {
        let name = self.names.variable(name);
        self.declarations.push(format!("{ty} {name}"));
        name
    }

    /// Declares the scalars of a value, and gives the initialiser that is made of them.
    fn value(&mut self, ty: &Ty, name: &str) -> String {
        let labels = match ty {
            Ty::Scalar(dtype) => return self.scalar(*dtype, name),
            Ty::Struct(_, fields) => field_names(fields),
            _ => (0..ty.parts().len()).map(|at| at.to_string()).collect(),
        };
        let parts = ty.parts().into_iter().zip(labels);
        let parts: Vec<_> = parts
            .map(|(ty, label)| self.value(ty, &format!("{name}_{label}")))
            .collect();
        match ty {
            Ty::Array(..) => format!("{{{{{}}}}}", parts.join(", ")),
            _ => format!("{{{}}}", parts.join(", ")),
        }
    }

    fn scalar(&mut self, dtype: DType, name: &str) -> String {
        let ty = scalar::spelling(dtype);
        if dtype.size() >= 4 {
            return self.add(ty, name);
        }
        let name = self.add("uint32_t", name);
        match dtype {
            DType::F16 | DType::Bf16 => {
                format!("generated::BitCast<{ty}>(static_cast<uint16_t>({name}))")
            }
            _ => format!("static_cast<{ty}>({name})"),
        }
    }
}

impl Printer {
    pub(super) fn entry(&mut self, symbol: &str, body: &Function) -> String {
        let mut parameters = Parameters::default();
        let pipe = parameters.names.variable("pipe");
        let mut lines = vec![
            "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);".into(),
            format!("generated::Pipe {pipe};"),
        ];
        let mut arguments = vec!["{}".to_owned()];
        for parameter in &body.parameters[1..] {
            let name = self.expr(parameter);
            arguments.push(if parameter.ty.is_plain() {
                parameters.value(&parameter.ty, &name)
            } else {
                let address = parameters.add("GM_ADDR", &format!("{name}_gm"));
                let len = parameters.add("uint64_t", &format!("{name}_len"));
                let (ty, name) = (self.ty(&parameter.ty), parameters.names.variable(&name));
                lines.push(format!("generated::{ty} {name}({address}, {len});"));
                name
            });
        }
        lines.push(format!(
            "generated::{}({});",
            body.name,
            arguments.join(", ")
        ));
        let (parameters, lines) = (parameters.declarations.join(", "), lines.join("\n    "));
        format!(
            "extern \"C\" __global__ __aicore__ void {symbol}(\n    {parameters})\n{{\n    {lines}\n}}\n"
        )
    }
}
