//! Contexts, primary contexts and their settings.

use std::sync::atomic::Ordering;

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::context::{Context, Life};
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::graph::capture;
use crate::system::Limit;
use crate::{driver, pool, thread};

/// Always true of a primary context, and so not for the program to set.
const MAP_HOST: u32 = CUctx_flags::CU_CTX_MAP_HOST.0;

/// The flags are kept and reported. They are hints on how to wait, which HIP decides for itself.
fn check_flags(flags: c_uint) -> Result {
    let scheduling = flags & CUctx_flags::CU_CTX_SCHED_MASK.0;
    require(flags <= CUctx_flags::CU_CTX_FLAGS_MASK.0 && scheduling.count_ones() <= 1)
}

pub fn cuCtxCreate_v2(handle: Out<CUcontext>, flags: c_uint, device: CUdevice) -> Result {
    let device = Device::get(device)?;
    handle.require()?;
    check_flags(flags)?;
    let context = Context::new(device, false, flags);
    context.activate().or_else(|error| context.destroy().and(Err(error)))?;
    thread::push(context.handle());
    Ok(handle.set(context.handle())?)
}

pub fn cuCtxCreate_v3(
    handle: Out<CUcontext>,
    _affinities: *mut CUexecAffinityParam,
    affinity_count: c_int,
    flags: c_uint,
    device: CUdevice,
) -> Result {
    if affinity_count != 0 {
        return Err(Error::unsupported("cuCtxCreate with execution affinity"));
    }
    cuCtxCreate_v2(handle, flags, device)
}

pub fn cuCtxCreate_v4(
    handle: Out<CUcontext>,
    parameters: Option<&CUctxCreateParams>,
    flags: c_uint,
    device: CUdevice,
) -> Result {
    let parameters = parameters.copied().unwrap_or_default();
    if !parameters.cigParams.is_null() {
        return Err(Error::unsupported("cuCtxCreate within a graphics context"));
    }
    cuCtxCreate_v3(
        handle,
        parameters.execAffinityParams,
        parameters.numExecAffinityParams,
        flags,
        device,
    )
}

/// The context that a handle names, where null does not mean the current one.
fn named(handle: CUcontext) -> Result<std::sync::Arc<Context>> {
    driver::ensure_running()?;
    require(!handle.is_null())?;
    Context::get(handle)
}

pub fn cuCtxDestroy_v2(handle: CUcontext) -> Result {
    let context = named(handle)?;
    if context.is_primary {
        return Err(Error::INVALID_CONTEXT);
    }
    context.destroy()?;
    if thread::current() == handle {
        thread::pop();
    }
    Ok(())
}

pub fn cuCtxAttach(handle: Out<CUcontext>, flags: c_uint) -> Result {
    let context = Context::current()?;
    require(flags == 0)?;
    handle.set(context.handle())?;
    context.attachments.fetch_add(1, Ordering::Relaxed);
    Ok(())
}

/// The last one destroys the context, unless it is a primary one.
pub fn cuCtxDetach(handle: CUcontext) -> Result {
    let context = Context::current()?;
    if context.handle() != handle {
        return Err(Error::INVALID_CONTEXT);
    }
    let is_last = context
        .attachments
        .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1))
        .is_err();
    if is_last && !context.is_primary { cuCtxDestroy_v2(handle) } else { Ok(()) }
}

pub fn cuCtxPushCurrent_v2(handle: CUcontext) -> Result {
    named(handle).map(|context| thread::push(context.handle()))
}

pub fn cuCtxPopCurrent_v2(handle: Out<CUcontext>) -> Result {
    driver::ensure_running()?;
    let popped = thread::pop();
    handle.set_if_wanted(popped);
    if popped.is_null() { Err(Error::INVALID_CONTEXT) } else { Ok(()) }
}

pub fn cuCtxSetCurrent(handle: CUcontext) -> Result {
    driver::ensure_running()?;
    if handle.is_null() {
        thread::pop();
    } else {
        thread::replace(Context::get(handle)?.handle());
    }
    Ok(())
}

pub fn cuCtxGetCurrent(handle: Out<CUcontext>) -> Result {
    driver::ensure_running()?;
    Ok(handle.set(thread::current())?)
}

pub fn cuCtxGetDevice_v2(device: Out<CUdevice>, context: CUcontext) -> Result {
    Ok(device.set(Context::get(context)?.device.ordinal)?)
}

pub fn cuCtxGetDevice(device: Out<CUdevice>) -> Result {
    cuCtxGetDevice_v2(device, thread::current())
}

pub fn cuCtxSynchronize_v2(context: CUcontext) -> Result {
    let life = Context::get(context)?.enter()?;
    capture::refuse_in(&life)?;
    life.synchronize().map(|()| pool::release_excess(&life))
}

pub fn cuCtxSynchronize() -> Result {
    cuCtxSynchronize_v2(std::ptr::null_mut())
}

pub fn cuCtxGetApiVersion(context: CUcontext, version: Out<c_uint>) -> Result {
    Context::get(context)?.life().ok_or(Error::INVALID_CONTEXT)?;
    // The version that gave contexts 64-bit addresses; nothing has changed them since.
    Ok(version.set(3020)?)
}

