//! Adding nodes, and reading and changing their parameters, in a graph or in its instance.

use std::ptr;

use cuda_abi::driver::{CUlaunchAttributeID as Attribute, *};
use zluda_common::border::Out;

use super::edges;
use super::memory::add_allocation;
use super::parameters::{self, given};
use crate::error::{Error, Result, require};
use crate::graph::instance::Instance;
use crate::graph::operation::{Call, Operation};
use crate::graph::{Graph, Node, NodeId};

/// # Safety
/// `after` must be null or point to `count` nodes.
unsafe fn add(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    make: impl FnOnce() -> Result<Operation>,
) -> Result {
    let graph = Graph::get(graph)?;
    node.require()?;
    // SAFETY: by this function's contract.
    Ok(node.set(graph.add(&unsafe { edges(after, ptr::null(), count) }?, make)?.handle())?)
}

fn set(node: CUgraphNode, make: impl FnOnce() -> Result<Operation>) -> Result {
    Graph::of_node(node)?;
    let operation = make()?;
    Graph::with_node(node, |it| it.set(operation))
}

/// Defines the functions that add a kind of node, and that change it in a graph and in an instance.
/// A `context` is not given for a change in a graph, where the node keeps its own.
macro_rules! kinds {
    ($($add:ident, $set:ident, $set_in_instance:ident ($it:ident: $type:ty $(, $context:ident)?) => $make:expr;)*) => {$(
        pub unsafe fn $add(
            node: Out<CUgraphNode>, graph: CUgraph, after: *const CUgraphNode, count: usize, $it: $type $(, $context: CUcontext)?
        ) -> Result {
            // SAFETY: the program passes as many nodes as it says, and parameters as CUDA asks.
            unsafe { add(node, graph, after, count, || $make) }
        }

        #[allow(unused_unsafe)]
        pub unsafe fn $set(node: CUgraphNode, $it: $type) -> Result {
            $(let $context = Graph::with_node(node, |it| Ok(it.operation.life().ok_or(Error::INVALID_VALUE)?.context()))?;)?
            // SAFETY: the program passes parameters as CUDA asks.
            set(node, || unsafe { $make })
        }

        #[allow(unused_unsafe)]
        pub unsafe fn $set_in_instance(instance: CUgraphExec, node: CUgraphNode, $it: $type $(, $context: CUcontext)?) -> Result {
            // SAFETY: the program passes parameters as CUDA asks.
            Instance::get(instance)?.set(NodeId::of(node), unsafe { $make }?)
        }
    )*};
}

kinds! {
    cuGraphAddKernelNode_v2, cuGraphKernelNodeSetParams_v2, cuGraphExecKernelNodeSetParams_v2(it: Option<&CUDA_KERNEL_NODE_PARAMS>)
        => parameters::kernel(given(it)?);
    cuGraphAddKernelNode, cuGraphKernelNodeSetParams, cuGraphExecKernelNodeSetParams(it: Option<&CUDA_KERNEL_NODE_PARAMS_v1>)
        => parameters::old_kernel(given(it)?);
    cuGraphAddMemcpyNode, cuGraphMemcpyNodeSetParams, cuGraphExecMemcpyNodeSetParams(it: Option<&CUDA_MEMCPY3D>, context)
        => parameters::copy(given(it)?, context);
    cuGraphAddMemsetNode, cuGraphMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams(it: Option<&CUDA_MEMSET_NODE_PARAMS>, context)
        => parameters::fill(given(it)?, context);
    cuGraphAddHostNode, cuGraphHostNodeSetParams, cuGraphExecHostNodeSetParams(it: Option<&CUDA_HOST_NODE_PARAMS>)
        => parameters::host(given(it)?);
    cuGraphAddBatchMemOpNode, cuGraphBatchMemOpNodeSetParams, cuGraphExecBatchMemOpNodeSetParams(it: Option<&CUDA_BATCH_MEM_OP_NODE_PARAMS>)
        => parameters::values(given(it)?);
    cuGraphAddEventRecordNode, cuGraphEventRecordNodeSetEvent, cuGraphExecEventRecordNodeSetEvent(it: CUevent)
        => parameters::event(it).map(Operation::Record);
    cuGraphAddEventWaitNode, cuGraphEventWaitNodeSetEvent, cuGraphExecEventWaitNodeSetEvent(it: CUevent)
        => parameters::event(it).map(Operation::Wait);
}

pub unsafe fn cuGraphAddEmptyNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
) -> Result {
    // SAFETY: the program passes as many as it says.
    unsafe { add(node, graph, after, count, || Ok(Operation::Empty)) }
}

pub unsafe fn cuGraphAddChildGraphNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    child: CUgraph,
) -> Result {
    // SAFETY: the program passes as many as it says.
    unsafe { add(node, graph, after, count, || parameters::child(child)) }
}

pub fn cuGraphExecChildGraphNodeSetParams(
    instance: CUgraphExec,
    node: CUgraphNode,
    child: CUgraph,
) -> Result {
    Instance::get(instance)?.set(NodeId::of(node), Operation::Child(Graph::get(child)?))
}

/// A child of `parent`: a clone of the program's graph, or that graph itself.
fn child_of(parent: &Graph, it: CUDA_CHILD_GRAPH_NODE_PARAMS) -> Result<Operation> {
    match it.ownership {
        CUgraphChildGraphNodeOwnership::CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE => {
            parameters::child(it.graph)
        }
        CUgraphChildGraphNodeOwnership::CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE => {
            let child = Graph::get(it.graph)?;
            require(!child.contains(parent)).and_then(|()| child.into_child())
        }
        _ => Err(Error::INVALID_VALUE),
    }
}

pub unsafe fn cuGraphAddNode_v2(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    it: *mut CUgraphNodeParams,
) -> Result {
    let graph = Graph::get(graph)?;
    node.require()?;
    // SAFETY: the program passes lists of `count`, and parameters whose type says which field is set.
    let added = unsafe {
        let (after, it) = (edges(after, data, count)?, it.as_mut().ok_or(Error::INVALID_VALUE)?);
        match it.type_ {
            CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_ALLOC => {
                add_allocation(&graph, &after, &mut *(&raw mut it.__bindgen_anon_1.alloc).cast())
            }
            CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEM_FREE => {
                graph.add_free(&after, it.__bindgen_anon_1.free.dptr)
            }
            _ => graph.add(&after, || parameters::any(it, |child| child_of(&graph, child))),
        }
    };
    Ok(node.set(added?.handle())?)
}

pub unsafe fn cuGraphAddNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: *const CUgraphNode,
    count: usize,
    it: *mut CUgraphNodeParams,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { cuGraphAddNode_v2(node, graph, after, ptr::null(), count, it) }
}

pub unsafe fn cuGraphNodeSetParams(node: CUgraphNode, it: Option<&CUgraphNodeParams>) -> Result {
    // SAFETY: the program passes parameters as CUDA asks.
    set(node, || unsafe { parameters::any(given(it)?, |child| parameters::child(child.graph)) })
}

pub unsafe fn cuGraphExecNodeSetParams(
    instance: CUgraphExec,
    node: CUgraphNode,
    it: Option<&CUgraphNodeParams>,
) -> Result {
    let instance = Instance::get(instance)?;
    // SAFETY: the program passes parameters as CUDA asks.
    let operation = unsafe {
        parameters::any(given(it)?, |child| Graph::get(child.graph).map(Operation::Child))
    };
    instance.set(NodeId::of(node), operation?)
}

/// Defines the function that reads a kind of node.
macro_rules! queries {
    ($($name:ident -> $type:ty: $kind:pat => $answer:expr;)*) => {$(
        pub fn $name(node: CUgraphNode, answer: Out<$type>) -> Result {
            Graph::with_node(node, |node| match &node.operation {
                $kind => Ok(answer.set($answer)?),
                _ => Err(Error::INVALID_VALUE),
            })
        }
    )*};
}

queries! {
    cuGraphMemcpyNodeGetParams -> CUDA_MEMCPY3D: Operation::Copy(.., declared) => declared.0;
    cuGraphMemsetNodeGetParams -> CUDA_MEMSET_NODE_PARAMS: Operation::Fill(_, it) => CUDA_MEMSET_NODE_PARAMS {
        dst: it.address, pitch: it.pitch, value: it.pattern.value(), elementSize: it.pattern.size() as c_uint,
        width: it.count, height: it.height,
    };
    cuGraphHostNodeGetParams -> CUDA_HOST_NODE_PARAMS: Operation::Host(it)
        => CUDA_HOST_NODE_PARAMS { fn_: Some(it.function), userData: it.data() };
    cuGraphBatchMemOpNodeGetParams -> CUDA_BATCH_MEM_OP_NODE_PARAMS: Operation::Values(life, it) => CUDA_BATCH_MEM_OP_NODE_PARAMS {
        ctx: life.context(), count: it.declared.len() as c_uint, paramArray: it.declared.as_ptr().cast_mut().cast(), flags: 0,
    };
    cuGraphEventRecordNodeGetEvent -> CUevent: Operation::Record(event) => event.handle();
    cuGraphEventWaitNodeGetEvent -> CUevent: Operation::Wait(event) => event.handle();
    cuGraphChildGraphNodeGetGraph -> CUgraph: Operation::Child(graph) => graph.handle();
    cuGraphMemAllocNodeGetParams -> CUDA_MEM_ALLOC_NODE_PARAMS: Operation::Allocate(it) => CUDA_MEM_ALLOC_NODE_PARAMS {
        poolProps: it.properties.0, bytesize: it.size, dptr: it.block.address, ..Default::default()
    };
    cuGraphMemFreeNodeGetParams -> CUdeviceptr: Operation::Free(block) => block.address;
}

