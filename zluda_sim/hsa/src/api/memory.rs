//! Allocating, pinning and asking about memory.

use super::pool::global_flags;
use super::{array, gpus_among, handle_of};
use crate::error::{Error, Result};
use crate::memory::{Description, Origin};
use crate::runtime::Runtime;
use crate::topology::{Agent, Gpu, Pool, PoolKind};
use hsa_abi::*;
use zluda_common::border::Out;

/// The flags choose caching and physical placement, which a simulated GPU does not have.
pub fn hsa_amd_memory_pool_allocate(
    pool: hsa_amd_memory_pool_t,
    bytes: usize,
    _flags: u32,
    pointer: Out<*mut c_void>,
) -> Result<()> {
    let runtime = Runtime::get()?;
    pointer.require()?;
    Ok(pointer.set(runtime.memory.allocate(runtime.pool(pool.handle)?, bytes)? as *mut c_void)?)
}

pub fn hsa_amd_memory_pool_free(pointer: *mut c_void) -> Result<()> {
    let runtime = Runtime::get()?;
    if pointer.is_null() { Ok(()) } else { runtime.memory.free(pointer as u64) }
}

pub unsafe fn hsa_amd_agents_allow_access(
    count: u32,
    agents: *const hsa_agent_t,
    flags: *const u32,
    pointer: *const c_void,
) -> Result<()> {
    if count == 0 || !flags.is_null() {
        return Err(Error::InvalidArgument);
    }
    // SAFETY: the program passes that many agents.
    let gpus = gpus_among(unsafe { array(agents, count) }?)?;
    Runtime::get()?.memory.allow_access(pointer as u64, &gpus)
}

pub unsafe fn hsa_amd_memory_lock(
    host: *mut c_void,
    bytes: usize,
    agents: *mut hsa_agent_t,
    count: c_int,
    device: Out<*mut c_void>,
) -> Result<()> {
    let handle = Pool { owner: Agent::Cpu, kind: PoolKind::Coarse }.handle();
    let pool = hsa_amd_memory_pool_t { handle };
    // SAFETY: passed on from the program.
    unsafe { hsa_amd_memory_lock_to_pool(host, bytes, agents, count, pool, 0, device) }
}

pub unsafe fn hsa_amd_memory_lock_to_pool(
    host: *mut c_void,
    bytes: usize,
    agents: *mut hsa_agent_t,
    count: c_int,
    pool: hsa_amd_memory_pool_t,
    _flags: u32,
    device: Out<*mut c_void>,
) -> Result<()> {
    let runtime = Runtime::get()?;
    let pool = runtime.pool(pool.handle)?;
    if pool.owner != Agent::Cpu {
        return Err(Error::InvalidPool);
    }
    device.require()?;
    // SAFETY: the program passes that many agents.
    let gpus = gpus_or_all(runtime, unsafe { array(agents, count) }?)?;
    let end = (host as u64).checked_add(bytes as u64).ok_or(Error::InvalidArgument)?;
    // SAFETY: HSA obliges the program to keep the memory until it unlocks it.
    unsafe { runtime.memory.pin(host as u64..end, pool, &gpus) }?;
    Ok(device.set(host)?)
}

pub fn hsa_amd_memory_unlock(host: *mut c_void) -> Result<()> {
    Runtime::get()?.memory.unpin(host as u64)
}

pub fn hsa_amd_ipc_memory_create(
    pointer: *mut c_void,
    _bytes: usize,
    handle: Out<hsa_amd_ipc_memory_t>,
) -> Result<()> {
    let [process, descriptor, inode] = Runtime::get()?.memory.ticket(pointer as u64)?;
    Ok(handle.set(hsa_amd_ipc_memory_t { handle: [process, descriptor, inode, 0, 0, 0, 0, 0] })?)
}

pub unsafe fn hsa_amd_ipc_memory_attach(
    handle: Option<&hsa_amd_ipc_memory_t>,
    bytes: usize,
    count: u32,
    agents: *const hsa_agent_t,
    pointer: Out<*mut c_void>,
) -> Result<()> {
    let runtime = Runtime::get()?;
    let [process, descriptor, inode, ..] = handle.ok_or(Error::InvalidArgument)?.handle;
    pointer.require()?;
    // SAFETY: the program passes that many agents.
    let gpus = gpus_or_all(runtime, unsafe { array(agents, count) }?)?;
    Ok(pointer
        .set(runtime.memory.attach([process, descriptor, inode], bytes, &gpus)? as *mut c_void)?)
}

