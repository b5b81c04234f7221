//! The declarations at the top of a file and of its namespaces: where each ends, and what it declares.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use ascend_sys::mock::{Token, closing};

use super::macros::Macros;

/// Words whose parentheses hold no parameters.
const SPECIFIERS: [&str; 6] = [
    "alignas",
    "decltype",
    "noexcept",
    "__attribute",
    "__declspec",
    "throw",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A function with no mark of the device, a variable, or a framework's registration.
    Host,
    /// What a kernel needs if it names it.
    Named,
    /// The same, from `BEGIN_TILING_DATA_DEF`. Kernels find it outside its namespace.
    Tiling,
    /// What a kernel may need without naming it, as an operator or a macro's work.
    Always,
    /// `using namespace`
    Opening,
    /// `static_assert`
    Assertion,
}

pub(super) struct Item<'a> {
    /// Its bytes.
    pub(super) span: Range<usize>,
    pub(super) role: Role,
    /// A member that is defined outside its class has the class's name.
    pub(super) names: Vec<&'a str>,
    /// The namespaces that it lies in.
    pub(super) path: Rc<[&'a str]>,
}

pub(super) struct Parser<'p, 'a> {
    pub(super) code: &'p [Token<'a>],
    pub(super) macros: &'p Macros<'p, 'a>,
    /// The names of all namespaces of the user's.
    pub(super) namespaces: &'p HashSet<&'a str>,
}

/// Where in a declaration a token lies.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Declarator,
    /// After `=`.
    Value,
    /// After `:`: base classes, or a constructor's members.
    List,
    /// After `->`.
    Result,
}

/// What has been seen of a declaration.
#[derive(Default)]
struct Head<'a> {
    names: Vec<&'a str>,
    /// What it declares if its declarator ends here.
    name: Option<&'a str>,
    part: Part,
    angles: usize,
    has_parentheses: bool,
    has_body: bool,
    is_function: bool,
    is_type: bool,
    is_enum: bool,
    is_constant: bool,
    is_marked: bool,
}

