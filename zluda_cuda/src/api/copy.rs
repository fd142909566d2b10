//! Copies. Each synchronous form is its `Async` twin on the default stream.

use std::ptr;

use cuda_abi::driver::*;

use crate::context::Context;
use crate::error::{Error, Result, require};
use crate::stream::Stream;
use crate::texture::array::Array;
use crate::transfer::{End, Extent, Mode, Transfer};

fn host(pointer: *const c_void) -> End {
    End::anywhere(pointer.expose_provenance() as u64)
}

/// Defines both forms of a copy, from an expression that gives the transfer.
macro_rules! copies {
    ($($synchronous:ident, $asynchronous:ident ($($arg:ident: $type:ty),*) => $what:expr;)*) => {$(
        pub unsafe fn $synchronous($($arg: $type),*) -> Result {
            let stream = Stream::get(ptr::null_mut())?;
            let transfer = $what;
            // SAFETY: the program's host memory is as large as it says.
            unsafe { transfer.queue(&stream, Mode::Synchronous) }
        }

        pub unsafe fn $asynchronous($($arg: $type,)* stream: CUstream) -> Result {
            let stream = Stream::get(stream)?;
            let transfer = $what;
            // SAFETY: the program's host memory is as large as it says.
            unsafe { transfer.queue(&stream, Mode::Asynchronous) }
        }
    )*};
}

copies! {
    cuMemcpy, cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, size: usize)
        => Transfer::bytes(End::anywhere(to), End::anywhere(from), size);
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, size: usize)
        => Transfer::bytes(End::device(to), host(from), size);
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, size: usize)
        => Transfer::bytes(host(to), End::device(from), size);
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, size: usize)
        => Transfer::bytes(End::device(to), End::device(from), size);
    cuMemcpyPeer, cuMemcpyPeerAsync(to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr, from_context: CUcontext, size: usize)
        => Transfer::bytes(peer(to, to_context)?, peer(from, from_context)?, size);
    cuMemcpy2D_v2, cuMemcpy2DAsync_v2(copy: Option<&CUDA_MEMCPY2D>)
        => boxes(&with_one_slice(copy.ok_or(Error::INVALID_VALUE)?))?;
    cuMemcpy3D_v2, cuMemcpy3DAsync_v2(copy: Option<&CUDA_MEMCPY3D>)
        => boxes(copy.ok_or(Error::INVALID_VALUE)?)?;
    cuMemcpy3DPeer, cuMemcpy3DPeerAsync(copy: Option<&CUDA_MEMCPY3D_PEER>)
        => boxes(&without_contexts(copy.ok_or(Error::INVALID_VALUE)?)?)?;
    cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2(to: CUarray, offset: usize, from: *const c_void, size: usize)
        => Transfer::bytes(first_row(to, offset, size)?, host(from), size);
    cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2(to: *mut c_void, from: CUarray, offset: usize, size: usize)
        => Transfer::bytes(host(to), first_row(from, offset, size)?, size);
}

pub fn cuMemcpyDtoA_v2(to: CUarray, offset: usize, from: CUdeviceptr, size: usize) -> Result {
    within_device(|| Ok([first_row(to, offset, size)?, End::device(from)]), size)
}

pub fn cuMemcpyAtoD_v2(to: CUdeviceptr, from: CUarray, offset: usize, size: usize) -> Result {
    within_device(|| Ok([End::device(to), first_row(from, offset, size)?]), size)
}

pub fn cuMemcpyAtoA_v2(
    to: CUarray,
    to_offset: usize,
    from: CUarray,
    from_offset: usize,
    size: usize,
) -> Result {
    within_device(
        || Ok([first_row(to, to_offset, size)?, first_row(from, from_offset, size)?]),
        size,
    )
}

fn within_device(ends: impl FnOnce() -> Result<[End; 2]>, size: usize) -> Result {
    let (stream, [to, from]) = (Stream::get(ptr::null_mut())?, ends()?);
    // SAFETY: neither end may be pageable memory.
    unsafe { Transfer::bytes(to, from, size).queue(&stream, Mode::Synchronous) }
}

fn first_row(array: CUarray, offset: usize, size: usize) -> Result<End> {
    if size == 0 {
        Ok(End::device(0))
    } else {
        in_array(array, [offset, 0, 0], Extent::bytes(size))
    }
}

fn in_array(array: CUarray, at: [usize; 3], extent: Extent) -> Result<End> {
    Array::get(array).or(Err(Error::INVALID_VALUE))?.corner(at, extent)
}

