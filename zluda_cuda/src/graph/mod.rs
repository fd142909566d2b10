//! Graphs: operations, and the order between them.
//!
//! They are ours and not HIP's, so that a node's work takes the same path as the call that it stands
//! for. An [`instance`] is a copy of a graph that queues that work again at each launch.

pub mod capture;
pub mod dot;
pub mod instance;
pub mod memory;
pub mod operation;
mod plan;
pub mod user_object;

use std::collections::{BTreeMap, BTreeSet};
use std::ptr;
use std::sync::{Arc, Weak};

use cuda_abi::driver::{CUgraph, CUgraphEdgeData, CUgraphNode, CUgraphNodeType};
use parking_lot::Mutex;
use zluda_common::handles::Registry;

use crate::driver;
use crate::error::{Error, Result, require};
use operation::{ArgumentList, Operation};
use user_object::References;

static GRAPHS: Registry<Graph> = Registry::new();
/// The graph of each node.
static NODES: Registry<Graph> = Registry::new();

/// A node's handle. A later node has a greater one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct NodeId(usize);

impl NodeId {
    pub fn of(handle: CUgraphNode) -> Self {
        NodeId(handle.addr())
    }

    pub fn handle(self) -> CUgraphNode {
        ptr::without_provenance_mut(self.0)
    }
}

/// The far end of an edge. Its data may let a kernel start early, which we never do.
#[derive(Clone, Copy)]
pub struct Edge {
    pub node: NodeId,
    pub data: CUgraphEdgeData,
}

impl Edge {
    pub fn plain(node: NodeId) -> Self {
        Edge { node, data: CUgraphEdgeData::default() }
    }

    pub fn is_plain(&self) -> bool {
        (self.data.from_port, self.data.type_) == (0, 0)
    }
}

pub struct Node {
    pub operation: Operation,
    pub dependencies: Vec<Edge>,
    pub dependents: Vec<Edge>,
    /// The node that this is a clone of.
    pub origin: Option<NodeId>,
    /// A kernel's arguments, once the program has asked for them.
    pub shown: Option<ArgumentList>,
}

#[derive(Default)]
pub struct Body {
    pub nodes: BTreeMap<NodeId, Node>,
    pub objects: Vec<References>,
    /// Whether a node of another graph owns it.
    is_child: bool,
    /// How many captures are adding to it.
    captures: usize,
    /// With nodes that allocate or free, a graph can only grow, and has one instance at a time.
    has_memory: bool,
    instance: Weak<()>,
    spare: memory::Spare,
}

pub struct Graph {
    handle: usize,
    pub body: Mutex<Body>,
}

impl Graph {
    pub fn create() -> Arc<Self> {
        GRAPHS.insert_with(|handle| Graph { handle, body: Mutex::default() })
    }

    pub fn get(handle: CUgraph) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        GRAPHS.get(handle).ok_or(Error::INVALID_VALUE)
    }

    pub fn of_node(node: CUgraphNode) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        NODES.get(node).ok_or(Error::INVALID_VALUE)
    }

    /// Calls `visit` with a node, while its graph is locked.
    pub fn with_node<T>(
        node: CUgraphNode,
        visit: impl FnOnce(&mut Node) -> Result<T>,
    ) -> Result<T> {
        visit(Self::of_node(node)?.body.lock().node_mut(NodeId::of(node))?)
    }

    pub fn handle(&self) -> CUgraph {
        ptr::without_provenance_mut(self.handle)
    }

    pub fn destroy(&self) -> Result {
        let body = self.body.lock();
        require(!body.is_child)?;
        body.ensure_not_captured()?;
        drop(body);
        self.release();
        Ok(())
    }

    /// Ends its handle, and those of all that it holds.
    fn release(&self) {
        GRAPHS.remove(self.handle());
        let body = std::mem::take(&mut *self.body.lock());
        for (id, node) in body.nodes {
            NODES.remove(id.handle());
            node.operation.release();
        }
    }

    /// Adds a node, whose operation is made once its dependencies have proved right.
    pub fn add(
        self: &Arc<Self>,
        dependencies: &[Edge],
        make: impl FnOnce() -> Result<Operation>,
    ) -> Result<NodeId> {
        self.body.lock().check_dependencies(dependencies)?;
        let operation = make()?;
        let has_memory = operation.has_memory();
        let mut body = self.body.lock();
        let id = NodeId::of(NODES.insert(self.clone()));
        body.nodes.insert(id, Node::new(operation, None));
        let linked = dependencies.iter().try_for_each(|&edge| body.link(edge, id));
        match linked {
            Ok(()) => body.has_memory |= has_memory,
            Err(_) => body.remove(id),
        }
        linked.map(|()| id)
    }

    pub fn destroy_node(&self, id: NodeId) -> Result {
        let mut body = self.body.lock();
        body.ensure_may_shrink()?;
        body.remove(id);
        Ok(())
    }

    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let body = self.body.lock();
        body.ensure_no_memory()?;
        let clone = Self::create();
        let ids: BTreeMap<_, _> =
            body.nodes.keys().map(|&id| (id, NodeId::of(NODES.insert(clone.clone())))).collect();
        let moved =
            |edges: &[Edge]| edges.iter().map(|it| Edge { node: ids[&it.node], ..*it }).collect();
        let mut cloned = clone.body.lock();
        cloned.objects = body.objects.clone();
        for (id, node) in &body.nodes {
            let operation = match &node.operation {
                Operation::Child(child) => child.duplicate()?.into_child()?,
                other => other.clone(),
            };
            let (dependencies, dependents) = (moved(&node.dependencies), moved(&node.dependents));
            cloned.nodes.insert(
                ids[id],
                Node { dependencies, dependents, ..Node::new(operation, Some(*id)) },
            );
        }
        drop(cloned);
        Ok(clone)
    }

    /// Makes this the operation of a node, which then owns it.
    pub fn into_child(self: Arc<Self>) -> Result<Operation> {
        require(!std::mem::replace(&mut self.body.lock().is_child, true))?;
        Ok(Operation::Child(self))
    }

    /// Whether `other` is this graph, or lies at any depth within it.
    pub fn contains(&self, other: &Graph) -> bool {
        let holds =
            |node: &Node| matches!(&node.operation, Operation::Child(it) if it.contains(other));
        self.handle == other.handle || self.body.lock().nodes.values().any(holds)
    }
}

