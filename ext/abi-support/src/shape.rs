//! An API's types as data, for code that prints values it was not written for.

/// What a type's name stands for. Other types are given as Rust text, such as `*mut CUstream`.
pub enum Shape {
    /// Another type.
    Alias(&'static str),
    /// An enum's size, and its values with their names.
    Enum(usize, &'static [(i64, &'static str)]),
    /// A struct's size, and the name, offset and type of each field.
    Struct(usize, &'static [(&'static str, usize, &'static str)]),
    /// A union's size.
    Union(usize),
}

/// Declares `SHAPES`, which has the [`Shape`] of each name.
#[macro_export]
macro_rules! shapes {
    (aliases { $($alias:ident = $target:literal,)* }
     enums { $($enum:ident,)* }
     structs { $($struct:ident { $($field:ident: $type:literal),* },)* }
     unions { $($union:ident,)* }) => {
        pub const SHAPES: &[(&str, $crate::Shape)] = &[
            $((stringify!($alias), $crate::Shape::Alias($target)),)*
            $((
                stringify!($enum),
                $crate::Shape::Enum(size_of::<$enum>(), $enum::NAMED),
            ),)*
            $((
                stringify!($struct),
                $crate::Shape::Struct(
                    size_of::<$struct>(),
                    &[$((stringify!($field), ::core::mem::offset_of!($struct, $field), $type)),*],
                ),
            ),)*
            $((stringify!($union), $crate::Shape::Union(size_of::<$union>())),)*
        ];
    };
}
