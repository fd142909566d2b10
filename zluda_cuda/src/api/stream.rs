//! Streams and host functions.

use std::ptr;
use std::sync::{Arc, Weak};

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::pool;
use crate::stream::{Kind, Stream};

pub fn cuStreamCreate(handle: Out<CUstream>, flags: c_uint) -> Result {
    cuStreamCreateWithPriority(handle, flags, 0)
}

pub fn cuStreamCreateWithPriority(handle: Out<CUstream>, flags: c_uint, priority: c_int) -> Result {
    let life = Life::current()?;
    handle.require()?;
    let kind = match CUstream_flags(flags) {
        CUstream_flags::CU_STREAM_DEFAULT => Kind::Blocking,
        CUstream_flags::CU_STREAM_NON_BLOCKING => Kind::NonBlocking,
        _ => return Err(Error::INVALID_VALUE),
    };
    let priority = priority.min(*life.device.priorities.end()).max(*life.device.priorities.start());
    Ok(handle.set(Stream::create(life, kind, priority)?)?)
}

pub fn cuStreamDestroy_v2(stream: CUstream) -> Result {
    Stream::destroy(stream)
}

pub use cuStreamDestroy_v2 as cuStreamDestroy;

pub fn cuStreamSynchronize(stream: CUstream) -> Result {
    let stream = Stream::get(stream)?;
    stream.synchronize().map(|()| pool::release_excess(&stream.life))
}

pub fn cuStreamQuery(stream: CUstream) -> Result {
    Stream::get(stream)?.query()
}

pub fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint) -> Result {
    let (stream, event) = (Stream::get(stream)?, Event::get(event)?);
    super::check_capture_flags(flags)?;
    stream.work()?.wait_for(&event.hip)
}

pub fn cuStreamGetFlags(stream: CUstream, flags: Out<c_uint>) -> Result {
    Ok(flags.set((Stream::get(stream)?.queue.kind == Kind::NonBlocking).into())?)
}

pub fn cuStreamGetPriority(stream: CUstream, priority: Out<c_int>) -> Result {
    Ok(priority.set(Stream::get(stream)?.queue.priority)?)
}

pub fn cuStreamGetId(stream: CUstream, id: Out<c_ulonglong>) -> Result {
    Ok(id.set(Stream::get(stream)?.queue.id)?)
}

pub fn cuStreamGetDevice(stream: CUstream, device: Out<CUdevice>) -> Result {
    Ok(device.set(Stream::get(stream)?.life.device.ordinal)?)
}

pub fn cuStreamGetCtx(stream: CUstream, context: Out<CUcontext>) -> Result {
    Ok(context.set(Stream::get(stream)?.life.context())?)
}

pub fn cuStreamGetCtx_v2(
    stream: CUstream,
    context: Out<CUcontext>,
    green: Out<CUgreenCtx>,
) -> Result {
    context.set_if_wanted(Stream::get(stream)?.life.context());
    green.set_if_wanted(ptr::null_mut());
    Ok(())
}

/// A capture cannot be begun, so no stream is ever in one.
pub fn cuStreamIsCapturing(stream: CUstream, status: Out<CUstreamCaptureStatus>) -> Result {
    Stream::get(stream)?;
    Ok(status.set(CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)?)
}

/// For a callback: the outcome of the work before it, whose output is printed. The context is weak so
/// that it is never dropped on HIP's thread, where HIP cannot be called.
fn status_so_far(life: &Weak<Life>) -> CUresult {
    let fault = life.upgrade().and_then(|life| life.after_wait(Ok(())).err());
    fault.map_or(CUresult::CUDA_SUCCESS, |error| error.0)
}

pub unsafe fn cuLaunchHostFunc(stream: CUstream, function: CUhostFn, data: *mut c_void) -> Result {
    let stream = Stream::get(stream)?;
    let (function, data) = (function.ok_or(Error::INVALID_VALUE)?, data.expose_provenance());
    let life = Arc::downgrade(&stream.life);
    stream.work()?.call(move || {
        status_so_far(&life);
        // SAFETY: the program gave this function for this data.
        unsafe { function(ptr::with_exposed_provenance_mut(data)) }
    })
}

pub unsafe fn cuStreamAddCallback(
    handle: CUstream,
    callback: CUstreamCallback,
    data: *mut c_void,
    flags: c_uint,
) -> Result {
    let stream = Stream::get(handle)?;
    require(flags == 0)?;
    let callback = callback.ok_or(Error::INVALID_VALUE)?;
    let life = Arc::downgrade(&stream.life);
    let (handle, data) = (handle.addr(), data.expose_provenance());
    stream.work()?.call(move || {
        let status = status_so_far(&life);
        // SAFETY: the program gave this function for this data.
        unsafe {
            callback(
                ptr::without_provenance_mut(handle),
                status,
                ptr::with_exposed_provenance_mut(data),
            )
        }
    })
}
