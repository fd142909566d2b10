//! The driver's side of the FFI border with HIP: wrappers that own HIP's objects and turn its
//! statuses into CUDA's. Each acts on the thread's HIP device, which the caller has set.

mod mapping;
mod memory;
mod module;
mod recording;
mod stream;

use std::ops::Deref;
use std::sync::LazyLock;

use cuda_abi::driver::CUresult;
use hip_sys::{Hip, hipDeviceAttribute_t, hipDeviceProp_tR0600, hipError_t, hipLimit_t};
use zluda_common::rocm;

pub use mapping::{Physical, Reservation, set_access};
pub use memory::{Memory, Pattern, advise, free_and_total, pointer};
pub use module::{Kernel, Resources};
pub use recording::Recording;
pub use stream::{Event, Stream};

use crate::error::{Error, Result};

/// What names memory or an event to another process.
pub type SharedHandle = [std::ffi::c_char; 64];

#[inline(always)]
fn api() -> &'static Hip {
    static HIP: LazyLock<&Hip> =
        LazyLock::new(|| rocm::hip().expect("HIP is used only after `start` has found it"));
    *HIP
}

/// Opens and initialises HIP, and counts its GPUs.
pub fn start() -> std::result::Result<i32, rocm::NotFound> {
    let hip = rocm::hip()?;
    let mut count = 0;
    // SAFETY: `count` is valid for the write.
    let started =
        unsafe { check(hip.hipInit(0)).and_then(|()| check(hip.hipGetDeviceCount(&mut count))) };
    // Without a GPU, HIP's releases fail in different calls and with different statuses.
    Ok(started.map_or(0, |()| count))
}

pub fn set_device(ordinal: i32) -> Result {
    // SAFETY: HIP checks the ordinal.
    check(unsafe { api().hipSetDevice(ordinal) })
}

pub fn most_urgent_priority() -> Result<i32> {
    let (mut least, mut greatest) = (0, 0);
    // SAFETY: both are valid for the write.
    check(unsafe { api().hipDeviceGetStreamPriorityRange(&mut least, &mut greatest) })?;
    Ok(greatest)
}

pub fn has_virtual_memory(device: i32) -> bool {
    let attribute = hipDeviceAttribute_t::hipDeviceAttributeVirtualMemoryManagementSupported;
    // SAFETY: `output` passes a pointer that is valid for the write.
    output(|it| unsafe { api().hipDeviceGetAttribute(it, attribute, device) })
        .is_ok_and(|it| it != 0)
}

pub fn can_access_peer(device: i32, peer: i32) -> Result<bool> {
    // SAFETY: `output` passes a pointer that is valid for the write.
    output(|it| unsafe { api().hipDeviceCanAccessPeer(it, device, peer) }).map(|it| it != 0)
}

/// Opens all of the peer's memory to this thread's device, for good.
pub fn enable_peer_access(peer: i32) -> Result {
    // SAFETY: HIP checks the ordinal.
    match check(unsafe { api().hipDeviceEnablePeerAccess(peer, 0) }) {
        Err(Error(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)) => Ok(()),
        outcome => outcome,
    }
}

/// For a call that is only a hint: forgets its failure.
fn pass_over(status: hipError_t) {
    if status != hipError_t::hipSuccess {
        // SAFETY: the call has no preconditions.
        unsafe { api().hipGetLastError() };
    }
}

/// The stack of a thread whose kernel's needs the compiler cannot bound.
pub fn stack_size() -> Result<usize> {
    // SAFETY: `output` passes a pointer that is valid for the write.
    output(|size| unsafe { api().hipDeviceGetLimit(size, hipLimit_t::hipLimitStackSize) })
}

pub fn set_stack_size(size: usize) -> Result {
    // SAFETY: HIP checks the size.
    check(unsafe { api().hipDeviceSetLimit(hipLimit_t::hipLimitStackSize, size) })
}

/// HIP's description of a GPU. ROCm 6 and 7 share this layout.
pub struct Properties(Box<hipDeviceProp_tR0600>);

// SAFETY: it is plain data; the two register addresses in it are never followed.
unsafe impl Send for Properties {}
// SAFETY: as for `Send`.
unsafe impl Sync for Properties {}

impl Properties {
    pub fn of(ordinal: i32) -> Result<Self> {
        // SAFETY: `output` passes a pointer that is valid for the write.
        output(|it| unsafe { api().hipGetDevicePropertiesR0600(it, ordinal) })
            .map(Box::new)
            .map(Self)
    }
}

impl Deref for Properties {
    type Target = hipDeviceProp_tR0600;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Calls a HIP function that gives its result through a pointer.
fn output<T: Default>(call: impl FnOnce(*mut T) -> hipError_t) -> Result<T> {
    let mut value = T::default();
    check(call(&mut value))?;
    Ok(value)
}

#[inline(always)]
fn check(status: hipError_t) -> Result {
    if status == hipError_t::hipSuccess { Ok(()) } else { failure(status) }
}

#[cold]
fn failure(status: hipError_t) -> Result {
    // HIP remembers a thread's last error, and rocBLAS and MIOpen would take it for their own.
    // SAFETY: the call has no preconditions.
    unsafe { api().hipGetLastError() };
    Err(match status {
        hipError_t::hipErrorNotReady => Error::NOT_READY,
        hipError_t::hipErrorOutOfMemory => Error::OUT_OF_MEMORY,
        hipError_t::hipErrorInvalidValue
        | hipError_t::hipErrorInvalidConfiguration
        | hipError_t::hipErrorInvalidPitchValue
        | hipError_t::hipErrorInvalidDevicePointer => Error::INVALID_VALUE,
        hipError_t::hipErrorInvalidHandle => Error::INVALID_HANDLE,
        hipError_t::hipErrorInvalidContext => Error::INVALID_CONTEXT,
        hipError_t::hipErrorPeerAccessAlreadyEnabled => {
            Error(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
        }
        hipError_t::hipErrorCooperativeLaunchTooLarge => {
            Error(CUresult::CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        }
        hipError_t::hipErrorStreamCaptureUnsupported
        | hipError_t::hipErrorStreamCaptureInvalidated => {
            Error(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        }
        hipError_t::hipErrorDeinitialized => Error::DEINITIALIZED,
        hipError_t::hipErrorNoDevice | hipError_t::hipErrorInvalidDevice => Error::NO_DEVICE,
        hipError_t::hipErrorHostMemoryAlreadyRegistered => Error::ALREADY_REGISTERED,
        hipError_t::hipErrorLaunchOutOfResources => Error::LAUNCH_OUT_OF_RESOURCES,
        hipError_t::hipErrorLaunchFailure => Error::LAUNCH_FAILED,
        hipError_t::hipErrorIllegalAddress => Error::ILLEGAL_ADDRESS,
        hipError_t::hipErrorLaunchTimeOut => Error(CUresult::CUDA_ERROR_LAUNCH_TIMEOUT),
        hipError_t::hipErrorNotSupported => {
            Error::NOT_SUPPORTED.because("this ROCm lacks a function that the program needs")
        }
        other => Error::UNKNOWN.because(format_args!("HIP failed with {other:?}")),
    })
}

/// Releases a HIP object, unless the process is past using HIP.
fn release(call: impl FnOnce(&Hip) -> hipError_t) {
    if crate::driver::ensure_running().is_ok() {
        // Nobody is left to hear of a failure.
        let _ = check(call(api()));
    }
}
