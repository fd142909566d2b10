//! The memory of nodes that allocate. It comes from a pool of the device's when the node is made, so
//! its address never changes, and a launch only marks it as in use or not.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use cuda_abi::driver::CUmemPoolProps;
use parking_lot::Mutex;

use super::operation::{Declared, Operation};
use super::{Edge, Graph, NodeId};
use crate::device::Device;
use crate::error::{Error, Result, require};
use crate::memory;

/// By address.
static BLOCKS: Mutex<BTreeMap<u64, Entry>> = Mutex::new(BTreeMap::new());

struct Entry {
    block: Weak<Block>,
    /// Set between a launch that allocates it and its free, when it outlives its graph.
    in_use: Option<Arc<Block>>,
    /// Whether the last node of its own graph to name it frees it.
    is_spare: bool,
}

/// Memory for one node's allocation, and for those that follow its free in the same graph.
pub struct Block {
    pub address: u64,
    size: usize,
    graph: usize,
}

impl Drop for Block {
    fn drop(&mut self) {
        BLOCKS.lock().remove(&self.address);
        let _ = memory::free(self.address, |_| true);
    }
}

pub struct Allocation {
    pub block: Arc<Block>,
    pub size: usize,
    pub properties: Declared<CUmemPoolProps>,
}

/// A graph's own blocks that it has freed, each with the node that did.
#[derive(Default)]
pub struct Spare(Vec<(NodeId, Arc<Block>)>);

impl Graph {
    /// Adds a node that allocates, and gives the address too.
    pub fn add_allocation(
        self: &Arc<Self>,
        dependencies: &[Edge],
        device: &'static Device,
        size: usize,
        properties: CUmemPoolProps,
    ) -> Result<(NodeId, u64)> {
        require(size > 0)?;
        let mut address = 0;
        let node = self.add(dependencies, || {
            let reused = self.reuse(dependencies, device, size);
            let block = reused.map_or_else(|| self.new_block(device, size), Ok)?;
            address = block.address;
            let entry = Entry { block: Arc::downgrade(&block), in_use: None, is_spare: false };
            BLOCKS.lock().entry(address).or_insert(entry).is_spare = false;
            Ok(Operation::Allocate(Arc::new(Allocation {
                block,
                size,
                properties: Declared(properties),
            })))
        })?;
        Ok((node, address))
    }

    fn new_block(&self, device: &'static Device, size: usize) -> Result<Arc<Block>> {
        let address = device.graph_pool().allocate(size, None)?;
        Ok(Arc::new(Block { address, size, graph: self.handle }))
    }

    /// The smallest block that will do, of those that are freed before a node with these dependencies.
    fn reuse(&self, dependencies: &[Edge], device: &Device, size: usize) -> Option<Arc<Block>> {
        let mut body = self.body.lock();
        let is_here = |it: &Block| {
            memory::find(it.address)
                .is_some_and(|it| it.allocation.owner.device().ordinal == device.ordinal)
        };
        let mut fitting = body
            .spare
            .0
            .iter()
            .enumerate()
            .filter(|(_, (_, it))| it.size >= size && is_here(it))
            .peekable();
        let history = fitting.peek().map(|_| body.history(dependencies))?;
        let (best, _) = fitting
            .filter(|(_, (free, _))| history.contains(free))
            .min_by_key(|(_, (_, it))| it.size)?;
        Some(body.spare.0.swap_remove(best).1)
    }

    /// Adds a node that frees what a node of any graph allocates.
    pub fn add_free(self: &Arc<Self>, dependencies: &[Edge], address: u64) -> Result<NodeId> {
        let block =
            BLOCKS.lock().get(&address).filter(|it| !it.is_spare).and_then(|it| it.block.upgrade());
        let block = block.ok_or(Error::INVALID_VALUE)?;
        let node = self.add(dependencies, || Ok(Operation::Free(block.clone())))?;
        if block.graph == self.handle {
            BLOCKS.lock().entry(address).and_modify(|it| it.is_spare = true);
            self.body.lock().spare.0.push((node, block));
        }
        Ok(node)
    }
}

/// Does a launch's allocations and frees, unless one finds its block in the wrong state.
pub(super) fn pass_through(operations: &[&Operation], frees_first: bool) -> Result {
    let mut blocks = BLOCKS.lock();
    let mut after = BTreeMap::new();
    for operation in operations {
        let (block, allocates) = match operation {
            Operation::Allocate(allocation) => (&allocation.block, true),
            Operation::Free(block) => (block, false),
            _ => continue,
        };
        let at_first = || {
            !(allocates && frees_first)
                && blocks.get(&block.address).is_some_and(|it| it.in_use.is_some())
        };
        let before = after.insert(block.address, allocates.then_some(block));
        require(before.map_or_else(at_first, |it| it.is_some()) != allocates)?;
    }
    // The operations hold these blocks too, so none is dropped under the lock.
    for (address, block) in after {
        blocks.entry(address).and_modify(|it| it.in_use = block.cloned());
    }
    Ok(())
}

/// If a node allocates `address`, frees it, and gives the block to be kept while work may use it.
pub fn free(address: u64) -> Option<Result<Arc<Block>>> {
    BLOCKS.lock().get_mut(&address).map(|it| it.in_use.take().ok_or(Error::INVALID_VALUE))
}
