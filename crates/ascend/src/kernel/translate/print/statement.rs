//! Statements.

use std::fmt::Write;

use super::super::ir::{Function, Head, Kind, Stmt};
use super::expr::Text;
use super::{Printer, mentions};

/// The text of one function's body.
struct Body<'a> {
    printer: &'a mut Printer,
    returns_a_value: bool,
    text: String,
    indent: usize,
    /// The number of loops so far, which makes their labels.
    labels: usize,
    loops: Vec<Loop>,
}

/// An enclosing loop, and which of its labels an inner loop jumps to.
struct Loop {
    label: usize,
    after: bool,
    next: bool,
}

impl Printer {
    pub(super) fn body(&mut self, function: &Function) -> String {
        let returns_a_value = !function.result.is_unit();
        let mut body = Body {
            printer: self,
            returns_a_value,
            text: String::new(),
            indent: 0,
            labels: 0,
            loops: Vec::new(),
        };
        body.block(&function.body);
        let mut text = body.text;
        for constant in function.constants.iter().rev() {
            if mentions(&text, &self.expr(constant)) {
                let (name, value) = (self.declarator(constant), self.expr(constant.unnamed()));
                text.insert_str(0, &format!("    const {name} = {value};\n"));
            }
        }
        text
    }
}

impl Body<'_> {
    fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "{}{line}", "    ".repeat(self.indent));
    }

    fn block(&mut self, block: &[Stmt]) {
        self.indent += 1;
        block.iter().for_each(|statement| self.statement(statement));
        self.indent -= 1;
    }

    fn statement(&mut self, statement: &Stmt) {
        let printer = &mut *self.printer;
        let text = match statement {
            Stmt::Declare(variable, None) => format!("{};", printer.declarator(variable)),
            Stmt::Declare(variable, Some(value)) => format!(
                "{} = {};",
                printer.declarator(variable),
                printer.expr(value)
            ),
            Stmt::Assign(place, value) => {
                format!("{} = {};", printer.expr(place), printer.expr(value))
            }
            Stmt::Evaluate(value) => match &*value.kind {
                Kind::Template(template, _) if template.ends_with(';') || template.is_empty() => {
                    printer.expr(value)
                }
                Kind::Call(..) => format!("{};", printer.expr(value)),
                _ => format!("(void){};", printer.text(value).operand()),
            },
            Stmt::Free(tensor) => format!("FreeTensor({});", printer.expr(tensor)),
            Stmt::Return(None) => "return;".into(),
            Stmt::Return(Some(value)) => format!("return {};", printer.expr(value)),
            Stmt::Trap if self.returns_a_value => "Stop(); return {};".into(),
            Stmt::Trap => "Stop();".into(),
            Stmt::Break(depth) if depth + 1 == self.loops.len() => "break;".into(),
            Stmt::Continue(depth) if depth + 1 == self.loops.len() => "continue;".into(),
            Stmt::Break(depth) => {
                self.loops[*depth].after = true;
                format!("goto after_loop_{};", self.loops[*depth].label)
            }
            Stmt::Continue(depth) => {
                self.loops[*depth].next = true;
                format!("goto next_turn_{};", self.loops[*depth].label)
            }
            Stmt::If(test, then, otherwise)
                if matches!((&then[..], &otherwise[..]), ([Stmt::Trap], [])) =>
            {
                format!("Require({});", printer.expr(&test.clone().not()))
            }
            Stmt::If(..) => return self.branches("if", statement),
            Stmt::Loop(head, body) => return self.repeat(head, body),
            Stmt::Mark(..) => unreachable!("the frees have been inserted"),
        };
        text.split_inclusive("; ")
            .for_each(|line| self.line(line.trim_end()));
    }

    fn branches(&mut self, opening: &str, statement: &Stmt) {
        let Stmt::If(test, then, otherwise) = statement else {
            unreachable!("called for an `if`");
        };
        let test = self.printer.expr(test);
        // These macros bring their own `constexpr` and parentheses.
        match matches!(&*test, "ASCEND_IS_AIC" | "ASCEND_IS_AIV") {
            true => self.line(&format!("{opening} {test} {{")),
            false => self.line(&format!("{opening} ({test}) {{")),
        }
        self.block(then);
        match &otherwise[..] {
            [] => {}
            [next @ Stmt::If(..)] => return self.branches("} else if", next),
            _ => {
                self.line("} else {");
                self.block(otherwise);
            }
        }
        self.line("}");
    }

    fn repeat(&mut self, head: &Head, body: &[Stmt]) {
        let printer = &mut *self.printer;
        let head = match head {
            Head::Forever => "while (true) {".into(),
            Head::While(test) => format!("while ({}) {{", printer.expr(test)),
            Head::For(counter, start, end) => {
                let (declarator, name) = (printer.declarator(counter), printer.expr(counter));
                let test = Text::infix(printer.text(counter), "<", printer.text(end)).text;
                format!(
                    "for ({declarator} = {}; {test}; ++{name}) {{",
                    printer.expr(start)
                )
            }
        };
        self.line(&head);
        self.labels += 1;
        self.loops.push(Loop {
            label: self.labels,
            after: false,
            next: false,
        });
        let start = self.text.len();
        self.block(body);
        let Loop { label, after, next } = self.loops.pop().expect("pushed above");
        if next {
            // A `goto` may leave the scope of a declaration, but not jump over one.
            let body = self.text.split_off(start);
            self.line("    {");
            body.lines()
                .for_each(|line| self.text += &format!("    {line}\n"));
            self.line("    }");
            self.line(&format!("next_turn_{label}:;"));
        }
        self.line("}");
        if after {
            self.line(&format!("after_loop_{label}:;"));
        }
    }
}