pub fn cuCtxGetId(context: CUcontext, id: Out<c_ulonglong>) -> Result {
    Ok(id.set(Context::get(context)?.life().ok_or(Error::CONTEXT_IS_DESTROYED)?.id)?)
}

pub fn cuCtxGetFlags(flags: Out<c_uint>) -> Result {
    let context = Context::current()?;
    Ok(flags.set(
        context.flags.load(Ordering::Relaxed) | if context.is_primary { MAP_HOST } else { 0 },
    )?)
}

pub fn cuCtxSetFlags(flags: c_uint) -> Result {
    let context = Context::current()?;
    check_flags(flags)?;
    context.flags.store(flags & !MAP_HOST, Ordering::Relaxed);
    Ok(())
}

fn supported(limit: CUlimit) -> Result<Limit> {
    require(limit.0 < CUlimit::CU_LIMIT_MAX.0)?;
    match limit {
        CUlimit::CU_LIMIT_STACK_SIZE => Ok(Limit::Stack),
        CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE => Ok(Limit::Fifo),
        CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE => Ok(Limit::Heap),
        CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY => Ok(Limit::FetchGranularity),
        CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE => Ok(Limit::PersistingCache),
        _ => {
            Err(Error::UNSUPPORTED_LIMIT
                .because(format_args!("the limit {limit:?} is not supported")))
        }
    }
}

pub fn cuCtxGetLimit(value: Out<usize>, limit: CUlimit) -> Result {
    Ok(value.set(Life::current()?.system.limit(supported(limit)?))?)
}

pub fn cuCtxSetLimit(limit: CUlimit, value: usize) -> Result {
    Life::current()?.system.set_limit(supported(limit)?, value)
}

pub(super) fn check_cache_preference(preference: CUfunc_cache) -> Result {
    require(preference.name().is_some())
}

pub fn cuCtxGetCacheConfig(preference: Out<CUfunc_cache>) -> Result {
    Ok(preference.set(CUfunc_cache(Life::current()?.cache_preference.load(Ordering::Relaxed)))?)
}

pub fn cuCtxSetCacheConfig(preference: CUfunc_cache) -> Result {
    let life = Life::current()?;
    check_cache_preference(preference)?;
    life.cache_preference.store(preference.0, Ordering::Relaxed);
    Ok(())
}

/// Banks are four bytes wide, as on every NVIDIA GPU since Maxwell, whatever is asked.
pub fn cuCtxGetSharedMemConfig(banks: Out<CUsharedconfig>) -> Result {
    Life::current()?;
    Ok(banks.set(CUsharedconfig::CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)?)
}

pub fn cuCtxSetSharedMemConfig(banks: CUsharedconfig) -> Result {
    Life::current().and(require(banks.name().is_some()))
}

/// No line of the cache persists, so all are already as this leaves them.
pub fn cuCtxResetPersistingL2Cache() -> Result {
    Life::current().map(drop)
}

pub fn cuCtxGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) -> Result {
    let priorities = &Life::current()?.device.priorities;
    least.set_if_wanted(*priorities.end());
    greatest.set_if_wanted(*priorities.start());
    Ok(())
}

pub fn cuDevicePrimaryCtxRetain(handle: Out<CUcontext>, device: CUdevice) -> Result {
    let device = Device::get(device)?;
    handle.require()?;
    Ok(handle.set(device.retain_primary()?.handle())?)
}

pub fn cuDevicePrimaryCtxRelease_v2(device: CUdevice) -> Result {
    Device::get(device)?.release_primary()
}

pub fn cuDevicePrimaryCtxReset_v2(device: CUdevice) -> Result {
    Device::get(device)?.reset_primary()
}

pub fn cuDevicePrimaryCtxSetFlags_v2(device: CUdevice, flags: c_uint) -> Result {
    let device = Device::get(device)?;
    check_flags(flags)?;
    require(flags & MAP_HOST == 0)?;
    device.primary_context().flags.store(flags, Ordering::Relaxed);
    Ok(())
}

pub fn cuDevicePrimaryCtxGetState(
    device: CUdevice,
    flags: Out<c_uint>,
    active: Out<c_int>,
) -> Result {
    let context = Device::get(device)?.primary_context();
    flags.set(context.flags.load(Ordering::Relaxed))?;
    Ok(active.set(context.life().is_some().into())?)
}

// The older ABIs take the same arguments, and the runtime still asks for some of them.
pub use {
    cuCtxDestroy_v2 as cuCtxDestroy, cuCtxPopCurrent_v2 as cuCtxPopCurrent,
    cuCtxPushCurrent_v2 as cuCtxPushCurrent,
    cuDevicePrimaryCtxRelease_v2 as cuDevicePrimaryCtxRelease,
    cuDevicePrimaryCtxReset_v2 as cuDevicePrimaryCtxReset,
    cuDevicePrimaryCtxSetFlags_v2 as cuDevicePrimaryCtxSetFlags,
};