pub use hsa_amd_memory_pool_free as hsa_amd_ipc_memory_detach;

fn gpus_or_all(runtime: &'static Runtime, agents: &[hsa_agent_t]) -> Result<Vec<&'static Gpu>> {
    if agents.is_empty() { Ok(runtime.gpus.iter().collect()) } else { gpus_among(agents) }
}

pub unsafe fn hsa_amd_pointer_info(
    pointer: *const c_void,
    info: *mut hsa_amd_pointer_info_t,
    allocate: Option<unsafe extern "C" fn(usize) -> *mut c_void>,
    agent_count: Out<u32>,
    agents: Out<*mut hsa_agent_t>,
) -> Result<()> {
    let description = Runtime::get()?.memory.contents().describe(pointer as u64);
    if pointer.is_null() || info.is_null() {
        return Err(Error::InvalidArgument);
    }
    let mut known = description.as_ref().map(pointer_info).unwrap_or_default();
    // SAFETY: the structure has grown over time, and starts with the size that the program knows.
    unsafe {
        known.size = info.cast::<u32>().read().min(size_of_val(&known) as u32);
        info.cast::<u8>().copy_from((&raw const known).cast(), known.size as usize);
    }

    let wanted = agent_count.require().and(agents.require()).is_ok();
    if let Some((allocate, description)) = allocate.filter(|_| wanted).zip(description) {
        let host = description.pool.map(|pool| pool.owner).filter(|&owner| owner == Agent::Cpu);
        let gpus = description.gpus.into_iter().map(Agent::Gpu);
        let handles: Vec<_> = host.into_iter().chain(gpus).map(handle_of).collect();
        // SAFETY: the program's allocator works like `malloc`.
        let list = unsafe { allocate(size_of_val(handles.as_slice())) };
        super::Answer(list).give_slice(&handles).map_err(|_| Error::OutOfResources)?;
        agent_count.set(handles.len() as u32)?;
        agents.set(list.cast())?;
    }
    Ok(())
}

fn pointer_info(description: &Description) -> hsa_amd_pointer_info_t {
    use hsa_amd_pointer_type_t as Type;
    let Description { origin, range, pool, .. } = description;
    let base = range.start as *mut c_void;
    let on_host = pool.is_some_and(|pool| pool.owner == Agent::Cpu);
    hsa_amd_pointer_info_t {
        type_: match origin {
            Origin::Allocated => Type::HSA_EXT_POINTER_TYPE_HSA,
            Origin::Pinned => Type::HSA_EXT_POINTER_TYPE_LOCKED,
            Origin::Mapped => Type::HSA_EXT_POINTER_TYPE_HSA_VMEM,
            Origin::Reserved => Type::HSA_EXT_POINTER_TYPE_RESERVED_ADDR,
        },
        agentBaseAddress: base,
        hostBaseAddress: if on_host { base } else { std::ptr::null_mut() },
        sizeInBytes: (range.end - range.start) as usize,
        agentOwner: pool.map(|pool| handle_of(pool.owner)).unwrap_or_default(),
        global_flags: pool.map_or(0, global_flags),
        registered: true,
        ..Default::default()
    }
}

/// Only a hint, which AMD's runtime also just checks.
pub fn hsa_memory_register(pointer: *mut c_void, bytes: usize) -> Result<()> {
    Runtime::get()?;
    if bytes == 0 && !pointer.is_null() { Err(Error::InvalidArgument) } else { Ok(()) }
}

pub fn hsa_memory_deregister(_pointer: *mut c_void, _bytes: usize) -> Result<()> {
    Runtime::get().map(drop)
}

/// All memory is coherent, which satisfies either type.
pub fn hsa_amd_coherency_set_type(
    agent: hsa_agent_t,
    kind: hsa_amd_coherency_type_t,
) -> Result<()> {
    super::gpu_of(agent)?;
    kind.name().map(drop).ok_or(Error::InvalidArgument)
}
