//! C++ as tokens, before it is preprocessed. Any text has some: the compiler says what is wrong with it.

/// A word, a literal or a mark. Comments and spaces are none.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    /// As it is written.
    pub text: &'a str,
    /// Where it starts, in bytes.
    pub at: usize,
    /// Whether it is the first of its line. Lines that a backslash joins are one.
    pub starts_line: bool,
    /// Whether that line starts with `#`.
    pub in_directive: bool,
}

impl Token<'_> {
    /// Where it ends.
    pub fn end(&self) -> usize {
        self.at + self.text.len()
    }

    /// Whether it is a name or a keyword.
    pub fn is_word(&self) -> bool {
        !self.text.starts_with(|c: char| c.is_ascii_digit()) && self.text.chars().all(is_in_word)
    }
}

/// The marks of several characters that must not be taken for their parts. `>>` may be two.
const MARKS: [&str; 8] = ["<<<", "<<", "<=", "::", "->", "##", "==", "!="];

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// All tokens of a text whose lines end in `\n`.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut found, mut at) = (Vec::new(), 0);
    let (mut starts_line, mut in_directive) = (true, false);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        if let Some(len) = blank(rest, first) {
            starts_line |= first == '\n';
            at += len;
            continue;
        }
        if starts_line {
            in_directive = first == '#';
        }
        let text = &rest[..token(rest, first)];
        found.push(Token {
            text,
            at,
            starts_line,
            in_directive,
        });
        (at, starts_line) = (at + text.len(), false);
    }
    found
}

/// The place of the bracket that closes the one at `open`, or else the last place.
pub fn closing(tokens: &[Token<'_>], open: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &Token<'_>| {
        depth += nesting(token);
        depth <= 0
    };
    let found = tokens[open..].iter().position(closes);
    found.map_or(tokens.len() - 1, |len| open + len)
}

/// 1 for a bracket that opens, and -1 for one that closes.
pub fn nesting(token: &Token<'_>) -> isize {
    match token.text {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The length of the space, the comment or the joint of two lines that `rest` starts with.
fn blank(rest: &str, first: char) -> Option<usize> {
    match first {
        '/' if rest.starts_with("/*") => {
            Some(rest[2..].find("*/").map_or(rest.len(), |len| len + 4))
        }
        '/' if rest.starts_with("//") => {
            let mut ends = rest.match_indices('\n').map(|(at, _)| at);
            let is_joined = |at: usize| rest[..at].trim_end_matches([' ', '\t']).ends_with('\\');
            Some(ends.find(|&at| !is_joined(at)).unwrap_or(rest.len()))
        }
        '\\' => {
            let next = rest[1..]
                .trim_start_matches([' ', '\t'])
                .strip_prefix('\n')?;
            Some(rest.len() - next.len())
        }
        _ => first.is_whitespace().then(|| first.len_utf8()),
    }
}

/// The length of the token that `rest` starts with.
fn token(rest: &str, first: char) -> usize {
    let run = |goes_on: fn(char) -> bool| rest.find(|c| !goes_on(c)).unwrap_or(rest.len());
    match first {
        '"' | '\'' => {
            let mut is_escaped = false;
            let end = rest[1..].find(|c| {
                let ends = !is_escaped && (c == first || c == '\n');
                is_escaped = !is_escaped && c == '\\';
                ends
            });
            end.map_or(rest.len(), |len| {
                len + 1 + usize::from(rest[len + 1..].starts_with(first))
            })
        }
        '0'..='9' => run(|c| is_in_word(c) || c == '.' || c == '\''),
        _ if is_in_word(first) => {
            let len = run(is_in_word);
            let is_raw = matches!(&rest[..len], "R" | "LR" | "uR" | "UR" | "u8R");
            len + is_raw
                .then(|| raw_string(&rest[len..]))
                .flatten()
                .unwrap_or(0)
        }
        _ => {
            let mark = MARKS.iter().find(|mark| rest.starts_with(*mark));
            mark.map_or(first.len_utf8(), |mark| mark.len())
        }
    }
}

fn raw_string(rest: &str) -> Option<usize> {
    /// C++'s limit on a delimiter, with the quote and the parenthesis.
    const MAX_OPENING: usize = 18;
    let open = rest
        .bytes()
        .take(MAX_OPENING)
        .position(|byte| byte == b'(')?;
    let end = format!("){}\"", rest[..open].strip_prefix('"')?);
    Some(rest.find(&end).map_or(rest.len(), |at| at + end.len()))
}