impl Node {
    fn new(operation: Operation, origin: Option<NodeId>) -> Self {
        Node { operation, dependencies: Vec::new(), dependents: Vec::new(), origin, shown: None }
    }

    /// Gives it new parameters.
    pub fn set(&mut self, operation: Operation) -> Result {
        self.operation.replace(operation)?.release();
        self.shown = None;
        Ok(())
    }
}

impl Body {
    fn node_mut(&mut self, id: NodeId) -> Result<&mut Node> {
        self.nodes.get_mut(&id).ok_or(Error::INVALID_VALUE)
    }

    fn check_dependencies(&self, edges: &[Edge]) -> Result {
        let mut seen = BTreeSet::new();
        require(edges.iter().all(|it| self.nodes.contains_key(&it.node) && seen.insert(it.node)))
    }

    fn ensure_not_captured(&self) -> Result {
        if self.captures == 0 { Ok(()) } else { Err(Error::ILLEGAL_STATE) }
    }

    /// CUDA refuses the same.
    fn ensure_no_memory(&self) -> Result {
        if self.has_memory { Err(Error::NOT_SUPPORTED) } else { Ok(()) }
    }

    fn ensure_may_shrink(&self) -> Result {
        self.ensure_not_captured().and(self.ensure_no_memory())
    }

    /// Makes `to` depend on the node of `from`.
    pub fn link(&mut self, from: Edge, to: NodeId) -> Result {
        let is_kernel =
            |node: &mut Node| node.operation.kind() == CUgraphNodeType::CU_GRAPH_NODE_TYPE_KERNEL;
        let joins_kernels = is_kernel(self.node_mut(from.node)?) & is_kernel(self.node_mut(to)?);
        let CUgraphEdgeData { from_port, to_port, type_, reserved } = from.data;
        require(from_port <= 2 && to_port == 0 && type_ <= 1 && reserved == [0; 5])?;
        require(from.node != to && (joins_kernels || from.is_plain()))?;
        let dependencies = &mut self.node_mut(to)?.dependencies;
        require(dependencies.iter().all(|it| it.node != from.node))?;
        dependencies.push(from);
        self.node_mut(from.node)?.dependents.push(Edge { node: to, ..from });
        Ok(())
    }

    pub fn unlink(&mut self, from: NodeId, to: NodeId) -> Result {
        self.ensure_may_shrink()?;
        require(self.node_mut(to)?.dependencies.extract_if(.., |it| it.node == from).count() == 1)?;
        self.node_mut(from)?.dependents.retain(|it| it.node != to);
        Ok(())
    }

    fn remove(&mut self, id: NodeId) {
        let Some(node) = self.nodes.remove(&id) else { return };
        for edge in node.dependencies.iter().chain(&node.dependents) {
            if let Some(other) = self.nodes.get_mut(&edge.node) {
                other.dependencies.retain(|it| it.node != id);
                other.dependents.retain(|it| it.node != id);
            }
        }
        NODES.remove(id.handle());
        node.operation.release();
    }

    /// The nodes of `edges`, and all that they wait for.
    fn history(&self, edges: &[Edge]) -> BTreeSet<NodeId> {
        let (mut found, mut left) = (BTreeSet::new(), edges.to_vec());
        while let Some(edge) = left.pop() {
            if let Some(node) = self.nodes.get(&edge.node).filter(|_| found.insert(edge.node)) {
                left.extend(&node.dependencies);
            }
        }
        found
    }
}
