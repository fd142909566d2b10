//! Streams and host functions.

use std::ptr;

use cuda_abi::driver::{CUlaunchAttributeID as Attribute, *};
use zluda_common::border::Out;

use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::graph::capture;
use crate::graph::operation::Operation;
use crate::host_function::{HostFunction, call_back};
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
    if super::is_node(flags, &stream, Operation::Wait(event.clone()))? {
        Ok(())
    } else {
        event.make_wait(&stream)
    }
}

pub fn cuStreamGetFlags(stream: CUstream, flags: Out<c_uint>) -> Result {
    Ok(flags.set((Stream::get(stream)?.queue.kind == Kind::NonBlocking).into())?)
}

pub fn cuStreamGetPriority(stream: CUstream, priority: Out<c_int>) -> Result {
    let stream = Stream::get(stream)?;
    let (wanted, range) = (stream.queue.hints.lock().priority(), &stream.life.device.priorities);
    Ok(priority.set(wanted.min(*range.end()).max(*range.start()))?)
}

pub fn cuStreamGetId(stream: CUstream, id: Out<c_ulonglong>) -> Result {
    let stream = Stream::get(stream)?;
    if stream.queue.kind != Kind::Legacy {
        capture::refuse(&stream)?;
    }
    Ok(id.set(stream.queue.id)?)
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

pub fn cuStreamGetGreenCtx(stream: CUstream, green: Out<CUgreenCtx>) -> Result {
    Stream::get(stream)?;
    Ok(green.set(ptr::null_mut())?)
}

fn with_attribute(stream: CUstream, attribute: Attribute) -> Result<Stream> {
    let stream = Stream::get(stream)?;
    require(matches!(
        attribute,
        Attribute::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
            | Attribute::CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY
            | Attribute::CU_LAUNCH_ATTRIBUTE_PRIORITY
            | Attribute::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
            | Attribute::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
    ))
    .map(|()| stream)
}

pub fn cuStreamGetAttribute(
    stream: CUstream,
    attribute: Attribute,
    value: Out<CUlaunchAttributeValue>,
) -> Result {
    Ok(value.set(with_attribute(stream, attribute)?.queue.hints.lock().get(attribute))?)
}

pub fn cuStreamSetAttribute(
    stream: CUstream,
    attribute: Attribute,
    value: Option<&CUlaunchAttributeValue>,
) -> Result {
    with_attribute(stream, attribute)?
        .queue
        .hints
        .lock()
        .set(attribute, value.ok_or(Error::INVALID_VALUE)?)
}

pub fn cuStreamCopyAttributes(to: CUstream, from: CUstream) -> Result {
    let (to, from) = (Stream::get(to)?, Stream::get(from)?);
    require(to.life.id == from.life.id)?;
    let hints = from.queue.hints.lock().clone();
    *to.queue.hints.lock() = hints;
    Ok(())
}

pub unsafe fn cuLaunchHostFunc(stream: CUstream, function: CUhostFn, data: *mut c_void) -> Result {
    let stream = Stream::get(stream)?;
    // SAFETY: the program gave this function for this data.
    unsafe { HostFunction::new(function, data) }?.queue(&stream)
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
    let (handle, data) = (handle.addr(), data.expose_provenance());
    call_back(&stream, move |status| {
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