fn kernel_parameters(node: &mut Node) -> Result<CUDA_KERNEL_NODE_PARAMS> {
    let Operation::Kernel(call) = &node.operation else { return Err(Error::INVALID_VALUE) };
    let ([gridDimX, gridDimY, gridDimZ], [blockDimX, blockDimY, blockDimZ]) =
        (call.shape.grid, call.shape.block);
    Ok(CUDA_KERNEL_NODE_PARAMS {
        func: call.function.handle(),
        gridDimX,
        gridDimY,
        gridDimZ,
        blockDimX,
        blockDimY,
        blockDimZ,
        sharedMemBytes: call.shape.dynamic_shared,
        kernelParams: node.shown.get_or_insert_with(|| call.show()).as_mut_ptr(),
        extra: ptr::null_mut(),
        kern: call.function.kernel()?,
        ctx: call.function.module.life.context(),
    })
}

pub fn cuGraphKernelNodeGetParams_v2(
    node: CUgraphNode,
    answer: Out<CUDA_KERNEL_NODE_PARAMS>,
) -> Result {
    Ok(answer.set(Graph::with_node(node, kernel_parameters)?)?)
}

pub fn cuGraphKernelNodeGetParams(
    node: CUgraphNode,
    answer: Out<CUDA_KERNEL_NODE_PARAMS_v1>,
) -> Result {
    let whole = Graph::with_node(node, kernel_parameters)?;
    // SAFETY: the older structure is the start of this one.
    Ok(answer.set(unsafe { (&raw const whole).cast::<CUDA_KERNEL_NODE_PARAMS_v1>().read() })?)
}

fn with_call<T>(node: CUgraphNode, visit: impl FnOnce(&mut Call) -> Result<T>) -> Result<T> {
    Graph::with_node(node, |node| match &mut node.operation {
        Operation::Kernel(call) => visit(call),
        _ => Err(Error::INVALID_VALUE),
    })
}

fn ensure_is_of_nodes(attribute: Attribute) -> Result {
    require(matches!(
        attribute,
        Attribute::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
            | Attribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE
            | Attribute::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            | Attribute::CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
            | Attribute::CU_LAUNCH_ATTRIBUTE_PRIORITY
            | Attribute::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
            | Attribute::CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
            | Attribute::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
            | Attribute::CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
    ))
}

pub fn cuGraphKernelNodeGetAttribute(
    node: CUgraphNode,
    attribute: Attribute,
    answer: Out<CUlaunchAttributeValue>,
) -> Result {
    with_call(node, |call| {
        ensure_is_of_nodes(attribute)?;
        let mut value = call.hints.get(attribute);
        if attribute == Attribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE {
            value.cooperative = call.shape.cooperative.into();
        }
        Ok(answer.set(value)?)
    })
}

pub fn cuGraphKernelNodeSetAttribute(
    node: CUgraphNode,
    attribute: Attribute,
    value: Option<&CUlaunchAttributeValue>,
) -> Result {
    with_call(node, |call| {
        ensure_is_of_nodes(attribute)?;
        if attribute != Attribute::CU_LAUNCH_ATTRIBUTE_COOPERATIVE {
            return call.hints.set(attribute, given(value)?);
        }
        let mut shape = call.shape;
        // SAFETY: the attribute says that this field of the union is set.
        shape.cooperative = unsafe { given(value)?.cooperative } != 0;
        shape.check(&call.function).map(|()| call.shape = shape)
    })
}

pub fn cuGraphKernelNodeCopyAttributes(to: CUgraphNode, from: CUgraphNode) -> Result {
    let attributes = with_call(from, |call| Ok((call.hints.clone(), call.shape.cooperative)))?;
    with_call(to, |call| {
        (call.hints, call.shape.cooperative) = attributes;
        Ok(())
    })
}
