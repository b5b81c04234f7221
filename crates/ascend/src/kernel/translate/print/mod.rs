//! The printer of Ascend C.

mod entry;
mod expr;
mod scalar;
mod statement;

use std::fmt::Write;

use super::Source;
use super::ir::{Class, Expr, Function, Kind, Program};
use super::names::Names;
use super::ty::Ty;

/// Definitions that a kernel may need, each a paragraph that opens with `// Name`.
const SUPPORT: &str = include_str!("support.h");

fn support() -> impl DoubleEndedIterator<Item = (&'static str, &'static str)> {
    let paragraphs: Vec<_> = SUPPORT.trim_end().split("\n\n").collect();
    paragraphs
        .into_iter()
        .map(|text| (text.split(' ').nth(1).expect("a name"), text))
}

/// The names that a kernel's own types and functions must not take.
pub(super) fn reserved_names() -> Names {
    let mut names = Names::default();
    let vendors = ["AscendC", "GetTPipePtr"].into_iter();
    vendors
        .chain(support().map(|row| row.0))
        .for_each(|name| names.reserve(name));
    names
}

pub(super) fn source(name: &str, program: Program) -> Source {
    let mut printer = Printer {
        names: program.names,
        structs: Vec::new(),
        declarations: String::new(),
    };
    let functions: String = program
        .functions
        .iter()
        .map(|function| printer.function(function))
        .collect();
    let symbol = Names::default().variable(&format!("{name}_kernel"));
    let entry = printer.entry(
        &symbol,
        program.functions.last().expect("the kernel's body"),
    );

    let mut text = format!(
        "{}{functions}}} // namespace generated\n\n{entry}",
        printer.declarations
    );
    // Last first, since a definition uses only those before it.
    for (name, definition) in support().rev() {
        if text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|word| word == name)
        {
            text = format!("{definition}\n\n{text}");
        }
    }
    let head = "// Generated from a kernel in Rust.\n#include \"kernel_operator.h\"\n\nnamespace generated {";
    Source {
        text: format!("{head}\n\n{text}"),
        entry: symbol,
    }
}

struct Printer {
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
        format!("__aicore__ inline {result} {name}({parameters})\n{{\n{body}}}\n\n")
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
