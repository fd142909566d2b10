//! Graphs and their edges.

mod capture;
mod instance;
mod memory;
mod nodes;
mod parameters;
mod user_object;

use std::ffi::CStr;
use std::ptr;

pub use capture::*;
use cuda_abi::driver::*;
pub use instance::*;
pub use memory::*;
pub use nodes::*;
pub use user_object::*;
use zluda_common::border::Out;

use super::array;
use crate::error::{Error, Result, require};
use crate::graph::{Edge, Graph, Node, NodeId, dot};
use crate::{driver, platform};

pub fn cuGraphCreate(graph: Out<CUgraph>, flags: c_uint) -> Result {
    driver::ensure_running()?;
    graph.require()?;
    require(flags == 0)?;
    Ok(graph.set(Graph::create().handle())?)
}

pub fn cuGraphDestroy(graph: CUgraph) -> Result {
    Graph::get(graph)?.destroy()
}

pub fn cuGraphClone(clone: Out<CUgraph>, graph: CUgraph) -> Result {
    let graph = Graph::get(graph)?;
    clone.require()?;
    Ok(clone.set(graph.duplicate()?.handle())?)
}

pub fn cuGraphNodeFindInClone(twin: Out<CUgraphNode>, node: CUgraphNode, clone: CUgraph) -> Result {
    let clone = Graph::get(clone)?;
    let found = clone
        .body
        .lock()
        .nodes
        .iter()
        .find(|(_, it)| it.origin == Some(NodeId::of(node)))
        .map(|(id, _)| *id);
    Ok(twin.set(found.ok_or(Error::INVALID_VALUE)?.handle())?)
}

pub fn cuGraphDestroyNode(node: CUgraphNode) -> Result {
    Graph::of_node(node)?.destroy_node(NodeId::of(node))
}

pub fn cuGraphNodeGetType(node: CUgraphNode, kind: Out<CUgraphNodeType>) -> Result {
    Graph::with_node(node, |it| Ok(kind.set(it.operation.kind())?))
}

/// Every node is drawn with its main parameters, whatever the flags ask for.
pub fn cuGraphDebugDotPrint(graph: CUgraph, path: Option<&CStr>, _flags: c_uint) -> Result {
    let text = dot::text(&*Graph::get(graph)?);
    std::fs::write(platform::path(path.ok_or(Error::INVALID_VALUE)?), text)
        .map_err(|_| Error::OPERATING_SYSTEM)
}

/// The program's list of nodes, with the data of an edge for each if it gives any.
///
/// # Safety
/// Each pointer must be null or point to `count` items.
unsafe fn edges(
    nodes: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
) -> Result<Vec<Edge>> {
    // SAFETY: by this function's contract.
    let (nodes, data) = unsafe { (array(nodes, count)?, array(data, count).unwrap_or_default()) };
    let edge = |(index, &node)| Edge {
        node: NodeId::of(node),
        data: data.get::<usize>(index).copied().unwrap_or_default(),
    };
    Ok(nodes.iter().enumerate().map(edge).collect())
}

pub unsafe fn cuGraphAddDependencies_v2(
    graph: CUgraph,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
) -> Result {
    let graph = Graph::get(graph)?;
    // SAFETY: the program passes lists of `count`.
    let (from, to) = unsafe { (edges(from, data, count)?, array(to, count)?) };
    from.into_iter()
        .zip(to)
        .try_for_each(|(from, &to)| graph.body.lock().link(from, NodeId::of(to)))
}

pub unsafe fn cuGraphRemoveDependencies_v2(
    graph: CUgraph,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    _data: *const CUgraphEdgeData,
    count: usize,
) -> Result {
    let graph = Graph::get(graph)?;
    // SAFETY: the program passes lists of `count`.
    let (from, to) = unsafe { (array(from, count)?, array(to, count)?) };
    from.iter()
        .zip(to)
        .try_for_each(|(&from, &to)| graph.body.lock().unlink(NodeId::of(from), NodeId::of(to)))
}

