//! The macro that declares C types and constants. It also lists them as data, so that a C++ compiler
//! can check each against the vendor's headers.

/// One thing that this crate says about CANN's headers.
#[derive(Clone, Copy, Debug)]
pub enum Declared {
    /// A name for a pointer, an integer or an enum, and the Rust type that stands for it.
    Alias(&'static str, &'static str),
    /// A struct that is only ever pointed at.
    Opaque(&'static str),
    /// A struct's name, size and alignment, and each field's name, offset and Rust type.
    Struct(
        &'static str,
        usize,
        usize,
        &'static [(&'static str, usize, &'static str)],
    ),
    /// A constant and its value.
    Constant(&'static str, i64),
}

/// What the runtime's headers must bear out, apart from the error codes.
pub const RUNTIME: &[Declared] = crate::types::DECLARED;
/// What the operators' headers must.
pub const OPERATORS: &[Declared] = crate::aclnn::DECLARED;
/// What HCCL's must.
pub const COLLECTIVES: &[Declared] = crate::hccl::DECLARED;

/// A C enum is an alias and constants, since C may pass any value.
macro_rules! c_types {
    (
        aliases { $($(#[$a_doc:meta])* $alias:ident = $repr:ty;)* }
        opaque { $($(#[$o_doc:meta])* $opaque:ident;)* }
        structs { $($(#[$s_doc:meta])* $struct:ident { $($(#[$f_doc:meta])* $field:ident: $f_type:ty,)* })* }
        constants { $($(#[$c_doc:meta])* $constant:ident: $c_type:ty = $value:expr;)* }
    ) => {
        $($(#[$a_doc])* pub type $alias = $repr;)*
        $($(#[$o_doc])* #[repr(C)] pub struct $opaque([u8; 0]);)*
        $($(#[$s_doc])* #[repr(C)] pub struct $struct { $($(#[$f_doc])* pub $field: $f_type,)* })*
        $($(#[$c_doc])* pub const $constant: $c_type = $value;)*

        pub(crate) const DECLARED: &[$crate::declared::Declared] = {
            use $crate::declared::Declared;
            &[
                $(Declared::Alias(stringify!($alias), stringify!($repr)),)*
                $(Declared::Opaque(stringify!($opaque)),)*
                $(Declared::Struct(stringify!($struct), size_of::<$struct>(), align_of::<$struct>(), &[
                    $((stringify!($field), std::mem::offset_of!($struct, $field), stringify!($f_type)),)*
                ]),)*
                $(Declared::Constant(stringify!($constant), $constant as i64),)*
            ]
        };
    };
}
pub(crate) use c_types;
