//! `cudnn64_8.dll` and `cudnn64_9.dll`. Users rename one to the other, so the one file has the
//! functions of both versions, and is the version in its name.

#![cfg(windows)]

use std::mem;

use zluda_dnn::v9::types::*;

zluda_common::dll!(imports_driver);

/// Makes the rows of a table into functions of one `version`, with their C border.
macro_rules! functions {
    ($version:ident, exported = $exported:tt, listed = $listed:tt;
     $(fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty;)*) => {$(
        zluda_common::export_one! {
            exported = $exported, listed = $listed,
            library = zluda_dnn::Library, api = zluda_dnn::$version, scope = ();
            fn $name($($arg: $type),*) -> $ret = $name;
        }
    )*};
}

/// Version 9.
mod nine {
    use zluda_dnn::v9::types::*;

    macro_rules! rows {
        ($($rows:tt)*) => { functions!(v9, exported = false, listed = true; $($rows)*); };
    }
    cuda_abi::cudnn9_functions!(rows);
}

/// Version 8, and those functions of 9 that it lacks.
mod eight {
    use zluda_dnn::v8::types::*;

    pub use super::nine::*;

    macro_rules! rows {
        ($($rows:tt)*) => { functions!(v8, exported = false, listed = false; $($rows)*); };
    }
    cuda_abi::cudnn8_functions!(rows);
}

/// The functions that version 9 has dropped.
mod dropped {
    use zluda_dnn::v8::types::*;

    macro_rules! rows {
        ($($rows:tt)*) => { functions!(v8, exported = true, listed = true; $($rows)*); };
    }
    cuda_abi::cudnn8_only_functions!(rows);
}

/// Exports the functions of version 9, each of which calls the form that the file's name asks for.
macro_rules! choose {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(missing_docs, non_snake_case, clippy::missing_safety_doc, clippy::unused_unit)]
        pub unsafe extern "C" fn $name($($arg: $type),*) -> $ret {
            type Function = unsafe extern "C" fn($($type),*) -> $ret;
            let function = match zluda_common::loader::version_in_own_name() {
                Some(8) => eight::$name as *const (),
                _ => nine::$name as *const (),
            };
            // SAFETY: a function has the same C signature in both versions, and the caller passes
            // what the version that it asked for specifies.
            unsafe { mem::transmute::<*const (), Function>(function)($($arg),*) }
        }
    )*};
}
cuda_abi::cudnn9_functions!(choose);