/// Answers a query for a list, as CUDA does: with only its length if `first` is null, else with as
/// much as there is room for, and zeros after that.
///
/// # Safety
/// `count` must be null or valid, and each other pointer null or with room for that many.
unsafe fn answer(
    list: &[(Edge, Option<NodeId>)],
    [first, second]: [*mut CUgraphNode; 2],
    data: *mut CUgraphEdgeData,
    count: *mut usize,
) -> Result {
    // SAFETY: by this function's contract.
    let count = unsafe { count.as_mut() }.ok_or(Error::INVALID_VALUE)?;
    if first.is_null() {
        *count = list.len();
        return require(data.is_null());
    }
    require(*count > 0)?;
    if data.is_null() && list.iter().take(*count).any(|(edge, _)| !edge.is_plain()) {
        return Err(Error::LOSSY_QUERY);
    }
    for index in 0..*count {
        let (edge, to) =
            list.get(index).copied().unwrap_or((Edge::plain(NodeId::of(ptr::null_mut())), None));
        // SAFETY: by this function's contract.
        unsafe {
            first.add(index).write(edge.node.handle());
            if !second.is_null() {
                second.add(index).write(to.map_or(ptr::null_mut(), NodeId::handle));
            }
            if !data.is_null() {
                data.add(index).write(edge.data);
            }
        }
    }
    *count = list.len().min(*count);
    Ok(())
}

pub unsafe fn cuGraphGetEdges_v2(
    graph: CUgraph,
    from: *mut CUgraphNode,
    to: *mut CUgraphNode,
    data: *mut CUgraphEdgeData,
    count: *mut usize,
) -> Result {
    let (graph, mut list) = (Graph::get(graph)?, Vec::new());
    require(from.is_null() == to.is_null())?;
    for (&node, it) in &graph.body.lock().nodes {
        list.extend(it.dependents.iter().map(|edge| (Edge { node, ..*edge }, Some(edge.node))));
    }
    // SAFETY: the program has room for as many as it says.
    unsafe { answer(&list, [from, to], data, count) }
}

/// Defines a query for those of a graph's nodes that pass a test.
macro_rules! node_lists {
    ($($name:ident: $wanted:expr;)*) => {$(
        pub unsafe fn $name(graph: CUgraph, nodes: *mut CUgraphNode, count: *mut usize) -> Result {
            let (graph, wanted): (_, fn(&Node) -> bool) = (Graph::get(graph)?, $wanted);
            let list: Vec<_> = graph.body.lock().nodes.iter().filter(|(_, it)| wanted(it)).map(|(&id, _)| (Edge::plain(id), None)).collect();
            // SAFETY: the program has room for as many as it says.
            unsafe { answer(&list, [nodes, ptr::null_mut()], ptr::null_mut(), count) }
        }
    )*};
}

node_lists! {
    cuGraphGetNodes: |_| true;
    cuGraphGetRootNodes: |node| node.dependencies.is_empty();
}

/// Defines both forms of a query for one side of a node's edges.
macro_rules! edge_lists {
    ($($name:ident, $without_data:ident: $side:ident;)*) => {$(
        pub unsafe fn $name(node: CUgraphNode, nodes: *mut CUgraphNode, data: *mut CUgraphEdgeData, count: *mut usize) -> Result {
            let list: Vec<_> = Graph::with_node(node, |it| Ok(it.$side.iter().map(|&edge| (edge, None)).collect()))?;
            // SAFETY: the program has room for as many as it says.
            unsafe { answer(&list, [nodes, ptr::null_mut()], data, count) }
        }

        pub unsafe fn $without_data(node: CUgraphNode, nodes: *mut CUgraphNode, count: *mut usize) -> Result {
            // SAFETY: the contract is the same.
            unsafe { $name(node, nodes, ptr::null_mut(), count) }
        }
    )*};
}

edge_lists! {
    cuGraphNodeGetDependencies_v2, cuGraphNodeGetDependencies: dependencies;
    cuGraphNodeGetDependentNodes_v2, cuGraphNodeGetDependentNodes: dependents;
}

pub unsafe fn cuGraphGetEdges(
    graph: CUgraph,
    from: *mut CUgraphNode,
    to: *mut CUgraphNode,
    count: *mut usize,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { cuGraphGetEdges_v2(graph, from, to, ptr::null_mut(), count) }
}

pub unsafe fn cuGraphAddDependencies(
    graph: CUgraph,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    count: usize,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { cuGraphAddDependencies_v2(graph, from, to, ptr::null(), count) }
}

pub unsafe fn cuGraphRemoveDependencies(
    graph: CUgraph,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    count: usize,
) -> Result {
    // SAFETY: the contract is the same.
    unsafe { cuGraphRemoveDependencies_v2(graph, from, to, ptr::null(), count) }
}
