//! HIP's virtual memory: reserved addresses, and the physical memory that is mapped into them.

use std::ffi::{c_int, c_void};

use hip_sys::{
    hipMemAccessDesc, hipMemAccessFlags, hipMemAllocationHandleType as HandleType,
    hipMemAllocationProp, hipMemAllocationType, hipMemGenericAllocationHandle_t, hipMemLocation,
    hipMemLocationType,
};

use super::memory::Source;
use super::{Memory, api, check, output, pointer, release};
use crate::error::Result;

fn location(device: i32) -> hipMemLocation {
    hipMemLocation { type_: hipMemLocationType::hipMemLocationTypeDevice, id: device }
}

pub struct Reservation {
    pub start: u64,
    pub size: usize,
}

impl Reservation {
    /// At `hint` if that is free. ROCm 6 passes over the alignment.
    pub fn new(size: usize, alignment: usize, hint: u64) -> Result<Self> {
        // SAFETY: `output` passes a pointer that is valid for the write.
        let start = output(|it| unsafe {
            api().hipMemAddressReserve(it, size, alignment, pointer(hint), 0)
        })?;
        Ok(Reservation { start: start.expose_provenance() as u64, size })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: it was reserved so, and nothing is mapped in it any more.
        release(|hip| unsafe { hip.hipMemAddressFree(pointer(self.start), self.size) });
    }
}

pub struct Physical(hipMemGenericAllocationHandle_t);

// SAFETY: the handle may be used from any thread.
unsafe impl Send for Physical {}
// SAFETY: as for `Send`.
unsafe impl Sync for Physical {}

impl Physical {
    pub fn new(device: i32, size: usize, is_shareable: bool) -> Result<Self> {
        let (type_, location) =
            (hipMemAllocationType::hipMemAllocationTypePinned, location(device));
        let mut kind = hipMemAllocationProp { type_, location, ..Default::default() };
        if is_shareable {
            kind.__bindgen_anon_1.requestedHandleType =
                HandleType::hipMemHandleTypePosixFileDescriptor;
        }
        // SAFETY: `output` passes a pointer that is valid for the write.
        output(|it| unsafe { api().hipMemCreate(it, size, &kind, 0) }).map(Self)
    }

    /// A new file descriptor for it.
    pub fn export(&self) -> Result<c_int> {
        let kind = HandleType::hipMemHandleTypePosixFileDescriptor;
        // SAFETY: the handle is live, and `output` passes room for a descriptor.
        output(|it: *mut c_int| unsafe {
            api().hipMemExportToShareableHandle(it.cast(), self.0, kind, 0)
        })
    }

    pub fn import(mut descriptor: c_int) -> Result<Self> {
        // SAFETY: `output` passes a pointer that is valid for the write.
        let version = output(|it| unsafe { api().hipRuntimeGetVersion(it) })?;
        // HIP 7.1 began to take the descriptor itself, as CUDA does, in place of its address.
        let argument: *mut c_void = if version >= 70_100_000 {
            pointer(descriptor as u64)
        } else {
            (&raw mut descriptor).cast()
        };
        let kind = HandleType::hipMemHandleTypePosixFileDescriptor;
        // SAFETY: as above, and the argument is of the kind that this HIP takes.
        output(|it| unsafe { api().hipMemImportFromShareableHandle(it, argument, kind) }).map(Self)
    }

    /// # Safety
    /// The range must be free within a reservation. That and `self` must outlive the result.
    pub unsafe fn map(&self, address: u64, size: usize) -> Result<Memory> {
        // SAFETY: by this function's contract.
        check(unsafe { api().hipMemMap(pointer(address), size, 0, self.0, 0) })?;
        Ok(Memory::new(pointer(address), Source::Mapped(size)))
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        release(|hip| unsafe { hip.hipMemRelease(self.0) });
    }
}

/// Sets what a GPU may do with one whole mapping. The flags are numbered as CUDA's are.
pub fn set_access(address: u64, size: usize, device: i32, flags: u32) -> Result {
    let access = hipMemAccessDesc { location: location(device), flags: hipMemAccessFlags(flags) };
    // SAFETY: HIP checks the range.
    check(unsafe { api().hipMemSetAccess(pointer(address), size, &access, 1) })
}
