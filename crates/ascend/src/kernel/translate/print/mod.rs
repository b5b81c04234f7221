//! The printer of Ascend C.

mod entry;
mod expr;
mod scalar;
mod statement;
mod support;

pub(crate) use scalar::spelling;

use std::fmt::Write;

use ascend_core::Chip;

use super::Source;
use super::ir::{Class, Expr, Function, Kind, Program};
use super::names::Names;
use super::ty::Ty;
use crate::kernel::handle::{Definition, KernelForm};

/// The names that a kernel's own types and functions must not take.
pub(super) fn reserved_names() -> Names {
    let mut names = Names::default();
    let vendors = ["AscendC", "GetTPipePtr"].into_iter();
    vendors
        .chain(support::names())
        .for_each(|name| names.reserve(name));
    names
}

pub(super) fn source(definition: &Definition, chip: &Chip, program: Program) -> Source {
    let for_ai_cpu = definition.form == KernelForm::AiCpu;
    let mut printer = Printer {
        qualifier: if for_ai_cpu { "" } else { "__aicore__ " },
        names: program.names,
        structs: Vec::new(),
        declarations: String::new(),
    };
    let functions: String = program
        .functions
        .iter()
        .map(|function| printer.function(function))
        .collect();
    let symbol = Names::default().variable(&format!("{}_kernel", definition.name));
    let body = program.functions.last().expect("the kernel's body");
    let (header, entry) = match for_ai_cpu {
        true => ("aicpu_api.h", printer.ai_cpu_entry(&symbol, body)),
        false => (
            "kernel_operator.h",
            printer.entry(&symbol, body, definition.kernel_type, chip),
        ),
    };

    let mut text = format!("{}{functions}{entry}", printer.declarations);
    // Last first, since a definition uses only those before it.
    for (name, definition) in support::definitions(chip, for_ai_cpu).iter().rev() {
        if mentions(&text, name) {
            text = format!("{definition}\n\n{text}");
        }
    }
    let head = format!(
        "// Generated from a kernel in Rust.\n#define ASCEND_GENERATED\n#include \"{header}\"\n\nnamespace generated {{"
    );
    Source {
        text: format!("{head}\n\n{text}"),
        entry: symbol,
    }
}

/// Whether the code in `text` has this identifier. Strings and comments are not code.
fn mentions(text: &str, name: &str) -> bool {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let code = lines.flat_map(|line| line.split('"').step_by(2));
    code.flat_map(|code| code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
        .any(|word| word == name)
}

struct Printer {
    /// What marks a function as code for the AI cores.
    qualifier: &'static str,
    /// The names of types and functions.
    names: Names,
    /// The structs that have been declared, with their names.
    structs: Vec<(Ty, String)>,
    declarations: String,
}

impl Printer {
    fn function(&mut self, function: &Function) -> String {
        let result = if function.result.is_unit() {
            "void".into()
        } else {
            self.ty(&function.result)
        };
        let parameters: Vec<_> = function
            .parameters
            .iter()
            .map(|variable| self.declarator(variable))
            .collect();
        let (name, parameters, body) = (&function.name, parameters.join(", "), self.body(function));
        format!(
            "{}inline {result} {name}({parameters})\n{{\n{body}}}\n\n",
            self.qualifier
        )
    }

    fn declarator(&mut self, variable: &Expr) -> String {
        let by_reference = matches!(*variable.kind, Kind::Variable(_, Class::Alias));
        let (ty, name) = (self.ty(&variable.ty), self.expr(variable));
        format!("{ty}{} {name}", if by_reference { "&" } else { "" })
    }

    /// Spells a type, and declares it if it is a new struct.
    fn ty(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Scalar(dtype) => scalar::spelling(*dtype).into(),
            Ty::Ref(target) => self.ty(target) + "*",
            Ty::Array(element, len) => format!("Array<{}, {len}>", self.ty(element)),
            Ty::Builtin(builtin) => builtin
                .spelling
                .replace("{T}", builtin.element.map_or("", scalar::spelling)),
            Ty::Struct(name, fields) => {
                if let Some((_, name)) = self.structs.iter().find(|row| row.0 == *ty) {
                    return name.clone();
                }
                let mut members = String::new();
                for ((_, ty), name) in fields.iter().zip(field_names(fields)) {
                    let _ = writeln!(members, "    {} {name};", self.ty(ty));
                }
                let name = self.names.item(name);
                let _ = writeln!(self.declarations, "struct {name} {{\n{members}}};\n");
                self.structs.push((ty.clone(), name.clone()));
                name
            }
        }
    }
}

fn field_names(fields: &[(String, Ty)]) -> Vec<String> {
    let mut names = Names::default();
    fields
        .iter()
        .map(|(name, _)| names.variable(name))
        .collect()
}
