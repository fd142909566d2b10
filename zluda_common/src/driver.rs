//! The private table through which cuBLAS and cuDNN reach our driver, and a safe client for it.
//!
//! The table only grows: a release may append fields and raise [`VERSION`], never change one.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::OnceLock;

use cuda_abi::driver::{CUcontext, CUresult, CUstream, CUuuid};
use hip_sys::{hipError_t, hipStream_t};
use libloading::Library;

use crate::loader::{self, DRIVER};
use crate::rocm;

/// The table's key for `cuGetExportTable`.
pub const TABLE_ID: [u8; 16] = *b"zluda-hip-bridge";

/// The version of [`Table`] that this build provides and needs.
pub const VERSION: u32 = 1;

const HOW_TO_INSTALL: &str = match cfg!(windows) {
    true => "copy all of ZLUDA's DLLs beside the program, or use `zluda run -- PROGRAM`",
    false => "keep ZLUDA's libraries together, and put their folder first in LD_LIBRARY_PATH",
};

/// The driver's side of the bridge.
#[repr(C)]
pub struct Table {
    /// The table's size in bytes, as in NVIDIA's tables.
    pub size: usize,
    /// The [`VERSION`] of the driver.
    pub version: u32,
    /// Describes the thread's context. With none, it starts the primary one, as the CUDA runtime would.
    pub current_context: unsafe extern "C" fn(info: *mut ContextInfo) -> CUresult,
    /// Makes the context's GPU the thread's HIP device.
    pub bind: unsafe extern "C" fn(context: CUcontext) -> CUresult,
    /// Binds, orders a stream after the work that it implicitly waits for, and gives its HIP stream.
    pub begin_work: unsafe extern "C" fn(CUcontext, CUstream, *mut hipStream_t) -> CUresult,
    /// Notes that work has been queued since `begin_work`, so that other streams wait for it.
    pub end_work: unsafe extern "C" fn(CUcontext, CUstream) -> CUresult,
}

/// What [`Table::current_context`] tells.
#[repr(C)]
pub struct ContextInfo {
    /// The context's handle.
    pub context: CUcontext,
    /// Its GPU's name, such as `gfx1101`, padded with NULs.
    pub gfx: [u8; 32],
}

/// Why the driver could not serve a library.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No usable driver of ours is at hand. Nobody has told the user yet.
    #[error("{0}; {HOW_TO_INSTALL}")]
    Unavailable(String),
    /// The driver refused, and has logged whatever the user should know.
    #[error("the driver answered {0:?}")]
    Status(CUresult),
    /// The GPU has no room for an allocation.
    #[error("the GPU is out of memory")]
    OutOfMemory,
}

fn check(status: CUresult) -> Result<(), Error> {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(Error::Status(status)) }
}

fn table() -> Result<&'static Table, Error> {
    static TABLE: OnceLock<Result<&'static Table, String>> = OnceLock::new();
    TABLE.get_or_init(fetch_table).clone().map_err(Error::Unavailable)
}

/// The process's driver, else the one beside us, else the loader's choice.
pub fn open() -> Result<Library, String> {
    // The tracer's stand-in is on the loader's path, and must not be passed over.
    let beside = loader::own_folder().filter(|_| std::env::var_os("ZLUDA_TRACE_DIR").is_none());
    loader::already_loaded(DRIVER)
        .or_else(|| loader::open(beside?.join(DRIVER)).ok())
        .map_or_else(|| loader::open(DRIVER), Ok)
}

fn fetch_table() -> Result<&'static Table, String> {
    type GetExportTable = unsafe extern "C" fn(*mut *const Table, *const CUuuid) -> CUresult;

    let library = open()?;
    let mut table = ptr::null();
    // SAFETY: every CUDA driver exports this function with this signature, and answers an unknown
    // key with a null pointer. Ours answers with a `static`, in a library that is never unloaded.
    let table = unsafe {
        if let Ok(get) = library.get::<GetExportTable>(b"cuGetExportTable\0") {
            get(&mut table, TABLE_ID.as_ptr().cast());
        }
        table.as_ref()
    };
    match table {
        Some(table) if table.version >= VERSION => Ok(table),
        Some(_) => Err(format!("{DRIVER} is from an older release of ZLUDA")),
        None => Err(format!("the {DRIVER} in this process is not ZLUDA's")),
    }
}

