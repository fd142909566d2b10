//! Reserving addresses, and mapping physical memory at them.

use super::{agent_of, array};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use hsa_abi::*;
use std::os::fd::{BorrowedFd, IntoRawFd};
use zluda_common::border::Out;
use zluda_sim_isa::Access;

type Permission = hsa_access_permission_t;
type Handle = hsa_amd_vmem_alloc_handle_t;

pub fn hsa_amd_vmem_address_reserve(
    address: Out<*mut c_void>,
    bytes: usize,
    hint: u64,
    flags: u64,
) -> Result<()> {
    hsa_amd_vmem_address_reserve_align(address, bytes, hint, 0, flags)
}

pub fn hsa_amd_vmem_address_reserve_align(
    address: Out<*mut c_void>,
    bytes: usize,
    hint: u64,
    alignment: u64,
    _flags: u64,
) -> Result<()> {
    address.require()?;
    let reserved = Runtime::get()?.memory.reserve(hint, bytes, alignment as usize)?;
    Ok(address.set(reserved as *mut c_void)?)
}

pub fn hsa_amd_vmem_address_free(address: *mut c_void, bytes: usize) -> Result<()> {
    Runtime::get()?.memory.unreserve(address as u64, bytes)
}

pub fn hsa_amd_vmem_handle_create(
    pool: hsa_amd_memory_pool_t,
    bytes: usize,
    _pinned: hsa_amd_memory_type_t,
    _flags: u64,
    physical: Out<Handle>,
) -> Result<()> {
    let runtime = Runtime::get()?;
    physical.require()?;
    let handle = runtime.memory.create_physical(runtime.pool(pool.handle)?, bytes)?;
    Ok(physical.set(Handle { handle })?)
}

pub fn hsa_amd_vmem_retain_alloc_handle(physical: Out<Handle>, address: *mut c_void) -> Result<()> {
    physical.require()?;
    Ok(physical.set(Handle { handle: Runtime::get()?.memory.retain_physical(address as u64)? })?)
}

pub fn hsa_amd_vmem_handle_release(physical: Handle) -> Result<()> {
    Runtime::get()?.memory.release_physical(physical.handle)
}

pub fn hsa_amd_vmem_export_shareable_handle(
    descriptor: Out<c_int>,
    physical: Handle,
    _flags: u64,
) -> Result<()> {
    descriptor.require()?;
    Ok(descriptor.set(Runtime::get()?.memory.export_physical(physical.handle)?.into_raw_fd())?)
}

pub unsafe fn hsa_amd_vmem_import_shareable_handle(
    descriptor: c_int,
    physical: Out<Handle>,
) -> Result<()> {
    physical.require()?;
    // SAFETY: it is not -1, and the program keeps it open during the call.
    let file = (descriptor >= 0)
        .then(|| unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().ok());
    let handle = Runtime::get()?
        .memory
        .import_physical(file.flatten().ok_or(Error::InvalidArgument)?.into())?;
    Ok(physical.set(Handle { handle })?)
}

/// AMD's runtime takes no offset either.
pub fn hsa_amd_vmem_map(
    address: *mut c_void,
    bytes: usize,
    offset: usize,
    physical: Handle,
    _flags: u64,
) -> Result<()> {
    if offset != 0 {
        return Err(Error::InvalidArgument);
    }
    Runtime::get()?.memory.map(address as u64, bytes, physical.handle)
}

pub fn hsa_amd_vmem_unmap(address: *mut c_void, bytes: usize) -> Result<()> {
    Runtime::get()?.memory.unmap(address as u64, bytes)
}

pub unsafe fn hsa_amd_vmem_set_access(
    address: *mut c_void,
    bytes: usize,
    grants: *const hsa_amd_memory_access_desc_t,
    count: usize,
) -> Result<()> {
    let convert = |grant: &hsa_amd_memory_access_desc_t| {
        let access = match grant.permissions {
            Permission::HSA_ACCESS_PERMISSION_NONE => None,
            Permission::HSA_ACCESS_PERMISSION_RO => Some(Access::ReadOnly),
            Permission::HSA_ACCESS_PERMISSION_WO | Permission::HSA_ACCESS_PERMISSION_RW => {
                Some(Access::ReadWrite)
            }
            _ => return Err(Error::InvalidArgument),
        };
        Ok((agent_of(grant.agent_handle)?, access))
    };
    // SAFETY: the program passes that many descriptions.
    let grants =
        unsafe { array(grants, count) }?.iter().map(convert).collect::<Result<Vec<_>>>()?;
    Runtime::get()?.memory.set_access(address as u64, bytes, &grants)
}

pub fn hsa_amd_vmem_get_access(
    address: *mut c_void,
    permission: Out<Permission>,
    agent: hsa_agent_t,
) -> Result<()> {
    Ok(permission.set(
        match Runtime::get()?.memory.access(address as u64, agent_of(agent)?)? {
            None => Permission::HSA_ACCESS_PERMISSION_NONE,
            Some(Access::ReadOnly) => Permission::HSA_ACCESS_PERMISSION_RO,
            Some(Access::ReadWrite) => Permission::HSA_ACCESS_PERMISSION_RW,
        },
    )?)
}
