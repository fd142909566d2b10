//! The macros that the generated bindings expand, so that those hold only names, types and values.

#[cfg(feature = "loader")]
pub mod loader;
mod shape;

use core::ffi::CStr;

pub use shape::Shape;

/// The C scalar types. Every bindings module re-exports them, as function tables name them bare.
pub mod c_types {
    pub use core::ffi::{
        c_char, c_int, c_long, c_longlong, c_schar, c_short, c_uchar, c_uint, c_ulong, c_ulonglong,
        c_ushort, c_void,
    };
}

/// Declares a C enum as an integer newtype, so that a value unknown to us stays legal.
#[macro_export]
macro_rules! c_enum {
    ($name:ident($repr:ty) { $($constant:ident = $value:expr,)* }) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $repr);

        impl $name {
            $(pub const $constant: Self = Self($value);)*

            /// Each value and its C name.
            pub const NAMED: &[(i64, &str)] = &[$(($value, stringify!($constant))),*];

            /// The C name of this value; the first declared, if it has several.
            #[inline]
            pub fn name(self) -> Option<&'static ::core::ffi::CStr> {
                let names = concat!($(stringify!($constant), "\0"),*);
                $crate::name_of(self.0 as i64, &[$($value),*], names)
            }
        }

        impl ::core::fmt::Debug for $name {
            #[inline]
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                $crate::debug_enum(f, stringify!($name), self.name(), self.0 as i64)
            }
        }
    };
}

/// Implements `Default` as all zeros, for C structs and unions.
#[macro_export]
macro_rules! zeroed_default {
    ($name:ty) => {
        impl Default for $name {
            #[inline]
            fn default() -> Self {
                // SAFETY: a C struct holds integers, floats, raw pointers and optional function
                // pointers. Zero is a valid value of each.
                unsafe { ::core::mem::zeroed() }
            }
        }
    };
}

/// The name of `value`, where `names` holds one NUL-terminated name for each of `values`.
#[doc(hidden)]
pub fn name_of(value: i64, values: &[i64], names: &'static str) -> Option<&'static CStr> {
    let position = values.iter().position(|&known| known == value)?;
    CStr::from_bytes_with_nul(names.split_inclusive('\0').nth(position)?.as_bytes()).ok()
}

#[doc(hidden)]
pub fn debug_enum(
    f: &mut core::fmt::Formatter<'_>,
    type_name: &str,
    name: Option<&CStr>,
    value: i64,
) -> core::fmt::Result {
    match name {
        Some(name) => f.write_str(&name.to_string_lossy()),
        None => write!(f, "{type_name}({value})"),
    }
}

#[cfg(test)]
mod tests {
    c_enum! { Status(i32) { FINE = 0, ALSO_FINE = 0, BROKEN = -3, } }

    #[test]
    fn values_have_their_first_c_name() {
        assert_eq!(Status::ALSO_FINE, Status::FINE);
        assert_eq!(Status::ALSO_FINE.name(), Some(c"FINE"));
        assert_eq!(format!("{:?}", Status::BROKEN), "BROKEN");
        assert_eq!(Status::NAMED, [(0, "FINE"), (0, "ALSO_FINE"), (-3, "BROKEN")]);
    }

    #[test]
    fn unknown_values_are_legal_and_nameless() {
        assert_eq!(Status(7).name(), None);
        assert_eq!(format!("{:?}", Status(7)), "Status(7)");
    }
}
