//! The entry point, which rebuilds the kernel's arguments from parameters of 4 or 8 bytes.
//!
//! How a card packs narrower parameters, or a struct, is not documented. The order here is the
//! order in which [`packing`](crate::kernel::packing) writes them.

use ascend_core::aicore::KernelType;
use ascend_core::{Chip, DType};

use super::super::ir::Function;
use super::super::names::Names;
use super::super::ty::Ty;
use super::{Printer, field_names, scalar};

#[derive(Default)]
struct Parameters {
    names: Names,
    declarations: Vec<String>,
    /// What goes before a name to read it.
    holder: &'static str,
}

impl Parameters {
    fn add(&mut self, ty: &str, name: &str) -> String {
        let name = self.names.variable(name);
        self.declarations.push(format!("{ty} {name}"));
        format!("{}{name}", self.holder)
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
    /// The AI CPU is handed the address of the packed arguments, which lie as a struct's fields do.
    pub(super) fn ai_cpu_entry(&mut self, symbol: &str, body: &Function) -> String {
        let mut fields = Parameters {
            holder: "args->",
            ..Parameters::default()
        };
        let mut variables = Names::default();
        ["args", "packed"]
            .into_iter()
            .for_each(|name| variables.reserve(name));
        let (mut lines, mut arguments) = (Vec::new(), Vec::new());
        for parameter in &body.parameters {
            let name = self.expr(parameter);
            arguments.push(match parameter.ty.element() {
                None => fields.value(&parameter.ty, &name),
                Some(element) => {
                    let address = fields.add(&format!("{}*", scalar::spelling(element)), &name);
                    let len = fields.add("uint64_t", &format!("{name}_len"));
                    let (ty, name) = (self.ty(&parameter.ty), variables.variable(&name));
                    lines.push(format!("    {ty} {name}{{{address}, {len}}};\n"));
                    name
                }
            });
        }
        let fields: String = fields
            .declarations
            .iter()
            .map(|field| format!("    {field};\n"))
            .collect();
        let (packed, lines, arguments) = (
            self.names.item("Arguments"),
            lines.concat(),
            arguments.join(", "),
        );
        format!(
            "struct {packed} {{\n{fields}}};\n\n\
             extern \"C\" __global__ __aicpu__ uint32_t {symbol}(void* packed)\n{{\n    \
             {packed}* args = static_cast<{packed}*>(packed);\n{lines}    {}({arguments});\n    return 0;\n}}\n\n\
             }} // namespace generated\n\nusing generated::{symbol};\n",
            body.name
        )
    }

    pub(super) fn entry(
        &mut self,
        symbol: &str,
        body: &Function,
        kernel_type: KernelType,
        chip: &Chip,
    ) -> String {
        let mut parameters = Parameters::default();
        let pipe = parameters.names.variable("pipe");
        let has_cubes = kernel_type.cores().0 > 0;
        let pipe_type = if has_cubes { "CubePipe" } else { "Pipe" };
        let mut lines = vec![format!("generated::{pipe_type} {pipe};")];
        if chip.is_split() {
            lines.insert(
                0,
                format!(
                    "KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_{});",
                    kernel_type.name()
                ),
            );
        }
        let mut arguments = vec!["{}".to_owned()];
        if kernel_type.is_cooperative() {
            let (address, is_mixed) =
                (parameters.add("GM_ADDR", "sync_gm"), kernel_type.is_mixed());
            arguments.push(format!(
                "generated::Team({address}, {has_cubes}, {is_mixed})"
            ));
        }
        for parameter in &body.parameters[arguments.len()..] {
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
            "}} // namespace generated\n\nextern \"C\" __global__ __aicore__ void {symbol}(\n    {parameters})\n{{\n    {lines}\n}}\n"
        )
    }
}
