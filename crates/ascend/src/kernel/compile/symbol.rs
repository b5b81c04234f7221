//! The name that a kernel has in its binary.

use ascend_sys::mock::bare_name;

/// The symbol of `entry`, in a binary that has no other instance of it. CANN 8.5 has no call that
/// gives a mangled name, so it is looked for among the binary's strings.
pub(in crate::kernel) fn symbol(binary: &[u8], entry: &str) -> String {
    let path = Vec::from_iter(
        entry
            .split('<')
            .next()
            .unwrap_or(entry)
            .split("::")
            .map(str::trim),
    );
    let parts = String::from_iter(path.iter().map(|part| format!("{}{part}", part.len())));
    let start = format!("_Z{}{parts}", if path.len() > 1 { "N" } else { "" });
    let mangled = binary
        .split(|&byte| byte == 0)
        .filter(|text| text.starts_with(start.as_bytes()));
    // The halves of a mixed kernel, and its data, have longer names.
    let shortest = mangled
        .min_by_key(|text| text.len())
        .map(String::from_utf8_lossy);
    let name = shortest.as_deref().unwrap_or(bare_name(entry));
    name.trim_end_matches("_mix_aic")
        .trim_end_matches("_mix_aiv")
        .into()
}

#[cfg(test)]
mod tests {
    use super::symbol;

    #[test]
    fn a_kernel_is_found_by_its_mangled_name_or_else_its_own() {
        let strings = b"\0.ascend.meta._Z3addILj8EEvPh\0_Z7add_twoPh\0_Z3addILj8EEvPh\0_ZN3ops3addEPh_mix_aic\0mul\0";
        assert_eq!(symbol(strings, "add<8>"), "_Z3addILj8EEvPh");
        assert_eq!(symbol(strings, "ops::add"), "_ZN3ops3addEPh");
        assert_eq!(symbol(strings, "ops::mul"), "mul");
    }
}
