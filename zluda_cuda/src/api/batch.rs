//! Many copies in one call.

use cuda_abi::driver::{CUmemcpySrcAccessOrder as Order, *};
use zluda_common::border::Out;

use super::{array, boxes, each_run};
use crate::error::{Error, Result, require};
use crate::memory;
use crate::stream::Stream;
use crate::texture::array::Array;
use crate::transfer::{End, Mode, Transfer};

/// Queues the copies if all are right. Else it gives the place of the first that is not.
///
/// # Safety
/// The program's host memory must be as large as it says.
unsafe fn queue(
    stream: &Stream,
    copies: impl Iterator<Item = (Result<Transfer>, Order)>,
    failed: Out<usize>,
) -> Result {
    let check = |(index, (copy, order)): (usize, (Result<Transfer>, Order))| {
        let is_ordered = require((1..=Order::CU_MEMCPY_SRC_ACCESS_ORDER_ANY.0).contains(&order.0));
        let checked = is_ordered.and(copy).and_then(|copy| copy.check().map(|()| (copy, order)));
        checked.inspect_err(|_| failed.set_if_wanted(index))
    };
    let copies = copies.enumerate().map(check).collect::<Result<Vec<_>>>()?;
    // SAFETY: by this function's contract.
    copies.iter().try_for_each(|(copy, _)| unsafe { copy.queue(stream, Mode::Asynchronous) })?;
    let is_fleeting = |(copy, order): &(Transfer, Order)| {
        *order == Order::CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL
            && memory::find(copy.from.address)
                .is_some_and(|it| it.allocation.kind != memory::Kind::Device)
    };
    if copies.iter().any(is_fleeting) { stream.finish_own_work() } else { Ok(()) }
}

pub unsafe fn cuMemcpyBatchAsync(
    to: *mut CUdeviceptr,
    from: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    firsts: *mut usize,
    attribute_count: usize,
    failed: Out<usize>,
    stream: CUstream,
) -> Result {
    failed.set_if_wanted(usize::MAX);
    let stream = Stream::for_batch(stream)?;
    // SAFETY: the program passes lists of the lengths that it states, and memory of those sizes.
    unsafe {
        let orders = each_run(attributes, firsts, attribute_count, count)?
            .into_iter()
            .map(|it| it.srcAccessOrder);
        let ends = array(to, count)?.iter().zip(array(from, count)?).zip(array(sizes, count)?);
        let copies = ends.map(|((&to, &from), &size)| {
            Ok(Transfer::bytes(End::anywhere(to), End::anywhere(from), size))
        });
        queue(&stream, copies.zip(orders), failed)
    }
}

pub unsafe fn cuMemcpyBatchAsync_v2(
    to: *mut CUdeviceptr,
    from: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    firsts: *mut usize,
    attribute_count: usize,
    stream: CUstream,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe {
        cuMemcpyBatchAsync(
            to,
            from,
            sizes,
            count,
            attributes,
            firsts,
            attribute_count,
            Out::UNWANTED,
            stream,
        )
    }
}

/// One end of a box, in elements.
#[derive(Default)]
struct Operand {
    kind: CUmemorytype,
    address: CUdeviceptr,
    row: usize,
    rows: usize,
    array: CUarray,
    corner: CUoffset3D,
}

impl Operand {
    fn new(it: &CUmemcpy3DOperand) -> Result<Self> {
        // SAFETY: both fields of the union are plain numbers, and the type says which is meant.
        let (pointer, array) = unsafe { (it.op.ptr, it.op.array) };
        match it.type_ {
            CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_POINTER => Ok(Operand {
                kind: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
                address: pointer.ptr,
                row: pointer.rowLength,
                rows: pointer.layerHeight,
                ..Default::default()
            }),
            CUmemcpy3DOperandType::CU_MEMCPY_OPERAND_TYPE_ARRAY => Ok(Operand {
                kind: CUmemorytype::CU_MEMORYTYPE_ARRAY,
                array: array.array,
                corner: array.offset,
                ..Default::default()
            }),
            _ => Err(Error::INVALID_VALUE),
        }
    }
}

/// An element is a texel if either end is an array, and else a byte.
fn one_box(it: &CUDA_MEMCPY3D_BATCH_OP) -> Result<Transfer> {
    let (to, from) = (Operand::new(&it.dst)?, Operand::new(&it.src)?);
    let texels = [to.array, from.array]
        .map(|array| Array::get(array).ok().map(|it| it.layout.format.texel_bytes()));
    let element = texels[0].or(texels[1]).unwrap_or(1);
    require(texels[1].is_none_or(|size| size == element))?;
    boxes(&CUDA_MEMCPY3D {
        srcMemoryType: from.kind,
        srcDevice: from.address,
        srcArray: from.array,
        srcPitch: from.row.saturating_mul(element),
        srcHeight: from.rows,
        srcXInBytes: from.corner.x.saturating_mul(element),
        srcY: from.corner.y,
        srcZ: from.corner.z,
        dstMemoryType: to.kind,
        dstDevice: to.address,
        dstArray: to.array,
        dstPitch: to.row.saturating_mul(element),
        dstHeight: to.rows,
        dstXInBytes: to.corner.x.saturating_mul(element),
        dstY: to.corner.y,
        dstZ: to.corner.z,
        WidthInBytes: it.extent.width.saturating_mul(element),
        Height: it.extent.height,
        Depth: it.extent.depth,
        ..Default::default()
    })
}

pub unsafe fn cuMemcpy3DBatchAsync(
    count: usize,
    copies: *mut CUDA_MEMCPY3D_BATCH_OP,
    failed: Out<usize>,
    flags: c_ulonglong,
    stream: CUstream,
) -> Result {
    failed.set_if_wanted(usize::MAX);
    let stream = Stream::for_batch(stream)?;
    require(count > 0 && flags == 0)?;
    // SAFETY: the program passes as many as it says, and memory of those sizes.
    unsafe {
        queue(
            &stream,
            array(copies, count)?.iter().map(|it| (one_box(it), it.srcAccessOrder)),
            failed,
        )
    }
}

pub unsafe fn cuMemcpy3DBatchAsync_v2(
    count: usize,
    copies: *mut CUDA_MEMCPY3D_BATCH_OP,
    flags: c_ulonglong,
    stream: CUstream,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { cuMemcpy3DBatchAsync(count, copies, Out::UNWANTED, flags, stream) }
}
