//! The exported functions and the table behind `cuGetProcAddress`, both made from the API table.

use cuda_abi::driver::*;
use zluda_common::border::Returns;

use crate::thread::PerThreadDefault;

pub struct Driver;

impl Returns<CUresult> for Driver {
    const NOT_SUPPORTED: CUresult = CUresult::CUDA_ERROR_NOT_SUPPORTED;
    const INTERNAL_ERROR: CUresult = CUresult::CUDA_ERROR_UNKNOWN;
}

/// One ABI of one function.
pub struct EntryPoint {
    /// The name without suffixes.
    pub name: &'static str,
    /// The CUDA version that introduced this ABI.
    pub since: i32,
    /// Whether a null stream means the thread's own, not the legacy one.
    pub per_thread: bool,
    pub address: Address,
}

/// The address of a function, for a table in a `static`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Address(pub *const c_void);

// SAFETY: it points at code, which never changes.
unsafe impl Sync for Address {}

macro_rules! exports {
    ($(fn $symbol:ident($($arg:ident: $type:ty),*) -> $ret:ty
        = ($implementation:ident, $name:literal, $since:literal, $per_thread:literal);)*) => {
        $(zluda_common::export_one! {
            library = Driver, api = crate::api, scope = $per_thread.then(PerThreadDefault::enter);
            fn $symbol($($arg: $type),*) -> $ret = $implementation;
        })*

        pub static TABLE: &[EntryPoint] = &[$(EntryPoint {
            name: $name,
            since: $since,
            per_thread: $per_thread,
            address: Address($symbol as *const c_void),
        }),*];
    };
}
cuda_abi::driver_functions!(exports);

#[cfg(windows)]
mod windows {
    use cuda_abi::driver_windows::*;

    use super::{Address, Driver, EntryPoint, PerThreadDefault};

    cuda_abi::driver_windows_functions!(exports);
}

/// Every ABI of every function.
pub fn entry_points() -> impl Iterator<Item = &'static EntryPoint> {
    let all = TABLE.iter();
    #[cfg(windows)]
    let all = all.chain(windows::TABLE);
    all
}

// NVIDIA's driver exports these too, though no header declares them.
zluda_common::export! {
    library = Driver, api = crate::api;
    fn cuEGLApiInit() -> CUresult;
    fn cuMemGetAttribute() -> CUresult;
    fn cuMemGetAttribute_v2() -> CUresult;
}
