//! An instance's copy of a graph, and the rules by which it may change.

use std::collections::{BTreeMap, BTreeSet};

use cuda_abi::driver::CUgraphExecUpdateResult as Outcome;

use super::operation::Operation;
use super::user_object::References;
use super::{Graph, NodeId};
use crate::error::{Error, Result, require};

#[derive(Clone)]
pub struct Step {
    pub operation: Operation,
    pub is_enabled: bool,
    pub child: Option<Plan>,
    node: NodeId,
    /// Places in the plan.
    dependencies: Vec<usize>,
}

#[derive(Clone)]
pub struct Plan {
    /// Each stands after its dependencies.
    steps: Vec<Step>,
    places: BTreeMap<NodeId, usize>,
    /// The steps that nothing waits for, from the oldest node.
    exits: Vec<usize>,
    objects: Vec<References>,
}

/// A node that waits for a cycle.
pub struct Cycle(pub NodeId);

/// Why one plan cannot take another's parameters, with the other's nodes that are to blame.
pub struct Mismatch {
    pub outcome: Outcome,
    pub node: Option<NodeId>,
    pub dependency: Option<NodeId>,
}

impl Plan {
    /// Of the nodes that could come next, the oldest does. So a capture runs in the program's order.
    pub fn of(graph: &Graph) -> std::result::Result<Self, Cycle> {
        let body = graph.body.lock();
        let mut waits: BTreeMap<_, _> =
            body.nodes.iter().map(|(&id, it)| (id, it.dependencies.len())).collect();
        let mut ready: BTreeSet<_> =
            waits.extract_if(.., |_, count| *count == 0).map(|(id, _)| id).collect();
        let (mut steps, mut places) = (Vec::new(), BTreeMap::new());
        while let Some(id) = ready.pop_first() {
            let node = &body.nodes[&id];
            let child =
                if let Operation::Child(it) = &node.operation { Some(Self::of(it)?) } else { None };
            let dependencies = node.dependencies.iter().map(|it| places[&it.node]).collect();
            places.insert(id, steps.len());
            steps.push(Step {
                operation: node.operation.clone(),
                is_enabled: true,
                child,
                node: id,
                dependencies,
            });
            for dependent in node.dependents.iter().map(|it| it.node) {
                if *waits.entry(dependent).and_modify(|count| *count -= 1).or_default() == 0 {
                    waits.remove(&dependent);
                    ready.insert(dependent);
                }
            }
        }
        if let Some((&stuck, _)) = waits.first_key_value() {
            return Err(Cycle(stuck));
        }
        let exits =
            body.nodes.iter().filter(|(_, it)| it.dependents.is_empty()).map(|(id, _)| places[id]);
        Ok(Plan { exits: exits.collect(), steps, places, objects: body.objects.clone() })
    }

