//! HIP's allocations, copies and fills. Addresses are numbers, as most cannot be followed by the host.

use std::ffi::c_void;

use hip_sys::{
    hipHostMallocCoherent, hipHostMallocMapped, hipHostMallocPortable, hipHostRegisterMapped,
    hipHostRegisterPortable, hipIpcMemHandle_t, hipIpcMemLazyEnablePeerAccess, hipMemAttachGlobal,
    hipMemcpyKind, hipMemoryAdvise,
};

use super::{SharedHandle, Stream, api, check, output, pass_over, release};
use crate::error::Result;

pub fn pointer(address: u64) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

pub fn free_and_total() -> Result<(usize, usize)> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: both are valid for the write.
    check(unsafe { api().hipMemGetInfo(&mut free, &mut total) })?;
    Ok((free, total))
}

/// The advice is numbered as CUDA's is.
pub fn advise(address: u64, size: usize, advice: u32, device: i32) {
    // SAFETY: HIP checks the range.
    pass_over(unsafe {
        api().hipMemAdvise(pointer(address), size, hipMemoryAdvise(advice), device)
    });
}

pub(super) enum Source {
    Device,
    Host,
    Program,
    /// A mapping of virtual memory, with its size.
    Mapped(usize),
    OtherProcess,
}

/// Memory that the GPU can reach. Dropping it waits for the GPU.
pub struct Memory {
    address: u64,
    source: Source,
}

impl Memory {
    pub(super) fn new(pointer: *mut c_void, source: Source) -> Self {
        Memory { address: pointer.expose_provenance() as u64, source }
    }

    pub fn device(size: usize) -> Result<Self> {
        // SAFETY: `output` passes a pointer that is valid for the write.
        Ok(Self::new(output(|it| unsafe { api().hipMalloc(it, size) })?, Source::Device))
    }

    pub fn managed(size: usize) -> Result<Self> {
        // SAFETY: `output` passes a pointer that is valid for the write.
        let pointer = output(|it| unsafe { api().hipMallocManaged(it, size, hipMemAttachGlobal) })?;
        Ok(Self::new(pointer, Source::Device))
    }

    /// Host memory. Like CUDA's, every GPU can use it, and sees the host's stores while a kernel runs.
    pub fn pinned(size: usize) -> Result<Self> {
        let flags = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
        // SAFETY: `output` passes a pointer that is valid for the write.
        Ok(Self::new(output(|it| unsafe { api().hipHostMalloc(it, size, flags) })?, Source::Host))
    }

    /// Pins the program's own memory, and also gives the address at which kernels find it.
    ///
    /// # Safety
    /// The range must stay mapped while the result lives.
    pub unsafe fn registered(host: *mut c_void, size: usize) -> Result<(Self, u64)> {
        // SAFETY: by this function's contract.
        check(unsafe {
            api().hipHostRegister(host, size, hipHostRegisterPortable | hipHostRegisterMapped)
        })?;
        let memory = Self::new(host, Source::Program);
        // SAFETY: `output` passes a pointer that is valid for the write.
        let mapped = output(|it| unsafe { api().hipHostGetDevicePointer(it, host, 0) })?;
        Ok((memory, mapped.expose_provenance() as u64))
    }

    pub fn export(&self) -> Result<SharedHandle> {
        // SAFETY: the memory is live, and `output` passes a pointer that is valid for the write.
        output(|it| unsafe { api().hipIpcGetMemHandle(it, pointer(self.address)) })
            .map(|it| it.reserved)
    }

