//! Nodes that allocate and free, and the accounts of their memory.

use std::ptr;
use std::sync::Arc;

use cuda_abi::driver::{CUgraphMem_attribute as Attribute, *};
use zluda_common::border::Out;

use super::edges;
use crate::api::{Value, array, cuMemPoolSetAttribute, cuMemPoolTrimTo, home};
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::graph::{Edge, Graph, NodeId};

/// # Safety
/// `it` must list as many devices as it says.
pub(super) unsafe fn add_allocation(
    graph: &Arc<Graph>,
    after: &[Edge],
    it: &mut CUDA_MEM_ALLOC_NODE_PARAMS,
) -> Result<NodeId> {
    let device = home(Some(&it.poolProps.location), it.poolProps.allocType)?;
    require(it.poolProps.handleTypes.0 == 0)?;
    // SAFETY: by this function's contract.
    let wishes = unsafe { array(it.accessDescs, it.accessDescCount) }?;
    for wish in wishes.iter().filter(|it| it.flags.0 != 0) {
        device.graph_pool().open_to(Device::get(wish.location.id)?, true)?;
    }
    let (node, address) = graph.add_allocation(after, device, it.bytesize, it.poolProps)?;
    it.dptr = address;
    Ok(node)
}

pub unsafe fn cuGraphAddMemAllocNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    it: *mut CUDA_MEM_ALLOC_NODE_PARAMS,
) -> Result {
    let graph = Graph::get(graph)?;
    node.require()?;
    // SAFETY: the program passes lists of the lengths that it states, and room for the address.
    let added = unsafe {
        add_allocation(
            &graph,
            &edges(after, ptr::null(), count)?,
            it.as_mut().ok_or(Error::INVALID_VALUE)?,
        )
    };
    Ok(node.set(added?.handle())?)
}

pub unsafe fn cuGraphAddMemFreeNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    address: CUdeviceptr,
) -> Result {
    let graph = Graph::get(graph)?;
    node.require()?;
    // SAFETY: the program passes as many as it says.
    Ok(node.set(graph.add_free(&unsafe { edges(after, ptr::null(), count) }?, address)?.handle())?)
}

pub fn cuDeviceGraphMemTrim(device: CUdevice) -> Result {
    cuMemPoolTrimTo(Device::get(device)?.graph_pool().handle(), 0)
}

pub unsafe fn cuDeviceGetGraphMemAttribute(
    device: CUdevice,
    attribute: Attribute,
    value: *mut c_void,
) -> Result {
    let pool = Device::get(device)?.graph_pool();
    let stock = pool.stock.lock();
    let bytes = match attribute {
        Attribute::CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT => stock.used.now,
        Attribute::CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => stock.used.highest,
        Attribute::CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => stock.reserved.now,
        Attribute::CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => stock.reserved.highest,
        _ => return Err(Error::INVALID_VALUE),
    };
    // SAFETY: the program gives room for 64 bits.
    unsafe { Value::Long(bytes as u64).write(value) }
}

pub unsafe fn cuDeviceSetGraphMemAttribute(
    device: CUdevice,
    attribute: Attribute,
    value: *mut c_void,
) -> Result {
    let pool = Device::get(device)?.graph_pool();
    let attribute = match attribute {
        Attribute::CU_GRAPH_MEM_ATTR_USED_MEM_HIGH => {
            CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH
        }
        Attribute::CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH => {
            CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH
        }
        _ => return Err(Error::INVALID_VALUE),
    };
    // SAFETY: both take 64 bits.
    unsafe { cuMemPoolSetAttribute(pool.handle(), attribute, value) }
}
