//! Code across the arms of `#if`, none of which is known to be the one that counts.

use ascend_sys::mock::{Token, nesting};

/// An arm that has not ended yet.
struct Arm {
    /// Where its tokens start.
    start: usize,
    /// The brackets that were open before it.
    depth: isize,
    is_first: bool,
    /// Whether it is `#if 0`, and so may hold any text.
    is_off: bool,
}

/// The tokens outside directives, with brackets that pair up: where several arms open or close the
/// same one, as with two heads for one body, the first arm stands for all.
pub(super) fn code<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let (mut code, mut arms, mut depth) = (Vec::new(), Vec::<Arm>::new(), 0);
    for line in tokens.chunk_by(|_, next| !next.starts_line) {
        if !line[0].in_directive {
            depth += line.iter().map(nesting).sum::<isize>();
            code.extend(line);
            continue;
        }
        let (word, mut is_first) = (line.get(1).map_or("", |token| token.text), true);
        if matches!(word, "elif" | "else" | "endif")
            && let Some(arm) = arms.pop()
        {
            if arm.is_off || (!arm.is_first && arm.depth != depth) {
                code.truncate(arm.start);
                depth = arm.depth;
            }
            is_first = arm.is_first && arm.is_off;
        }
        if matches!(word, "if" | "ifdef" | "ifndef" | "elif" | "else") {
            let is_off = matches!(line, [_, _, only] if only.text == "0");
            arms.push(Arm {
                start: code.len(),
                depth,
                is_first,
                is_off,
            });
        }
    }
    code
}
