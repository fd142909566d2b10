//! Calls into CUDA's libraries by name.
//!
//! Every function that we call takes only integers and pointers. On 64-bit platforms each of those
//! fills one register or stack slot, which the caller clears, so one signature serves for all.

use std::ffi::CStr;
use std::ptr;

use anyhow::{Context, Result, ensure};
use cuda_abi::{cublas, cudnn8, cudnn9, driver};

use crate::Resolve;

pub const DRIVER: &str = "libcuda.so.1";
pub const CUBLAS: [&str; 3] = ["libcublas.so.11", "libcublas.so.12", "libcublas.so.13"];
pub const CUDNN: [&str; 2] = ["libcudnn.so.8", "libcudnn.so.9"];

#[derive(Clone, Copy)]
pub struct Library {
    pub resolve: Resolve,
    pub soname: &'static str,
}

impl Library {
    pub fn driver(resolve: Resolve) -> Self {
        Self { resolve, soname: DRIVER }
    }

    /// Calls `symbol`, and gives its status.
    ///
    /// # Safety
    /// `words` must be right for that function.
    pub unsafe fn status(self, symbol: &str, words: &[u64]) -> Result<u32> {
        let address = (self.resolve)(self.soname, symbol)
            .with_context(|| format!("{symbol} is not to be found in {}", self.soname))?;
        let word = |index: usize| words.get(index).copied().unwrap_or(0);
        macro_rules! invoke {
            (@type $index:literal) => { u64 };
            ($($index:literal)*) => {{
                type Function = unsafe extern "C" fn($(invoke!(@type $index)),*) -> u32;
                // SAFETY: by this function's contract, and the module's comment.
                unsafe { std::mem::transmute::<usize, Function>(address)($(word($index)),*) }
            }};
        }
        // The longest is `cublasGemmStridedBatchedEx`.
        Ok(invoke!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22))
    }

    /// As [`status`](Self::status), where any but success is an error.
    ///
    /// # Safety
    /// The same.
    pub unsafe fn call(self, symbol: &str, words: &[u64]) -> Result<()> {
        // SAFETY: the contract is the same.
        let status = unsafe { self.status(symbol, words) }?;
        ensure!(status == 0, "{symbol} gave {}", status_name(self.soname, status));
        Ok(())
    }

    /// The value that `symbol` writes through a pointer, which comes after `words`.
    ///
    /// # Safety
    /// As for [`status`](Self::status), and `T` must be that value's type.
    pub unsafe fn get<T: Default>(self, symbol: &str, words: &[u64]) -> Result<T> {
        let mut value = T::default();
        // SAFETY: by this function's contract.
        unsafe { self.call(symbol, &[words, &[out(&mut value)]].concat()) }?;
        Ok(value)
    }

    /// The name of the current context's GPU, or else of the first.
    pub fn gpu_name(self) -> String {
        let mut name = [0_u8; 256];
        // SAFETY: a device is an `int`, and the name has the room stated.
        unsafe {
            let device = self.get::<u32>("cuCtxGetDevice", &[]).unwrap_or(0);
            let _ = self.call("cuDeviceGetName", &[out(&mut name), 255, device.into()]);
        }
        CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into()
    }

    /// Fills `bytes` from the device's memory at `address`, which the driver checks.
    pub fn download(self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the driver writes as many bytes as there are.
        unsafe { self.call("cuMemcpyDtoH_v2", &[out(bytes), address, bytes.len() as u64]) }
    }
}

pub fn status_name(soname: &str, status: u32) -> String {
    match soname {
        DRIVER => format!("{:?}", driver::CUresult(status)),
        "libcudnn.so.8" => format!("{:?}", cudnn8::cudnnStatus_t(status)),
        "libcudnn.so.9" => format!("{:?}", cudnn9::cudnnStatus_t(status)),
        _ => format!("{:?}", cublas::cublasStatus_t(status)),
    }
}

/// An argument through which a function writes.
pub fn out<T: ?Sized>(value: &mut T) -> u64 {
    ptr::from_mut(value).expose_provenance() as u64
}

/// An argument through which a function reads.
pub fn input<T: ?Sized>(value: &T) -> u64 {
    ptr::from_ref(value).expose_provenance() as u64
}

/// A copy of `count` values of the program's.
///
/// # Safety
/// `address` must be null, or have that many.
pub unsafe fn host_array<T: Copy>(address: u64, count: usize) -> Result<Vec<T>> {
    ensure!(address != 0 || count == 0, "it was given a null pointer");
    let start = ptr::with_exposed_provenance::<T>(address as usize);
    // SAFETY: by this function's contract.
    Ok((0..count).map(|index| unsafe { start.add(index).read_unaligned() }).collect())
}

/// A copy of one value of the program's.
///
/// # Safety
/// `address` must be null, or have one.
pub unsafe fn host<T: Copy>(address: u64) -> Result<T> {
    // SAFETY: the contract is the same.
    Ok(unsafe { host_array(address, 1) }?[0])
}

/// Something of a library's, which one call with its handle releases.
pub struct Owned {
    library: Library,
    release: &'static str,
    pub handle: u64,
}

impl Owned {
    /// Calls `create` with a place for the handle, and then `words`.
    ///
    /// # Safety
    /// As for [`Library::status`], and `release` must take the handle alone.
    pub unsafe fn new(
        library: Library,
        [create, release]: [&'static str; 2],
        words: &[u64],
    ) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: by this function's contract.
        unsafe { library.call(create, &[&[out(&mut handle)], words].concat()) }?;
        Ok(Self { library, release, handle })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: by the contract of `new`.
        let _ = unsafe { self.library.status(self.release, &[self.handle]) };
    }
}
