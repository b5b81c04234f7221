//! Rust's names as C++ can have them.
//!
//! Variables and fields are in lower case, types and functions start with a capital, and constants
//! with a `k` and a capital. So the kinds never clash, and none looks like a macro.

use std::collections::HashSet;

/// Keywords, and lower-case names that the compiler or its headers define.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor block_idx block_num \
    bool break case catch char class co_await co_return co_yield compl concept const const_cast \
    consteval constexpr constinit continue decltype default delete do double dynamic_cast else enum \
    errno explicit export extern false float for friend generated goto half if inline int linux long \
    malloc mutable namespace new noexcept not not_eq nullptr offsetof operator or or_eq printf private \
    protected public register reinterpret_cast requires restrict return short signed sizeof static \
    static_assert static_cast std stderr stdin stdout struct switch template this thread_local throw true \
    try typedef typeid typename typeof union unix unsigned using virtual void volatile while xor xor_eq";

/// The names in use in one scope.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    pub(super) fn variable(&mut self, rust: &str) -> String {
        let name = words(rust).join("_").to_ascii_lowercase();
        let reserved = RESERVED.split_whitespace().any(|word| word == name) || name.ends_with("_t");
        self.unique(if reserved { name + "_value" } else { name }, "_")
    }

    pub(super) fn item(&mut self, rust: &str) -> String {
        let name: String = words(rust).iter().map(|word| capital(word)).collect();
        let like_a_macro = !name.contains(|c: char| c.is_ascii_lowercase());
        self.unique(if like_a_macro { name + "Item" } else { name }, "")
    }

    /// `TILE_LEN` becomes `kTileLen`.
    pub(super) fn constant(&mut self, rust: &str) -> String {
        let words = words(rust);
        let words = words.iter().map(|word| capital(&word.to_ascii_lowercase()));
        self.unique(format!("k{}", words.collect::<String>()), "_")
    }

    pub(super) fn reserve(&mut self, name: &str) {
        self.0.insert(name.to_owned());
    }

    fn unique(&mut self, stem: String, separator: &str) -> String {
        let (mut name, mut number) = (stem.clone(), 1);
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{stem}{separator}{number}");
        }
        name
    }
}

fn capital(word: &str) -> String {
    word[..1].to_ascii_uppercase() + &word[1..]
}

/// The parts between underscores, in ASCII. There is at least one, and it starts with a letter.
fn words(rust: &str) -> Vec<String> {
    let ascii = |c: char| match c.is_ascii_alphanumeric() {
        true => c.to_string(),
        false => format!("u{:x}", u32::from(c)),
    };
    let words = rust.split('_').filter(|word| !word.is_empty());
    let mut words: Vec<String> = words
        .map(|word| word.chars().map(ascii).collect())
        .collect();
    if words
        .first()
        .is_none_or(|word| word.starts_with(|c: char| c.is_ascii_digit()))
    {
        words.insert(0, "item".into());
    }
    words
}
