//! A context's texture and surface objects. Each is the address of its descriptor.
//!
//! A program may destroy an object while a kernel that reads it is still queued, as FFmpeg does with
//! every frame. So a descriptor's place is used again only once the context has been idle.

use std::collections::HashMap;

use cuda_abi::driver::*;
use parking_lot::Mutex;
use ptx_jit::texture::Descriptor;

use crate::context::Life;
use crate::error::{Error, Result};
use crate::hip;

/// How many descriptors are allocated at a time.
const BATCH: usize = 256;
/// With this many waiting to be used again, we wait for the context instead of allocating more.
const RETIRED_LIMIT: usize = 1 << 16;

/// What the program made an object of.
#[derive(Clone, Copy)]
pub struct Object {
    pub resource: CUDA_RESOURCE_DESC,
    /// A surface has neither.
    pub sampler: Option<CUDA_TEXTURE_DESC>,
    pub view: CUDA_RESOURCE_VIEW_DESC,
}

// SAFETY: the pointers in a resource are handles, which are never followed.
unsafe impl Send for Object {}

#[derive(Default)]
pub struct Objects {
    pool: Mutex<Pool>,
    /// Carries descriptors to the GPU. The program's streams may be busy, or waiting for the host.
    stream: Mutex<Option<hip::Stream>>,
}

#[derive(Default)]
struct Pool {
    live: HashMap<u64, Object>,
    free: Vec<u64>,
    retired: Vec<u64>,
    batches: Vec<hip::Memory>,
}

impl Objects {
    pub fn create(life: &Life, object: Object, descriptor: &Descriptor) -> Result<u64> {
        let (this, address) = (&life.objects, Self::vacancy(life)?);
        // SAFETY: a batch has room for a descriptor there.
        let written = unsafe { this.write(address, descriptor) };
        written.inspect_err(|_| this.pool.lock().free.push(address))?;
        this.pool.lock().live.insert(address, object);
        Ok(address)
    }

    fn vacancy(life: &Life) -> Result<u64> {
        let mut pool = life.objects.pool.lock();
        if pool.free.is_empty() && !pool.retired.is_empty() {
            if pool.retired.len() >= RETIRED_LIMIT {
                life.synchronize()?;
            }
            if pool.retired.len() >= RETIRED_LIMIT || life.streams.is_idle() {
                pool.free = std::mem::take(&mut pool.retired);
            }
        }
        if pool.free.is_empty() {
            let batch = hip::Memory::device(BATCH * Descriptor::BYTES)?;
            pool.free.extend((batch.address()..).step_by(Descriptor::BYTES).take(BATCH));
            pool.batches.push(batch);
        }
        pool.free.pop().ok_or(Error::OUT_OF_MEMORY)
    }

    /// Writes a descriptor, and waits until it is there.
    ///
    /// # Safety
    /// It must fit at `address`.
    pub unsafe fn write(&self, address: u64, descriptor: &Descriptor) -> Result {
        let (bytes, mut slot) = (descriptor.to_bytes(), self.stream.lock());
        let stream = slot.take().map_or_else(|| hip::Stream::new(0), Ok)?;
        let (stream, source) = (slot.insert(stream), bytes.as_ptr().expose_provenance() as u64);
        // SAFETY: by this function's contract, and `bytes` outlives the wait.
        unsafe { stream.copy((address, 0), (source, 0), bytes.len(), 1) }?;
        stream.synchronize()
    }

    pub fn get(&self, handle: u64, is_texture: bool) -> Result<Object> {
        let object = self.pool.lock().live.get(&handle).copied();
        object.filter(|it| it.sampler.is_some() == is_texture).ok_or(Error::INVALID_VALUE)
    }

    /// As with NVIDIA's driver, it is no error if there is no such object.
    pub fn destroy(&self, handle: u64, is_texture: bool) {
        let mut pool = self.pool.lock();
        if pool.live.get(&handle).is_some_and(|it| it.sampler.is_some() == is_texture) {
            pool.live.remove(&handle);
            pool.retired.push(handle);
        }
    }
}
