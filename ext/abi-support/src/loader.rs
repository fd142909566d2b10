//! Calls into a library that is opened at run time.
//!
//! A symbol is looked up on its first call. One that the library lacks gives a value that says so,
//! never a panic: releases of ROCm differ in what they export.

use core::ffi::c_void;
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicPtr, Ordering};

pub use libloading::Library;

/// A library, and the addresses found in it so far.
#[derive(Debug)]
pub struct Symbols {
    library: Library,
    found: Box<[AtomicPtr<c_void>]>,
}

impl Symbols {
    /// Makes room for `count` symbols of `library`.
    pub fn new(library: Library, count: usize) -> Self {
        Self { library, found: (0..count).map(|_| AtomicPtr::new(null_mut())).collect() }
    }

    /// The address of `name`, remembered in `slot`. Each name must have its own slot.
    #[inline]
    pub fn get(&self, slot: usize, name: &str) -> Option<NonNull<c_void>> {
        NonNull::new(self.found[slot].load(Ordering::Relaxed)).or_else(|| self.look_up(slot, name))
    }

    #[cold]
    fn look_up(&self, slot: usize, name: &str) -> Option<NonNull<c_void>> {
        // SAFETY: the symbol is read as a bare address, which is valid whatever its type.
        let address = *unsafe { self.library.get::<*mut c_void>(name.as_bytes()) }.ok()?;
        self.found[slot].store(address, Ordering::Relaxed);
        NonNull::new(address)
    }
}

/// Declares a struct with one method per C function. A row ends with what an absent symbol gives.
#[macro_export]
macro_rules! loader {
    (
        struct $library:ident[$count:literal];
        $($slot:literal fn $name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $absent:expr;)*
    ) => {
        #[derive(Debug)]
        pub struct $library($crate::loader::Symbols);

        impl $library {
            /// Wraps an open library.
            ///
            /// # Safety
            /// The functions that `library` exports under these names must have these signatures.
            pub unsafe fn from_library(library: $crate::loader::Library) -> Self {
                Self($crate::loader::Symbols::new(library, $count))
            }

            $(
                #[inline]
                pub unsafe fn $name(&self, $($arg: $ty),*) -> $result {
                    match self.0.get($slot, stringify!($name)) {
                        // SAFETY: `from_library` vouches for the signature, and our caller for
                        // the arguments.
                        Some(address) => unsafe {
                            ::core::mem::transmute::<
                                ::core::ptr::NonNull<::core::ffi::c_void>,
                                unsafe extern "C" fn($($ty),*) -> $result,
                            >(address)($($arg),*)
                        },
                        None => $absent,
                    }
                }
            )*
        }
    };
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    loader! {
        struct Libc[2];
        0 fn abs(value: i32) -> i32 = -1;
        1 fn not_in_libc(value: i32) -> i32 = -1;
    }

    #[test]
    fn calls_what_is_there_and_answers_for_what_is_not() {
        // SAFETY: the C library is loaded already, and `abs` has the signature above.
        unsafe {
            let libc = Libc::from_library(super::Library::new("libc.so.6").unwrap());
            assert_eq!([libc.abs(-4), libc.not_in_libc(-4), libc.abs(-5)], [4, -1, 5]);
        }
    }
}
