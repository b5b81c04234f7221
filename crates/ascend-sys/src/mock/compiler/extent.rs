//! What the safe API tells the mock of a C++ kernel's buffers, whose pointers carry no length.

/// A buffer among a launch's arguments. `arguments.h` reads the same layout.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Its size.
    pub bytes: usize,
    /// Whether the kernel may write it.
    pub is_written: bool,
    /// Which 8-byte word of the arguments is its address.
    pub word: u8,
    /// Which parameter it is for.
    pub parameter: u8,
}

impl Extent {
    /// The words that follow the arguments. None of them can be taken for an address.
    pub fn words(all: impl Iterator<Item = Self> + Clone) -> impl Iterator<Item = u64> {
        const MARK: u64 = 0xA5CE7DE87E7700;
        let count = all.clone().count() as u64;
        let word = |it: Self| {
            let (word, parameter) = (u64::from(it.word), u64::from(it.parameter));
            it.bytes as u64
                | u64::from(it.is_written) << 47
                | word << 48
                | parameter << 56
                | 1 << 63
        };
        all.map(word).chain([MARK << 8 | count])
    }
}
