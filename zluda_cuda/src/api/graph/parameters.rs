//! From the parameters of a node to its operation.
//!
//! # Safety
//! The pointers in the parameters must be what CUDA's documentation asks.

use std::sync::Arc;

use cuda_abi::driver::{CUgraphNodeType as Type, *};

use crate::api::{array, batch, boxes, with_arguments};
use crate::context::{Context, Life};
use crate::error::{Error, Result, require};
use crate::event::Event;
use crate::function::Function;
use crate::graph::Graph;
use crate::graph::operation::{Call, Operation};
use crate::hip::Pattern;
use crate::host_function::HostFunction;
use crate::launch::Shape;
use crate::library::Kernel;
use crate::transfer::Fill;

pub fn given<T>(parameters: Option<&T>) -> Result<&T> {
    parameters.ok_or(Error::INVALID_VALUE)
}

/// That of `context`, or of the current one if it is null.
fn life(context: CUcontext) -> Result<Arc<Life>> {
    Context::get(context)?.enter()
}

pub unsafe fn kernel(it: &CUDA_KERNEL_NODE_PARAMS) -> Result<Operation> {
    let function = match it.func.is_null() {
        true => Kernel::get(it.kern)?.function(&life(it.ctx)?)?,
        false => Function::get(it.func)?,
    };
    let (grid, block) =
        ([it.gridDimX, it.gridDimY, it.gridDimZ], [it.blockDimX, it.blockDimY, it.blockDimZ]);
    let shape = Shape::new(grid, block, it.sharedMemBytes);
    // SAFETY: the program passes its kernel's arguments.
    let call = unsafe {
        with_arguments(&function, it.kernelParams, it.extra, |list| {
            Call::new(function.clone(), shape, list)
        })
    };
    call.map(Operation::Kernel)
}

/// The structure of CUDA 11, which is the start of the later one.
pub unsafe fn old_kernel(it: &CUDA_KERNEL_NODE_PARAMS_v1) -> Result<Operation> {
    let mut whole = CUDA_KERNEL_NODE_PARAMS::default();
    // SAFETY: the two begin alike, and the contract is the same.
    unsafe {
        (&raw mut whole).cast::<CUDA_KERNEL_NODE_PARAMS_v1>().write(*it);
        kernel(&whole)
    }
}

pub fn copy(it: &CUDA_MEMCPY3D, context: CUcontext) -> Result<Operation> {
    boxes(it)?.into_operation(life(context)?, *it)
}

pub fn fill(it: &CUDA_MEMSET_NODE_PARAMS, context: CUcontext) -> Result<Operation> {
    let pattern = match it.elementSize {
        1 => Pattern::Byte(it.value as u8),
        2 => Pattern::Short(it.value as u16),
        4 => Pattern::Word(it.value),
        _ => return Err(Error::INVALID_VALUE),
    };
    Fill { address: it.dst, pitch: it.pitch, pattern, count: it.width, height: it.height }
        .into_operation(life(context)?)
}

pub unsafe fn host(it: &CUDA_HOST_NODE_PARAMS) -> Result<Operation> {
    // SAFETY: the program gave this function for this data.
    unsafe { HostFunction::new(it.fn_, it.userData) }.map(Operation::Host)
}

pub unsafe fn values(it: &CUDA_BATCH_MEM_OP_NODE_PARAMS) -> Result<Operation> {
    // SAFETY: the program passes as many as it says.
    Ok(Operation::Values(
        life(it.ctx)?,
        batch(unsafe { array(it.paramArray, it.count as usize) }?, it.flags)?,
    ))
}

pub fn event(handle: CUevent) -> Result<Arc<Event>> {
    Event::get(handle).or(Err(Error::INVALID_VALUE))
}

/// A child that is a clone of `graph`.
pub fn child(graph: CUgraph) -> Result<Operation> {
    Graph::get(graph)?.duplicate()?.into_child()
}

/// The operation of any node that does not allocate or free. `graph` says what to make of a child's parameters.
pub unsafe fn any(
    it: &CUgraphNodeParams,
    graph: impl FnOnce(CUDA_CHILD_GRAPH_NODE_PARAMS) -> Result<Operation>,
) -> Result<Operation> {
    require(it.reserved0 == [0; 3] && it.reserved2 == 0)?;
    let union = &it.__bindgen_anon_1;
    // SAFETY: the type says which field is set. Each structure here begins as its older form does.
    unsafe {
        let older = std::ptr::from_ref(union);
        match it.type_ {
            Type::CU_GRAPH_NODE_TYPE_EMPTY => Ok(Operation::Empty),
            Type::CU_GRAPH_NODE_TYPE_KERNEL => kernel(&*older.cast()),
            Type::CU_GRAPH_NODE_TYPE_MEMCPY => copy(&union.memcpy.copyParams, union.memcpy.copyCtx),
            Type::CU_GRAPH_NODE_TYPE_MEMSET => fill(&*older.cast(), union.memset.ctx),
            Type::CU_GRAPH_NODE_TYPE_HOST => host(&*older.cast()),
            Type::CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => values(&*older.cast()),
            Type::CU_GRAPH_NODE_TYPE_GRAPH => graph(union.graph),
            Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT => {
                event(union.eventWait.event).map(Operation::Wait)
            }
            Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
                event(union.eventRecord.event).map(Operation::Record)
            }
            Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC | Type::CU_GRAPH_NODE_TYPE_MEM_FREE => {
                Err(Error::INVALID_VALUE)
            }
            other => Err(Error::unsupported_constant(other.name())),
        }
    }
}