/// A CUDA context, as a library handle remembers it. The program may destroy the context at any
/// time; every method then fails.
#[derive(Clone)]
pub struct Context {
    table: &'static Table,
    handle: usize,
    gfx: [u8; 32],
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Context {
    /// The calling thread's context, bound. With none, the driver starts device 0's primary context.
    pub fn current() -> Result<Self, Error> {
        let table = table()?;
        let mut info = ContextInfo { context: ptr::null_mut(), gfx: [0; 32] };
        // SAFETY: `info` is valid for the write.
        check(unsafe { (table.current_context)(&mut info) })?;
        Ok(Context { table, handle: info.context.addr(), gfx: info.gfx })
    }

    /// The GPU's name, such as `gfx1101`.
    pub fn gfx(&self) -> &str {
        CStr::from_bytes_until_nul(&self.gfx)
            .ok()
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default()
    }

    /// Makes the context's GPU this thread's HIP device. Once the process is exiting this fails
    /// with `CUDA_ERROR_DEINITIALIZED`, and ROCm must not be called again, even to free.
    pub fn bind(&self) -> Result<(), Error> {
        // SAFETY: the driver checks the handle.
        check(unsafe { (self.table.bind)(self.raw()) })
    }

    /// Binds, and opens `stream` for work. Null is the legacy default stream.
    #[expect(
        clippy::not_unsafe_ptr_arg_deref,
        reason = "a handle is looked up, never dereferenced"
    )]
    pub fn work_on(&self, stream: CUstream) -> Result<Work<'_>, Error> {
        let mut hip_stream = ptr::null_mut();
        // SAFETY: the driver checks both handles, and `hip_stream` is valid for the write.
        check(unsafe { (self.table.begin_work)(self.raw(), stream, &mut hip_stream) })?;
        Ok(Work { context: self, stream, hip_stream })
    }

    /// Allocates `size` bytes on the context's GPU.
    pub fn allocate(&self, size: usize) -> Result<Buffer, Error> {
        self.bind()?;
        let hip = rocm::hip().map_err(|error| Error::Unavailable(error.to_string()))?;
        let mut address = ptr::null_mut();
        // SAFETY: `address` is valid for the write.
        if unsafe { hip.hipMalloc(&mut address, size) } != hipError_t::hipSuccess {
            return Err(Error::OutOfMemory);
        }
        Ok(Buffer { context: self.clone(), address: address.expose_provenance(), size })
    }

    fn raw(&self) -> CUcontext {
        ptr::without_provenance_mut(self.handle)
    }
}

/// An open stream. Queue work on its HIP stream only while this lives: dropping it is what makes
/// the streams that implicitly follow this one wait for that work.
pub struct Work<'a> {
    context: &'a Context,
    stream: CUstream,
    hip_stream: hipStream_t,
}

impl Work<'_> {
    /// The stream to give to HIP, rocBLAS or MIOpen. It is never null.
    pub fn hip_stream(&self) -> hipStream_t {
        self.hip_stream
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        // SAFETY: the driver checks both handles.
        unsafe { (self.context.table.end_work)(self.context.raw(), self.stream) };
    }
}

/// Device memory of a library's own. Dropping it waits for the GPU.
pub struct Buffer {
    context: Context,
    address: usize,
    size: usize,
}

impl Buffer {
    /// The device address.
    pub fn address(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address)
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let exiting =
            matches!(self.context.bind(), Err(Error::Status(CUresult::CUDA_ERROR_DEINITIALIZED)));
        if let (false, Ok(hip)) = (exiting, rocm::hip()) {
            // SAFETY: the address came from `hipMalloc` and is freed once.
            unsafe { hip.hipFree(self.address()) };
        }
    }
}
