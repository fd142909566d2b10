//! The C border. [`export!`](crate::export) turns the rows of an API table into exported functions
//! that convert raw arguments, catch panics, and turn errors into the API's status codes.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;

/// Exports every row of an API table.
///
/// An export calls the function of the same name in the module `api`. That function may be safe,
/// may take any [`FromRaw`] form of each argument, and returns either the C result or a
/// `Result<(), impl Failure>`. Where `api` has no such function, the export logs its name once and
/// returns `library`'s [`Returns::NOT_SUPPORTED`]. Which it is, is also written to the library's
/// [`SUPPORT_SECTION`], so a function that can only refuse must be left out of `api`.
///
/// ```
/// use zluda_common::border::{Out, Returns};
///
/// #[derive(Clone, Copy, Debug, PartialEq)]
/// #[repr(transparent)]
/// pub struct Status(u32);
///
/// struct Example;
/// impl Returns<Status> for Example {
///     const NOT_SUPPORTED: Status = Status(801);
///     const INTERNAL_ERROR: Status = Status(999);
/// }
///
/// mod api {
///     pub fn divide(result: super::Out<u32>, by: u32) -> super::Status {
///         super::Status(result.set(12 / by).is_err().into())
///     }
/// }
///
/// zluda_common::export! {
///     library = Example, api = crate::api;
///     fn divide(result: *mut u32, by: u32) -> Status;
///     fn multiply(result: *mut u32, by: u32) -> Status;
/// }
///
/// fn main() {
///     let mut result = 0;
///     unsafe {
///         assert_eq!((divide(&mut result, 4), result), (Status(0), 3));
///         assert_eq!(divide(std::ptr::null_mut(), 4), Status(1));
///         assert_eq!(divide(&mut result, 0), Status(999));
///         assert_eq!(multiply(&mut result, 4), Status(801));
///     }
/// }
/// ```
#[macro_export]
macro_rules! export {
    (library = $library:ty, api = $api:path;
     $(fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> $ret:ty;)*) => {$(
        $crate::export_one! {
            library = $library, api = $api, scope = ();
            fn $name($($arg: $type),*) -> $ret = $name;
        }
    )*};
}