impl<'a> Parser<'_, 'a> {
    fn text(&self, at: usize) -> &'a str {
        self.code.get(at).map_or("", |token| token.text)
    }

    /// The place after the bracket that closes the one at `at`, if there is `open`.
    fn past(&self, at: usize, open: &str) -> usize {
        if self.text(at) == open {
            closing(self.code, at) + 1
        } else {
            at
        }
    }

    pub(super) fn items(&self) -> Result<Vec<Item<'a>>, String> {
        const MAX_DEPTH: usize = 256;
        let (mut items, mut at) = (Vec::new(), 0);
        let mut paths = vec![Rc::<[&str]>::from([])];
        while at < self.code.len() {
            let path = paths[paths.len() - 1].clone();
            if let Some((open, names)) = self.scope(at) {
                if paths.len().max(path.len() + names.len()) > MAX_DEPTH {
                    return Err(format!("its namespaces are more than {MAX_DEPTH} deep"));
                }
                paths.push(path.iter().copied().chain(names).collect());
                at = open + 1;
            } else if let ";" | "}" = self.text(at) {
                paths.truncate((paths.len() - usize::from(self.text(at) == "}")).max(1));
                at += 1;
            } else {
                let (end, role, names) = self.call(at).unwrap_or_else(|| self.declaration(at));
                let end = end.clamp(at + 1, self.code.len());
                let span = self.code[at].at..self.code[end - 1].end();
                items.push(Item {
                    span,
                    role,
                    names,
                    path,
                });
                at = end;
            }
        }
        Ok(items)
    }

    /// The brace and the names of a namespace or an `extern "C"` that opens at `at`.
    fn scope(&self, at: usize) -> Option<(usize, Vec<&'a str>)> {
        let at = at + usize::from(self.text(at) == "inline");
        if self.text(at) == "extern" && self.text(at + 1).starts_with('"') {
            return (self.text(at + 2) == "{").then(|| (at + 2, Vec::new()));
        }
        let rest = self
            .code
            .get(at + 1..)
            .filter(|_| self.text(at) == "namespace")?;
        let len = rest
            .iter()
            .position(|token| !token.is_word() && token.text != "::")?;
        let names = rest[..len].iter().filter(|token| token.is_word());
        (rest[len].text == "{").then(|| (at + 1 + len, names.map(|token| token.text).collect()))
    }

    /// A call of a macro that needs no semicolon, if one starts at `at`.
    fn call(&self, at: usize) -> Option<(usize, Role, Vec<&'a str>)> {
        let (name, mut end) = (self.text(at), self.past(at + 1, "("));
        if name == "BEGIN_TILING_DATA_DEF" {
            let last = (end..self.code.len()).find(|&at| self.text(at) == "END_TILING_DATA_DEF");
            return Some((
                last.unwrap_or(self.code.len()) + 1,
                Role::Tiling,
                vec![self.text(at + 2)],
            ));
        }
        if self.macros.has(name) {
            let role = if self.macros.is_shared(name) {
                Role::Always
            } else {
                Role::Host
            };
            return self
                .macros
                .stands_alone(name)
                .then_some((end, role, Vec::new()));
        }
        if name == "_Pragma" {
            return Some((end, Role::Always, Vec::new()));
        }
        let is_macro = name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase);
        if !is_macro || end == at + 1 {
            return None;
        }
        // It is a framework's, as `REG_OP(..).INPUT(..)` or `PYBIND11_MODULE(..) {..}`.
        while self.text(end) == "." {
            end = self.past(end + 2, "(");
        }
        let is_kernels = name.starts_with("KERNEL_TASK_TYPE");
        Some((
            self.past(end, "{"),
            if is_kernels { Role::Always } else { Role::Host },
            Vec::new(),
        ))
    }

    fn declaration(&self, start: usize) -> (usize, Role, Vec<&'a str>) {
        let (mut head, mut at) = (Head::default(), start);
        while !head.has_body && !matches!(self.text(at), "" | "}" | ";") {
            at = self.step(&mut head, start, at);
        }
        if !head.has_body {
            head.declare();
            at += usize::from(self.text(at) == ";");
        }
        let is_shared = head.is_marked
            || (head.is_type && !head.is_function)
            || (head.is_constant && !head.has_body)
            || (head.names.is_empty() && self.macros.is_shared(self.text(start)));
        let is_understood = head.angles == 0
            && !head.names.is_empty()
            && !head.names.iter().any(|name| self.macros.has(name));
        let role = match (self.text(start), self.text(start + 1)) {
            ("using", "namespace") => Role::Opening,
            ("static_assert", _) => Role::Assertion,
            // An instance of a template: only the kernel that is asked for gets one.
            ("extern", "template") => Role::Host,
            ("template", next) if next != "<" && !self.macros.has(next) => Role::Host,
            _ if !is_shared && (head.has_body || head.angles == 0) => Role::Host,
            _ if is_understood => Role::Named,
            _ => Role::Always,
        };
        (at, role, head.names)
    }

    /// Takes in the token at `at`, or the group that it opens, and gives the place after that.
    fn step(&self, head: &mut Head<'a>, start: usize, at: usize) -> usize {
        let (text, before) = (self.text(at), self.code[start..at].last());
        let (follows_word, before) = (
            before.is_some_and(Token::is_word),
            before.map_or("", |it| it.text),
        );
        let is_plain = head.angles == 0 && head.part == Part::Declarator;
        head.is_marked |= self.macros.marks(text);
        match text {
            "(" if is_plain => {
                head.has_parentheses = true;
                if self.text(at + 1) == "*" {
                    head.names.push(self.text(at + 2));
                } else if !SPECIFIERS.contains(&before)
                    && !before.ends_with("__")
                    && !self.macros.has(before)
                {
                    head.names.extend(head.name);
                    head.is_function = true;
                }
                head.name = None;
            }
            "[" if self.text(at + 1) == "aicore" || self.text(at + 3) == "aicore" => {
                head.is_marked = true
            }
            "[" if self.text(at + 1) != "[" => head.declare(),
            "{" => {
                let is_callable = head.is_function || (head.has_parentheses && !head.is_type);
                head.has_body = match head.part {
                    _ if head.angles > 0 => matches!(before, ")" | "const"),
                    Part::Value => false,
                    Part::List => is_callable && !follows_word && before != ">",
                    _ => is_callable,
                };
                head.declare();
                if head.is_enum && !head.has_body {
                    let words = self.code[at..closing(self.code, at)]
                        .iter()
                        .filter(|it| it.is_word());
                    head.names.extend(words.map(|token| token.text));
                }
                if head.is_type && head.part == Part::List {
                    head.part = Part::Declarator;
                }
            }
            "<" if follows_word && head.part != Part::Value => head.angles += 1,
            ">" => head.angles = head.angles.saturating_sub(1),
            _ if head.angles > 0 => {}
            "," if head.part == Part::Declarator => head.declare(),
            // Commas in a value may part template arguments, and so only the next `=` tells.
            "=" if head.part == Part::Value && self.text(at.saturating_sub(2)) == "," => {
                head.names.push(before)
            }
            "=" | ":" | "->" if head.part != Part::Value => {
                head.declare();
                head.part = match text {
                    "=" => Part::Value,
                    ":" => Part::List,
                    _ => Part::Result,
                };
            }
            _ if !is_plain => {}
            "operator" => {
                head.name = head.name.filter(|_| before == "::");
                let mut rest = at + 2..self.code.len();
                return rest
                    .find(|&at| self.text(at) == "(")
                    .unwrap_or(self.code.len());
            }
            "struct" | "class" | "union" | "enum" => {
                head.is_enum = text == "enum";
                (head.is_type, head.name) = (true, None);
            }
            "const" | "typedef" | "using" | "namespace" => head.is_constant |= !head.is_function,
            "final" => {}
            _ if self.code[at].is_word() => {
                let is_member = matches!(before, "::" | "~") && self.text(start) != "using";
                let class = head
                    .name
                    .filter(|name| is_member && !self.namespaces.contains(name));
                head.name = class.or(Some(text));
            }
            _ => {}
        }
        match text {
            "(" | "[" | "{" => closing(self.code, at) + 1,
            _ => at + 1,
        }
    }
}

impl Head<'_> {
    /// Ends a declarator that is no function's.
    fn declare(&mut self) {
        if self.angles == 0 && !self.is_function {
            self.names.extend(self.name.take());
        }
    }
}