    /// Another process's memory, and its size.
    pub fn import(reserved: SharedHandle) -> Result<(Self, usize)> {
        let handle = hipIpcMemHandle_t { reserved };
        // SAFETY: `output` passes a pointer that is valid for the write.
        let start = output(|it| unsafe {
            api().hipIpcOpenMemHandle(it, handle, hipIpcMemLazyEnablePeerAccess)
        })?;
        let (memory, mut base) = (Self::new(start, Source::OtherProcess), start);
        // SAFETY: as above.
        Ok((memory, output(|size| unsafe { api().hipMemGetAddressRange(&mut base, size, start) })?))
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Writes `bytes` now, on a stream of its own: the program's may be busy or capturing.
    ///
    /// # Safety
    /// They must fit at `offset`.
    pub unsafe fn write(&self, offset: u64, bytes: &[u8]) -> Result {
        let (stream, source) = (Stream::new(0)?, bytes.as_ptr().expose_provenance() as u64);
        // SAFETY: by this function's contract, and `bytes` outlives the wait.
        unsafe { stream.copy((self.address + offset, 0), (source, 0), bytes.len(), 1) }?;
        stream.synchronize()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let pointer = pointer(self.address);
        // SAFETY: the address came from the matching call, and is not used again.
        release(|hip| unsafe {
            match self.source {
                Source::Device => hip.hipFree(pointer),
                Source::Host => hip.hipHostFree(pointer),
                Source::Program => hip.hipHostUnregister(pointer),
                Source::Mapped(size) => hip.hipMemUnmap(pointer, size),
                Source::OtherProcess => hip.hipIpcCloseMemHandle(pointer),
            }
        });
    }
}

/// The element that a fill repeats.
#[derive(Clone, Copy)]
pub enum Pattern {
    Byte(u8),
    Short(u16),
    Word(u32),
}

impl Pattern {
    pub fn size(self) -> usize {
        match self {
            Pattern::Byte(_) => 1,
            Pattern::Short(_) => 2,
            Pattern::Word(_) => 4,
        }
    }

    pub fn value(self) -> u32 {
        match self {
            Pattern::Byte(value) => value.into(),
            Pattern::Short(value) => value.into(),
            Pattern::Word(value) => value,
        }
    }
}

impl Stream {
    pub fn prefetch(&self, address: u64, size: usize, device: i32) {
        // SAFETY: the stream is live, and HIP checks the range.
        pass_over(unsafe { api().hipMemPrefetchAsync(pointer(address), size, device, self.raw()) });
    }

    /// Copies `height` rows of `width` bytes. Each end is an address and the pitch of its rows.
    ///
    /// # Safety
    /// Both ends must be valid until the copy is done.
    pub unsafe fn copy(
        &self,
        to: (u64, usize),
        from: (u64, usize),
        width: usize,
        height: usize,
    ) -> Result {
        let (target, source, kind) =
            (pointer(to.0), pointer(from.0), hipMemcpyKind::hipMemcpyDefault);
        // SAFETY: by this function's contract.
        check(unsafe {
            if height == 1 || (to.1 == width && from.1 == width) {
                api().hipMemcpyAsync(target, source, width * height, kind, self.raw())
            } else {
                api().hipMemcpy2DAsync(
                    target,
                    to.1,
                    source,
                    from.1,
                    width,
                    height,
                    kind,
                    self.raw(),
                )
            }
        })
    }

    /// Fills `height` rows of `count` elements, `pitch` bytes apart.
    ///
    /// # Safety
    /// The rows must lie in one [`Memory`].
    pub unsafe fn fill(
        &self,
        address: u64,
        pitch: usize,
        pattern: Pattern,
        count: usize,
        height: usize,
    ) -> Result {
        let (target, stream, width) = (pointer(address), self.raw(), count * pattern.size());
        // SAFETY: every call below stays within the rows.
        unsafe {
            let run = |count| match pattern {
                Pattern::Byte(value) => api().hipMemsetD8Async(target, value, count, stream),
                Pattern::Short(value) => api().hipMemsetD16Async(target, value, count, stream),
                Pattern::Word(value) => {
                    api().hipMemsetD32Async(target, value as i32, count, stream)
                }
            };
            if height == 1 || pitch == width {
                return check(run(count * height));
            }
            if let Pattern::Byte(value) = pattern {
                return check(api().hipMemset2DAsync(
                    target,
                    pitch,
                    value.into(),
                    width,
                    height,
                    stream,
                ));
            }
            // ROCm 6 fills rectangles only with bytes, so fill one row and keep doubling it.
            check(run(count))?;
            let mut filled = 1;
            while filled < height {
                let rows = filled.min(height - filled);
                self.copy(
                    (address + (filled * pitch) as u64, pitch),
                    (address, pitch),
                    width,
                    rows,
                )?;
                filled += rows;
            }
        }
        Ok(())
    }
}
