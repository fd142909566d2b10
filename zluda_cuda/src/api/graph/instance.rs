//! Instantiating, launching and updating graphs.

use std::ptr;

use cuda_abi::driver::{CUgraphInstantiate_flags as Flags, CUgraphInstantiateResult as Outcome, *};
use zluda_common::border::Out;

use crate::api::write_text;
use crate::error::{Error, Result, require};
use crate::graph::instance::{Cycle, Instance};
use crate::graph::{Graph, NodeId, capture};
use crate::stream::Stream;

const FREES_ON_LAUNCH: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0 as u64;
const UPLOAD: u64 = Flags::CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.0 as u64;

/// Priorities only order nodes that could run at once, and ours never do.
fn instantiate(
    instance: Out<CUgraphExec>,
    graph: CUgraph,
    how: &mut CUDA_GRAPH_INSTANTIATE_PARAMS,
) -> Result {
    (how.result_out, how.hErrNode_out) = (Outcome::CUDA_GRAPH_INSTANTIATE_ERROR, ptr::null_mut());
    let graph = Graph::get(graph)?;
    instance.require()?;
    require(how.flags < 2 * u64::from(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0))?;
    if how.flags & u64::from(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH.0) != 0 {
        return Err(Error::unsupported("a graph that kernels launch"));
    }
    capture::refuse_unsafe_call()?;
    let handle =
        Instance::create(&graph, how.flags & FREES_ON_LAUNCH != 0)?.map_err(|Cycle(node)| {
            (how.result_out, how.hErrNode_out) =
                (Outcome::CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE, node.handle());
            Error::INVALID_VALUE
        })?;
    if how.flags & UPLOAD != 0 {
        cuGraphUpload(handle, how.hUploadStream)
            .or_else(|error| Instance::destroy(handle).and(Err(error)))?;
    }
    how.result_out = Outcome::CUDA_GRAPH_INSTANTIATE_SUCCESS;
    Ok(instance.set(handle)?)
}

pub unsafe fn cuGraphInstantiateWithParams(
    instance: Out<CUgraphExec>,
    graph: CUgraph,
    how: *mut CUDA_GRAPH_INSTANTIATE_PARAMS,
) -> Result {
    crate::driver::ensure_running()?;
    // SAFETY: the program passes this structure for us to read and write.
    instantiate(instance, graph, unsafe { how.as_mut() }.ok_or(Error::INVALID_VALUE)?)
}

pub fn cuGraphInstantiateWithFlags(
    instance: Out<CUgraphExec>,
    graph: CUgraph,
    flags: c_ulonglong,
) -> Result {
    crate::driver::ensure_running()?;
    require(flags & UPLOAD == 0)?;
    instantiate(instance, graph, &mut CUDA_GRAPH_INSTANTIATE_PARAMS { flags, ..Default::default() })
}

pub unsafe fn cuGraphInstantiate_v2(
    instance: Out<CUgraphExec>,
    graph: CUgraph,
    culprit: Out<CUgraphNode>,
    log: *mut c_char,
    log_size: usize,
) -> Result {
    let mut how = CUDA_GRAPH_INSTANTIATE_PARAMS::default();
    let outcome = instantiate(instance, graph, &mut how);
    culprit.set_if_wanted(how.hErrNode_out);
    // SAFETY: the program's buffer has that size. It need not give one.
    let _ = unsafe {
        write_text(
            if how.hErrNode_out.is_null() { "" } else { "the graph has a cycle" },
            log,
            log_size,
        )
    };
    outcome
}

pub use cuGraphInstantiate_v2 as cuGraphInstantiate;

pub fn cuGraphExecGetFlags(instance: CUgraphExec, flags: Out<cuuint64_t>) -> Result {
    Ok(flags.set(if Instance::get(instance)?.frees_on_launch { FREES_ON_LAUNCH } else { 0 })?)
}

pub fn cuGraphExecDestroy(instance: CUgraphExec) -> Result {
    Instance::destroy(instance)
}

pub fn cuGraphLaunch(instance: CUgraphExec, stream: CUstream) -> Result {
    Instance::get(instance)?.launch(&Stream::get(stream)?)
}

pub fn cuGraphUpload(instance: CUgraphExec, stream: CUstream) -> Result {
    let instance = Instance::get(instance)?;
    capture::refuse(&Stream::get(stream)?)?;
    instance.prepare()
}

pub fn cuGraphNodeSetEnabled(
    instance: CUgraphExec,
    node: CUgraphNode,
    is_enabled: c_uint,
) -> Result {
    Instance::get(instance)?.with_switch(NodeId::of(node), |switch| *switch = is_enabled != 0)
}

pub fn cuGraphNodeGetEnabled(
    instance: CUgraphExec,
    node: CUgraphNode,
    is_enabled: Out<c_uint>,
) -> Result {
    Ok(is_enabled
        .set(Instance::get(instance)?.with_switch(NodeId::of(node), |switch| (*switch).into())?)?)
}

fn update(instance: CUgraphExec, graph: CUgraph) -> (Result, CUgraphExecUpdateResultInfo) {
    let handle = |node: Option<NodeId>| node.map_or(ptr::null_mut(), NodeId::handle);
    let mut info = CUgraphExecUpdateResultInfo::default();
    match Instance::get(instance).and_then(|it| Ok(it.update(&*Graph::get(graph)?))) {
        Ok(Ok(())) => (Ok(()), info),
        Ok(Err(it)) => {
            (info.result, info.errorNode, info.errorFromNode) =
                (it.outcome, handle(it.node), handle(it.dependency));
            (Err(Error::UPDATE_FAILURE), info)
        }
        Err(error) => {
            info.result = CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_ERROR;
            (Err(error), info)
        }
    }
}

pub fn cuGraphExecUpdate_v2(
    instance: CUgraphExec,
    graph: CUgraph,
    answer: Out<CUgraphExecUpdateResultInfo>,
) -> Result {
    let (outcome, info) = update(instance, graph);
    answer.set_if_wanted(info);
    outcome
}

pub fn cuGraphExecUpdate(
    instance: CUgraphExec,
    graph: CUgraph,
    culprit: Out<CUgraphNode>,
    result: Out<CUgraphExecUpdateResult>,
) -> Result {
    let (outcome, info) = update(instance, graph);
    culprit.set_if_wanted(info.errorNode);
    result.set_if_wanted(match (outcome, info.errorNode.is_null()) {
        // What NVIDIA's driver says, in this form, of another number of nodes.
        (Err(Error::UPDATE_FAILURE), true) => {
            CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED
        }
        _ => info.result,
    });
    outcome
}
