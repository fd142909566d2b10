//! Pools that processes share. Their blocks are separate allocations, each shared as any other is,
//! so the pool's own descriptor only names its GPU.

use std::fs::File;
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;

use cuda_abi::driver::*;
use zluda_common::border::Out;

use super::{Value, ensure_is_descriptor};
use crate::context::Life;
use crate::driver;
use crate::error::{Error, Result, require};
use crate::memory::{self, Owner, sharing};
use crate::pool::{Pool, Reach};

pub unsafe fn cuMemPoolExportToShareableHandle(
    descriptor: *mut c_void,
    pool: CUmemoryPool,
    kind: CUmemAllocationHandleType,
    flags: c_ulonglong,
) -> Result {
    let pool = Pool::get(pool)?;
    require(pool.reach == Reach::Shared && flags == 0 && !descriptor.is_null())?;
    ensure_is_descriptor(kind)?;
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    let file = unsafe {
        let made = libc::memfd_create(c"pool".as_ptr(), libc::MFD_CLOEXEC);
        (made >= 0).then(|| File::from_raw_fd(made)).ok_or(Error::OPERATING_SYSTEM)?
    };
    file.write_all_at(&pool.device.uuid().map(|byte| byte as u8), 0)
        .or(Err(Error::OPERATING_SYSTEM))?;
    // SAFETY: the program gives room for an `int`.
    unsafe { Value::Word(file.into_raw_fd() as u32).write(descriptor) }
}

pub unsafe fn cuMemPoolImportFromShareableHandle(
    pool: Out<CUmemoryPool>,
    descriptor: *mut c_void,
    kind: CUmemAllocationHandleType,
    flags: c_ulonglong,
) -> Result {
    let (devices, descriptor, mut uuid) = (driver::devices()?, descriptor.addr() as c_int, [0; 16]);
    pool.require()?;
    require(flags == 0 && descriptor >= 0).and_then(|()| ensure_is_descriptor(kind))?;
    // SAFETY: it is not -1, and the program keeps it open during the call.
    let file = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().map(File::from);
    file.and_then(|file| file.read_exact_at(&mut uuid, 0)).or(Err(Error::INVALID_VALUE))?;
    let device = devices
        .iter()
        .find(|it| it.uuid().map(|byte| byte as u8) == uuid)
        .ok_or(Error::INVALID_VALUE)?;
    Ok(pool.set(Pool::create(device, 0, Reach::Foreign).handle())?)
}

pub fn cuMemPoolExportPointer(ticket: Out<CUmemPoolPtrExportData>, address: CUdeviceptr) -> Result {
    driver::ensure_running()?;
    let allocation = memory::starting_at(address)?;
    require(matches!(&allocation.owner, Owner::Pool(pool, _) if pool.reach == Reach::Shared))?;
    Ok(ticket.set(CUmemPoolPtrExportData {
        reserved: sharing::export(&allocation)?.map(|byte| byte as u8),
    })?)
}

pub fn cuMemPoolImportPointer(
    address: Out<CUdeviceptr>,
    pool: CUmemoryPool,
    ticket: Option<&CUmemPoolPtrExportData>,
) -> Result {
    require(Pool::get(pool)?.reach == Reach::Foreign)?;
    address.require()?;
    let handle = ticket.ok_or(Error::INVALID_VALUE)?.reserved.map(|byte| byte as c_char);
    Ok(address.set(sharing::open(Life::current()?, handle, true)?)?)
}
