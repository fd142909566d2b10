//! What the interposer needs of Windows.

use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr;

use windows_sys::Win32::System::Diagnostics::Debug::RtlCaptureStackBackTrace;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_IMAGE, MEMORY_BASIC_INFORMATION, PAGE_EXECUTE, PAGE_EXECUTE_READ,
    PAGE_EXECUTE_READWRITE, PAGE_EXECUTE_WRITECOPY, PAGE_GUARD, PAGE_NOACCESS, VirtualQuery,
};
use windows_sys::Win32::System::Threading::{GetCurrentThreadId, GetCurrentThreadStackLimits};

use crate::callers::Object;

pub fn thread_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { GetCurrentThreadId() }
}

/// The lowest address of the calling thread's stack, and the one past its highest.
pub fn stack_bounds() -> (usize, usize) {
    let (mut bottom, mut top) = (0, 0);
    // SAFETY: both are valid for the write.
    unsafe { GetCurrentThreadStackLimits(&mut bottom, &mut top) };
    (bottom, top)
}

fn region(address: usize) -> Option<MEMORY_BASIC_INFORMATION> {
    let mut region = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: `region` is valid for the write, and the address is only looked up.
    let written =
        unsafe { VirtualQuery(address as *const c_void, &mut region, size_of_val(&region)) };
    (written != 0 && region.State == MEM_COMMIT).then_some(region)
}

pub fn is_readable(address: usize) -> bool {
    region(address).is_some_and(|it| {
        it.Protect != 0 && it.Protect & (PAGE_NOACCESS | PAGE_GUARD | PAGE_EXECUTE) == 0
    })
}

/// Fills `frames` with return addresses, and gives how many.
pub fn backtrace(frames: &mut [*mut c_void]) -> usize {
    // SAFETY: the array has room for that many.
    unsafe {
        RtlCaptureStackBackTrace(0, frames.len() as u32, frames.as_mut_ptr(), ptr::null_mut())
    }
    .into()
}

/// The program or library whose code is at `address`.
pub fn object_at(address: usize) -> Option<Object> {
    let executable =
        PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    let region =
        region(address).filter(|it| it.Type == MEM_IMAGE && it.Protect & executable != 0)?;
    let base = region.AllocationBase.addr() as u64;
    Some(Object {
        base,
        addresses: base..(region.BaseAddress.addr() + region.RegionSize) as u64,
        path: zluda_common::loader::file_of(address)?,
    })
}

/// A path that the program gave as a C string. One that is not UTF-8 is not followed.
pub fn path(bytes: &[u8]) -> Option<PathBuf> {
    Some(str::from_utf8(bytes).ok()?.into())
}

/// Windows has no `fork`.
pub fn in_forked_child(_: extern "C" fn()) {}

/// The stand-ins depend on us, so this comes after whatever depends on them.
#[unsafe(no_mangle)]
extern "system" fn DllMain(_: *mut c_void, reason: u32, is_exit: *mut c_void) -> i32 {
    const DLL_PROCESS_DETACH: u32 = 0;
    if reason == DLL_PROCESS_DETACH && !is_exit.is_null() {
        crate::session::at_exit();
    }
    1
}
