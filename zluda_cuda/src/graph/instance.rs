//! Executable graphs. A launch queues the nodes one after another on its stream.

use std::sync::Arc;

use cuda_abi::driver::{CUgraphExec, CUgraphExecUpdateResult};
use parking_lot::Mutex;
use zluda_common::handles::Registry;

use super::operation::Operation;
pub use super::plan::{Cycle, Mismatch};
use super::plan::{Plan, Step};
use super::{Graph, NodeId, memory};
use crate::driver;
use crate::error::{Error, Result, require};
use crate::stream::{Milestone, Stream};

static INSTANCES: Registry<Instance> = Registry::new();

pub struct Instance {
    /// Whether a launch first frees what the one before has left allocated.
    pub frees_on_launch: bool,
    state: Mutex<State>,
    /// Its graph watches this.
    _is_alive: Arc<()>,
}

struct State {
    plan: Arc<Plan>,
    last_launch: Option<Milestone>,
}

impl State {
    /// Keeps `old` for as long as launches so far may need it.
    fn retire(&self, old: impl Send + 'static) {
        if let Some(launch) = &self.last_launch {
            launch.keep_until_passed(old);
        }
    }

    /// The program may name only nodes that its graph still has.
    fn step(&mut self, node: NodeId) -> Result<&mut Step> {
        Graph::of_node(node.handle())?;
        // A launch holds the plan only while it holds the lock, so nothing is copied.
        Arc::make_mut(&mut self.plan).step_mut(node).ok_or(Error::INVALID_VALUE)
    }
}

impl Instance {
    pub fn create(
        graph: &Graph,
        frees_on_launch: bool,
    ) -> Result<std::result::Result<CUgraphExec, Cycle>> {
        let is_alive = Arc::new(());
        let mut body = graph.body.lock();
        if body.instance.strong_count() > 0 {
            body.ensure_no_memory()?;
        }
        body.instance = Arc::downgrade(&is_alive);
        drop(body);
        Ok(Plan::of(graph).map(|plan| {
            let state = Mutex::new(State { plan: Arc::new(plan), last_launch: None });
            INSTANCES.insert(Instance { frees_on_launch, state, _is_alive: is_alive })
        }))
    }

    pub fn get(handle: CUgraphExec) -> Result<Arc<Self>> {
        driver::ensure_running()?;
        INSTANCES.get(handle).ok_or(Error::INVALID_VALUE)
    }

    pub fn destroy(handle: CUgraphExec) -> Result {
        driver::ensure_running()?;
        let instance = INSTANCES.remove(handle).ok_or(Error::INVALID_VALUE)?;
        let state = instance.state.lock();
        state.retire(state.plan.clone());
        Ok(())
    }

    /// Queues it behind the stream's work, and behind its own last launch.
    pub fn launch(&self, stream: &Stream) -> Result {
        let mut state = self.state.lock();
        drop(stream.work()?);
        let mut memory = Vec::new();
        state.plan.walk(&mut |operation| {
            memory.extend(operation.has_memory().then_some(operation));
            match operation.life().filter(|life| life.id != stream.life.id) {
                Some(life) if life.has_ended() => Err(Error::CONTEXT_IS_DESTROYED),
                _ => Ok(()),
            }
        })?;
        memory::pass_through(&memory, self.frees_on_launch)?;
        if let Some(last) = &state.last_launch {
            last.make_wait(stream)?;
        }
        let queued = state.plan.walk(&mut |operation| match operation.life() {
            Some(life) if life.id != stream.life.id => {
                stream.detour(life, |it| operation.queue(it))
            }
            _ => operation.queue(stream),
        });
        state.last_launch = Some(Milestone::now(stream)?);
        queued
    }

    /// Loads all that a launch would have to.
    pub fn prepare(&self) -> Result {
        self.state.lock().plan.walk(&mut |operation| match operation {
            Operation::Kernel(call) => call.shape.variant(&call.function).map(drop),
            Operation::Library(life, recording) => {
                life.device.bind().and(recording.prepare().map(drop))
            }
            _ => Ok(()),
        })
    }

    pub fn set(&self, node: NodeId, operation: Operation) -> Result {
        let mut state = self.state.lock();
        let old = state.step(node)?.set(operation)?;
        // HIP has its own copy of what other work needs.
        if old.child.is_some() || matches!(old.operation, Operation::Library(..)) {
            state.retire(old);
        }
        Ok(())
    }

    /// Calls `visit` with the switch of a kernel, copy or fill.
    pub fn with_switch<T>(&self, node: NodeId, visit: impl FnOnce(&mut bool) -> T) -> Result<T> {
        let mut state = self.state.lock();
        let step = state.step(node)?;
        require(matches!(
            step.operation,
            Operation::Kernel(_) | Operation::Copy(..) | Operation::Fill(..)
        ))?;
        Ok(visit(&mut step.is_enabled))
    }

    /// Takes all the parameters of `graph`, or none.
    pub fn update(&self, graph: &Graph) -> std::result::Result<(), Mismatch> {
        let new = Plan::of(graph).map_err(|Cycle(node)| Mismatch {
            outcome: CUgraphExecUpdateResult::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
            node: Some(node),
            dependency: None,
        })?;
        let mut state = self.state.lock();
        let updated = Arc::new(state.plan.updated(&new)?);
        let old = std::mem::replace(&mut state.plan, updated);
        state.retire(old);
        Ok(())
    }
}
