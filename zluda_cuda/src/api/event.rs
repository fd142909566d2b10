//! Events.

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::context::Life;
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::stream::Stream;
use crate::{hip, pool};

pub fn cuEventCreate(handle: Out<CUevent>, flags: c_uint) -> Result {
    let life = Life::current()?;
    handle.require()?;
    let has = |flag: CUevent_flags| flags & flag.0 != 0;
    let timed = !has(CUevent_flags::CU_EVENT_DISABLE_TIMING);
    require(flags < 2 * CUevent_flags::CU_EVENT_INTERPROCESS.0)?;
    require(!(timed && has(CUevent_flags::CU_EVENT_INTERPROCESS)))?;
    Ok(handle.set(Event::create(life, timed, has(CUevent_flags::CU_EVENT_BLOCKING_SYNC))?)?)
}

pub fn cuEventDestroy_v2(event: CUevent) -> Result {
    Event::destroy(event)
}

pub fn cuEventRecord(event: CUevent, stream: CUstream) -> Result {
    cuEventRecordWithFlags(event, stream, 0)
}

/// The one flag of a record or a wait is for use within a capture.
pub(super) fn check_capture_flags(flags: c_uint) -> Result {
    match flags {
        0 => Ok(()),
        1 => Err(Error(CUresult::CUDA_ERROR_ILLEGAL_STATE)),
        _ => Err(Error::INVALID_VALUE),
    }
}

pub fn cuEventRecordWithFlags(event: CUevent, stream: CUstream, flags: c_uint) -> Result {
    let (event, stream) = (Event::get(event)?, Stream::get(stream)?);
    check_capture_flags(flags)?;
    event.record(&stream)
}

pub fn cuEventQuery(event: CUevent) -> Result {
    Event::get(event)?.settle(hip::Event::query)
}

pub fn cuEventSynchronize(event: CUevent) -> Result {
    let event = Event::get(event)?;
    event.settle(hip::Event::synchronize).map(|()| pool::release_excess(&event.life))
}

pub fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: CUevent, end: CUevent) -> Result {
    let elapsed = Event::get(start)?.milliseconds_until(&*Event::get(end)?)?;
    milliseconds.set(elapsed).map_err(|_| Error::INVALID_HANDLE)
}

pub use {cuEventDestroy_v2 as cuEventDestroy, cuEventElapsedTime_v2 as cuEventElapsedTime};