/// One export of [`export!`], for a table in which several symbols share an `implementation`.
/// The value of `scope` lives for as long as the call.
///
/// A library that chooses among several forms of a function makes them with `exported = false`, and
/// has just one of them `listed` in the [`SUPPORT_SECTION`].
#[macro_export]
macro_rules! export_one {
    (library = $($rest:tt)*) => {
        $crate::export_one! { exported = true, listed = true, library = $($rest)* }
    };
    (exported = $exported:tt, listed = $listed:tt,
     library = $library:ty, api = $api:path, scope = $scope:expr;
     fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty = $implementation:ident;) => {
        #[cfg_attr($exported, unsafe(no_mangle))]
        #[allow(missing_docs, non_snake_case, dead_code, unused_imports, unused_unsafe)]
        #[allow(clippy::missing_safety_doc, clippy::too_many_arguments, clippy::unused_unit)]
        #[allow(clippy::let_unit_value, clippy::macro_metavars_in_unsafe)]
        pub unsafe extern "C" fn $name($($arg: $type),*) -> $ret {
            // The glob import below shadows this function if the library implements the name.
            fn $implementation($(_: $type),*) -> $crate::border::Missing<$ret> {
                $crate::border::Missing(<$library as $crate::border::Returns<$ret>>::NOT_SUPPORTED)
            }
            #[cfg($listed)]
            #[used]
            #[unsafe(link_section = $crate::support_section!())]
            static SUPPORT: [u8; stringify!($name).len() + 2] = {
                use $api::{*};
                // SAFETY: the closure is never called; only the type of its result matters.
                let call = |($($arg,)*): ($($type,)*)| unsafe {
                    $implementation($($crate::border::FromRaw::from_raw($arg)),*)
                };
                $crate::border::support_record::<$ret, _, _, _, _>(stringify!($name), &call)
            };
            // Windows's linker drops what no code refers to.
            #[cfg(all(windows, $listed))]
            ::core::hint::black_box(&SUPPORT);
            let panicked = <$library as $crate::border::Returns<$ret>>::INTERNAL_ERROR;
            $crate::border::guard(stringify!($name), panicked, &|| {
                use $api::{*};
                let _scope = $scope;
                // SAFETY: the caller of the C function passes what the API specifies.
                let outcome = unsafe { $implementation($($crate::border::FromRaw::from_raw($arg)),*) };
                $crate::border::Outcome::finish(outcome, stringify!($name))
            })
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! support_section {
    () => {
        ".zludafn"
    };
}

/// The section in which a library lists its exports: for each, [`IMPLEMENTED`] or `-`, the name,
/// and a NUL. The section's name fits the eight bytes that PE allows.
pub const SUPPORT_SECTION: &str = support_section!();
/// Marks an implemented function in the [`SUPPORT_SECTION`].
pub const IMPLEMENTED: u8 = b'+';

/// The entry in the [`SUPPORT_SECTION`] for the export `name`, which makes this call.
#[doc(hidden)]
pub const fn support_record<Raw, Kind, Arguments, O: Outcome<Raw, Kind>, const N: usize>(
    name: &str,
    _call: &impl Fn(Arguments) -> O,
) -> [u8; N] {
    let mut record = [0; N];
    record[0] = if O::IS_IMPLEMENTED { IMPLEMENTED } else { b'-' };
    record.split_at_mut(1).1.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
    record
}

/// Runs the body of the exported `function`. A panic in it is logged and becomes `panicked`.
pub fn guard<R>(function: &'static str, panicked: R, body: &dyn Fn() -> R) -> R {
    catch_unwind(AssertUnwindSafe(|| {
        crate::log::init();
        tracing::trace!("{function}");
        body()
    }))
    .unwrap_or_else(|_| {
        tracing::error!("{function} failed on a bug in ZLUDA; please report it");
        panicked
    })
}

/// Logs that `function` is not implemented, the first time that it is called.
pub fn report_missing(function: &'static str) {
    static REPORTED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    if REPORTED.lock().insert(function) {
        tracing::warn!("{function} is not supported");
    }
}

/// What a library's functions of return type `Raw` answer when they cannot do their job.
pub trait Returns<Raw> {
    /// The function is not implemented.
    const NOT_SUPPORTED: Raw;
    /// The function panicked.
    const INTERNAL_ERROR: Raw;
}

/// Functions that return a value have no status to give, so they give one that cannot pass for a result.
macro_rules! returns_without_status {
    ($($type:ty = $value:expr),*) => {$(
        impl<Library> Returns<$type> for Library {
            const NOT_SUPPORTED: $type = $value;
            const INTERNAL_ERROR: $type = $value;
        }
    )*};
}
returns_without_status!(
    () = (),
    i32 = 0,
    u32 = 0,
    i64 = 0,
    u64 = 0,
    usize = 0,
    f32 = f32::NAN,
    f64 = f64::NAN,
    *const c_char = c"not supported".as_ptr()
);

/// A library's error type, as the status `Raw`.
pub trait Failure<Raw> {
    /// The status of a call that did not fail.
    const SUCCESS: Raw;
    /// Logs the failure of `function` as it deserves, and gives its status.
    fn report(self, function: &'static str) -> Raw;
}

/// What an implementation may return to an export of type `Raw`. `Kind` only tells the two
/// implementations apart.
pub trait Outcome<Raw, Kind> {
    /// Whether a function that returns this can do its job.
    const IS_IMPLEMENTED: bool = true;
    /// The value for the C caller of `function`.
    fn finish(self, function: &'static str) -> Raw;
}

impl<Raw> Outcome<Raw, ()> for Raw {
    fn finish(self, _: &'static str) -> Raw {
        self
    }
}

impl<Raw, E: Failure<Raw>> Outcome<Raw, [E; 0]> for Result<(), E> {
    fn finish(self, function: &'static str) -> Raw {
        self.map_or_else(|error| error.report(function), |()| E::SUCCESS)
    }
}

/// The answer of an export that has no implementation.
#[doc(hidden)]
pub struct Missing<Raw>(pub Raw);

impl<Raw> Outcome<Raw, Missing<Raw>> for Missing<Raw> {
    const IS_IMPLEMENTED: bool = false;

    fn finish(self, function: &'static str) -> Raw {
        report_missing(function);
        self.0
    }
}

/// A safe view of a C argument of type `Raw`.
pub trait FromRaw<Raw> {
    /// # Safety
    /// A pointer in `raw` must be null, or valid for the use that `Self` makes of it until the
    /// exported function returns.
    unsafe fn from_raw(raw: Raw) -> Self;
}

impl<T> FromRaw<T> for T {
    unsafe fn from_raw(raw: T) -> T {
        raw
    }
}

impl<T> FromRaw<*const T> for Option<&T> {
    unsafe fn from_raw(raw: *const T) -> Self {
        // SAFETY: null or valid, by the trait's contract.
        unsafe { raw.as_ref() }
    }
}

/// For an input that the header does not mark `const`.
impl<T> FromRaw<*mut T> for Option<&T> {
    unsafe fn from_raw(raw: *mut T) -> Self {
        // SAFETY: passed on from the caller.
        unsafe { Self::from_raw(raw.cast_const()) }
    }
}

impl FromRaw<*const c_char> for Option<&CStr> {
    unsafe fn from_raw(raw: *const c_char) -> Self {
        // SAFETY: a valid C string unless null, by the trait's contract.
        (!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) })
    }
}

/// A required pointer was null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a required pointer is null")]
pub struct NullPointer;

/// Where the caller wants a result. It may be null, and is never read.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> FromRaw<*mut T> for Out<T> {
    unsafe fn from_raw(raw: *mut T) -> Self {
        Out(raw)
    }
}

impl<T> Out<T> {
    /// For a result that an older form of a function does not have.
    pub const UNWANTED: Self = Out(std::ptr::null_mut());

    /// Fails if the pointer is null. Call it before making something that [`set`](Self::set) would leak.
    pub fn require(&self) -> Result<(), NullPointer> {
        if self.0.is_null() { Err(NullPointer) } else { Ok(()) }
    }

    /// Stores a result that the caller must take.
    pub fn set(&self, value: T) -> Result<(), NullPointer> {
        self.require()?;
        self.set_if_wanted(value);
        Ok(())
    }

    /// Stores a result that the caller may decline with a null pointer.
    pub fn set_if_wanted(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: valid for a write, by the contract of `from_raw`.
            unsafe { self.0.write_unaligned(value) }
        }
    }
}
