//! `print!` as a call of `printf`.

use ascend_core::DType;

use super::super::ir::{Expr, Kind, Stmt};
use super::super::syntax::Node;
use super::super::ty::Ty;
use super::Lowering;

impl Lowering<'_> {
    pub(super) fn print(&mut self, texts: &[&str], values: &[(bool, Node)]) -> Option<()> {
        let (mut format, mut arguments) = (String::new(), Vec::new());
        for (at, piece) in texts.iter().enumerate() {
            // The vendor documents no `%%`.
            format += &piece.replace('%', "%s");
            arguments.extend(piece.matches('%').map(text));
            let Some((is_hexadecimal, node)) = values.get(at) else {
                break;
            };
            let value = self.operand(node, values[at + 1..].iter().map(|later| &later.1))?;
            let Ty::Scalar(dtype) = value.ty else {
                unreachable!("only scalars are printed");
            };
            format += if dtype.size() == 8 { "%l" } else { "%" };
            format.push(match dtype {
                _ if *is_hexadecimal => 'x',
                DType::Bool => 's',
                DType::F32 => 'f',
                DType::I8 | DType::I16 | DType::I32 | DType::I64 => 'd',
                _ => 'u',
            });
            arguments.push(match dtype {
                DType::Bool => untyped(Kind::Select(value, text("true"), text("false"))),
                _ => value,
            });
        }
        arguments.insert(0, text(&format));
        self.out.push(Stmt::Evaluate(untyped(Kind::Call(
            "Print".into(),
            arguments,
        ))));
        Some(())
    }
}

fn text(text: &str) -> Expr {
    untyped(Kind::Text(text.into()))
}

fn untyped(kind: Kind) -> Expr {
    Expr::new(Expr::unit().ty, kind)
}
