//! The table's functions, as data from which C++ declarations are made.

use ascend_sys::{with_calls, with_operators};

/// A function's library, name, parameters and result, as Rust spells them.
pub type Function = (
    &'static str,
    &'static str,
    &'static [(&'static str, &'static str)],
    &'static str,
);

macro_rules! calls {
    ($($library:ident since $since:literal {
        $($(#[$doc:meta])* fn $name:ident($($param:ident: $type:ty),*) -> $result:ty;)*
    })*) => {
        &[$($((stringify!($library), stringify!($name), &[$((stringify!($param), stringify!($type))),*], stringify!($result)),)*)*]
    };
}
/// All but the operators.
pub const CALLS: &[Function] = with_calls!(calls);

macro_rules! operators {
    ($($(#[$doc:meta])* fn $name:ident($($param:ident: $type:ty),*) = $plan:ident;)*) => {
        &[$((
            stringify!($name),
            concat!(stringify!($name), "GetWorkspaceSize"),
            &[$((stringify!($param), stringify!($type)),)* ("workspace_size", "*mut u64"), ("executor", "*mut *mut aclOpExecutor")],
            "aclnnStatus",
        ),)*]
    };
}
/// The first phase of each operator, with the operator's name in place of a library.
pub const FIRST_PHASES: &[Function] = with_operators!(operators);
