//! Beginning, steering and ending captures.

use std::ptr;

use cuda_abi::driver::{CUstreamCaptureMode as Mode, CUstreamCaptureStatus as Status, *};
use zluda_common::border::Out;

use super::edges;
use crate::error::{Error, Result, require};
use crate::graph::{Graph, capture};
use crate::stream::Stream;

fn stream_for(stream: CUstream, mode: Mode) -> Result<Stream> {
    let stream = Stream::get(stream)?;
    require(mode.name().is_some()).map(|()| stream)
}

pub fn cuStreamBeginCapture_v2(stream: CUstream, mode: Mode) -> Result {
    capture::begin(&stream_for(stream, mode)?, mode, None)
}

pub fn cuStreamBeginCapture(stream: CUstream) -> Result {
    cuStreamBeginCapture_v2(stream, Mode::CU_STREAM_CAPTURE_MODE_RELAXED)
}

pub unsafe fn cuStreamBeginCaptureToGraph(
    stream: CUstream,
    graph: CUgraph,
    after: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    mode: Mode,
) -> Result {
    // SAFETY: the program passes lists of `count`.
    capture::begin(
        &stream_for(stream, mode)?,
        mode,
        Some((Graph::get(graph)?, unsafe { edges(after, data, count) }?)),
    )
}

pub fn cuStreamEndCapture(stream: CUstream, graph: Out<CUgraph>) -> Result {
    let ended = capture::end(&Stream::get(stream)?);
    graph.set_if_wanted(ended.as_ref().map_or(ptr::null_mut(), |it| it.handle()));
    ended.map(drop)
}

/// Like NVIDIA's driver, this takes any number.
pub unsafe fn cuThreadExchangeStreamCaptureMode(mode: *mut Mode) -> Result {
    // SAFETY: the program passes a mode for us to read and write.
    let mode = unsafe { mode.as_mut() }.ok_or(Error::INVALID_VALUE)?;
    *mode = capture::THREAD_MODE.replace(*mode);
    Ok(())
}

/// Gives the status, and the capture if it is active.
fn look_up(
    stream: CUstream,
    status: Out<Status>,
    id: Out<cuuint64_t>,
) -> Result<Option<capture::Info>> {
    let info = capture::info(&Stream::get(stream)?)?;
    status.set(match &info {
        None => Status::CU_STREAM_CAPTURE_STATUS_NONE,
        Some(info) if info.is_valid => Status::CU_STREAM_CAPTURE_STATUS_ACTIVE,
        Some(_) => Status::CU_STREAM_CAPTURE_STATUS_INVALIDATED,
    })?;
    Ok(info.inspect(|it| id.set_if_wanted(it.id)).filter(|it| it.is_valid))
}

pub fn cuStreamIsCapturing(stream: CUstream, status: Out<Status>) -> Result {
    cuStreamGetCaptureInfo(stream, status, Out::UNWANTED)
}

pub fn cuStreamGetCaptureInfo(
    stream: CUstream,
    status: Out<Status>,
    id: Out<cuuint64_t>,
) -> Result {
    look_up(stream, status, id).map(drop)
}

pub fn cuStreamGetCaptureInfo_v2(
    stream: CUstream,
    status: Out<Status>,
    id: Out<cuuint64_t>,
    graph: Out<CUgraph>,
    last: Out<*const CUgraphNode>,
    count: Out<usize>,
) -> Result {
    cuStreamGetCaptureInfo_v3(stream, status, id, graph, last, Out::UNWANTED, count)
}

pub fn cuStreamGetCaptureInfo_v3(
    stream: CUstream,
    status: Out<Status>,
    id: Out<cuuint64_t>,
    graph: Out<CUgraph>,
    last: Out<*const CUgraphNode>,
    data: Out<*const CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    let Some(info) = look_up(stream, status, id)? else { return Ok(()) };
    if !info.is_plain && last.require().is_ok() && data.require().is_err() {
        return Err(Error::LOSSY_QUERY);
    }
    let is_empty = info.nodes.is_empty();
    graph.set_if_wanted(info.graph.handle());
    last.set_if_wanted(if is_empty { ptr::null() } else { info.nodes.cast() });
    data.set_if_wanted(if is_empty { ptr::null() } else { info.data });
    count.set_if_wanted(info.nodes.len());
    Ok(())
}

pub unsafe fn cuStreamUpdateCaptureDependencies_v2(
    stream: CUstream,
    nodes: *mut CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    flags: c_uint,
) -> Result {
    let (stream, flags) = (Stream::get(stream)?, CUstreamUpdateCaptureDependencies_flags(flags));
    require(flags.name().is_some())?;
    let replaces =
        flags == CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES;
    // SAFETY: the program passes lists of `count`.
    capture::depend_on(&stream, &unsafe { edges(nodes, data, count) }?, replaces)
}

pub unsafe fn cuStreamUpdateCaptureDependencies(
    stream: CUstream,
    nodes: *mut CUgraphNode,
    count: usize,
    flags: c_uint,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { cuStreamUpdateCaptureDependencies_v2(stream, nodes, ptr::null(), count, flags) }
}