fn without_contexts(copy: &CUDA_MEMCPY3D_PEER) -> Result<CUDA_MEMCPY3D> {
    Context::get(copy.srcContext).and(Context::get(copy.dstContext))?;
    // SAFETY: the two structures differ only in that one has contexts in its unused pointers.
    Ok(unsafe { std::mem::transmute::<CUDA_MEMCPY3D_PEER, CUDA_MEMCPY3D>(*copy) })
}

pub use cuMemcpy2D_v2 as cuMemcpy2DUnaligned_v2;

fn peer(address: CUdeviceptr, context: CUcontext) -> Result<End> {
    Context::get(context).map(|_| End::device(address))
}

fn with_one_slice(copy: &CUDA_MEMCPY2D) -> CUDA_MEMCPY3D {
    CUDA_MEMCPY3D {
        srcXInBytes: copy.srcXInBytes,
        srcY: copy.srcY,
        srcMemoryType: copy.srcMemoryType,
        srcHost: copy.srcHost,
        srcDevice: copy.srcDevice,
        srcArray: copy.srcArray,
        srcPitch: copy.srcPitch,
        dstXInBytes: copy.dstXInBytes,
        dstY: copy.dstY,
        dstMemoryType: copy.dstMemoryType,
        dstHost: copy.dstHost,
        dstDevice: copy.dstDevice,
        dstArray: copy.dstArray,
        dstPitch: copy.dstPitch,
        WidthInBytes: copy.WidthInBytes,
        Height: copy.Height,
        Depth: 1,
        ..Default::default()
    }
}

pub(super) fn boxes(copy: &CUDA_MEMCPY3D) -> Result<Transfer> {
    let extent = Extent { width: copy.WidthInBytes, height: copy.Height, depth: copy.Depth };
    if extent.is_empty() {
        return Ok(Transfer { to: End::device(0), from: End::device(0), extent });
    }
    require(copy.srcLOD == 0 && copy.dstLOD == 0)?;
    let end = |kind, host, device, array, layout, at| match kind {
        CUmemorytype::CU_MEMORYTYPE_ARRAY => in_array(array, at, extent),
        _ => corner(start(kind, host, device)?, layout, at, extent),
    };
    let (layout, at) = ([copy.dstPitch, copy.dstHeight], [copy.dstXInBytes, copy.dstY, copy.dstZ]);
    let to = end(
        copy.dstMemoryType,
        copy.dstHost.cast_const(),
        copy.dstDevice,
        copy.dstArray,
        layout,
        at,
    )?;
    let (layout, at) = ([copy.srcPitch, copy.srcHeight], [copy.srcXInBytes, copy.srcY, copy.srcZ]);
    let from = end(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, layout, at)?;
    Ok(Transfer { to, from, extent })
}

fn start(kind: CUmemorytype, pointer: *const c_void, address: CUdeviceptr) -> Result<End> {
    let end = match kind {
        CUmemorytype::CU_MEMORYTYPE_HOST => host(pointer),
        CUmemorytype::CU_MEMORYTYPE_DEVICE => End::device(address),
        CUmemorytype::CU_MEMORYTYPE_UNIFIED => End::anywhere(address),
        _ => return Err(Error::INVALID_VALUE),
    };
    require(end.address != 0).map(|()| end)
}

/// The first byte of a box at `[x, y, z]`, in memory whose slices have `rows` rows of `pitch`
/// bytes. Where either is zero, the memory is as large as the box.
fn corner(
    start: End,
    [pitch, rows]: [usize; 2],
    [x, y, z]: [usize; 3],
    extent: Extent,
) -> Result<End> {
    let is_one_slice = extent.depth == 1 && z == 0;
    let is_one_row = is_one_slice && extent.height == 1 && y == 0;
    require(pitch == 0 || is_one_row || x.saturating_add(extent.width) <= pitch)?;
    require(rows == 0 || is_one_slice || y.saturating_add(extent.height) <= rows)?;
    let locate = || {
        let row_pitch = if pitch == 0 { extent.width } else { pitch };
        let slice_pitch = row_pitch.checked_mul(if rows == 0 { extent.height } else { rows })?;
        let offset =
            z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x)?;
        Some(End {
            address: start.address.checked_add(offset as u64)?,
            row_pitch,
            slice_pitch,
            ..start
        })
    };
    locate().ok_or(Error::INVALID_VALUE)
}
