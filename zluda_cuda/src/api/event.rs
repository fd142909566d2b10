//! Events.

use std::sync::Arc;

use cuda_abi::driver::*;
use zluda_common::border::Out;

use crate::context::{Context, Life};
use crate::error::{Error, Result, require};
use crate::event::{Event, Flags};
use crate::graph::capture;
use crate::graph::operation::Operation;
use crate::stream::Stream;
use crate::{driver, pool};

pub fn cuEventCreate(handle: Out<CUevent>, flags: c_uint) -> Result {
    let life = Life::current()?;
    handle.require()?;
    let has = |flag: CUevent_flags| flags & flag.0 != 0;
    let is_timed = !has(CUevent_flags::CU_EVENT_DISABLE_TIMING);
    require(flags < 2 * CUevent_flags::CU_EVENT_INTERPROCESS.0)?;
    let (blocks, may_be_shared) =
        (has(CUevent_flags::CU_EVENT_BLOCKING_SYNC), has(CUevent_flags::CU_EVENT_INTERPROCESS));
    require(!(is_timed && may_be_shared))?;
    Ok(handle.set(Event::create(life, Flags { is_timed, blocks, may_be_shared })?.handle())?)
}

pub fn cuEventDestroy_v2(event: CUevent) -> Result {
    Event::destroy(event)
}

pub fn cuEventRecord(event: CUevent, stream: CUstream) -> Result {
    cuEventRecordWithFlags(event, stream, 0)
}

/// The one flag of a record or a wait makes it a node of the stream's capture. Tells whether it has.
pub(super) fn is_node(flags: c_uint, stream: &Stream, operation: Operation) -> Result<bool> {
    match flags {
        0 => Ok(false),
        1 => capture::divert(stream, || Ok(operation))?.then_some(true).ok_or(Error::ILLEGAL_STATE),
        _ => Err(Error::INVALID_VALUE),
    }
}

pub fn cuEventRecordWithFlags(event: CUevent, stream: CUstream, flags: c_uint) -> Result {
    let (event, stream) = (Event::get(event)?, Stream::get(stream)?);
    if flags != 0 && is_node(flags, &stream, Operation::Record(event.clone()))? {
        Ok(())
    } else {
        event.record(&stream)
    }
}

/// A context that the program names, ready for work on all its streams.
fn whole(context: CUcontext) -> Result<Arc<Life>> {
    driver::ensure_running()?;
    let life = if context.is_null() {
        Err(Error::INVALID_CONTEXT)
    } else {
        Context::get(context)?.enter()
    }?;
    capture::refuse_in(&life).map(|()| life)
}

pub fn cuCtxRecordEvent(context: CUcontext, event: CUevent) -> Result {
    let (life, event) = (whole(context)?, Event::get(event)?);
    Stream::behind_all_of(life, |stream| event.record(stream))
}

pub fn cuCtxWaitEvent(context: CUcontext, event: CUevent) -> Result {
    let life = whole(context)?;
    Event::get(event)?.make_all_wait(life)
}

pub fn cuEventQuery(event: CUevent) -> Result {
    Event::get(event)?.settle(false)
}

pub fn cuEventSynchronize(event: CUevent) -> Result {
    let event = Event::get(event)?;
    event.settle(true).map(|()| pool::release_excess(&event.life))
}

pub fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: CUevent, end: CUevent) -> Result {
    let elapsed = Event::get(start)?.milliseconds_until(&*Event::get(end)?)?;
    milliseconds.set(elapsed).map_err(|_| Error::INVALID_HANDLE)
}

pub use {cuEventDestroy_v2 as cuEventDestroy, cuEventElapsedTime_v2 as cuEventElapsedTime};
