//! Arrays in the unified buffer, which the host's compiler would put on its stack.

const QUALIFIER: &str = "__ubuf__";

/// Rewrites each `__ubuf__ T name[N];` to the macro of `c_api.h`. Every line keeps its number.
pub(super) fn ubuf_arrays(source: &str) -> String {
    let mut parts = source.split(QUALIFIER);
    let mut text = String::from(parts.next().unwrap_or_default());
    for part in parts {
        text += &rewritten(part).unwrap_or_else(|| format!("{QUALIFIER}{part}"));
    }
    text
}

/// `text` follows the qualifier.
fn rewritten(text: &str) -> Option<String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (declaration, rest) = text.split_once(';')?;
    let (head, sides) = declaration.split_at(declaration.find('[')?);
    let element = head.trim_end().trim_end_matches(is_word);
    let name = &head[element.len()..];
    let is_plain = element
        .chars()
        .all(|c| is_word(c) || c.is_whitespace() || c == ':');
    let is_array = sides.trim_end().ends_with(']') && !sides.contains([',', '=', '{']);
    (is_plain && is_array && !element.trim().is_empty())
        .then(|| format!("ASCEND_UB_ARRAY({name},{element}{sides});{rest}"))
}
