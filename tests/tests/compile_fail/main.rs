//! Programs that must not compile, each with what the compiler says.
//!
//! After a change, `TRYBUILD=overwrite cargo test -p ascend-tests --test compile_fail` stores the
//! new text.

#[test]
fn each_mistake_is_a_compile_error_at_its_token() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/cases/*.rs");
}