    /// Calls `visit` with each enabled operation in order, those of children among them.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Operation) -> Result) -> Result {
        self.steps.iter().filter(|step| step.is_enabled).try_for_each(|step| match &step.child {
            Some(child) => child.walk(visit),
            None => visit(&step.operation),
        })
    }

    /// The step of a node of the graph that this was made from, or of a child.
    pub fn step_mut(&mut self, node: NodeId) -> Option<&mut Step> {
        match self.places.get(&node) {
            Some(&place) => Some(&mut self.steps[place]),
            None => self.steps.iter_mut().find_map(|step| step.child.as_mut()?.step_mut(node)),
        }
    }

    /// This plan, with the parameters of `new`.
    pub fn updated(&self, new: &Plan) -> std::result::Result<Self, Mismatch> {
        let mut steps = Vec::with_capacity(self.steps.len());
        for (old, partner) in self.steps.iter().zip(self.pair_with(new)?) {
            let partner = &new.steps[partner];
            if let Some(outcome) = obstacle(&old.operation, &partner.operation) {
                return Err(Mismatch { outcome, node: Some(partner.node), dependency: None });
            }
            let children = old.child.as_ref().zip(partner.child.as_ref());
            steps.push(Step {
                operation: partner.operation.clone(),
                child: children.map(|(old, new)| old.updated(new)).transpose()?,
                dependencies: old.dependencies.clone(),
                ..*old
            });
        }
        Ok(Plan {
            steps,
            places: self.places.clone(),
            exits: self.exits.clone(),
            objects: new.objects.clone(),
        })
    }

    /// For each step, its place in `new`. Exits are paired in order, and so are each pair's dependencies.
    fn pair_with(&self, new: &Plan) -> std::result::Result<Vec<usize>, Mismatch> {
        let changed = |node: Option<usize>, dependency: Option<usize>| Mismatch {
            outcome: Outcome::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED,
            node: node.map(|it| new.steps[it].node),
            dependency: dependency.map(|it| new.steps[it].node),
        };
        if self.steps.len() != new.steps.len() {
            return Err(changed(None, None));
        }
        if self.exits.len() != new.exits.len() {
            return Err(changed(new.exits.get(self.exits.len()).copied(), None));
        }
        let (mut partners, mut is_taken) =
            (vec![None; self.steps.len()], vec![false; self.steps.len()]);
        let mut left: Vec<_> = self.exits.iter().zip(&new.exits).map(|(&a, &b)| (a, b)).collect();
        left.iter().for_each(|&(ours, theirs)| partners[ours] = Some(theirs));
        while let Some((ours, theirs)) = left.pop() {
            let (before, their_before) =
                (&self.steps[ours].dependencies, &new.steps[theirs].dependencies);
            if before.len() != their_before.len() {
                return Err(changed(Some(theirs), None));
            }
            for (&a, &b) in before.iter().zip(their_before) {
                if partners[a].is_none() && !is_taken[b] {
                    (partners[a], is_taken[b]) = (Some(b), true);
                    left.push((a, b));
                } else if partners[a] != Some(b) {
                    return Err(changed(Some(theirs), Some(b)));
                }
            }
        }
        // Every step leads to an exit.
        Ok(partners.into_iter().flatten().collect())
    }
}

impl Step {
    /// Gives it new parameters, and returns what it had.
    pub fn set(&mut self, operation: Operation) -> Result<Step> {
        let mut new = self.clone();
        if let (Some(child), Operation::Child(graph)) = (&self.child, &operation) {
            let plan = Plan::of(graph).map_err(|_| Error::INVALID_VALUE)?;
            new.child = Some(child.updated(&plan).map_err(|_| Error::UPDATE_FAILURE)?);
        } else {
            require(!matches!(operation, Operation::Child(_)))?;
            new.operation.replace(operation)?;
            require(obstacle(&self.operation, &new.operation).is_none())?;
        }
        Ok(std::mem::replace(self, new))
    }
}

/// What CUDA does not let an update change. We could, but programs that ask expect its answer.
fn obstacle(old: &Operation, new: &Operation) -> Option<Outcome> {
    let (may_change, otherwise) = match (old, new) {
        _ if old.kind() != new.kind() => {
            (false, Outcome::CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED)
        }
        (Operation::Kernel(old), Operation::Kernel(new))
            if old.function.module.life.id != new.function.module.life.id =>
        {
            (false, Outcome::CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE)
        }
        (Operation::Kernel(old), Operation::Kernel(new)) => (
            old.shape.cooperative == new.shape.cooperative,
            Outcome::CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED,
        ),
        (Operation::Fill(_, old), Operation::Fill(_, new)) => {
            (old.height == new.height, Outcome::CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED)
        }
        (Operation::Copy(_, old, _), Operation::Copy(_, new, _)) => (
            old.extent.is_one_row() == new.extent.is_one_row(),
            Outcome::CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED,
        ),
        _ => return None,
    };
    (!may_change).then_some(otherwise)
}
